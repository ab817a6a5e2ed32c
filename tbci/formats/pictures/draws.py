"""Draws pictures of posterior draws: histograms, and points in the plane."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from tbci.formats.pictures import charts
from tbci.formats.pictures.picture import COLOURS, INK
from tbci.model.terms import Array
from tbci.study.samples import Map, Sample

_FEW_VALUES = 25
_SPIKE = 0.02
_FEWEST_SOURCES = 20
_SHADES = LinearSegmentedColormap.from_list("caused", ["#d9d9d9", COLOURS[0]])


def posteriors(samples: Sequence[Sample], caption: str) -> Figure:
    figure, grid = charts.panels([sample.condition or "" for sample in samples], caption)
    for axes, (_, name, drawn) in zip(grid, samples, strict=True):
        values = _without_rounding_error(drawn)
        finite = values[np.isfinite(values)]
        distinct, counts = np.unique(finite, return_counts=True)
        if len(distinct) <= _FEW_VALUES:
            axes.vlines(distinct, 0, counts / len(values), color=COLOURS[0], lw=4)
            axes.set(ylabel="posterior probability", ylim=(0, None), xmargin=0.15)
            charts.scale_x(axes, distinct if len(distinct) else np.zeros(1))
        else:
            _histogram(axes, finite, len(values), distinct[counts.argmax()])
        low, median, high = np.quantile(values, [0.025, 0.5, 0.975], method="inverted_cdf")
        summary = f"median {median:.3g}, 95% from {low:.3g} to {high:.3g}"
        if len(finite) < len(values):
            summary += f"\n{1 - len(finite) / len(values):.0%} of draws aren't finite"
        axes.set_title(f"{axes.get_title()}\n{summary}".strip())
        axes.set_xlabel(charts.wrapped(name))
    return figure


def _without_rounding_error(values: Array) -> Array:
    """So that a difference which is 0 under some hypotheses is one value, and not several."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=1e-280)
    return np.asarray(values.round(11 - int(np.log10(largest))) + 0.0)


def _spacing(values: Array) -> float | None:
    """The step of the grid that counts or times lie on."""
    distinct = np.unique(values)
    step = float(np.diff(distinct).min())
    places = distinct / step
    is_even = np.abs(places).max() < 1e7 and np.allclose(places, places.round(), 0, 1e-3)
    return step if is_even else 1.0 if (distinct == distinct.round()).all() else None


def _histogram(axes: Axes, values: Array, total: int, mode: float) -> None:
    """Its bars are darker inside the 95% interval, and it leaves out only the far tails."""
    start, low, high, end = np.quantile(values, [0.001, 0.025, 0.975, 0.999])
    edges = np.linspace(start, end, 36)
    if tick := _spacing(values):
        # A bar holds a whole number of ticks, or it would show false peaks.
        first, last = np.floor(start / tick + 1e-6), end / tick
        edges = tick * np.arange(first - 0.5, last + 1, np.ceil((last - first + 1) / 60))
    elif (share := np.sum(values == mode) / total) > _SPIKE:  # a density can't show its height
        values = values[values != mode]
        axes.axvline(mode, ymax=0.9, color=COLOURS[1], lw=2)
        label, place = f" P({mode:.3g}) = {share:.2f} ", axes.get_xaxis_transform()
        side = "left" if mode < (start + end) / 2 else "right"
        axes.text(mode, 0.92, label, transform=place, color=COLOURS[1], size=8, ha=side)
        axes.set_ymargin(0.2)
    density = np.histogram(values, edges)[0] / total / np.diff(edges)
    inside = (edges[1:] > low) & (edges[:-1] < high)
    colours = np.where(inside, COLOURS[0], "#a8cde4")
    axes.bar(edges[:-1], density, np.diff(edges), align="edge", color=colours, ec="white", lw=0.3)
    axes.set_ylabel("posterior density")


def maps(found: Sequence[Map], caption: str) -> Figure:
    titles = [each.condition or "" for each in found]
    size = (4.4, 4.0) if len(found) == 1 else (2.4, 2.65)
    figure, grid = charts.panels(titles, caption, size, sharex=True, sharey=True)
    handles: dict[str, Any] = {}
    for axes, (_, points, caused, sources, exists) in zip(grid, found, strict=True):
        area = float(np.clip(900 / len(points), 7, 22))
        look: dict[str, Any] = {"cmap": _SHADES, "vmin": 0, "vmax": 1, "ec": INK, "lw": 0.3}
        dots = axes.scatter(points[:, 0], points[:, 1], area, caused, zorder=3, **look)
        if len(sources) >= _FEWEST_SOURCES:
            cloud: dict[str, Any] = {"color": COLOURS[1], "alpha": 0.4, "lw": 0}
            handles["source: draws"] = axes.scatter(sources[:400, 0], sources[:400, 1], 4, **cloud)
        if exists > 0.5:
            (handles["source: median"],) = axes.plot(
                *np.median(sources, 0),
                "X",
                ms=6.5,
                color=COLOURS[1],
                mec="white",
                mew=0.5,
                zorder=4,
            )
        title = f"{axes.get_title()}\nP(a source causes any) = {exists:.2f}"
        axes.set(aspect="equal", title=title.strip())
        axes.spines[:].set_visible(True)
    figure.colorbar(
        dots, ax=grid, label="P(caused by a source)", shrink=0.8, fraction=0.04, pad=0.02
    )
    if handles:
        figure.legend(handles.values(), handles, loc="outside upper center", ncols=2)
    return figure
