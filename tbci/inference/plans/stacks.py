"""Solves independent parts of one shape together, as the cases of one batch."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tbci.inference.joint import Joint, beta_shapes
from tbci.inference.parts import independent_parts
from tbci.inference.pieces import counted
from tbci.inference.plans.plan import ABSOLUTE, RELATIVE, Plan, Planner, Want, Whole, outline
from tbci.inference.sums.narrowing import summed_out
from tbci.inference.trials.patterns import Patterned
from tbci.model import ops
from tbci.model.distributions import Distribution
from tbci.model.families import Beta, Uniform
from tbci.model.terms import CASE, Array, Expr, Substitution, Term, Var, variables

_FEWEST_STACKED = 4
_MOST_MOVED = 100


class Stack:
    """Parts that differ only in their data, solved as the cases of one."""

    def __init__(self, whole: Whole, size: int, variables: list[Var]) -> None:
        self.whole, self.size, self.variables = whole, size, variables
        self.weighed: dict[tuple[frozenset[Expr], Want], Array] = {}
        self.marginals: dict[Var, Array | None] = {}
        self.first_to_ask: dict[object, int] = {}


class Member(Plan):
    def __init__(self, stack: Stack, place: int, names: dict[Var, Var]) -> None:
        """`names` gives the stack's variable for each of the part's."""
        self.stack, self._place, self._names = stack, place, names
        self.cost = stack.whole.cost / stack.size

    def solve(self) -> Array:
        return self.stack.whole.total[:, self._place, None]

    def marginal(self, var: Var) -> Array | None:
        stack, name = self.stack, self._names[var]
        if name not in stack.marginals:
            stack.marginals[name] = stack.whole.marginal(name)
        known = stack.marginals[name]
        return None if known is None else known[..., self._place, None]

    def shortcut(self, extra: Joint, want: Want) -> Array | None:
        """The same question is usually asked of every member, so it is answered for all."""
        if len(extra.priors) > 1 or not all(var.size for var in extra.priors):
            return None
        own = [summed_out(extra)] if extra.priors else extra.factors
        names = {var: self._names[var] for var in variables(own)}
        stack, factors = self.stack, list(map(Substitution(names), own))
        want = want if want == ABSOLUTE else RELATIVE  # so that members' questions are the same
        if (key := (frozenset(factors), want)) not in stack.weighed:
            # One that may solve the stack again waits until a second member asks it too.
            is_alone = stack.first_to_ask.setdefault(key, self._place) == self._place
            is_quick = not extra.priors and all(var.size for var in names)
            if (is_alone and not is_quick) or len(stack.weighed) > 8 * len(stack.variables):
                return None
            stack.weighed[key] = stack.whole.weigh(Joint({}, factors), want)
        return stack.weighed[key][:, self._place, None]

    def describe(self) -> list[str]:
        return outline(
            f"Plate of {self.stack.size:,} parts of one shape, such as", [self.stack.whole]
        )


def _with_even_priors(part: Joint) -> Joint:
    """Moves the counts in beta priors back among the factors, where they may differ by case."""
    priors, factors = dict(part.priors), list(part.factors)
    for var, prior in part.priors.items() if factors else ():
        shapes = beta_shapes(prior)
        if shapes and sum(shapes) <= _MOST_MOVED and not any(shape % 1 for shape in shapes):
            priors[var] = Uniform(0.0, 1.0)
            factors.append(Beta(*shapes).log_inside(var))
    return Joint(priors, factors)


def stacked(parts: Sequence[Joint], planner: Planner) -> dict[int, Member]:
    """Plans for those parts, by place, that are of a shape with enough others."""
    shapes: dict[object, list[int]] = {}
    parts = list(map(_with_even_priors, parts)) if len(parts) >= _FEWEST_STACKED else []
    for place, part in enumerate(parts):
        shape = [
            (var.size, type(prior), *[None if isinstance(p, Term) else p for p in prior.params])
            for var, prior in part.priors.items()
        ]
        shapes.setdefault(tuple(shape), []).append(place)
    members: dict[int, Member] = {}
    for places in shapes.values():
        if len(places) >= _FEWEST_STACKED:
            members.update(zip(places, _stack([parts[p] for p in places], planner), strict=False))
    return members


def _stack(parts: list[Joint], planner: Planner) -> list[Member]:
    model = parts[0].priors
    names = [dict(zip(part.priors, model, strict=True)) for part in parts]
    counts: dict[Expr, Array] = {}
    for place, (part, rename) in enumerate(zip(parts, map(Substitution, names), strict=True)):
        if any(
            a.map(rename).params != b.params
            for a, b in zip(part.priors.values(), model.values(), strict=True)
        ):
            return []
        for factor, count in counted(part.factors).items():
            common = rename(factor)
            if not isinstance(common, Term) and math.isfinite(common):
                common, count = 1.0, ops.mul(count, common)
            counts.setdefault(common, np.zeros(len(parts)))[place] += count
        if len(counts) > 3 * len(parts[0].factors) + 2 * len(model) + 2:
            return []
    return _members(model, counts, names, planner)


def _members(
    priors: dict[Var, Distribution],
    counts: dict[Expr, Array],
    names: Sequence[dict[Var, Var]],
    planner: Planner,
) -> list[Member]:
    """`counts` says how often each factor occurs in each member."""
    typical = [ops.scale(float(np.ceil(each.mean())), factor) for factor, each in counts.items()]
    if planner(Joint(priors, typical), 1).cost > planner.budget:
        return []
    factors = [ops.scale(ops.lookup(each, CASE), factor) for factor, each in counts.items()]
    stack = Stack(planner(Joint(priors, factors), len(names)), len(names), list(priors))
    if stack.whole.cost > planner.budget * len(names):
        return []
    return [Member(stack, place, own) for place, own in enumerate(names)]


def stacked_by_pattern(joint: Joint, planner: Planner) -> tuple[list[tuple[Joint, Member]], Joint]:
    """The parts that are each one use of a common pattern, with their plans, and then the rest.

    Such a part is known to be like the others without its factors being spelt out.
    """
    parts, constants = independent_parts(joint)
    alike: dict[object, list[tuple[int, dict[Var, Var], Patterned]]] = {}
    for place, part in enumerate(parts):
        use = part.factors[0] if len(part.factors) == 1 else None
        if isinstance(use, Term) and isinstance(op := use.op, Patterned):
            names = op.names(use.args)
            if names.keys() == part.priors.keys():
                priors = [(type(prior), prior.params) for prior in [part.priors[v] for v in names]]
                alike.setdefault((op.pattern, *priors), []).append((place, names, op))
    members: dict[int, Member] = {}
    for group in alike.values():
        if len(group) >= _FEWEST_STACKED:
            places, renames, uses = zip(*group, strict=True)
            model = {renames[0][var]: prior for var, prior in parts[places[0]].priors.items()}
            by_factor = np.array([use.counts for use in uses]).T
            counts = dict(zip(uses[0].pattern.factors, by_factor, strict=True))
            members.update(zip(places, _members(model, counts, renames, planner), strict=False))
    rest = Joint({}, constants)
    for place, part in enumerate(parts):
        if place not in members:
            rest.priors.update(part.priors)
            rest.factors.extend(part.factors)
    return [(parts[place], member) for place, member in members.items()], rest
