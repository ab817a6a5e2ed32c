"""Rules for integrating over [0, 1]: exact ones for polynomials, and ones that adapt."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from tbci.model.terms import Array

_PANEL_NODES = 16
_TOLERANCE = 2e-11
_NARROWEST = 1e-14
_MOST_UNRESOLVED = 1e-5
_HALVINGS_A_BAND = 12


class Rule(NamedTuple):
    nodes: Array
    log_weights: Array


@lru_cache(maxsize=512)
def gauss_rule(size: int, a: float = 1.0, b: float = 1.0) -> Rule:
    """Gives the mean under beta(a, b) of any polynomial of degree below 2 × size (Golub-Welsch)."""
    k = np.arange(1.0, size)
    s = 2 * k + a + b - 2
    centres = np.concatenate([[a / (a + b)], 0.5 + (a - b) * (a + b - 2) / (2 * s * (s + 2))])
    last = np.where(k > 1, (k + a + b - 2) / np.where(k > 1, s - 1, 1), 1)
    links = np.sqrt(k * (k + a - 1) * (k + b - 1) * last / (s * s * (s + 1)))
    nodes = np.linalg.eigvalsh(np.diag(centres) + np.diag(links, -1))
    # Eigenvectors would lose the tiny weights in the tails; the recurrence keeps them.
    before, current, squares, log_scale = (
        np.zeros(size),
        np.ones(size),
        np.ones(size),
        np.zeros(size),
    )
    for n in range(size - 1):
        before, current = (
            current,
            ((nodes - centres[n]) * current - links[n - 1] * before) / links[n],
        )
        squares += current * current
        if n % 16 == 15:
            root = np.sqrt(squares)
            before, current, squares = before / root, current / root, np.ones(size)
            log_scale += 2 * np.log(root)
    return Rule(nodes.clip(1e-300, 1 - 2**-53), -log_scale - np.log(squares))


@cache
def _panel_transforms() -> tuple[Array, Array]:
    """From a panel's masses: its two highest Legendre coefficients, and its density at each end."""
    x = 2 * gauss_rule(_PANEL_NODES).nodes - 1
    values = [np.ones(len(x)), x]
    for n in range(1, _PANEL_NODES - 1):
        values.append(((2 * n + 1) * x * values[n] - n * values[n - 1]) / (n + 1))
    orders = np.arange(_PANEL_NODES)
    coefficients = (2 * orders[:, None] + 1) * np.array(values)
    return coefficients[-2:], np.array([(-1.0) ** orders, np.ones(_PANEL_NODES)]) @ coefficients


class Panels(NamedTuple):
    """A Gauss rule on each of some intervals, which are halved until the posterior is resolved."""

    edges: Array

    def rule(self) -> Rule:
        nodes, log_weights = gauss_rule(_PANEL_NODES)
        starts, widths = self.edges[:-1, None], np.diff(self.edges)[:, None]
        return Rule((starts + widths * nodes).ravel(), (np.log(widths) + log_weights).ravel())

    def halved(self, which: Array | slice = slice(None)) -> Panels:
        middles = (self.edges[:-1] + self.edges[1:]) / 2
        return Panels(np.sort(np.concatenate([self.edges, middles[which]])))

    def refined(self, log_masses: Array, noise: float) -> Panels | None:
        """Finer panels, or None if these will do. The posterior is by node and case.

        `noise` is the rounding error in its logs, which no refinement can get below.
        """
        widths = np.diff(self.edges)[:, None]
        masses = np.exp(log_masses).reshape(len(widths), _PANEL_NODES, -1)
        to_tail, to_ends = _panel_transforms()
        # The rule is exact to twice the degree of these coefficients, hence the extra factor.
        tail = np.abs(to_tail @ masses).sum(1)
        error = tail * np.sqrt(np.minimum(tail / np.maximum(masses.sum(1), 1e-300), 1))
        # Mass can hide between a panel's edge and its first node, where its neighbour would see it.
        ends = to_ends @ masses / widths[:, None]
        doubt = tail / widths
        step = np.abs(ends[1:, 0] - ends[:-1, 1]) - 10 * (doubt[1:] + doubt[:-1])
        error[1:] = np.maximum(error[1:], step * widths[1:] / 200)
        error[:-1] = np.maximum(error[:-1], step * widths[:-1] / 200)
        split = (error > max(_TOLERANCE, 30 * noise**1.5)).any(1) | self._may_hide_peak(log_masses)
        split &= widths[:, 0] > _NARROWEST
        return self.halved(split) if split.any() else None

    def poles(self, log_masses: Array) -> tuple[Array, Array]:
        """By case: whether the narrowest panels hold much mass, and whether it has no limit.

        Next to a pole, panels halve, and a finite integral leaves less in each than in the last.
        A peak that is merely sharp leaves nothing at all in remote ones.
        """
        widths = np.diff(self.edges)
        masses = np.exp(log_masses).reshape(len(widths), _PANEL_NODES, -1).sum(1)
        bands = np.floor(np.log2(widths / _NARROWEST) / _HALVINGS_A_BAND)
        narrowest, near, far, remote = (masses[bands == band].sum(0) for band in (-1, 0, 1, 2))
        unresolved = narrowest > _MOST_UNRESOLVED
        return unresolved, unresolved & (near + narrowest > 0.8 * far) & (remote > 0)

    def _may_hide_peak(self, log_masses: Array) -> Array:
        """A node that stands far above both neighbours may be on the side of a much higher peak."""
        padded = np.pad(log_masses, ((1, 1), (0, 0)), mode="reflect")
        drops = log_masses - padded[:-2], log_masses - padded[2:]
        steepest = np.maximum(*drops)
        peak = (np.minimum(*drops) >= 0) & (steepest > 8) & np.isfinite(steepest)
        peak &= log_masses + steepest > -30
        hidden: Array = peak.any(1).reshape(-1, _PANEL_NODES).any(1)
        return hidden
