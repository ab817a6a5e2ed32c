"""Shorthand for tests of what a theory answers."""

import pytest

import tbci

COIN = """
predicate Heads
form Heads ~ generic
"""
"""After h heads in n trials, P(Heads) is (h + 1) / (n + 2)."""

PAIR = """
predicate A, B
rule A -> B
form A ~ generic
form B ~ generic
"""

BLOCKS = """
use blicket
entities Block: a, b
entities Detector: d
"""
"""P(Active) is 0.1 with no blicket on the detector, 0.91 with one and 0.991 with two."""


def near(expected):
    return pytest.approx(expected, rel=1e-6, abs=1e-9)


def answers(text, *queries):
    return tbci.compile(text, folder=".").query(*queries)


def values(text, *queries):
    return [answer.value for answer in answers(text, *queries)]


def failure(text, *queries):
    with pytest.raises(tbci.TheoryError) as raised:
        answers(text, *queries)
    return str(raised.value)
