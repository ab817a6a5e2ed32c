"""Reads a joint as a product of one weight for each node and its causes, over acyclic graphs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from tbci.inference.joint import Joint
from tbci.inference.pieces import counted
from tbci.inference.sums.acyclic import acyclicity
from tbci.inference.trials.gaps import GappyScore
from tbci.model import ops
from tbci.model.graphs import Acyclic
from tbci.model.tallies import DirichletScore, Tally
from tbci.model.terms import (
    Args,
    Array,
    Expr,
    Leaf,
    Substitution,
    Term,
    Var,
    age,
    evaluate,
    leaves,
    subterms,
    variables,
)

MOST_NODES = 63
IMPOSSIBLE = -1e13
"""Stands for log 0, so that a chain that breaks several constraints can mend one at a time."""
_MOST_TABULATED = 16
_WORD = 63


class Weights(NamedTuple):
    """Arrays by node, unless they say otherwise. Bits past the last node are outside causes."""

    free: Array
    required: Array
    log_odds: Array
    """By node and cause."""
    first_piece: Array
    pieces: Array
    """Tabulated factors: the causes read, whether only their number is, and where `cells` start."""
    cells: Array
    first_row: Array
    words: Array
    """By word and row: the values of the causes, packed."""
    outcomes: Array
    counts: Array
    """Both by row."""
    fields: Array
    """By node, cause and word: the bits of its value. The last cause is all that always count."""
    sizes: Array
    """By node and cause: what an edge divides a cell's prior by."""
    cell_prior: Array
    values: Array
    """How many the node has."""
    gap_sizes: Array
    first_use: Array
    """Both by gap in the data, each of which starts as 0."""
    uses: Array
    """Where a gap's value stands: node, row, word and shift. The word is -1 for an outcome."""


class Problem(NamedTuple):
    weights: Weights
    places: dict[Var, tuple[int, int]]
    """Each variable's node and bit."""
    gaps: list[Var]
    log_constant: float


class _OtherShape(Exception):
    pass


def problem_of(joint: Joint) -> Problem | None:
    try:
        with np.errstate(all="ignore"):
            return _Reader(joint).problem()
    except _OtherShape:
        return None


def _expect(condition: object) -> None:
    if not condition:
        raise _OtherShape


class _Reader:
    def __init__(self, joint: Joint) -> None:
        # Without acyclicity each effect is a part of its own: one node, with outside causes.
        rule, test, edges = acyclicity(joint.factors) or (None, Acyclic(1, []), ())
        pieces = counted(f for f in joint.factors if f is not rule)
        gappy = [f for f in pieces if isinstance(f, Term) and isinstance(f.op, GappyScore)]
        self.gaps = variables(x for score in gappy for x in score.args[_head(score) :])
        coins = {var: joint.priors[var] for var in joint.priors.keys() - self.gaps}
        coins = {var: coins[var] for var in sorted(coins, key=age)}
        _expect(edges or any(isinstance(getattr(f, "op", None), DirichletScore) for f in pieces))
        _expect(test.size <= MOST_NODES and all(var.size == 2 for var in coins))
        _expect(not any(leaves(p) for prior in joint.priors.values() for p in prior.params))
        _expect(all(leaves(factor) <= joint.priors.keys() for factor in joint.factors))
        self.nodes = test.size
        self.places: dict[Var, tuple[int, int]] = {}
        self.required = np.zeros(self.nodes, np.int64)
        for (cause, effect), edge in zip(test.pairs, edges, strict=True):
            if isinstance(edge, Var) and edge not in self.places:
                self.places[edge] = effect, cause
            else:
                _expect(not isinstance(edge, Term))
                self.required[effect] |= (edge != 0) << cause
        _expect(not edges or test.compute(*[edge == 1 for edge in edges]))
        self.log_constant = 0.0
        self.log_odds: dict[Var, float] = dict.fromkeys(coins, 0.0)
        self.pieces: list[list[tuple[int, bool, Array]]] = [[] for _ in range(self.nodes)]
        self.scores: dict[int, Term] = {}
        self._next_bit = [self.nodes] * self.nodes
        for factor, count in pieces.items():
            if factor not in gappy:
                _expect(leaves(factor) <= coins.keys())
                self._read(ops.scale(count, factor))
        self.gappy: dict[int, Term] = {}
        for score in sorted(gappy, key=lambda score: not variables(score.args[: _head(score)])):
            _expect(pieces[score] == 1)
            self._read_gappy(score)
        for gap in self.gaps:
            (log_even, *others) = set(joint.priors[gap].params)
            _expect(not others)
            self.log_constant += cast(float, log_even)
        _expect(self.places.keys() == coins.keys())
        for var, prior in coins.items():
            self._add_table([var], np.array([prior.log_prob(x) for x in (0.0, 1.0)], float), True)

    def _read(self, factor: Expr) -> None:
        if not isinstance(factor, Term):
            self.log_constant += factor
            return
        edges = variables([factor])
        is_score = isinstance(factor.op, DirichletScore) and _is_plain(factor.args)
        if is_score and (node := self._node_of(edges)) not in self.scores:
            self.scores[node] = factor
        elif (table := _by_number(factor, edges)) is not None:
            self._add_table(edges, table, True)
        else:
            _expect(len(edges) <= _MOST_TABULATED)
            self._node_of(edges)
            edges.sort(key=self.places.__getitem__, reverse=True)
            shape = (2,) * len(edges)
            grid = np.indices(shape, float, sparse=True)
            table = evaluate(factor, dict(zip(edges, grid, strict=True)))
            self._add_table(edges, np.broadcast_to(table, shape).ravel(), False)

    def _read_gappy(self, score: Term) -> None:
        """Its rows join those of the node's complete score."""
        op, head = cast(GappyScore, score.op), score.args[: _head(score)]
        _expect(_is_plain(head) and all(row.present == 1 for row in op.rows(score.args)))
        if edges := variables(head):
            node = self._node_of(edges)
            _expect((node in self.scores) == bool(op.tally))
        else:  # no cause will change it, so any node without a score can hold it
            spare = sorted(set(range(self.nodes)) - self.scores.keys() - self.gappy.keys())
            _expect(spare)
            node = spare[0]
            if op.tally:
                self.log_constant -= cast(float, op.tally.score(op.table.spread)(*head))
        self.gappy[node] = score

    def _node_of(self, edges: Sequence[Var]) -> int:
        """The one effect of some edges. Those that can't be on a cycle get their bits here."""
        nodes = {self.places[edge][0] for edge in edges if edge in self.places}
        _expect(len(nodes) == 1 or self.nodes == 1)
        node = min(nodes, default=0)
        for edge in edges:
            if edge not in self.places:
                _expect(self._next_bit[node] < MOST_NODES)
                self.places[edge] = node, self._next_bit[node]
                self._next_bit[node] += 1
        return node

    def _add_table(self, edges: Sequence[Var], table: Array, by_number: bool) -> None:
        _expect((table < np.inf).all())
        if by_number and np.isfinite(table).all() and np.ptp(np.diff(table)) < 1e-11:
            self.log_constant += table[0]
            for edge in edges:
                self.log_odds[edge] += table[1] - table[0]
        else:
            node = self._node_of(edges)
            mask = sum(1 << self.places[edge][1] for edge in edges)
            self.pieces[node].append((mask, by_number, np.maximum(table, IMPOSSIBLE)))

    def problem(self) -> Problem:
        free = np.zeros(self.nodes, np.int64)
        log_odds = np.zeros((self.nodes, max(self._next_bit)))
        for var, (node, bit) in self.places.items():
            free[node] |= 1 << bit
            log_odds[node, bit] = self.log_odds[var]
        pieces = [piece for own in self.pieces for piece in own]
        starts = np.cumsum([0, *(len(table) for _, _, table in pieces)])
        listed = [(*piece[:2], start) for piece, start in zip(pieces, starts, strict=False)]
        weights = Weights(
            free,
            self.required,
            log_odds,
            np.cumsum([0, *map(len, self.pieces)]),
            np.array(listed, np.int64).reshape(-1, 3),
            np.concatenate([np.zeros(0), *(table for _, _, table in pieces)]),
            *self._samples(log_odds.shape[1]),
        )
        return Problem(weights, self.places, self.gaps, float(self.log_constant))

    def _samples(self, width: int) -> tuple[Array, ...]:
        """The part of `Weights` from `first_row` on."""
        scores = self.scores | self.gappy
        packed = [self._packed(scores.get(node), width) for node in range(self.nodes)]
        firsts = np.cumsum([0, *(len(each.counts) for each in packed)])
        uses: dict[Expr, list[tuple[int, ...]]] = {gap: [] for gap in self.gaps}
        for node, each in enumerate(packed):
            for gap, row, *place in each.gaps:
                uses[gap].append((node, firsts[node] + row, *place))
        depth = max(len(each.words) for each in packed)
        return (
            firsts,
            np.hstack([np.pad(e.words, ((0, depth - len(e.words)), (0, 0))) for e in packed]),
            np.concatenate([each.outcomes for each in packed]),
            np.concatenate([each.counts for each in packed]),
            np.stack([np.pad(e.fields, ((0, 0), (0, depth - len(e.words)))) for e in packed]),
            np.stack([each.sizes for each in packed]),
            np.array([each.cell_prior for each in packed]),
            np.array([each.values for each in packed]),
            np.array([gap.size for gap in self.gaps], np.int64),
            np.cumsum([0, *map(len, uses.values())]),
            np.array([use for own in uses.values() for use in own], np.int64).reshape(-1, 4),
        )

    def _packed(self, score: Term | None, width: int) -> _Packed:
        sizes = np.ones(width + 1)
        if score is None:
            none, fields = np.zeros(0, np.int64), np.zeros((width + 1, 1), np.int64)
            return _Packed(none[None], none, np.zeros(0), fields, sizes, 1.0, 1, [])
        data = _data_of(score)
        strength, edges = cast(float, score.args[0]), score.args[2 : 1 + len(data.sizes)]
        words = np.zeros((len(edges) + 1, len(data.rows)), np.int64)
        fields = np.zeros((width + 1, len(edges) + 1), np.int64)
        word = shift = 0
        places = {len(edges): (-1, 0)}
        for column, (edge, size) in enumerate(zip(edges, data.sizes, strict=False)):
            if edge != 0:
                length = (size - 1).bit_length()
                if shift + length > _WORD:
                    word, shift = word + 1, 0
                bit = self.places[edge][1] if isinstance(edge, Var) else width
                words[word] |= data.rows[:, column] << shift
                fields[bit, word] |= (1 << length) - 1 << shift
                sizes[bit] *= size if data.spread else 1
                places[column] = word, shift
                shift += length
        return _Packed(
            words[: word + 1],
            data.rows[:, -1],
            data.counts,
            fields[:, : word + 1],
            sizes,
            strength / (data.sizes[-1] * sizes[-1]) if data.spread else strength,
            data.sizes[-1],
            [(gap, row, *places[column]) for gap, row, column in data.gaps if column in places],
        )


class _Packed(NamedTuple):
    words: Array
    outcomes: Array
    counts: Array
    fields: Array
    sizes: Array
    cell_prior: float
    values: int
    gaps: list[tuple[Term, int, int, int]]


class _Data(NamedTuple):
    """What a score counts. The columns are the possible causes, and then the effect."""

    rows: Array
    counts: Array
    sizes: list[int]
    spread: bool
    gaps: list[tuple[Term, int, int]]
    """Each with its row and column."""


def _data_of(score: Term) -> _Data:
    op, case = score.op, int(cast(float, score.args[1]))
    if isinstance(op, DirichletScore):
        return _complete(op.tally, case, op.spread)
    assert isinstance(op, GappyScore)
    cells = [(*row.inputs, row.value) for row in op.rows(score.args)]
    rows = np.array([[0 if isinstance(x, Term) else x for x in row] for row in cells], np.int64)
    gaps = [(x, r, c) for r, row in enumerate(cells) for c, x in enumerate(row) if leaves(x)]
    _expect(all(isinstance(gap, Var) for gap, _, _ in gaps))
    sizes, counts = [*op.table.cause_sizes, op.table.size], np.ones(len(rows))
    if op.tally:
        complete = _complete(op.tally, case, op.table.spread)
        rows, counts = np.vstack([rows, complete.rows]), np.append(counts, complete.counts)
    return _Data(rows, counts, sizes, op.table.spread, cast("list[tuple[Term, int, int]]", gaps))


def _complete(tally: Tally, case: int, spread: bool) -> _Data:
    sample, columns = tally.sample, [*tally.causes, tally.effect]
    seen = sample.counts[:, case] > 0
    rows, counts = sample.rows[seen][:, columns], sample.counts[seen, case].astype(float)
    return _Data(rows, counts, sample.sizes[columns].tolist(), spread, [])


def _head(score: Term) -> int:
    return cast(GappyScore, score.op).head


def _is_plain(args: Args) -> bool:
    """Whether a score has a constant strength, and a variable to each edge."""
    edges = [edge for edge in args[2:] if isinstance(edge, Term)]
    return (
        not any(map(leaves, args[:2]))
        and all(isinstance(edge, Var) for edge in edges)
        and len(set(edges)) == len(edges)
    )


def _by_number(factor: Term, edges: Sequence[Var]) -> Array | None:
    """The factor's value for each number of its edges, if nothing else about them matters."""
    for term in subterms([factor]):
        if term.op is ops.add and [a for a in term.args if isinstance(a, Term)] == edges:
            total = Leaf("number of edges")
            if leaves(rest := Substitution({term: total})(factor)) == {total}:
                certain = math.fsum(arg for arg in term.args if not isinstance(arg, Term))
                return np.asarray(evaluate(rest, {total: certain + np.arange(len(edges) + 1)}))
    return None
