"""What calamine doesn't report of an OpenDocument workbook: its merged cells, and its true size."""

from __future__ import annotations

from typing import IO
from xml.parsers import expat

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of its first cell, and of its last."""


class Survey:
    def __init__(self, content: IO[bytes]) -> None:
        self.merges: dict[str, list[Merge]] = {}
        """By sheet."""
        self._widths: dict[str, int] = {}
        self._heights: dict[str, int] = {}
        self._sheet = ""
        self._row = self._next_row = self._column = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._visit
        parser.ParseFile(content)

    @property
    def cells(self) -> int:
        """Up to each sheet's last filled row and column. A few bytes can repeat one endlessly."""
        return sum(width * self._heights[sheet] for sheet, width in self._widths.items())

    def _visit(self, tag: str, attributes: dict[str, str]) -> None:
        def count(name: str) -> int:
            return int(attributes.get(f"table:number-{name}", 1))

        if tag == "table:table":
            self._sheet, self._next_row = attributes.get("table:name", ""), 0
        elif tag == "table:table-row":
            self._row, self._column = self._next_row, 0
            self._next_row += count("rows-repeated")
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            first = self._column
            self._column += count("columns-repeated")
            if "office:value-type" in attributes or "office:value" in attributes:
                self._widths[self._sheet] = max(self._widths.get(self._sheet, 0), self._column)
                self._heights[self._sheet] = self._next_row
                if (last := self._row + count("rows-spanned") - 1) > self._row:
                    merge = (self._row, first), (last, first)
                    self.merges.setdefault(self._sheet, []).append(merge)
