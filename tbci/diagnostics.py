"""Places in the user's text, and how a message about one is shown."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from types import TracebackType
from typing import NamedTuple

_SHOWN_WIDTH = 100
_MOST_ERRORS = 20
_LONGEST_DETAIL = 500
_LINE_ENDS = ("\n", "\r", "\r\n")
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|$)")


class Source:
    """A text, and the folder that its relative paths start from."""

    def __init__(self, name: str, text: str, folder: Path | None = None) -> None:
        self.name = name
        self.text = text
        self.folder = folder

    def line(self, number: int) -> Span:
        match = next(islice(_LINE.finditer(self.text), number - 1, None), None)
        return Span(self, *(match.span(1) if match else (0, 0)))


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    def to(self, last: Span) -> Span:
        return Span(self.source, self.start, last.end)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        feeds, returns, both = (self.source.text.count(end, 0, self.start) for end in _LINE_ENDS)
        return feeds + returns - both + 1

    @property
    def column(self) -> int:
        text = self.source.text
        return self.start - max(text.rfind("\n", 0, self.start), text.rfind("\r", 0, self.start))

    @property
    def place(self) -> str:
        return f"{self.source.name}:{self.line}"

    def excerpt(self) -> list[str]:
        """The span's first line, and marks under the span."""
        offset = self.column - 1
        line = next(_LINE.finditer(self.source.text, self.start - offset))[1].replace("\t", " ")
        cut = max(0, offset - _SHOWN_WIDTH // 2) if len(line) > _SHOWN_WIDTH else 0
        shown = "".join(c if c.isprintable() else "?" for c in line[cut : cut + _SHOWN_WIDTH])
        marks = "^" * max(1, min(self.end - self.start, len(shown) - (offset - cut)))
        number = str(self.line)
        return [f" {number} | {shown}", f" {' ' * len(number)} | {' ' * (offset - cut)}{marks}"]


class Diagnostic(NamedTuple):
    """An error, a warning or a note."""

    severity: str
    message: str
    hint: str = ""
    span: Span | None = None
    kind: Mistake | None = None

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.message}"]
        if self.span:
            lines = [f"{self.span.place}:{self.span.column}: {lines[0]}", *self.span.excerpt()]
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class TheoryError(Exception):
    """Bad input. `diagnostics` holds each independent mistake that was found."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class Mistake(NamedTuple):
    """The wording of one kind of diagnostic; `mistakes` holds them all."""

    message: str
    hint: str = ""
    severity: str = "error"

    def about(self, span: Span | None, /, **details: object) -> Diagnostic:
        shown = {k: _shown(v) if isinstance(v, str) else v for k, v in details.items()}
        message, hint = (text.format(**shown) for text in (self.message, self.hint))
        return Diagnostic(self.severity, message, hint.strip(), span, self)

    def at(self, span: Span | None, /, **details: object) -> TheoryError:
        return TheoryError(self.about(span, **details))


def _shown(detail: str) -> str:
    return printable(detail[:_LONGEST_DETAIL]) + ("…" if len(detail) > _LONGEST_DETAIL else "")


def printable(text: str) -> str:
    """Without the control characters that could steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


class Errors:
    """Collects what each `with errors:` block raises, so that one run reports them all."""

    def __init__(self) -> None:
        self._found: dict[object, Diagnostic] = {}

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if not isinstance(error, TheoryError):
            return False
        for diagnostic in error.diagnostics:
            self._found.setdefault(diagnostic.span or diagnostic, diagnostic)
        if len(self._found) >= _MOST_ERRORS:
            self.raise_any()
        return True

    def raise_any(self) -> None:
        def position(diagnostic: Diagnostic) -> tuple[str, int]:
            span = diagnostic.span
            return (span.source.name, span.start) if span else ("", 0)

        if self._found:
            raise TheoryError(*sorted(self._found.values(), key=position)) from None


def nearest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A hint that offers the known name most like `name`."""
    from difflib import get_close_matches

    folded = {other.casefold(): other for other in known}
    close = get_close_matches(name.casefold()[:100], list(folded)[:5000], n=1)
    return f"did you mean `{folded[close[0]]}`?" if close else otherwise


def listed(items: Iterable[str], most: int = 8, last: str = "and") -> str:
    """Items as an English list, shortened if it is long."""
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)
