"""Takes factors apart into their smallest pieces, and works out those that need no sum."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Iterator, Mapping

import numpy as np

from tbci.inference.joint import Joint, beta_shapes
from tbci.inference.trials.patterns import Patterned
from tbci.model import ops
from tbci.model.distributions import Distribution, Finite
from tbci.model.families import Beta
from tbci.model.terms import (
    CASE,
    Expr,
    Term,
    Var,
    args_of,
    bounds,
    every_value,
    leaves,
)


def _factorised(term: Term) -> list[tuple[Expr, Expr]] | None:
    """Counts and log terms whose products add up to this one."""
    op, args = term.op, term.args
    if op is ops.add:
        return [(1.0, arg) for arg in args]
    if op is ops.scale:
        return [(args[0], args[1])] if leaves(args[0]) <= {CASE} else None
    if op is ops.log or op is ops.log1m:
        value = args[0] if op is ops.log else None
        negated = args[0] if value is None else (args_of(value, ops.not_) or (None,))[0]
        if negated is not None and (options := args_of(negated, ops.or_)):
            return [(1.0, ops.log(ops.not_(option))) for option in options]
        parts = () if value is None else args_of(value, ops.and_) or args_of(value, ops.mul)
        if parts and all(bounds(part)[0] >= 0 for part in parts):
            return [(1.0, ops.log(part)) for part in parts]
    if op is ops.sub and args[0] == 0 and (total := args_of(args[1], ops.log_divisor)):
        return [(-1.0, total[0])]  # a point's y divides by its x's density
    return op.spelt_out(args) if isinstance(op, Patterned) else None


def counted(factors: Iterable[Expr]) -> dict[Expr, Expr]:
    """The smallest pieces that the factors come apart into, each with how often it occurs."""
    done: dict[Expr, list[Expr]] = {}
    level: dict[Expr, list[Expr]] = {}
    for factor in factors:
        level.setdefault(factor, []).append(1.0)
    while level:  # by levels, so that a term that is reached in many ways is taken apart once
        whole, level = level, {}
        for factor, counts in whole.items():
            if isinstance(factor, Term) and (pieces := _factorised(factor)) is not None:
                count = _added(counts)
                for n, piece in pieces:
                    level.setdefault(piece, []).append(n if count == 1 else ops.mul(count, n))
            elif factor != 0:
                done.setdefault(factor, []).extend(counts)
    return {factor: _added(counts) for factor, counts in done.items()}


def _added(counts: list[Expr]) -> Expr:
    return counts[0] if len(counts) == 1 else ops.add(*counts)


def powers(counts: Mapping[Expr, Expr]) -> list[Expr]:
    """Each factor, to the power of its count."""
    return [ops.scale(n, ops.log_divisor(f) if bounds(n)[0] < 0 else f) for f, n in counts.items()]


def in_pieces(factors: Iterable[Expr]) -> list[Expr]:
    """The same product, in distinct factors that come apart no further."""
    return powers(counted(factors))


def simplified(joint: Joint) -> Joint:
    """The same distribution in smaller factors, with what is certain or conjugate worked out."""
    pieces, settled = counted(joint.factors), dict[Var, Distribution]()
    while certain := _with_ancestors(dict(_certain_values(pieces, joint.priors)), joint.priors):
        for var, value in certain.items():
            settled[var] = Finite(*[0.0 if k == value else -math.inf for k in range(var.size or 0)])
        joint = Joint(joint.priors, powers(pieces)).given(certain)
        pieces = counted(joint.factors)
    priors, constants = joint.priors | settled, list[Expr]()
    for var, prior in joint.priors.items():
        if shapes := prior.params if type(prior) is Beta else beta_shapes(prior):
            heads, tails = (_take_count(pieces, side(var)) for side in (ops.log, ops.log1m))
            if heads or tails:
                priors[var] = Beta(*map(ops.add, shapes, (heads, tails)))
                constants += map(ops.log_rising, shapes, (heads, tails))
                constants.append(ops.neg(ops.log_rising(ops.add(*shapes), heads + tails)))
    return Joint(priors, [*constants, *powers(pieces)])


def _take_count(pieces: dict[Expr, Expr], factor: Expr) -> float:
    count = pieces.get(factor, 0.0)
    if isinstance(count, Term) or count <= 0:
        return 0.0
    del pieces[factor]
    return count


def _certain_values(
    pieces: dict[Expr, Expr], priors: Container[Var]
) -> Iterator[tuple[Var, float]]:
    """The finite variables that some factor leaves with one value."""
    for factor, count in pieces.items():
        if isinstance(factor, Term) and factor.op is ops.log and len(factor.leaves) == 1:
            (var,) = factor.leaves
            if isinstance(var, Var) and var in priors and bounds(count)[0] > 0:
                values = every_value(factor)
                if values is not None and len(possible := np.flatnonzero(values > -np.inf)) == 1:
                    yield var, float(possible[0])


def _with_ancestors(certain: dict[Var, float], priors: dict[Var, Distribution]) -> dict[Var, float]:
    """Adds the values that those imply through priors, so that a long chain takes one pass."""
    for var in (pending := list(certain)):
        chance = priors[var].log_prob(certain[var])
        for other, value in _certain_values(counted([chance]), priors):
            if other not in certain:
                certain[other] = value
                pending.append(other)
    return certain
