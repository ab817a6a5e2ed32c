"""Draws how answers, or their fit to ratings, vary with some params."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from tbci.formats.pictures import charts
from tbci.formats.pictures.choosing import MOST_PANELS, first
from tbci.formats.pictures.picture import COLOURS
from tbci.formats.pictures.series import Series
from tbci.model.terms import Array
from tbci.study.varying import Slot

_MEASURES = {"r": "r, with the ratings", "rmse": "RMS error"}
_MOST_TICKS = 7


def sweep(
    params: Mapping[str, Array],
    slots: Sequence[Slot],
    values: Array,
    errors: Array,
    fit: Mapping[str, Array],
) -> Figure:
    """Curves for one param, a heat map for a grid of two, and otherwise a dot for each point."""
    varying = {name: x for name, x in params.items() if np.ptp(x)} or dict([*params.items()][:1])
    if len(varying) == 1:
        return _curves(*next(iter(varying.items())), slots, values, errors, fit)
    measures = {label: fit[name] for name, label in _MEASURES.items() if fit} or {
        f"{slot.condition}: {slot.query}" if slot.condition else slot.query: column
        for slot, column in zip(slots, values.T, strict=True)
    }
    if len(varying) == 2 and np.prod([len(np.unique(x)) for x in varying.values()]) == len(values):
        return _maps(varying, *first(measures, MOST_PANELS, "answers"))
    return _dots(varying, *first(measures, 1 if fit else 4, "answers"), bool(fit))


def _curves(
    name: str,
    x: Array,
    slots: Sequence[Slot],
    values: Array,
    errors: Array,
    fit: Mapping[str, Array],
) -> Figure:
    order, unrated = np.argsort(x), np.full(len(x), np.nan)

    def series(label: str, y: Array, error: Array) -> Series:
        return Series(label, x[order], y[order], error[order], unrated)

    if fit:
        lines = [series(label, fit[key], np.zeros(len(x))) for key, label in _MEASURES.items()]
        return charts.curves({"": lines}, name, "fit", "")
    groups: dict[str, list[Series]] = {}
    for slot, y, error in zip(slots, values.T, errors.T, strict=True):
        groups.setdefault(slot.condition or "", []).append(series(slot.query, y, error))
    groups, caption = first(groups, MOST_PANELS, "conditions")
    return charts.curves(groups, name, "answer", caption)


def _maps(params: Mapping[str, Array], measures: Mapping[str, Array], caption: str) -> Figure:
    figure, grid = charts.panels(list(measures), caption, (3.5, 2.8))
    (xs, column), (ys, row) = (np.unique(x, return_inverse=True) for x in params.values())
    for axes, values in zip(grid, measures.values(), strict=True):
        table = np.full((len(ys), len(xs)), np.nan)
        table[row, column] = values
        image = axes.imshow(table, "viridis", origin="lower", aspect="auto", interpolation="none")
        for axis, name, steps in zip((axes.xaxis, axes.yaxis), params, (xs, ys), strict=True):
            at = range(0, len(steps), -(-len(steps) // _MOST_TICKS))
            axis.set_ticks(at, [f"{steps[place]:.3g}" for place in at])
            axis.set_label_text(charts.wrapped(name))
        axes.spines[:].set_visible(True)
        figure.colorbar(image, ax=axes, pad=0.02)
    return figure


def _dots(
    params: Mapping[str, Array], measures: Mapping[str, Array], caption: str, is_fit: bool
) -> Figure:
    """A row for each measure, and a column for each param."""
    figure = Figure((0.5 + 2.1 * len(params), 0.3 + 2.1 * len(measures)), layout="constrained")
    grid = figure.subplots(len(measures), len(params), sharex="col", sharey="row", squeeze=False)
    for row, (label, y) in zip(grid, measures.items(), strict=True):
        row[0].set_ylabel(charts.wrapped(label, 28))
        for axes, x in zip(row, params.values(), strict=True):
            alpha = float(np.clip(15 / np.sqrt(len(x)), 0.05, 0.9))
            axes.scatter(x, y, 5, COLOURS[0], alpha=alpha, lw=0, rasterized=len(x) > 5000)
    for axes, (name, x) in zip(grid[-1], params.items(), strict=True):
        axes.set_xlabel(charts.wrapped(name, 28))
        charts.scale_x(axes, x)
    charts.add_caption(figure, "" if is_fit else caption)
    return figure
