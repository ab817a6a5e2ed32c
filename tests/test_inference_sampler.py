"""The sampler agrees with brute force, and its errors can be trusted."""

import random

import numpy as np
import oracle
import pytest
from scipy.integrate import quad
from scipy.special import betaln
from scipy.stats import norm, poisson

import tbci
from tbci import limits

BLOCKS = """
use blicket
entities Block: b1..b30
entities Detector: d
set epsilon = 0
"""
ANY_OF_THREE = BLOCKS + "observe Contact(b1, d), Contact(b2, d), Contact(b3, d), Active(d)"


def test_errors_are_calibrated():
    gaps = []
    for family, seed in [("core", n) for n in range(100, 130)] + [("hidden", n) for n in range(8)]:
        case = oracle.random_case(random.Random(seed), family)
        answers = tbci.compile(case.text).query(method="sample", tolerance=0.03)
        for answer, truth in zip(answers, case.expected(), strict=True):
            if answer.error > 1e-9:
                gaps.append(abs(answer.value - truth) / answer.error)
            else:
                assert answer.value == pytest.approx(truth, abs=1e-8)
    assert len(gaps) > 80
    assert max(gaps) < 5
    assert sum(gap <= 2 for gap in gaps) / len(gaps) >= 0.88
    assert sum(gap <= 0.5 for gap in gaps) / len(gaps) < 0.6  # not padded either


def test_a_count_never_steps_out_of_its_range():
    text = "param n ~ truncated(poisson(3), 4, 1e6); predicate X: real; form X ~ normal(n, 3)"
    (answer,) = tbci.compile(text + "; observe X = 2").query("P(n <= 4)", method="sample")
    weights = poisson.pmf(n := np.arange(4, 60), 3) * norm.pdf(2, n, 3)
    assert answer.method == "sampled"
    assert answer.value == pytest.approx(weights[0] / weights.sum(), abs=0.01)


def test_a_condition_that_no_first_particle_meets():
    theory = tbci.compile("param v ~ normal(0, 1); observe v > 3.5")
    evidence, mean = theory.query("log_evidence()", "mean(v)", method="sample", tolerance=0.04)
    assert evidence.value == pytest.approx(norm.logsf(3.5), abs=0.2)
    assert mean.value == pytest.approx(norm.pdf(3.5) / norm.sf(3.5), abs=4 * mean.error)


def test_a_seed_repeats_and_another_differs():
    theory = tbci.compile(ANY_OF_THREE)
    first, again, other = (
        theory.query("P(b1 is Blicket)", method="sample", seed=seed)[0] for seed in (1, 1, 2)
    )
    assert first == again
    assert first.value != other.value
    assert first.method == "sampled"
    assert first.value == pytest.approx((1 / 3) / (1 - 8 / 27), abs=0.01)


def test_it_finds_states_that_the_prior_almost_never_gives():
    pairs = [f"observe Contact(b{n}, d), Contact(b{n + 1}, d), Active(d)" for n in range(1, 30)]
    theory = tbci.compile(BLOCKS + "set p = 0.05\n" + "\n".join(pairs))
    queries = "P(b2 is Blicket)", "P(b15 is Blicket)", "log_evidence()"
    exact = theory.query(*queries, method="exact")
    for sampled, truth in zip(
        theory.query(*queries, method="sample", tolerance=0.04), exact, strict=True
    ):
        assert 0 < sampled.error < 0.08
        assert abs(sampled.value - truth.value) < 4 * sampled.error


def test_an_answer_that_does_not_converge_is_withheld(monkeypatch):
    monkeypatch.setattr(limits, "SAMPLING_NANOSECONDS", 1e8)
    theory = tbci.compile(ANY_OF_THREE)
    (answer,) = theory.query("P(b1 is Blicket)", method="sample", tolerance=1e-5)
    assert answer.value is None
    assert "withheld" in answer.notes[0]
    assert "--tolerance" in answer.notes[0]


def test_only_the_digits_that_stand_are_printed():
    theory = tbci.compile(ANY_OF_THREE)
    shown = theory.query("P(b1 is Blicket)", method="sample").to_text().split()
    value, error = shown[shown.index("±") - 1], shown[shown.index("±") + 1]
    assert len(value) == len(error) < len("0.60000")


def test_mass_too_near_a_bound_for_floats_is_kept():
    theory = tbci.compile("""
        param a ~ exponential(1)
        param t ~ beta(a, a)
        predicate B
        form B ~ bernoulli(t)
        observe 20 times B
    """)

    def moment(power):
        return quad(lambda a: a**power * np.exp(betaln(a + 20, a) - betaln(a, a) - a), 0, 50)[0]

    mean, evidence = theory.query("mean(a)", "log_evidence()", method="sample", tolerance=0.004)
    assert mean.value == pytest.approx(moment(1) / moment(0), abs=4 * mean.error)
    assert evidence.value == pytest.approx(np.log(moment(0)), abs=4 * evidence.error)


def test_a_billion_trials():
    theory = tbci.compile("""
        use contingency
        entities Chemical: c
        entities Gene: g
        observe 600000000 times Injected(c), Expressed(g)
        observe 400000000 times Injected(c), not Expressed(g)
        observe 200000000 times Expressed(g)
        observe 800000000 times not Expressed(g)
    """)
    (power,) = theory.query("mean(w(c, g))", method="sample")
    assert power.value == pytest.approx((0.6 - 0.2) / (1 - 0.2), abs=1e-5)


def test_a_proposal_that_the_prior_rules_out_is_no_mistake_of_the_theorys():
    theory = tbci.compile("""
        param n ~ poisson(2)
        param k ~ binomial(n, 0.5)
        predicate C: count
        form C ~ binomial(n - k, 0.5)
        observe C = 0
    """)
    (answer,) = theory.query("mean(n)", method="sample")
    assert answer.value == pytest.approx(2 * 3 / 4, abs=4 * answer.error)  # a thinned Poisson


def test_a_quantile_at_the_edge_of_a_jump_shows_its_doubt():
    text = "param a ~ normal(0, 1); predicate B; form B ~ bernoulli(logistic(a^2)); observe B"
    queries = [f"quantile(if a > 0 then 1 else 0, {level})" for level in (0.4, 0.4999, 0.5001)]
    sure, *near = tbci.compile(text).query(*queries, method="sample", tolerance=0.03)
    assert sure.value == 0 and sure.error < 0.01
    assert [answer.error for answer in near] == pytest.approx([1 / 3] * 2)
