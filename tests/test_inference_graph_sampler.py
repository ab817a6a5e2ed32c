"""The sampler of acyclic graphs, against exact sums."""

import math

import numpy as np
import pytest

import tbci
from tbci.inference.dags.replicates import PILOT_NANOSECONDS, Chains
from tbci.inference.dags.weights import problem_of
from tbci.inference.draws import REPLICATES, leaving_one_out, standard_error
from tbci.inference.joint import joint_of
from tbci.inference.pieces import simplified
from tbci.inference.plans.planner import Solver
from tbci.inference.posterior import Bayesian
from tbci.model import ops
from tbci.model.distributions import Finite
from tbci.model.families import Uniform
from tbci.model.graphs import Acyclic
from tbci.model.tallies import Sample, Tally
from tbci.model.terms import Var, evaluate


def coin(chance=0.5):
    var = Var("edge", 2)
    var.prior = Finite(math.log1p(-chance), math.log(chance))
    return var


def every_edge(nodes, chance=0.5):
    return {(a, b): coin(chance) for a in range(nodes) for b in range(nodes) if a != b}


def into(edges, node):
    return [edge for (_, effect), edge in edges.items() if effect == node]


def no_cycle(edges):
    nodes = 1 + max(effect for _, effect in edges)
    inside = {pair: edge for pair, edge in edges.items() if pair[0] < nodes}
    return ops.log(Acyclic(nodes, list(inside))(*inside.values()))


def scores(edges, rows=60, values=2, spread=True, repeats=1.0):
    """Of data in which each column often copies the one before."""
    rng, columns = np.random.default_rng(0), 1 + max(map(max, edges))
    table = rng.integers(values, size=(rows, columns))
    for column in range(1, columns):
        copied = rng.random(rows) < 0.5
        table[copied, column] = table[copied, column - 1]
    sample = Sample(table, np.full((rows, 1), repeats), (values,) * columns)
    return [
        Tally(sample, [a for a, b in edges if b == node], node).score(spread)(
            1.0, 0.0, *into(edges, node)
        )
        for node in sorted({effect for _, effect in edges})
    ]


def problem(factors):
    return problem_of(simplified(joint_of(factors)))


def chains(factors, effort=0.2, seed=0):
    return Chains(problem(factors), effort * PILOT_NANOSECONDS, np.random.default_rng(seed))


def drawn(factors, effort=0.2, seed=0):
    return chains(factors, effort, seed).draws


def exact_total(factors):
    with np.errstate(all="ignore"):
        return Bayesian(factors, 1, Solver()).total.item()


def assert_agrees(factors, draws=None):
    draws, total = draws or drawn(factors), exact_total(factors)
    for var, chances in draws.chances.items():
        truth = math.exp(exact_total([*factors, ops.log(var)]) - total)
        error = chances.std(ddof=1) / math.sqrt(REPLICATES)
        assert error < 0.03
        assert chances.mean() == pytest.approx(truth, abs=4 * error + 1e-3)
        assert draws.values[var].mean() == pytest.approx(truth, abs=5 * error + 5e-3)
    totals = leaving_one_out(draws.log_totals)
    assert totals[0, 0] == pytest.approx(total, abs=min(4 * standard_error(totals)[0] + 0.01, 0.5))
    with np.errstate(divide="ignore"):
        few = {var: values[:, ::50] for var, values in draws.values.items()}
        assert all(np.isfinite(evaluate(factor, dict(few))).all() for factor in factors)


def test_each_graph_counts_once_however_many_orders_it_fits():
    assert_agrees([no_cycle(every_edge(4))])


@pytest.mark.parametrize(
    "data",
    [{}, {"spread": False, "values": 3}, {"repeats": 200.0}],
    ids=["BDeu", "three values", "sharp"],
)
def test_dirichlet_scores(data):
    edges = every_edge(6, 0.3)
    assert_agrees([no_cycle(edges), *scores(edges, **data)])


def test_fixed_edges_outside_causes_limits_and_other_terms():
    edges = every_edge(5) | {(0, 1): 1.0, (3, 2): 0.0, (5, 2): coin(0.2), (5, 3): 1.0}
    terms = [
        ops.log(ops.at_most(ops.add(*into(edges, 1)), 2.0)),
        ops.log(ops.at_most(2.0, ops.add(*into(edges, 4)))),
        ops.mul(1.5, edges[0, 3], ops.not_(edges[4, 3])),
    ]
    assert_agrees([no_cycle(edges), *scores(edges), *terms])


def test_huge_sets_of_causes():
    edges = {(cause, 0): coin(0.8) for cause in range(1, 12)} | {(0, 1): coin()}
    assert_agrees([no_cycle(edges), *scores(edges, rows=30)])


def test_a_penalty_on_the_number_of_edges_is_a_prior_on_each():
    edges = every_edge(3)
    assert_agrees([no_cycle(edges), ops.log(ops.power(0.5, ops.add(*edges.values())))])


def test_63_nodes_with_a_limit_on_causes():
    edges = every_edge(63)
    limits = [ops.log(ops.at_most(ops.add(*into(edges, n)), 2.0)) for n in range(63)]
    draws = drawn([no_cycle(edges), *scores(edges, rows=200, values=3), *limits], 0.1)
    linked = [draws.chances[edges[n, n + 1]] + draws.chances[edges[n + 1, n]] for n in range(62)]
    assert np.mean(linked) > 0.9
    assert np.isfinite(draws.log_totals).all()


def test_constraints_that_force_a_cycle_leave_nothing_possible():
    edges = every_edge(3)
    caused = [ops.log(ops.or_(*into(edges, node))) for node in range(3)]
    assert (drawn([no_cycle(edges), *caused], 0.02).log_totals == -np.inf).all()


def test_thoroughly_warmed_chains_go_on_where_they_were(monkeypatch):
    monkeypatch.setattr("tbci.inference.dags.replicates._THOROUGH_NANOSECONDS", 0)
    monkeypatch.setattr("tbci.inference.dags.replicates.MOST_STORED", 100_000)
    edges = every_edge(6)
    runs = chains(factors := [no_cycle(edges), *scores(edges)])
    assert runs.improve(2) and runs.restart(2) and runs.improve(1.2)
    assert sum(values.size for values in runs.draws.values.values()) <= 101_000
    assert_agrees(factors, runs.draws)


def test_a_seed_repeats():
    edges = every_edge(8)
    factors = [no_cycle(edges), *scores(edges)]
    first, again, other = (drawn(factors, 0.03, seed) for seed in (1, 1, 2))
    assert (first.log_totals == again.log_totals).all()
    assert (first.log_totals != other.log_totals).any()


def test_other_shapes_are_declined():
    edges, strength = every_edge(3), Var("strength")
    strength.prior = Uniform(0.0, 1.0)
    assert problem([ops.log(ops.or_(*edges.values()))]) is None
    assert problem([no_cycle(edges), ops.mul(edges[0, 1], edges[1, 2])]) is None
    assert problem([no_cycle(edges), ops.mul(edges[0, 1], strength)]) is None
    assert problem([no_cycle({(n, (n + 1) % 64): coin() for n in range(64)})]) is None


def test_one_table_with_many_possible_causes(monkeypatch):
    monkeypatch.setattr("tbci.inference.plans.sampled._FEWEST_CHAINED_EDGES", 8)
    monkeypatch.delattr("tbci.inference.sampler.particles.Particles.__init__")
    rng = np.random.default_rng(0)
    frame = {f"x{n}": rng.integers(2, size=60) for n in range(8)}
    frame["B"] = rng.random(60) < 0.2 + 0.3 * frame["x0"] + 0.4 * frame["x1"] * frame["x2"]
    theory = tbci.compile(
        "type X; entities X: x0..x7; given predicate A(X); predicate B; form B ~ generic\n"
        "rule A(Y) -> B with probability 0.3; query P(* -> *); query log_evidence()"
    ).observe(frame)
    rough = theory.query(method="sample", tolerance=0.06)
    for sampled, exact in zip(rough, theory.query(), strict=True):
        assert (sampled.method, exact.method) == ("sampled", "exact")
        assert sampled.value == pytest.approx(exact.value, abs=5 * sampled.error + 1e-3)
