"""Results that are a few named tables, and the four ways to show them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from tbci.diagnostics import Diagnostic, listed
from tbci.formats import tables

if TYPE_CHECKING:
    import pandas

Columns: TypeAlias = dict[str, list[Any]]


def beside(own: Mapping[str, list[Any]], taken: Iterable[str], prefix: str) -> Columns:
    """Columns that the user named, renamed where a fixed column has the name."""
    fixed = set(taken)
    return {f"{prefix} {name}" if name in fixed else name: cells for name, cells in own.items()}


def columns_of(records: Sequence[Any], fields: Sequence[str]) -> Columns:
    """Named tuples as columns. Each `for` variable among `bindings` gets its own."""
    columns: Columns = {}
    for field in fields:
        cells = [getattr(record, field) for record in records]
        if field == "bindings":
            names = dict.fromkeys(name for cell in cells for name in cell)
            columns |= beside({n: [cell.get(n) for cell in cells] for n in names}, fields, "for")
        else:
            columns[field] = cells
    return columns


def _rows(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _spelt(name: str, cells: list[Any]) -> list[str]:
    pooled = name in ("condition", "group") and any(cells)
    absent = "overall" if pooled else "-" if any(isinstance(c, float) for c in cells) else ""

    def spelt(cell: Any) -> str:
        if cell is None or (isinstance(cell, float) and math.isnan(cell)):
            return absent
        if isinstance(cell, bool):
            return "yes" if cell else "no"
        return tables.number(cell) if isinstance(cell, float) else str(cell)

    return list(map(spelt, cells))


def as_text(columns: Columns) -> str:
    return tables.as_text(_rows({name: _spelt(name, cells) for name, cells in columns.items()}))


class Tidy:
    """`table` picks one of `TABLES`. CSV and data frames hold one, by default the first."""

    TABLES: ClassVar[tuple[str, ...]]
    _MOST_SHOWN: ClassVar[int | None] = 500
    """Rows of a table that isn't asked for by name."""
    diagnostics: tuple[Diagnostic, ...] = ()
    """Warnings and notes about the theory, its tables and the analysis."""

    def _columns(self, table: str) -> Columns:
        raise NotImplementedError

    def _summary(self) -> Sequence[str]:
        """The tables that are worth showing unasked."""
        return self.TABLES

    def columns(self, table: str | None = None) -> Columns:
        if table is not None and table not in self.TABLES:
            raise ValueError(f"the tables are {listed(self.TABLES)}, and not {table!r}")
        return self._columns(table or self.TABLES[0])

    def to_text(self, table: str | None = None) -> str:
        texts = []
        for name in [table] if table else self._summary():
            size = max(map(len, (columns := self.columns(name)).values()))
            if not table and self._MOST_SHOWN and size > self._MOST_SHOWN:
                texts.append(
                    f"The table `{name}` has {size:,} rows, and `--show {name}` prints it."
                )
            elif size:
                texts.append(as_text(columns))
        return "\n\n".join(texts) or "no rows"

    def to_json(self, table: str | None = None) -> str:
        names = [table] if table else self.TABLES
        return tables.as_json({name: _rows(self.columns(name)) for name in names})

    def to_csv(self, table: str | None = None) -> str:
        return tables.as_csv(self.columns(table))

    def to_pandas(self, table: str | None = None) -> pandas.DataFrame:
        import pandas

        return pandas.DataFrame(self.columns(table))

    def _repr_html_(self) -> str:
        from tbci.formats import html

        found = [self.columns(name) for name in self._summary()]
        spelt = [{name: _spelt(name, cells) for name, cells in each.items()} for each in found]
        return "".join(html.table(_rows(each)) for each in spelt) + html.remarks(self.diagnostics)

    def __repr__(self) -> str:
        return self.to_text()
