"""Counts of complete trials, and the Dirichlet scores of every set of causes, in arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from tbci.model.ops import INF, log_rising
from tbci.model.terms import CASE, Array, Expr, Op

_EFFORT_A_ROW = 30.0
_CHUNK = 1 << 16
_DENSE_CELLS = 1 << 24


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The index of one row of each kind, and for every row the number of its kind."""
    kinds = np.zeros(len(rows), np.int64)
    room = 1
    if len(rows) < 64 * rows.shape[1] and rows.shape[1]:
        keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
        _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
        return first, kinds
    for column in rows.T:
        filled = np.where(column == column, column, 0)
        if len(filled) and 0 <= filled.min() <= filled.max() < 1024 and (filled % 1 == 0).all():
            codes = filled.astype(np.int64) + (column == column)  # 0 is for an empty cell alone
        else:
            codes = np.unique(column, return_inverse=True)[1]
        width = int(codes.max(initial=0)) + 1
        if room * width >= 2**62:
            kinds, room = np.unique(kinds, return_inverse=True)[1], len(rows)
        kinds, room = kinds * width + codes, room * width
    _, first, kinds = np.unique(kinds, return_index=True, return_inverse=True)
    return first, kinds


def summed_by(kinds: Array, size: int, counts: Array) -> Array:
    """Adds up the rows of `counts` that are of the same kind."""
    cases = counts.shape[1]
    cells = (kinds[:, None] * cases + np.arange(cases)).ravel()
    return np.bincount(cells, counts.ravel(), size * cases).reshape(size, cases)


class Sample:
    """Distinct complete rows of some finite atoms, with a count for each row and case.

    Atoms that may all cause one another share a sample, and so the work of scoring its subsets.
    """

    def __init__(self, rows: Array, counts: Array, sizes: tuple[int, ...]) -> None:
        self.rows = rows.astype(np.int64)
        self.counts = counts
        self.sizes = np.array(sizes, np.int64)
        self._occupied: dict[bytes, Array] = {}
        self._subset_sums: dict[tuple[float, bool], Array] = {}

    def occupied(self, chosen: Array) -> Array:
        """The counts of the configurations that occur, of the chosen columns."""
        key = chosen.tobytes()
        if key not in self._occupied:
            first, kinds = distinct_rows(self.rows[:, chosen])
            self._occupied[key] = summed_by(kinds, len(first), self.counts)
        return self._occupied[key]

    def log_mass(self, chosen: Array, case: Array, prior: Array, spread: bool) -> Array:
        """The sum of log Γ(a + n) / Γ(a) over the chosen columns' cells, for each query row.

        A Dirichlet score is this for the causes and effect, less this for the causes.
        """
        whole = self.counts.shape[1] == 1 and prior.min() == prior.max()
        if whole and len(chosen) * 16 > 2 ** len(self.sizes) > 256 and self.counts.sum() < 1e6:
            sums = self._all_subsets(float(prior[0]), spread)
            return np.asarray(sums[chosen @ (1 << np.arange(len(self.sizes)))])
        first, kinds = distinct_rows(chosen.view(np.uint8))
        result = np.empty(len(chosen))
        order = np.argsort(kinds, kind="stable")
        for row, places in zip(first, np.split(order, np.cumsum(np.bincount(kinds))), strict=False):
            cell = prior[places] / (self.sizes[chosen[row]].prod(dtype=float) if spread else 1)
            counts = self.occupied(chosen[row])[:, case[places]]
            result[places] = log_rising.compute(cell, counts).sum(0)
        return result

    def _all_subsets(self, prior: float, spread: bool) -> Array:
        if (prior, spread) not in self._subset_sums:
            cells = np.ones(1)
            for size in self.sizes:
                cells = np.concatenate([cells, cells * (size if spread else 1)])
            priors, prior_of = np.unique(prior / cells, return_inverse=True)
            total = int(self.counts.sum())
            rising = np.zeros((len(priors), total + 1))
            rising[:, 1:] = np.log(priors[:, None] + np.arange(total)).cumsum(1)
            sums = np.empty(len(cells))
            for subsets, owner, counts in self._cells_of_subsets():
                terms = rising.ravel()[(prior_of[subsets] * (total + 1))[owner] + counts]
                sums[subsets] = np.bincount(owner, terms, len(subsets))
            self._subset_sums[prior, spread] = sums
        return self._subset_sums[prior, spread]

    def _cells_of_subsets(self) -> Iterator[tuple[Array, Array, Array]]:
        """In batches: some subsets of the columns, and each occupied cell's subset and count."""
        weights = self.counts[:, 0]
        # Each entry: subsets of the first columns, each row's cell in each, each cell's subset.
        pending = [(0, np.zeros(1, int), np.zeros((1, len(weights)), int), np.zeros(1, int))]
        yield np.zeros(1, int), np.zeros(1, int), np.array([int(weights.sum())])
        while pending:
            column, subsets, cells, owner = pending.pop()
            size = int(self.sizes[column])
            split = cells * size + self.rows[:, column]
            counts = np.bincount(split.ravel(), np.tile(weights, len(cells)), len(owner) * size)
            used = np.flatnonzero(counts)
            grown, grown_owner = subsets | 1 << column, owner[used // size]
            yield grown, grown_owner, counts[used].astype(int)
            if column + 1 == len(self.sizes):
                continue
            number = np.zeros(len(counts), int)
            number[used] = np.arange(len(used))
            if cells.size > _CHUNK:
                pending.append((column + 1, subsets, cells, owner))
                pending.append((column + 1, grown, number[split], grown_owner))
            else:
                both = np.concatenate([cells, number[split] + len(owner)])
                owners = np.concatenate([owner, grown_owner + len(subsets)])
                pending.append((column + 1, np.concatenate([subsets, grown]), both, owners))


class DirichletScore(Op):
    """Keeps what it scores in view, for a sampler that does the counting itself."""

    def __init__(self, compute: Callable[..., Array], tally: Tally, spread: bool) -> None:
        super().__init__("Dirichlet score", compute, None, (-INF, 0.0), holds_data=True)
        self.effort = tally.effort
        self.tally = tally
        self.spread = spread


class Tally:
    """A sample, seen from one of its columns as the effect of some others."""

    def __init__(self, sample: Sample, causes: list[int], effect: int, alone: bool = False) -> None:
        """Unless it is `alone`, a network shares its scores, and the sum over graphs costs more."""
        self.effort = _EFFORT_A_ROW * len(sample.rows) if alone else 1.0
        self.sample, self.causes, self.effect = sample, causes, effect
        self.case: Expr = CASE if sample.counts.shape[1] > 1 else 0.0

    def score(self, spread: bool) -> Op:
        """The sample's log probability, as a function of prior strength, case and edges."""

        def compute(strength: Any, case: Any, *edges: Any) -> Array:
            sample = self.sample
            shape = np.broadcast_shapes(*map(np.shape, (strength, case, *edges)))
            chosen = np.zeros((len(sample.sizes), *shape), bool)
            for column, edge in zip(self.causes, edges, strict=True):
                chosen[column] = edge
            chosen = chosen.reshape(len(chosen), -1).T
            prior, cases = (np.broadcast_to(x, shape).ravel() for x in (strength, case))
            cases = cases.astype(int)
            row_prior = prior if spread else prior * sample.sizes[self.effect]
            of_causes = sample.log_mass(chosen, cases, row_prior, spread)
            chosen[:, self.effect] = True
            return (sample.log_mass(chosen, cases, prior, spread) - of_causes).reshape(shape)

        return DirichletScore(compute, self, spread)

    def count(self, value: int) -> Op:
        """How often the effect had a value, as a function of case and the causes' codes."""

        def compute(case: Any, *codes: Any) -> Any:
            indices = [np.asarray(index).astype(np.intp) for index in (*codes, case)]
            if self._dense is not None:
                return self._dense[value][tuple(indices)]
            *columns, cases = np.broadcast_arrays(*indices)
            asked = np.stack([column.ravel() for column in columns], 1)
            first, kinds = distinct_rows(asked)
            having = self.sample.rows[:, self.effect] == value
            rows = self.sample.rows[having][:, self.causes] + 1
            counts = self.sample.counts[having]
            found = [((rows == code) | (code == 0)).all(1) @ counts for code in asked[first]]
            return np.array(found)[kinds, cases.ravel()].reshape(cases.shape)

        return Op("count", compute, None, (0.0, INF), holds_data=True)

    @cached_property
    def _dense(self) -> Array | None:
        """Counts by effect, each cause's code, and case, if that table is small."""
        sample = self.sample
        codes = [int(size) + 1 for size in sample.sizes[self.causes]]
        shape = (int(sample.sizes[self.effect]), *codes, sample.counts.shape[1])
        if math.prod(shape) > _DENSE_CELLS and codes:
            return None
        table = np.zeros(shape)
        cells = (sample.rows[:, self.effect], *(sample.rows[:, self.causes] + 1).T)
        np.add.at(table, cells, sample.counts)
        for axis in range(1, len(shape) - 1):
            np.moveaxis(table, axis, 0)[0] = table.sum(axis)
        return table
