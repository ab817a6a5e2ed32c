"""Expressions. Each has a `text`, a precedence `level` and `evaluate(scope)`.

A ground atom or param is a pair (name, entities). A named value is its place in the declaration.
"""

import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

IF, OR, AND, NOT, COMPARISON, SUM, PRODUCT, POWER, CALL = range(9)


class Scope(NamedTuple):
    hypothesis: Any
    bound: dict
    world: Any = None

    def members(self, type_name):
        """Of a type, or of a range such as "1..3"."""
        first, is_range, last = type_name.partition("..")
        return range(int(first), int(last) + 1) if is_range else self.hypothesis.members[type_name]

    def bindings(self, variables):
        """One scope for each binding of the unbound {variable: type}, the first one slowest."""
        free = [name for name in variables if name not in self.bound]
        for entities in itertools.product(*(self.members(variables[name]) for name in free)):
            bound = self.bound | dict(zip(free, entities, strict=True))
            yield Scope(self.hypothesis, bound, self.world)


class Term(NamedTuple):
    text: str
    evaluate: Callable
    level: int = CALL
    literal: tuple | None = None  # (atom, value), if it says no more than that


class Constant(NamedTuple):
    text: str
    value: Any
    level: int = CALL

    def evaluate(self, scope):
        return self.value


FALSE, TRUE = Constant("false", False), Constant("true", True)
BOOLEAN = (FALSE, TRUE)


def number(value):
    return Constant(str(value), value)


def named_values(*names):
    return tuple(Constant(name, place) for place, name in enumerate(names))


def entity(name):
    """An entity, or a variable that stands for one."""
    return Term(name, lambda scope: scope.bound.get(name, name))


def commas(terms):
    return ", ".join(term.text for term in terms)


def point(x, y):
    text = f"[{x.text}, {y.text}]"
    if isinstance(x, Constant) and isinstance(y, Constant):
        return Constant(text, (x.value, y.value))
    return Term(text, lambda scope: (x.evaluate(scope), y.evaluate(scope)))


def where_text(test):
    return f" where {test.text}" if test else ""


def ranges_text(variables, where=None):
    ranges = ", ".join(f"{variable} in {type_name}" for variable, type_name in variables.items())
    return f"for {ranges}{where_text(where)}"


def tight(term, level):
    return term.text if term.level >= level else f"({term.text})"


@dataclass(frozen=True)
class Symbol:
    """A param's or predicate's name, with the types of its arguments."""

    name: str
    types: tuple = ()

    def __call__(self, *arguments):
        return Call(self, arguments)

    @property
    def signature(self):
        return f"{self.name}({', '.join(self.types)})" if self.types else self.name

    def look_up(self, ground, scope):
        return scope.hypothesis.params[ground]


@dataclass(frozen=True)
class Predicate(Symbol):
    values: tuple = BOOLEAN
    given: bool = False
    kind: str = "listed"  # or "count", "time", "real" or "point", with some typical `values`

    @property
    def has_density(self):
        return self.kind in ("real", "point") and not self.given

    @property
    def resolution(self):
        return self.values[1].value if self.kind == "time" else None

    @property
    def text(self):
        values = " | ".join(v.text for v in self.values) if self.kind == "listed" else self.kind
        values += f"({self.values[1].text})" * (self.kind == "time")
        suffix = "" if self.values == BOOLEAN else f": {values}"
        return f"{'given ' * self.given}predicate {self.signature}{suffix}"

    def look_up(self, ground, scope):
        value = scope.world.value(ground)
        return math.inf if value is False and self.kind == "time" else value


@dataclass(frozen=True)
class Call:
    """An atom or a param. An argument is an entity, a capitalised variable or another Call."""

    symbol: Symbol
    arguments: tuple
    level = CALL
    literal = None

    @property
    def text(self):
        texts = [a if isinstance(a, str) else a.text for a in self.arguments]
        return f"{self.symbol.name}({', '.join(texts)})" if texts else self.symbol.name

    @property
    def variables(self):
        found = {}
        for argument, type_name in zip(self.arguments, self.symbol.types, strict=True):
            if isinstance(argument, Call):
                found |= argument.variables
            elif argument[0].isupper():
                found[argument] = type_name
        return found

    def substitute(self, replacements):
        return self.symbol(*(replacements.get(a, a) for a in self.arguments))

    def ground(self, scope):
        entities = [
            scope.bound.get(a, a) if isinstance(a, str) else a.evaluate(scope)
            for a in self.arguments
        ]
        return self.symbol.name, tuple(entities)

    def evaluate(self, scope):
        return self.symbol.look_up(self.ground(scope), scope)


ARITHMETIC = {
    "+": (operator.add, SUM),
    "-": (operator.sub, SUM),
    "*": (operator.mul, PRODUCT),
    "/": (operator.truediv, PRODUCT),
    "^": (operator.pow, POWER),
}
COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
FUNCTIONS = {
    "abs": abs,
    "exp": np.exp,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "min": min,
    "max": max,
    "log": np.log,
    "sqrt": np.sqrt,
    "distance": math.dist,
}
AGGREGATES = {"any": any, "all": all, "count": sum, "sum": sum, "product": math.prod}


def arithmetic(left, sign, right):
    apply, level = ARITHMETIC[sign]
    text = f"{tight(left, CALL if sign == '^' else level)} {sign} {tight(right, level + 1)}"
    return Term(text, lambda scope: apply(left.evaluate(scope), right.evaluate(scope)), level)


def compare(left, sign, right):
    def evaluate(scope):
        result = COMPARISONS[sign](left.evaluate(scope), right.evaluate(scope))
        if isinstance(result, np.ndarray):
            assert result.all() == result.any(), "a continuous param must be cut at its threshold"
            return bool(result.all())
        return bool(result)

    return Term(f"{tight(left, SUM)} {sign} {tight(right, SUM)}", evaluate, COMPARISON)


def function(name, *arguments):
    def evaluate(scope):
        values = [argument.evaluate(scope) for argument in arguments]
        return AGGREGATES[name](values) if name in AGGREGATES else FUNCTIONS[name](*values)

    return Term(f"{name}({commas(arguments)})", evaluate)


def aggregate(name, body, variables, where=None):
    """Aggregate over {variable: type}; with no variables, the body itself."""
    if not variables:
        return body

    def evaluate(scope):
        kept = [inner for inner in scope.bindings(variables) if not where or where.evaluate(inner)]
        return AGGREGATES[name](body.evaluate(inner) for inner in kept)

    return Term(f"{name}({body.text} {ranges_text(variables, where)})", evaluate)


def minus(term):
    return Term(f"-{tight(term, POWER)}", lambda scope: -1 * term.evaluate(scope), PRODUCT)


def negation(term):
    return Term(f"not {tight(term, NOT)}", lambda scope: not term.evaluate(scope), NOT)


def both(left, right):
    text = f"{tight(left, AND)} and {tight(right, AND)}"
    return Term(text, lambda scope: left.evaluate(scope) and right.evaluate(scope), AND)


def either(left, right):
    text = f"{tight(left, OR)} or {tight(right, OR)}"
    return Term(text, lambda scope: left.evaluate(scope) or right.evaluate(scope), OR)


def conditional(test, then, otherwise):
    text = f"if {tight(test, OR)} then {tight(then, OR)} else {otherwise.text}"
    return Term(text, lambda s: (then if test.evaluate(s) else otherwise).evaluate(s), IF)


def is_a(name, subtype, negated=False):
    def evaluate(scope):
        return (scope.bound.get(name, name) in scope.hypothesis.members[subtype]) != negated

    return Term(f"{name} is {'not ' * negated}{subtype}", evaluate, COMPARISON)


def population(type_name):
    return Term(f"count({type_name})", lambda scope: len(scope.hypothesis.members[type_name]))


def edge(cause, effect):
    def evaluate(scope):
        return cause.ground(scope) in scope.hypothesis.causes[effect.ground(scope)]

    return Term(f"{cause.text} -> {effect.text}", evaluate, COMPARISON)


def produced(cause, effect):
    def evaluate(scope):
        return scope.world.produced(cause.ground(scope), effect.ground(scope))

    return Term(f"produced({cause.text} -> {effect.text})", evaluate)


def has_value(atom, value):
    if value is TRUE:
        return Term(atom.text, atom.evaluate, CALL, (atom, value))
    term = negation(atom) if value is FALSE else compare(atom, "=", value)
    return term._replace(literal=(atom, value))


def assigned(assignments, scope):
    """The {ground atom: value} that a list of (atom, term) stands for."""
    return {atom.ground(scope): value.evaluate(scope) for atom, value in assignments}


def counterfactual(term, assignments):
    def evaluate(scope):
        world = scope.world.setting(assigned(assignments, scope))
        return term.evaluate(scope._replace(world=world))

    changes = commas(has_value(atom, value) for atom, value in assignments)
    return Term(f"{tight(term, CALL)}[{changes}]", evaluate)
