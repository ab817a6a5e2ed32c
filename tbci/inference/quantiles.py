"""Quantiles, by searching for the value at which a posterior probability reaches a level."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from tbci.inference.draws import standard_error
from tbci.inference.moments import Expectation, as_term, mean, sd
from tbci.model import ops
from tbci.model.terms import (
    Array,
    Expr,
    Term,
    Var,
    args_of,
    bounds,
    every_value,
)

_MOST_STEPS = 120
_HOPEFUL_STEPS = 6
"""Asking how much mass is finite sums over every value, so it waits until after these."""
_NEAR_ENOUGH = 5e-11
_LARGEST = 1e300


def quantile(x: Expr, level: float, expect: Expectation) -> tuple[Array, Array]:
    """The least value at which the cumulative probability reaches the level.

    If it is sampled, it comes with how many times that probability's error it has.
    """

    def cumulative(at: Array) -> Array:
        if (at == np.inf).all():
            return expect(ops.less(x, ops.INF))
        return expect(ops.at_most(x, as_term(np.minimum(at, _LARGEST))))

    find = partial(_reaching, x, cumulative, cache(lambda: (mean(x, expect)[0], sd(x, expect)[0])))
    found = find(np.full(expect(1.0).shape[1], level))
    ends = found, found - 1e-6 * np.abs(np.nan_to_num(found)) - 1e-12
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
    x: Expr,
    cumulative: Callable[[Array], Array],
    moments: Callable[[], tuple[Array, Array]],
    level: Array,
) -> Array:
    def excess(at: Array) -> Array:
        return np.asarray(cumulative(at) - np.maximum(level - 1e-12, 1e-300))

    values = every_value(x) if isinstance(x, Term) else np.array([x])
    if values is not None:
        listed = np.unique(values)
        first, last = np.full(len(level), -1.0), np.full(len(level), len(listed) - 1.0)
        places = _first_reached(first, last, lambda at: excess(listed[at.astype(int)]))
        return np.asarray(listed[places.astype(int)])
    if step := _step(x):
        return _rounded(step * _whole_root(lambda at: excess(step * (at + 0.5)), len(level)))
    centre, spread = moments()
    if not np.isfinite(spread).all():
        ends = _bracket(excess, len(level))
        if not (reached := excess(ends[1])[0] >= 0).any():
            return np.full(len(level), np.inf)
        return np.where(reached, _root(*ends, excess), np.inf)
    # Cantelli's inequality brackets it.
    reach = 1.001 * spread * np.sqrt([(1 - level) / level, level / (1 - level)]) + 1e-12
    low, high = bounds(x)
    ends = np.maximum(centre - reach[0], low - 1e-12), np.minimum(centre + reach[1], high)
    return _root(*ends, excess)


def _bracket(excess: Callable[[Array], Array], cases: int) -> tuple[Array, Array]:
    """Widens an interval until it holds the level, or no more mass is finite."""
    low, high = np.full(cases, -1.0), np.ones(cases)
    reachable = np.ones(cases, bool)
    for step in range(_MOST_STEPS):
        if step == _HOPEFUL_STEPS:
            reachable = excess(np.full(cases, np.inf))[0] >= 0
        too_high, too_low = excess(low)[0] >= 0, reachable & (excess(high)[0] < 0)
        if not (too_high | too_low).any():
            break
        low, high = np.where(too_high, 2 * low, low), np.where(too_low, 2 * high, high)
    return low, high


def _step(x: Expr) -> float | None:
    """What all the values of a count or a time, or of a sum of them, are multiples of."""
    if isinstance(x, Var):
        return 1.0 if x.size or x.prior.whole else None
    match args_of(x, ops.mul):
        case (float(factor), inner) if step := _step(inner):
            return abs(factor) * step
    steps = set(map(_step, args_of(x, ops.add) or args_of(x, ops.sub)))
    return steps.pop() if len(steps) == 1 else None


def _whole_root(excess: Callable[[Array], Array], cases: int) -> Array:
    """The least whole number that reaches the level, or infinity."""
    low, high = _bracket(excess, cases)
    reached = excess(high)[0] >= 0
    return np.where(reached, _first_reached(np.where(reached, low, high), high, excess), np.inf)


def _first_reached(low: Array, high: Array, excess: Callable[[Array], Array]) -> Array:
    """Among the whole numbers above `low`, by halving."""
    while (is_open := high - low > np.maximum(1, 1e-15 * np.abs(high))).any():
        middle = np.where(is_open, (low + high) // 2, high)
        reached = excess(middle)[0] >= 0
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return high


def _rounded(values: Array) -> Array:
    """Without the last digits, by which 3 × 0.1 isn't 0.3."""
    return np.array([float(f"{x:.15g}") + 0.0 for x in values])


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
    rounded = _rounded(np.round(high / scale) * scale)
    return np.where(np.abs(rounded - high) < 10 * precision, rounded, high)
