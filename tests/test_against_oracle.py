"""The engine agrees with brute force and with simulation. `python -m tests.oracle N` tries more."""

import random

import oracle
import pytest
from oracle.trying import SHARES, trial_of

import tbci

SEEDS = {family: range(2, 20) for family in SHARES} | {
    "cycles": [*range(2, 18), 11615],
    "timed_cycles": range(2, 10),
    "mle": range(2, 6),
    "points": range(2, 12),
    "tables": range(2, 26),
    "maps": [2, 9, 12, 14, 17, 23],
    "simulated": [1, 2, 3, 4, 5, 6, 8, 9, 726],
}


@pytest.mark.parametrize("family", SHARES)
def test_answers_match_the_oracle(family):
    faults = {seed: found for seed in SEEDS[family] if (found := trial_of(family, seed).faults())}
    assert faults == {}


def test_small_finite_theories_are_exact():
    for seed in range(10):
        text = oracle.random_case(random.Random(seed), effort=0.2).text
        assert {answer.method for answer in tbci.compile(text).query()} == {"exact"}
