"""Least squares within bounds, for many problems at once.

Every start of every group takes its step together, with the points for its finite differences,
so that one step is one solve of the model. scipy's optimisers ask for one point at a time.
Arrays of places are by start, group and param.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tbci import progress
from tbci.workbench import Array

_MOST_STEPS = 150
_LONGEST_STEP = 0.25
_SHORTEST_STEP = 1e-8
_ROUNDING = 1e-12
"""A step that promises a smaller share of the cost is following noise."""
_LEAST_GAIN = 1e-9
_LEAST_CURVATURE = 0.2
"""Of the last one, along a step. Where the cost is concave, steps then lengthen (Powell, 1978)."""
_GOOD_GAIN = 0.2
"""A step that removes less of the cost shows residuals too large for Gauss-Newton to be quick."""


class Found(NamedTuple):
    places: Array
    costs: Array
    """Sums of squares: infinite where some answer is undefined."""
    settled: Array


class Linear(NamedTuple):
    costs: Array
    gradients: Array
    curvatures: Array


def nudged(places: Array, step: float) -> tuple[Array, Array]:
    """The places, then a copy with each param moved inwards; and each param's move."""
    moves = np.where(places > 0.5, -step, step)
    size = places.shape[-1]
    picks = np.eye(size + 1, size, -1).reshape(size + 1, *[1] * (places.ndim - 1), size)
    return places + picks * moves, moves


def minimise(
    residuals: Callable[[Array], Array], owners: Array, starts: Array, step: float
) -> Found:
    """Levenberg-Marquardt. `owners` holds each residual's group."""
    members = np.equal.outer(owners, np.arange(starts.shape[1])).astype(float)

    def linearised(places: Array) -> Linear:
        points, moves = nudged(places, step)
        found = residuals(points)
        broken = (~np.isfinite(found)).any(0) @ members > 0
        found = np.where(np.isfinite(found), found, 0.0)
        slopes = (found[1:] - found[0]) / np.moveaxis(moves[:, owners], -1, 0)
        return Linear(
            np.where(broken, np.inf, found[0] ** 2 @ members),
            np.moveaxis((slopes * found[0]) @ members, 0, -1),
            np.moveaxis((slopes[:, None] * slopes) @ members, (0, 1), (-2, -1)),
        )

    places, here = starts, linearised(starts)
    damping = np.full(here.costs.shape, 0.01)
    reach = np.full(here.costs.shape, _LONGEST_STEP)
    settled = ~np.isfinite(here.costs) | (not starts.shape[-1])
    with progress.task("Searching", settled.size) as advance:
        for _ in range(_MOST_STEPS if starts.shape[-1] else 0):
            before, tried = settled.sum(), _stepped(places, here, damping, reach)
            length = np.abs(tried - places).max(-1)
            promised = 2 * np.abs((here.gradients * (tried - places)).sum(-1))
            settled |= (length < max(_SHORTEST_STEP, step / 100)) | (
                promised < _ROUNDING * here.costs
            )
            if settled.all():
                break
            tried = np.where(settled[..., None], places, tried)
            there = _with_secant(here, linearised(tried), tried - places)
            better = (there.costs < here.costs) & ~settled
            settled |= better & (there.costs > here.costs * (1 - _LEAST_GAIN)) & (damping < 1)
            places = np.where(better[..., None], tried, places)
            here = Linear(*[_chosen(better, *pair) for pair in zip(there, here, strict=True)])
            damping = np.clip(damping * np.where(better, 0.2, 8.0), 1e-12, 1e12)
            reach = np.where(better, np.minimum(4 * reach, _LONGEST_STEP), length / 4)
            advance(settled.sum() - before)
    return Found(places, here.costs, settled)


def _with_secant(here: Linear, there: Linear, move: Array) -> Linear:
    """After a poor gain, the curvature is a BFGS update of the last one (Fletcher and Xu, 1987)."""

    def along(vector: Array) -> Array:
        return np.asarray((vector * move).sum(-1, keepdims=True))

    def projection(vector: Array) -> Array:
        return np.asarray(vector[..., None] * (vector / along(vector))[..., None, :])

    expected = np.einsum("...ij,...j->...i", here.curvatures, move)
    change = there.gradients - here.gradients
    shortfall = 1 - along(change) / along(expected)
    change = expected + (change - expected) / np.maximum(shortfall / (1 - _LEAST_CURVATURE), 1.0)
    updated = here.curvatures - projection(expected) + projection(change)
    is_used = (there.costs > (1 - _GOOD_GAIN) * here.costs) & np.isfinite(updated).all((-2, -1))
    return there._replace(curvatures=_chosen(is_used, updated, there.curvatures))


def _chosen(test: Array, then: Array, otherwise: Array) -> Array:
    return np.where(test.reshape(test.shape + (1,) * (then.ndim - test.ndim)), then, otherwise)


def _stepped(places: Array, here: Linear, damping: Array, reach: Array) -> Array:
    _, gradients, curvatures = here
    free = ~(((places <= 0) & (gradients > 0)) | ((places >= 1) & (gradients < 0)))
    curvatures = curvatures * free[..., None] * free[..., None, :]
    size = np.trace(curvatures, axis1=-2, axis2=-1) + 1e-200
    damped = curvatures / size[..., None, None] + damping[..., None, None] * np.eye(free.shape[-1])
    moves = np.linalg.solve(damped, (-gradients * free / size[..., None])[..., None])[..., 0]
    moves /= np.maximum(np.abs(moves).max(-1) / (reach + 1e-300), 1.0)[..., None]
    return np.asarray(np.clip(places + moves, 0.0, 1.0))
