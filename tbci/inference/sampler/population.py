"""Particles, in replicates that never exchange any, and the tempering that carries them."""

from __future__ import annotations

import numpy as np

from tbci.inference.sampler.moves import Move, Moves
from tbci.inference.sampler.proposals import Fit
from tbci.inference.sampler.target import Target
from tbci.inference.tensors import log_sum
from tbci.model.terms import Array

IMPOSSIBLE = -1e9
"""Stands for the log of 0, so that tempering can lead particles to possible states."""

_KEPT_SHARE = 0.6
"""Of the effective particles, at each rise in temperature."""
_MOST_SWEEPS = 8


class Population:
    def __init__(
        self, target: Target, moves: Moves, runs: int, size: int, rng: np.random.Generator
    ) -> None:
        self._target, self._moves, self._rng = target, moves, rng
        self._shape = runs, size
        self.state = target.from_prior(runs * size, rng)
        self._logs = log_factors(target, self.state)
        self._fit = Fit(target)
        self._power = 0.0
        """How much of the likelihood counts so far."""
        self.log_totals = np.full(runs, target.log_constant)
        self.sweeps = 0
        self._chances = np.zeros((len(self.state), runs))
        self._recorded = 0

    @property
    def is_warm(self) -> bool:
        return self._power == 1

    @property
    def meets_walls(self) -> bool:
        return bool((self._logs <= IMPOSSIBLE).any())

    def warm_further(self) -> float:
        """One rise in temperature. Gives the share of the way that it went."""
        target = self._target
        likelihoods = np.einsum("f,fp->p", target.counts * target.tempered, self._logs)
        rise = _rise(likelihoods, 1 - self._power)
        self._power = 1.0 if rise == 1 - self._power else self._power + rise
        self._resample((rise * likelihoods).reshape(self._shape))
        self._fit.update(self.state, self._moves.together)
        numbers = np.flatnonzero([not var.size for var in target.state])
        before, matters = self.state[numbers], self._fit.is_on(self.state, numbers)
        for done in range(1, _MOST_SWEEPS + 1):
            self.sweep()
            if (
                done > 1
                and ((before == self.state[numbers]) & matters).sum() <= 0.25 * matters.sum()
            ):
                break
        if self.is_warm:
            self._fit.update(self.state, self._moves.together)
            self.log_totals[self.log_totals < IMPOSSIBLE / 10] = -np.inf
        return rise

    def _resample(self, log_weights: Array) -> None:
        """Systematically, within each replicate."""
        runs, size = self._shape
        log_sums = log_sum(log_weights, (1,))
        self.log_totals += log_sums - np.log(size)
        ends = np.exp(log_weights - log_sums[:, None]).cumsum(1)
        ends = ends / ends[:, -1:] + np.arange(runs)[:, None]
        marks = (np.arange(size) + self._rng.random((runs, 1))) / size + np.arange(runs)[:, None]
        chosen = np.searchsorted(ends.ravel(), marks.ravel())
        self.state, self._logs = self.state.take(chosen, 1), self._logs.take(chosen, 1)

    def sweep(self, record: bool = False) -> None:
        for move in self._moves.sweep:
            if self._rng.random() < move.share(self._fit):
                self._apply(move, record)
        self.sweeps += 1
        self._recorded += record

    def _apply(self, move: Move, record: bool) -> None:
        state, rng = self.state, self._rng
        old, (new, log_odds) = state[move.rows], move.propose(state, self._fit, rng)
        state[move.rows] = new
        was, now = self._logs[move.factors], np.fmax(move.program.run(state), IMPOSSIBLE)
        log_odds = log_odds + move.by_group(now - was, self._power)
        if move.gibbs:
            chance = np.fmax(1 / (1 + np.exp(-log_odds)), 0.0)
            accepted = rng.random(chance.shape) < chance
            if record:
                firsts = np.searchsorted(move.group_of_row, np.arange(len(chance)))
                means = np.abs(old[firsts] - chance).reshape(len(chance), *self._shape).mean(2)
                self._chances[move.rows[firsts]] += means
        else:
            accepted = log_odds > -rng.standard_exponential(log_odds.shape)
        one = len(accepted) == 1
        state[move.rows] = np.where(accepted if one else accepted[move.group_of_row], new, old)
        self._logs[move.factors] = np.where(
            accepted if one else accepted[move.group_of_factor], now, was
        )

    def forget(self) -> None:
        self._chances[:], self._recorded = 0.0, 0

    def chances(self) -> Array:
        """Of each coin being 1, by row and run. They vary less than the flips that they decide."""
        return self._chances / self._recorded


def log_factors(target: Target, state: Array) -> Array:
    return np.asarray(np.fmax(target.program.run(state), IMPOSSIBLE))


def _rise(likelihoods: Array, most: float) -> float:
    """The largest rise that leaves enough effective particles."""
    gaps = likelihoods - likelihoods.max()

    def kept(rise: float) -> float:
        weights = np.exp(rise * gaps)
        return float(weights.sum() ** 2 / (weights**2).sum() / len(weights))

    if kept(most) >= _KEPT_SHARE:
        return most
    low, high = np.log(most) - 40, np.log(most)
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if kept(np.exp(middle)) >= _KEPT_SHARE else (low, middle)
    return float(np.exp(low))
