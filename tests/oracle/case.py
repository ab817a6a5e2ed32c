"""A whole theory: its text, and the answers that it should give."""

from dataclasses import dataclass, field

from .forms import block
from .queries import Budget, Learner
from .wildcards import Wildcard


def set_lines(settings):
    return [f"set {param.text} = {value.text}" for param, value in settings]


@dataclass
class Condition:
    name: str = ""
    constraints: list = field(default_factory=list)
    settings: list = field(default_factory=list)
    observations: list = field(default_factory=list)
    queries: list = field(default_factory=list)
    newcomers: list = field(default_factory=list)  # `entities` statements

    @property
    def text(self):
        parts = self.newcomers + self.constraints + self.observations + self.queries
        return block(f'condition "{self.name}"', set_lines(self.settings) + [p.text for p in parts])

    def after(self, shared):
        """The shared statements and its own, with each new entity straight after its fellows."""
        statements = shared + self.constraints
        for new in self.newcomers:
            opening = new.text.partition(":")[0] + ":"
            last = max(place for place, s in enumerate(statements) if s.text.startswith(opening))
            statements.insert(last + 1, new)
        return statements


@dataclass
class Case:
    statements: list
    observations: list
    queries: list
    settings: list = field(default_factory=list)  # of (param, constant)
    conditions: list = field(default_factory=list)
    answers: list | None = None  # of (query, its values), by condition and then by query
    zeros: list = field(default_factory=list)  # queries that come to 0 in any theory, if defined
    wildcard: Wildcard | None = None
    wildcard_answers: list = field(default_factory=list)  # by condition
    atoms: list = field(default_factory=list)  # those of named entities
    entities: dict = field(default_factory=dict)  # by named type
    tolerance: float = 1e-8

    @property
    def text(self):
        lines = [statement.text for statement in self.statements if statement.text]
        lines += set_lines(self.settings)
        lines += [part.text for part in self.observations + self.queries + self.conditions]
        return "\n".join(lines) + "\n"

    def expected(self):
        """The answers by condition, then by query; None where undefined."""
        if self.answers is None:
            self.solve(Budget())
        return [value for _, values in self.answers for value in values]

    def solve(self, budget):
        answers = []
        for condition in self.conditions or [Condition()]:
            learner = Learner(
                condition.after(self.statements),
                self.settings + condition.settings,
                self.observations + condition.observations,
                budget,
            )
            answers += [(q, q.answers(learner)) for q in self.queries + condition.queries]
            if self.wildcard:
                self.wildcard_answers.append(self.wildcard.answers(learner))
        self.answers = answers
