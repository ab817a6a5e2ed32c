"""The posterior of a batch of conditions, and the numbers that queries ask of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from tbci.inference.averages import averaged
from tbci.inference.joint import Joint, joint_of
from tbci.inference.plans.plan import ABSOLUTE, Want
from tbci.inference.plans.planner import Solver
from tbci.inference.plans.product import Product
from tbci.inference.plans.sampled import Sampled, Sampling
from tbci.inference.priors import draw_forward, drawable
from tbci.inference.trials.inner import InnerQuestions
from tbci.inference.trials.trial import Trial
from tbci.model.atoms import Atom
from tbci.model.distributions import Distribution
from tbci.model.forms import Urns
from tbci.model.ground import Model
from tbci.model.questions import Evidence
from tbci.model.terms import Array, Expr, Term, Var, leaves, variables


class Beliefs(Protocol):
    """Results are logs, with a column for each case and rows as `Plan` describes."""

    @property
    def total(self) -> Array: ...

    def sharp_total(self, want: Want) -> Array: ...

    def weigh(self, factors: Sequence[Expr], want: Want = ABSOLUTE) -> Array:
        """The log of the posterior mean of the factors' product."""


class Conditioned(NamedTuple):
    """The parts of a posterior that some evidence touches, with that evidence."""

    plan: Product
    before: Array

    @property
    def given(self) -> Array:
        """The log probability of the evidence."""
        return self.plan.total - self.before


class Bayesian:
    def __init__(self, factors: Iterable[Expr], cases: int, solver: Solver) -> None:
        self._factors, self._cases, self._solver = list(factors), cases, solver
        self.plan = solver(joint_of(self._factors), cases)

    @property
    def total(self) -> Array:
        return self.plan.total

    def weigh(self, factors: Sequence[Expr], want: Want = ABSOLUTE) -> Array:
        return self.plan.weigh(joint_of(factors, self.plan.holds), want)

    def averaged(self, size: Expr, factors: Sequence[Expr]) -> Expr:
        """A term with the same mean given the factors, without counts that have a closed form."""
        priors: dict[Var, Distribution] = {}
        if not any(not var.size and var.prior.whole for var in variables([size])):
            return size
        pending = variables([size, *factors])
        while pending:
            if (var := pending.pop()) not in priors and not self.plan.holds(var):
                priors[var] = var.prior
                pending += variables(var.prior.params)
        return averaged(size, Joint(priors, list(factors)), only_whole=True)

    def resolved_with(self, factors: Sequence[Expr]) -> Bayesian:
        """The whole posterior after more factors, solved afresh."""
        return Bayesian([*self._factors, *factors], self._cases, self._solver)

    def sharp_total(self, want: Want) -> Array:
        return self.plan.sharp_total(want)

    def given(self, factors: Sequence[Expr], about: Sequence[Expr]) -> tuple[Bayesian, list[Expr]]:
        """The posterior with more factors imposed, and some terms in its variables."""
        extra = joint_of([*factors, *about], self.plan.holds)
        joint, _ = self.plan.gathered(self.plan.touched(extra))
        given = Bayesian([], self._cases, self._solver)
        given.plan = self._solver(
            joint.times(Joint(extra.priors, extra.factors[: len(factors)])), self._cases
        )
        return given, extra.factors[len(factors) :]

    def draws(self, wanted: Sequence[Var], count: int, seed: int) -> dict[Var, Array]:
        """Of one case. They are exact where the posterior is a prior, and sampled elsewhere."""
        rest = joint_of(wanted, self.plan.holds)
        needed, sampling = set(variables(rest.terms())), Sampling(0.01, seed)
        known: dict[Term, Any] = {}
        for place in self.plan.touched(rest):
            part = self.plan.joint_at(place)
            if any(map(leaves, drawable(part).factors)):
                known.update(
                    Sampled(part, sampling)
                    .draws([v for v in part.priors if v in needed], count)
                    .items()
                )
            else:
                rest = part.times(rest)
        draw_forward(drawable(rest).priors, known, count, np.random.default_rng(seed))
        return {var: known[var] for var in wanted}

    def conditioned(
        self, factors: Sequence[Expr], wanted: Iterable[Var], most_repeated: float
    ) -> Conditioned | None:
        """An exact plan for the marginals of a trial's variables, if there is one.

        It solves the parts that the trial touches again, so they may cost `most_repeated` at most.
        """
        priors, terms = joint_of([*factors, *wanted], self.plan.holds)
        touched = self.plan.touched(extra := Joint(priors, terms[: len(factors)]))
        cost = sum(self.plan.parts[place].cost for place in touched)
        if cost > most_repeated or self._solver.always_samples:
            return None
        joint, before = self.plan.gathered(touched)
        if len(before) > 1:  # some part was sampled
            return None
        # A branch looks cheap by dropping the very variables that are wanted. A hypothesis may
        # need one all the same.
        solver = self._solver.exactly()._replace(may_branch=bool(touched))
        plan = solver(joint.times(extra), self._cases)
        return Conditioned(plan, before) if plan.cost <= self._solver.budget else None


class Situation(NamedTuple):
    """A question's trial, spelt out."""

    factors: list[Expr]
    targets: list[Expr]
    taken_as_false: list[Atom]
    assumed_noise: list[Atom]
    holes: list[Expr]
    """When an inner question's own conditions are impossible."""


def situation(
    model: Model,
    urns: Urns,
    evidence: Evidence,
    targets: Sequence[Expr],
    actual: Evidence | None = None,
) -> Situation:
    """`actual` is the trial from the data that the question is about, if it is about one."""
    inner = InnerQuestions(model)
    trial = Trial(model, dict(urns), base=actual.world if actual else (), inner=inner.resolve)
    if actual:
        trial.see(actual.values)
        trial.observe(actual._replace(values=()))
    trial.observe(evidence)
    factors, resolved = trial.finished([trial.resolve(target) for target in targets])
    assumed = [] if actual else list(trial.taken_as_false)
    return Situation(
        factors,
        resolved,
        assumed + inner.taken_as_false,
        trial.assumed_noise + inner.assumed_noise,
        inner.holes,
    )
