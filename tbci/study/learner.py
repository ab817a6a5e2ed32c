"""The posteriors of a batch of conditions, each computed once however many questions need it."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tbci import mistakes
from tbci.inference.plans.planner import Solver
from tbci.inference.posterior import Bayesian, Beliefs
from tbci.inference.trials.likelihood import Likelihood
from tbci.model import ops
from tbci.model.dirichlet import Table
from tbci.model.forms import Urns
from tbci.model.questions import Evidence
from tbci.model.terms import Array, Term
from tbci.study.batch import Batch
from tbci.syntax import tree

_REMEMBERED = 4


class Posterior(NamedTuple):
    beliefs: Beliefs
    urns: Urns
    counts: Array
    """Of each row, in each case."""


class Learner:
    def __init__(self, batch: Batch, solver: Solver) -> None:
        self.batch = batch
        self.model = batch.model
        self.solver = solver.afresh()
        self._posteriors: dict[object, Posterior] = {}
        estimates = batch.program.of_kind(tree.Estimate)
        self.maximises = bool(estimates)
        if estimates:
            self._check_one_graph(estimates[0])

    def posterior(self, counts: Array, explicit: frozenset[Table] = frozenset()) -> Posterior:
        """`explicit` are the `generic` tables whose probabilities have to be variables."""
        key = counts.shape, counts.tobytes(), explicit
        found = self._posteriors.pop(key, None) or self._new_posterior(counts, explicit)
        self._posteriors[key] = found
        if len(self._posteriors) > _REMEMBERED:
            del self._posteriors[next(iter(self._posteriors))]
        return found

    def _new_posterior(self, counts: Array, explicit: frozenset[Table]) -> Posterior:
        likelihood = Likelihood(
            self.model, self.batch.trials, counts, None if self.maximises else explicit
        )
        constraints, cases = self.model.prior_factors, counts.shape[1]
        beliefs: Beliefs
        if self.maximises:
            from tbci.inference.mle import MaximumLikelihood

            beliefs = MaximumLikelihood(constraints, likelihood.factors, cases, self.solver)
        else:
            beliefs = Bayesian(constraints + likelihood.factors, cases, self.solver)
        return Posterior(beliefs, likelihood.urns, counts)

    def counts(self, on: int | None, after: int | None) -> Array:
        """What a query `on trial` and `after trial` learns from, besides that trial itself."""
        left_out = None if self.maximises else on  # seeing it again can't move a best fit
        return self.batch.trials.counts(after, left_out)

    def trial(self, number: int | None) -> Evidence | None:
        trials = self.batch.trials
        return trials.evidence(trials.rows_of(number)[0]) if number else None

    def prior(self) -> Posterior:
        return self.posterior(np.zeros((len(self.batch.trials.values), self.batch.size)))

    def _given(self, constraints: int | None = None) -> Bayesian:
        """The prior after the first few constraints, or after them all."""
        return Bayesian(self.model.prior_factors[:constraints], self.batch.size, self.solver)

    def check_prior(self) -> None:
        if (self._given().total[0] == -np.inf).any():
            for count, (_, span) in enumerate(self.model.constraints, 1):
                if (self._given(count).total[0] == -np.inf).any():
                    raise mistakes.NO_HYPOTHESIS.at(span)

    def _check_one_graph(self, statement: tree.Estimate) -> None:
        prior = self._given()
        for cause, effect, edge in self.model.edges():
            if isinstance(edge, Term):
                sides = [
                    prior.weigh([ops.log(side)])[0] > -np.inf for side in (edge, ops.not_(edge))
                ]
                if (sides[0] & sides[1]).any():
                    raise mistakes.MLE_NEEDS_ONE_GRAPH.at(
                        statement.span, edge=f"{cause.name} -> {effect.name}"
                    )

    @cached_property
    def first_impossible(self) -> list[str | None]:
        """For each case, the observation that first gave the data probability zero, if any did."""
        self.check_prior()
        trials = self.batch.trials
        low, ends = trials.entry_ranges()
        high = ends
        while (low < high).any():
            middle = (low + high) // 2
            possible = self.posterior(trials.counts_before(middle + 1)).beliefs.total[0] > -np.inf
            low, high = (
                np.where(possible, np.minimum(middle + 1, high), low),
                np.where(possible, high, middle),
            )
        return [
            trials.describe(at) if at < end else None for at, end in zip(low, ends, strict=True)
        ]
