"""Graphs to draw: each condition's atoms, and how probable each edge among them is."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from tbci.compiler.scope import Unbatchable
from tbci.inference.plans.planner import Solver
from tbci.model import ops
from tbci.model.atoms import Atom
from tbci.model.terms import Expr, Term
from tbci.study.answers import Graph
from tbci.study.batch import Batch
from tbci.study.learner import Learner
from tbci.study.workspace import Workspace

Edges: TypeAlias = dict[tuple[str, str], float]

FAINTEST = 0.05
"""An edge or a hidden cause that is less probable than this isn't drawn."""
SUREST = 0.995
"""An edge that is more probable than this needs no label."""


class Structure(NamedTuple):
    title: str
    named: tuple[str, ...]
    hidden: dict[str, str]
    """Each hidden node's label, by its name in `edges`."""
    edges: Edges


def _named(batch: Batch) -> tuple[str, ...]:
    atoms = batch.model.atoms
    return tuple(atom.name for atom in atoms if not atom.hidden and atom.domain.kind != "y")


def _hidden(batch: Batch) -> Iterator[tuple[str, list[Atom]]]:
    """The atoms of each predicate that is about hidden entities, and a label for them all."""
    for predicate in batch.unit.ontology.predicates.values():
        if atoms := [a for a in batch.unit.entities.atoms(predicate).values() if a.hidden]:
            yield f"{predicate.name}({', '.join(kind.name for kind in predicate.kinds)})", atoms


def of_graphs(workspace: Workspace, graphs: Sequence[Graph]) -> list[Structure]:
    def work(batch: Batch) -> list[tuple[str | None, tuple[tuple[str, ...], dict[str, str]]]]:
        hidden = {atom.name: label for label, atoms in _hidden(batch) for atom in atoms}
        return [(name, (_named(batch), hidden)) for name in batch.names]

    atoms, found = dict(workspace.for_each_condition((), work)[0]), []
    for graph in graphs:
        named, hidden = atoms[graph.condition]
        linked = {name: hidden[name] for edge in graph.edges for name in edge if name in hidden}
        posterior = "undefined" if graph.posterior is None else f"{graph.posterior:.3g}"
        title = f"posterior {posterior}, prior {graph.prior:.2g}"
        found.append(Structure(title, named, linked, dict.fromkeys(graph.edges, 1.0)))
    return found


def of_posterior(
    workspace: Workspace, solver: Solver, known: Mapping[str | None, Edges]
) -> list[Structure]:
    """For each of the conditions whose edges among named atoms are `known`, with hidden causes."""

    def work(batch: Batch) -> list[Structure | None]:
        named, groups = _named(batch), list(_hidden(batch))
        if not groups or known.keys().isdisjoint(batch.names):
            return [
                Structure(name or "", named, {}, known[name]) if name in known else None
                for name in batch.names
            ]
        if batch.size > 1:
            raise Unbatchable
        beliefs = Learner(batch, solver).posterior(batch.trials.counts()).beliefs
        structure = Structure(batch.names[0] or "", named, {}, dict(known[batch.names[0]]))

        def chance(claim: Expr) -> float:
            if not isinstance(claim, Term):
                return claim
            return float(np.exp(beliefs.weigh([ops.log(claim)])[0, 0]))

        for label, atoms in groups if beliefs.total[0, 0] > -np.inf else ():
            for links in _hidden_nodes(atoms, batch.model.atoms, chance):
                structure.hidden[name := f"{label} {len(structure.hidden) + 1}"] = label
                for (other, is_effect), p in links.items():
                    structure.edges[(name, other) if is_effect else (other, name)] = p
        return [structure]

    return [each for each in workspace.for_each_condition((), work)[0] if each]


def _hidden_nodes(
    slots: list[Atom], atoms: list[Atom], chance: Callable[[Expr], float]
) -> Iterator[dict[tuple[str, bool], float]]:
    """Each node's neighbours, with whether they are its effects, and the links' probabilities.

    Hidden entities have no identity but their links. So where there may be several, a node stands
    for one set of links, with the probability that some entity has exactly those.
    """
    links: dict[tuple[str, bool], list[Expr]] = {}
    for atom in atoms:
        if not atom.hidden and atom.domain.kind != "y":
            links[atom.name, True] = [atom.causes.get(slot, 0.0) for slot in slots]
            links[atom.name, False] = [slot.causes.get(atom, 0.0) for slot in slots]
    links = {link: edges for link, edges in links.items() if any(edge != 0 for edge in edges)}
    if len(slots) == 1:
        yield {link: chance(edge) for link, (edge,) in links.items()}
        return
    sets: list[tuple[list[tuple[str, bool]], list[Expr], float]] = [([], [1.0] * len(slots), 1.0)]
    for link, edges in links.items():  # a set is no more probable than its first few choices
        longer = [
            ([*chosen, *added], list(map(ops.and_, fits, sides)))
            for chosen, fits, _ in sets
            for added, sides in (([link], edges), ([], list(map(ops.not_, edges))))
        ]
        sets = [(s, fits, p) for s, fits in longer if (p := chance(ops.or_(*fits))) >= FAINTEST]
    yield from (dict.fromkeys(chosen, p) for chosen, _, p in sets if chosen)
