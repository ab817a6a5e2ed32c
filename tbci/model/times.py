"""Time is a grid. A time is held as the number of its tick, and `never` as infinity."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from tbci.model import ops
from tbci.model.atoms import Atom, Read
from tbci.model.composites import Mixture
from tbci.model.distributions import Among, Distribution, certainly, coin
from tbci.model.families import Uniform
from tbci.model.forms import Change, Copy, Mechanism, Urns, drawn_from
from tbci.model.noisy_or import Cause, NoisyOr
from tbci.model.ops import INF, add, and_, equal, less, log, log1m, mul, not_, sub, where
from tbci.model.terms import Expr, Op, Term, args_of, bounds


def _tick(time: Any, resolution: Any) -> Any:
    ticks = time / resolution
    return np.floor(ticks + 1e-9 + 1e-15 * np.abs(np.clip(ticks, -1e18, 1e18)))


def _simplify_tick(time: Expr, resolution: Expr) -> Expr | None:
    factors = args_of(time, ops.mul) or (1.0, time)
    read = factors[-1]
    on_grid = isinstance(read, Read) and read.atom.domain.tick == resolution
    return read if on_grid and factors == (resolution, read) else None


tick_of = Op(
    "tick",
    _tick,
    _simplify_tick,
    lambda t, r: (_tick(t[0], r[0]), _tick(t[1], r[0])),
    has_corners=True,
)
"""The tick that a time falls in. 0.3 on a grid of 0.1 is tick 3, whatever floating point says."""


_capped = Op("capped", lambda log_x: np.nan_to_num(log_x, nan=1e4, posinf=1e4, neginf=-np.inf))


def log_of_time(size: Expr) -> Expr:
    """Its log, capped so that `never` makes a mean infinite only where it has some probability."""
    return _capped(log(size))


class Ticks(Distribution):
    """The tick that a draw from another distribution falls in."""

    whole = True

    def __init__(self, inner: Distribution, resolution: float) -> None:
        super().__init__(*inner.params)
        self._inner, self._resolution = inner, resolution

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        return type(self)(self._inner.map(change), self._resolution)

    def support(self) -> tuple[Expr, Expr]:
        low, high = self._inner.support()
        return tick_of(low, self._resolution), tick_of(high, self._resolution)

    def log_beyond(self, x: Expr) -> Expr:
        end = mul(add(ops.floor(x), 1.0), self._resolution)
        if self._inner.whole:  # the last whole number before the tick ends
            end = sub(ops.neg(tick_of(ops.neg(end), 1.0)), 1.0)
        return self._inner.log_beyond(end)

    def cdf(self, x: Expr) -> Expr:
        return ops.exp(ops.log1mexp(self.log_beyond(x)))

    def log_inside(self, x: Expr) -> Expr:
        return self.log_between(sub(x, 1.0), x)

    log_prob = log_inside

    def quantile(self, u: Expr) -> Expr:
        return tick_of(self._inner.quantile(u), self._resolution)


def in_ticks(distribution: Distribution, resolution: float) -> Distribution:
    if outcomes := distribution.outcomes():
        return Among(*[tick_of(value, resolution) for value in outcomes[0]], *outcomes[1])
    if isinstance(distribution, Mixture):
        logs, parts = zip(*distribution.parts, strict=True)
        return Mixture(logs, [in_ticks(part, resolution) for part in parts])
    return Ticks(distribution, resolution)


class Attempt(NamedTuple):
    """One cause's try at the effect. The background has no atom, and starts at 0."""

    atom: Atom | None
    start: Expr
    power: Expr
    delay: Distribution

    def map(self, change: Change) -> Attempt:
        return Attempt(self.atom, change(self.start), change(self.power), self.delay.map(change))

    @property
    def _due(self) -> Expr | None:
        """When it arrives, if its delay is fixed."""
        outcomes = self.delay.outcomes()
        return add(self.start, outcomes[0][0]) if outcomes and len(outcomes[0]) == 1 else None

    def log_not_before(self, time: Expr) -> Expr:
        if (due := self._due) is not None:
            return log1m(mul(self.power, less(due, time)))
        late = add(log(self.power), self.delay.log_beyond(sub(sub(time, self.start), 1.0)))
        return where(less(self.start, time), ops.log_add(log1m(self.power), late), 0.0)

    def hazard(self, time: Expr) -> Expr:
        """The probability that it succeeds at a time, if it hasn't before."""
        if (due := self._due) is not None:
            return mul(self.power, and_(equal(due, time), less(time, INF)))
        now = add(log(self.power), self.delay.log_prob(sub(time, self.start)))
        in_play = and_(ops.at_most(self.start, time), less(time, INF))
        return where(in_play, ops.share(now, self.log_not_before(time)), 0.0)

    @property
    def arrival(self) -> Expr:
        """Once its noise is drawn."""
        due = self._due
        assert due is not None
        return where(self.power, due, INF)


class Arrival(Distribution):
    """The tick of the earliest success."""

    whole = True
    may_be_never = True

    def __init__(self, attempts: Sequence[Attempt]) -> None:
        super().__init__(*[x for a in attempts for x in (a.start, a.power, *a.delay.params)])
        self._attempts = attempts

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        return type(self)([attempt.map(change) for attempt in self._attempts])

    def support(self) -> tuple[Expr, Expr]:
        return min([0.0, *(bounds(attempt.start)[0] for attempt in self._attempts)]), INF

    def outcomes(self) -> tuple[tuple[Expr, ...], tuple[Expr, ...]] | None:
        return None if self._attempts else ((INF,), (0.0,))

    def log_beyond(self, x: Expr) -> Expr:
        return add(*[a.log_not_before(add(ops.floor(x), 1.0)) for a in self._attempts])

    def cdf(self, x: Expr) -> Expr:
        return ops.exp(ops.log1mexp(self.log_beyond(x)))

    def log_inside(self, x: Expr) -> Expr:
        log_missed = add(*[log1m(attempt.hazard(x)) for attempt in self._attempts])
        log_waited = add(*[attempt.log_not_before(x) for attempt in self._attempts])
        return add(log_waited, where(less(x, INF), ops.log1mexp(log_missed), 0.0))

    log_prob = log_inside


class FirstArrival(Mechanism):
    absent = INF

    def __init__(self, attempts: dict[int, Attempt]) -> None:
        self.attempts = attempts
        """By a number that names the attempt's noise in every world."""

    def at(self, change: Change) -> Self:
        mapped = {key: attempt.map(change) for key, attempt in self.attempts.items()}
        return type(self)({key: a for key, a in mapped.items() if a.start != INF})

    def gated(self, test: Expr, otherwise: Self) -> Self:
        attempts = [
            attempt._replace(power=mul(on, attempt.power))
            for on, form in ((test, self), (not_(test), otherwise))
            for attempt in form.attempts.values()
        ]
        return type(self)(dict(enumerate(attempts)))

    def distribution(self, urns: Urns) -> Arrival:
        return Arrival(list(self.attempts.values()))

    def as_noisy_or(self, time: Expr, among: dict[Atom, Expr]) -> tuple[Expr, NoisyOr]:
        """The log probability of no success before a time, and the causes that act at it.

        A cause `among` some others that happens in the same tick still reads whether it is on.
        """
        causes = []
        for attempt in self.attempts.values():
            atom, hazard = attempt.atom, attempt.hazard(time)
            tied = equal(attempt.start, time) if atom in among else 0.0
            if atom and (at_once := mul(tied, hazard)) != 0:
                causes.append(Cause((atom,), atom.read(), at_once))
            causes.append(
                Cause((atom,) if atom and not among else (), 1.0, mul(not_(tied), hazard))
            )
        log_waited = add(*[attempt.log_not_before(time) for attempt in self.attempts.values()])
        return log_waited, NoisyOr(dict(enumerate(c for c in causes if c.power != 0)))

    def log_joint(self, copies: Sequence[Copy], urns: Urns) -> Expr:
        if len(copies) > 1 or isinstance(time := copies[0].value, Term):
            return super().log_joint(copies, urns)
        log_waited, now = self.as_noisy_or(time, {})
        return add(log_waited, now.log_joint([Copy(now, less(time, INF), copies[0].produced)], {}))

    def coupled(self, copies: Sequence[Copy]) -> list[Distribution]:
        return [certainly(form.outcome()) for form in self.with_noise(copies)[0]]

    def with_noise(self, copies: Sequence[Copy]) -> tuple[list[Self], Expr]:
        forms = [copy.form for copy in copies if isinstance(copy.form, type(self))]
        tossed: list[dict[int, Attempt]] = [{} for _ in forms]
        for key in dict.fromkeys(key for form in forms for key in form.attempts):
            own = {n: form.attempts[key] for n, form in enumerate(forms) if key in form.attempts}
            works = _shared_draws([coin(attempt.power) for attempt in own.values()])
            delays = _shared_draws([attempt.delay for attempt in own.values()])
            for (n, attempt), power, delay in zip(own.items(), works, delays, strict=True):
                tossed[n][key] = attempt._replace(power=power, delay=certainly(delay))
        return [type(self)(attempts) for attempts in tossed], 0.0

    def outcome(self) -> Expr:
        earliest: Expr = INF
        for attempt in self.attempts.values():
            earliest = ops.minimum(earliest, attempt.arrival)
        return earliest

    def log_agrees(self, copy: Copy, outcome: Expr) -> Expr:
        logs = [drawn_from(copy.value, certainly(outcome))]
        for atom, produced in copy.produced.items():
            hits = [equal(a.arrival, copy.value) for a in self.attempts.values() if a.atom is atom]
            logs.append(log(equal(produced, and_(less(copy.value, INF), ops.or_(*hits)))))
        return add(*logs)


def _shared_draws(distributions: Sequence[Distribution]) -> list[Expr]:
    """One draw of noise, as each world's distribution reads it."""
    if all(other.params == distributions[0].params for other in distributions):
        return [distributions[0].draw("noise")] * len(distributions)
    noise = Uniform(0.0, 1.0).draw("noise")
    return [distribution.quantile(noise) for distribution in distributions]
