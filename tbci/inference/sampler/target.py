"""A joint in the shape that the sampler needs: a prior that can be drawn from, and the rest."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tbci.inference.joint import Joint, switched_by, without_idle
from tbci.inference.pieces import in_pieces
from tbci.inference.priors import draw_forward, draw_value, drawable
from tbci.inference.sampler.circuit import Circuit
from tbci.inference.sampler.easing import checked_where_possible, collapsed, starting_easily
from tbci.model import ops
from tbci.model.distributions import Distribution
from tbci.model.families import Normal, Uniform
from tbci.model.ops import INF, add, log, mul, sub
from tbci.model.terms import (
    Array,
    Expr,
    Substitution,
    Term,
    Var,
    evaluate,
    variables,
)

_FARTHEST = 700.0
_TRIAL_DRAWS = 1000
_WIDE = Normal(0.0, 4.0)


class _Line(NamedTuple):
    """A bounded variable, as a function of one that ranges over the whole line."""

    value: Expr
    log_slope: Expr
    inverse: Expr


def _onto_line(var: Var, free: Expr, prior: Distribution) -> _Line:
    low, high = prior.support()
    if low != -INF and high != INF:
        slopes = log(sub(high, low)), ops.log_logistic(free), ops.log_logistic(ops.neg(free))
        value = add(low, mul(sub(high, low), ops.logistic(free)))
        return _Line(value, add(*slopes), sub(log(sub(var, low)), log(sub(high, var))))
    if low != -INF:
        return _Line(add(low, ops.exp(free)), free, log(sub(var, low)))
    if high != INF:
        return _Line(sub(high, ops.exp(free)), free, log(sub(high, var)))
    return _Line(free, 0.0, var)


def _stretched_onto_line(var: Var, free: Expr, prior: Distribution) -> _Line:
    """Nears each bound doubly exponentially. It has no inverse."""
    down = ops.exp(ops.neg(free))
    is_open = not {-INF, INF}.isdisjoint(prior.support())
    up, slope = (free, 1.0) if is_open else (ops.exp(free), ops.exp(free))
    line = _onto_line(var, sub(up, down), prior)
    return _Line(line.value, add(line.log_slope, log(add(slope, down))), var)


def _crowding_a_bound(priors: dict[Var, Distribution]) -> set[Var]:
    """Those with mass too near a bound for floats to tell apart, as under `beta(0.01, 0.01)`."""
    numbers = {v: p for v, p in priors.items() if not (v.size or p.whole or isinstance(p, Uniform))}
    known: dict[Term, Any] = {}
    needed = without_idle(Joint(priors, list(numbers))).priors
    draw_forward(needed, known, _TRIAL_DRAWS, np.random.default_rng(0))
    return {
        var
        for var, prior in numbers.items()
        if any(np.any(abs(known[var] - evaluate(end, known)) < 1e-300) for end in prior.support())
    }


class Target:
    """The state has a row for each variable that is left. Each number is unbounded."""

    def __init__(self, joint: Joint) -> None:
        joint, self.conditionals = collapsed(joint)
        joint = drawable(starting_easily(checked_where_possible(joint)))
        self.priors = joint.priors
        self.switches = switched_by(joint)
        self.state: list[Var] = []
        self.values: dict[Var, Expr] = {}
        """Each original variable, in terms of the state."""
        self._inverses: dict[Var, Expr] = {}
        log_priors, factors, crowding = [], list(joint.factors), _crowding_a_bound(joint.priors)
        for var, prior in joint.priors.items():
            free = var if var.size or prior.whole else Var(var.name)
            earlier = Substitution({x: self.values[x] for x in variables(prior.params)})
            onto = _stretched_onto_line if var in crowding else _onto_line
            line = _Line(var, 0.0, var) if free is var else onto(var, free, prior)
            value = self.values[var] = earlier(line.value)
            density = prior.map(earlier).log_prob if free is var else prior.map(earlier).log_inside
            log_priors.append(add(density(value), earlier(line.log_slope)))
            if var in crowding:  # its prior can't be drawn from, so tempering brings that in too
                factors.append(sub(log_priors.pop(), _WIDE.log_inside(free)))
                log_priors.append(_WIDE.log_inside(free))
            else:
                self._inverses[var] = line.inverse
            self.state.append(free)
        self.row = {var: place for place, var in enumerate(self.state)}
        self.row_of_original = dict(zip(joint.priors, range(len(self.state)), strict=True))

        pieces = in_pieces(map(Substitution(self.values), factors))
        self.log_constant = sum(piece for piece in pieces if not isinstance(piece, Term)) + 0.0
        self.likelihood: list[Expr] = [piece for piece in pieces if isinstance(piece, Term)]
        self.circuit = Circuit(self.state, log_priors, self.likelihood)

    def from_prior(self, particles: int, rng: np.random.Generator) -> Array:
        known: dict[Term, Any] = {}
        for free, (var, prior) in zip(self.state, self.priors.items(), strict=True):
            if var not in self._inverses:
                known[free] = draw_value(_WIDE, known, rng.random(particles))
                known[var] = evaluate(self.values[var], known)
                continue
            known[var] = draw_value(prior, known, rng.random(particles))
            known[free] = evaluate(self._inverses[var], known)
            if free is not var and prior.support() != (-INF, INF):
                known[free] = np.clip(np.nan_to_num(known[free]), -_FARTHEST, _FARTHEST)
        return np.array([known[free] for free in self.state])

    def originals(self, state: Array) -> dict[Var, Array]:
        known: dict[Term, Any] = dict(zip(self.state, state, strict=True))
        return {var: evaluate(value, known) for var, value in self.values.items()}
