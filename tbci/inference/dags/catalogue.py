"""Searches for the sets of causes that are worth proposing.

What is missed here is still reached by moves of single edges, so it costs speed, not accuracy.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tbci.inference.dags.bits import compiled
from tbci.inference.dags.scores import Scorer, score_each
from tbci.inference.dags.weights import IMPOSSIBLE, Weights
from tbci.model.terms import Array

_CONTEXTS = 192
_NEGLIGIBLE = 1e-3
HEAD = 40
_BEAM = 2
_ROWS_A_CALL = 4_000_000
BAND = 128.0
"""A weight is held as `size` × exp(BAND × `level`), so that sums need no logs and can't overflow."""


class Listing(NamedTuple):
    """One node's sets in increasing order, each with how useful it is as a proposal."""

    sets: Array
    scores: Array
    uses: Array


class Catalogue(NamedTuple):
    """Each node's `head` is always on offer, and its `tail` is sampled evenly, repeats and all."""

    starts: Array
    """By node: where its head starts, where its tail does, and where that ends. Both are sorted."""
    sets: Array
    levels: Array
    sizes: Array
    """Of a set's weight; in a tail, of its weight over its chance of being drawn."""
    affinity: Array
    """By two nodes, cumulative: how often they are to be redrawn together."""


class Search:
    """Of one node's sets. `check` raises to stop it."""

    def __init__(
        self, weights: Weights, scorer: Scorer, node: int, check: Callable[[], None]
    ) -> None:
        self._weights, self._scorer, self._node, self._check = weights, scorer, node, check
        self._free, self._required = weights.free[node], weights.required[node]
        bits = 1 << np.arange(weights.log_odds.shape[1])
        self._bits = bits[bits & self._free != 0]
        self._sets, self._scores = np.zeros(0, np.int64), np.zeros(0)
        self._expanded = np.zeros(0, bool)

    def extend(self, graphs: Array, budget: float, rng: np.random.Generator) -> Listing:
        """Tries the neighbours of the sets most useful near some graphs, for some nanoseconds."""
        limit, singles = self._scorer.work[0] + budget, np.append(0, self._bits)
        if not len(self._sets):
            self._add(self._required | singles)
            self._descend(limit)
        self._add(_distinct(graphs[:, self._node]))
        contexts = self._contexts(graphs, rng)
        for rounds in itertools.count():
            uses = np.zeros(len(self._sets))
            _usefulness(self._sets, self._scores, contexts, uses)
            self._scorer.work[0] += len(contexts) * len(uses)
            width = max(len(singles), int(self._expanded.sum()) // 2)
            waiting = np.flatnonzero(~self._expanded & (uses > _NEGLIGIBLE / width))
            if not len(waiting) or (self._scorer.work[0] > limit and rounds):
                break
            chosen = waiting[np.argsort(-uses[waiting], kind="stable")[:width]]
            self._expanded[chosen] = True
            self._add(_distinct(self._sets[chosen, None] ^ self._bits))
        kept = uses > _NEGLIGIBLE / len(uses)
        return Listing(self._sets[kept], self._scores[kept], uses[kept])

    def _add(self, sets: Array) -> Array:
        """Scores whichever of some distinct, sorted sets are new, and returns all their scores."""
        places = np.searchsorted(self._sets, sets)
        fresh = np.append(self._sets, -1)[places] != sets
        new, scores = sets[fresh], np.empty(int(fresh.sum()))
        step = _ROWS_A_CALL // (len(self._scorer.keys) + 10) + 1
        for at in range(0, len(new), step):
            self._check()
            part = slice(at, at + step)
            score_each(self._weights, self._scorer, self._node, new[part], scores[part])
        self._sets = np.insert(self._sets, places[fresh], new)
        self._scores = np.insert(self._scores, places[fresh], scores)
        self._expanded = np.insert(self._expanded, places[fresh], False)
        self._scorer.work[0] += 100 * len(sets) + 10 * len(self._sets) + 1e5
        return np.asarray(self._scores[np.searchsorted(self._sets, sets)])

    def _descend(self, limit: float) -> None:
        """BDeu can favour huge sets, which no path of good sets leads up to."""
        beam = np.array([self._required | self._free])
        while len(beam) and self._scorer.work[0] < limit:
            scores = self._add(beam)
            best = np.argsort(-scores, kind="stable")[:_BEAM]
            beam = beam[best[scores[best] > IMPOSSIBLE / 2], None]
            beam = _distinct((beam ^ self._bits)[beam & self._bits != 0])

    def _contexts(self, graphs: Array, rng: np.random.Generator) -> Array:
        """What acyclicity may leave available: in the graphs, nearly in them, and at random."""

        def coins(chances: Array) -> Array:
            tosses = rng.random((len(chances), len(self._bits)))
            return np.asarray((tosses < chances[:, None]) @ self._bits)

        below, bits = np.full(len(graphs), 1 << self._node), 1 << np.arange(graphs.shape[1])
        while ((grown := below | (graphs & below[:, None] != 0) @ bits) != below).any():
            below = grown
        seen = ~below & self._free
        near = seen ^ coins(np.full(len(seen), 0.15))
        chances = np.linspace(0.0, 1.1, _CONTEXTS - 2 * len(seen))
        return np.asarray(np.concatenate([seen, near, coins(chances)]) | self._required)


def _distinct(sets: Array) -> Array:
    ordered = np.sort(sets, None)
    return np.asarray(ordered[np.diff(ordered, prepend=-1) != 0])


@compiled
def _usefulness(sets: Array, scores: Array, contexts: Array, uses: Array) -> None:
    """Each set's mean probability, among the sets that a context allows."""
    for context in contexts:
        best, total = -math.inf, 0.0
        for place in range(len(sets)):
            if sets[place] & ~context == 0:
                if scores[place] > best:
                    total, best = total * math.exp(best - scores[place]), scores[place]
                if scores[place] > best - 40:
                    total += math.exp(scores[place] - best)
        for place in range(len(sets)):
            if sets[place] & ~context == 0 and scores[place] > best - 40:
                uses[place] += math.exp(scores[place] - best) / (total * len(contexts))


def catalogue_of(listings: Sequence[Listing]) -> Catalogue:
    nodes = len(listings)
    sets: list[Array] = []
    logs: list[Array] = []
    affinity = np.zeros((nodes, nodes))
    for node, listing in enumerate(listings):
        head = np.zeros(len(listing.sets), bool)
        head[np.argsort(-listing.uses, kind="stable")[:HEAD]] = True
        uses = listing.uses[~head]
        copies = np.ceil(uses * (3 * len(uses) / (uses.sum() or 1))).astype(np.int64)
        tail_logs = listing.scores[~head] + np.log(copies.sum() / copies)
        sets += [listing.sets[head], listing.sets[~head].repeat(copies)]
        logs += [listing.scores[head], tail_logs.repeat(copies)]
        shares = listing.uses / np.maximum(np.bitwise_count(listing.sets), 1)
        affinity[node] = [shares[listing.sets >> cause & 1 == 1].sum() for cause in range(nodes)]
    affinity = (affinity + affinity.T + 0.1 / nodes) * (1 - np.eye(nodes))
    ends = np.cumsum([0, *map(len, sets)])
    levels, remainders = np.divmod(np.concatenate(logs), BAND)
    return Catalogue(
        np.stack([ends[:-1:2], ends[1::2], ends[2::2]], 1),
        np.concatenate(sets),
        levels,
        np.exp(remainders),
        affinity.cumsum(1),
    )
