"""The ground model: everything that a theory says about one set of entities."""

from __future__ import annotations

from collections.abc import Iterable

from tbci.diagnostics import Span
from tbci.model.atoms import Atom
from tbci.model.terms import Expr, Var


class Model:
    """A hypothesis is a value for each variable that these terms mention."""

    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self.constraints: list[tuple[Expr, Span]] = []
        """The log weight that each `require` and `prefer` multiplies the prior by."""
        self.acyclic = False
        """Whether hypotheses with a cycle are ruled out, so that no loop is a mechanism."""
        self.gates: dict[Var, list[Expr]] = {}
        """For each variable that a form uses, the terms that say when each use is in effect."""

    @property
    def prior_factors(self) -> list[Expr]:
        return [log_weight for log_weight, _ in self.constraints]

    def inputs(self, atom: Atom) -> Iterable[Atom]:
        """What an atom's value is worked out with: its causes, and the rest of its mechanism."""
        return atom.causes if self.acyclic or not atom.loop else (*atom.causes, *atom.loop)

    def edges(self) -> list[tuple[Atom, Atom, Expr]]:
        """Each possible edge's cause, effect and term, by cause and then by effect."""
        found = [(c, effect, edge) for effect in self.atoms for c, edge in effect.causes.items()]
        found = [edge for edge in found if "y" not in (edge[0].domain.kind, edge[1].domain.kind)]
        return sorted(found, key=lambda edge: (edge[0].index, edge[1].index))
