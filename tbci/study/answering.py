"""Answers a study's queries: by condition, then by query, then by binding."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tbci import mistakes
from tbci.compiler.queries import Question
from tbci.diagnostics import Diagnostic
from tbci.inference.draws import REPLICATES, Unconverged, standard_error
from tbci.inference.plans.planner import Solver
from tbci.inference.sums.grid import TooCostly
from tbci.model.questions import Ask
from tbci.model.terms import CASE, Array, Term, evaluate, leaves_of
from tbci.study.answers import Answer
from tbci.study.batch import MOST_COUNTS, Batch
from tbci.study.figures import Asker, Figure
from tbci.study.learner import Learner
from tbci.study.workspace import Share, Workspace
from tbci.syntax import tree

_MAXIMISERS_AGREE = 1e-6
_MOST_ROUNDS = 4
_SLACK = 1.15
"""An error is itself an estimate, so one just over the mark will do."""
_UNCONVERGED = "it is withheld, because the sampler's independent runs didn't converge"
_ADVICE = "fewer unknowns, tighter priors, or forms with more noise"


def answer(
    workspace: Workspace,
    queries: Sequence[tree.Query] | None,
    solver: Solver,
    only: Share | None = None,
) -> tuple[list[Answer], list[Diagnostic]]:
    def work(batch: Batch) -> list[list[Answer]]:
        questions = batch.questions(queries)
        return answer_batch(Learner(batch, solver), questions)

    by_condition, notes = workspace.for_each_condition(queries, work, only)
    if only is None and not any(by_condition):
        notes.append(mistakes.NO_ANSWERS.about(None))
    return [answer for answers in by_condition for answer in answers], notes


def _asks(question: Question) -> list[Ask]:
    value = question.value
    return [value] if isinstance(value, Ask) else leaves_of(Ask, [value])


class Outcome(NamedTuple):
    """One question's answer in each case. NaN is undefined."""

    values: Array
    errors: Array
    method: str
    reasons: dict[int, str]
    notes: tuple[str, ...]


def outcomes(learner: Learner, questions: Sequence[Question]) -> Iterator[Outcome]:
    """A sampled figure meets the tolerance by itself, but arithmetic on several may need more."""
    wanted = learner.solver.sampling
    for _ in range(_MOST_ROUNDS):
        figures = dict(_figures(learner, questions))
        found = [
            _combined(q, {a: figures[a, q.on_trial, q.after_trial] for a in _asks(q)}, learner)
            for q in questions
        ]
        if wanted is None or (sampling := learner.solver.sampling) is None:
            break
        shortfall = (
            max(
                (np.nanmax(scaled, initial=0) for _, scaled in found if scaled is not None),
                default=0,
            )
            / wanted.error
        )
        if shortfall <= _SLACK or sampling.gave_up:
            break
        learner = Learner(learner.batch, learner.solver.afresh(min(1.1 * shortfall, 4.0)))
    for outcome, scaled in found:
        if wanted and scaled is not None:
            _withhold(outcome, scaled / wanted.error, wanted.error)
        yield outcome


def _withhold(outcome: Outcome, shortfalls: Array, wanted: float) -> None:
    values, errors = outcome.values, outcome.errors
    for case in np.flatnonzero(~(shortfalls <= _SLACK) & ~np.isnan(values)).tolist():
        loose = 4 * wanted * shortfalls[case]
        advice = f"try --tolerance {loose:.1g}, or " if loose < 0.3 else "try "
        outcome.reasons[case] = (
            f"{_UNCONVERGED} (they disagree by {errors[case]:.1g}); {advice}{_ADVICE}"
        )
        values[case] = np.nan
    # An event that no draw had, or that every draw had, is still not certain.
    errors[(errors < 1e-12) & ((values == 0) | (values == 1))] = wanted / 10


def answer_batch(learner: Learner, questions: Sequence[Question]) -> list[list[Answer]]:
    """The answers of each condition."""
    names = learner.batch.names
    by_case: list[list[Answer]] = [[] for _ in names]
    for question, outcome in zip(questions, outcomes(learner, questions), strict=True):
        for answers, result in zip(by_case, _answers(question, outcome, names), strict=True):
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
        counts = np.hstack([learner.counts(on, after) for after in points])
        asker = Asker(learner, counts, learner.trial(on))
        shared = asker.shared(asks)
        for ask in asks:
            try:
                figure = shared.get(ask) or asker.figure(ask)
            except TooCostly as refusal:
                raise refusal.diagnosis(ask.span) from None
            except Unconverged:
                cases = counts.shape[1]
                reasons = dict.fromkeys(range(cases), f"{_UNCONVERGED}; try {_ADVICE}")
                figure = Figure(np.full((1 + REPLICATES, cases), np.nan), reasons)
            for place, after in enumerate(points):
                yield (ask, on, after), figure if len(points) == 1 else _column(figure, place)


def _column(figure: Figure, case: int) -> Figure:
    reasons = {0: figure.reasons[case]} if case in figure.reasons else {}
    return Figure(figure.values[:, case, None], reasons, figure.notes, np.max(figure.scale))


def _combined(
    question: Question, figures: dict[Ask, Figure], learner: Learner
) -> tuple[Outcome, Array | None]:
    """Does a query's arithmetic on every row of its figures, which shows the result's error too.

    A sampled outcome comes with that error on the scale of a probability's.
    """
    names = learner.batch.names
    if isinstance(ask := question.value, Ask) and figures[ask].values.shape == (1, len(names)):
        values, reasons, notes, _ = figures[ask]
        return Outcome(values[0], np.zeros(len(names)), "exact", reasons, notes), None
    known: dict[Term, Any] = {ask: figure.values for ask, figure in figures.items()}
    known[CASE] = np.arange(len(names))
    values = np.zeros((1, len(names))) + evaluate(question.value, known)
    reasons = {}
    for figure in reversed(figures.values()):
        if not isinstance(question.value, Ask):
            values = np.where(np.isnan(figure.values), np.nan, values)
        reasons |= figure.reasons
    errors, method, scaled = np.zeros(len(names)), "exact", None
    if len(values) > 1 and not learner.maximises:
        errors, method = (
            np.where((values == values[0]).all(0), 0.0, standard_error(values)),
            "sampled",
        )
        scales = [figure.scale for figure in figures.values()]
        is_log = any(ask.kind in ("support", "log_evidence") for ask in figures)
        size = (
            np.zeros(len(names))
            if is_log and isinstance(question.value, Ask)
            else np.abs(values[0])
        )
        scaled = errors / reduce(np.fmax, scales, np.nan_to_num(size, posinf=1.0))
    if learner.maximises:
        agree = np.isclose(
            values, values[0], rtol=_MAXIMISERS_AGREE, atol=_MAXIMISERS_AGREE, equal_nan=True
        )
        for case in np.flatnonzero(~agree.all(0)).tolist():
            values[0, case], reasons[case] = np.nan, "the parameters that fit best disagree on it"
    notes = tuple(dict.fromkeys(note for figure in figures.values() for note in figure.notes))
    return Outcome(values[0], errors, method, reasons, notes), scaled


def ratings_of(question: Question, cases: int) -> list[float | None]:
    if question.rated is None:
        return [None] * cases
    rated = evaluate(question.rated, {CASE: np.arange(cases)})
    return [r if math.isfinite(r) else None for r in (np.zeros(cases) + rated).tolist()]


def _answers(question: Question, outcome: Outcome, names: list[str | None]) -> Iterator[Answer]:
    values, errors, method, reasons, notes = outcome
    ratings, on, after = ratings_of(question, len(names)), question.on_trial, question.after_trial
    if on is not None and after is not None and on > after:
        notes += ("`on trial` takes that trial's own values as seen, though it comes later",)
    rows = zip(names, values.tolist(), errors.tolist(), ratings, strict=True)
    for case, (name, value, error, rated) in enumerate(rows):
        if value == value:
            yield Answer(
                name, question.text, dict(question.bindings), value, error, method, rated, notes
            )
        else:
            why = f"undefined: {reasons.get(case, 'its arithmetic has no value, as with 0 / 0')}"
            yield Answer(
                name, question.text, dict(question.bindings), None, 0.0, method, rated, (why,)
            )
