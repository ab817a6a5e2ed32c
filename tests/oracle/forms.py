"""Functional forms.

A body's `mechanism(atom, scope)` says how one ground atom behaves under one hypothesis: its
`value(trial, read)` takes noise from the trial and the values of causes from `read`.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from .prior import Finite
from .terms import Call, commas, where_text
from .urn import Table


@dataclass
class Form:
    head: Call
    body: Any

    @property
    def text(self):
        sign = "=" if isinstance(self.body, Deterministic) else "~"
        return f"form {self.head.text} {sign} {self.body.text}"

    def draw(self, hypothesis):
        hypothesis.forms.append(self)


def block(opening, lines):
    return "\n".join([f"{opening} {{", *(f"  {line}" for line in lines), "}"])


@dataclass
class Entry:
    literals: list  # of (atom, the value at which it acts)
    strength: Any
    prevents: bool = False
    where: Any = None

    def line(self, says_prevents):
        cause = " and ".join(f"{'not ' * (not sign)}{atom.text}" for atom, sign in self.literals)
        where = where_text(self.where)
        return f"{cause}{where}: {'prevents ' * says_prevents}{self.strength.text}"

    def strengths(self, effect, scope):
        """{set of ground literals: strength}, from the first binding that gives each set."""
        variables = {k: v for atom, _ in self.literals for k, v in atom.variables.items()}
        found = {}
        for inner in scope.bindings(variables):
            literals = tuple(sorted({(atom.ground(inner), sign) for atom, sign in self.literals}))
            linked = all(atom in scope.hypothesis.causes[effect] for atom, _ in literals)
            if linked and (not self.where or self.where.evaluate(inner)):
                found.setdefault(literals, self.strength.evaluate(inner))
        return found


@dataclass(eq=False)
class Attempt:
    """One ground cause, with a coin of its own. The background has no literals."""

    literals: tuple
    strength: Any
    prevents: bool = False

    def acts(self, trial, read):
        present = all(read(atom) == sign for atom, sign in self.literals)
        return present and trial.coin(self, self.strength)


class Attempts(NamedTuple):
    attempts: list

    def value(self, trial, read):
        def any_acts(prevents):
            return any(a.acts(trial, read) for a in self.attempts if a.prevents == prevents)

        return any_acts(prevents=False) and not any_acts(prevents=True)

    def produced(self, cause, value, trial, read):
        own = [a for a in self.attempts if a.literals == ((cause, True),) and not a.prevents]
        return value and any(attempt.acts(trial, read) for attempt in own)


@dataclass
class NoisyOr:
    background: Any
    entries: list
    name: str = "noisy_or"

    @property
    def text(self):
        lines = [f"background: {self.background.text}"] if self.background else []
        lines += [entry.line(entry.prevents and self.name == "noisy_or") for entry in self.entries]
        return block(self.name, lines)

    def mechanism(self, atom, scope):
        attempts = [Attempt((), self.background.evaluate(scope))] if self.background else []
        for entry in self.entries:
            prevents = entry.prevents or self.name == "noisy_and_not"
            for literals, strength in entry.strengths(atom, scope).items():
                attempts.append(Attempt(literals, strength, prevents))
        return Attempts(attempts)


class Inputs(dict):
    """The world as a form sees it: an atom with no edge is false, or 0."""

    def value(self, atom):
        return self.get(atom, False)


class InverseCdf(NamedTuple):
    atom: tuple
    scope: Any
    options: Any

    def value(self, trial, read):
        inputs = Inputs({cause: read(cause) for cause in self.scope.hypothesis.causes[self.atom]})
        row = tuple(inputs.values())
        return trial.invert(self.atom, row, lambda: self.options(self.scope._replace(world=inputs)))


@dataclass
class Drawn:
    distribution: Finite

    @property
    def text(self):
        return self.distribution.text

    def mechanism(self, atom, scope):
        return InverseCdf(atom, scope, self.distribution.options)


@dataclass
class Deterministic:
    expression: Any

    @property
    def text(self):
        return self.expression.text

    def mechanism(self, atom, scope):
        return InverseCdf(atom, scope, lambda inner: [(self.expression.evaluate(inner), 1.0)])


def table(causes, values, rows):
    """`rows` maps the causes' values to the chance of true, or to a list of chances."""

    def options(scope):
        seen = [cause.evaluate(scope) for cause in causes]
        (row,) = [row for key, row in rows.items() if [k.value for k in key] == seen]
        if isinstance(row, list):
            return [(v.value, p.evaluate(scope)) for v, p in zip(values, row, strict=True)]
        return [(False, 1 - row.evaluate(scope)), (True, row.evaluate(scope))]

    lines = [
        f"{commas(key)}: {f'[{commas(row)}]' if isinstance(row, list) else row.text}"
        for key, row in rows.items()
    ]
    return Drawn(Finite(block(f"table({commas(causes)})", lines), options))


class FromUrn(NamedTuple):
    table: Table
    causes: list

    def value(self, trial, read):
        return trial.draw_from(self.table, tuple(read(cause) for cause in self.causes))


@dataclass
class Generic:
    predicates: dict  # by name
    count: float | None = None
    ess: float | None = None

    @property
    def text(self):
        if self.ess:
            return f"generic(ess: {self.ess})"
        return f"generic({self.count})" if self.count else "generic"

    def mechanism(self, atom, scope):
        causes = scope.hypothesis.causes[atom]
        cells = math.prod(len(self.predicates[name].values) for name, _ in [atom, *causes])
        values = tuple(value.value for value in self.predicates[atom[0]].values)
        count = self.ess / cells if self.ess else self.count or 1
        return FromUrn(Table(atom, values, count), causes)


@dataclass
class IfForm:
    test: Any
    then: Any
    otherwise: Any

    @property
    def text(self):
        then, otherwise = (
            f"= ({body.text})" if isinstance(body, Deterministic) else body.text
            for body in (self.then, self.otherwise)
        )
        return f"if {self.test.text} then {then} else {otherwise}"

    def mechanism(self, atom, scope):
        return (self.then if self.test.evaluate(scope) else self.otherwise).mechanism(atom, scope)
