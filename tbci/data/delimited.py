"""Reads text with a separator between its cells."""

from __future__ import annotations

import csv
import io
import re
from functools import partial
from itertools import islice
from operator import itemgetter

import numpy as np

from tbci import mistakes
from tbci.data.records import Records, csv_reader
from tbci.data.table import ROWS_SEARCHED, Expected, Table, find_header
from tbci.diagnostics import Source

_DELIMITERS = ",\t;| "
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_CHARACTERS_SEARCHED = 1_000_000


def read_text(source: Source, expected: Expected) -> Table:
    if _JSON.match(source.text):
        raise mistakes.NOT_A_TABLE.at(
            None, name=source.name, reason="JSON isn't read; save it as CSV"
        )
    delimiter, start = _find_layout(source.text[:_CHARACTERS_SEARCHED], expected)
    records = Records(source, delimiter)
    filled = np.flatnonzero(records.filled())
    if not len(filled):
        raise mistakes.NOT_A_TABLE.at(None, name=source.name, reason="it is empty")
    start = max(start, int(filled[0]))
    header = _rejoined(records.row(start), delimiter)
    while header and not header[-1].strip():
        header.pop()
    body = filled[filled > start]
    ragged = (records.widths < len(header)) | records.filled(len(header))
    if ragged[body].any():
        row = body[ragged[body].argmax()]
        span = source.line(int(records.lines[row]))
        hint = (
            "an unobserved cell is left empty, and a cell that holds the separator goes in quotes"
        )
        if len(body) > 1 and (records.widths[body] == len(header) + 1).all() and ragged[body].all():
            hint = "so has every row; if the first is the row's name, give that column a header"
        raise mistakes.RAGGED_ROW.at(span, found=records.widths[row], wanted=len(header), hint=hint)
    lines = records.lines[np.append(start, body)]
    table = Table(source.name, header, partial(records.column, body), lines, source, delimiter)
    return table.within_page(filled[0] < start, records.row(filled[-1])[0])


def _find_layout(text: str, expected: Expected) -> tuple[str, int]:
    """The delimiter and the header's row: those that give the most columns the theory reads."""

    def candidate(delimiter: str) -> tuple[tuple[bool, int, int], str, int]:
        rows: list[list[str]] = []
        try:
            for row in islice(csv_reader(io.StringIO(text, newline=""), delimiter), ROWS_SEARCHED):
                rows.append(_rejoined(row, delimiter))
        except csv.Error:
            pass  # reported with its line, if this delimiter wins
        row_number, known, width = find_header(rows, expected)
        if delimiter == " ":  # spaces also part the words of a title, so they have to explain more
            known -= 1
        # Words in a cell can look like headers, but not to the extent of undoing a plain table.
        even = len({len(row) for row in rows[row_number:] if row}) == 1
        plain = delimiter != " " and row_number == 0 and even and known > 0 and width > 1
        return (plain, known, width), delimiter, row_number

    return max(map(candidate, _DELIMITERS), key=itemgetter(0))[1:]


def _rejoined(header: list[str], delimiter: str) -> list[str]:
    """Mends a header such as Contact(a, d), which was typed without quotes."""
    mended: list[list[str]] = []
    depth = 0
    for field in header:
        if depth == 0:
            mended.append([])
        mended[-1].append(field)
        depth = max(depth + field.count("(") - field.count(")"), 0)
    return header if depth else list(map(f"{delimiter.strip()} ".join, mended))
