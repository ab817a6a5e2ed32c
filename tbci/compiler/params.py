"""Params: their definitions, their priors, and the `set` statements that replace them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from tbci import mistakes
from tbci.compiler import expressions, laws
from tbci.compiler.entities import Index
from tbci.compiler.ontology import Kind
from tbci.compiler.scope import NUMBER, POINT, Code, Env, Scope, Type, known
from tbci.diagnostics import Errors, Span, nearest
from tbci.model.distributions import POSITIVE
from tbci.model.partitions import Partition, restaurant
from tbci.model.planar import draw_point
from tbci.syntax import tree

if TYPE_CHECKING:
    from tbci.compiler.compilation import Compilation


class _Checked(NamedTuple):
    type: Type
    definition: Code | None
    """For a prior, the code gives a distribution."""
    settings: dict[Index | None, Code]
    """By the entities that each is for, or None for all."""


class Params:
    """Each param is checked, and each of its values ground, when it is first needed."""

    def __init__(self, unit: Compilation, settings: Sequence[tree.Set]) -> None:
        self._unit = unit
        self._settings: dict[str, list[tree.Set]] = {}
        for setting in settings:
            self._settings.setdefault(setting.target.name, []).append(setting)
        self._checked: dict[str, _Checked | None] = {}
        self._values: dict[tuple[str, Index], Any] = {}
        self._partitions: dict[Kind, Partition] = {}
        self._in_chain = False
        self._seats: dict[str, dict[Index, int]] = {}

    def check_all(self, errors: Errors) -> None:
        params = self._unit.ontology.params
        for name, (setting, *_) in self._settings.items():
            with errors:
                if name not in params:
                    hint = nearest(name, params, f"declare it with `param {name}`")
                    raise mistakes.UNKNOWN_PARAM.at(setting.target.name_span, name=name, hint=hint)
        for name, param in params.items():
            with errors:
                self.type(name, param.span)

    def type(self, name: str, span: Span) -> Type:
        if name not in self._checked:
            self._checked[name] = None
            try:
                with self._link(param := self._unit.ontology.params[name]):
                    checked = self._check(param)
            finally:
                del self._checked[name]
            self._checked[name] = checked
        if (found := self._checked[name]) is None:
            raise mistakes.CIRCULAR.at(span, name=name)
        return found.type

    def value(self, name: str, index: Index) -> Any:
        if (name, index) not in self._values:
            param = self._unit.ontology.params[name]
            with self._link(param):
                self._values[name, index] = self._ground(param, index)
        return self._values[name, index]

    def partition(self, kind: Kind) -> Partition:
        """How the one `crp` param of an unbounded hidden type shares its entities out."""
        if kind not in self._partitions:
            ontology = self._unit.ontology
            pickers = [p for p in ontology.params.values() if self._crp_kind(p) is kind]
            if len(pickers) != 1:
                span = pickers[1].span if pickers else kind.span
                raise mistakes.ONE_CRP.at(span, name=kind.name, count=len(pickers))
            param, kinds = pickers[0], ontology.index_kinds(pickers[0])
            if any(k.root.hidden or any(p.chances for p in [*k.lineage()][1:]) for k in kinds):
                raise mistakes.CRP_INDEX.at(param.span)
            assert isinstance(param.value, tree.Call)
            scope = Scope(self._unit, "the concentration of `crp`", {})
            concentration = expressions.checked(param.value.args[1], scope, scope.place, POSITIVE)
            indices = self._unit.entities.indices(kinds, param.span)
            seats = self._seats[param.name] = {index: n for n, index in enumerate(indices)}
            self._unit.entities.spend(len(seats) ** 2 // 2, param.span)  # its terms are quadratic
            self._partitions[kind] = restaurant(param.name, len(seats), concentration.run(Env({})))
        return self._partitions[kind]

    @contextmanager
    def _link(self, param: tree.Param) -> Iterator[None]:
        """Blames a chain of definitions that outgrows Python's stack on its first param."""
        is_first, self._in_chain = not self._in_chain, True
        try:
            yield
        except RecursionError:
            if is_first:
                raise mistakes.LONG_CHAIN.at(param.span) from None
            raise
        finally:
            self._in_chain = not is_first

    def _crp_kind(self, param: tree.Param) -> Kind | None:
        if not (param.random and tree.is_call(param.value, "crp")):
            return None
        expressions.check_arity(param.value, ["a hidden type", "a concentration"])
        kind = self._unit.ontology.kind(param.value.args[0])
        if not kind.hidden or kind.hidden.number:
            raise mistakes.CRP_TYPE.at(param.value.args[0].span, name=kind.name)
        return kind

    def _check(self, param: tree.Param) -> _Checked:
        kinds = self._unit.ontology.index_kinds(param)
        named = {
            index.variable: kind.type for index, kind in zip(param.indices, kinds, strict=True)
        }
        scope = Scope(self._unit, "a param", named)
        settings = self._settings.get(param.name, [])
        definition = None
        if picked := self._crp_kind(param):
            type_ = picked.type
        elif param.value is None:
            type_ = self._type_of_settings(settings)
        else:
            check = laws.law if param.random else expressions.expression
            definition = check(param.value, scope, None)
            type_ = definition.type
        return _Checked(type_, definition, self._check_settings(settings, kinds, type_))

    def _type_of_settings(self, settings: list[tree.Set]) -> Type:
        """A known property has the type of the values that are supplied for it."""
        scope = Scope(self._unit, "a `set`", {}, cells=True)
        values = [setting.value for setting in settings]
        return expressions.type_of_values(values, scope) if values else NUMBER

    def _check_settings(
        self, settings: list[tree.Set], kinds: list[Kind], type_: Type
    ) -> dict[Index | None, Code]:
        scope = Scope(self._unit, "a `set`", {}, cells=True)
        codes: dict[Index | None, Code] = {}
        setters: dict[tuple[Index | None, int], tree.Set] = {}
        for setting in settings:
            index = None
            if setting.target.args:
                args = expressions.arguments(setting.target, kinds, scope)(self._unit.env)
                index = tuple(int(known(arg, setting.span, "the entity")) for arg in args)
            layer = self._unit.layers[setting.span]
            earlier = setters.setdefault((index, layer), setting)
            if earlier.value.span.text != setting.value.span.text:
                name = setting.target.span.text
                raise mistakes.SET_TWICE.at(setting.span, name=name, place=earlier.span.place)
            if index is None:  # it replaces earlier layers' values, but not this layer's own
                codes = {key: code for key, code in codes.items() if (key, layer) in setters}
            codes[index] = expressions.expect(setting.value, scope, type_)
        return codes

    def _ground(self, param: tree.Param, index: Index) -> Any:
        checked = self._checked[param.name]
        assert checked
        if setting := checked.settings.get(index) or checked.settings.get(None):
            return setting.run(self._unit.env)
        if picked := self._crp_kind(param):
            return self.partition(picked).tables[self._seats[param.name][index]]
        kinds = self._unit.ontology.index_kinds(param)
        name = self._unit.entities.spell(param.name, kinds, index)
        if checked.definition is None:
            raise mistakes.NOT_SET.at(param.span, name=name)
        env = Env({i.variable: float(e) for i, e in zip(param.indices, index, strict=True)})
        value = checked.definition.run(env)
        if not param.random:
            return value
        return draw_point(value, name) if checked.type == POINT else value.draw(name)
