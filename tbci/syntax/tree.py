"""The syntax tree. Every node knows its place in the text."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeGuard, TypeVar

from tbci.diagnostics import Span
from tbci.model.terms import Array

# Expressions


class Number(NamedTuple):
    span: Span
    value: float


class Text(NamedTuple):
    span: Span
    value: str


class Call(NamedTuple):
    """A name, with its arguments and what follows `|`, if it has any."""

    span: Span
    name: str
    args: tuple[Node, ...] = ()
    given: tuple[Node, ...] = ()

    @property
    def name_span(self) -> Span:
        return Span(self.span.source, self.span.start, self.span.start + len(self.name))

    @property
    def is_bare(self) -> bool:
        return self.span.end - self.span.start == len(self.name)


class Operation(NamedTuple):
    """An operator, or one of: if, (), vector, world, :, .., all atoms, all edges."""

    span: Span
    operator: str
    args: tuple[Node, ...]


class Loop(NamedTuple):
    """`variable in first`, where `first` is a type, or `variable in first..last`."""

    span: Span
    variable: str
    first: Node
    last: Node | None = None


class Loops(NamedTuple):
    span: Span
    loops: tuple[Loop, ...]
    where: Node | None


class Aggregate(NamedTuple):
    span: Span
    name: str
    body: Node
    over: Loops


Node: TypeAlias = Number | Text | Call | Operation | Aggregate

# The right side of a form


class Entry(NamedTuple):
    span: Span
    keys: tuple[Node, ...]
    where: Node | None
    prevents: bool
    value: Node
    delay: Node | None


class Drawn(NamedTuple):
    span: Span
    call: Call
    entries: tuple[Entry, ...] | None


class Either(NamedTuple):
    span: Span
    condition: Node
    then: Body
    otherwise: Body


class Function(NamedTuple):
    span: Span
    value: Node


class Constants:
    """A `table` form that arrives as one array, with an axis for each cause and last the effect's.

    It is no tuple, so that statements stay hashable and no walk of the tree enters it.
    """

    def __init__(self, span: Span, causes: tuple[Call, ...], probabilities: Array) -> None:
        self.span, self.causes, self.probabilities = span, causes, probabilities


Body: TypeAlias = Drawn | Either | Function | Constants

# Statements


class Use(NamedTuple):
    span: Span
    name: str
    is_path: bool


class Type(NamedTuple):
    span: Span
    name: str
    subtypes: tuple[Call, ...] = ()
    hidden: bool = False
    number: Node | None = None


class Entities(NamedTuple):
    span: Span
    type: Call
    names: tuple[Node, ...]


class Predicates(NamedTuple):
    span: Span
    given: bool
    signatures: tuple[Call, ...]
    values: tuple[Node, ...]


class Param(NamedTuple):
    span: Span
    name: str
    indices: tuple[Loop, ...]
    random: bool
    value: Node | None


class Set(NamedTuple):
    span: Span
    target: Call
    value: Node


class Rule(NamedTuple):
    span: Span
    cause: Call
    effect: Call
    where: Node | None
    probability: Node | None
    per: tuple[Call, ...]


class Constraint(NamedTuple):
    """`require`, `prefer`, or with no value `require acyclic`."""

    span: Span
    keyword: str
    value: Node | None


class Form(NamedTuple):
    span: Span
    head: Call
    body: Body


class Observe(NamedTuple):
    span: Span
    times: Node | None
    parts: tuple[Node, ...]


class Data(NamedTuple):
    span: Span
    path: str
    where: Node | None = None
    by: tuple[str, ...] = ()
    by_row: bool = False
    per: str | None = None
    as_one_trial: bool = False
    frame: object = None
    """A path or a table that the caller supplied, which is read in place of `path`."""


class Column(NamedTuple):
    span: Span
    patterns: tuple[str, ...]
    meaning: Node


class Query(NamedTuple):
    span: Span
    value: Node
    on_trial: Node | None
    after_trial: Node | None
    over: Loops | None
    rated: Node | None


class Estimate(NamedTuple):
    span: Span


class Condition(NamedTuple):
    span: Span
    name: str
    statements: tuple[Statement, ...]


Statement: TypeAlias = (
    Use | Type | Entities | Predicates | Param | Set | Rule | Constraint | Form
) | (Observe | Data | Column | Query | Estimate | Condition)


N = TypeVar("N")


def nodes_in(node: object, kind: type[N]) -> Iterator[N]:
    """Every node of one kind under a node, itself included, in the order written."""
    pending = [node]
    while pending:
        item = pending.pop()
        if isinstance(item, kind):
            yield item
        if isinstance(item, tuple) and type(item) is not Span:
            pending.extend(reversed(item))


def deeper_than(nodes: tuple[Statement, ...], depth: int) -> Span | None:
    """The place of the first node that lies under more than so many others."""
    level: list[tuple[Any, ...]] = list(nodes)
    for _ in range(depth):
        parts = [part for node in level for part in node[1:] if isinstance(part, tuple)]
        level = [each for part in parts for each in (part if type(part) is tuple else [part])]
        if not (level := [node for node in level if isinstance(node, tuple)]):
            return None
    span: Span = level[0][0]
    return span


def is_operation(node: object, *operators: str) -> TypeGuard[Operation]:
    return isinstance(node, Operation) and node.operator in operators


def is_call(node: object, name: str) -> TypeGuard[Call]:
    """Whether a node is that name followed by brackets."""
    return isinstance(node, Call) and node.name == name and not node.is_bare


def mentions(node: object, variables: Container[str]) -> list[Span]:
    """Where some variables stand, leaving out any that a loop inside declares afresh."""
    shadowed = {loop.variable for loop in nodes_in(node, Loop)}
    names = [call for call in nodes_in(node, Call) if call.is_bare and call.name not in shadowed]
    return [name.span for name in names if name.name in variables]


def rewritten(span: Span, changes: Mapping[Span, str]) -> str:
    """Its text on one line, with some parts replaced."""
    parts, done = [], span.start
    for at in sorted(changes, key=lambda at: at.start):
        parts += [span.source.text[done : at.start], changes[at]]
        done = at.end
    text = "".join([*parts, span.source.text[done : span.end]])
    if text.isprintable():
        return text
    return re.sub(r'("(?:[^"\\]|\\.)*")|(?:\s*(?:#.*)?[\r\n]\s*)+', lambda m: m[1] or " ", text)


def label(node: Node) -> str | None:
    """The entity or value that a node spells, if it is no more than that."""
    if isinstance(node, Call):
        return node.name if node.is_bare else None
    if isinstance(node, Text):
        return node.value
    return node.span.text if isinstance(node, Number) else None
