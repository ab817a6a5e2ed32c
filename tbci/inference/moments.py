"""Means and spreads, both from the one thing that a posterior does: weigh factors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from tbci.inference.integrals.charts import small_powers
from tbci.inference.joint import joint_of
from tbci.model import ops
from tbci.model.families import Exponential, Gamma
from tbci.model.terms import (
    CASE,
    Array,
    Expr,
    Op,
    Substitution,
    Term,
    age,
    args_of,
    bounds,
    leaves,
    subterms,
    variables,
)

Expectation: TypeAlias = Callable[[Expr], Array]
"""The posterior mean of a term that is never negative."""

_REMOTE, _NEAR_POLE = 1e60, 1e9
FAR_LOG, _HARMLESS_SHARE = 100.0, 3e-4
"""Charts stop three times as far out, where the cube of that share is left."""
_LOGS = ops.log, ops.log1m
_NEAR_ZERO = 0.02
"""Of a divisor's mean size."""
_CEILINGS = 1e24, 1e36, 1e48, _REMOTE
_far_share = Op("far share", lambda size, far: 1 / (1 + np.divide(far, size) ** 2), None, ops.UNIT)
_below = Op("below", lambda size, far: 1 / (1 / size + size / far**2), None, (0.0, np.inf))
"""A size, which fades out past a ceiling."""


def as_term(values: Array) -> Expr:
    return ops.lookup(np.nan_to_num(values), CASE)


def _can_overflow(term: Term) -> bool:
    reals = [arg for arg in args_of(term, ops.mul) if not all(v.size for v in variables([arg]))]
    if term.op is ops.div:
        return bool(_divisor_of(term)) and not _has_pole(term.args[1])
    return term.op in (ops.exp, ops.power) or len(reals) > 1


def _capped(x: Expr, ceiling: float) -> Expr:
    cap = Op("capped", lambda value: np.clip(value, -ceiling, ceiling), None, lambda ends: ends)
    for term in sorted(subterms([x]), key=age, reverse=True):
        if _can_overflow(term):
            x = Substitution({term: cap(term)})(x)
    return x


def _despite_overflow(
    moment: Callable[[Expr, Expectation], Array], x: Expr, expect: Expectation
) -> Array:
    """An integral visits values so far out that a term overflows, though they weigh nothing.

    That they weigh nothing shows in the result being the same under two ceilings.
    """
    plain = moment(x, expect)
    if np.isfinite(plain).all() or (lower := _capped(x, 1e40)) is x:
        return plain
    first, second = moment(lower, expect), moment(_capped(x, 1e60), expect)
    return np.where(~np.isfinite(plain) & np.isclose(first, second, 1e-9, 1e-9), second, plain)


def mean(x: Expr, expect: Expectation) -> Array:
    return _despite_overflow(_mean, x, expect)


def sd(x: Expr, expect: Expectation) -> Array:
    return _despite_overflow(_sd, x, expect)


def hangs_on_underflow(x: Expr, expect: Expectation) -> Array:
    """By case: whether it takes the log of what a vague prior puts too near 0 for a float."""
    found = np.zeros(1, bool)
    for term in subterms([x]):
        priors = [var.prior for var in variables([term])] if term.op in _LOGS else []
        if any(power != ops.INF for prior in priors for power in small_powers(prior)):
            beyond = [ops.logistic(ops.sub(side, FAR_LOG)) for side in (term, ops.neg(term))]
            found = found | (expect(ops.add(*beyond))[0] > _HARMLESS_SHARE)
    return found


def _addends(x: Expr) -> dict[Expr, float]:
    """The parts of a sum, each with how often it is added."""
    times: defaultdict[Expr, float] = defaultdict(float, {x: 1.0})
    for term in sorted(subterms([x]), key=age, reverse=True):
        if term in times and term.op in (ops.add, ops.sub):
            count = times.pop(term)
            for place, part in enumerate(term.args):
                times[part] += -count if place and term.op is ops.sub else count
    return times


def _mean(x: Expr, expect: Expectation) -> Array:
    total = np.zeros((1, 1))
    for part, times in _addends(x).items():
        own = _mean_of_part(part, expect) if times else expect(1.0)
        if len(own) > 1 and times:
            own = np.where(_draws_straddle_pole(part, expect), np.nan, own)
        total = total + times * own
    return total


def _draws_straddle_pole(x: Expr, expect: Expectation) -> Array:
    """A sample's mean is always finite, so this looks at the draws whose divisor is near 0."""
    top, bottom = args_of(x, ops.div) or (1.0, 1.0)
    if not (isinstance(x, Term) and _divisor_of(x) and _has_pole(bottom)):
        return np.zeros(1, bool)
    reach = as_term(_NEAR_ZERO * expect(ops.absolute(bottom))[0])
    sides = [ops.and_(ops.less(0.0, b), ops.less(b, reach)) for b in (bottom, ops.neg(bottom))]
    above, below = (expect(side)[0] for side in sides)
    size = ops.absolute(top)
    there = expect(ops.mul(size, ops.or_(*sides)))[0] / (above + below)
    is_cancelled = there < 5 * _NEAR_ZERO * expect(size)[0]
    return np.asarray((above > 0) & (below > 0) & ~is_cancelled)


def _mean_of_part(x: Expr, expect: Expectation) -> Array:
    low, high = bounds(x)
    top, bottom = args_of(x, ops.div) or (1.0, 1.0)
    # A pole shows quickly in its divisor alone, if the rest has no variable that could cancel it.
    if variables([top]) and leaves(top).isdisjoint(variables([bottom])) and _has_pole(bottom):
        inverse = _mean_of_part(ops.div(1.0, bottom), expect)
        if np.isnan(inverse).all():
            return inverse
    if low > -1e3:
        floor = min(low * (1 + 1e-9), 0.0)  # rounding may put a value just past its bound
        return _converged(ops.sub(x, floor), expect) + floor
    if high <= 0:
        return -_converged(ops.neg(x), expect)
    # Splitting by sign would put a corner in the integrand; squares are as smooth as x.
    square = _converged(ops.power(x, 2.0), expect)
    if np.isinf(square).any():
        above, below = (_converged(ops.maximum(side, 0.0), expect) for side in (x, ops.neg(x)))
        return above - below
    shift = np.where(square[0] > 0, np.sqrt(square[0]), 1.0)
    shifted = expect(ops.power(ops.add(x, as_term(shift)), 2.0))
    return np.asarray((shifted - square - shift**2) / (2 * shift))


def _converged(size: Expr, expect: Expectation) -> Array:
    """Its mean, or infinity where that comes from values at the very end of an integral's reach."""
    mean = expect(size)
    if len(mean) > 1 or np.isinf(mean).all() or bounds(size)[1] < np.inf or not _may_diverge(size):
        return mean
    has_pole = any(map(_has_pole, _divisors([size])))
    far = as_term(np.minimum(_NEAR_POLE * (1 + mean[0]), _REMOTE)) if has_pole else _REMOTE
    # Next to the mean, a share too small to matter needn't be resolved.
    floor = np.where(np.isfinite(mean[0]), mean[0], 0.0)
    from_afar = expect(ops.add(as_term(floor), ops.mul(size, _far_share(size, far)))) - floor
    is_cut_short = from_afar > 1e-5 * mean
    limit = _extrapolated(size, expect) if is_cut_short.any() and not has_pole else np.nan
    mean = np.where(from_afar > 1e-3 * mean, np.inf, mean)
    return np.where(is_cut_short & np.isfinite(limit), limit, mean)


def _extrapolated(size: Expr, expect: Expectation) -> Array:
    """A tail that falls by a power adds less, by a fixed ratio, at each step up in a ceiling.

    Aitken's formula then gives the mean. It is NaN unless two sets of steps agree on it.
    """
    heads = np.array([expect(_below(size, ceiling)) for ceiling in _CEILINGS])
    steps = np.diff(heads, axis=0)
    ratios = steps[1:] / steps[:-1]
    first, last = heads[2:] + steps[1:] * ratios / (1 - ratios)
    return np.where((ratios < 1 - 1e-4).all(0) & np.isclose(first, last, 1e-6, 0), last, np.nan)


def _has_pole(divisor: Expr) -> bool:
    low, high = bounds(divisor)
    return low < 0 < high


def _divisors(terms: Iterable[Expr]) -> list[Expr]:
    return [divisor for term in subterms(terms) if (divisor := _divisor_of(term))]


def _divisor_of(term: Term) -> Expr | None:
    """If it has one that hangs on a real variable."""
    if term.op is ops.div or (term.op is ops.power and bounds(term.args[1])[0] < 0):
        divisor = term.args[term.op is ops.div]
        return None if all(var.size for var in variables([divisor])) else divisor
    return None


def _may_diverge(size: Expr) -> bool:
    joint = joint_of([size])
    rates = [p.params[-1] for p in joint.priors.values() if type(p) in (Exponential, Gamma)]
    return bool(_divisors([*joint.terms(), *[ops.div(1.0, rate) for rate in rates]]))


def _sd(x: Expr, expect: Expectation) -> Array:
    centre = _mean(x, expect)
    if not np.isfinite(centre).any():
        return np.abs(centre)
    about_first = _converged(ops.power(ops.sub(x, as_term(centre[0])), 2.0), expect)
    spread = np.sqrt(np.maximum(about_first - (centre - centre[0]) ** 2, 0))
    return np.where(np.isfinite(centre), spread, np.abs(centre))
