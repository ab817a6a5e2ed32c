"""The sampler's compiled circuits compute what the terms' own numpy code does."""

import itertools
import math

import numpy as np
import pytest

from tbci.inference.sampler.circuit import Circuit
from tbci.inference.sampler.lowering import GATES
from tbci.inference.sampler.sweeps import IMPOSSIBLE
from tbci.inference.sums.nested import SumOver
from tbci.model import ops
from tbci.model.terms import Var, evaluate

NUMBERS = [-math.inf, -30.0, -2.5, -1e-9, 0.0, 1e-9, 0.3, 0.1 + 0.2, 1.0, 2.0, 40.0]
ONE = ["exp", "log", "log1m", "log1mexp", "logistic", "log_logistic", "lgamma", "sqrt", "abs"]
THREE = ["add", "mul", "not all", "log_add", "where", "select"]
FIRST = {"where": [0, 1], "select": [0, 1], "scale": [0, 1, 2.5]}


def log_likelihoods(factors, variables, state):
    with np.errstate(all="ignore"):
        return Circuit(variables, [], factors).assess(np.array(state, float)).log_likelihoods


def by_numpy(term, variables, state):
    with np.errstate(all="ignore"):
        values = evaluate(term, dict(zip(variables, np.array(state, float), strict=True)))
    return np.where(np.isfinite(values), values, IMPOSSIBLE)


@pytest.mark.parametrize("op", [*GATES, ops.floor], ids=lambda op: op.name)
def test_each_gate(op):
    count = 1 if op.name in [*ONE, "floor"] else 3 if op.name in THREE else 2
    variables = [Var(name) for name in "xyz"[:count]]
    state = list(
        zip(*itertools.product(FIRST.get(op.name, NUMBERS), *[NUMBERS] * (count - 1)), strict=False)
    )
    term = ops.div(op(*variables), 2.0)  # so that a sum stays one factor
    expected = by_numpy(term, variables, state)
    assert log_likelihoods([term], variables, state) == pytest.approx(expected, rel=1e-12)


def test_a_product_too_small_for_floats_keeps_its_log_and_each_zero_counts():
    chances = [Var("p", None, ops.UNIT) for _ in range(100)]
    state = np.tile([0.5, 1e-200, 0.5], (100, 1))
    state[:2, 2] = 0
    expected = [100 * math.log(0.5), 100 * math.log(1e-200), 2 * IMPOSSIBLE + 98 * math.log(0.5)]
    found = log_likelihoods(list(map(ops.log, chances)), chances, state)
    assert found == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("size", [3, 400], ids=["spelt out", "left to numpy"])
def test_a_sum_over_inner_variables(size):
    x, a, b = Var("x"), Var("a", size), Var("b", size)
    term = SumOver([a, b])(ops.mul(ops.exp(x), a, -0.1), ops.neg(ops.absolute(ops.sub(a, b))))
    expected = [
        math.log(
            sum(
                math.exp(-0.1 * math.exp(v) * i - abs(i - j))
                for i in range(size)
                for j in range(size)
            )
        )
        for v in (-1, 2)
    ]
    assert log_likelihoods([term], [x], [[-1, 2]]) == pytest.approx(expected)
