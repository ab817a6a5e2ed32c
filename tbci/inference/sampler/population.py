"""Particles, in replicates that never exchange any, and the tempering that carries them."""

from __future__ import annotations

import numpy as np

from tbci import jobs
from tbci.inference.draws import REPLICATES
from tbci.inference.sampler.moves import Moves
from tbci.inference.sampler.proposals import Fit
from tbci.inference.sampler.stints import Stint, Sweeper, Yield, joined
from tbci.inference.sampler.target import Target
from tbci.inference.sums.tensors import log_sum
from tbci.model.terms import Array

_KEPT_SHARE = 0.6
"""Of the effective particles, at each rise in temperature."""
_FEWEST_SWEEPS, _MOST_SWEEPS = 2, 8
_FITTED = 4000
_LEAST_JOB_NANOSECONDS = 5e5


class Population:
    def __init__(self, target: Target, moves: Moves, size: int, rng: np.random.Generator) -> None:
        """`size` is each replicate's."""
        self._target, self._moves, self._rng = target, moves, rng
        self.size = size
        self.state = target.from_prior(REPLICATES * size, rng)
        _, self._likelihoods, possible = target.circuit.assess(self.state)
        self.meets_walls = not possible.all()
        self._fit = Fit(target, moves.together)
        self._sweeper = Sweeper(target.circuit, moves)
        self._power = 0.0
        """How much of the likelihood counts so far."""
        self._acceptance: Array | None = None
        self.log_totals = np.full(REPLICATES, target.log_constant)
        self.sweeps = 0
        self.spent = 0.0
        """Rough nanoseconds."""

    @property
    def is_warm(self) -> bool:
        return self._power == 1

    @property
    def has_possible_state(self) -> bool:
        return bool(self._target.circuit.assess(self.state).possible.any())

    @property
    def sweep_cost(self) -> float:
        shares = self._moves.shares(self._fit, self._acceptance)
        return self._moves.cost(REPLICATES * self.size, shares)

    def warm_further(self) -> float:
        """One rise in temperature. Gives the share of the way that it went."""
        rise = _rise(self._likelihoods, 1 - self._power)
        self._power = 1.0 if rise == 1 - self._power else self._power + rise
        self._resample((rise * self._likelihoods).reshape(REPLICATES, -1))
        if self.is_warm:  # before the moves: a state that they find next is not in the total
            possible = self._target.circuit.assess(self.state).possible.reshape(REPLICATES, -1)
            self.log_totals[~possible.any(1)] = -np.inf
        self._fit.update(self.state)
        numbers = np.flatnonzero([not var.size for var in self._target.state])
        before, matters = self.state[numbers], self._fit.is_on(self.state, numbers)
        self.sweep(np.zeros(_FEWEST_SWEEPS, bool))
        for _ in range(_MOST_SWEEPS - _FEWEST_SWEEPS):
            if ((before == self.state[numbers]) & matters).sum() <= 0.25 * matters.sum():
                break
            self.sweep(np.zeros(1, bool))
        return rise

    def settle(self, sweeps: int) -> None:
        """Suits the moves to the posterior, and lets the last of tempering's bias wear off.

        Every small population is left off in the same way, which their spread wouldn't show.
        """
        kept = np.arange(sweeps)[::-1] < min(_FITTED / self.state.shape[1], _MOST_SWEEPS)
        self._acceptance = None
        result, made = self.sweep(kept)
        self._acceptance = result.accepted.sum(1) / (made * self.state.shape[1])
        self._fit.update(draws := np.concatenate(result.stored, 1))
        self._moves.pair_correlated(draws)

    def _resample(self, log_weights: Array) -> None:
        """Systematically, within each replicate."""
        log_sums, offsets = log_sum(log_weights, (1,)), np.arange(REPLICATES)[:, None]
        self.log_totals += log_sums - np.log(self.size)
        ends = np.exp(log_weights - log_sums[:, None]).cumsum(1)
        marks = (np.arange(self.size) + self._rng.random((REPLICATES, 1))) / self.size + offsets
        chosen = np.searchsorted((ends / ends[:, -1:] + offsets).ravel(), marks.ravel())
        self.state = self.state.take(chosen, 1)

    def sweep(self, stored: Array) -> tuple[Yield, Array]:
        """A sweep for each of `stored`. Also says how often each move was made."""
        if self._sweeper.schedule is not self._moves.schedule:
            self._sweeper = Sweeper(self._target.circuit, self._moves)
        numbers = self.sweeps + np.arange(len(stored) + 1)[:, None]
        made = np.ceil(numbers * self._moves.shares(self._fit, self._acceptance))
        due, cost = np.diff(made, axis=0) > 0, len(stored) * self.sweep_cost
        lots = self._lots(cost)
        stints = [
            Stint(state, self._fit, self._power, due, stored, int(self._rng.integers(2**63)))
            for state in np.hsplit(self.state, lots)
        ]
        result = joined(jobs.side_by_side(self._sweeper, stints, cost / lots))
        self.state, self._likelihoods = result.state, result.likelihoods
        self.sweeps, self.spent = self.sweeps + len(stored), self.spent + cost
        return result, due.sum(0)

    def _lots(self, cost: float) -> int:
        """How many jobs the replicates are shared among. The workers have no say in it."""
        blocks = max(REPLICATES * self.size / self._target.circuit.lanes, 2)
        most = min(cost / _LEAST_JOB_NANOSECONDS, blocks, REPLICATES)
        return 1 << max(int(np.log2(most)), 0)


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
