"""The hypothesis space: how many distinct graphs it holds, and how probable each is."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from tbci import limits, mistakes
from tbci.compiler.scope import Unbatchable
from tbci.diagnostics import Diagnostic
from tbci.inference.plans.plan import RELATIVE
from tbci.inference.plans.planner import Solver
from tbci.inference.posterior import Bayesian
from tbci.inference.sums.acyclic import AcyclicSum
from tbci.inference.sums.grid import TooCostly
from tbci.inference.sums.ranking import best_acyclic, best_settings
from tbci.inference.trials.likelihood import Likelihood
from tbci.model import ops
from tbci.model.terms import Expr
from tbci.study.answers import Graph, spell_graphs
from tbci.study.batch import Batch
from tbci.study.choices import GraphChoices
from tbci.study.learner import Learner
from tbci.study.tabulating import Tabulator, large_loop
from tbci.study.workspace import Workspace

Count = int | float | None

_MOST_TABULATED = 1 << 21
_MOST_WEIGHED = 1024


def explore(
    workspace: Workspace, top: int | None, solver: Solver
) -> tuple[dict[str | None, Count], list[Graph], list[Diagnostic]]:
    def work(batch: Batch) -> list[tuple[str | None, Count, list[Graph]]]:
        if batch.size > 1:
            raise Unbatchable
        Learner(batch, solver).check_prior()
        choices = GraphChoices(batch, solver)
        count = choices.count()
        if min(math.inf if top is None else top, count or math.inf) > limits.GRAPHS:
            raise mistakes.TOO_MANY_GRAPHS.at(None)
        try:
            graphs = [] if top == 0 else _Lister(batch, choices, solver).graphs(top)
        except TooCostly:
            raise mistakes.CANNOT_RANK.at(None, graphs=spell_graphs(count)) from None
        return [(batch.names[0], count, graphs)]

    spaces, notes = workspace.for_each_condition((), work)
    graphs = [graph for _, _, some in spaces for graph in some]
    return {name: count for name, count, _ in spaces}, graphs, notes


def most_probable(batch: Batch, solver: Solver) -> Graph:
    choices = GraphChoices(batch, solver)
    try:
        return _Lister(batch, choices, solver).graphs(1)[0]
    except TooCostly:
        raise mistakes.CANNOT_RANK.at(None, graphs=spell_graphs(choices.count())) from None


class _Lister:
    def __init__(self, batch: Batch, choices: GraphChoices, solver: Solver) -> None:
        self._batch, self._solver = batch, solver
        self._choices = [choice for choice in choices.choices if len(choice.options) > 1]
        single = [choice.options[0] for choice in choices.choices if len(choice.options) == 1]
        self._certain = (*choices.certain, *itertools.chain(*single))
        self._prior = batch.model.prior_factors
        self._posterior = (
            self._prior + Likelihood(batch.model, batch.trials, batch.trials.counts(), ()).factors
        )
        self._tabulator = Tabulator((c.taken, len(c.options)) for c in self._choices)
        self._axes = self._tabulator.axes
        self._settings = math.prod(len(choice.options) for choice in self._choices)

    def graphs(self, top: int | None) -> list[Graph]:
        rows = None
        if self._settings <= _MOST_TABULATED:
            with suppress(TooCostly):
                rows = self._by_table(top)
        graphs = []
        for options, prior, posterior in self._by_search(top) if rows is None else rows:
            chosen = [
                choice.options[option]
                for choice, option in zip(self._choices, options, strict=True)
            ]
            edges = sorted(
                [*self._certain, *itertools.chain(*chosen)], key=lambda e: (e[0].index, e[1].index)
            )
            names = tuple((cause.name, effect.name) for cause, effect in edges)
            graphs.append(
                Graph(
                    self._batch.names[0], names, prior, None if math.isnan(posterior) else posterior
                )
            )
        return graphs

    def _by_table(self, top: int | None) -> list[tuple[list[int], float, float]]:
        prior, posterior = map(self._tabulator.table, (self._prior, self._posterior))
        order = np.lexsort((-prior.round(9), -np.nan_to_num(posterior.round(9), nan=0.0)))
        order = order[prior[order] > -np.inf][:top]
        options = np.array(
            np.unravel_index(order, [len(c.options) for c in self._choices] + [1])
        ).T[:, :-1]
        return list(
            zip(
                options.tolist(),
                np.exp(prior[order]).tolist(),
                np.exp(posterior[order]).tolist(),
                strict=True,
            )
        )

    def _by_search(self, top: int | None) -> Iterator[tuple[list[int], float, float]]:
        beliefs = [Bayesian(factors, 1, self._solver) for factors in (self._prior, self._posterior)]
        possible = beliefs[1].total[0, 0] > -np.inf
        seen: set[tuple[int, ...]] = set()
        # Graphs that the data rule out come last, in order of their prior.
        by_prior, by_posterior = zip((self._prior, self._posterior), beliefs, strict=True)
        for factors, belief in [by_posterior, by_prior] if possible else [by_prior]:
            for options in self._ranked(factors, belief) if len(seen) != top else ():
                if tuple(options) not in seen:
                    seen.add(tuple(options))
                    prior, posterior = (math.exp(self._weight(options, each)) for each in beliefs)
                    yield options, prior, posterior if possible else math.nan
                if len(seen) == top:
                    return

    def _weight(self, options: list[int], belief: Bayesian) -> float:
        pairs = zip(self._choices, options, strict=True)
        held = [ops.log(ops.equal(choice.taken, float(option))) for choice, option in pairs]
        return float(belief.weigh(held, RELATIVE)[0, 0])

    def _one_by_one(self, belief: Bayesian) -> list[list[int]]:
        """For what no grid can hold, such as a count that isn't seen."""
        every = map(list, itertools.product(*[range(len(c.options)) for c in self._choices]))
        weighed = [(-self._weight(options, belief), options) for options in every]
        return [options for cost, options in sorted(weighed) if cost < math.inf]

    def _ranked(self, factors: list[Expr], belief: Bayesian) -> Iterator[list[int]]:
        try:
            pieces, grid, weights = self._tabulator.discretised(factors)
        except TooCostly:
            if self._settings > _MOST_WEIGHED:
                raise
            yield from self._one_by_one(belief)
            return
        if not (found := large_loop(pieces)):
            for setting in best_settings(pieces, grid, weights, self._axes):
                yield [setting[axis] for axis in self._axes]
            return
        pairs = dict(zip(found[2], found[1].pairs, strict=True))
        if any(choice.taken not in pairs for choice in self._choices):
            raise TooCostly(grid.size(self._axes))
        places = [pairs[choice.taken] for choice in self._choices]
        for graph in best_acyclic(AcyclicSum(pieces, grid, (), weights)):
            yield [graph[effect] >> cause & 1 for cause, effect in places]
