"""What every node of a plan offers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Protocol

from tbci.diagnostics import listed
from tbci.inference.joint import Joint
from tbci.model.terms import Array, Var


class Plan:
    """A way to find a joint's total. Results are logs, with a column for each case.

    They have one row when exact. Any further rows are the same figure with one independent share
    of the samples left out, so the error of anything worked out from them can be seen.
    """

    cost = 0.0
    """An estimate in array elements, made before any are allocated."""
    precise = True
    """Whether it gets even a tiny probability right in relative terms."""

    @cached_property
    def total(self) -> Array:
        return self.solve()

    def solve(self) -> Array:
        raise NotImplementedError

    def shortcut(self, extra: Joint) -> Array | None:
        """The log of the posterior mean of more factors, if the work done so far can give it."""
        return None

    def marginal(self, var: Var) -> Array | None:
        """The plain probability of each value of a finite variable, if it is known already."""
        return None

    def describe(self) -> list[str]:
        raise NotImplementedError


class Whole(Plan):
    """A plan that can always weigh more factors, by solving afresh where it has to."""

    def weigh(self, extra: Joint, relative: bool = False) -> Array:
        """With `relative`, a tiny result has to be right in proportion, as `support` needs."""
        raise NotImplementedError


class Planner(Protocol):
    def __call__(self, joint: Joint, cases: int) -> Whole: ...


def outline(heading: str, children: Sequence[Plan], most: int = 4) -> list[str]:
    lines = [f"  {line}" for child in children[:most] for line in child.describe()]
    return [heading, *lines, *[f"  ... and {len(children) - most} more"] * (len(children) > most)]


def named(variables: Iterable[Var]) -> str:
    return listed(dict.fromkeys(var.name for var in variables), 4)
