"""Code that finds the atom that an expression names, and reads its value or its edge."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tbci import mistakes
from tbci.compiler import expressions
from tbci.compiler.ontology import Predicate
from tbci.compiler.scope import (
    TRUTH,
    Code,
    Env,
    Scope,
    whole_number,
)
from tbci.diagnostics import Span, nearest
from tbci.model import ops
from tbci.model.atoms import Atom
from tbci.syntax import tree


def predicate_of(node: tree.Node, scope: Scope) -> tuple[Predicate, tree.Call]:
    predicates = scope.unit.ontology.predicates
    if not isinstance(node, tree.Call) or node.name in scope.unit.ontology.params:
        raise mistakes.NOT_AN_ATOM.at(node.span, text=node.span.text)
    if node.name not in predicates:
        hint = nearest(node.name, predicates, f"declare it with `predicate {node.name}`")
        raise mistakes.UNKNOWN_NAME.at(node.name_span, name=node.name, hint=hint)
    return predicates[node.name], node


def over_atoms(node: tree.Node, scope: Scope) -> Callable[[Env, Callable[[Atom], Any]], Any]:
    """Applies a function to the atom that a node names, which the hypothesis may decide."""
    predicate, call = predicate_of(node, scope)
    args, entities = expressions.arguments(call, predicate.kinds, scope), scope.unit.entities

    def run(env: Env, value: Callable[[Atom], Any]) -> Any:
        atoms = entities.atoms(predicate)
        if not predicate.kinds:
            return value(atoms[()])
        return entities.indexed(lambda index: value(atoms[index]), predicate.kinds, args(env))

    return run


def one_atom(node: tree.Node, scope: Scope) -> Callable[[Env], Atom]:
    predicate, call = predicate_of(node, scope)
    args, entities = expressions.arguments(call, predicate.kinds, scope), scope.unit.entities

    def run(env: Env) -> Atom:
        index = tuple(whole_number(arg, node.span, "which atom this is") for arg in args(env))
        return entities.atoms(predicate)[index]

    return run


def atom_value(call: tree.Call, scope: Scope) -> Code:
    predicate, atoms = scope.unit.ontology.predicates[call.name], over_atoms(call, scope)
    if not scope.atoms:
        hint = f"ask for `P({call.span.text})`" if scope.ask else "use params, subtypes and edges"
        raise mistakes.ATOM_NOT_ALLOWED.at(
            call.span, text=call.span.text, place=scope.place, hint=hint
        )
    if scope.effect:
        scope.unit.rules.check_linked(call, scope.effect)
    return Code(predicate.type, lambda env: atoms(env, lambda atom: read(atom, env, call.span)))


def read(atom: Atom, env: Env, span: Span) -> Any:
    kind = atom.domain.kind
    value: Any = atom.read(env.world)
    if kind == "numbered":
        value = ops.lookup(atom.domain.numbers, value)
    elif kind == "time":
        value = ops.mul(atom.domain.tick, value)
    elif atom.partner:
        value = value, atom.partner.read(env.world)
    if env.reads is not None:
        env.reads.add(atom)
    if not env.masked or env.effect is None:
        return value
    edge = env.effect.causes.get(atom, 0.0)
    if env.guard == 0 or ops.and_(env.guard, edge) == env.guard:
        return value if edge != 0 else _ABSENT.get(kind, 0.0)
    if kind in ("named", "point"):
        raise mistakes.MAY_LACK_EDGE.at(span, cause=atom.name, effect=env.effect.name)
    return (
        ops.and_(edge, value)
        if kind == "boolean"
        else ops.where(edge, value, _ABSENT.get(kind, 0.0))
    )


_ABSENT: dict[str, Any] = {"time": math.inf, "point": (0.0, 0.0)}


def edge_test(node: tree.Operation, scope: Scope) -> Code:
    causes, effects = (over_atoms(arg, scope) for arg in node.args)
    predicate, rules = predicate_of(node.args[1], scope)[0], scope.unit.rules

    def run(env: Env) -> Any:
        rules.ground_into(predicate, node.span)
        return effects(env, lambda effect: causes(env, lambda c: effect.causes.get(c, 0.0)))

    return Code(TRUTH, run)
