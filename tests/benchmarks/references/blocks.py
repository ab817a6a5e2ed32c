"""Which blocks are blickets?"""

import itertools
import math

from ..contestants import with_numpy
from .replicates import pool


def enumerated(data):
    weights = {}
    for blicket in itertools.product([0, 1], repeat=data["n"]):
        weight = math.prod(data["prior"] if b else 1 - data["prior"] for b in blicket)
        for placed, active in data["trials"]:
            off = (1 - data["w0"]) * (1 - data["w"]) ** sum(blicket[block] for block in placed)
            weight *= 1 - off if active else off
        weights[blicket] = weight
    total = sum(weights.values())
    return [sum(w for b, w in weights.items() if b[block]) / total for block in range(data["n"])]


def gibbs(data):
    """Twelve times the timed script's work, on other seeds."""
    return pool([with_numpy.blocks(data, sweeps=3000, seed=seed) for seed in range(1, 5)])
