"""Counts, reals, points and times, against closed forms, scipy and small enumerations."""

from itertools import product
from math import exp, inf, log, sqrt

import numpy as np
import pytest
from asking import answers, failure, near, values
from scipy import integrate, special, stats

import tbci


def check(text, expected):
    """Exact answers must be right to five digits, and sampled ones within four errors."""
    found = answers(text, *expected)
    assert dict(zip(expected, [answer.value for answer in found], strict=True)) == {
        query: None if value is None else pytest.approx(value, rel=1e-5, abs=1e-8 + 4 * a.error)
        for (query, value), a in zip(expected.items(), found, strict=True)
    }


def area(function, low=0, high=inf):
    return integrate.quad(function, low, high)[0]


REALS = {
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "beta(2, 3)": stats.beta(2, 3),
    "normal(-1, 2)": stats.norm(-1, 2),
    "lognormal(0.2, 0.5)": stats.lognorm(0.5, scale=exp(0.2)),
    "exponential(2)": stats.expon(scale=0.5),
    "gamma(3, 2)": stats.gamma(3, scale=0.5),
    "truncated(normal(1, 2), 0, 3)": stats.truncnorm(-0.5, 1, 1, 2),
    "truncated(exponential(1), 0.25, never)": stats.expon(0.25),
    "truncated(normal(0, 1), 10, 12)": stats.truncnorm(10, 12),
}
_KEPT = stats.poisson(3).pmf([1, 2, 3, 4])
COUNTS = {
    "bernoulli(0.3)": stats.bernoulli(0.3),
    "binomial(6, 0.3)": stats.binom(6, 0.3),
    "poisson(2.5)": stats.poisson(2.5),
    "poisson(200)": stats.poisson(200),
    "choice(0: 1, 2: 2, 5: 1)": stats.rv_discrete(values=([0, 2, 5], [0.25, 0.5, 0.25])),
    "truncated(poisson(3), 1, 4)": stats.rv_discrete(values=([1, 2, 3, 4], _KEPT / _KEPT.sum())),
}


@pytest.mark.parametrize("role", ["prior", "form"])
@pytest.mark.parametrize("name", [*REALS, *COUNTS])
def test_distribution(name, role):
    law, kind = (REALS[name], "real") if name in REALS else (COUNTS[name], "count")
    text = f"param X ~ {name}" if role == "prior" else f"predicate X: {kind}\nform X ~ {name}"
    cut = round(float(law.mean()), 2)
    expected = {"mean(X)": law.mean(), "sd(X)": law.std(), "quantile(X, 0.8)": law.ppf(0.8)}
    check(text, {**expected, f"P(X > {cut})": law.sf(cut)})


@pytest.mark.parametrize("name", [*REALS, *COUNTS])
def test_likelihood(name):
    law, kind = (REALS[name], "real") if name in REALS else (COUNTS[name], "count")
    x = round(float(law.ppf(0.6)), 2)
    text = f"predicate X: {kind}\nform X ~ {name}\nobserve 2 times X = {x}\nobserve X <= {x}"
    density = law.logpdf(x) if name in REALS else law.logpmf(x)
    check(text, {"log_evidence()": 2 * density + law.logcdf(x)})


@pytest.mark.parametrize("name", ["exponential(2)", "gamma(3, 2)", "poisson(2.5)", "beta(2, 3)"])
def test_a_time_has_the_mass_of_its_tick(name):
    law = {**REALS, **COUNTS}[name]
    below = lambda t: law.cdf(t - 1e-9)  # noqa: E731
    check(
        f"predicate T: time(0.5)\nform T ~ {name}",
        {"P(T = 0.7)": below(1) - below(0.5), "P(T < 1)": below(1), "P(T = never)": 0},
    )


def test_a_prior_that_depends_on_the_hypothesis():
    check(
        "param on ~ bernoulli(0.25)\nparam x ~ if on then normal(4, 1) else exponential(1)",
        {"mean(x)": 1.75, "P(x > 3)": 0.25 * stats.norm.sf(-1) + 0.75 * exp(-3)},
    )


def test_a_form_that_depends_on_the_hypothesis():
    one, other = 0.25 * stats.norm.pdf(2, 4), 0.75 * exp(-2)
    check(
        """
        param on ~ bernoulli(0.25)
        predicate X: real
        form X ~ if on then normal(4, 1) else exponential(1)
        observe X = 2
        """,
        {"P(on)": one / (one + other), "mean(X)": (4 * one + other) / (one + other)},
    )


def test_a_poisson_rate_with_a_gamma_prior():
    rate, count = stats.gamma(14, scale=1 / 4), stats.nbinom(14, 4 / 5)
    check(
        """
        param r ~ gamma(2, 1)
        predicate N: count
        form N ~ poisson(r)
        observe N = 2
        observe 2 times N = 5
        """,
        {
            "mean(r)": rate.mean(),
            "quantile(r, 0.95)": rate.ppf(0.95),
            "P(N = 3)": count.pmf(3),
            "P(N > 5)": count.sf(5),
            "sd(N)": count.std(),
            "log_evidence()": special.gammaln(14) - 14 * log(4) - log(2 * 120 * 120),
        },
    )


def test_an_unobserved_count():
    check(
        """
        predicate Eggs: count
        predicate Chicks: count
        rule Eggs -> Chicks
        form Eggs ~ poisson(6)
        form Chicks ~ binomial(Eggs, 0.25)
        """,
        {
            "P(Chicks = 2)": stats.poisson.pmf(2, 1.5),
            "mean(Eggs | Chicks = 2)": 6.5,
            "mean(Chicks | do(Eggs = 8))": 2,
            "P(Eggs = 1 | Chicks = 2)": 0,
        },
    )


def test_counts_whose_mass_is_far_from_zero():
    check(
        "predicate A: count\npredicate B: count\nform A ~ poisson(100)\nform B ~ poisson(110)",
        {
            "P(A = B)": stats.skellam.pmf(0, 110, 100),
            "P(A / 100 > 1)": stats.poisson.sf(100, 100),
            "P(abs(A / 100 - 1) < 0.005)": stats.poisson.pmf(100, 100),
        },
    )


def test_a_vague_gamma_prior():
    check("param x ~ gamma(0.01, 1)", {"sd(x)": 0.1})
    check("param x ~ gamma(0.001, 0.001)", {"mean(x)": 1, "P(x < 1)": special.gammainc(1e-3, 1e-3)})


def test_a_mass_outweighs_a_density():
    check(
        """
        param k ~ bernoulli(0.5)
        predicate X: real
        form X ~ if k then choice(0, 1) else normal(0, 1)
        """,
        {"P(k | X = 0)": 1, "P(k | X = 0.5)": 0, "P(X = 0)": 0.25},
    )


LINEAR = """
predicate X: real
predicate Y: real
predicate Z: real
rule X -> Y
rule X -> Z
rule Y -> Z
form X ~ normal(0, 1)
form Y ~ normal(2 * X, 1)
form Z ~ normal(X + Y, 1)
"""


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("mean(X | Y = 1)", 0.4),
        ("sd(X | Y = 1)", sqrt(0.2)),
        ("mean(Z | Y = 1)", 1.4),
        ("mean(Z | do(Y = 1))", 1),
        ("P(Y > 1)", stats.norm.sf(1 / sqrt(5))),
        ("mean(Z[Y = 0] | X = 1, Y = 1, Z = 3)", 2),
        ("mean(Z[X = 0] | X = 1, Y = 1, Z = 3)", 0),
        ("mean(Z[Y = 0] | Y = 1, Z = 3)", 2),
        ("mean(Y[X = 1] | Y = 1)", 2.2),
        ("sd(Y[X = 1] - Y[X = 0])", 0),
        ("P(Y > 1e6 or X < 0)", 0.5),
        ("P(X < 1e9)", 1),
    ],
)
def test_linear_gaussian(query, value):
    check(LINEAR, {query: value})


def test_linear_gaussian_structure():
    rows = [(0.5, 1.2), (-1.0, -0.4), (2.0, 1.5)]
    x, y = np.array(rows).T
    each = stats.norm.pdf
    weights = np.array([each([x, y]).prod(), each([x, y - x]).prod(), each([y, x - y]).prod()])
    weights *= [each(1.0), each(1.0 - 2), each(1.0)]
    text = """
        type Node
        entities Node: x, y
        predicate V(Node): real
        rule V(A) -> V(B) with probability 0.5
        require acyclic
        form V(B) ~ normal(sum(V(A) for A in Node where A != B), 1)
        observe do(V(x) = 2), V(y) = 1
        """
    text += "".join(f"observe V(x) = {a}, V(y) = {b}\n" for a, b in rows)
    _, forward, back = weights / weights.sum()
    check(
        text,
        {
            "P(V(x) -> V(y))": forward,
            "P(V(y) -> V(x))": back,
            "log_evidence()": log(weights.mean()),
            "mean(V(y) | do(V(x) = 3))": 3 * forward,
        },
    )


def caused(kind, form):
    return (
        f"predicate C\npredicate Y: {kind}\nrule C -> Y\nform C ~ bernoulli(0.5)\nform Y {form}\n"
    )


def test_a_count_counterfactual():
    seen, other = stats.poisson(5), stats.poisson(2)
    overlap = min(seen.cdf(4), other.cdf(1)) - max(seen.cdf(3), other.cdf(0))
    check(
        caused("count", "~ poisson(2 + 3 * C)"),
        {
            "P(Y[not C] = 1 | C, Y = 4)": overlap / seen.pmf(4),
            "P(Y[not C] > Y[C])": 0,
            "mean(Y[C] - Y[not C])": 3,
        },
    )


def test_an_exponential_counterfactual():
    check(
        caused("real", "~ exponential(1 + C)") + "observe C, Y = 0.4",
        {
            "mean(Y[not C]) on trial 1": 0.8,
            "mean(Y[not C] | Y = 1)": (2 * 2 * exp(-2) + exp(-1)) / (2 * exp(-2) + exp(-1)),
            "P(Y[not C] > 3 | C, Y > 1)": exp(-1),
        },
    )


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("exponential(1 + C)", 25),
        ("gamma(2, 1 + C)", 25),
        ("gamma(2 + C, 1)", stats.gamma(3).isf(stats.gamma(2).sf(50))),
        ("lognormal(C, 0.1)", 50 * exp(1)),
    ],
)
def test_a_counterfactual_far_in_the_tail(form, value):
    check(caused("real", f"~ {form}"), {"mean(Y[C] | not C, Y = 50)": value})


def test_truncation_keeps_a_value_on_its_bound():
    check("param x ~ truncated(choice(1, 2, 3), 1, 2)", {"P(x = 1)": 0.5, "mean(x)": 1.5})


def test_a_truncated_time_far_in_the_tail():
    check(
        "predicate T: time(1)\nform T ~ truncated(normal(0, 1), 0, never)\nobserve T = 9",
        {"log_evidence()": log(2 * (stats.norm.sf(9) - stats.norm.sf(10))), "P(T < never)": 1},
    )


def test_a_deterministic_real():
    check(
        caused("real", "= 1.5 + 2 * C"),
        {"mean(Y)": 2.5, "P(C | Y = 3.5)": 1, "mean(Y[not C] | C)": 1.5, "P(C | Y = 2)": None},
    )


def test_an_inner_mean_of_a_real_atom():
    check(
        "param m ~ normal(0, 1)\n" + caused("real", "~ normal(m * C, 1)") + "observe C, Y = 2",
        {
            "sd(mean(Y | do(C)))": sqrt(0.5),
            "P(mean(Y) > 0.5)": 0.5,
            "mean(sd(Y | C))": 1,
            "mean(P(Y > 0 | C))": stats.norm.cdf(1 / sqrt(1.5)),
            "mean(P(Y <= 0 | C))": stats.norm.sf(1 / sqrt(1.5)),
        },
    )


@pytest.mark.parametrize("name", [name for name in [*REALS, *COUNTS] if "truncated" not in name])
def test_inner_questions(name):
    law, kind = (REALS[name], "real") if name in REALS else (COUNTS[name], "count")
    check(
        f"predicate X: {kind}\nform X ~ {name}",
        {
            "mean(mean(X))": law.mean(),
            "mean(sd(X))": law.std(),
            "mean(P(X < 1))": law.cdf(1 - 1e-9),
        },
    )


def test_points():
    density = stats.multivariate_normal([1, 2], [[2, 0.6], [0.6, 1]]).pdf([0.5, 1.5])
    check(
        """
        param near ~ bernoulli(0.5)
        predicate S: point
        form S ~ if near then normal([1, 2], [[2, 0.6], [0.6, 1]]) else uniform([0, 0], [4, 5])
        observe S = [0.5, 1.5]
        """,
        {"P(near)": density / (density + 0.05), "log_evidence()": log((density + 0.05) / 2)},
    )


def test_the_distance_to_a_point():
    check(
        "predicate S: point\nform S ~ normal([1, 2], [[1, 0], [0, 1]])",
        {"P(distance(S, [1, 2]) < 1)": 1 - exp(-0.5)},
    )


def test_an_unknown_covariance():
    student = stats.multivariate_t([0, 0], np.array([[2, 0.5], [0.5, 1]]) / 4, df=4)
    check(
        """
        param spread ~ inverse_wishart(5, [[2, 0.5], [0.5, 1]])
        predicate S: point
        form S ~ normal([0, 0], spread)
        observe S = [1, -0.5]
        """,
        {"log_evidence()": student.logpdf([1, -0.5])},
    )


def test_a_point_has_no_counterfactual():
    text = caused("point", "~ normal([C, 0], [[1, 0], [0, 1]])")
    assert "no noise to share" in failure(text, "mean(distance(Y[C], Y[not C]))")
    check(text, {"P(C | Y = [1, 0])": 1 / (1 + exp(-0.5))})


def test_a_mixture():
    none, a, b = 0.1, stats.norm.pdf(2, 1), stats.norm.pdf(2, 4)
    weights = np.array([none, a, b, (a + b) / 2])
    weights /= weights.sum()
    check(
        """
        given predicate A, B
        predicate Y: real
        rule A -> Y with probability 0.5
        rule B -> Y with probability 0.5
        form Y ~ mixture {
          background: uniform(0, 10)
          A: normal(1, 1)
          B: normal(4, 1)
        }
        observe A, B, Y = 2
        """,
        {"P(A -> Y)": weights[1] + weights[3], "mean(Y | A, B)": weights @ [5, 1, 4, 2.5]},
    )


def timed(entry, tick=1, background=0):
    return f"""
        predicate A: time({tick})
        predicate B: time({tick})
        rule A -> B
        form A ~ first_arrival {{ background: 0.5 }}
        form B ~ first_arrival {{
          background: {background}
          A: {entry}
        }}
        """


def test_a_fixed_delay():
    check(
        timed("0.8 after 2"),
        {
            "P(B = 3 | A = 1)": 0.8,
            "P(B = never)": 0.2,
            "P(B > 5)": 0.2 + 0.8 * exp(-2),
            "P(A < B)": 1,
            "mean(B | B < never)": 2 + 1 / (exp(0.5) - 1),
            "quantile(B, 0.5)": 3,
            "P(B = never | do(A = never))": 1,
            "P(B[A = 4] = 6 | A = 1, B = 3)": 1,
            "P(B[A = 4] = never | A = 1, B > 3)": 1,
            "P(A = 1 | B = 1)": None,
        },
    )


@pytest.mark.parametrize(("query", "value"), [("mean(B)", inf), ("quantile(B, 0.9)", inf)])
def test_a_time_that_may_be_never(query, value):
    check(timed("0.8 after 2"), {query: value})


def test_three_tenths_is_the_third_tick():
    check(
        timed("1 after 0.3", tick=0.1),
        {
            "P(B = 0.7 | A = 0.4)": 1,
            "P(B = 0.3 | do(A = 0.05))": 1,
            "P(A = 0.3)": exp(-0.15) - exp(-0.2),
            "P(A < 0.3)": 1 - exp(-0.15),
            "P(A <= 0.3)": 1 - exp(-0.2),
            "P(A > 0.7)": exp(-0.4),
            "P(B - A = 0.3 | A = 0.4)": 1,
            "P(B = A + 0.3)": 1,
        },
    )


def test_a_random_delay_and_a_background():
    ticks = np.arange(80)
    start, other = (
        stats.geom(1 - exp(-0.5), -1).pmf(ticks),
        stats.geom(1 - exp(-0.4), -1).pmf(ticks),
    )
    delay = np.diff(stats.gamma(2).cdf(np.arange(81)))
    a, d, works, noise = np.ix_(ticks, ticks, [0, 1], ticks)
    p = start[a] * delay[d] * np.where(works, 0.7, 0.3) * other[noise]
    due = np.where(works, a + d, inf)
    b, earlier = np.minimum(due, noise), np.minimum(due - a, noise)

    def chance(event, given=True):
        return (p * event * given).sum() / (p * given).sum()

    check(
        timed("0.7 after gamma(2, 1)", background=0.4),
        {
            "P(B = 3 | A = 1)": chance(b == 3, a == 1),
            "P(A < B)": chance(a < b),
            "mean(A | B > 5)": chance(a, b > 5),
            "mean(B | A < B)": chance(b, a < b),
            "P(produced(A -> B) | A = 1, B = 3)": chance(due == b, (a == 1) & (b == 3)),
            "P(produced(A -> B))": chance(due == b),
            "P(B[A = never] = 3 | A = 1, B = 3)": chance(noise == 3, (a == 1) & (b == 3)),
            "mean(B[A = 0] | A = 1, B = 3)": chance(earlier, (a == 1) & (b == 3)),
        },
    )


@pytest.mark.parametrize("delay", [0, 1])
@pytest.mark.parametrize("part", ["seen", "hidden", "counterfactual"])
def test_a_timed_loop(delay, part):
    ticks = np.arange(60)
    own = stats.geom(1 - exp(-0.5), -1).pmf(ticks)
    x, y, to_b, to_a = np.ix_(ticks, ticks, [0, 1], [0, 1])
    p = own[x] * own[y] * np.where(to_b, 0.8, 0.2) * np.where(to_a, 0.6, 0.4)
    a = np.minimum(x, np.where(to_a, y + delay, inf))
    b = np.minimum(y, np.where(to_b, x + delay, inf))
    seen = (a == 2) & (b == 2 + delay)

    def chance(event, given=True):
        return (p * event * given).sum() / (p * given).sum()

    text = f"""
        predicate A: time(1)
        predicate B: time(1)
        rule A -> B
        rule B -> A
        form A ~ first_arrival {{
          background: 0.5
          B: 0.6 after {delay}
        }}
        form B ~ first_arrival {{
          background: 0.5
          A: 0.8 after {delay}
        }}
        observe A = 2, B = {2 + delay}
        """
    expected = {
        "seen": {
            "log_evidence()": log(chance(seen)),
            "P(produced(A -> B)) on trial 1": chance(to_b, seen),
            "P(B = 1 | do(A = 0))": chance(np.minimum(y, np.where(to_b, delay, inf)) == 1),
        },
        "hidden": {
            "P(B = 1)": chance(b == 1),
            "mean(B | A = 2)": chance(b, a == 2),
            "P(A < B)": chance(a < b),
        },
        "counterfactual": {"P(B[A = never] > 3) on trial 1": chance(y > 3, seen)},
    }
    check(text, expected[part])


def test_counts_reals_and_times_from_a_table(write):
    write("d.csv", "N,X,T\n3,-0.5,0.3\n0,1e-1,never\n,NA,\n2,,1.25\n")
    counts, reals = stats.poisson.logpmf([3, 0, 2], 2), stats.norm.logpdf([-0.5, 0.1])
    check(
        """
        predicate N: count
        predicate X: real
        predicate T: time(0.1)
        form N ~ poisson(2)
        form X ~ normal(0, 1)
        form T ~ choice(0.3: 0.5, 1.2: 0.3, never: 0.2)
        data "d.csv"
        """,
        {"log_evidence()": counts.sum() + reals.sum() + log(0.5 * 0.3 * 0.2)},
    )


def test_points_from_a_table(write):
    write("d.csv", "x,y\n1,2\n-1,0.5\n,\n")
    check(
        """
        predicate S: point
        form S ~ normal([0, 0], [[1, 0], [0, 1]])
        data "d.csv"
        column "x", "y" = S
        """,
        {"log_evidence()": stats.norm.logpdf([1, 2, -1, 0.5]).sum()},
    )


def test_rates():
    def both(rate, other):
        return stats.poisson.pmf(3, rate) * stats.poisson.pmf(9, other) * 0.1 * exp(-rate / 10)

    without = area(lambda r: both(r, r))
    # The boost is integrated out: a Poisson mass times an exponential is a gamma tail.
    linked = area(
        lambda r: stats.poisson.pmf(3, r) * 0.01 * special.gammaincc(10, 1.1 * r) / 1.1**10
    )
    check(
        """
        use rates
        entities Field: f
        entities Compound: c
        observe Emissions(c) = 3
        observe On(f), Emissions(c) = 9
        """,
        {"support(On(f) -> Emissions(c))": log(linked / without)},
    )


def test_delays():
    delay, quiet = stats.gamma(4, scale=0.25), exp(-0.005)

    def survives(tick, start):
        return quiet**tick * (1 - 0.9 * delay.cdf((tick - start) / 10))

    def at(tick, start=inf):
        return survives(tick, start) - survives(tick + 1, start)

    odds = at(22, 10) * at(41, 32) / (at(22) * at(41)) / 3
    check(
        """
        use delays
        entities Event: a, b
        observe Occurs(a) = 1, Occurs(b) = 2.2
        observe Occurs(a) = 3.2, Occurs(b) = 4.1
        """,
        {"P(Occurs(a) -> Occurs(b))": odds / (1 + odds), "P(Occurs(b) -> Occurs(a))": 0.25},
    )


def test_outbreak():
    def likelihood(w0, w):
        ill = 1 - (1 - w0) * (1 - w)
        return ill**5 * (1 - ill) * w0 * (1 - w0) ** 4

    linked = area(lambda w: area(lambda w0: likelihood(w0, w), 0, 1), 0, 1)
    odds = linked / special.beta(7, 6) / 4
    check(
        """
        use outbreak
        entities Food: ham
        observe 5 times Ate(ham), Ill
        observe Ate(ham), not Ill
        observe not Ate(ham), Ill
        observe 4 times not Ate(ham), not Ill
        """,
        {"P(Ate(ham) -> Ill)": odds / (1 + odds)},
    )


def test_pooled_tests():
    weights = {
        (a, b, c): stats.bernoulli.pmf([a, b, c], 0.05).prod()
        * (1 - 0.99 * 0.05 ** (a + b))
        * 0.05 ** (b + c)
        for a, b, c in product([0, 1], repeat=3)
    }
    check(
        """
        use pooled_tests
        entities Sample: a, b, c
        observe InPool(a), InPool(b), Positive
        observe InPool(b), InPool(c), not Positive
        """,
        {
            "P(a is Infected)": sum(w * a for (a, _, _), w in weights.items())
            / sum(weights.values())
        },
    )


def test_kinds():
    lit = np.array([0.05, 1 - 0.95 * 0.05])
    table = np.outer(lit, lit)
    together, apart = (table * [[2, 1], [1, 2]]).sum() / 6, table.mean()
    text = """
        use kinds
        entities Block: a, b
        observe Touches(a, b), Touches(b, a), Lit(a), Lit(b)
        """
    check(text, {"P(kind(a) = kind(b))": together / (together + apart)})


@pytest.mark.parametrize(
    ("shape", "mean", "sd"), [(1, inf, inf), (2, 1, inf), (3, 0.5, sqrt(0.75))]
)
def test_a_waiting_time_with_a_heavy_tail(shape, mean, sd):
    text = f"param r ~ gamma({shape}, 1)\npredicate T: real\nform T ~ exponential(r)"
    check(text, {"mean(T)": mean, "sd(T)": sd})


def test_a_mean_that_does_not_exist():
    check("param b ~ normal(1, 1)", {"mean(1 / b)": None})


def test_a_real_atom_as_a_rate():
    text = "predicate R: real\npredicate K: count\nrule R -> K\nform K ~ poisson(R)\n"
    check(text + "form R ~ gamma(2, 1)", {"P(K = 1)": 0.25, "mean(R | K = 2)": 2, "sd(K)": 2})
    assert "has to be 0 or more" in failure(text + "form R ~ normal(2, 1)", "P(K = 1)")


def test_a_softmax_whose_weights_overflow():
    def weight(b):
        return special.softmax([10 * b, 9 * b, 0])[:2].prod()

    text = """
        param b ~ uniform(0, 100)
        predicate C: l | m | r
        form C ~ choice(l: exp(10 * b), m: exp(9 * b), r: 1)
        observe C = l
        observe C = m
        """
    check(text, {"mean(b)": area(lambda b: b * weight(b), 0, 50) / area(weight, 0, 50)})


def test_large_counts_need_no_sum():
    check("param n ~ binomial(1e12, 0.5)", {"mean(n)": 5e11, "sd(n)": 5e5})
    text = "param r ~ exponential(1e-5)\npredicate N: count\nform N ~ poisson(r)\n"
    tail = stats.nbinom(500001, 2.00001 / 3.00001).sf(250000)
    check(text + "observe N = 250100\nobserve N = 249900", {"P(N > 250000)": tail})


def test_the_quantile_of_a_count_is_whole():
    (answer,) = answers("predicate N: count\nform N ~ poisson(200)", "quantile(N, 0.8)")
    assert answer.value == stats.poisson.ppf(0.8, 200)


def test_a_counterfactual_with_no_tries():
    check(caused("count", "~ binomial(3 * C, 0.2)"), {"P(Y[not C] = 0 | C, Y = 1)": 1})


def test_a_range_that_moves_with_a_skewed_cause():
    text = "predicate A, C: real\nrule A -> C\nform A ~ exponential(1)\nform C ~ uniform(A, A + 3)"
    check(text, {"mean(C)": 2.5})


def test_a_tiny_quantile():
    (answer,) = answers("param x ~ gamma(0.074, 1)", "quantile(x, 0.11)")
    assert answer.value == pytest.approx(stats.gamma.ppf(0.11, 0.074), rel=1e-6, abs=0)


def test_an_infinite_rate_is_refused():
    assert "0 or more" in failure(caused("count", "~ poisson(C + 1e999)"), "P(C | Y = 1)")


def test_a_counterfactual_where_the_other_form_rules_out_what_was_seen():
    form = "~ if few then binomial(1 + 3 * C, 0.5) else poisson(1 + C)"
    seen, other = stats.poisson(1), stats.poisson(2)
    stays = (min(seen.cdf(3), other.cdf(5)) - max(seen.cdf(2), other.cdf(4))) / seen.pmf(3)
    text = "param few ~ bernoulli(0.5)\n" + caused("count", form)
    check(text, {"P((Y * Y = 25)[C] | not C, Y = 3)": stays})


@pytest.mark.parametrize("order", [1, -1])
def test_a_mixtures_background_may_depend_on_the_hypothesis(order):
    entries = "; ".join(["background: normal(0, 1)", "background where h: normal(5, 1)"][::order])
    text = f"param h ~ bernoulli(0.3); predicate X: real; form X ~ mixture {{ {entries} }}"
    assert values(text, "mean(X)") == near([0.3 * 5])


@pytest.mark.parametrize("mean", ["log(m)", "sqrt(m)", "m ^ 0.5", "if m > 0 then 0 / 0 else 1"])
@pytest.mark.parametrize("method", ["exact", "sample"])
def test_an_argument_that_some_hypotheses_leave_undefined_is_an_error(mean, method):
    text = f"param m ~ normal(1, 1); predicate X: real; observe X = 1; form X ~ normal({mean}, 1)"
    with pytest.raises(tbci.TheoryError, match=r"the mean of `normal` .* can be undefined"):
        tbci.compile(text).query("mean(m)", method=method)


def test_a_softmax_that_is_written_out_never_overflows():
    text = "param b ~ normal(1, 2); predicate X; form X ~ bernoulli(exp(b) / (2 + exp(b)))"
    expected = stats.norm(1, 2).expect(lambda b: stats.logistic.cdf(b - log(2)))
    assert values(text, "P(X)") == near([expected])


def test_a_ratio_of_normals_has_no_mean():
    (answer,) = answers("param a ~ normal(0, 1); param b ~ normal(3, 1)", "mean(a / b)")
    assert answer.value is None
    assert "no mean" in answer.notes[0]


def test_truncating_many_times_keeps_the_tightest_bounds():
    law = "normal(0, 1)"
    for n in range(40):
        law = f"truncated({law}, {-n / 10}, {5 - n / 10})"
    assert values(f"param x ~ {law}", "mean(x)") == near([stats.truncnorm(0, 1.1).mean()])


def test_draws_from_a_far_tail():
    drawn = tbci.compile("param m ~ truncated(normal(0, 1), 10, 20)").draws("m", n=2000)["m"]
    assert stats.kstest(drawn, stats.truncnorm(10, 20).cdf).pvalue > 0.001


def test_a_point_that_only_some_hypotheses_allow():
    text = """
    param f ~ bernoulli(0.5); predicate S: point; observe S = [0, 1]
    form S ~ if f then uniform([1, 0], [3, 2]) else normal([0, 0], [[1, 0], [0, 1]])
    """
    check(text, {"P(f)": 0})
    text = """
    predicate A; form A ~ generic; observe A; predicate C: point; rule A -> C
    form C ~ mixture { background: uniform([0, 0], [2, 2]); A: uniform([0, 0], [3, 2]) }
    """
    check(text, {"P(distance(C, [1, 1]) < 1)": np.pi / 4 / 3 + np.pi / 6 * 2 / 3})


UNITS = "param a ~ uniform(0, 1); param b ~ uniform(0, 1); param c ~ uniform(0, 1)"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("P(a + b + c < 1.3)", (1.3**3 - 3 * 0.3**3) / 6),
        ("mean(max(exp(a), exp(b)))", 2),
        ("mean(max(a, b) | a > 0.5, b > 0.5)", 5 / 6),
        ("P(a < c and b < c and c < 0.9 and 0.2 < a)", (0.9**3 - 0.2**3) / 3 - 0.1 * (0.81 - 0.04)),
    ],
)
def test_corners_among_several_reals_are_cut_out(query, expected):
    (answer,) = answers(UNITS, query)
    assert (answer.method, answer.value) == ("exact", pytest.approx(expected, abs=1e-11))


def test_a_corner_that_cant_be_cut_out_isnt_called_exact():
    (answer,) = answers(UNITS, "mean(max(a ^ 2, b ^ 2))")
    assert answer.value == pytest.approx(0.5, abs=1e-9 + 4 * answer.error)


def test_the_spread_of_a_product_of_unbounded_reals():
    fourth, second = (stats.gamma(2, scale=1 / 3).moment(n) for n in (4, 2))
    check("param a ~ gamma(2, 3)", {"sd(a * a)": sqrt(fourth - second**2)})


def test_a_lognormal_against_a_beta_that_is_infinite_at_zero():
    text = "param a ~ lognormal(-1, 0.5); param c ~ beta(0.5, 1.5); prefer logistic(c)"
    a, c = stats.lognorm(0.5, scale=exp(-1)), stats.beta(0.5, 1.5)
    above = c.expect(lambda x: a.sf(x) * special.expit(x))
    check(text, {"P(a > c)": above / c.expect(special.expit)})


def test_the_best_fit_on_calendar_years():
    years, rng = np.arange(25.0), np.random.default_rng(0)
    happened = rng.random(25) < special.expit(0.2 * (years - 12))
    centred, weights = np.column_stack([np.ones(25), years]), np.zeros(2)
    for _ in range(30):  # iteratively reweighted least squares
        p = special.expit(centred @ weights)
        weights += np.linalg.solve(centred.T * p * (1 - p) @ centred, centred.T @ (happened - p))
    theory = tbci.compile("""
    param a ~ normal(0, 1); param b ~ normal(0, 1); given predicate Year: real; predicate Y
    rule Year -> Y; form Y ~ bernoulli(logistic(a + b * Year)); estimate mle
    """).observe({"Year": 2000 + years, "Y": happened})
    assert float(theory.query("mean(b)")) == near(weights[1])


def test_a_rate_that_holds_an_abs():
    text = "predicate B: real; form B ~ normal(1, 1); predicate C: time(1); rule B -> C"
    expected = stats.norm(1).expect(lambda b: stats.gamma.cdf(0.5 + abs(b), 2))
    check(text + "; form C ~ gamma(2, 0.5 + abs(B))", {"P(C = 0)": expected})


def test_a_counterfactual_from_a_value_that_only_one_form_can_give():
    text = """
    param f ~ bernoulli(0.4); given predicate G; predicate B: real; rule G -> B
    form B ~ if f then lognormal(G, 0.4) else normal(G, 1)
    """
    check(text, {"mean(B[G] | B = -1)": 0})
