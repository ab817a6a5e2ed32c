"""`--memory` decides what is exact, and work that outgrows it ends in a message."""

import gc
import itertools
import re
import weakref
from contextlib import ExitStack

import numpy as np
import pytest
from asking import near

import tbci
from tbci import memory
from tbci.study.garbage import collector

EVERY_BLOCK = "P(B is Blicket) for B in Block"


def ties(blocks, groups=1):
    """Groups of blocks in which each pair lit the detector, so a sum holds a whole group."""
    pairs = [(g * blocks + a, g * blocks + b) for g in range(groups) for a, b in pairs_of(blocks)]
    return "\n".join(
        [
            f"use blicket; entities Block: b0..b{groups * blocks - 1}; entities Detector: d",
            "set p = 0.1; set epsilon = 0.6",
            *[f"observe Contact(b{a}, d), Contact(b{b}, d), Active(d)" for a, b in pairs],
        ]
    )


def pairs_of(blocks):
    return itertools.combinations(range(blocks), 2)


def chance(blocks):
    """That a block is a blicket, by a sum over how many are."""
    from scipy.stats import binom

    k = np.arange(blocks + 1)
    pairs = [(blocks - k) * (blocks - k - 1) / 2, k * (blocks - k), k * (k - 1) / 2]
    lit = np.prod([(1 - 0.4 * 0.6**n) ** count for n, count in enumerate(pairs)], 0)
    weights = binom.pmf(k, blocks, 0.1) * lit
    return weights @ k / weights.sum() / blocks


def test_a_refusal_names_an_amount_that_is_enough():
    with pytest.raises(tbci.TheoryError, match="`--memory` allows 2MB") as refusal:
        tbci.compile(ties(20), memory="2MB").query(EVERY_BLOCK, method="exact")
    needed = re.search(r"would need (\S+) of memory", str(refusal.value))[1]
    assert memory.in_bytes(needed) < 10 * 8 * 2**20
    found = tbci.compile(ties(20), memory=memory.in_bytes(needed)).query(
        EVERY_BLOCK, method="exact"
    )
    assert [answer.value for answer in found] == near([chance(20)] * 20)


def test_auto_samples_what_would_not_fit(run, write):
    write("ties.theory", ties(23))
    assert "Sample" not in run("tbci check ties.theory").stdout
    assert "Sample" in run("tbci check ties.theory --memory 50MB").stdout


def test_tables_that_were_freed_are_made_again(monkeypatch):
    def free_all(size):
        for cache in list(memory._current.get().caches):
            cache.free()

    monkeypatch.setattr(memory, "need", free_all)
    found = tbci.compile(ties(6, 3)).query(EVERY_BLOCK, "P(b0 is Blicket and b6 is Blicket)")
    assert [answer.value for answer in found] == near([chance(6)] * 18 + [chance(6) ** 2])


@pytest.mark.parametrize(
    ("text", "size"), [("500MB", 5e8), ("2g", 2e9), ("1.5 GiB", 1.5 * 2**30), (3_000_000, 3e6)]
)
def test_sizes(text, size):
    assert memory.in_bytes(text) == size


@pytest.mark.parametrize("size", ["500", "lots", "0GB", "-1GB", "nanGB"])
def test_what_is_no_size_is_bad_usage(run, size):
    result = run(f"tbci query blicket --memory={size}")
    assert result.exit_code == 2
    assert "such as 500MB" in result.stderr


def test_a_new_theory_frees_the_cycles_that_a_large_job_left():
    class Knot:
        pass

    with collector.deferred():
        knot = Knot()
        knot.itself, knot.objects = knot, [[] for _ in range(1_500_000)]
        gc.collect()  # it is now among the old objects, which are seldom looked at
        left = weakref.ref(knot)
        del knot
    assert left() is not None
    tbci.compile("param p = 1")
    assert left() is None


def test_calls_that_overlap_as_threads_do_put_the_collector_back():
    before = gc.get_threshold()
    with ExitStack() as second, ExitStack() as first:
        first.enter_context(collector.deferred())
        second.enter_context(collector.deferred())
    assert gc.get_threshold() == before
