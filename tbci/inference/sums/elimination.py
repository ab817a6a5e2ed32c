"""Variable elimination: a tree of buckets, a pass up for the total, one down for marginals."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain

from tbci import limits
from tbci.inference.sums.ordering import elimination_order
from tbci.inference.sums.tensors import Axes, Tensor, contract, reciprocal


class Bucket:
    """Multiplies its inputs and its children's messages, and sums some axes out."""

    def __init__(self) -> None:
        self.drop: list[int] = []
        self.inputs: list[int] = []
        self.children: list[Bucket] = []
        self.parent: Bucket | None = None
        self.separator: set[int] = set()


class Elimination:
    """The shape of a sum, and so its cost, worked out before any array exists."""

    def __init__(self, scopes: Sequence[Axes], sizes: Mapping[int, int], keep: Axes = ()) -> None:
        def size(axes: Iterable[int]) -> int:
            return math.prod(map(sizes.__getitem__, axes))

        order, self.cost = elimination_order(scopes, sizes, keep)
        self.rank = {axis: place for place, axis in enumerate([*order, *keep])}
        self.keep = keep
        self.buckets: list[Bucket] = []
        self.home: dict[int, Bucket] = {}
        self.top = Bucket()
        """Takes what is left when every axis that isn't kept has gone."""
        self.largest = self.stored = self.cost
        """The largest product, and the messages that the two passes leave behind."""
        if self.cost <= limits.OPERATIONS:
            self._grow_tree(order, scopes, sizes)
            spans = [[*bucket.drop, *bucket.separator] for bucket in self.buckets]
            self.largest = max(map(size, spans), default=1)
            kept = size(set(keep).intersection(chain(*scopes)))
            self.stored = sum(2 * size(b.separator) + size(b.drop) * kept for b in self.buckets)
            self.largest, self.cost = max(self.largest, kept), self.cost + kept

    def _grow_tree(
        self, order: list[int], scopes: Sequence[Axes], sizes: Mapping[int, int]
    ) -> None:
        waiting = [Bucket() for _ in order] + [self.top] * (len(self.keep) + 1)
        rank, last = self.rank.__getitem__, len(waiting) - 1
        for number, scope in enumerate(scopes):
            bucket = waiting[min(map(rank, scope), default=last)]
            bucket.inputs.append(number)
            bucket.separator.update(scope)
        for axis, bucket in zip(order, waiting, strict=False):
            only = bucket.children[0] if len(bucket.children) == 1 else None
            # If it adds no axis, one product does for both, unless this one would be far smaller.
            if only and bucket.separator <= only.separator and sizes[axis] <= 4:
                only.inputs += bucket.inputs
                bucket = only
            else:
                self.buckets.append(bucket)
                for child in bucket.children:
                    child.parent = bucket
                    bucket.separator |= child.separator
            bucket.drop.append(axis)
            bucket.separator.remove(axis)
            self.home[axis] = bucket
            waiting[min(map(rank, bucket.separator), default=last)].children.append(bucket)
        self.buckets.sort(key=lambda bucket: rank(bucket.drop[-1]))


class Solved:
    """An elimination that has been run on some tensors."""

    def __init__(self, shape: Elimination, tensor: Callable[[int], Tensor]) -> None:
        """`tensor` gives each input by its number, as often as it is needed."""
        self._shape, self._tensor = shape, tensor
        self._up: dict[Bucket, Tensor] = {}
        self._down: dict[Bucket, Tensor] = {}
        self._marginals: dict[Bucket, list[Tensor]] = {}
        self._products: dict[Bucket, list[Tensor]] = {}
        for bucket in shape.buckets:
            operands = self._operands(bucket)
            if not bucket.separator:  # its product is its belief, which marginals will want
                operands = self._products[bucket] = [contract(operands, (), shape.rank)]
            self._up[bucket] = contract(operands, bucket.drop, shape.rank)
        self.total = contract(self._operands(shape.top), (), shape.rank)
        self._down.update((root, reciprocal(self._up[root])) for root in shape.top.children)

    def _operands(self, bucket: Bucket, without: Collection[Bucket] = ()) -> list[Tensor]:
        messages = [self._up[child] for child in bucket.children if child not in without]
        return [*map(self._tensor, bucket.inputs), *messages]

    def _onto(self, tensor: Tensor, axes: Collection[int]) -> Tensor:
        drop = [a for a in tensor.axes if a not in axes and a not in self._shape.keep]
        return contract([tensor], drop, self._shape.rank) if drop else tensor

    def _calibrate(self, bucket: Bucket | None) -> None:
        path = []
        while bucket and bucket not in self._marginals:
            path.append(bucket)
            bucket = bucket.parent
        for bucket in reversed(path):
            needed = set(bucket.drop).union(
                self._shape.keep, *[c.separator for c in bucket.children]
            )
            operands = [
                *(self._products.pop(bucket, None) or self._operands(bucket)),
                self._down[bucket],
            ]
            belief = contract(operands, bucket.separator - needed, self._shape.rank)
            for child in bucket.children:
                parts = self._onto(belief, child.separator), reciprocal(self._up[child])
                self._down[child] = contract(parts, (), self._shape.rank)
            self._marginals[bucket] = [self._onto(belief, bucket.drop)]

    def posterior(self, axes: Collection[int]) -> list[Tensor]:
        """A few tensors whose product is the normalised posterior of the axes, among others."""
        homes = {self._shape.home[axis] for axis in axes}
        if len(homes) == 1:
            return [self._marginal(homes.pop(), set(axes))]
        # The least subtree that joins them, with messages standing for everything else.
        inside, tops = set(homes), []
        while homes:
            homes.remove(bucket := min(homes, key=self._height))
            if bucket.parent and homes:
                homes.add(bucket.parent)
                inside.add(bucket.parent)
            else:
                self._calibrate(bucket.parent)
                tops.append(self._down[bucket])
        return tops + [
            t for b in sorted(inside, key=self._height) for t in self._operands(b, inside)
        ]

    def _height(self, bucket: Bucket) -> int:
        return self._shape.rank[bucket.drop[-1]]

    def _marginal(self, bucket: Bucket, axes: set[int]) -> Tensor:
        self._calibrate(bucket)
        known = self._marginals[bucket]
        tensor = min((t for t in known if axes.issubset(t.axes)), key=lambda t: t.array.size)
        # Halving, and keeping the halves, makes every marginal of a large table cost one pass.
        while (
            tensor.array.size > 1024
            and len(own := [a for a in tensor.axes if a in bucket.drop]) > 1
        ):
            halves = own[: len(own) // 2], own[len(own) // 2 :]
            if not (half := next((half for half in halves if axes.issubset(half)), None)):
                break
            known.append(tensor := self._onto(tensor, half))
        return self._onto(tensor, axes)
