"""Means, spreads and quantiles, all from the one thing that a posterior does: weigh factors."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tbci.model import ops
from tbci.model.terms import CASE, Array, Expr, Term, args_of, bounds, every_value

Expectation: TypeAlias = Callable[[Expr], Array]
"""The posterior mean of a term that is never negative."""

_MOST_STEPS = 120


def _by_case(values: Array) -> Expr:
    return ops.lookup(np.nan_to_num(values), CASE)


def mean(x: Expr, expect: Expectation) -> Array:
    if parts := args_of(x, ops.add):
        return np.asarray(sum(mean(part, expect) for part in parts))
    if parts := args_of(x, ops.sub):
        return mean(parts[0], expect) - mean(parts[1], expect)
    low, high = bounds(x)
    if low > -1e3:
        return expect(ops.sub(x, min(low, 0.0))) + min(low, 0.0)
    if high <= 0:
        return -expect(ops.neg(x))
    # Splitting by sign would put a corner in the integrand; squares are as smooth as x.
    square = expect(ops.power(x, 2.0))
    shift = np.where(square[0] > 0, np.sqrt(square[0]), 1.0)
    shifted = expect(ops.power(ops.add(x, _by_case(shift)), 2.0))
    return np.asarray((shifted - square - shift**2) / (2 * shift))


def sd(x: Expr, expect: Expectation) -> Array:
    centre = mean(x, expect)
    about_first = expect(ops.power(ops.sub(x, _by_case(centre[0])), 2.0))
    return np.asarray(np.sqrt(np.maximum(about_first - (centre - centre[0]) ** 2, 0)))


def quantile(x: Expr, level: float, expect: Expectation) -> Array:
    """The least value at which the cumulative probability reaches the level."""

    def excess(at: Array) -> Array:
        return expect(ops.at_most(x, _by_case(at))) - max(level - 1e-12, 1e-300)

    centre, spread = mean(x, expect)[0], sd(x, expect)[0]
    low, high = bounds(x)
    values = every_value(x) if isinstance(x, Term) else np.array([x])
    if values is not None:
        found = _search(np.unique(values), excess, len(centre))
    elif level in (0, 1):
        found = np.full(len(centre), high if level else low)
    else:  # Cantelli's inequality brackets it
        reach = 1.001 * spread * np.sqrt([[(1 - level) / level], [level / (1 - level)]]) + 1e-12
        found = _root(
            np.maximum(centre - reach[0], low - 1e-12), np.minimum(centre + reach[1], high), excess
        )
    at = excess(found)
    if len(at) == 1:
        return np.where(np.isnan(at), np.nan, found)
    # The other rows' quantiles follow from the slope of the cumulative probability here.
    step = 0.1 * spread + 1e-9
    slope = (excess(found + step)[0] - excess(found - step)[0]) / (2 * step)
    return np.asarray(found - (at - at[0]) / np.maximum(slope, 1e-3 / step))


def _search(values: Array, excess: Callable[[Array], Array], cases: int) -> Array:
    low, high = np.zeros(cases, int), np.full(cases, len(values) - 1)
    while (low < high).any():
        middle = (low + high) // 2
        reached = excess(values[middle])[0] >= 0
        low, high = (
            np.where(reached, low, np.minimum(middle + 1, high)),
            np.where(reached, middle, high),
        )
    found: Array = values[high]
    return found


def _root(low: Array, high: Array, excess: Callable[[Array], Array]) -> Array:
    """False position with the Illinois rule, and a halving every third step to cope with jumps."""
    precision = 1e-11 * np.maximum(np.abs(low), np.abs(high))
    below, above = excess(low)[0], excess(high)[0]
    moved_high = np.zeros(len(low), bool)
    for step in range(_MOST_STEPS):
        if not ((high - low > precision) & (above > 1e-13)).any():
            break
        share = (
            0.5
            if step % 3 == 2
            else np.clip(np.nan_to_num(below / (below - above)), 1e-6, 1 - 1e-6)
        )
        at = low + (high - low) * share
        value = excess(at)[0]
        reached = value > -1e-13
        again = (reached == moved_high) * 0.5
        low, below = np.where(reached, low, at), np.where(reached, below * (1 - again), value)
        high, above = np.where(reached, at, high), np.where(reached, value, above * (1 - again))
        moved_high = reached
    return np.where(np.abs(high) < 10 * precision, 0.0, high)
