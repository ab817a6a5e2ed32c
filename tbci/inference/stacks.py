"""Solves independent parts of one shape together, as the cases of one batch."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tbci.inference.joint import Joint, beta_shapes, counted
from tbci.inference.plan import Plan, Planner, Want, Whole, outline
from tbci.model import ops
from tbci.model.distributions import Beta, Uniform
from tbci.model.terms import CASE, Array, Expr, Substitution, Term, Var

_FEWEST_STACKED = 4
_MOST_MOVED = 100


class Stack:
    """Parts that differ only in their data, solved as the cases of one."""

    def __init__(self, whole: Whole, size: int, variables: list[Var]) -> None:
        self.whole, self.size, self.variables = whole, size, variables
        self.weighed: dict[tuple[frozenset[Expr], Want], Array] = {}


class Member(Plan):
    def __init__(self, stack: Stack, place: int, rename: Substitution) -> None:
        self.stack, self._place, self._rename = stack, place, rename
        self.cost = stack.whole.cost / stack.size

    def solve(self) -> Array:
        return self.stack.whole.total[:, self._place, None]

    def shortcut(self, extra: Joint, want: Want) -> Array | None:
        """The same question is usually asked of every member, so it is answered for all."""
        stack, factors = self.stack, [self._rename(factor) for factor in extra.factors]
        if (key := (frozenset(factors), want)) not in stack.weighed:
            if extra.priors or len(stack.weighed) > 8 * len(stack.variables):
                return None
            stack.weighed[key] = stack.whole.weigh(Joint({}, factors), want)
        return stack.weighed[key][:, self._place, None]

    def describe(self) -> list[str]:
        return outline(
            f"Plate of {self.stack.size:,} parts of one shape, such as", [self.stack.whole]
        )


def _with_even_priors(part: Joint) -> Joint:
    """Moves the counts in beta priors back among the factors, where they may differ by case."""
    priors, factors = dict(part.priors), list(part.factors)
    for var, prior in part.priors.items() if factors else ():
        shapes = beta_shapes(prior)
        if shapes and sum(shapes) <= _MOST_MOVED and not any(shape % 1 for shape in shapes):
            priors[var] = Uniform(0.0, 1.0)
            factors.append(Beta(*shapes).log_inside(var))
    return Joint(priors, factors)


def stacked(parts: Sequence[Joint], planner: Planner) -> dict[int, Member]:
    """Plans for those parts, by place, that are of a shape with enough others."""
    shapes: dict[object, list[int]] = {}
    parts = list(map(_with_even_priors, parts)) if len(parts) >= _FEWEST_STACKED else []
    for place, part in enumerate(parts):
        shape = [
            (var.size, type(prior), *[None if isinstance(p, Term) else p for p in prior.params])
            for var, prior in part.priors.items()
        ]
        shapes.setdefault(tuple(shape), []).append(place)
    members: dict[int, Member] = {}
    for places in shapes.values():
        if len(places) >= _FEWEST_STACKED:
            members.update(zip(places, _stack([parts[p] for p in places], planner), strict=False))
    return members


def _stack(parts: list[Joint], planner: Planner) -> list[Member]:
    if planner(parts[0], 1).cost > planner.budget:
        return []
    model = parts[0].priors
    renames = [Substitution(dict(zip(part.priors, model, strict=True))) for part in parts]
    counts: dict[Expr, Array] = {}
    for place, (part, rename) in enumerate(zip(parts, renames, strict=True)):
        if any(
            a.map(rename).params != b.params
            for a, b in zip(part.priors.values(), model.values(), strict=True)
        ):
            return []
        for factor, count in counted(part.factors).items():
            common = rename(factor)
            if not isinstance(common, Term) and math.isfinite(common):
                common, count = 1.0, ops.mul(count, common)
            counts.setdefault(common, np.zeros(len(parts)))[place] += count
        if len(counts) > 3 * len(parts[0].factors) + 2 * len(model) + 2:
            return []
    factors = [ops.scale(ops.lookup(each, CASE), factor) for factor, each in counts.items()]
    stack = Stack(planner(Joint(model, factors), len(parts)), len(parts), list(model))
    if stack.whole.cost > planner.budget * len(parts):
        return []
    return [Member(stack, place, rename) for place, rename in enumerate(renames)]
