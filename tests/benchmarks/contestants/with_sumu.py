"""sumu's exact O(3^n) programme over all DAGs, in C++."""

import numpy as np
import sumu
from scipy.special import gammaln


def dags(data):
    n = data["n"]
    # Indexed by child, then by a mask over the other nodes.
    log_p = np.asarray(sumu.aps(_bdeu_scores(data), as_dict=False, normalize=False))
    p = np.exp(log_p - log_p.max(axis=1, keepdims=True))
    return [
        p[b].reshape(-1, 2, 2 ** (a - (a > b)))[:, 1].sum() / p[b].sum()
        for a in range(n)
        for b in range(n)
        if a != b
    ]


def _bdeu_scores(data):
    """Done here because the batch scorer of sumu 0.1.2 raises TypeError."""
    n = data["n"]
    rows, masks = np.array(data["rows"]) @ (1 << np.arange(n)), np.arange(2**n)
    joint = np.empty(2**n)
    for mask in masks:
        cell = 0.5 ** int(mask).bit_count()
        counts = np.unique(rows & mask, return_counts=True)[1]
        joint[mask] = (gammaln(counts + cell) - gammaln(cell)).sum()
    return np.array([(joint[masks | 1 << v] - joint)[masks >> v & 1 == 0] for v in range(n)])
