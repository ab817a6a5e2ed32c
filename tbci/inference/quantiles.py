"""Quantiles, by searching for the value at which a posterior probability reaches a level."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from tbci.inference.draws import standard_error
from tbci.inference.moments import Expectation, as_term, mean, sd
from tbci.model import ops
from tbci.model.terms import (
    Array,
    Expr,
    Term,
    bounds,
    every_value,
)

_MOST_STEPS = 120
_NEAR_ENOUGH = 5e-11
_LARGEST = 1e300


def quantile(x: Expr, level: float, expect: Expectation) -> tuple[Array, Array]:
    """The least value at which the cumulative probability reaches the level.

    If it is sampled, it comes with how many times that probability's error it has.
    """

    def cumulative(at: Array) -> Array:
        return expect(ops.at_most(x, as_term(at)))

    centre, spread = mean(x, expect)[0], sd(x, expect)[0]
    find = partial(_reaching, x, cumulative, centre, spread)
    found = find(np.full(len(centre), level))
    ends = np.minimum([found, found - 1e-6 * np.abs(np.nan_to_num(found)) - 1e-12], _LARGEST)
    rows, below = np.broadcast_arrays(*map(cumulative, ends))
    if len(rows) == 1:
        return np.where(np.isnan(rows), np.nan, found), np.zeros(len(found))
    # The level may be at the edge of a jump, where no slope would show how far it could move.
    rows = np.where(standard_error(below) > standard_error(rows), below, rows)
    doubt = 3 * standard_error(rows)
    low, high = (find(np.clip(level + by, level / 2, (1 + level) / 2)) for by in (-doubt, doubt))
    slope = np.where(high > low, np.fmax(high - found, found - low) / doubt, 0.0)
    return found - (rows - rows[0]) * slope, slope


def _reaching(
    x: Expr, cumulative: Callable[[Array], Array], centre: Array, spread: Array, level: Array
) -> Array:
    def excess(at: Array) -> Array:
        return np.asarray(cumulative(at) - np.maximum(level - 1e-12, 1e-300))

    values = every_value(x) if isinstance(x, Term) else np.array([x])
    if values is not None:
        return _search(np.unique(values), excess, len(centre))
    if not np.isfinite(spread).all():  # as for a time that may be `never`
        ends = _bracket(excess, len(centre))
        if not (reached := excess(ends[1])[0] >= 0).any():
            return np.full(len(centre), np.inf)
        return np.where(reached, _root(*ends, excess), np.inf)
    # Cantelli's inequality brackets it.
    reach = 1.001 * spread * np.sqrt([(1 - level) / level, level / (1 - level)]) + 1e-12
    low, high = bounds(x)
    return _root(
        np.maximum(centre - reach[0], low - 1e-12), np.minimum(centre + reach[1], high), excess
    )


def _bracket(excess: Callable[[Array], Array], cases: int) -> tuple[Array, Array]:
    """Widens an interval until it holds the level, or no more mass is finite."""
    low, high = np.full(cases, -1.0), np.ones(cases)
    reachable = excess(np.full(cases, _LARGEST))[0] >= 0
    for _ in range(_MOST_STEPS):
        too_high, too_low = excess(low)[0] >= 0, reachable & (excess(high)[0] < 0)
        if not (too_high | too_low).any():
            break
        low, high = np.where(too_high, 2 * low, low), np.where(too_low, 2 * high, high)
    return low, high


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
    """False position with the Illinois rule, which halves when it is slow, as it is at a jump."""
    width = np.maximum(np.abs(low), np.abs(high))
    is_positive = (high > 0) & ~(excess(np.clip(0.0, low, high))[0] >= 0)
    low, high = (
        np.where(is_positive, np.maximum(low, 0), low),
        np.where(is_positive, high, np.clip(0.0, low, high)),
    )
    below, above = np.nan_to_num(excess(low)[0], nan=-1.0), excess(high)[0]
    moved_high = slow = found = np.zeros(len(low), bool)
    nearest = np.minimum(-below, above)
    for _ in range(_MOST_STEPS):
        precision = 1e-10 * np.where(is_positive, high, width)  # a skewed one can be tiny
        if (found | ~(high - low > precision)).all():
            break
        secant = np.clip(np.nan_to_num(below / (below - above)), 1e-9, 1 - 1e-9)
        at = np.where(found, high, low + (high - low) * np.where(slow, 0.5, secant))
        value = excess(at)[0]
        found = np.abs(value) < _NEAR_ENOUGH
        slow, nearest = np.abs(value) > 0.7 * nearest, np.minimum(nearest, np.abs(value))
        reached = found | (value > 0)
        again = (reached == moved_high) * 0.5
        low, below = np.where(reached, low, at), np.where(reached, below * (1 - again), value)
        high, above = np.where(reached, at, high), np.where(reached, value, above * (1 - again))
        moved_high = reached
    # At a jump, as for a count or a time, the answer is a round number that halving only nears.
    scale = 10.0 ** np.ceil(np.log10(np.maximum(100 * precision, 1e-300)))
    rounded = np.array([float(f"{x:.15g}") for x in np.round(high / scale) * scale]) + 0.0
    return np.where(np.abs(rounded - high) < 10 * precision, rounded, high)
