"""Slopes of linear terms, and the values of a variable that give a term some value."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from tbci.model import ops
from tbci.model.ops import add, div, log, mul, neg, sub, where
from tbci.model.terms import Expr, Leaf, Substitution, Term, bounds, leaves


def linear_places(term: Term, among: Collection[Leaf]) -> Sequence[int] | None:
    """The arguments that a term is linear in, if those are all that hang on some leaves."""
    op, places = term.op, range(len(term.args))
    varying = [place for place in places if not leaves(term.args[place]).isdisjoint(among)]
    if op is add or op is sub:
        return places
    if (op is where or op is ops.select) and 0 not in varying:
        return places[1:]
    return varying if (op is mul and len(varying) == 1) or (op is div and varying == [0]) else None


class Slopes:
    """The coefficient of one variable in each term. None where the term isn't linear in it."""

    def __init__(self, var: Leaf, otherwise: Callable[[Term], Expr] | None = None) -> None:
        """`otherwise` gives the slope of a part that is known to be linear, but not plainly."""
        self._var, self._otherwise = var, otherwise
        self._known: dict[Term, Expr | None] = {var: 1.0}

    def __call__(self, expr: Expr) -> Expr | None:
        if not isinstance(expr, Term) or self._var not in expr.leaves:
            return 0.0
        if expr not in self._known:
            self._known[expr] = self._of(expr)
        return self._known[expr]

    def _of(self, term: Term) -> Expr | None:
        op, args = term.op, term.args
        if (linear := linear_places(term, [self._var])) is None:
            return self._otherwise(term) if self._otherwise else None
        slopes = [self(arg) if place in linear else arg for place, arg in enumerate(args)]
        known = [slope for slope in slopes if slope is not None]
        return op(*known) if len(known) == len(args) else None


class Line(NamedTuple):
    start: Expr
    slopes: dict[Leaf, Expr]


def line_in(expr: Expr, among: Collection[Leaf]) -> Line | None:
    """None unless the term is linear in all the variables at once."""
    slopes: dict[Leaf, Expr] = {}
    for var in [var for var in among if var in leaves(expr)]:
        if (slope := Slopes(var)(expr)) is None or not leaves(slope).isdisjoint(among):
            return None
        slopes[var] = slope
    return Line(Substitution(dict.fromkeys(slopes, 0.0))(expr), slopes)


class Root(NamedTuple):
    value: Expr
    exists: Expr = 1.0
    log_stretch: Expr = 0.0
    """The log of the size of the term's slope there."""
    factors: tuple[Expr, ...] = ()
    """What the variable is multiplied by on the way. Where one is 0, the term doesn't vary."""

    def through(self, value: Expr, exists: Expr, slope: Expr) -> Root:
        return self._replace(
            value=where(exists, value, 1.0),
            exists=ops.and_(self.exists, exists),
            log_stretch=add(self.log_stretch, log(ops.absolute(where(exists, slope, 1.0)))),
        )

    def divided(self, factor: Expr) -> Root:
        inner = self.through(div(self.value, factor), ops.not_(ops.equal(factor, 0.0)), factor)
        return inner._replace(factors=(*self.factors, factor))


class NotInvertible(Exception):
    pass


def roots(expr: Expr, var: Leaf, wanted: Root) -> Iterator[Root]:
    """Undoes the term one operation at a time, from the outside in."""
    if line := line_in(expr, [var]):
        yield wanted._replace(value=sub(wanted.value, line.start)).divided(line.slopes[var])
        return
    assert isinstance(expr, Term)
    place, *others = [place for place, arg in enumerate(expr.args) if var in leaves(arg)]
    if others and expr.op is mul and len({expr.args[p] for p in (place, *others)}) == 1:
        rest = [arg for arg in expr.args if var not in leaves(arg)]
        yield from roots(mul(*rest, ops.power(expr.args[place], len(others) + 1.0)), var, wanted)
        return
    if others:
        raise NotInvertible
    for inner in _undone(expr, place, wanted):
        yield from roots(expr.args[place], var, inner)


def _undone(term: Term, place: int, outer: Root) -> list[Root]:
    """The values of one argument that give the term the outer root's value."""
    op, y, rest = term.op, outer.value, [a for p, a in enumerate(term.args) if p != place]
    positive = ops.less(0.0, y)
    if op is add:
        return [outer._replace(value=sub(y, add(*rest)))]
    if op is sub:
        return [outer._replace(value=sub(rest[0], y) if place else add(y, rest[0]))]
    if op is mul or (op is ops.div and not place):
        return [outer.divided(mul(*rest) if op is mul else div(1.0, rest[0]))]
    if op is div:
        return _root_of_power(outer.divided(rest[0]), -1.0)
    if op is ops.exp:
        return [outer.through(log(y), positive, y)]
    if op is log:
        return [outer.through(ops.exp(y), 1.0, ops.exp(neg(y)))]
    if op is ops.logistic:
        inside = ops.and_(positive, ops.less(y, 1.0))
        return [outer.through(sub(log(y), ops.log1m(y)), inside, mul(y, sub(1.0, y)))]
    if op is ops.absolute:
        return [outer.through(mul(sign, y), ops.at_most(0.0, y), 1.0) for sign in (1.0, -1.0)]
    if op is ops.sqrt:
        return _root_of_power(outer, 0.5)
    if op is ops.power and not isinstance(known := rest[0], Term):
        if not place and known != 0:
            return _root_of_power(outer, known)
        if place and known > 0 and known != 1:
            return [outer.through(div(log(y), math.log(known)), positive, mul(y, math.log(known)))]
    if op is ops.power and not place and bounds(term.args[0])[0] >= 0:
        return [_root_of_unknown_power(outer, rest[0])]
    raise NotInvertible


def _root_of_unknown_power(outer: Root, exponent: Expr) -> Root:
    """Of a base that is never negative."""
    scaled = outer.through(log(outer.value), ops.less(0.0, outer.value), outer.value)
    inner = scaled.divided(exponent)
    return inner.through(ops.exp(inner.value), 1.0, ops.exp(neg(inner.value)))


def _root_of_power(outer: Root, exponent: float) -> list[Root]:
    y = outer.value
    size = ops.power(ops.absolute(y), 1 / exponent)
    slope = mul(exponent, ops.power(size, exponent - 1))
    if slope == 0:
        raise NotInvertible  # the density is infinite there
    if exponent % 2 == 1:
        return [
            outer.through(
                where(ops.less(y, 0.0), neg(size), size), ops.less(0.0, ops.absolute(y)), slope
            )
        ]
    signs = (1.0, -1.0) if exponent % 2 == 0 else (1.0,)
    return [outer.through(mul(sign, size), ops.less(0.0, y), slope) for sign in signs]
