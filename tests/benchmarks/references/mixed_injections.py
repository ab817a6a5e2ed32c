"""Spike-and-slab Metropolis for each gene's edges and strengths."""

import numba
import numpy as np

from .replicates import pool


def metropolis(data, sweeps=200_000, chains=8):
    present = np.array([[1, *mouse] for mouse in data["x"]])  # cause 0 is the background
    genes, odds = np.array(data["genes"]), data["prior"] / (1 - data["prior"])
    runs = [
        [_chain(present, y, odds, sweeps, chain * len(genes) + g) for g, y in enumerate(genes)]
        for chain in range(chains)
    ]
    return pool(np.reshape(runs, (chains, -1)))


@numba.njit
def _chain(present, expressed, odds, sweeps, seed):
    np.random.seed(seed)
    causes = present.shape[1]
    fails = np.ones(causes)  # one minus the strength, so 1 means no edge
    fails[0] = 0.5
    off, linked = np.full(len(expressed), 0.5), np.zeros(causes)
    hits = [np.flatnonzero(present[:, c] * expressed) for c in range(causes)]
    misses = [(present[:, c] * (1 - expressed)).sum() for c in range(causes)]
    for sweep in range(-sweeps // 10, sweeps):
        for c in range(causes):
            new, ratio = _propose(fails[c], c > 0, odds)
            if ratio > 0:
                scale = new / fails[c]
                ratio *= scale ** misses[c]
                for mouse in hits[c]:
                    ratio *= (1 - off[mouse] * scale) / (1 - off[mouse])
                if np.random.random() < ratio:
                    fails[c] = new
                    for mouse in hits[c]:
                        off[mouse] *= scale
            linked[c] += sweep >= 0 and fails[c] < 1
    return linked[1:] / sweeps


@numba.njit
def _propose(fails, optional, odds):
    """A new value, and its acceptance ratio apart from the likelihood."""
    if optional and np.random.random() < 0.7:
        return (np.random.random(), odds) if fails == 1 else (1.0, 1 / odds)
    new = fails * np.exp(0.3 * np.random.randn())
    return new, new / fails if max(new, fails) < 1 else 0.0
