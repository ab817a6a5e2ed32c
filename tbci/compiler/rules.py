"""Rules: which edges may exist, and the coins that decide them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tbci import mistakes
from tbci.compiler import expressions, names, reading
from tbci.compiler.ontology import Kind, Predicate, quoted
from tbci.compiler.scope import TRUTH, Code, Env, Scope
from tbci.diagnostics import Errors, Span
from tbci.model import ops
from tbci.model.atoms import Atom
from tbci.model.distributions import PROBABILITY, coin
from tbci.model.terms import Expr, Term, every_value
from tbci.syntax import tree

if TYPE_CHECKING:
    from tbci.compiler.compilation import Compilation


class Maker(NamedTuple):
    """One way for an edge to come about."""

    rule: tree.Rule
    applies: Expr
    chance: Expr
    bindings: dict[str, float]


class _Checked(NamedTuple):
    rule: tree.Rule
    kinds: dict[str, Kind]
    causes: Callable[[Env], list[tuple[Atom, Expr]]]
    effects: Callable[[Env], list[tuple[Atom, Expr]]]
    where: Code | None
    probability: Code | None


class Rules:
    """The rules for a predicate are ground when its edges are first needed."""

    def __init__(self, unit: Compilation, rules: Sequence[tree.Rule]) -> None:
        self._unit = unit
        self._by_effect: dict[str, list[tree.Rule]] = {}
        for rule in rules:
            self._by_effect.setdefault(rule.effect.name, []).append(rule)
        self._checked: dict[Span, _Checked] = {}
        self._finished: dict[Predicate, bool] = {}
        self.makers: dict[tuple[Atom, Atom], list[Maker]] = {}
        """By cause and effect."""

    def check_all(self, errors: Errors) -> None:
        for rules in self._by_effect.values():
            for rule in rules:
                with errors:
                    self._check(rule)

    def check_linked(self, cause: tree.Call, effect: tree.Call) -> None:
        for rule in self._by_effect.get(effect.name, ()):
            if _may_match(rule.cause, cause) and _may_match(rule.effect, effect):
                return
        raise mistakes.UNLINKED.at(cause.span, cause=cause.span.text, effect=effect.span.text)

    def ground_into(self, predicate: Predicate, span: Span) -> None:
        if predicate not in self._finished:
            self._finished[predicate] = False
            try:
                self._ground(
                    [self._check(rule) for rule in self._by_effect.get(predicate.name, ())]
                )
            finally:
                self._finished[predicate] = True
        if not self._finished[predicate]:
            raise mistakes.CIRCULAR.at(span, name=f"an edge into {predicate.name}")

    def spell(self, part: tree.Node, maker: Maker) -> str:
        """Part of a rule, with the entities of one binding in place of its variables."""
        kinds, changes = self._checked[maker.rule.span].kinds, {}
        for at in tree.mentions(part, kinds):
            labels = self._unit.entities.names(kinds[at.text])
            changes[at] = quoted(labels[int(maker.bindings[at.text])])
        return tree.rewritten(part.span, changes)

    def _check(self, rule: tree.Rule) -> _Checked:
        if rule.span in self._checked:
            return self._checked[rule.span]
        scope = Scope(self._unit, "a rule", {}, capitals_are_variables=True)
        kinds = names.free_variables([rule.cause, rule.effect, rule.where, rule.probability], scope)
        scope = scope.declaring({name: kind.type for name, kind in kinds.items()})
        causes, effects = _possible_atoms(rule.cause, scope), _possible_atoms(rule.effect, scope)
        if self._unit.ontology.predicates[rule.effect.name].given:
            raise mistakes.GIVEN_HAS_NO_CAUSES.at(rule.effect.span, name=rule.effect.name)
        where = rule.where and expressions.expect(rule.where, scope, TRUTH)
        chance = rule.probability and expressions.checked(
            rule.probability, scope, "a rule's probability", PROBABILITY
        )
        per = {variable.name for variable in rule.per}
        for call in (*rule.per, *tree.nodes_in(rule.probability if per else None, tree.Call)):
            if (call.name in kinds) != (call.name in per):
                raise mistakes.BAD_PER.at(call.span, name=call.name)
        checked = self._checked[rule.span] = _Checked(rule, kinds, causes, effects, where, chance)
        return checked

    def _ground(self, rules: list[_Checked]) -> None:
        ways: dict[tuple[Atom, Atom], list[Expr]] = {}
        for checked in rules:
            for cause, effect, maker, toss in self._links(checked):
                makers = self.makers.setdefault((cause, effect), [])
                self._warn_of_overlap(maker, makers, f"{cause.name} -> {effect.name}")
                makers.append(maker)
                ways.setdefault((cause, effect), []).append(ops.and_(maker.applies, toss))
        for (cause, effect), terms in ways.items():
            effect.causes[cause] = ops.or_(*terms)

    def _links(self, checked: _Checked) -> Iterator[tuple[Atom, Atom, Maker, Expr]]:
        rule, coins = checked.rule, dict[tuple[float, ...], tuple[Expr, Expr]]()
        per = [variable.name for variable in rule.per] or list(checked.kinds)
        for bindings, applies in self._unit.entities.bindings(checked.kinds, rule.span):
            env = Env(bindings)
            if checked.where and (applies := ops.and_(applies, checked.where.run(env))) == 0:
                continue
            key = tuple([bindings[name] for name in per])
            for cause, is_cause in checked.causes(env):
                for effect, is_effect in checked.effects(env):
                    if cause is effect:
                        continue
                    if key not in coins:
                        guarded = Env(bindings, guard=applies)
                        chance = checked.probability.run(guarded) if checked.probability else 1.0
                        coins[key] = chance, coin(chance).draw(f"{cause.name} -> {effect.name}")
                    chance, toss = coins[key]
                    if toss != 0:
                        maker = Maker(
                            rule, ops.and_(applies, is_cause, is_effect), chance, bindings
                        )
                        yield cause, effect, maker, toss

    def _warn_of_overlap(self, new: Maker, makers: list[Maker], edge: str) -> None:
        for old in makers:
            if old.rule is not new.rule and old.rule.probability and new.rule.probability:
                both = every_value(ops.and_(old.applies, new.applies))
                if both is None or both.any():
                    place = old.rule.span.place
                    self._unit.warn(
                        mistakes.RULES_OVERLAP.about(new.rule.span, edge=edge, place=place)
                    )


def _may_match(first: tree.Call, second: tree.Call) -> bool:
    """Whether two atoms with variables could be the same atom."""

    def entity(node: tree.Node) -> str | None:
        return None if names.is_variable(node) else tree.label(node)

    pairs = zip(map(entity, first.args), map(entity, second.args), strict=False)
    return first.name == second.name and all(None in pair or pair[0] == pair[1] for pair in pairs)


def _possible_atoms(call: tree.Call, scope: Scope) -> Callable[[Env], list[tuple[Atom, Expr]]]:
    """The atoms that a node may name, each with whether it does."""
    predicate, _ = reading.predicate_of(call, scope)
    args, entities = expressions.arguments(call, predicate.kinds, scope), scope.unit.entities

    def run(env: Env) -> list[tuple[Atom, Expr]]:
        atoms, values = entities.atoms(predicate), args(env)
        if not any(isinstance(value, Term) for value in values):
            return [(atoms[tuple(map(int, values))], 1.0)]  # type: ignore[arg-type]
        fits = [ops.and_(*map(ops.equal, values, map(float, index))) for index in atoms]
        return [(atom, fit) for atom, fit in zip(atoms.values(), fits, strict=True) if fit != 0]

    return run
