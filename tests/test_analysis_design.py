"""Expected information, against brute force."""

import itertools
from math import factorial

import numpy as np
import pytest
from asking import BLOCKS, near
from blicket_learner import chance_of_active, hypotheses, joint, observations

import tbci


def bits(table):
    """The mutual information of a table's rows and columns."""
    table = np.array(table) / np.sum(table)
    apart = np.outer(table.sum(1), table.sum(0))
    return sum(p * np.log2(p / q) for p, q in zip(table.flat, apart.flat, strict=True) if p)


def ranked(text, *about, **options):
    found = tbci.design(tbci.compile(text), about, **options).trials
    assert all(a.bits >= b.bits - 1e-9 for a, b in itertools.pairwise(found))
    return {each.trial: each.bits for each in found}


@pytest.mark.parametrize("about", [(), ("P(b is Blicket)",)])
def test_every_setting_of_three_blocks(about):
    trials = [(1, 1, 0, 1), (1, 0, 1, 0)]
    weights, expected = joint(trials, 1 / 3, 0.1, blocks=3), {}
    for on in hypotheses(3):
        chance = chance_of_active(on, 0.1)
        table = np.transpose([weights * chance, weights * (1 - chance)])
        name = ", ".join(f"Contact({b}, d)" for b, is_on in zip("abc", on, strict=True) if is_on)
        expected[name or "only observe"] = bits(
            table.reshape(2, 2, 2, 2).sum((0, 2)) if about else table
        )
    assert ranked(BLOCKS + "entities Block: c\n" + observations(trials), *about) == near(expected)


def marginal_likelihood(graph, rows):
    """Of rows of (values, the node that was set), with a uniform prior on each probability."""
    total = 1.0
    for node, parents in enumerate(graph):
        counts = {}
        for values, forced in rows:
            if forced != node:
                counts.setdefault(tuple(values[p] for p in parents), [0, 0])[values[node]] += 1
        for off, on in counts.values():
            total *= factorial(off) * factorial(on) / factorial(off + on + 1)
    return total


def test_interventions_on_every_acyclic_graph_of_three_nodes():
    text = """type Node; entities Node: n0, n1, n2; predicate On(Node)
              rule On(A) -> On(B) with probability 0.5; require acyclic; form On(N) ~ generic
              observe 3 times On(n0), On(n1), not On(n2)
              observe 2 times not On(n0), not On(n1), not On(n2)"""
    rows = [((1, 1, 0), None)] * 3 + [((0, 0, 0), None)] * 2
    graphs = {
        tuple(
            tuple(sorted(p for p in order[: order.index(n)] if (p + n) in kept)) for n in range(3)
        )
        for order in itertools.permutations(range(3))
        for size in range(4)
        for kept in itertools.combinations((1, 2, 3), size)  # each pair of nodes has its own sum
    }
    assert len(graphs) == 25
    expected = {}
    for node, value in [(None, None), *itertools.product(range(3), (0, 1))]:
        outcomes = [
            v for v in itertools.product((0, 1), repeat=3) if node is None or v[node] == value
        ]
        name = "only observe" if node is None else f"do({'not ' * (1 - value)}On(n{node}))"
        expected[name] = bits(
            [[marginal_likelihood(g, [*rows, (v, node)]) for v in outcomes] for g in graphs]
        )
    assert ranked(text) == near(expected)


def test_one_edge_among_too_many_graphs_to_tabulate():
    seen = ", ".join(f"On(x{n})" for n in range(1, 7))
    text = f"use network; entities Node: x1..x6; observe 3 times {seen}"
    edge, do = "On(x1) -> On(x2)", "do(not On(x1), On(x3), On(x4), On(x5), On(x6))"
    cells = [f"P({e}({edge}) and {o}On(x2) | {do})" for e in ("", "not ") for o in ("", "not ")]
    table = np.reshape([answer.value for answer in tbci.compile(text).query(*cells)], (2, 2))
    assert bits(table) > 0.001
    assert list(ranked(text, f"P({edge})", trials=do).values()) == near([bits(table)])


def test_unknown_strengths_are_integrated_out():
    # With no edge P(E) is the mean of w0, which is 1/2. With one it is 1 - 1/4.
    text = "use contingency; entities Chemical: c; entities Gene: g"
    found = ranked(text, trials=["Injected(c)", "not Injected(c)"])
    assert found == near({"Injected(c)": bits([[2, 2], [3, 1]]), "not Injected(c)": 0})


def test_information_about_a_later_trial():
    text = "predicate Heads; form Heads ~ generic"
    assert ranked(text, "P(Heads)") == near({"only observe": bits([[2, 1], [1, 2]])})


def test_only_what_is_measured_informs():
    text = """given predicate Level: low | high; predicate A, B; param k ~ bernoulli(0.5)
              rule Level -> A; form A ~ bernoulli(if Level = high then 0.2 + 0.6 * k else 0.5)
              form B ~ bernoulli(k)"""
    assert ranked(text, "P(k = 1)") == near({"Level = low": 1, "Level = high": 1})
    expected = {"Level = high": bits([[4, 1], [1, 4]]), "Level = low": 0}
    assert ranked(text, "P(k = 1)", measure="A") == near(expected)


def test_a_trial_costs_only_the_edges_that_bear_on_it(run):
    line = "tbci design blicket -e 'entities Block: x1..x60; entities Detector: d' --most-on 1"
    _, best = run(f"{line} --top 1 --format csv").stdout.splitlines()
    assert float(best.rpartition(",")[2]) == near(bits([[0.91, 0.09], [0.2, 1.8]]))
