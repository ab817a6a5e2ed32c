"""Draws variables from their priors, each after those that its prior depends on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tbci.inference.joint import joint_of
from tbci.model.terms import Array, Expr, Leaf, Term, evaluate

_SMALLEST = 2.0**-53


def uniforms(random: np.random.Generator, shape: int | tuple[int, ...]) -> Array:
    """Never 0, whose quantile can be infinite or impossible."""
    return np.maximum(random.random(shape), _SMALLEST)


def drawn(exprs: Sequence[Expr], given: dict[Term, Any], count: int, seed: int) -> list[Array]:
    """`count` joint draws of some terms, where `given` holds the values of some variables.

    A draw is NaN where its prior's bounds are the wrong way round.
    """
    values, random = dict(given), np.random.default_rng(seed)
    for var, prior in joint_of(exprs, values.__contains__).priors.items():
        noise = Leaf("noise", None, (0.0, 1.0))
        values[noise] = uniforms(random, count)
        low, high = (evaluate(end, values) for end in prior.support())
        values[var] = np.where(low <= high, evaluate(prior.quantile(noise), values), np.nan)
    return [np.zeros(count) + evaluate(expr, values) for expr in exprs]
