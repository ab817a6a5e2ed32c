"""The data of a batch of conditions: distinct rows, and the order that they came in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tbci import limits, mistakes
from tbci.compiler.evidence import Observation
from tbci.compiler.scope import Env
from tbci.model.atoms import ACTUAL, Atom
from tbci.model.questions import Evidence, reads_in
from tbci.model.tallies import distinct_rows
from tbci.model.terms import CASE, Array, Expr, Term, evaluate, leaves


class Block(NamedTuple):
    """The trials of one `observe` or one table: some rows, and entries that repeat them."""

    atoms: Sequence[Atom]
    values: Array
    """A row for each kind of trial and a column for each atom, with NaN where it is unobserved."""
    forced: Array
    cases: Array
    rows: Array
    counts: Array
    place: Callable[[int], str]
    """Where an entry was written."""
    rest: Evidence = Evidence()
    """What the columns can't hold."""
    is_trial: bool = True


def observed(observation: Observation, env: Env, cases: int) -> Block:
    statement, evidence = observation.statement, observation.evidence(env)
    times, span = observation.times.run(env), (statement.times or statement).span
    if leaves(times) - {CASE}:
        raise mistakes.NOT_KNOWN.at(span, what="the number of trials")
    with np.errstate(all="ignore"):
        counts = np.broadcast_to(evaluate(times, {CASE: np.arange(cases)}), cases).astype(float)
    whole = np.round(counts)
    if not (fine := (counts >= 0) & (np.abs(counts - whole) < 1e-9)).all():
        raise mistakes.NOT_WHOLE.at(
            span, what="the number of trials", value=f"{counts[~fine][0]:g}"
        )
    if whole.max() > limits.TRIALS:
        raise mistakes.TOO_MANY.at(span, what="trials", limit=limits.TRIALS)
    plain = not any(isinstance(value, Term) for _, value in evidence.world)
    forced = dict(evidence.world) if plain else {}
    known: dict[Atom, Expr] = {**dict(evidence.values), **forced}
    return Block(
        list(known),
        np.array([list(known.values())], float),
        np.array([[atom in forced for atom in known]], bool),
        np.arange(cases),
        np.zeros(cases, int),
        whole,
        lambda _: statement.span.place,
        Evidence(ACTUAL if plain and not evidence.claims else evidence.world, (), evidence.claims),
        bool(
            evidence.world or evidence.values or reads_in(evidence.claims) or 0 in evidence.claims
        ),
    )


class Trials:
    def __init__(self, blocks: Sequence[Block], cases: int) -> None:
        self.cases = cases
        self.atoms = sorted(
            {atom for block in blocks for atom in block.atoms}, key=lambda a: a.index
        )
        self.column = {atom: place for place, atom in enumerate(self.atoms)}
        self.rests = list(dict.fromkeys([Evidence(), *(block.rest for block in blocks)]))
        starts = np.cumsum([0, *(len(block.values) for block in blocks)])
        values = np.full((starts[-1], len(self.atoms)), np.nan)
        forced = np.zeros(values.shape, bool)
        rest_of = np.zeros(len(values), int)
        rest_number = {rest: number for number, rest in enumerate(self.rests)}
        for block, start, end in zip(blocks, starts, starts[1:], strict=False):
            columns = [self.column[atom] for atom in block.atoms]
            values[start:end, columns], forced[start:end, columns] = block.values, block.forced
            rest_of[start:end] = rest_number[block.rest]
        unset = np.isnan(values) & np.array([is_off_by_default(atom) for atom in self.atoms], bool)
        values[unset] = 0.0
        of_trial = np.repeat(np.array([block.is_trial for block in blocks], bool), np.diff(starts))
        keys = np.column_stack([values, forced[:, forced.any(0)], rest_of, of_trial])
        first, kinds = distinct_rows(keys)
        self.is_trial: Array = of_trial[first]
        """By row. The others are evidence about the hypothesis alone."""
        self.values: Array = values[first]
        self.forced: Array = forced[first]
        self.rest_of: Array = rest_of[first]

        def joined(parts: list[Array], kind: type) -> Array:
            return np.concatenate([np.zeros(0, kind), *parts])

        self._places = [block.place for block in blocks]
        self._offsets = np.cumsum([0, *(len(block.rows) for block in blocks)])
        entry_cases = joined([block.cases for block in blocks], int)
        self._order = np.argsort(entry_cases, kind="stable")
        self._cases = entry_cases[self._order]
        rows = joined(
            [block.rows + start for block, start in zip(blocks, starts, strict=False)], int
        )
        self._rows = kinds[rows][self._order]
        self._counts = joined([block.counts for block in blocks], float)[self._order]
        self._lengths = self._counts * self.is_trial[self._rows]
        self.totals: Array = np.bincount(self._cases, self._lengths, cases)
        """How many trials each case has."""
        self._before = self._lengths.cumsum() - self._lengths
        self._before -= (self.totals.cumsum() - self.totals)[self._cases]

    def counts(self, after: int | None = None, without: int | None = None) -> Array:
        """How often each row occurs in each case: in its first trials, or with one left out."""
        counts = self._counts
        if after is not None:
            of_trials = np.clip(after - self._before, 0, counts)
            counts = np.where(self._lengths > 0, of_trials, counts * (self._before <= after))
        if without is not None and (after is None or without <= after):
            counts = counts - self._holds(without)
        return self._totalled(counts)

    def _holds(self, trial: int) -> Array:
        holds: Array = (self._before < trial) & (trial <= self._before + self._lengths)
        return holds

    def rows_of(self, trial: int) -> Array:
        """The row of one trial, numbered from 1, in each case."""
        rows: Array = self._rows[self._holds(trial)]
        return rows

    def entries_of(self, trial: int, block: int) -> Array:
        """The entries of a block that hold that trial, in the cases where it does."""
        entries = self._order[self._holds(trial)] - self._offsets[block]
        found: Array = entries[(entries >= 0) & (entries < np.diff(self._offsets)[block])]
        return found

    def values_of(self, atom: Atom) -> Array:
        if atom in self.column:
            return self.values[:, self.column[atom]]
        return np.full(len(self.values), 0.0 if is_off_by_default(atom) else np.nan)

    def evidence(self, row: int) -> Evidence:
        rest = self.rests[self.rest_of[row]]
        cells = zip(self.atoms, self.values[row].tolist(), self.forced[row], strict=True)
        known = [(atom, value, forced) for atom, value, forced in cells if value == value]
        world = rest.world or tuple((atom, value) for atom, value, forced in known if forced)
        values = tuple((atom, value) for atom, value, forced in known if not forced)
        return Evidence(world, values, rest.claims)

    def entry_ranges(self) -> tuple[Array, Array]:
        """Each case's first entry, and one past its last."""
        ends = np.searchsorted(self._cases, np.arange(self.cases + 1))
        return ends[:-1], ends[1:]

    def counts_before(self, entries: Array) -> Array:
        """How often each row occurs before one entry of each case."""
        return self._totalled(self._counts * (np.arange(len(self._cases)) < entries[self._cases]))

    def _totalled(self, counts: Array) -> Array:
        cells, size = self._rows * self.cases + self._cases, len(self.values) * self.cases
        return np.bincount(cells, counts, size).reshape(-1, self.cases).astype(float)

    def describe_row(self, row: int) -> str:
        return self.describe(int((self._rows == row).argmax()))

    def describe(self, entry: int) -> str:
        original = int(self._order[entry])
        block = int(np.searchsorted(self._offsets, original, "right")) - 1
        place = self._places[block](original - int(self._offsets[block]))
        if not self._lengths[entry]:
            return f"the observation at {place}"
        return f"trial {int(self._before[entry]) + 1} ({place})"


def is_off_by_default(atom: Atom) -> bool:
    return atom.given and atom.domain.kind == "boolean"
