"""Chooses how to solve a joint: split it, try the rewrites, and keep the cheapest."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from tbci import limits
from tbci.inference.integrals.normals import without_normals
from tbci.inference.joint import Joint, bits, without_idle
from tbci.inference.parts import links
from tbci.inference.plans.branches import Branch, ByCase, gate_of, switch_of
from tbci.inference.plans.exact import Eliminated
from tbci.inference.plans.plan import Fallback, Plan, Unaffordable
from tbci.inference.plans.product import Product
from tbci.inference.plans.sampled import Sampled, Sampling
from tbci.inference.plans.stacks import stacked, stacked_by_pattern
from tbci.inference.plans.widening import Widening, endless
from tbci.inference.sums.acyclic import acyclicity
from tbci.inference.sums.grid import STEP_COST, TooCostly
from tbci.inference.sums.narrowing import narrowed
from tbci.inference.trials.patterns import Patterned
from tbci.model.terms import CASE, Term, Var, leaves, variables

_CHEAP = 3e6
"""Below this cost, looking for a better plan takes longer than running the first."""
_BATCH = 8e5
_BATCH_A_FACTOR = 10 * STEP_COST
"""A batch of cases is small enough for the cache, unless planning it would then take longer."""
_FEWEST_BATCHED = 4
"""Cases are the innermost axis, and numpy is slower on a short one than on none."""
_MANY_FACTORS = 200
_FAR = 100
_MOST_COMPARED = 1000
_LEAST_SHARE = 3e7
"""Of the budget, for each of many parts."""
_ERRORS_IN_TOLERANCE = 3.0


class Solver(NamedTuple):
    budget: float = limits.OPERATIONS
    """The most that an exact plan may cost."""
    sampling: Sampling | None = None
    """None if a part that costs more is refused."""
    always_samples: bool = False
    may_branch: bool = True

    @staticmethod
    def of(method: str, tolerance: float, seed: int) -> Solver:
        if method == "exact":
            return Solver()
        sampling = Sampling(tolerance / _ERRORS_IN_TOLERANCE, seed)
        return Solver(limits.QUICK_OPERATIONS, sampling, method == "sample")

    @property
    def may_sample(self) -> bool:
        return self.sampling is not None

    @property
    def outgrown(self) -> set[frozenset[Var]]:
        return self.sampling.outgrown if self.sampling else set()

    def only_sampling(self) -> Solver:
        return self._replace(always_samples=True)

    def exactly(self) -> Solver:
        return Solver(self.budget)

    def afresh(self, tighter: float = 1.0) -> Solver:
        """Its results then don't hang on what was sampled before."""
        if self.sampling is None:
            return self
        return self._replace(sampling=Sampling(self.sampling.error / tighter, self.sampling.seed))

    def __call__(self, joint: Joint, cases: int) -> Product:
        return Product(joint, cases, self)

    def sampled(self, joint: Joint, cases: int) -> Plan:
        assert self.sampling
        if cases > 1:
            return ByCase(joint, cases, cases, self.only_sampling())
        if gate := gate_of(joint):
            return Branch(joint, cases, gate, self)
        return Sampled(joint, self.sampling)

    def plan_patterns(self, joint: Joint, cases: int) -> tuple[list[tuple[Joint, Plan]], Joint]:
        uses = sum(isinstance(f, Term) and isinstance(f.op, Patterned) for f in joint.factors)
        if cases > 1 or self.always_samples or uses < 2:
            return [], joint
        solver = self._shared_among(uses)
        members, rest = stacked_by_pattern(joint, solver.exactly())
        return [(part, Fallback(m, partial(Product, part, 1, solver))) for part, m in members], rest

    def plan_parts(self, parts: list[Joint], cases: int) -> list[Plan]:
        if self.always_samples:
            return [self.sampled(part, cases) for part in parts]
        solver = self._shared_among(sum(len(part.priors) > 3 for part in parts))
        members = stacked(parts, solver.exactly()) if cases == 1 else {}
        others = solver._plans([p for place, p in enumerate(parts) if place not in members], cases)
        plans = [members.get(place) or next(others) for place in range(len(parts))]
        if self.sampling is None:
            return plans
        return [
            self._instead(part, cases)
            if isinstance(plan, Unaffordable)
            else Fallback(plan, partial(self._instead, part, cases))
            for part, plan in zip(parts, plans, strict=True)
        ]

    def _plans(self, parts: list[Joint], cases: int) -> Iterator[Plan]:
        """Finding that a part is far out of reach is slow, so the verdict stands for its like."""
        refused: dict[object, tuple[int, Plan]] = {}
        for part in parts:
            is_compared = self.sampling and len(parts) > 1 and len(part.priors) <= _MOST_COMPARED
            known = refused.get(links(part)) if refused and is_compared else None
            if known and 2 * len(part.factors) >= known[0]:
                yield known[1]
                continue
            plan = self._plan(part, cases)
            if is_compared and isinstance(plan, Unaffordable) and plan.cost > _FAR * self.budget:
                refused[links(part)] = len(part.factors), plan
            yield plan

    def _shared_among(self, problems: int) -> Solver:
        """Many exact sums that are each just affordable would together be slower than sampling."""
        share = max(self.budget / max(problems, 1), _LEAST_SHARE)
        return self._replace(budget=min(share, self.budget)) if self.sampling else self

    def _instead(self, joint: Joint, cases: int) -> Plan:
        """Cases that can't be exact together may each be exact alone."""
        if cases > 1 and any(CASE in leaves(term) for term in joint.terms()):
            return ByCase(joint, cases, cases, self)
        return self.sampled(joint, cases)

    def _plan(self, joint: Joint, cases: int) -> Plan:
        best = self._eliminated(joint, cases)
        factors = len(joint.flat())
        batch = min(max(_BATCH, _BATCH_A_FACTOR * factors), self.budget / 2)
        is_large = best.cost > max(_CHEAP, 2 * batch)
        if cases > 1 and is_large and any(CASE in leaves(term) for term in joint.terms()):
            groups = math.ceil(min(best.cost / batch, cases))
            groups = groups if cases >= _FEWEST_BATCHED * groups else cases
            by_case = ByCase(joint, cases, groups, self._shared_among(groups))
            return (
                by_case
                if by_case.cost <= self.budget or self.sampling
                else Unaffordable(by_case.cost, by_case.lacks)
            )
        others, cheap = self._rewritten(joint, cases), _CHEAP + 2 * STEP_COST * factors
        lacks = best.lacks
        while best.cost > cheap and (other := next(others, None)):
            best, lacks = min(best, other, key=lambda plan: plan.cost), other.lacks or lacks
        return best if best.cost <= self.budget else Unaffordable(best.cost, lacks)

    def _eliminated(self, joint: Joint, cases: int, by_families: bool = False) -> Plan:
        try:
            if endless(joint):
                return Widening(
                    joint, lambda each: self._eliminated(each, cases, by_families), self.budget
                )
            if len(joint.factors) > _MANY_FACTORS and not by_families:
                _refuse_if_too_wide(joint, cases)
            return Eliminated(joint, cases, by_families, budget=self.budget)
        except TooCostly as refusal:
            return Unaffordable(refusal.operations)

    def _rewritten(self, joint: Joint, cases: int) -> Iterator[Plan]:
        if acyclicity(joint.factors):
            yield (by_families := self._eliminated(joint, cases, by_families=True))
            if by_families.cost <= self.budget:
                return
        elif narrow := narrowed(joint):
            yield self._eliminated(narrow, cases)
        if collapsed := without_normals(joint, self.may_sample):
            yield self._eliminated(collapsed, cases)
        if self.may_branch and (var := switch_of(joint)):
            share = self.budget / (var.size or 1)
            if share > 3 * STEP_COST * len(joint.flat()):
                yield Branch(joint, cases, var, Solver(share))


def _refuse_if_too_wide(joint: Joint, cases: int) -> None:
    """One factor alone can show that a sum is out of reach, without the rest being charted."""
    widest = max(joint.factors, key=lambda factor: bits(factor, 16))
    if any(not var.size for var in variables([widest])):
        alone = Eliminated(without_idle(Joint(joint.priors, [widest])), cases)
        if alone.largest > limits.OPERATIONS:
            raise TooCostly(alone.largest)
