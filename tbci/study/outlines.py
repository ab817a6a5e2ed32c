"""What each condition is and what it has to explain, found without solving anything."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tbci.compiler.evidence import spell_value
from tbci.diagnostics import Diagnostic
from tbci.model.questions import reads_in
from tbci.model.terms import Array
from tbci.study.batch import Batch
from tbci.study.workspace import Workspace
from tbci.syntax import tree


class Outline(NamedTuple):
    name: str | None
    labels: dict[str, str]
    """Its value in each `by` column, and under "condition" the name of its block."""
    atoms: tuple[str, ...]
    """Those that have a form and aren't about a hidden entity."""
    explained: dict[str, dict[str, float]]
    """For each of them that is observed, the number of trials on which each thing was seen."""
    maximises: bool
    """Whether it has `estimate mle`."""


def outlines(
    workspace: Workspace, queries: Sequence[tree.Query] | None
) -> tuple[list[Outline], list[Diagnostic]]:
    def work(batch: Batch) -> list[Outline]:
        batch.questions(queries)
        return outlines_of(batch)

    return workspace.for_each_condition(queries, work)


def outlines_of(batch: Batch) -> list[Outline]:
    atoms = tuple(atom.name for atom in batch.model.atoms if not (atom.given or atom.hidden))
    maximises = bool(batch.program.of_kind(tree.Estimate))
    cases = zip(batch.names, batch.cases.tolist(), _explained(batch), strict=True)
    return [
        Outline(name, batch.family.labels(case), atoms, explained, maximises)
        for name, case, explained in cases
    ]


def _explained(batch: Batch) -> list[dict[str, dict[str, float]]]:
    trials, counts = batch.trials, batch.trials.counts()
    tallies: dict[str, dict[str, Array]] = {}
    for column, atom in enumerate(trials.atoms):
        seen = np.flatnonzero(~np.isnan(trials.values[:, column]) & ~trials.forced[:, column])
        values, kinds = np.unique(trials.values[seen, column], return_inverse=True)
        totals = np.zeros((len(values), batch.size))
        np.add.at(totals, kinds, counts[seen])
        if not atom.given:
            spelt = [spell_value(atom, value) for value in values.tolist()]
            tallies[atom.name] = dict(zip(spelt, totals, strict=True))
    for number, rest in enumerate(trials.rests):
        for atom in {read.atom for read in reads_in(rest.claims) if not read.atom.given}:
            tally = tallies.setdefault(atom.name, {})
            tally["more"] = tally.get("more", 0.0) + counts[trials.rest_of == number].sum(0)
    return [
        {
            name: own
            for name, tally in tallies.items()
            if (own := {k: float(n[case]) for k, n in tally.items() if n[case]})
        }
        for case in range(batch.size)
    ]
