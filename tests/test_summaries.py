"""Means, spreads and quantiles of heavy tails and of ratios, against closed forms."""

from math import inf, sqrt

import pytest
from asking import answers, near, values
from scipy import special, stats

import tbci

WAIT = "param rate ~ gamma({}, 9); predicate T: {}; form T ~ exponential(rate)"
"""The wait has a Lomax distribution."""


@pytest.mark.parametrize("level", [0.5, 0.99])
def test_a_wait_of_infinite_spread_has_finite_quantiles(level):
    expected = stats.lomax(2, scale=9).ppf(level)
    assert values(WAIT.format(2, "real"), f"quantile(T, {level})") == near([expected])


@pytest.mark.parametrize("level", [0.3, 0.9])
def test_the_quantile_of_a_time_is_on_its_grid(level):
    tick = stats.lomax(2, scale=9).ppf(level) // 0.1
    assert values(WAIT.format(2, "time(0.1)"), f"quantile(T, {level})") == [round(tick * 0.1, 1)]


def test_the_quantile_of_a_difference_of_counts():
    text = "predicate A, B: count; form A ~ poisson(3); form B ~ poisson(7)"
    assert values(text, "quantile(A - B, 0.1)") == [stats.skellam(3, 7).ppf(0.1)]


def test_moments_that_only_just_converge():
    assert values(WAIT.format(2.1, "real"), "sd(T)") == near([stats.lomax(2.1, scale=9).std()])
    assert values("param rate ~ gamma(1.03, 2)", "mean(1 / rate)") == near([2 / 0.03])


def test_a_moment_that_only_just_diverges():
    assert values("param rate ~ gamma(0.99, 2)", "mean(1 / rate)") == [inf]


def test_the_spread_of_the_inverse_of_a_beta():
    a, b = 30.5, 70.5
    first, second = (special.beta(a - power, b) / special.beta(a, b) for power in (1, 2))
    found = values(f"param q ~ beta({a}, {b})", "sd(1 / q)")
    assert found == near([sqrt(second - first**2)])


@pytest.mark.parametrize("method", ["auto", "sample"])
def test_a_number_needed_to_treat_has_no_mean(method):
    theory = tbci.compile("param p ~ beta(4, 6); param q ~ beta(6, 4)")
    assert theory.query("mean(1 / (q - p))", method=method)[0].value is None


def test_the_log_of_a_vague_gamma_is_right_or_withheld():
    assert values("param x ~ gamma(0.1, 1)", "mean(log(x))") == near([special.digamma(0.1)])
    (withheld,) = answers("param x ~ gamma(0.001, 1)", "mean(log(x))")
    assert withheld.value is None
    assert "too small for a float" in withheld.notes[0]
