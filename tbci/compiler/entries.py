"""Forms that list their causes in braces."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tbci import mistakes
from tbci.compiler import expressions, names, reading
from tbci.compiler.ontology import Predicate
from tbci.compiler.scope import TRUTH, Code, Env, Scope
from tbci.diagnostics import Errors, nearest
from tbci.model import ops
from tbci.model.atoms import Atom, Read
from tbci.model.distributions import PROBABILITY
from tbci.model.forms import Form
from tbci.model.noisy_or import GATES, Entry
from tbci.model.terms import Expr, Substitution, leaves, leaves_of, subterms
from tbci.syntax import tree


class Match(NamedTuple):
    """One binding of an entry, for one effect."""

    atoms: tuple[Atom, ...]
    present: Expr
    gate: Expr
    """Whether its edges exist and its `where` holds, and no earlier binding is the same cause."""
    env: Env


class CheckedEntry:
    def __init__(self, entry: tree.Entry, scope: Scope, any_type: bool) -> None:
        """With `any_type`, a cause may be an atom that isn't true or false."""
        self._any_type = any_type
        self.entry = entry
        self.is_background = len(entry.keys) == 1 and entry.keys[0].span.text == "background"
        keys = () if self.is_background else entry.keys
        self._kinds = names.free_variables([keys, entry.where, entry.value, entry.delay], scope)
        if self.is_background:
            self._kinds = {}
        self.scope = scope.declaring({name: kind.type for name, kind in self._kinds.items()})
        self._keys = [self._key(key) for key in keys]
        self.type = self._keys[0].type if self._keys else TRUTH
        self._where = entry.where and expressions.expect(entry.where, self.scope, TRUTH)
        params = scope.unit.ontology.params
        self._switched = bool(entry.where) and any(
            call.name in params for call in tree.nodes_in(entry.where, tree.Call)
        )

    def _key(self, key: tree.Node) -> Code:
        predicates = self.scope.unit.ontology.predicates
        if self._any_type and isinstance(key, tree.Call) and key.name in predicates:
            type_, atoms = (
                expressions.expression(key, self.scope).type,
                reading.over_atoms(key, self.scope),
            )
            if type_ != TRUTH and len(self.entry.keys) == 1:
                return Code(type_, lambda env: atoms(env, Atom.read))
        code = (
            expressions.expect(key, self.scope, TRUTH)
            if not names.is_new(key, self.scope)
            else None
        )
        if code is None or not any(
            call.name in predicates for call in tree.nodes_in(key, tree.Call)
        ):
            hint = nearest(key.span.text, ["background", *predicates], "a cause is an atom")
            raise mistakes.NOT_A_CAUSE.at(key.span, text=key.span.text, hint=hint)
        return code

    def allow(self, prevents: bool = False, delay: bool = False) -> None:
        if self.entry.delay and not delay:
            hint = "a delay follows a cause in `first_arrival`"
            raise mistakes.MISPLACED.at(self.entry.delay.span, text="after", hint=hint)
        if self.entry.prevents and not prevents:
            hint = "a preventer belongs in `noisy_or`"
            raise mistakes.MISPLACED.at(self.entry.span, text="prevents", hint=hint)

    def matches(self, effect: Atom, env: Env) -> Iterator[Match]:
        assert env.reads is not None
        taken: dict[Expr, Expr] = {}
        entities = self.scope.unit.entities
        for bindings, gate in entities.bindings(self._kinds, self.entry.span, self._among(effect)):
            bound = env.binding(bindings)
            for atoms, present, linked in self._literals(effect, bound):
                holds = ops.and_(gate, self._where.run(bound)) if self._where else gate
                if holds != 0 or self._switched:  # another value of a param would read them
                    env.reads.update(atoms)
                acts = ops.and_(holds, linked, ops.not_(taken.get(present, 0.0)))
                if acts != 0:
                    taken[present] = ops.or_(taken.get(present, 0.0), acts)
                    yield Match(
                        atoms, present, acts, bound._replace(guard=ops.and_(env.guard, acts))
                    )

    def _literals(self, effect: Atom, env: Env) -> Iterator[tuple[tuple[Atom, ...], Expr, Expr]]:
        """The cause's atoms, whether it is present, and whether they all have their edges."""
        raw = env._replace(reads=None, masked=False)
        whole = ops.and_(*[key.run(raw) for key in self._keys])
        for present, picked in alternatives(whole):
            atoms = tuple(read.atom for read in leaves_of(Read, [present]))
            linked = ops.and_(picked, *[effect.causes.get(atom, 0.0) for atom in atoms])
            if present != 0:
                yield atoms, present, linked

    def _among(self, effect: Atom) -> list[list[int]] | None:
        """For each variable, the entities that could make the cause one of the effect's."""
        entities, predicates = self.scope.unit.entities, self.scope.unit.ontology.predicates
        options: dict[str, list[int]] = {}
        calls = tree.nodes_in(self.entry.keys if self._kinds else None, tree.Call)
        atoms = [call for call in calls if call.name in predicates]
        # A conjunction reads each of its atoms, even where another of them has no edge.
        for call in atoms if len(atoms) == 1 else ():
            for place, arg in enumerate(call.args):
                if (kind := self._kinds.get(arg.span.text)) and arg.span.text not in options:
                    causes = entities.indices_among(predicates[call.name], effect.causes)
                    found = {index[place] for index in causes}
                    options[arg.span.text] = sorted(filter(kind.admits, found))
        return [
            options[v] if v in options else entities.candidates(k) for v, k in self._kinds.items()
        ]


def alternatives(present: Expr) -> Iterator[tuple[Expr, Expr]]:
    """A cause whose atoms the hypothesis picks, as each cause that it may be and when it is."""
    for term in () if isinstance(present, Read) else subterms([present]):
        if term.op is ops.select and not any(isinstance(x, Read) for x in leaves(term.args[0])):
            index, *options = term.args
            for place, option in enumerate(options):
                if (picked := ops.equal(index, float(place))) != 0:
                    for inner, also in alternatives(Substitution({term: option})(present)):
                        yield inner, ops.and_(picked, also)
            return
    yield present, 1.0


def checked_entries(body: tree.Drawn, scope: Scope, any_type: bool = False) -> list[CheckedEntry]:
    expressions.check_arity(body.call, [])
    errors, entries = Errors(), []
    for entry in body.entries or ():
        with errors:
            entries.append(CheckedEntry(entry, scope, any_type))
    errors.raise_any()
    backgrounds = [
        entry.entry for entry in entries if entry.is_background and not entry.entry.where
    ]
    if len(backgrounds) > 1:
        raise mistakes.LISTED_TWICE.at(backgrounds[1].span, name="background")
    return entries


def gate_form(body: tree.Drawn, scope: Scope, predicate: Predicate) -> Callable[[Atom, Env], Form]:
    name = body.call.name
    if predicate.type != TRUTH:
        raise mistakes.FORM_TYPE.at(body.span, form=name, want=TRUTH, name=predicate.name)
    entries = checked_entries(body, scope)
    if GATES[name].needs_background and not any(entry.is_background for entry in entries):
        raise mistakes.NEEDS_BACKGROUND.at(body.span, form=name)
    strengths = []
    for entry in entries:
        entry.allow(prevents=True)
        what = "the background" if entry.is_background else "a strength"
        strengths.append(expressions.checked(entry.entry.value, entry.scope, what, PROBABILITY))

    def ground(effect: Atom, env: Env) -> Form:
        listed = []
        for entry, strength in zip(entries, strengths, strict=True):
            for match in entry.matches(effect, env):
                value = strength.run(match.env)
                scope.unit.note_uses([value], match.env.guard)
                prevents = entry.entry.prevents
                listed.append(Entry(match.atoms, match.present, match.gate, value, prevents))
        return GATES[name].of(listed)

    return ground
