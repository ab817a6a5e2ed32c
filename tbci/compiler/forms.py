"""Checks forms, and gives each ground atom its own."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tbci import mistakes
from tbci.compiler import expressions, laws, names, reading, worlds
from tbci.compiler.arrivals import first_arrival
from tbci.compiler.constants import constant_table
from tbci.compiler.entries import checked_entries, gate_form
from tbci.compiler.ontology import Predicate
from tbci.compiler.scope import NUMBER, TRUTH, Code, Env, Scope, known
from tbci.diagnostics import Errors, Span, listed
from tbci.model import ops
from tbci.model.atoms import Atom
from tbci.model.composites import Mixture, either
from tbci.model.dirichlet import Generic, Table
from tbci.model.distributions import (
    POSITIVE,
    PROBABILITY,
    Distribution,
    Finite,
    Range,
    certainly,
    coin,
)
from tbci.model.forms import Drawn, Either, Form
from tbci.model.noisy_or import GATES
from tbci.model.planar import Planar, as_planar
from tbci.model.terms import Expr, Term
from tbci.model.times import in_ticks
from tbci.syntax import tree

if TYPE_CHECKING:
    from tbci.compiler.compilation import Compilation

Grounder: TypeAlias = Callable[[Atom, Env], Form]

_ABOUT_ONE = Range("1", 1 - 1e-6, 1 + 1e-6)


class CheckedForm(NamedTuple):
    statement: tree.Form
    atoms: Callable[[], list[tuple[Atom, dict[str, float]]]]
    ground: Grounder


def check_form(form: tree.Form, unit: Compilation) -> CheckedForm:
    scope = Scope(unit, "a form", {}, capitals_are_variables=True)
    predicate, head = reading.predicate_of(form.head, scope)
    if predicate.given:
        raise mistakes.GIVEN_HAS_NO_CAUSES.at(head.span, name=head.name)
    kinds = names.free_variables([head], scope)
    scope = scope.declaring({name: kind.type for name, kind in kinds.items()})
    atom = reading.one_atom(head, scope)

    def atoms() -> list[tuple[Atom, dict[str, float]]]:
        indices = unit.entities.indices(list(kinds.values()), head.span)
        bindings = [dict(zip(kinds, map(float, index), strict=True)) for index in indices]
        return [(atom(Env(binding)), binding) for binding in bindings]

    body = _body(form.body, scope._replace(atoms=True, effect=head), predicate)
    return CheckedForm(form, atoms, body)


def ground_forms(forms: Sequence[CheckedForm], unit: Compilation, errors: Errors) -> None:
    places: dict[Atom, Span] = {}
    for form in forms:
        with errors:
            matched, span = form.atoms(), form.statement.span
            for atom, _ in matched:
                if places.setdefault(atom, span) != span:
                    raise mistakes.TWO_FORMS.at(span, atom=atom.name, place=places[atom].place)
            for atom, bindings in matched:
                reads: set[Atom] = set()
                atom.form = form.ground(atom, Env(bindings, effect=atom, reads=reads, masked=True))
                if atom.partner:
                    point = as_planar(atom.form.distribution({}))
                    atom.form, atom.partner.form = (
                        Drawn(point.first),
                        Drawn(point.second(atom.read())),
                    )
                if unread := next((cause for cause in atom.causes if cause not in reads), None):
                    raise mistakes.UNREAD_EDGE.at(span, cause=unread.name, effect=atom.name)
    errors.raise_any()
    for predicate in unit.ontology.predicates.values():
        for atom in unit.entities.atoms(predicate).values():
            with errors:
                if not atom.given and atom not in places:
                    raise mistakes.NO_FORM.at(predicate.span, name=atom.name)


def _body(body: tree.Body, scope: Scope, predicate: Predicate) -> Grounder:
    if isinstance(body, tree.Either):
        return _either(body, scope, predicate)
    if isinstance(body, tree.Constants):
        return constant_table(body, scope)
    if isinstance(body, tree.Function):
        value = expressions.expect(body.value, scope, predicate.type).run
        return lambda atom, env: _drawn(_fixed(value(env)), atom, env, scope, body.span, False)
    name = body.call.name
    is_named = isinstance(body.call, tree.Call) and name in _NAMED_FORMS
    check, has_entries = _NAMED_FORMS[name] if is_named else (_own_form, False)
    if has_entries and body.entries is None:
        raise mistakes.NEEDS_ENTRIES.at(body.span, name=name)
    ground = check(body, scope, predicate)
    if body.entries is not None and not has_entries:
        raise mistakes.NO_ENTRIES.at(body.span, name=name)
    return ground


def _fixed(value: Any) -> Distribution:
    if isinstance(value, tuple):
        return Planar(certainly(value[0]), lambda _: certainly(value[1]))
    return certainly(value)


def _either(body: tree.Either, scope: Scope, predicate: Predicate) -> Grounder:
    hypothesis = scope._replace(atoms=False, place="the choice between two forms")
    test = expressions.expect(body.condition, hypothesis, TRUTH).run
    branches = _body(body.then, scope, predicate), _body(body.otherwise, scope, predicate)

    def ground(atom: Atom, env: Env) -> Form:
        holds = test(env)
        then, otherwise = (
            branch(atom, env._replace(guard=ops.and_(env.guard, side)))
            for branch, side in zip(branches, (holds, ops.not_(holds)), strict=True)
        )
        if not isinstance(holds, Term):
            return then if holds else otherwise
        merged = then.gated(holds, otherwise) if type(then) is type(otherwise) else None
        return merged or Either(holds, then, otherwise)

    return ground


def _own_form(body: tree.Drawn, scope: Scope, predicate: Predicate) -> Grounder:
    code = laws.law(
        body.call, scope, predicate.type, [n for n in _NAMED_FORMS if n != body.call.name]
    )
    expressions.convert(code, predicate.type, body.call)
    return lambda atom, env: _drawn(code.run(env), atom, env, scope, body.span, True)


def _drawn(
    distribution: Distribution, atom: Atom, env: Env, scope: Scope, span: Span, noisy: bool
) -> Form:
    """The form that draws an atom from a distribution over the values that it reads as."""
    domain, outcomes = atom.domain, distribution.outcomes()
    scope.unit.note_uses(distribution.params, env.guard)
    if domain.kind == "count" and not distribution.discrete:
        raise mistakes.NOT_A_COUNT.at(span, atom=atom.name)
    if not domain.size:
        return Drawn(in_ticks(distribution, domain.tick) if domain.tick else distribution, noisy)
    if outcomes and outcomes[0] == domain.numbers:
        return Drawn(Finite(*outcomes[1]), noisy)
    logs = [distribution.log_prob(number) for number in domain.numbers]
    if domain.kind == "numbered":
        what = f"the probability that this gives {listed(domain.labels, last='or')}"
        total = ops.add(*map(ops.exp, logs)) if distribution.discrete else 0.0
        total = scope.unit.in_range(total, what, _ABOUT_ONE, span, env.guard)
        logs = [ops.sub(log_p, ops.log(total)) for log_p in logs]
    return Drawn(Finite(*logs), noisy)


def _mixture(body: tree.Drawn, scope: Scope, predicate: Predicate) -> Grounder:
    entries = checked_entries(body, scope, any_type=True)
    if not any(entry.is_background and not entry.entry.where for entry in entries):
        raise mistakes.NEEDS_BACKGROUND.at(body.span, form="mixture")
    entries.sort(key=lambda entry: entry.is_background and not entry.entry.where)  # the fallback
    codes = []
    for entry in entries:
        entry.allow()
        code = laws.law(entry.entry.value, entry.scope, predicate.type)
        expressions.convert(code, predicate.type, entry.entry.value)
        codes.append(code)

    def ground(atom: Atom, env: Env) -> Form:
        causes, backgrounds = list[tuple[Expr, Distribution]](), list[tuple[Expr, Distribution]]()
        for entry, code in zip(entries, codes, strict=True):
            for match in entry.matches(atom, env):
                acts = ops.and_(match.gate, match.present if entry.type == TRUTH else 1.0)
                (backgrounds if entry.is_background else causes).append((acts, code.run(match.env)))
        *special, (_, background) = backgrounds
        for holds, law in reversed(special):
            background = either(holds, law, background)
        acting = [acts for acts, _ in causes]
        number = ops.maximum(ops.add(*acting), 1.0)
        logs = [ops.log1m(ops.or_(*acting)), *[ops.log(ops.div(acts, number)) for acts in acting]]
        mixture = Mixture(logs, [background, *[law for _, law in causes]])
        return _drawn(mixture, atom, env, scope, body.span, True)

    return ground


def _generic(body: tree.Drawn, scope: Scope, predicate: Predicate) -> Grounder:
    call, strength = body.call, Code(NUMBER, lambda _: 1.0)
    spread = False
    if call.args or call.given:
        expressions.check_arity(call, ["a count for each cell, or `ess: N`"])
        node = call.args[0]
        if tree.is_operation(node, ":") and node.args[0].span.text == "ess":
            spread, node = True, node.args[1]
        hypothesis = scope._replace(atoms=False, place="the prior of `generic`")
        strength = expressions.checked(node, hypothesis, hypothesis.place, POSITIVE)

    def ground(atom: Atom, env: Env) -> Form:
        assert env.reads is not None
        if endless := next((a for a in (atom, *atom.causes) if not a.domain.size), None):
            raise mistakes.NOT_FINITE.at(body.span, form="generic", atom=endless.name)
        env.reads.update(atom.causes)
        table = Table(atom, strength.run(env), spread, body.span)
        return Generic(table, tuple(cause.read() for cause in atom.causes))

    return ground


def _table(body: tree.Drawn, scope: Scope, predicate: Predicate) -> Grounder:
    causes = body.call.args
    expressions.check_arity(body.call, ["a cause"] * max(len(causes), 1))
    columns = [reading.predicate_of(cause, scope)[0] for cause in causes]
    if endless := next((p for p in (predicate, *columns) if not p.domain.size), None):
        raise mistakes.NOT_FINITE.at(body.span, form="table", atom=endless.name)
    values = [expressions.expression(cause, scope) for cause in causes]
    rows: dict[tuple[int, ...], Callable[[Env], Sequence[Expr]]] = {}
    for entry in body.entries or ():
        if len(entry.keys) != len(columns) or entry.where or entry.prevents or entry.delay:
            raise mistakes.BAD_TABLE_ROW.at(
                entry.span, causes=", ".join(c.span.text for c in causes)
            )
        key = tuple(
            _key(node, column, scope) for node, column in zip(entry.keys, columns, strict=True)
        )
        if key in rows:
            raise mistakes.LISTED_TWICE.at(
                entry.span, name=", ".join(k.span.text for k in entry.keys)
            )
        rows[key] = _table_row(entry.value, scope, predicate)
    sizes = [len(column.domain.labels) for column in columns]
    keys = itertools.product(*map(range, sizes))
    if len(rows) < math.prod(sizes):
        absent = next(key for key in keys if key not in rows)
        shown = ", ".join(c.domain.labels[k] for c, k in zip(columns, absent, strict=True))
        raise mistakes.MISSING_TABLE_ROW.at(body.span, row=shown)
    ordered = [rows[key] for key in keys]

    def ground(atom: Atom, env: Env) -> Form:
        indices = [
            _table_index(value.run(env), column, cause.span, atom)
            for value, column, cause in zip(values, columns, causes, strict=True)
        ]
        cells = [row(env) for row in ordered]
        scope.unit.note_uses([cell for row in cells for cell in row], env.guard)
        return Drawn(
            Finite(*[ops.tabulated(logs, sizes, indices) for logs in zip(*cells, strict=True)])
        )

    return ground


def _table_index(value: Expr, column: Predicate, span: Span, effect: Atom) -> Expr:
    if column.domain.kind != "numbered":
        return value
    if isinstance(value, Term) and isinstance(value.op, ops.Lookup):
        return value.args[0]
    if 0 not in column.domain.numbers:
        raise mistakes.MAY_LACK_EDGE.at(span, cause=span.text, effect=effect.name)
    return ops.position(value, column.domain.numbers)


def _key(node: tree.Node, column: Predicate, scope: Scope) -> int:
    plain = scope._replace(atoms=False, variables={}, place="a table's row")
    value = known(expressions.expect(node, plain, column.type).run(Env({})), node.span, plain.place)
    return int(known(worlds.stored(column.domain, value, node.span), node.span, plain.place))


def _table_row(
    node: tree.Node, scope: Scope, predicate: Predicate
) -> Callable[[Env], Sequence[Expr]]:
    size = len(predicate.domain.labels)
    if predicate.type == TRUTH and not tree.is_operation(node, "vector"):
        p = expressions.checked(node, scope, "a probability", PROBABILITY).run
        return lambda env: coin(p(env)).params
    row = expressions.expect(node, scope, NUMBER._replace(name="list", shape=(size,))).run
    check = scope.unit.in_range

    def logs(env: Env) -> list[Expr]:
        cells = [check(p, "a probability", PROBABILITY, node.span, env.guard) for p in row(env)]
        check(total := ops.add(*cells), "a row's total", _ABOUT_ONE, node.span, env.guard)
        return [ops.log(ops.div(p, total)) for p in cells]

    return logs


_NAMED_FORMS: dict[str, tuple[Callable[[tree.Drawn, Scope, Predicate], Grounder], bool]] = {
    **dict.fromkeys(GATES, (gate_form, True)),
    "mixture": (_mixture, True),
    "first_arrival": (first_arrival, True),
    "generic": (_generic, False),
    "table": (_table, True),
}
"""By name: the function that checks the form, and whether it takes entries in braces."""
