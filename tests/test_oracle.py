"""The brute-force oracle gives answers that are known from elsewhere."""

import math
import random

import oracle
import pytest
from oracle import prior, terms
from oracle.case import Case, Condition
from oracle.forms import Deterministic, Drawn, Entry, Form, Generic, NoisyOr, table
from oracle.prior import Rule
from oracle.queries import Query, inner_probability, log_evidence, mean, probability, sd, support
from oracle.terms import FALSE, TRUE, Predicate, Symbol, both, counterfactual, edge, number
from oracle.terms import negation as no
from oracle.trials import Evidence, Observation

UNIFORM = prior.uniform(number(0), number(1))


def close_to(*values):
    return [None if v is None else pytest.approx(v, rel=1e-5, abs=1e-12) for v in values]


def evidence(*seen, on=(), do=()):
    return Evidence(seen, tuple((atom, TRUE) for atom in on), tuple((atom, TRUE) for atom in do))


def observe(times, *seen, **fixed):
    return Observation(evidence(*seen, **fixed), times)


def answers(statements, observations, *questions):
    queries = [q if isinstance(q, Query) else Query(q) for q in questions]
    return Case(statements, observations, queries).expected()


def noisy_or(effect, background, *causes):
    entries = [Entry([(cause, True)], strength) for cause, strength in causes]
    return Form(effect, NoisyOr(background, entries))


contact, active = Predicate("Contact", ("Block",), given=True), Predicate("Active")()
BLICKETS = [terms.is_a(block, "Blicket") for block in "ab"]
BACKWARD_BLOCKING = [
    observe(2, active, on=[contact("a"), contact("b")]),
    observe(1, active, on=[contact("a")]),
]
TWO_CAUSES = [
    observe(3, active, on=[contact("a")]),
    observe(1, no(active), on=[contact("b")]),
    observe(2, active, on=[contact("b")]),
]


def blicket_theory(*statements, p=1 / 3, blocks="ab"):
    return [
        prior.entities(list(blocks), "Block"),
        prior.random_subtypes("Block", {"Blicket": number(p)}, "NonBlicket"),
        Rule(contact("B"), active, where=terms.is_a("B", "Blicket")),
        *statements,
    ]


def test_conditions_are_separate_learners_and_impossible_data_are_undefined():
    epsilon = Symbol("epsilon")()
    strength = terms.arithmetic(number(1), "-", epsilon)
    theory = blicket_theory(
        prior.param(epsilon, value=number(0.1)),
        noisy_or(active, epsilon, (contact("B"), strength)),
    )
    conditions = [
        Condition(observations=BACKWARD_BLOCKING),
        Condition(observations=TWO_CAUSES, settings=[(epsilon, number(0))]),
    ]
    case = Case(theory, [], [Query(probability(b)) for b in BLICKETS], conditions=conditions)
    assert case.expected() == close_to(0.934012, 0.412111, None, None)


def test_generic_blicket_detector():
    form = Form(active, Generic({"Contact": contact, "Active": active.symbol}))
    assert answers(blicket_theory(form), TWO_CAUSES, probability(BLICKETS[0])) == close_to(21 / 67)


def test_three_continuous_params():
    w0, w = Symbol("w0")(), Symbol("w", ("Block",))("B")
    theory = blicket_theory(
        prior.param(w0, UNIFORM), prior.param(w, UNIFORM), noisy_or(active, w0, (contact("B"), w))
    )
    found = answers(theory, BACKWARD_BLOCKING, *map(probability, BLICKETS))
    assert found == close_to(0.492150, 0.397952)


def test_questions_about_earlier_trials():
    form = noisy_or(active, None, (contact("B"), number(1)))
    data = [observe(1, active, on=[contact("a"), contact(other)]) for other in "bc"]
    assert answers(
        blicket_theory(form, p=1 / 6, blocks="abc"),
        data,
        Query(probability(BLICKETS[0]), after=1),
        Query(probability(counterfactual(active, [(contact("a"), FALSE)])), on=1),
    ) == close_to(0.545455, 0.268293)


def test_support_and_strength_in_a_contingency_table():
    cause, effect = Predicate("Injected", given=True)(), Predicate("Expressed")()
    w0, w, link = Symbol("w0")(), Symbol("w")(), edge(cause, effect)
    theory = [
        prior.param(w0, UNIFORM),
        prior.param(w, UNIFORM),
        Rule(cause, effect, chance=number(0.5)),
        noisy_or(effect, w0, (cause, w)),
    ]
    data = [observe(6, effect, on=[cause]), observe(2, no(effect), on=[cause])]
    data += [observe(2, effect), observe(6, no(effect))]
    found = answers(theory, data, probability(link), support(link), mean(w, evidence(link)))
    assert found == close_to(0.831597, 1.59699, 0.556451)


def test_a_beta_posterior_with_a_threshold():
    w, heads = Symbol("w")(), Predicate("Heads")()
    theory = [
        prior.param(w, prior.beta(number(2), number(1), cuts=(0.6,))),
        Form(heads, Drawn(prior.bernoulli(w))),
    ]
    assert answers(
        theory,
        [observe(1, heads)],
        probability(terms.compare(w, ">", number(0.6))),
        sd(inner_probability(heads)),
        log_evidence(),
    ) == close_to(1 - 0.6**3, math.sqrt(3 / 80), math.log(2 / 3))


def test_necessity_sufficiency_and_mediation():
    x, m, y = (Predicate(name)() for name in "XMY")
    theory = [
        *(Rule(*link) for link in [(x, m), (x, y), (m, y)]),
        Form(x, Drawn(prior.bernoulli(number(0.3)))),
        Form(m, table([x], terms.BOOLEAN, {(FALSE,): number(0.2), (TRUE,): number(0.7)})),
        noisy_or(y, number(0.1), (x, number(0.8)), (m, number(0.5))),
    ]
    y_with, y_without = (counterfactual(y, [(x, value)]) for value in (TRUE, FALSE))
    direct = counterfactual(y, [(x, TRUE), (m, counterfactual(m, [(x, FALSE)]))])
    assert answers(
        theory,
        [],
        probability(y, evidence(m, do=[x])),
        probability(y_without, evidence(x, no(m), y)),
        probability(both(y_with, no(y_without))),
        terms.arithmetic(probability(direct), "-", probability(y_without)),
        probability(terms.produced(x, y), evidence(x, no(m), y)),
    ) == close_to(0.91, 0.121951, 0.693, 0.648, 0.975610)


def test_worlds_share_a_generic_atoms_noise():
    x, y, z = Predicate("X", given=True)(), Predicate("Y")(), Predicate("Z")()
    theory = [
        *(Rule(*link) for link in [(x, y), (y, z)]),
        Form(y, Generic({"X": x.symbol, "Y": y.symbol})),
        Form(z, Deterministic(y)),
    ]
    flips = probability(both(counterfactual(z, [(x, TRUE)]), no(z)))
    # The mean of max(0, p - q) for uniform q, when p is uniform and when it is beta(2, 1).
    found = answers(theory, [observe(1, z, on=[x])], Query(flips, after=0), flips)
    assert found == close_to(1 / 6, 1 / 4)


moves, pushes = Predicate("Moves", ("Ball",)), Predicate("Active", ("Mover",))
mover = Symbol("mover", ("Ball",))
a, b = moves("a"), moves("b")


def stick_ball_theory(p, q):
    return [
        prior.entities(["a", "b"], "Ball"),
        prior.param(mover("B"), prior.crp("Mover", number(4))),
        Rule(moves("A"), moves("B"), chance=number(p)),
        Rule(pushes(mover("B")), moves("B"), chance=number(q)),
        Form(pushes("H"), Drawn(prior.bernoulli(number(0.36)))),
        noisy_or(moves("B"), None, (moves("A"), number(0.75)), (pushes("H"), number(0.75))),
    ]


def test_a_loop_cannot_start_itself():
    questions = [probability(both(a, b)), probability(b, evidence(do=[a]))]
    assert answers(stick_ball_theory(p=1, q=0), [], *questions) == close_to(0, 0.75)


def test_a_loop_with_a_mover_for_each_ball():
    theory = stick_ball_theory(p=1, q=1)
    theory.append(prior.require(terms.compare(mover("a"), "!=", mover("b"))))
    found = answers(theory, [], probability(both(a, b)), probability(both(a, no(b))))
    assert found == close_to(0.36855, 0.049275)


def test_a_hidden_common_cause():
    shared = both(edge(pushes("H"), a), edge(pushes("H"), b))
    unlinked = both(no(edge(a, b)), no(edge(b, a)))
    assert answers(
        stick_ball_theory(p=0.01, q=0.035),
        [observe(5, a, b), observe(1, no(a), do=[b])],
        probability(edge(a, b)),
        probability(edge(b, a)),
        probability(both(terms.aggregate("any", shared, {"H": "Mover"}), unlinked)),
    ) == close_to(0.495321, 0.169084, 0.331085)


def test_eight_of_the_25_acyclic_graphs_hold_an_edge():
    on = Predicate("On", ("Node",))
    theory = [
        prior.entities(["a", "b", "c"], "Node"),
        Rule(on("A"), on("B"), chance=number(0.5)),
        prior.REQUIRE_ACYCLIC,
        Form(on("N"), Generic({"On": on})),
    ]
    edges = terms.aggregate("count", edge(on("A"), on("B")), {"A": "Node", "B": "Node"})
    found = answers(theory, [], probability(edge(on("a"), on("b"))), mean(edges))
    assert found == close_to(0.32, 1.92)


@pytest.mark.parametrize("family", oracle.FAMILIES)
def test_random_cases_have_varied_answers(family):
    found, asked = [], 0
    for seed in range(10):
        case = oracle.random_case(random.Random(seed), family, effort=0.25)
        found += case.expected()
        asked += len(case.answers)
    assert len(set(found) - {0, 1, None}) > 0.4 * asked
