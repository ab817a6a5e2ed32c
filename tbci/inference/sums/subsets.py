"""Sums over all acyclic graphs in 3^n steps, when a graph's weight is a product over its nodes.

Every acyclic graph has sinks, so the total for a set of nodes follows from those of its subsets by
inclusion and exclusion over sets of sinks (Tian and He, 2009). Unlike a sum over orders of the
nodes, that counts each graph once. Sets are bit masks, and a last axis holds a batch of problems.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from tbci import progress
from tbci.model.terms import Array

_CHUNK = 1 << 16


def over_subsets(logs: Array, combine: np.ufunc = np.logaddexp, supersets: bool = False) -> Array:
    """For each set, the total of the entries of its subsets. Every axis but the last is a bit."""
    totals = np.array(logs, order="C")
    for axis, length in enumerate(totals.shape[:-1]):
        if length == 2:
            halves = totals.reshape(int(np.prod(totals.shape[:axis])), 2, -1)
            combine(halves[:, 0], halves[:, 1], out=halves[:, int(not supersets)])
    return totals


def layers(nodes: int) -> list[Array]:
    """The sets of each size."""
    sets = np.arange(1 << nodes)
    sizes = np.bitwise_count(sets)
    return [sets[sizes == size] for size in range(nodes + 1)]


def best_orders(within: Array) -> Array:
    """For each set, the greatest log weight that any one order of its nodes allows.

    `within[node, set]` is the node's log weight if its causes have to lie in the set.
    """
    nodes = len(within)
    best = np.zeros(within.shape[1:])
    bits = 1 << np.arange(nodes)[:, None]
    for layer in layers(nodes)[1:]:
        before = layer & ~bits
        options = best[before] + within[np.arange(nodes)[:, None], before]
        best[layer] = np.where((before != layer)[..., None], options, -np.inf).max(0)
    return best


class AcyclicTotal:
    def __init__(self, within: Array) -> None:
        self._within = within
        self._nodes = len(within)
        # Each set's total is held relative to its best order, which keeps it between 1 and n!.
        self._scale = best_orders(within)
        self._divisor = np.where(self._scale > -np.inf, self._scale, 0.0)
        self._totals = totals = np.zeros(within.shape[1:])
        totals[0] = 1.0
        batch = np.arange(within.shape[2])
        with progress.task("Summing over graphs", 3**self._nodes) as advance:
            for sets, _, grown, terms in self._steps(layers(self._nodes)[:-1], advance):
                terms *= totals[sets]
                cells = grown if len(batch) == 1 else grown[..., None] * len(batch) + batch
                np.add.at(totals.reshape(-1), cells.ravel(), terms.ravel())
        self.log_total: Array = np.log(np.maximum(totals[-1], 0)) + self._scale[-1]

    def _steps(
        self, sized: list[Array], advance: Callable[[float], None]
    ) -> Iterator[tuple[Array, Array, Array, Array]]:
        """In chunks: some sets, the nodes that each lacks, and each way to add those as sinks.

        A way has the set that results and its signed weight. Way 0 adds none and weighs nothing.
        """
        batch = self._within.shape[2]
        for layer in sized:
            spare = self._nodes - int(layer[0]).bit_count()
            signs = np.where(np.bitwise_count(np.arange(1 << spare)) % 2, 1.0, -1.0)[:, None, None]
            signs[0] = 0.0
            lacking = (
                np.nonzero(~layer[:, None] >> np.arange(self._nodes) & 1)[1].reshape(-1, spare).T
            )
            step = max(_CHUNK // (batch << spare), 8)
            for start in range(0, len(layer), step):
                sets, sinks = layer[start : start + step], lacking[:, start : start + step]
                grown = np.empty((1 << spare, len(sets)), np.intp)
                logs = np.empty((*grown.shape, batch))
                grown[0], logs[0] = sets, self._scale[sets]
                weights, bits = self._within[sinks, sets], 1 << sinks
                for place in range(spare):
                    half = 1 << place
                    np.add(grown[:half], bits[place], out=grown[half : 2 * half])
                    np.add(logs[:half], weights[place], out=logs[half : 2 * half])
                logs -= self._divisor.take(grown, 0)
                terms = np.exp(logs, out=logs)
                terms *= signs
                yield sets, sinks, grown, terms
                advance(grown.size)

    @cached_property
    def not_descendants(self) -> Array:
        """For each node and set, the probability that just those nodes aren't downstream of it."""
        onward = np.zeros(self._totals.shape)
        np.divide(1, self._totals[-1], out=onward[-1], where=self._totals[-1] > 0)
        chances = np.zeros(self._within.shape)
        with progress.task("Finding each edge's probability", 3**self._nodes) as advance:
            for sets, sinks, grown, terms in self._steps(layers(self._nodes)[-2::-1], advance):
                terms *= onward.take(grown, 0)
                for place in reversed(range(len(sinks))):
                    without, having = terms[: 1 << place], terms[1 << place : 2 << place]
                    chances[sinks[place], sets] = having.sum(0) * self._totals[sets]
                    without += having
                onward[sets] = terms[0]
        return np.maximum(chances, 0.0)
