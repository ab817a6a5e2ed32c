"""Splits a joint into independent parts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from tbci.inference.joint import Joint, without_idle
from tbci.inference.parts import Groups, independent_parts
from tbci.inference.pieces import in_pieces, simplified
from tbci.inference.plans.plan import (
    ABSOLUTE,
    Fallback,
    Plan,
    Planner,
    Rare,
    Want,
    Whole,
    lacking,
    outline,
)
from tbci.inference.plans.stacks import Member
from tbci.inference.sums.grid import TooCostly
from tbci.model import ops
from tbci.model.terms import CASE, Array, Expr, Var, evaluate, variables


class Product(Whole):
    def __init__(self, joint: Joint, cases: int, planner: Planner) -> None:
        self._cases, self._planner = cases, planner
        self._imposed: dict[frozenset[Expr], Plan] = {}
        self._sampled: dict[tuple[int, ...], Plan] = {}
        patterned, rest = planner.plan_patterns(joint, cases)
        joints, self._constants = independent_parts(simplified(rest))
        self._joints = [*joints, *[part for part, _ in patterned]]
        self._owner = {var: place for place, part in enumerate(self._joints) for var in part.priors}
        self.parts = [*planner.plan_parts(joints, cases), *[plan for _, plan in patterned]]
        self._first_patterned = len(joints)
        self.cost = sum(part.cost for part in self.parts)
        self.lacks = lacking(self.parts)

    def holds(self, var: Var) -> bool:
        return var in self._owner

    def joint_at(self, place: int) -> Joint:
        """Of one part. One that follows a pattern is spelt out only now."""
        joint = self._joints[place]
        return joint if place < self._first_patterned else simplified(joint)

    def solve(self) -> Array:
        return self._times_constants([part.total for part in self.parts])

    def sharp_total(self, want: Want) -> Array:
        return self._times_constants([part.sharp_total(want) for part in self.parts])

    def _times_constants(self, totals: list[Array]) -> Array:
        constant = evaluate(ops.add(*self._constants), {CASE: np.arange(self._cases)})
        return sum(totals, np.zeros((1, self._cases)) + constant)

    def weigh(self, extra: Joint, want: Want = ABSOLUTE) -> Array:
        result = np.zeros((1, self._cases))
        for touched, piece in self._pieces(extra):
            result = result + self._weigh_piece(touched, piece, want)
        return result

    def _pieces(self, extra: Joint) -> Iterator[tuple[list[int], Joint]]:
        """Shares the factors out among the parts that they touch, joining parts only as needed."""
        groups = Groups()
        factors = in_pieces(extra.factors)

        def places(terms: Iterable[Expr]) -> list[object]:
            return [self.parts[self._owner[v]] if v in self._owner else v for v in variables(terms)]

        for var, prior in extra.priors.items():
            groups.join([var, *places(prior.params)])
        anchors = [groups.join(places([factor])) for factor in factors]
        pieces: dict[object, Joint] = {}
        for var, prior in extra.priors.items():
            pieces.setdefault(groups.find(var), Joint({}, [])).priors[var] = prior
        for anchor, factor in zip(anchors, factors, strict=True):
            pieces.setdefault(groups.find(anchor), Joint({}, [])).factors.append(factor)
        for piece in pieces.values():
            yield self.touched(piece), piece

    def _weigh_piece(self, touched: list[int], piece: Joint, want: Want) -> Array:
        """From work already done, or else by solving again, exactly if that can be afforded."""
        planner, cases = self._planner, self._cases
        if (
            len(touched) == 1
            and (known := self.parts[touched[0]].shortcut(piece, want)) is not None
        ):
            return known
        whole, before = self.gathered(touched)
        is_exact, key = len(before) == 1, frozenset(piece.factors)
        if not want.by_totals or key not in self._imposed:
            together = without_idle(simplified(whole.times(piece)))
            if is_exact and (total := self._exact_total(together)) is not None:
                return _ratio(total, before)
            if len(touched) > 1 or (touched and is_exact):
                if (places := tuple(touched)) not in self._sampled:
                    self._sampled[places] = planner.sampled(whole, cases)
                if (known := self._sampled[places].shortcut(piece, want)) is not None:
                    return known
            if not want.by_totals:
                raise Rare
            planner = planner.only_sampling() if _reals(together) in planner.outgrown else planner
            self._imposed = {key: planner(together, cases)}
        imposed = self._imposed[key]
        want = Want(want.floor - max(float(_ratio(imposed.total, before)[0].max()), -1e9))
        totals = [self.parts[place].sharp_total(want) for place in touched]
        return _ratio(imposed.sharp_total(want), sum(totals, np.zeros((1, cases))))

    def _exact_total(self, joint: Joint) -> Array | None:
        planner = self._planner
        if planner.outgrown and _reals(joint) in planner.outgrown:
            return None
        plan = planner.exactly()(joint, self._cases)
        try:
            return plan.total if plan.cost <= 2 * planner.budget or not planner.may_sample else None
        except TooCostly:
            if not planner.may_sample:
                raise
        if reals := _reals(joint):
            planner.outgrown.add(reals)
        return None

    def touched(self, extra: Joint) -> list[int]:
        """The places of the parts that share a variable with more factors."""
        return sorted({self._owner[v] for v in variables(extra.terms()) if v in self._owner})

    def gathered(self, places: list[int]) -> tuple[Joint, Array]:
        """Some parts as one joint, and its total."""
        whole, total = Joint({}, []), np.zeros((1, self._cases))
        for place in places:
            total = total + self.parts[place].total
            priors, factors = self.joint_at(place)
            whole.priors.update(priors)
            whole.factors.extend(factors)
        return whole, total

    def known_marginal(self, var: Var) -> Array | None:
        return self.parts[self._owner[var]].marginal(var) if var in self._owner else None

    def marginal(self, var: Var) -> Array:
        if (known := self.known_marginal(var)) is not None:
            return known
        sides = [ops.log(ops.equal(var, float(value))) for value in range(var.size or 0)]
        return np.exp(np.broadcast_arrays(*[self.weigh(Joint({}, [side])) for side in sides]))

    def describe(self) -> list[str]:
        plans = [part.exact if isinstance(part, Fallback) else part for part in self.parts]
        shown = list({id(p.stack if isinstance(p, Member) else p): p for p in plans}.values())
        if len(shown) <= 1:
            return shown[0].describe() if shown else ["Leaf: the data weigh on no unknown"]
        return outline(f"Product of {len(self.parts):,} independent parts", shown)


def _reals(joint: Joint) -> frozenset[Var]:
    return frozenset([var for var in joint.priors if not var.size])


def _ratio(after: Array, before: Array) -> Array:
    return np.where(before > -np.inf, after - before, -np.inf)
