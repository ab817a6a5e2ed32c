"""Theories as hypotheses, and their fits to ratings."""

import json

import numpy as np
import pytest
from asking import BLOCKS, COIN, near
from blicket_learner import CURVES, joint, observations, participants

import tbci

TWO_CAUSES = [(1, 0, 1)] * 3 + [(0, 1, 0)] + [(0, 1, 1)] * 2


def detectors(text):
    theory = tbci.compile(BLOCKS + "set p = 0.3\n" + text)
    return {"sure": theory.set(epsilon=0), "noisy": theory}


def test_evidence_bayes_factors_and_posterior_follow_equation_8():
    found = tbci.compare(detectors(observations(TWO_CAUSES[:4])), prior="99:1")
    sure, noisy = (joint(TWO_CAUSES[:4], 0.3, epsilon).sum() for epsilon in (0, 0.1))
    assert [each.log_evidence for each in found.theories] == near(np.log([sure, noisy]))
    assert [each.bayes_factor for each in found.theories] == near([1, noisy / sure])
    assert found.theories[1].posterior == pytest.approx(0.00711537, rel=1e-5)
    assert found.pairs == (("sure", "noisy", near(np.log(sure / noisy)), None),)


def test_a_refuted_theory_has_weight_0_from_the_trial_that_refutes_it():
    query = "P(b is Blicket) after trial T for T in 3..6"
    found = tbci.compare(detectors(observations(TWO_CAUSES)), prior=[99, 1], queries=[query])
    assert [(each.log_evidence > -np.inf, each.posterior) for each in found.theories] == [
        (False, 0),
        (True, 1),
    ]
    figure_13 = [0.3, 0.000292413, 0.280576, 0.780171]
    assert [each.value for each in found.answers] == pytest.approx(figure_13, rel=1e-5)


def test_an_average_is_what_one_theory_that_holds_both_would_answer():
    queries = [
        "P(b is Blicket | Contact(b, d), not Active(d))",
        "P(a is Blicket | Active(d))",
        "P(Active(d)[not Contact(a, d)]) on trial 1",
        "2 * P(Active(d) | Contact(b, d)) - P(Active(d) | do(Contact(b, d))) / 2",
        "mean(count(Blicket))",
    ]
    seen = observations([(1, 1, 1), (1, 0, 1)])
    both = tbci.compile(BLOCKS + "set p = 0.3; param epsilon ~ choice(0: 3, 0.1: 1)\n" + seen)
    found = tbci.compare(detectors(seen), prior="3:1", queries=queries).answers
    expected = [answer.value for answer in both.query(*queries)]
    assert [found[n].value for n in (0, 1, 2, 4)] == near([expected[n] for n in (0, 1, 2, 4)])
    assert found[3].value == near(expected[3])


@pytest.mark.parametrize(
    "query", ["sd(count(Blicket))", "P(a is Blicket)^2", "support(b is Blicket)"]
)
def test_what_is_no_posterior_mean_has_no_average(query):
    (found,) = tbci.compare(detectors(observations([(1, 1, 1)])), queries=[query]).answers
    assert found.value is None and None not in found.by_theory.values()


def test_each_condition_has_its_own_posterior_and_overall_their_evidence_multiplies():
    study = 'condition "x" { observe 2 times Heads }\ncondition "y" { observe not Heads }'
    fair = "predicate Heads; form Heads ~ bernoulli(0.5)\n"
    found = tbci.compare({"any": tbci.compile(COIN + study), "fair": tbci.compile(fair + study)})
    assert [each.posterior for each in found.conditions] == near([4 / 7, 3 / 7, 1 / 2, 1 / 2])
    assert [each.log_evidence for each in found.theories] == near(np.log([1 / 6, 1 / 8]))


def test_a_theory_may_have_unobserved_atoms_of_its_own():
    deeper = (
        "predicate Heads, Bent; rule Bent -> Heads; form Bent ~ bernoulli(0.2); form Heads = Bent"
    )
    theories = {"plain": COIN, "deeper": deeper}
    found = tbci.compare({k: tbci.compile(v).observe("Heads") for k, v in theories.items()})
    assert found.theories[0].posterior == near(0.5 / 0.7)


@pytest.mark.parametrize(
    ("other", "why"),
    [
        ("given predicate Heads; observe Heads", "only `coin` explains Heads"),
        (COIN + "observe do(Heads)", "only `coin` explains Heads"),
        (COIN + "observe 2 times Heads", "different observations"),
        (COIN + 'condition "x" { observe Heads }', "different conditions"),
        (COIN + "observe Heads; query 1 rated 1", "different ratings"),
    ],
)
def test_it_refuses_theories_of_different_things(other, why):
    with pytest.raises(tbci.TheoryError, match=why):
        tbci.compare({"coin": tbci.compile(COIN + "observe Heads"), "other": tbci.compile(other)})


def test_the_command_shares_a_study_and_standard_input_and_exits_3_if_all_are_refuted(run, write):
    write("s.theory", "entities Block: a; entities Detector: d; query P(a is Blicket)")
    line = "tbci compare blicket blicket_deterministic --with s.theory --data - --format json"
    done = run(line, "a,Active\n1,1\n1,0\n")
    assert [row["posterior"] for row in json.loads(done.stdout)["theories"]] == [1, 0]
    assert (done.exit_code, run(f"{line} --set epsilon=0", "a,Active\n0,1\n").exit_code) == (0, 3)


def meder(experiment):
    names = [f"studies/diamond_{experiment}{model}" for model in ("", "_see_do", "_see_only")]
    return {name: tbci.load(name) for name in names}


def test_the_three_models_of_meder_et_al_give_the_papers_errors_once_rounded_as_printed():
    def printed(theory):
        lines = [f"query {round(100 * a.value)} rated {100 * a.rated}" for a in theory.query()]
        return tbci.compile("\n".join(lines))

    found = tbci.compare({name: printed(theory) for name, theory in meder("strengths").items()})
    sums = [score.sse for score in found.scores.values()]
    assert sums == pytest.approx([2245.34, 2162.98, 3354.98], abs=0.005)
    ratios = [pair.likelihood_ratio for pair in found.pairs]
    assert ratios == pytest.approx([1 / 1.25135, 11.1288, 13.926], rel=1e-5)


def test_in_experiment_2_the_simpler_models_misread_the_questions_as_the_paper_says():
    full, see_do, see_only = (
        np.reshape([a.value for a in theory.query()], (4, 3, 2))
        for theory in meder("base_rates").values()
    )
    assert see_do == near(full[:, [0, 1, 1]])
    assert see_only == near(full[:, [0, 0, 0]])


def test_each_theory_is_fitted_with_the_free_params_that_it_has():
    theory = tbci.compile(CURVES).observe(participants([(0.6, 0.1)], 6, 0.01, 0))
    rival = theory.add(
        "param w = 0.5; form Active(D) ~ noisy_or { background: 0.5; Contact(B, D): w }"
    )
    scores = tbci.compare({"true": theory, "rival": rival}, free=["p", "w"], starts=2).scores
    assert (scores["true"].k, scores["rival"].k) == (1, 2)
    assert scores["true"].rmse < 0.015 and scores["true"].bic < scores["rival"].bic - 10


def test_under_mle_the_trial_that_a_query_is_about_weighs_on_each_theory_once():
    flips = "observe 3 times Heads; observe not Heads\n"
    text = "predicate Heads; form Heads ~ bernoulli(p); estimate mle\n" + flips
    bounds = {"free": 1, "fair at most": 0.5}
    theories = {n: tbci.compile(text + f"param p ~ uniform(0, {b})") for n, b in bounds.items()}
    (answer,) = tbci.compare(theories, queries=["mean(p) on trial 1"]).answers
    weights = [0.75**3 * 0.25, 0.5**4]
    assert answer.value == near(np.average([0.75, 0.5], weights=weights))
