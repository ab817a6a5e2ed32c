"""Types, entities and predicates, as they are declared."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from tbci import limits, mistakes
from tbci.compiler.program import Program
from tbci.compiler.scope import NUMBER, POINT, TRUTH, Type
from tbci.compiler.spellings import Spellings
from tbci.diagnostics import Errors, Span, listed, nearest
from tbci.model.atoms import BOOLEAN, Domain
from tbci.syntax import tree

_OPEN_DOMAINS = {"count": NUMBER, "real": NUMBER, "point": POINT, "time": NUMBER}


def quoted(label: str) -> str:
    """A label as a theory would spell it."""
    if label.isidentifier() or re.fullmatch(r"-?\d+(\.\d+)?", label):
        return label
    return '"' + re.sub(r'(["\\])', r"\\\1", label) + '"'


_NOT_A_NAME = "name a type here, or in a loop give a range such as `1..3`"


class Kind:
    """A type of entity. Entities are numbered within the root of their type."""

    def __init__(self, name: str, span: Span, parent: Kind | None = None) -> None:
        self.name = name
        self.span = span
        self.parent = parent
        self.root: Kind = parent.root if parent else self
        self.subtypes: list[Kind] = []
        self.chances: list[tree.Node] = []
        """The subtypes' probabilities. With none, each entity is declared with its subtype."""
        self.hidden: tree.Type | None = None
        self.entities: dict[str, int] = {}
        self.declared: list[tuple[Kind, Span]] = []
        """The narrowest type that each entity was declared with."""

    @property
    def type(self) -> Type:
        return Type("entity", kind=self.root)

    @cached_property
    def spellings(self) -> Spellings:
        """Of a root's entities, which are all added before any is looked up."""
        return Spellings(self.entities)

    def lineage(self) -> Iterator[Kind]:
        kind: Kind | None = self
        while kind:
            yield kind
            kind = kind.parent

    def admits(self, entity: int) -> bool:
        """Whether an entity's declaration leaves it free to be of this type."""
        if self.parent is None or self.root.hidden:
            return True
        declared = self.root.declared[entity][0]
        return self in declared.lineage() or declared in self.lineage()


class Predicate:
    def __init__(
        self, signature: tree.Call, kinds: Sequence[Kind], statement: tree.Predicates
    ) -> None:
        self.name = signature.name
        self.span = signature.span
        self.kinds = kinds
        self.given = statement.given
        self.domain, self.type = _value_type(statement.values)
        self.resolution: tree.Node | None = None
        if self.domain.kind == "time" and isinstance(call := statement.values[0], tree.Call):
            self.resolution, self.type = call.args[0], Type("time", clock=self)


def _value_type(values: tuple[tree.Node, ...]) -> tuple[Domain, Type]:
    if not values:
        return BOOLEAN, TRUTH
    first = values[0]
    if len(values) == 1 and isinstance(first, tree.Call) and first.name in _OPEN_DOMAINS:
        if len(first.args) + len(first.given) != (first.name == "time"):
            hint = "write count, real, point, or time with its resolution, as in time(0.1)"
            raise mistakes.BAD_VALUE_TYPE.at(first.span, hint=hint)
        return Domain(first.name), _OPEN_DOMAINS[first.name]
    numbered = all(isinstance(value, tree.Number) for value in values)
    seen: dict[object, str] = {}
    for value in values:
        label = tree.label(value)
        if label is None or len(values) == 1:
            hint = nearest(value.span.text, _OPEN_DOMAINS, "list the values, as in low | high")
            raise mistakes.BAD_VALUE_TYPE.at(value.span, hint=hint)
        key = value.value if numbered and isinstance(value, tree.Number) else label
        if key in seen:
            raise mistakes.LISTED_TWICE.at(value.span, name=label)
        seen[key] = label.replace(" ", "") if numbered else label
    labels = tuple(seen.values())
    if numbered:
        return Domain("numbered", labels), NUMBER
    return Domain("named", labels), Type("named", labels)


class Ontology:
    def __init__(self, program: Program) -> None:
        self.kinds: dict[str, Kind] = {}
        self.predicates: dict[str, Predicate] = {}
        self.params: dict[str, tree.Param] = {}
        errors = Errors()
        self._declare_types(program.of_kind(tree.Type), errors)
        for predicates in program.of_kind(tree.Predicates):
            for signature in predicates.signatures:
                with errors:
                    self._check_new(signature.name, signature.span)
                    kinds = [self.kind(arg) for arg in (*signature.args, *signature.given)]
                    self.predicates[signature.name] = Predicate(signature, kinds, predicates)
        for param in program.of_kind(tree.Param):
            with errors:
                self._check_new(param.name, param.span)
                self.index_kinds(param)
                self.params[param.name] = param
        _check_total(program.of_kind(tree.Entities), errors)
        for entities in program.of_kind(tree.Entities):
            with errors:
                self._declare_entities(entities)
        errors.raise_any()
        self.open = {k for k in self.kinds.values() if not (k.parent or k.hidden or k.entities)}
        """The types that take their entities from the data."""

    def kind(self, node: tree.Node) -> Kind:
        name = node.span.text
        if name not in self.kinds:
            advice = f"declare it with `type {name}`" if name.isidentifier() else _NOT_A_NAME
            hint = nearest(name, self.kinds, advice)
            raise mistakes.UNKNOWN_TYPE.at(node.span, name=name, hint=hint)
        return self.kinds[name]

    def index_kinds(self, param: tree.Param) -> list[Kind]:
        return [self.kind(index.first) for index in param.indices]

    def argument_kinds(self, name: str) -> Sequence[Kind]:
        """Of a predicate or param; none for any other name."""
        if name in self.predicates:
            return self.predicates[name].kinds
        return self.index_kinds(self.params[name]) if name in self.params else ()

    def add_entity(self, kind: Kind, name: str, span: Span) -> None:
        root = kind.root
        if name not in root.entities:
            if len(root.entities) >= limits.ENTITIES:
                raise mistakes.TOO_MANY.at(span, what="entities", limit=limits.ENTITIES)
            root.entities[name] = len(root.declared)
            root.declared.append((kind, span))
            return
        entity = root.entities[name]
        earlier = root.declared[entity][0]
        if not kind.admits(entity):
            raise mistakes.TWO_SUBTYPES.at(span, name=name, first=earlier.name, second=kind.name)
        if earlier in kind.lineage():
            root.declared[entity] = (kind, span)

    def add_found(self, found: Mapping[tuple[str, str], Span]) -> None:
        """Adds the entities that the data name, by type and name."""
        for (kind, name), span in found.items():
            self.add_entity(self.kinds[kind], name, span)

    def check_subtypes_are_declared(self) -> None:
        for kind in self.kinds.values():
            if not kind.subtypes or kind.chances:
                continue
            options = listed([subtype.name for subtype in kind.subtypes], last="or")
            if kind.root.hidden:
                raise mistakes.SUBTYPE_CHANCES.at(kind.span, name=kind.name)
            for name, entity in kind.root.entities.items():
                declared, span = kind.root.declared[entity]
                if declared in kind.lineage():
                    raise mistakes.NEEDS_SUBTYPE.at(span, name=quoted(name), options=options)

    def _check_new(self, name: str, span: Span) -> None:
        earlier = self.predicates.get(name) or self.params.get(name)
        if earlier:
            raise mistakes.DECLARED_TWICE.at(span, name=name, place=earlier.span.place)

    def _declare_types(self, statements: list[tree.Type], errors: Errors) -> None:
        def declare(name: str, span: Span, parent: Kind | None) -> Kind:
            if name in self.kinds:
                raise mistakes.DECLARED_TWICE.at(span, name=name, place=self.kinds[name].span.place)
            kind = self.kinds[name] = Kind(name, span, parent)
            if split := splits.pop(name, None):
                _check_chances(split)
                kind.chances = [arg for subtype in split.subtypes for arg in subtype.args]
                kind.subtypes = [declare(s.name, s.span, kind) for s in split.subtypes]
            return kind

        splits: dict[str, tree.Type] = {}
        for statement in statements:
            with errors:
                first = splits.setdefault(statement.name, statement) if statement.subtypes else None
                if first and first is not statement:
                    raise mistakes.DECLARED_TWICE.at(
                        statement.span, name=first.name, place=first.span.place
                    )
        introduced = {sub.name for statement in statements for sub in statement.subtypes}
        introduced |= {statement.name for statement in statements if not statement.subtypes}
        roots = [s for s in statements if not s.subtypes or s.name not in introduced]
        for statement in [*roots, *splits.values()]:  # a split that is left over is circular
            with errors:
                if not statement.subtypes or splits.get(statement.name) is statement:
                    kind = declare(statement.name, statement.span, None)
                    kind.hidden = statement if statement.hidden else None

    def _declare_entities(self, statement: tree.Entities) -> None:
        kind = self.kind(statement.type)
        if kind.root.hidden:
            raise mistakes.HIDDEN_IS_UNNAMED.at(statement.type.span, name=kind.name)
        seen = set()
        for node in statement.names:
            for name in _names(node)[1]:
                if name in seen:
                    raise mistakes.LISTED_TWICE.at(node.span, name=name)
                seen.add(name)
                self.add_entity(kind, name, node.span)


def _check_chances(split: tree.Type) -> None:
    counts = [len(subtype.args) + 2 * len(subtype.given) for subtype in split.subtypes]
    if any(counts) and (set(counts[:-1]) - {1} or counts[-1] > 1):
        raise mistakes.SUBTYPE_CHANCES.at(split.span, name=split.name)


def _names(node: tree.Node) -> tuple[int, Iterable[str]]:
    """How many entities a label or a range names, and their names."""
    if not isinstance(node, tree.Operation):
        return 1, [tree.label(node) or ""]
    first, last = (re.fullmatch(r"(.*?)([0-9]{1,30})", tree.label(end) or "") for end in node.args)
    if not first or not last or last[1] not in (first[1], "") or int(first[2]) > int(last[2]):
        raise mistakes.BAD_RANGE.at(node.span)
    low, high = int(first[2]), int(last[2])
    if high - low >= limits.ENTITIES:
        raise mistakes.TOO_MANY.at(node.span, what="entities", limit=limits.ENTITIES)
    return high - low + 1, (f"{first[1]}{n:0{len(first[2])}}" for n in range(low, high + 1))


def _check_total(statements: list[tree.Entities], errors: Errors) -> None:
    total = 0
    for node in (node for statement in statements for node in statement.names):
        with errors:
            total += _names(node)[0]
        if total > limits.BINDINGS:
            raise mistakes.TOO_MANY.at(node.span, what="entities in all", limit=limits.BINDINGS)


def entities_named_in(node: object, ontology: Ontology) -> Iterator[tuple[Kind, tree.Node]]:
    """The arguments of atoms, under `node`, whose types take their entities from the data."""
    bound = {loop.variable for loop in tree.nodes_in(node, tree.Loop)}
    for call in tree.nodes_in(node, tree.Call):
        for kind, arg in zip(ontology.argument_kinds(call.name), call.args, strict=False):
            taken = isinstance(arg, tree.Call) and (
                arg.name in bound or arg.name in ontology.params
            )
            if kind.root in ontology.open and not taken:
                yield kind, arg
    for test in tree.nodes_in(node, tree.Operation):
        tested = ontology.kinds.get(test.args[1].span.text) if test.operator == "is" else None
        if tested and tested.root in ontology.open and test.args[0].span.text not in bound:
            yield tested.root, test.args[0]
