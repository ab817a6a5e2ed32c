"""Checks what follows `~`. The code that results gives a distribution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tbci import mistakes
from tbci.compiler import expressions
from tbci.compiler.scope import MATRIX, NUMBER, POINT, TRUTH, Code, Env, Scope, Type, constant
from tbci.diagnostics import listed, nearest
from tbci.model import distributions, ops
from tbci.model.composites import Truncated, either
from tbci.model.distributions import NON_NEGATIVE, POSITIVE, PROBABILITY, Among, Distribution, Range
from tbci.model.families import FAMILIES, Uniform
from tbci.model.planar import InverseWishart, Planar, planar_normal, regression_of
from tbci.model.terms import Expr, args_of, bounds
from tbci.syntax import tree

_BOUND = Range("a number", -ops.INF, ops.INF)


def law(node: tree.Node, scope: Scope, wanted: Type | None, others: Sequence[str] = ()) -> Code:
    """`others` are further names that could stand here, for the hint."""
    if tree.is_operation(node, "()"):
        return law(node.args[0], scope, wanted)
    if tree.is_operation(node, "if"):
        return _conditional(node, scope, wanted)
    name = node.name if isinstance(node, tree.Call | tree.Aggregate) else node.span.text
    if isinstance(node, tree.Aggregate) and name == "choice":
        return _choice_over(node, scope)
    if (
        isinstance(node, tree.Call)
        and name in _PLANAR
        and node.args
        and expressions.expression(node.args[0], scope).type.shape
    ):
        return _PLANAR[name](node, scope)
    if isinstance(node, tree.Call) and name in FAMILIES:
        return _family(node, scope)
    if isinstance(node, tree.Call) and name in _SPECIAL:
        return _SPECIAL[name](node, scope, wanted)
    raise mistakes.NOT_A_DISTRIBUTION.at(node.span, text=name, hint=_advice(name, others))


def _advice(name: str, others: Sequence[str]) -> str:
    if name.casefold().startswith("half"):
        return "write it with `truncated`, as in `truncated(normal(0, 1), 0, 100)`"
    known = sorted([*FAMILIES, *_SPECIAL])
    choices = f"for a fixed value, write `=` for `~`; the distributions are {listed(known, 20)}"
    return nearest(name, [*known, *others], choices)


def _conditional(node: tree.Operation, scope: Scope, wanted: Type | None) -> Code:
    test = expressions.expect(node.args[0], scope, TRUTH).run
    then = law(node.args[1], scope, wanted)
    otherwise = law(node.args[2], scope, then.type)
    if then.type != otherwise.type and {then.type, otherwise.type} != {TRUTH, NUMBER}:
        expressions.convert(otherwise, then.type, node.args[2])

    def run(env: Env) -> Distribution:
        holds = test(env)
        first = then.run(env._replace(guard=ops.and_(env.guard, holds)))
        second = otherwise.run(env._replace(guard=ops.and_(env.guard, ops.not_(holds))))
        return either(holds, first, second)

    return Code(then.type if then.type == otherwise.type else NUMBER, run)


def _family(call: tree.Call, scope: Scope) -> Code:
    family = FAMILIES[call.name]
    expressions.check_arity(call, list(family.parameters))
    codes = [
        expressions.checked(arg, scope, f"the {name} of `{call.name}`", allowed)
        for arg, (name, allowed) in zip(call.args, family.parameters.items(), strict=True)
    ]

    def run(env: Env) -> Distribution:
        params = [code.run(env) for code in codes]
        if family is Uniform:
            width, what = ops.sub(params[1], params[0]), "the width of `uniform`"
            scope.unit.in_range(width, what, POSITIVE, call.span, env.guard)
        return family(*params)

    return Code(NUMBER, run)


def _bernoulli(call: tree.Call, scope: Scope, wanted: Type | None) -> Code:
    expressions.check_arity(call, ["a probability"])
    p = expressions.checked(call.args[0], scope, "a probability", PROBABILITY).run
    return Code(TRUTH, lambda env: Among(0.0, 1.0, *distributions.coin(p(env)).params))


def _weighted(values: list[Any], weights: list[Expr], total: Expr) -> Among:
    if not any(args_of(weight, ops.exp) for weight in weights):
        return Among(*values, *[ops.log(ops.div(weight, total)) for weight in weights])
    log_total = ops.log_add(*map(ops.log, weights))  # a softmax's weights overflow
    return Among(*values, *[ops.sub(ops.log(weight), log_total) for weight in weights])


def _choice(call: tree.Call, scope: Scope, wanted: Type | None) -> Code:
    expressions.check_arity(call, ["a value"] * max(len(call.args), 1))
    pairs = [arg.args if tree.is_operation(arg, ":") else (arg,) for arg in call.args]
    if len({len(pair) for pair in pairs}) > 1:
        raise mistakes.SOME_WEIGHTS.at(call.span)
    type_ = wanted or expressions.type_of_values([pair[0] for pair in pairs], scope)
    if type_.shape:
        expressions.expect(pairs[0][0], scope, NUMBER)
    values = [expressions.expect(pair[0], scope, type_) for pair in pairs]
    weights = [
        expressions.checked(pair[1], scope, "a weight", NON_NEGATIVE) if pair[1:] else None
        for pair in pairs
    ]

    def run(env: Env) -> Distribution:
        amounts = [(weight or constant(NUMBER, 1.0)).run(env) for weight in weights]
        total = scope.unit.in_range(
            ops.add(*amounts), "the total weight", POSITIVE, call.span, env.guard
        )
        return _weighted([value.run(env) for value in values], amounts, total)

    return Code(type_, run)


def _choice_over(node: tree.Aggregate, scope: Scope) -> Code:
    inner, bindings = expressions.loops(node.over, scope)
    value = expressions.expression(node.body, inner)

    def run(env: Env) -> Distribution:
        options = list(bindings(env))
        weights = [counts for _, counts in options]
        what = "the number of things to choose from"
        total = scope.unit.in_range(ops.add(*weights), what, POSITIVE, node.span, env.guard)
        return _weighted([value.run(bound) for bound, _ in options], weights, total)

    return Code(value.type, run)


def _truncated(call: tree.Call, scope: Scope, wanted: Type | None) -> Code:
    expressions.check_arity(call, ["a distribution", "lo", "hi"])
    inner = expressions.convert(law(call.args[0], scope, NUMBER), NUMBER, call.args[0])
    low, high = (expressions.checked(arg, scope, "a bound", _BOUND) for arg in call.args[1:])

    def run(env: Env) -> Distribution:
        result = Truncated(inner.run(env), low.run(env), high.run(env))
        what = "the probability between the bounds"
        if bounds(result.params[0])[0] > bounds(result.params[1])[1]:
            scope.unit.in_range(0.0, what, POSITIVE, call.span, env.guard)
        scope.unit.in_range(ops.exp(result.log_mass), what, POSITIVE, call.span, env.guard)
        return result

    return Code(NUMBER, run)


def _uniform_point(call: tree.Call, scope: Scope) -> Code:
    expressions.check_arity(call, ["the lowest corner", "the highest corner"])
    corners = [expressions.expect(arg, scope, POINT).run for arg in call.args]

    def run(env: Env) -> Distribution:
        sides = [Uniform(*ends) for ends in zip(*[corner(env) for corner in corners], strict=True)]
        for side in sides:
            width = ops.sub(side.params[1], side.params[0])
            scope.unit.in_range(width, "the width of `uniform`", POSITIVE, call.span, env.guard)
        return Planar(sides[0], lambda _: sides[1])

    return Code(POINT, run)


def _covariance(node: tree.Node, scope: Scope) -> Callable[[Env], tuple[Expr, Expr, Expr]]:
    matrix = expressions.expect(node, scope, MATRIX).run

    def run(env: Env) -> tuple[Expr, Expr, Expr]:
        rows = matrix(env)
        if ops.equal(rows[0][1], rows[1][0]) == 0:
            raise mistakes.NOT_SYMMETRIC.at(node.span)
        variance, slope, residual = regression_of(rows)
        check = partial(scope.unit.in_range, allowed=POSITIVE, span=node.span, guard=env.guard)
        return (
            check(variance, "the variance of x"),
            slope,
            check(residual, "the variance of y, given x,"),
        )

    return run


def _normal_point(call: tree.Call, scope: Scope) -> Code:
    expressions.check_arity(call, ["a mean", "a covariance matrix"])
    mean, spread = expressions.expect(call.args[0], scope, POINT), _covariance(call.args[1], scope)
    return Code(POINT, lambda env: planar_normal(mean.run(env), *spread(env)))


def _inverse_wishart(call: tree.Call, scope: Scope, wanted: Type | None) -> Code:
    expressions.check_arity(call, ["the degrees of freedom", "a scale matrix"])
    above_one = Range("above 1", 1 + 1e-9, POSITIVE.high)
    freedom = expressions.checked(call.args[0], scope, "the degrees of freedom", above_one)
    scale = _covariance(call.args[1], scope)
    return Code(MATRIX, lambda env: InverseWishart(freedom.run(env), *scale(env)))


_PLANAR = {"uniform": _uniform_point, "normal": _normal_point}
_SPECIAL = {
    "inverse_wishart": _inverse_wishart,
    "bernoulli": _bernoulli,
    "choice": _choice,
    "truncated": _truncated,
}
