"""The plan that samples. It samples more when a figure that used it isn't yet precise enough."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from tbci.inference.draws import REPLICATES, Runs, Unconverged, leaving_one_out, standard_error
from tbci.inference.joint import Joint
from tbci.inference.plans.plan import Plan, Want, named
from tbci.inference.priors import draw_forward, drawable
from tbci.inference.sums.grid import Grid, TooCostly
from tbci.inference.sums.narrowing import summed_out
from tbci.inference.sums.tensors import log_sum
from tbci.model import ops
from tbci.model.terms import Array, Expr, Term, Var, evaluate, every_value, variables

LOG_ALLOWANCE = 5.0
"""A log Bayes factor's tolerance, in multiples of a probability's."""

_FEWEST_CHAINED_EDGES = 21
"""More than five nodes can have."""
_MOST_WORK_A_DRAW = 5000
_USUAL_DRAWS, _MOST_REPEATS = 20_000, 20
_CHUNK = 1 << 19
_SHARE_OF_ERROR = 0.6
"""What one total may have, since a figure is a ratio of two."""
_FEWEST_HITS = 0.02
"""An event rarer than this among the draws is better sampled afresh, with the event imposed."""


class Sampling:
    """What the sampled parts of one run share."""

    def __init__(self, error: float, seed: int) -> None:
        self.error = error
        """The standard error wanted of a probability."""
        self.seed = seed
        self.parts = 0
        self.gave_up = False
        """Whether some part reached the limit on work before it was precise enough."""
        self.used: dict[Sampled, bool] = {}
        """The parts that the latest figure came from, and whether it needed their draws."""
        self.outgrown: set[frozenset[Var]] = set()
        """Reals that quadrature gave up on. A figure weighs many like terms, each slow to try."""

    def improve(self, shortfall: float) -> bool:
        """Samples those parts further. False if none could be."""
        improved = [part.improve(shortfall, of_draws) for part, of_draws in self.used.items()]
        self.gave_up |= not all(improved)
        return any(improved)


class Sampled(Plan):
    def __init__(self, joint: Joint, sampling: Sampling) -> None:
        self._joint, self._sampling = joint, sampling
        sampling.parts += 1
        self._seed, self._noise_seed = ([sampling.seed, sampling.parts, use] for use in (0, 1))
        self.cost = math.inf

    @cached_property
    def _attempt(self) -> Runs | None:
        try:
            return self._started()
        except Unconverged:
            return None

    @property
    def _runs(self) -> Runs:
        if self._attempt is None:
            raise Unconverged
        return self._attempt

    def _started(self) -> Runs:
        # Importing either sampler imports numba, which is slow.
        from tbci.inference.dags.replicates import PILOT_NANOSECONDS, Chains
        from tbci.inference.dags.weights import problem_of
        from tbci.inference.sampler.particles import Particles

        rng, problem = np.random.default_rng(self._seed), problem_of(self._joint)
        if problem and (problem.gaps or len(problem.places) >= _FEWEST_CHAINED_EDGES):
            (chains := Chains(problem, PILOT_NANOSECONDS, rng)).converge(self._sampling.error)
            return chains
        return Particles(self._joint, rng)

    def solve(self) -> Array:
        return leaving_one_out(self._runs.draws.log_totals)

    def sharp_total(self, want: Want) -> Array:
        slack = LOG_ALLOWANCE if want.floor == -math.inf else math.exp(min(max(want.floor, 0), 4))
        allowed = self._sampling.error * slack * _SHARE_OF_ERROR
        rows = leaving_one_out(self._runs.log_totals(allowed))
        self._sampling.gave_up |= bool(standard_error(rows)[0] > allowed)
        return rows

    def improve(self, shortfall: float, of_draws: bool) -> bool:
        return self._runs.improve(shortfall, of_draws)

    def shortcut(self, extra: Joint, want: Want) -> Array | None:
        quick = self._from_chances(extra)
        log_means, hits = quick or self._from_draws(extra)
        if hits < _FEWEST_HITS and want.floor < math.log(_FEWEST_HITS) - 0.5:
            return None
        self._sampling.used[self] = self._sampling.used.get(self, False) or quick is None
        return leaving_one_out(log_means)

    def _from_chances(self, extra: Joint) -> tuple[Array, float] | None:
        """Each run's estimate, and the share of the draws that count towards it."""
        term = ops.add(*extra.factors)
        mentioned = variables([term])
        if extra.priors or len(mentioned) != 1 or mentioned[0] not in self._runs.draws.chances:
            return None
        logs = every_value(term)
        assert logs is not None
        chances = self._runs.draws.chances[mentioned[0]].clip(0, 1)
        log_means = np.logaddexp(logs[0] + np.log1p(-chances), logs[1] + np.log(chances))
        return log_means, float(np.exp(log_means - logs.max()).mean())

    def _from_draws(self, extra: Joint) -> tuple[Array, float]:
        conditionals = self._runs.conditionals
        restored = {
            var: conditionals[var] for var in variables(extra.terms()) if var in conditionals
        }
        extra = Joint(restored | extra.priors, extra.factors)
        drawn, term, work = _summing_what_can_be(extra) or (drawable(extra), 0.0, 1.0)
        (logs,) = self._evaluated(drawn, [ops.add(term, *drawn.factors)], work)
        log_sums = log_sum(logs, (1,))
        effective = np.exp(2 * log_sum(log_sums, (0,)) - log_sum(2 * logs, (0, 1)))
        return log_sums - math.log(logs.shape[1]), float(np.nan_to_num(effective)) / logs.size

    def _evaluated(self, drawn: Joint, terms: list[Expr], work: float) -> list[Array]:
        """Terms by run and draw, with any new variables drawn afresh for each."""
        values, rng = self._runs.draws.values, np.random.default_rng(self._noise_seed)
        needed = [var for var in variables([*terms, *drawn.terms()]) if var in values]
        columns = {var: values[var].ravel() for var in needed}
        count, each = next(iter(values.values())).size, None
        if needed and not drawn.priors and _settings(needed) < count:  # each is worked out once
            sizes = [var.size or 1 for var in needed]
            keys = np.ravel_multi_index([columns[var].astype(int) for var in needed], sizes)
            _, firsts, each = np.unique(keys, return_index=True, return_inverse=True)
            columns, count = {var: column[firsts] for var, column in columns.items()}, len(firsts)
        step = max(int(_CHUNK / (work + len(needed) + len(drawn.priors))), 1)
        found = np.empty((len(terms), count))
        for start in range(0, count, step):
            known: dict[Term, Any] = {v: c[start : start + step] for v, c in columns.items()}
            draw_forward(drawn.priors, known, min(step, count - start), rng)
            for row, term in zip(found, terms, strict=True):
                row[start : start + step] = evaluate(term, known)
        return [(row if each is None else row[each]).reshape(REPLICATES, -1) for row in found]

    def draws(self, wanted: list[Var], count: int) -> dict[Var, Array]:
        """Nearly independent draws of some of the joint's variables."""
        runs = self._runs
        while (have := next(iter(runs.draws.values.values())).size) < 4 * count:
            if (
                not runs.improve(math.sqrt(4 * count / have))
                or next(iter(runs.draws.values.values())).size <= have
            ):
                break
        restored = Joint(
            {var: runs.conditionals[var] for var in wanted if var in runs.conditionals}, []
        )
        columns = self._evaluated(restored, list(wanted), 1.0)
        size = columns[0].size if columns else 1
        picks = np.random.default_rng(self._noise_seed).choice(size, count, replace=count > size)
        return {var: column.ravel()[picks] for var, column in zip(wanted, columns, strict=True)}

    def describe(self) -> list[str]:
        return [
            f"Sample {named(self._joint.priors)}, in {REPLICATES} independent runs",
            f"  Leaf: {len(self._joint.factors):,} factors",
        ]


def _settings(some: list[Var]) -> float:
    return math.prod(float(var.size or math.inf) for var in some)


def _summing_what_can_be(extra: Joint) -> tuple[Joint, Expr, float] | None:
    """The new variables that have to be drawn, a term that sums the rest, and that sum's cost."""
    drawn = {var: None for var in extra.priors if not var.size}
    for var in (pending := list(drawn)):
        for parent in variables(extra.priors[var].params):
            if parent in extra.priors and parent not in drawn:
                drawn[parent] = None
                pending.append(parent)
    finite = {var: prior for var, prior in extra.priors.items() if var not in drawn}
    try:
        term = summed_out(Joint(finite, extra.factors))
    except TooCostly:
        return None
    grid = Grid()
    for var in variables([term]):
        grid.add(var, np.zeros(1000), axis=-1)
    work = grid.work(term) / 1000
    repeats = 1 if drawn else np.clip(_USUAL_DRAWS / _settings(variables([term])), 1, _MOST_REPEATS)
    if finite and work > _MOST_WORK_A_DRAW * repeats * (1 + len(finite) / 10):
        return None
    return drawable(Joint({var: extra.priors[var] for var in drawn}, [])), term, work
