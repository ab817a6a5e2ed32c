"""Finds maxima by Newton's method, for many problems at once. Bounds lie at whole numbers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tbci import mistakes
from tbci.model.terms import (
    Array,
)

_MOST_STEPS = 200
_ROUNDING = 1e-13
_LONGEST = 100.0
"""Of a step, next to the place that it starts from. Far out, the curvature may be nothing."""
_ENDLESS = 1e30
_STILL_RISING = 1e-3
_STEP_LENGTHS = np.array([0, 3, 1, 30, 1e3, 0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-4, 1e-6, 1e-8])


def _newton_step(slope: Array, curve: Array, bend: Array) -> Array:
    """Always uphill. Each axis is scaled by its own curvature, since units differ widely."""
    scale = bend**-0.5
    sizes, directions = np.linalg.eigh(curve * scale[..., None] * scale[..., None, :])
    along = np.einsum("...ij,...i->...j", directions, slope * scale)
    along /= np.maximum(np.abs(sizes), 1e-9)
    return np.asarray(scale * np.einsum("...ij,...j->...i", directions, along))


def _derivatives(height: Callable[[Array], Array], z: Array, h: Array) -> tuple[Array, Array]:
    """The slope and the curvature, by finite differences."""
    size = z.shape[-1]
    steps = np.eye(size).reshape(size, *[1] * (z.ndim - 1), size) * h
    near, far = (height(z + n * steps) - height(z - n * steps) for n in (1, 2))
    slope = np.moveaxis(8 * near - far, 0, -1) / (12 * h)
    corners = [
        [height(z + a * step + b * steps) * (a * b) for a in (1, -1) for b in (1, -1)]
        for step in steps
    ]
    curve = np.moveaxis(np.sum(corners, 1), (0, 1), (-2, -1)) / (4 * h[..., None] * h[..., None, :])
    return np.where(np.isfinite(slope), slope, 0.0), np.where(np.isfinite(curve), curve, 0.0)


def climb(height: Callable[[Array], Array], z: Array) -> Array:
    """Newton's method from many starts at once. The last axis is z's own."""
    level, longest = height(z), np.full(z.shape, np.inf)
    for number in range(_MOST_STEPS):
        h = 1e-3 * np.clip(np.abs(z - np.round(z)), 1e-2, None) * np.maximum(np.abs(z), 1)
        h = np.clip(longest, 1e-6 * h, h)
        slope, curve = _derivatives(height, z, h)
        noise = _ROUNDING * (1 + np.abs(np.where(np.isfinite(level), level, 0.0)))[..., None]
        bend = np.abs(np.diagonal(curve, 0, -2, -1)) + noise / h**2
        longest = np.sqrt(np.sqrt(noise) / bend)  # over which the height is all but quadratic
        move = _newton_step(slope, curve, bend)
        move /= np.maximum((np.abs(move) / (_LONGEST * (1 + np.abs(z)))).max(-1, keepdims=True), 1)
        tried = np.clip(z + _STEP_LENGTHS.reshape(-1, *[1] * z.ndim) * move, -_ENDLESS, _ENDLESS)
        heights = height(tried)
        # Near the top, heights differ by less than rounding, while the slope still points the way.
        trusted = (np.abs(move).max(-1) < 1e-5) & (heights[2] > -np.inf)
        choice = np.where(trusted, 2, heights.argmax(0))[None]
        before, z = z, np.take_along_axis(tried, choice[..., None], 0)[0]
        level = np.take_along_axis(heights, choice, 0)[0]
        if number and (np.abs(z - before) < 1e-10 * np.maximum(np.abs(z), 1)).all():
            break
    is_best = level >= level.max(-1, keepdims=True) - _STILL_RISING
    is_rising = ((slope * move).sum(-1) > _STILL_RISING) & ~trusted
    if (is_rising | ~is_best).all(-1).any() or (np.abs(z[is_best]) >= _ENDLESS).any():
        raise mistakes.NO_BEST_FIT.at(None)
    return _onto_bounds(height, z)


def _onto_bounds(height: Callable[[Array], Array], z: Array) -> Array:
    """A maximum on a bound has to lie exactly on it."""
    for along in np.eye(z.shape[-1]):
        snapped = np.where(along * (np.abs(z - np.round(z)) < 2e-3), np.round(z), z)
        now = height(z)
        z = np.where((height(snapped) >= now - 1e-14 * np.abs(now))[..., None], snapped, z)
    return z
