"""The weight that each answer has when answers are averaged over theories."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tbci.compiler.queries import Question
from tbci.inference.plans.plan import RELATIVE
from tbci.inference.plans.planner import Solver
from tbci.inference.posterior import situation
from tbci.model.algebra import linear_places
from tbci.model.questions import Ask, Evidence
from tbci.model.terms import Array, Expr, Term, leaves_of
from tbci.study.batch import Batch
from tbci.study.learner import Learner
from tbci.study.workspace import Workspace
from tbci.syntax import tree


def log_weights(
    workspace: Workspace, queries: Sequence[tree.Query] | None, solver: Solver
) -> list[float]:
    def work(batch: Batch) -> list[list[float]]:
        weigher = _Weigher(Learner(batch, solver))
        found = [weigher.of(question) for question in batch.questions(queries)]
        return [[float(weights[case]) for weights in found] for case in range(batch.size)]

    return [weight for own in workspace.for_each_condition(queries, work)[0] for weight in own]


def _is_linear(expr: Expr) -> bool:
    """Whether it is a weighted sum of posterior means, so that its own mean is what is asked."""
    if not isinstance(expr, Term) or not (asks := leaves_of(Ask, [expr])):
        return True
    if isinstance(expr, Ask):
        return expr.kind in ("P", "mean")
    return bool(linear_places(expr, asks)) and all(map(_is_linear, expr.args))


class _Weigher:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._before = learner.prior().beliefs.total[0]
        self._known: dict[tuple[Evidence, int | None, int | None], Array] = {}

    def of(self, question: Question) -> Array:
        givens = dict.fromkeys(ask.evidence for ask in leaves_of(Ask, [question.value])) or [
            Evidence()
        ]
        weights = np.array(
            [self._given(e, question.on_trial, question.after_trial) for e in givens]
        )
        alike = np.isclose(weights, weights[0], rtol=0, atol=1e-7).all(0)
        return np.where(alike & _is_linear(question.value), weights[0], np.nan)

    def _given(self, evidence: Evidence, on: int | None, after: int | None) -> Array:
        if (evidence, on, after) not in self._known:
            learner = self._learner
            beliefs, urns, _ = learner.posterior(learner.counts(on, after))
            factors = situation(learner.model, urns, evidence, (), learner.trial(on)).factors
            data = beliefs.total[0]
            whole = np.where(data > -np.inf, data + beliefs.weigh(factors, RELATIVE)[0], -np.inf)
            if learner.maximises and on and (after is None or on <= after):
                alone = situation(learner.model, urns, Evidence(), (), learner.trial(on)).factors
                whole -= beliefs.weigh(alone, RELATIVE)[0]  # the data hold that trial already
            self._known[evidence, on, after] = whole - self._before
        return self._known[evidence, on, after]
