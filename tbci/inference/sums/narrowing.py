"""Breaks factors over many variables into chains of small ones, by adding variables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from tbci.inference.integrals.degrees import Degrees
from tbci.inference.joint import Joint, bits
from tbci.inference.parts import independent_parts
from tbci.inference.pieces import counted, in_pieces
from tbci.inference.sums.grid import TooCostly
from tbci.inference.sums.nested import SumOver
from tbci.model import ops
from tbci.model.distributions import Distribution, Finite, free_variable
from tbci.model.terms import (
    Array,
    Expr,
    Op,
    Substitution,
    Term,
    Var,
    age,
    bounds,
    every_value,
    subterms,
    variables,
)

_WIDE_BITS = 12
_FEWEST_NODES = 4
_MOST_STATES = 400
_MOST_UNROLLED = 12
_FEW_SETTINGS = 2
_MOST_TERMS = 10_000


def _is_wide(expr: Expr) -> bool:
    return bits(expr, _FEWEST_NODES) > _WIDE_BITS


def narrowed(joint: Joint) -> Joint | None:
    """The same total with no wide factor that a chain can replace. None if there is none."""
    if not any(map(_is_wide, joint.flat())):
        return None
    chains = _Chains({v: Finite(*[0.0] * v.size) if v.size else p for v, p in joint.priors.items()})
    pending, done = list(counted(joint.flat()).items()), []
    while pending:
        if chains.terms_read > _MOST_TERMS * (1 + len(joint.factors) / 50):
            return None  # its width is not of the kind that chains cure
        factor, count = pending.pop()
        if (parts := chains.narrow(factor, count)) is not None:
            pending += counted(parts).items()
        else:
            done.append(ops.scale(count, factor))
    return Joint(chains.priors, done) if len(chains.priors) > len(joint.priors) else None


class _Chains:
    def __init__(self, priors: dict[Var, Distribution]) -> None:
        self.priors = priors
        self.terms_read = 0
        self._totals: dict[Term, Expr] = {}

    def _new(self, name: str, size: int) -> Var:
        var = free_variable(name, size)
        self.priors[var] = var.prior
        return var

    def narrow(self, factor: Expr, count: Expr) -> list[Expr] | None:
        if not isinstance(factor, Term) or not _is_wide(factor):
            return None
        few = not isinstance(count, Term) and count.is_integer() and 0 < count <= _MOST_UNROLLED
        repeats = int(count) if few and not isinstance(count, Term) else 0
        self.terms_read += (size := sum(1 for _ in subterms([factor])))
        if size > 50 * len(factor.leaves):
            return None
        if isinstance(factor.op, SumOver):
            return [part for _ in range(repeats) for part in self._opened(factor)] or None
        wide = [t for t in subterms([factor], False) if _is_wide(t) and len(t.args) > 1]
        for term in sorted(wide, key=age):
            chance = repeats and self._is_chance(term, factor)
            links: list[Expr] = []
            if not (chance and repeats == 1) and (total := self._running_total(term, links)):
                return [*links, ops.scale(count, Substitution({term: total})(factor))]
            if chance:
                return [part for _ in range(repeats) for part in self._tossed(term, factor)]
        return None

    def _opened(self, factor: Term) -> Iterable[Expr]:
        """The factors of one trial, whose own variables join the rest."""
        inner = sorted(factor.op.bound, key=age)
        return map(Substitution({v: self._new(v.name, v.size or 0) for v in inner}), factor.args)

    @staticmethod
    def _is_chance(term: Term, factor: Term) -> bool:
        """Whether the term is the log chance that none of some independent events happens.

        If the factor is linear in that chance, it is an average over whether one did.
        """
        if term.op is not ops.add or any(bounds(arg)[1] > 0 for arg in term.args):
            return False
        chance = Var("chance", None, ops.UNIT)
        linear = Substitution({term: ops.log(chance)})(factor)
        return Degrees(1).of(linear, True).get(chance) == 1

    def _tossed(self, term: Term, factor: Term) -> Iterator[Expr]:
        happened: Expr = 0.0
        for log_miss in term.args:
            before, happened = happened, self._new("some cause acted", 2)
            log_none = ops.where(before, -math.inf, log_miss)
            yield Finite(log_none, ops.log1mexp(log_none)).log_prob(happened)
        yield ops.where(happened, *[Substitution({term: x})(factor) for x in (-math.inf, 0.0)])

    def _running_total(self, term: Term, links: list[Expr]) -> Expr | None:
        """A sum, product, `and` or `or`, as a chain of partial results if those are few."""
        if term in self._totals:
            return self._totals[term]
        if term.op not in (ops.add, ops.mul, ops.and_, ops.or_):
            return None
        options = [every_value(arg) for arg in term.args]
        chained = [
            (a, np.unique(v)) for a, v in zip(term.args, options, strict=True) if v is not None
        ]
        if len(chained) < 3:
            return None
        states = [chained[0][1]]
        for _, values in chained[1:]:
            states.append(_distinct(term.op.compute(states[-1][:, None], values)))
            if len(states[-1]) > _MOST_STATES:
                return None
        total = chained[0][0]
        for (arg, _), values in zip(chained[1:], states[1:], strict=True):
            state = self._new("a running total", len(values))
            links.append(ops.log(ops.equal(state, _nearest(values)(term.op(total, arg)))))
            total = ops.lookup(values, state)
        rest = [arg for arg, values in zip(term.args, options, strict=True) if values is None]
        self._totals[term] = term.op(total, *rest)
        return self._totals[term]


def _distinct(values: Array) -> Array:
    """In order, with those that differ only by rounding counted once."""
    ordered = np.unique(values)
    new = ~np.isclose(ordered[1:], ordered[:-1], rtol=1e-12, atol=0)
    kept: Array = ordered[np.append(True, new)]
    return kept


def _nearest(values: Array) -> Op:
    finite = np.nan_to_num(values, posinf=1e300, neginf=-1e300)
    between = (finite[1:] + finite[:-1]) / 2
    return Op("nearest", lambda x: np.searchsorted(between, x) * 1.0, holds_data=True)


def summed_out(joint: Joint) -> Expr:
    """The log total of a joint's finite variables, as a term in whatever else it mentions."""
    if not all(var.size for var in joint.priors):
        raise TooCostly(math.inf)
    pieces = in_pieces(joint.factors)
    if not joint.priors:
        return ops.add(*pieces)
    parts, rest = independent_parts(Joint(joint.priors, pieces))
    for part in parts:
        own = [[v.size or 1 for v in variables([f]) if v in part.priors] for f in part.flat()]
        if max(map(math.prod, own)) > 2**_WIDE_BITS:
            part = narrowed(part) or part
        sizes = [range(var.size or 0) for var in part.priors]
        if math.prod(map(len, sizes)) > _FEW_SETTINGS:
            rest.append(SumOver(part.priors)(*part.flat()))
            continue
        whole = ops.add(*part.flat())  # spelt out, it simplifies and needs no nested elimination
        settings = [dict(zip(part.priors, map(float, s), strict=True)) for s in product(*sizes)]
        rest.append(ops.log_add(*[Substitution(setting)(whole) for setting in settings]))
    return ops.add(*rest)
