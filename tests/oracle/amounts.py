"""Counts and times. An endless distribution is listed until what is left is too small to matter.

A time is an exact fraction on its grid, or infinity for `never`.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .forms import InverseCdf, block
from .prior import Finite
from .terms import Constant, number, where_text

NEVER = Constant("never", math.inf)
NEGLIGIBLE = 1e-14


def instant(time):
    return NEVER if time == math.inf else Constant(f"{float(time):g}", Fraction(time))


def on_grid(time, resolution):
    return time if time == math.inf else time // resolution * resolution


def poisson(rate):
    def options(scope):
        mean = rate.evaluate(scope)
        masses = [np.exp(-mean)]
        while len(masses) <= np.max(mean) or np.max(masses[-1]) > NEGLIGIBLE:
            masses.append(masses[-1] * mean / len(masses))
        return list(enumerate(masses))

    return Finite(f"poisson({rate.text})", options)


def binomial_of(tries, chance):
    def options(scope):
        n, p = int(tries.evaluate(scope)), chance.evaluate(scope)
        return [(k, math.comb(n, k) * p**k * (1 - p) ** (n - k)) for k in range(n + 1)]

    return Finite(f"binomial({tries.text}, {chance.text})", options)


def truncated(inner, low, high):
    def options(scope):
        kept = [(value, mass) for value, mass in inner.options(scope) if low <= value <= high]
        return [(value, mass / sum(mass for _, mass in kept)) for value, mass in kept]

    return Finite(f"truncated({inner.text}, {low}, {high})", options)


def merged(options):
    """In increasing order, which is that of an inverse CDF."""
    masses = defaultdict(float)
    for value, mass in options:
        masses[value] = masses[value] + mass
    return sorted(masses.items(), key=lambda option: option[0])


def ticks_of_values(distribution, resolution):
    def options(scope):
        return merged((on_grid(t, resolution), mass) for t, mass in distribution.options(scope))

    return Finite(distribution.text, options)


def ticks_of_density(text, survival, resolution):
    """`survival(t)` is the probability of a time that is t or later."""
    found = []
    while (left := survival(float(start := len(found) * resolution))) > NEGLIGIBLE:
        found.append((start, left - survival(float(start + resolution))))
    return Finite(text, lambda scope: found)


def uniform_time(low, high, resolution):
    text, low, high = f"uniform({low.text}, {high.text})", float(low.value), float(high.value)
    return ticks_of_density(text, lambda t: min(max((high - t) / (high - low), 0), 1), resolution)


def exponential_time(rate, resolution):
    return ticks_of_density(f"exponential({rate})", lambda t: math.exp(-rate * t), resolution)


@dataclass
class Mixture:
    background: Finite
    components: list  # of (cause, its `where` or None, distribution)

    @property
    def text(self):
        lines = [f"{c.text}{where_text(test)}: {law.text}" for c, test, law in self.components]
        return block("mixture", [f"background: {self.background.text}", *lines])

    def mechanism(self, atom, scope):
        def options(outer):
            acting = [
                law.options(inner)
                for cause, where, law in self.components
                for inner in outer.bindings(cause.variables)
                if cause.evaluate(inner) and (not where or where.evaluate(inner))
            ] or [self.background.options(outer)]
            return merged((value, mass / len(acting)) for law in acting for value, mass in law)

        return InverseCdf(atom, scope, options)


@dataclass(eq=False)
class TimedAttempt:
    """The background has no cause, and starts at 0."""

    cause: Any
    strength: Any
    delays: list

    def arrival(self, trial, read):
        start = read(self.cause) if self.cause else 0
        if start is False or start == math.inf or not trial.coin(self, self.strength):
            return math.inf
        return start + trial.draw((self, "delay"), self.delays)


class Arrivals(NamedTuple):
    attempts: list

    def value(self, trial, read):
        return min([math.inf, *(attempt.arrival(trial, read) for attempt in self.attempts)])

    def produced(self, cause, value, trial, read):
        own = [attempt for attempt in self.attempts if attempt.cause == cause]
        return value < math.inf and any(attempt.arrival(trial, read) == value for attempt in own)


@dataclass
class FirstArrival:
    rate: Any  # of the background, or None
    entries: list  # of (Entry, delay); a delay is None, a term or a distribution
    resolution: Fraction

    @property
    def text(self):
        lines = [f"background: {self.rate}"] if self.rate else []
        for entry, delay in self.entries:
            lines.append(entry.line(False) + (f" after {delay.text}" if delay else ""))
        return block("first_arrival", lines)

    def mechanism(self, atom, scope):
        attempts = []
        if self.rate:
            waits = exponential_time(self.rate, self.resolution).options(scope)
            attempts.append(TimedAttempt(None, 1, waits))
        for entry, delay in self.entries:
            if isinstance(delay, Finite):
                delays = delay.options(scope)
            else:
                delays = [(on_grid((delay or number(0)).evaluate(scope), self.resolution), 1.0)]
            found = entry.strengths(atom, scope)
            attempts += [TimedAttempt(ground, w, delays) for ((ground, _),), w in found.items()]
        return Arrivals(attempts)
