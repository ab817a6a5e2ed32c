"""Puts off Python's search for cycles, since compiling makes many objects and frees few."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

_OBJECTS_PER_SWEEP = 200_000
_MOST_UNSWEPT = 4 * _OBJECTS_PER_SWEEP


class _Collector:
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
