"""Writes graphs in Graphviz's DOT language."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tbci.diagnostics import printable
from tbci.study.structure import FAINTEST, Structure


def _text(value: str) -> str:
    """Graphviz reads both backslash escapes and HTML entities inside quotes."""
    escaped = printable(value).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'


def _statements(structure: Structure, prefix: str) -> Iterator[str]:
    edges = {edge: p for edge, p in structure.edges.items() if p >= FAINTEST}
    linked = {name for edge in edges for name in edge}
    names = [*[name for name in structure.hidden if name in linked], *structure.named]
    ids = {name: f"{prefix}n{number}" for number, name in enumerate(names)}
    if structure.title:
        yield f"label={_text(structure.title)};"
    for name in names:
        style = ', style="rounded,dashed"' if name in structure.hidden else ""
        yield f"{ids[name]} [label={_text(structure.hidden.get(name, name))}{style}];"
    weighted = any(p < 1 for p in edges.values())
    for (cause, effect), p in edges.items():
        styles = [f'label="{p:.2f}"', f"penwidth={0.5 + 2 * p:.2f}"] if weighted else []
        styles += ["style=dashed"] * (cause in structure.hidden or effect in structure.hidden)
        attributes = f" [{', '.join(styles)}]" if styles else ""
        yield f"{ids[cause]} -> {ids[effect]}{attributes};"


def as_dot(structures: Sequence[Structure]) -> str:
    """One digraph, with a cluster for each of several graphs."""
    lines = ["labelloc=t;", "node [shape=box, style=rounded];"]
    for number, structure in enumerate(structures):
        if len(structures) == 1:
            lines += _statements(structure, "")
        else:
            inside = [f"  {line}" for line in _statements(structure, f"g{number}")]
            lines += [f"subgraph cluster_{number} {{", *inside, "}"]
    return "\n".join(["digraph {", *[f"  {line}" for line in lines], "}", ""])
