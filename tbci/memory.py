"""Keeps a piece of work within the memory that it is allowed.

Plans are chosen by estimates alone, so that a run repeats. What the process really holds is looked
at only to free tables that can be made again, and to stop the work before the system would.
"""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol
from weakref import WeakSet

from tbci import limits, mistakes

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *([KMGT])(I?)B?", re.IGNORECASE)
_UNITS = "KMGT"
_SHARE_FOR_TABLES = 0.75
_BETWEEN_LOOKS = 1 / 64
"""The share of the allowance that is asked for from one look at the process to the next."""


def in_bytes(size: str | float) -> float:
    """From a number of bytes, or from text such as `500MB` or `1.5 GiB`."""
    if isinstance(size, str):
        parts = _SIZE.fullmatch(size.strip())
        base = 1024 if parts and parts[3] else 1000
        count = float(parts[1]) * base ** (1 + _UNITS.index(parts[2].upper())) if parts else 0.0
    else:
        count = size
    if not 1e6 <= count < 1e18:
        raise ValueError(f"memory is a size from 1MB up, such as 500MB or 8GB, and not {size!r}")
    return count


def spelt(size: float) -> str:
    return f"{size / 1e6:.3g}MB" if size < 999e6 else f"{float(f'{size / 1e9:.3g}'):g}GB"


class Cache(Protocol):
    def free(self) -> None:
        """Drops what it can work out again."""


class _Allowance:
    def __init__(self, size: float) -> None:
        self.size = size
        self.caches: WeakSet[Cache] = WeakSet()
        self._asked = 0.0
        self._start: float | None = None

    def need(self, size: float) -> None:
        self._asked += size
        if self._asked < self.size * _BETWEEN_LOOKS:
            return
        if self._left() < size:
            while self.caches:
                self.caches.pop().free()
            if self._left() < 0:
                gc.collect()  # a term and the one that remembers it hold each other
                if self._left() < 0:
                    raise MemoryError
        self._asked = 0.0

    def _left(self) -> float:
        import psutil

        held = psutil.Process().memory_info().rss
        if self._start is None:  # small jobs never get here, which spares them the import
            self._start = held - min(self._asked, self.size * _BETWEEN_LOOKS)
        spare = psutil.virtual_memory().available - 2 * self.size * _BETWEEN_LOOKS
        return min(self.size - (held - self._start), spare)


_current: ContextVar[_Allowance | None] = ContextVar("memory", default=None)


@contextmanager
def within(size: float) -> Iterator[None]:
    token = _current.set(_current.get() or _Allowance(size))
    try:
        yield
    except MemoryError:
        raise mistakes.OUT_OF_MEMORY.at(None, limit=spelt(size)) from None
    finally:
        _current.reset(token)


def allowed() -> float:
    return allowance.size if (allowance := _current.get()) else limits.MEMORY


def most_elements() -> float:
    """The floats that all the arrays of one plan may hold at once."""
    return allowed() * _SHARE_FOR_TABLES / 8


def to_hold(elements: float) -> float:
    """The least allowance under which a plan may hold that many floats."""
    return elements * 8 / _SHARE_FOR_TABLES


def need(size: float) -> None:
    """Makes room for some bytes that are about to be used. Raises if there is none left."""
    if allowance := _current.get():
        allowance.need(size)


def cached(cache: Cache) -> None:
    if allowance := _current.get():
        allowance.caches.add(cache)
