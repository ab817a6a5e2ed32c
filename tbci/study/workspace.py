"""A study, with what has been compiled of it so far."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from tbci import memory, mistakes
from tbci.compiler.compilation import Compilation
from tbci.data.cells import in_batches
from tbci.data.table import Table
from tbci.diagnostics import Diagnostic, Errors, Span, TheoryError
from tbci.model.terms import Array
from tbci.study.batch import Batch
from tbci.study.conditions import Family, Study, compilations_without_data, families
from tbci.study.garbage import collector
from tbci.syntax import tree

T = TypeVar("T")

_MOST_CONDITIONS = 4000
"""In one batch, which bounds the memory that its posterior holds."""
_MOST_KEPT = 200
_SHARES = 32
_MENDED_BY_ENTITIES = (mistakes.UNKNOWN_ENTITY, mistakes.UNKNOWN_NAME, mistakes.WRONG_TYPE)


class Share(NamedTuple):
    """Some conditions of one family, which are one job."""

    family: int
    cases: Array


class Workspace:
    def __init__(self, study: Study, tables: dict[Span, Table] | None = None) -> None:
        collector.catch_up()
        self.study = study
        self._tables = tables or {}
        self._checked: dict[Span | None, Compilation] = {}
        self._families: list[Family] | None = None
        self._batches: dict[tuple[Family, bytes], Batch] = {}

    def __reduce__(self) -> tuple[type[Workspace], tuple[Study, dict[Span, Table]]]:
        """The tables that have been read go too, since a worker may not have their files."""
        return Workspace, (self.study, self._tables if self._families else {})

    def families(self) -> list[Family]:
        if self._families is None:
            errors, tables = Errors(), dict(self._tables)
            found = list(families(self.study, tables, errors))
            errors.raise_any()
            self._families, self._tables = found, tables
        return self._families

    def shares(self) -> list[Share]:
        """The conditions in order, cut into enough pieces to keep many workers busy."""
        sizes = [len(family.names) for family in self.families()]
        pieces = math.ceil(_SHARES / len(sizes))
        return [
            Share(number, cases)
            for number, size in enumerate(sizes)
            for cases in np.array_split(np.arange(size), min(size, pieces))
        ]

    def check_names(self) -> None:
        """Raises the mistakes that no data or settings could mend. It reads no table."""
        errors = Errors()
        for block, unit in compilations_without_data(self.study):
            with errors:
                try:
                    unit.check(unit.program.of_kind(tree.Query))
                except TheoryError as error:
                    excused = (mistakes.NO_TABLE, *_MENDED_BY_ENTITIES * bool(unit.ontology.open))
                    real = [found for found in error.diagnostics if found.kind not in excused]
                    raise TheoryError(*real) from None
                if not (unit.ontology.open or unit.program.of_kind(tree.Data)):
                    self._checked[block] = unit
        errors.raise_any()

    def for_each_condition(
        self,
        queries: Sequence[tree.Query] | None,
        work: Callable[[Batch], Sequence[T]],
        only: Share | None = None,
    ) -> tuple[list[T], list[Diagnostic]]:
        """Does some work on each batch. Gives its result for each condition, and any notes."""
        errors, results, notes = Errors(), list[T](), _Notes()

        def attempt(family: Family, cases: Array) -> Sequence[T]:
            batch = self._batch(family, cases, queries)
            each = work(batch)
            notes.add(batch)
            return each

        tables = dict(self._tables)
        found = self._families or list(families(self.study, tables, errors))
        for family in found if only is None else [found[only.family]]:
            done: dict[int, T] = {}
            wanted = np.arange(len(family.names)) if only is None else only.cases
            with errors, memory.within(self.study.memory):
                for chunk in np.array_split(wanted, math.ceil(len(wanted) / _MOST_CONDITIONS)):
                    for cases, each in in_batches(partial(attempt, family), chunk):
                        done.update(zip(cases.tolist(), each, strict=True))
            results += [done[case] for case in sorted(done)]
        errors.raise_any()
        self._families, self._tables = found, tables
        return results, notes.all()

    def _batch(self, family: Family, cases: Array, queries: Sequence[tree.Query] | None) -> Batch:
        key = family, cases.tobytes()
        batch = self._batches.get(key)
        if batch is None:
            batch = Batch(family, cases, queries, self._checked.pop(family.span, None))
            if len(self._batches) < _MOST_KEPT:
                self._batches[key] = batch
        return batch


class _Notes:
    def __init__(self) -> None:
        self._notes: dict[Diagnostic, None] = {}
        self._unobserved: Counter[Table] = Counter()

    def add(self, batch: Batch) -> None:
        self._notes.update(dict.fromkeys(batch.notes))
        for part, count in batch.unobserved_cells():
            shared = part.cases is None  # every batch reads the same rows
            self._unobserved[part.table] = count + (0 if shared else self._unobserved[part.table])

    def all(self) -> list[Diagnostic]:
        gaps = [
            mistakes.UNOBSERVED_CELLS.about(
                None, table=table.name, count="1 cell is" if n == 1 else f"{n:,} cells are"
            )
            for table, n in self._unobserved.items()
            if n
        ]
        return [*self._notes, *gaps]
