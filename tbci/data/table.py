"""A table of text cells, whatever it was read from."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from tbci import limits, mistakes
from tbci.compiler.spellings import FULL_WIDTH, MISSING_SPELLINGS, Spellings, folded
from tbci.diagnostics import Diagnostic, Mistake, Source, Span, TheoryError, listed, nearest
from tbci.model.terms import Array

Expected: TypeAlias = Callable[[str], bool]
"""Whether the theory would read a column with some header."""

ROWS_SEARCHED = 50
"""For the header."""

HOW_TO_WRITE_A_NUMBER = "write a number as in -1250.5, with no unit or thousands separator"

_NUMBER = re.compile(r"[-+]?(?:[0-9]++[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")


class Column(NamedTuple):
    """Each row's cell, as an index into the distinct texts, so that each is decoded once."""

    codes: Array
    texts: list[str]


class Header(NamedTuple):
    row: int
    known: int
    """How many of its cells the theory reads."""
    width: int


def find_header(rows: Sequence[Sequence[str]], expected: Expected) -> Header:
    """The first row that the theory can read, unless it looks like a title above a better one."""
    candidates = []
    for number, row in enumerate(rows):
        if cells := [cell.strip() for cell in row if cell.strip()]:
            candidates.append(Header(number, sum(map(expected, cells)), len(cells)))
    for place, header in enumerate(candidates):
        is_title = any(
            below.width > header.width and (header.width == 1 or below.known > header.known)
            for below in candidates[place + 1 :]
            if below.known
        )
        if header.known and not is_title:
            return header
    return max(candidates, key=lambda header: header.width, default=Header(0, 0, 0))


def check_cells(count: int, span: Span) -> None:
    """A small file can claim a great many cells."""
    if count > limits.SHEET_CELLS:
        raise mistakes.TOO_MANY.at(span, what="cells", limit=limits.SHEET_CELLS)


def spelt(value: object) -> str:
    """A cell of a frame or a workbook, as a text file would hold it."""
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    return str(value).strip()


def _tidied(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def encoded(cells: Sequence[str]) -> Column:
    places: dict[str, int] = {}
    code_of = {cell: places.setdefault(_tidied(cell), len(places)) for cell in dict.fromkeys(cells)}
    return Column(np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells)), list(places))


def is_missing(text: str) -> bool:
    return text.casefold() in MISSING_SPELLINGS


def plain_number(text: str) -> str:
    """With the digits and the minus sign that a keyboard in any country types."""
    return text if text.isascii() else text.translate(FULL_WIDTH).replace("−", "-")


def is_never(text: str) -> bool:
    return text.casefold() in ("never", "inf", "infinity")


def as_number(text: str) -> float:
    """NaN if the cell is empty, and infinity if it holds something else."""
    if _NUMBER.fullmatch(text := plain_number(text)):
        return float(text.replace(",", "."))
    return np.nan if is_missing(text) else np.inf


class Table:
    def __init__(
        self,
        name: str,
        headers: Sequence[str],
        read_column: Callable[[int], Column],
        lines: Array,
        source: Source | None = None,
        delimiter: str = "",
    ) -> None:
        self.name = name
        self.headers = list(map(_tidied, headers))
        self._spellings = Spellings(self.headers)
        self.size = len(lines) - 1
        self.notes: list[Diagnostic] = []
        if not self.size:
            self.notes.append(mistakes.ONLY_HEADER.about(None, table=name))
        self.last_label = ""
        """The first cell of a text's or a sheet's last row, which may say that it is a total."""
        self._read_column = read_column
        self._lines = lines
        """The line of the header, then of each row."""
        self._source = source
        self._delimiter = delimiter
        self._columns: dict[int, Column] = {}
        self._numbers: dict[int, Array] = {}
        self._reviewed: set[int] = set()

    def __getstate__(self) -> dict[str, object]:
        """With every column read, since whatever reads them may not pickle."""
        columns = list(map(self.column, range(len(self.headers))))
        return vars(self) | {"_read_column": columns.__getitem__}

    def within_page(self, has_title: bool, last_label: str) -> Table:
        """For a text or a sheet, which may have lines above its header and a total at its foot."""
        self.last_label = last_label
        if has_title:
            self.notes.append(mistakes.SKIPPED_LINES.about(None, place=self.place(-1)))
        return self

    def column(self, index: int) -> Column:
        if index not in self._columns:
            self._columns[index] = self._read_column(index)
        return self._columns[index]

    def text(self, row: int, index: int) -> str:
        codes, texts = self.column(index)
        return texts[int(codes[row])]

    def find(self, header: str) -> int | None:
        places = self._spellings.places(header)
        if len(places) > 1:
            raise self.error(mistakes.DUPLICATE_HEADER, -1, places[-1])
        return places[0] if places else None

    def index(self, header: str, span: Span) -> int:
        if (index := self.find(header)) is None:
            hint = nearest(header, self.headers, f"its columns are {listed(self.headers)}")
            raise mistakes.NO_SUCH_COLUMN.at(span, table=self.name, name=header, hint=hint)
        return index

    def warn_of_lookalikes(self, index: int) -> None:
        """In a column of names, `south` and `South` are more often a slip than two things."""
        if index in self._reviewed:
            return
        self._reviewed.add(index)
        codes, texts = self.column(index)
        first: dict[str, str] = {}
        for row in np.sort(np.unique(codes, return_index=True)[1]).tolist():
            text = texts[codes[row]]
            if (other := first.setdefault(folded(text).rstrip("."), text)) != text:
                self.notes += self.error(mistakes.LOOKALIKES, row, index, other=other).diagnostics
                return

    def numbers(self, index: int, rows: Array, never: bool = False) -> Array:
        """The number in each of some rows' cells: NaN if it is empty, and infinity for `never`."""
        codes, texts = self.column(index)
        if index not in self._numbers:
            self._numbers[index] = np.array([as_number(text) for text in texts], float)
            self.check_separators(index)
        values: Array = self._numbers[index][codes[rows]]
        if (wrong := np.isinf(values)).any() and never:
            wrong &= ~np.array(list(map(is_never, texts)), bool)[codes[rows]]
        if wrong.any():
            row = rows[wrong.argmax()]
            raise self.error(
                mistakes.BAD_CELL, row, index, want="a number", hint=HOW_TO_WRITE_A_NUMBER
            )
        return values

    def check_filled(
        self, index: int, rows: Array, is_empty: Callable[[str], bool], why: str
    ) -> None:
        codes, texts = self.column(index)
        if (blank := np.array(list(map(is_empty, texts)), bool)[codes[rows]]).any():
            raise self.error(mistakes.EMPTY_CELL, rows[blank.argmax()], index, why=why)

    def check_separators(self, index: int) -> None:
        """1,250 is over a thousand in one country and under two in another."""
        codes, texts = self.column(index)
        for mark in ",." if self._delimiter == ";" else ",":
            plain = enumerate(map(plain_number, texts))
            marked = {code: t for code, t in plain if mark in t and _NUMBER.fullmatch(t)}
            if marked and all(map(_MAY_BE_THOUSANDS.fullmatch, marked.values())):
                row = int(np.isin(codes, list(marked)).argmax())
                raise self.error(mistakes.AMBIGUOUS_NUMBER, row, index)

    def span(self, row: int, index: int | None = None) -> Span | None:
        """Of a cell, or of a whole row. The header is row -1."""
        if self._source is None:
            return None
        line = self._source.line(int(self._lines[row + 1]))
        delimiter = re.escape(self._delimiter)
        field = rf'(?:^|{delimiter}) *("(?:[^"]|"")*+"|(?:\([^()"]*\)|[^{delimiter}])*+)'
        cells = [match.span(1) for match in re.finditer(field, line.text)]
        if index is None or index >= len(cells):
            return line
        return Span(self._source, *(line.start + end for end in cells[index]))

    def place(self, row: int) -> str:
        line = self._lines[row + 1]
        return f"{self.name}:{line}" if self._source else f"row {line} of {self.name}"

    def error(self, mistake: Mistake, row: int, index: int, **details: object) -> TheoryError:
        text = self.text(row, index) if row >= 0 else ""
        where = f"column `{self.headers[index]}`"
        if self._source is None:
            where += f" of {self.place(row) if row >= 0 else self.name}"
        return mistake.at(self.span(row, index), text=text, column=where, **details)
