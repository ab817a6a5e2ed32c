"""Random theories are too small to take the paths that are meant for large ones, unless made to."""

import random

import pytest
from oracle.trying import trial_of

LOWERED = {
    "inference.plans.planner": {"_CHEAP": 0, "STEP_COST": 0, "_MANY_FACTORS": 1, "_BATCH": 1},
    "inference.plans.stacks": {"_FEWEST_STACKED": 2},
    "inference.sums.grid": {"_WORTH_FREEING": 1},
    "inference.sums.narrowing": {"_WIDE_BITS": 2, "_FEW_SETTINGS": 0},
    "inference.sums.nested": {"FEW_ROWS": 1, "_CHUNK": 1},
    "inference.sums.tensors": {"_SMALL": 1, "_INNER_LOOP": 2},
    "inference.trials.likelihood": {"FEW_ROWS": 1, "_FEWEST_PATTERNED": 1, "_FEW_GAPS": 0},
    "model.loops": {"_MOST_BY_SUBSETS": 1},
    "model.noisy_or": {"_FEW_CAUSES": 0},
    "model.partitions": {"_MOST_LISTED": 1},
    "model.tallies": {"_DENSE_CELLS": 1},
    "study.batch": {"_FEW_ROWS": 0},
    "study.marginals": {"_ATOM_COST": 0},
}
THRESHOLDS = {f"tbci.{m}.{name}": low for m, own in LOWERED.items() for name, low in own.items()}


def faults_with_some_lowered(family, seed, monkeypatch):
    for name in random.Random(seed).sample(list(THRESHOLDS), 2 * len(THRESHOLDS) // 3):
        monkeypatch.setattr(name, THRESHOLDS[name])
    return trial_of(family, seed).faults()


@pytest.mark.parametrize("family", ["core", "cycles", "hidden", "amounts"])
@pytest.mark.parametrize("seed", range(2, 8))
def test_answers_dont_hang_on_the_path(family, seed, monkeypatch):
    assert faults_with_some_lowered(family, seed, monkeypatch) == []
