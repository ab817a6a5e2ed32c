"""Terms that sum: over the unobserved atoms of a trial, and over the rows of a table."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from tbci.inference.grid import Grid, Sum
from tbci.inference.tensors import aligned
from tbci.model import ops
from tbci.model.graphs import Acyclic
from tbci.model.terms import Args, Binding, Expr, Leaf, Op, Term, age, args_of, evaluate, leaves

_CHUNK = 1 << 19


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
