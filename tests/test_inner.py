"""A trial's counts, times and reals, integrated out under each hypothesis."""

from math import exp, sqrt

import pytest
from asking import near, values
from scipy import integrate, special, stats

CHAIN = """
param b ~ normal(1, 0.5)
given predicate X
predicate K, L, M, N, Y: real
rule X -> K; rule K -> L; rule L -> M; rule M -> N; rule N -> Y; rule K -> Y
form K ~ normal(b * X, 1)
form L ~ normal(K, 1)
form M ~ normal(L, 1)
form N ~ normal(M, 1)
form Y ~ normal(N + K, 1)
"""
"""Given X and b, Y has mean 2b, variance 8, and covariance 2 with K."""
LINKS = """
predicate X, U: real
predicate N: count
predicate Y
rule X -> Y; rule U -> Y; rule X -> N; rule U -> N
form X ~ normal(0, 1)
form U ~ normal(0, 1)
form Y ~ bernoulli(logistic(b * X + U))
form N ~ poisson(exp(b * X + U / 2))
"""
HIGH_B = stats.norm.ppf(0.95, 1, 0.5)


def normal_mean(function, mean=0, sd=1):
    return integrate.quad(lambda z: function(mean + sd * z) * stats.norm.pdf(z), -9, 9)[0]


def mean_of_k_if_y_is_high(b):
    cut = (3 - 2 * b) / sqrt(8)
    return b + 2 / sqrt(8) * stats.norm.pdf(cut) / stats.norm.sf(cut)


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("quantile(mean(Y | X) - mean(Y | not X), 0.95)", 2 * HIGH_B),
        ("quantile(P(Y > 1 | X), 0.95)", stats.norm.sf(1, 2 * HIGH_B, sqrt(8))),
        ("mean(sd(Y | X))", sqrt(8)),
        ("sd(mean(K | X, Y = 3))", 0.25),
        ("mean(sd(K | X, Y = 3))", sqrt(0.5)),
        ("mean(P(Y > K | X))", stats.norm.cdf(1 / sqrt(5.25))),
        ("mean(mean(K | X, Y > 3))", normal_mean(mean_of_k_if_y_is_high, 1, 0.5)),
        ("sd(mean(Y[K = 2] | X, K = 1, Y = 3))", 0),
    ],
)
def test_a_linear_gaussian_chain(query, value):
    assert values(CHAIN, query) == [pytest.approx(value, rel=1e-7, abs=1e-7)]


def test_logistic_and_poisson_links():
    asked = [
        "quantile(mean(N | do(X = 1)) - mean(N | do(X = 0)), 0.95)",
        "mean(P(Y | do(X = 1)))",
        "mean(P(N > 2 | do(X = 1)))",
    ]
    assert values("param b ~ normal(1, 0.5)" + LINKS, *asked) == near(
        [
            (exp(HIGH_B) - 1) * exp(1 / 8),
            normal_mean(special.expit, 1, sqrt(1.25)),
            normal_mean(lambda x: stats.poisson.sf(2, exp(x)), 1, sqrt(0.5)),
        ]
    )


def test_a_quantile_of_an_integral():
    found = values("param b ~ choice(0, 1, 2)" + LINKS, "quantile(P(Y | do(X = 1)), 0.5)")
    assert found == near([normal_mean(special.expit, 1)])


def test_conditions_move_the_range_that_a_param_is_kept_in():
    text = "param b ~ normal(0, 0.1)" + LINKS
    inner, plain = values(text, "mean(P(Y | do(X = 1)) | b > 2)", "P(Y | do(X = 1), b > 2)")
    assert [inner, plain] == pytest.approx([normal_mean(special.expit, 2.005)] * 2, abs=1e-5)


def test_normal_atoms_on_possible_cycles():
    text = """
        type Node
        entities Node: x, y, z
        predicate V(Node): real
        rule V(A) -> V(B) with probability 0.5
        require acyclic
        form V(B) ~ normal(sum(V(A) for A in Node where A != B), 1)
        """
    # Of the 25 graphs, 8 have the edge and 2 have the path through z.
    assert values(text, "mean(mean(V(y) | do(V(x) = 1)))") == near([10 / 25])


def test_a_time_that_is_never_never():
    text = "predicate T: time(1)\nform T ~ first_arrival { background: 0.5 }"
    assert values(text, "mean(mean(T))", "mean(P(T < never))") == near([1 / (exp(0.5) - 1), 1])


@pytest.mark.parametrize(
    ("kind", "cause", "effect", "seen", "best"),
    [
        ("real", "normal(0, s)", "normal(X, 1)", (3, -3), sqrt(8)),
        ("count", "poisson(s)", "binomial(X, 0.5)", (3, 4), 7),
    ],
)
def test_a_best_fit_integrates_unobserved_atoms_out(kind, cause, effect, seen, best):
    text = f"""
        estimate mle
        param s ~ uniform(0.1, 20)
        predicate X, Y: {kind}
        rule X -> Y
        form X ~ {cause}
        form Y ~ {effect}
        """ + "".join(f"observe Y = {y}\n" for y in seen)
    assert values(text, "mean(s)") == near([best])


def test_overflow_where_nothing_weighs():
    text = "param a ~ normal(0, 1)\nparam b ~ normal(0, 1)"
    asked = "sd(exp(a) - exp(b))", "mean(exp(a) * b)", "mean(exp(a) / (1 + exp(a)))"
    assert values(text, *asked) == near([sqrt(2 * (exp(2) - exp(1))), 0, 0.5])


def test_an_inner_mean_as_the_value_of_an_intervention():
    text = "predicate X, Y: real\nrule X -> Y\nform X ~ normal(0, 1)\nform Y ~ normal(X / 2, 1)"
    assert values(text, "mean(Y | do(X = mean(Y | do(X = 3))))") == near([0.75])


def test_an_inner_tail_survives_rounding_at_the_edge_of_a_gamma():
    text = """
    param w ~ truncated(normal(0.5, 0.4), 0, 1)
    predicate A, B; predicate C, D: real
    rule A -> B; rule B -> C; rule A -> D; rule C -> D with probability 0.5
    form A ~ bernoulli(logistic(0.4))
    form B ~ bernoulli(logistic(0.4 - w * A))
    form C ~ gamma(3, 0.7 + 0.2 * B)
    form D ~ normal(0.4 + 0.2 * C + 0.2 * A, 1.4)
    """
    inner, plain = values(text, "mean(P(D > -0.39))", "P(D > -0.39)")
    assert inner == near(plain) and 0.7 < plain < 0.9
