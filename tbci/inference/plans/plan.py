"""What every node of a plan offers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from tbci import memory
from tbci.diagnostics import listed
from tbci.inference.joint import Joint
from tbci.inference.sums.grid import TooCostly
from tbci.model.terms import Array, Var


class Want(NamedTuple):
    """How precise a figure has to be."""

    floor: float = 0.0
    """Its error is judged against the figure, or against this log value if that is larger."""
    by_totals: bool = True
    """Whether it may be the ratio of two sampled totals. If not, that raises `Rare`."""

    def is_met_by(self, logs: Array) -> bool:
        """For a method whose error is tiny next to 1, but not next to a tiny figure."""
        return bool(np.all(np.maximum(logs, self.floor) > -9))


ABSOLUTE = Want()
RELATIVE = Want(-math.inf)


class Rare(Exception):
    """Too few of the draws have some event for anything to be said given it."""


class Plan:
    """A way to find a joint's total. Results are logs, with a column for each case.

    They have one row when exact. Any further rows are the same figure with one independent share
    of the samples left out, so the error of anything worked out from them can be seen.
    """

    cost = 0.0
    """An estimate in array elements, made before any are allocated."""
    lacks: TooCostly | None = None
    """Its refusal, if it is known to need more memory than is allowed."""
    _outcome: Array | TooCostly | None = None

    @property
    def total(self) -> Array:
        return self.run()

    def run(self) -> Array:
        """Solves it once, and remembers the total or the refusal."""
        if self._outcome is None:
            try:
                self._outcome = self.solve()
            except TooCostly as refusal:
                self._outcome = refusal
        if isinstance(self._outcome, TooCostly):
            raise self._outcome
        return self._outcome

    def sharp_total(self, want: Want) -> Array:
        """A sampled `total` is only rough, since most figures don't depend on it."""
        return self.total

    def solve(self) -> Array:
        raise NotImplementedError

    def shortcut(self, extra: Joint, want: Want) -> Array | None:
        """The log of the posterior mean of more factors, if the work done so far can give it."""
        return None

    def marginal(self, var: Var) -> Array | None:
        """The plain probability of each value of a finite variable, if it is known already."""
        return None

    def describe(self) -> list[str]:
        raise NotImplementedError


class Whole(Plan):
    """A plan that can always weigh more factors, by solving afresh where it has to."""

    def weigh(self, extra: Joint, want: Want = ABSOLUTE) -> Array:
        raise NotImplementedError


class Unaffordable(Plan):
    def __init__(self, cost: float, lacks: TooCostly | None = None) -> None:
        self.cost, self.lacks = cost, lacks

    def solve(self) -> Array:
        raise self.lacks or TooCostly(self.cost)

    def describe(self) -> list[str]:
        if self.lacks and self.lacks.bytes:
            return [f"Too large to be exact: {memory.spelt(self.lacks.bytes)} of memory"]
        return [f"Too costly to be exact: at least {self.cost:.0e} operations"]


class Fallback(Plan):
    """An exact plan that adapts as it runs, and what to do if it then outgrows its estimate."""

    def __init__(self, exact: Plan, otherwise: Callable[[], Plan]) -> None:
        self.exact, self._otherwise, self.cost = exact, otherwise, exact.cost

    @cached_property
    def _chosen(self) -> Plan:
        try:
            self.exact.run()
        except TooCostly:
            return self._otherwise()
        return self.exact

    def solve(self) -> Array:
        return self._chosen.total

    def sharp_total(self, want: Want) -> Array:
        return self._chosen.sharp_total(want)

    def shortcut(self, extra: Joint, want: Want) -> Array | None:
        try:
            return self._chosen.shortcut(extra, want)
        except TooCostly:
            return None

    def marginal(self, var: Var) -> Array | None:
        return self._chosen.marginal(var)

    def describe(self) -> list[str]:
        return self.exact.describe()


class Planner(Protocol):
    @property
    def budget(self) -> float: ...
    @property
    def may_sample(self) -> bool: ...
    @property
    def outgrown(self) -> set[frozenset[Var]]: ...

    def __call__(self, joint: Joint, cases: int) -> Whole: ...
    def exactly(self) -> Planner: ...
    def only_sampling(self) -> Planner: ...

    def sampled(self, joint: Joint, cases: int) -> Plan: ...
    def plan_patterns(self, joint: Joint, cases: int) -> tuple[list[tuple[Joint, Plan]], Joint]: ...
    def plan_parts(self, parts: list[Joint], cases: int) -> list[Plan]: ...


def lacking(plans: Iterable[Plan]) -> TooCostly | None:
    return next((plan.lacks for plan in plans if plan.lacks), None)


def outline(heading: str, children: Sequence[Plan], most: int = 4) -> list[str]:
    lines = [f"  {line}" for child in children[:most] for line in child.describe()]
    return [heading, *lines, *[f"  ... and {len(children) - most} more"] * (len(children) > most)]


def named(variables: Iterable[Var]) -> str:
    return listed(dict.fromkeys(var.name for var in variables), 4)
