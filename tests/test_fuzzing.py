"""A quick share of the fuzzers' seeds: every input ends in answers or a diagnostic."""

import random

import pytest
from fuzzing import GENERATORS, STRATEGIES, outcome
from fuzzing.sentences import UNHURRIED
from hypothesis import given, settings

SEEDS = dict.fromkeys(GENERATORS, range(100)) | {"far-fetched": range(10, 50)}
"""Far-fetched theories reach inference, where a few take seconds."""


@pytest.mark.parametrize("kind", SEEDS)
def test_input_is_answered_or_refused(kind, tmp_path):
    found = set()
    for seed in SEEDS[kind]:
        files = GENERATORS[kind](random.Random(seed))
        try:
            found.add(outcome(files, tmp_path))
        except Exception as error:
            error.add_note(f"seed {seed}: {files}")
            raise
    assert found == {"answered", "refused"}


@pytest.mark.parametrize("kind", STRATEGIES)
def test_sentences_of_the_grammars_are_answered_or_refused(kind, tmp_path):
    found = set()

    @settings(UNHURRIED, max_examples=60, derandomize=True)
    @given(STRATEGIES[kind]())
    def check(files):
        found.add(outcome(files, tmp_path))

    check()
    assert found == {"answered", "refused"}
