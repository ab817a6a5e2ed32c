"""Checks the types of expressions, and turns each into code that grounds it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from tbci import mistakes
from tbci.compiler import names, reading, worlds
from tbci.compiler.ontology import Kind
from tbci.compiler.scope import (
    NUMBER,
    POINT,
    TEXT,
    TRUTH,
    Code,
    Env,
    Scope,
    Type,
    constant,
    whole_number,
)
from tbci.diagnostics import TheoryError, listed, nearest
from tbci.model import ops
from tbci.model.distributions import Range
from tbci.model.terms import Expr, Term
from tbci.model.times import tick_of
from tbci.syntax import tree

_ARITHMETIC: dict[str, Callable[..., Expr]] = {
    "+": ops.add,
    "-": lambda *args: ops.sub(*args) if len(args) == 2 else ops.neg(*args),
    "*": ops.mul,
    "/": ops.div,
    "^": ops.power,
}
_LOGIC: dict[str, Callable[..., Expr]] = {"and": ops.and_, "or": ops.or_, "not": ops.not_}
_COMPARISONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "=": ops.equal,
    "!=": lambda a, b: ops.not_(ops.equal(a, b)),
    "<": ops.less,
    ">": lambda a, b: ops.less(b, a),
    "<=": ops.at_most,
    ">=": lambda a, b: ops.at_most(b, a),
}
AGGREGATES: dict[str, tuple[Type, Type, Callable[..., Expr], float]] = {
    "any": (TRUTH, TRUTH, ops.or_, 0.0),
    "all": (TRUTH, TRUTH, ops.and_, 1.0),
    "count": (TRUTH, NUMBER, ops.add, 0.0),
    "sum": (NUMBER, NUMBER, ops.add, 0.0),
    "product": (NUMBER, NUMBER, ops.mul, 1.0),
}
"""By name: the type of the items, the type of the result, the op, and an absent item's value."""


def expression(node: tree.Node, scope: Scope, wanted: Type | None = None) -> Code:
    """`wanted` says how to read a bare value, entity or cell. It isn't enforced."""
    if wanted and (literal := names.literal(node, scope, wanted)):
        return literal
    if isinstance(node, tree.Number):
        return constant(NUMBER, node.value)
    if isinstance(node, tree.Text):
        return names.entity_of_any_type(node, scope) or constant(TEXT, node.value)
    if isinstance(node, tree.Call):
        return names.declared(node, scope) or _built_in(node, scope, wanted)
    if isinstance(node, tree.Aggregate):
        return _aggregate(node, scope)
    return _operation(node, scope, wanted)


def expect(node: tree.Node, scope: Scope, wanted: Type) -> Code:
    return convert(expression(node, scope, wanted), wanted, node)


def convert(code: Code, wanted: Type, node: tree.Node) -> Code:
    have = code.type
    numeric = wanted.name in ("number", "time") and have.name in ("number", "time", "truth")
    if have == wanted or numeric:
        return code
    if wanted == TRUTH and isinstance(node, tree.Number) and node.value in (0, 1):
        return Code(TRUTH, code.run)
    if have.name == wanted.name == "named" and set(have.labels) <= set(wanted.labels):
        places = [float(wanted.labels.index(label)) for label in have.labels]
        return Code(wanted, lambda env: ops.select(code.run(env), *places))
    hint = ""
    if wanted == TRUTH and have.name in ("named", "number"):
        hint = f"compare it, as in `{node.span.text} = {have.labels[0] if have.labels else 1}`"
    raise mistakes.WRONG_TYPE.at(node.span, text=node.span.text, have=have, want=wanted, hint=hint)


def checked(node: tree.Node, scope: Scope, what: str, allowed: Range) -> Code:
    """A number that has to lie in a range."""
    run, check = expect(node, scope, NUMBER).run, scope.unit.in_range
    if isinstance(node, tree.Number):
        return constant(NUMBER, check(node.value, what, allowed, node.span, 1.0))
    return Code(NUMBER, lambda env: check(run(env), what, allowed, node.span, env.guard))


def type_of_values(nodes: Sequence[tree.Node], scope: Scope) -> Type:
    """The type of a list of values, which are new named values if they mean nothing else."""
    labels = [tree.label(node) for node in nodes]
    if any(names.is_new(node, scope) for node in nodes) and None not in labels:
        return Type("named", tuple(dict.fromkeys(filter(None, labels))))
    types = [expression(node, scope).type for node in nodes]
    return NUMBER if NUMBER in types else types[0]


def check_arity(call: tree.Call, parameters: Sequence[str], conditions: bool = False) -> None:
    if call.given and not conditions:
        raise mistakes.NO_CONDITIONS.at(call.given[0].span, name=call.name)
    if len(call.args) != len(parameters):
        wanted = f"{len(parameters)} argument{'s' * (len(parameters) != 1)}"
        hint = f"it takes {listed(parameters)}" if parameters else f"write `{call.name}`"
        details = {"name": call.name, "wanted": wanted, "count": len(call.args), "hint": hint}
        raise mistakes.WRONG_ARITY.at(call.span, **details)


def arguments(call: tree.Call, kinds: Sequence[Kind], scope: Scope) -> Callable[[Env], list[Expr]]:
    """The entities that a predicate or param is applied to."""
    check_arity(call, [f"an entity of type {kind.name}" for kind in kinds])
    runs = [
        names.argument(arg, kind, scope).run for arg, kind in zip(call.args, kinds, strict=True)
    ]
    narrow = [(place, kind) for place, kind in enumerate(kinds) if kind.parent]

    def run(env: Env) -> list[Expr]:
        entities = [argument(env) for argument in runs]
        for place, kind in narrow:
            if not isinstance(entity := entities[place], Term) and not kind.admits(int(entity)):
                name = scope.unit.entities.names(kind)[int(entity)]
                raise mistakes.NOT_OF_SUBTYPE.at(call.args[place].span, name=name, type=kind.name)
        return entities

    return run


def select(index: Expr, options: Sequence[Any]) -> Any:
    """`ops.select`, for lists too."""
    if isinstance(options[0], tuple):
        return tuple(select(index, parts) for parts in zip(*options, strict=True))
    return ops.select(index, *options)


def loops(
    over: tree.Loops, scope: Scope
) -> tuple[Scope, Callable[[Env], Iterator[tuple[Env, Expr]]]]:
    """The scope inside some loops, and each of their bindings with whether it counts."""
    steps = []
    for loop in over.loops:
        type_, step = _loop(loop, scope)
        scope = scope.declaring({loop.variable: type_})
        steps.append((loop.variable, step))
    where = expect(over.where, scope, TRUTH).run if over.where else None
    entities = scope.unit.entities

    def bindings(env: Env, counts: Expr, depth: int, outer: int) -> Iterator[tuple[Env, Expr]]:
        """`outer` is how many bindings the loops before this one have."""
        variable, step = steps[depth]
        values, exists = step(env)
        entities.spend(len(values), over.span, times=outer)
        for value in values:
            inner = env.binding({variable: float(value)})
            both = counts if (found := exists(value)) == 1 else ops.and_(counts, found)
            if depth + 1 < len(steps):
                yield from bindings(inner, both, depth + 1, outer * len(values))
            elif (both := ops.and_(both, where(inner)) if where else both) != 0:
                yield inner, both

    return scope, lambda env: bindings(env, 1.0, 0, 1)


_Step = Callable[[Env], tuple[Sequence[int], Callable[[int], Expr]]]
"""Gives a loop's values, and a test of whether one counts."""


def _loop(loop: tree.Loop, scope: Scope) -> tuple[Type, _Step]:
    entities = scope.unit.entities
    if loop.last is None:
        kind = scope.unit.ontology.kind(loop.first)
        return kind.type, lambda _: (entities.candidates(kind), partial(entities.is_a, kind=kind))
    ends = [(expect(end, scope, NUMBER).run, end.span) for end in (loop.first, loop.last)]

    def numbers(env: Env) -> range:
        first, last = (whole_number(run(env), span, "the end of a range") for run, span in ends)
        return range(first, last + 1)

    return NUMBER, lambda env: (numbers(env), lambda _: 1.0)


def _aggregate(node: tree.Aggregate, scope: Scope) -> Code:
    if node.name not in AGGREGATES:
        hint = nearest(node.name, AGGREGATES, f"the aggregates are {listed(AGGREGATES)}")
        raise mistakes.NOT_AN_AGGREGATE.at(node.span, name=node.name, hint=hint)
    item_type, result_type, combine, absent = AGGREGATES[node.name]
    inner, bindings = loops(node.over, scope)
    if node.name == "count" and node.body.span.text in inner.variables:
        item = constant(TRUTH, 1.0).run
    else:
        item = expect(node.body, inner, item_type).run

    def counted(value: Expr, counts: Expr) -> Expr:
        if item_type == TRUTH:
            return ops.or_(ops.not_(counts), value) if absent else ops.and_(counts, value)
        return ops.where(counts, value, absent)

    return Code(result_type, lambda env: combine(*[counted(item(e), c) for e, c in bindings(env)]))


def _applied(type_: Type, function: Callable[..., Any], codes: Sequence[Code]) -> Code:
    runs = [code.run for code in codes]
    return Code(type_, lambda env: function(*[run(env) for run in runs]))


def _operation(node: tree.Operation, scope: Scope, wanted: Type | None) -> Code:
    operator, args = node.operator, node.args
    if operator in _LOGIC:
        return _applied(TRUTH, _LOGIC[operator], [expect(arg, scope, TRUTH) for arg in args])
    if operator in _ARITHMETIC:
        return _applied(NUMBER, _ARITHMETIC[operator], [expect(arg, scope, NUMBER) for arg in args])
    if operator in _COMPARISONS:
        return _comparison(node, scope)
    if operator == "()":
        return expression(args[0], scope, wanted)
    if operator == "if":
        test = expect(args[0], scope, TRUTH)
        branches = _alike(args[1], args[2], scope, wanted)
        return Code(branches[0].type, lambda env: _conditional(test.run(env), branches, env))
    if operator == "vector":
        items = [expression(arg, scope, NUMBER) for arg in args]
        item_type = items[0].type if len(items[0].type.shape) == 1 else NUMBER
        items = [convert(item, item_type, arg) for item, arg in zip(items, args, strict=True)]
        return _applied(Type("list", shape=(len(args), *item_type.shape)), lambda *x: x, items)
    if operator == "world":
        return worlds.in_world(node, scope)
    if operator == "->":
        return reading.edge_test(node, scope)
    if operator == "is":
        return names.membership(node, scope)
    raise mistakes.MISPLACED.at(node.span, text=node.span.text, hint=_HOMES[operator])


_HOMES = {
    ":": "a weight follows a colon only in `choice`",
    "all atoms": "`P(* | ...)` has to be a whole query",
    "all edges": "`P(* -> *)` has to be a whole query",
}


def _conditional(test: Expr, branches: tuple[Code, Code], env: Env) -> Any:
    if not isinstance(test, Term) and env.reads is None:
        return branches[0 if test else 1].run(env)
    then = branches[0].run(env._replace(guard=ops.and_(env.guard, test)))
    otherwise = branches[1].run(env._replace(guard=ops.and_(env.guard, ops.not_(test))))
    if isinstance(then, str):
        return then if test else otherwise
    return select(test, [otherwise, then])


def _alike(
    left: tree.Node, right: tree.Node, scope: Scope, wanted: Type | None = None
) -> tuple[Code, Code]:
    """Two expressions of one type. The one whose type is plainer says how to read the other."""
    if names.vagueness(left, scope) > names.vagueness(right, scope):
        second, first = _alike(right, left, scope, wanted)
        return first, second
    if not wanted and names.is_new(left, scope):
        cell = tree.is_call(right, "cell")
        wanted = TEXT if cell else type_of_values([left, right], scope)
    first = expression(left, scope, wanted)
    if first.type == TRUTH and not tree.is_call(right, "cell"):
        second = expect(right, scope, NUMBER)
        return Code(second.type, first.run), second
    second = expression(right, scope, first.type)
    if set(first.type.labels) < set(second.type.labels):
        return convert(first, second.type, left), second
    return first, convert(second, first.type, right)


def _comparison(node: tree.Operation, scope: Scope) -> Code:
    left, right = node.args
    compare = _COMPARISONS[node.operator]
    is_equality = node.operator in ("=", "!=")
    for side, other in (left, right), (right, left):
        untyped = isinstance(other, tree.Number) or names.is_new(other, scope)
        if isinstance(side, tree.Call) and names.is_new(side, scope) and untyped:
            names.built_in_value(side, scope, None)  # raises: a slip mustn't become a value
    cells = tree.is_call(left, "cell") and tree.is_call(right, "cell")
    codes = _alike(left, right, scope, TEXT if cells and is_equality else None)
    type_ = codes[0].type
    if clock := type_.clock or codes[1].type.clock:  # a time counts as the tick that it falls in

        def in_ticks(*times: Expr) -> Expr:
            tick = scope.unit.entities.domain(clock).tick
            return compare(*[tick_of(time, tick) for time in times])

        return _applied(TRUTH, in_ticks, codes)
    if node.operator in ("<=", ">=") and scope.cells and not scope.atoms and type_ == NUMBER:
        strictly = _COMPARISONS[node.operator[0]]  # so that an empty cell fails these too
        return _applied(TRUTH, lambda a, b: ops.or_(strictly(a, b), ops.equal(a, b)), codes)
    if type_ != TEXT and not type_.shape:
        return _applied(TRUTH, compare, codes)
    if not is_equality:
        raise mistakes.NO_ORDER.at(node.span, type=type_)
    return _applied(TRUTH, lambda a, b: compare(_same(a, b), 1.0), codes)


def _same(left: Any, right: Any) -> Expr:
    if isinstance(left, tuple):
        return ops.and_(*map(_same, left, right))
    return float(left == right) if isinstance(left, str) else ops.equal(left, right)


def _distance(a: Any, b: Any) -> Expr:
    if not isinstance(a, tuple):
        return ops.absolute(ops.sub(a, b))
    return ops.sqrt(ops.add(*[ops.power(gap, 2.0) for gap in map(ops.sub, a, b)]))


def _built_in(call: tree.Call, scope: Scope, wanted: Type | None) -> Code:
    name = call.name
    if call.is_bare:
        return names.built_in_value(call, scope, wanted)
    if name in ops.FUNCTIONS:
        arity, function = ops.FUNCTIONS[name]
        check_arity(call, ["a number"] * (arity or max(len(call.args), 1)))
        return _applied(NUMBER, function, [expect(arg, scope, NUMBER) for arg in call.args])
    if name == "distance":
        check_arity(call, ["a point", "another point"])
        first = expression(call.args[0], scope)
        type_ = POINT if first.type.shape else NUMBER
        ends = [convert(first, type_, call.args[0]), expect(call.args[1], scope, type_)]
        return _applied(NUMBER, _distance, ends)
    if (
        name == "count"
        and len(call.args) == 1
        and call.args[0].span.text in scope.unit.ontology.kinds
    ):
        kind, entities = scope.unit.ontology.kind(call.args[0]), scope.unit.entities
        return Code(NUMBER, lambda _: entities.count(kind))
    if name in AGGREGATES:
        item_type, result_type, combine, _ = AGGREGATES[name]
        check_arity(call, [str(item_type)] * max(len(call.args), 1))
        return _applied(result_type, combine, [expect(arg, scope, item_type) for arg in call.args])
    if name == "cell":
        return names.cell(call, scope, wanted or NUMBER)
    if scope.ask and (asked := scope.ask(call, scope)):
        return asked
    raise _unknown_function(call, scope)


_OTHER_SUMMARIES = {
    "E": "an expectation is written `mean(...)`",
    "median": "a median is written `quantile(..., 0.5)`",
    **dict.fromkeys(("var", "variance"), "a variance is written `sd(...) ^ 2`"),
}


def _unknown_function(call: tree.Call, scope: Scope) -> TheoryError:
    span = call.name_span
    if call.name in names.HOMES:
        return mistakes.MISPLACED.at(span, text=call.name, hint=names.HOMES[call.name])
    ontology = scope.unit.ontology
    known = [*ontology.predicates, *ontology.params, *ops.FUNCTIONS, *AGGREGATES, *names.HOMES]
    hint = nearest(call.name, known, "declare it with `predicate` or `param`")
    if scope.ask:
        hint = _OTHER_SUMMARIES.get(call.name, hint)
    return mistakes.UNKNOWN_NAME.at(span, name=call.name, hint=hint)
