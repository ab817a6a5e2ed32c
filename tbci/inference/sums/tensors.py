"""Arrays of weights with named axes, and sums of their products.

Weights are held as logs. A large product is done on plain weights instead, which is several times
faster, but only when bounds on its operands show that nothing can underflow.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from tbci.model.terms import Array

Axes: TypeAlias = tuple[int, ...]

_SMALL = 4096
_SAFE_LOG = 650.0
_INNER_LOOP = 512


class Scale(NamedTuple):
    """Each weight is exp(shift) times the array's entry, whose log lies in [low, high] unless 0."""

    shift: float
    low: float
    high: float


class Tensor(NamedTuple):
    axes: Axes
    array: Array
    scale: Scale | None = None
    """None when the array holds logs."""

    def logs(self) -> Array:
        return self.array if self.scale is None else np.log(self.array) + self.scale.shift

    def plain(self, tight: bool) -> Tensor | None:
        """As plain weights, unless they span too wide a range."""
        if self.scale is not None and not tight:
            return self
        array, zero = self.array, -np.inf if self.scale is None else 0.0
        top, bottom = float(array.max()), float(array.min())
        if top == zero:
            return Tensor(self.axes, np.zeros(array.shape), Scale(0.0, 0.0, 0.0))
        if bottom == zero:
            bottom = float(array.min(where=array > zero, initial=top))
        if self.scale is not None:
            shift = self.scale.shift + math.log(top)
            return Tensor(
                self.axes, array / top, Scale(shift, math.log(bottom) - math.log(top), 0.0)
            )
        if not top - bottom < _SAFE_LOG:
            return None
        return Tensor(self.axes, np.exp(array - top), Scale(top, bottom - top, 0.0))


def aligned(axes: Axes, array: Array, onto: Axes) -> Array:
    """A view with the target's axes, of length 1 where the array has none."""
    if axes == onto:
        return array
    present = [axes.index(axis) for axis in onto if axis in axes]
    return array.transpose(present)[tuple([slice(None) if a in axes else None for a in onto])]


def log_sum(logs: Array, positions: tuple[int, ...]) -> Array:
    if not positions:
        return logs
    if logs.size < 200:
        return np.asarray(np.logaddexp.reduce(logs, positions))
    top = logs.max(positions, keepdims=True)
    finite = np.where(np.isfinite(top), top, 0.0)
    shifted = logs - finite
    np.maximum(shifted, -700.0, out=shifted)  # exp is slow where it underflows
    return np.asarray(np.log(np.exp(shifted, out=shifted).sum(positions)) + top.squeeze(positions))


def contract(tensors: Sequence[Tensor], drop: Collection[int], rank: Mapping[int, int]) -> Tensor:
    """The product of some tensors, summed over some of their axes. `rank` orders the axes."""
    sizes = {axis: n for t in tensors for axis, n in zip(t.axes, t.array.shape, strict=True)}
    axes = tuple(sorted(sizes, key=rank.__getitem__))
    kept = tuple([axis for axis in axes if axis not in drop])
    positions = tuple([place for place, axis in enumerate(axes) if axis in drop])
    if math.prod(sizes.values()) <= _SMALL:
        logs = [aligned(t.axes, t.logs(), axes) for t in tensors]
        return Tensor(kept, log_sum(np.asarray(sum(logs[1:], logs[0] if logs else 0.0)), positions))
    summed = sum(math.log(sizes[axis]) for axis in axes if axis in drop)
    if plain := _safely_plain(tensors, summed, False) or _safely_plain(tensors, summed, True):
        shift, low, high = map(sum, zip(*[tensor.scale or () for tensor in plain], strict=True))
        operands = _paired_down(
            [t for t in plain if t.axes or t.array != 1], np.multiply, sizes, rank, 2
        )
        array = _sum_of_product(operands, axes, kept, sizes)
        return Tensor(kept, array, Scale(shift, low, high + summed))
    (total,) = _paired_down([Tensor(t.axes, t.logs()) for t in tensors], np.add, sizes, rank, 1)
    return Tensor(kept, log_sum(aligned(total.axes, total.array, axes), positions))


def _safely_plain(tensors: Sequence[Tensor], log_terms: float, tight: bool) -> list[Tensor] | None:
    """As plain weights, if a sum of that many of their products stays within a float's range."""
    plain, low, high = [], 0.0, log_terms
    for tensor in sorted(tensors, key=lambda tensor: tensor.array.size):
        converted = tensor.plain(tight or not tensor.axes)
        if converted is None or converted.scale is None:
            return None
        low, high = low + min(converted.scale.low, 0), high + max(converted.scale.high, 0)
        if max(-low, high) > _SAFE_LOG:
            return None
        plain.append(converted)
    return plain


def reciprocal(tensor: Tensor) -> Tensor:
    """Of 0 it is 0, which is what dividing a message back out of a product needs."""
    axes, array, scale = tensor
    if scale is None:
        return Tensor(axes, np.where(array > -np.inf, -array, -np.inf))
    inverse = (
        1 / array if array.all() else np.divide(1, array, np.zeros(array.shape), where=array > 0)
    )
    return Tensor(axes, inverse, Scale(-scale.shift, -scale.high, -scale.low))


def _paired_down(
    tensors: Sequence[Tensor],
    join: np.ufunc,
    sizes: Mapping[int, int],
    rank: Mapping[int, int],
    left: int,
) -> list[Tensor]:
    """Joins the smallest tensor to whichever it enlarges least, so that few joins are large."""
    pending = [Tensor(t.axes, t.array) for t in tensors]
    while len(pending) > left:
        pending.sort(key=lambda tensor: -tensor.array.size)
        small = pending.pop()

        def joined_size(place: int, own: Axes = small.axes) -> int:
            other = pending[place]
            return other.array.size * math.prod([sizes[a] for a in own if a not in other.axes])

        other = pending.pop(min(range(max(len(pending) - 32, 0), len(pending)), key=joined_size))
        axes = tuple(sorted({*small.axes, *other.axes}, key=rank.__getitem__))
        pending.append(Tensor(axes, _joined(join, small, other, axes, sizes)))
    return pending


def _joined(
    join: np.ufunc, first: Tensor, second: Tensor, axes: Axes, sizes: Mapping[int, int]
) -> Array:
    arrays = [aligned(t.axes, t.array, axes) for t in (first, second)]
    shape = [sizes[axis] for axis in axes]
    if math.prod(shape) > 16 * _INNER_LOOP:
        # numpy loops fast only over axes that both operands have, so spell out the last few.
        tail = next(n for n in range(1, len(shape) + 1) if math.prod(shape[-n:]) >= _INNER_LOOP / 2)
        for place, array in enumerate(arrays):
            full = (*array.shape[:-tail], *shape[-tail:])
            if tail > 1 and array.shape != full and 2 * math.prod(full) <= math.prod(shape):
                arrays[place] = np.ascontiguousarray(np.broadcast_to(array, full))
    return np.asarray(join(*arrays, order="C"))


def _sum_of_product(
    operands: list[Tensor], axes: Axes, kept: Axes, sizes: Mapping[int, int]
) -> Array:
    if len(operands) == 1:
        return _summed(aligned(operands[0].axes, operands[0].array, axes), axes, kept)
    first, second = operands
    shared = [axis for axis in axes if axis in first.axes and axis in second.axes]
    batch, inner = [a for a in shared if a in kept], [a for a in shared if a not in kept]
    rows, columns = ([a for a in t.axes if a not in shared and a in kept] for t in operands)

    def size(group: Sequence[int]) -> int:
        return math.prod([sizes[axis] for axis in group])

    if size(axes) < 4 * max(first.array.size, second.array.size, size(kept)):
        return _summed(_joined(np.multiply, first, second, axes, sizes), axes, kept)
    # The product is far larger than its operands and its result: a matrix product never forms it.
    matrices = []
    for tensor, groups in ((first, (batch, rows, inner)), (second, (batch, inner, columns))):
        needed = tuple(axis for axis in tensor.axes if axis in shared or axis in kept)
        array = aligned(
            needed, _summed(tensor.array, tensor.axes, needed), tuple(itertools.chain(*groups))
        )
        matrices.append(array.reshape([size(group) for group in groups]))
    order = (*batch, *rows, *columns)
    product = np.matmul(*matrices).reshape([sizes[axis] for axis in order])
    return np.asarray(aligned(order, product, kept), order="C")


def _summed(array: Array, axes: Axes, kept: Axes) -> Array:
    """Sums out runs of axes from the outermost, so that each pass reads long stretches."""
    shape = [n for axis, n in zip(axes, array.shape, strict=True) if axis in kept]
    before = 1
    runs = itertools.groupby(zip(axes, array.shape, strict=True), key=lambda pair: pair[0] in kept)
    for keep, length in [(keep, math.prod(n for _, n in run)) for keep, run in runs]:
        if keep:
            before *= length
            continue
        array = array.reshape(before, length, -1)
        if array.shape[2] >= 64 or (array.shape[2] == 1 and length >= 64):
            array = array.sum(1)
        elif length * array.shape[2] <= 256:
            array = array.reshape(before, -1) @ np.tile(np.eye(array.shape[2]), (length, 1))
        else:
            array = np.ones(length) @ array
    return array.reshape(shape)
