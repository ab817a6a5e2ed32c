"""The hypothesis space: counts from the literature, and probabilities worked by hand."""

import itertools
import math

import pytest
from scipy import stats

import tbci


def space(*lines, top=20):
    return tbci.compile("\n".join(lines)).space(top)


@pytest.mark.parametrize(
    ("theory", "entities", "count"),
    [
        ("contingency", ["Chemical: c", "Gene: g"], 2),
        ("contingency", ["Chemical: c1..c2", "Gene: g1..g2"], 16),
        ("blicket", ["Block: a, b", "Detector: d"], 4),
        ("blicket", ["Block: a, b, c", "Detector: d"], 8),
        ("blicket", ["Block: a, b", "Detector: d, e"], 4),  # a blicket works on every detector
        ("stickball", ["Ball: a, b"], 20),
        ("stickball", ["Ball: a, b, c"], 960),
        ("stickball", ["Ball: a, b, c, d"], 212_992),
        ("network", ["Node: a, b, c"], 25),
        ("network", ["Node: a, b, c, d"], 543),
        ("network", ["Node: n1..n11"], 31_603_459_396_418_917_607_425),  # OEIS A003024
    ],
)
def test_counts(theory, entities, count):
    assert space(f"use {theory}", *(f"entities {e}" for e in entities), top=0).count == count


def test_a_limit_of_one_cause_leaves_the_rooted_forests():
    limit = "require all(count(On(A) -> On(B) for A in Node) <= 1 for B in Node)"
    assert space("use network", "entities Node: n1..n7", limit, top=0).count == 8**6  # Cayley


def test_a_graph_gets_the_prior_of_all_its_labellings():
    graphs = space("use stickball", "entities Ball: a, b", top=None).graphs
    p, q, s = 0.01, 0.035, 4
    shared = (("Active(mover1)", "Moves(a)"), ("Active(mover1)", "Moves(b)"))
    alone = (("Active(mover1)", "Moves(b)"),)
    priors = {graph.edges: graph.prior for graph in graphs}
    assert len(priors) == 20
    assert priors[shared] == pytest.approx((1 - p) ** 2 * q * q / (1 + s))
    assert priors[alone] == pytest.approx((1 - p) ** 2 * q * (1 - q))
    assert sum(priors.values()) == pytest.approx(1)


def test_the_top_of_a_vast_space():
    seen = ["observe 3 times Contact(x1, d), Active(d)", "observe Contact(x2, d), not Active(d)"]
    found = space("use blicket", "entities Block: x1..x70", *seen, top=3)
    first = 0.91**3 / (0.91**3 + 2 * 0.1**3)
    second = 0.09 / (0.09 + 2 * 0.9)
    best = first * (1 - second) * (2 / 3) ** 68
    assert found.count == 2**70
    assert found.graphs[0].edges == (("Contact(x1, d)", "Active(d)"),)
    assert [g.posterior / best for g in found.graphs] == pytest.approx([1, 0.5, 0.5])


def test_the_top_acyclic_graphs_follow_their_priors():
    odds = {pair: 1 + 0.1 * n for n, pair in enumerate(itertools.combinations("abcdef", 2))}
    chances = [f"set q({a}, {b}) = {x / (1 + x)}" for (a, b), x in odds.items()]
    found = space(
        "type Node\nentities Node: a, b, c, d, e, f\npredicate On(Node)\nrequire acyclic",
        "param q(Node, Node) = 0.01\nrule On(A) -> On(B) with probability q(A, B)",
        "form On(N) ~ generic",
        "set q(a, b) = 0.6",
        *chances[1:],
        top=3,
    )
    # The best graph has every forward edge; the next ones drop the two weakest in turn.
    assert len(found.graphs[0].edges) == math.comb(6, 2)
    assert [found.graphs[0].prior / g.prior for g in found.graphs] == pytest.approx([1, 1.1, 1.2])


def test_graphs_whose_edges_hang_on_a_partition():
    found = space("use kinds", "entities Block: a, b, c, d", "observe Touches(a, b), Lit(b)", top=1)
    prior = 0  # of the complete graph, where the n edges between two kinds have chance 1 / (n + 1)
    for sizes, partitions in {(4,): 1, (3, 1): 4, (2, 2): 3, (2, 1, 1): 6, (1, 1, 1, 1): 1}.items():
        seating = partitions * math.prod(math.factorial(n - 1) for n in sizes) / math.factorial(4)
        edges = [m * (n - (i == j)) for i, m in enumerate(sizes) for j, n in enumerate(sizes)]
        prior += seating / math.prod(n + 1 for n in edges)
    (best,) = found.graphs
    lit = 1 - 0.95 * 0.05
    assert len(best.edges) == 12
    assert (best.prior, best.posterior) == pytest.approx((prior, prior * 2 * lit / (lit + 0.05)))


def test_a_graph_with_an_unobserved_mixture_is_ranked():
    theory = tbci.compile("""
        predicate A; form A ~ bernoulli(0.5)
        predicate Z: real; rule A -> Z with probability 0.5
        form Z ~ mixture { background: uniform(0, 1); A: uniform(0, 2) }
        observe Z < 0.5
    """)
    assert f"{0.5 / (0.5 + 0.375):.6f}" in theory.space().to_text()


def test_graphs_are_ranked_on_a_count_that_is_only_bounded():
    found = space(
        "given predicate A; predicate N: count; rule A -> N with probability 0.5",
        "form N ~ poisson(2 + 3 * A); observe A, N >= 4",
    )
    with_edge, without = stats.poisson([5, 2]).sf(3)
    assert found.graphs[0].posterior == pytest.approx(with_edge / (with_edge + without))
