"""The bundled theories of space, time and counts, against independently computed values."""

import csv
from itertools import combinations, groupby
from math import exp, log, pi
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import tbci

MAPS = Path(__file__).parents[1] / "theories" / "studies" / "cluster_cancer.csv"

EXPECTED = {
    "nitro_simultaneous": "0.0769231 0.208791 0.367033 0.6649",
    "nitro_chain": """
        0.990186 0.000981444 0.999917  0.98137 8.73759e-8 0.999008
        0.972737 7.68538e-13 0.997263  0.955793 5.87805e-26 0.991235""",
}


def agrees(answer, expected, slack=0):
    return answer.value == pytest.approx(expected, rel=1e-5, abs=4 * answer.error + slack)


def cluster_support(points):
    """The log Bayes factor, summed over which cases come from the source.

    With the centre free in the plane, each term is a normal-inverse-Wishart marginal. Keeping it in
    the square multiplies that by the mass there of its posterior, a Student t, which is sampled.
    """
    rng = np.random.default_rng(0)
    n, df, area = len(points), 4, 100
    total = 1 / (n + 1)
    for k in range(1, n + 1):
        t_df = df + k - 2
        noise = stats.multivariate_t([0, 0], df=t_df).rvs(10_000, random_state=rng)
        gammas = special.multigammaln((df + k - 1) / 2, 2) - special.multigammaln(df / 2, 2)
        weight = special.beta(k + 1, n - k + 1) * exp(gammas) * (area / pi) ** (k - 1) / k
        for members in map(np.array, combinations(points, k)):
            mean = members.mean(axis=0)
            scale = np.eye(2) + (members - mean).T @ (members - mean)
            centres = mean + noise @ np.linalg.cholesky(scale / (k * t_df)).T
            inside = np.all((centres > 0) & (centres < 10), axis=1).mean()
            total += weight * inside * np.linalg.det(scale) ** (-(df + k - 1) / 2)
    return log(total)


def read_maps(path):
    with path.open(encoding="utf-8", newline="") as file:
        groups = groupby(csv.DictReader(file), lambda row: row["map"])
        return {name: [(float(r["x"]), float(r["y"])) for r in rows] for name, rows in groups}


def delay_odds():
    """The posterior odds of a -> b, when a is set off at 0 and b follows in the tick from 1."""

    def mass(omega):
        def waiting(t):
            return exp(-0.05 * t) * (1 - omega * stats.gamma.cdf(t, 4, scale=1 / 4))

        return waiting(1) - waiting(1.1)

    return 0.25 * mass(0.9) / (0.75 * mass(0))


@pytest.mark.parametrize("study", EXPECTED)
def test_study_gives_the_reference_values(study):
    answers = tbci.load(f"studies/{study}").query()
    for answer, word in zip(answers, EXPECTED[study].split(), strict=True):
        assert agrees(answer, float(word)), answer


def test_cancer_maps():
    maps = read_maps(MAPS)
    answers = tbci.load("studies/cluster_cancer").query()
    assert [answer.condition for answer in answers] == list(maps)
    for answer in answers:
        assert agrees(answer, cluster_support(maps[answer.condition]), slack=0.01), answer


# For each theory: statements, a proposition, and its posterior odds.
CASES = {
    # With r = 1/10, the evidence is E[base exp(-base)] = r / (1 + r)^2 without the edge, and
    # E[(base + boost) exp(-base - boost)] = 2 r^2 / (1 + r)^3 with it.
    "rates": (
        "entities Field: f\nentities Compound: c\nobserve On(f), Emissions(c) = 1",
        "On(f) -> Emissions(c)",
        2 * 0.1 / 1.1,
    ),
    "delays": (
        "entities Event: a, b\nobserve do(Occurs(a) = 0), Occurs(b) = 1",
        "Occurs(a) -> Occurs(b)",
        delay_odds(),
    ),
    # The evidence is E[(w0 + w - w0 w)(1 - w0)] = 1/3 with the edge, E[w0 (1 - w0)] = 1/6 without.
    "outbreak": (
        "entities Food: ham\nobserve Ate(ham), Ill\nobserve not Ate(ham), not Ill",
        "Ate(ham) -> Ill",
        (0.2 / 3) / (0.8 / 6),
    ),
    "pooled_tests": (
        "entities Sample: a, b\nobserve InPool(a), InPool(b), Positive",
        "a is Infected",
        (0.05 * (0.05 * (1 - 0.99 * 0.05**2) + 0.95 * (1 - 0.99 * 0.05)))
        / (0.95 * (0.05 * (1 - 0.99 * 0.05) + 0.95 * 0.01)),
    ),
}


@pytest.mark.parametrize("theory", CASES)
def test_theory(theory):
    statements, proposition, odds = CASES[theory]
    (answer,) = tbci.compile(f"use {theory}\n{statements}").query(f"P({proposition})")
    assert agrees(answer, odds / (1 + odds)), answer
