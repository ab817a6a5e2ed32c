"""What a distribution over one number offers, and those with a list of values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import ClassVar, NamedTuple, Self

from tbci.model import ops
from tbci.model.inverse import Inverse
from tbci.model.ops import INF, add, exp, log, log1m, mul, sub, where
from tbci.model.terms import Args, Expr, Interval, Leaf, Term, Var, bounds

MOST_OUTCOMES = 10_000
FAR = 1e305
"""Past every value but `never`."""


class Range(NamedTuple):
    """The numbers that a parameter may take."""

    wording: str
    low: float
    high: float
    whole: bool = False


_LARGEST = 1.7e308
NUMBER = Range("a finite number", -_LARGEST, _LARGEST)
POSITIVE = Range("above 0", 5e-324, _LARGEST)
NON_NEGATIVE = Range("0 or more", 0.0, _LARGEST)
PROBABILITY = Range("between 0 and 1", 0.0, 1.0)
WHOLE = Range("a whole number, 0 or more", 0.0, _LARGEST, whole=True)


class Distribution:
    """Its parameters are terms, so one object describes it under every hypothesis."""

    parameters: ClassVar[dict[str, Range]] = {}
    whole = False
    """Whether its values are whole numbers, which makes `log_prob` a mass and not a density."""

    may_be_never = False

    def __init__(self, *params: Expr) -> None:
        self.params = params

    @property
    def discrete(self) -> bool:
        return self.whole or self.outcomes() is not None

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        params = tuple([change(param) for param in self.params])
        return self if params == self.params else type(self)(*params)

    def support(self) -> tuple[Expr, Expr]:
        return -INF, INF

    def interval(self) -> Interval:
        """Holds the support under every hypothesis."""
        low, high = self.support()
        return bounds(low)[0], bounds(high)[1]

    def outcomes(self) -> tuple[Args, Args] | None:
        """Each value and each log probability, if the values are few."""
        return None

    def log_inside(self, x: Expr) -> Expr:
        """`log_prob` of a value that is known to lie in the support."""
        raise NotImplementedError

    def cdf(self, x: Expr) -> Expr:
        raise NotImplementedError

    def quantile(self, u: Expr) -> Expr:
        """The value that a uniform draw of noise turns into."""
        x = Leaf("x")
        found = Inverse(x, self.whole)(self.cdf(ops.floor(x) if self.whole else x), u)
        return ops.floor(add(found, 0.5)) if self.whole else found

    def log_prob(self, x: Expr) -> Expr:
        low, high = self.support()
        possible = ops.and_(ops.at_most(low, x), ops.at_most(x, high))
        if self.whole and not isinstance(x, Term):
            possible = ops.and_(possible, float(x == INF or x.is_integer()))
        return where(possible, self.log_inside(x), -INF)

    def log_beyond(self, x: Expr) -> Expr:
        """The log probability of a value above `x`. Override it to keep a far tail precise."""
        return log1m(ops.unrounded(self.cdf(x)))

    def log_between(self, low: Expr, high: Expr) -> Expr:
        """The log probability of a value above `low` and no more than `high`."""
        return ops.log_sub(self.log_beyond(low), self.log_beyond(high))

    def moments(self) -> tuple[Expr, Expr] | None:
        """The mean and the standard deviation, if they have a closed form."""
        return None

    def transport(self, x: Expr, other: Distribution) -> Expr:
        """What the noise that gave `x` here would give in `other`."""
        return other.quantile(self.cdf(x))

    def draw(self, name: str) -> Expr:
        """A new random value with this distribution."""
        if outcomes := self.outcomes():
            values, logs = outcomes
            return ops.select(Finite(*logs).draw(name), *values)
        var = Var(name, None, self.interval())
        var.prior = self
        return var


class Finite(Distribution):
    """Over 0, 1, 2 and so on. Its parameters are their log probabilities."""

    whole = True

    def support(self) -> tuple[Expr, Expr]:
        return 0.0, len(self.params) - 1.0

    def outcomes(self) -> tuple[Args, Args]:
        return tuple(map(float, range(len(self.params)))), self.params

    def log_inside(self, x: Expr) -> Expr:
        return ops.select(x, *self.params)

    log_prob = log_inside

    def thresholds(self) -> list[Expr]:
        """The noise at which each value begins, and last 1."""
        return [0.0, *accumulate(map(exp, self.params[:-1]), add), 1.0]

    def cdf(self, x: Expr) -> Expr:
        return add(*[mul(exp(p), ops.at_most(float(k), x)) for k, p in enumerate(self.params)])

    def quantile(self, u: Expr) -> Expr:
        return add(*[ops.less(threshold, u) for threshold in self.thresholds()[1:-1]])

    def draw(self, name: str) -> Expr:
        possible = [k for k, log_p in enumerate(self.params) if log_p != -INF]
        if len(possible) == 1:
            return float(possible[0])
        var = Var(name, len(self.params))
        var.prior = self
        return var


def coin(p: Expr) -> Finite:
    return Finite(log1m(p), log(p))


def free_variable(name: str, size: int) -> Var:
    """A variable whose values all weigh 1, for when other factors give their probabilities."""
    var = Var(name, size)
    var.prior = Finite(*[0.0] * size)
    return var


def log_shared_noise(distributions: Sequence[Finite], values: Sequence[Expr]) -> Expr:
    """The log probability that one uniform draw gives each distribution its value."""
    low: Expr = 0.0
    high: Expr = 1.0
    for distribution, value in zip(distributions, values, strict=True):
        thresholds = distribution.thresholds()
        low = ops.maximum(low, ops.select(value, *thresholds[:-1]))
        high = ops.minimum(high, ops.select(value, *thresholds[1:]))
    return log(where(ops.less(low, high), ops.unsigned(sub(high, low)), 0.0))


class Among(Distribution):
    """Over a few given numbers. Its parameters are those numbers, then their log probabilities."""

    def outcomes(self) -> tuple[Args, Args]:
        half = len(self.params) // 2
        return self.params[:half], self.params[half:]

    def support(self) -> tuple[Expr, Expr]:
        intervals = [bounds(value) for value in self.outcomes()[0]]
        return min(low for low, _ in intervals), max(high for _, high in intervals)

    def log_inside(self, x: Expr) -> Expr:
        pairs = zip(*self.outcomes(), strict=True)
        return ops.log_add(*[add(log(ops.equal(value, x)), log_p) for value, log_p in pairs])

    log_prob = log_inside

    def cdf(self, x: Expr) -> Expr:
        pairs = zip(*self.outcomes(), strict=True)
        return add(*[mul(ops.at_most(value, x), exp(log_p)) for value, log_p in pairs])

    def quantile(self, u: Expr) -> Expr:
        values, logs = self.outcomes()
        return ops.select(Finite(*logs).quantile(u), *values)


def certainly(value: Expr) -> Among:
    return Among(value, 0.0)
