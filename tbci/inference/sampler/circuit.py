"""A target's factors as one circuit, in which a move recomputes only what it changes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tbci.inference.pieces import counted
from tbci.inference.sampler.gates import Gate, Wiring, compute
from tbci.inference.sampler.lowering import Node, chance_of, lowered
from tbci.inference.sampler.sweeps import Factors, weigh
from tbci.model.terms import Array, Expr, Leaf, Term

_MOST_REPEATS = 6
_READ_NANOSECONDS = 0.2
_CACHE_ELEMENTS, _TAPE_ELEMENTS = 60_000, 8_000_000
_FEWEST_LANES, _MOST_LANES = 64, 512
_FOREIGN_LANES = 2048
"""Every call into numpy costs microseconds, which takes many particles to make up for."""


class Reach(NamedTuple):
    """What some variables affect, in order."""

    nodes: Array
    factors: Array


class Tape(NamedTuple):
    """Some particles' values. Rows past the circuit's own hold what a move proposes."""

    rows: Array
    at: Array


class Assessment(NamedTuple):
    """By particle. The logs stay finite where a state isn't possible."""

    log_priors: Array
    log_likelihoods: Array
    possible: Array


class Circuit:
    """Its nodes are the state's variables, then constants, then all that is computed."""

    def __init__(self, state: Sequence[Leaf], priors: list[Expr], likelihood: list[Expr]) -> None:
        """`priors` and `likelihood` are log factors."""
        first, second = _pieces(priors), _pieces(likelihood)
        outputs, counts, repeats = zip(*first, *second, strict=True)
        nodes = _ordered(outputs)
        args = [arg for node in nodes.values() for arg in node.args]
        constants = dict.fromkeys(x for x in (*args, *outputs) if not isinstance(x, Term))
        number = {expr: place for place, expr in enumerate([*state, *constants, *nodes])}
        self.variables, self.size = len(state), len(number)
        self._constants = np.array(list(constants), float)[:, None]
        self._first = self.size - len(nodes)
        every = [*[Node(Gate.FOREIGN, ())] * self._first, *nodes.values()]
        self._foreign = [node.foreign for node in every]
        self.nanoseconds = np.array(
            [n.nanoseconds + _READ_NANOSECONDS * len(n.args) for n in every]
        )
        self.factors = Factors(
            _integers(map(number.__getitem__, outputs)),
            np.array(counts, float),
            _integers(repeats),
            len(first),
        )
        lasting = np.arange(self.size) < self._first
        lasting[self.factors.nodes] = True
        reached: list[list[int]] = [[] for _ in state]
        for term, node in nodes.items():
            for leaf in term.leaves:
                reached[number[leaf]].append(number[term])
            for arg in node.args:
                if isinstance(arg, Term) and len(arg.leaves) < len(term.leaves):
                    lasting[number[arg]] = True
        weighed: list[list[int]] = [[] for _ in state]
        for place, output in enumerate(outputs):
            for leaf in output.leaves if isinstance(output, Term) else ():
                weighed[number[leaf]].append(place)
        self._reach = [Reach(*map(_integers, pair)) for pair in zip(reached, weighed, strict=True)]
        tables = [np.empty(0) if node.table is None else node.table for node in every]
        self.wiring = Wiring(
            _integers(node.gate for node in every),
            starts_of(node.args for node in every),
            _integers(map(number.__getitem__, args)),
            starts_of(tables),
            np.concatenate(tables),
            lasting,
        )

    @property
    def lanes(self) -> int:
        """How many particles are best run together."""
        wanted = _FOREIGN_LANES if any(self._foreign) else _CACHE_ELEMENTS // self.size
        most = _FOREIGN_LANES if any(self._foreign) else _MOST_LANES
        return max(min(max(wanted, _FEWEST_LANES), most, _TAPE_ELEMENTS // self.size), 4)

    def reach(self, rows: Sequence[int]) -> Reach:
        each = zip(*[self._reach[row] for row in rows], strict=True)
        return Reach(*[np.unique(np.concatenate(arrays)) for arrays in each])

    def foreign_calls(self, nodes: Array) -> int:
        foreign = nodes[self.wiring.gates[nodes] == Gate.FOREIGN].tolist()
        return len(list(itertools.groupby(map(self._foreign.__getitem__, foreign))))

    def loaded(self, state: Array, spare_rows: int = 0) -> Tape:
        everything = np.arange(self.size)
        tape = Tape(np.empty((self.size + spare_rows, state.shape[1])), everything.copy())
        tape.rows[: len(state)], tape.rows[len(state) : self._first] = state, self._constants
        place = self._first
        while (place := compute(*tape, self.wiring, everything, place, self.size, 0)) < self.size:
            place += self.compute_foreign(tape, everything[place:], place)
        return tape

    def compute_foreign(self, tape: Tape, nodes: Array, row: int) -> int:
        """Computes as many of the first nodes as one call can, and says how many that was."""
        function, starts, args = self._foreign[nodes[0]], self.wiring.arg_starts, self.wiring.args
        assert function
        width, count = starts[nodes[0] + 1] - starts[nodes[0]], 1
        together = {int(nodes[0])}
        for node in nodes[1:]:
            own = args[starts[node] : starts[node + 1]]
            if self._foreign[node] is not function or len(own) != width:
                break
            if not together.isdisjoint(own.tolist()):
                break
            together.add(int(node))
            count += 1
        columns = args[starts[nodes[:count]] + np.arange(width)[:, None]]
        tape.rows[row : row + count] = function(*[self._read(tape, column) for column in columns])
        tape.at[nodes[:count]] = np.arange(row, row + count)
        return count

    def _read(self, tape: Tape, nodes: Array) -> Any:
        if self.variables <= nodes[0] < self._first and (nodes == nodes[0]).all():
            return float(tape.rows[nodes[0], 0])
        return tape.rows[tape.at[nodes]]

    def logs(self, tape: Tape) -> Array:
        """Each particle's log prior and log likelihood."""
        totals, every = np.zeros((3, tape.rows.shape[1])), np.arange(len(self.factors.nodes))
        for total, some in zip(totals, np.split(every, [self.factors.priors]), strict=False):
            weigh(*tape, self.factors, some, 1.0, total, totals[2])
        return totals[:2]

    def blocks(self, particles: int) -> list[slice]:
        ends = np.linspace(0, particles, max(round(particles / self.lanes), 1) + 1).astype(int)
        return [slice(*pair) for pair in itertools.pairwise(ends.tolist())]

    def assess(self, state: Array) -> Assessment:
        parts = []
        for block in self.blocks(state.shape[1]):
            values = (tape := self.loaded(state[:, block])).rows[self.factors.nodes]
            possible = np.where(self.factors.repeats[:, None], values > 0, np.isfinite(values))
            parts.append((*self.logs(tape), possible.all(0)))
        return Assessment(*map(np.concatenate, zip(*parts, strict=True)))


def _integers(values: Iterable[int]) -> Array:
    return np.fromiter(values, np.int64)


def starts_of(lists: Iterable[Any]) -> Array:
    """Where each list starts when they are joined, and where the last ends."""
    return _integers(itertools.accumulate(map(len, lists), initial=0))


def _pieces(log_factors: list[Expr]) -> list[tuple[Expr, Expr, int]]:
    """Each with its count, and with that again if it is now a probability and no longer a log."""
    pieces: list[tuple[Expr, Expr, int]] = []
    for factor, count in counted(log_factors).items():
        few = isinstance(factor, Term) and count in range(1, _MOST_REPEATS + 1)
        chance = chance_of(factor) if few and isinstance(factor, Term) else None
        pieces.append((factor, count, 0) if chance is None else (chance, count, int(count)))  # type: ignore[arg-type]
    return pieces


def _ordered(outputs: Iterable[Expr]) -> dict[Term, Node]:
    """Each node after its arguments, with foreign ones of one kind together where they can be."""
    nodes: dict[Term, Node] = {}
    stages: dict[Term, int] = {}
    pending = [term for term in outputs if isinstance(term, Term) and term.args][::-1]
    while pending:
        if (term := pending[-1]) not in nodes:
            nodes[term] = lowered(term)
            pending += [a for a in nodes[term].args if isinstance(a, Term) and a.args]
        elif pending.pop() not in stages:
            # Even stages are compiled, and odd ones are foreign.
            ready = max((stages.get(arg, 0) + 1) // 2 * 2 for arg in nodes[term].args)  # type: ignore[arg-type]
            stages[term] = ready + (nodes[term].gate is Gate.FOREIGN)
    kinds: dict[Callable[..., Any] | None, int] = {}

    def place(term: Term) -> tuple[int, int]:
        return stages[term], kinds.setdefault(nodes[term].foreign, len(kinds))

    return {term: nodes[term] for term in sorted(stages, key=place)}
