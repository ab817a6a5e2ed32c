"""A graph as a few independent choices, which is how distinct graphs are counted and told apart."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tbci.compiler.entities import Entities
from tbci.compiler.ontology import Kind
from tbci.inference.integrals.cuts import cut_at_comparisons
from tbci.inference.joint import Joint, joint_of
from tbci.inference.parts import Groups
from tbci.inference.pieces import counted
from tbci.inference.plans.planner import Solver
from tbci.inference.sums.acyclic import acyclicity
from tbci.inference.sums.grid import Grid, TooCostly
from tbci.inference.sums.nested import as_bound
from tbci.model import ops
from tbci.model.atoms import Atom
from tbci.model.distributions import free_variable
from tbci.model.tallies import distinct_rows
from tbci.model.terms import (
    Array,
    Expr,
    Op,
    Substitution,
    Term,
    Var,
    bounds,
    every_value,
    variables,
)
from tbci.study.batch import Batch

Edge: TypeAlias = tuple[Atom, Atom]
Slot: TypeAlias = tuple[Kind, int]

_MOST_SETTINGS = 1 << 22


class Choice(NamedTuple):
    """Some edges that vary together, and the distinct sets of them that can exist."""

    options: list[tuple[Edge, ...]]
    taken: Expr
    """Which option a hypothesis has."""
    var: Var
    """Stands for that."""


class GraphChoices:
    def __init__(self, batch: Batch, solver: Solver) -> None:
        self._entities, self._solver = batch.unit.entities, solver
        edges = {(cause, effect): term for cause, effect, term in batch.model.edges()}
        varying = {
            e: t for e, t in edges.items() if isinstance(t, Term) or e[0].hidden or e[1].hidden
        }
        self.certain = tuple(edge for edge in edges if edge not in varying)
        self.choices: list[Choice] = []
        self._complete = True

        # A constraint on edges alone is left to the planner, which can count far more than this.
        marks = {
            t: Var("edge", 2)
            for e, t in varying.items()
            if isinstance(t, Term) and not _is_hidden(e)
        }
        pieces = list(counted(batch.model.prior_factors))
        marked, standing = Substitution(marks), set(marks.values())
        on_edges = [piece for piece in pieces if standing.issuperset(variables([marked(piece)]))]
        terms, rules = _finite_skeleton(
            list(varying.values()), [p for p in pieces if p not in on_edges]
        )
        self._in_options: dict[Term, Expr] = {}
        for members, own_rules in _components(list(varying), terms, rules):
            self._add_choice([(edge, varying[edge], term) for edge, term in members], own_rules)
        self._rules = [Substitution(self._in_options)(piece) for piece in on_edges]

    def _add_choice(self, members: list[tuple[Edge, Expr, Expr]], rules: list[Expr]) -> None:
        """Each member is an edge, its term, and that term in finite variables alone."""
        edges, terms, finite = zip(*members, strict=True)
        grid = Grid()
        for var in variables([*finite, *rules]):
            grid.add(var)
        axes = tuple(grid.sizes)
        if grid.size(axes) * len(edges) > 16 * _MOST_SETTINGS:
            if any(map(_is_hidden, edges)):
                raise TooCostly(grid.size(axes) * len(edges) * 100)
            self._complete = False
            for edge, term in zip(edges, terms, strict=True):
                self.choices.append(Choice([(), (edge,)], term, free_variable("edge", 2)))
            return
        allowed = grid.tabulate(ops.add(*rules), axes).array > -np.inf
        rows = np.stack([grid.tabulate(term, axes).array[allowed] > 0 for term in finite], -1)
        rows = rows.reshape(-1, len(edges))
        rows = rows[np.sort(distinct_rows(rows.view(np.uint8))[0])]
        numbers: dict[tuple[Edge, ...], int] = {}
        option_of = [
            numbers.setdefault(
                _unlabelled(list(itertools.compress(edges, row)), self._entities), len(numbers)
            )
            for row in rows
        ]
        var = free_variable("graph", max(len(numbers), 1))
        deciders = variables(terms)
        if len(deciders) == 1 and deciders[0].size == len(numbers):
            taken: Expr = deciders[0]
        elif list(numbers) == [(), edges]:
            taken = terms[0]
        else:
            taken = _row_finder(rows, option_of)(*terms)
        self.choices.append(Choice(list(numbers), taken, var))
        for edge, term in zip(edges, terms, strict=True):
            if isinstance(term, Term) and not _is_hidden(edge):
                self._in_options[term] = ops.select(
                    var, *[float(edge in option) for option in numbers] or [0.0]
                )

    def count(self) -> int | float | None:
        """A float if it is too large to be found exactly, and None if it can't be found."""
        if not self._complete:
            return None
        rules = [as_bound(rule) for rule in self._rules]
        bound = set(variables(rules))
        free = math.prod(len(c.options) for c in self.choices if c.var not in bound)
        if len(rules) == 1 and (found := acyclicity(self._rules)):
            nodes, edges = found[1].size, found[2]
            if len(bound) == nodes * (nodes - 1) and bound == set(edges):
                return free * _acyclic_graphs(nodes)
        try:
            log_count = float(self._solver(joint_of(rules), 1).total[0, 0])
        except TooCostly:
            return None
        return free * round(math.exp(log_count)) if log_count < 25 else _roughly(free, log_count)


def _roughly(free: int, log_count: float) -> float | None:
    log_total = math.log(free) + log_count if free else -math.inf
    return math.exp(log_total) if log_total < 700 else None


def _acyclic_graphs(nodes: int) -> int:
    """Robinson's recurrence."""
    counts = [1]
    for n in range(1, nodes + 1):
        ways = (math.comb(n, k) * 2 ** (k * (n - k)) * counts[n - k] for k in range(1, n + 1))
        counts.append(sum(way * (-1) ** k for k, way in enumerate(ways)))
    return counts[-1]


def _is_hidden(edge: Edge) -> bool:
    return edge[0].hidden or edge[1].hidden


def _finite_skeleton(edges: list[Expr], constraints: list[Expr]) -> tuple[list[Expr], list[Expr]]:
    """The edges in finite variables alone, and the factors that can rule a setting of those out.

    Between its comparisons, one value of a continuous variable is as possible as another.
    """
    charted = cut_at_comparisons(
        Joint(joint_of([*edges, *constraints]).priors, edges + constraints), 1, evenly=True
    )
    joint, measure = charted.joint, charted.measure
    typical: dict[Var, Expr] = {}
    for var, prior in joint.priors.items():
        if not var.size:
            low, high = map(Substitution(typical), prior.support())
            low, high = (
                ops.clip(low, -1e3, 1e300),
                ops.clip(high, -1e300, ops.add(ops.maximum(low, 0.0), 1e3)),
            )
            typical[var] = ops.add(
                low, ops.mul(ops.sub(high, low), 0.4 + 0.2 * (var.serial * 0.618 % 1))
            )
    fixed = Substitution(typical)
    terms = [fixed(term) for term in joint.flat() + measure]
    rules = [rule for rule in counted(terms[len(edges) :]) if _can_forbid(rule)]
    return terms[: len(edges)], rules


def _can_forbid(rule: Expr) -> bool:
    if bounds(rule)[0] > -math.inf:
        return False
    values = every_value(rule, _MOST_SETTINGS)
    return values is None or not (values > -np.inf).all()


def _components(
    edges: list[Edge], terms: list[Expr], rules: list[Expr]
) -> Iterator[tuple[list[tuple[Edge, Expr]], list[Expr]]]:
    """Edges that share variables, with their rules. Hidden edges all go together."""
    groups, hidden = Groups(), object()
    for rule in rules:
        groups.join(variables([rule]))
    for edge, term in zip(edges, terms, strict=True):
        groups.join([edge, *variables([term]), *[hidden] * _is_hidden(edge)])
    found: dict[object, tuple[list[tuple[Edge, Expr]], list[Expr]]] = {}
    for edge, term in zip(edges, terms, strict=True):
        found.setdefault(groups.find(edge), ([], []))[0].append((edge, term))
    for rule in rules:
        if (own := variables([rule])) and (leader := groups.find(own[0])) in found:
            found[leader][1].append(rule)
    return iter(found.values())


def _row_finder(rows: Array, numbers: Sequence[int]) -> Op:
    """An op that gives the number of the row that its arguments spell, or -1."""
    known = {row.tobytes(): number for row, number in zip(rows, numbers, strict=True)}

    def find(*columns: Any) -> Array:
        asked = np.stack(np.broadcast_arrays(*columns), -1) > 0
        flat = asked.reshape(-1, len(columns))
        first, kinds = distinct_rows(flat.view(np.uint8))
        found = np.array([known.get(row.tobytes(), -1) for row in flat[first]], float)
        return np.asarray(found[kinds].reshape(asked.shape[:-1]))

    return Op("which graph", find, holds_data=True)


def _unlabelled(edges: list[Edge], entities: Entities) -> tuple[Edge, ...]:
    """The same for any two graphs that differ only in how their hidden entities are numbered."""

    def slots(atom: Atom) -> list[Slot]:
        predicate, index = entities.about[atom]
        return [(k.root, i) for k, i in zip(predicate.kinds, index, strict=True) if k.root.hidden]

    def relabelled(edge: Edge, numbers: dict[Slot, int]) -> Edge:
        return entities.renamed(edge[0], numbers), entities.renamed(edge[1], numbers)

    def order(some: Sequence[Edge]) -> list[tuple[int, int]]:
        return sorted((cause.index, effect.index) for cause, effect in some)

    touching: dict[Slot, list[Edge]] = {}
    for edge in edges:
        for slot in dict.fromkeys(slots(edge[0]) + slots(edge[1])):
            touching.setdefault(slot, []).append(edge)
    anonymous = dict.fromkeys(touching, 0)
    looks = {slot: order([relabelled(e, anonymous) for e in own]) for slot, own in touching.items()}
    ranked = sorted(touching, key=lambda slot: (slot[0].name, looks[slot]))
    ties = [list(tie) for _, tie in itertools.groupby(ranked, lambda slot: (slot[0], looks[slot]))]
    # Entities that look alike are interchangeable, unless some edge joins two hidden ones.
    joined = sum(map(len, touching.values())) > sum(map(_is_hidden, edges))
    candidates = []
    for arrangement in itertools.product(
        *[itertools.permutations(t) if joined else [t] for t in ties]
    ):
        counters = {kind: itertools.count() for kind, _ in touching}
        numbers = {slot: next(counters[slot[0]]) for tie in arrangement for slot in tie}
        candidates.append([relabelled(edge, numbers) for edge in edges])
    return tuple(sorted(min(candidates, key=order), key=lambda e: (e[0].index, e[1].index)))
