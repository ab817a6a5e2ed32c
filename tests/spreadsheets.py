"""Writes workbooks for the tests to read."""

import io

import xlsxwriter


def workbook(sheets):
    """The bytes of an .xlsx file, from the rows of each sheet."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()
