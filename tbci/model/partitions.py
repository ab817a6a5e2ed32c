"""The Chinese restaurant process, as variables whose number never changes."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from tbci.model import ops
from tbci.model.distributions import Finite
from tbci.model.ops import add, log, mul, sub
from tbci.model.terms import Expr

_MOST_LISTED = 7


class Partition(NamedTuple):
    tables: list[Expr]
    """Each customer's table, which is named after the first customer to sit there."""
    occupied: list[Expr]
    """Whether each table is in use."""


def restaurant(name: str, customers: int, concentration: Expr) -> Partition:
    if customers <= _MOST_LISTED:
        tables = _listed(name, customers, concentration)
        return Partition(tables, [ops.equal(table, float(n)) for n, table in enumerate(tables)])
    # Each customer joins an earlier one or starts a table; those choices are independent.
    partition = Partition([], [])
    for n in range(customers):
        log_total = log(add(concentration, float(n)))
        logs = [*[ops.neg(log_total)] * n, sub(log(concentration), log_total)]
        joined = Finite(*logs).draw(f"{name} of number {n + 1}")
        partition.tables.append(ops.select(joined, *partition.tables, float(n)))
        partition.occupied.append(ops.equal(joined, float(n)))
    return partition


def _listed(name: str, customers: int, concentration: Expr) -> list[Expr]:
    """One variable, with a value for each partition."""
    seatings: list[tuple[int, ...]] = [()]
    for n in range(customers):
        seatings = [(*seats, table) for seats in seatings for table in sorted({*seats, n})]
    log_total = add(*[log(add(concentration, float(n))) for n in range(customers)])
    logs = []
    for seats in seatings:
        sizes = Counter(seats).values()
        orders = float(sum(map(math.lgamma, sizes)))
        logs.append(sub(add(mul(float(len(sizes)), log(concentration)), orders), log_total))
    chosen = Finite(*logs).draw(name)
    return [ops.lookup(column, chosen) for column in np.array(seatings).T]
