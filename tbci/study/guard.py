"""What every entry point of the Python interface runs inside."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tbci import memory, mistakes
from tbci.inference.draws import Unconverged
from tbci.inference.sums.grid import TooCostly


@contextmanager
def diagnosed() -> Iterator[None]:
    """Infinities are ordinary in log space, and running out of room is the input's doing."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)  # compiling makes many objects and frees few, so sweeps are wasted
    try:
        with np.errstate(all="ignore"):
            yield
    except RecursionError:
        raise mistakes.LONG_CHAIN.at(None) from None
    except MemoryError:
        raise mistakes.OUT_OF_MEMORY.at(None, limit=memory.spelt(memory.allowed())) from None
    except TooCostly as refusal:
        raise refusal.diagnosis(None) from None
    except Unconverged:
        raise mistakes.UNCONVERGED.at(None) from None
    finally:
        gc.set_threshold(*thresholds)
