"""A term that integrates a trial's counts, times and reals out, under each hypothesis."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tbci import limits, mistakes
from tbci.diagnostics import Span, TheoryError
from tbci.inference import moments
from tbci.inference.joint import Joint
from tbci.inference.parts import independent_parts
from tbci.inference.pieces import in_pieces
from tbci.inference.plans.plan import named
from tbci.inference.plans.planner import Solver
from tbci.inference.sums.grid import Grid, TooCostly
from tbci.inference.sums.narrowing import summed_out
from tbci.model import ops
from tbci.model.terms import (
    CASE,
    Args,
    Array,
    Expr,
    Op,
    Substitution,
    Var,
    age,
    bounds,
    leaves,
    subterms,
    variables,
)

_BATCH = 4e6
_MOST_REMEMBERED = 500_000
_ALWAYS_TRIED = 3000
_FIRST_REACH = 10.0
_NEGLIGIBLE = 1e-20
_confined = Op("confined", np.clip)


def log_total(joint: Joint) -> Expr:
    """The log of a joint's total, as a term in whatever else it mentions."""
    if all(var.size for var in joint.priors):
        return summed_out(joint)
    parts, logs = independent_parts(Joint(joint.priors, in_pieces(joint.factors)))
    for part in parts:
        if all(var.size for var in part.priors):
            logs.append(summed_out(part))
        else:
            total = _Total(part)
            logs.append(total(*total.outer))
    return ops.add(*logs)


def confining(
    terms: Sequence[Expr], factors: Sequence[Expr], weigh: Callable[[list[Expr]], Array]
) -> Substitution:
    """Keeps the totals in some terms from the far ends of their params' ranges.

    An integral visits those ends, where a total is hard to find and, given the factors, weighs
    nothing. `weigh` gives the log of the posterior mean of a product.
    """
    totals = [term for term in subterms(terms) if isinstance(term.op, _Total)]
    reals = [
        var for var in variables(totals) if not var.size and not np.isfinite(bounds(var)).all()
    ]
    whole = weigh([*factors])[0] if reals else np.zeros(1)

    def expect(x: Expr) -> Array:
        return np.asarray(ops.ratio_of_logs(weigh([*factors, ops.log(x)])[:1], whole))

    inside = Substitution({var: _confined(var, *_bulk(var, expect)) for var in reals})
    return Substitution({term: inside(term) for term in totals})


def _bulk(var: Var, expect: moments.Expectation) -> Iterator[float]:
    """The two ends of a range that holds all but a negligible share of a variable's posterior."""
    centre, spread = moments.mean(var, expect), moments.sd(var, expect)
    for sign in (-1.0, 1.0):
        reach = _FIRST_REACH
        while np.isfinite(end := float((sign * centre + reach * spread).max())):
            if expect(ops.less(end, ops.mul(sign, var))).max() < _NEGLIGIBLE:
                break
            reach *= 2
        yield sign * (end if np.isfinite(end) else np.inf)


class _Unsolved(TooCostly):
    """Sampling the hypothesis may still help, by keeping away from its extremes."""

    def __init__(self, joint: Joint) -> None:
        super().__init__(limits.OPERATIONS)
        self._names = named(var for var in joint.priors if not var.size)

    def diagnosis(self, span: Span | None) -> TheoryError:
        return mistakes.INNER_TOO_COSTLY.at(span, names=self._names)


class _Total(Op):
    """Each distinct setting of its arguments is one case of an exact problem."""

    def __init__(self, joint: Joint) -> None:
        super().__init__("total", self._totals, holds_data=True)
        self._joint = joint
        mentioned = {leaf for term in joint.terms() for leaf in leaves(term)}
        self.outer = sorted(mentioned - joint.priors.keys(), key=age)
        nodes = [20.0 if p.whole else 200.0 for var, p in joint.priors.items() if not var.size]
        self._cost = min(5 * math.prod(nodes), limits.QUICK_OPERATIONS / _ALWAYS_TRIED)
        """A guess, for one case. The planner has the last word on each batch."""
        self._spent = 0.0
        self._known: dict[bytes, float] = {}
        self._unsolved: set[bytes] = set()

    def work(self, args: Args, grid: Grid) -> float:
        cases = grid.size(frozenset().union(*map(grid.scope, args)))
        return cases * self._cost

    def _totals(self, *values: Any) -> Array:
        columns = np.stack(np.broadcast_arrays(0.0, *values), -1)
        rows, kinds = np.unique(columns.reshape(-1, len(values) + 1), axis=0, return_inverse=True)
        keys = [row.tobytes() for row in rows]
        if not self._unsolved.isdisjoint(keys):
            raise _Unsolved(self._joint)
        totals = np.array([self._known.get(key, np.nan) for key in keys])
        missing = np.flatnonzero(np.isnan(totals))
        if self._spent + len(missing) * self._cost > limits.QUICK_OPERATIONS:
            raise _Unsolved(self._joint)
        self._spent += len(missing) * self._cost
        for start in range(0, len(missing), step := math.ceil(_BATCH / max(self._cost, 8000))):
            batch = missing[start : start + step]
            try:
                totals[batch] = self._solved(rows[batch, 1:])
            except TooCostly:
                self._unsolved.update(keys[row] for row in batch)
                raise _Unsolved(self._joint) from None
        if len(self._known) < _MOST_REMEMBERED:
            self._known.update(zip(keys, totals.tolist(), strict=True))
        return totals[kinds].reshape(columns.shape[:-1])

    def _solved(self, rows: Array) -> Array:
        values = {x: ops.lookup(column, CASE) for x, column in zip(self.outer, rows.T, strict=True)}
        plan = Solver(limits.QUICK_OPERATIONS)(self._joint.substituted(values), len(rows))
        return np.asarray(plan.total[0])
