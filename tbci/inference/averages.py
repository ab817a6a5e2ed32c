"""Means over one count or real that have a closed form."""

from __future__ import annotations

import numpy as np

from tbci.inference.integrals.degrees import Degrees
from tbci.inference.joint import Joint, without_idle
from tbci.model import ops
from tbci.model.algebra import line_in, linear_places
from tbci.model.distributions import FAR, Distribution
from tbci.model.families import Normal
from tbci.model.ops import add, div, exp, less, mul, neg, sub, where
from tbci.model.terms import Expr, Substitution, Term, Var, args_of, variables


def averaged(target: Expr, joint: Joint, only_whole: bool = False) -> Expr:
    """A term with the same mean, without the variables that a closed form takes out."""
    while True:
        needed = without_idle(Joint(joint.priors, [target, *joint.factors])).priors
        held = variables(Joint(needed, joint.factors).terms())
        free = [var for var in variables([target]) if var in needed and var not in held]
        means = (
            _mean_over(var, needed[var], target)
            for var in free
            if needed[var].whole or not only_whole
        )
        if (mean := next((m for m in means if m is not None), None)) is None:
            return target
        target = mean


def _mean_over(var: Var, prior: Distribution, target: Expr) -> Expr | None:
    if not isinstance(target, Term) or var not in target.leaves:
        return target
    if var.size:
        return None
    op, args = target.op, target.args
    if prior.whole and (bound := _bound(var, target)):
        last, is_above = bound
        log_above = prior.log_beyond(min(last, FAR))
        return exp(log_above if is_above else ops.log1mexp(log_above))
    if op is ops.not_ or linear_places(target, [var]):
        means = [mean for arg in args if (mean := _mean_over(var, prior, arg)) is not None]
        if len(means) < len(args):
            return None
        return sub(1.0, *means) if op is ops.not_ else op(*means)
    if op is less or op is ops.equal:
        return _chance(var, prior, target)
    if op is exp and type(prior) is Normal and (line := line_in(args[0], [var])):
        (mean, sd), slope = prior.params, line.slopes[var]
        return exp(add(line.start, mul(slope, mean), mul(0.5, ops.power(mul(slope, sd), 2.0))))
    degree = Degrees(1).of(target).get(var, 0)
    if degree > 2 or not (known := prior.moments()):
        return None
    centre, spread = known
    # Two points with the right mean and spread are exact for a quadratic.
    points = [centre] if degree < 2 else [sub(centre, spread), add(centre, spread)]
    return mul(1 / len(points), add(*[Substitution({var: x})(target) for x in points]))


def _chance(var: Var, prior: Distribution, comparison: Term) -> Expr | None:
    left, right = comparison.args
    if prior.whole:
        is_plain = comparison.op is ops.equal and left is var and not isinstance(right, Term)
        return exp(prior.log_prob(right)) if is_plain else None
    if comparison.op is not less or not (line := line_in(sub(left, right), [var])):
        return None
    start, slope = line.start, line.slopes[var]
    rising, falling = less(0.0, slope), less(slope, 0.0)
    crossing = div(neg(start), where(ops.or_(rising, falling), slope, 1.0))
    otherwise = where(falling, exp(prior.log_beyond(crossing)), less(start, 0.0))
    return where(rising, prior.cdf(crossing), otherwise)


def _bound(var: Var, test: Term) -> tuple[float, bool] | None:
    """If a test compares a whole number with a constant: the last value on the lower side of it.

    Also whether the test holds above that value.
    """
    (comparison,) = args_of(test, ops.not_) or (test,)
    left, right = args_of(comparison, less) or (0.0, 0.0)
    if left is var and not isinstance(right, Term):
        return float(np.ceil(right)) - 1, comparison is not test
    if right is var and not isinstance(left, Term):
        return float(np.floor(left)), comparison is test
    return None
