"""The operations that terms are built from, and the functions that a theory can call."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tbci.model.terms import (
    ANYTHING,
    Args,
    Array,
    Expr,
    Interval,
    Leaf,
    Op,
    Term,
    age,
    args_of,
    bounds,
)

INF = math.inf
UNIT = (0.0, 1.0)


def _folding(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *values: reduce(function, values)


def _monotone(function: Callable[[float], Any]) -> Callable[[Interval], Interval]:
    def interval(argument: Interval) -> Interval:
        first, last = function(argument[0]), function(argument[1])
        return (last, first) if last < first else (first, last)

    return interval


def _hull(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def _gathered(op: Op, args: Args, unit: float, zero: float | None) -> Expr | Args:
    """The arguments of a commutative op, with its constants combined and put first."""
    constant, terms = unit, []
    for arg in args:
        if isinstance(arg, Term):
            terms.append(arg)
        elif arg == zero:
            return arg
        else:
            constant = op.compute(constant, arg)
    if not terms:
        return float(constant)
    if len(terms) > 1:
        terms.sort(key=age)
    elif constant == unit:
        return terms[0]
    return tuple(terms) if constant == unit else (float(constant), *terms)


# Arithmetic


def _product_bounds(left: Interval, right: Interval) -> Interval:
    corners = [a * b if a and b else 0.0 for a in left for b in right]
    return min(corners), max(corners)


def _quotient_bounds(top: Interval, bottom: Interval) -> Interval:
    low, high = bottom
    if low < 0 or high <= 0:
        return ANYTHING
    return _product_bounds(top, (1 / high, 1 / low if low else INF))


def _simplify_sub(left: Expr, right: Expr) -> Expr | None:
    if not isinstance(right, Term):
        return left if right == 0 else None if isinstance(left, Term) else left - right
    inner = args_of(right, sub)
    return inner[1] if inner and inner[0] == left else None


def _simplify_div(top: Expr, bottom: Expr) -> Expr | None:
    """A softmax that is written out would overflow, so it becomes a logistic."""
    parts = list(args_of(bottom, add))
    is_share = top in parts and all(bounds(part)[0] >= 0 for part in parts)
    if is_share and any(args_of(part, exp) for part in parts):
        parts.remove(top)
        return logistic(sub(log(top), log_add(*map(log, parts))))
    return top if bottom == 1 else None


add: Op = Op(
    "add",
    _folding(operator.add),
    lambda *args: _gathered(add, args, 0.0, -INF),
    lambda *parts: (sum(low for low, _ in parts), sum(high for _, high in parts)),
)
mul: Op = Op(
    "mul",
    _folding(operator.mul),
    lambda *args: _gathered(mul, args, 1.0, 0.0),
    _folding(_product_bounds),
)
sub: Op = Op("sub", np.subtract, _simplify_sub, lambda a, b: (a[0] - b[1], a[1] - b[0]))
div = Op("div", np.divide, _simplify_div, _quotient_bounds)
power = Op(
    "power",
    np.power,
    lambda base, exponent: base if exponent == 1 else None,
    lambda base, by: (0.0, INF) if base[0] >= 0 or by == (2.0, 2.0) else ANYTHING,
)
absolute = Op(
    "abs", np.abs, None, lambda x: (max(x[0], -x[1], 0.0), max(-x[0], x[1])), has_corners=True
)
sqrt = Op("sqrt", np.sqrt, None, lambda x: (np.sqrt(max(x[0], 0.0)), np.sqrt(x[1])))
floor = Op("floor", np.floor, None, _monotone(np.floor), has_corners=True)


def neg(value: Expr) -> Expr:
    return sub(0.0, value)


def _simplify_extreme(low: Expr, high: Expr, pick: int) -> Expr | None:
    if bounds(low)[1] <= bounds(high)[0]:
        return (low, high)[pick]
    return (high, low)[pick] if bounds(high)[1] <= bounds(low)[0] else None


minimum = Op(
    "min",
    np.minimum,
    lambda a, b: _simplify_extreme(a, b, 0),
    lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    has_corners=True,
)
maximum = Op(
    "max",
    np.maximum,
    lambda a, b: _simplify_extreme(a, b, 1),
    lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    has_corners=True,
)


def clip(value: Expr, low: Expr, high: Expr) -> Expr:
    return minimum(maximum(value, low), high)


# Logs of probabilities. The rewrites keep their precision next to 0 and next to 1.


def _simplify_log(value: Expr) -> Expr | None:
    if not isinstance(value, Term):
        return math.log(value) if value > 0 else None
    if value.op is exp:
        return value.args[0]
    if value.op is logistic:
        return log_logistic(value.args[0])
    if value.op is power and value.args[1] == 2:
        return log_square(value.args[0])
    return log1m(value.args[1]) if value.op is sub and value.args[0] == 1 else None


def _simplify_log1m(value: Expr) -> Expr | None:
    if not isinstance(value, Term):
        return math.log1p(-value) + 0.0 if value < 1 else None
    if value.op is exp:
        return log1mexp(value.args[0])
    if value.op is logistic:
        return log_logistic(neg(value.args[0]))
    if value.op is not_:
        return log(value.args[0])
    return log(value.args[1]) if value.op is sub and value.args[0] == 1 else None


def _simplify_log1mexp(value: Expr) -> Expr | None:
    if not isinstance(value, Term):
        return None
    if value.op is log1mexp:
        return value.args[0]
    return log(value.args[0]) if value.op is log1m else None


def _log1mexp(value: Any) -> Any:
    return np.log(-np.expm1(np.minimum(value, 0.0)))


def _scale(count: Any, value: Any) -> Any:
    if np.isfinite(value).all():
        return count * value
    return np.where(count == 0, 0.0, count * value)


def _simplify_scale(count: Expr, value: Expr) -> Expr | None:
    return 0.0 if count == 0 or value == 0 else value if count == 1 else None


def _simplify_exp(value: Expr) -> Expr | None:
    if isinstance(value, Term) and value.op is log1m:
        return sub(1.0, value.args[0])
    return value.args[0] if isinstance(value, Term) and value.op is log else None


exp: Op = Op("exp", np.exp, _simplify_exp, _monotone(np.exp))
log: Op = Op("log", np.log, _simplify_log, _monotone(lambda x: np.log(max(x, 0.0))))
log1m: Op = Op("log1m", lambda p: np.log1p(-p), _simplify_log1m, _monotone(lambda p: np.log1p(-p)))
"""log(1 - p)"""
log1mexp: Op = Op("log1mexp", _log1mexp, _simplify_log1mexp, _monotone(_log1mexp))
"""log(1 - p), from log(p)"""
logistic: Op = Op("logistic", lambda x: 1 / (1 + np.exp(-x)), None, UNIT)
log_logistic = Op("log_logistic", lambda x: -np.logaddexp(0.0, -x), None, (-INF, 0.0))
log_square = Op("log_square", lambda x: 2 * np.log(np.abs(x)))
"""log(x²), where x² may overflow"""
log_add: Op = Op(
    "log_add", _folding(np.logaddexp), lambda *args: _gathered(log_add, args, -INF, None)
)
"""log(p + q + ...), from the logs"""
scale = Op("scale", _scale, _simplify_scale, _product_bounds)
"""count × log probability, where an impossible event that never happened costs nothing"""
unrounded = Op("unrounded", lambda p: np.clip(p, 0.0, 1.0), None, UNIT)
"""a probability, which only rounding can put out of range"""
unsigned = Op("unsigned", lambda x: np.maximum(x, 0.0), None, (0.0, INF))
"""a number that is below 0 only where it has no weight"""
held = Op("held", np.clip, None, lambda _, low, high: (low[0], high[1]))
"""a number that is outside two bounds only where it has no weight"""


log_divisor = Op("log divisor", lambda log_p: np.where(log_p > -INF, log_p, 0.0))
"""the log of a total to divide by, which does no harm where it and its parts are all 0"""


def ratio_of_logs(top: Any, bottom: Any) -> Any:
    return np.where(bottom > -INF, np.exp(top - bottom), 0.0)


share = Op("share", lambda *logs: np.minimum(ratio_of_logs(*logs), 1.0), None, UNIT)
"""a part's share of a whole, from their logs"""
log_sub = Op(
    "log_sub", lambda a, b: np.where(a > -INF, a + _log1mexp(b - a), -INF), None, (-INF, 0.0)
)
"""log(p - q), from the logs"""


class Special(Op):
    """A function of scipy.special, which is slow to import and so waits until it is called."""

    def __init__(self, name: str, interval: Interval = ANYTHING) -> None:
        super().__init__(name, self._call, None, interval)

    def _call(self, *values: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, self.name)(*values)


_gammaln = Special("gammaln").compute
_small_lgamma = np.frompyfunc(lambda x: math.lgamma(x) if 0 < x < 1e300 else INF, 1, 1)
lgamma = Op(
    "lgamma", lambda x: np.asarray(_small_lgamma(x), float) if np.size(x) < 2000 else _gammaln(x)
)


def _log_rising(start: Any, steps: Any) -> Any:
    """Stirling's series takes over where the two log gammas would cancel."""
    end = start + steps
    near = lgamma.compute(end) - lgamma.compute(start)
    if not np.any(is_large := start > 1000):
        return near
    series = (end - 0.5) * np.log1p(steps / start) - steps - steps / (12 * start * end)
    return np.where(is_large, steps * np.log(start) + series, near)


log_rising = Op("log_rising", _log_rising, lambda _, steps: 0.0 if steps == 0 else None)
"""log(x (x + 1) ... (x + n - 1))"""

# Logic


def _simplify_connective(op: Op, args: Args, unit: float) -> Expr | Args:
    kept = [arg for arg in args if arg != unit]
    if len(kept) < 2:
        return unit if not kept else kept[0] if isinstance(kept[0], Term) else float(kept[0])
    flat = dict.fromkeys([part for arg in kept for part in args_of(arg, op) or (arg,)])
    if any(part in flat for arg in flat for part in args_of(arg, not_)):
        return 1 - unit
    return _gathered(op, tuple(flat), unit, 1 - unit)


def _simplify_not(value: Expr) -> Expr | None:
    return (args_of(value, not_) or (None,))[0] if isinstance(value, Term) else 1.0 - value


def _simplify_equal(left: Expr, right: Expr) -> Expr | Args | None:
    if not isinstance(left, Term):
        return equal(right, left) if isinstance(right, Term) else float(left == right) or None
    if left is right:
        return 1.0
    if right in (0, 1) and is_truth(left):
        return left if right else not_(left)
    if not isinstance(right, Term) and isinstance(left.op, Lookup) and len(left.args) == 1:
        places = np.flatnonzero(_equal(left.op.table, right))
        if len(places) < 2:
            return equal(left.args[0], float(places[0])) if len(places) else 0.0
    return None


def is_truth(term: Term) -> bool:
    """Whether the term is plainly 0 or 1."""
    if isinstance(term, Leaf):
        return term.size == 2
    return term.op in (not_, and_, or_, equal, less)


def _equal(left: Any, right: Any) -> Any:
    # 0.1 + 0.2 is 0.3 to a modeller.
    close = np.abs(left - right) < 1e-14 * np.minimum(np.abs(left), np.abs(right))
    return ((left == right) | close) * 1.0


def _simplify_less(left: Expr, right: Expr) -> Expr | None:
    if not isinstance(left, Term) and not isinstance(right, Term):
        return None
    for rising in exp, logistic:  # what is inside may be linear, and so easy to integrate across
        if args_of(left, rising) and args_of(right, rising):
            return less(*args_of(left, rising), *args_of(right, rising))
    (left_low, left_high), (right_low, right_high) = bounds(left), bounds(right)
    return 1.0 if _less(left_high, right_low) else 0.0 if left_low >= right_high else None


def _less(left: Any, right: Any) -> Any:
    return (left < right) * (1.0 - _equal(left, right))


def _simplify_where(test: Expr, then: Expr, otherwise: Expr) -> Expr | None:
    if not isinstance(test, Term):
        return then if test else otherwise
    return then if then == otherwise else test if (then, otherwise) == (1, 0) else None


not_: Op = Op("not", lambda x: 1.0 - x, _simplify_not, UNIT)
and_: Op = Op("and", _folding(operator.mul), lambda *a: _simplify_connective(and_, a, 1.0), UNIT)
or_: Op = Op("or", _folding(np.maximum), lambda *a: _simplify_connective(or_, a, 0.0), UNIT)
equal: Op = Op("equal", _equal, _simplify_equal, UNIT)
less: Op = Op("less", _less, _simplify_less, UNIT, has_corners=True)
where = Op("where", np.where, _simplify_where, lambda _, then, otherwise: _hull(then, otherwise))


def at_most(left: Expr, right: Expr) -> Expr:
    return not_(less(right, left))


# Choosing among many


def _select(index: Any, *options: Any) -> Any:
    result = options[0]
    for place, option in enumerate(options[1:], 1):
        result = np.where(index == place, option, result)
    return result


def _simplify_select(index: Expr, *options: Expr) -> Expr | None:
    if not isinstance(index, Term):
        return options[int(index)]
    if all(option == options[0] for option in options):
        return options[0]
    if all(option == place for place, option in enumerate(options)):
        return index
    if len(options) == 2 and is_truth(index) and options == (1, 0):
        return not_(index)
    constants = len(options) > 2 and not any(isinstance(option, Term) for option in options)
    return lookup(options, index) if constants else None


select = Op("select", _select, _simplify_select, lambda _, *options: _hull(*options))
"""The option at an index."""


class Lookup(Op):
    """Reads an array of constants at whole-number indices."""

    def __init__(self, table: Array) -> None:
        self.table = table
        super().__init__(
            "lookup",
            self._read,
            self._compose,
            lambda *_: (table.min(), table.max()),
            holds_data=True,
        )

    def _read(self, *indices: Any) -> Any:
        return self.table[tuple([np.asarray(index).astype(np.intp) for index in indices])]

    def _compose(self, *indices: Expr) -> Expr | None:
        if not any(isinstance(index, Term) for index in indices):
            return None
        for axis, index in enumerate(indices):
            before, after = indices[:axis], indices[axis + 1 :]
            if not isinstance(index, Term):
                return lookup(self.table.take(int(index), axis), *before, *after)
            if isinstance(index.op, Lookup) and len(index.args) == 1:
                table = self.table.take(index.op.table.astype(np.intp), axis)
                return lookup(table, *before, *index.args, *after)
        return None


def lookup(table: Array | Sequence[Any], *indices: Expr) -> Expr:
    array = np.asarray(table, float)
    first = array.flat[0]
    return float(first) if (array == first).all() else Lookup(array)(*indices)


def tabulated(cells: Sequence[Expr], shape: Sequence[int], indices: Sequence[Expr]) -> Expr:
    """The cell at some indices, of a table whose cells are listed with the last index fastest."""
    if not any(isinstance(cell, Term) for cell in cells):
        return lookup(np.reshape(np.array(cells), shape), *indices)
    for size, index in zip(reversed(shape), reversed(indices), strict=True):
        cells = [select(index, *cells[at : at + size]) for at in range(0, len(cells), size)]
    return cells[0]


def position(value: Expr, among: Sequence[float]) -> Expr:
    """The index of a value in a list that holds it."""
    return add(*[mul(float(place), equal(value, v)) for place, v in enumerate(among) if place])


FUNCTIONS: dict[str, tuple[int | None, Callable[..., Expr]]] = {
    "abs": (1, absolute),
    "exp": (1, exp),
    "log": (1, log),
    "sqrt": (1, sqrt),
    "logistic": (1, logistic),
    "min": (None, _folding(minimum)),
    "max": (None, _folding(maximum)),
}
"""What a theory can call on numbers, by name: how many arguments (None for any), and the op."""
