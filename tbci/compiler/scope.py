"""What an expression is checked against, and what it is then ground with.

Checking an expression once gives `Code`; running that for each binding gives terms.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from tbci import mistakes
from tbci.diagnostics import Span, listed
from tbci.model.atoms import ACTUAL, Atom, World
from tbci.model.terms import CASE, Expr, Term
from tbci.syntax import tree

if TYPE_CHECKING:
    from tbci.compiler.compilation import Compilation
    from tbci.compiler.ontology import Kind, Predicate


class Type(NamedTuple):
    """Truth values, named values and entities are all held as numbers; lists as tuples."""

    name: str
    labels: tuple[str, ...] = ()
    kind: Kind | None = None
    shape: tuple[int, ...] = ()
    clock: Predicate | None = None
    """For a time, the predicate whose grid it is on."""

    def __str__(self) -> str:
        if self.kind:
            return f"an entity of type {self.kind.name}"
        if self.name == "named":
            return f"one of {listed(self.labels, last='or')}"
        if self.shape:
            return f"a list of {' lists of '.join(map(str, self.shape))} numbers"
        return {"truth": "true or false", "text": "text"}.get(self.name, f"a {self.name}")


TRUTH = Type("truth")
NUMBER = Type("number")
TEXT = Type("text")
POINT = Type("list", shape=(2,))
MATRIX = Type("list", shape=(2, 2))


class Cells(Protocol):
    """The table rows that `cell(...)` reads."""

    def text(self, column: str, span: Span) -> str: ...

    def number(self, column: str, span: Span, trial: int | None = None) -> Expr: ...

    def allowing_blanks(self) -> Cells:
        """The same cells, where an empty one reads as NaN and isn't an error."""

    def allowing_never(self) -> Cells:
        """The same cells, read as times."""


class Unbatchable(Exception):
    """Conditions that were to run as one batch differ in more than their numbers."""

    def __init__(self, groups: list[Any] | None = None) -> None:
        self.groups = groups
        """A key for each condition, where those with equal keys may still run together."""


class Env(NamedTuple):
    bindings: dict[str, float]
    """The index of each variable's entity, or its number."""
    cells: Cells | None = None
    world: World = ACTUAL
    effect: Atom | None = None
    """The atom whose form is being ground."""
    reads: set[Atom] | None = None
    """Collects the atoms that are read."""
    masked: bool = False
    """Whether an atom reads as false or 0 where it has no edge to the effect."""
    guard: Expr = 1.0
    """When the value matters. Where it doesn't, it may be out of range."""

    def binding(self, more: dict[str, float]) -> Env:
        return Env(self.bindings | more, *self[1:])


class Code(NamedTuple):
    type: Type
    run: Callable[[Env], Any]


def constant(type_: Type, value: object) -> Code:
    return Code(type_, lambda _: value)


class Scope(NamedTuple):
    unit: Compilation
    place: str
    """What is being checked, in the words of an error message."""
    variables: dict[str, Type]
    atoms: bool = False
    """Whether the values of atoms may be read."""
    worlds: bool = False
    cells: bool = False
    effect: tree.Call | None = None
    """The head of the form that is being checked."""
    capitals_are_variables: bool = False
    ask: Callable[[tree.Call, Scope], Code | None] | None = None
    """Checks `P(...)` and its kin, where they are allowed."""

    def declaring(self, more: dict[str, Type]) -> Scope:
        return self._replace(variables=self.variables | more)


def known(value: Expr, span: Span, what: str) -> float:
    """A number that has to be settled before anything is inferred."""
    if not isinstance(value, Term):
        return value
    if value.leaves == {CASE}:
        raise Unbatchable
    raise mistakes.NOT_KNOWN.at(span, what=what)


def whole_number(value: Expr, span: Span, what: str) -> int:
    number = known(value, span, what)
    if not (abs(number) < 1e18 and abs(number - round(number)) < 1e-9):
        raise mistakes.NOT_WHOLE.at(span, what=what, value=f"{number:g}")
    return round(number)
