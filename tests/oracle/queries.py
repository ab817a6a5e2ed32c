"""The posterior, as a sum over every hypothesis and every run of every trial."""

import itertools
import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from .prior import Hypothesis
from .runs import Unsuitable, every_run, possible
from .terms import FALSE, TRUE, Scope, Term, assigned, has_value, ranges_text
from .trials import NOTHING, Trial
from .urn import probability_of_draws


class Undefined(Exception):
    """The data or the conditions have probability zero."""


class Budget:
    """Counts work instead of timing it, so that a seed gives the same case on any machine."""

    def __init__(self, steps=math.inf):
        self.steps = steps

    def spend(self, steps, weight=1.0):
        self.steps -= steps + getattr(weight, "size", 0) / 4000
        if self.steps < 0:
            raise Unsuitable("too slow by brute force")


def trial_runs(hypothesis, observed, conditions=NOTHING, target=TRUE):
    """Yield (probability, outcome) for each run of a trial.

    The outcome is the target's value with the draws from generic tables, or None if the run
    disagrees with what was observed or with the conditions, which are read after their own `do`.
    """

    def program(run):
        trial = Trial(hypothesis, run)
        scope = trial.scope(observed.assignments)
        if not observed.holds(scope):
            return None
        scope = scope._replace(world=scope.world.setting(assigned(conditions.assignments, scope)))
        if not conditions.holds(scope):
            return None
        return target.evaluate(scope), trial.draws()

    return every_run(program)


class Learner:
    def __init__(self, statements, settings, observations, budget):
        self.budget = budget
        self.trials = [o.evidence for o in observations if o.is_trial for _ in range(o.times)]
        self.facts = [o.evidence for o in observations if not o.is_trial and o.times]
        self.prior = []
        for weight, hypothesis in every_run(lambda run: Hypothesis(statements, settings, run)):
            budget.spend(2, weight)
            if possible(weight):
                self.prior.append((weight, hypothesis))
        if not self.prior:
            raise Unsuitable("the requirements leave no hypothesis")
        self.known_completions = {}

    def members(self, type_name):
        """Of a named type, or of a range, which may end at `trials`."""
        return self.prior[0][1].scope.members(type_name.replace("trials", str(len(self.trials))))

    def atoms(self, predicates):
        """Those whose entities are all named."""
        return [
            predicate(*entities)
            for predicate in predicates
            for entities in itertools.product(*map(self.members, predicate.types))
            if not any("#" in entity for entity in entities)
        ]

    def completions(self, hypothesis, data):
        """{draws from generic tables: the probability of all else} over runs that give the data."""
        if not data:
            return {(): 1.0}
        if (hypothesis, data) not in self.known_completions:
            found = defaultdict(float)
            if len(data) == 1:
                for weight, outcome in trial_runs(hypothesis, data[0]):
                    self.budget.spend(1, weight)
                    if outcome:
                        found[outcome[1]] = found[outcome[1]] + weight
            else:
                for earlier, weight in self.completions(hypothesis, data[:-1]).items():
                    for latest, chance in self.completions(hypothesis, data[-1:]).items():
                        self.budget.spend(0.2, weight)
                        draws = tuple(sorted(earlier + latest))
                        found[draws] = found[draws] + weight * chance
            self.known_completions[hypothesis, data] = found
        return self.known_completions[hypothesis, data]

    def masses(self, target, conditions, data, observed=NOTHING):
        """A list of (joint probability with the data and the conditions, value of the target)."""
        found = []
        for prior, hypothesis in self.prior:
            completions = self.completions(hypothesis, data)
            if not completions:
                continue
            for chance, outcome in trial_runs(hypothesis, observed, conditions, target):
                self.budget.spend(1, prior)
                if outcome:
                    value, draws = outcome
                    self.budget.spend((len(completions) - 1) / 2)
                    likelihood = sum(
                        weight * probability_of_draws(earlier + draws)
                        for earlier, weight in completions.items()
                    )
                    found.append((prior * likelihood * chance, value))
        return found


class Occasion(NamedTuple):
    """The scope of a query's outermost expression."""

    learner: Learner
    on: int | None
    after: int | None
    bound: tuple = ()  # of (variable of a loop, value)

    def with_loops_bound(self, target):
        return Term("", lambda scope: target.evaluate(scope._replace(bound=dict(self.bound))))

    def posterior(self, target, conditions):
        target = self.with_loops_bound(target)
        trials = self.learner.trials[: self.after]
        observed = trials.pop(self.on - 1) if self.on else NOTHING
        return self.learner.masses(target, conditions, (*self.learner.facts, *trials), observed)

    def answer(self, question):
        try:
            return float(question.evaluate(self))
        except Undefined:
            return None

    def prior(self, target, conditions):
        return self.learner.masses(self.with_loops_bound(target), conditions, ())


class Query(NamedTuple):
    question: Any
    on: int | str | None = None  # a number, or the variable of a loop
    after: int | str | None = None
    loops: dict | None = None  # variable: type or range
    where: Any = None
    rated: str = ""

    @property
    def text(self):
        on = f" on trial {self.on}" if self.on else ""
        after = "" if self.after is None else f" after trial {self.after}"
        loops = f" {ranges_text(self.loops, self.where)}" if self.loops else ""
        rated = f" rated {self.rated}" if self.rated else ""
        return f"query {self.question.text}{on}{after}{loops}{rated}"

    def answers(self, learner):
        found, loops = [], self.loops or {}
        for values in itertools.product(*map(learner.members, loops.values())):
            bound = dict(zip(loops, values, strict=True))
            if not self.where or self.where.evaluate(Scope(None, bound)):
                on, after = (bound.get(trial, trial) for trial in (self.on, self.after))
                occasion = Occasion(learner, on, after, tuple(bound.items()))
                parts = getattr(self.question, "parts", [self.question])
                found += [occasion.answer(part) for part in parts]
        return found


class Several(NamedTuple):
    """A question with an answer for each of its parts."""

    text: str
    parts: list


def total(masses):
    return sum(np.sum(mass) for mass, _ in masses)


def average(masses):
    if not masses:
        raise Undefined
    return sum(np.sum(mass * value) for mass, value in masses) / total(masses)


def call_text(name, target, conditions):
    return f"{name}({target.text}{f' | {conditions.text}' if conditions.text else ''})"


def mean(target, conditions=NOTHING, name="mean"):
    def evaluate(occasion):
        return average(occasion.posterior(target, conditions))

    return Term(call_text(name, target, conditions), evaluate)


def probability(target, conditions=NOTHING):
    return mean(target, conditions, "P")


def each_value(atom, conditions):
    parts = [probability(has_value(atom, value), conditions) for value in atom.symbol.values]
    return Several(call_text("P", atom, conditions), parts)


def sd(target, conditions=NOTHING):
    def evaluate(occasion):
        masses = occasion.posterior(target, conditions)
        centre = average(masses)
        return math.sqrt(average([(mass, (value - centre) ** 2) for mass, value in masses]))

    return Term(call_text("sd", target, conditions), evaluate)


def quantile(target, level, conditions=NOTHING):
    def evaluate(occasion):
        masses = occasion.posterior(target, conditions)
        if any(isinstance(value, np.ndarray) for _, value in masses):
            raise Unsuitable("the nodes of a Gauss rule don't give quantiles")
        for value in sorted({value for _, value in masses}):
            if average([(mass, other <= value) for mass, other in masses]) > level - 1e-12:
                return value
        raise Undefined

    given = f" | {conditions.text}" if conditions.text else ""
    return Term(f"quantile({target.text}, {level}{given})", evaluate)


def support(proposition, conditions=NOTHING):
    def log_odds(masses):
        sides = [total([pair for pair in masses if pair[1] == side]) for side in (True, False)]
        if not any(sides):
            raise Undefined
        holds, fails = (math.log(side) if side else -math.inf for side in sides)
        return holds - fails

    def evaluate(occasion):
        before = log_odds(occasion.prior(proposition, conditions))
        if math.isinf(before):
            raise Undefined  # One side has no likelihood to compare.
        return log_odds(occasion.posterior(proposition, conditions)) - before

    return Term(call_text("support", proposition, conditions), evaluate)


def log_evidence():
    def evaluate(occasion):
        masses = occasion.posterior(TRUE, NOTHING)
        if not masses:
            raise Undefined
        return math.log(total(masses) / total(occasion.prior(TRUE, NOTHING)))

    return Term("log_evidence()", evaluate)


TRIALS = Term("trials", lambda occasion: len(occasion.learner.trials))


def known_value(atom, trial):
    if atom in (stated := dict(trial.stated)):
        return stated[atom]
    if any(atom.symbol.name in term.text for term in trial.seen if not term.literal):
        raise Unsuitable("the language doesn't say if a proposition makes an atom known")
    return FALSE if atom.symbol.given else None


def chi_square(first, second):
    def evaluate(occasion):
        trials = occasion.learner.trials[: occasion.after]
        pairs = [(known_value(first, trial), known_value(second, trial)) for trial in trials]
        cells = Counter(pair for pair in pairs if None not in pair)
        rows, columns = (Counter(pair[side] for pair in cells.elements()) for side in (0, 1))
        statistic = 0
        for row, column in itertools.product(first.symbol.values, second.symbol.values):
            if not rows[row] or not columns[column]:
                raise Undefined
            expected = rows[row] * columns[column] / cells.total()
            statistic += (cells[row, column] - expected) ** 2 / expected
        return statistic

    return Term(f"chi_square({first.text}, {second.text})", evaluate)


def inner_probability(target, conditions=NOTHING, name="P"):
    """A `P`, `mean` or `sd` inside a query: a number about the hypothesis. Not for `generic`."""

    def evaluate(scope):
        runs = trial_runs(scope.hypothesis, NOTHING, conditions, target)
        agreeing = [(chance, outcome[0]) for chance, outcome in runs if outcome]
        if not agreeing:
            raise Unsuitable("an inner P whose conditions some hypothesis rules out")
        mass = sum(chance for chance, _ in agreeing)
        centre = sum(chance * value for chance, value in agreeing) / mass
        if name == "sd":
            return np.sqrt(sum(chance * (value - centre) ** 2 for chance, value in agreeing) / mass)
        return centre

    return Term(call_text(name, target, conditions), evaluate)
