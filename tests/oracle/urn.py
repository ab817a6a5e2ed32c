"""The probability of a set of draws from `generic` tables, with the tables integrated out."""

import math
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from scipy.integrate import quad
from scipy.special import betainc


class Table(NamedTuple):
    atom: tuple
    values: tuple
    prior_count: float


class Draw(NamedTuple):
    """What one trial took from a table. Only counterfactual worlds read more than one row."""

    table: Table
    cells: tuple  # of (row, value)


@lru_cache(maxsize=100_000)
def probability_of_draws(draws):
    """Polya's urn. Draws are exchangeable, so the one that spans rows can come last."""
    seen = Counter()
    probability = 1.0
    for table, cells in sorted(draws, key=lambda draw: len(draw.cells)):
        urns = tuple(
            (
                tuple(table.prior_count + seen[table, row, other] for other in table.values),
                table.values.index(value),
            )
            for row, value in cells
        )
        if len(urns) == 1:
            ((counts, place),) = urns
            probability *= counts[place] / sum(counts)
        else:
            probability *= probability_with_shared_noise(urns)
        seen.update((table, row, value) for row, value in cells)
    return probability


@lru_cache(maxsize=100_000)
def probability_with_shared_noise(urns):
    """The chance that one uniform draw lands on the stated value in each of several rows."""

    def cumulative_is_below(u, counts, places):
        # The sum of a Dirichlet's first few cells has a beta distribution.
        if places in (0, len(counts)):
            return float(places == 0)
        return betainc(sum(counts[:places]), sum(counts[places:]), u)

    def lands_in_every_row(u):
        return math.prod(
            cumulative_is_below(u, counts, place) - cumulative_is_below(u, counts, place + 1)
            for counts, place in urns
        )

    return quad(lands_in_every_row, 0, 1, epsabs=1e-13, epsrel=1e-10, limit=200)[0]
