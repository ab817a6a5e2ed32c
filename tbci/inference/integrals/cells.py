"""Cuts the endless range of a whole number into cells, each of which one value stands for."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tbci.model import ops
from tbci.model.distributions import FAR, Distribution, free_variable
from tbci.model.terms import Expr, Leaf, Substitution, Term, Var, bounds, leaves

PARTS = 16


class Cell(NamedTuple):
    """From `start` up to, but without, `stop`."""

    start: float
    stop: float

    @property
    def is_single(self) -> bool:
        return self.stop - self.start == 1

    @property
    def value(self) -> float:
        """The one nearest to 0."""
        return min(max(0.0, self.start), self.stop - 1)

    def parts(self) -> list[Cell]:
        """An open end moves twice as far out."""
        start, stop = self
        if start == -math.inf:
            start = min(stop, 0) - max(abs(stop), PARTS) if stop < math.inf else -PARTS
        if stop == math.inf:
            stop = max(start, 0) + max(abs(start), PARTS)
        step = math.ceil((stop - start) / PARTS)
        return between([self.start, *np.arange(start, stop, step).tolist(), stop, self.stop])


def between(edges: Iterable[float]) -> list[Cell]:
    return [Cell(float(start), float(stop)) for start, stop in pairwise(sorted(set(edges)))]


def range_of(prior: Distribution) -> Cell:
    low, high = prior.interval()
    first, last = float(np.ceil(low)), float(np.floor(high))
    return Cell(first if first > -FAR else -math.inf, last + 1 if last < FAR else math.inf)


class Window(NamedTuple):
    cell: Var
    """Which one the number is in. `never` comes after the last."""
    value: Expr
    log_prob: Expr


def window(var: Var, prior: Distribution, cells: Sequence[Cell]) -> Window:
    never = [math.inf] if prior.may_be_never else []
    index = free_variable(var.name, len(cells) + len(never))
    value = ops.lookup([*(cell.value for cell in cells), *never], index)
    # A single value's ends aren't read, and a cdf is quickest to compute below its support.
    ends = [(0.0, 0.0) if cell.is_single else cell for cell in cells] + [(0.0, 0.0)] * len(never)
    before, last = (ops.lookup(np.clip(end, -FAR, FAR) - 1, index) for end in np.array(ends).T)
    is_single = ops.lookup([*(cell.is_single for cell in cells), *[True] * len(never)], index)
    log_prob = ops.where(is_single, prior.log_prob(value), prior.log_between(before, last))
    return Window(index, value, log_prob)


class _Within(Substitution):
    """Puts an interval in a variable's place, and folds whatever that interval decides."""

    def __call__(self, expr: Expr) -> Expr:
        result = super().__call__(expr)
        if result is expr or not isinstance(result, Term):
            return result
        if result.op is ops.equal:
            (low, high), (other_low, other_high) = map(bounds, result.args)
            if ops.less(high, other_low) or ops.less(other_high, low):
                return 0.0
        low, high = bounds(result)
        return low if low == high else result


def are_alike(cell: Cell, var: Var, factors: Sequence[Expr], params: Sequence[Expr]) -> bool:
    """Whether interval arithmetic proves that the terms can't tell the cell's values apart."""
    some = Leaf("some value", None, (max(cell.start, -FAR), min(cell.stop - 1, FAR)))
    within = _Within({var: some})
    folded = [within(factor) for factor in factors]
    return -math.inf in folded or not any(some in leaves(within(t)) for t in (*factors, *params))
