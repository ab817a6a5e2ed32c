"""Picks the picture that suits a result, and gathers what it shows."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence, Sized
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tbci import mistakes
from tbci.diagnostics import Source, listed, nearest
from tbci.formats.pictures import KINDS
from tbci.formats.pictures.picture import Picture
from tbci.formats.pictures.series import (
    by_condition,
    by_given,
    counter_of,
    curves_of,
    grouped,
    series_of,
)
from tbci.model.atoms import Atom
from tbci.model.terms import Array, Expr
from tbci.study import samples, structure
from tbci.study.answering import answer
from tbci.study.answers import Answer, Graph
from tbci.study.origin import Origin, inputs_of
from tbci.study.structure import FAINTEST, SUREST, Edges, Structure
from tbci.syntax import tree
from tbci.syntax.parser import parse

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")

MOST_PANELS = 12
_MOST_GRAPHS = 48
_MOST_BARS = 60
_MOST_NODES = 120
_MANY_NODES = 60
_MANY_EDGES = 30
"""Uncertain ones, past which a heat map is easier to read than arrows."""

_ATOM = r'(\w+(?:\((?:"(?:[^"\\]|\\.)*"|[^()"])*\))?)'
_EDGE = re.compile(rf"P\({_ATOM} -> {_ATOM}\)")
_DRAWS = 4000


def drawn_by(module: str, function: str, *args: object) -> Callable[[], Figure]:
    """Those modules import matplotlib, which DOT output doesn't need."""
    return lambda: getattr(import_module(f"tbci.formats.pictures.{module}"), function)(*args)


def first(items: Mapping[str, T], most: int, what: str) -> tuple[dict[str, T], str]:
    """As many as fit, and a caption that owns up to the rest."""
    caption = f"The first {most} of {len(items):,} {what}." if len(items) > most else ""
    return dict(itertools.islice(items.items(), most)), caption


def cannot_draw(what: str, hint: str) -> Exception:
    return mistakes.CANNOT_DRAW.at(None, what=what, hint=hint)


def of_space(graphs: Sequence[Graph], origin: Origin | None) -> Picture:
    if not graphs or origin is None:
        raise cannot_draw("a space with no graph listed", "list some, as with `--top 6`")
    sections: dict[str, list[Graph]] = {}
    for graph in graphs:
        sections.setdefault(graph.condition or "", []).append(graph)
    sections, caption = first(sections, MOST_PANELS, "conditions")
    most = _MOST_GRAPHS // len(sections)
    if any(len(section) > most for section in sections.values()):
        caption += f" The {most} most probable graphs."
    shown = {
        name: structure.of_graphs(origin.workspace, section[:most])
        for name, section in sections.items()
    }
    titled = [
        graph._replace(title=f"{name}: {graph.title}" if name else graph.title)
        for name, section in shown.items()
        for graph in section
    ]
    draw = partial(_arrows, list(shown.items()), caption.strip())
    return Picture(draw, inputs_of(origin.workspace.study), titled)


def of_sweep(
    params: Mapping[str, Array], slots: Sized, *found: object, inputs: Sequence[Path]
) -> Picture:
    if not (params and slots):
        raise cannot_draw("a sweep with no params or no answers", "")
    return Picture(drawn_by("sweeps", "sweep", params, slots, *found), inputs)


def _arrows(sections: list[tuple[str, list[Structure]]], caption: str) -> Figure:
    sizes = [len(graph.named) for _, section in sections for graph in section]
    if not 0 < min(sizes) <= max(sizes) <= _MOST_NODES:
        hint = f"it takes 1 to {_MOST_NODES}; DOT and `--picture heatmap` take any number"
        raise cannot_draw(f"a graph of {max(sizes) * bool(min(sizes)):,} atoms", hint)
    return drawn_by("graphs", "graphs", sections, caption)()


def of_answers(answers: Sequence[Answer], origin: Origin | None, kind: str) -> Picture:
    if kind not in KINDS:
        hint = nearest(kind, KINDS, f"the pictures are {listed(KINDS, 12)}")
        raise cannot_draw(f"`{kind}`", hint)
    inputs = inputs_of(origin.workspace.study) if origin else []
    kind = _suited(answers, origin) if kind == "auto" else kind
    if kind in _CHARTS:
        return Picture(_CHARTS[kind](answers), inputs)
    if origin is None:
        raise cannot_draw(f"`{kind}` from these answers", "plot those that `query` returned")
    if kind in ("posterior", "points"):
        return Picture((_posteriors if kind == "posterior" else _points)(answers, origin), inputs)
    graphs, caption = _structures(answers, origin)
    uncertain = max(sum(FAINTEST <= p < 1 for p in graph.edges.values()) for graph in graphs)
    many = uncertain > _MANY_EDGES or max(len(graph.named) for graph in graphs) > _MANY_NODES
    if kind == "heatmap" or (kind == "edges" and many and all(graph.edges for graph in graphs)):
        if not all(graph.edges for graph in graphs):
            raise cannot_draw("a heat map of no edges", "add a `rule`, or entities for it")
        return Picture(drawn_by("charts", "heat_maps", graphs, caption), inputs, graphs)
    if any(0 < p < FAINTEST for graph in graphs for p in graph.edges.values()):
        caption += f" Edges below {FAINTEST} are left out."
    chances = [p for graph in graphs for p in graph.edges.values() if p >= FAINTEST]
    if chances and min(chances) < 1 and max(chances) >= SUREST:
        caption += f" Unlabelled edges are above {SUREST}."
    return Picture(partial(_arrows, [("", graphs)], caption.strip()), inputs, graphs)


def _suited(answers: Sequence[Answer], origin: Origin | None) -> str:
    if answers and all(map(counter_of, answers)):
        return "curves"
    if sum(each.rated is not None for each in answers) > 8:
        return "ratings"
    if origin and all(each.rated is None for each in answers):
        predicates = origin.workspace.study.program.of_kind(tree.Predicates)
        if any(tree.label(value) == "point" for p in predicates for value in p.values[:1]):
            return "points"
        if _edges(answers) is not None:
            return "edges"
        if all(samples.quantity(each.query) for each in answers) and not _maximises(origin):
            return "posterior"
    return "bars"


def _maximises(origin: Origin) -> bool:
    return any(tree.nodes_in(origin.workspace.study.program.statements, tree.Estimate))


def _edges(answers: Sequence[Answer]) -> dict[str | None, Edges] | None:
    """By condition, if every answer is the probability of an edge."""
    found: dict[str | None, Edges] = {}
    for each in answers:
        if not (edge := _EDGE.fullmatch(each.query)):
            return None
        if each.value is not None:
            found.setdefault(each.condition, {})[edge[1], edge[2]] = each.value
    return found


def _structures(answers: Sequence[Answer], origin: Origin) -> tuple[list[Structure], str]:
    workspace, solver, _ = origin
    sizes, _ = workspace.for_each_condition(
        (), lambda batch: [(name, _named_edges(batch.model.edges())) for name in batch.names]
    )
    asked = {each.condition for each in answers} or dict(sizes)
    possible = {name: edges for name, edges in sizes if name in asked}
    known = _edges(answers) or {}
    if any(known.get(name, {}).keys() != edges for name, edges in possible.items()):
        every = [s for s in parse(Source("<plot>", "query P(* -> *)")) if isinstance(s, tree.Query)]
        known = _edges(answer(workspace, every, solver)[0]) or {}
    defined = {name or "": name for name, edges in possible.items() if name in known or not edges}
    if not defined:
        raise cannot_draw("a graph when no hypothesis allows the data", "")
    shown, caption = first(defined, MOST_PANELS, "conditions")
    edges = {name: known.get(name, {}) for name in shown.values()}
    return structure.of_posterior(workspace, solver, edges), caption


def _named_edges(edges: list[tuple[Atom, Atom, Expr]]) -> set[tuple[str, str]]:
    return {(c.name, e.name) for c, e, _ in edges if not (c.hidden or e.hidden)}


def _curves(answers: Sequence[Answer]) -> Callable[[], Figure]:
    if not (counted := list(filter(counter_of, answers))):
        hint = "ask for one, as in `P(...) after trial T for T in 0..trials`"
        raise cannot_draw("a curve from these answers", hint)
    groups, caption = first(by_condition(counted), MOST_PANELS, "conditions")
    lines = {name: curves_of(group) for name, group in groups.items()}
    if len(lines) == 1 and len(only := next(iter(lines.values()))) > 6:
        lines, caption = first(by_given(only), MOST_PANELS, "panels")
    x_name = "trials seen" if " after trial " in counted[0].query else counter_of(counted[0])
    return drawn_by("charts", "curves", lines, x_name, "answer", caption)


def _bars(answers: Sequence[Answer]) -> Callable[[], Figure]:
    if not answers:
        raise cannot_draw("no answers", "ask a query")
    groups = by_condition(answers)
    by_query = len(groups) > len(queries := grouped(answers, lambda each: each.query))
    groups, what = (queries, "queries") if by_query else (groups, "conditions")
    groups, caption = first(groups, MOST_PANELS, what)
    if any(len(group) > _MOST_BARS for group in groups.values()):
        caption += f" The first {_MOST_BARS} answers."
    shown = {
        title: series_of(
            title, [((a.condition or "") if by_query else a.query, a) for a in group[:_MOST_BARS]]
        )
        for title, group in groups.items()
    }
    return drawn_by("charts", "bars", shown, caption.strip())


def _ratings(answers: Sequence[Answer]) -> Callable[[], Figure]:
    rated = [a for a in answers if a.rated is not None and math.isfinite(a.value or 0)]
    if not (rated := [each for each in rated if each.value is not None]):
        raise cannot_draw("people's ratings, since no answer has one", "add `rated` to a query")
    options = grouped(rated, lambda each: each.query), by_condition(rated)
    groups = next((each for each in options if len(each) <= 8), {"": rated})
    series = [series_of(name, [(0.0, each) for each in group]) for name, group in groups.items()]
    return drawn_by("charts", "ratings", series)


def _posteriors(answers: Sequence[Answer], origin: Origin) -> Callable[[], Figure]:
    asked = [(a.condition, samples.quantity(a.query)) for a in answers if a.value is not None]
    titled = {f"{c}: {name}": (c, name) for c, name in asked if name}
    shown, caption = first(titled, MOST_PANELS, "quantities")
    if not (found := samples.samples(origin, _DRAWS, 0, lambda *key: key in shown.values())):
        raise cannot_draw("a posterior from these answers", "ask for a `mean(...)` that is defined")
    return drawn_by("draws", "posteriors", found, caption)


def _points(answers: Sequence[Answer], origin: Origin) -> Callable[[], Figure]:
    names, _ = origin.workspace.for_each_condition((), lambda batch: batch.names)
    asked = {each.condition for each in answers if each.value is not None} if answers else names
    shown, caption = first({n or "": n for n in names if n in asked}, MOST_PANELS, "conditions")
    if not (found := samples.maps(origin, _DRAWS // 2, 0, set(shown.values()))):
        raise cannot_draw("points, since the data hold none", "`--picture bars` draws the answers")
    return drawn_by("draws", "maps", found, caption)


_CHARTS = {"curves": _curves, "bars": _bars, "ratings": _ratings}
