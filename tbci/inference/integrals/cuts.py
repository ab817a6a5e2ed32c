"""Cuts the ranges of continuous variables at comparisons, so that no integral has a jump in it.

A comparison such as `w > 0.3` gives pieces that a new finite variable chooses among.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from tbci.inference.integrals.charts import (
    Chart,
    Flat,
    Gentle,
    chart,
    flattened,
    part_of_line,
    unit_variable,
)
from tbci.inference.integrals.degrees import Degrees
from tbci.inference.joint import Joint, beta_shapes
from tbci.inference.sums.grid import TooCostly
from tbci.model import ops
from tbci.model.algebra import Slopes
from tbci.model.distributions import Distribution, free_variable
from tbci.model.families import Uniform
from tbci.model.ops import INF, add, log, sub, where
from tbci.model.terms import (
    Expr,
    Op,
    Substitution,
    Term,
    Var,
    age,
    args_of,
    bounds,
    leaves,
    subterms,
    variables,
)

_NEED_SIGN = log, ops.sqrt, ops.power
_MOST_CUTS = 40
_MOST_RANKED = 6
"""Cuts of one variable whose order is unknown. Each pair of them is one more comparison."""
_FARTHEST = 1e12
"""Where a chart stops."""
_BEYOND_CHARTS = 1e130
"""A piece that reached this far would be too wide for its nodes to find the mass."""
_within_reach = Op("within reach", lambda x: np.clip(x, -_FARTHEST, _FARTHEST))
# These compare without `less`, so that a cut's own arithmetic is not cut in its turn.
_rising = Op("rising", lambda slope: (slope > 0) * 1.0, None, ops.UNIT)
_crossing = Op(
    "crossing",
    lambda start, slope: np.where(
        slope == 0, np.where(start < 0, -INF, INF), np.divide(-start, slope)
    ),
)
_change = Op("change", lambda a, b: np.where(np.abs(a - b) > 1e-13 * np.abs(b), a - b, 0.0))
"""A difference, which is 0 if it is only rounding."""


class Cut(NamedTuple):
    """A comparison that is true on one side of a value of a variable."""

    comparison: Term
    at: Expr
    true_below: Expr


def _spelt_as_comparisons(terms: Sequence[Expr]) -> dict[Term, Expr]:
    """Each min, max and abs of continuous variables, whose corners are cuts too.

    Also each comparison of a choice among variables, as a choice among comparisons.
    """
    found: dict[Term, Expr] = {}
    for term in subterms(terms):
        if term.op in (ops.minimum, ops.maximum, ops.absolute) and _continuous(term):
            a, b = term.args if term.args[1:] else (term.args[0], ops.neg(term.args[0]))
            found[term] = where(ops.less(a, b), *((a, b) if term.op is ops.minimum else (b, a)))
        for side in args_of(term, ops.less):
            index, *options = args_of(side, where) or args_of(side, ops.select) or (0.0,)
            reals = {tuple(_continuous(option)) for option in options if isinstance(option, Term)}
            if isinstance(side, Term) and len(reals - {()}) > 1:
                each = [Substitution({side: option})(term) for option in options]
                found[term] = side.op(index, *each)
    return found


def _kept_real(terms: Sequence[Expr], corners: dict[Term, Expr]) -> dict[Term, Expr]:
    """A piece of no weight may lie on the wrong side of its cut, and make an `abs` negative."""
    bent = set(variables(corners))
    rebuilt: dict[Any, Expr] = {}

    def kept(arg: Expr, needs_sign: bool) -> Expr:
        may_stray = (
            needs_sign and bounds(arg)[0] >= 0 and any(t in corners for t in subterms([arg]))
        )
        return ops.unsigned(rebuilt.get(arg, arg)) if may_stray else rebuilt.get(arg, arg)

    for term in sorted(subterms(terms), key=age):  # from the inside, since they may be nested
        needs_sign = term.op in _NEED_SIGN or isinstance(term.op, ops.Special)
        if not bent.isdisjoint(term.leaves):
            args = tuple(kept(arg, needs_sign) for arg in term.args)
            if args != term.args:
                rebuilt[term] = term.op(*args)
    return rebuilt


def _continuous(term: Term) -> list[Var]:
    return sorted([v for v in term.leaves if isinstance(v, Var) and not v.size], key=age)


def _cuts(joint: Joint, cases: int) -> Iterator[tuple[Var, Cut]]:
    """Each comparison that is linear in one of its variables, the youngest for choice."""
    degrees, terms = Degrees(cases), joint.terms()
    inner = {leaf for term in subterms(terms) for leaf in term.op.bound}
    for term in sorted(subterms(terms), key=age):
        if term.op is ops.less and inner.isdisjoint(term.leaves):
            gap = sub(*term.args)
            if any(part.op in (ops.held, ops.unsigned) for part in subterms([gap])):
                continue  # it is linear only where it has weight, so its slope can't be read
            linear = [var for var in _continuous(term) if degrees.of(gap).get(var) == 1]
            if linear and not _feeds(linear[-1], _continuous(term), joint):
                at_zero, slope = Substitution({linear[-1]: 0.0})(gap), _slope(gap, linear[-1])
                at = (
                    _crossing(at_zero, slope)
                    if isinstance(slope, Term) or slope == 0
                    else ops.div(ops.neg(at_zero), slope)
                )
                yield linear[-1], Cut(term, at, _rising(slope))


def _slope(gap: Expr, var: Var) -> Expr:
    """The coefficient of a variable, without the rest of the term where that plainly cancels."""

    def by_difference(part: Term) -> Expr:
        return _change(*[Substitution({var: x})(part) for x in (1.0, 0.0)])

    return Slopes(var, by_difference)(gap) or 0.0


def _feeds(var: Var, others: list[Var], joint: Joint) -> bool:
    """Whether the range of one of the others hangs on the variable, which then can't hang on it."""
    pending, seen = [other for other in others if other is not var], set[Var]()
    while pending:
        if (other := pending.pop()) is var:
            return True
        if other not in seen and not other.size:
            seen.add(other)
            pending += variables(joint.priors[other].params)
    return False


def _ranks(points: Sequence[Expr]) -> list[Expr]:
    """How many of the points lie before each."""
    before: list[list[Expr]] = [[] for _ in points]
    for (first, a), (second, b) in combinations(enumerate(points), 2):
        before[first].append(is_swapped := ops.less(b, a))
        before[second].append(ops.not_(is_swapped))
    return [add(*each) for each in before]


def _ends(points: Sequence[Expr], ranks: Sequence[Expr], low: Expr, high: Expr) -> list[Expr]:
    """The points in order, within a range. Their own corners are comparisons, to be cut next."""
    inside = []
    for point in points:
        value = point if np.isfinite(bounds(point)).all() else _within_reach(point)
        value = value if high == INF else where(ops.less(high, point), high, value)
        inside.append(value if low == -INF else where(ops.less(point, low), low, value))
    ends = [low]
    for place in range(len(points)):
        end = add(
            *[where(ops.equal(r, float(place)), x, 0.0) for r, x in zip(ranks, inside, strict=True)]
        )
        ends.append(ops.held(end, ends[-1], high) if leaves(end) else end)
    return [*ends, high]


def _pieces(var: Var, measure: Flat, cuts: list[Cut]) -> tuple[Var, Var, Chart, dict[Term, Expr]]:
    low, high = measure.support()
    points = list(dict.fromkeys(cut.at for cut in cuts))
    fixed = sorted(point for point in points if not isinstance(point, Term))
    if len(fixed) < len(points) <= _MOST_RANKED:
        ranks = _ranks(points)
    else:
        points = [*fixed] or points[:1]
        ranks = list(map(float, range(len(points))))
    ends = _ends(points, ranks, low, high)
    piece, unit = free_variable(f"piece of {var.name}", len(points) + 1), unit_variable(var.name)
    is_line = (low, high) == (-INF, INF) and not isinstance(measure, Gentle)
    charts = [
        part_of_line(measure, a, b, unit) if is_line else chart(measure.between(a, b), unit)
        for a, b in pairwise(ends)
    ]
    whole = Chart(*[ops.select(piece, *parts) for parts in zip(*charts, strict=True)])
    truths: dict[Term, Expr] = {}
    for cut in cuts:
        if cut.at in points:
            below = ops.less(piece, add(ranks[points.index(cut.at)], 0.5))
            truths[cut.comparison] = ops.equal(below, cut.true_below)
    return piece, unit, whole, truths


class Charted(NamedTuple):
    joint: Joint
    """Its factors are the original ones alone."""
    measure: list[Expr]
    """The log densities and slopes that keep the total the same."""
    values: dict[Var, Expr]
    """Each variable that was replaced."""

    def substituted(self, replacements: dict[Term, Expr]) -> Charted:
        change = Substitution(replacements)
        values = {var: change(value) for var, value in self.values.items()}
        values |= {var: value for var, value in replacements.items() if isinstance(var, Var)}
        return Charted(self.joint.substituted(replacements), [*map(change, self.measure)], values)

    def whole(self) -> Joint:
        return Joint(self.joint.priors, self.joint.factors + self.measure)

    def flatten(self, var: Var) -> Flat:
        measure, density = flattened(var, self.joint.priors[var])
        self.joint.priors[var] = measure
        self.measure.append(density)
        return measure


def cut_at_comparisons(joint: Joint, cases: int, evenly: bool = False) -> Charted:
    """With `evenly`, a bounded piece is charted by a straight line, whatever its density."""
    state = Charted(Joint(dict(joint.priors), joint.factors), [], {})
    for var, prior in joint.priors.items():
        if not var.size and not _has_rule(prior):
            state.flatten(var)
    if corners := _spelt_as_comparisons(terms := state.whole().terms()):
        state = state.substituted(_kept_real(terms, corners))
    for _ in range(3):
        if corners := _spelt_as_comparisons(state.whole().terms()):
            state = state.substituted(corners)
    for _ in range(_MOST_CUTS):
        found = list(_cuts(state.whole(), cases))
        if not found:
            break
        var = max((var for var, _ in found), key=age)
        cuts = [cut for owner, cut in found if owner is var]
        if certain := dict(_beyond_range(cuts, state.joint.priors[var])):
            state = state.substituted(certain)
            continue
        measure = state.flatten(var)
        measure = Gentle(*measure.params) if evenly else measure
        piece, unit, whole, truths = _pieces(var, measure, cuts)
        state.joint.priors.update({piece: piece.prior, unit: unit.prior})
        state.measure.append(whole.log_slope)
        state = state.substituted(truths).substituted(whole.replacing(var))
    return state


def _beyond_range(cuts: list[Cut], prior: Distribution) -> Iterator[tuple[Term, Expr]]:
    """The comparisons that have one outcome all through a variable's range, each with that."""
    low, high = np.clip(prior.interval(), -_BEYOND_CHARTS, _BEYOND_CHARTS)
    for comparison, at, true_below in cuts:
        if not isinstance(at, Term) and not low < at < high:
            yield comparison, true_below if at >= high else ops.not_(true_below)


def _has_rule(prior: Distribution) -> bool:
    """Whether Gauss rules can be made for the prior as it is."""
    fixed_uniform = type(prior) is Uniform and not any(isinstance(p, Term) for p in prior.params)
    return fixed_uniform or beta_shapes(prior) is not None


def standardised(joint: Joint, cases: int, most_degree: float) -> Joint:
    """The same total, with every continuous prior a constant uniform or beta."""
    for term in subterms(joint.factors):
        roots = [x for side in args_of(term, ops.less) for x in args_of(side, ops.sqrt)]
        if any(isinstance(x, Term) and len(_continuous(x)) > 1 for x in roots):
            raise TooCostly(INF)  # no product of rules resolves a jump along a circle
    state = cut_at_comparisons(joint, cases)
    priors = state.joint.priors
    singular = [var for var in priors if any(x % 1 for x in beta_shapes(priors[var]) or ())]
    degrees = Degrees(cases).in_worst_case(state.whole().flat()) if singular else {}
    for var in singular:
        if degrees.get(var, 0) > most_degree:
            state.flatten(var)  # only its own Gauss rule allows for its ends
    while flats := {v: p for v, p in state.joint.priors.items() if isinstance(p, Flat)}:
        replacements: dict[Term, Expr] = {}
        for var, measure in flats.items():
            if flats.keys().isdisjoint(variables(measure.params)):
                unit = unit_variable(var.name)
                state.joint.priors[unit] = unit.prior
                replacements |= (charted := chart(measure, unit)).replacing(var)
                state.measure.append(charted.log_slope)
        state = state.substituted(replacements)
    return state.whole()
