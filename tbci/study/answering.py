"""Answers a study's queries: by condition, then by query, then by binding."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from tbci import mistakes
from tbci.compiler.queries import Question
from tbci.data.cells import in_batches
from tbci.data.table import Table
from tbci.diagnostics import Diagnostic, Errors
from tbci.inference.grid import TooCostly
from tbci.inference.planner import Solver
from tbci.model.questions import Ask
from tbci.model.terms import CASE, Array, Term, age, evaluate, leaves
from tbci.study.answers import Answer
from tbci.study.batch import MOST_COUNTS, Batch
from tbci.study.conditions import Study, families
from tbci.study.figures import Asker, Figure
from tbci.study.learner import Learner
from tbci.syntax import tree

T = TypeVar("T")

_MOST_CONDITIONS = 4000
_MAXIMISERS_AGREE = 1e-6


def for_each_condition(
    study: Study, queries: Sequence[tree.Query] | None, work: Callable[[Batch], Sequence[T]]
) -> tuple[list[T], list[Diagnostic]]:
    """Compiles the conditions in batches, and gives the work's result for each, and any notes."""
    errors, results, notes = Errors(), list[T](), dict[str, Diagnostic]()
    unobserved: Counter[Table] = Counter()
    for family in families(study, errors):

        def compile_and_work(cases: Array, family: Any = family) -> tuple[Batch, Sequence[T]]:
            batch = Batch(family, cases, queries)
            return batch, work(batch)

        done: dict[int, T] = {}
        everything = np.arange(len(family.names))
        with errors:
            for chunk in np.array_split(everything, math.ceil(len(everything) / _MOST_CONDITIONS)):
                for cases, (batch, each) in in_batches(compile_and_work, chunk):
                    done.update(zip(cases.tolist(), each, strict=True))
                    notes.update((str(note), note) for note in batch.notes)
                    for part, count in batch.unobserved_cells():
                        unobserved[part.table] = count + unobserved[part.table] * (
                            part.cases is not None
                        )
        results += [done[case] for case in sorted(done)]
    errors.raise_any()
    gaps = [
        mistakes.UNOBSERVED_CELLS.about(
            None, table=table.name, count=f"{n:,} cell{' is' if n == 1 else 's are'}"
        )
        for table, n in unobserved.items()
        if n
    ]
    return results, [*notes.values(), *gaps]


def answer(
    study: Study, queries: Sequence[tree.Query] | None, solver: Solver
) -> tuple[list[Answer], list[Diagnostic]]:
    def work(batch: Batch) -> list[list[Answer]]:
        questions = batch.questions(queries)
        return answer_batch(Learner(batch, solver), questions)

    by_condition, notes = for_each_condition(study, queries, work)
    return [answer for answers in by_condition for answer in answers], notes


def _asks(question: Question) -> list[Ask]:
    return sorted([leaf for leaf in leaves(question.value) if isinstance(leaf, Ask)], key=age)


def answer_batch(learner: Learner, questions: Sequence[Question]) -> list[list[Answer]]:
    """The answers of each condition."""
    batch = learner.batch
    figures = dict(_figures(learner, questions))
    by_case: list[list[Answer]] = [[] for _ in batch.names]
    for question in questions:
        own = {
            ask: figures[ask, question.on_trial, question.after_trial] for ask in _asks(question)
        }
        for answers, result in zip(by_case, _combined(question, own, learner), strict=True):
            answers.append(result)
    return by_case


def _figures(
    learner: Learner, questions: Sequence[Question]
) -> Iterator[tuple[tuple[Ask, int | None, int | None], Figure]]:
    """Each ask, on each trial and after each trial that it is wanted for."""
    batch = learner.batch
    wanted: dict[tuple[Ask, int | None], dict[int | None, None]] = {}
    for question in questions:
        for ask in _asks(question):
            wanted.setdefault((ask, question.on_trial), {})[question.after_trial] = None
    # A lone condition's learning curve is solved as one batch, with a case for each point on it.
    together = max(MOST_COUNTS // max(len(batch.trials.values), 1), 1) if batch.size == 1 else 1
    jobs: dict[tuple[int | None, tuple[int | None, ...]], list[Ask]] = {}
    for (ask, on), afters in wanted.items():
        points = tuple(afters)
        for start in range(0, len(points), together):
            jobs.setdefault((on, points[start : start + together]), []).append(ask)
    for (on, points), asks in jobs.items():
        counts = np.hstack([batch.trials.counts(after, on) for after in points])
        actual = batch.trials.evidence(batch.trials.rows_of(on)[0]) if on else None
        asker = Asker(learner, counts, actual)
        for ask in asks:
            try:
                figure = asker.figure(ask)
            except TooCostly as refusal:
                raise refusal.diagnosis(ask.span) from None
            for place, after in enumerate(points):
                yield (ask, on, after), figure if len(points) == 1 else _column(figure, place)


def _column(figure: Figure, case: int) -> Figure:
    reasons = {0: figure.reasons[case]} if case in figure.reasons else {}
    return Figure(figure.values[:, case, None], reasons, figure.notes)


def _combined(question: Question, figures: dict[Ask, Figure], learner: Learner) -> Iterator[Answer]:
    """Does a query's arithmetic on every row of its figures, which shows the result's error too."""
    names = learner.batch.names
    known: dict[Term, Any] = {ask: figure.values for ask, figure in figures.items()}
    known[CASE] = np.arange(len(names))
    values = np.zeros((1, len(names))) + evaluate(question.value, known)
    reasons: dict[int, str] = {}
    for figure in reversed(figures.values()):
        if not isinstance(question.value, Ask):
            values = np.where(np.isnan(figure.values), np.nan, values)
        reasons |= figure.reasons
    errors, method = np.zeros(len(names)), "exact"
    if learner.maximises:
        agree = np.isclose(
            values, values[0], rtol=_MAXIMISERS_AGREE, atol=_MAXIMISERS_AGREE, equal_nan=True
        )
        for case in np.flatnonzero(~agree.all(0)).tolist():
            values[0, case], reasons[case] = np.nan, "the parameters that fit best disagree on it"
    notes = tuple(dict.fromkeys(note for figure in figures.values() for note in figure.notes))
    ratings = np.zeros(len(names)) + (
        np.nan if question.rated is None else evaluate(question.rated, known)
    )
    rows = zip(names, values[0].tolist(), errors.tolist(), ratings.tolist(), strict=True)
    for case, (name, value, error, rating) in enumerate(rows):
        rated = rating if math.isfinite(rating) else None
        if value == value:
            yield Answer(
                name, question.text, dict(question.bindings), value, error, method, rated, notes
            )
        else:
            why = f"undefined: {reasons.get(case, 'its arithmetic has no value, as with 0 / 0')}"
            yield Answer(
                name, question.text, dict(question.bindings), None, 0.0, method, rated, (why,)
            )
