"""Random forms. Each reads all of its effect's possible causes, and no other atom."""

import functools
import itertools

from . import forms, prior, terms
from .terms import BOOLEAN, aggregate, arithmetic, compare, conditional, function, number

SHARES = {
    2: [(0.3, 0.7), (0.5, 0.5), (0.9, 0.1)],
    3: [(0.2, 0.3, 0.5), (0.1, 0.2, 0.7), (0.3, 0.6, 0.1), (0.5, 0, 0.5), (0.6, 0.15, 0.25)],
}


def has_names(predicate):
    return predicate.values != BOOLEAN and predicate.values[0].text.isalpha()


def needs_its_edge(predicate):
    """Whether its atoms have no value to be read as over a missing edge."""
    return has_names(predicate) or predicate.kind == "point"


def is_number(predicate):
    """Whether its atoms can be added up. A time may be `never`."""
    return not (predicate.values == BOOLEAN or needs_its_edge(predicate) or predicate.resolution)


def free_variables(cause, head):
    return {k: v for k, v in cause.variables.items() if k not in head.variables}


def choose_kinds(draft, head, causes, generic_weight=2):
    """The kind of form that the effect will have, or two for an `if`."""
    boolean = head.symbol.values == BOOLEAN
    noisy = boolean and all(cause.symbol.values == BOOLEAN for cause in causes)
    listed = all(cause.symbol.kind == "listed" for cause in causes)
    tabular = listed and bool(causes) and not any(free_variables(cause, head) for cause in causes)
    weights = {
        "noisy_or": noisy * (9 if causes else 1),
        "noisy_and_not": noisy * bool(causes),
        "generic": generic_weight * listed,
        "table": 2.5 * tabular,
        "drawn": 2 if causes else 5,
    }
    if causes and draft.maybe(0.08):
        return ["deterministic"]
    return [draft.pick(**weights) for _ in range(2 if draft.maybe(0.12) else 1)]


def add_form(draft, head, causes, kinds, loop=()):
    """`loop` holds the predicates on a cycle with the head, which may only help it."""
    heads = [{}]
    if len(head.variables) == 1 and draft.maybe(0.08):
        ((variable, type_name),) = head.variables.items()
        heads = [{variable: name} for name in draft.entities.get(type_name, ())] or heads
    for chosen in heads:
        atom, its_causes = head.substitute(chosen), [cause.substitute(chosen) for cause in causes]
        if kinds == ["noisy_or"]:
            body = noisy_or(draft, atom, its_causes, loop)
            note_producers(draft, atom, its_causes, body)
        else:
            body = random_body(draft, kinds[0], atom, its_causes)
        if len(kinds) == 2 and (test := draft.condition(atom.variables)):
            body = forms.IfForm(test, body, random_body(draft, kinds[1], atom, its_causes))
        draft.add(forms.Form(atom, body))


def random_body(draft, kind, head, causes):
    if kind == "generic":
        draft.generic.add(head.symbol.name)
        shape = draft.rng.choice([{}, {}, {"count": 2}, {"count": 0.5}, {"ess": 1}, {"ess": 10}])
        return forms.Generic(draft.predicates, **shape)
    if kind == "noisy_or":
        return noisy_or(draft, head, causes)
    if kind == "noisy_and_not":
        entries = [forms.Entry([(cause, True)], strength(draft, head, cause)) for cause in causes]
        return forms.NoisyOr(draft.chance(head.variables), entries, "noisy_and_not")
    if kind == "deterministic":
        return deterministic(draft, head, causes)
    continuous = note_continuous(draft, head, causes)
    return (table if kind == "table" else drawn)(draft, head, causes, continuous)


def note_continuous(draft, head, causes):
    """Whether a form that draws by its inverse CDF is to use continuous params."""
    continuous = draft.spare_axes > 0 and (not causes or draft.maybe(0.4))
    if continuous and causes:
        draft.kinked.add(head.symbol.name)
    return continuous


def strength(draft, head, *causes):
    return draft.chance({k: v for atom in (head, *causes) for k, v in atom.variables.items()})


def entry_tests(draft, variables):
    """The `where` of each of a cause's entries. One always holds, so that its edge is read."""
    if draft.maybe(0.2) and (test := draft.condition(variables)):
        return [test, terms.negation(test)]
    return [None]


def noisy_or(draft, head, causes, loop=()):
    background = draft.chance(head.variables) if not causes or draft.maybe(0.8) else None

    def literal(cause):
        return cause, cause.symbol in loop or not draft.maybe(0.15)

    def entry(literals, where=None):
        atoms = [atom for atom, _ in literals]
        may_prevent = background and not any(atom.symbol in loop for atom in atoms)
        prevents = bool(may_prevent) and draft.maybe(0.2)
        return forms.Entry(literals, strength(draft, head, *atoms), prevents, where)

    entries, alone = [], causes
    if len(causes) > 1 and draft.maybe(0.25):
        entries.append(entry([literal(cause) for cause in causes[:2]]))
        alone = draft.some(causes[:2], 0, 2) + causes[2:]
    for cause in alone:
        literals = [literal(cause)]
        entries += [
            entry(literals, t) for t in entry_tests(draft, head.variables | cause.variables)
        ]
        free = free_variables(cause, head)
        if len(free) == 1 and set(free.values()) <= set(draft.entities) and draft.maybe(0.12):
            # Both orders of a pair give the same literals, so the pair must act only once.
            (variable,), other = free, draft.fresh("V")
            distinct = compare(terms.entity(variable), "!=", terms.entity(other))
            entries.append(
                entry([(cause, True), (cause.substitute({variable: other}), True)], distinct)
            )
    return forms.NoisyOr(background, entries)


def note_producers(draft, head, causes, body):
    for cause in causes:
        readers = [e for e in body.entries if any(atom == cause for atom, _ in e.literals)]
        if all(entry.literals == [(cause, True)] and not entry.prevents for entry in readers):
            draft.producers.append((cause, head))


def value_test(draft, atom):
    """A proposition about one atom."""
    values = atom.symbol.values
    if values == BOOLEAN:
        return terms.negation(atom) if draft.maybe(0.25) else atom
    if atom.symbol.kind == "point":
        return compare(function("distance", atom, draft.rng.choice(values)), "<", number(1.2))
    sign = draft.rng.choice(["=", "!=", ">=", "<"])
    return compare(atom, sign, draft.rng.choice(values if sign in ("=", "!=") else values[1:]))


def cause_test(draft, head, causes):
    tests = [
        aggregate(draft.pick(any=3, all=1), value_test(draft, cause), free_variables(cause, head))
        for cause in causes
    ]
    return functools.reduce(lambda a, b: draft.rng.choice([terms.both, terms.either])(a, b), tests)


def cause_total(draft, head, causes):
    """A number that is never negative."""
    parts = []
    for cause in causes:
        counted = not is_number(cause.symbol)
        body = value_test(draft, cause) if counted else cause
        parts.append(aggregate("count" if counted else "sum", body, free_variables(cause, head)))
    return functools.reduce(lambda a, b: arithmetic(a, "+", b), parts)


def deterministic(draft, head, causes):
    if head.symbol.values != BOOLEAN:
        values = draft.rng.sample(head.symbol.values, 2)
        return forms.Deterministic(conditional(cause_test(draft, head, causes), *values))
    if draft.maybe(0.3):
        least = number(draft.rng.randint(1, 2))
        return forms.Deterministic(compare(cause_total(draft, head, causes), ">=", least))
    return forms.Deterministic(cause_test(draft, head, causes))


def drawn(draft, head, causes, continuous):
    def chance():
        return draft.chance(head.variables, continuous)

    values = head.symbol.values
    if values != BOOLEAN:
        weights = [number(draft.rng.randint(1, 4)) for _ in values]
        if causes:
            weights[-1] = arithmetic(number(0.5), "+", cause_total(draft, head, causes))
        return forms.Drawn(prior.choice(values, weights))
    if not causes:
        return forms.Drawn(prior.bernoulli(chance()))
    style = draft.pick(conditional=3, logistic=2, capped=1)
    if style == "conditional":
        expression = conditional(cause_test(draft, head, causes), chance(), chance())
    elif style == "logistic":
        drive = arithmetic(cause_total(draft, head, causes), "-", chance())
        expression = function(
            "logistic", arithmetic(number(draft.rng.choice([0.5, 2])), "*", drive)
        )
    else:
        rise = arithmetic(number(0.3), "*", cause_total(draft, head, causes))
        expression = function("min", number(0.95), arithmetic(number(0.1), "+", rise))
    return forms.Drawn(prior.bernoulli(expression))


def table(draft, head, causes, continuous):
    values = head.symbol.values

    def row():
        if values != BOOLEAN:
            return [number(share) for share in draft.rng.choice(SHARES[len(values)])]
        return (
            draft.chance(head.variables, continuous) if draft.maybe(0.3) else draft.literal_chance()
        )

    keys = list(itertools.product(*(cause.symbol.values for cause in causes)))
    draft.rng.shuffle(keys)
    return forms.table(causes, values, {key: row() for key in keys})
