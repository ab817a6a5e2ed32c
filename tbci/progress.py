"""Progress bars, shown on a terminal once some work has taken long enough to want one."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE_SECONDS = 0.7
_display: ContextVar[list[Progress] | None] = ContextVar("display", default=None)

muted: ContextVar[bool] = ContextVar("muted", default=False)
"""In a worker, whose bars would be drawn over those of the process that it works for."""


@contextmanager
def task(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with each amount of work done. Nested tasks share one display."""
    outer, shown = _display.get(), not muted.get()
    display = [] if outer is None else outer
    token, started, done, bar = _display.set(display), time.monotonic(), 0.0, None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is not None:
            display[0].update(bar, completed=done)
        elif time.monotonic() - started > _PATIENCE_SECONDS and sys.stderr.isatty() and shown:
            display[:] = display or [_started_display()]
            bar = display[0].add_task(description, total=total, completed=int(done))

    try:
        yield advance
    finally:
        _display.reset(token)
        if bar is not None:
            display[0].remove_task(bar)
        if outer is None and display:
            display[0].stop()


def _started_display() -> Progress:
    from rich.console import Console
    from rich.progress import Progress

    display = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    display.start()
    return display
