"""Metropolis over DAGs under BDeu, with no limit on parents. Sets of nodes are bit masks.

On 30 nodes the chains disagree about which nodes take a huge parent set, and the errors show it.
"""

import math

import numba
import numpy as np

from .replicates import pool

SPARSE = 0.07  # each parent's chance in a sparse proposal


def metropolis(data, steps=40_000_000, chains=8):
    n = data["n"]
    rows = np.array(data["rows"]) @ (1 << np.arange(n))
    return pool([_chain(rows, n, steps, seed)[~np.eye(n, dtype=bool)] for seed in range(chains)])


@numba.njit
def _joint(rows, nodes, known):
    """Log probability of these columns; a family's score is a difference of two of them."""
    if nodes in known:
        return known[nodes]
    cell, size = 1.0, 0
    while nodes >> size:
        cell *= 0.5 if nodes >> size & 1 else 1.0
        size += 1
    keys, counts = np.full(2048, -1), np.zeros(2048)  # a hash table of configurations
    total, product = 0.0, 1.0
    for row in rows:
        key = row & nodes
        slot = key * 2654435761 >> 21 & 2047
        while keys[slot] != key and keys[slot] >= 0:
            slot = slot + 1 & 2047
        product *= counts[slot] + cell
        keys[slot] = key
        counts[slot] += 1
        if not 1e-200 < product < 1e200:
            total, product = total + math.log(product), 1.0
    if len(known) > 2_000_000:
        known.clear()
    known[nodes] = total + math.log(product)
    return known[nodes]


@numba.njit
def _below(parents, node):
    """The node and its descendants."""
    found, before = 1 << node, 0
    while found != before:
        before = found
        for other in range(len(parents)):
            if parents[other] & found:
                found |= 1 << other
    return found


@numba.njit
def _redraw(parents, node):
    """Propose a whole parent set, sparse or dense, and return the log Hastings ratio.

    On many nodes BDeu gives real mass to huge parent sets, which single edges can't reach.
    """
    banned, old = _below(parents, node), parents[node]
    chance = 0.5 if np.random.random() < 0.1 else SPARSE
    new, dense, sparse_old, sparse_new = 0, 0.1, 0.9, 0.9
    for other in range(len(parents)):
        if not banned >> other & 1:
            new |= (np.random.random() < chance) << other
            dense *= 0.5
            sparse_old *= SPARSE if old >> other & 1 else 1 - SPARSE
            sparse_new *= SPARSE if new >> other & 1 else 1 - SPARSE
    parents[node] = new
    return math.log((dense + sparse_old) / (dense + sparse_new))


@numba.njit
def _edit(parents, a, b):
    """A symmetric proposal that changes the parents of a and b only. False if there is none."""
    kind, forward = np.random.random(), parents[b] >> a & 1
    if kind < 0.3:  # add or remove a -> b
        parents[b] ^= 1 << a
    elif not forward:
        return False
    elif kind < 0.5:  # move the edge's tail
        other = np.random.randint(len(parents))
        if other == b or parents[b] >> other & 1:
            return False
        parents[b] ^= 1 << a | 1 << other
    else:  # reverse it, perhaps toggling other parents of either end too
        parents[b] ^= 1 << a
        parents[a] |= 1 << b
        either = parents[a] | parents[b]
        for other in range(len(parents) if kind < 0.8 else 0):
            if other != a and other != b and either >> other & 1:
                ends = np.random.randint(1, 4)
                parents[a] = parents[a] & ~(1 << other) | (ends & 1) << other
                parents[b] = parents[b] & ~(1 << other) | (ends >> 1) << other
    return not (parents[a] & _below(parents, a) or parents[b] & _below(parents, b))


@numba.njit
def _chain(rows, n, steps, seed):
    np.random.seed(seed)
    known = {-1: 0.0}
    parents, sums, draws = np.zeros(n, np.int64), np.zeros((n, n)), 0
    scores = np.array([_joint(rows, 1 << v, known) - _joint(rows, 0, known) for v in range(n)])
    for step in range(-steps // 5, steps):
        a = np.random.randint(n)
        b = (a + np.random.randint(1, n)) % n
        old_a, old_b, log_ratio, valid = parents[a], parents[b], 0.0, True
        if np.random.random() < 0.05:
            log_ratio = _redraw(parents, b)
        else:
            valid = _edit(parents, a, b)
        if valid:
            new_a = scores[a]
            if parents[a] != old_a:
                new_a = _joint(rows, parents[a] | 1 << a, known) - _joint(rows, parents[a], known)
            new_b = _joint(rows, parents[b] | 1 << b, known) - _joint(rows, parents[b], known)
            log_ratio += new_a + new_b - scores[a] - scores[b]
            valid = math.log(np.random.random()) < log_ratio
            if valid:
                scores[a], scores[b] = new_a, new_b
        if not valid:
            parents[a], parents[b] = old_a, old_b
        if step >= 0 and step % 500 == 0:
            draws += 1
            for parent in range(n):
                sums[parent] += parents >> parent & 1
    return sums / draws
