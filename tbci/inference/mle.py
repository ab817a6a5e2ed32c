"""Maximum likelihood. Rows of a result are different maximisers, to show where they disagree."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tbci.inference.climbing import climb
from tbci.inference.integrals.cuts import cut_at_comparisons
from tbci.inference.joint import Joint, joint_of
from tbci.inference.parts import independent_parts
from tbci.inference.pieces import counted, in_pieces
from tbci.inference.plans.plan import ABSOLUTE, Want
from tbci.inference.plans.planner import Solver
from tbci.inference.sums.grid import TooCostly
from tbci.inference.sums.nested import as_bound
from tbci.model import ops
from tbci.model.distributions import Distribution
from tbci.model.terms import (
    CASE,
    Array,
    Expr,
    Leaf,
    Op,
    Term,
    evaluate,
    hypothesis_test,
    variables,
)

MAXIMISERS = 8
_MOST_SETTINGS = 4096


def _spread(count: int, start: int) -> Array:
    """Points in (0, 1) that follow no pattern, by the golden ratio."""
    return 0.05 + 0.9 * (
        (np.arange(1, count + 1) * (start + 1.5) * 0.6180339887 + start * 0.29) % 1
    )


def _inside(prior: Distribution, z: Expr) -> Expr:
    """A value in the prior's range for any z. A bound is then an ordinary stationary point in z."""
    low, high = prior.support()
    if low != -math.inf and high != math.inf:
        return ops.add(low, ops.mul(ops.sub(high, low), _sin_squared(z)))
    if low != -math.inf or high != math.inf:
        return (
            ops.add(low, ops.power(z, 2.0))
            if high == math.inf
            else ops.sub(high, ops.power(z, 2.0))
        )
    return z


_sin_squared = Op("sin squared", lambda z: np.sin(z * (np.pi / 2)) ** 2, None, ops.UNIT)


class MaximumLikelihood:
    def __init__(
        self, constraints: Iterable[Expr], factors: Iterable[Expr], cases: int, solver: Solver
    ) -> None:
        self._cases, self._solver = cases, solver.exactly()
        self._is_parameter = hypothesis_test()
        self._points: dict[Term, Any] = {CASE: np.arange(cases)[:, None]}
        """Each variable's value, by case and maximiser."""
        joint = joint_of([*map(as_bound, counted(constraints)), *factors])
        pieces = in_pieces(joint.factors)
        parts, constants = independent_parts(Joint(joint.priors, pieces))
        self.total = np.zeros((1, cases)) + evaluate(ops.add(*constants), {CASE: np.arange(cases)})
        for part in parts:
            self.total += self._maximise(part)

    def sharp_total(self, want: Want) -> Array:
        return np.asarray(self.total)

    def weigh(self, factors: Sequence[Expr], want: Want = ABSOLUTE) -> Array:
        extra = joint_of(factors, self._is_parameter)
        free = [var for var in variables(extra.terms()) if self._is_parameter(var)]
        if unseen := joint_of(free, self._points.__contains__).priors:
            self._maximise(Joint(unseen, []))
        shape = (self._cases, MAXIMISERS)
        fixed = {
            v: ops.lookup(np.broadcast_to(self._points[v], shape).ravel(), CASE)
            for v in (CASE, *free)
        }
        return self._solver(extra.substituted(fixed), math.prod(shape)).total.reshape(shape).T

    def _maximise(self, part: Joint) -> Array:
        """Finds a part's maximisers, and returns its log likelihood there."""
        if any(not var.size and prior.whole for var, prior in part.priors.items()):
            raise TooCostly(math.inf)
        charted = cut_at_comparisons(part, self._cases, evenly=True)
        finite = {var: prior for var, prior in charted.joint.priors.items() if var.size}
        allowed = [as_bound(prior.log_prob(var)) for var, prior in finite.items()]
        if (settings := math.prod(var.size or 1 for var in finite)) > _MOST_SETTINGS:
            raise TooCostly(settings * 1e6)
        free: dict[Leaf, Any] = {}
        charted = charted._replace(
            joint=Joint(charted.joint.priors, charted.joint.factors + allowed)
        )
        for var in [var for var in charted.joint.priors if not var.size]:
            z = Leaf(var.name)
            free[z] = _spread(MAXIMISERS, len(self._points) + len(free))
            charted = charted.substituted({var: _inside(charted.joint.priors[var], z)})
        grid = np.array(list(itertools.product(*[range(var.size or 1) for var in finite])), float)
        given: dict[Term, Any] = {
            v: np.repeat(column, MAXIMISERS) for v, column in zip(finite, grid.T, strict=True)
        }
        outer = {
            v: self._points[v][:, np.arange(settings * MAXIMISERS) % MAXIMISERS]
            for v in variables(part.terms())
            if v not in part.priors
        }
        given |= outer | {CASE: self._points[CASE]}
        objective, shape = ops.add(*charted.joint.factors), (self._cases, settings * MAXIMISERS)

        def height(z: Array) -> Array:
            value = evaluate(objective, given | dict(zip(free, np.moveaxis(z, -1, 0), strict=True)))
            return np.broadcast_to(
                np.nan_to_num(value, nan=-np.inf, posinf=np.inf, neginf=-np.inf), z.shape[:-1]
            )

        starts = np.tile(
            np.array(list(free.values())).reshape(-1, MAXIMISERS).T, (self._cases, settings, 1)
        )
        best = climb(height, starts) if free else starts
        heights = height(best)
        top = heights.max(1, keepdims=True)
        tied = heights >= top - 1e-12 * (1 + np.abs(top))
        picks = (np.arange(MAXIMISERS) * tied.sum(1, keepdims=True)) // MAXIMISERS
        chosen = np.take_along_axis(np.argsort(~tied, axis=1, kind="stable"), picks, 1)
        values = given | dict(zip(free, np.moveaxis(best, -1, 0), strict=True))
        for var in part.priors:
            found = np.broadcast_to(evaluate(charted.values.get(var, var), values), shape)
            self._points[var] = np.take_along_axis(found, chosen, 1)
        return np.asarray(top.T)
