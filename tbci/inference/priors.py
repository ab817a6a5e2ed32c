"""Draws from a joint's priors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tbci.inference.joint import Joint, joint_of
from tbci.model import ops
from tbci.model.distributions import Distribution, Finite
from tbci.model.graphs import strong_components
from tbci.model.ops import sub
from tbci.model.terms import (
    Array,
    Expr,
    Term,
    Var,
    evaluate,
    variables,
)

_SMALLEST = 2.0**-53
_NOISE = Var("noise", None, ops.UNIT)


def drawable(joint: Joint) -> Joint:
    """The same total, with each prior normalised and listed after those that it depends on."""
    priors, factors = dict[Var, Distribution](), list(joint.factors)

    def parents(var: Var) -> list[Var]:
        return [other for other in variables(joint.priors[var].params) if other in joint.priors]

    for group in strong_components(joint.priors, parents):
        for var in group:
            prior = priors[var] = joint.priors[var]
            if var.size and group[1:]:
                factors.append(prior.log_prob(var))
                prior = Finite(*[0.0] * var.size)
            if var.size and not any(isinstance(log_p, Term) for log_p in prior.params):
                factors.append(log_total := ops.log_add(*prior.params))
                priors[var] = Finite(*[sub(log_p, log_total) for log_p in prior.params])
    return Joint(priors, factors)


def draw_value(prior: Distribution, known: dict[Term, Any], noise: Array) -> Array:
    if not isinstance(prior, Finite):
        value = evaluate(prior.quantile(_NOISE), {**_leaves_of(prior, known), _NOISE: noise})
        return np.asarray(value + np.zeros(noise.shape))
    value, reached = np.zeros(noise.shape), 0.0
    for log_p in prior.params[:-1]:
        reached = reached + np.exp(evaluate(log_p, known))
        value += reached < noise
    return value


def _leaves_of(prior: Distribution, known: dict[Term, Any]) -> dict[Term, Any]:
    return {var: known[var] for var in variables(prior.params)}


def draw_forward(
    priors: Mapping[Var, Distribution], known: dict[Term, Any], shape: Any, rng: np.random.Generator
) -> None:
    """Adds a draw of each variable to those known."""
    for var, prior in priors.items():
        known[var] = draw_value(prior, known, uniforms(rng, shape))


def uniforms(random: np.random.Generator, shape: int | tuple[int, ...]) -> Array:
    """Never 0, whose quantile can be infinite or impossible."""
    return np.maximum(random.random(shape), _SMALLEST)


def drawn(exprs: Sequence[Expr], given: dict[Term, Any], count: int, seed: int) -> list[Array]:
    """`count` joint draws of some terms, where `given` holds the values of some variables.

    A draw is NaN where its prior's bounds are the wrong way round.
    """
    values, random = dict(given), np.random.default_rng(seed)
    for var, prior in joint_of(exprs, values.__contains__).priors.items():
        draw_forward({var: prior}, values, count, random)
        low, high = (evaluate(end, values) for end in prior.support())
        values[var] = np.where(low <= high, values[var], np.nan)
    return [np.zeros(count) + evaluate(expr, values) for expr in exprs]
