"""Asks that share their evidence, against enumeration and against asking one at a time."""

import itertools
import random

import numpy as np
import pytest
from asking import BLOCKS, PAIR, answers, near, values

from tbci import memory
from tbci.inference.sums import grid
from tbci.study import marginals


def pairs_network(roots, seed=0):
    """Each pair of roots has a child, so the joint sum has a table over all the roots."""
    rng, pairs = random.Random(seed), list(itertools.combinations(range(roots), 2))
    priors = [round(rng.uniform(0.2, 0.8), 2) for _ in range(roots)]
    lines = [f"predicate R{k}; form R{k} ~ bernoulli({p})" for k, p in enumerate(priors)]
    for a, b in pairs:
        child = f"C{a}_{b}"
        lines += [f"predicate {child}; rule R{a} -> {child}; rule R{b} -> {child}"]
        lines += [f"form {child} ~ bernoulli(0.1 + 0.3 * R{a} + 0.5 * R{b})"]
    return "\n".join(lines), priors, pairs


def expected(priors, pairs):
    """Given C0_1. It bears only on the first two roots, and each child is linear in its roots."""
    joint = np.outer([1 - priors[0], priors[0]], [1 - priors[1], priors[1]]) * [
        [0.1, 0.6],
        [0.4, 0.9],
    ]
    roots = [joint[1].sum() / joint.sum(), joint[:, 1].sum() / joint.sum(), *priors[2:]]
    return roots + [0.1 + 0.3 * roots[a] + 0.5 * roots[b] for a, b in pairs[1:]]


@pytest.fixture
def solved(monkeypatch):
    """The size of the largest table of each sum that is carried out."""
    sizes, solve = [], grid.Sum.solve
    monkeypatch.setattr(grid.Sum, "solve", lambda self: sizes.append(self.largest) or solve(self))
    return sizes


def test_one_elimination_serves_every_marginal(solved):
    text, priors, pairs = pairs_network(6)
    assert values(text, "P(* | C0_1)") == near(expected(priors, pairs))
    assert len(solved) == 1


def test_small_pruned_sums_are_used_when_the_joint_one_costs_more(solved, monkeypatch):
    monkeypatch.setattr(marginals, "_ATOM_COST", 1)
    monkeypatch.setattr("tbci.inference.plans.exact.STEP_COST", 1)
    text, priors, pairs = pairs_network(14)
    assert values(text, "P(* | C0_1)") == near(expected(priors, pairs))
    assert max(solved) <= 2**4


def test_a_joint_sum_that_is_out_of_reach_is_no_obstacle(monkeypatch):
    monkeypatch.setattr(memory, "most_elements", lambda: 2**10)
    text, priors, pairs = pairs_network(9)
    found = answers(text, "P(* | C0_1)")
    assert [answer.value for answer in found] == near(expected(priors, pairs))
    assert {answer.method for answer in found} == {"exact"}


LEVELS = """predicate L: low | mid | high; predicate N: 1 | 5; predicate A
            rule L -> A with probability 0.5; rule A -> N
            form L ~ generic; form A ~ generic; form N ~ generic
            observe 2 times L = low, A, N = 5; observe L = high, N = 1
         """
CYCLE = "use stickball; entities Ball: a, b, c; set p = 0.3; observe Moves(a), Moves(b)\n"
TWO = 'condition "x" { observe A, B }; condition "y" { observe 3 times A, not B }'


@pytest.mark.parametrize(
    ("text", "given", "after"),
    [
        (LEVELS, "N = 5", ""),
        (LEVELS, "do(A)", ""),
        (LEVELS, "L -> A, N = 1 or L = mid", ""),
        (LEVELS, "N[not A] = 1", ""),
        (LEVELS, "N = 5", " on trial 3"),
        (LEVELS, "do(not A)", " on trial 1"),
        (LEVELS, "A", " after trial 2"),
        (LEVELS + "estimate mle; require L -> A", "A", ""),
        (CYCLE, "Moves(a)", ""),
        (PAIR + "predicate C; form C ~ generic\n" + TWO, "B", ""),
        (BLOCKS + "entities Detector: e", "Contact(a, d)", ""),
        (LEVELS, "A, not A", ""),
    ],
)
def test_together_is_as_one_at_a_time(text, given, after):
    together = answers(text, f"P(* | {given}){after}")
    assert len(together) > 1
    for answer in together:
        (alone,) = [a for a in answers(text, answer.query) if a.condition == answer.condition]
        assert answer.value == (None if alone.value is None else near(alone.value))
        assert answer.notes == alone.notes
