"""Evaluates terms at every combination of some values of their leaves."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tbci import limits, memory, mistakes
from tbci.diagnostics import Span, TheoryError
from tbci.inference.sums.elimination import Elimination, Solved
from tbci.inference.sums.tensors import Axes, Tensor, aligned
from tbci.model import ops
from tbci.model.terms import Array, Expr, Leaf, Term, evaluate, leaves, subterms

STEP_COST = 10_000
"""Array elements that take as long as the Python around one factor or bucket."""
_WORTH_FREEING = 1 << 15
"""A table this large, if it is quick to make, is made again when marginals need it."""
_COPIES = 2
"""Of its largest table, that a product holds while it is worked out."""

_SAMPLES = "`tbci query --method auto` samples that part"
_HINT = f"`tbci check` shows which part it is; {_SAMPLES}"


class Grid:
    """Leaves that share an axis take their values together."""

    def __init__(self, base: Grid | None = None) -> None:
        self.points: dict[Leaf, tuple[Axes, Array]] = dict(base.points) if base else {}
        self.sizes: dict[int, int] = dict(base.sizes) if base else {}

    def add(self, leaf: Leaf, values: Array | None = None, axis: int | None = None) -> None:
        """By default, a finite leaf's own values on an axis of its own."""
        values = np.arange(leaf.size or 0, dtype=float) if values is None else values
        if len(values) == 1:
            self.points[leaf] = (), values.reshape(())
        else:
            axis = leaf.serial if axis is None else axis
            self.points[leaf], self.sizes[axis] = ((axis,), values), len(values)

    def add_broadcast(self, leaf: Leaf, values: Any) -> None:
        """An array laid out for broadcasting. Its axes are numbered -1, -2 from the last."""
        array = np.asarray(values)
        long = {place - array.ndim: n for place, n in enumerate(array.shape) if n > 1}
        self.points[leaf] = tuple(long), array.reshape(tuple(long.values()))
        self.sizes.update(long)

    def scope(self, expr: Expr) -> frozenset[int]:
        return frozenset([axis for leaf in leaves(expr) for axis in self.points[leaf][0]])

    def size(self, axes: Iterable[int]) -> float:
        return float(min(math.prod(map(self.sizes.__getitem__, axes)), 10**300))

    def tabulate(self, expr: Expr, axes: Axes) -> Tensor:
        values: dict[Term, Any] = {leaf: aligned(*self.points[leaf], axes) for leaf in leaves(expr)}
        array, shape = (
            np.asarray(evaluate(expr, values), float),
            tuple([self.sizes[a] for a in axes]),
        )
        return Tensor(axes, array if array.shape == shape else np.broadcast_to(array, shape))

    def work(self, expr: Expr) -> float:
        """Roughly how many array elements evaluating a term touches."""
        size = self.size(self.scope(expr))
        if size < 1000 or size > limits.OPERATIONS:
            return size
        total = 0.0
        for term in subterms([expr], into_sums=False):
            inner = getattr(term.op, "work", None)
            total += (
                inner(term.args, self) if inner else self.size(self.scope(term)) * term.op.effort
            )
        return max(total / 3, size)

    def space(self, expr: Expr) -> float:
        """The array elements that evaluating a term holds."""
        return sum(self.size(self.scope(term)) for term in subterms([expr], into_sums=False))


class Sum:
    """The sum, over a grid's axes other than those kept, of the product of some factors."""

    def __init__(
        self, factors: Iterable[Expr], grid: Grid, keep: Axes = (), ready: Sequence[Tensor] = ()
    ) -> None:
        """`factors` are log terms; `ready` are more factors that are already arrays."""
        alike: dict[frozenset[int], list[Expr]] = {}
        for factor in factors:
            alike.setdefault(grid.scope(factor), []).append(factor)
        self._grid, self._ready = grid, ready
        self._factors: Mapping[frozenset[int], Expr] = {s: ops.add(*f) for s, f in alike.items()}
        scopes = [*map(tuple, alike), *(tensor.axes for tensor in ready)]
        widest = max(map(grid.size, alike), default=1.0)
        self.cost = self.largest = self.space = widest
        """Array elements: those that it touches, those of one table, and those held at once."""
        self.steps = len(scopes)
        if widest <= limits.OPERATIONS:
            self._shape = Elimination(scopes, grid.sizes, keep)
            works = [grid.work(factor) for factor in self._factors.values()]
            self.cost = self._shape.cost + sum(works)
            self.largest = max(self._shape.largest, widest)
            sizes = list(map(grid.size, alike))
            self._freed = {
                number: size
                for number, size in enumerate(sizes)
                if size >= _WORTH_FREEING and works[number] <= 2 * size
            }
            held = self._shape.stored + sum(sizes) - sum(self._freed.values())
            self.space = held + self._passing_space()

    def _passing_space(self) -> float:
        """What one bucket needs while it is worked out."""
        if self.largest < _WORTH_FREEING:
            return _COPIES * self.largest
        buckets = [*self._shape.buckets, self._shape.top]
        inputs = max(sum(self._freed.get(number, 0) for number in b.inputs) for b in buckets)
        large = [
            f for scope, f in self._factors.items() if self._grid.size(scope) >= _WORTH_FREEING
        ]
        return inputs + max([_COPIES * self.largest, *map(self._grid.space, large)])

    @property
    def affordable(self) -> bool:
        return self.cost <= limits.OPERATIONS and self.space <= memory.most_elements()

    def solve(self) -> Solved:
        if not self.affordable:
            raise TooCostly(self.cost, self.space)
        memory.need(8 * self.space)
        grid, rank, factors = self._grid, self._shape.rank.__getitem__, list(self._factors.items())
        kept = dict(enumerate(self._ready, len(factors)))

        def tensor(number: int) -> Tensor:
            if number in kept:
                return kept[number]
            scope, factor = factors[number]
            made = grid.tabulate(factor, tuple(sorted(scope, key=rank)))
            if number not in self._freed:
                kept[number] = made
            return made

        return Solved(self._shape, tensor)


class TooCostly(Exception):
    """An exact answer is out of reach."""

    def __init__(self, operations: float, space: float = 0.0) -> None:
        self.operations = operations
        self.bytes = None
        """The memory that it needs, if that alone is what it lacks."""
        if operations <= limits.OPERATIONS and space > memory.most_elements():
            self.bytes, self._allowed = memory.to_hold(space), memory.allowed()

    def diagnosis(self, span: Span | None) -> TheoryError:
        if self.bytes:
            needed, allowed = memory.spelt(1.01 * self.bytes), memory.spelt(self._allowed)
            hint = f"`--memory` allows {allowed}, so raise it; or {_SAMPLES}"
            return mistakes.TOO_COSTLY.at(span, size=f"would need {needed} of memory", hint=hint)
        size = f"would take at least 10^{math.log10(min(self.operations, 1e300)):.0f} operations"
        size = size if self.operations < math.inf else "would be a sum with no end"
        return mistakes.TOO_COSTLY.at(span, size=size, hint=_HINT)
