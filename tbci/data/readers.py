"""Picks the reader for a table. Each is imported when it is first needed."""

from __future__ import annotations

import io
from pathlib import Path
from typing import IO, Any

from tbci import limits, mistakes
from tbci.compiler.sources import read_bytes, read_within, shown_path
from tbci.data.table import Expected, Table, check_cells
from tbci.diagnostics import Source, Span

SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".xlsx", ".xls", ".ods", ".parquet")

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Stream:
    """What an open file held. It becomes a table once a theory says which headers to expect."""

    def __init__(self, file: IO[Any]) -> None:
        name = getattr(file, "name", None)
        self.name = name if isinstance(name, str) else "<stream>"
        self.content: bytes | str = read_within(file.read, self.name, None, limits.TABLE_BYTES)


def snapshot(data: Any) -> Table | Stream:
    """Copies an open file or a data frame, so that what later happens to it changes no theory."""
    from tbci.data.frames import read_frame

    if isinstance(data, Stream):
        return data
    return Stream(data) if hasattr(type(data), "read") else read_frame(data)


def read_file(file: Path | Stream, span: Span, expected: Expected) -> Table:
    """Goes by the first bytes, since standard input has no suffix and exports have wrong ones."""
    from tbci.data.delimited import read_text

    if isinstance(file, Stream):
        name, content = file.name, file.content
    else:
        name, content = shown_path(file), read_bytes(file, span, limits.TABLE_BYTES)
    if isinstance(content, bytes):
        if content.startswith(_PARQUET) and content.endswith(_PARQUET):
            return _read_parquet(content, name, span)
        if content.startswith(_WORKBOOKS):
            from tbci.data.workbooks import read_workbook

            return read_workbook(content, name, span, expected)
        content = _decoded(content, name, span)
    return read_text(Source(name, content.removeprefix("\ufeff")), expected)


def _decoded(raw: bytes, name: str, span: Span) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    # Other text is hardly ever valid UTF-8, but a few letters of UTF-8 can score higher as cp1252.
    best = max(found, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if best is None or "\0" in (text := str(best)):
        reason = "it isn't text, a workbook or Parquet"
        raise mistakes.NOT_A_TABLE.at(span, name=name, reason=reason)
    return text


def _read_parquet(raw: bytes, name: str, span: Span) -> Table:
    from tbci.data.frames import read_frame

    try:
        import pyarrow.parquet
    except ImportError:
        raise mistakes.MISSING_EXTRA.at(span, what="reading Parquet", package="pyarrow") from None
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(raw))
        check_cells(file.metadata.num_rows * file.metadata.num_columns, span)
        frame = file.read(use_threads=False)
        frame.validate(full=True)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError):
        raise mistakes.NOT_A_TABLE.at(span, name=name, reason="its Parquet is damaged") from None
    return read_frame(frame, name)
