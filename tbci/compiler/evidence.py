"""What an `observe`, or the conditions of a query, say about a trial."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tbci import mistakes
from tbci.compiler import expressions, worlds
from tbci.compiler.ontology import quoted
from tbci.compiler.scope import NUMBER, TRUTH, Code, Env, Scope, Unbatchable, constant
from tbci.diagnostics import Span
from tbci.model import ops
from tbci.model.atoms import Atom, Read, World, with_settings
from tbci.model.questions import Evidence, reads_in
from tbci.model.terms import CASE, Expr, Term, args_of, leaves
from tbci.syntax import tree

if TYPE_CHECKING:
    from tbci.compiler.compilation import Compilation


class Observation(NamedTuple):
    statement: tree.Observe
    times: Code
    evidence: Callable[[Env], Evidence]


def check_observation(statement: tree.Observe, unit: Compilation) -> Observation:
    scope = Scope(unit, "the number of trials", {}, cells=True)
    times = statement.times and expressions.expect(statement.times, scope, NUMBER)
    parts = conditions(statement.parts, scope._replace(place="an `observe`", atoms=True), None)
    return Observation(statement, times or constant(NUMBER, 1.0), parts)


def spell_value(atom: Atom, value: Expr) -> str:
    """The proposition that the atom has the value."""
    if isinstance(value, Term):
        return f"{atom.name} = ..."
    if atom.domain.kind == "boolean":
        return atom.name if value else f"not {atom.name}"
    labels = atom.domain.labels
    shown = quoted(labels[int(value)]) if labels else f"{value * (atom.domain.tick or 1):g}"
    return f"{atom.name} = {shown}"


def conditions(
    nodes: Sequence[tree.Node], scope: Scope, target: str | None
) -> Callable[[Env], Evidence]:
    """`target` is what a query asks about, for the wording of a hint."""
    actions = [arg for node in nodes if tree.is_call(node, "do") for arg in _actions(node)]
    changes = worlds.settings(actions, scope)
    claims = [
        (expressions.expect(node, scope, TRUTH).run, node.span)
        for node in nodes
        if not tree.is_call(node, "do")
    ]

    def run(env: Env) -> Evidence:
        world = with_settings(env.world, changes(env).items()) if actions else env.world
        inside, forced = env._replace(world=world), dict(world)
        values: dict[Atom, float] = {}
        rest: list[tuple[Expr, Span]] = []
        for claim, span in claims:
            whole = claim(inside)
            for part in args_of(whole, ops.and_) or (whole,):
                seen = _literal(part, world)
                if seen is None or isinstance(forced.get(seen[0]), Term):
                    rest.append((part, span))
                elif seen[0] in forced:
                    _check_agrees(*seen, forced[seen[0]], span, target)
                elif values.setdefault(*seen) != seen[1]:
                    if seen[0].given:
                        raise mistakes.SET_BOTH_WAYS.at(span, atom=seen[0].name)
                    rest.append((0.0, span))
                elif seen[0].domain.kind in ("count", "boolean"):
                    worlds.stored(seen[0].domain, seen[1], span)
        for part, span in rest:
            if CASE in leaves(part) and reads_in((part,)):
                raise Unbatchable  # in each case alone it may be a value that is seen, or set
            check_not_given(part, [*values, *forced], span)
        return Evidence(world, tuple(values.items()), tuple(part for part, _ in rest if part != 1))

    return run


def _actions(call: tree.Call) -> Sequence[tree.Node]:
    expressions.check_arity(call, ["an atom to set"] * max(len(call.args), 1))
    return [
        part for arg in call.args for part in (arg.args if tree.is_operation(arg, "and") else [arg])
    ]


def _literal(claim: Expr, world: World) -> tuple[Atom, float] | None:
    """The atom and its value, if a claim says no more than that."""
    subject, value = claim, 1.0
    if negated := args_of(claim, ops.not_):
        subject, value = negated[0], 0.0
    elif (sides := args_of(claim, ops.equal)) and not isinstance(sides[1], Term):
        subject, value = sides[0], sides[1]
    return (subject.atom, value) if type(subject) is Read and subject.world == world else None


def _check_agrees(atom: Atom, seen: float, forced: Expr, span: Span, target: str | None) -> None:
    if seen != forced:
        was, set_to = spell_value(atom, seen), spell_value(atom, forced)
        if target is None:
            raise mistakes.SET_BOTH_WAYS.at(span, atom=atom.name)
        raise mistakes.SEEN_AND_SET.at(span, seen=was, forced=set_to, target=target)


def check_not_given(term: Expr, settled: Iterable[Atom], span: Span) -> None:
    """A given atom can be set, but nothing uncertain can be said of it."""
    for leaf in leaves(term):
        if (
            type(leaf) is Read
            and leaf.atom.given
            and leaf.atom not in {*settled, *dict(leaf.world)}
        ):
            raise mistakes.GIVEN_HAS_NO_PROBABILITY.at(span, atom=leaf.atom.name)
