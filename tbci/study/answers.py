"""What a query returns."""

from __future__ import annotations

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
