"""Which variables of a joint are tied together, and its parts that aren't."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tbci.inference.joint import Joint
from tbci.model.terms import (
    Expr,
    Leaf,
    Var,
    leaves,
)


def links(joint: Joint) -> tuple[tuple[int | None, int], ...]:
    """Each variable's size, and a bit for each that it shares a term with, by their places."""
    bit = {var: 1 << place for place, var in enumerate(joint.priors)}
    near = dict.fromkeys(joint.priors, 0)
    for scope in set(map(leaves, joint.terms())):
        own = bit.keys() & scope
        mask = sum(bit[var] for var in own)
        for var in own:
            near[var] |= mask
    return tuple((var.size, mask) for var, mask in near.items())


class Groups:
    """Things that have been joined, directly or through others."""

    def __init__(self) -> None:
        self._leader: dict[Any, Any] = {}

    def find(self, item: Any) -> Any:
        leader = self._leader
        while (above := leader.get(item, item)) is not item:
            leader[item] = leader.get(above, above)
            item = above
        return item

    def join(self, items: Iterable[Any]) -> Any:
        first = None
        for item in map(self.find, items):
            first = item if first is None else first
            self._leader[item] = first
        return first


def independent_parts(joint: Joint) -> tuple[list[Joint], list[Expr]]:
    """Parts that share none of the joint's variables, and the factors that have none."""
    groups, own = Groups(), joint.priors.keys()

    def mentioned(terms: Iterable[Expr]) -> list[Leaf]:
        return [leaf for term in terms for leaf in leaves(term) if leaf in own]

    for var, prior in joint.priors.items():
        if parents := mentioned(prior.params):
            groups.join([var, *parents])
    anchors = [groups.join(mentioned([factor])) for factor in joint.factors]
    parts: dict[Var, Joint] = {}
    for var, prior in joint.priors.items():
        if (leader := groups.find(var)) not in parts:
            parts[leader] = Joint({}, [])
        parts[leader].priors[var] = prior
    rest: list[Expr] = []
    for anchor, factor in zip(anchors, joint.factors, strict=True):
        (rest if anchor is None else parts[groups.find(anchor)].factors).append(factor)
    return list(parts.values()), rest
