"""Cycles in the graph of possible edges, and the term that says a hypothesis has none."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from tbci.model.atoms import Atom
from tbci.model.ops import UNIT
from tbci.model.terms import Expr, Op

Node = TypeVar("Node", bound=Hashable)


def strong_components(
    nodes: Iterable[Node], causes: Callable[[Node], Iterable[Node]]
) -> Iterator[list[Node]]:
    """Tarjan's algorithm, without recursion. Causes come before their effects."""
    low: dict[Node, int] = {}
    done: set[Node] = set()
    stack: list[Node] = []
    for root in nodes:
        path = [] if root in low else [(root, iter(causes(root)), len(stack))]
        while path:
            node, remaining, depth = path[-1]
            if node not in low:
                low[node] = depth
                stack.append(node)
            for cause in remaining:
                if cause not in low:
                    path.append((cause, iter(causes(cause)), len(stack)))
                    break
                if cause not in done:
                    low[node] = min(low[node], low[cause])
            else:
                path.pop()
                if low[node] == depth:
                    component, stack[depth:] = stack[depth:], []
                    done.update(component)
                    yield component
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[node])


def cycle_through(cause: Atom, effect: Atom) -> list[Atom]:
    """A shortest cycle that holds the edge, from its cause round to its cause again."""
    leads_to: dict[Atom, Atom] = {cause: effect}
    frontier = [cause]
    for atom in frontier:
        for earlier in atom.causes:
            if earlier not in leads_to:
                leads_to[earlier] = atom
                frontier.append(earlier)
    cycle = [cause, effect]
    while cycle[-1] is not cause:
        cycle.append(leads_to[cycle[-1]])
    return cycle


class Acyclic(Op):
    """True if the edges that exist, among `size` nodes, make no cycle. One argument an edge."""

    def __init__(self, size: int, pairs: Sequence[tuple[int, int]]) -> None:
        super().__init__("acyclic", self._compute, None, UNIT, holds_data=True)
        self.size = size
        self.pairs = pairs
        """The cause and effect of each argument."""

    def _compute(self, *edges: Any) -> Any:
        kind: Any = np.min_scalar_type(1 << self.size)
        bits = np.array([1 << node for node in range(self.size)], kind)
        parents: list[Any] = [np.zeros((), kind)] * self.size
        for (cause, effect), edge in zip(self.pairs, edges, strict=True):
            parents[effect] = parents[effect] | (np.asarray(edge) > 0) * bits[cause : cause + 1]
        # Nodes whose causes have all gone go too; a cycle is what can never go.
        left = before = bits.sum(dtype=kind, keepdims=True)
        while True:
            for node, mask in enumerate(parents):
                left = left & ~(((mask & left) == 0) * bits[node : node + 1])
            if np.all(left == before):
                return (left == 0).reshape(np.broadcast_shapes(*map(np.shape, edges))) * 1.0
            before = left


def acyclic(loop: Sequence[Atom]) -> Expr:
    place = {atom: number for number, atom in enumerate(loop)}
    edges = {
        (place[cause], place[effect]): edge
        for effect in loop
        for cause, edge in effect.causes.items()
        if cause in place
    }
    return Acyclic(len(loop), list(edges))(*edges.values())
