"""Chooses how the sampler computes each term: by a gate, from a table, or by the op's own code."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tbci.inference.sampler.gates import Gate
from tbci.inference.sums.grid import Grid
from tbci.inference.sums.nested import SumOver
from tbci.inference.sums.ordering import elimination_order
from tbci.inference.trials.gaps import GappyScore
from tbci.model import ops
from tbci.model.terms import (
    Args,
    Array,
    Expr,
    Leaf,
    Op,
    Substitution,
    Term,
    age,
    args_of,
    bounds,
    evaluate,
    leaves,
    subterms,
)

_MOST_TABULATED, _MOST_FOREIGN_TABULATED = 256, 4096
_MOST_UNROLLED = 20_000
_MOST_ARGUMENTS = 16
"""A wider sum or product becomes a tree, of which a move recomputes only one branch."""
_FOREIGN_NANOSECONDS = 40.0

not_all = Op("not all", lambda *chances: 1 - reduce(np.multiply, chances), None, ops.UNIT)

GATES: dict[Op, tuple[Gate, float]] = {
    ops.add: (Gate.ADD, 0),
    ops.mul: (Gate.MUL, 0),
    ops.and_: (Gate.MUL, 0),
    not_all: (Gate.NOT_ALL, 0),
    ops.or_: (Gate.MAX, 0),
    ops.maximum: (Gate.MAX, 0),
    ops.sub: (Gate.SUB, 0),
    ops.div: (Gate.DIV, 0),
    ops.select: (Gate.SELECT, 1),
    ops.log_add: (Gate.LOG_ADD, 12),
    ops.exp: (Gate.EXP, 4),
    ops.log: (Gate.LOG, 4),
    ops.log1m: (Gate.LOG1M, 7),
    ops.log1mexp: (Gate.LOG1MEXP, 12),
    ops.logistic: (Gate.LOGISTIC, 5),
    ops.log_logistic: (Gate.LOG_LOGISTIC, 14),
    ops.lgamma: (Gate.LGAMMA, 25),
    ops.sqrt: (Gate.SQRT, 2),
    ops.absolute: (Gate.ABS, 1),
    ops.minimum: (Gate.MIN, 1),
    ops.equal: (Gate.EQUAL, 2),
    ops.less: (Gate.LESS, 2),
    ops.power: (Gate.POWER, 15),
    ops.scale: (Gate.SCALE, 1),
    ops.where: (Gate.WHERE, 2),
}
"""With rough nanoseconds a particle, besides reading the arguments. Other ops work, but slower."""


class Node(NamedTuple):
    gate: Gate
    args: Args
    nanoseconds: float = 0.0
    table: Array | None = None
    foreign: Callable[..., Any] | None = None


def lowered(term: Term) -> Node:
    op, args = term.op, term.args
    gate, nanoseconds = GATES.get(op, (Gate.FOREIGN, _FOREIGN_NANOSECONDS))
    most = _MOST_FOREIGN_TABULATED if gate is Gate.FOREIGN else _MOST_TABULATED
    if nanoseconds and (node := _tabulated(term, most)):
        return node
    if isinstance(op, ops.Lookup):
        return _table(op.table, args)
    if (same := _rewritten(term)) is not None:
        return (
            lowered(same) if isinstance(same, Term) and same.args else Node(Gate.ADD, (same, 0.0))
        )
    if op.bound:
        return _with_own_variables(term)
    if op in (ops.add, ops.mul) and len(args) > _MOST_ARGUMENTS:
        step = math.ceil(math.sqrt(len(args)))
        args = tuple(op(*args[start : start + step]) for start in range(0, len(args), step))
    return Node(gate, args, nanoseconds, foreign=op.compute if gate is Gate.FOREIGN else None)


def chance_of(log_p: Term) -> Expr | None:
    """What a term is the log of, if that is a probability and quicker to get than its log."""
    if _is_small(log_p, _MOST_TABULATED):
        return None
    if log_p.op is ops.log1mexp and (logs := args_of(log_p.args[0], ops.add)):
        return not_all(*map(_exp, logs))
    # Only the sampler's own unbounded variables are known to stay where this can't round to 0.
    is_plain = log_p.op is ops.log_logistic and len(list(subterms(log_p.args))) <= 2
    if log_p.op in (ops.log, ops.log1m) or is_plain:
        low, high = bounds(chance := _exp(log_p))
        return chance if low >= 0 and high <= 1 else None
    return None


def _exp(log_p: Expr) -> Expr:
    odds = args_of(log_p, ops.log_logistic)
    return ops.logistic(*odds) if odds else ops.exp(log_p)


def _rewritten(term: Term) -> Expr | None:
    op, args = term.op, term.args
    if isinstance(op, GappyScore):
        return op.spelt_out(args)
    if op is ops.log_square:
        return ops.mul(2.0, ops.log(ops.absolute(*args)))
    if op is ops.not_:
        return ops.sub(1.0, *args)
    if op is ops.scale and not isinstance(args[0], Term):
        return ops.mul(*args)
    if op is ops.log1mexp and (chance := chance_of(term)) is not None:
        return ops.log(chance)
    return _unrolled(term) if isinstance(op, SumOver) else None


def _is_small(term: Term, most: int) -> bool:
    few = len(term.leaves) <= math.log2(most)
    return few and math.prod(leaf.size or math.inf for leaf in term.leaves) <= most


def _tabulated(term: Term, most: int) -> Node | None:
    if not _is_small(term, most):
        return None
    grid, inputs = Grid(), sorted(term.leaves, key=age)
    for leaf in inputs:
        grid.add(leaf)
    cells = grid.tabulate(term, tuple(grid.sizes)).array
    return _table(cells.reshape([leaf.size or 1 for leaf in inputs]), tuple(inputs))


def _table(cells: Array, indices: Args) -> Node:
    strides = cells.size / np.cumprod(cells.shape)
    return Node(Gate.TABLE, indices, 1, np.concatenate([strides, cells.ravel()]))


class _Cells(NamedTuple):
    """A log factor, with a term for each setting of some variables."""

    scope: tuple[Leaf, ...]
    terms: dict[tuple[float, ...], Expr]

    @staticmethod
    def of(scope: Sequence[Leaf], cell: Callable[[dict[Leaf, float]], Expr]) -> _Cells:
        settings = itertools.product(*[map(float, range(leaf.size or 0)) for leaf in scope])
        return _Cells(tuple(scope), {s: cell(dict(zip(scope, s, strict=True))) for s in settings})

    def at(self, setting: dict[Leaf, float]) -> Expr:
        return self.terms[tuple([setting[leaf] for leaf in self.scope])]


def _unrolled(term: Term) -> Expr | None:
    """A sum over variables of its own, spelt out by variable elimination if that is short."""
    inner = {leaf.serial: leaf for leaf in sorted(term.op.bound, key=age)}
    scopes = [sorted(leaves(arg) & term.op.bound, key=age) for arg in term.args]
    sizes = {axis: leaf.size or 1 for axis, leaf in inner.items()}
    axes = [*(tuple(leaf.serial for leaf in scope) for scope in scopes), *zip(inner)]
    order, cost = elimination_order(axes, sizes, ())
    for arg, scope in zip(term.args, scopes, strict=True):
        copied = sum(not part.leaves.isdisjoint(scope) for part in subterms([arg]))
        cost += copied * math.prod(sizes[leaf.serial] for leaf in scope) / 8
    if cost > _MOST_UNROLLED:
        return None
    factors = [_spelt_out(arg, scope) for arg, scope in zip(term.args, scopes, strict=True)]
    for axis in order:
        factors = _eliminating(inner[axis], factors)
    return ops.add(*[factor.terms[()] for factor in factors])


def _spelt_out(factor: Expr, scope: Sequence[Leaf]) -> _Cells:
    return _Cells.of(scope, lambda setting: Substitution(setting)(factor))


def _eliminating(leaf: Leaf, factors: list[_Cells]) -> list[_Cells]:
    used = [factor for factor in factors if leaf in factor.scope]

    def total(setting: dict[Leaf, float]) -> Expr:
        ways = [setting | {leaf: float(value)} for value in range(leaf.size or 0)]
        return ops.log_add(*[ops.add(*[factor.at(way) for factor in used]) for way in ways])

    rest = sorted({other for factor in used for other in factor.scope} - {leaf}, key=age)
    return [*(factor for factor in factors if leaf not in factor.scope), _Cells.of(rest, total)]


def _with_own_variables(term: Term) -> Node:
    """Its parts that don't mention those variables become its arguments."""
    parts = {
        arg: Leaf("part")
        for inner in subterms([term])
        if not inner.leaves <= term.leaves or inner is term
        for arg in inner.args
        if isinstance(arg, Term) and arg.args and arg.leaves <= term.leaves and not arg.op.bound
    }
    body, part_of = Substitution(parts)(term), {leaf: part for part, leaf in parts.items()}
    inputs, grid = sorted(leaves(body), key=age), Grid()
    for leaf in inputs:
        grid.add(leaf, np.zeros(1000), axis=-1)

    def compute(*values: Array) -> Any:
        return evaluate(body, {leaf: rows[0] for leaf, rows in zip(inputs, values, strict=True)})

    args = tuple(part_of.get(leaf, leaf) for leaf in inputs)
    return Node(Gate.FOREIGN, args, grid.work(body) / 100, foreign=compute)
