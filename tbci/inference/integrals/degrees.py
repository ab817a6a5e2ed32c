"""The degree of a term as a polynomial in each continuous variable: infinite if it is none.

A Gauss rule with enough nodes for that degree is exact, and needs no checking.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from tbci.inference.sums.nested import RowSum, SumOver, conditional, impossible
from tbci.model import ops
from tbci.model.checks import Check
from tbci.model.terms import CASE, Expr, Leaf, Term, Var, args_of, evaluate, every_value, leaves

Degree: TypeAlias = dict[Leaf, float]

_CHECKED_DEGREE = 30.0
"""Enough nodes to come near the ends of a range, where a value that is out of bounds would be."""


def _merged(parts: Iterable[Degree], combine: Callable[[float, float], float]) -> Degree:
    result: Degree = {}
    for part in parts:
        for var, degree in part.items():
            result[var] = combine(result[var], degree) if var in result else degree
    return result


def _highest(parts: Iterable[Degree]) -> Degree:
    return _merged(parts, max)


def _total(parts: Iterable[Degree]) -> Degree:
    return _merged(parts, float.__add__)


def _none(expr: Expr) -> Degree:
    return {leaf: math.inf for leaf in leaves(expr) if isinstance(leaf, Var) and not leaf.size}


class Degrees:
    def __init__(self, cases: int) -> None:
        self._cases: dict[Term, Any] = {CASE: np.arange(cases)}
        self._known: dict[tuple[Term, bool], Degree] = {}

    def of(self, expr: Expr, exponentiated: bool = False) -> Degree:
        """With `exponentiated`, of the weight that a log term stands for."""
        if not isinstance(expr, Term):
            return {}
        if (expr, exponentiated) not in self._known:
            rule = self._of_exponential if exponentiated else self._of_value
            degree = rule(expr) if (unknown := _none(expr)) else None
            self._known[expr, exponentiated] = unknown if degree is None else degree
        return self._known[expr, exponentiated]

    def of_product(self, factors: Iterable[Expr]) -> Degree:
        return _total(self.of(factor, True) for factor in factors)

    def in_worst_case(self, factors: Iterable[Expr]) -> Degree:
        """Of a product. It can be far below the sum of each factor's highest in any case."""
        totals: dict[Leaf, Any] = {}
        for factor in factors:
            count, body = args_of(factor, ops.scale) or (1.0, factor)
            counts = evaluate(count, self._cases) if leaves(count) == {CASE} else None
            if counts is None or np.any((counts < 0) | (counts % 1 > 0)):
                counts, body = np.ones(1), factor
            for var, degree in self.of(body, True).items():
                totals[var] = totals.get(var, 0.0) + np.where(counts > 0, counts * degree, 0.0)
        return {var: float(total.max()) for var, total in totals.items()}

    def _of_value(self, term: Term) -> Degree | None:
        op, args = term.op, term.args
        if isinstance(term, Leaf):
            return {term: 1.0}
        if op in (ops.add, ops.sub, ops.unsigned):
            return _highest(map(self.of, args))
        if op is ops.held:
            return self.of(args[0])
        if op is ops.where or op is ops.select:
            return _highest([self.of(args[0]), *map(self.of, args[1:])])
        if op is ops.mul:
            return _total(map(self.of, args))
        if op is ops.div:
            return self.of(args[0]) | _none(args[1])
        if op is ops.power:
            return self._times(self.of(args[0]), args[1])
        if op is ops.exp:
            return self.of(args[0], True)
        if op is conditional:
            return self.of(args[0], True) | _none(args[1])
        if isinstance(op, Check):
            return {var: max(degree, _CHECKED_DEGREE) for var, degree in self.of(args[0]).items()}
        if op is impossible:  # a polynomial is zero everywhere or almost nowhere
            return {var: math.inf for var, d in self.of(args[0], True).items() if d == math.inf}
        return None

    def _of_exponential(self, term: Term) -> Degree | None:
        op, args = term.op, term.args
        if op is ops.log or op is ops.log1m:
            return self.of(args[0])
        if op is ops.log_square:
            return self._times(self.of(args[0]), 2.0)
        if op is ops.add or isinstance(op, SumOver):
            return self.of_product(args)
        if op is ops.log_add or op is ops.log1mexp:
            return _highest(self.of(arg, True) for arg in args)
        if op is ops.where or op is ops.select:
            return _highest([_none(args[0]), *(self.of(arg, True) for arg in args[1:])])
        if op is ops.sub:
            return self.of(args[0], True) | _none(args[1])
        if op is ops.scale:
            return self._times(self.of(args[1], True), args[0])
        if isinstance(op, RowSum):
            return self._times(self.of(args[1], True), args[2])
        return None

    def _times(self, degree: Degree, power: Expr) -> Degree | None:
        """Of a polynomial to a power, which has to be a whole number."""
        values = evaluate(power, self._cases) if leaves(power) <= {CASE} else every_value(power)
        if values is None or np.any(values < 0) or np.any(values % 1):
            return None
        most = float(np.max(values))
        return {var: each * most if most else 0.0 for var, each in degree.items()}
