"""The named distributions. To add one, subclass `Distribution` and list it in `FAMILIES`."""

from __future__ import annotations

import math
from functools import cached_property
from typing import ClassVar

import numpy as np

from tbci.model import ops
from tbci.model.distributions import (
    MOST_OUTCOMES,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE,
    PROBABILITY,
    WHOLE,
    Distribution,
)
from tbci.model.ops import INF, add, div, exp, lgamma, log, log1m, mul, neg, scale, sub, where
from tbci.model.terms import Args, Expr, Op, bounds

_normal_cdf = ops.Special("ndtr", ops.UNIT)
_log_normal_cdf = ops.Special("log_ndtr", (-INF, 0.0))
_normal_quantile = ops.Special("ndtri")
beta_cdf = ops.Special("betainc", ops.UNIT)
_beta_quantile = ops.Special("betaincinv", ops.UNIT)
_gamma_cdf = ops.Special("gammainc", ops.UNIT)
_gamma_tail = ops.Special("gammaincc", ops.UNIT)
_gamma_quantile = ops.Special("gammaincinv", (0.0, INF))
_gamma_tail_inverse = ops.Special("gammainccinv", (0.0, INF))
_poisson_inverse = ops.Special("pdtrik")
_binomial_inverse = ops.Special("bdtrik")

_log_tail = Op("log tail", lambda cdf, tail: np.where(cdf < 0.5, np.log1p(-cdf), np.log(tail)))
"""From whichever of the two is the smaller, and so the more precise."""

_log_width = Op("log width", lambda width: np.log(np.maximum(width, 1e-300)))
"""Far out, where an integral goes but nothing weighs, `x + 3` rounds to `x`."""


def _whole_quantile(distribution: Distribution, guess: Expr, u: Expr) -> Expr:
    """The first whole number whose cdf reaches `u`, from a guess that is less than 1 below it."""
    below = ops.floor(ops.maximum(guess, 0.0))
    return add(below, ops.less(distribution.cdf(below), u))


class Binomial(Distribution):
    parameters: ClassVar = {"n": WHOLE, "p": PROBABILITY}
    whole = True

    def support(self) -> tuple[Expr, Expr]:
        return 0.0, self.params[0]

    def outcomes(self) -> tuple[Args, Args] | None:
        return self._outcomes

    @cached_property
    def _outcomes(self) -> tuple[Args, Args] | None:
        most = bounds(self.params[0])[1]
        if most >= MOST_OUTCOMES:
            return None
        values = tuple(map(float, range(int(most) + 1)))
        return values, tuple(map(self.log_prob, values))

    def log_inside(self, x: Expr) -> Expr:
        n, p = self.params
        rest = ops.maximum(sub(n, x), 0.0)
        ways = sub(lgamma(add(n, 1.0)), add(lgamma(add(x, 1.0)), lgamma(add(rest, 1.0))))
        return add(ways, scale(x, log(p)), scale(rest, log1m(p)))

    def moments(self) -> tuple[Expr, Expr]:
        n, p = self.params
        return mul(n, p), ops.sqrt(mul(n, p, sub(1.0, p)))

    def cdf(self, x: Expr) -> Expr:
        (n, p), k = self.params, ops.floor(x)
        inside = where(ops.less(k, n), beta_cdf(sub(n, k), add(k, 1.0), sub(1.0, p)), 1.0)
        return where(ops.less(k, 0.0), 0.0, inside)

    def log_beyond(self, x: Expr) -> Expr:
        (n, p), k = self.params, ops.floor(x)
        return _log_tail(
            self.cdf(x), where(ops.less(k, n), beta_cdf(add(k, 1.0), sub(n, k), p), 0.0)
        )

    def quantile(self, u: Expr) -> Expr:
        n, p = self.params
        varies = ops.and_(ops.less(0.0, mul(n, p)), ops.less(p, 1.0))
        return where(varies, _whole_quantile(self, _binomial_inverse(u, n, p), u), mul(n, p))


class Poisson(Distribution):
    parameters: ClassVar = {"rate": NON_NEGATIVE}
    whole = True

    def support(self) -> tuple[Expr, Expr]:
        return 0.0, INF

    def log_inside(self, x: Expr) -> Expr:
        (rate,) = self.params
        return add(scale(x, log(rate)), neg(rate), neg(lgamma(add(x, 1.0))))

    def moments(self) -> tuple[Expr, Expr]:
        return self.params[0], ops.sqrt(self.params[0])

    def cdf(self, x: Expr) -> Expr:
        return where(ops.less(x, 0.0), 0.0, _gamma_tail(add(ops.floor(x), 1.0), self.params[0]))

    def log_beyond(self, x: Expr) -> Expr:
        return _log_tail(self.cdf(x), _gamma_cdf(add(ops.floor(x), 1.0), self.params[0]))

    def quantile(self, u: Expr) -> Expr:
        return _whole_quantile(self, _poisson_inverse(u, ops.maximum(self.params[0], 1e-300)), u)


class Uniform(Distribution):
    parameters: ClassVar = {"lo": NUMBER, "hi": NUMBER}

    def support(self) -> tuple[Expr, Expr]:
        return self.params[0], self.params[1]

    def log_inside(self, x: Expr) -> Expr:
        return neg(_log_width(sub(self.params[1], self.params[0])))

    def moments(self) -> tuple[Expr, Expr]:
        low, high = self.params
        return mul(0.5, add(low, high)), mul(12**-0.5, sub(high, low))

    def cdf(self, x: Expr) -> Expr:
        low, high = self.params
        return ops.clip(div(sub(x, low), sub(high, low)), 0.0, 1.0)

    def quantile(self, u: Expr) -> Expr:
        low, high = self.params
        return add(low, mul(sub(high, low), u))


def log_beta_function(a: Expr, b: Expr) -> Expr:
    return sub(add(lgamma(a), lgamma(b)), lgamma(add(a, b)))


class Beta(Distribution):
    parameters: ClassVar = {"a": POSITIVE, "b": POSITIVE}

    def support(self) -> tuple[Expr, Expr]:
        return 0.0, 1.0

    def log_inside(self, x: Expr) -> Expr:
        a, b = self.params
        powers = scale(sub(a, 1.0), log(x)), scale(sub(b, 1.0), log1m(x))
        return add(*powers, neg(log_beta_function(a, b)))

    def moments(self) -> tuple[Expr, Expr]:
        a, b = self.params
        return div(a, add(a, b)), div(ops.sqrt(div(mul(a, b), add(a, b, 1.0))), add(a, b))

    def cdf(self, x: Expr) -> Expr:
        return beta_cdf(*self.params, ops.clip(x, 0.0, 1.0))

    def quantile(self, u: Expr) -> Expr:
        return _beta_quantile(*self.params, u)


class Normal(Distribution):
    parameters: ClassVar = {"mean": NUMBER, "sd": POSITIVE}

    def _standard(self, x: Expr) -> Expr:
        return div(sub(x, self.params[0]), self.params[1])

    def log_inside(self, x: Expr) -> Expr:
        z = self._standard(x)
        return add(mul(-0.5, z, z), neg(log(self.params[1])), -0.5 * math.log(2 * math.pi))

    def moments(self) -> tuple[Expr, Expr]:
        return self.params[0], self.params[1]

    def cdf(self, x: Expr) -> Expr:
        return _normal_cdf(self._standard(x))

    def log_beyond(self, x: Expr) -> Expr:
        return _log_normal_cdf(neg(self._standard(x)))

    def quantile(self, u: Expr) -> Expr:
        return add(self.params[0], mul(self.params[1], _normal_quantile(u)))

    def transport(self, x: Expr, other: Distribution) -> Expr:
        if not isinstance(other, Normal):
            return super().transport(x, other)
        return add(other.params[0], mul(other.params[1], self._standard(x)))


class Lognormal(Distribution):
    parameters: ClassVar = {"mu": NUMBER, "sigma": POSITIVE}

    def support(self) -> tuple[Expr, Expr]:
        return 5e-324, INF

    def log_inside(self, x: Expr) -> Expr:
        return sub(Normal(*self.params).log_inside(log(x)), log(x))

    def moments(self) -> tuple[Expr, Expr]:
        variance = ops.power(self.params[1], 2.0)
        mean = exp(add(self.params[0], mul(0.5, variance)))
        return mean, mul(mean, ops.sqrt(sub(exp(variance), 1.0)))

    def cdf(self, x: Expr) -> Expr:
        return Normal(*self.params).cdf(log(ops.maximum(x, 0.0)))

    def log_beyond(self, x: Expr) -> Expr:
        return Normal(*self.params).log_beyond(log(ops.maximum(x, 0.0)))

    def quantile(self, u: Expr) -> Expr:
        return exp(Normal(*self.params).quantile(u))

    def transport(self, x: Expr, other: Distribution) -> Expr:
        if not isinstance(other, Lognormal):
            return super().transport(x, other)
        inside = ops.maximum(x, 5e-324)  # another form may be the one that gave x
        return exp(Normal(*self.params).transport(log(inside), Normal(*other.params)))


class Gamma(Distribution):
    parameters: ClassVar = {"shape": POSITIVE, "rate": POSITIVE}

    def support(self) -> tuple[Expr, Expr]:
        return 0.0, INF

    def log_inside(self, x: Expr) -> Expr:
        shape, rate = self.params
        constant = sub(mul(shape, log(rate)), lgamma(shape))
        return add(constant, scale(sub(shape, 1.0), log(x)), neg(mul(rate, x)))

    def moments(self) -> tuple[Expr, Expr]:
        shape, rate = self.params
        return div(shape, rate), div(ops.sqrt(shape), rate)

    def cdf(self, x: Expr) -> Expr:
        return _gamma_cdf(self.params[0], mul(self.params[1], ops.maximum(x, 0.0)))

    def log_beyond(self, x: Expr) -> Expr:
        tail = _gamma_tail(self.params[0], mul(self.params[1], ops.maximum(x, 0.0)))
        return _log_tail(self.cdf(x), tail)

    def quantile(self, u: Expr) -> Expr:
        return div(_gamma_quantile(self.params[0], u), self.params[1])

    def transport(self, x: Expr, other: Distribution) -> Expr:
        if not isinstance(other, Gamma):
            return super().transport(x, other)
        standard = mul(x, self.params[1])
        if other.params[0] != self.params[0]:  # by the tail, since a far cdf rounds to 1
            standard = _gamma_tail_inverse(other.params[0], _gamma_tail(self.params[0], standard))
        return div(standard, other.params[1])


class Exponential(Distribution):
    parameters: ClassVar = {"rate": POSITIVE}

    def support(self) -> tuple[Expr, Expr]:
        return 0.0, INF

    def log_beyond(self, x: Expr) -> Expr:
        return scale(self.params[0], neg(ops.maximum(x, 0.0)))

    def log_inside(self, x: Expr) -> Expr:
        return add(log(self.params[0]), neg(mul(self.params[0], x)))

    def moments(self) -> tuple[Expr, Expr]:
        return div(1.0, self.params[0]), div(1.0, self.params[0])

    def cdf(self, x: Expr) -> Expr:
        return exp(ops.log1mexp(self.log_beyond(x)))

    def quantile(self, u: Expr) -> Expr:
        return div(neg(log1m(u)), self.params[0])

    def transport(self, x: Expr, other: Distribution) -> Expr:
        if not isinstance(other, Exponential):
            return super().transport(x, other)
        return div(mul(x, self.params[0]), other.params[0])


FAMILIES: dict[str, type[Distribution]] = {
    family.__name__.lower(): family
    for family in (Binomial, Poisson, Uniform, Beta, Normal, Lognormal, Exponential, Gamma)
}
"""The distributions whose arguments are all numbers, by the name that a theory calls them."""
