"""Decides how much sampling to do: more sweeps while they help, and otherwise more particles."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import numpy as np

from tbci import limits, progress
from tbci.inference.draws import (
    MOST_STORED,
    REPLICATES,
    Draws,
    Unconverged,
    leaving_one_out,
    standard_error,
)
from tbci.inference.joint import Joint
from tbci.inference.sampler.moves import Moves
from tbci.inference.sampler.population import IMPOSSIBLE, Population, log_factors
from tbci.inference.sampler.proposals import Proposal
from tbci.inference.sampler.target import Target
from tbci.inference.tensors import log_sum
from tbci.model.distributions import Distribution
from tbci.model.terms import Array, Var

T = TypeVar("T")

_PILOT_NANOSECONDS = 6e6
"""The first run has as many particles as make a sweep about this long, within limits."""
_WORTH_THREADS = 1.5e6
"""Nanoseconds a move. In less, two threads only wait for each other."""
_MOST_TEMPERATURES = 400
_FEWEST_DRAWS = 10_000
_SPARE_NANOSECONDS = 5e8
_FROM_PRIOR = 0.2
_NEARLY = 2.0
_MOST_SPREAD = 0.5
_MOST_PROPOSED = 40


class Runs:
    """What `Sampled` needs of a sampler."""

    draws: Draws
    conditionals: dict[Var, Distribution]
    """Variables that were summed out, each with its distribution given the rest."""

    def improve(self, shortfall: float) -> bool:
        """Tries to divide the errors by `shortfall`. False if that would take too long."""
        raise NotImplementedError

    def log_totals(self, error: float) -> Array:
        """Each run's estimate of the log total, with their mean's error this small if it can be."""
        while (short := _total_error(self.draws.log_totals) / error) > 1 and self.restart(short):
            pass
        if self.draws.log_totals.std() > _MOST_SPREAD:  # then their mean is probably too low
            raise Unconverged
        return self.draws.log_totals

    def restart(self, shortfall: float) -> bool:
        return self.improve(shortfall)


def _total_error(log_totals: Array) -> float:
    return float(np.nan_to_num(standard_error(leaving_one_out(log_totals))[0], nan=1.0))


def growth(shortfall: float) -> float:
    """How many times the work should cure a shortfall, with some to spare."""
    return min(max(1.3 * shortfall**2, 1.5), 12.0)


class Particles(Runs):
    def __init__(self, joint: Joint, rng: np.random.Generator) -> None:
        self._target, self._rng = Target(joint), rng
        self._moves = Moves(self._target)
        self.conditionals = self._target.conditionals
        self._spent = 0.0
        self._weighed: Array | None = None
        each = (self._moves.cost(2) - self._moves.cost(1)) * REPLICATES
        self._start(int(np.clip(_PILOT_NANOSECONDS / each, 16, 128)))
        while (
            not np.isfinite(self.draws.log_totals).all() and self._size < 4096 and self.restart(2)
        ):
            pass
        if len(set(np.isfinite(self.draws.log_totals).tolist())) > 1:
            raise Unconverged

    def _each(self, work: Callable[[Population], T]) -> list[T]:
        """Lots of replicates never meet, so the result is the same on one core or two."""
        if len(self._lots) == 1:
            return list(map(work, self._lots))
        with ThreadPoolExecutor(1) as pool:
            second = pool.submit(copy_context().run, work, self._lots[1])
            return [work(self._lots[0]), second.result()]

    def _sweep_cost(self) -> float:
        return self._moves.cost(REPLICATES * self._size)

    def _start(self, size: int) -> None:
        self._size = size
        lots = 2 if self._sweep_cost() > _WORTH_THREADS * len(self._moves.sweep) else 1
        self._lots = [
            Population(self._target, self._moves, REPLICATES // lots, size, r)
            for r in self._rng.spawn(lots)
        ]
        if any(lot.meets_walls for lot in self._lots):
            self._moves.add_swaps()
        with progress.task("Tempering", lots) as advance:
            for _ in range(_MOST_TEMPERATURES):
                advance(sum(self._each(lambda lot: 0.0 if lot.is_warm else lot.warm_further())))
                spent = self._lots[0].sweeps * self._sweep_cost()
                if all(lot.is_warm for lot in self._lots):
                    break
                if spent > 2 * limits.SAMPLING_NANOSECONDS:
                    raise Unconverged
            else:
                raise Unconverged
        self._warming = self._lots[0].sweeps
        self._spent += spent
        self._stored: list[Array] = []
        self._is_burnt_in = False
        self._stride, self._sweeps, self._last = 1, 0, (math.inf, 1.0)
        # A rare state that no run has met yet leaves no trace in their spread.
        enough = min(_FEWEST_DRAWS / (REPLICATES * size), _SPARE_NANOSECONDS / self._sweep_cost())
        self._continue(max(self._warming // 3, 4, int(enough)))

    def _continue(self, sweeps: int) -> None:
        with progress.task("Sampling", sweeps) as advance:
            for _ in range(sweeps):
                self._each(lambda lot: lot.sweep(record=True))
                self._sweeps += 1
                if self._sweeps % self._stride == 0:
                    self._stored.append(np.hstack([lot.state for lot in self._lots]))
                    if (
                        len(self._stored) > 1
                        and len(self._stored) * self._stored[0].size > MOST_STORED / 4
                    ):
                        self._stored, self._stride = self._stored[1::2], 2 * self._stride
                advance(1)
        self._spent += sweeps * self._sweep_cost()
        state = self._target.state
        chances = np.hstack([lot.chances() for lot in self._lots])
        stored = np.concatenate([s.reshape(len(state), REPLICATES, -1) for s in self._stored], 2)
        self.draws = Draws(
            self._target.originals(stored),
            {var: chances[row] for row, var in enumerate(state) if var.size == 2},
            np.concatenate([lot.log_totals for lot in self._lots]),
            self._spent,
        )

    def _affords(self, nanoseconds: float) -> bool:
        return self._spent + nanoseconds <= limits.SAMPLING_NANOSECONDS

    def improve(self, shortfall: float) -> bool:
        before, grown = self._last
        if before / grown**0.2 < shortfall < before * 1.5 and grown > 3:
            self._moves.add_swaps()  # sweeps did little, so the replicates are in different modes
            return self.restart(shortfall)
        sweeps = math.ceil(self._sweeps * (growth(shortfall) - 1))
        if not self._affords(self._sweeps * (shortfall**2 / 2 - 1) * self._sweep_cost()):
            return False
        sweeps = min(sweeps, int((limits.SAMPLING_NANOSECONDS - self._spent) / self._sweep_cost()))
        if sweeps < self._sweeps / 4:
            return False
        self._last = shortfall, growth(shortfall)
        if not self._is_burnt_in:
            # Tempering leaves every small population off in the same way, so its first sweeps go.
            sweeps, self._is_burnt_in = sweeps + self._sweeps, True
            self._stored, self._stride, self._sweeps = [], 1, 0
            for lot in self._lots:
                lot.forget()
        self._continue(sweeps)
        return True

    def restart(self, shortfall: float) -> bool:
        size = math.ceil(self._size * growth(shortfall))
        rows = len(self._target.factors) + len(self._target.state)
        needed = self._moves.cost(REPLICATES * size) * self._warming * 4 / 3
        if not self._affords(needed) or size * REPLICATES * rows > limits.LARGEST_TABLE:
            return False
        self._start(size)
        return True

    def log_totals(self, error: float) -> Array:
        if self._weighed is not None and _total_error(self._weighed) <= error:
            return self._weighed
        if _total_error(self.draws.log_totals) > error:
            self._weighed = self._by_importance(error)
        return super().log_totals(error) if self._weighed is None else self._weighed

    def _by_importance(self, error: float) -> Array | None:
        """Draws from a fit to the posterior: where it fits well, far quicker than tempering."""
        target = self._target
        if len(target.state) > _MOST_PROPOSED or any(
            p.whole and not v.size for v, p in target.priors.items()
        ):
            return None
        proposal = Proposal(target, np.hstack(self._stored[-40:]))
        log_weights, count = np.empty((REPLICATES, 0)), 128
        while True:
            # Some come from the prior, which covers the tails that a fit to the bulk would miss.
            state = proposal.draw(REPLICATES * count, self._rng)
            wide = np.flatnonzero(self._rng.random(len(state.T)) < _FROM_PRIOR)
            state[:, wide] = target.from_prior(len(wide), self._rng)
            factors = log_factors(target, state)
            log_density = np.logaddexp(
                math.log1p(-_FROM_PRIOR) + proposal.log_density(state),
                math.log(_FROM_PRIOR) + factors[~target.tempered].sum(0),
            )
            logs = np.einsum("f,fp->p", target.counts, factors) + target.log_constant
            logs = np.where(logs > IMPOSSIBLE / 10, logs - log_density, -np.inf)
            log_weights = np.hstack([log_weights, logs.reshape(REPLICATES, -1)])
            self._spent += target.program.cost * state.shape[1]
            found = log_sum(log_weights, (1,)) - math.log(log_weights.shape[1])
            effective = np.exp(2 * log_sum(log_weights, (0, 1)) - log_sum(2 * log_weights, (0, 1)))
            gap = abs(leaving_one_out(found)[0, 0] - leaving_one_out(self.draws.log_totals)[0, 0])
            doubt = math.hypot(_total_error(found), _total_error(self.draws.log_totals))
            if not (effective > 0.01 * log_weights.size and gap < 4 * doubt):
                return None
            # The weights' own spread says how many are needed, more steadily than the runs' does.
            needed = (log_weights.size / effective - 1) / (0.7 * error) ** 2 - log_weights.size
            count = min(math.ceil(needed / REPLICATES), 4096) if needed > 0 else 256
            if needed <= 0 and _total_error(found) <= error:
                return np.asarray(found)
            if not self._affords(target.program.cost * count * REPLICATES):
                return np.asarray(found)


class Restarts(Runs):
    """A sampler that is simply run again with more effort."""

    def __init__(
        self,
        run: Callable[[float, np.random.Generator], Draws],
        rng: np.random.Generator,
        error: float,
    ) -> None:
        self._run, self._rng, self._effort = run, rng, 1.0
        self.conditionals = {}
        self.draws = run(self._effort, rng)
        self._spent = self.draws.work
        # A short run can miss a mode and still agree on some edges, so all have to come close.
        while (shortfall := self._worst_error() / error) > _NEARLY and self.improve(shortfall):
            pass
        if shortfall > 3 * _NEARLY:
            raise Unconverged

    def _worst_error(self) -> float:
        spreads = [chances.std(ddof=1) for chances in self.draws.chances.values()]
        return float(max(spreads, default=0.0)) / math.sqrt(REPLICATES)

    def improve(self, shortfall: float) -> bool:
        left = (limits.SAMPLING_NANOSECONDS - self._spent) / self.draws.work
        if left < 1.5 or (self._effort > 20 and left < shortfall**2 / 4):
            return False
        factor = min(growth(shortfall), left)
        self._effort *= factor
        self.draws = self._run(self._effort, self._rng)
        self._spent += self.draws.work
        return True
