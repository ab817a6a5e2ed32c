"""A random theory, with its data, conditions and queries."""

from . import prior, random_theories
from .best_fit import BestFit
from .case import Case, Condition
from .forms import Form
from .queries import Budget
from .random_queries import Inquirer
from .runs import Unsuitable
from .terms import BOOLEAN

# The theories of each family, and the most work that one of its cases may take.
FAMILIES = {
    "core": (random_theories.core, 8_000),
    "cycles": (random_theories.cycles, 8_000),
    "hidden": (random_theories.hidden, 8_000),
    "acyclic": (random_theories.acyclic, 18_000),
    "generic_worlds": (random_theories.generic_worlds, 8_000),
    "amounts": (random_theories.amounts, 8_000),
    "timed_cycles": (random_theories.timed_cycles, 8_000),
    "points": (random_theories.points, 8_000),
    "tables": (random_theories.any_small, 8_000),
    "mle": (random_theories.one_graph, 8_000),
}


def random_case(rng, family="core", effort=1.0):
    """A valid theory, solved already, since only solving shows that it is small enough.

    Only "generic_worlds" has counterfactuals that change the causes of a generic atom.
    """
    random_theory, steps = FAMILIES[family]
    while True:
        try:
            study = Study(random_theory(rng, effort), family)
            case = study.case()
            if family == "mle":
                case = BestFit.of(case, study.draft.ranges)
            case.solve(Budget(steps * effort))
        except Unsuitable:
            continue
        if drop_dull_queries(case, rng):
            return case


def drop_dull_queries(case, rng):
    """Drop most queries whose answers a broken engine could get right; say if any is left."""

    def is_dull(query):
        found = [value for asked, values in case.answers if asked is query for value in values]
        return all(value is None or round(value, 12) in (0, 1) for value in found)

    dropped = [query for query in case.queries if is_dull(query) and rng.random() >= 0.3]
    case.queries = [query for query in case.queries if all(query is not q for q in dropped)]
    case.answers = [pair for pair in case.answers if all(pair[0] is not q for q in dropped)]
    return bool(case.queries)


def random_settings(draft, chance):
    chosen = draft.some(draft.settable, 1, 2) if draft.maybe(chance) else []
    return [(param, draft.rng.choice(values)) for param, values in chosen]


class Study(Inquirer):
    def __init__(self, draft, family):
        for _ in range(2):
            if draft.maybe(0.2) and (constraint := random_theories.constraint(draft)):
                draft.add(constraint)
        if draft.facts and draft.maybe(0.15):
            claim = draft.rng.choice(draft.facts)
            draft.facts.append(draft.param("claim", {}, (), value=claim))
        self.settings = list((dict(random_settings(draft, 0.15)) | dict(draft.settings)).items())
        super().__init__(draft, self.settings, family == "tables", family == "generic_worlds")

    def case(self):
        draft = self.draft
        has_conditions = self.maybe(0.6 if self.is_plain else 0.25) and not draft.is_large
        count = self.rng.choice([2, 2, 3]) if has_conditions else 0
        brief = count or draft.is_large
        observations = self.observations(1, 2) if brief else self.observations(2, 5)
        self.trials = [o.evidence for o in observations if o.is_trial for _ in range(o.times)]
        asked = [self.query() for _ in range(2 if draft.is_large else 4 if count else 7)]
        asked = list({query.text: query for query in asked}.values())
        conditions = (self.groups if self.is_plain else self.conditions)(count)
        case = Case(draft.statements, observations, asked, self.settings, conditions)
        case.zeros, case.atoms, case.entities = self.zeros(), self.atoms, draft.entities
        if not draft.is_large and self.maybe(0.3):
            case.wildcard = self.wildcard()
        if any(predicate.kind != "listed" for predicate in draft.predicates.values()):
            case.tolerance = 1e-6  # The tails that are left out weigh more given a rare event.
        return case

    def conditions(self, count):
        found = []
        for place in range(count):
            constraint = random_theories.constraint(self.draft) if self.maybe(0.2) else None
            condition = Condition(f"group {place + 1}", [constraint] if constraint else [])
            condition.settings = random_settings(self.draft, 0.7)
            condition.observations = self.observations(1, 2)
            condition.queries = [self.query()] if self.maybe(0.3) else []
            if (types := self.open_types()) and self.maybe(0.4):
                condition.newcomers = [prior.entities(["f"], self.rng.choice(types))]
            found.append(condition)
        return found

    def open_types(self):
        """The types that can take one more entity, with nothing more said about it."""
        statements = self.draft.statements
        calls = [param for param, _ in self.draft.settings]
        calls += [atom for atom in self.givens if atom.symbol.values != BOOLEAN]
        calls += [s.head for s in statements if isinstance(s, Form) and not s.head.variables]
        closed = {type_name for call in calls for type_name in call.symbol.types}
        openings = {statement.text.partition(":")[0] for statement in statements}
        return [n for n in self.draft.entities if n not in closed and f"entities {n}" in openings]

    def groups(self, count):
        """Conditions that one table can hold: they set the same params, and have only trials."""
        varied = self.draft.some(self.draft.settable, 0, 2)
        shared = self.observations(1, 3) if self.maybe(0.2) else None
        most = self.rng.choice([1, 3, 3])
        found = []
        for place in range(count):
            settings = [(param, self.rng.choice(values)) for param, values in varied]
            if shared:
                observations = [o._replace(times=self.rng.randint(0, 3)) for o in shared]
            else:
                observations = self.observations(1, most)
            found.append(Condition(f"group {place + 1}", [], settings, observations))
        return found
