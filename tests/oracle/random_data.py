"""Random trials for a random theory."""

from . import prior, terms
from .amounts import instant
from .random_forms import value_test
from .runs import Run, Unsuitable, possible
from .terms import BOOLEAN, FALSE, TRUE, negation
from .trials import Evidence, Observation, Trial


class Experimenter:
    """With `is_plain`, a trial says only what a row of a table can."""

    def __init__(self, draft, settings, is_plain):
        self.draft, self.rng, self.maybe = draft, draft.rng, draft.maybe
        self.is_plain = is_plain
        self.atoms = [atom for p in draft.predicates.values() for atom in draft.ground_calls(p)]
        self.givens = [atom for atom in self.atoms if atom.symbol.given]
        self.measures = [atom for atom in self.atoms if atom.symbol.has_density]
        self.outcomes = [atom for atom in self.atoms if atom not in self.givens + self.measures]
        # The language doesn't say how `after trial` and `log_evidence` treat such evidence.
        self.observes_facts = bool(draft.facts) and not is_plain and self.maybe(0.15)
        self.truth = self.true_hypothesis(draft.statements, settings)

    def true_hypothesis(self, statements, settings):
        """Data come from one hypothesis, so that they are seldom impossible."""
        for _ in range(30):
            run = Run(self.rng.randrange)
            hypothesis = prior.Hypothesis(statements, settings, run)
            if possible(run.weight):
                return hypothesis
        raise Unsuitable("the requirements leave few hypotheses")

    def as_it_happens(self, propositions, assignments=()):
        """Each proposition or its negation, whichever holds on one simulated trial."""
        run = Run(lambda count: self.rng.randrange(min(count, 4)))  # The rest is a far tail.
        scope = Trial(self.truth, run).scope(assignments)
        seen = []
        for proposition in propositions:
            if isinstance(proposition, terms.Call) and proposition in self.outcomes:
                actual = proposition.evaluate(scope)
                listed = [value for value in proposition.symbol.values if value.value == actual]
                (value,) = listed or [instant(actual)]
                seen.append(terms.has_value(proposition, value))
            else:
                seen.append(proposition if proposition.evaluate(scope) else negation(proposition))
        return tuple(seen)

    def fact(self):
        first, second = self.rng.choices(self.draft.facts, k=2)
        if first.text == second.text or self.maybe(0.7):
            return first
        join = self.rng.choice([terms.both, terms.either])
        return join(first, negation(second) if self.maybe(0.4) else second)

    def assignment(self, atom):
        return atom, self.rng.choice(atom.symbol.values)

    def inputs(self):
        inputs = []
        for atom in self.givens:
            if atom.symbol.values != BOOLEAN:
                inputs.append(self.assignment(atom))
            elif self.maybe(0.65):
                inputs.append((atom, FALSE if self.maybe(0.15) else TRUE))
        return tuple(inputs)

    def interventions(self, atoms, chance):
        chosen = self.draft.some(atoms, 1, 1 + self.maybe(0.3)) if self.maybe(chance) else []
        return tuple(self.assignment(atom) for atom in chosen)

    def blurred(self, atoms):
        """The atoms, perhaps with a proposition in place of the first one or two."""
        if len(atoms) > 1 and self.maybe(0.2):
            return [terms.either(*(value_test(self.draft, atom) for atom in atoms[:2])), *atoms[2:]]
        if atoms and atoms[0].symbol.values != BOOLEAN and self.maybe(0.3):
            return [value_test(self.draft, atoms[0]), *atoms[1:]]
        return atoms

    def evidence(self, atoms, share_seen, chance_of_do):
        """A trial on which some of the atoms are set, and some of the others are seen."""
        inputs, interventions = self.inputs(), self.interventions(atoms, chance_of_do)
        if inputs and self.maybe(0.1):
            inputs, interventions = inputs[1:], (inputs[0], *interventions)
        free = [atom for atom in atoms if atom not in dict(interventions)]
        seen = [atom for atom in free if self.maybe(share_seen)]
        measured = [self.assignment(atom) for atom in self.measures if self.maybe(share_seen)]
        if measured and self.maybe(chance_of_do / 2):
            interventions += (measured.pop(),)
        measured = tuple(terms.has_value(*pair) for pair in measured)
        seen = seen if self.is_plain else self.blurred(seen)
        if not self.is_plain and self.maybe(0.04):  # Unsimulated, and so sometimes impossible.
            seen = [value_test(self.draft, atom) for atom in free]
        else:
            seen = self.as_it_happens(seen, inputs + interventions)
        return Evidence((*seen, *measured), inputs, interventions)

    def observations(self, least, most):
        found = []
        share_seen = self.rng.choice([0.6, 0.8, 1, 1])
        for _ in range(self.rng.randint(least, most)):
            evidence = self.evidence(self.outcomes, share_seen, 0.3 * (len(self.outcomes) > 1))
            if evidence.seen:
                found.append(Observation(evidence, self.rng.choice([1, 1, 1, 1, 1, 2, 2, 3, 0])))
        if self.observes_facts and self.maybe(0.7):
            fact = Observation(Evidence(self.as_it_happens([self.fact()])), is_trial=False)
            found.insert(self.rng.randint(0, len(found)), fact)
        return found
