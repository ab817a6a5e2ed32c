"""Places a graph's nodes: in rows with causes above effects, or round a ring. Units are inches."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple, TypeAlias

from tbci.model.graphs import strong_components

Point: TypeAlias = tuple[float, float]
Edge: TypeAlias = tuple[str, str]
Links: TypeAlias = dict[Hashable, list[Hashable]]

ROW = 0.85
_GAP = 0.16
_GAP_FOR_ARROW = 0.65
_PULL = 0.9
"""Draws everything towards the middle, or loosely linked parts would drift apart."""
_SWEEPS = 12


class Layout(NamedTuple):
    places: dict[str, Point]
    bends: dict[Edge, list[Point]]
    """Where an edge passes the rows between its ends."""


def arrange(widths: Mapping[str, float], edges: Sequence[Edge], may_ring: bool) -> Layout:
    causes: dict[str, list[str]] = {node: [] for node in widths}
    for cause, effect in edges:
        causes[effect].append(cause)
    components = list(strong_components(widths, causes.__getitem__))
    if may_ring and max(map(len, components)) > 2:
        return _ring(widths)
    return _in_rows(widths, edges, _depths(components, causes))


def _ring(widths: Mapping[str, float]) -> Layout:
    chord = 2 * math.sin(math.pi / len(widths))
    tall = max(0.62 / chord, 0.6 + 0.07 * len(widths))
    wide = max((max(widths.values()) + 0.3) / chord, 1.15 * tall)
    turns = {node: 2 * math.pi * place / len(widths) for place, node in enumerate(widths)}
    return Layout({n: (wide * math.sin(a), tall * math.cos(a)) for n, a in turns.items()}, {})


def _depths(components: list[list[str]], causes: Mapping[str, list[str]]) -> dict[str, int]:
    """Each as low as its effects allow, and then back up if that shortens more edges."""
    effects: dict[str, list[str]] = {node: [] for node in causes}
    for node in causes:
        for cause in causes[node]:
            effects[cause].append(node)
    depths: dict[str, int] = {}
    for component in reversed(components):
        below = [depths[e] for node in component for e in effects[node] if e in depths]
        depths.update(dict.fromkeys(component, min(below, default=1) - 1))
    top = min(depths.values())
    depths = {node: depth - top for node, depth in depths.items()}
    for component in components:
        above = [depths[c] for node in component for c in causes[node] if c not in component]
        if len(above) > sum(e not in component for node in component for e in effects[node]):
            depths.update(dict.fromkeys(component, max(above) + 1))
    linked = [node for node in causes if causes[node] or effects[node]]
    peers = {node.partition("(")[0]: depths[node] for node in linked}
    for node in set(causes).difference(linked):  # beside the other atoms of its predicate
        depths[node] = peers.get(node.partition("(")[0], 0)
    return depths


def _in_rows(widths: Mapping[str, float], edges: Sequence[Edge], depths: dict[str, int]) -> Layout:
    rows: list[list[Hashable]] = [[] for _ in range(max(depths.values()) + 1)]
    for node in widths:
        rows[depths[node]].append(node)
    above: Links = {}
    below: Links = {}
    passes: dict[Edge, list[tuple[Edge, int]]] = {}
    gaps = [_GAP] * len(rows)
    for edge in edges:
        top, bottom = depths[edge[0]], depths[edge[1]]
        if top == bottom:
            gaps[top] = _GAP_FOR_ARROW
            continue
        passes[edge] = [(edge, depth) for depth in range(top + 1, bottom)]
        for bend in passes[edge]:
            rows[bend[1]].append(bend)
        for upper, lower in itertools.pairwise([edge[0], *passes[edge], edge[1]]):
            above.setdefault(lower, []).append(upper)
            below.setdefault(upper, []).append(lower)
    rows = _untangled(rows, above, below, [gap != _GAP for gap in gaps])
    sizes = {item: widths[item] if isinstance(item, str) else 0.0 for row in rows for item in row}
    xs = dict.fromkeys(sizes, 0.0)
    for _ in range(4 * _SWEEPS):
        for row, gap in zip(rows, gaps, strict=True):
            near = [[*above.get(item, ()), *below.get(item, ())] for item in row]
            wanted = [_PULL * fmean([xs[other] for other in others] or [0.0]) for others in near]
            if gap != _GAP:  # evenly, since its arrows run along the row
                wanted = [fmean(wanted)] * len(row)
            xs.update(zip(row, spread(wanted, [sizes[item] for item in row], gap), strict=True))
    step = ROW + 0.04 * (max(xs.values()) - min(xs.values()))
    step = min(step, max(0.7, 8 / len(rows)))
    places = {node: (xs[node], -step * depths[node]) for node in widths}
    bends = {  # upright while it passes a row, which keeps it clear of the nodes there
        edge: [(xs[bend], -step * bend[1] + side) for bend in bends for side in (0.2, -0.2)]
        for edge, bends in passes.items()
        if bends
    }
    return Layout(places, bends)


def _untangled(
    rows: list[list[Hashable]], above: Links, below: Links, fixed: Sequence[bool]
) -> list[list[Hashable]]:
    """Sorts each row by its neighbours' places, down and then up, and keeps the best order."""
    best, rows = rows, list(rows)
    fewest = _crossings(rows, below)
    for sweep in range(2 * _SWEEPS if fewest else 0):
        links, depths = (below, range(len(rows))[::-1]) if sweep % 2 else (above, range(len(rows)))
        for depth in depths:
            at = {item: (k + 0.5) / len(row) for row in rows for k, item in enumerate(row)}
            keys = {i: fmean(at[other] for other in links.get(i, [i])) for i in rows[depth]}
            rows[depth] = rows[depth] if fixed[depth] else sorted(keys, key=keys.__getitem__)
        if (count := _crossings(rows, below)) < fewest:
            best, fewest = list(rows), count
    return best


def _crossings(rows: list[list[Hashable]], below: Links) -> int:
    at = {item: place for row in rows for place, item in enumerate(row)}
    count = 0
    for row in rows:
        spans = [(at[item], at[other]) for item in row for other in below.get(item, ())]
        count += sum((a - c) * (b - d) < 0 for (a, b), (c, d) in itertools.combinations(spans, 2))
    return count


def spread(wanted: Sequence[float], widths: Collection[float], gap: float = _GAP) -> list[float]:
    """The nearest places, in the same order, at which things of these widths don't touch."""
    steps = [(left + right) / 2 + gap for left, right in itertools.pairwise(widths)]
    offsets = list(itertools.accumulate(steps, initial=0.0))
    pools: list[list[float]] = []
    for x, offset in zip(wanted, offsets, strict=True):
        pools.append([x - offset])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    starts = [start for pool in pools for start in [fmean(pool)] * len(pool)]
    return [start + offset for start, offset in zip(starts, offsets, strict=True)]
