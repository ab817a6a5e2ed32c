"""Finds the most probable settings of some variables, with everything else summed out."""

from __future__ import annotations

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from tbci.inference.parts import Groups
from tbci.inference.sums.acyclic import AcyclicSum, by_set
from tbci.inference.sums.grid import Grid, Sum, TooCostly
from tbci.inference.sums.ordering import elimination_order
from tbci.inference.sums.subsets import best_orders, over_subsets
from tbci.inference.sums.tensors import Axes, Tensor, aligned
from tbci.model.terms import Array, Expr

Setting = dict[int, int]
"""A value for each axis."""

_Item = tuple[frozenset[int], list[Expr], list[Tensor]]
_LARGEST = 1 << 23
_MOST_STEPS = 300_000


def _summed_onto(
    factors: Sequence[Expr], grid: Grid, ready: Sequence[Tensor], wanted: Axes
) -> tuple[list[Tensor], Axes]:
    """Tensors over the wanted axes, and over any others that would make them too large to lose."""
    items: list[_Item] = [(grid.scope(f), [f], []) for f in factors] + [
        (frozenset(t.axes), [], [t]) for t in ready
    ]
    shared: list[int] = []
    while True:
        kept, groups = {*wanted, *shared}, Groups()
        names = {axis: object() for axis in grid.sizes}
        anchors = [groups.join(names[a] for a in scope - kept) or object() for scope, _, _ in items]
        parts: dict[object, list[_Item]] = {}
        for anchor, item in zip(anchors, items, strict=True):
            parts.setdefault(groups.find(anchor), []).append(item)
        scopes = [kept & set().union(*[scope for scope, _, _ in part]) for part in parts.values()]
        large = [
            part
            for part, scope in zip(parts.values(), scopes, strict=True)
            if grid.size(scope) > _LARGEST
        ]
        if not large:
            break
        uses = Counter(axis for scope, _, _ in large[0] for axis in scope - kept)
        if not uses or grid.size(shared) > 1e5:
            raise TooCostly(max(map(grid.size, scopes)))
        shared.append(uses.most_common(1)[0][0])
    sums = [
        Sum(
            [f for _, some, _ in part for f in some],
            grid,
            tuple(scope),
            [t for *_, some in part for t in some],
        )
        for part, scope in zip(parts.values(), scopes, strict=True)
    ]
    return [each.solve().total for each in sums], tuple(shared)


def best_settings(
    factors: Sequence[Expr], grid: Grid, ready: Sequence[Tensor], wanted: Axes
) -> Iterator[Setting]:
    """Best first, by A* search. Maximising the axes out one by one gives each step its bound."""
    tensors, shared = _summed_onto(factors, grid, ready, wanted)
    order, cost = elimination_order(
        [*(t.axes for t in tensors), *((a,) for a in wanted)], grid.sizes, shared
    )
    if cost > 16 * _LARGEST:
        raise TooCostly(cost)
    rank = {axis: place for place, axis in enumerate([*order, *shared])}
    waiting: list[list[Tensor]] = [[] for _ in range(len(order) + 1)]
    steps = []

    def add(tensor: Tensor) -> None:
        waiting[min([len(order), *map(rank.__getitem__, tensor.axes)])].append(tensor)

    def total(bucket: list[Tensor], axes: Axes) -> Array:
        start = np.zeros([grid.sizes[axis] for axis in axes])
        return sum((aligned(t.axes, t.logs(), axes) for t in bucket), start)

    for tensor in tensors:
        add(tensor)
    for axis, bucket in zip(order, waiting, strict=False):
        earlier = tuple(sorted({a for t in bucket for a in t.axes} - {axis, *shared}))
        table = total(bucket, (axis, *earlier, *shared))
        add(Tensor((*earlier, *shared), best := table.max(0)))
        losses = np.where(best > -np.inf, table - best, -np.inf)
        steps.append((axis, earlier, np.moveaxis(losses, 0, len(earlier))))
    steps.reverse()
    # A setting is one integer, with a field of bits for each axis.
    starts = [0, *itertools.accumulate(grid.sizes[axis].bit_length() for axis, _, _ in steps)]
    fields = {
        axis: (starts[n], (1 << starts[n + 1] - starts[n]) - 1)
        for n, (axis, _, _) in enumerate(steps)
    }
    heap = [(0.0, 0, 0, total(waiting[-1], shared))]
    for _ in range(_MOST_STEPS + 100 * len(steps)):
        if not heap:
            return
        _, height, code, bound = heapq.heappop(heap)
        if -height == len(steps):
            yield {axis: code >> start & mask for axis, (start, mask) in fields.items()}
            continue
        axis, earlier, losses = steps[-height]
        options = losses[tuple([code >> fields[a][0] & fields[a][1] for a in earlier])] + bound
        scores = np.logaddexp.reduce(options.reshape(len(options), -1), 1)
        for value in np.flatnonzero(scores > -np.inf).tolist():
            entry = (
                -round(scores[value], 9),
                height - 1,
                code | value << fields[axis][0],
                options[value],
            )
            heapq.heappush(heap, entry)
    raise TooCostly(grid.size(wanted))


def best_acyclic(problem: AcyclicSum) -> Iterator[list[int]]:
    """Each node's causes, as a bit mask, for one acyclic graph after another (Lawler's method)."""
    if problem.shared or not problem.affordable:
        raise TooCostly(2.0 ** min(len(problem.owner), 1000))
    tables = problem.tables()
    weights, nodes = by_set(tables)[..., 0], len(tables)
    sets = np.arange(1 << nodes)
    for node, family in enumerate(problem.families):
        weights[node, sets & ~sum(1 << cause for cause in family.edges) > 0] = -np.inf

    def best(fixed: tuple[int, ...], barred: tuple[int, ...]) -> tuple[float, list[int]]:
        """The best graph whose first nodes have given causes, and whose next has none of some."""
        allowed = weights.copy()
        for node, causes in enumerate(fixed):
            allowed[node, sets != causes] = -np.inf
        allowed[len(fixed), list(barred)] = -np.inf
        within = (
            over_subsets(allowed.T.reshape(*[2] * nodes, nodes), np.maximum).reshape(-1, nodes).T
        )
        orders = best_orders(within[..., None])[:, 0]
        left, graph = int(sets[-1]), [0] * nodes
        while left:
            members = [node for node in range(nodes) if left >> node & 1]
            last = max(members, key=lambda n: orders[left ^ 1 << n] + within[n, left ^ 1 << n])
            left ^= 1 << last
            graph[last] = int(np.where(sets & ~left, -np.inf, allowed[last]).argmax())
        return -float(orders[-1]), graph

    heap: list[tuple[float, list[int], int, tuple[int, ...]]] = [(*best((), ()), 0, ())]
    while heap and heap[0][0] < np.inf:
        _, graph, first, barred = heapq.heappop(heap)
        yield graph
        for node in range(first, nodes):
            without = (*barred, graph[node]) if node == first else (graph[node],)
            heapq.heappush(heap, (*best(tuple(graph[:node]), without), node, without))
