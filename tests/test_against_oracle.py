"""The engine agrees with brute force on random theories."""

import random

import oracle
import pytest
from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

import tbci


def close_to(value, error):
    """The error is 0 unless some part was too costly to be exact."""
    return None if value is None else pytest.approx(value, rel=1e-8, abs=1e-8 + 4 * error)


@pytest.mark.parametrize("family", oracle.FAMILIES)
@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],  # A smaller seed isn't a smaller theory, so shrinking gains nothing.
    report_multiple_bugs=False,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(seed=st.integers(0, 2**32))
def test_answers_match_brute_force(family, seed):
    case = oracle.random_case(random.Random(seed), family)
    note(case.text)
    answers = tbci.compile(case.text).query()
    expected = zip(case.expected(), answers, strict=True)
    assert [a.value for a in answers] == [close_to(value, a.error) for value, a in expected]
    assert family != "core" or {a.method for a in answers} == {"exact"}
