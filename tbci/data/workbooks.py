"""Reads one sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
import math
import zlib
from collections.abc import Sequence
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
)

from tbci import limits, mistakes
from tbci.data.opendocument import Merge, Survey
from tbci.data.table import (
    ROWS_SEARCHED,
    Column,
    Expected,
    Table,
    check_cells,
    encoded,
    find_header,
    spelt,
)
from tbci.diagnostics import Span, listed

_BYTES_A_CELL = 32
_OPENDOCUMENT = "content.xml"
Cells = Sequence[Sequence[object]]


def read_workbook(raw: bytes, name: str, span: Span, expected: Expected) -> Table:
    """Takes the first of the sheets that have the most columns the theory reads."""
    sheets = _filled_sheets(raw, name, span)
    if not sheets:
        raise mistakes.NOT_A_TABLE.at(span, name=name, reason="it is empty")
    headers = {
        title: find_header([list(map(spelt, row)) for row in rows[:ROWS_SEARCHED]], expected)
        for title, rows in sheets.items()
    }
    chosen = max(headers, key=lambda title: headers[title].known)
    table = _table(name, sheets.pop(chosen), headers[chosen].row)
    if sheets:
        others = listed(f"`{title}`" for title in sheets)
        note = mistakes.UNREAD_SHEETS.about(None, table=name, sheet=chosen, others=others)
        table.notes.append(note)
    return table


def _filled_sheets(raw: bytes, name: str, span: Span) -> dict[str, Cells]:
    try:
        merges = _looked_over(raw, name, span) if raw.startswith(b"PK") else {}  # xls isn't zipped
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = {
            about.name: _cells(book, about.name, merges.get(about.name, []), span)
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet
        }
    except (
        CalamineError,
        BadZipFile,
        ExpatError,
        zlib.error,
        NotImplementedError,
        ValueError,
    ) as error:
        reason = f"it is damaged, too large, locked by a password, or no workbook ({error})"
        raise mistakes.NOT_A_TABLE.at(span, name=name, reason=reason) from None
    return {title: rows for title, rows in sheets.items() if any(map(_is_filled, rows))}


def _looked_over(raw: bytes, name: str, span: Span) -> dict[str, list[Merge]]:
    """Refuses what would unpack to too much. Gives the merged cells that calamine won't."""

    def check(size: int) -> None:
        if size > limits.TABLE_BYTES:
            raise mistakes.FILE_TOO_LARGE.at(span, name=name, limit=limits.TABLE_BYTES)

    with ZipFile(io.BytesIO(raw)) as archive:
        check(sum(member.file_size for member in archive.infolist()))
        if _OPENDOCUMENT not in archive.namelist():
            return {}
        survey = Survey(archive.open(_OPENDOCUMENT))
    check(survey.cells * _BYTES_A_CELL)
    return survey.merges


def _cells(book: CalamineWorkbook, title: str, merged: list[Merge], span: Span) -> Cells:
    """An error reads as it is shown. A cell merged down several rows belongs to each of them."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    check_cells(math.prod(last + 1 for last in sheet.end or ()), span)
    rows = [
        [cell.value if isinstance(cell, CellError) else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _is_filled(row: Sequence[object]) -> bool:
    return any(map(spelt, row))


def _table(name: str, rows: Cells, start: int) -> Table:
    filled = [number for number, row in enumerate(rows) if _is_filled(row)]
    start = max(start, filled[0])
    body = [number for number in filled if number > start]

    def read_column(index: int) -> Column:
        return encoded([spelt(rows[number][index]) for number in body])

    table = Table(name, list(map(spelt, rows[start])), read_column, np.array([start, *body]) + 1)
    return table.within_page(filled[0] < start, spelt(rows[filled[-1]][0]))
