"""Observations and questions, once they are ground."""

from __future__ import annotations

from typing import NamedTuple

from tbci.diagnostics import Span
from tbci.model.atoms import ACTUAL, Atom, Read, World
from tbci.model.terms import ANYTHING, Args, Leaf, age, leaves


class Evidence(NamedTuple):
    """What is known of one trial."""

    world: World = ACTUAL
    """Its interventions."""
    values: tuple[tuple[Atom, float], ...] = ()
    """Atoms seen in that world, and given atoms' settings."""
    claims: Args = ()
    """Whatever else holds: of the hypothesis, of several atoms at once, or of other worlds."""


class Ask(Leaf):
    """A number that only inference can supply, such as the value of one `P(...)`."""

    __slots__ = ("evidence", "kind", "level", "span", "targets")

    def __init__(
        self, kind: str, span: Span, targets: Args, evidence: Evidence, level: float = 0.0
    ) -> None:
        super().__init__(kind, None, (0.0, 1.0) if kind == "P" else ANYTHING)
        self.kind = kind
        """P, support, mean, sd, quantile, log_evidence or chi_square"""
        self.span = span
        self.targets = targets
        self.evidence = evidence
        self.level = level
        """Which quantile."""


def reads_in(exprs: Args) -> list[Read]:
    """The atoms that some terms read, with those that their worlds and inner questions read."""
    found: dict[Read, None] = {}
    pending = list(exprs)
    while pending:
        expr = pending.pop()
        for leaf in sorted(leaves(expr), key=age):
            if isinstance(leaf, Read) and leaf not in found:
                found[leaf] = None
                pending.extend(value for _, value in leaf.world)
            elif isinstance(leaf, Ask):
                seen = [atom.read(leaf.evidence.world) for atom, _ in leaf.evidence.values]
                pending.extend([*leaf.targets, *leaf.evidence.claims, *seen])
    return list(found)
