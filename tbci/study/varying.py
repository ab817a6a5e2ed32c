"""A study's answers as a function of some params, ground once for any values of them.

Each draw of the params in each condition is one case of a batch, and a varied param is a term
that reads its value by case. New values change that array and nothing that was compiled.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tbci import memory, mistakes
from tbci.compiler.queries import Question
from tbci.compiler.scope import Cells, Unbatchable
from tbci.data.cells import in_batches
from tbci.diagnostics import Diagnostic, Source, Span
from tbci.inference.plans.planner import Solver
from tbci.model.terms import CASE, Array, Expr, Interval, Op
from tbci.study.answering import outcomes, ratings_of
from tbci.study.batch import Batch
from tbci.study.conditions import Family
from tbci.study.learner import Learner
from tbci.study.outlines import Outline, outlines_of
from tbci.study.workspace import Workspace
from tbci.syntax import tree
from tbci.syntax.parser import parse

_MOST_CASES = 20_000
_MOST_KEPT = 400
_MARK = "\0"
"""Starts the name of a `cell` that stands for a varied param. No header can hold it."""


def varied_setting(name: str) -> tree.Set:
    """`set name = ...`, with a value that only a `Dials` can read."""
    statements = parse(Source("<varied>", f"set {name} = NUMBER"))
    setting = statements[0]
    if len(statements) > 1 or not isinstance(setting, tree.Set):
        raise mistakes.UNKNOWN_PARAM.at(None, name=name, hint="")
    span = setting.value.span
    return setting._replace(value=tree.Call(span, "cell", (tree.Text(span, _MARK + name),)))


class _Dial(Op):
    """A param's value in each case, which can be changed after it is compiled."""

    def __init__(self, values: Array, interval: Interval) -> None:
        super().__init__("varied", self._read, None, interval, holds_data=True)
        self.values = values
        self.was_read = False

    def _read(self, case: Any) -> Any:
        self.was_read = True
        return self.values[np.asarray(case).astype(np.intp)]


class _Dials(NamedTuple):
    """A batch's cells, with the varied params among them."""

    terms: Mapping[str, Expr]
    table: Cells | None

    def _table(self, span: Span) -> Cells:
        if self.table is None:
            raise mistakes.NO_TABLE.at(span)
        return self.table

    def text(self, column: str, span: Span) -> str:
        if column in self.terms:
            raise mistakes.CANNOT_VARY.at(None, name=column[1:], why="it isn't a number")
        return self._table(span).text(column, span)

    def number(self, column: str, span: Span, trial: int | None = None) -> Expr:
        if column in self.terms:
            return self.terms[column]
        return self._table(span).number(column, span, trial)

    def allowing_blanks(self) -> Cells:
        return self._replace(table=self.table and self.table.allowing_blanks())

    def allowing_never(self) -> Cells:
        return self._replace(table=self.table and self.table.allowing_never())


class _Compiled(NamedTuple):
    batch: Batch
    questions: list[Question]
    dials: list[_Dial]
    reusable: bool
    """False if compiling needed the values themselves, as a number of trials does."""


class Slot(NamedTuple):
    """One of a study's answers, without its value."""

    condition: str | None
    query: str
    bindings: dict[str, str | int]
    rated: float | None


class Surface:
    def __init__(
        self,
        workspace: Workspace,
        ranges: Mapping[str, Interval],
        queries: Sequence[tree.Query] | None,
        solver: Solver,
    ) -> None:
        """The workspace's study holds a `varied_setting` for each of the `ranges`."""
        self._workspace, self._queries, self._solver = workspace, queries, solver
        self.ranges = dict(ranges)
        self._kept: dict[object, list[tuple[Array, _Compiled]]] = {}
        self.slots: list[list[Slot]] = []
        """The answers of each condition."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def lay_out(self) -> tuple[list[Outline], list[Diagnostic]]:
        """Finds the slots, the conditions, the notes, and any mistake that no values could mend."""
        count = sum(len(family.names) for family in self._workspace.families())
        ends = np.array(list(self.ranges.values()), float).reshape(-1, 2).T
        values = np.broadcast_to(ends[:, None], (2, count, len(self.ranges)))
        found: dict[int, list[Slot]] = {}
        outlines: dict[int, Outline] = {}
        notes: dict[Diagnostic, None] = {}
        for _, conditions, compiled in self._batches(values, np.arange(count)):
            size, questions = compiled.batch.size, compiled.questions
            outlines.update(zip(conditions.tolist(), outlines_of(compiled.batch), strict=True))
            notes.update(dict.fromkeys(compiled.batch.notes))
            ratings = [ratings_of(question, size) for question in questions]
            for case, condition in enumerate(conditions.tolist()):
                name = compiled.batch.names[case]
                slots = [
                    Slot(name, q.text, dict(q.bindings), r[case])
                    for q, r in zip(questions, ratings, strict=True)
                ]
                if found.setdefault(condition, slots) != slots:
                    raise self._reshapes()
        self.slots = [found[condition] for condition in range(count)]
        self._kept.clear()
        return [outlines[condition] for condition in range(count)], list(notes)

    def _reshapes(self) -> Exception:
        why = "that changes which answers there are, or their ratings"
        return mistakes.CANNOT_VARY.at(None, name="`, `".join(self.ranges), why=why)

    def at(self, values: Array, conditions: Array) -> tuple[Array, Array]:
        """Answers and their errors, by draw and slot, from values by draw, condition and param."""
        sizes = np.array([len(self.slots[condition]) for condition in conditions], int)
        starts = sizes.cumsum() - sizes
        results = np.empty((2, len(values), sizes.sum()))
        with memory.within(self._workspace.study.memory):
            for draws, places, compiled in self._batches(values, conditions):
                if (sizes[places] != len(compiled.questions)).any():
                    raise self._reshapes()
                found = outcomes(Learner(compiled.batch, self._solver), compiled.questions)
                for offset, outcome in enumerate(found):
                    results[:, draws, starts[places] + offset] = outcome.values, outcome.errors
        return results[0], results[1]

    def _batches(
        self, values: Array, conditions: Array
    ) -> Iterator[tuple[Array, Array, _Compiled]]:
        """Each batch with its dials set, and its cases' draws and places among the conditions."""
        first = 0
        for number, family in enumerate(self._workspace.families()):
            own = np.flatnonzero((conditions >= first) & (conditions < first + len(family.names)))
            every_place = np.repeat(own, len(values))
            every_draw = np.tile(np.arange(len(values)), len(own))
            for start in range(0, len(every_draw), _MOST_CASES):
                draws, places = (a[start : start + _MOST_CASES] for a in (every_draw, every_place))
                cases, numbers = conditions[places] - first, values[draws, places]
                for chosen, compiled in self._compiled(number, family, cases, numbers):
                    for dial, column in zip(compiled.dials, numbers[chosen].T, strict=False):
                        dial.values = column
                    yield draws[chosen], places[chosen], compiled
            first += len(family.names)

    def _compiled(
        self, number: int, family: Family, cases: Array, numbers: Array
    ) -> Iterator[tuple[Array, _Compiled]]:
        def attempt(chosen: Array) -> _Compiled:
            try:
                return self._compile(family, cases[chosen], numbers[chosen])
            except Unbatchable as split:
                if split.groups is None and len(set(keys := cases[chosen].tolist())) > 1:
                    raise Unbatchable(keys) from None
                raise

        key = number, cases.tobytes()
        if key in self._kept:
            yield from self._kept[key]
            return
        made: list[tuple[Array, _Compiled]] | None = [] if len(self._kept) < _MOST_KEPT else None
        for part in in_batches(attempt, np.arange(len(cases))):
            made = [*made, part] if made is not None and part[1].reusable else None
            yield part
        if made is not None:
            self._kept[key] = made

    def _compile(self, family: Family, cases: Array, numbers: Array) -> _Compiled:
        terms: list[Expr]
        if len(cases) == 1:  # with one case, the engine uses CASE for batches of its own
            dials, terms = [], numbers[0].tolist()
        else:
            dials = list(map(_Dial, numbers.T, self.ranges.values()))
            terms = [dial(CASE) for dial in dials]
        named = dict(zip([_MARK + name for name in self.ranges], terms, strict=True))
        batch = Batch(family, cases, self._queries, None, lambda cells: _Dials(named, cells))
        questions = batch.questions(self._queries)
        reusable = len(dials) == len(terms) and not any(dial.was_read for dial in dials)
        return _Compiled(batch, questions, dials, reusable)
