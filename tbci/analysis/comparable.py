"""Makes sure that theories are held to the same data, and to the same ratings."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tbci import mistakes
from tbci.analysis.scores import Score, score
from tbci.diagnostics import Diagnostic, listed
from tbci.results import Answers
from tbci.workbench import Outline, Workbench


def check_same_data(benches: Mapping[str, Workbench]) -> list[Diagnostic]:
    """Evidence is a probability of data, so it compares only between theories of the same data."""
    found = {name: bench.conditions() for name, bench in benches.items()}
    (first, ours), *others = [(n, {c.name: c for c in own}) for n, (own, _) in found.items()]
    for second, theirs in others:
        if ours.keys() != theirs.keys():
            why, hint = "they have different conditions", "give them one study, as `--with` does"
            raise mistakes.NOT_COMPARABLE.at(None, first=first, second=second, why=why, hint=hint)
        for name, condition in ours.items():
            if difference := _difference(condition, theirs[name], first, second):
                why = difference + (f' in "{name}"' if name else "")
                hint = "each has to give a probability to the same observations"
                raise mistakes.NOT_COMPARABLE.at(
                    None, first=first, second=second, why=why, hint=hint
                )
    notes = [note for _, own in found.values() for note in own]
    maximised = any(condition.maximises for own, _ in found.values() for condition in own)
    return notes + ([mistakes.MAXIMISED_EVIDENCE.about(None)] if maximised else [])


def _difference(ours: Outline, theirs: Outline, first: str, second: str) -> str | None:
    # With data, an atom that is never observed is only a theory's way of explaining the rest.
    observed = ours.explained or theirs.explained
    atoms = [list(side.explained) if observed else side.atoms for side in (ours, theirs)]
    for name, own, other in ((first, *atoms), (second, *atoms[::-1])):
        if extra := [atom for atom in own if atom not in other]:
            return f"only `{name}` explains {listed(extra, 4)}"
    differing = [atom for atom, seen in ours.explained.items() if seen != theirs.explained[atom]]
    return f"they have different observations of {listed(differing, 4)}" if differing else None


def scores_as_written(answers: Mapping[str, Answers], notes: list[Diagnostic]) -> dict[str, Score]:
    """On the ratings that they all answer. Their queries may differ, as ways to read a question."""
    rated = {
        name: sorted([a for a in own if a.rated is not None], key=lambda a: a.condition or "")
        for name, own in answers.items()
    }
    first, *others = rated
    ratings = [(a.condition, a.rated) for a in rated[first]]
    for second in others:
        if [(a.condition, a.rated) for a in rated[second]] != ratings:
            why, hint = "they have different ratings", "each needs the same ones, in the same order"
            raise mistakes.NOT_COMPARABLE.at(None, first=first, second=second, why=why, hint=hint)
    values = {name: np.array([a.value for a in own], float) for name, own in rated.items()}
    values = {name: own for name, own in values.items() if np.isfinite(own).any()}
    shared = np.all([np.isfinite(own) for own in values.values()], 0)
    if lost := int((~shared).sum()):
        why = "some theory's answers to them are undefined or infinite"
        notes.append(mistakes.RATINGS_LEFT_OUT.about(None, count=lost, total=len(ratings), why=why))
    people = np.array([rating for _, rating in ratings], float)
    return {
        name: score(None, 0, people[shared], own[shared], None)
        for name, own in values.items()
        if shared.any()
    }
