"""Runs trials forward under drawn hypotheses, from the same forms that give the likelihood.

Arrays have a row for each hypothesis and a column for each trial.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tbci.inference.priors import uniforms
from tbci.model import ops
from tbci.model.atoms import Atom, Read
from tbci.model.dirichlet import Table, Urn
from tbci.model.forms import Copy, Mechanism, Urns
from tbci.model.ground import Model
from tbci.model.tallies import distinct_rows
from tbci.model.terms import (
    CASE,
    Args,
    Array,
    Expr,
    Leaf,
    Op,
    Substitution,
    Term,
    age,
    evaluate,
    hypothesis_test,
    leaves,
    variables,
)

_RUN = Leaf("run")
"""Which of the hypotheses is meant."""
_component = Op("component", lambda vector, place: vector[..., int(place)])


class _Noise(Leaf):
    """Uniform, and drawn afresh on each trial."""

    def __init__(self) -> None:
        super().__init__("noise", None, ops.UNIT)


class _Dirichlet(Op):
    """A row of a `generic` table, drawn when a hypothesis first needs it and then kept.

    Its arguments are the run, the row's codes and its weights. The result has one more axis.
    """

    def __init__(self, size: int, random: np.random.Generator) -> None:
        super().__init__("dirichlet", self._draw, holds_data=True)
        self._size, self._random = size, random
        self._rows: dict[bytes, Array] = {}

    def _draw(self, *args: Any) -> Array:
        stacked = np.stack(np.broadcast_arrays(*args), -1) + 0.0
        flat = stacked.reshape(-1, len(args))
        first, kinds = distinct_rows(flat[:, : -self._size])
        keys, weights = np.split(flat[first], [-self._size], 1)
        # In logs, since a gamma draw with a small shape rounds to 0.
        logs = np.log(self._random.gamma(weights + 1))
        logs += np.log(uniforms(self._random, weights.shape)) / weights
        fresh = np.exp(logs - logs.max(1, keepdims=True))
        rows = [self._rows.setdefault(k.tobytes(), row) for k, row in zip(keys, fresh, strict=True)]
        return np.array(rows)[kinds].reshape(*stacked.shape[:-1], self._size)


class _DrawnUrn(Urn):
    """Predicts from one draw of its table for each hypothesis, and not from their average."""

    draw: _Dirichlet

    def weights(self, table: Table, codes: Args) -> list[Expr]:
        row = self.draw(_RUN, *codes, *super().weights(table, codes))
        return [_component(row, float(value)) for value in range(table.size)]


class Simulator:
    def __init__(self, model: Model, urns: Urns, random: np.random.Generator) -> None:
        """`urns` are the posterior's, which hold what the data say of each `generic` table."""
        self._random = random
        drawn: Urns = {}
        for table, urn in urns.items():
            drawn[table] = own = _DrawnUrn(*urn)
            own.draw = _Dirichlet(table.size, random)
        self.mechanisms = {
            atom: _mechanism(atom, drawn, model.acyclic)
            for atom in sorted(model.atoms, key=lambda atom: (atom.rank, atom.index))
            if not atom.given
        }
        """Each atom's value, in terms of the hypothesis, its causes and its noise."""

    def run(
        self,
        hypotheses: Mapping[Any, Array],
        settings: Mapping[Atom, Array],
        shape: tuple[int, int],
    ) -> dict[Atom, Array]:
        """`settings` hold each given atom, and each that is set, with NaN where it isn't."""
        fixed: dict[Term, Any] = {var: values[:, None] for var, values in hypotheses.items()}
        fixed |= {CASE: np.zeros(()), _RUN: np.arange(shape[0])[:, None]}
        values = {atom: np.broadcast_to(settings[atom], shape) for atom in settings if atom.given}
        for _, unit in itertools.groupby(self.mechanisms, key=lambda atom: atom.rank):
            self._settle(list(unit), fixed, values, settings, shape)
        return values

    def _settle(
        self,
        unit: Sequence[Atom],
        fixed: Mapping[Term, Any],
        values: dict[Atom, Array],
        settings: Mapping[Atom, Array],
        shape: tuple[int, int],
    ) -> None:
        """Updates one atom, or the atoms of a loop until they rest.

        From nothing happening, that is the least fixed point. An acyclic graph has no other.
        """
        steps: dict[Atom, Callable[[], Array]] = {}
        for atom in unit:
            values[atom] = np.full(shape, np.inf if atom.domain.kind == "time" else 0.0)
            steps[atom] = self._step(self.mechanisms[atom], fixed, values, shape)
        for _ in unit:
            changed = False
            for atom, step in steps.items():
                forced = settings.get(atom, np.nan)
                new = np.where(np.isnan(forced), step(), forced)
                changed |= not np.array_equal(new, values[atom])
                values[atom] = new
            if not changed:
                break

    def _step(
        self,
        mechanism: Expr,
        fixed: Mapping[Term, Any],
        values: Mapping[Atom, Array],
        shape: tuple[int, int],
    ) -> Callable[[], Array]:
        own = sorted(leaves(mechanism), key=age)
        known: dict[Term, Any] = {
            leaf: uniforms(self._random, shape) if isinstance(leaf, _Noise) else fixed[leaf]
            for leaf in own
            if not isinstance(leaf, Read)
        }

        def step() -> Array:
            reads: dict[Term, Any] = {r: values[r.atom] for r in own if isinstance(r, Read)}
            return np.asarray(np.zeros(shape) + evaluate(mechanism, known | reads))

        return step


def _mechanism(atom: Atom, urns: Urns, acyclic: bool) -> Expr:
    is_lasting = hypothesis_test()
    # Round a cycle each cause needs its own draw, which is also the quick way to an arrival time.
    if isinstance(atom.form, Mechanism) and ((atom.loop and not acyclic) or not atom.domain.size):
        value = atom.form.with_noise([Copy(atom.form, 0.0, {})])[0][0].outcome()
    else:
        value = atom.form.distribution(urns).quantile(_Noise())
    while coins := [var for var in variables([value]) if not is_lasting(var)]:
        value = Substitution({var: var.prior.quantile(_Noise()) for var in coins})(value)
    return value
