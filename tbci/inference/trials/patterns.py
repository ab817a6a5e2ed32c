"""Factors that are written once for many atoms, such as the genes of one experiment."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, cast

from tbci.model import ops
from tbci.model.terms import CASE, Args, Expr, Leaf, Op, Substitution, Term, Var, evaluate


def shape_of(expr: Expr) -> tuple[Hashable, list[Leaf]]:
    """A key that terms share if they differ only in their leaves, and those leaves in order."""
    numbers: dict[Term, int] = {}
    steps: list[Hashable] = []
    found: list[Leaf] = []

    def number(term: Term) -> int:
        if term not in numbers:
            if isinstance(term, Leaf):
                found.append(term)
                steps.append(
                    (isinstance(term, Var), term.size, term.interval)
                )  # all that simplifying reads
            else:
                args = [number(arg) if isinstance(arg, Term) else (arg,) for arg in term.args]
                steps.append((term.op, *args))
            numbers[term] = len(numbers)
        return numbers[term]

    return (number(expr), *steps) if isinstance(expr, Term) else expr, found


class Pattern:
    def __init__(self, variables: Sequence[Var], factors: Args) -> None:
        self.variables, self.factors = variables, factors


class Patterned(Op):
    """A pattern's factors, each to some power. It takes the case, and then the variables to use."""

    def __init__(self, pattern: Pattern, counts: Sequence[Expr]) -> None:
        super().__init__("pattern", self._value, holds_data=True)
        self.pattern, self.counts = pattern, counts
        self._places: tuple[Term, ...] = (CASE, *pattern.variables)

    def names(self, args: Args) -> dict[Var, Var]:
        """The pattern's variable for each of the arguments."""
        return dict(zip(cast("tuple[Var, ...]", args[1:]), self.pattern.variables, strict=True))

    def _value(self, *values: Any) -> Any:
        whole = ops.add(*map(ops.scale, self.counts, self.pattern.factors))
        return evaluate(whole, dict(zip(self._places, values, strict=True)))

    def spelt_out(self, args: Args) -> list[tuple[Expr, Expr]]:
        """Each count, and its factor."""
        rename = Substitution(dict(zip(self._places, args, strict=True)))
        pairs = zip(self.counts, self.pattern.factors, strict=True)
        return [(rename(count), rename(factor)) for count, factor in pairs if count != 0]
