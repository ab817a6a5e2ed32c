"""What a sampler returns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tbci.model.terms import Array, Var

REPLICATES = 16
_WIDENING = 1.12
MOST_STORED = 20_000_000
"""Values in one set of draws. A long run is thinned to fit."""


class Draws(NamedTuple):
    """Equally weighted draws from independent runs. Each array's first axis is the run."""

    values: dict[Var, Array]
    """Of every variable, by run and draw."""
    chances: dict[Var, Array]
    """Of being 1, by run, for variables with two values: from every step, stored or not."""
    log_totals: Array
    """Minus infinity where a run found nothing possible."""
    work: float
    """Roughly how many nanoseconds it took, counted in steps so that it repeats."""


def leaving_one_out(log_means: Array) -> Array:
    """From each run's estimate of a mean: the log of their mean, then of it without each run."""
    top = log_means.max()
    if not np.isfinite(top):
        return np.full((len(log_means) + 1, 1), top)
    means = np.exp(log_means - top)
    others = (1 - np.eye(len(means))) @ means / (len(means) - 1)
    return np.asarray(np.log(np.append(means.mean(), others)) + top)[:, None]


def standard_error(rows: Array) -> Array:
    """The jackknife's, of the first row, from the rest.

    It is widened, since it comes from few runs and since sampling stops when it looks small.
    """
    runs = len(rows) - 1
    return np.asarray(_WIDENING * np.sqrt(runs - 1) * np.std(rows[1:], axis=0))


class Unconverged(Exception):
    """The sampler never reached the posterior."""
