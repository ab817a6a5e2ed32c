"""Fitting params to ratings."""

import json

import numpy as np
import pandas
import pytest
from asking import near
from blicket_learner import CURVES, participants
from scipy import optimize, stats

import tbci
from tbci import mistakes

X = np.linspace(0.1, 2, 12)
Y = 3 * np.exp(-0.8 * X) + np.random.default_rng(0).normal(0, 0.1, 12)


def curve(params, formula, x=X, y=Y):
    lines = [f"param {name} = 1" for name in params.split()]
    lines += [f"query {formula.replace('X', str(a))} rated {b}" for a, b in zip(x, y, strict=True)]
    return tbci.compile("\n".join(lines))


def doubts(fitted):
    return [d.message for d in fitted.diagnostics if d.kind is mistakes.NOT_IDENTIFIED]


def test_table_6_is_fitted_at_least_as_well_as_in_the_paper(run):
    line = "tbci fit studies/stickball_adults --free q --free s --free alpha --folds 0 --starts 4"
    found = json.loads(run(f"{line} --format json").stdout)
    assert found["scores"][-1]["r"] >= 0.956
    q, s, alpha = found["estimates"]
    assert [q["estimate"], s["estimate"], alpha["estimate"]] == pytest.approx([0.035, 4, 0.36], 0.1)
    assert (q["range_high"], s["range_high"]) == (1, 1000)


def test_estimates_intervals_and_scores_are_those_of_textbook_least_squares():
    fitted = tbci.fit(curve("a b", "a * exp(-b * X)"), {"a": (0, 10), "b": (0, 5)}, folds=12)

    def model(x, a, b):
        return a * np.exp(-b * x)

    best, covariance = optimize.curve_fit(model, X, Y)
    halves = stats.t.ppf(0.975, 10) * np.sqrt(np.diag(covariance))
    assert np.array([each[2:5] for each in fitted.estimates]) == pytest.approx(
        np.array([best, best - halves, best + halves]).T, rel=1e-4
    )
    errors = Y - model(X, *best)
    logs = stats.norm.logpdf(errors, 0, np.sqrt(np.mean(errors**2))).sum()
    refits = [optimize.curve_fit(model, np.delete(X, i), np.delete(Y, i))[0] for i in range(12)]
    left_out = Y - model(X, *np.transpose(refits))
    score = fitted.score
    assert (score.log_likelihood, score.bic, score.cv_rmse) == pytest.approx(
        (logs, 3 * np.log(12) - 2 * logs, np.sqrt(np.mean(left_out**2))), rel=1e-4
    )


def test_a_linear_link_is_a_regression():
    fitted, line = tbci.fit(curve("", "-X"), link="linear"), stats.linregress(-X, Y)
    assert list(fitted.values().values()) == near([line.intercept, line.slope])
    assert fitted.estimates[1].high == near(line.slope + stats.t.ppf(0.975, 10) * line.stderr)
    assert (fitted.score.r, fitted.score.k) == (near(line.rvalue), 2)


def test_a_link_never_turns_a_theory_upside_down():
    assert tbci.fit(curve("", "X"), link="linear").values()["link slope"] == 0


def test_a_power_link_is_recovered_with_the_params():
    table = participants([(0.3, 0.2)] * 3, 8, 0, 0, link=lambda x: 10 + 80 * x**0.6)
    theory = tbci.compile(CURVES).observe(table, by="participant")
    fitted = tbci.fit(theory, ["p", "epsilon"], link="power", starts=4, folds=0)
    assert list(fitted.values().values()) == pytest.approx([0.3, 0.2, 0.6, 10, 80], rel=1e-4)


def test_several_starts_find_a_minimum_that_the_first_misses():
    theory = curve("w", "min(abs(w - 1) + X, 3 * abs(w - 8))", y=0 * X)
    assert tbci.fit(theory, "w=0:10", starts=1).values()["w"] == pytest.approx(1, abs=0.01)
    assert tbci.fit(theory, "w=0:10").values()["w"] == pytest.approx(8, abs=0.01)


@pytest.mark.parametrize(
    ("formula", "link", "identified", "why"),
    [
        ("a * exp(-b * c * X)", "none", [True, False, False], "make up for"),
        ("a * exp(-b * X) + 0 * c", "none", [True, True, False], "no effect"),
        ("a * exp(-b * X) + c * X / 1000", "none", [True, True, False], "whole range"),
        ("a * exp(-(b - 2)^2 * X) + 0.1 * c", "none", [True, False, True], "equally well"),
        ("a * exp(-b * X) + c", "linear", [False, True, False, False, False], "make up for"),
    ],
)
def test_it_says_which_params_the_ratings_dont_identify(formula, link, identified, why):
    fitted = tbci.fit(curve("a b c", formula), ["a=0:5", "b=0:4", "c=-9:9"], link=link, folds=0)
    assert [each.identified for each in fitted.estimates] == identified
    assert [each.low is not None for each in fitted.estimates] == identified
    assert doubts(fitted) and all(why in message for message in doubts(fitted))


def test_an_estimate_stops_at_its_bound_and_says_so():
    fitted = tbci.fit(curve("a", "a * exp(-0.8 * X)"), "a=0:2")
    assert fitted.values() == {"a": 2}
    assert [d.kind for d in fitted.diagnostics] == [mistakes.AT_BOUND]


def test_the_params_of_100_simulated_participants_are_recovered(run, write):
    truths = np.random.default_rng(1).uniform([0.15, 0.05], [0.75, 0.4], (100, 2))
    write("r.csv", pandas.DataFrame(participants(truths, 10, 0.03, 2)).to_csv(index=False))
    write("t.theory", CURVES)
    line = "tbci fit t.theory --data r.csv --by participant --free p --free epsilon"
    found = json.loads(run(f"{line} --starts 4 --folds 0 --format json").stdout)["estimates"]
    assert [row["group"] for row in found[::2]] == [f"s{n}" for n in range(100)]
    estimate, low, high = (
        np.reshape([row[key] for row in found], (100, 2)) for key in ("estimate", "low", "high")
    )
    assert min(stats.pearsonr(estimate, truths)[0]) > 0.97
    assert np.abs(np.mean(estimate - truths, 0)).max() < 0.005
    assert 0.90 < np.mean((low <= truths) & (truths <= high)) < 0.99


def test_groups_can_span_conditions_or_be_pooled(run, write):
    table = pandas.DataFrame(participants([(0.2, 0.1), (0.7, 0.1)] * 2, 4, 0, 0))
    table["age"] = np.where(table.participant.isin(["s0", "s2"]), "=young", "old")
    write("r.csv", table.to_csv(index=False))
    write("t.theory", CURVES)
    line = "tbci fit t.theory --data r.csv --by participant --by age --free p --format csv"
    _, young, old = [row.split(",") for row in run(f"{line} --per age").stdout.splitlines()]
    assert [young[0], float(young[2]), float(old[2])] == ["'=young", near(0.2), near(0.7)]
    _, pooled = [row.split(",") for row in run(f"{line} --pooled").stdout.splitlines()]
    assert pooled[0] == "" and 0.25 < float(pooled[2]) < 0.65
