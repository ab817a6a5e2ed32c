"""Compiles a batch of conditions: their model, their trials and their questions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tbci import limits, mistakes
from tbci.compiler.compilation import Compilation
from tbci.compiler.queries import CheckedQuery, Question
from tbci.compiler.scope import Cells, Unbatchable
from tbci.compiler.spellings import folded
from tbci.data.cells import Rows, TableCells
from tbci.data.decoding import Decoded, decode
from tbci.data.headers import Headers, Layout, check_near_misses, columns_read_by
from tbci.data.trials import Block, Trials, observed
from tbci.diagnostics import Diagnostic, Errors, listed
from tbci.model.atoms import Atom
from tbci.model.tallies import distinct_rows
from tbci.model.terms import Array
from tbci.study.conditions import Family
from tbci.syntax import tree

MOST_COUNTS = 5_000_000
"""Rows times cases that one posterior takes on."""
_FEW_ROWS = 48


class Batch:
    """Raises `Unbatchable` if the conditions turn out not to have one shape."""

    def __init__(
        self,
        family: Family,
        cases: Array,
        queries: Sequence[tree.Query] | None,
        checked: Compilation | None,
        more_cells: Callable[[Cells | None], Cells | None] = lambda cells: cells,
    ) -> None:
        """`queries` are only checked, so that their mistakes come with the theory's."""
        self.names = [family.names[case] for case in cases]
        self.family, self.cases, self.size = family, cases, len(cases)
        self.parts = [part.of_cases(cases) for part in family.parts]
        cells = TableCells(self.parts, self.size, self._rows_of_trial) if self.parts else None
        self.unit = unit = checked or family.compilation(cases, more_cells(cells))
        self.program = program = family.program
        self.notes: list[Diagnostic] = []
        self._queries = tuple(queries or ())
        self.layouts: list[Layout] = []
        self._tables: list[tuple[int, Rows, Decoded]] = []

        if not checked:
            unit.check(program.of_kind(tree.Query) if queries is None else queries)
        self.model = unit.ground()
        self.trials = self._read_trials()
        if self.size > 1 and (pieces := self._pieces_needed()) > 1:
            raise Unbatchable([case * pieces // self.size for case in range(self.size)])
        unit.trials = self._number_of_trials
        self.notes += unit.warnings.values()
        self._conditions = len(family.names)

    def questions(self, queries: Sequence[tree.Query] | None) -> list[Question]:
        """Of the queries, or with None of the theory's own."""
        errors, questions = Errors(), list[Question]()
        self.unit.entities.spent = 0
        for query in self.program.of_kind(tree.Query) if queries is None else queries:
            with errors:
                questions += CheckedQuery(query, self.unit).questions()
                if len(questions) * self._conditions > limits.ANSWERS:
                    raise mistakes.TOO_MANY.at(query.span, what="answers", limit=limits.ANSWERS)
        errors.raise_any()
        for trial in {q.on_trial for q in questions if q.on_trial is not None}:
            if len(set(rows := self.trials.rows_of(trial).tolist())) > 1:
                raise Unbatchable(rows)
        return questions

    def _pieces_needed(self) -> int:
        """Each case pays for every row of its batch, and few share a count, a real or a time."""
        trials = self.trials
        if self.size * len(trials.values) > MOST_COUNTS:
            return 8
        numbers = trials.values[:, [not atom.domain.size for atom in trials.atoms]]
        if not numbers.size or (distinct := len(distinct_rows(numbers)[0])) <= _FEW_ROWS:
            return 1
        own = np.count_nonzero(trials.counts(), 0).max()
        return math.ceil(distinct / max(_FEW_ROWS, 2 * own))

    def _number_of_trials(self) -> float:
        if len(set(totals := self.trials.totals.tolist())) > 1:
            raise Unbatchable(totals)
        return float(totals[0])

    def _read_trials(self) -> Trials:
        errors, blocks, parts = Errors(), list[Block](), iter(self.parts)
        headers = Headers(self.program, self.unit.ontology) if self.parts else None
        one_row_a_trial: Rows | None = None
        for statement in self.program.statements:
            with errors:
                if isinstance(statement, tree.Observe):
                    blocks.append(
                        observed(self.unit.observations[statement.span], self.unit.env, self.size)
                    )
                elif isinstance(statement, tree.Data) and headers:
                    layout = headers.layout((part := next(parts)).table)
                    self.layouts.append(layout)
                    if layout.targets:
                        decoded = decode(statement, part, layout, self.unit.entities, self.size)
                        self._tables.append((len(blocks), part, decoded))
                        blocks.append(decoded.block)
                        if not (statement.per or statement.as_one_trial):
                            one_row_a_trial = one_row_a_trial or part
        errors.raise_any()
        trials = Trials(blocks, self.size)
        lacking = [
            atom for atom in self.model.atoms if atom not in trials.column and not atom.hidden
        ]
        for part, layout in zip(self.parts, self.layouts, strict=True):
            self._review(part, layout, lacking)
        if one_row_a_trial:
            self._check_inputs(one_row_a_trial, lacking)
        return trials

    def _check_inputs(self, part: Rows, lacking: list[Atom]) -> None:
        """A given atom that no column sets would be false in every row, with nothing to show it."""
        targets = [target for layout in self.layouts for target in layout.targets]
        by_cell = {t.predicate for t in targets if any(isinstance(arg, int) for arg in t.args)}
        covered = {atom for p in by_cell for atom in self.unit.entities.atoms(p).values()}
        if unset := [atom.name for atom in lacking if atom.given and atom not in covered]:
            raise mistakes.NO_COLUMN_FOR_GIVEN.at(
                part.table.span(-1), table=part.table.name, atoms=listed(unset)
            )

    def _review(self, part: Rows, layout: Layout, lacking: list[Atom]) -> None:
        table = part.table
        unread = [index for index in layout.unread if folded(table.headers[index])]
        if unread:
            asked = set(map(folded, columns_read_by(self._queries)))
            unread = [index for index in unread if folded(table.headers[index]) not in asked]
        if unread:
            check_near_misses(table, unread, lacking)
            names = listed([f"`{table.headers[index]}`" for index in unread], 12)
            self.notes.append(mistakes.UNREAD_COLUMNS.about(None, table=table.name, columns=names))
        self.notes += table.notes

    def unobserved_cells(self) -> list[tuple[Rows, int]]:
        return [(part, decoded.unobserved_cells) for _, part, decoded in self._tables]

    def _rows_of_trial(self, trial: int) -> list[Rows]:
        found = []
        for block, part, decoded in self._tables:
            entries = self.trials.entries_of(trial, block)
            if part.cases is None:
                entries %= max(len(decoded.block.rows) // self.size, 1)  # each case repeats them
                if len(set(entries.tolist())) > 1:
                    raise Unbatchable
            chosen = np.isin(decoded.entry_of_row, entries)
            cases = None if part.cases is None else part.cases[chosen]
            found.append(Rows(part.table, part.rows[chosen], cases))
        return found
