"""Markov moves. Each updates, at once, some groups of variables that share no factor."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tbci.inference.families import acyclicity
from tbci.inference.sampler.program import Program
from tbci.inference.sampler.proposals import Fit, log_logistic, student_draw, student_log_density
from tbci.inference.sampler.target import Target, draw_value
from tbci.model.terms import Array, Term, Var, evaluate, variables

Group = tuple[Var, ...]

_MOST_GROUPS = 24
_MOST_JOINT = 40
_FEW_JOINT = 8


class Move:
    """A proposal for some groups, and the factors that decide whether each group accepts it."""

    gibbs = False
    """Whether it chooses between the two states in proportion, which also gives their chances."""

    def __init__(
        self, groups: Sequence[Group], target: Target, programs: dict[object, Program]
    ) -> None:
        self.groups = groups
        self.rows = np.array([target.row[var] for group in groups for var in group])
        self.group_of_row = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        used = [sorted({place for var in group for place in target.uses[var]}) for group in groups]
        self.factors = np.array(list(itertools.chain(*used)), np.intp)
        self.group_of_factor = np.repeat(np.arange(len(groups)), list(map(len, used)))
        # Each group's factors, padded to one length: BLAS's threads make a matrix product slower.
        self._padded = np.zeros((max(map(len, used)), len(groups)), np.intp)
        self._counts = np.zeros(self._padded.shape)
        for group, places in enumerate(used):
            own = np.flatnonzero(self.group_of_factor == group)
            self._padded[: len(own), group], self._counts[: len(own), group] = (
                own,
                target.counts[places],
            )
        self._tempered = target.tempered[self.factors][self._padded]
        if (key := self.factors.tobytes()) not in programs:
            programs[key] = Program(
                [target.factors[f] for f in self.factors], target.row, target.nodes
            )
        self.program = programs[key]
        self._target = target

    def by_group(self, changes: Array, power: float) -> Array:
        """Each group's total change in log weight, from each factor's."""
        weights = self._counts * np.where(self._tempered, power, 1.0)
        gathered = changes[:, None] if len(self.groups) == 1 else changes[self._padded]
        return np.asarray(np.einsum("fg,fgp->gp", weights, gathered))

    def share(self, fit: Fit) -> float:
        """The share of the sweeps that it is worth making in."""
        return 1.0

    def propose(self, state: Array, fit: Fit, rng: np.random.Generator) -> tuple[Array, Any]:
        """New values for its rows, and each group's log odds of proposing the way back."""
        raise NotImplementedError


class Flip(Move):
    """Flips a coin and redraws what it switches, so an edge comes on with its strength."""

    gibbs = True

    def propose(self, state: Array, fit: Fit, rng: np.random.Generator) -> tuple[Array, Any]:
        new, follows = 1 - state[self.rows], fit.switched[self.rows, 0]
        if not follows.any():
            return new, 0.0
        rows = self.rows[follows]
        on = fit.is_on(state, rows)
        centre, scale = fit.side(~on, rows)
        new[follows] = fresh = centre + scale * rng.logistic(size=on.shape)
        odds = log_logistic(state[rows], *fit.side(on, rows)) - log_logistic(fresh, centre, scale)
        if all(len(group) == 2 for group in self.groups):
            return new, odds
        np.add.at(
            totals := np.zeros((len(self.groups), odds.shape[1])), self.group_of_row[follows], odds
        )
        return new, totals


class Swap(Move):
    """Flips two coins together, which crosses between rival explanations and reverses edges."""

    def propose(self, state: Array, fit: Fit, rng: np.random.Generator) -> tuple[Array, Any]:
        return 1 - state[self.rows], 0.0


class Choose(Move):
    def propose(self, state: Array, fit: Fit, rng: np.random.Generator) -> tuple[Array, Any]:
        new, odds = np.empty((2, len(self.rows), state.shape[1]))
        for place, row in enumerate(self.rows.tolist()):
            chances = fit.frequencies[row]
            new[place] = picked = np.searchsorted(chances.cumsum()[:-1], rng.random(state.shape[1]))
            odds[place] = np.log(chances[state[row].astype(int)] / chances[picked])
        return new, odds


class Shift(Move):
    """Half the particles take a step of some random size; the rest draw from the fit."""

    def share(self, fit: Fit) -> float:
        if fit.joint and len(fit.joint[0]) <= _FEW_JOINT and not fit.switched[self.rows].any():
            return 0.25  # so few variables do nearly as well moving together
        # A strength whose edge is mostly off gets redrawn by the flips.
        return float(min(0.1 + 2 * fit.share_on[self.rows].max(), 1.0))

    def propose(self, state: Array, fit: Fit, rng: np.random.Generator) -> tuple[Array, Any]:
        old = state[self.rows]
        centre, scale = fit.side(fit.is_on(state, self.rows), self.rows)
        step, kind = scale * rng.logistic(size=old.shape), rng.random(old.shape)
        new = np.where(kind < 0.5, centre + step, old + step * 2 * (2 * kind - 1) ** 2)
        odds = log_logistic(old, centre, scale) - log_logistic(new, centre, scale)
        return new, np.where(kind < 0.5, odds, 0.0)


class Count(Move):
    """For whole numbers: a step, or a draw from the prior, which is how `never` comes and goes."""

    def propose(self, state: Array, fit: Fit, rng: np.random.Generator) -> tuple[Array, Any]:
        target, old = self._target, state[self.rows]
        step = (
            fit.spread[1, self.rows] * rng.standard_normal(old.shape) * rng.random(old.shape) ** 2
        )
        new, odds = old + np.sign(step) * np.ceil(np.abs(step)), np.zeros(old.shape)
        few = np.flatnonzero(rng.random(old.shape[1]) < 0.3)
        for place, (var,) in enumerate(self.groups):
            prior = target.priors[var]
            current: dict[Term, Any] = {
                x: state[target.row[x], few] for x in variables([target.factors[target.row[var]]])
            }
            known: dict[Term, Any] = {
                x: evaluate(target.values[x], current) for x in variables(prior.params)
            }
            new[place, few] = draw_value(prior, dict(known), rng.random(len(few)))
            was, now = (
                evaluate(prior.log_prob(var), {**known, var: x[place, few]}) for x in (old, new)
            )
            odds[place, few] = was - now
        return new, odds


class Together(Move):
    """Moves all the continuous variables at once, along their correlations."""

    def propose(self, state: Array, fit: Fit, rng: np.random.Generator) -> tuple[Array, Any]:
        assert fit.joint
        old = state[self.rows]
        fresh, kind = student_draw(fit.joint, old.shape[1], rng), rng.random(old.shape[1])
        step = (fresh - fit.joint[0]) * (2 * kind - 1) ** 2 * 3 / np.sqrt(len(old))
        odds = student_log_density(fit.joint, old) - student_log_density(fit.joint, fresh)
        return np.where(kind < 0.5, fresh, old + step), np.where(kind < 0.5, odds, 0.0)


def _apart(groups: Sequence[Group], target: Target) -> Iterator[list[Group]]:
    """Greedy colouring: lots of groups, no two of which share a factor or a variable."""
    lots: list[tuple[set[object], list[Group]]] = []
    for group in groups:
        marks = {*group, *(place for var in group for place in target.uses[var])}
        lot = next((lot for lot in lots if marks.isdisjoint(lot[0])), None)
        if lot is None:
            lots.append(lot := (set(), []))
        lot[0].update(marks)
        lot[1].append(group)
        if len(lot[1]) == _MOST_GROUPS:
            lots.remove(lot)
            yield lot[1]
    yield from (members for _, members in lots)


def _rivals(target: Target) -> list[Group]:
    """Opposite edges, and a few pairs of coins from the factors that tie fewest together."""
    pairs: dict[Group, None] = {}
    if found := acyclicity(target.factors):
        edges = dict(zip(found[1].pairs, found[2], strict=True))
        for (a, b), edge in edges.items():
            if (
                a < b
                and isinstance(edge, Var)
                and isinstance(back := edges.get((b, a)), Var)
                and back is not edge
            ):
                pairs[edge, back] = None
    scopes = [[var for var in variables([factor]) if var.size == 2] for factor in target.factors]
    coins = len({var for scope in scopes for var in scope})
    candidates = (
        pair for scope in sorted(scopes, key=len) for pair in itertools.combinations(scope, 2)
    )
    for pair in candidates:
        if len(pairs) >= max(coins, 15):
            break
        pairs[pair] = None
    return list(pairs)


class Moves:
    def __init__(self, target: Target) -> None:
        self._target, self._programs = target, dict[object, Program]()
        free = dict(zip(target.priors, target.state, strict=True))
        flips: dict[Var, list[Var]] = {var: [] for var in target.state if var.size == 2}
        for var, coin in target.switches.items():
            flips[coin].append(free[var])
        numbers = [var for var in target.priors if not var.size]
        continuous = [var for var in numbers if free[var] is not var]
        lone = [var for var in continuous if len(flips.get(target.switches.get(var, var), ())) != 1]
        together = [free[var] for var in lone] if 1 < len(lone) <= _MOST_JOINT else []
        self.together = np.array([target.row[var] for var in together], np.intp)
        self.sweep = [
            *self._made(Flip, [(coin, *followers) for coin, followers in flips.items()]),
            *self._made(Choose, [(var,) for var in target.state if (var.size or 0) > 2]) * 2,
            *self._made(Count, [(var,) for var in numbers if free[var] is var]),
            *self._made(Shift, [(free[var],) for var in continuous]),
            *self._made(Together, [tuple(together)] if together else []) * 2,
        ]
        self._has_swaps = False

    def _made(self, kind: type[Move], groups: Sequence[Group]) -> list[Move]:
        return [kind(lot, self._target, self._programs) for lot in _apart(groups, self._target)]

    def add_swaps(self) -> None:
        """They double the work, so they wait until single flips are seen to be stuck."""
        if not self._has_swaps:
            self._has_swaps = True
            self.sweep += self._made(Swap, _rivals(self._target))

    def cost(self, particles: int) -> float:
        """Rough nanoseconds a sweep."""
        each = [
            (m.program.cost + 5 * len(m.factors) + 60 * len(m.rows)) * particles for m in self.sweep
        ]
        return sum(each) + sum(move.program.overhead + 60_000 for move in self.sweep)
