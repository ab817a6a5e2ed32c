"""A theory under construction, which makes up types, params and conditions on request."""

import itertools
import math

from . import prior, terms
from .densities import POINTS
from .terms import (
    BOOLEAN,
    Predicate,
    Symbol,
    arithmetic,
    compare,
    conditional,
    entity,
    function,
    number,
)

CHANCES = (0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 0.75, 0.8, 0.9)
THRESHOLDS = (0.35, 0.6)
SIGNS = terms.named_values("raises", "lowers", "spares")
TYPICAL_HIDDEN_COUNT = 2


class Draft:
    def __init__(self, rng, hypotheses):
        self.rng = rng
        self.spare_hypotheses = hypotheses
        self.spare_axes = rng.choice([0, 0, 1, 2, 2, 3, 3])
        self.serial = itertools.count(1)
        self.statements = []
        self.settings = []
        self.entities = {}  # named type: entities
        self.subtypes = {}  # type: subtypes at any depth
        self.kinds = {}  # named type: a param that gives each of its entities a hidden one
        self.predicates = {}
        self.links = []  # of (cause, effect), with variables
        self.chances = []  # of (param, whether it may be continuous), to be shared
        self.switches = []  # propositions about params and subtypes
        self.facts = []  # propositions about the hypothesis
        self.numbers = []  # numbers about the hypothesis
        self.edge_counts = []
        self.settable = []  # of (ground param, constants)
        self.producers = []  # the links of which `produced` may be asked
        self.generic = set()  # predicates with a generic form
        self.kinked = set()  # predicates whose inverse CDF moves with a continuous param
        self.has_continuous = False
        self.ranges = {}  # ground continuous param: its bounds, or None if they are uncertain
        self.is_large = False  # so large that it can have only a few trials and queries

    def maybe(self, chance):
        return self.rng.random() < chance

    def pick(self, **weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def some(self, items, least, most):
        items = list(items)
        return self.rng.sample(items, min(len(items), self.rng.randint(least, most)))

    def add(self, *statements):
        self.statements += statements

    def fresh(self, stem):
        return f"{stem}{next(self.serial)}"

    def size(self, variables):
        return math.prod(
            len(self.entities[name]) if name in self.entities else TYPICAL_HIDDEN_COUNT
            for name in variables.values()
        )

    def afford(self, ways, axes=0):
        """Spend part of the room for hypotheses, if there is that much left."""
        if ways > self.spare_hypotheses or axes > self.spare_axes:
            return False
        self.spare_hypotheses /= ways
        self.spare_axes -= axes
        self.has_continuous |= axes > 0
        return True

    def instance(self, *calls):
        """The calls with entities for their variables, then the variables of hidden types."""
        variables = {k: v for call in calls for k, v in call.variables.items()}
        hidden = {k: v for k, v in variables.items() if v not in self.entities}
        while True:
            chosen = {
                k: self.rng.choice(self.entities[v])
                for k, v in variables.items()
                if k not in hidden
            }
            instances = [call.substitute(chosen) for call in calls]
            if len(set(instances)) == len(instances):
                return *instances, hidden

    def ground_calls(self, symbol):
        ranges = [self.entities.get(type_name, []) for type_name in symbol.types]
        return [symbol(*entities) for entities in itertools.product(*ranges)]

    def predicate(self, name, types=(), values=BOOLEAN, given=False, kind="listed"):
        predicate = self.predicates[name] = Predicate(name, tuple(types), values, given, kind)
        self.add(prior.Statement(predicate.text))
        return predicate

    def named_type(self, name, names, subtypes=None):
        """Declare a type and its entities; `subtypes` is five names, to use or not."""
        self.entities[name] = list(names)
        style = self.pick(plain=4, random=4, declared=1.5) if subtypes else "plain"
        if style == "declared" and len(names) > 1:
            first, second = self.subtypes[name] = list(subtypes[:2])
            self.add(prior.Statement(f"type {name} = {first} | {second}"))
            self.add(
                prior.entities(names[:1], name, first), prior.entities(names[1:], name, second)
            )
        elif style == "random" and self.afford(2 ** len(names)):
            self.random_subtypes(name, names, subtypes)
        else:
            self.add(prior.Statement(f"type {name}"), prior.entities(names, name))
            return
        if self.maybe(0.3) and self.afford(1.5 ** len(names)):
            self.add(prior.random_subtypes(subtypes[0], {subtypes[3]: self.chance()}, subtypes[4]))
            self.subtypes[name] += subtypes[3:]
            self.note_subtype(name, subtypes[3])

    def random_subtypes(self, name, names, subtypes):
        first, second, third = subtypes[:3]
        if self.maybe(0.2) and self.afford(1.5 ** len(names)):
            chances = {first: number(0.2), third: number(self.rng.choice([0.3, 0.5]))}
        else:
            chances = {first: self.chance()}
        self.subtypes[name] = [*chances, second]
        states_last = len(chances) > 1 and self.maybe(0.5)
        declaration = prior.random_subtypes(name, chances, second, states_last)
        if len(names) > 1 and self.maybe(0.2):
            subtype = self.rng.choice(self.subtypes[name])
            naming, check = prior.entities_of_random_subtype(names[:1], name, subtype)
            self.add(naming, prior.entities(names[1:], name), declaration, check)
        else:
            self.add(prior.entities(names, name), declaration)
        self.note_subtype(name, self.rng.choice(self.subtypes[name]))

    def note_subtype(self, type_name, subtype):
        self.note_switch(terms.is_a(self.entities[type_name][-1], subtype, self.maybe(0.2)))
        variable = self.fresh("V")
        counted = terms.aggregate("count", terms.is_a(variable, subtype), {variable: type_name})
        self.numbers.append(self.rng.choice([counted, terms.population(subtype)]))

    def note_switch(self, proposition):
        self.switches.append(proposition)
        self.facts.append(proposition)

    def param(self, stem, indices, values, **definition):
        """Declare a param over {variable: type}. `values` are what a `set` may give it."""
        symbol = Symbol(self.fresh(stem), tuple(indices.values()))
        self.add(prior.param(symbol(*indices), **definition))
        self.settable += [(call, values) for call in self.ground_calls(symbol) if values]
        return symbol(*indices)

    def note_param(self, param, test=None, numeric=True):
        """Make a param known to queries; `test` turns it into a proposition."""
        call, hidden = self.instance(param)
        # Fresh names, because the proposition may end up where the old ones are bound.
        renamed = {variable: self.fresh("V") for variable in hidden}
        call, hidden = call.substitute(renamed), {renamed[k]: v for k, v in hidden.items()}
        if numeric:
            self.numbers.append(terms.aggregate(self.pick(sum=3, product=1), call, hidden))
        if test:
            self.note_switch(terms.aggregate(self.pick(any=2, all=1), test(call), hidden))

    def literal_chance(self):
        return number(self.rng.choice([0, 1] if self.maybe(0.05) else CHANCES))

    def chance(self, variables=None, continuous=True):
        """An expression between 0 and 1, which may use {variable: type}."""
        variables = variables or {}
        style = self.pick(
            literal=4, param=8, shared=2, conditional=1.5, complement=0.7, product=0.5, formula=1.2
        )
        shared = [
            param
            for param, smooth in self.chances
            if (continuous or not smooth) and set(param.symbol.types) <= set(variables.values())
        ]
        if style == "shared" and shared:
            symbol = self.rng.choice(shared).symbol
            variable_of = {type_name: variable for variable, type_name in variables.items()}
            return symbol(*(variable_of[type_name] for type_name in symbol.types))
        if style == "conditional" and (test := self.condition(variables)):
            return conditional(test, self.chance(variables, continuous), self.literal_chance())
        if style == "complement":
            return arithmetic(number(1), "-", self.chance(variables, continuous))
        if style == "product":
            return arithmetic(self.chance(variables, continuous), "*", self.chance({}, continuous))
        if style == "param":
            return self.chance_param(dict(self.some(variables.items(), 0, 2)), continuous)
        if style == "formula":
            return self.formula_chance(variables)
        return self.literal_chance()

    def formula_chance(self, variables):
        """It has no continuous params, since it may have a kink."""
        style = self.pick(function=4, series=1.5, whole=1.5, distance=2)
        if style == "distance" and (distance := self.distance(variables)):
            return function("exp", terms.minus(distance))
        if style == "whole" and self.afford(3):
            whole = self.param("whole", {}, [number(1), number(4)], prior=prior.one_of("2..4"))
            self.note_param(whole, lambda call: compare(call, ">", number(2)))
            return arithmetic(number(1), "/", whole)
        inner = self.chance(variables, continuous=False)
        if style == "series":
            index = entity(self.fresh("K"))
            term = arithmetic(inner, "/", arithmetic(number(2), "^", index))
            where = compare(index, "!=", number(2)) if self.maybe(0.5) else None
            return terms.aggregate("sum", term, {index.text: "1..3"}, where)
        return self.rng.choice(
            [
                function("sqrt", inner),
                function("log", arithmetic(number(1), "+", inner)),
                function("abs", arithmetic(inner, "-", number(0.65))),
                function("max", inner, number(0.3)),
                function("product", inner, number(0.9), inner),
                function("exp", terms.minus(arithmetic(inner, "^", number(2)))),
            ]
        )

    def named(self, variables):
        return [(k, v) for k, v in variables.items() if len(self.entities.get(v, ())) > 1]

    def distance(self, variables):
        """From a named entity's known position to another's, or to a landmark."""
        if not (named := self.named(variables)):
            return None
        variable, type_name = self.rng.choice(named)
        position = self.param("position", {variable: type_name}, POINTS).symbol
        self.settings += [(call, self.rng.choice(POINTS)) for call in self.ground_calls(position)]
        others = [position(k) for k, v in named if v == type_name and k != variable]
        return function("distance", position(variable), self.rng.choice(others or POINTS))

    def chosen_entity(self, type_name):
        """A param that picks one of a named type's entities, or None if there's no room for it."""
        if not self.afford(len(self.entities[type_name])):
            return None
        chosen = self.param("chosen", {}, (), prior=prior.one_of(type_name))
        self.note_switch(compare(chosen, "=", entity(self.entities[type_name][0])))
        return chosen

    def chance_param(self, indices, continuous):
        by_kind = {k: self.kinds[v](k) for k, v in indices.items() if v in self.kinds}
        if by_kind and self.maybe(0.8):
            kinds = {self.fresh("K"): "Kind" for _ in by_kind}
            return self.chance_param(kinds, continuous).symbol(*by_kind.values())
        size = self.size(indices)
        values = [number(value) for value in (0, 0.25, 0.5, 0.9, 1)]
        smooth = continuous and self.maybe(0.7) and self.afford(1, axes=size)
        if smooth:
            param = self.continuous_param(indices, values)
        elif self.maybe(0.5) and self.afford(2**size):
            options = [number(value) for value in self.rng.sample((0, *CHANCES, 1), 2)]
            param = self.param("w", indices, values, prior=self.choice(options))
            self.note_param(param, lambda call: compare(call, "=", options[0]))
        elif indices and set(indices.values()) <= set(self.entities) and self.maybe(0.5):
            param = self.param("known", indices, values)
            self.settings += [(c, self.literal_chance()) for c in self.ground_calls(param.symbol)]
        else:
            value = self.chance(indices, False) if self.maybe(0.3) else self.literal_chance()
            if value.text == "0.3":
                value = arithmetic(number(1), "/", number(3))
            param = self.param("w", indices, values, value=value, named_indices=True)
        self.chances.append((param, smooth))
        return param

    def choice(self, values):
        weights = [number(self.rng.choice([0.3, 0.7, 1, 2])) for _ in values]
        return prior.choice(values, weights if self.maybe(0.7) else None)

    def continuous_param(self, indices, values):
        style = self.pick(uniform=4, beta=3, bounded=1, shaped=1.5)
        cuts = ()
        if style != "bounded" and self.maybe(0.3) and self.afford(2 ** self.size(indices)):
            cuts = (self.rng.choice(THRESHOLDS),)
        shapes = [number(self.rng.randint(1, 3)) for _ in range(2)]
        span = (0, 1)
        if style == "bounded":
            distribution, span = prior.uniform(number(0), self.upper_bound()), None
        elif style == "uniform":
            low, high = span = self.rng.choice([(0, 1), (0, 1), (0.2, 0.9)])
            distribution = prior.uniform(number(low), number(high), cuts)
        else:
            if style == "shaped" and (test := self.condition(indices)):
                shapes[0] = conditional(test, number(5), shapes[0])
            distribution = prior.beta(*shapes, cuts)
        param = self.param(
            "w", indices, values, prior=distribution, named_indices=style == "shaped"
        )
        self.ranges |= dict.fromkeys(self.ground_calls(param.symbol), span)
        sign = self.rng.choice(["<", ">", ">="])
        self.note_param(param, (lambda call: compare(call, sign, number(*cuts))) if cuts else None)
        return param

    def upper_bound(self):
        values = [number(0.5), number(0.9)]
        if self.afford(1, axes=1):
            distribution = prior.uniform(number(0.4), number(1))
        elif self.afford(2):
            distribution = self.choice(values)
        else:
            return number(0.8)
        bound = self.param("top", {}, values, prior=distribution)
        self.note_param(bound)
        return bound

    def condition(self, variables):
        """A proposition about params and subtypes, or None if there's no room for one."""
        typed = [(k, v) for k, v in variables.items() if v in self.subtypes]
        if typed and self.maybe(0.75):
            variable, type_name = self.rng.choice(typed)
            return terms.is_a(variable, self.rng.choice(self.subtypes[type_name]), self.maybe(0.2))
        if self.maybe(0.08) and (distance := self.distance(variables)):
            return compare(distance, "<", number(1.2))
        if (named := self.named(variables)) and self.maybe(0.3):
            variable, type_name = self.rng.choice(named)
            if self.maybe(0.5) and (chosen := self.chosen_entity(type_name)):
                return compare(entity(variable), "=", chosen)
            return compare(
                entity(variable), "!=", entity(self.rng.choice(self.entities[type_name]))
            )
        if len(self.switches) > 1 and self.maybe(0.1):
            return function(self.pick(any=1, all=1), *self.rng.sample(self.switches, 2))
        if self.switches and self.maybe(0.4):
            return self.rng.choice(self.switches)
        indices = dict(self.some(variables.items(), 0, 1))
        signs = SIGNS[: self.rng.choice([2, 2, 3])]
        if self.maybe(0.5) and self.afford(len(signs) ** self.size(indices)):
            sign = self.param("sign", indices, signs, prior=self.choice(signs))
            self.note_param(sign, lambda call: compare(call, "=", signs[0]), numeric=False)
            return compare(sign, self.rng.choice(["=", "!="]), self.rng.choice(signs))
        if self.afford(2 ** self.size(indices)):
            flag = self.param("flag", indices, BOOLEAN, prior=prior.bernoulli(self.chance()))
            self.note_param(flag, lambda call: call, numeric=False)
            return flag
        return None
