"""The joint distribution of some finite terms, as a table with an axis for each."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

import numpy as np

from tbci import limits
from tbci.inference.joint import Joint, joint_of
from tbci.inference.parts import independent_parts
from tbci.inference.pieces import in_pieces
from tbci.inference.plans.branches import switch_of
from tbci.inference.plans.exact import Eliminated
from tbci.inference.plans.widening import endless
from tbci.inference.sums.acyclic import acyclicity
from tbci.inference.sums.grid import Grid, Sum, TooCostly
from tbci.inference.sums.tensors import Tensor, aligned, log_sum
from tbci.model import ops
from tbci.model.distributions import free_variable
from tbci.model.graphs import Acyclic
from tbci.model.terms import Args, Array, Expr, Var, variables

_MOST_BRANCHES = 256


def large_loop(factors: list[Expr]) -> tuple[Expr, Acyclic, Args] | None:
    found = acyclicity(factors)
    return found if found and len(variables(found[2])) > 20 else None


class Tabulator:
    def __init__(self, terms: Iterable[tuple[Expr, int]]) -> None:
        """Each term comes with its number of values."""
        self._terms: dict[Var, Expr] = {}
        for term, size in terms:
            # A term that is simply a variable needs no other to stand for it.
            if isinstance(term, Var) and term.size == size and term not in self._terms:
                self._terms[term] = term
            else:
                self._terms[free_variable("value", size)] = term
        self.axes = tuple(var.serial for var in self._terms)

    def _tied(self, factors: list[Expr]) -> Joint:
        ties = [ops.log(ops.equal(var, term)) for var, term in self._terms.items()]
        pieces = in_pieces(factors) + ties
        priors, terms = joint_of([*pieces, *self._terms])
        return Joint(priors, terms[: len(pieces)])

    def discretised(self, factors: list[Expr]) -> tuple[list[Expr], Grid, list[Tensor]]:
        """On a grid where each term has an axis."""
        return self._on_grid(self._tied(factors))

    def _on_grid(self, joint: Joint) -> tuple[list[Expr], Grid, list[Tensor]]:
        parts, constants = independent_parts(joint)
        factors, grid, weights = constants, Grid(), list[Tensor]()
        for part in parts:
            if endless(part):  # a grid can't hold every count
                raise TooCostly(np.inf)
            plan = Eliminated(part, 1, bool(large_loop(part.factors)), apart=set(self._terms))
            own, points, ready = plan.discretised()
            factors, weights = factors + own, weights + ready
            grid.points.update(points.points)
            grid.sizes.update(points.sizes)
        return factors, grid, weights

    def table(self, factors: list[Expr]) -> Array:
        """The probability of every combination of values, in logs, with the last term fastest."""
        joint = self._tied(factors)
        try:
            logs = self._summed(joint, limits.OPERATIONS)
        except TooCostly:  # as the planner does, try each value of something like a partition
            var = switch_of(joint)
            if not (var and var.size) or var in self._terms or var.size > _MOST_BRANCHES:
                raise
            arms = (joint.given({var: float(value)}) for value in range(var.size))
            share = limits.OPERATIONS / var.size
            logs = reduce(np.logaddexp, (self._summed(arm, share) for arm in arms))
        return np.asarray(logs - log_sum(logs, (0,)))

    def _summed(self, joint: Joint, budget: float) -> Array:
        pieces, grid, weights = self._on_grid(joint)
        whole = Sum(pieces, grid, self.axes, weights)
        if whole.cost > budget:
            raise TooCostly(whole.cost)
        total, shape = whole.solve().total, [grid.sizes[axis] for axis in self.axes]
        return np.broadcast_to(aligned(total.axes, total.logs(), self.axes), shape).ravel()
