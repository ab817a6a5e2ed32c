"""Seeing a real atom that follows from other reals without noise."""

from math import exp, log, pi, sqrt

import numpy as np
import pytest
from asking import failure, near, values
from scipy import integrate, stats

NORMAL = stats.norm(1, 1)


def function_of_x(form, edge=""):
    return f"predicate X, Y: real\nrule X -> Y {edge}\nform X ~ normal(1, 1)\nform Y {form}\n"


@pytest.mark.parametrize(
    ("function", "y", "density"),
    [
        ("2 * X + 1", 4, stats.norm.pdf(4, 3, 2)),
        ("(1 - X) / 4 - X", 0, stats.norm.pdf(0, -1, 1.25)),
        ("exp(X)", 2, stats.lognorm(1, scale=exp(1)).pdf(2)),
        ("10 ^ X", 2, stats.lognorm(log(10), scale=10).pdf(2)),
        ("X ^ 2", 4, stats.ncx2(1, 1).pdf(4)),
        ("3 * X * X", 4, stats.ncx2(1, 1, scale=3).pdf(4)),
        ("X ^ 3", -8, NORMAL.pdf(-2) / 12),
        ("2 / X", -0.5, NORMAL.pdf(-4) * 8),
        ("abs(X)", 0.5, stats.foldnorm(1).pdf(0.5)),
        ("sqrt(exp(X))", 2, stats.lognorm(0.5, scale=exp(0.5)).pdf(2)),
        ("log(abs(X))", 1, stats.foldnorm(1).pdf(exp(1)) * exp(1)),
        ("logistic(X)", 0.5, NORMAL.pdf(0) * 4),
        ("max(X, 0)", 2, NORMAL.pdf(2)),
        ("max(X, 0)", 0, NORMAL.cdf(0)),
        ("if X > 0 then X else -2 * X", 1, NORMAL.pdf(1) + NORMAL.pdf(-0.5) / 2),
    ],
)
def test_the_density_has_the_jacobian(function, y, density):
    text = function_of_x(f"= {function}") + f"observe Y = {y}"
    assert values(text, "log_evidence()") == near([log(density)])


def test_the_cause_is_pinned_down():
    text = function_of_x("= 2 * X + 1") + "observe Y = 4"
    asked = "mean(X) on trial 1", "sd(X | Y = 7)", "mean(Y[X = 2] | Y = 7)", "P(Y = 4)"
    assert values(text, *asked) == near([1.5, 0, 5, 0])


def test_each_root_has_its_share():
    found = values(function_of_x("= X ^ 2"), "P(X > 0 | Y = 4)", "P(X > 0 | Y = -1)")
    assert found == [near(NORMAL.pdf(2) / (NORMAL.pdf(2) + NORMAL.pdf(-2))), None]


def test_seeing_both_adds_nothing_unless_they_disagree():
    text = function_of_x("= 3 * X - 0.3")
    assert values(text + "observe X = 0.1, Y = 0", "log_evidence()") == near([NORMAL.logpdf(0.1)])
    assert values(text + "observe X = 0.1, Y = 1", "log_evidence()") == [None]


def test_the_jacobian_weighs_hypotheses():
    text = "param gain ~ choice(1, 4)\n" + function_of_x("= gain * X") + "observe Y = 2"
    low, high = stats.norm.pdf(2, 1, 1), stats.norm.pdf(2, 4, 4)
    assert values(text, "P(gain = 4)") == near([high / (low + high)])


def test_without_its_edge_it_has_a_mass():
    text = function_of_x("= 2 * X + 1", "with probability 0.5")
    assert values(text, "P(X -> Y | Y = 1)", "P(X -> Y | Y = 3)") == near([0, 1])


def test_two_functions_of_two_causes():
    text = """
        predicate X, U, Sum, Gap: real
        rule X -> Sum; rule U -> Sum; rule X -> Gap; rule U -> Gap
        form X ~ normal(0, 1)
        form U ~ normal(0, 1)
        form Sum = X + U
        form Gap = X - U
        observe Sum = 1, Gap = 2
        """
    asked = "log_evidence()", "mean(X) on trial 1", "sd(X | Sum = 1)", "mean(Sum[X = 0] | Sum = 1)"
    assert values(text, *asked) == near([-5 / 4 - log(4 * pi), 1.5, sqrt(0.5), 0.5])


def test_a_function_of_a_mixture():
    text = """
        predicate C
        predicate X, Y: real
        rule C -> X; rule X -> Y
        form C ~ bernoulli(0.5)
        form X ~ mixture { background: uniform(0, 10); C: exponential(1) }
        form Y = X / 2
        """
    assert values(text, "P(C | Y = 1)", "P(C | Y = 6)") == near([1 / (1 + 0.1 * exp(2)), 1])


def test_what_cannot_be_solved_is_refused():
    assert "can't be solved for X" in failure(function_of_x("= X + exp(X)"), "mean(X | Y = 2)")
    text = "param w ~ uniform(1, 2)\n" + function_of_x("= w * X")
    assert "would fix w" in failure(text, "mean(w | X = 1, Y = 1.5)")


def test_a_weibull_whose_shape_is_unknown():
    text = """param k ~ uniform(0.5, 4); predicate E, T: real; rule E -> T
    form E ~ exponential(1); form T = 10 * E ^ (1 / k)
    observe T = 4; observe T = 9; observe T = 17
    """

    def weighted(k):
        return stats.weibull_min(k, scale=10).pdf([4, 9, 17]).prod() * np.array([1, k]) / 3.5

    total, moment = integrate.quad_vec(weighted, 0.5, 4)[0]
    assert values(text, "log_evidence()", "mean(k)") == near([log(total), moment / total])
