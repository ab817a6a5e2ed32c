"""The values of `cell(...)`, for a batch of cases that each own some rows of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from tbci import mistakes
from tbci.compiler.scope import Unbatchable
from tbci.data.table import Table
from tbci.diagnostics import Span
from tbci.model import ops
from tbci.model.terms import CASE, Array, Expr

T = TypeVar("T")


class Rows(NamedTuple):
    """Some rows of a table, and the case that each belongs to."""

    table: Table
    rows: Array
    cases: Array | None
    """None when every case has all the rows."""

    def of_cases(self, chosen: Array) -> Rows:
        """The rows of some cases, which are numbered afresh. Both are in order of case."""
        if self.cases is None:
            return self
        starts = np.searchsorted(self.cases, chosen)
        sizes = np.searchsorted(self.cases, chosen, "right") - starts
        places = np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        return Rows(self.table, self.rows[places], np.repeat(np.arange(len(chosen)), sizes))


class TableCells(NamedTuple):
    parts: Sequence[Rows]
    size: int
    of_trial: Callable[[int], Sequence[Rows]] | None = None
    """Each case's rows for one trial."""
    blanks: bool = False
    never: bool = False

    def allowing_blanks(self) -> TableCells:
        return self._replace(blanks=True)

    def allowing_never(self) -> TableCells:
        return self._replace(never=True)

    def text(self, column: str, span: Span) -> str:
        part, index = self._find(self.parts, column, span)
        part.table.warn_of_lookalikes(index)
        codes, texts = part.table.column(index)
        shared = self._shared(part, index, codes[part.rows].astype(float), span)
        if (shared != shared[0]).any():
            raise Unbatchable(shared.tolist())
        return texts[int(shared[0])]

    def number(self, column: str, span: Span, trial: int | None = None) -> Expr:
        parts = self.parts if trial is None or self.of_trial is None else self.of_trial(trial)
        self._find(self.parts, column, span)
        result = np.full(self.size, np.nan)
        for part in parts:
            if (index := part.table.find(column)) is not None:
                values = part.table.numbers(index, part.rows, self.never)
                if not self.blanks and np.isnan(values).any():
                    row = part.rows[np.isnan(values).argmax()]
                    raise part.table.error(mistakes.EMPTY_CELL, row, index, why="`cell` reads it")
                result = np.where(np.isnan(result), self._shared(part, index, values, span), result)
        if not self.blanks and np.isnan(result).any():
            raise mistakes.NO_ROWS.at(span)
        return ops.lookup(result, CASE) if self.size > 1 else float(result[0])

    @staticmethod
    def _find(parts: Sequence[Rows], column: str, span: Span) -> tuple[Rows, int]:
        part = next((part for part in parts if part.table.find(column) is not None), parts[0])
        return part, part.table.index(column, span)

    def _shared(self, part: Rows, index: int, values: Array, span: Span) -> Array:
        """The one value that each case's rows hold, blanks aside."""
        filled = ~np.isnan(values)
        cases = (np.zeros(len(values), int) if part.cases is None else part.cases)[filled]
        shared = np.full(1 if part.cases is None else self.size, np.nan)
        present, firsts = np.unique(cases, return_index=True)
        shared[present] = values[filled][firsts]
        if (differs := shared[cases] != values[filled]).any():
            row = part.rows[filled][differs.argmax()]
            raise part.table.error(mistakes.CELLS_DIFFER, row, index, place=span.place)
        if not self.blanks and not len(values):
            raise mistakes.NO_ROWS.at(span)
        return shared


def in_batches(work: Callable[[Array], T], cases: Array) -> Iterator[tuple[Array, T]]:
    """Does some work for all the cases at once, splitting them only where they can't share it."""
    pending = [cases]
    while pending:
        batch = pending.pop()
        try:
            yield batch, work(batch)
        except Unbatchable as split:
            groups: dict[object, list[int]] = {}
            for case, key in zip(batch.tolist(), split.groups or batch.tolist(), strict=True):
                groups.setdefault(key, []).append(case)
            pending += map(np.array, reversed(groups.values()))
