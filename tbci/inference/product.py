"""Splits a joint into independent parts, and solves those of one shape together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from tbci.inference.joint import Groups, Joint, counted, independent_parts, simplified
from tbci.inference.plan import Plan, Planner, Whole, outline
from tbci.model import ops
from tbci.model.terms import CASE, Array, Expr, Substitution, Term, Var, evaluate, variables

_TINY = -9.0
"""Below this log probability, an estimate that is good in absolute terms isn't in relative ones."""
_FEWEST_STACKED = 4


class Product(Whole):
    def __init__(
        self,
        joint: Joint,
        cases: int,
        plan_parts: Callable[[list[Joint], int], list[Plan]],
        again: Planner,
    ) -> None:
        self._cases, self._again = cases, again
        self.joints, self._constants = independent_parts(simplified(joint))
        self._owner = {var: place for place, part in enumerate(self.joints) for var in part.priors}
        self.parts = plan_parts(self.joints, cases)
        self.cost = sum(part.cost for part in self.parts)

    def holds(self, var: Var) -> bool:
        return var in self._owner

    def solve(self) -> Array:
        constant = evaluate(ops.add(*self._constants), {CASE: np.arange(self._cases)})
        total: Array = np.zeros((1, self._cases)) + constant
        for part in self.parts:
            total = total + part.total
        return total

    def weigh(self, extra: Joint, relative: bool = False) -> Array:
        result = np.zeros((1, self._cases))
        for touched, piece in self._pieces(extra):
            result = result + self._weigh_piece(touched, piece, relative)
        return result

    def _pieces(self, extra: Joint) -> Iterator[tuple[list[int], Joint]]:
        """Shares the factors out among the parts that they touch, joining parts only as needed."""
        groups = Groups()
        factors = [ops.scale(count, factor) for factor, count in counted(extra.factors).items()]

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

    def _weigh_piece(self, touched: list[int], piece: Joint, relative: bool) -> Array:
        part = self.parts[touched[0]] if len(touched) == 1 else None
        known = part.shortcut(piece) if part else None
        if part and known is not None and (part.precise or not relative or np.all(known > _TINY)):
            return known
        whole, before = self.gathered(touched)
        after = self._again(whole.times(piece), self._cases).total
        return np.where(before > -np.inf, after - before, -np.inf)

    def touched(self, extra: Joint) -> list[int]:
        """The places of the parts that share a variable with more factors."""
        return sorted({self._owner[v] for v in variables(extra.terms()) if v in self._owner})

    def gathered(self, places: list[int]) -> tuple[Joint, Array]:
        """Some parts as one joint, and its total."""
        whole, total = Joint({}, []), np.zeros((1, self._cases))
        for place in places:
            total = total + self.parts[place].total
            whole.priors.update(self.joints[place].priors)
            whole.factors.extend(self.joints[place].factors)
        return whole, total

    def marginal(self, var: Var) -> Array:
        known = self.parts[self._owner[var]].marginal(var)
        if known is not None:
            return known
        sides = [ops.log(ops.equal(var, float(value))) for value in range(var.size or 0)]
        return np.exp(np.broadcast_arrays(*[self.weigh(Joint({}, [side])) for side in sides]))

    def describe(self) -> list[str]:
        shown = list({id(p.stack if isinstance(p, Member) else p): p for p in self.parts}.values())
        if len(shown) == 1:
            return shown[0].describe()
        return (
            outline(f"Product of {len(self.parts):,} independent parts", shown)
            if shown
            else ["Leaf: nothing is uncertain"]
        )


class Stack:
    """Parts that differ only in their data, solved as the cases of one."""

    def __init__(self, whole: Whole, size: int, variables: list[Var]) -> None:
        self.whole, self.size, self.variables = whole, size, variables
        self.weighed: dict[frozenset[Expr], Array] = {}


class Member(Plan):
    def __init__(self, stack: Stack, place: int, rename: Substitution) -> None:
        self.stack, self._place, self._rename = stack, place, rename
        self.cost = stack.whole.cost / stack.size
        self.precise = False

    def solve(self) -> Array:
        return self.stack.whole.total[:, self._place, None]

    def shortcut(self, extra: Joint) -> Array | None:
        """The same question is usually asked of every member, so it is answered for all."""
        stack, factors = self.stack, [self._rename(factor) for factor in extra.factors]
        if (key := frozenset(factors)) not in stack.weighed:
            if extra.priors or len(stack.weighed) > 8 * len(stack.variables):
                return None
            stack.weighed[key] = stack.whole.weigh(Joint({}, factors))
        return stack.weighed[key][:, self._place, None]

    def describe(self) -> list[str]:
        return outline(
            f"Plate of {self.stack.size:,} parts of one shape, such as", [self.stack.whole]
        )


def stacked(parts: Sequence[Joint], planner: Planner) -> dict[int, Member]:
    """Plans for those parts, by place, that are of a shape with enough others."""
    shapes: dict[object, list[int]] = {}
    for place, part in enumerate(parts if len(parts) >= _FEWEST_STACKED else ()):
        shape = [
            (var.size, type(prior), *[None if isinstance(p, Term) else p for p in prior.params])
            for var, prior in part.priors.items()
        ]
        shapes.setdefault(tuple(shape), []).append(place)
    members: dict[int, Member] = {}
    for places in shapes.values():
        if len(places) >= _FEWEST_STACKED:
            members.update(zip(places, _stack([parts[p] for p in places], planner), strict=False))
    return members


def _stack(parts: list[Joint], planner: Planner) -> list[Member]:
    model = parts[0].priors
    renames = [Substitution(dict(zip(part.priors, model, strict=True))) for part in parts]
    counts: dict[Expr, Array] = {}
    for place, (part, rename) in enumerate(zip(parts, renames, strict=True)):
        if any(
            a.map(rename).params != b.params
            for a, b in zip(part.priors.values(), model.values(), strict=True)
        ):
            return []
        for factor, count in counted(part.factors).items():
            if (common := rename(factor)) not in counts:
                counts[common] = np.zeros(len(parts))
            counts[common][place] = count
        if len(counts) > 3 * len(parts[0].factors) + 2:
            return []
    factors = [ops.scale(ops.lookup(each, CASE), factor) for factor, each in counts.items()]
    stack = Stack(planner(Joint(model, factors), len(parts)), len(parts), list(model))
    return [Member(stack, place, rename) for place, rename in enumerate(renames)]
