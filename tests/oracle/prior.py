"""Statements about the hypothesis. Each has a `text`, and `draw(hypothesis)` fills in its part."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .runs import Unsuitable
from .terms import Call, Scope, commas, number, where_text

# Exact for polynomials up to degree 39, and the few trials of a case seldom make one of half that.
GAUSS_NODES, GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(20)
MOST_AXES = 3


class Hypothesis:
    """Drawn by running the statements in order, so each must follow those that it uses."""

    def __init__(self, statements, settings, run):
        self.run = run
        self.members = defaultdict(list)  # type or subtype: entities
        self.params = {}
        self.causes = defaultdict(list)  # ground atom: ground atoms
        self.forms = []
        self.mechanisms = {}
        self.axes = 0
        self.scope = Scope(self, {})
        self.settings = {param.ground(self.scope): value.value for param, value in settings}
        for statement in statements:
            statement.draw(self)

    def weigh(self, factor):
        self.run.weight = self.run.weight * factor

    def mechanism(self, atom):
        """How a ground atom gets its value; None if it is given."""
        if atom not in self.mechanisms:
            matches = [
                form.body.mechanism(atom, scope)
                for form in self.forms
                for scope in self.scope.bindings(form.head.variables)
                if form.head.ground(scope) == atom
            ]
            (self.mechanisms[atom],) = matches or [None]
        return self.mechanisms[atom]


class Statement(NamedTuple):
    text: str
    draw: Callable = lambda hypothesis: None


class Finite(NamedTuple):
    """A distribution whose `options(scope)` lists (value, probability), in declared order."""

    text: str
    options: Callable

    def sample(self, scope):
        return scope.hypothesis.run.choose(self.options(scope))


def bernoulli(chance):
    def options(scope):
        p = chance.evaluate(scope)
        return [(False, 1 - p), (True, p)]

    return Finite(f"bernoulli({chance.text})", options)


def binomial(n, chance):
    def options(scope):
        p = chance.evaluate(scope)
        return [(k, math.comb(n, k) * p**k * (1 - p) ** (n - k)) for k in range(n + 1)]

    return Finite(f"binomial({n}, {chance.text})", options)


def choice(values, weights=None):
    text = commas(values)
    if weights:
        text = ", ".join(f"{v.text}: {w.text}" for v, w in zip(values, weights, strict=True))

    def options(scope):
        masses = [weight.evaluate(scope) for weight in weights or [number(1)] * len(values)]
        return [(v.value, mass / sum(masses)) for v, mass in zip(values, masses, strict=True)]

    return Finite(f"choice({text})", options)


def one_of(type_name):
    """One of a type's entities, or of a range's whole numbers."""

    def options(scope):
        members = scope.members(type_name)
        return [(member, 1 / len(members)) for member in members]

    return Finite(f"choice(Each for Each in {type_name})", options)


def gauss_nodes(hypothesis, low, high, cuts):
    """Choose a piece of [low, high]; return its nodes, along a new axis, with their weights."""
    if hypothesis.axes == MOST_AXES:
        raise Unsuitable("too many continuous params")
    shape = (-1,) + (1,) * hypothesis.axes
    hypothesis.axes += 1
    pieces = itertools.pairwise([low, *cuts, high])
    start, end = hypothesis.run.choose([(piece, 1) for piece in pieces])
    half = (end - start) / 2
    return start + half * (GAUSS_NODES.reshape(shape) + 1), half * GAUSS_WEIGHTS.reshape(shape)


class Prior(NamedTuple):
    text: str
    sample: Callable


def uniform(low, high, cuts=()):
    def sample(scope):
        start, end = low.evaluate(scope), high.evaluate(scope)
        x, dx = gauss_nodes(scope.hypothesis, start, end, cuts)
        scope.hypothesis.weigh(dx / (end - start))
        return x

    return Prior(f"uniform({low.text}, {high.text})", sample)


def beta(first, second, cuts=()):
    def sample(scope):
        a, b = first.evaluate(scope), second.evaluate(scope)
        x, dx = gauss_nodes(scope.hypothesis, 0, 1, cuts)
        scale = math.gamma(a + b) / math.gamma(a) / math.gamma(b)
        scope.hypothesis.weigh(scale * x ** (a - 1) * (1 - x) ** (b - 1) * dx)
        return x

    return Prior(f"beta({first.text}, {second.text})", sample)


def crp(hidden, concentration):
    def sample(scope):
        hypothesis, s = scope.hypothesis, concentration.evaluate(scope)
        tables = hypothesis.members[hidden]
        seated = Counter(
            v for v in hypothesis.params.values() if isinstance(v, str) and v in tables
        )
        masses = {**seated, f"{hidden}#{len(tables)}": s}
        table = hypothesis.run.choose([(t, m / (seated.total() + s)) for t, m in masses.items()])
        if table not in tables:
            tables.append(table)
        return table

    return Prior(f"crp({hidden}, {concentration.text})", sample)


def param(head, prior=None, value=None, named_indices=False):
    """A param with a prior, with a value, or with neither if `set` supplies it."""

    def draw(hypothesis):
        for scope in hypothesis.scope.bindings(head.variables):
            ground = head.ground(scope)
            if ground in hypothesis.settings:
                hypothesis.params[ground] = hypothesis.settings[ground]
            else:
                hypothesis.params[ground] = prior.sample(scope) if prior else value.evaluate(scope)

    left = head.symbol.signature
    if named_indices and head.variables:
        indices = ", ".join(f"{name} in {type_name}" for name, type_name in head.variables.items())
        left = f"{head.symbol.name}({indices})"
    right = f" ~ {prior.text}" if prior else f" = {value.text}" if value else ""
    return Statement(f"param {left}{right}", draw)


def entities(names, type_name, declared_subtype=None):
    def draw(hypothesis):
        hypothesis.members[type_name] += names
        if declared_subtype:
            hypothesis.members[declared_subtype] += names

    return Statement(f"entities {declared_subtype or type_name}: {', '.join(names)}", draw)


def entities_of_random_subtype(names, type_name, subtype):
    """Two statements: one that names the entities, and one to run once subtypes are drawn."""

    def check(hypothesis):
        hypothesis.weigh(all(name in hypothesis.members[subtype] for name in names))

    naming = entities(names, type_name)._replace(text=f"entities {subtype}: {', '.join(names)}")
    return naming, Statement("", check)


def random_subtypes(parent, chances, last, states_last=False):
    def draw(hypothesis):
        options = [(name, chance.evaluate(hypothesis.scope)) for name, chance in chances.items()]
        options.append((last, 1 - sum(chance for _, chance in options)))
        for member in hypothesis.members[parent]:
            hypothesis.members[hypothesis.run.choose(options)].append(member)

    listed = "".join(f"{name}({chance.text}) | " for name, chance in chances.items())
    rest = f"({1 - sum(chance.value for chance in chances.values()):g})" if states_last else ""
    return Statement(f"type {parent} = {listed}{last}{rest}", draw)


def hidden_type(name, count):
    def draw(hypothesis):
        hypothesis.members[name] = [f"{name}#{i}" for i in range(count.sample(hypothesis.scope))]

    return Statement(f"hidden type {name} ~ {count.text}", draw)


@dataclass
class Rule:
    cause: Call
    effect: Call
    where: Any = None
    chance: Any = None
    per: tuple = ()

    @property
    def text(self):
        text = f"rule {self.cause.text} -> {self.effect.text}"
        text += where_text(self.where)
        text += f" with probability {self.chance.text}" if self.chance else ""
        return text + (f" per {', '.join(self.per)}" if self.per else "")

    def draw(self, hypothesis):
        variables = self.cause.variables | self.effect.variables
        coins = {}
        for scope in hypothesis.scope.bindings(variables):
            cause, effect = self.cause.ground(scope), self.effect.ground(scope)
            if cause == effect or (self.where and not self.where.evaluate(scope)):
                continue
            coin = tuple(scope.bound[name] for name in self.per or variables)
            if coin not in coins:
                coins[coin] = not self.chance or hypothesis.run.toss(self.chance.evaluate(scope))
            if coins[coin] and cause not in hypothesis.causes[effect]:
                hypothesis.causes[effect].append(cause)


def require(proposition):
    return Statement(
        f"require {proposition.text}", lambda h: h.weigh(proposition.evaluate(h.scope))
    )


def prefer(weight):
    return Statement(f"prefer {weight.text}", lambda h: h.weigh(weight.evaluate(h.scope)))


def is_acyclic(causes):
    def leads_back(atom, path):
        return atom in path or any(leads_back(c, (*path, atom)) for c in causes.get(atom, ()))

    return not any(leads_back(atom, ()) for atom in causes)


REQUIRE_ACYCLIC = Statement("require acyclic", lambda h: h.weigh(is_acyclic(h.causes)))
