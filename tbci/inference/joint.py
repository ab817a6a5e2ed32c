"""A joint distribution, up to its total: some variables' priors times some factors."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tbci.model.composites import Mixture
from tbci.model.distributions import Distribution
from tbci.model.families import Beta, Uniform
from tbci.model.graphs import strong_components
from tbci.model.terms import (
    Expr,
    Substitution,
    Term,
    Var,
    age,
    leaves,
    variables,
)


class Joint(NamedTuple):
    priors: dict[Var, Distribution]
    factors: list[Expr]
    """Their logs."""

    def times(self, other: Joint) -> Joint:
        return Joint(self.priors | other.priors, self.factors + other.factors)

    def terms(self) -> list[Expr]:
        return [*self.factors, *(p for prior in self.priors.values() for p in prior.params)]

    def substituted(self, replacements: Mapping[Any, Expr]) -> Joint:
        """A variable that is replaced loses its prior."""
        change = Substitution(replacements)
        priors = {v: prior.map(change) for v, prior in self.priors.items() if v not in replacements}
        return Joint(priors, [change(factor) for factor in self.factors])

    def given(self, values: Mapping[Var, float]) -> Joint:
        """The share of the total in which some finite variables have these values."""
        chances = [self.priors[var].log_prob(value) for var, value in values.items()]
        return Joint(self.priors, self.factors + chances).substituted(values)

    def flat(self) -> list[Expr]:
        """The factors, with those of the finite variables' priors."""
        return self.factors + [
            prior.log_prob(var) for var, prior in self.priors.items() if var.size
        ]


def joint_of(factors: Iterable[Expr], outside: Callable[[Var], bool] = lambda _: False) -> Joint:
    """The factors, with the priors that they need. Any other variable would just sum to 1."""
    return _with_plain_priors(as_declared(factors, outside))


def as_declared(factors: Iterable[Expr], outside: Callable[[Var], bool] = lambda _: False) -> Joint:
    """The same, with no variable replaced by what it is made of."""
    factors = list(factors)
    priors: dict[Var, Distribution] = {}
    pending = variables(factors)
    while pending:
        if (var := pending.pop()) not in priors and not outside(var):
            priors[var] = var.prior
            if any(isinstance(param, Term) for param in var.prior.params):
                pending += variables(var.prior.params)
    return Joint({var: priors[var] for var in sorted(priors, key=age)}, factors)


def _with_plain_priors(joint: Joint) -> Joint:
    """Replaces each number whose prior is a list of values, or a mixture, by what it is made of."""
    values: dict[Var, Expr] = {
        var: prior.draw(var.name)
        for var, prior in joint.priors.items()
        if not var.size and (isinstance(prior, Mixture) or prior.outcomes())
    }
    if not values:
        return joint
    newest = max(map(age, joint.priors))
    made = joint_of(values.values(), lambda var: var.serial <= newest or var.lasting)
    made_of = dict(zip(values, made.factors, strict=True))
    known: dict[Var, Expr] = {}
    for group in strong_components(
        values, lambda v: [x for x in variables([made_of[v]]) if x in values]
    ):
        # A hypothesis has no cycle, so values that may read one another settle in this many rounds.
        known.update(dict.fromkeys(group, 0.0))
        for var in group * len(group):
            known[var] = Substitution(
                {x: known[x] for x in variables([made_of[var]]) if x in known}
            )(made_of[var])
    return Joint(joint.priors | made.priors, joint.factors).substituted(known)


def bits(expr: Expr, nodes: int) -> float:
    """The log to base 2 of the size of a term's table, with some nodes for each real variable."""
    sizes = [leaf.size or nodes for leaf in leaves(expr) if isinstance(leaf, Var)]
    return math.fsum(map(math.log2, sizes))  # the same in any order, so that plans repeat


def unweighted(joint: Joint) -> list[Var]:
    """The free variables, whose priors sum to their number of values."""
    return [var for var, prior in joint.priors.items() if var.size and not any(prior.params)]


def without_idle(joint: Joint) -> Joint:
    """The same total, without the variables that no factor needs, whose priors just sum to 1."""
    priors = joint.priors
    needed = set(pending := variables([*joint.factors, *unweighted(joint)]))
    while pending:
        if prior := priors.get(pending.pop()):
            parents = set(variables(prior.params)) - needed
            needed |= parents
            pending += parents
    return Joint({var: prior for var, prior in priors.items() if var in needed}, joint.factors)


def beta_shapes(prior: Distribution) -> tuple[float, float] | None:
    """The prior's shapes, if it is a beta distribution with constant ones."""
    if type(prior) is Uniform and prior.params == (0, 1):
        return 1.0, 1.0
    if type(prior) is Beta and not any(isinstance(param, Term) for param in prior.params):
        return float(prior.params[0]), float(prior.params[1])  # type: ignore[arg-type]
    return None


def switched_by(joint: Joint) -> dict[Var, Var]:
    """The continuous variables that matter only when some coin is true, each with that coin."""
    uses: dict[Var, list[Expr]] = {
        var: [] for var, prior in joint.priors.items() if not var.size and not prior.whole
    }
    for term in joint.terms() if uses else ():
        for leaf in leaves(term):
            if isinstance(leaf, Var) and leaf in uses:
                uses[leaf].append(term)
    switches, off = {}, dict[Var, Substitution]()
    for var, terms in uses.items():
        for coin in variables(frozenset.intersection(*map(leaves, terms))) if terms else ():
            if coin.size == 2 and coin in joint.priors:
                without = off.setdefault(coin, Substitution({coin: 0.0}))
                if not any(var in leaves(without(term)) for term in terms):
                    switches[var] = coin
                    break
    return switches
