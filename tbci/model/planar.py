"""Distributions over points in the plane, and over their covariances.

A point is two numbers: its x, and then its y given that x.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tbci.model import ops
from tbci.model.composites import Mixture
from tbci.model.distributions import Distribution
from tbci.model.families import Gamma, Normal
from tbci.model.ops import add, div, mul, sqrt, sub
from tbci.model.terms import Expr

Point = tuple[Expr, Expr]


class Planar(Distribution):
    def __init__(self, first: Distribution, second: Callable[[Expr], Distribution]) -> None:
        super().__init__(*first.params, *second(0.0).params)
        self.first, self.second = first, second


def as_planar(law: Distribution) -> Planar:
    if isinstance(law, Planar):
        return law
    assert isinstance(law, Mixture)
    logs, parts = [weight for weight, _ in law.parts], [as_planar(part) for _, part in law.parts]
    first = Mixture(logs, [part.first for part in parts])

    def second(x: Expr) -> Distribution:
        shares = [add(w, part.first.log_prob(x)) for w, part in zip(logs, parts, strict=True)]
        return Mixture(
            shares, [part.second(x) for part in parts], ops.log_divisor(ops.log_add(*shares))
        )

    return Planar(first, second)


def draw_point(law: Distribution, name: str) -> Point:
    planar = as_planar(law)
    x = planar.first.draw(f"x of {name}")
    return x, planar.second(x).draw(f"y of {name}")


class Covariance(tuple[Point, Point]):
    """A matrix that remembers the regression of y on x that it was made from."""

    regression: tuple[Expr, Expr, Expr]


def regression_of(matrix: tuple[Point, Point]) -> tuple[Expr, Expr, Expr]:
    """The variance of x, the slope of y on x, and the variance left in y."""
    if isinstance(matrix, Covariance):
        return matrix.regression
    (xx, xy), (_, yy) = matrix
    return xx, div(xy, xx), sub(yy, div(mul(xy, xy), xx))


def planar_normal(mean: Point, variance: Expr, slope: Expr, residual: Expr) -> Planar:
    return Planar(
        Normal(mean[0], sqrt(variance)),
        lambda x: Normal(add(mean[1], mul(slope, sub(x, mean[0]))), sqrt(residual)),
    )


class InverseWishart(Distribution):
    """Its parameters are the degrees of freedom, and its scale matrix as a regression."""

    def draw(self, name: str) -> Any:
        freedom, scale, typical_slope, scale_left = self.params
        variance = div(1.0, Gamma(div(sub(freedom, 1.0), 2.0), div(scale, 2.0)).draw(name))
        residual = div(1.0, Gamma(div(freedom, 2.0), div(scale_left, 2.0)).draw(name))
        slope = Normal(typical_slope, sqrt(div(residual, scale))).draw(name)
        cross = mul(slope, variance)
        matrix = Covariance([(variance, cross), (cross, add(residual, mul(slope, cross)))])
        matrix.regression = variance, slope, residual
        return matrix
