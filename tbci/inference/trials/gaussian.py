"""Takes a trial's normal variables out in closed form, as far as they enter linearly."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tbci.inference.joint import Joint, without_idle
from tbci.model import ops
from tbci.model.algebra import Line, line_in
from tbci.model.families import Normal
from tbci.model.ops import add, div, mul, sub
from tbci.model.terms import (
    Expr,
    Leaf,
    Op,
    Substitution,
    Term,
    Var,
    age,
    args_of,
    leaves,
    subterms,
    variables,
)

_share = Op(
    "share of length",
    lambda part, length, whole: np.where(length > 1e-12 * whole, np.divide(part, length), 0.0),
    lambda part, *_: 0.0 if part == 0 else None,
)
"""A length that is only rounding has no direction."""


def reduced(joint: Joint, targets: Sequence[Expr] = ()) -> tuple[Joint, list[Expr]]:
    """The same total, and the same distribution of the targets, over fewer variables."""
    normals = [var for var, prior in joint.priors.items() if type(prior) is Normal]
    if not normals:
        return joint, list(targets)
    count = len(targets)
    joint, noises = with_noises(Joint(joint.priors, [*targets, *_summands(joint.factors)]), normals)
    # A density that divides, as on a possible cycle, leaves a proper one only after the others.
    for sign in (1.0, -1.0):
        for place in range(count, len(joint.factors)):
            joint = _absorbing(joint, place, sign, noises)
    priors, terms = without_idle(_triangular(joint, noises))
    return Joint(priors, terms[count:]), terms[:count]


def with_noises(joint: Joint, normals: Iterable[Var]) -> tuple[Joint, list[Var]]:
    """Writes each normal variable as its mean plus its spread times a new standard one."""
    joint, noises, values = Joint(dict(joint.priors), joint.factors), list[Var](), dict[Var, Expr]()
    for var in normals:
        mean, sd = map(Substitution(values), joint.priors[var].params)
        noises.append(standard(var.name, joint))
        value = add(mean, mul(sd, noises[-1]))
        earlier = Substitution({var: value})
        values = {other: earlier(each) for other, each in values.items()} | {var: value}
    return joint.substituted(values), noises


def _summands(terms: Iterable[Expr], sign: float = 1.0) -> Iterator[Expr]:
    for term in terms:
        if parts := args_of(term, add):
            yield from _summands(parts, sign)
        elif parts := args_of(term, sub):
            yield from _summands(parts[:1], sign)
            yield from _summands(parts[1:], -sign)
        elif term != 0:
            yield term if sign > 0 else mul(sign, *(args_of(term, mul) or [term]))


def standard(name: str, joint: Joint) -> Var:
    var = Var(name)
    var.prior = joint.priors[var] = Normal(0.0, 1.0)
    return var


def _squares(slopes: Iterable[Expr]) -> Expr:
    return add(*[ops.power(slope, 2.0) for slope in slopes])


def _absorbing(joint: Joint, place: int, sign: float, noises: Sequence[Var]) -> Joint:
    """If a factor is a normal density, moves it into the noise by Potter's Kalman update."""
    line = normal_line(joint.factors[place], sign, noises)
    if not line or hang_on([line.start, *line.slopes.values()], line.slopes, joint):
        return joint
    start, slopes = line
    spread = ops.maximum(add(1.0, mul(sign, _squares(slopes.values()))), 1e-30)
    along = add(*[mul(slope, noise) for noise, slope in slopes.items()])
    pull = mul(sign, add(div(start, spread), div(along, add(spread, ops.sqrt(spread)))))
    change = Substitution({noise: sub(noise, mul(b, pull)) for noise, b in slopes.items()})
    factors = list(map(change, joint.factors))
    factors[place] = mul(-0.5, add(div(mul(sign, start, start), spread), ops.log(spread)))
    return Joint({var: prior.map(change) for var, prior in joint.priors.items()}, factors)


def normal_line(factor: Expr, sign: float, noises: Sequence[Var]) -> Line | None:
    """The z of a factor that is -z² / 2 times the sign, if z is linear in the noises."""
    half, *z = args_of(factor, mul) or (0.0,)
    line = half == -sign / 2 and len(z) == 2 and z[0] is z[1] and line_in(z[0], noises)
    return line if line and line.slopes else None


def hang_on(terms: list[Expr], noises: Iterable[Leaf], joint: Joint) -> bool:
    """Even by way of other variables' priors."""
    return not without_idle(Joint(joint.priors, terms)).priors.keys().isdisjoint(noises)


def _lines(terms: Sequence[Expr], noises: Sequence[Var]) -> Iterator[tuple[Term, Line]]:
    """The largest subterms that are linear in the noise."""
    seen, pending = set[Term](), list(terms)
    while pending:
        term = pending.pop()
        if isinstance(term, Term) and term not in seen and not term.leaves.isdisjoint(noises):
            seen.add(term)
            if line := line_in(term, noises):
                yield term, line
            else:
                pending += term.args


def lines_in(joint: Joint, noises: Sequence[Var]) -> tuple[Joint, dict[Term, Line]]:
    """The joint is rewritten so that a comparison of two lines is one line."""
    for term in sorted(subterms(joint.terms()), key=age, reverse=True):
        if term.op is ops.less and not any(leaves(side).isdisjoint(noises) for side in term.args):
            joint = joint.substituted({term: ops.less(sub(*term.args), 0.0)})
    return joint, dict(_lines(joint.terms(), noises))


def _triangular(joint: Joint, noises: Sequence[Var]) -> Joint:
    """Rotates the noise so that each line adds one new variable, and the targets' come last."""
    joint, lines = lines_in(joint, noises)
    used = {noise for line in lines.values() for noise in line.slopes}
    slopes = [slope for line in lines.values() for slope in line.slopes.values()]
    if len(used) < max(len(lines), 2) or not joint.priors.keys().isdisjoint(variables(slopes)):
        return joint
    axes: dict[Var, dict[Leaf, Expr]] = {}
    rotated: dict[Term, Expr] = {}
    for term, (start, rest) in lines.items():  # by Gram and Schmidt
        parts, whole = [], ops.sqrt(_squares(rest.values()))
        for var, axis in axes.items():
            share = add(*[mul(slope, axis.get(noise, 0.0)) for noise, slope in rest.items()])
            parts.append(mul(share, var))
            rest = {n: sub(rest.get(n, 0.0), mul(share, axis.get(n, 0.0))) for n in rest | axis}
        length = ops.sqrt(_squares(rest.values()))
        var = standard(next((noise.name for noise in rest), "noise"), joint)
        axes[var] = {noise: _share(slope, length, whole) for noise, slope in rest.items()}
        rotated[term] = add(start, *parts, mul(length, var))
    return joint.substituted(rotated)
