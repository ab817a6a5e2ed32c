"""Works out what a name means: a variable, an entity, a value, a param or a cell."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from tbci import mistakes
from tbci.compiler import expressions, reading
from tbci.compiler.ontology import Kind, quoted
from tbci.compiler.scope import (
    NUMBER,
    TEXT,
    TRUTH,
    Code,
    Env,
    Scope,
    Type,
    constant,
    whole_number,
)
from tbci.compiler.spellings import TRUTH_SPELLINGS, Spellings
from tbci.diagnostics import Span, TheoryError, listed, nearest
from tbci.model import families, ops
from tbci.syntax import tree

_VALUES = {"true": (TRUTH, 1.0), "false": (TRUTH, 0.0), "never": (NUMBER, math.inf)}
_ASKS = ("P", "support", "mean", "sd", "quantile", "log_evidence", "chi_square", "produced")
LAWS = (*families.FAMILIES, "bernoulli", "choice", "truncated", "crp", "inverse_wishart")
HOMES = {
    "do": "`do(...)` stands by itself in an `observe`, or after the `|` of a query",
    **dict.fromkeys(_ASKS, "it belongs in a query"),
    **dict.fromkeys(LAWS, "a distribution follows `~`"),
}
"""Names that mean something only in certain places, and where."""


def literal(node: tree.Node, scope: Scope, wanted: Type) -> Code | None:
    """A node that spells an entity, a named value or a text of the type that is wanted."""
    if not (wanted.kind or wanted.labels or wanted == TEXT) or (label := tree.label(node)) is None:
        return None
    if isinstance(node, tree.Call) and label in scope.variables:
        return None
    if wanted.kind and label in wanted.kind.entities:
        return constant(wanted, float(wanted.kind.entities[label]))
    if label in wanted.labels:
        return constant(wanted, float(wanted.labels.index(label)))
    if wanted == TEXT:
        return constant(TEXT, label)
    if not isinstance(node, tree.Call) or is_new(node, scope):
        raise unknown_value(label, wanted, node.span)
    return None


def unknown_value(label: str, wanted: Type, span: Span) -> TheoryError:
    if kind := wanted.kind:
        declared = f"the entities of that type are {listed(map(quoted, kind.entities))}"
        advice = declared if kind.entities else f"declare it with `entities {kind.name}: {label}`"
        advice = "hidden entities have no names" if kind.hidden else advice
        hint = nearest(label, kind.entities, advice)
        return mistakes.UNKNOWN_ENTITY.at(span, name=label, type=kind.name, hint=hint)
    return mistakes.UNKNOWN_VALUE.at(
        span, name=label, type=wanted, hint=nearest(label, wanted.labels)
    )


def _is_declared(name: str, scope: Scope) -> bool:
    ontology = scope.unit.ontology
    return name in scope.variables or name in ontology.params or name in ontology.predicates


def _kinds_holding(label: str, scope: Scope) -> list[Kind]:
    return [kind for kind in scope.unit.ontology.kinds.values() if label in kind.entities]


def is_new(node: tree.Node, scope: Scope) -> bool:
    """Whether a node is a bare name or text that means nothing so far."""
    label = None if isinstance(node, tree.Number) else tree.label(node)
    if label is None or _kinds_holding(label, scope):
        return False
    special = label in _VALUES or label == "trials"
    return isinstance(node, tree.Text) or not (special or _is_declared(label, scope))


def vagueness(node: tree.Node, scope: Scope) -> int:
    """How much a node needs the other side of a comparison to say what its type is."""
    if tree.is_call(node, "cell"):
        return 2
    if tree.label(node) is None:
        return 0
    return 0 if isinstance(node, tree.Call) and _is_declared(node.name, scope) else 1


def entity_of_any_type(node: tree.Node, scope: Scope) -> Code | None:
    label = tree.label(node) or ""
    kinds = _kinds_holding(label, scope)
    if len(kinds) > 1:
        types = listed([kind.name for kind in kinds])
        raise mistakes.AMBIGUOUS_ENTITY.at(node.span, name=label, types=types)
    return constant(kinds[0].type, float(kinds[0].entities[label])) if kinds else None


def built_in_value(call: tree.Call, scope: Scope, wanted: Type | None) -> Code:
    name, unit = call.name, scope.unit
    if name in _VALUES:
        return constant(*_VALUES[name])
    if name == "trials" and scope.ask:
        return Code(NUMBER, lambda _: unit.trials())
    if entity := entity_of_any_type(call, scope):
        return entity
    ontology = unit.ontology
    if name in ontology.kinds:
        raise mistakes.TYPE_AS_VALUE.at(call.span, name=name)
    known = [*scope.variables, *ontology.predicates, *ontology.params, *_VALUES]
    known += [entity for kind in ontology.kinds.values() for entity in kind.entities]
    advice = "declare it with `predicate`, `param` or `entities`"
    if name.casefold() in ("inf", "infinity"):
        advice = "`never` is larger than every number"
    raise mistakes.UNKNOWN_NAME.at(call.span, name=name, hint=nearest(name, known, advice))


def is_variable(node: tree.Node) -> bool:
    """Whether an argument, in a rule or form, is a variable."""
    return isinstance(node, tree.Call) and node.is_bare and node.name[0].isupper()


def argument(node: tree.Node, kind: Kind, scope: Scope) -> Code:
    if scope.capitals_are_variables and is_variable(node) and node.span.text not in scope.variables:
        raise mistakes.UNBOUND_VARIABLE.at(node.span, name=node.span.text, type=kind.name)
    return expressions.expect(node, scope, kind.type)


def free_variables(nodes: Iterable[object], scope: Scope) -> dict[str, Kind]:
    """The variables of a rule or form that aren't bound yet, typed by where they stand."""
    found: dict[str, Kind] = {}
    for node in nodes:
        if node is None or (isinstance(node, tree.Call) and node.is_bare):
            continue
        bound = {loop.variable for loop in tree.nodes_in(node, tree.Loop)} | set(scope.variables)
        for call in tree.nodes_in(node, tree.Call):
            kinds = scope.unit.ontology.argument_kinds(call.name) if call.args else ()
            for arg, kind in zip(call.args, kinds, strict=False):
                if is_variable(arg) and (name := arg.span.text) not in bound:
                    first = found.setdefault(name, kind)
                    found[name] = kind if first in kind.lineage() else first
    return found


def declared(call: tree.Call, scope: Scope) -> Code | None:
    name, unit = call.name, scope.unit
    if call.is_bare and name in scope.variables:
        return Code(scope.variables[name], lambda env: env.bindings[name])
    if name not in unit.ontology.params and name not in unit.ontology.predicates:
        return None
    kinds = unit.ontology.argument_kinds(name)
    built_in = name in HOMES or name in ops.FUNCTIONS or name in expressions.AGGREGATES
    if built_in and not call.is_bare and (not kinds or (name in _ASKS and not scope.atoms)):
        return None  # a predicate may be called P, and `P(P)` still asks about it
    if name in unit.ontology.predicates:
        return reading.atom_value(call, scope)
    type_, args = unit.params.type(name, call.span), expressions.arguments(call, kinds, scope)
    if not kinds:
        return Code(type_, lambda _: unit.params.value(name, ()))
    return Code(
        type_,
        lambda env: unit.entities.indexed(lambda i: unit.params.value(name, i), kinds, args(env)),
    )


def membership(node: tree.Operation, scope: Scope) -> Code:
    subject, right = node.args
    if right.span.text not in scope.unit.ontology.kinds and not is_new(subject, scope):
        try:  # `Level(x) is high` can mean only one thing
            return expressions.expression(node._replace(operator="="), scope)
        except TheoryError as error:
            first = error.diagnostics[0]
            if (first.kind, first.span) != (mistakes.UNKNOWN_ENTITY, right.span):
                raise
    kind, entities = scope.unit.ontology.kind(right), scope.unit.entities
    entity = expressions.expect(subject, scope, kind.type).run
    return Code(
        TRUTH,
        lambda env: entities.indexed(
            lambda i: entities.is_a(i[0], kind), [kind.root], [entity(env)]
        ),
    )


def cell(call: tree.Call, scope: Scope, wanted: Type) -> Code:
    if not scope.cells:
        hint = "`cell` belongs in `set`, `observe`, `rated`, `column`, and the `where` of `data`"
        raise mistakes.MISPLACED.at(call.span, text=call.span.text, hint=hint)
    expressions.check_arity(call, ["a column's name", "a trial"][: max(len(call.args), 1)])
    column, span = expressions.expect(call.args[0], scope, TEXT).run, call.span
    trial = expressions.expect(call.args[1], scope, NUMBER).run if call.args[1:] else None
    spellings = wanted.kind.spellings if wanted.kind else Spellings(wanted.labels)

    def run(env: Env) -> Any:
        if env.cells is None:
            raise mistakes.NO_TABLE.at(span)
        if wanted.name in ("number", "time") or trial:
            number = whole_number(trial(env), span, "a trial's number") if trial else None
            cells = env.cells.allowing_never() if wanted.name == "time" else env.cells
            return cells.number(column(env), span, number)
        text = env.cells.text(column(env), span)
        if wanted == TEXT:
            return text
        if wanted == TRUTH and text.casefold() in TRUTH_SPELLINGS:
            return TRUTH_SPELLINGS[text.casefold()]
        index = spellings.index(text)
        if index is None:
            raise unknown_value(text, wanted, span)
        return float(index)

    return Code(NUMBER if trial or wanted.shape else wanted, run)
