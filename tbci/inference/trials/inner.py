"""Turns a `P`, `mean` or `sd` inside another into a term in the hypothesis."""

from __future__ import annotations

from tbci.inference.averages import averaged
from tbci.inference.joint import Joint, without_idle
from tbci.inference.sums.nested import conditional, impossible
from tbci.inference.totals import log_total
from tbci.inference.trials.trial import Trial
from tbci.model import ops
from tbci.model.atoms import Atom
from tbci.model.ground import Model
from tbci.model.questions import Ask
from tbci.model.terms import Expr, Substitution, bounds, leaves, leaves_of
from tbci.model.times import log_of_time


class InnerQuestions:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.taken_as_false: list[Atom] = []
        self.assumed_noise: list[Atom] = []
        self.holes: list[Expr] = []
        """When each question's own conditions are impossible."""

    def resolve(self, expr: Expr) -> Expr:
        asks = leaves_of(Ask, [expr])
        return Substitution({ask: self._term(ask) for ask in asks})(expr) if asks else expr

    def _spelt_out(self, ask: Ask, target: Expr) -> tuple[Expr, Joint]:
        trial = Trial(self._model, {}, inner=self.resolve)
        trial.observe(ask.evidence)
        factors, targets = trial.finished([trial.resolve(target)])
        priors, (target, *factors) = trial.own_part([*targets, *factors])
        self.taken_as_false += trial.taken_as_false
        self.assumed_noise += trial.assumed_noise
        return target, Joint(priors, factors)

    def _term(self, ask: Ask) -> Expr:
        log_given = log_total(without_idle(self._spelt_out(ask, 1.0)[1]))
        self.holes.append(impossible(log_given))
        target, joint = self._spelt_out(ask, ask.targets[0])
        mean = _mean(target, joint, log_given)
        if ask.kind != "sd":
            return mean
        return ops.sqrt(_mean(ops.power(ops.sub(target, mean), 2.0), joint, log_given))


def _mean(target: Expr, joint: Joint, log_given: Expr) -> Expr:
    target = averaged(target, joint)
    if leaves(target).isdisjoint(joint.priors):
        return target

    own = [prior for var, prior in joint.priors.items() if var in leaves(target) and not var.size]
    is_timed = bounds(target)[1] == ops.INF and any(prior.whole for prior in own)

    def part(size: Expr) -> Expr:
        log_size = log_of_time(size) if is_timed else ops.log(size)
        weighted = without_idle(Joint(joint.priors, [*joint.factors, log_size]))
        return conditional(log_total(weighted), log_given)

    if bounds(target)[0] >= 0:
        return part(target)
    above, below = (
        ops.neg(ops.log_logistic(ops.neg(x))) if own else ops.maximum(x, 0.0)
        for x in (target, ops.neg(target))
    )  # either pair differs by the target, and the first puts no corner in an integrand
    return ops.sub(part(above), part(below))
