"""The density of a real atom whose value follows without noise from other reals.

Seeing it pins one of those down: that one's prior becomes the value that it must have had, and the
density of that value, over the function's slope there, becomes a factor.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tbci import mistakes
from tbci.inference.joint import joint_of
from tbci.model import ops
from tbci.model.algebra import NotInvertible, Root, roots
from tbci.model.atoms import Atom
from tbci.model.composites import Mixture, either
from tbci.model.distributions import Among, Distribution, certainly, free_variable
from tbci.model.terms import (
    Expr,
    Substitution,
    Term,
    Var,
    age,
    args_of,
    every_value,
    subterms,
    variables,
)

_MOST_PIECES = 256
_MOST_SETTINGS = 1 << 18


def is_noiseless(distribution: Distribution) -> bool:
    """Whether it lists its values, or may put a mass on one that a real variable decides."""
    return isinstance(distribution, Among) or _follows_reals(distribution)


def _follows_reals(distribution: Distribution) -> bool:
    if isinstance(distribution, Mixture):
        return any(_follows_reals(part) for _, part in distribution.parts)
    listed = distribution.outcomes()
    return listed is not None and not all(var.size for var in variables(listed[0]))


class _Piece(NamedTuple):
    """Part of a function's domain, and the value there of the variable that it is solved for."""

    holds: Expr
    var: Var | None
    """None where the function takes only separate values, so that it gives a mass."""
    value: Expr
    log_stretch: Expr = 0.0


def _is_real(var: Var) -> bool:
    return not var.size and not var.prior.discrete


def _choices(term: Term) -> list[tuple[Expr, Expr]]:
    """Each argument that a term may pass on, with the test for when it does."""
    first, *rest = term.args
    if term.op is ops.where:
        return [(first, rest[0]), (ops.not_(first), rest[1])]
    if term.op is ops.select:
        return [(ops.equal(first, float(place)), option) for place, option in enumerate(rest)]
    if term.op is ops.minimum or term.op is ops.maximum:
        is_first = ops.less(first, rest[0]) if term.op is ops.minimum else ops.less(rest[0], first)
        return [(is_first, first), (ops.not_(is_first), rest[0])]
    return []


class Pinning:
    def __init__(self, atom: Atom, seen: Expr, is_lasting: Callable[[Var], bool]) -> None:
        self._atom, self._seen, self._is_lasting = atom, seen, is_lasting
        self._opening: set[Var] = set()

    def log_density(self, value: Expr) -> Expr:
        """Of the term, at the value seen. It changes the priors of the variables that it pins."""
        pieces: list[_Piece] = []
        for piece in self._pieces(self._opened(value), 1.0):
            pieces.append(piece)
            if len(pieces) > _MOST_PIECES:
                raise self._refusal("its form has too many cases")
        hits = [ops.and_(p.holds, _agree(p.value, self._seen)) for p in pieces if not p.var]
        smooth = [piece for piece in pieces if piece.var]
        # A density is nothing beside a mass.
        if not smooth or any(self._is_possible(p) for p in pieces if not p.var):
            return ops.log(ops.or_(*hits))
        way = free_variable(f"root of {self._atom.name}", len(smooth)) if smooth[1:] else 0.0
        logs = [
            ops.where(holds, ops.sub(var.prior.log_prob(root), log_stretch), -ops.INF)
            for holds, var, root, log_stretch in smooth
            if var
        ]
        for place, (_, var, root, _) in enumerate(smooth):
            assert var
            inside = certainly(ops.clip(root, *var.prior.support()))
            var.prior = either(ops.equal(way, float(place)), inside, var.prior)
        return ops.select(way, *logs)

    def _refusal(self, why: str) -> Exception:
        return mistakes.NO_DENSITY.at(None, atom=self._atom.name, why=why)

    def _is_possible(self, piece: _Piece) -> bool:
        tests = args_of(piece.holds, ops.and_) or (piece.holds,)
        finite = [test for test in tests if all(var.size for var in variables([test]))]
        hits = every_value(ops.and_(*finite, _agree(piece.value, self._seen)), _MOST_SETTINGS)
        if hits is None:
            raise self._refusal("it has a density in some cases, and too many values in others")
        return bool(hits.any())

    def _opened(self, expr: Expr) -> Expr:
        """With each of the trial's variables that is picked from others replaced by those."""
        parts: dict[Var, Expr] = {}
        for var in variables([expr]):
            if not var.size and (isinstance(var.prior, Mixture) or var.prior.outcomes()):
                if var in self._opening:
                    raise self._refusal("the reals that it follows may also follow one another")
                if not self._is_lasting(var):
                    self._opening.add(var)
                    parts[var] = self._opened(var.prior.draw(var.name))
                    self._opening.remove(var)
                    var.prior = certainly(parts[var])
        return Substitution(parts)(expr)

    def _pieces(self, expr: Expr, holds: Expr) -> Iterator[_Piece]:
        if holds == 0:
            return
        reals = [var for var in variables([expr]) if _is_real(var)]
        if not reals:
            yield _Piece(holds, None, expr)
            return
        for var in self._free(expr, reals):
            try:
                found = list(roots(expr, var, Root(self._seen)))
            except NotInvertible:
                continue
            for root in found:
                yield _Piece(ops.and_(holds, root.exists), var, root.value, root.log_stretch)
            flat = ops.or_(*[_may_vanish(factor) for factor in found[0].factors])
            yield from self._pieces(Substitution({var: 1.0})(expr), ops.and_(holds, flat))
            return
        for term in sorted(subterms([expr], False), key=age, reverse=True):
            if term.args and not term.leaves.isdisjoint(reals) and (options := _choices(term)):
                for test, option in options:
                    yield from self._pieces(
                        Substitution({term: option})(expr), ops.and_(holds, test)
                    )
                return
        own = [var for var in reals if not self._is_lasting(var)]
        raise self._refusal(
            f"its form can't be solved for {own[-1].name}"
            if own
            else f"that would fix {reals[-1].name}, which belongs to the hypothesis"
        )

    def _free(self, expr: Expr, reals: list[Var]) -> list[Var]:
        """Those of the trial on which nothing else in the term depends, the youngest first."""
        own = [var for var in variables([expr]) if not self._is_lasting(var)]
        params = [param for var in own for param in var.prior.params]
        causes = joint_of(params, self._is_lasting).priors
        return [var for var in reversed(reals) if var in own and var not in causes]


def _may_vanish(factor: Expr) -> Expr:
    """When a factor is 0, unless it takes a real variable's hitting one value for that."""
    is_smooth = all(map(_is_real, variables([factor]))) and not any(
        term.args and _choices(term) for term in subterms([factor])
    )
    return 0.0 if is_smooth and variables([factor]) else ops.equal(factor, 0.0)


def _agree(value: Expr, seen: Expr) -> Expr:
    """Up to rounding, which a difference of large numbers magnifies."""
    slack = ops.mul(1e-12, ops.add(ops.absolute(seen), 1.0))
    return ops.less(ops.absolute(ops.sub(value, seen)), slack)
