"""A theory as an ordinary Bayesian network: its most probable graph, with posterior-mean tables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tbci import limits, mistakes
from tbci.compiler.scope import Unbatchable
from tbci.diagnostics import Diagnostic, TheoryError, listed
from tbci.inference.plans.plan import RELATIVE
from tbci.inference.plans.planner import Solver
from tbci.inference.posterior import Bayesian, Beliefs
from tbci.inference.sums.grid import Grid
from tbci.model import ops
from tbci.model.atoms import Atom
from tbci.model.forms import Urns
from tbci.model.graphs import strong_components
from tbci.model.terms import Args, Array, Expr, Substitution, Term, leaves, variables
from tbci.study.batch import Batch
from tbci.study.learner import Learner
from tbci.study.origin import one_condition
from tbci.study.space import most_probable
from tbci.study.workspace import Workspace


class Node(NamedTuple):
    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    table: Array
    """With an axis for each parent, and last one for the node."""
    hidden: bool


def network_of(
    workspace: Workspace, condition: str | None, solver: Solver
) -> tuple[list[Node], list[Diagnostic]]:
    condition = one_condition(workspace, condition)
    notes: list[Diagnostic] = []

    def work(batch: Batch) -> list[list[Node]]:
        if condition not in batch.names:
            return [[] for _ in batch.names]
        if batch.size > 1:
            raise Unbatchable([name == condition for name in batch.names])
        if inputs := [atom.name for atom in batch.model.atoms if atom.given]:
            notes.append(mistakes.UNIFORM_INPUTS.about(None, atoms=listed(inputs)))
        return [_nodes(batch, solver)]

    found, others = workspace.for_each_condition((), work)
    return [node for nodes in found for node in nodes], others + notes


def _refusal(reason: str, hint: str = "") -> TheoryError:
    return mistakes.NOT_A_NETWORK.at(None, reason=reason, hint=hint)


def _nodes(batch: Batch, solver: Solver) -> list[Node]:
    model, learner = batch.model, Learner(batch, solver)
    if not model.atoms:
        raise _refusal("it has no atoms", "declare its entities, or give it data")
    if endless := next((atom for atom in model.atoms if not atom.domain.size), None):
        raise _refusal(f"{endless.name} has no list of values")
    beliefs, urns, _ = learner.posterior(batch.trials.counts())
    if beliefs.total[0, 0] == -np.inf:
        raise _refusal(f"no hypothesis allows {learner.first_impossible[0]}")
    edges = model.edges()
    uncertain = any(isinstance(edge, Term) for _, _, edge in edges)
    best = set(most_probable(batch, solver).edges) if uncertain else None
    parents: dict[Atom, list[Atom]] = {atom: [] for atom in model.atoms}
    graph: dict[Term, Expr] = {}
    held: list[Expr] = []
    for cause, effect, edge in edges:
        present = edge != 0 if best is None else (cause.name, effect.name) in best
        if present:
            parents[effect].append(cause)
        if isinstance(edge, Term):
            graph[edge] = float(present)
            held.append(ops.log(edge if present else ops.not_(edge)))
    for loop in strong_components(model.atoms, parents.__getitem__):
        if len(loop) > 1:
            reason = f"its most probable graph has a cycle through {listed(a.name for a in loop)}"
            raise _refusal(reason, "add `require acyclic`")
    means = _Means(beliefs, urns, held, graph)
    linked = {cause for causes in parents.values() for cause in causes}
    nodes = []
    for atom, causes in parents.items():
        if not atom.hidden or causes or atom in linked:
            causes.sort(key=list(atom.causes).index)  # as the rules list them
            names = tuple(cause.name for cause in causes)
            if np.isnan(table := means.table(atom, causes)).any():
                raise _refusal(f"the form of {atom.name} has no value somewhere, as with 0 / 0")
            nodes.append(Node(atom.name, atom.domain.labels, names, table, atom.hidden))
    return nodes


class _Means:
    """Posterior means, given one graph."""

    def __init__(
        self, beliefs: Beliefs, urns: Urns, held: list[Expr], graph: dict[Term, Expr]
    ) -> None:
        self._beliefs, self._urns, self._held, self._graph = beliefs, urns, held, graph
        self._given = beliefs.weigh(held, RELATIVE)[0, 0]
        if self._given == -np.inf:
            raise _refusal("its hidden entities can't be numbered as in its most probable graph")
        # Solving once with the graph fixed spares each cell a sum over all graphs.
        if held and isinstance(beliefs, Bayesian):
            self._beliefs, self._held, self._given = beliefs.resolved_with(held), [], 0.0

    def table(self, atom: Atom, parents: Sequence[Atom]) -> Array:
        shape = [len(each.domain.labels) for each in (*parents, atom)]
        if atom.given:
            return np.full(shape, 1 / shape[-1])
        if math.prod(shape) > limits.LARGEST_TABLE:
            raise _refusal(f"the table of {atom.name} would have {len(parents)} causes")
        fixed = {edge: self._graph[edge] for edge in atom.causes.values() if isinstance(edge, Term)}
        absent = {cause.read(): 0.0 for cause in atom.causes if cause not in parents}
        logs = list(map(Substitution(fixed | absent), self._logs(atom, {})))
        reads = [parent.read() for parent in parents]
        if not variables(logs) and all(leaves(log).issubset(reads) for log in logs):
            grid = Grid()
            for read in reads:
                grid.add(read)
            columns = [grid.tabulate(log, tuple(grid.sizes)).array for log in logs]
            return np.asarray(np.exp(np.stack(columns, -1)))
        if math.prod(shape) > limits.TABLE_CELLS:
            raise mistakes.TABLE_TOO_LARGE.at(None, atom=atom.name, limit=limits.TABLE_CELLS)
        table = np.empty(shape)
        for row in np.ndindex(*shape[:-1]):
            values = dict(zip(reads, map(float, row), strict=True))
            for state, log in enumerate(self._logs(atom, absent | values)):
                factors = [*self._held, Substitution(fixed)(log)]
                table[(*row, state)] = np.exp(self._beliefs.weigh(factors)[0, 0] - self._given)
        return np.asarray(table / table.sum(-1, keepdims=True))

    def _logs(self, atom: Atom, values: dict[Any, float]) -> Args:
        return atom.form.at(Substitution(values)).distribution(self._urns).params
