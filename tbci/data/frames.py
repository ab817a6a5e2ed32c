"""Reads a data frame of any library, or a mapping from headers to columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tbci import mistakes
from tbci.data.table import Column, Table, encoded, spelt
from tbci.model.terms import Array


def read_frame(frame: Any, name: str = "the data frame") -> Table:
    if isinstance(frame, Mapping):
        columns = {header: _from_cells(cells, name) for header, cells in frame.items()}
    else:
        columns = {series.name: _from_series(series) for series in _series_of(frame, name)}
    cells = list(columns.values())
    if len(sizes := set(map(len, cells))) != 1:
        reason = "its columns aren't all one length" if cells else "it has no columns"
        raise mistakes.NOT_A_TABLE.at(None, name=name, reason=reason)
    lines = np.arange(sizes.pop() + 1)
    return Table(name, list(map(str, columns)), lambda index: _column(cells[index]), lines)


def _series_of(frame: Any, name: str) -> Iterable[Any]:
    import narwhals

    try:
        native = narwhals.from_native(frame)
    except TypeError:
        reason = f"it is of type {type(frame).__name__}, not a frame, a dict of columns or a path"
        raise mistakes.NOT_A_TABLE.at(None, name="this", reason=reason) from None
    except narwhals.exceptions.DuplicateError:
        reason = "two of its columns have one name"
        raise mistakes.NOT_A_TABLE.at(None, name=name, reason=reason) from None
    eager = native.collect() if isinstance(native, narwhals.LazyFrame) else native
    series: Iterable[Any] = eager.iter_columns()
    return series


def _from_series(series: Any) -> Array | list[object]:
    if series.dtype.is_numeric() or series.dtype.is_boolean():
        array: Array = series.to_numpy()
        if array.dtype != object:
            return array.copy()
    cells: list[object] = series.to_list()
    for row in np.flatnonzero(series.is_null().to_numpy()).tolist():
        cells[row] = None  # each library has nulls of its own
    return cells


def _from_cells(cells: object, name: str) -> Array | list[object]:
    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype != object:
        return cells.copy()
    if isinstance(cells, str | Mapping) or not isinstance(cells, Iterable):
        raise mistakes.NOT_A_TABLE.at(None, name=name, reason="each column has to be a list")
    return list(cells)


def _column(cells: Array | list[object]) -> Column:
    if isinstance(cells, list):
        return encoded([cell if type(cell) is str else spelt(cell) for cell in cells])
    values, places = np.unique(cells, return_inverse=True)
    codes, texts = encoded(list(map(spelt, values)))
    return Column(codes[places], texts)
