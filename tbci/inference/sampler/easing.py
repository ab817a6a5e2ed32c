"""Rewrites of a joint that keep its total, and make it easier to sample."""

from __future__ import annotations

from tbci.inference.joint import Joint, beta_shapes
from tbci.inference.sums.acyclic import acyclicity
from tbci.model import ops
from tbci.model.checks import Check
from tbci.model.distributions import Distribution, Finite, coin
from tbci.model.families import Uniform
from tbci.model.ops import INF, add, sub
from tbci.model.terms import (
    Expr,
    Substitution,
    Term,
    Var,
    age,
    subterms,
    variables,
)

_MOST_COLLAPSED_VALUES = 4
_SHARP_BETA = 20


def collapsed(joint: Joint) -> tuple[Joint, dict[Var, Distribution]]:
    """Sums out the small variables that one factor alone mentions. Gives each one's conditional."""
    uses: dict[Var, list[int]] = {}
    for place, term in enumerate(joint.terms()):
        for var in variables([term]):
            uses.setdefault(var, []).append(place)
    priors, factors, conditionals = (
        dict(joint.priors),
        list(joint.factors),
        dict[Var, Distribution](),
    )
    done: set[int] = set()
    for var, (place, *others) in reversed(uses.items()):
        if others or place >= len(factors) or place in done or len(priors) == 1:
            continue
        if var.size and var.size <= _MOST_COLLAPSED_VALUES and not acyclicity([factors[place]]):
            logs = [
                add(log_p, Substitution({var: float(value)})(factors[place]))
                for value, log_p in enumerate(priors.pop(var).params)
            ]
            factors[place] = ops.log_add(*logs)
            conditionals[var] = Finite(*[sub(log_p, factors[place]) for log_p in logs])
            done.add(place)
    return Joint(priors, factors), conditionals


def starting_easily(joint: Joint) -> Joint:
    """The same total, with priors that are easier to start from. Tempering does the difference.

    Almost every dense graph has a cycle. And a beta prior may have taken in only one side of the
    data, which leaves it sharp and far from the posterior.
    """
    starts: dict[Var, Distribution] = {}
    if (found := acyclicity(joint.factors)) and found[1].size > 4:
        starts = {var: coin(1 / found[1].size) for var in joint.priors if var in found[2]}
    for var, prior in joint.priors.items():
        if (shapes := beta_shapes(prior)) and min(shapes) >= 1 and sum(shapes) > _SHARP_BETA:
            starts[var] = Uniform(0.0, 1.0)
    differences = [
        sub(joint.priors[var].log_prob(var), start.log_prob(var))
        if var.size
        else joint.priors[var].log_inside(var)
        for var, start in starts.items()
    ]
    return Joint(joint.priors | starts, joint.factors + differences)


def checked_where_possible(joint: Joint) -> Joint:
    """A move may propose counts that their priors rule out, which is no fault of the theory's."""
    counts = {var for var, prior in joint.priors.items() if prior.whole and not var.size}
    terms = subterms(joint.terms()) if counts else ()
    guarded: dict[Term, Expr] = {}
    for check in sorted((t for t in terms if isinstance(t.op, Check)), key=age):
        if own := sorted(check.leaves & counts, key=age):
            log_prior = add(*[joint.priors[var].log_prob(var) for var in variables(own)])
            value, matters, log_prior = map(Substitution(guarded), (*check.args, log_prior))
            guarded[check] = check.op(value, ops.and_(matters, ops.less(-INF, log_prior)))
    return joint.substituted(guarded)
