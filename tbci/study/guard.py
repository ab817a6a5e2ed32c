"""What every entry point of the Python interface runs inside."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tbci import memory, mistakes
from tbci.inference.draws import Unconverged
from tbci.inference.sums.grid import TooCostly
from tbci.study.garbage import collector


@contextmanager
def diagnosed() -> Iterator[None]:
    """Infinities are ordinary in log space, and running out of room is the input's doing."""
    try:
        with np.errstate(all="ignore"), collector.deferred():
            yield
    except RecursionError:
        raise mistakes.LONG_CHAIN.at(None) from None
    except MemoryError:
        raise mistakes.OUT_OF_MEMORY.at(None, limit=memory.spelt(memory.allowed())) from None
    except TooCostly as refusal:
        raise refusal.diagnosis(None) from None
    except Unconverged:
        raise mistakes.UNCONVERGED.at(None) from None
