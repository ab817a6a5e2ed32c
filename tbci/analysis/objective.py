"""The gap between a theory and people's ratings, as a function of the free params."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from tbci.analysis.ranges import Range
from tbci.analysis.squares import Found, minimise, nudged
from tbci.workbench import Array, Varied

Link: TypeAlias = Literal["none", "linear", "power"]

EXPONENT = Range("link exponent", 0.05, 20.0)


class Ratings(NamedTuple):
    """An entry for each answer of each condition."""

    people: Array
    """NaN where there is no rating to fit."""
    conditions: Array
    groups: Array
    """Of each condition."""
    folds: Array


class Ending(NamedTuple):
    """What the best places give, with an entry for each rating."""

    answers: Array
    fitted: Array
    held_out: Array
    """From the fit to the other folds."""
    slopes: Array
    """Of `fitted`, by rating and searched param."""
    links: Array
    """The intercept and the slope, by group."""


class Objective(NamedTuple):
    """The searched params are the free ones, and last any exponent of the link."""

    varied: Varied
    ranges: list[Range]
    link: Link
    ratings: Ratings
    step: float
    """For finite differences."""
    folds: int

    @property
    def searched(self) -> list[Range]:
        return [*self.ranges, *[EXPONENT] * (self.link == "power")]

    def search(self, job: tuple[Array, Array]) -> Found:
        """From some starts, for some groups."""
        groups, starts = job
        part = _Part(self, groups)
        with np.errstate(all="ignore"):
            return part.minimise(starts, np.ones(len(part.people)))

    def finish(self, job: tuple[Array, Array]) -> Ending:
        groups, best = job
        part = _Part(self, groups)
        with np.errstate(all="ignore"):
            points, moves = nudged(best, self.step)
            answers = part.answers(points)
            bent = part.bent(answers, points)
            links = part.line(bent[0], np.ones(len(part.people)))
            fitted = part.on_scale(bent, links)
            slopes = (fitted[1:] - fitted[0]).T / moves[part.owners]
            return Ending(answers[0], fitted[0], part.held_out(best), slopes, np.stack(links, -1))


class _Part:
    """The ratings of some groups, which are numbered afresh."""

    def __init__(self, whole: Objective, groups: Array) -> None:
        self._whole, ratings = whole, whole.ratings
        self._conditions = np.flatnonzero(np.isin(ratings.groups, groups))
        self._group_of = np.searchsorted(groups, ratings.groups[self._conditions])
        own = np.isin(ratings.conditions, self._conditions)
        self._rated = ~np.isnan(ratings.people[own])
        self.people, self._folds = ratings.people[own][self._rated], ratings.folds[own][self._rated]
        self.owners = np.searchsorted(groups, ratings.groups[ratings.conditions[own][self._rated]])
        self._members = np.equal.outer(self.owners, np.arange(len(groups))).astype(float)

    def answers(self, places: Array) -> Array:
        draws = int(np.prod(places.shape[:-2]))
        flat = places.reshape(draws, *places.shape[-2:])[:, self._group_of]
        values = np.empty((*flat.shape[:2], len(self._whole.ranges)))
        for column, free in enumerate(self._whole.ranges):
            values[..., column] = free.value(flat[..., column])
        found = self._whole.varied.at(values, self._conditions).values[:, self._rated]
        return found.reshape(*places.shape[:-2], -1)

    def bent(self, answers: Array, places: Array) -> Array:
        if self._whole.link != "power":
            return answers
        exponents = EXPONENT.value(places[..., -1])[..., self.owners]
        return np.asarray(np.sign(answers) * np.abs(answers) ** exponents)

    def line(self, bent: Array, weights: Array) -> tuple[Array, Array]:
        """Each group's best intercept and slope. A falling line would reward a wrong theory."""
        members, owners = self._members, self.owners
        if self._whole.link == "none":
            return np.zeros(members.shape[1]), np.ones(members.shape[1])
        x = np.where(np.isfinite(bent), bent, 0.0)
        x_mean, y_mean = ((weights * v) @ members / (weights @ members) for v in (x, self.people))
        x = x - x_mean[..., owners]
        spread = (weights * x * x) @ members
        slope = (weights * x * self.people) @ members / spread
        slope = np.where(spread > (1e-9 * x_mean) ** 2, np.maximum(slope, 0.0), 0.0)
        return y_mean - slope * x_mean, slope

    def on_scale(self, bent: Array, line: tuple[Array, Array]) -> Array:
        return np.asarray(line[0][..., self.owners] + line[1][..., self.owners] * bent)

    def predicted(self, places: Array, weights: Array) -> Array:
        bent = self.bent(self.answers(places), places)
        return self.on_scale(bent, self.line(bent, weights))

    def minimise(self, starts: Array, weights: Array) -> Found:
        def residuals(places: Array) -> Array:
            return np.asarray((self.predicted(places, weights) - self.people) * weights)

        return minimise(residuals, self.owners, starts, self._whole.step)

    def held_out(self, best: Array) -> Array:
        folds = min(self._whole.folds, self._folds.max() + 1)
        if not folds:
            return np.full(len(self.people), np.nan)
        kept = np.not_equal.outer(np.arange(folds), self._folds).astype(float)
        places = self.minimise(np.broadcast_to(best, (folds, *best.shape)), kept).places
        found = self.predicted(places, kept)[self._folds, np.arange(len(self.people))]
        return np.where(self._members.sum(0)[self.owners] > 1, found, np.nan)
