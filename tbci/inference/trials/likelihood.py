"""The factors that a batch's trials contribute.

A row is scored piece by piece. A piece is an observed atom, together with its unobserved
ancestors and the other observed atoms that share them. Rows that agree on a piece share its factor,
and atoms whose forms differ only in their variables share the work of writing it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Container, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tbci import limits, mistakes
from tbci.data.trials import Trials, is_off_by_default
from tbci.diagnostics import listed
from tbci.inference.joint import unweighted
from tbci.inference.parts import Groups
from tbci.inference.pieces import counted
from tbci.inference.sums.nested import FEW_ROWS, RowSum
from tbci.inference.totals import log_total
from tbci.inference.trials.gaps import Gaps, is_network
from tbci.inference.trials.patterns import Pattern, Patterned, shape_of
from tbci.inference.trials.trial import Trial
from tbci.model import ops
from tbci.model.atoms import Atom, Read, reachable
from tbci.model.dirichlet import Generic, Table, Urn
from tbci.model.forms import Urns
from tbci.model.ground import Model
from tbci.model.questions import reads_in
from tbci.model.tallies import Sample, Tally, distinct_rows, summed_by
from tbci.model.terms import CASE, Array, Expr, Leaf, Term, Var, hypothesis_test, variables

_MANY_ROWS = 20_000
_FEW_VARIABLES = 14
_FEWEST_PATTERNED = 8
_MOST_UNSEEN = 8
"""Rows of a pattern, for each that one of its atoms has on average."""
_FEW_GAPS = 14
_MOST_DRAWS = 400
_FEW_TABLE_ROWS = 81


class Piece(NamedTuple):
    scored: tuple[Atom, ...]
    latent: tuple[Atom, ...]
    rest: int = 0
    """For a row with more to it than values, which is scored whole: the number of that row + 1."""


class _Seen(NamedTuple):
    """A piece's distinct rows: its causes' values and then its own, with a count for each case."""

    piece: Piece
    causes: list[Atom]
    values: Array
    counts: Array


def _parted(atoms: Sequence[Atom], observed: Container[Atom], rest: int = 0) -> Piece:
    scored = tuple(atom for atom in atoms if atom in observed)
    return Piece(scored, tuple(atom for atom in atoms if atom not in observed), rest)


def tables_of(atoms: Collection[Atom]) -> list[Table]:
    return [table for atom in atoms if not atom.given for _, table in atom.form.tables()]


class Likelihood:
    def __init__(
        self, model: Model, trials: Trials, counts: Array, explicit: Collection[Table] | None
    ) -> None:
        """`explicit` are the `generic` tables not to integrate out. None means all."""
        self._model, self._trials, self._counts = model, trials, counts
        self._is_maximised = explicit is None
        """Then a trial's own variables have to be gone from its factor, or they would be fitted."""
        self._samples: dict[object, Sample] = {}
        self._alike: dict[Hashable, list[tuple[_Seen, list[Leaf]]]] = {}
        self.factors: list[Expr] = []
        pieces = self._pieces()
        gappy = {piece: rows for piece, rows in pieces.items() if piece.latent or piece.rest}
        tables = tables_of(model.atoms)
        opened = {*(tables if explicit is None else explicit)}
        fills = not opened and self._is_best_filled(gappy)
        opened.update(() if fills else self._worth_opening(gappy))
        self.urns: Urns = {table: Urn(None) for table in tables if table not in opened}
        for piece, rows in pieces.items():
            if piece not in gappy:
                self._score_complete(piece, rows)
        for alike in self._alike.values():
            self._score_alike(alike)
        if fills:
            self._score_filled(gappy)
            return
        for piece, rows in gappy.items():
            self._score(piece, rows, self.urns)

    def _pieces(self) -> dict[Piece, Array]:
        trials = self._trials
        live = np.flatnonzero(self._counts.any(1))
        state = (~np.isnan(trials.values[live])).astype(np.int8) + trials.forced[live]
        plain = trials.rest_of[live] == 0
        found: dict[Piece, list[Array]] = {}
        first, kinds = distinct_rows(state[plain])
        patterns = np.split(
            live[plain][np.argsort(kinds, kind="stable")], np.bincount(kinds).cumsum()
        )
        for pattern, rows in zip(state[plain][first], patterns, strict=False):
            known = {trials.atoms[column] for column in np.flatnonzero(pattern)}
            scored = [a for c in np.flatnonzero(pattern == 1) if not (a := trials.atoms[c]).given]
            for piece in self._split(scored, known):
                found.setdefault(piece, []).append(rows)
        for row in live[~plain].tolist():
            evidence = trials.evidence(row)
            start = [*dict(evidence.values), *(read.atom for read in reads_in(evidence.claims))]
            involved = [atom for atom in reachable(start, lambda a: a.causes) if not atom.given]
            settled = dict(evidence.values) | dict(evidence.world)
            found[_parted(involved, settled, row + 1)] = [np.array([row])]
        return {piece: np.sort(np.concatenate(rows)) for piece, rows in found.items()}

    def _split(self, scored: list[Atom], known: set[Atom]) -> list[Piece]:
        def linked(atom: Atom) -> list[Atom]:
            """What an atom can't be scored without: unobserved causes, and the rest of its loop."""
            loop = () if self._model.acyclic else atom.loop
            gaps = [
                other
                for other in self._model.inputs(atom)
                if other not in known and not other.given
            ]
            return gaps + [other for other in loop if other in observed]

        observed, groups = set(scored), Groups()
        involved = reachable(scored, linked)
        for atom in involved:
            groups.join([atom, *linked(atom)])
        members: dict[Atom, list[Atom]] = {}
        for atom in involved:
            members.setdefault(groups.find(atom), []).append(atom)
        return [_parted(atoms, observed) for atoms in members.values()]

    def _is_best_filled(self, gappy: dict[Piece, Array]) -> bool:
        touched = [atom for piece in gappy for atom in piece.scored + piece.latent]
        gaps = sum(self._counts[rows].max(1).sum() * len(p.latent) for p, rows in gappy.items())
        plain = self._model.acyclic and not any(piece.rest for piece in gappy)
        return bool(plain and gaps > _FEW_GAPS and is_network(touched))

    def _score_filled(self, gappy: dict[Piece, Array]) -> None:
        gaps = Gaps()
        for piece, rows in gappy.items():
            _, causes, values, counts = self._seen(piece, rows)
            for row, count in zip(values.tolist(), counts, strict=True):
                seen = dict(zip([*causes, *piece.scored], row, strict=True))
                gaps.add(seen, piece.scored + piece.latent, count)
        self.factors += gaps.factors(self.urns)

    def _worth_opening(self, gappy: dict[Piece, Array]) -> list[Table]:
        """Rows with gaps tie a table's trials together. With many, variables are cheaper."""
        touched = {piece: tables_of(piece.scored + piece.latent) for piece in gappy}
        draws = {p: self._counts[gappy[p]].max(1).sum() for p, tables in touched.items() if tables}
        tables = [table for piece in draws for table in touched[piece]]
        unsure = any(isinstance(edge, Term) for table in tables for edge in table.edges)
        if sum(n * len(piece.latent) for piece, n in draws.items()) <= _FEW_GAPS * (1 + unsure / 2):
            return []
        small = all(table.possible_rows <= _FEW_TABLE_ROWS for table in tables)
        return tables if small or sum(draws.values()) > _MOST_DRAWS else []

    def _project(self, atoms: Sequence[Atom], rows: Array) -> tuple[Array, Array]:
        """The distinct values of some atoms in some rows, and their counts."""
        trials = self._trials
        values = np.zeros((len(rows), len(atoms)))
        present = [place for place, atom in enumerate(atoms) if atom in trials.column]
        values[:, present] = trials.values[
            np.ix_(rows, np.array([trials.column[atoms[p]] for p in present], int))
        ]
        for place, atom in enumerate(atoms):
            if atom.given and not is_off_by_default(atom):
                unset = np.isnan(values[:, place]) | (place not in present)
                if unset.any():
                    trial = trials.describe_row(int(rows[unset.argmax()]))
                    raise mistakes.GIVEN_NOT_SET.at(None, atom=atom.name, trial=trial)
        first, kinds = distinct_rows(values)
        return values[first], summed_by(kinds, len(first), self._counts[rows])

    def _score_complete(self, piece: Piece, rows: Array) -> None:
        atom = piece.scored[0]
        tables = [(used, table) for used, table in atom.form.tables() if table in self.urns]
        for used, table in tables:
            family = sorted([atom, *atom.causes], key=lambda member: member.index)
            key = (*family, rows.tobytes())
            if key not in self._samples:
                sizes = tuple(member.domain.size or 0 for member in family)
                self._samples[key] = Sample(*self._project(family, rows), sizes)
            causes = list(map(family.index, atom.causes))
            tally = Tally(self._samples[key], causes, family.index(atom), alone=not atom.loop)
            urn = self.urns[table] = Urn(tally)
            self.factors.append(ops.scale(used, urn.log_score(table)))
        if not (tables and isinstance(atom.form, Generic)):
            self._score(piece, rows, {table: Urn(None, counted=True) for _, table in tables})

    def _score(self, piece: Piece, rows: Array, urns: Urns) -> None:
        if piece.rest:
            evidence, name = (
                self._trials.evidence(piece.rest - 1),
                self._trials.describe_row(piece.rest - 1),
            )

            def whole_row() -> Trial:
                trial = Trial(self._model, urns, name=name)
                trial.observe(evidence)
                return trial

            self._add_row(piece, whole_row, self._counts[rows[0]], urns)
            return
        seen = self._seen(piece, rows)
        if not urns and (found := _shape(seen)):
            self._alike.setdefault(found[0], []).append((seen, found[1]))
        else:
            self._score_rows(seen, urns)

    def _seen(self, piece: Piece, rows: Array) -> _Seen:
        inside = {*piece.scored, *piece.latent}
        around = [c for atom in (*piece.scored, *piece.latent) for c in self._model.inputs(atom)]
        causes = [cause for cause in dict.fromkeys(around) if cause not in inside]
        return _Seen(piece, causes, *self._project([*causes, *piece.scored], rows))

    def _trial(self, seen: _Seen, urns: Urns, row: Sequence[Expr]) -> Trial:
        trial = Trial(self._model, urns, dict(zip(seen.causes, row, strict=False)))
        trial.see(zip(seen.piece.scored, row[len(seen.causes) :], strict=True))
        return trial

    def _score_rows(self, seen: _Seen, urns: Urns) -> None:
        piece, _, values, counts = seen
        if len(values) > FEW_ROWS and not self._is_sequential(piece, urns):
            index = Leaf("row", len(values))
            any_row = self._trial(seen, urns, [ops.lookup(column, index) for column in values.T])
            own = any_row.own_part(any_row.factors())
            # A loop of times needs no noise of its own only when their order is known.
            is_quick = all(var.size for var in own.priors) or (self._is_maximised and piece.latent)
            if is_quick and _is_one_term(len(values), body := log_total(own)):
                each = ops.lookup(counts, index, CASE if counts.shape[1] > 1 else 0.0)
                self.factors.append(RowSum(index)(each, body, _by_case(counts.sum(0))))
                return
        for row, count in zip(values.tolist(), counts, strict=True):
            self._add_row(piece, partial(self._trial, seen, urns, row), count, urns)

    def _score_alike(self, alike: Sequence[tuple[_Seen, list[Leaf]]]) -> None:
        """Scores each distinct row for the first atom alone, as a pattern for them all."""
        values = np.concatenate([seen.values for seen, _ in alike])
        first, kinds = distinct_rows(values)
        if len(first) * len(alike) > len(values) * min(len(alike) / 2, _MOST_UNSEEN):
            for seen, _ in alike:
                self._score_rows(seen, {})
            return
        owners = np.repeat(np.arange(len(alike)), [len(seen.values) for seen, _ in alike])
        counts = np.zeros((len(first), len(alike), self._counts.shape[1]))
        counts[kinds, owners] = np.concatenate([seen.counts for seen, _ in alike])
        (model, model_leaves), totals = alike[0], dict[Expr, Array]()
        for row, each in zip(values[first].tolist(), counts, strict=True):
            for factor, n in counted([_log_chance(self._trial(model, {}, row))]).items():
                factor, n = (ops.scale(n, factor), 1.0) if isinstance(n, Term) else (factor, n)
                totals[factor] = totals.get(factor, 0.0) + n * each
        pattern = Pattern(variables(totals), tuple(totals))
        place_of = {leaf: place for place, leaf in enumerate(model_leaves)}
        by_atom = np.reshape(list(totals.values()), (-1, *counts.shape[1:])).swapaxes(0, 1)
        for (_, own), each in zip(alike, by_atom, strict=True):
            powers = each[:, 0].tolist() if each.shape[1] == 1 else list(map(_by_case, each))
            args = [own[place_of[var]] for var in pattern.variables]
            self.factors.append(Patterned(pattern, powers)(CASE, *args))

    def _is_sequential(self, piece: Piece, urns: Urns) -> bool:
        """Whether each trial needs variables of its own, which the whole plan then has to sum."""
        learns = any(
            t in urns and not urns[t].counted for t in tables_of(piece.scored + piece.latent)
        )
        return learns or not (self._is_maximised or all(a.domain.size for a in piece.latent))

    def _add_row(self, piece: Piece, make: Callable[[], Trial], counts: Array, urns: Urns) -> None:
        if not self._is_sequential(piece, urns):
            self.factors.append(ops.scale(_by_case(counts), _log_chance(make())))
            return
        if counts.max() > limits.SEPARATE_TRIALS:
            what = (
                f"trials that each need variables for {listed([a.name for a in piece.latent], 4)}"
            )
            raise mistakes.TOO_MANY.at(None, what=what, limit=limits.SEPARATE_TRIALS)
        for repeat in range(int(counts.max())):
            present = ops.lookup(counts > repeat, CASE)
            urns.update({table: urn._replace(present=present) for table, urn in urns.items()})
            trial = make()
            factors = trial.factors()
            self.factors += [ops.scale(present, factor) for factor in factors]
            if present != 1:  # each value of a free variable weighs 1, even without the trial
                ways = [math.log(var.size or 1) for var in unweighted(trial.own_part(factors))]
                self.factors.append(ops.scale(ops.not_(present), -math.fsum(ways)))


def _by_case(counts: Array) -> Expr:
    return ops.lookup(counts, CASE)


def _log_chance(trial: Trial) -> Expr:
    return log_total(trial.own_part(trial.factors()))


def _is_one_term(rows: int, body: Expr) -> bool:
    """One term for all rows depends on everything that any row does, which can cost more."""
    return rows > (FEW_ROWS if len(variables([body])) <= _FEW_VARIABLES else _MANY_ROWS)


def _shape(seen: _Seen) -> tuple[Hashable, list[Leaf]] | None:
    """A key for atoms that give equal rows equal factors, but for the variables that come with it.

    None unless the piece is one atom, with enough rows to be worth it.
    """
    atom, *others = seen.piece.scored
    if others or seen.piece.latent or atom.loop or len(seen.values) < _FEWEST_PATTERNED:
        return None
    is_lasting = hypothesis_test()
    log_chance = atom.form.distribution({}).log_prob(atom.read())
    if _is_one_term(len(seen.values), log_chance):
        return None
    shape, own = shape_of(log_chance)
    if any(isinstance(leaf, Var) and not is_lasting(leaf) for leaf in own):
        return None  # the form has noise of its own, whose prior the shape leaves out
    columns = {each: column for column, each in enumerate([*seen.causes, atom])}
    reads = tuple([columns[leaf.atom] for leaf in own if isinstance(leaf, Read)])
    return (shape, reads, len(columns)), own
