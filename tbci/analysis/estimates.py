"""Intervals for one group's estimates, and whether its ratings identify them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tbci.analysis.objective import Ending, Objective
from tbci.analysis.squares import Found
from tbci.workbench import Array

_Ends = tuple[float | None, float | None]

LEVEL = 0.95
_NO_EFFECT = 1e-7
"""A slope over a whole range, as a share of the ratings' size."""
_DEPENDENT = 1e-4
"""A singular value of the unit slopes that finite differences can't tell from 0."""
_AS_GOOD = 1e-6


class Estimate(NamedTuple):
    group: str | None
    param: str
    estimate: float
    low: float | None
    high: float | None
    """The ends of a 95% interval, which are None if the param isn't identified."""
    identified: bool
    range_low: float | None
    range_high: float | None


def estimates(
    group: str | None, objective: Objective, searches: Found, ending: Ending, people: Array
) -> Iterator[tuple[Estimate, str]]:
    """Each with the reason why it isn't identified, if it isn't. `searches` are best first."""
    from scipy.special import stdtrit

    searched, slopes = objective.searched, ending.slopes
    names, centres = [free.name for free in searched], searches.places[0].tolist()
    if objective.link != "none":
        power = searched[-1].value(centres[-1]) if objective.link == "power" else 1.0
        bent = np.sign(ending.answers) * np.abs(ending.answers) ** power
        slopes = np.column_stack([slopes, np.ones(len(people)), bent])
        names, centres = [*names, "link intercept", "link slope"], centres + ending.links.tolist()
    size = float(np.linalg.norm(people)) or 1.0
    idle = np.linalg.norm(slopes, axis=0) <= _NO_EFFECT * size * (
        np.arange(len(names)) < len(searched)
    )
    variances, tied, rank = _variances(slopes * ~idle)
    spare = len(people) - rank
    halves = stdtrit(max(spare, 1), (1 + LEVEL) / 2) * np.sqrt(
        variances * searches.costs[0] / max(spare, 1)
    )
    rivals = searches.places[searches.costs <= searches.costs[0] * (1 + _AS_GOOD) + 1e-14 * size**2]
    for place, (name, centre, half) in enumerate(zip(names, centres, halves.tolist(), strict=True)):
        free = searched[place] if place < len(searched) else None
        why = ""
        if idle[place]:
            why = "it has no effect on the rated answers, near the best fit"
        elif tied[place]:
            why = "other params can make up for a change in it"
        elif spare < 1:
            why = "there are no more ratings than params"
        elif free and centre - half <= 0 and centre + half >= 1:
            why = "its interval is its whole range"
        elif free and (np.abs(rivals[:, place] - centre) > max(half, 0.01)).any():
            why = "quite different values fit equally well"
        value, low, high = map(
            free.shown if free else float, (centre, centre - half, centre + half)
        )
        interval: _Ends = (None, None) if why else (low, high)
        ends: _Ends = (free.low, free.high) if free else (None, None)
        yield Estimate(group, name, value, *interval, not why, *ends), why


def _variances(slopes: Array) -> tuple[Array, Array, int]:
    """For unit noise; which params are in a combination that changes nothing; and the rank."""
    lengths = np.linalg.norm(slopes, axis=0)
    lengths[lengths == 0] = 1.0
    unit = slopes / lengths
    squares, directions = np.linalg.eigh(unit.T @ unit)
    real = squares > _DEPENDENT**2
    variances = (directions[:, real] ** 2 / squares[real]).sum(1) / lengths**2
    return variances, (directions[:, ~real] ** 2).sum(1) > _DEPENDENT, int(real.sum())
