"""Decides how much sampling to do: more sweeps while they help, and otherwise more particles."""

from __future__ import annotations

import math

import numpy as np

from tbci import limits, progress
from tbci.inference.draws import (
    MOST_STORED,
    REPLICATES,
    Runs,
    Unconverged,
    growth,
    leaving_one_out,
    total_error,
)
from tbci.inference.joint import Joint
from tbci.inference.sampler.moves import RAREST, Moves
from tbci.inference.sampler.population import Population
from tbci.inference.sampler.proposals import Proposal
from tbci.inference.sampler.record import Record
from tbci.inference.sampler.target import Target
from tbci.inference.sums.tensors import log_sum
from tbci.model.terms import Array

_PILOT_NANOSECONDS = 1.5e6
"""The first run has as many particles as make a sweep about this long, within limits."""
_WORTH_STORING = 500
"""Nanoseconds a value. Cheaper draws are kept only when asked for, to spare memory."""
_PROPOSAL_NANOSECONDS = 100.0
_FEWEST_SWEEPS = math.ceil(1 / RAREST)
"""Enough for every move to be made."""
_MOST_TEMPERATURES = 400
_MOST_SEARCHING = 2500
"""Particles a replicate, after which a state that none has found is taken to be impossible."""
_FEWEST_DRAWS = 16_000
_SPARE_NANOSECONDS = 5e8
_FROM_PRIOR = 0.2
_MOST_PROPOSED = 40


class Particles(Runs):
    def __init__(self, joint: Joint, rng: np.random.Generator) -> None:
        self._target, self._rng = Target(joint), rng
        self._moves = Moves(self._target)
        self.conditionals = self._target.conditionals
        self._spent_elsewhere = 0.0
        self._weighed: Array | None = None
        each = (self._moves.cost(2) - self._moves.cost(1)) * REPLICATES
        self._start(int(np.clip(_PILOT_NANOSECONDS / each, 16, 128)))
        while not (found := np.isfinite(self.draws.log_totals)).all():
            if self._population.size > _MOST_SEARCHING or not self.restart(2):
                if found.any() or self._population.has_possible_state:
                    raise Unconverged
                break

    @property
    def _left(self) -> float:
        """Of the limit on work."""
        return limits.SAMPLING_NANOSECONDS - self._spent_elsewhere - self._population.spent

    def _start(self, size: int) -> None:
        population = self._population = Population(self._target, self._moves, size, self._rng)
        if population.meets_walls:
            self._moves.pair_rivals()
        with progress.task("Tempering", 1) as advance:
            for _ in range(_MOST_TEMPERATURES):
                advance(population.warm_further())
                if population.is_warm or population.spent > 2 * limits.SAMPLING_NANOSECONDS:
                    break
        if not population.is_warm:
            raise Unconverged
        self._warming = population.sweeps
        if np.isinf(population.log_totals).any():  # so it starts again, or nothing is possible
            self._record = Record(self._target, self._moves, population)
            self.draws, self._last = self._record.extend(1), (math.inf, 1.0)
            return
        for _ in range(1 + (population.sweep_cost * _FEWEST_SWEEPS < _SPARE_NANOSECONDS)):
            population.settle(max(self._warming // 3, _FEWEST_SWEEPS))
        self._record, self._last = Record(self._target, self._moves, population), (math.inf, 1.0)
        # A rare state that no run has met yet leaves no trace in their spread.
        enough = min(
            _FEWEST_DRAWS / population.size / REPLICATES, _SPARE_NANOSECONDS / population.sweep_cost
        )
        self.draws = self._record.extend(max(self._warming // 3, _FEWEST_SWEEPS, int(enough)))

    def improve(self, shortfall: float, of_draws: bool = True) -> bool:
        before, grown = self._last
        if before / grown**0.2 < shortfall < before * 1.5 and grown > 3:
            self._moves.pair_rivals()  # sweeps did little, so the replicates are in different modes
            return self.restart(shortfall)
        done = self._record.stored_sweeps if of_draws else self._record.sweeps
        affordable = self._left / self._population.sweep_cost
        sweeps = min(math.ceil(done * (growth(shortfall) - 1)), int(affordable))
        if affordable < done * (shortfall**2 / 2 - 1) or sweeps < done / 5:
            return False
        self._last = shortfall, growth(shortfall)
        is_dear = self._population.sweep_cost > _WORTH_STORING * self._population.state.size
        self.draws = self._record.extend(sweeps, storing=of_draws or is_dear)
        return True

    def restart(self, shortfall: float) -> bool:
        size = math.ceil(self._population.size * growth(shortfall))
        needed = self._moves.cost(REPLICATES * size) * self._warming * 5 / 3
        if needed > self._left or size * REPLICATES * len(self._moves.moves) > MOST_STORED:
            return False
        self._spent_elsewhere += self._population.spent
        self._start(size)
        return True

    def log_totals(self, error: float) -> Array:
        if self._weighed is not None and total_error(self._weighed) <= error:
            return self._weighed
        if total_error(self.draws.log_totals) > error:
            self._weighed = self._by_importance(error)
        return super().log_totals(error) if self._weighed is None else self._weighed

    def _by_importance(self, error: float) -> Array | None:
        """Draws from a fit to the posterior: where it fits well, far quicker than tempering."""
        target = self._target
        if len(target.state) > _MOST_PROPOSED or any(
            p.whole and not v.size for v, p in target.priors.items()
        ):
            return None
        proposal = Proposal(target, self._record.latest(5 * _FEWEST_DRAWS))
        each = target.circuit.nanoseconds.sum() + _PROPOSAL_NANOSECONDS * len(target.state)
        log_weights, count = np.empty((REPLICATES, 0)), 128
        while True:
            # Some come from the prior, which covers the tails that a fit to the bulk would miss.
            state = proposal.draw(REPLICATES * count, self._rng)
            wide = np.flatnonzero(self._rng.random(len(state.T)) < _FROM_PRIOR)
            state[:, wide] = target.from_prior(len(wide), self._rng)
            log_prior, log_likelihood, possible = target.circuit.assess(state)
            log_density = np.logaddexp(
                math.log1p(-_FROM_PRIOR) + proposal.log_density(state),
                math.log(_FROM_PRIOR) + log_prior,
            )
            logs = log_prior + log_likelihood + target.log_constant
            logs = np.where(possible, logs - log_density, -np.inf)
            log_weights = np.hstack([log_weights, logs.reshape(REPLICATES, -1)])
            self._spent_elsewhere += each * state.shape[1]
            found = log_sum(log_weights, (1,)) - math.log(log_weights.shape[1])
            effective = np.exp(2 * log_sum(log_weights, (0, 1)) - log_sum(2 * log_weights, (0, 1)))
            gap = abs(leaving_one_out(found)[0, 0] - leaving_one_out(self.draws.log_totals)[0, 0])
            doubt = math.hypot(total_error(found), total_error(self.draws.log_totals))
            if not (effective > 0.01 * log_weights.size and gap < 4 * doubt):
                return None
            # The weights' own spread says how many are needed, more steadily than the runs' does.
            needed = (log_weights.size / effective - 1) / (0.7 * error) ** 2 - log_weights.size
            count = min(math.ceil(needed / REPLICATES), 4096) if needed > 0 else 256
            if needed <= 0 and total_error(found) <= error:
                return np.asarray(found)
            if each * count * REPLICATES > self._left:
                return np.asarray(found)
