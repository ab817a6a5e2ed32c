"""Rows with many gaps, when a network of `generic` tables is being learnt.

The tables stay integrated out, and each gap becomes a variable that is sampled with the edges.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tbci import limits, mistakes
from tbci.inference.sums.grid import Grid
from tbci.model import ops
from tbci.model.atoms import Atom
from tbci.model.dirichlet import Generic, Table, Urn
from tbci.model.distributions import Finite
from tbci.model.forms import Urns
from tbci.model.tallies import Tally
from tbci.model.terms import CASE, Args, Array, Expr, Leaf, Op, Term, evaluate

_FEWEST_NODES = 3
"""With fewer, the tables' own variables can be integrated exactly."""


class Row(NamedTuple):
    present: Expr
    value: Expr
    inputs: Args


class GappyScore(Op):
    """The log probability of some rows under a table, after the complete ones in its tally.

    Its arguments are those of a `DirichletScore`, and then the rows. It keeps them in view for a
    sampler that does the counting itself, since spelling it out takes a term for each pair of rows.
    """

    def __init__(self, table: Table, tally: Tally | None) -> None:
        super().__init__(
            "gappy score", self._compute, self._present_only, (-ops.INF, 0.0), holds_data=True
        )
        self.table, self.tally = table, tally
        self.head = 2 + len(table.edges)
        """How many arguments come before the rows."""

    def rows(self, args: Args) -> list[Row]:
        starts = range(self.head, len(args), self.head)
        return [Row(args[at], args[at + 1], args[at + 2 : at + self.head]) for at in starts]

    def _present_only(self, *args: Expr) -> Args:
        return (*args[: self.head], *_flat([row for row in self.rows(args) if row.present != 0]))

    def spelt_out(self, args: Args) -> Expr:
        table, tally, logs = copy.copy(self.table), copy.copy(self.tally), []
        table.strength, table.edges = args[0], args[2 : self.head]
        if tally:
            tally.case = args[1]
        draws = _urn(table, tally, rows := self.rows(args)).draws
        for place, row in enumerate(rows):
            chances = Generic(table, row.inputs).distribution({table: Urn(tally, draws[:place])})
            logs.append(ops.scale(row.present, chances.log_prob(row.value)))
        return ops.add(*logs)

    def _compute(self, *values: Any) -> Any:
        args = tuple(x if isinstance(x, float) else Leaf("argument") for x in values)
        known: dict[Term, Any] = {
            arg: x for arg, x in zip(args, values, strict=True) if isinstance(arg, Term)
        }
        return evaluate(self.spelt_out(args), known)

    def work(self, args: Args, grid: Grid) -> float:
        return grid.size(frozenset().union(*map(grid.scope, args))) * len(args) ** 2 / self.head


def _flat(rows: Sequence[Row]) -> Iterator[Expr]:
    return (x for row in rows for x in (row.present, row.value, *row.inputs))


def _urn(table: Table, tally: Tally | None, rows: Sequence[Row]) -> Urn:
    return Urn(tally, tuple((table.codes(row.inputs), row.value, row.present) for row in rows))


def is_network(atoms: Sequence[Atom]) -> bool:
    """Whether the atoms that gaps touch are such a network. The theory has to require acyclic."""
    plain = all(isinstance(atom.form, Generic) and not atom.hidden for atom in atoms)
    return plain and any(len(atom.loop) >= _FEWEST_NODES for atom in atoms)


class Gaps:
    def __init__(self) -> None:
        self._rows: dict[Atom, list[Row]] = {}
        self._weights: list[Expr] = []

    def add(self, seen: Mapping[Atom, Expr], scored: Sequence[Atom], counts: Array) -> None:
        """One row, with a count for each case. Its gaps are the scored atoms that aren't seen."""
        if len(self._weights) + counts.max() > limits.SEPARATE_TRIALS:
            raise mistakes.TOO_MANY.at(None, what="rows with gaps", limit=limits.SEPARATE_TRIALS)
        sizes = {atom: atom.domain.size or 1 for atom in scored if atom not in seen}
        for repeat in range(int(counts.max())):
            present, values = ops.lookup(counts > repeat, CASE), dict(seen)
            for atom, size in sizes.items():
                values[atom] = Finite(*[-math.log(size)] * size).draw(f"a gap in {atom.name}")
            # This undoes those even priors, which sum to 1 in a case that lacks the row.
            self._weights.append(ops.scale(present, math.log(math.prod(sizes.values()))))
            for atom in scored:
                row = Row(present, values[atom], tuple(values[cause] for cause in atom.causes))
                self._rows.setdefault(atom, []).append(row)

    def factors(self, urns: Urns) -> list[Expr]:
        """Also adds the rows to the urns, which hold the complete ones already."""
        factors = [ops.add(*self._weights)]
        for atom, rows in self._rows.items():
            assert isinstance(atom.form, Generic)
            table = atom.form.table
            score = GappyScore(table, tally := urns[table].tally)
            case = tally.case if tally else 0.0
            factors.append(score(table.strength, case, *table.edges, *_flat(rows)))
            urns[table] = _urn(table, tally, rows)
        return factors
