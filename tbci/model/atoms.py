"""Ground atoms, the values that they take, and the terms that stand for those values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from tbci.model.terms import ANYTHING, Expr, Interval, Leaf

if TYPE_CHECKING:
    from tbci.model.forms import Form

World: TypeAlias = "tuple[tuple[Atom, Expr], ...]"
"""The atoms that are set by intervention, in order of index, with their values."""
ACTUAL: World = ()


class Domain(NamedTuple):
    """An atom's values. Those of a finite domain are held as indices into `labels`."""

    kind: str
    """boolean, named, numbered, count, real, time, point (its x) or y"""
    labels: tuple[str, ...] = ()
    tick: float = 0.0
    """The resolution of a time."""

    @property
    def size(self) -> int | None:
        return len(self.labels) or None

    @property
    def numbers(self) -> tuple[float, ...]:
        """What each finite value reads as in arithmetic."""
        return tuple(map(float, self.labels if self.kind == "numbered" else range(self.size or 0)))

    @property
    def interval(self) -> Interval:
        return (0.0, math.inf) if self.kind == "count" else ANYTHING


BOOLEAN = Domain("boolean", ("false", "true"))


class Atom:
    """A variable of a trial."""

    __slots__ = (
        *("_reads", "causes", "domain", "form", "given", "hidden"),
        *("index", "loop", "name", "rank", "partner"),
    )
    form: Form

    def __init__(self, name: str, domain: Domain, given: bool, hidden: bool) -> None:
        self.name = name
        self.index = 0
        self.domain = domain
        self.given = given
        self.hidden = hidden
        """Whether it is about a hidden entity."""
        self.causes: dict[Atom, Expr] = {}
        """Each possible cause, with the term that says whether its edge exists."""
        self.rank = 0
        """Causes rank before their effects, except round a loop, whose atoms share a rank."""
        self.loop: tuple[Atom, ...] = ()
        """The atoms that share a possible cycle with it, itself among them."""
        self.partner: Atom | None = None
        """A point is held as its x. This is its y, which has the x as one more cause."""
        self._reads: dict[World, Read] = {}

    def read(self, world: World = ACTUAL) -> Read:
        if world not in self._reads:
            self._reads[world] = Read(self, world)
        return self._reads[world]

    def __repr__(self) -> str:
        return self.name


class Read(Leaf):
    """The value of an atom in a world, on a trial yet to be chosen."""

    __slots__ = ("atom", "world")

    def __init__(self, atom: Atom, world: World) -> None:
        super().__init__(atom.name, atom.domain.size, atom.domain.interval)
        self.atom = atom
        self.world = world


class Produced(Read):
    """Whether a cause's attempt brought the atom about."""

    __slots__ = ("cause",)

    def __init__(self, cause: Atom, effect: Atom, world: World) -> None:
        super().__init__(effect, world)
        self.size, self.interval = 2, (0.0, 1.0)
        self.cause = cause


def with_settings(world: World, settings: Iterable[tuple[Atom, Expr]]) -> World:
    return tuple(sorted({**dict(world), **dict(settings)}.items(), key=lambda s: s[0].index))


def reachable(start: Iterable[Atom], step: Callable[[Atom], Iterable[Atom]]) -> list[Atom]:
    """The starting atoms and all that `step` leads to, causes before effects."""
    found = dict.fromkeys(start)
    pending = list(found)
    while pending:
        for atom in step(pending.pop()):
            if atom not in found:
                found[atom] = None
                pending.append(atom)
    return sorted(found, key=lambda atom: (atom.rank, atom.index))
