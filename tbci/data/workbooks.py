"""Reads one sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
from collections.abc import Sequence

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum

from tbci import mistakes
from tbci.data.table import ROWS_SEARCHED, Column, Expected, Table, encoded, find_header, spelt
from tbci.diagnostics import Span, listed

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
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = {
            about.name: _cells(book, about.name)
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet
        }
    except CalamineError:
        reason = "it is damaged, locked by a password, or an archive that isn't a workbook"
        raise mistakes.NOT_A_TABLE.at(span, name=name, reason=reason) from None
    return {title: rows for title, rows in sheets.items() if any(map(_is_filled, rows))}


def _cells(book: CalamineWorkbook, title: str) -> Cells:
    """A cell that is merged down several rows belongs to each of them."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(title, load_merged_cells=False).to_python(
            skip_empty_area=False
        )
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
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
    if filled[0] < start:
        table.notes.append(mistakes.SKIPPED_LINES.about(None, place=table.place(-1)))
    return table
