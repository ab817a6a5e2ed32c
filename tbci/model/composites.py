"""Distributions that are made from others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from tbci.model import ops
from tbci.model.distributions import FAR, MOST_OUTCOMES, Distribution, Finite
from tbci.model.ops import INF, add, exp, log, log1m, mul, neg, sub, where
from tbci.model.terms import Args, Expr, Op, Term

_LOG_FAR_TAIL = -14.0


class Truncated(Distribution):
    """Another distribution, kept between two bounds."""

    def __init__(self, inner: Distribution, low: Expr, high: Expr) -> None:
        if isinstance(inner, Truncated):
            low, high = ops.maximum(low, inner.params[0]), ops.minimum(high, inner.params[1])
            inner = inner.inner
        if inner.whole:
            low, high = neg(ops.floor(neg(low))), ops.floor(high)
        super().__init__(low, high, *inner.params)
        self.inner: Distribution = inner
        self.whole = inner.whole
        self._before = sub(low, float(inner.whole))
        if inner.discrete and not inner.whole:  # a listed value on the bound is kept
            self._before = sub(low, mul(1e-12, add(ops.absolute(low), 1.0)))
        self.log_mass = inner.log_between(self._before, high)

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        return type(self)(self.inner.map(change), change(self.params[0]), change(self.params[1]))

    def support(self) -> tuple[Expr, Expr]:
        low, high = self.inner.support()
        return ops.maximum(low, self.params[0]), ops.minimum(high, self.params[1])

    def outcomes(self) -> tuple[Args, Args] | None:
        low, high = self.interval()
        if self.whole and high - low < MOST_OUTCOMES:
            values: Args = tuple(map(float, range(int(low), int(high) + 1)))
        elif outcomes := self.inner.outcomes():
            values = outcomes[0]
        else:
            return None
        return values, tuple(map(self.log_prob, values))

    def log_inside(self, x: Expr) -> Expr:
        return sub(self.inner.log_inside(x), self.log_mass)

    def cdf(self, x: Expr) -> Expr:
        reached = ops.clip(x, self._before, self.params[1])
        return exp(sub(self.inner.log_between(self._before, reached), self.log_mass))

    def log_beyond(self, x: Expr) -> Expr:
        reached = ops.clip(x, self._before, self.params[1])
        rest = self.inner.log_between(reached, self.params[1])
        return ops.minimum(sub(rest, self.log_mass), 0.0)

    def quantile(self, u: Expr) -> Expr:
        if not isinstance(self.log_mass, Term) and self.log_mass < _LOG_FAR_TAIL:
            return super().quantile(u)  # the inner cdf rounds to 1 all through it
        value = self.inner.quantile(add(self.inner.cdf(self._before), mul(u, exp(self.log_mass))))
        return ops.clip(value, *self.support())


_clip = Op("clip", np.clip, has_corners=True)
_exceeds = Op("exceeds", lambda a, b: np.greater(a, b) * 1.0, None, ops.UNIT)
_log_share = Op("log share", lambda part, whole: np.where(part > -INF, part - whole, -INF))


class Slice(Distribution):
    """Another distribution over whole numbers, when its noise is known to lie in some stretch.

    The stretch's ends are logs of the noise that lies beyond them, which keeps both tails precise.
    """

    whole = True

    def __init__(self, inner: Distribution, least: Expr, most: Expr) -> None:
        super().__init__(least, most, *inner.params)
        self._inner = inner

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        return type(self)(self._inner.map(change), change(self.params[0]), change(self.params[1]))

    def support(self) -> tuple[Expr, Expr]:
        return self._inner.support()

    def given(self, value: Expr) -> tuple[Expr, Expr]:
        """The stretch once this value is known.

        An impossible value leaves it whole, since a distribution that goes unused still sums to 1.
        """
        least, most = self._stretch(sub(value, 1.0), value)
        is_possible = _exceeds(most, least)
        return where(is_possible, least, -INF), where(is_possible, most, 0.0)

    def _stretch(self, low: Expr, high: Expr) -> tuple[Expr, Expr]:
        """The part of the stretch that gives values above `low` and no more than `high`."""
        least, most = (_clip(self._inner.log_beyond(x), *self.params[:2]) for x in (high, low))
        return least, most

    def log_between(self, low: Expr, high: Expr) -> Expr:
        least, most = self._stretch(low, high)
        return _log_share(ops.log_sub(most, least), ops.log_sub(self.params[1], self.params[0]))

    def log_beyond(self, x: Expr) -> Expr:
        return self.log_between(x, FAR)

    def log_inside(self, x: Expr) -> Expr:
        return self.log_between(sub(x, 1.0), x)

    def cdf(self, x: Expr) -> Expr:
        return exp(ops.log1mexp(self.log_beyond(x)))

    def quantile(self, u: Expr) -> Expr:
        least, most = map(exp, self.params[:2])
        return self._inner.quantile(add(sub(1.0, most), mul(u, sub(most, least))))


class Mixture(Distribution):
    """One of several distributions, picked with given log probabilities."""

    def __init__(
        self, logs: Sequence[Expr], components: Sequence[Distribution], log_total: Expr = 0.0
    ) -> None:
        kept = [(w, d) for w, d in zip(logs, components, strict=True) if w != -INF]
        super().__init__(*[w for w, _ in kept], *[p for _, d in kept for p in d.params])
        self.parts = kept
        self._log_total = log_total
        self.whole = all(d.whole for _, d in kept)
        self.may_be_never = any(d.may_be_never for _, d in kept)

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        logs, components = zip(*self.parts, strict=True)
        return type(self)(
            [change(w) for w in logs], [d.map(change) for d in components], change(self._log_total)
        )

    def _weighted(self, log_value: Callable[[Distribution], Expr]) -> Expr:
        return add(
            ops.log_add(*[add(w, log_value(d)) for w, d in self.parts]), neg(self._log_total)
        )

    def support(self) -> tuple[Expr, Expr]:
        lows, highs = zip(*[d.interval() for _, d in self.parts], strict=True)
        return min(lows), max(highs)

    def log_inside(self, x: Expr) -> Expr:
        if self.discrete:
            return self._weighted(lambda d: d.log_prob(x))
        # A density is nothing beside a mass, so it has no say at a value that some part lists.
        listed = [value for _, d in self.parts for value in (d.outcomes() or ((), ()))[0]]
        log_unlisted = add(*[log(ops.not_(ops.equal(x, value))) for value in listed])
        return self._weighted(lambda d: add(d.log_prob(x), 0.0 if d.discrete else log_unlisted))

    log_prob = log_inside

    @property
    def discrete(self) -> bool:
        return all(part.discrete for _, part in self.parts)

    def log_beyond(self, x: Expr) -> Expr:
        return self._weighted(lambda d: d.log_beyond(x))

    def cdf(self, x: Expr) -> Expr:
        return exp(self._weighted(lambda d: log(d.cdf(x))))

    def draw(self, name: str) -> Expr:
        picked = Finite(*[sub(w, self._log_total) for w, _ in self.parts]).draw(f"kind of {name}")
        return ops.select(picked, *[d.draw(name) for _, d in self.parts])


def either(test: Expr, then: Distribution, otherwise: Distribution) -> Distribution:
    if not isinstance(test, Term):
        return then if test else otherwise
    plain = type(then) is type(otherwise) and type(then).__init__ is Distribution.__init__
    if plain and len(then.params) == len(otherwise.params):
        pairs = zip(then.params, otherwise.params, strict=True)
        return type(then)(*[where(test, a, b) for a, b in pairs])
    return Mixture([log(test), log1m(test)], [then, otherwise])
