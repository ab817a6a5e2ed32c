"""Plans that make a problem smaller by fixing something in it, and then planning again."""

from __future__ import annotations

import math
from collections import Counter
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from tbci.inference.joint import Joint, bits, without_idle
from tbci.inference.pieces import counted
from tbci.inference.plans.plan import Plan, Planner, Want, Whole, lacking, outline
from tbci.inference.sums.grid import STEP_COST
from tbci.inference.sums.tensors import log_sum
from tbci.model import ops
from tbci.model.distributions import Distribution
from tbci.model.terms import (
    CASE,
    Array,
    Substitution,
    Var,
    evaluate,
    leaves,
    variables,
)

_TYPICAL_NODES = 16
_FEWEST_GATED = 3
_MOST_GATE_VALUES = 4
_NEGLIGIBLE = -8.0


class ByCase(Plan):
    """Solves the cases in groups of like size, so that none gets a finer grid than it needs."""

    def __init__(self, joint: Joint, cases: int, groups: int, planner: Planner) -> None:
        amounts = [n for n in counted(joint.factors).values() if leaves(n) == {CASE}]
        sizes = np.zeros(cases) + evaluate(ops.add(*amounts), {CASE: np.arange(cases)})
        self._groups = np.array_split(np.argsort(sizes, kind="stable"), groups)
        self._plans = [planner(self._of(group, joint), len(group)) for group in self._groups]
        self.cost = max(plan.cost for plan in self._plans)
        self.lacks = lacking(self._plans)

    @staticmethod
    def _of(group: Array, joint: Joint) -> Joint:
        return joint.substituted({CASE: ops.lookup(group, CASE)})

    def _gathered(self, results: list[Array]) -> Array:
        whole = np.empty((max(map(len, results)), sum(map(len, self._groups))))
        for group, result in zip(self._groups, results, strict=True):
            whole[:, group] = result
        return whole

    def solve(self) -> Array:
        return self._gathered([plan.total for plan in self._plans])

    def sharp_total(self, want: Want) -> Array:
        return self._gathered([plan.sharp_total(want) for plan in self._plans])

    def marginal(self, var: Var) -> Array | None:
        known = [found for plan in self._plans if (found := plan.marginal(var)) is not None]
        if len(known) < len(self._plans):
            return None
        return np.stack([self._gathered(list(chances)) for chances in zip(*known, strict=True)])

    def shortcut(self, extra: Joint, want: Want) -> Array:
        pairs = zip(self._groups, self._plans, strict=True)
        return self._gathered([plan.weigh(self._of(group, extra), want) for group, plan in pairs])

    def describe(self) -> list[str]:
        cases = sum(map(len, self._groups))
        return outline(
            f"Plate of {cases:,} cases in {len(self._plans):,} batches, such as", self._plans[-1:]
        )


def switch_of(joint: Joint) -> Var | None:
    """A finite variable whose values each leave the widest factors needing far fewer others."""
    width = partial(bits, nodes=_TYPICAL_NODES)
    widest = sorted(joint.terms(), key=width, reverse=True)[:3]
    least = width(widest[0]) - 4 if widest else 0.0
    wide = [term for term in joint.terms() if width(term) >= least]
    uses = Counter(
        var for term in wide for var in variables([term]) if var.size and var in joint.priors
    )

    def gain(var: Var) -> float:
        """Whichever of its first and last values helps less, in bits."""
        changes = [Substitution({var: value}) for value in (0.0, (var.size or 1) - 1.0)]
        left = max(sum(map(width, map(change, widest))) for change in changes)
        own = sum(math.log2(var.size or 1) for term in widest if var in leaves(term))
        return sum(map(width, widest)) - own - left

    candidates = sorted(uses, key=lambda var: (-uses[var], -(var.size or 0), var.serial))[:6]
    gains = {var: gain(var) for var in candidates}
    best = max(gains, key=gains.__getitem__, default=None)
    return best if best and gains[best] > 0.5 else None


def gate_of(joint: Joint) -> Var | None:
    """A small variable that most factors mention, and whose first value leaves much else idle.

    Tempering would settle on that value before the rest had found where their mass is.
    """
    uses = Counter(var for factor in joint.factors for var in variables([factor]) if var.size)
    numbers = sum(not var.size for var in joint.priors)
    for var, count in uses.most_common(2) if numbers >= _FEWEST_GATED else ():
        if (var.size or 0) <= _MOST_GATE_VALUES and 2 * count >= len(joint.factors):
            left = without_idle(joint.given({var: 0.0})).priors
            if numbers - sum(not other.size for other in left) >= _FEWEST_GATED:
                return var
    return None


class _Arm(NamedTuple):
    value: float
    plan: Whole
    idle: dict[Var, Distribution]
    """The priors of variables that no factor needs, under this value."""

    def weigh(self, extra: Joint, want: Want) -> Array:
        everything = Joint(self.idle | extra.priors, extra.factors)
        return self.plan.weigh(without_idle(everything) if self.idle else extra, want)


class Branch(Plan):
    """Sums over one variable's values, each of which may leave a much simpler problem."""

    def __init__(self, joint: Joint, cases: int, var: Var, planner: Planner) -> None:
        self._joint, self._cases, self._var, self._planner = joint, cases, var, planner
        self._values = list(map(float, range(var.size or 0)))
        self._last = self._arm(self._values[-1])
        self.cost = len(self._values) * (self._last.plan.cost + 3 * STEP_COST * len(joint.flat()))

    def _arm(self, value: float) -> _Arm:
        given = self._joint.given({self._var: value})
        needed = without_idle(given)
        idle = {var: prior for var, prior in given.priors.items() if var not in needed.priors}
        return _Arm(value, self._planner(needed, self._cases), idle)

    @cached_property
    def _arms(self) -> list[_Arm]:
        arms = [*map(self._arm, self._values[:-1]), self._last]
        return [arm for arm in arms if np.any(arm.plan.total != -np.inf)]

    def _added(self, shares: list[Array]) -> Array:
        nothing = np.full((1, self._cases), -np.inf)
        return log_sum(np.stack(np.broadcast_arrays(nothing, *shares)), (0,))

    def solve(self) -> Array:
        return self._added([arm.plan.total for arm in self._arms])

    def _totals(self, want: Want) -> list[Array]:
        """A sampled arm needs a sharp total only if it has some share of the whole."""
        least = self.total[0] + _NEGLIGIBLE
        return [
            arm.plan.sharp_total(want)
            if want.floor == -np.inf or (arm.plan.total[0] > least).any()
            else arm.plan.total
            for arm in self._arms
        ]

    def sharp_total(self, want: Want) -> Array:
        return self._added(self._totals(want))

    def shortcut(self, extra: Joint, want: Want) -> Array:
        totals = [arm.plan.total for arm in self._arms]
        contested = sum((total[0] > self.total[0] + _NEGLIGIBLE).any() for total in totals) > 1
        if len(self.total) > 1 and (contested or want.floor < _NEGLIGIBLE / 2):
            # A share is at most a quarter as uncertain as the log odds.
            totals = self._totals(want if want.floor == -np.inf else Want(math.log(4)))
        shares = [
            total + arm.weigh(extra.substituted({self._var: arm.value}), want)
            for arm, total in zip(self._arms, totals, strict=True)
        ]
        return np.where(self.total > -np.inf, self._added(shares) - self._added(totals), -np.inf)

    def describe(self) -> list[str]:
        heading = f"Sum over {self._var.name}, with {len(self._values):,} plans such as"
        return outline(heading, [self._last.plan])
