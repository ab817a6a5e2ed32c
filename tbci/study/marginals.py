"""Answers many asks that share their evidence, each about one atom, from few eliminations.

Conditioning once and calibrating gives every atom's marginal. But an atom needs only its own
ancestors and the evidence's, and in some graphs those small sums together cost far less than the
one that holds everything. The planner's estimates decide between the two.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tbci.inference.posterior import Bayesian, Conditioned, Situation
from tbci.inference.sums.grid import STEP_COST
from tbci.model import ops
from tbci.model.atoms import Read, reachable
from tbci.model.ground import Model
from tbci.model.questions import Ask, Evidence, reads_in
from tbci.model.terms import Array, Expr, Leaf, Term, Var, args_of, evaluate

_ATOM_COST = 10 * STEP_COST
"""Spelling an atom out and planning its sum, in array elements."""


def sole_leaf(ask: Ask) -> Leaf | None:
    """The finite atom or variable that a `P` is about, if it is about no more."""
    target = ask.targets[0] if ask.kind == "P" else None
    if not isinstance(target, Term) or len(target.leaves) != 1:
        return None
    (leaf,) = target.leaves
    return leaf if leaf.size else None


def probability(target: Expr, leaf: Leaf, chances: Array) -> Array:
    """Of a proposition about one leaf, from the chances of that leaf's values."""
    sides = (leaf, 1.0) if target is leaf else args_of(target, ops.equal)
    if sides and sides[0] is leaf and sides[1] in range(len(chances)):
        return np.asarray(np.minimum(chances[int(sides[1])], 1.0))  # type: ignore[arg-type]
    holds = evaluate(target, {leaf: np.arange(len(chances), dtype=float)})
    return np.asarray(np.minimum(chances.T @ holds, 1.0).T)


class _Planned(NamedTuple):
    beliefs: Conditioned
    variables: dict[Read, Var]


class Marginals:
    def __init__(
        self,
        model: Model,
        beliefs: Bayesian,
        evidence: Evidence,
        spell: Callable[[Sequence[Read]], Situation],
    ) -> None:
        """`spell` gives the trial that has the evidence and some targets."""
        self._model, self._beliefs, self._spell = model, beliefs, spell
        seen = [read.atom for read in reads_in(evidence.claims)]
        self._seen = [*seen, *[atom for atom, _ in evidence.values]]
        self._set = dict(evidence.world)

    def of(self, reads: Sequence[Read], asks: int) -> Iterator[tuple[Read, Array]]:
        """Those that are cheaper to get this way than by weighing each of the asks by itself."""
        plans = self._cheapest(reads, asks)
        while plans:  # each is freed as soon as it is read
            beliefs, variables = plans.pop()
            if (beliefs.given > -np.inf).all():
                for read, var in variables.items():
                    yield read, beliefs.plan.marginal(var)

    def _cheapest(self, reads: Sequence[Read], asks: int) -> list[_Planned]:
        # Weighing each ask by itself spells out at least its own atom and the evidence's ancestors.
        whole = self._planned(reads, asks * _ATOM_COST * (len(self._ancestry([])) + 1))
        cost, groups = 0.0, []
        for group, size in self._groups(reads):
            groups.append((group, size))
            if whole and whole.beliefs.plan.cost <= (cost := cost + _ATOM_COST * size):
                return [whole]
        parts: list[_Planned] = []
        for group, size in groups if len(groups) > 1 else ():
            if part := self._planned(group, _ATOM_COST * size * len(group)):
                parts.append(part)
                if whole and whole.beliefs.plan.cost <= (cost := cost + part.beliefs.plan.cost):
                    return [whole]
        return [whole] if whole and not parts else parts

    def _ancestry(self, reads: Sequence[Read]) -> set[object]:
        start = [*self._seen, *[read.atom for read in reads]]
        return set(reachable(start, lambda a: () if a in self._set else self._model.inputs(a)))

    def _groups(self, reads: Sequence[Read]) -> Iterator[tuple[list[Read], int]]:
        """Each last effect with those of its ancestors that are left, and its trial's size."""
        left = {read.atom: read for read in sorted(reads, key=lambda read: read.atom.rank)}
        while left:
            needed = self._ancestry([next(reversed(left.values()))])
            yield [left.pop(atom) for atom in list(left) if atom in needed], len(needed)

    def _planned(self, reads: Sequence[Read], most_repeated: float) -> _Planned | None:
        scene = self._spell(reads)
        if scene.taken_as_false or scene.assumed_noise or scene.holes:
            return None  # these earn notes, which differ from one ask to the next
        pairs = zip(reads, scene.targets, strict=True)
        variables = {read: var for read, var in pairs if isinstance(var, Var)}
        beliefs = self._beliefs.conditioned(scene.factors, variables.values(), most_repeated)
        return _Planned(beliefs, variables) if beliefs else None
