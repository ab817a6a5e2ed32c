"""Symbolic arithmetic. A theory compiles to terms, and inference rewrites and evaluates them.

A term is a number that depends on leaves, such as random variables; a plain float is a constant.
True is 1 and false is 0. Equal terms are one object, so `is` compares them and work is shared.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from tbci import memory

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tbci.model.distributions import Distribution

Array: TypeAlias = "NDArray[Any]"
Expr: TypeAlias = "Term | float"
Args: TypeAlias = "tuple[Expr, ...]"
Interval: TypeAlias = tuple[float, float]
L = TypeVar("L", bound="Leaf")

ANYTHING = (-math.inf, math.inf)

_serials = itertools.count()
_TERMS_A_LOOK = 1024
_BYTES_A_TERM = 2000
"""With its share of the objects that are made beside it."""
_NO_LEAVES: frozenset[Leaf] = frozenset()


class Op:
    """A function on terms: how it is computed on arrays, simplified, and bounded."""

    bound: frozenset[Leaf] = _NO_LEAVES
    """The variables that it sums over, which its result doesn't depend on."""
    effort = 1.0
    """Its cost for each element, in plain array operations."""

    def __init__(
        self,
        name: str,
        compute: Callable[..., Any],
        simplify: Callable[..., Expr | Args | None] | None = None,
        bounds: Callable[..., Interval] | Interval = ANYTHING,
        *,
        holds_data: bool = False,
        has_corners: bool = False,
    ) -> None:
        """The terms of an op that `holds_data` aren't remembered, so that the data can be freed."""
        self.holds_data = holds_data
        self.has_corners = has_corners
        """Whether it jumps or bends sharply, which an integral has to allow for."""
        self.name = name
        self.compute = compute
        self.simplify = simplify
        self.bounds = bounds

    def __call__(self, *args: Expr) -> Expr:
        if self.simplify is not None:
            simpler = self.simplify(*args)
            if isinstance(simpler, tuple):
                args = simpler
            elif simpler is not None:
                return simpler
        newest = None
        for arg in args:
            if isinstance(arg, Term) and (newest is None or arg.serial > newest.serial):
                newest = arg
        if newest is None:
            with np.errstate(all="ignore"):
                return float(self.compute(*args))
        if self.holds_data:
            return Term(self, args)
        # The newest argument remembers the term, so no table outlives the terms in it.
        term = newest.derived.get((self, args))
        if term is None:
            term = newest.derived[self, args] = Term(self, args)
        return term

    def evaluate(self, args: Args, values: dict[Term, Any]) -> Any:
        return self.compute(*[evaluate(arg, values) for arg in args])


class Binding(Op):
    """An op that runs over variables of its own, and so evaluates its arguments itself."""

    def __init__(self, name: str, bound: Iterable[Leaf]) -> None:
        super().__init__(name, float)
        self.bound = frozenset(bound)

    def free(self, args: Args) -> set[Leaf]:
        return {leaf for arg in args for leaf in leaves(arg)} - self.bound

    def __call__(self, *args: Expr) -> Expr:
        if self.free(args):
            return Term(self, args)
        with np.errstate(all="ignore"):
            return float(self.evaluate(args, {}))


class Term:
    __slots__ = ("args", "derived", "interval", "leaves", "op", "serial")

    def __init__(self, op: Op, args: Args) -> None:
        self.op = op
        self.args = args
        self.serial = next(_serials)
        self.derived: dict[tuple[Op, Args], Term] = {}
        self.interval: Interval | None = None
        sets = [arg.leaves for arg in args if isinstance(arg, Term)]
        leaves = sets[0] if len(sets) == 1 else _NO_LEAVES.union(*sets)
        for known in sets:  # sharing a set saves more memory than the rest of a term takes
            leaves = known if len(known) == len(leaves) else leaves
        self.leaves: frozenset[Leaf] = leaves - op.bound if op.bound else leaves
        if not self.serial % _TERMS_A_LOOK:
            memory.need(_TERMS_A_LOOK * (_BYTES_A_TERM + 32 * len(leaves)))

    def __repr__(self) -> str:
        return f"{self.op.name}({', '.join(map(repr, self.args))})"


_LEAF = Op("leaf", float)


class Leaf(Term):
    """A term whose value comes from outside: one of 0 to `size` - 1, or with no size a number."""

    __slots__ = ("name", "size")

    def __init__(self, name: str, size: int | None = None, interval: Interval = ANYTHING) -> None:
        self.op, self.args, self.serial, self.derived = _LEAF, (), next(_serials), {}
        self.leaves = frozenset((self,))
        self.name = name
        self.size = size
        self.interval = (0.0, size - 1.0) if size else interval
        if not self.serial % _TERMS_A_LOOK:
            memory.need(_TERMS_A_LOOK * _BYTES_A_TERM)

    def __repr__(self) -> str:
        return self.name


class Var(Leaf):
    """A random variable."""

    __slots__ = ("prior",)
    prior: Distribution
    lasting = False


class Lasting(Var):
    """A variable of the hypothesis, though it is made only when some trial first needs it."""

    __slots__ = ()
    lasting = True


CASE = Leaf("case", None, (0.0, math.inf))
"""Which of a batch of same-shaped problems, such as the conditions of a study, is meant."""


def leaves(expr: Expr) -> frozenset[Leaf]:
    return expr.leaves if isinstance(expr, Term) else _NO_LEAVES


def leaves_of(kind: type[L], exprs: Iterable[Expr]) -> list[L]:
    """Those of one kind that the terms depend on, oldest first."""
    found = _NO_LEAVES.union(*map(leaves, exprs))
    return sorted([leaf for leaf in found if isinstance(leaf, kind)], key=age)


def variables(exprs: Iterable[Expr]) -> list[Var]:
    return leaves_of(Var, exprs)


def hypothesis_test() -> Callable[[Var], bool]:
    """Call it before spelling a trial out. It tells the hypothesis's variables from the trial's."""
    now = next(_serials)
    return lambda var: var.serial < now or var.lasting


def age(expr: Expr) -> int:
    """A sort key that puts terms in the same order in every run, each after its arguments."""
    return expr.serial if isinstance(expr, Term) else -1


def args_of(expr: Expr, op: Op) -> Args:
    """The arguments of `expr` if `op` made it; otherwise none."""
    return expr.args if isinstance(expr, Term) and expr.op is op else ()


def subterms(exprs: Iterable[Expr], into_sums: bool = True) -> Iterator[Term]:
    """Each distinct term under `exprs`, itself included."""
    seen: set[Term] = set()
    pending = list(exprs)
    while pending:
        term = pending.pop()
        if isinstance(term, Term) and term not in seen:
            seen.add(term)
            yield term
            if into_sums or not term.op.bound:
                pending.extend(term.args)


def evaluate(expr: Expr, values: dict[Term, Any]) -> Any:
    """The value under arrays for the leaves. `values` keeps each subterm's value too."""
    if not isinstance(expr, Term):
        return expr
    value = values.get(expr)
    if value is None:
        value = values[expr] = expr.op.evaluate(expr.args, values)
    return value


def every_value(expr: Expr, most: int = 4096) -> Array | None:
    """The term's value under each setting of its leaves, if they are finite and few."""
    found = sorted(leaves(expr), key=age)
    sizes = [leaf.size or most + 1 for leaf in found]
    if math.prod(sizes) > most:
        return None
    grid = np.indices(sizes, float, sparse=True)
    with np.errstate(all="ignore"):
        return np.ravel(evaluate(expr, dict(zip(found, grid, strict=True))))


def bounds(expr: Expr) -> Interval:
    """An interval that holds every value of the term."""
    if not isinstance(expr, Term):
        return expr, expr
    if expr.interval is None:
        rule = expr.op.bounds
        with np.errstate(all="ignore"):
            low, high = rule(*map(bounds, expr.args)) if callable(rule) else rule
        expr.interval = (float(low), float(high)) if low <= high else ANYTHING
    return expr.interval


class Substitution:
    """Replaces leaves, or whole terms, and simplifies what results."""

    def __init__(self, replacements: Mapping[Any, Expr]) -> None:
        self._done: dict[Term, Expr] = dict(replacements)
        self._leaves = _NO_LEAVES.union(*[term.leaves for term in replacements])

    def __call__(self, expr: Expr) -> Expr:
        if not isinstance(expr, Term):
            return expr
        result = self._done.get(expr)
        if result is None:
            if not expr.args or self._leaves.isdisjoint(expr.leaves):
                return expr
            args = tuple([self(arg) for arg in expr.args])
            result = self._done[expr] = expr if args == expr.args else expr.op(*args)
        return result
