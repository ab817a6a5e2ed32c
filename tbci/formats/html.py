"""Writes results as HTML, for a notebook. Every name and label is escaped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import chain
from pathlib import Path

from tbci.compiler.program import is_network
from tbci.diagnostics import Diagnostic, Source, printable
from tbci.study.conditions import Study
from tbci.syntax import tree

_MOST_ROWS = 200


def text(value: str) -> str:
    """The span keeps a notebook from reading `$...$` as mathematics."""
    safe = escape(printable(value))
    return f'<span class="tex2jax_ignore mathjax_ignore">{safe}</span>' if "$" in safe else safe


def paragraphs(lines: Iterable[object]) -> str:
    return "".join(f"<p>{text(str(line))}</p>" for line in lines)


def remarks(diagnostics: Iterable[Diagnostic]) -> str:
    return paragraphs(f"{each.severity}: {each.message}" for each in diagnostics)


def table(rows: Sequence[Mapping[str, str]]) -> str:
    """Leaves out the columns that are empty."""
    shown = rows[:_MOST_ROWS]
    headers = [name for name in (rows[0] if rows else ()) if any(row[name] for row in shown)]

    def line(tag: str, cells: Iterable[str]) -> str:
        inner = "".join(f'<{tag} style="text-align: left">{text(c)}</{tag}>' for c in cells)
        return f"<tr>{inner}</tr>"

    body = "\n".join(line("td", [row[name] for name in headers]) for row in shown)
    more = [f"… and {len(rows) - len(shown):,} more rows"] if len(rows) > len(shown) else []
    whole = f"<table><thead>{line('th', headers)}</thead><tbody>\n{body}\n</tbody></table>"
    return whole * bool(rows) + paragraphs(more)


def theory(study: Study) -> str:
    """The text of each of its files and additions, and then its settings."""
    by_source: dict[Source, list[tree.Statement]] = {}
    for statement in (*study.program.statements, *chain(*study.overrides)):
        by_source.setdefault(statement.span.source, []).append(statement)
    parts = []
    for source, statements in by_source.items():
        name = [source.name] if not source.name.startswith("<") else []
        lines, kinds = source.text.strip().splitlines(), Counter(map(type, statements))
        if is_network(Path(source.name)):
            size = f"{kinds[tree.Predicates]:,} variables and {kinds[tree.Rule]:,} edges"
            parts.append(paragraphs([f"{source.name}: a network of {size}"]))
        else:
            if (left := len(lines) - _MOST_ROWS) > 0:
                lines[_MOST_ROWS:] = [f"# … and {left:,} more lines"]
            parts.append(paragraphs(name) + _highlighted("\n".join(lines)))
    return "".join(parts) or paragraphs(["an empty theory"])


def _highlighted(source: str) -> str:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter

    from tbci.formats.highlighting import TheoryLexer

    return highlight(source, TheoryLexer(), HtmlFormatter(noclasses=True, nobackground=True))
