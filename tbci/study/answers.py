"""What a query returns."""

from __future__ import annotations

import math
from typing import NamedTuple


class Answer(NamedTuple):
    condition: str | None
    query: str
    """As it was written, with its bindings put in."""
    bindings: dict[str, str | int]
    value: float | None
    """None when it is undefined. The first note then says why."""
    error: float
    """A standard error; 0 when it is exact."""
    method: str
    """exact or sampled"""
    rated: float | None
    notes: tuple[str, ...]

    def __float__(self) -> float:
        if self.value is None:
            raise ValueError(f"{self.query} is {self.notes[0]}")
        return self.value


class Graph(NamedTuple):
    condition: str | None
    edges: tuple[tuple[str, str], ...]
    """Each cause and effect. Hidden entities are numbered in a standard order."""
    prior: float
    posterior: float | None
    """None when the data are impossible."""


def spell_graphs(count: int | float | None) -> str:
    """A count of graphs, which is a float if it is known only roughly and None if not at all."""
    if count is None:
        return "too many graphs to count"
    if isinstance(count, int) and count < 10**18:
        return f"{count:,} graph{'s' * (count != 1)}"
    power = math.log10(count)
    return f"about {10 ** (power % 1):.2f}e{int(power)} graphs"
