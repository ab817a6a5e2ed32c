"""Sums a joint that requires an acyclic graph, one effect and its causes at a time."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from tbci import limits, memory
from tbci.inference.sums.elimination import Solved
from tbci.inference.sums.grid import Grid, Sum, TooCostly
from tbci.inference.sums.subsets import AcyclicTotal, over_subsets
from tbci.inference.sums.tensors import Axes, Tensor, aligned
from tbci.model import ops
from tbci.model.graphs import Acyclic
from tbci.model.terms import Args, Array, Expr, Term, Var, args_of

_COPIES = 4
"""Of the table of every node's every set of causes, that the sum over graphs holds."""


def acyclicity(factors: Sequence[Expr]) -> tuple[Expr, Acyclic, Args] | None:
    """The factor that rules out cycles among the most nodes, with its op and its edges."""
    found = [
        (factor, test.op, test.args)
        for factor in factors
        for test in args_of(factor, ops.log)
        if isinstance(test, Term) and isinstance(test.op, Acyclic)
    ]
    return max(found, key=lambda each: each[1].size, default=None)


class Family(NamedTuple):
    """One node's share of the joint."""

    edges: dict[int, int | None]
    """For each possible cause, the axis that says whether it is one. None if it always is."""
    factors: list[Expr]
    ready: list[Tensor]

    @property
    def axes(self) -> Axes:
        """Those of its uncertain edges, in the order of a set's bits."""
        return tuple(
            axis for _, axis in sorted(self.edges.items(), reverse=True) if axis is not None
        )


class AcyclicSum:
    """Offers what `Sum` does. Axes that several families use become a batch of separate sums."""

    def __init__(
        self, factors: Sequence[Expr], grid: Grid, keep: Axes, ready: Sequence[Tensor]
    ) -> None:
        found = acyclicity(factors)
        assert found
        rule, test, edges = found
        self.grid, self.keep = grid, keep
        self.families = [Family({}, [], []) for _ in range(test.size)]
        self.common = Family({}, [], [])
        self.owner: dict[int, Family] = {}
        others = [factor for factor in factors if factor is not rule]
        for (cause, effect), edge in zip(test.pairs, edges, strict=True):
            if edge != 0:
                self.families[effect].edges[cause] = self._edge_axis(
                    edge, self.families[effect], others
                )
        self._share_out(
            [(grid.scope(f), f) for f in others] + [(frozenset(t.axes), t) for t in ready]
        )
        self.shared = (*sorted(self._used - self.owner.keys() - set(keep)), *keep)
        batch, nodes = grid.size(self.shared), len(self.families)
        self.largest, self.cost, self.steps = (
            batch * nodes * 2.0**nodes,
            batch * 3.0**nodes,
            len(factors),
        )
        self.space = _COPIES * self.largest
        if self.cost <= limits.OPERATIONS:
            self.sums = [self._local_sum(family) for family in self.families]
            self.cost += sum(local.cost for local in self.sums)
            self.largest = max(self.largest, *(local.largest for local in self.sums))
            self.space += sum(local.space for local in self.sums)

    def _edge_axis(self, edge: Expr, family: Family, factors: list[Expr]) -> int | None:
        if not isinstance(edge, Term):
            return None
        own_axis = isinstance(edge, Var) and self.grid.points[edge][0] == (edge.serial,)
        if not own_axis or edge.serial in self.owner:
            self.grid.add(exists := Var("edge", 2))
            factors.append(ops.log(ops.equal(exists, edge)))
            edge = exists
        self.owner[edge.serial] = family
        return edge.serial

    def _share_out(self, items: list[tuple[frozenset[int], Expr | Tensor]]) -> None:
        """Each family takes the factors on its edges, then all that nobody else's lead to."""
        edges = dict(self.owner)
        contested = set(self.keep)
        while True:
            self.owner = owner = dict(edges)
            takers: dict[int, Family] = {}
            clashes: set[int] = set()
            while fresh := [
                (n, s)
                for n, (s, _) in enumerate(items)
                if n not in takers and not owner.keys().isdisjoint(s)
            ]:
                claims = [
                    (n, scope, owner[min(scope & edges.keys() or scope & owner.keys())])
                    for n, scope in fresh
                ]
                for number, scope, family in claims:
                    takers[number] = family
                    clashes.update(
                        a for a in scope - contested if owner.setdefault(a, family) is not family
                    )
                if clashes:
                    break
            if not clashes:
                break
            if not edges.keys().isdisjoint(clashes):
                raise TooCostly(2.0 ** min(len(edges), 1000))  # a factor ties two effects' edges
            contested |= clashes
        self._used = {axis for number in takers for axis in items[number][0]}
        for number, (_, item) in enumerate(items):
            family = takers.get(number, self.common)
            if isinstance(item, Tensor):
                family.ready.append(item)
            else:
                family.factors.append(item)

    def _local_sum(self, family: Family) -> Sum:
        return Sum(family.factors, self.grid, (*family.axes, *self.shared), family.ready)

    @property
    def affordable(self) -> bool:
        return self.cost <= limits.OPERATIONS and self.space <= memory.most_elements()

    def solve(self) -> SolvedAcyclic:
        if not self.affordable:
            raise TooCostly(self.cost, self.space)
        memory.need(8 * self.space)
        return SolvedAcyclic(self)

    def tables(self) -> list[Array]:
        """Each node's log weight for each set of causes, by bit and then by batch."""
        tables = []
        for family, local in zip(self.families, self.sums, strict=True):
            total, axes = local.solve().total, (*family.axes, *self.shared)
            full = np.broadcast_to(
                aligned(total.axes, total.logs(), axes), [self.grid.sizes[a] for a in axes]
            )
            causes = list(reversed(range(len(self.families))))
            table = full.reshape(
                [1 + (family.edges.get(cause) is not None) for cause in causes] + [-1]
            )
            for place, cause in enumerate(causes):
                if family.edges.get(cause, 0) is None:
                    table = np.concatenate([np.full(table.shape, -np.inf), table], place)
            tables.append(table)
        return tables


def by_set(tables: Sequence[Array]) -> Array:
    """One array by node, set and batch, from tables that leave out impossible causes' bits."""
    shape = (2,) * len(tables)
    return np.stack(
        [np.broadcast_to(t, (*shape, t.shape[-1])).reshape(-1, t.shape[-1]) for t in tables]
    )


class SolvedAcyclic:
    def __init__(self, problem: AcyclicSum) -> None:
        self._problem = problem
        self._tables = problem.tables()
        self._within = by_set([over_subsets(table) for table in self._tables])
        self._graphs = AcyclicTotal(self._within)
        self._shape = [problem.grid.sizes[axis] for axis in problem.shared]
        weights = Tensor(problem.shared, self._graphs.log_total.reshape(self._shape))
        common = problem.common
        self._common = Sum(
            common.factors, problem.grid, problem.keep, [weights, *common.ready]
        ).solve()
        self.total = self._common.total
        self._solved: dict[int, Solved] = {}

    def posterior(self, axes: Collection[int]) -> list[Tensor] | None:
        """None if the axes belong to more than one family."""
        problem = self._problem
        nodes = {
            n
            for n, family in enumerate(problem.families)
            for a in axes
            if problem.owner.get(a) is family
        }
        if len(nodes) > 1:
            return None
        if not nodes:
            return self._common.posterior(axes)
        node = nodes.pop()
        if node not in self._solved:
            family = problem.families[node]
            summed = set(problem.shared) - set(problem.keep)
            shared = self._common.posterior(summed) if summed else []
            ready = [*family.ready, *shared, self._from_others(node)]
            self._solved[node] = Sum(family.factors, problem.grid, problem.keep, ready).solve()
        known = all(axis in problem.owner or axis in problem.shared for axis in axes)
        return self._solved[node].posterior(axes) if known else None

    def _from_others(self, node: int) -> Tensor:
        """What the rest of the graph makes of each set of the node's causes."""
        problem, table = self._problem, self._tables[node]
        family, within = problem.families[node], self._within[node]
        chances = np.where(
            within > -np.inf, np.log(self._graphs.not_descendants[node]) - within, -np.inf
        )
        chances = chances.reshape(*[2] * len(self._tables), -1)
        impossible = tuple(place for place, length in enumerate(table.shape[:-1]) if length == 1)
        logs = over_subsets(np.logaddexp.reduce(chances, impossible, keepdims=True), supersets=True)
        causes = reversed(range(len(self._tables)))
        logs = logs[
            tuple(slice(1, 2) if family.edges.get(c, 0) is None else slice(None) for c in causes)
        ]
        return Tensor(
            (*family.axes, *problem.shared), logs.reshape([2] * len(family.axes) + self._shape)
        )
