"""pgmpy. On dense trials one joint table, marginalised afterwards, is its fastest way."""

import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork

from .folding import fold_negative_trials


def blocks(data):
    priors, trials = fold_negative_trials(data)
    names = [f"c{block}" for block in range(data["n"])]
    evidence = {f"e{trial}": 1 for trial in range(len(trials))}
    net = DiscreteBayesianNetwork()
    net.add_nodes_from([*names, *evidence])
    net.add_cpds(*(TabularCPD(names[b], 2, [[1 - p], [p]]) for b, p in enumerate(priors)))
    for effect, placed in zip(evidence, trials, strict=True):
        parents = [names[block] for block in placed]
        blickets = np.bitwise_count(np.arange(2 ** len(placed))).astype(float)
        off = (1 - data["w0"]) * (1 - data["w"]) ** blickets
        net.add_edges_from((parent, effect) for parent in parents)
        net.add_cpds(TabularCPD(effect, 2, [off, 1 - off], parents, [2] * len(parents)))
    marginals = VariableElimination(net).query(names, evidence, joint=False, show_progress=False)
    return [marginals[name].values[1] for name in names]


def marginals(data):
    """One pruned elimination for each variable. Its junction tree runs out of memory on alarm."""
    return _posteriors(_read(data), data["free"], data["evidence"])


def intervention(data):
    return _posteriors(_read(data).do(list(data["do"])), [data["target"]], data["do"])


def _read(data):
    from pgmpy.readwrite import BIFReader

    return BIFReader(data["path"]).get_model()


def _posteriors(net, names, evidence):
    engine = VariableElimination(net)
    return [p for name in names for p in engine.query([name], evidence, show_progress=False).values]
