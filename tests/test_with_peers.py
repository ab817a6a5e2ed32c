"""pgmpy and pyAgrum as oracles. `pip install -e '.[peers]'`, then `pytest -m peers`."""

import itertools
import re
import warnings
from importlib import import_module

import numpy as np
import pytest
from benchmarks import networks
from rain import RAIN

import tbci

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore")]

SMALL = ["alarm", "andes", "asia", "hailfinder", "hepar2", "insurance", "pigs", "win95pts"]


def peer(name):
    with warnings.catch_warnings(action="ignore"):  # pyAgrum's bindings crash if theirs raise
        return import_module(f"benchmarks.contestants.with_{name}")


def ours(path, query):
    return [answer.value for answer in tbci.load(path).query(query)]


def close(expected):
    return pytest.approx(list(expected), abs=1e-6)


@pytest.mark.parametrize("name", networks.NAMES)
def test_every_bnlearn_network_answers_an_intervention(name, write):
    data = networks.network(name)
    found = ours(data["path"], networks.query("intervention", data))
    if name == "child":  # pyAgrum can't read states such as >=7.5
        assert found == close(peer("pgmpy").intervention(data))
    else:
        assert found == close(peer("pyagrum").intervention(data))


@pytest.mark.parametrize("name", SMALL)
def test_all_marginals_given_evidence(name):
    data = networks.network(name)
    found = ours(data["path"], networks.query("marginals", data))
    assert found == close(peer("pyagrum").marginals(data))


@pytest.mark.parametrize("name", ["child", "alarm", "survey"])
def test_a_network_turned_into_a_theory_keeps_its_marginals(name, write):
    data = networks.network(name)
    tbci.load(data["path"]).convert("n.theory")
    assert ours("n.theory", networks.query("marginals", data)) == close(
        peer("pgmpy").marginals(data)
    )


LEARNT = """use network; entities Node: a, "b c", type
observe 9 times On(a), On("b c"), On(type); observe 7 times not On(a), not On("b c"), not On(type)
observe 3 times do(On("b c")), not On(a), On(type); observe On(a), not On(type)"""
ODD = """predicate table: "1.5" | "-2" | "2nd" | "é" | "日本" | default; predicate N: 0 | 1 | 2.5
rule table -> N; form table ~ generic; form N ~ generic; observe table = "é", N = 2.5"""


@pytest.mark.parametrize("text", ['use "g.bif"', LEARNT, ODD, "use diamond"])
@pytest.mark.parametrize("reader", ["pgmpy", "pyagrum"])
def test_peers_read_what_convert_writes(text, reader, write):
    write("g.bif", RAIN)
    written = tbci.compile(text, folder=".").convert("out.bif").text
    data = {"path": "out.bif", "evidence": {}, "free": re.findall(r"variable (\S+)", written)}
    assert peer(reader).marginals(data) == close(ours("out.bif", "P(*)"))
    if text != LEARNT:  # there, the theory averages over graphs
        found = tbci.compile(text, folder=".").query("P(*)")
        values = [[a.value] if " = " in a.query else [1 - a.value, a.value] for a in found]
        assert peer(reader).marginals(data) == close(itertools.chain(*values))


@pytest.mark.parametrize("reader", ["pgmpy", "pyagrum"])
def test_a_table_with_parents_is_in_the_same_order(reader, write):
    text = re.sub(r"[<>]=?|/|(?<=7)\.", "x", RAIN[: RAIN.index("(off, yes)")])
    write(
        "t.bif", text + "table 0.8, 0.0, 0.85, 0.6, 0.99, 0.9, 0.2, 1.0, 0.15, 0.4, 0.01, 0.1;\n}\n"
    )
    data = {"path": "t.bif", "evidence": {}, "free": ["Rain", "Sprinkler", "Grass"]}
    assert ours("t.bif", "P(*)") == close(peer(reader).marginals(data))


def twin_network(gum, net, forced, value):
    """Each variable is a function of its parents and of which stretch its uniform noise is in."""
    twin = gum.BayesNet()
    for node in net.topologicalOrder():
        name, table = net.variable(node).name(), net.cpt(node)
        parents, size = list(table.names[1:]), net.variable(node).domainSize()
        cdf = np.cumsum(table.toarray(), -1)
        cuts = np.unique([0, 1, *np.minimum(cdf, 1).ravel().round(7)])
        twin.add(f"u_{name}", max(len(cuts) - 1, 2))
        cuts = cuts if len(cuts) > 2 else np.array([0, 0.5, 1])
        twin.cpt(f"u_{name}")[:] = np.diff(cuts)
        middles = (cuts[1:] + cuts[:-1]) / 2
        picked = np.minimum((middles[:, None] > cdf[..., None, :]).sum(-1), size - 1)
        for world in "fc":
            twin.add(f"{world}_{name}", size)
            if (world, name) == ("c", forced):
                twin.cpt(f"c_{name}")[:] = np.eye(size)[net.variable(name).index(value)]
                continue
            for source in [f"u_{name}", *[f"{world}_{parent}" for parent in parents]]:
                twin.addArc(source, f"{world}_{name}")
            twin.cpt(f"{world}_{name}")[:] = np.eye(size)[picked]
    return twin


@pytest.mark.parametrize("name", ["asia", "cancer", "earthquake", "survey"])
def test_a_counterfactual_agrees_with_a_twin_network(name):
    gum, data = peer("pyagrum").gum, networks.network(name)
    net, ((forced, value),) = gum.loadBN(data["path"]), data["do"].items()
    seen = data["evidence"] | {forced: net.variable(forced).label(0)}
    engine = gum.LazyPropagation(twin_network(gum, net, forced, value))
    engine.setEvidence({f"f_{node}": net.variable(node).index(s) for node, s in seen.items()})
    query = f"P({data['target']}[{networks.spelt(data['do'])}] | {networks.spelt(seen)})"
    assert ours(data["path"], query) == close(engine.posterior(f"c_{data['target']}").tolist())
