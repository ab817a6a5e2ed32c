"""Chooses the order in which to sum variables out."""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Collection, Mapping

from tbci.inference.sums.tensors import Axes

_HOPELESS_BITS = 40.0
_WORK_PER_LINK = 6000
"""Array elements to save before it is worth ordering one link of the graph again."""
_PATIENCE = 8


def elimination_order(
    scopes: Collection[Axes], sizes: Mapping[int, int], keep: Collection[int]
) -> tuple[list[int], float]:
    """An order, and the number of array elements that it touches.

    Greedy by least fill-in. While the sum looks slow, it tries again with random scores.
    """
    # Numbered afresh, since sets iterate by value, and an axis's own hangs on all earlier work.
    axes = sorted({axis for scope in scopes for axis in scope})
    number = {axis: place for place, axis in enumerate(axes)}
    graph: dict[int, set[int]] = {place: set() for place in number.values()}
    for scope in scopes:
        for place in (places := sorted(map(number.__getitem__, scope))):
            graph[place].update(places)
    bits = {place: math.log2(sizes[axis]) for axis, place in number.items()}
    keep = {number[axis] for axis in keep if axis in number}
    best = _greedy(graph, bits, keep, None, 2**_HOPELESS_BITS)
    noise, links = random.Random(0), sum(map(len, graph.values()))
    tries = improved = 0
    while tries - improved < _PATIENCE and (tries + 1) * links * _WORK_PER_LINK < best[1] < 1e11:
        tries += 1
        if (found := _greedy(graph, bits, keep, noise, 0.9 * best[1]))[1] < 0.9 * best[1]:
            best, improved = found, tries
    return [axes[place] for place in best[0]], best[1]


def _greedy(
    graph: Mapping[int, set[int]],
    bits: Mapping[int, float],
    keep: Collection[int],
    noise: random.Random | None,
    give_up: float,
) -> tuple[list[int], float]:
    """Each axis counts among its own neighbours."""
    near = {axis: set(others) for axis, others in graph.items()}
    width = {axis: sum(map(bits.__getitem__, others)) for axis, others in near.items()}
    even = len(set(bits.values())) == 1
    fills: dict[int, int] = {}  # twice the number of links that summing an axis out would add

    def score(axis: int) -> tuple[float, float, float, int]:
        others = near[axis]
        if width[axis] > _HOPELESS_BITS:
            fills.pop(axis, None)
            return math.inf, width[axis], 0.0, axis
        if axis not in fills:
            fills[axis] = len(others) ** 2 - sum([len(others & near[other]) for other in others])
        fill = fills[axis]
        # Counting new links ignores their sizes, so with mixed sizes the table's own comes first.
        cost = fill if even or not fill else width[axis] + fill / (2 * len(others))
        return cost * (noise.uniform(1, 1.3) if noise else 1), width[axis], -bits[axis], axis

    def link(first: int, second: int) -> set[int]:
        common = near[first] & near[second]
        for axis in common:
            if axis in fills:
                fills[axis] -= 2
        for axis, other in ((first, second), (second, first)):
            if axis in fills:
                fills[axis] += 2 * (len(near[axis]) - len(common) - 1)
            near[axis].add(other)
            width[axis] += bits[other]
        return common

    scores = {axis: score(axis) for axis in near if axis not in keep}
    heap = sorted(scores.values())
    order, work = list[int](), 0.0
    while heap:
        entry = heapq.heappop(heap)
        if scores.get(axis := entry[-1]) is not entry:
            continue
        work += 2 ** min(width[axis], 1000.0)
        if work > give_up:
            return [*order, *scores], work
        order.append(axis)
        del scores[axis]
        others = near[axis]
        changed = set(others)
        for other in others if fills.get(axis, 1) else ():
            for stranger in others - near[other]:
                changed |= link(other, stranger)
        for other in others - {axis}:
            if other in fills:
                fills[other] -= 2 * (len(near[other]) - len(others))
            near[other].remove(axis)
            width[other] -= bits[axis]
        for other in changed:
            if other in scores:
                scores[other] = score(other)
                heapq.heappush(heap, scores[other])
    return order, work
