"""Sums over whole numbers that have no end, such as counts and ticks, on ever wider windows."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tbci.inference.grid import TooCostly
from tbci.inference.joint import Joint, without_idle
from tbci.inference.plan import Plan, Want, named, outline
from tbci.model import ops
from tbci.model.distributions import Distribution, free_variable
from tbci.model.loops import StandIn
from tbci.model.terms import Array, Expr, Term, Var, bounds, leaves, subterms, variables

_NARROWEST = 8
_WIDEST = 1 << 20
_FAR = 1e15
_STABLE = 1e-11
_CHEAP = 3e6
_NO_TAIL, _THIN_TAIL = 1e-9, 0.02


def endless(joint: Joint) -> list[Var]:
    return [var for var, prior in joint.priors.items() if not var.size and prior.whole]


def _first_reach(joint: Joint, numbers: list[Var]) -> int:
    """Past every number that the variables are compared with."""
    own = set(numbers)
    marks = [
        abs(arg)
        for term in subterms(joint.terms())
        if term.op in (ops.less, ops.equal, ops.sub) and not own.isdisjoint(term.leaves)
        for arg in term.args
        if not isinstance(arg, Term) and abs(arg) < _WIDEST
    ]
    return _NARROWEST + int(max(marks, default=0))


def _told_apart(joint: Joint, numbers: list[Var]) -> list[Var]:
    """Those whose far values may differ in effect, since they aren't just compared with marks."""
    uses = [*joint.terms()]
    for term in subterms(joint.terms()):
        marks = [arg for arg in term.args if not isinstance(arg, Term)]
        is_marked = any(abs(mark) < _WIDEST or mark == math.inf for mark in marks)
        if not (is_marked and term.op in (ops.less, ops.equal)):
            uses += term.args
    used = set(uses)
    return [var for var in numbers if var in used and not isinstance(joint.priors[var], StandIn)]


def _ends(prior: Distribution, reach: int) -> tuple[float, float]:
    low, high = bounds(prior.support()[0])[0], bounds(prior.support()[1])[1]
    first = max(low, min(-reach, high - reach))
    return first, min(high, max(reach, first + reach))


def _log_within(var: Var, prior: Distribution, reach: int) -> Expr:
    """0 unless the value stands for others."""
    low, high = bounds(prior.support()[0])[0], bounds(prior.support()[1])[1]
    ends = [float(end) for end in _ends(prior, reach) if low < end < high]
    return ops.add(*[ops.log(ops.not_(ops.equal(var, end))) for end in ends])


def _window(var: Var, prior: Distribution, reach: int) -> tuple[Var, Expr, Expr]:
    """A finite variable, the value that it stands for, and its log probability.

    The value at each end stands for all beyond it.
    """
    low, high = bounds(prior.support()[0])[0], bounds(prior.support()[1])[1]
    first, last = _ends(prior, reach)
    nodes = np.append(np.arange(first, last + 1), [math.inf] * prior.may_be_never)
    index = free_variable(var.name, len(nodes))
    value = ops.lookup(nodes, index)
    log_p = prior.log_prob(value)
    if last < high:
        log_p = ops.where(
            ops.equal(value, float(last)), prior.log_between(float(last - 1), _FAR), log_p
        )
    if first > low:
        log_p = ops.where(
            ops.equal(value, float(first)), ops.log1mexp(prior.log_beyond(float(first))), log_p
        )
    return index, value, log_p


class Widening(Plan):
    """The total settles once the windows hold all the mass, or all that lies beyond is alike."""

    def __init__(self, joint: Joint, plan: Callable[[Joint], Plan], budget: float) -> None:
        self._joint, self._plan, self._budget = joint, plan, budget
        self._numbers = endless(joint)
        self._reach = _first_reach(joint, self._numbers)
        self._inner = self._planned(self._reach)
        self.cost = self._inner.cost * (1 + 2 ** min(len(self._numbers), 3))

    def _planned(self, reach: int, joint: Joint | None = None) -> Plan:
        joint = joint or self._joint
        windows = {var: _window(var, joint.priors[var], reach) for var in endless(joint)}
        indices = {index: index.prior for index, _, _ in windows.values()}
        joint = joint.times(Joint(indices, [log_p for _, _, log_p in windows.values()]))
        return self._plan(joint.substituted({var: value for var, (_, value, _) in windows.items()}))

    def _tail(self, reach: int) -> float:
        """How much of the numbers' own distribution lies outside their windows."""
        if not (numbers := _told_apart(self._joint, self._numbers)):
            return 0.0
        priors, own = self._joint.priors, set(self._numbers)
        others = [factor for factor in self._joint.factors if own.isdisjoint(leaves(factor))]
        within = [_log_within(var, priors[var], reach) for var in numbers]
        inside, whole = (
            self._planned(reach, without_idle(Joint(priors, factors))).total
            for factors in (others + within, others)
        )
        return float(np.where(whole > -np.inf, -np.expm1(inside - whole), 0.0).max())

    def solve(self) -> Array:
        before, reach, cheap = self._inner.total, self._reach, self._inner.cost + _CHEAP
        while True:
            self._inner = self._planned(reach := 2 * reach)
            if reach > _WIDEST or self._inner.cost > self._budget:
                raise TooCostly(max(self._inner.cost, self._budget))
            # A total also stands still while the windows have yet to reach the mass.
            is_stable = np.isclose(self._inner.total, before, rtol=1e-14, atol=_STABLE).all()
            allowed = _NO_TAIL if self._inner.cost < cheap and reach < 1 << 14 else _THIN_TAIL
            if is_stable and self._tail(reach) < allowed:
                return self._inner.total
            before = self._inner.total

    def shortcut(self, extra: Joint, want: Want) -> Array | None:
        if not all(var.size for var in [*variables(extra.terms()), *extra.priors]):
            return None
        self.total  # noqa: B018
        known = self._inner.shortcut(extra, want)
        return known if known is None or want.is_met_by(known) else None

    def describe(self) -> list[str]:
        return outline(
            f"Widen the range of {named(self._numbers)} until the total settles", [self._inner]
        )
