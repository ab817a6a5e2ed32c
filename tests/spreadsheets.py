"""Writes workbooks for the tests to read."""

import io
from zipfile import ZipFile, ZipInfo

import xlsxwriter

FIRST_SHEET = "xl/worksheets/sheet1.xml"


def workbook(sheets):
    """The bytes of an .xlsx file, from the rows of each sheet."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def with_part_changed(raw, name, change):
    """A workbook with one member of its archive rewritten."""
    with ZipFile(io.BytesIO(raw)) as old, ZipFile(file := io.BytesIO(), "w") as new:
        for part in old.namelist():
            content = old.read(part)
            new.writestr(ZipInfo(part), change(content.decode()) if part == name else content)
    return file.getvalue()
