"""pyAgrum, with each network built by hand in the way that suits it best."""

import numpy as np
import pyagrum as gum

from .folding import fold_negative_trials


def blocks(data, loopy=False):
    priors, trials = fold_negative_trials(data)
    net, names = gum.BayesNet(), [f"c{block}" for block in range(data["n"])]
    for name, prior in zip(names, priors, strict=True):
        _add_noisy_or(net, name, prior)
    for trial, placed in enumerate(trials):
        _add_noisy_or(net, f"e{trial}", data["w0"], [(names[b], data["w"]) for b in placed])
    engine = gum.LoopyBeliefPropagation(net) if loopy else gum.LazyPropagation(net)
    engine.setEvidence({f"e{trial}": 1 for trial in range(len(trials))})
    engine.makeInference()
    return [engine.posterior(name).tolist()[1] for name in names]


def tables(data, points=100):
    """Both strengths on a grid of midpoints; one node holds a whole condition's likelihood."""
    grid = (np.arange(points) + 0.5) / points
    w1, w0, edge = np.meshgrid(grid, grid, [0, 1], indexing="ij")
    net = gum.fastBN(f"edge->with;w0[{points}]->with;w1[{points}]->with;w0->without")
    for name in ("edge", "w0", "w1"):
        net.cpt(name).fillWith(1).normalize()
    combined, answers = 1 - (1 - w0) * (1 - edge * w1), []
    for a, n, c, m in data["tables"]:
        for name, p, effects, trials in (("with", combined, a, n), ("without", grid, c, m)):
            likelihood = p**effects * (1 - p) ** (trials - effects)
            net.cpt(name)[:] = np.stack([1 - likelihood, likelihood], axis=-1)
        answers.append(_probability(net, "edge", {"with": 1, "without": 1}))
    return answers


def counterfactual(data):
    """A twin network that copies only what x can change. The built-in one times out at 20 nodes."""
    net, changed = gum.BayesNet(), {data["x"]}
    for node, edges in enumerate(data["edges"]):
        _add_noisy_or(net, f"u{node}", data["leak"][node])
        for parent, w in edges:
            _add_noisy_or(net, f"u{parent}_{node}", w)
        _add_mechanism(net, f"f{node}", node, {p: f"f{p}" for p, _ in edges})
    _add_noisy_or(net, f"c{data['x']}", 0.0)
    for node, edges in enumerate(data["edges"]):
        if any(parent in changed for parent, _ in edges):
            changed.add(node)
            parents = {p: f"c{p}" if p in changed else f"f{p}" for p, _ in edges}
            _add_mechanism(net, f"c{node}", node, parents)
    evidence = {f"f{node}": value for node, value in data["evidence"]}
    return [_probability(net, f"c{data['y']}", evidence)]


def marginals(data):
    """One junction tree. A pruned one for each variable is slower, even on munin1."""
    net = gum.loadBN(data["path"])
    engine = gum.LazyPropagation(net)
    engine.setEvidence(data["evidence"])
    engine.makeInference()
    return [p for name in data["free"] for p in engine.posterior(name).tolist()]


def intervention(data):
    """The arcs are cut by hand, since `causalImpact` times out on win95pts."""
    net = gum.loadBN(data["path"])
    for name in data["do"]:
        for parent in net.parents(name):
            net.eraseArc(parent, net.idFromName(name))
        net.cpt(name).fillWith(1).normalize()
    return _posterior(net, data["target"], data["do"])


def _probability(net, name, evidence):
    return _posterior(net, name, evidence)[1]


def _posterior(net, name, evidence):
    engine = gum.LazyPropagation(net)
    engine.setEvidence(evidence)
    engine.setTargets({name})
    engine.makeInference()
    return engine.posterior(name).tolist()


def _add_noisy_or(net, name, leak, causes=()):
    net.add(name, 2)
    off = np.array(1 - leak)
    for parent, w in causes:
        net.addArc(parent, name)
        off = np.multiply.outer([1, 1 - w], off)
    net.cpt(name)[:] = np.stack([off, 1 - off], axis=-1)


def _add_mechanism(net, name, node, parents):
    """True if the leak's noise is, or some parent and its edge's noise both are."""
    inputs = [f"u{node}"]
    for parent, parent_name in parents.items():
        inputs += [parent_name, f"u{parent}_{node}"]
    net.add(name, 2)
    for source in inputs:
        net.addArc(source, name)
    bits = np.indices([2] * len(inputs))[::-1]
    on = bits[0] | (bits[1::2] & bits[2::2]).any(axis=0)
    net.cpt(name)[:] = np.stack([1.0 - on, 1.0 * on], axis=-1)
