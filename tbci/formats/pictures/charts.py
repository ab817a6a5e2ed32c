"""Draws charts, a panel for each condition or query."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from tbci.diagnostics import printable
from tbci.formats.pictures.picture import COLOURS, GREY, INK
from tbci.formats.pictures.series import Series
from tbci.model.terms import Array
from tbci.study.structure import Structure

_MARKERS = "osD^vPX*"
_MOST_TICKS = 60
_MOST_LINES = 16


def wrapped(text: str, width: int = 44) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder=" …")


def panels(
    titles: Sequence[str], caption: str, size: tuple[float, float] = (3.3, 2.5), **shared: Any
) -> tuple[Figure, list[Axes]]:
    columns = math.ceil(len(titles) / math.ceil(len(titles) / max(int(10.5 / size[0]), 1)))
    rows = math.ceil(len(titles) / columns)
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(wrapped(title, int(size[0] * 12)))
    for axes in grid[len(titles) :]:
        axes.remove()
    add_caption(figure, caption)
    return figure, grid[: len(titles)]


def add_caption(figure: Figure, caption: str) -> None:
    if caption:
        figure.supxlabel(caption.strip(), size=7, color=GREY)


def legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    labels = [wrapped(label, 36) for label in handles]
    key = figure.legend(handles.values(), ["."] * len(labels), loc="outside right center")
    for text, label in zip(key.get_texts(), labels, strict=True):
        text.set_text(label)  # matplotlib would drop one that starts with an underscore
    extra = 0.55 + 0.062 * max(len(line) for label in labels for line in label.splitlines())
    figure.set_figwidth(figure.get_figwidth() + extra)


def _style(place: int) -> dict[str, Any]:
    marker = _MARKERS[(place + place // len(COLOURS)) % len(_MARKERS)]
    return {"color": COLOURS[place % len(COLOURS)], "marker": marker}


def _within_unit(series: Series) -> bool:
    return not (abs(np.concatenate([series.y, series.rated]) - 0.5) > 0.5).any()


def curves(
    groups: Mapping[str, Sequence[Series]], x_name: str, y_name: str, caption: str
) -> Figure:
    if any(len(group) > _MOST_LINES for group in groups.values()):
        caption += f" The first {_MOST_LINES} curves."
    groups = {title: group[:_MOST_LINES] for title, group in groups.items()}
    everything = [series for group in groups.values() for series in group]
    labels = list(dict.fromkeys(series.label for series in everything))
    figure, grid = panels(list(groups), caption, sharey=True)
    chances = all(each.label.startswith("P(") and _within_unit(each) for each in everything)
    handles = {}
    for axes, group in zip(grid, groups.values(), strict=True):
        for label, x, y, error, rated in group:
            style = _style(labels.index(label))
            size = 3.5 * (len(x) <= 25)
            (handles[label],) = axes.plot(x, y, lw=1.4, ms=size, **style)
            if error.any():
                axes.fill_between(x, y - 2 * error, y + 2 * error, fc=style["color"], alpha=0.2)
            if not np.isnan(rated).all():
                axes.plot(x, rated, ls=":", lw=0.8, ms=4, mfc="white", **style)
                (handles["people"],) = axes.plot([], [], "o:", lw=0.8, ms=4, mfc="white", c=INK)
        scale_x(axes, np.concatenate([series.x for series in group]))
        axes.set_xlabel(wrapped(x_name))
        if (place := axes.get_subplotspec()) and place.is_first_col():
            name = labels[0] if len(labels) == 1 else "probability" if chances else y_name
            axes.set_ylabel(wrapped(name, 34))
    if chances:
        grid[0].set_ylim(-0.03, 1.03)
    if len(handles) > 1:
        legend(figure, dict(sorted(handles.items(), key=lambda item: item[0] == "people")))
    return figure


def scale_x(axes: Axes, x: Array) -> None:
    if x.min() > 0 and x.max() > 50 * x.min() and np.median(np.unique(x)) < 0.2 * x.max():
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif (x == x.round()).all():
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def bars(groups: Mapping[str, Series], caption: str) -> Figure:
    """A series' x holds the bars' names."""
    names = [[wrapped(name, 48) for name in series.x] for series in groups.values()]
    lines = [name.splitlines() or [""] for group in names for name in group]
    rated = any(not np.isnan(series.rated).all() for series in groups.values())
    step = max(0.21 + 0.11 * rated, 0.15 * max(map(len, lines)))
    margin = 0.062 * max(len(line) for name in lines for line in name)
    alike = all(group == names[0] for group in names)
    size = 2.5 + margin * (not alike), 0.75 + step * max(map(len, names))
    figure, grid = panels(list(groups), caption, size, sharey=alike)
    figure.set_figwidth(figure.get_figwidth() + margin * alike)
    handles = {}
    for axes, series, labels in zip(grid, groups.values(), names, strict=True):
        sides = [("model", series.y, COLOURS[0]), *[("people", series.rated, "#b5b5b5")] * rated]
        for side, (name, values, colour) in enumerate(sides):
            at = np.arange(len(labels)) + (side - 0.5) * 0.38 * rated
            errors = 2 * series.error if side == 0 and series.error.any() else None
            lengths = np.where(np.isfinite(values), values, 0)
            handles[name] = axes.barh(at, lengths, 0.38 if rated else 0.66, fc=colour, xerr=errors)
            absent = "" if side else "undefined"
            texts = [absent if math.isnan(v) else f"{v:.3g}" for v in values]
            axes.bar_label(handles[name], texts, padding=2, size=7)
        axes.set_yticks(range(len(labels)), labels)
        axes.tick_params("y", length=0)
        axes.set_ylim(max(map(len, names)) - 0.4, -0.6)
        axes.margins(x=0.25)
        asks_p = series.label.startswith("P(") or all(name.startswith("P(") for name in labels)
        if asks_p and _within_unit(series):
            axes.set(xlim=(0, 1.2), xticks=np.linspace(0, 1, 6))
            axes.spines["bottom"].set_bounds(0, 1)
    if rated:
        legend(figure, handles)
    return figure


def ratings(series: Sequence[Series]) -> Figure:
    """People's judgments against the model's, with the least-squares line."""
    figure, (axes,) = panels([""], "", (3.3, 3.1))
    x, y = (np.concatenate(side) for side in zip(*[(s.y, s.rated) for s in series], strict=True))
    look: dict[str, Any] = {"ls": "", "ms": 5, "alpha": 0.85, "mec": "white", "mew": 0.4}
    if len(x) > 300:
        look |= {"ms": 2.5, "alpha": 0.35, "mew": 0}
    handles = {
        each.label: axes.plot(each.y, each.rated, **look, **_style(place))[0]
        for place, each in enumerate(series)
    }
    summary = f"n = {len(x):,}"
    if len(x) > 2 and np.ptp(x) > 1e-9 and np.ptp(y) > 1e-9:
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, np.polyval(np.polyfit(x, y, 1), ends), color=GREY, lw=0.9, zorder=1)
        summary = f"r = {np.corrcoef(x, y)[0, 1]:.3f}, {summary}"
    axes.set_title(summary)
    only = series[0].label if len(series) == 1 else ""
    axes.set_xlabel(wrapped(f"model: {only}" if only else "model"))
    axes.set_ylabel("people")
    if len(series) > 1:
        legend(figure, handles)
    return figure


def _shortened(names: Sequence[str], axis: str) -> tuple[str, list[str]]:
    """Where all are atoms of one predicate, it names the axis and their entities the ticks."""
    heads = {name.partition("(")[0] for name in names}
    if len(heads) > 1 or not names[0].endswith(")"):
        return axis, list(map(printable, names))
    return f"{axis}: {heads.pop()}", [printable(name.partition("(")[2][:-1]) for name in names]


def heat_maps(graphs: Sequence[Structure], caption: str) -> Figure:
    ends = []
    for graph in graphs:
        causes, effects = (set(side) for side in zip(*graph.edges, strict=True))
        nodes = [*graph.named, *graph.hidden]
        ends.append([[node for node in nodes if node in side] for side in (causes, effects)])
    tall, wide = (min(max(len(each[side]) for each in ends) * 0.17, 6.5) for side in (0, 1))
    size = max(wide, 1.2) + 1.6, max(tall, 1.0) + 1.1
    figure, grid = panels([graph.title for graph in graphs], caption, size)
    for axes, graph, (rows, columns) in zip(grid, graphs, ends, strict=True):
        table = [[graph.edges.get((row, column), np.nan) for column in columns] for row in rows]
        image = axes.imshow(table, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        axes.set_facecolor("#dddddd" if not np.isnan(table).mean() > 0.5 else "white")
        for axis, nodes, name in ((axes.yaxis, rows, "cause"), (axes.xaxis, columns, "effect")):
            title, labels = _shortened([graph.hidden.get(node, node) for node in nodes], name)
            step = math.ceil(len(nodes) / _MOST_TICKS)
            axis.set_ticks(range(0, len(nodes), step), labels[::step], size=6.5)
            axis.set_label_text(title)
        axes.tick_params(length=0)
        axes.tick_params("x", labelrotation=90 * (max(map(len, labels)) > 2))
        axes.spines[:].set(visible=True, color=GREY)
    figure.colorbar(image, ax=grid, label="probability of the edge", fraction=0.04, pad=0.02)
    return figure
