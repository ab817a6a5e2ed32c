"""Sums over whole numbers that have no end, such as counts and ticks, cell by cell.

A cell is settled if it holds one value, or values that are provably alike. The others are split
until they hold a negligible share of both the number's own distribution and the total.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from tbci.inference.integrals.cells import PARTS, Cell, Window, are_alike, between, range_of, window
from tbci.inference.joint import Joint, without_idle
from tbci.inference.parts import independent_parts
from tbci.inference.plans.plan import Plan, Want, named, outline
from tbci.inference.sums.grid import TooCostly
from tbci.model import ops
from tbci.model.loops import StandIn
from tbci.model.terms import Array, Expr, Leaf, Term, Var, leaves, subterms, variables

_LAST_DISTINCT = 1e14
"""Comparisons can't tell neighbours apart beyond this."""
_MOST_OPEN = 5000
_MOST_REACH = 1 << 18
_CHEAP = 3e6
_REFINING = 15
"""How much a plan's estimate falls short for each real that moves a distribution's peak about."""
_NEGLIGIBLE = 1e-12
_SURPRISING = 1e-3
"""Data less likely than this could make a negligible share of the prior matter."""
_SMALLEST = 1e-300
_PROBES = 1.3 ** np.arange(28)


def endless(joint: Joint) -> list[Var]:
    return [var for var, prior in joint.priors.items() if not var.size and prior.whole]


class _Numbers:
    """Variables that have one distribution, and so share their cells."""

    def __init__(self, members: list[Var], joint: Joint) -> None:
        self.members, self.prior = members, joint.priors[members[0]]
        params = [param for prior in joint.priors.values() for param in prior.params]
        self._readers = {
            var: [
                [term for term in terms if var in leaves(term)] for terms in (joint.factors, params)
            ]
            for var in members
        }
        self.cells = [range_of(self.prior)]
        self.open = self._unsettled(self.cells)

    def _unsettled(self, cells: Iterable[Cell]) -> set[Cell]:
        """It stops looking once there are too many."""
        found = (
            cell
            for cell in cells
            if not cell.is_single
            and not all(are_alike(cell, var, *terms) for var, terms in self._readers.items())
        )
        return set(islice(found, _MOST_OPEN + 1))

    def split(self, shares: Mapping[Cell, float] | None, allowed: float) -> bool:
        """Splits the open cells that take their total share above `allowed`. False if none do."""
        chosen = sorted(self.open)
        if shares is not None:
            chosen.sort(key=shares.__getitem__)
            totals = np.cumsum([shares[cell] for cell in chosen])
            chosen = chosen[int((totals <= allowed).sum()) :]
        parts = {cell: cell.parts() for cell in chosen}
        self.cells = [part for cell in self.cells for part in parts.get(cell, [cell])]
        new = list(chain(*parts.values()))
        self.open = self.open - parts.keys() | self._unsettled(new)
        if len(self.open) > _MOST_OPEN or any(abs(cell.value) > _LAST_DISTINCT for cell in new):
            raise TooCostly(math.inf)
        return bool(parts)


def _probed(reach: int) -> list[Cell]:
    """For a time on a cycle, whose prior says nothing: each tick up to a point, then samples."""
    return between([*range(reach), *np.floor(reach * _PROBES).tolist(), math.inf])


def _first_reach(joint: Joint, numbers: Sequence[Var]) -> int:
    """Past every constant that the variables are compared with or shifted by."""
    marks = [
        abs(arg)
        for term in subterms(joint.terms())
        if term.op in (ops.less, ops.equal, ops.sub, ops.add)
        and not term.leaves.isdisjoint(numbers)
        for arg in term.args
        if not isinstance(arg, Term) and abs(arg) < _MOST_REACH and arg.is_integer()
    ]
    return PARTS // 2 + int(max(marks, default=0))


def _shares(plan: Plan, index: Var) -> Array | None:
    """The probability of each cell, in the case where it is largest."""
    found = plan.marginal(index)
    return None if found is None else np.nan_to_num(found).max((1, 2))


def _total(plan: Plan, budget: float) -> Array:
    if plan.cost > budget:
        raise TooCostly(plan.cost)
    return plan.total


class Widening(Plan):
    def __init__(self, joint: Joint, plan: Callable[[Joint], Plan], budget: float) -> None:
        self._joint, self._plan, self._budget = joint, plan, budget
        self._numbers = endless(joint)
        self._on_cycles = [var for var in self._numbers if isinstance(joint.priors[var], StandIn)]
        self._reach = _first_reach(joint, self._on_cycles) if self._on_cycles else 0
        alike: dict[Expr, list[Var]] = {}
        anywhere = Leaf("anywhere")
        for var in sorted(set(self._numbers) - set(self._on_cycles), key=self._depth):
            alike.setdefault(joint.priors[var].log_beyond(anywhere), []).append(var)
        self._groups = [_Numbers(members, joint) for members in alike.values()]
        """Each after those that its distribution depends on."""
        for group in self._groups:
            group.split(None, 0.0)
        self._inner, self._windows = self._planned(joint)
        self.cost = self._inner.cost * (1 + 2 ** min(len(self._numbers), 3))

    def _depth(self, var: Var) -> tuple[int, int]:
        return len(without_idle(Joint(self._joint.priors, [var])).priors), var.serial

    def _cut(self, joint: Joint, only: Mapping[Var, list[Cell]]) -> tuple[Joint, dict[Var, Window]]:
        cells = {var: group.cells for group in self._groups for var in group.members}
        cells |= dict.fromkeys(self._on_cycles, _probed(self._reach)) | dict(only)
        windows = {var: window(var, joint.priors[var], cells[var]) for var in endless(joint)}
        indices = {index: index.prior for index, _, _ in windows.values()}
        joint = joint.times(Joint(indices, [log_prob for _, _, log_prob in windows.values()]))
        return joint.substituted({var: each.value for var, each in windows.items()}), windows

    def _planned(self, joint: Joint) -> tuple[Plan, dict[Var, Window]]:
        finite, windows = self._cut(joint, {})
        return self._plan(finite), windows

    def _unread(self) -> list[Expr]:
        """The factors that don't hang on the numbers, and so say where their parents lie."""
        reached, priors = set[Leaf](self._numbers), self._joint.priors
        while more := {
            var
            for var, prior in priors.items()
            if var not in reached and not reached.isdisjoint(variables(prior.params))
        }:
            reached |= more
        return [factor for factor in self._joint.factors if reached.isdisjoint(leaves(factor))]

    def _cover(self, group: _Numbers, unread: list[Expr], allowed: float, budget: float) -> None:
        """Splits cells until the open ones hold no more of the numbers' own distribution."""
        var = group.members[0]
        parts, _ = independent_parts(without_idle(Joint(self._joint.priors, [var, *unread])))
        (part,) = [Joint(p.priors, p.factors[1:]) for p in parts if var in p.priors]
        whole = self._planned(without_idle(part))[0].total if part.factors else np.zeros((1, 1))
        while group.open:
            cells = sorted(group.open)
            finite, windows = self._cut(part, {var: cells})
            index = windows[var].cell
            is_listed = ops.log(ops.less(index, float(len(cells))))  # and so not `never`
            plan = self._plan(finite.times(Joint({}, [is_listed])))
            left = float(ops.ratio_of_logs(_total(plan, budget), whole).max())
            if left <= allowed:
                return
            shares = _shares(plan, index) if cells[1:] else None
            group.split(
                None if shares is None else dict(zip(cells, shares, strict=False)),
                allowed / left / 2,
            )

    def _refine(self) -> bool:
        """Splits the cells that hold some of the total, or lie next to one that does."""
        changed = False
        for group in [group for group in self._groups if group.open]:
            each = [_shares(self._inner, self._windows[var].cell) for var in group.members]
            if known := [shares[: len(group.cells)] for shares in each if shares is not None]:
                padded = np.pad(np.max(known, 0), 1)
                nearby = np.max([padded[:-2], padded[1:-1], padded[2:]], 0)
                changed |= group.split(
                    dict(zip(group.cells, nearby, strict=True)), 10 * _NEGLIGIBLE
                )
        return changed

    def _settle(self, unread: list[Expr], allowed: float, budget: float) -> None:
        for group in self._groups:
            self._cover(group, unread, allowed, budget)
        while True:
            before = self._inner.total if self._on_cycles else None
            self._reach *= 2
            if self._reach > _MOST_REACH:
                raise TooCostly(math.inf)
            plan, windows = self._planned(self._joint)
            total, self._inner, self._windows = _total(plan, budget), plan, windows
            is_stable = before is None or np.allclose(total, before, rtol=1e-14, atol=1e-11)
            if not self._refine() and is_stable:
                return

    def solve(self) -> Array:
        if not (self._on_cycles or any(group.open for group in self._groups)):
            return self._inner.total
        parents = without_idle(Joint(self._joint.priors, [*self._numbers])).priors
        reals = sum(not (var.size or prior.whole) for var, prior in parents.items())
        budget = self._budget / _REFINING**reals
        self._settle(unread := self._unread(), _NEGLIGIBLE, budget)
        if any(group.open for group in self._groups):
            before = self._planned(without_idle(Joint(self._joint.priors, unread)))[0].total
            chance = np.where(before > -np.inf, np.exp(self._inner.total - before), 1.0).min()
            if chance < _SURPRISING:
                with suppress(TooCostly):
                    allowed = max(_NEGLIGIBLE * chance / _SURPRISING, _SMALLEST)
                    self._settle(unread, allowed, min(self._inner.cost + _CHEAP, budget))
        return self._inner.total

    def shortcut(self, extra: Joint, want: Want) -> Array | None:
        if not all(var.size for var in [*variables(extra.terms()), *extra.priors]):
            return None
        self.run()
        known = self._inner.shortcut(extra, want)
        return known if known is None or want.is_met_by(known) else None

    def describe(self) -> list[str]:
        return outline(
            f"Widen the range of {named(self._numbers)} until the total settles", [self._inner]
        )
