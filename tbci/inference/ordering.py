"""Chooses the order in which to sum variables out."""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Collection, Iterable, Mapping

from tbci.inference.tensors import Axes

_HOPELESS_BITS = 40.0
_WORK_PER_TRY = 12_000
"""Array elements that take as long to sum as one variable takes to order."""


def elimination_order(
    scopes: Iterable[Axes], sizes: Mapping[int, int], keep: Collection[int]
) -> tuple[list[int], float]:
    """An order, and the number of array elements that it touches.

    Greedy by least fill-in. While the sum looks slow, it is worth trying again with random ties.
    """
    neighbours: dict[int, set[int]] = {}
    for scope in scopes:
        for axis in scope:
            neighbours.setdefault(axis, set()).update(scope)
    for axis, others in neighbours.items():
        others.discard(axis)
    bits = {axis: math.log2(sizes[axis]) for axis in neighbours}
    best = _greedy(neighbours, bits, keep, None, 2**_HOPELESS_BITS)
    noise, tries = random.Random(0), 0
    while tries < 60 and (tries + 1) * len(bits) * _WORK_PER_TRY < best[1] < 1e11:
        best = min(
            best, _greedy(neighbours, bits, keep, noise, best[1]), key=lambda found: found[1]
        )
        tries += 1
    return best


def _greedy(
    graph: Mapping[int, set[int]],
    bits: Mapping[int, float],
    keep: Collection[int],
    noise: random.Random | None,
    give_up: float,
) -> tuple[list[int], float]:
    neighbours = {axis: set(others) for axis, others in graph.items()}
    width = {a: bits[a] + sum(map(bits.__getitem__, others)) for a, others in neighbours.items()}
    even = len({bits[axis] for axis in bits if axis not in keep}) == 1 and not keep

    def score(axis: int) -> tuple[float, float, int]:
        others = neighbours[axis]
        if width[axis] > _HOPELESS_BITS:
            return math.inf, width[axis], axis
        fill = sum([len(others - neighbours[other]) - 1 for other in others])
        # Counting new links ignores their sizes, so with mixed sizes the table's own comes first.
        cost = fill if even or not fill else width[axis] + fill / (2 * len(others))
        return cost * (noise.uniform(1, 1.3) if noise else 1), width[axis], axis

    scores = {axis: score(axis) for axis in neighbours if axis not in keep}
    heap = sorted(scores.values())
    order, work = list[int](), 0.0
    while heap:
        entry = heapq.heappop(heap)
        if scores.get(axis := entry[2]) is not entry:
            continue
        work += 2 ** min(width[axis], 1000.0)
        if work > give_up:
            return [*order, *scores], work
        order.append(axis)
        del scores[axis]
        others = neighbours.pop(axis)
        for other in others:
            new = others - neighbours[other] - {other}
            neighbours[other].remove(axis)
            neighbours[other] |= new
            width[other] += sum(map(bits.__getitem__, new)) - bits[axis]
        for other in others:
            if other in scores:
                scores[other] = score(other)
                heapq.heappush(heap, scores[other])
    return order, work
