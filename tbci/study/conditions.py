"""Splits a theory into its conditions, and gathers those of one shape into batches."""

from __future__ import annotations

import operator
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tbci import limits, mistakes
from tbci.compiler import expressions
from tbci.compiler.compilation import Compilation
from tbci.compiler.ontology import Ontology, entities_named_in
from tbci.compiler.program import Files, Program
from tbci.compiler.scope import TRUTH, Cells, Env, Scope, Unbatchable
from tbci.compiler.spellings import folded
from tbci.data import readers
from tbci.data.cells import Rows, TableCells, in_batches
from tbci.data.decoding import codes_of, in_order_of_appearance
from tbci.data.headers import Headers
from tbci.data.table import Table, is_missing
from tbci.diagnostics import Errors, Span
from tbci.model.terms import CASE, Array, evaluate, leaves
from tbci.syntax import tree

Found = dict[tuple[str, str], Span]
"""Entities that the data name, by type and name."""

_POINT_ZERO = re.compile(r"(^|=)(-?\d+)\.0+(?=$|, )")
"""A data frame writes 2 as 2.0 if its column has a gap."""


class Study(NamedTuple):
    program: Program
    files: Files
    overrides: tuple[tuple[tree.Set, ...], ...] = ()
    """Settings from the command line or from Python. Each lot wins over all before it."""
    memory: float = limits.MEMORY
    """The bytes that work on it may take."""


class Family:
    """The conditions that one `condition` block makes: one, or one for each group of rows."""

    def __init__(
        self, study: Study, block: tree.Condition | None, tables: dict[Span, Table]
    ) -> None:
        self.span = block.span if block else None
        self.program = _statements(study, block)
        self._layers = _layers(study, block)
        self._ontology = Ontology(self.program)
        self.data = self.program.of_kind(tree.Data)
        errors = Errors()
        headers = Headers(self.program, self._ontology)
        for column in self.program.of_kind(tree.Column):
            with errors:
                headers.check_column(column)
        for statement in self.data:
            with errors:
                if statement.span not in tables:
                    tables[statement.span] = _read(statement, study.files, headers)
        errors.raise_any()
        self.parts = [self._filtered(statement, tables[statement.span]) for statement in self.data]
        self._block = block.name if block else None
        self._first_rows: dict[int, tuple[tree.Data, Table, int]] = {}
        groups = self._group()
        prefix = f"{block.name}: " if block else ""
        self.names: list[str | None] = [prefix + group for group in groups]
        self.names = self.names or [block.name if block else None]
        self._targets = [headers.explicit_targets(part.table)[0] for part in self.parts]

    def labels(self, case: int) -> dict[str, str]:
        """What sets a condition apart: its block's name, and its value in each `by` column."""
        labels = {} if self._block is None else {"condition": self._block}
        if case in self._first_rows:
            statement, table, row = self._first_rows[case]
            labels |= {by: table.text(row, table.index(by, statement.span)) for by in statement.by}
        return labels

    def compilation(self, cases: Array, cells: Cells | None) -> Compilation:
        """Raises `Unbatchable` if the cases' data name different entities."""
        ontology = self._ontology
        if ontology.open:
            ontology = Ontology(self.program)
            ontology.add_found(self._found(cases, cells))
        return Compilation(self.program, ontology, self._layers, cells)

    def _found(self, cases: Array, cells: Cells | None) -> Found:
        found: Found = {}
        tables = iter(zip(self.parts, self._targets, strict=True))
        for statement in self.program.statements:
            if isinstance(statement, tree.Observe):
                for kind, node in entities_named_in(statement.parts, self._ontology):
                    name = tree.label(node)
                    if cells and tree.is_call(node, "cell") and node.args:
                        name = cells.text(tree.label(node.args[0]) or "", node.span)
                    if name is not None:
                        found.setdefault((kind.name, name), node.span)
            elif isinstance(statement, tree.Data):
                part, targets = next(tables)
                for target in targets:
                    for arg, kind in zip(target.args, target.predicate.kinds, strict=True):
                        if kind.root in self._ontology.open:
                            for name in (
                                [arg] if isinstance(arg, str) else _names_in(part, arg, cases)
                            ):
                                found.setdefault((kind.name, name), statement.span)
        return found

    def _filtered(self, statement: tree.Data, table: Table) -> Rows:
        rows, where = np.arange(table.size), statement.where
        if where is None:
            return Rows(table, rows, None)
        unit = Compilation(self.program, self._ontology, self._layers, None)
        code = expressions.expect(
            where, Scope(unit, "the `where` of `data`", {}, cells=True), TRUTH
        )

        def passes(chosen: Array) -> Array:
            each_alone = Rows(table, chosen, np.arange(len(chosen)))
            cells = TableCells([each_alone], len(chosen), blanks=True, never=True)
            test = code.run(Env({}, cells))
            if leaves(test) - {CASE}:
                raise mistakes.NOT_KNOWN.at(where.span, what="which rows are read")
            with np.errstate(all="ignore"):
                return np.asarray(evaluate(test, {CASE: np.arange(len(chosen))})) > 0

        kept = np.zeros(table.size, bool)
        for chosen, passed in in_batches(passes, rows) if table.size else ():
            kept[chosen] = passed
        if not kept.any():
            raise mistakes.NO_ROWS.at(where.span)
        return Rows(table, rows[kept], None)

    def _group(self) -> list[str]:
        """Numbers the groups of rows, which tables with the same `by` share, and names them."""
        numbers: dict[str, int] = {}
        spellings: dict[str, str] = {}
        grouped = [(place, data) for place, data in enumerate(self.data) if data.by or data.by_row]
        for place, statement in grouped:
            if [name.casefold() for name in statement.by] != [
                n.casefold() for n in grouped[0][1].by
            ]:
                raise mistakes.DIFFERENT_GROUPS.at(statement.span, place=grouped[0][1].span.place)
            table, rows, _ = self.parts[place]
            if not len(rows):
                raise mistakes.NO_ROWS.at(statement.span)
            columns = [table.index(name, statement.span) for name in statement.by]
            for column in columns:
                why = "it says which condition the row is in"  # which may well be called `none`
                table.check_filled(column, rows, operator.not_, why)
                table.warn_of_lookalikes(column)
            keys = codes_of(table, columns, rows) if columns else rows[:, None]
            first, kinds = in_order_of_appearance(keys)
            names = [_group_name(statement, table, columns, row) for row in rows[first].tolist()]
            names = [spellings.setdefault(_POINT_ZERO.sub(r"\1\2", name), name) for name in names]
            if numbers:
                _warn_of_other_spellings(names, rows[first].tolist(), numbers, table, columns)
            cases = np.array([numbers.setdefault(name, len(numbers)) for name in names])[kinds]
            for name, row in zip(names, rows[first].tolist(), strict=True):
                self._first_rows.setdefault(numbers[name], (statement, table, row))
            order = np.argsort(cases, kind="stable")
            self.parts[place] = Rows(table, rows[order], cases[order])
        return list(numbers)


def _warn_of_other_spellings(
    names: list[str], rows: list[int], earlier: Collection[str], table: Table, columns: list[int]
) -> None:
    """Of a group that an earlier table has."""
    others = {folded(name): name for name in earlier}
    for name, row in zip(names, rows, strict=True):
        if name not in earlier and (other := others.get(folded(name))):
            table.notes += table.error(
                mistakes.LOOKALIKES, row, columns[0], other=other
            ).diagnostics
            return


def _group_name(statement: tree.Data, table: Table, columns: list[int], row: int) -> str:
    if not columns:
        return f"row {row + 1}"
    texts = [table.text(row, column) for column in columns]
    pairs = zip(statement.by, texts, strict=True)
    return texts[0] if len(texts) == 1 else ", ".join(map("=".join, pairs))


def _names_in(part: Rows, column: int, cases: Array) -> list[str]:
    """The entities that a column names, which have to be the same in every case."""
    table, rows, owners = part.of_cases(cases)
    table.warn_of_lookalikes(column)
    codes, texts = table.column(column)
    pieces = np.split(
        codes[rows], [] if owners is None else np.searchsorted(owners, np.arange(1, len(cases)))
    )
    named = [tuple(dict.fromkeys(piece.tolist())) for piece in pieces]
    if len(set(named)) > 1:
        raise Unbatchable(named)
    return [texts[code] for code in named[0] if not is_missing(texts[code])]


def _read(statement: tree.Data, files: Files, headers: Headers) -> Table:
    if isinstance(statement.frame, Table):
        return statement.frame
    path = (
        statement.frame
        if isinstance(statement.frame, Path | readers.Stream)
        else files.resolve(statement.path, statement.span)
    )
    return readers.read_file(path, statement.span, headers.expects)


def _statements(study: Study, block: tree.Condition | None) -> Program:
    """Everything outside the blocks, and one block's own. Its queries come last."""
    own = block.statements if block else ()
    statements: list[tree.Statement] = []
    for statement in study.program.statements:
        if statement is block:
            statements += [inner for inner in own if not isinstance(inner, tree.Query)]
        elif not isinstance(statement, tree.Condition):
            statements.append(statement)
    statements += [inner for inner in own if isinstance(inner, tree.Query)]
    return Program((*statements, *(setting for lot in study.overrides for setting in lot)))


def _layers(study: Study, block: tree.Condition | None) -> dict[Span, int]:
    """Ranks the `set` statements: by file in the order read, then the condition, then overrides."""
    by_source: dict[object, list[tree.Set]] = {}
    for setting in study.program.of_kind(tree.Set):
        by_source.setdefault(setting.span.source, []).append(setting)
    own = Program(block.statements if block else ()).of_kind(tree.Set)
    lots = [*by_source.values(), own, *study.overrides]
    return {setting.span: layer for layer, lot in enumerate(lots) for setting in lot}


def compilations_without_data(study: Study) -> Iterator[tuple[Span | None, Compilation]]:
    """Enough to check each condition's names and types, with no table read."""
    blocks: Sequence[tree.Condition | None] = study.program.of_kind(tree.Condition)
    for block in blocks or [None]:
        program = _statements(study, block)
        unit = Compilation(program, Ontology(program), _layers(study, block), None)
        yield block.span if block else None, unit


def families(study: Study, tables: dict[Span, Table], errors: Errors) -> Iterator[Family]:
    """`tables` holds what each `data` statement has read, and gains the rest."""
    blocks: Sequence[tree.Condition | None] = study.program.of_kind(tree.Condition)
    first: dict[str, tree.Condition] = {}
    for block in blocks or [None]:
        family = None
        with errors:
            if block and first.setdefault(block.name, block) is not block:
                place = first[block.name].span.place
                raise mistakes.DECLARED_TWICE.at(block.span, name=block.name, place=place)
            family = Family(study, block, tables)
        if family:
            yield family
