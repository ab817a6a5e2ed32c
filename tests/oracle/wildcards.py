"""`P(*)` and `P(* -> *)`."""

import itertools
from typing import Any, NamedTuple

from .queries import Occasion, call_text, probability
from .terms import FALSE, TRUE, Term, edge, has_value


class Wildcard(NamedTuple):
    """A query whose answers are told apart by their labels, since they come in no stated order."""

    text: str
    answers: Any  # learner -> {label: (value, whether it has to be listed)}


def every_atom(predicates, conditions):
    def answers(learner):
        found = {}
        for atom in learner.atoms(p for p in predicates if p.kind == "listed" and not p.given):
            is_open = atom.symbol.name not in conditions.text
            for value in [TRUE] if TRUE in atom.symbol.values else atom.symbol.values:
                asked = probability(has_value(atom, value), conditions)
                found[asked.text] = Occasion(learner, None, None).answer(asked), is_open
        return found

    return Wildcard(call_text("P", Term("*", None), conditions), answers)


def every_edge(predicates):
    def answers(learner):
        found, impossible = {}, Occasion(learner, None, None).answer(probability(FALSE))
        for cause, effect in itertools.permutations(learner.atoms(predicates), 2):
            link = edge(cause, effect)
            is_possible = any(link.evaluate(hypothesis.scope) for _, hypothesis in learner.prior)
            asked = probability(link)
            value = Occasion(learner, None, None).answer(asked) if is_possible else impossible
            found[asked.text] = value, is_possible
        return found

    return Wildcard("P(* -> *)", answers)
