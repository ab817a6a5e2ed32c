"""Evaluates many terms for many particles, with one array operation for each kind of term."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tbci.inference.grid import Grid
from tbci.model import ops
from tbci.model.terms import (
    Args,
    Array,
    Expr,
    Leaf,
    Op,
    Substitution,
    Term,
    age,
    evaluate,
    leaves,
    subterms,
)

_MOST_TABULATED = 4096
_IN_CACHE = 1 << 17
_FEWEST_LANES = 16
_CALL_COST = 3000
_WORTH_REMEMBERING = 500
_MOST_REMEMBERED = 500_000
_SLOW_OPS = {"log": 5, "log1m": 6, "exp": 5, "log1mexp": 14, "log_add": 20, "log_logistic": 20}
"""Rough nanoseconds an element, where the rest take about 1 for each argument."""


def _log_not_all(first: Any, *others: Any) -> Any:
    product = first * others[0]
    for other in others[1:]:
        product = product * other
    return np.log(np.subtract(1, product, out=product), out=product)


_log_some = Op("log1m", _log_not_all)


class _Node(NamedTuple):
    kind: object
    """Nodes of one kind, at one depth, are computed together."""
    args: Args
    depth: int
    table: Array | None = None


class Nodes:
    """How each term is computed. Programs for one target share this."""

    def __init__(self) -> None:
        self._known: dict[Term, _Node] = {}
        self._sums: dict[Term, _InnerSum] = {}

    def whole(self, term: Term) -> tuple[Callable[..., Any], float]:
        """How to compute a term that sums for itself, and the cost of that."""
        if term not in self._sums:
            self._sums[term] = _InnerSum(term, self)
        return self._sums[term], self._sums[term].cost

    def __getitem__(self, term: Term) -> _Node:
        if term not in self._known:
            kind, args, table = self._recipe(term)
            inner = [self[arg].depth for arg in args if isinstance(arg, Term) and arg.args]
            self._known[term] = _Node((kind, len(args)), args, 1 + max(inner, default=0), table)
        return self._known[term]

    @staticmethod
    def _recipe(term: Term) -> tuple[object, Args, Array | None]:
        sizes = [leaf.size or math.inf for leaf in term.leaves]
        if math.prod(sizes[:13]) <= _MOST_TABULATED and len(sizes) <= 12:
            grid, inputs = Grid(), sorted(term.leaves, key=age)
            for leaf in inputs:
                grid.add(leaf)
            return "table", tuple(inputs), grid.tabulate(term, tuple(grid.sizes)).array.ravel()
        if term.op.bound:
            return term, tuple(sorted(term.leaves, key=age)), None
        if (
            term.op is ops.log1mexp
            and (logs := term.args[0])
            and isinstance(logs, Term)
            and logs.op is ops.add
        ):
            return _log_some, tuple(map(ops.exp, logs.args)), None  # one log, and no exponential
        if term.op is ops.scale and not isinstance(term.args[0], Term):
            return ops.mul, term.args, None
        return term.op, term.args, None


class Program:
    def __init__(self, outputs: Sequence[Term], rows: Mapping[Any, int], nodes: Nodes) -> None:
        """`rows` says where each leaf is in the state that `run` is given."""
        groups: dict[tuple[int, object], list[Term]] = {}
        inputs: list[Leaf] = []
        seen, pending = set[Expr](), list[Expr](outputs)
        while pending:
            if isinstance(term := pending.pop(), Term) and term not in seen:
                seen.add(term)
                if isinstance(term, Leaf):
                    inputs.append(term)
                else:
                    node = nodes[term]
                    groups.setdefault((node.depth, node.kind), []).append(term)
                    pending += node.args
        self._inputs = np.array([rows[leaf] for leaf in inputs], np.intp)
        self._slots: dict[Expr, int] = {leaf: slot for slot, leaf in enumerate(inputs)}
        self._steps: list[tuple[slice, Callable[..., Any], list[Any]]] = []
        self._constants: list[float] = []
        self.cost = float(len(outputs) + len(inputs))
        """Rough nanoseconds a particle."""
        for key in sorted(groups, key=lambda key: key[0]):
            self._add_step(groups[key], nodes)
        self._outputs = self._reader(outputs)
        self._size = len(self._slots) + len(self._constants)
        self.overhead = _CALL_COST * sum(1 + len(readers) for _, _, readers in self._steps)

    def _reader(self, column: Sequence[Expr]) -> Any:
        """What picks one argument out of the buffer for every node of a step."""
        if not any(isinstance(expr, Term) for expr in column):
            return column[0] if len(set(column)) == 1 else np.array(column)[:, None]
        slots = []
        for expr in column:
            if not isinstance(expr, Term):
                self._constants.append(expr)
            slots.append(self._slots[expr] if isinstance(expr, Term) else -len(self._constants))
        first = slots[0]
        if first >= 0 and slots == list(range(first, first + len(slots))):
            return slice(first, first + len(slots))
        return slots if len(set(slots)) > 1 else slice(first, first + 1)

    def _add_step(self, terms: list[Term], shared: Nodes) -> None:
        nodes = [shared[term] for term in terms]
        columns = list(zip(*[node.args for node in nodes], strict=True))
        kind = nodes[0].kind[0]  # type: ignore[index]
        each: float
        if isinstance(kind, Op):
            compute, each = kind.compute, _SLOW_OPS.get(kind.name, 0 if kind.shared else 30)
        elif isinstance(kind, Term):
            compute, each = shared.whole(kind)
        else:
            compute, each = _tables(nodes), 2
        readers = [self._reader(column) for column in columns]
        readers = [np.array(r, np.intp) if isinstance(r, list) else r for r in readers]
        start = len(self._slots)
        self._slots.update(zip(terms, range(start, start + len(terms)), strict=True))
        self._steps.append((slice(start, len(self._slots)), compute, readers))
        self.cost += len(terms) * (each + len(columns))

    def run(self, state: Array) -> Array:
        """The outputs by particle, from the leaves' values by particle."""
        particles = state.shape[1]
        width = -(
            -particles // max(round(particles / max(_IN_CACHE // self._size, _FEWEST_LANES)), 1)
        )
        buffer = np.empty((self._size, width))
        if self._constants:
            buffer[len(self._slots) :] = np.array(self._constants[::-1])[:, None]
        results = []
        for start in range(0, particles, width):
            part = buffer[:, : particles - start]
            part[: len(self._inputs)] = state[self._inputs, start : start + width]
            for out, compute, readers in self._steps:
                part[out] = compute(*[_read(part, reader) for reader in readers])
            results.append(np.array(part[self._outputs], copy=width < particles or None))
        return results[0] if len(results) == 1 else np.hstack(results)


def _read(buffer: Array, reader: Any) -> Any:
    if type(reader) is slice:
        return buffer[reader]
    return buffer[reader] if type(reader) is not float and reader.ndim == 1 else reader


class _InnerSum:
    """A term with variables of its own. Its parts that don't mention them are a program."""

    def __init__(self, term: Term, nodes: Nodes) -> None:
        outer = {
            arg: Leaf("part")
            for inner in subterms([term])
            if not inner.leaves <= term.leaves or inner is term
            for arg in inner.args
            if isinstance(arg, Term) and arg.args and arg.leaves <= term.leaves and not arg.op.bound
        }
        self._inputs = sorted(term.leaves, key=age)
        self._parts, self._term = list(outer.values()), Substitution(outer)(term)
        rows = {leaf: row for row, leaf in enumerate(self._inputs)}
        self._program = Program(list(outer), rows, nodes) if outer else None
        grid = Grid()
        for leaf in leaves(self._term):
            grid.add(leaf, np.zeros(1000), axis=-1)
        self.cost = grid.work(self._term) / 100 + (self._program.cost if self._program else 0)
        # Particles come back to the same few settings of finite variables again and again.
        remembers = self.cost > _WORTH_REMEMBERING and all(leaf.size for leaf in self._inputs)
        self._seen: dict[bytes, float] | None = {} if remembers else None
        self.cost = _WORTH_REMEMBERING + self.cost / 20 if remembers else self.cost

    def _computed(self, state: Array) -> Any:
        values: dict[Term, Any] = dict(zip(self._inputs, state, strict=True))
        values.update(
            zip(self._parts, self._program.run(state) if self._program else (), strict=True)
        )
        return np.broadcast_to(evaluate(self._term, values), state.shape[1])

    def __call__(self, *inputs: Array) -> Any:
        state, seen = np.vstack(inputs), self._seen
        if seen is None:
            return self._computed(state)
        keys = np.ascontiguousarray(state.T, np.uint16).view(f"V{2 * len(state)}").ravel().tolist()
        new = {key: place for place, key in enumerate(keys) if key not in seen}
        found = (
            dict(zip(new, self._computed(state[:, list(new.values())]).tolist(), strict=True))
            if new
            else {}
        )
        if len(seen) < _MOST_REMEMBERED:
            seen.update(found)
        return np.array([found[key] if key in found else seen[key] for key in keys])


def _tables(nodes: list[_Node]) -> Callable[..., Any]:
    tables = [node.table for node in nodes if node.table is not None]
    flat = np.concatenate(tables)
    offsets = np.cumsum([0.0, *map(len, tables[:-1])])[:, None]
    sizes = np.array([[getattr(leaf, "size", 1) for leaf in node.args] for node in nodes], float)
    strides = (sizes.prod(1, keepdims=True) / sizes.cumprod(1)).T[:, :, None]

    def compute(*values: Array) -> Any:
        index = offsets + values[-1]
        for stride, value in zip(strides, values[:-1], strict=False):
            index += stride * value
        return flat.take(index.astype(np.intp))

    return compute
