"""Chooses how to solve a joint: split it, try the rewrites, and keep the cheapest."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from tbci import limits
from tbci.inference.branches import Branch, ByCase, switch_of
from tbci.inference.exact import Eliminated
from tbci.inference.families import acyclicity
from tbci.inference.grid import STEP_COST, TooCostly
from tbci.inference.joint import Joint
from tbci.inference.narrowing import narrowed
from tbci.inference.plan import Plan
from tbci.inference.product import Product, stacked
from tbci.model.terms import CASE, Array, leaves

_CHEAP = 3e6
"""Below this cost, looking for a better plan takes longer than running the first."""
_BATCH = 8e5


class Unaffordable(Plan):
    def __init__(self, cost: float) -> None:
        self.cost = cost

    def solve(self) -> Array:
        raise TooCostly(self.cost)

    def describe(self) -> list[str]:
        return [f"Too costly to be exact: at least {self.cost:.0e} operations"]


class Solver(NamedTuple):
    budget: float = limits.QUICK_OPERATIONS

    def __call__(self, joint: Joint, cases: int) -> Product:
        return Product(joint, cases, self._plan_parts, self)

    def _plan_parts(self, parts: list[Joint], cases: int) -> list[Plan]:
        members = stacked(parts, self) if cases == 1 else {}
        return [members.get(place) or self._plan(part, cases) for place, part in enumerate(parts)]

    def _plan(self, joint: Joint, cases: int) -> Plan:
        best = self._eliminated(joint, cases)
        if cases > 1 and best.cost > _CHEAP and any(CASE in leaves(t) for t in joint.terms()):
            return ByCase(joint, cases, min(cases, math.ceil(best.cost / _BATCH)), self)
        others, cheap = self._rewritten(joint, cases), _CHEAP + 2 * STEP_COST * len(joint.flat())
        while best.cost > cheap and (other := next(others, None)):
            best = min(best, other, key=lambda plan: plan.cost)
        return best if best.cost <= self.budget else Unaffordable(best.cost)

    @staticmethod
    def _eliminated(joint: Joint, cases: int, by_families: bool = False) -> Plan:
        try:
            return Eliminated(joint, cases, by_families)
        except TooCostly as refusal:
            return Unaffordable(refusal.operations)

    def _rewritten(self, joint: Joint, cases: int) -> Iterator[Plan]:
        if acyclicity(joint.factors):
            yield (by_families := self._eliminated(joint, cases, by_families=True))
            if by_families.cost <= self.budget:
                return
        elif narrow := narrowed(joint):
            yield self._eliminated(narrow, cases)
        if var := switch_of(joint):
            share = self.budget / (var.size or 1)
            if share > 3 * STEP_COST * len(joint.flat()):
                yield Branch(joint, cases, var, self._replace(budget=share))
