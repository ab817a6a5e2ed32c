"""Runs a circuit in compiled code. A tape has a row for each node and a lane for each particle."""

from __future__ import annotations

import math
from enum import IntEnum, auto
from typing import NamedTuple

from tbci.inference.bits import compiled
from tbci.model.terms import Array


class Gate(IntEnum):
    """Each computes what the op of its name does."""

    FOREIGN = auto()
    """Left to the op's own numpy code."""
    ADD = auto()
    MUL = auto()
    NOT_ALL = auto()
    MAX = auto()
    SUB = auto()
    DIV = auto()
    TABLE = auto()
    SELECT = auto()
    LOG_ADD = auto()
    EXP = auto()
    LOG = auto()
    LOG1M = auto()
    LOG1MEXP = auto()
    LOGISTIC = auto()
    LOG_LOGISTIC = auto()
    LGAMMA = auto()
    SQRT = auto()
    ABS = auto()
    MIN = auto()
    EQUAL = auto()
    LESS = auto()
    POWER = auto()
    SCALE = auto()
    WHERE = auto()


class Wiring(NamedTuple):
    """Arrays by node, in an order that puts each after its arguments."""

    gates: Array
    arg_starts: Array
    args: Array
    table_starts: Array
    tables: Array
    """For each `TABLE`: a stride for each argument, and then its cells."""
    lasting: Array
    """Whether some move reads the node without computing it."""


@compiled
def compute(
    tape: Array, at: Array, wiring: Wiring, nodes: Array, place: int, stop: int, offset: int
) -> int:
    """Puts `nodes[place]` in row `place + offset`, and so on. `at` follows each node to its row.

    Returns the place that it reached, which is short of `stop` at a foreign node.
    """
    while place < stop and wiring.gates[nodes[place]] != Gate.FOREIGN:
        node, out = nodes[place], tape[place + offset]
        gate = wiring.gates[node]
        args = wiring.args[wiring.arg_starts[node] : wiring.arg_starts[node + 1]]
        if gate <= Gate.DIV:
            _arithmetic(gate, tape, at, args, out)
        elif gate == Gate.TABLE:
            table = wiring.tables[wiring.table_starts[node] : wiring.table_starts[node + 1]]
            _look_up(table, tape, at, args, out)
        elif gate == Gate.SELECT:
            for lane in range(len(out)):
                option = _index(tape[at[args[0]], lane], len(args) - 1)
                out[lane] = tape[at[args[1 + option]], lane]
        elif gate == Gate.LOG_ADD:
            _log_add(tape, at, args, out)
        else:
            first, middle, last = tape[at[args[0]]], tape[at[args[len(args) // 2]]], args[-1]
            for lane in range(len(out)):
                out[lane] = _function(gate, first[lane], middle[lane], tape[at[last], lane])
        at[node] = place + offset
        place += 1
    return place


@compiled
def _arithmetic(gate: int, tape: Array, at: Array, args: Array, out: Array) -> None:
    """There are at least two arguments. Each loop is kept plain, so that it is vectorised."""
    left = tape[at[args[0]]]
    for place in range(1, len(args)):
        right = tape[at[args[place]]]
        if gate == Gate.NOT_ALL and place == len(args) - 1:
            for lane in range(len(out)):
                out[lane] = 1.0 - left[lane] * right[lane]
        elif gate == Gate.MUL or gate == Gate.NOT_ALL:
            if place == 1:
                for lane in range(len(out)):
                    out[lane] = left[lane] * right[lane]
            else:
                for lane in range(len(out)):
                    out[lane] *= right[lane]
        elif gate == Gate.ADD:
            for lane in range(len(out)):
                out[lane] = left[lane] + right[lane]
        elif gate == Gate.MAX:
            for lane in range(len(out)):
                out[lane] = max(left[lane], right[lane])
        elif gate == Gate.SUB:
            for lane in range(len(out)):
                out[lane] = left[lane] - right[lane]
        else:
            for lane in range(len(out)):
                out[lane] = left[lane] / right[lane]
        left = out


@compiled
def _index(value: float, size: int) -> int:
    """An impossible state can hold anything, and mustn't read out of bounds."""
    return int(value) if 0 < value < size else 0


@compiled
def _look_up(table: Array, tape: Array, at: Array, args: Array, out: Array) -> None:
    out[:] = 0.0
    for place in range(len(args)):
        stride, values = table[place], tape[at[args[place]]]
        for lane in range(len(out)):
            out[lane] += stride * values[lane]
    cells = table[len(args) :]
    for lane in range(len(out)):
        out[lane] = cells[_index(out[lane], len(cells))]


@compiled
def _log_add(tape: Array, at: Array, args: Array, out: Array) -> None:
    for lane in range(len(out)):
        top, total = tape[at[args[0]], lane], 1.0
        for place in range(1, len(args)):
            value = tape[at[args[place]], lane]
            if value > top:
                top, total = value, 1.0 + total * math.exp(top - value)
            elif value != -math.inf:
                total += math.exp(value - top)
        out[lane] = top if total == 1.0 else top + math.log(total)


@compiled
def _function(gate: int, x: float, y: float, z: float) -> float:
    if gate == Gate.EXP:
        return math.exp(x)
    if gate == Gate.LOG:
        return math.log(x)
    if gate == Gate.LOG1M:
        return math.log1p(-x)
    if gate == Gate.LOG1MEXP:
        return -math.inf if x >= 0 else math.log(-math.expm1(x))
    if gate == Gate.LOGISTIC:
        return 1 / (1 + math.exp(-x))
    if gate == Gate.LOG_LOGISTIC:
        return min(x, 0.0) - math.log1p(math.exp(-abs(x)))
    if gate == Gate.LGAMMA:
        return math.lgamma(x) if x > 0 else math.inf
    if gate == Gate.SQRT:
        return math.sqrt(x)
    if gate == Gate.ABS:
        return abs(x)
    if gate == Gate.MIN:
        return min(x, y)
    if gate == Gate.POWER:
        return math.pow(x, y)
    if gate == Gate.SCALE:
        return 0.0 if x == 0 else x * y
    if gate == Gate.WHERE:
        return y if x else z
    equal = x == y or abs(x - y) < 1e-14 * min(abs(x), abs(y))
    return 1.0 * (equal if gate == Gate.EQUAL else x < y and not equal)
