"""Posterior draws: of what a query summarises, and of the hidden points behind observed ones."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tbci.compiler.queries import Question
from tbci.compiler.scope import Unbatchable
from tbci.model import ops
from tbci.model.questions import Ask, Evidence
from tbci.model.terms import Array, Expr
from tbci.study.answering import answer
from tbci.study.batch import Batch
from tbci.study.figures import Asker
from tbci.study.learner import Learner
from tbci.study.origin import Origin, one_condition

_SUMMARY = re.compile(r"(mean|sd|quantile)\((.*)\)((?: (?:on|after) trial .*)?)")


class Sample(NamedTuple):
    condition: str | None
    name: str
    values: Array


class Map(NamedTuple):
    condition: str | None
    points: Array
    """A row for each point in the data."""
    caused: Array
    """The probability that each has a hidden cause."""
    sources: Array
    """Draws of the hidden points that cause any."""
    exists: float
    """The probability that there is one."""


def quantity(query: str) -> str | None:
    """What a `mean`, `sd` or `quantile` is of, with its conditions."""
    if not (parts := _SUMMARY.fullmatch(query)):
        return None
    inside = parts[2]
    if parts[1] == "quantile":
        target, bar, given = inside.partition("|")
        inside = target.rpartition(",")[0] + (f" {bar}{given}" if bar else "")
    return inside + parts[3]


def _asker(learner: Learner, on: int | None, after: int | None) -> Asker:
    return Asker(learner, learner.counts(on, after), learner.trial(on))


def samples(
    origin: Origin, count: int, seed: int, wanted: Callable[[str | None, str], bool]
) -> list[Sample]:
    """`wanted` picks by condition and quantity. It picks none that is undefined."""

    def chosen(questions: Sequence[Question], name: str | None) -> dict[str, Question]:
        named = {quantity(q.text): q for q in questions if isinstance(q.value, Ask)}
        return {k: q for k, q in named.items() if k and wanted(name, k)}

    def drawn(batch: Batch, questions: dict[str, Question]) -> Iterator[Sample]:
        learner = Learner(batch, origin.solver)
        for name, question in questions.items():
            ask = question.value
            assert isinstance(ask, Ask)
            asker = _asker(learner, question.on_trial, question.after_trial)
            yield Sample(batch.names[0], name, *asker.draws(ask.targets, ask.evidence, count, seed))

    def work(batch: Batch) -> list[list[Sample]]:
        questions = batch.questions(origin.queries)
        each = [chosen(questions, name) for name in batch.names]
        if any(each) and batch.size > 1:
            raise Unbatchable([case if own else -1 for case, own in enumerate(each)])
        return [list(drawn(batch, own)) if own else [] for own in each]

    found, _ = origin.workspace.for_each_condition(origin.queries, work)
    return [sample for own in found for sample in own]


def draws(origin: Origin, condition: str | None, count: int, seed: int) -> dict[str, Array]:
    """Those of an undefined quantity are NaN."""
    condition = one_condition(origin.workspace, condition)
    answers, _ = answer(origin.workspace, origin.queries, origin.solver)
    defined = {
        quantity(a.query) or "": a.value is not None for a in answers if a.condition == condition
    }
    found = samples(origin, count, seed, lambda name, asked: name == condition and defined[asked])
    return {name: np.full(count, np.nan) for name in defined} | {s.name: s.values for s in found}


def maps(origin: Origin, count: int, seed: int, wanted: Container[str | None]) -> list[Map]:
    """Hidden points are drawn afresh on each trial, so the sources are those of the first."""

    def work(batch: Batch) -> list[Map | None]:
        if not any(name in wanted for name in batch.names):
            return [None] * batch.size
        if batch.size > 1:
            raise Unbatchable
        return [_map(Learner(batch, origin.solver), count, seed)]

    return [each for each in origin.workspace.for_each_condition((), work)[0] if each]


def _map(learner: Learner, count: int, seed: int) -> Map | None:
    batch = learner.batch
    pairs = [(atom, atom.partner) for atom in batch.model.atoms if atom.partner]
    seen, hidden = ([pair for pair in pairs if pair[0].hidden == side] for side in (False, True))
    rows = batch.trials.counts()[:, 0] > 0
    places = np.array([[batch.trials.values_of(atom)[rows] for atom in pair] for pair in seen])
    if not places.size or np.isnan(places).all():
        return None
    links = [[atom.causes.get(source, 0.0) for source, _ in hidden] for atom, _ in seen]
    targets: list[Expr] = [ops.or_(0.0, *own) for own in links]
    for (x, y), effects in zip(hidden, zip(*links, strict=True), strict=True):
        targets += [ops.or_(*effects), x.read(), y.read()]
    drawn = _asker(learner, 1, None).draws(tuple(targets), Evidence(), count, seed)
    caused = np.repeat([values.mean() for values in drawn[: len(seen)]], places.shape[2])
    sources = np.reshape(drawn[len(seen) :], (len(hidden), 3, count)).transpose(0, 2, 1)
    points, active = places.transpose(0, 2, 1).reshape(-1, 2), sources[..., 0] > 0
    known = ~np.isnan(points).any(1)
    exists = float(active.any(0).mean())
    return Map(batch.names[0], points[known], caused[known], sources[active][:, 1:], exists)
