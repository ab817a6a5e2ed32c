"""Checks queries, and grounds each into terms over the numbers that inference must supply."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from tbci import mistakes
from tbci.compiler import expressions, reading
from tbci.compiler.evidence import check_not_given, conditions, spell_value
from tbci.compiler.ontology import quoted
from tbci.compiler.scope import NUMBER, TRUTH, Code, Env, Scope, known, whole_number
from tbci.diagnostics import Span
from tbci.model import ops
from tbci.model.atoms import ACTUAL, Atom, Produced, Read
from tbci.model.distributions import Range
from tbci.model.forms import Mechanism
from tbci.model.questions import Ask, Evidence
from tbci.model.terms import CASE, Args, Expr, leaves, variables
from tbci.syntax import tree

if TYPE_CHECKING:
    from tbci.compiler.compilation import Compilation


class Question(NamedTuple):
    """One binding of a query."""

    text: str
    bindings: dict[str, str | int]
    value: Expr
    on_trial: int | None
    after_trial: int | None
    rated: Expr | None
    span: Span
    about: Atom | None = None
    """The atom that a `*` stands for."""


class _Answer(NamedTuple):
    """One of the answers that a binding gives, and what its target is then spelt as."""

    value: Expr
    target: str | None = None
    about: Atom | None = None


class CheckedQuery:
    def __init__(self, query: tree.Query, unit: Compilation) -> None:
        self.query = query
        self._unit = unit
        self._asks: dict[tuple[Any, ...], Ask] = {}
        scope = Scope(unit, "a query, outside `P(...)`", {}, ask=self._ask)
        self._bindings = None
        if query.over:
            scope, self._bindings = expressions.loops(query.over, scope)
        self._scope = scope
        self._answers = self._several() or self._single()
        self._on, self._after = (
            node and (expressions.expect(node, scope, NUMBER).run, node.span)
            for node in (query.on_trial, query.after_trial)
        )
        rating = scope._replace(cells=True, place="a rating")
        self._rated = query.rated and expressions.expect(query.rated, rating, NUMBER)
        shown = (query.value, query.on_trial, query.after_trial)
        self._mentions = tree.mentions(shown, scope.variables)

    def questions(self) -> Iterator[Question]:
        query, unit = self.query, self._unit
        for env, counts in self._bindings(unit.env) if self._bindings else [(unit.env, 1.0)]:
            if query.over:
                known(counts, query.over.span, "which bindings a query is asked for")
            bindings = {name: self._shown(name, value) for name, value in env.bindings.items()}
            on, after = self._trial(self._on, env, 1), self._trial(self._after, env, 0)
            cells = env.cells and env.cells.allowing_blanks()
            rated = self._rated.run(env._replace(cells=cells)) if self._rated else None
            if query.rated and rated is not None and leaves(rated) - {CASE}:
                raise mistakes.NOT_KNOWN.at(query.rated.span, what="a rating")
            for value, target, about in self._answers(env):
                if not isinstance(value, Ask) and variables([value]):
                    raise mistakes.UNCERTAIN_ANSWER.at(query.value.span, text=query.value.span.text)
                text = self._text(bindings, target)
                yield Question(text, bindings, value, on, after, rated, query.span, about)

    def _shown(self, name: str, value: float) -> str | int:
        kind = self._scope.variables[name].kind
        return self._unit.entities.names(kind)[int(value)] if kind else int(value)

    def _trial(
        self, clause: tuple[Callable[[Env], Expr], Span] | None, env: Env, first: int
    ) -> int | None:
        if clause is None:
            return None
        number = whole_number(clause[0](env), clause[1], "a trial's number")
        trials = int(self._unit.trials())
        if not first <= number <= trials:
            raise mistakes.NO_SUCH_TRIAL.at(clause[1], number=number, trials=trials)
        return number

    def _text(self, bindings: dict[str, str | int], target: str | None) -> str:
        """The query as it was written, with its bindings put in."""
        span, value = self.query.span, self.query.value
        changes = {at: quoted(str(bindings[at.text])) for at in self._mentions}
        if target is not None and isinstance(value, tree.Call):
            whole = value.args[0].span
            if target.startswith(" = "):
                whole = Span(whole.source, whole.end, whole.end)
            changes[whole] = target
        return tree.rewritten(span, changes)

    def _single(self) -> Callable[[Env], list[_Answer]]:
        run = expressions.expect(self.query.value, self._scope, NUMBER).run
        return lambda env: [_Answer(run(env))]

    def _several(self) -> Callable[[Env], list[_Answer]] | None:
        """`P(*)`, `P(* -> *)`, and `P` of something with named values."""
        call, model = self.query.value, self._unit.model
        if not tree.is_call(call, "P") or len(call.args) != 1:
            return None
        node, inner = call.args[0], self._inside(self._scope)
        targets: Callable[[Env, Evidence], list[_Answer]]
        if tree.is_operation(node, "all edges"):
            targets = lambda *_: [  # noqa: E731
                _Answer(edge, f"{cause.name} -> {effect.name}")
                for cause, effect, edge in model.edges()
                if not (cause.hidden or effect.hidden)
            ]
        elif tree.is_operation(node, "all atoms"):
            targets = lambda _, evidence: _open_atoms(model.atoms, evidence)  # noqa: E731
        elif options := self._options(node, code := expressions.expression(node, inner)):

            def targets(env: Env, evidence: Evidence) -> list[_Answer]:
                value = code.run(env._replace(world=evidence.world))
                self._check_target(value, evidence, node.span)
                return [_Answer(ops.equal(value, x), f" = {quoted(name)}") for name, x in options]
        else:
            return None
        given = conditions(call.given, inner, _operand(node))

        def run(env: Env) -> list[_Answer]:
            evidence = given(env)
            return [
                answer._replace(value=self._asked("P", call.span, (answer.value,), evidence))
                for answer in targets(env, evidence)
            ]

        return run

    def _options(self, node: tree.Node, code: Code) -> list[tuple[str, float]]:
        """Each value that a target can take, unless it is a proposition."""
        while tree.is_operation(node, "world", "()"):
            node = node.args[0]
        predicate = self._unit.ontology.predicates.get(getattr(node, "name", ""))
        if predicate and predicate.domain.kind == "numbered":
            return list(zip(predicate.domain.labels, predicate.domain.numbers, strict=True))
        labels = code.type.kind.entities if code.type.kind else code.type.labels
        return [(label, float(index)) for index, label in enumerate(labels)]

    def _inside(self, scope: Scope) -> Scope:
        return scope._replace(place="a query", atoms=True, worlds=True, cells=False)

    def _asked(
        self, kind: str, span: Span, targets: Args, evidence: Evidence, level: float = 0.0
    ) -> Ask:
        key = kind, targets, evidence, level
        if key not in self._asks:
            self._asks[key] = Ask(kind, span, targets, evidence, level)
        return self._asks[key]

    def _check_target(self, target: Expr, evidence: Evidence, span: Span) -> None:
        if self.query.on_trial is None:
            check_not_given(target, dict(evidence.values), span)

    def _ask(self, call: tree.Call, scope: Scope) -> Code | None:
        name, inner = call.name, self._inside(scope)
        if name == "produced" and scope.atoms:
            return _produced(call, inner)
        if name not in _PARAMETERS:
            return None
        if scope.atoms and name not in ("P", "mean", "sd"):
            hint = "only `P`, `mean` and `sd` can be evaluated under each hypothesis"
            raise mistakes.MISPLACED.at(call.name_span, text=name, hint=hint)
        conditional = name not in ("log_evidence", "chi_square")
        expressions.check_arity(call, _PARAMETERS[name], conditional)
        if not conditional:
            atoms = [self._finite_atom(arg, inner) for arg in call.args]
            return Code(
                NUMBER,
                lambda env: self._asked(name, call.span, tuple(a(env) for a in atoms), Evidence()),
            )
        node = call.args[0]
        hypothesis = inner._replace(atoms=False, place="the first part of `support`")
        wanted = TRUTH if name in ("P", "support") else NUMBER
        target = expressions.expect(node, hypothesis if name == "support" else inner, wanted)
        levels = [expressions.checked(arg, scope, "a quantile", _LEVEL) for arg in call.args[1:]]
        given = conditions(call.given, inner, _operand(node))

        def run(env: Env) -> Expr:
            evidence = given(env._replace(world=ACTUAL))
            value = target.run(env._replace(world=evidence.world))
            self._check_target(value, evidence, node.span)
            level = [known(code.run(env), call.args[1].span, "a quantile") for code in levels]
            return self._asked(name, call.span, (value,), evidence, *level)

        return Code(NUMBER, run)

    def _finite_atom(self, node: tree.Node, scope: Scope) -> Callable[[Env], Read]:
        if not reading.predicate_of(node, scope)[0].domain.size:
            raise mistakes.NOT_FINITE.at(node.span, form="chi_square", atom=node.span.text)
        atom = reading.one_atom(node, scope)
        return lambda env: atom(env).read()


_LEVEL = Range("between 0.000000001 and 0.999999999", 1e-9, 1 - 1e-9)
_PARAMETERS = {
    "P": ["a proposition, such as `A and B`, with any conditions after `|`"],
    "support": ["a proposition, with any conditions after `|`"],
    "mean": ["a number"],
    "sd": ["a number"],
    "quantile": ["a number", "a probability"],
    "log_evidence": [],
    "chi_square": ["an atom", "another atom"],
}


def _operand(node: tree.Node) -> str:
    return node.span.text if isinstance(node, tree.Call) else f"({node.span.text})"


def _open_atoms(atoms: list[Atom], evidence: Evidence) -> list[_Answer]:
    settled = dict(evidence.values) | dict(evidence.world)
    return [
        _Answer(ops.equal(atom.read(evidence.world), float(value)), spell_value(atom, value), atom)
        for atom in atoms
        if not (atom.given or atom.hidden or atom in settled)
        for value in range(atom.domain.kind == "boolean", atom.domain.size or 0)
    ]


def _produced(call: tree.Call, scope: Scope) -> Code:
    expressions.check_arity(call, ["an edge, as in `A -> B`"])
    edge = call.args[0]
    if not tree.is_operation(edge, "->"):
        raise mistakes.NOT_AN_EDGE.at(edge.span)
    causes, effects = (reading.over_atoms(arg, scope) for arg in edge.args)

    def produced(cause: Atom, effect: Atom, env: Env) -> Expr:
        if effect.given or not isinstance(effect.form, Mechanism):
            raise mistakes.NO_ATTEMPTS.at(edge.span, atom=effect.name)
        return Produced(cause, effect, env.world) if cause in effect.causes else 0.0

    return Code(
        TRUTH, lambda env: effects(env, lambda e: causes(env, lambda c: produced(c, e, env)))
    )
