"""Interventions: what `do(...)` and `[...]` set, and the worlds that they make."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tbci import mistakes
from tbci.compiler import expressions, names, reading
from tbci.compiler.scope import (
    TRUTH,
    Code,
    Env,
    Scope,
    Type,
    constant,
)
from tbci.diagnostics import Span
from tbci.model import ops
from tbci.model.atoms import Atom, Domain, with_settings
from tbci.model.questions import reads_in
from tbci.model.terms import Expr, Term
from tbci.model.times import tick_of
from tbci.syntax import tree


def stored(domain: Domain, value: Expr, span: Span) -> Expr:
    """A value of an atom's type, as the atom holds it."""
    if domain.kind == "time":
        return tick_of(value, domain.tick)
    if domain.kind == "count" and not isinstance(value, Term) and (value < 0 or value % 1):
        raise mistakes.NOT_WHOLE.at(span, what="a count", value=f"{value:g}")
    if domain.kind == "boolean" and not isinstance(value, Term) and value not in (0, 1):
        raise names.unknown_value(f"{value:g}", TRUTH, span)
    if domain.kind != "numbered":
        return value
    if ops.or_(*[ops.equal(value, number) for number in domain.numbers]) == 0:
        raise names.unknown_value(f"{value:g}", Type("named", domain.labels), span)
    return ops.position(value, domain.numbers)


def settings(nodes: Sequence[tree.Node], scope: Scope) -> Callable[[Env], dict[Atom, Expr]]:
    """The interventions that are listed in `do(...)` or in `[...]`."""
    parts = []
    for node in nodes:
        if tree.is_call(node, "do") and "do" not in scope.unit.ontology.predicates:
            hint = "the brackets already set what they hold, as in `B[not A]`"
            raise mistakes.MISPLACED.at(node.span, text=node.span.text, hint=hint)
        target, value = node, None
        if tree.is_operation(node, "not", "="):
            target, value = node.args[0], node.args[1] if node.operator == "=" else None
        predicate, _ = reading.predicate_of(target, scope)
        if value is None and predicate.type != TRUTH:
            raise mistakes.NEEDS_VALUE.at(node.span, text=target.span.text)
        plain = constant(TRUTH, float(target is node))
        code = plain if value is None else expressions.expect(value, scope, predicate.type)
        parts.append((reading.one_atom(target, scope), code.run, node.span))

    def run(env: Env) -> dict[Atom, Expr]:
        values: dict[Atom, Expr] = {}
        for target, value, span in parts:
            atom = target(env)
            whole = value(env)
            for part, number in (
                zip((atom, atom.partner), whole, strict=True) if atom.partner else [(atom, whole)]
            ):
                assert part
                setting = stored(part.domain, number, span)
                if values.setdefault(part, setting) != setting:
                    raise mistakes.SET_BOTH_WAYS.at(span, atom=atom.name)
        if not scope.worlds:
            _check_settled_first(values, nodes)
        return values

    return run


def _check_settled_first(values: dict[Atom, Expr], nodes: Sequence[tree.Node]) -> None:
    """A trial in the data has one world, so a value can't rest on what is being set there."""
    pending = [read.atom for read in reads_in(tuple(values.values()))]
    seen = set(pending)
    while pending:
        if (atom := pending.pop()) in values:
            raise mistakes.SET_FROM_ITSELF.at(nodes[0].span.to(nodes[-1].span), atom=atom.name)
        pending += [cause for cause in atom.causes if cause not in seen]
        seen.update(atom.causes)


def in_world(node: tree.Operation, scope: Scope) -> Code:
    if not scope.worlds:
        hint = "counterfactual worlds belong in queries"
        raise mistakes.MISPLACED.at(node.span, text=node.span.text, hint=hint)
    code, changes = expressions.expression(node.args[0], scope), settings(node.args[1:], scope)

    def run(env: Env) -> Any:
        return code.run(env._replace(world=with_settings(env.world, changes(env).items())))

    return Code(code.type, run)
