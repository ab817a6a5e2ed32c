"""The sets of causes that blocks are redrawn from, laid out for the compiled moves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tbci.inference.dags.search import HUGE, Listing
from tbci.model.terms import Array

HEAD = 32
MOST_TAIL_DRAWS = 96
_USE_IN_HEAD = 0.003
_COMMON = 32
BAND = 128.0
"""A weight is held as `size` × exp(BAND × `level`): sums need no logs, and can't overflow."""


class Catalogue(NamedTuple):
    """Each node's `head` is always on offer, and its `tail` is sampled evenly, repeats and all."""

    starts: Array
    """By node: where its head starts, where its tail does, and where that ends. Both are sorted."""
    tail_draws: Array
    sets: Array
    levels: Array
    sizes: Array
    """Of a set's weight; in a tail, of its weight over its chance of being drawn."""
    affinity: Array
    """By two nodes, cumulative: how often they are to be redrawn together."""
    attention: Array
    """By node, cumulative: its share of the moves."""


def variety(graphs: Array) -> Array:
    """For each node, from 0 to 1: how much of the time it has an uncommon or huge set of causes."""
    counts = [np.sort(np.unique(sets, return_counts=True)[1]) for sets in graphs.T]
    uncommon = [each[:-_COMMON].sum() for each in counts]
    huge = (np.bitwise_count(graphs) >= HUGE).sum(0)
    return np.asarray(np.sqrt(np.maximum(uncommon, huge) / max(len(graphs), 1)))


def shares_of(varieties: Array, evenly: float) -> Array:
    """Of some effort, by node. A weight of `evenly` goes to all of them alike."""
    shares = varieties + evenly / len(varieties)
    return np.asarray(shares / shares.sum())


def catalogue_of(listings: Sequence[Listing], varieties: Array, optimism: float) -> Catalogue:
    """`optimism` is added to the scores of huge sets. Moves keep the target only if it is 0."""
    sets: list[Array] = []
    logs: list[Array] = []
    tail_draws: list[int] = []
    for listing in listings:
        huge = np.bitwise_count(listing.sets) >= HUGE
        scores, head = listing.scores + optimism * huge, np.zeros(len(huge), bool)
        best = np.argsort(-listing.uses, kind="stable")[:HEAD]
        head[best] = listing.uses[best] > _USE_IN_HEAD
        uses = listing.uses[~head]
        copies = np.ceil(uses * (3 * len(uses) / (uses.sum() or 1))).astype(np.int64)
        sets += [listing.sets[head], listing.sets[~head].repeat(copies)]
        logs += [scores[head], (scores[~head] + np.log(copies.sum() / copies)).repeat(copies)]
        # Few huge sets fit any one graph, so it takes many draws to find some that do.
        wanted = 3 + 12 * uses.sum() + 80 * np.sqrt(listing.uses[huge].sum())
        tail_draws.append(min(int(wanted), MOST_TAIL_DRAWS))
    ends, attention = np.cumsum([0, *map(len, sets)]), shares_of(varieties, 8.0)
    levels, remainders = np.divmod(np.concatenate(logs), BAND)
    return Catalogue(
        np.stack([ends[:-1:2], ends[1::2], ends[2::2]], 1),
        np.array(tail_draws),
        np.concatenate(sets),
        levels,
        np.exp(remainders),
        _affinity(listings, attention).cumsum(1),
        attention.cumsum(),
    )


def _affinity(listings: Sequence[Listing], attention: Array) -> Array:
    """Mostly how likely an edge between two nodes is, but any two can meet."""
    nodes = len(listings)
    edges = np.zeros((nodes, nodes))
    for node, (sets, _, uses) in enumerate(listings):
        shares = uses / np.maximum(np.bitwise_count(sets), 1)
        edges[node] = [shares[sets >> cause & 1 == 1].sum() for cause in range(nodes)]
    return np.asarray((edges + edges.T + 0.2 * attention) * (1 - np.eye(nodes)))
