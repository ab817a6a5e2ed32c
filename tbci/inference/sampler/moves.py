"""Which Markov moves a target gets, and how often each is made."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from tbci.inference.priors import draw_value
from tbci.inference.sampler.circuit import starts_of
from tbci.inference.sampler.proposals import Fit, student_draw, student_log_density
from tbci.inference.sampler.sweeps import Kind, Schedule
from tbci.inference.sampler.target import Target
from tbci.inference.sums.acyclic import acyclicity
from tbci.model.terms import Array, Term, Var, bounds, evaluate, variables

Rows = tuple[int, ...]

_MOST_JOINT, _FEW_JOINT = 40, 8
RAREST = 0.2
"""The least share of the sweeps in which a coin is flipped."""
_PROPOSAL_NANOSECONDS, _DECISION_NANOSECONDS, _CALL_NANOSECONDS = 15.0, 25.0, 20_000.0
_FAINTEST_LINK = 0.1
_USEFUL_ACCEPTANCE = 0.15
_MOST_COMPARED = 1500


class Proposer(Protocol):
    def __call__(self, state: Array, fit: Fit, rng: np.random.Generator) -> tuple[Array, Array]:
        """New values for a move's rows, and the log odds of proposing the way back."""


class Move(NamedTuple):
    kind: Kind
    rows: Rows
    proposer: Proposer | None = None


class _Count:
    """For whole numbers: a step, or a draw from the prior, which is how `never` comes and goes."""

    def __init__(self, var: Var, target: Target) -> None:
        self._var, self._row, self._prior = var, target.row[var], target.priors[var]
        self._parents = {x: target.values[x] for x in variables(self._prior.params)}
        self._rows = {x: target.row[x] for x in variables(self._parents.values())}

    def __call__(self, state: Array, fit: Fit, rng: np.random.Generator) -> tuple[Array, Array]:
        old = state[self._row]
        step = fit.spreads[self._row, 1] * rng.standard_normal(len(old)) * rng.random(len(old)) ** 2
        new, odds = old + np.sign(step) * np.ceil(np.abs(step)), np.zeros(len(old))
        low, high = bounds(self._var)  # terms were simplified on trust that it stays within these
        new = np.where((low <= new) & (new <= high), new, old)
        few = np.flatnonzero(rng.random(len(old)) < 0.3)
        current: dict[Term, Any] = {x: state[row, few] for x, row in self._rows.items()}
        known: dict[Term, Any] = {x: evaluate(v, current) for x, v in self._parents.items()}
        new[few] = draw_value(self._prior, dict(known), rng.random(len(few)))
        log_prob = self._prior.log_prob(self._var)
        was, now = (evaluate(log_prob, {**known, self._var: x[few]}) for x in (old, new))
        odds[few] = was - now
        return new, odds


def _together(state: Array, fit: Fit, rng: np.random.Generator) -> tuple[Array, Array]:
    """Moves many continuous variables at once, along their correlations."""
    assert fit.joint
    old = state[fit.together]
    fresh, kind = student_draw(fit.joint, old.shape[1], rng), rng.random(old.shape[1])
    step = (fresh - fit.joint[0]) * (2 * kind - 1) ** 2 * 3 / np.sqrt(len(old))
    odds = student_log_density(fit.joint, old) - student_log_density(fit.joint, fresh)
    return np.where(kind < 0.5, fresh, old + step), np.where(kind < 0.5, odds, 0.0)


class Moves:
    def __init__(self, target: Target) -> None:
        self._target, rows = target, target.row_of_original
        self._followers = {row: list[int]() for var, row in rows.items() if var.size == 2}
        for var, coin in target.switches.items():
            self._followers[rows[coin]].append(rows[var])
        numbers = [var for var in target.priors if not var.size]
        continuous = [rows[var] for var in numbers if var not in target.row]
        only = {followers[0] for followers in self._followers.values() if len(followers) == 1}
        lone = [row for row in continuous if row not in only]
        self.together = tuple(lone) if 1 < len(lone) <= _MOST_JOINT else ()
        self._singles = [
            *(self._flip((coin,)) for coin in self._followers),
            *[Move(Kind.CHOOSE, (row,)) for var, row in rows.items() if (var.size or 0) > 2] * 2,
            *(
                Move(Kind.FOREIGN, (rows[v],), _Count(v, target))
                for v in numbers
                if v in target.row
            ),
            *(Move(Kind.SHIFT, (row,)) for row in continuous),
            *[Move(Kind.FOREIGN, self.together, _together)] * (2 if self.together else 0),
        ]
        self._pairs: dict[Rows, None] = {}
        self._lay_out()

    @property
    def coins(self) -> list[int]:
        """Their flips are the first moves."""
        return list(self._followers)

    def _flip(self, coins: Rows) -> Move:
        return Move(Kind.FLIP, (*coins, *(row for coin in coins for row in self._followers[coin])))

    def _lay_out(self) -> None:
        circuit = self._target.circuit
        self.moves = [*self._singles, *map(self._flip, self._pairs)]
        reaches = [circuit.reach(move.rows) for move in self.moves]
        nodes = [np.append(move.rows, r.nodes) for move, r in zip(self.moves, reaches, strict=True)]
        self.schedule = Schedule(
            np.array([move.kind for move in self.moves]),
            np.array([len(move.rows) for move in self.moves]),
            starts_of(nodes),
            np.concatenate(nodes),
            starts_of(reach.factors for reach in reaches),
            np.concatenate([reach.factors for reach in reaches]),
        )
        self._nanoseconds = (
            np.array([circuit.nanoseconds[r.nodes].sum() + len(r.factors) for r in reaches])
            + _PROPOSAL_NANOSECONDS * self.schedule.widths
            + _DECISION_NANOSECONDS
        )
        self._calls = np.array([circuit.foreign_calls(reach.nodes) for reach in reaches])
        self._calls += 5 * (self.schedule.kinds == Kind.FOREIGN)

    def _add_pairs(self, pairs: Iterable[Rows]) -> None:
        """Flipping two coins together crosses between rival explanations, and reverses edges."""
        before = len(self._pairs)
        self._pairs |= dict.fromkeys(tuple(sorted(pair)) for pair in pairs)
        if len(self._pairs) > before:
            self._lay_out()

    def pair_rivals(self) -> None:
        """They double the work, so they wait until single flips are seen to be stuck."""
        rows = self._target.row
        self._add_pairs((rows[a], rows[b]) for a, b in _rivals(self._target))

    def pair_correlated(self, draws: Array) -> None:
        """Gives each coin the two partners that it moves with most, if they are close."""
        coins = np.array(self.coins, int)
        coins = coins[np.argsort(-draws[coins].var(1), kind="stable")[:_MOST_COMPARED]]
        if len(coins) > 1:
            links = np.abs(np.nan_to_num(np.corrcoef(draws[coins]))) * (1 - np.eye(len(coins)))
            best = np.argsort(-links, 1, kind="stable")[:, :2]
            close = np.argwhere(np.take_along_axis(links, best, 1) > _FAINTEST_LINK)
            self._add_pairs((int(coins[a]), int(coins[best[a, b]])) for a, b in close)

    def shares(self, fit: Fit, acceptance: Array | None) -> Array:
        """Of the sweeps that each move is worth making in.

        `acceptance` is how often the first moves have succeeded in the posterior, once it is known.
        """
        firsts = self.schedule.nodes[self.schedule.starts[:-1]]
        on, kinds = fit.share_on[firsts], self.schedule.kinds
        # A strength whose edge is mostly off gets redrawn by the flips.
        shares = np.where(kinds == Kind.SHIFT, np.minimum(0.1 + 2 * on, 1.0), 1.0)
        if 0 < len(self.together) <= _FEW_JOINT:  # so few do nearly as well moving together
            shares[(kinds == Kind.SHIFT) & (fit.shapes.switch[firsts] < 0)] = 0.25
        if acceptance is not None:  # a coin that is nearly certain has little error to remove
            singles = slice(len(self._followers))
            shares[singles] = np.clip(5 * on[singles] * (1 - on[singles]), RAREST, 1.0)
            pairs = slice(len(self._singles), len(acceptance))
            shares[pairs] = np.clip(acceptance[pairs] / _USEFUL_ACCEPTANCE, RAREST / 2, 1.0)
        return shares

    def cost(self, particles: int, shares: Array | float = 1.0) -> float:
        """Rough nanoseconds a sweep."""
        blocks = max(particles / self._target.circuit.lanes, 1)
        each = self._nanoseconds * particles + self._calls * _CALL_NANOSECONDS * blocks
        return float((each * shares).sum()) + _CALL_NANOSECONDS * blocks


def _rivals(target: Target) -> Iterator[tuple[Var, Var]]:
    """Opposite edges, and a few pairs of coins from the factors that tie fewest together."""
    pairs: dict[tuple[Var, Var], None] = {}
    if found := acyclicity(target.likelihood):
        edges = dict(zip(found[1].pairs, found[2], strict=True))
        for (a, b), edge in edges.items():
            back = edges.get((b, a))
            if a < b and isinstance(edge, Var) and isinstance(back, Var) and back is not edge:
                pairs[edge, back] = None
    scopes = [[var for var in variables([f]) if var.size == 2] for f in target.likelihood]
    coins = len({var for scope in scopes for var in scope})
    for pair in (p for scope in sorted(scopes, key=len) for p in itertools.combinations(scope, 2)):
        if len(pairs) >= max(coins, 15):
            break
        pairs[pair] = None
    return iter(pairs)
