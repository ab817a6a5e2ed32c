"""Each kind of query, against arithmetic."""

from math import log, sqrt

import pytest
from asking import BLOCKS, COIN, PAIR, answers, failure, near, values

import tbci

MEDIATED = """
predicate X, M, Y
rule X -> M
rule X -> Y
rule M -> Y
form X ~ bernoulli(0.3)
form M ~ table(X) { false: 0.2; true: 0.7 }
form Y ~ noisy_or { background: 0.1; X: 0.8; M: 0.5 }
"""
"""P(Y) is 0.1, 0.55, 0.82 and 0.91 with no cause, M alone, X alone and both."""
Y_GIVEN_X, Y_GIVEN_NOT_X = 0.7 * 0.91 + 0.3 * 0.82, 0.2 * 0.55 + 0.8 * 0.1

BENT = """
param w ~ uniform(0, 1)
predicate Heads
form Heads ~ bernoulli(w)
"""
LEVEL = """
predicate Level: low | mid | high
form Level ~ choice(low: 2, mid: 3, high: 5)
"""
ONE_TRIAL = BLOCKS + "observe Contact(a, d), Active(d)\n"
BLICKET_AFTER_ONE = 0.91 / (0.91 + 2 * 0.1)


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("P(Y | X)", Y_GIVEN_X),
        ("P(X | M)", 0.21 / (0.21 + 0.14)),
        ("P(X | do(M))", 0.3),
        ("P(Y | do(X), M)", 0.91),
        ("P(Y | do(X, not M))", 0.82),
        ("P(X | do(X))", 1),
        ("P(Y | do(X)) - P(Y | do(not X))", Y_GIVEN_X - Y_GIVEN_NOT_X),
        ("P(Y[not X] | X, not M, Y)", 0.1 / 0.82),
        ("P(Y[X] and not Y[not X])", Y_GIVEN_X - Y_GIVEN_NOT_X),
        ("P(Y[X, M = M[not X]])", 0.2 * 0.91 + 0.8 * 0.82),
        ("P(Y[M = X][not X])", 0.1),
        ("P(M[not X] | X, M)", 0.2 / 0.7),
        ("P(M[X] | not X, M)", 1),
        ("P(produced(X -> Y) | X, not M, Y)", 0.8 / 0.82),
        ("P(produced(X -> Y) and produced(M -> Y) | X, M)", 0.8 * 0.5),
        ("mean(X + M)", 0.3 + 0.35),
        ("sd(X)", sqrt(0.3 * 0.7)),
    ],
)
def test_seeing_doing_and_undoing(query, value):
    assert values(MEDIATED, query) == near([value])


def test_questions_about_the_hypothesis():
    queries = "P(a is Blicket)", "P(Contact(a, d) -> Active(d))", "P(b is not Blicket)"
    assert values(ONE_TRIAL, *queries) == near([BLICKET_AFTER_ONE, BLICKET_AFTER_ONE, 2 / 3])


def test_a_param_with_two_values():
    text = "param w ~ choice(0.5, 1)\npredicate H\nform H ~ bernoulli(w)\nobserve 2 times H"
    assert values(text, "P(w = 1)") == near([1 / 1.25])


def test_support_is_the_log_bayes_factor():
    assert values(ONE_TRIAL, "support(a is Blicket)") == near([log(0.91 / 0.1)])


def test_support_within_a_condition():
    query = "support(a is Blicket | a is Blicket or b is Blicket)"
    assert values(ONE_TRIAL, query) == near([log(0.91 / 0.1)])


def test_support_stays_finite_where_a_probability_rounds_to_one():
    text = BLOCKS + "observe 1000 times Contact(a, d), Active(d)"
    assert values(text, "support(a is Blicket)") == near([1000 * log(9.1)])


def test_mean_sd_and_quantile_of_a_param():
    queries = "mean(w)", "sd(w)", "quantile(w, 0.25)", "mean(w | Heads)", "P(w > 0.3)"
    expected = [2 / 3, sqrt(1 / 18), 0.5, 3 / 4, 0.91]  # the posterior's density is 2w
    assert values(BENT + "observe Heads", *queries) == near(expected)


def test_an_inner_question_is_asked_under_each_hypothesis():
    queries = "quantile(P(Heads), 0.25)", "P(mean(Heads) > 0.5)"
    assert values(COIN + "observe Heads", *queries) == near([0.5, 0.75])


def test_a_querys_conditions_are_evidence_about_the_hypothesis():
    query = "P(a is Blicket | Contact(a, d), Active(d))"
    assert values(BLOCKS, query) == near([BLICKET_AFTER_ONE])


def test_an_atom_with_named_values_gives_an_answer_for_each():
    found = {answer.query: answer.value for answer in answers(LEVEL, "P(Level)")}
    assert found == near({"P(Level = low)": 0.2, "P(Level = mid)": 0.3, "P(Level = high)": 0.5})


def test_named_values_compare_in_declared_order():
    assert values(LEVEL, "P(Level > low)", "P(Level <= mid)") == near([0.8, 0.5])


def test_a_star_asks_about_each_open_atom():
    found = {answer.query: answer.value for answer in answers(MEDIATED, "P(* | X)")}
    assert found == near({"P(M | X)": 0.7, "P(Y | X)": Y_GIVEN_X})


def test_two_stars_ask_about_each_possible_edge():
    assert {answer.query: answer.value for answer in answers(ONE_TRIAL, "P(* -> *)")} == near(
        {"P(Contact(a, d) -> Active(d))": BLICKET_AFTER_ONE, "P(Contact(b, d) -> Active(d))": 1 / 3}
    )


def test_a_trial_in_the_data_isnt_counted_twice():
    assert values(ONE_TRIAL, "P(a is Blicket) on trial 1") == near([BLICKET_AFTER_ONE])


def test_trials_are_numbered_from_one_with_their_repeats():
    text = MEDIATED + "observe 2 times X\nobserve not X"
    assert values(text, "P(M) on trial T for T in 1..trials") == near([0.7, 0.7, 0.2])


def test_do_on_a_trial_is_a_counterfactual():
    queries = "P(Y | do(not X)) on trial 1", "P(Y[not X]) on trial 1"
    assert values(MEDIATED + "observe X, not M, Y", *queries) == near([0.1 / 0.82] * 2)


def test_a_learning_curve():
    text = COIN + "observe 2 times Heads\nobserve not Heads"
    assert values(text, "P(Heads) after trial T for T in 0..trials") == near(
        [1 / 2, 2 / 3, 3 / 4, 3 / 5]
    )


def test_the_first_variable_changes_slowest_and_where_filters():
    found = answers(BLOCKS, "N for N in 1..2, B in Block where N = 1 or B = b")
    assert [tuple(answer.bindings.values()) for answer in found] == [(1, "a"), (1, "b"), (2, "b")]


def test_log_evidence_is_of_the_ordered_trials():
    text = COIN + "observe 2 times Heads\nobserve not Heads"
    assert values(text, "log_evidence()") == near([log(1 / 2 * 2 / 3 * 1 / 4)])


@pytest.mark.parametrize(
    ("constraint", "prior"),
    [("require a is Blicket or b is Blicket", 3 / 5), ("prefer 1 + (a is Blicket)", 1 / 2)],
)
def test_evidence_and_support_use_the_constrained_prior(constraint, prior):
    found = values(ONE_TRIAL + constraint, "log_evidence()", "support(a is Blicket)")
    assert found == near([log(prior * 0.91 + (1 - prior) * 0.1), log(9.1)])


def test_chi_square_uses_the_trials_where_both_are_known():
    text = """observe 6 times A, B; observe 2 times A, not B
              observe 1 times not A, B; observe 7 times not A, not B; observe 9 times A"""
    assert values(PAIR + text, "chi_square(A, B)") == near([16 * 40**2 / (8 * 8 * 7 * 9)])


def test_chi_square_is_undefined_with_an_empty_margin():
    assert values(PAIR + "observe A, B\nobserve A, not B", "chi_square(A, B)") == [None]


def test_maximum_likelihood_takes_priors_as_bounds_only():
    text = "observe 3 times Heads\nobserve not Heads\nestimate mle"
    assert values(BENT.replace("uniform(0, 1)", "beta(1, 9)") + text, "mean(w)") == near([0.75])
    assert values(BENT.replace("(0, 1)", "(0, 0.5)") + text, "mean(w)") == near([0.5])


def test_an_answer_on_which_the_maximisers_disagree_is_undefined():
    text = PAIR + "observe A, B\nobserve A, not B\nestimate mle"
    assert values(text, "P(B | do(A))", "P(B | do(not A))") == [near(0.5), None]


def test_impossible_data_name_the_first_observation_that_made_them_so():
    text = "use blicket_deterministic\nobserve Contact(a, d), Active(d)\n"
    text += "observe Contact(a, d), not Active(d)\nobserve Active(d)"
    (answer,) = answers(text, "P(a is Blicket)")
    assert answer.value is None
    assert "trial 2 (<text>:3)" in answer.notes[0]


def test_impossible_conditions_and_arithmetic_are_undefined():
    assert values(MEDIATED, "P(Y | X, not X)", "0 / 0", "P(X)") == [None, None, near(0.3)]


def test_a_condition_against_a_do_offers_the_counterfactual():
    assert "P(Y[not X] | X)" in failure(MEDIATED, "P(Y | X, do(not X))")


def test_worlds_share_one_uniform_draw_through_the_declared_order():
    text = """given predicate Drug
              predicate Level: low | mid | high
              rule Drug -> Level
              form Level ~ table(Drug) { false: [0.5, 0.3, 0.2]; true: [0.1, 0.3, 0.6] }"""
    assert values(text, "P(Level[Drug] | not Drug, Level = low)") == near([0.2, 0.6, 0.2])


@pytest.mark.parametrize(
    ("text", "query", "words"),
    [
        (BLOCKS, "P(Active(d) | Contact(a, d))", "Contact(b, d) is taken as false"),
        (MEDIATED, "P(M[not X] | X, M)", "inverse CDF"),
        ("use contingency\nobserve Injected(c), Expressed(g)", "mean(w(c, g))", "has no effect"),
    ],
)
def test_an_answer_notes_what_its_query_didnt_say(text, query, words):
    (note,) = answers(text, query)[0].notes
    assert words in note


def test_a_plain_answer_has_no_note():
    assert answers(MEDIATED, "P(Y[not M] | X, M, Y)")[0].notes == ()


def test_credible_bounds_of_an_effect_that_may_be_absent():
    """With no data, the effect is 0 half the time, and otherwise a product of two uniforms."""
    effect = "P(Expressed(g) | do(Injected(c))) - P(Expressed(g) | do(not Injected(c)))"
    theory = tbci.compile("use contingency\nentities Chemical: c\nentities Gene: g")
    low, high = (
        float(theory.query(f"quantile({effect}, {q})", method="exact")) for q in (0.05, 0.95)
    )
    assert low == 0
    assert 0.5 + 0.5 * high * (1 - log(high)) == pytest.approx(0.95, abs=1e-8)


def test_chi_square_leaves_out_evidence_that_is_no_trial():
    text = """
    given predicate G, H; predicate A; rule G -> A with probability 0.5; form A ~ generic
    observe G -> A; observe G, H, A; observe not A
    """
    assert values(text, "chi_square(G, H)") == near([2])  # a diagonal table gives its total


def test_a_trial_that_a_learning_curve_leaves_out_weighs_nothing():
    text = """
    predicate A, B, G; form G ~ generic; rule G -> A; rule A -> B; rule B -> A
    form A ~ noisy_or { G: 0.5; B: 0.4 }; form B ~ noisy_or { A: 0.1 }
    observe G, A or B
    """
    assert values(text, "log_evidence() after trial T for T in 0..trials") == near([0, log(1 / 4)])


def test_counterfactuals_are_the_same_when_a_tables_cells_are_variables(monkeypatch):
    text = """
    predicate On; form On ~ bernoulli(0.4); predicate Lit; rule On -> Lit; form Lit ~ generic
    observe not On, Lit; observe not Lit
    """
    queries = "P(Lit[On] or not Lit | not On)", "P(Lit[On] and not Lit[not On])"
    integrated_out = values(text, *queries)
    monkeypatch.setattr("tbci.inference.trials.likelihood._FEW_GAPS", 0)
    assert values(text, *queries) == near(integrated_out)
