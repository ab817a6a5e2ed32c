"""Causal support in rational arithmetic, where an alternating expansion loses nothing."""

from fractions import Fraction
from math import comb


def rationals(data):
    return [float(_edge_probability(*table)) for table in data["tables"]]


def _edge_probability(a, n, c, m):
    # Expand (1 - off)^a in powers of off = (1 - w0)(1 - w1); each term is two beta integrals.
    with_edge = sum(
        (-1) ** j * comb(a, j) * _beta(0, n - a + j) * _beta(c, m - c + n - a + j)
        for j in range(a + 1)
    )
    return with_edge / (with_edge + _beta(a + c, n + m - a - c))


def _beta(ones, zeros):
    """The integral of w^ones (1 - w)^zeros over [0, 1]."""
    return Fraction(1, (ones + zeros + 1) * comb(ones + zeros, ones))
