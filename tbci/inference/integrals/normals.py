"""Integrates normal params out by least squares, as in a regression or a hierarchy of means."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tbci.inference.joint import Joint
from tbci.inference.pieces import counted, powers
from tbci.inference.trials.gaussian import hang_on, lines_in, normal_line, standard, with_noises
from tbci.model import ops
from tbci.model.algebra import Line
from tbci.model.families import Normal
from tbci.model.terms import (
    CASE,
    Array,
    Expr,
    Op,
    Var,
    args_of,
    bounds,
    leaves,
    subterms,
    variables,
)

_MOST_ENTRIES = 6000
_QUICK_SLOPES = 160
"""Each is worked out again for each figure, where one sample would serve them all."""
_LARGEST = 1e150
_CHUNK = 1 << 21


class _LeastSquares(Op):
    """Of standard normal noises under factors exp(-row² / 2), where each row is linear in them.

    Its arguments are the slopes and the start of each row, and last of one more line. It gives the
    log of the total, or that line's posterior mean or standard deviation.
    """

    def __init__(self, noises: int, rows: int, figure: str) -> None:
        interval = {"total": (-ops.INF, 0.0), "sd": (0.0, ops.INF)}.get(figure, (-ops.INF, ops.INF))
        super().__init__(f"least-squares {figure}", self._each, None, interval, holds_data=True)
        self._noises, self._rows, self._figure = noises, rows, figure
        self.effort = 1000.0 + (rows + noises) * noises * (10 + noises / 2)

    def _each(self, *entries: Any) -> Array:
        columns = np.broadcast_arrays(*entries)
        found, step = np.empty(columns[0].size), max(_CHUNK // len(entries), 1)
        for start in range(0, len(found), step):
            some = np.stack([column.flat[start : start + step] for column in columns], 1)
            some = np.clip(np.nan_to_num(some), -_LARGEST, _LARGEST)
            found[start : start + step] = self._solved(some.reshape(len(some), self._rows + 1, -1))
        return found.reshape(columns[0].shape)

    def _solved(self, lines: Array) -> Array:
        size = self._noises
        prior = np.broadcast_to(np.eye(size, size + 1), (len(lines), size, size + 1))
        whole = np.asarray(np.linalg.qr(np.concatenate([lines[:, :-1], prior], 1), "r"))
        root, pull, misfit = whole[:, :size, :size], whole[:, :size, size], whole[:, size, size]
        # The prior's rows keep each pivot at 1 or more, but for rounding where nothing weighs.
        pivots = np.maximum(np.abs(np.diagonal(root, 0, 1, 2)), 1.0)
        if self._figure == "total":
            return np.asarray(-0.5 * misfit**2 - np.log(pivots).sum(1))
        slopes = lines[:, -1, :size].copy()
        for place in range(size):  # onto noises that are independent in the posterior
            slopes[:, place] /= np.copysign(pivots[:, place], root[:, place, place])
            slopes[:, place + 1 :] -= slopes[:, place, None] * root[:, place, place + 1 :]
        is_sd = self._figure == "sd"
        found = (
            np.linalg.norm(slopes, axis=1) if is_sd else lines[:, -1, size] - (slopes * pull).sum(1)
        )
        return np.asarray(np.clip(np.nan_to_num(found), -_LARGEST, _LARGEST))


def without_normals(joint: Joint, only_if_quick: bool) -> Joint | None:
    """The same total, if all but normal densities read the normals through one linear term."""
    normals = _means(joint)
    if len(normals) < 2 or len(normals) * (len(normals) + len(joint.factors)) > _MOST_ENTRIES:
        return None
    slopes = sum(len(leaves(factor).intersection(normals)) for factor in joint.factors)
    if only_if_quick and slopes > _QUICK_SLOPES:
        return None
    joint, noises = with_noises(joint, normals)
    rows, others = list[Line](), dict[Expr, Expr]()
    for factor, count in counted(joint.factors).items():
        if bounds(count)[0] >= 0 and (line := normal_line(factor, 1.0, noises)):
            weight = ops.sqrt(count)
            scaled = {noise: ops.mul(weight, slope) for noise, slope in line.slopes.items()}
            rows.append(Line(ops.mul(weight, line.start), scaled))
        else:
            others[factor] = count
    joint, lines = lines_in(Joint(joint.priors, powers(others)), noises)
    coefficients = [term for start, slopes in rows for term in (start, *slopes.values())]
    if len(lines) > 1 or not rows or hang_on(coefficients, noises, joint):
        return None
    total = _figure("total", [*rows, Line(0.0, {})], noises)
    for term, line in lines.items():
        # Inside a sum over rows, one term stands for many lines.
        is_many = not term.leaves <= {CASE, *joint.priors}
        if is_many or hang_on([line.start, *line.slopes.values()], noises, joint):
            return None
        mean, sd = (_figure(name, [*rows, line], noises) for name in ("mean", "sd"))
        noise = standard(next(iter(line.slopes), noises[0]).name, joint)
        joint = joint.substituted({term: ops.add(mean, ops.mul(sd, noise))})
    priors = {var: prior for var, prior in joint.priors.items() if var not in noises}
    return Joint(priors, [*joint.factors, total])


def _means(joint: Joint) -> list[Var]:
    """The normal variables, but for those that a spread hangs on, which are left to the grid."""
    normals = {var: prior for var, prior in joint.priors.items() if type(prior) is Normal}
    if len(normals) < 2:
        return []
    divisors = [sides[1] for term in subterms(joint.factors) if (sides := args_of(term, ops.div))]
    in_spreads = set(variables([*divisors, *[prior.params[1] for prior in normals.values()]]))
    return [var for var in normals if var not in in_spreads]


def _figure(name: str, lines: Sequence[Line], noises: Sequence[Var]) -> Expr:
    entries = [
        entry for start, slopes in lines for entry in (*[slopes.get(n, 0.0) for n in noises], start)
    ]
    return _LeastSquares(len(noises), len(lines) - 1, name)(*entries)
