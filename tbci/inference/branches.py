"""Plans that make a problem smaller by fixing something in it, and then planning again."""

from __future__ import annotations

import math
from collections import Counter
from functools import cached_property

import numpy as np

from tbci.inference.grid import STEP_COST
from tbci.inference.joint import Joint, counted
from tbci.inference.plan import Plan, Planner, Want, Whole, outline
from tbci.inference.tensors import log_sum
from tbci.model import ops
from tbci.model.terms import (
    CASE,
    Array,
    Expr,
    Substitution,
    Var,
    evaluate,
    leaves,
    variables,
)

_TYPICAL_NODES = 16


class ByCase(Plan):
    """Solves the cases in groups of like size, so that none gets a finer grid than it needs."""

    def __init__(self, joint: Joint, cases: int, groups: int, planner: Planner) -> None:
        amounts = [n for n in counted(joint.factors).values() if leaves(n) == {CASE}]
        sizes = np.zeros(cases) + evaluate(ops.add(*amounts), {CASE: np.arange(cases)})
        self._groups = np.array_split(np.argsort(sizes, kind="stable"), groups)
        self._plans = [planner(self._of(group, joint), len(group)) for group in self._groups]
        self.cost = max(plan.cost for plan in self._plans)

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

    def shortcut(self, extra: Joint, want: Want) -> Array:
        pairs = zip(self._groups, self._plans, strict=True)
        return self._gathered([plan.weigh(self._of(group, extra), want) for group, plan in pairs])

    def describe(self) -> list[str]:
        cases = sum(map(len, self._groups))
        return outline(
            f"Plate of {cases:,} cases in {len(self._plans):,} batches, such as", self._plans[-1:]
        )


def _bits(factor: Expr) -> float:
    return sum(math.log2(var.size or _TYPICAL_NODES) for var in variables([factor]))


def switch_of(joint: Joint) -> Var | None:
    """A finite variable whose values each leave the widest factors needing far fewer others."""
    widest = sorted(joint.terms(), key=_bits, reverse=True)[:3]
    wide = [t for t in joint.terms() if _bits(t) >= _bits(widest[0]) - 4] if widest else []
    uses = Counter(
        var for term in wide for var in variables([term]) if var.size and var in joint.priors
    )

    def gain(var: Var) -> float:
        """Whichever of its first and last values helps less, in bits."""
        changes = [Substitution({var: value}) for value in (0.0, (var.size or 1) - 1.0)]
        left = max(sum(map(_bits, map(change, widest))) for change in changes)
        own = sum(math.log2(var.size or 1) for term in widest if var in leaves(term))
        return sum(map(_bits, widest)) - own - left

    candidates = sorted(uses, key=lambda var: (-uses[var], -(var.size or 0), var.serial))[:6]
    gains = {var: gain(var) for var in candidates}
    best = max(gains, key=gains.__getitem__, default=None)
    return best if best and gains[best] > 0.5 else None


class Branch(Plan):
    """Sums over one variable's values, each of which may leave a much simpler problem."""

    def __init__(self, joint: Joint, cases: int, var: Var, planner: Planner) -> None:
        self._joint, self._cases, self._var, self._planner = joint, cases, var, planner
        self._values = list(map(float, range(var.size or 0)))
        self._last = self._branch(self._values[-1])
        self.cost = len(self._values) * (self._last.cost + 3 * STEP_COST * len(joint.flat()))

    def _branch(self, value: float) -> Whole:
        return self._planner(self._joint.given({self._var: value}), self._cases)

    @cached_property
    def _branches(self) -> list[tuple[float, Whole]]:
        plans = [*map(self._branch, self._values[:-1]), self._last]
        return [
            (v, p) for v, p in zip(self._values, plans, strict=True) if np.any(p.total != -np.inf)
        ]

    def _added(self, shares: list[Array]) -> Array:
        return log_sum(np.stack([np.full((1, self._cases), -np.inf), *shares]), (0,))

    def solve(self) -> Array:
        return self._added([plan.total for _, plan in self._branches])

    def shortcut(self, extra: Joint, want: Want) -> Array:
        shares = [
            plan.total + plan.weigh(extra.substituted({self._var: value}), want)
            for value, plan in self._branches
        ]
        return np.where(self.total > -np.inf, self._added(shares) - self.total, -np.inf)

    def describe(self) -> list[str]:
        heading = f"Sum over {self._var.name}, with {len(self._values):,} plans such as"
        return outline(heading, [self._last])
