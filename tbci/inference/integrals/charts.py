"""Rewrites continuous variables as smooth functions of variables on [0, 1]."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from tbci.inference.integrals.degrees import Degrees
from tbci.model import ops
from tbci.model.composites import Truncated
from tbci.model.distributions import Distribution
from tbci.model.families import Beta, Gamma, Normal, Uniform
from tbci.model.ops import INF, add, log, mul, sub, where
from tbci.model.terms import (
    Expr,
    Op,
    Term,
    Var,
    bounds,
)

_SMALL_POWER = 0.2
_RAMP = 12
_sinh = Op("sinh", np.sinh)
_angle_of = Op("angle", lambda z: np.arcsinh(np.clip(z, -1e12, 1e12)))
_log_cosh = Op("log_cosh", lambda x: np.logaddexp(x, -x) - math.log(2))


def _gathered_beyond(depth: Any, power: Any, reach: float) -> Any:
    log_spread = np.log((_RAMP + 1) / reach * np.maximum(depth / reach, 0.0) ** _RAMP)
    return np.logaddexp(0.0, log_spread - power * (reach - depth) - np.log(power))


_gathering = Op("gathering", _gathered_beyond)


class Flat(Distribution):
    """The measure of length on an interval. The density that it stands in for is a factor.

    Its parameters are the interval's ends, a rough centre and width of the mass, and then for
    each end the power of the distance that the mass falls off by, if that is small, or else INF.
    """

    def support(self) -> tuple[Expr, Expr]:
        return self.params[0], self.params[1]

    def between(self, start: Expr, end: Expr) -> Flat:
        low, high, centre, width, *powers = self.params
        at_ends = ops.equal(start, low), ops.equal(end, high)
        return type(self)(start, end, centre, width, *map(where, at_ends, powers, (INF, INF)))


class Gentle(Flat):
    """The same, for a density that stays smooth right up to the ends."""


class Chart(NamedTuple):
    """A variable's value, as a function of one on [0, 1], and the log of that function's slope."""

    value: Expr
    log_slope: Expr
    rest: Expr
    """1 less the value, precise where the value rounds to 1."""

    @staticmethod
    def of(value: Expr, log_slope: Expr) -> Chart:
        return Chart(value, log_slope, sub(1.0, value))

    def replacing(self, var: Var) -> dict[Term, Expr]:
        rest, log_rest = cast(Term, sub(1.0, var)), cast(Term, ops.log1m(var))
        return {var: self.value, rest: self.rest, log_rest: log(self.rest)}


def flattened(var: Var, prior: Distribution) -> tuple[Flat, Expr]:
    """A prior as a flat measure and a log density."""
    if isinstance(prior, Flat):
        return prior, 0.0
    density = prior.log_inside(var)
    gentle = Degrees(1).of(density, True).get(var, 0) < INF
    scale = prior.params if type(prior) is Normal else (0.0, 1.0)
    return (Gentle if gentle else Flat)(*prior.support(), *scale, *small_powers(prior)), density


def small_powers(prior: Distribution) -> Sequence[Expr]:
    """For each end, the shape that may put mass nearer to it than any float can be."""
    if isinstance(prior, Truncated):
        whole = Flat(*prior.inner.support(), 0.0, 1.0, *small_powers(prior.inner))
        return whole.between(*prior.support()).params[4:]
    shapes = {Beta: prior.params, Gamma: (*prior.params[:1], INF)}.get(type(prior), (INF, INF))
    return [shape if bounds(shape)[0] < _SMALL_POWER else INF for shape in shapes]


def _log_gathering(depth: Expr, power: Expr, reach: float) -> Expr:
    """Adds the mass that lies beyond a chart's end to the part of it that is as good as the end.

    `depth` is minus the log of the distance to the end, and the density in that goes as
    exp(-power × depth). What is beyond `reach` is spread as a high power of the depth.
    """
    if power == INF:
        return 0.0

    return _gathering(depth, power, reach)


def _stretched(unit: Expr, reach: float) -> tuple[Expr, Expr]:
    """Onto [-reach, reach], with most of the room near 0. Also the log of the slope."""
    angle = math.asinh(reach)
    inner = mul(angle, sub(mul(2.0, unit), 1.0))
    return _sinh(inner), add(_log_cosh(inner), math.log(2 * angle))


def chart(measure: Flat, unit: Expr) -> Chart:
    low, high, centre, width, low_power, high_power = measure.params
    has_low, has_high = low != -INF, high != INF
    if has_low and has_high and isinstance(measure, Gentle):
        return Chart.of(add(low, mul(sub(high, low), unit)), log(sub(high, low)))
    if has_low and has_high:
        z, log_slope = _stretched(unit, 600.0)
        span, sides = sub(high, low), (z, ops.neg(z))
        slopes = [log(span), *map(ops.log_logistic, sides), log_slope]
        slopes += [
            _log_gathering(*end, 600.0) for end in zip(sides, (high_power, low_power), strict=True)
        ]
        inset = 1e-300 * (
            bounds(span)[0] < 1e-30
        )  # if it is all but empty, its density is still finite
        above, below = (add(inset, mul(span, ops.logistic(side))) for side in sides)
        return Chart(add(low, above), add(*slopes), add(sub(1.0, high), below))
    if has_low or has_high:
        z, log_slope = _stretched(unit, 300.0)
        value = add(low, ops.exp(z)) if has_low else sub(high, ops.exp(z))
        return Chart.of(value, add(z, log_slope, _log_gathering(ops.neg(z), low_power, 300.0)))
    z, log_slope = _stretched(unit, 1e12)
    return Chart.of(add(centre, mul(width, z)), add(log(width), log_slope))


def part_of_line(measure: Flat, start: Expr, end: Expr, unit: Expr) -> Chart:
    """Spaced about the centre, since the mass would be lost from sight of an end far from it."""
    centre, width = measure.params[2:4]
    first, last = (_angle_of(ops.div(sub(x, centre), width)) for x in (start, end))
    span = ops.maximum(sub(last, first), 0.0)
    angle = add(first, mul(span, unit))
    return Chart.of(
        add(centre, mul(width, _sinh(angle))), add(log(width), log(span), _log_cosh(angle))
    )


def unit_variable(name: str) -> Var:
    var = Var(name, None, ops.UNIT)
    var.prior = Uniform(0.0, 1.0)
    return var
