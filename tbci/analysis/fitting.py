"""Fits a theory's params to people's ratings."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, get_args

import numpy as np

from tbci import jobs, mistakes
from tbci.analysis.estimates import Estimate, estimates
from tbci.analysis.objective import Ending, Link, Objective, Ratings
from tbci.analysis.options import one_or_many
from tbci.analysis.ranges import Free, own_place, ranges_of
from tbci.analysis.scores import Score, pooled, score
from tbci.analysis.squares import Found
from tbci.diagnostics import Diagnostic, listed
from tbci.formats.tidy import Columns, Tidy, columns_of
from tbci.theory import Method, Theory
from tbci.workbench import Array, Outline, Varied, finite

if TYPE_CHECKING:
    from concurrent.futures import Executor

_GROUPS_A_JOB = 25
_STARTS_A_JOB = 4
"""When the groups make only one job."""
_EXACT_STEP, _SAMPLED_STEP = 1e-6, 0.05


class Prediction(NamedTuple):
    group: str | None
    condition: str | None
    query: str
    bindings: dict[str, str | int]
    value: float
    """The theory's answer, at the estimates."""
    fitted: float
    """That, through the link."""
    held_out: float | None
    """The same, from the fit to the other folds."""
    rated: float


class Fit(Tidy):
    TABLES = ("estimates", "scores", "predictions")

    def __init__(
        self,
        estimates: Iterable[Estimate],
        scores: Iterable[Score],
        predictions: Iterable[Prediction],
        diagnostics: Iterable[Diagnostic],
    ) -> None:
        self.estimates = tuple(estimates)
        self.scores = tuple(scores)
        """By group, and last over all of them."""
        self.predictions = tuple(predictions)
        self.diagnostics = tuple(diagnostics)

    @property
    def score(self) -> Score:
        return self.scores[-1]

    def values(self, group: str | None = None) -> dict[str, float]:
        """One group's estimates, by param."""
        if group not in (groups := {each.group for each in self.estimates}) and groups:
            raise KeyError(f"the groups are {listed(sorted(map(repr, groups)))}")
        return {each.param: each.estimate for each in self.estimates if each.group == group}

    def _summary(self) -> Sequence[str]:
        return self.TABLES[:2]

    def _columns(self, table: str) -> Columns:
        kinds = {"estimates": Estimate, "scores": Score, "predictions": Prediction}
        return columns_of(getattr(self, table), kinds[table]._fields)  # type: ignore[attr-defined]


def fit(
    theory: Theory,
    free: Free = (),
    *,
    queries: Sequence[str] = (),
    per: str | Sequence[str] = (),
    link: Link = "none",
    starts: int = 8,
    folds: int = 5,
    method: Method = "auto",
    tolerance: float = 0.01,
    seed: int = 0,
    executor: Executor | None = None,
) -> Fit:
    """Finds the values of the `free` params that make the squared error from the ratings least.

    `free` is as in `["p", "s=0.1:10"]` or `{"p": None, "s": (0.1, 10)}`. `per` names `by` columns,
    or "condition" for the blocks, and each group that they make is fitted by itself.
    """
    if link not in get_args(Link) or starts < 1 or folds < 0 or folds == 1:
        raise ValueError("link is 'none', 'linear' or 'power'; starts is 1 or more; folds isn't 1")
    ranges = ranges_of(theory, free, queries)
    bench = theory.workbench(*queries, method=method, tolerance=tolerance, seed=seed)
    varied = bench.varying({r.name: (float(r.value(0)), float(r.value(1))) for r in ranges})
    random = np.random.default_rng(seed)
    points = _latin_square(starts, len(ranges) + (link == "power"), random)
    points[0] = [*[own_place(theory, r) for r in ranges], *[0.5] * (link == "power")]
    values = np.array([r.value(column) for r, column in zip(ranges, points.T, strict=False)])
    first = varied.at(values.reshape(len(ranges), starts).T)
    notes = list(varied.diagnostics)
    defined = np.asarray(np.isfinite(first.values).any(0))
    names, ratings = _ratings(varied, defined, per, folds, random, notes)
    sampled = bool(first.errors.any())
    notes += [mistakes.SAMPLED_FIT.about(None)] if sampled else []
    step = _SAMPLED_STEP if sampled else _EXACT_STEP
    objective = Objective(varied, ranges, link, ratings, step, folds)

    lots = np.array_split(np.arange(len(names)), math.ceil(len(names) / _GROUPS_A_JOB))
    searches = _searched(objective, lots, points if points.size else points[:1], executor)
    if not np.isfinite(searches.costs[0]).all():
        what = "at every start, some rated answer is undefined"
        raise mistakes.NO_RATINGS.at(None, what=what, hint="narrow the ranges, or add starts")
    endings = jobs.run(
        objective.finish, [(lot, searches.places[0, lot]) for lot in lots], executor, "Validating"
    )
    return _reported(objective, names, searches, _in_order(ratings, lots, endings), notes)


def _latin_square(count: int, size: int, random: np.random.Generator) -> Array:
    strata = random.permuted(np.tile(np.arange(count)[:, None], size), axis=0)
    return np.asarray((strata + random.uniform(0.25, 0.75, strata.shape)) / count)


def _group_name(condition: Outline, per: list[str]) -> str | None:
    labels = {key.strip().casefold(): text for key, text in condition.labels.items()}
    for column in per:
        if column.casefold() not in labels:
            raise mistakes.NO_SUCH_GROUP.at(None, name=column)
    parts = [(f"{column}=" if len(per) > 1 else "") + labels[column.casefold()] for column in per]
    return ", ".join(parts) or None


def _ratings(
    varied: Varied,
    defined: Array,
    per: str | Sequence[str],
    folds: int,
    random: np.random.Generator,
    notes: list[Diagnostic],
) -> tuple[list[str | None], Ratings]:
    """The names of the groups that have ratings, and those ratings."""
    people = np.array([slot.rated for own in varied.slots for slot in own], float)
    rated = ~np.isnan(people)
    if not (rated & defined).any():
        what = "every rated answer is undefined" if rated.any() else "no query is rated"
        hint = "`tbci query` says why" if rated.any() else "write `query ... rated 0.8`"
        raise mistakes.NO_RATINGS.at(None, what=what, hint=hint)
    if lost := int((rated & ~defined).sum()):
        why = "their answers are undefined or infinite"
        notes.append(mistakes.RATINGS_LEFT_OUT.about(None, count=lost, total=rated.sum(), why=why))
    conditions = np.repeat(np.arange(len(varied.slots)), [len(own) for own in varied.slots])
    numbers: dict[str | None, int] = {}
    groups = np.full(len(varied.slots), -1)
    for condition in np.unique(conditions[rated & defined]):
        name = _group_name(varied.conditions[condition], one_or_many(per))
        groups[condition] = numbers.setdefault(name, len(numbers))
    owners, fold_of = np.where(rated & defined, groups[conditions], -1), np.zeros(len(people), int)
    for group in range(len(numbers)):
        fold_of[owners == group] = random.permutation((owners == group).sum()) % max(folds, 1)
    return list(numbers), Ratings(np.where(defined, people, np.nan), conditions, groups, fold_of)


def _searched(
    objective: Objective, lots: list[Array], points: Array, executor: Executor | None
) -> Found:
    """The end of each start's search in each group, best first."""
    shares = np.array_split(points, math.ceil(len(points) / _STARTS_A_JOB) if len(lots) == 1 else 1)
    work = [(lot, np.repeat(share[:, None], len(lot), 1)) for lot in lots for share in shares]
    parts = jobs.run(objective.search, work, executor, "Fitting")
    places, costs, settled = (
        np.concatenate(each, 1 if len(lots) > 1 else 0) for each in zip(*parts, strict=True)
    )
    order = np.argsort(costs, 0, kind="stable"), np.arange(costs.shape[1])
    return Found(places[order], costs[order], settled[order])


def _in_order(ratings: Ratings, lots: list[Array], endings: list[Ending]) -> Ending:
    """One ending for all the groups, with the ratings in the order of their answers."""
    owners = ratings.groups[ratings.conditions[~np.isnan(ratings.people)]]
    order = np.argsort(np.concatenate([np.flatnonzero(np.isin(owners, lot)) for lot in lots]))
    *by_rating, links = map(np.concatenate, zip(*endings, strict=True))
    return Ending._make([*[each[order] for each in by_rating], links])


def _reported(
    objective: Objective,
    names: list[str | None],
    searches: Found,
    ending: Ending,
    notes: list[Diagnostic],
) -> Fit:
    ratings = objective.ratings
    used = np.flatnonzero(~np.isnan(ratings.people))
    people, owners = ratings.people[used], ratings.groups[ratings.conditions[used]]
    found: list[tuple[Estimate, str]] = []
    scores: list[Score] = []
    for group, name in enumerate(names):
        own = owners == group
        part = Ending._make([*[each[own] for each in ending[:-1]], ending.links[group]])
        search = Found(*[each[:, group] for each in searches])
        its = list(estimates(name, objective, search, part, people[own]))
        found += its
        scores.append(score(name, len(its), people[own], part.fitted, part.held_out))
    if names != [None]:
        scores.append(pooled(scores, people, ending.fitted, ending.held_out))
    slots = [slot for own in objective.varied.slots for slot in own]
    rows = zip(used, owners, people.tolist(), *[each.tolist() for each in ending[:3]], strict=True)
    predictions = [
        Prediction(
            names[group],
            slots[at].condition,
            slots[at].query,
            slots[at].bindings,
            value,
            fitted,
            finite(held_out),
            rated,
        )
        for at, group, rated, value, fitted, held_out in rows
    ]
    restless = [name for name, done in zip(names, searches.settled[0], strict=True) if not done]
    notes += [mistakes.NOT_CONVERGED.about(None, where=_where(restless))] if restless else []
    return Fit([each for each, _ in found], scores, predictions, [*notes, *_doubts(found)])


def _where(groups: list[str | None]) -> str:
    named = [f"`{group}`" for group in groups if group is not None]
    return f" in {listed(named, 4)}" if named else ""


def _doubts(found: list[tuple[Estimate, str]]) -> Iterator[Diagnostic]:
    groups: dict[tuple[str, str], list[str | None]] = {}
    for each, why in found:
        if why or each.estimate in (each.range_low, each.range_high):
            groups.setdefault((each.param, why), []).append(each.group)
    for (param, why), where in groups.items():
        mistake = mistakes.NOT_IDENTIFIED if why else mistakes.AT_BOUND
        yield mistake.about(None, name=f"`{param}`", where=_where(where), why=why)
