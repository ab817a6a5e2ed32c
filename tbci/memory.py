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
from threading import Lock
from typing import Protocol
from weakref import WeakSet

from tbci import limits, mistakes

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *([KMGT])(I?)B?", re.IGNORECASE)
_UNITS = "KMGT"
_SHARE_FOR_TABLES = 0.75
_BETWEEN_LOOKS = 1 / 64
"""The share of the allowance that is asked for from one look at the process to the next."""
_OBJECTS_PER_SWEEP = 200_000
_MOST_UNSWEPT = 4 * _OBJECTS_PER_SWEEP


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


class _Collector:
    """Puts off Python's search for cycles, since compiling makes many objects and frees few."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._calls = self._sweeps_before = self._unswept = 0
        self._thresholds = gc.get_threshold()

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Calls nest, and overlap among threads, so the last to end puts things back."""
        with self._lock:
            if not self._calls:
                self._thresholds, self._sweeps_before = gc.get_threshold(), _sweeps()
                gc.set_threshold(_OBJECTS_PER_SWEEP)
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._unswept += (_sweeps() - self._sweeps_before) * _OBJECTS_PER_SWEEP
                    gc.set_threshold(*self._thresholds)

    def catch_up(self) -> None:
        """Frees what large jobs left, which would otherwise pile up from one to the next."""
        if self._unswept >= _MOST_UNSWEPT:
            self._unswept = 0
            gc.collect()


def _sweeps() -> int:
    return int(gc.get_stats()[0]["collections"])


collector = _Collector()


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
