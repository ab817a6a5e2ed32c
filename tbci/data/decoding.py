"""Turns the rows of a table into trials."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from tbci import limits, mistakes
from tbci.compiler.entities import Entities
from tbci.compiler.spellings import TRUTH_SPELLINGS, Spellings, folded
from tbci.data.cells import Rows
from tbci.data.headers import Layout, Target
from tbci.data.table import (
    HOW_TO_WRITE_A_NUMBER,
    Table,
    as_number,
    is_missing,
    is_never,
    plain_number,
)
from tbci.data.trials import Block
from tbci.diagnostics import listed, nearest
from tbci.model.atoms import Atom, Domain
from tbci.model.tallies import distinct_rows
from tbci.model.terms import Array
from tbci.model.times import tick_of
from tbci.syntax import tree

_WANTED = {"count": "a count", "time": "a time, or never"}
_TOTALS = ("total", "totals", "grand total", "sum")
_LISTED = re.compile(r"(?:\([^()]*\)|[^\s+,;])+")
_FORCED_CELL = re.compile(r"do\s*\((.*)\)", re.IGNORECASE)


class Decoded(NamedTuple):
    block: Block
    entry_of_row: Array
    """For each of the rows read, its entry in the block."""
    unobserved_cells: int


def in_order_of_appearance(keys: Array) -> tuple[Array, Array]:
    """Numbers distinct rows as they first appear. Gives each one's place, and each row's number."""
    first, kinds = distinct_rows(keys)
    order = np.argsort(first)
    return first[order], np.argsort(order)[kinds]


def codes_of(table: Table, columns: list[int], rows: Array) -> Array:
    codes = np.array([table.column(i).codes[rows] for i in columns], int)
    return codes.reshape(len(columns), len(rows)).T


def decode(
    statement: tree.Data, part: Rows, layout: Layout, entities: Entities, cases: int
) -> Decoded:
    table, rows = part.table, part.rows
    _check_not_totals(table, rows, layout)
    owner = np.zeros(len(rows), int) if part.cases is None else part.cases
    if statement.per or statement.as_one_trial:
        per = [table.index(statement.per, statement.span)] if statement.per else []
        for column in per:
            table.check_filled(column, rows, is_missing, "it says which trial the row is in")
        starts, entry_of_row = in_order_of_appearance(
            np.column_stack([owner, codes_of(table, per, rows)])
        )
        read, trial_of, kinds = rows, entry_of_row, np.arange(len(starts))
    else:
        used = [c for t in layout.targets for c in (*t.columns, *t.args) if isinstance(c, int)]
        first, kinds = distinct_rows(
            codes_of(table, used if layout.do is None else [*used, layout.do], rows)
        )
        starts = entry_of_row = np.arange(len(rows))
        read, trial_of = rows[first], np.arange(len(first))
    sheet = _Sheet(table, layout, entities, read, trial_of)
    counts = _counts(table, layout.repeats, rows, starts, entry_of_row)
    blanks = np.bincount(trial_of, sheet.blanks, len(sheet.values))
    repeats = cases if part.cases is None else 1
    block = Block(
        list(sheet.columns),
        sheet.values,
        sheet.forced,
        np.repeat(np.arange(cases), len(starts)) if part.cases is None else owner[starts],
        np.tile(kinds, repeats),
        np.tile(counts, repeats),
        lambda entry: table.place(rows[starts[entry % len(starts)]]),
    )
    return Decoded(block, entry_of_row, int(blanks[kinds].sum()))


def _counts(
    table: Table, index: int | None, rows: Array, starts: Array, entry_of_row: Array
) -> Array:
    if index is None:
        return np.ones(len(starts))
    counts = table.numbers(index, rows)
    if not (fine := (counts >= 0) & (counts <= limits.TRIALS) & (counts == np.floor(counts))).all():
        raise table.error(
            mistakes.BAD_CELL, rows[fine.argmin()], index, want="a number of trials", hint=""
        )
    if (differs := counts != counts[starts][entry_of_row]).any():
        raise table.error(mistakes.ROWS_DISAGREE, rows[differs.argmax()], index, what="the count")
    shared: Array = counts[starts]
    return shared


class _Sheet:
    """The values and interventions that some rows give to the trials that they belong to."""

    def __init__(
        self, table: Table, layout: Layout, entities: Entities, rows: Array, trials: Array
    ) -> None:
        self._table, self._entities, self._rows, self._trials = table, entities, rows, trials
        self.columns: dict[Atom, int] = {}
        targets = [
            (target, n)
            for target in layout.targets
            for n in range(2 if target.predicate.domain.kind == "point" else 1)
        ]
        places = [self._places(*each) for each in targets]
        self.values = np.full((trials.max(initial=-1) + 1, len(self.columns)), np.nan)
        self.forced = np.zeros(self.values.shape, bool)
        self.blanks = np.zeros(len(rows))
        _check_distinct([target for target in layout.targets if not target.forces], table)
        by_column: dict[int, list[Array]] = {}
        for (target, coordinate), place in zip(targets, places, strict=True):
            if not target.forces:
                self._fill(target, coordinate, place)
                for column in target.columns:
                    by_column.setdefault(column, []).append(place)
        for (target, _), place in zip(targets, places, strict=True):
            if target.forces:
                codes, texts = table.column(target.columns[0])
                chosen = np.array(list(map(_is_set, texts)), bool)[codes[rows]]
                self._force(chosen, place, target.columns[0])
        for chosen, column in () if layout.do is None else self._listed(layout.do, by_column):
            for place in by_column[column]:
                self._force(chosen, place, layout.do or 0)

    def _places(self, target: Target, coordinate: int) -> Array:
        """For each row, the column of `values` that holds the target's atom."""
        varying = [arg for arg in target.args if isinstance(arg, int)]
        first, kinds = distinct_rows(
            codes_of(self._table, varying, self._rows if varying else np.zeros(1, int))
        )
        atoms = [self._atom(target, self._rows[at] if varying else -1) for at in first]
        atoms = [(coordinate and atom.partner) or atom for atom in atoms]
        places = np.array([self.columns.setdefault(atom, len(self.columns)) for atom in atoms], int)
        return np.broadcast_to(places[kinds], len(self._rows))

    def _atom(self, target: Target, row: int) -> Atom:
        index = []
        for arg, kind in zip(target.args, target.predicate.kinds, strict=True):
            name = arg if isinstance(arg, str) else self._table.text(row, arg)
            entity = kind.root.spellings.index(name)
            if entity is None or not kind.admits(entity):
                details = {
                    "want": kind.type._replace(kind=kind),
                    "hint": nearest(name, kind.root.entities),
                }
                if isinstance(arg, str):
                    raise self._table.error(
                        mistakes.UNKNOWN_HEADER, -1, target.columns[0], **details
                    )
                raise self._table.error(mistakes.BAD_CELL, row, arg, **details)
            index.append(entity)
        return self._entities.atoms(target.predicate)[tuple(index)]

    def _fill(self, target: Target, coordinate: int, places: Array) -> None:
        table, domain = self._table, self._entities.domain(target.predicate)
        if coordinate >= len(target.columns):
            raise table.error(mistakes.POINT_COLUMNS, -1, target.columns[0])
        index = target.columns[coordinate]
        if not domain.size:
            table.check_separators(index)
        codes, texts = table.column(index)
        codes = codes[self._rows]
        wrapped = [_FORCED_CELL.fullmatch(text) for text in texts]
        plain = [match[1].strip() if match else t for match, t in zip(wrapped, texts, strict=True)]
        labels = Spellings(domain.labels)
        values = np.array([_value(text, domain, labels) for text in plain], float)[codes]
        if (wrong := values == -np.inf).any():
            row = self._rows[wrong].min()
            advice = "an empty or NA cell is unobserved"
            if row == 0 and not wrong[-1] and " " in table.text(row, index):
                advice = "delete any rows of labels under the header, or skip them with `where`"
            elif folded(table.text(row, index)) == folded(table.headers[index]):
                advice = "the header is repeated here, so delete this row"
            elif domain.kind == "boolean":
                advice += f"; for other codes, declare them, as in `{target.predicate.name}: M | F`"
            elif not domain.size:
                advice += f"; {HOW_TO_WRITE_A_NUMBER}"
            hint = nearest(table.text(row, index), domain.labels, advice)
            raise table.error(
                mistakes.BAD_CELL,
                row,
                index,
                want=listed(domain.labels, last="or") or _WANTED.get(domain.kind, "a number"),
                hint=hint,
            )
        blank = np.isnan(values)
        if target.predicate.given and blank.any():
            why = f"{target.predicate.name} is given, so it can't be unobserved"
            raise table.error(mistakes.EMPTY_CELL, self._rows[blank].min(), index, why=why)
        self.blanks += blank
        cells, seen = (self._trials[~blank], places[~blank]), values[~blank]
        before = self.values[cells]
        # Backwards, so that the first row wins. numpy would walk reversed views forwards again.
        self.values[cells[0][::-1].copy(), cells[1][::-1].copy()] = seen[::-1].copy()
        if (clash := (self.values[cells] != seen) | (~np.isnan(before) & (before != seen))).any():
            atom = list(self.columns)[cells[1][clash.argmax()]]
            raise table.error(
                mistakes.ROWS_DISAGREE, self._rows[~blank][clash.argmax()], index, what=atom.name
            )
        if any(wrapped):
            self._force(np.array([bool(match) for match in wrapped])[codes], places, index)

    def _force(self, chosen: Array, places: Array, index: int) -> None:
        cells = self._trials[chosen], places[chosen]
        if (blank := np.isnan(self.values[cells])).any():
            atom = list(self.columns)[cells[1][blank.argmax()]]
            raise self._table.error(
                mistakes.FORCED_TO_NOTHING, self._rows[chosen][blank].min(), index, atom=atom.name
            )
        self.forced[cells] = True

    def _listed(self, index: int, known: Collection[int]) -> Iterator[tuple[Array, int]]:
        """For each column that a `do` column lists, the rows that list it."""
        table = self._table
        codes, texts = table.column(index)
        codes = codes[self._rows]
        listing: dict[int, list[int]] = {}
        for code in np.unique(codes).tolist():
            text = texts[code]
            words = [text] if table.find(text) is not None else _LISTED.findall(text)
            for word in words if _is_set(text) or table.find(text) in known else ():
                column = table.find(word)
                if column is None and re.fullmatch(r"[0-9]{1,9}(\.0)?", word):
                    column = int(float(word)) - 1
                if column is None or column not in known:
                    advice = "list columns by header, or by number from 1"
                    hint = nearest(word, [table.headers[c] for c in known], advice)
                    row = self._rows[codes == code].min()
                    raise table.error(
                        mistakes.BAD_CELL, row, index, want="a list of atoms' columns", hint=hint
                    )
                listing.setdefault(column, []).append(code)
        for column, chosen in listing.items():
            yield np.isin(codes, chosen), column


def _check_not_totals(table: Table, rows: Array, layout: Layout) -> None:
    """Where the label's column is read, its cells are checked anyway."""
    is_totals = folded(table.last_label).rstrip(":") in _TOTALS and 0 in layout.unread
    if is_totals and (rows == table.size - 1).any():
        raise table.error(mistakes.TOTAL_ROW, table.size - 1, 0)


def _check_distinct(targets: list[Target], table: Table) -> None:
    first: dict[object, Target] = {}
    for target in targets:
        other = first.setdefault((target.predicate, target.args), target)
        if other.columns != target.columns:
            header = table.headers[other.columns[0]]
            raise table.error(mistakes.SAME_ATOM, -1, target.columns[0], other=header)


def _is_set(text: str) -> bool:
    return not is_missing(text) and TRUTH_SPELLINGS.get(text.casefold()) != 0


def _value(text: str, domain: Domain, labels: Spellings) -> float:
    """As the atom holds it: NaN if it is unobserved, and minus infinity if it is no value."""
    if not domain.size:
        if domain.tick and is_never(text):
            return np.inf
        number = as_number(text)
        if number == np.inf or (domain.kind == "count" and (number < 0 or number % 1 > 0)):
            return -np.inf
        return float(tick_of.compute(number, domain.tick)) if domain.tick else number
    if domain.kind == "boolean":
        value = TRUTH_SPELLINGS.get(plain_number(text).casefold())
    else:
        value = labels.index(text)
    if value is None and domain.kind != "named" and (number := as_number(text)) in domain.numbers:
        value = domain.numbers.index(number)
    return value if value is not None else np.nan if is_missing(text) else -np.inf
