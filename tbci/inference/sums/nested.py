"""Terms that sum: over the unobserved atoms of a trial, and over the rows of a table."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from tbci.inference.sums.grid import Grid, Sum
from tbci.inference.sums.tensors import aligned
from tbci.model import ops
from tbci.model.graphs import Acyclic
from tbci.model.terms import (
    Args,
    Array,
    Binding,
    Expr,
    Leaf,
    Op,
    Substitution,
    Term,
    age,
    args_of,
    evaluate,
    leaves,
)

FEW_ROWS = 64
"""This many are better as a factor each, since factors simplify and merge."""
_CHUNK = 1 << 16


class SumOver(Binding):
    """Sums some finite variables out of a product of factors, all in logs."""

    def __init__(self, variables: Iterable[Leaf]) -> None:
        super().__init__("sum over", variables)

    def _sum(self, args: Args, grid: Grid) -> Sum:
        outer = tuple(sorted(grid.sizes))
        for variable in sorted(self.bound, key=age):
            grid.add(variable)
        # Substitution may have taken a variable out of every argument, and it still counts.
        unused = self.bound.difference(*map(leaves, args))
        return Sum([*args, sum(math.log(leaf.size or 1) for leaf in unused) + 0.0], grid, outer)

    def evaluate(self, args: Args, values: dict[Term, Any]) -> Any:
        grid, free = Grid(), self.free(args)
        for leaf in free:
            grid.add_broadcast(leaf, values[leaf])
        total = self._sum(args, grid).solve().total
        dimensions = max((np.ndim(values[leaf]) for leaf in free), default=0)
        return aligned(total.axes, total.logs(), tuple(range(-dimensions, 0)))

    def work(self, args: Args, outer: Grid) -> float:
        grid = Grid()
        grid.points = {leaf: outer.points[leaf] for leaf in self.free(args)}
        grid.sizes = {axis: outer.sizes[axis] for axes, _ in grid.points.values() for axis in axes}
        return self._sum(args, grid).cost


class RowSum(Binding):
    """The total over a table's rows of count × log probability.

    Its arguments are the row's count, the row's log probability, and the sum of the counts.
    """

    def __init__(self, row: Leaf) -> None:
        super().__init__("rows", [row])
        self.row = row

    def __call__(self, *args: Expr) -> Expr:
        """Drops the rows that never occur, as most don't once a batch is cut into groups."""
        counts = args[0]
        if isinstance(counts, Term) and isinstance(counts.op, ops.Lookup):
            table = counts.op.table
            live = np.flatnonzero(table.reshape(len(table), -1).any(1))
            if counts.args[0] is self.row and len(live) < len(table):
                return self._over(live, args)
        return 0.0 if counts == 0 else super().__call__(*args)

    def _over(self, rows: Array, args: Args) -> Expr:
        if len(rows) <= FEW_ROWS:
            each = ops.scale(*args[:2])
            return ops.add(*[Substitution({self.row: float(row)})(each) for row in rows])
        index = Leaf("row", len(rows))
        return RowSum(index)(*map(Substitution({self.row: ops.lookup(rows, index)}), args))

    def evaluate(self, args: Args, values: dict[Term, Any]) -> Any:
        outer: dict[Term, Any] = {leaf: values[leaf] for leaf in self.free(args)}
        shape = np.broadcast_shapes(*map(np.shape, outer.values()))
        rows = np.arange(self.row.size or 0, dtype=float).reshape(-1, *[1] * len(shape))
        step, total = max(_CHUNK // math.prod(shape), 1), np.zeros(shape)
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            terms = evaluate(ops.scale(args[0], args[1]), {**outer, self.row: chunk})
            total += np.broadcast_to(terms, np.broadcast_shapes(chunk.shape, np.shape(terms))).sum(
                0
            )
        return total

    def work(self, args: Args, outer: Grid) -> float:
        grid = Grid(outer)
        grid.add(self.row, np.zeros(1))
        return (self.row.size or 0) * grid.work(ops.scale(args[0], args[1]))


conditional = Op(
    "conditional",
    ops.ratio_of_logs,
    lambda top, bottom: ops.exp(top) if bottom == 0 else None,
    (0.0, math.inf),
)
"""The ratio of two probabilities, from their logs. It is 0 where the second is impossible."""
impossible = Op("impossible", lambda log_p: (log_p == -np.inf) * 1.0, None, ops.UNIT)


def as_bound(log_weight: Expr) -> Expr:
    """A factor that says only what is possible: 0 wherever the weight is above 0."""
    for test in args_of(log_weight, ops.log):
        if isinstance(test, Term) and (ops.is_truth(test) or isinstance(test.op, Acyclic)):
            return log_weight
    return ops.log(ops.not_(impossible(log_weight)))
