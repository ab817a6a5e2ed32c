"""How well some predictions fit people's ratings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tbci.workbench import Array, finite, statistics


class Score(NamedTuple):
    group: str | None
    """None for all the groups together."""
    n: int
    k: int
    """How many params were fitted, with the link's and without the noise's."""
    r: float | None
    rho: float | None
    rmse: float
    sse: float
    log_likelihood: float
    """Of normal errors, whose standard deviation is fitted to each group."""
    bic: float
    cv_rmse: float | None


def score(group: str | None, k: int, people: Array, fitted: Array, held_out: Array | None) -> Score:
    n, sse = len(people), float(((fitted - people) ** 2).sum())
    r, rho, rmse = map(float, statistics(fitted, people))
    logs = -n / 2 * (math.log(2 * math.pi * sse / n) + 1) if sse > 0 else math.inf
    crossed = None if held_out is None else finite(np.sqrt(((held_out - people) ** 2).mean()))
    bic = (k + 1) * math.log(n) - 2 * logs
    return Score(group, n, k, finite(r), finite(rho), rmse, sse, logs, bic, crossed)


def pooled(parts: Sequence[Score], people: Array, fitted: Array, held_out: Array) -> Score:
    """Of separate fits to each group, taken as one model."""
    return score(None, sum(part.k for part in parts), people, fitted, held_out)._replace(
        log_likelihood=sum(part.log_likelihood for part in parts),
        bic=sum(part.bic for part in parts),
    )
