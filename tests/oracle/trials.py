"""One trial: its noise, the worlds that share that noise, and what was set and seen on it."""

from dataclasses import dataclass
from typing import NamedTuple

from .runs import possible
from .terms import Scope, assigned, has_value
from .urn import Draw

ROUNDING = 1e-13


class Trial:
    """Each piece of noise is drawn when first read, and then kept for every world."""

    def __init__(self, hypothesis, run):
        self.hypothesis = hypothesis
        self.run = run
        self.drawn = {}
        self.uniforms = {}  # atom: the interval in which its uniform draw is known to lie
        self.inverted = {}
        self.tables = {}

    def coin(self, attempt, chance):
        return self.draw(attempt, [(False, 1 - chance), (True, chance)])

    def draw(self, name, options):
        if name not in self.drawn:
            self.drawn[name] = self.run.choose(options)
        return self.drawn[name]

    def invert(self, atom, row, options):
        """The value on which the atom's uniform draw lands, when its causes are as in `row`."""
        if (atom, row) not in self.inverted:
            start, pieces = 0.0, []
            for value, chance in options():
                piece = (start, start + chance)
                start = piece[1]
                if atom in self.uniforms:
                    piece, chance = overlap(self.uniforms[atom], piece)
                pieces.append(((value, piece), chance))
            if not any(possible(chance) for _, chance in pieces):  # past the end of a list's tail
                pieces = [((value, self.uniforms[atom]), 1.0)]
            self.inverted[atom, row], self.uniforms[atom] = self.run.choose(pieces)
        return self.inverted[atom, row]

    def draw_from(self, table, row):
        """Any value, at no cost yet: its probability depends on the other trials' draws."""
        cells = self.tables.setdefault(table, {})
        if row not in cells:
            cells[row] = self.run.choose([(value, 1.0) for value in table.values])
        return cells[row]

    def draws(self):
        return tuple(Draw(table, tuple(cells.items())) for table, cells in self.tables.items())

    def scope(self, assignments):
        fixed = assigned(assignments, self.hypothesis.scope)
        return Scope(self.hypothesis, {}, World(self, fixed))


def overlap(known, piece):
    """The part of the known interval that lies in the piece, and its share of that interval."""
    low, high = max(known[0], piece[0]), min(known[1], piece[1])
    return (low, high), (high - low) / (known[1] - known[0]) if high - low > ROUNDING else 0.0


class World(NamedTuple):
    trial: Trial
    fixed: dict  # inputs and interventions

    def setting(self, changes):
        return World(self.trial, self.fixed | changes)

    def value(self, atom, needed_by=()):
        if atom in self.fixed:
            return self.fixed[atom]
        if atom in needed_by:
            return False  # The least fixed point: nothing helps to bring itself about.
        mechanism = self.trial.hypothesis.mechanism(atom)
        if mechanism is None:
            return False  # A given atom that the trial doesn't set.
        return mechanism.value(self.trial, lambda cause: self.value(cause, (*needed_by, atom)))

    def produced(self, cause, effect):
        assert effect not in self.fixed, "the language doesn't say what produces a set atom"
        mechanism = self.trial.hypothesis.mechanism(effect)
        return mechanism.produced(cause, self.value(effect), self.trial, self.value)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The body of an `observe`, or a query's conditions."""

    seen: tuple = ()  # propositions
    inputs: tuple = ()  # of (given atom, value)
    interventions: tuple = ()  # of (atom, value)

    @property
    def text(self):
        parts = [has_value(*pair).text for pair in self.inputs]
        parts += [f"do({has_value(*pair).text})" for pair in self.interventions]
        return ", ".join(parts + [proposition.text for proposition in self.seen])

    @property
    def assignments(self):
        return (*self.inputs, *self.interventions)

    @property
    def stated(self):
        """Each (atom, value) that is set, or is seen outright."""
        return (*self.assignments, *(term.literal for term in self.seen if term.literal))

    @property
    def is_plain(self):
        return all(term.literal for term in self.seen)

    def holds(self, scope):
        return all(proposition.evaluate(scope) for proposition in self.seen)


NOTHING = Evidence()


class Observation(NamedTuple):
    evidence: Evidence
    times: int = 1
    is_trial: bool = True

    @property
    def text(self):
        return f"observe {f'{self.times} times ' * (self.times != 1)}{self.evidence.text}"
