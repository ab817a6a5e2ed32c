"""Which entities exist, what subtype each has, and the ground atoms about them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tbci import limits, mistakes
from tbci.compiler import expressions, laws
from tbci.compiler.ontology import Kind, Predicate, quoted
from tbci.compiler.scope import NUMBER, Env, Scope, Unbatchable, known, whole_number
from tbci.diagnostics import Span
from tbci.model import ops
from tbci.model.atoms import Atom, Domain
from tbci.model.distributions import MOST_OUTCOMES, POSITIVE, PROBABILITY, Finite, Range
from tbci.model.terms import CASE, Expr, Term, bounds, leaves

if TYPE_CHECKING:
    from tbci.compiler.compilation import Compilation

Index = tuple[int, ...]

_EXACTLY_ONE = Range("1", 1 - 1e-9, 1 + 1e-9)


def _check_bindings(count: int, span: Span) -> None:
    if count > limits.BINDINGS:
        raise mistakes.TOO_MANY.at(span, what="bindings", limit=limits.BINDINGS)


class Entities:
    """A hidden type has a slot for each entity that could exist, and a term for whether it does."""

    def __init__(self, unit: Compilation) -> None:
        self._unit = unit
        self._slots: dict[Kind, list[Expr] | None] = {}
        self._subtypes: dict[tuple[Kind, int], Expr] = {}
        self._chances: dict[Kind, Finite] = {}
        self._atoms: dict[Predicate, dict[Index, Atom]] = {}
        self._names: dict[Kind, list[str]] = {}
        self._candidates: dict[Kind, list[int]] = {}
        self._counts: dict[Kind, Expr] = {}
        self.about: dict[Atom, tuple[Predicate, Index]] = {}
        self.spent = 0

    def names(self, kind: Kind) -> list[str]:
        """Of every entity of the root type."""
        root = kind.root
        if root not in self._names:
            slots = range(1, len(self._existence(root)) + 1) if root.hidden else ()
            self._names[root] = [*root.entities, *[f"{root.name.lower()}{n}" for n in slots]]
        return self._names[root]

    def spell(self, name: str, kinds: Sequence[Kind], index: Index) -> str:
        labels = [quoted(self.names(kind)[i]) for kind, i in zip(kinds, index, strict=True)]
        return f"{name}({', '.join(labels)})" if labels else name

    def candidates(self, kind: Kind) -> list[int]:
        """The entities that may be of the type."""
        if kind not in self._candidates:
            self._candidates[kind] = list(filter(kind.admits, range(len(self.names(kind)))))
        return self._candidates[kind]

    def count(self, kind: Kind) -> Expr:
        if kind not in self._counts:
            self._counts[kind] = ops.add(*[self.is_a(e, kind) for e in self.candidates(kind)])
        return self._counts[kind]

    def indices(self, kinds: Sequence[Kind], span: Span) -> Iterator[Index]:
        return self._product([self.candidates(kind) for kind in kinds], span)

    def spend(self, bindings: int, span: Span, times: int = 1) -> None:
        """Refuses a theory before grounding it would take too long. `times` foresees repeats."""
        self.spent += bindings
        _check_bindings(max(self.spent, bindings * times), span)

    def _product(self, options: Sequence[Sequence[int]], span: Span) -> Iterator[Index]:
        self.spend(math.prod(map(len, options)), span)
        return itertools.product(*options)

    def is_a(self, entity: int, kind: Kind) -> Expr:
        """Whether the entity exists and is of that type."""
        if kind.parent is None:
            return self._existence(kind)[entity] if kind.hidden else 1.0
        if not kind.admits(entity):
            return 0.0
        if not kind.root.hidden and kind in kind.root.declared[entity][0].lineage():
            return 1.0
        return ops.and_(self.is_a(entity, kind.parent), self._drawn_as(entity, kind))

    def bindings(
        self, kinds: Mapping[str, Kind], span: Span, among: Sequence[Sequence[int]] | None = None
    ) -> Iterator[tuple[dict[str, float], Expr]]:
        """Each binding of some variables, and whether its entities exist with those types."""
        narrow = [(place, k) for place, k in enumerate(kinds.values()) if k.parent or k.hidden]
        for index in self._product(among or [self.candidates(k) for k in kinds.values()], span):
            fits = ops.and_(*[self.is_a(index[p], kind) for p, kind in narrow]) if narrow else 1.0
            if fits != 0:
                yield dict(zip(kinds, map(float, index), strict=True)), fits

    def indexed(
        self, value: Callable[[Index], Any], kinds: Sequence[Kind], args: list[Expr]
    ) -> Any:
        """A value for each tuple of entities, read at entities that the hypothesis may decide."""
        for place, arg in enumerate(args):
            if isinstance(arg, Term):
                options = [
                    self.indexed(value, kinds, [*args[:place], float(entity), *args[place + 1 :]])
                    if kinds[place].admits(entity) and ops.equal(arg, float(entity)) != 0
                    else None
                    for entity in range(len(self.names(kinds[place])))
                ]
                filler = next((option for option in options if option is not None), 0.0)
                return expressions.select(arg, [filler if o is None else o for o in options])
        return value(tuple(map(int, args)))  # type: ignore[arg-type]

    def domain(self, predicate: Predicate) -> Domain:
        if (node := predicate.resolution) is None:
            return predicate.domain
        scope = Scope(self._unit, "a time's resolution", {})
        tick = expressions.checked(node, scope, scope.place, POSITIVE).run(Env({}))
        return predicate.domain._replace(tick=known(tick, node.span, scope.place))

    def atoms(self, predicate: Predicate) -> dict[Index, Atom]:
        if not self._atoms:
            self._count_named_atoms()
        if predicate not in self._atoms:
            name, kinds, domain = predicate.name, predicate.kinds, self.domain(predicate)
            hidden = any(kind.root.hidden for kind in kinds)
            self._atoms[predicate] = {
                index: Atom(self.spell(name, kinds, index), domain, predicate.given, hidden)
                for index in self.indices(kinds, predicate.span)
            }
            for atom in self._atoms[predicate].values() if domain.kind == "point" else ():
                atom.partner = Atom(f"y of {atom.name}", Domain("y"), atom.given, hidden)
            self.about.update((a, (predicate, i)) for i, a in self._atoms[predicate].items())
        return self._atoms[predicate]

    def _count_named_atoms(self) -> None:
        """So that too many in all are refused before any is made."""
        total = 0
        for predicate in self._unit.ontology.predicates.values():
            sizes = [0 if k.root.hidden else len(self.candidates(k)) for k in predicate.kinds]
            _check_bindings(total := total + math.prod(sizes), predicate.span)

    def renamed(self, atom: Atom, slots: Mapping[tuple[Kind, int], int]) -> Atom:
        """The same atom about other hidden entities."""
        predicate, index = self.about[atom]
        pairs = zip(predicate.kinds, index, strict=True)
        return self._atoms[predicate][tuple(slots.get((k.root, i), i) for k, i in pairs)]

    def indices_among(self, predicate: Predicate, atoms: Iterable[Atom]) -> list[Index]:
        """The arguments of those of the atoms that are the predicate's."""
        return [index for owner, index in map(self.about.__getitem__, atoms) if owner is predicate]

    def declared_subtypes(self) -> Iterator[tuple[Expr, Span]]:
        """Naming an entity's subtype requires it: the log probability of each such requirement."""
        for root in self._unit.ontology.kinds.values():
            for declared, span in root.declared:
                for kind in declared.lineage():
                    if kind.parent and kind.parent.chances:
                        logs = self.chances(kind.parent).params
                        yield logs[kind.parent.subtypes.index(kind)], span

    def chances(self, kind: Kind) -> Finite:
        if kind not in self._chances:
            scope, env = Scope(self._unit, "a subtype's probability", {}), Env({})
            chances = [
                expressions.checked(node, scope, scope.place, PROBABILITY).run(env)
                for node in kind.chances
            ]
            total, span = ops.add(*chances), kind.chances[0].span.to(kind.chances[-1].span)
            allowed = PROBABILITY if len(chances) < len(kind.subtypes) else _EXACTLY_ONE
            total = self._unit.in_range(
                total, "the subtypes' total probability", allowed, span, 1.0
            )
            logs = [*map(ops.log, chances), ops.log1m(total)]
            self._chances[kind] = Finite(*logs[: len(kind.subtypes)])
        return self._chances[kind]

    def _drawn_as(self, entity: int, kind: Kind) -> Expr:
        assert kind.parent
        key = kind.parent, entity
        if key not in self._subtypes:
            name = f"subtype of {self.names(kind)[entity]}"
            self._subtypes[key] = self.chances(kind.parent).draw(name)
        return ops.equal(self._subtypes[key], float(kind.parent.subtypes.index(kind)))

    def _existence(self, root: Kind) -> list[Expr]:
        if root not in self._slots:
            self._slots[root] = None
            try:
                slots = self._new_slots(root)
            finally:
                del self._slots[root]
            self._slots[root] = slots
        if (found := self._slots[root]) is None:
            raise mistakes.CIRCULAR.at(root.span, name=root.name)
        return found

    def _new_slots(self, root: Kind) -> list[Expr]:
        assert root.hidden
        node = root.hidden.number
        if node is None:
            return self._unit.params.partition(root).occupied
        scope = Scope(self._unit, "the number of hidden entities", {})
        distribution = laws.law(node, scope, NUMBER).run(Env({}))
        if (outcomes := distribution.outcomes()) is None:
            if any(CASE in leaves(param) for param in distribution.params):
                raise Unbatchable
            raise mistakes.UNBOUNDED_HIDDEN.at(node.span, name=root.name, limit=MOST_OUTCOMES)
        for value in outcomes[0]:
            if whole_number(value, node.span, scope.place) < 0:
                raise mistakes.NOT_WHOLE.at(node.span, what=scope.place, value=f"{value:g}")
        number = distribution.draw(f"count({root.name})")
        if (most := int(bounds(number)[1])) > limits.ENTITIES:
            raise mistakes.TOO_MANY.at(node.span, what="entities", limit=limits.ENTITIES)
        return [ops.less(float(slot), number) for slot in range(most)]
