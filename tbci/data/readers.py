"""Reads delimited text and data frames as tables."""

from __future__ import annotations

import csv
import io
import itertools
from collections.abc import Callable, Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from tbci import limits, mistakes
from tbci.compiler.program import read_bytes, shown_path
from tbci.data.table import Table, encoded
from tbci.diagnostics import Source, Span

Expected: TypeAlias = Callable[[str], bool]
"""Whether the theory would read a column with some header."""

_DELIMITERS = ",\t;| "
_LINES_SEARCHED = 50


def read_file(path: Path, span: Span, expected: Expected) -> Table:
    return read_text(
        _decoded(read_bytes(path, span, limits.TABLE_BYTES), shown_path(path), span), expected
    )


def _decoded(raw: bytes, name: str, span: Span) -> Source:
    from charset_normalizer import from_bytes

    best = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if best is None or "\0" in (text := str(best)):
        raise mistakes.NOT_A_TABLE.at(span, name=name, reason="it isn't text")
    return Source(name, text.removeprefix("\ufeff"))


def _reader(text: str, delimiter: str) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=False)


def _is_blank(row: list[str]) -> bool:
    return not "".join(row).strip()


def _rejoined(header: list[str], delimiter: str) -> list[str]:
    """Mends a header such as Contact(a, d), which was typed without quotes."""
    mended: list[str] = []
    for field in header:
        if mended and mended[-1].count("(") > mended[-1].count(")"):
            mended[-1] += f"{delimiter.strip()} {field}"
        else:
            mended.append(field)
    return header if mended and mended[-1].count("(") > mended[-1].count(")") else mended


def _find_header(text: str, expected: Expected) -> tuple[str, int]:
    """The delimiter and the header's row: those that give the most columns the theory reads."""

    def candidate(delimiter: str) -> tuple[tuple[int, int], str, int]:
        rows = list(itertools.islice(_reader(text, delimiter), _LINES_SEARCHED))
        widths = [sum(bool(field.strip()) for field in row) for row in rows]
        for number, row in enumerate(rows):
            known = sum(expected(field.strip()) for field in _rejoined(row, delimiter))
            if known and (widths[number] > 1 or max(widths[number:]) == 1):
                # Spaces also part the words of a title, so they have to explain more.
                return (known - (delimiter == " "), widths[number]), delimiter, number
        first = next((number for number, width in enumerate(widths) if width), 0)
        return (0, widths[first] * (delimiter != " ") if rows else 0), delimiter, first

    return max(map(candidate, _DELIMITERS), key=itemgetter(0))[1:]


def read_text(source: Source, expected: Expected) -> Table:
    try:
        delimiter, start = _find_header(source.text, expected)
        rows = list(reader := _reader(source.text, delimiter))
    except csv.Error as error:
        raise mistakes.NOT_A_TABLE.at(None, name=source.name, reason=error) from None
    if all(map(_is_blank, rows)):
        raise mistakes.NOT_A_TABLE.at(None, name=source.name, reason="it is empty")
    lines = np.arange(1, len(rows) + 1)
    if reader.line_num != len(rows):  # some quoted cell holds a line break
        lines[1:] += np.cumsum(["".join(row).count("\n") for row in rows[:-1]], dtype=int)
    _check_quotes_close(rows[-1], source, int(lines[-1]))
    header = _rejoined(rows[start], delimiter)
    while not header[-1].strip():
        header.pop()
    kept = [
        n
        for n in range(start + 1, len(rows))
        if any(row := rows[n]) and (row[0].strip() or not _is_blank(row))
    ]
    body = [rows[number] for number in kept]
    for number, row in zip(kept, body, strict=True) if set(map(len, body)) - {len(header)} else ():
        if len(row) < len(header) or not _is_blank(row[len(header) :]):
            raise mistakes.RAGGED_ROW.at(
                source.line(int(lines[number])), found=len(row), wanted=len(header)
            )
    table = Table(
        source.name,
        header,
        lambda index: encoded(list(map(itemgetter(index), body))),
        lines[[start, *kept]],
        source,
        delimiter,
    )
    table.skipped_lines = sum(not _is_blank(row) for row in rows[:start])
    return table


def _check_quotes_close(last: list[str], source: Source, line: int) -> None:
    """A quote that never closes would swallow the rest of the file into one cell."""
    if last and "\n" in last[-1].strip() and not source.text.rstrip().endswith('"'):
        raise mistakes.UNCLOSED.at(source.line(line), bracket='"')


def _spell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()


def read_frame(frame: Any) -> Table:
    """Any frame that narwhals knows, or a mapping from headers to columns."""
    name = "the data frame"
    if isinstance(frame, Mapping):
        columns = {header: list(cells) for header, cells in frame.items()}
    else:
        import narwhals

        try:
            native = narwhals.from_native(frame)
        except (TypeError, ValueError) as error:
            raise mistakes.NOT_A_TABLE.at(None, name=name, reason=error) from None
        eager = native.collect() if isinstance(native, narwhals.LazyFrame) else native
        columns = eager.to_dict(as_series=False)
    cells = list(columns.values())
    if len(sizes := set(map(len, cells))) != 1:
        raise mistakes.NOT_A_TABLE.at(None, name=name, reason="its columns aren't all one length")
    lines = np.arange(sizes.pop() + 1)
    return Table(name, list(map(str, columns)), lambda index: encoded(cells[index], _spell), lines)
