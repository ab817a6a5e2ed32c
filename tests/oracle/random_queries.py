"""Random queries about a random theory and its trials."""

from . import queries, random_theories, terms, wildcards
from .queries import Query, inner_probability, mean, probability, sd
from .random_data import Experimenter
from .random_forms import is_number, value_test
from .terms import BOOLEAN, aggregate, arithmetic, compare, counterfactual, entity, negation, number
from .trials import NOTHING, Evidence


class Inquirer(Experimenter):
    def __init__(self, draft, settings, is_plain, varies_generic):
        super().__init__(draft, settings, is_plain)
        self.varies_generic = varies_generic
        self.variable = [atom for atom in self.atoms if self.may_vary(atom.symbol.name)]
        self.trials = []  # those that all conditions share

    def downstream(self, name):
        reached = set()
        for _ in self.draft.predicates:
            links = self.draft.links
            reached |= {e.symbol.name for c, e in links if c.symbol.name in reached | {name}}
        return reached

    def may_vary(self, name):
        """Whether worlds may differ in this predicate. A kink would defeat the Gauss rule."""
        barred = self.draft.kinked | (set() if self.varies_generic else self.draft.generic)
        barred |= {atom.symbol.name for atom in self.measures if atom.symbol.kind == "point"}
        reached = self.downstream(name)
        return bool(reached) and not reached & barred

    def zeros(self):
        """Setting what happened anyway changes nothing, and setting a root is seeing it."""
        atom = self.late_outcome()
        if not self.others(atom):
            return []
        target, cause = value_test(self.draft, atom), self.rng.choice(self.others(atom))
        inputs = self.inputs()
        (seen,) = self.as_it_happens([cause], inputs)
        unchanged = counterfactual(target, [seen.literal])
        differs = terms.compare(unchanged, "!=", target)
        found = [probability(differs, Evidence((seen,), inputs))]
        is_root = all(effect.symbol != cause.symbol for _, effect in self.draft.links)
        if is_root and not self.draft.generic:
            doing, seeing = Evidence((), inputs, (seen.literal,)), Evidence((seen,), inputs)
            gap = arithmetic(
                inner_probability(target, doing), "-", inner_probability(target, seeing)
            )
            found.append(mean(arithmetic(gap, "^", number(2))))
        return [term.text for term in found]

    def query(self):
        draft = self.draft
        kind = draft.pick(
            fact=4 * bool(draft.facts),
            number=2 * bool(draft.numbers),
            support=1.5 * bool(draft.facts),
            log_evidence=1 * (not self.observes_facts),
            prediction=4,
            quantity=1,
            worlds=(12 if self.varies_generic else 4) * bool(self.variable),
            produced=3 * bool(draft.producers),
            contrast=1,
            inner=2 * (not draft.generic),
            each_value=2 * bool(self.with_listed_values()),
            chi_square=(3 if self.is_plain else 0.5) * (len(self.finite()) > 1),
            each_entity=2 * bool(draft.entities),
            each_trial=1 * (not self.observes_facts),
        )
        if kind in ("each_entity", "each_trial"):
            return getattr(self, kind)()
        question, on = getattr(self, f"ask_{kind}")()
        after = None
        if not self.observes_facts and self.maybe(0.15):
            after = self.rng.randint(on or 0, len(self.trials))
        return Query(question, on, after)

    def each_entity(self):
        draft = self.draft
        cause, effect = self.rng.choice(draft.links or [(None, self.outcomes[0])])
        if cause and self.maybe(0.5):
            target, variables = terms.edge(cause, effect), cause.variables | effect.variables
        else:
            head = random_theories.head_of(draft, self.late_outcome().symbol)
            target, variables = value_test(draft, head), head.variables
        loops = dict(self.rng.sample(list(variables.items()), len(variables)))
        hidden = {k: loops.pop(k) for k, v in variables.items() if v not in draft.entities}
        where = None
        if (named := draft.named(loops)) and self.maybe(0.5):
            variable, type_name = self.rng.choice(named)
            others = [k for k, v in named if v == type_name and k != variable]
            other = self.rng.choice(others or draft.entities[type_name])
            where = compare(entity(variable), "!=", entity(other))
        asked = probability(aggregate("any", target, hidden), self.evidence([], 0.2, 0))
        return Query(asked, loops=loops, where=where)

    def each_trial(self):
        where = compare(entity("T"), "!=", number(2)) if self.maybe(0.3) else None
        if self.maybe(0.4):
            asked = probability(self.proposition(self.rng.choice(self.outcomes)))
            return Query(asked, on="T", loops={"T": "1..trials"}, where=where)
        if self.draft.facts and self.maybe(0.7):
            asked, _ = self.rng.choice([self.ask_fact, self.ask_support])()
        else:
            asked = queries.log_evidence()
        return Query(asked, after="T", loops={"T": "0..trials"}, where=where)

    def wildcard(self):
        predicates = list(self.draft.predicates.values())
        if self.maybe(0.5):
            return wildcards.every_edge(predicates)
        return wildcards.every_atom(predicates, self.evidence(self.outcomes[1:], 0.3, 0.3))

    def with_listed_values(self):
        return [a for a in self.finite() if a.symbol.values != BOOLEAN and not a.symbol.given]

    def finite(self):
        return [atom for atom in self.atoms if atom.symbol.kind == "listed"]

    def ask_each_value(self):
        atom = self.rng.choice(self.with_listed_values())
        conditions, on = self.trial_conditions(atom, 0.2)
        return queries.each_value(atom, conditions), on

    def ask_chi_square(self):
        return queries.chi_square(*self.rng.sample(self.finite(), 2)), None

    def fact_conditions(self, chance, besides=None):
        if self.draft.facts and self.maybe(chance):
            fact = self.fact()
            if besides is None or fact.text != besides.text:
                return Evidence(self.as_it_happens([fact]))
        return NOTHING

    def conditions_for_hypothesis(self, target):
        if self.maybe(0.15):
            return self.evidence(self.outcomes, 0.7, 0.2)
        return self.fact_conditions(0.25, besides=target)

    def ask_fact(self):
        fact = self.fact()
        return probability(fact, self.conditions_for_hypothesis(fact)), None

    def ask_number(self):
        amount = self.rng.choice(self.draft.numbers)
        if self.maybe(0.2):
            amount = arithmetic(amount, self.rng.choice("+-*"), self.rng.choice(self.draft.numbers))
        return self.statistic(amount, self.conditions_for_hypothesis(amount)), None

    def statistic(self, amount, conditions):
        if not self.draft.has_continuous and self.maybe(0.25):
            return queries.quantile(amount, self.rng.choice([0.11, 0.53, 0.93]), conditions)
        return self.rng.choice([mean, mean, sd])(amount, conditions)

    def ask_support(self):
        fact, other = self.fact(), self.fact()
        conditions = self.fact_conditions(0.2, besides=fact)
        if fact.text != other.text and self.maybe(0.2):
            conditions = Evidence((terms.either(fact, other),))
        return queries.support(fact, conditions), None

    def ask_log_evidence(self):
        if self.maybe(0.2):
            return arithmetic(queries.log_evidence(), "-", queries.TRIALS), None
        return queries.log_evidence(), None

    def late_outcome(self):
        """Later atoms have more causes, which makes for better questions."""
        return self.outcomes[max(self.rng.randrange(len(self.outcomes)) for _ in range(2))]

    def others(self, atom):
        return [other for other in self.outcomes if other != atom]

    def proposition(self, atom):
        test = value_test(self.draft, atom)
        style = self.draft.pick(plain=7, pair=2, fact=0.7, aggregate=1)
        join = self.rng.choice([terms.both, terms.either])
        if style == "pair" and self.others(atom):
            return join(test, value_test(self.draft, self.rng.choice(self.others(atom))))
        if style == "fact" and self.draft.facts:
            return join(test, self.fact())
        if style == "aggregate":
            explained = [p for p in self.draft.predicates.values() if not p.given]
            predicate = self.rng.choice([p for p in explained if not p.has_density])
            head = random_theories.head_of(self.draft, predicate)
            return aggregate(
                self.draft.pick(any=1, all=1), value_test(self.draft, head), head.variables
            )
        return test

    def trial_conditions(self, atom, chance_of_old_trial):
        """Conditions that leave the atom alone, and the number of the trial if it isn't new."""
        if self.trials and self.maybe(chance_of_old_trial):
            on = self.rng.randint(1, len(self.trials))
            trial = self.trials[on - 1]
            open_atoms = [other for other in self.others(atom) if other.text not in trial.text]
            seen = [value_test(self.draft, other) for other in open_atoms if self.maybe(0.25)]
            return Evidence(tuple(seen[:1])), on
        evidence = self.evidence(self.others(atom), 0.35, 0.4)
        seen = evidence.seen + self.fact_conditions(0.1).seen
        return Evidence(seen, evidence.inputs, evidence.interventions), None

    def ask_prediction(self):
        atom = self.late_outcome() if self.maybe(0.6) else self.rng.choice(self.outcomes)
        conditions, on = self.trial_conditions(atom, 0.25)
        if on and atom.text in self.trials[on - 1].text and self.maybe(0.9):
            conditions, on = self.trial_conditions(atom, 0)
        return probability(self.proposition(atom), conditions), on

    def ask_quantity(self):
        atom = self.late_outcome()
        conditions, on = self.trial_conditions(atom, 0.1)
        return self.statistic(self.quantity(atom), conditions), on

    def quantity(self, atom):
        head = random_theories.head_of(self.draft, atom.symbol)
        if is_number(atom.symbol):
            return aggregate("sum", head, head.variables)
        if atom.symbol.kind == "time" and self.maybe(0.7):
            return terms.function("min", atom, atom.symbol.values[3])
        return aggregate("count", value_test(self.draft, head), head.variables)

    def ask_worlds(self):
        cause = self.rng.choice(self.variable)
        reached = self.downstream(cause.symbol.name)
        effects = [atom for atom in self.others(cause) if atom.symbol.name in reached]
        effect = self.rng.choice(effects or self.outcomes)
        one, other = ([(cause, value)] for value in self.rng.sample(cause.symbol.values, 2))
        target = self.proposition(effect) if self.maybe(0.2) else value_test(self.draft, effect)
        conditions, on = self.trial_conditions(effect, 0.45)
        mediators = [atom for atom in self.variable if atom not in (cause, effect)]
        style = self.draft.pick(
            single=3, mixed=3, nested=3 * bool(mediators), do=2 * bool(on), supposed=0.7
        )
        if style == "do":
            seen = tuple(term for term in conditions.seen if cause.text not in term.text)
            return probability(target, Evidence(seen, (), tuple(one))), on
        if style == "nested":
            mediator = self.rng.choice(mediators)
            if mediator.symbol.given or self.maybe(0.3):
                asked = counterfactual(counterfactual(target, one), [self.assignment(mediator)])
            else:
                held = counterfactual(mediator, other) if self.maybe(0.7) else mediator
                asked = counterfactual(target, [*one, (mediator, held)])
            return probability(asked, conditions), on
        asked = counterfactual(target, one)
        if style == "mixed":
            second = counterfactual(target, other) if self.maybe(0.7) else target
            join = self.rng.choice([terms.both, terms.both, terms.either])
            return probability(join(asked, negation(second)), conditions), on
        if not on:
            extra = counterfactual(target, other) if style == "supposed" else effect
            seen = conditions.seen + self.as_it_happens([extra], conditions.assignments)
            conditions = Evidence(seen, conditions.inputs, conditions.interventions)
        return probability(asked, conditions), on

    def ask_produced(self):
        cause, effect, hidden = self.draft.instance(*self.rng.choice(self.draft.producers))
        conditions, on = self.trial_conditions(effect, 0.4)
        if on and effect in dict(self.trials[on - 1].interventions):
            conditions, on = self.trial_conditions(effect, 0)
        if not on and not effect.variables:
            inputs = dict(conditions.inputs)
            if cause.symbol.given and cause not in dict(conditions.interventions):
                inputs[cause] = cause.symbol.values[1]
            seen = (*conditions.seen, self.happened(effect)) if self.maybe(0.7) else conditions.seen
            conditions = Evidence(seen, tuple(inputs.items()), conditions.interventions)
        return probability(aggregate("any", terms.produced(cause, effect), hidden), conditions), on

    def happened(self, effect):
        return effect if effect.symbol.values == BOOLEAN else value_test(self.draft, effect)

    def contrast(self, ask, share_seen):
        """Arithmetic on the probabilities of one event under two sets of conditions."""
        atom = self.late_outcome()
        target = value_test(self.draft, atom)
        first, second = (
            ask(target, self.evidence(self.others(atom), share_seen, 0.7)) for _ in "12"
        )
        if first.text == second.text or self.maybe(0.2):
            return arithmetic(first, "/", arithmetic(number(1), "+", second))
        return arithmetic(first, self.rng.choice("--+*"), second)

    def ask_contrast(self):
        return self.contrast(probability, 0.2), None

    def ask_inner(self):
        # A quotient of polynomials would defeat the Gauss rule.
        if self.draft.has_continuous or self.maybe(0.6):
            atom = self.late_outcome()
            evidence = self.evidence(self.others(atom), 0.6, 0.5)
            seen = () if self.draft.has_continuous else evidence.seen
            conditions = Evidence(seen, evidence.inputs, evidence.interventions)
            if is_number(atom.symbol) and self.maybe(0.6):
                name = "mean" if self.draft.has_continuous else self.rng.choice(["mean", "sd"])
                amount = inner_probability(atom, conditions, name)
            else:
                amount = inner_probability(value_test(self.draft, atom), conditions)
        else:
            amount = self.contrast(inner_probability, 0)
        if not self.draft.has_continuous and self.maybe(0.3):
            # No tie with so odd a threshold is left to rounding.
            return probability(compare(amount, ">", number(0.31371))), None
        return self.statistic(amount, self.fact_conditions(0.2)), None
