"""Samples a joint over acyclic graphs whose weight is a product over nodes, of up to 63.

A search first lists each node's useful sets of causes. Independent chains then redraw the sets of
several related nodes at once from those lists, and edit single edges, which reaches every other
set. Both moves keep the posterior exactly, whatever the search found.

A short run can miss a mode or fall short of the total without the figures concerned showing it.
So judge an edge by the largest error of any edge, and distrust log totals that vary by over 0.5.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tbci.inference.dags.weights import problem_of
from tbci.inference.draws import Draws
from tbci.inference.joint import Joint


def graph_sampler(joint: Joint) -> Callable[[float, np.random.Generator], Draws] | None:
    """A function whose work is in proportion to an effort. None for a joint of another shape."""
    problem = problem_of(joint)
    if problem is None:
        return None

    def draw(effort: float, rng: np.random.Generator) -> Draws:
        from tbci.inference.dags.replicates import sample  # numba is slow to import

        return sample(problem, effort, rng)

    return draw
