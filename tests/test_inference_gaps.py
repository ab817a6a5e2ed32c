"""A network learnt from rows with many gaps, against a sum over every way to fill them."""

import itertools

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

import tbci

SIZES = {"A": 2, "B": 3, "C": 2}
PAIRS = list(itertools.permutations(SIZES, 2))
THEORY = "\n".join(
    [
        "predicate A, C; predicate B: 0 | 1 | 2; require acyclic",
        *(f"rule {cause} -> {effect} with probability p" for cause, effect in PAIRS),
        *(f"form {name} ~ generic(ess: 2)" for name in SIZES),
    ]
)
ROWS = "000 000 001 010 100 111 121 121 120 021 111 000 ?00 ?00 ?21 0?0 12? ??1"
ROWS = [*ROWS.split(), "?10", "11?"]
FORCED = len(ROWS) - 2  # B was set on this row


def every_graph():
    for chosen in itertools.product([0, 1], repeat=len(PAIRS)):
        edges = set(itertools.compress(PAIRS, chosen))
        orders = itertools.permutations(SIZES)
        if any(all(order.index(a) < order.index(b) for a, b in edges) for order in orders):
            yield edges


def log_likelihood(edges, rows):
    gaps = [(r, name) for r, row in enumerate(rows) for name in SIZES if row[name] is None]
    fillings = np.indices([SIZES[name] for _, name in gaps]).reshape(len(gaps), -1)
    filled = dict(zip(gaps, fillings, strict=True))
    total, every = 0.0, np.arange(fillings.shape[1])
    for node in SIZES:
        family = [*(a for a, b in edges if b == node), node]
        counts = np.zeros((len(every), *(SIZES[name] for name in family)), int)
        for r, row in enumerate(rows):
            if (r, node) != (FORCED, "B"):
                counts[every, *(filled.get((r, name), row[name]) for name in family)] += 1
        for cells, sign in ((counts, 1), (counts.sum(-1), -1)):
            prior = 2 / cells[0].size
            rising = gammaln(prior + np.arange(len(rows) + 1)) - gammaln(prior)
            total = total + sign * rising[cells].reshape(len(every), -1).sum(1)
    return logsumexp(total)


@pytest.fixture(scope="module")
def truth():
    """By graph: its edges, and its log likelihood without and with a new row."""
    rows = [
        {n: None if x == "?" else int(x) for n, x in zip(SIZES, row, strict=True)} for row in ROWS
    ]
    more = [*rows, {"A": 1, "B": 2, "C": 1}]
    return [(g, log_likelihood(g, rows), log_likelihood(g, more)) for g in every_graph()]


def table():
    columns = {name: [row[n].strip("?") or None for row in ROWS] for n, name in enumerate(SIZES)}
    columns["B"][FORCED] = "do(1)"
    return "\n".join(
        ",".join(x or "" for x in row) for row in [SIZES, *zip(*columns.values(), strict=True)]
    )


@pytest.mark.parametrize(
    ("more", "log_prior"),
    [
        ("param p = 0.3", lambda g: len(g) * np.log(3 / 7)),
        (
            "param p = 0.5; require not B -> A; require not C -> A",
            lambda g: -np.inf if {("B", "A"), ("C", "A")} & g else 0.0,
        ),
        ("param p ~ uniform(0, 1)", lambda g: gammaln(1 + len(g)) + gammaln(7 - len(g))),
    ],
    ids=["graph chains", "a node with no causes", "a shared param, so particles"],
)
def test_edges_a_prediction_and_the_evidence(more, log_prior, truth, write, monkeypatch):
    monkeypatch.setattr("tbci.inference.trials.likelihood._FEW_GAPS", 4)
    graphs, before, after = zip(*truth, strict=True)
    priors = np.array(list(map(log_prior, graphs)))
    joint = priors - logsumexp(priors) + before
    expected = [
        *(np.exp(joint - logsumexp(joint)) @ [pair in g for g in graphs] for pair in PAIRS),
        np.exp(logsumexp(joint + after - np.array(before)) - logsumexp(joint)),
        logsumexp(joint),
    ]
    write("t.csv", table())
    queries = [*(f"P({a} -> {b})" for a, b in PAIRS), "P(A and B = 2 and C)", "log_evidence()"]
    theory = tbci.compile(f"{THEORY}\n{more}").observe("t.csv")
    answers = theory.query(*queries, method="sample", tolerance=0.03)
    assert [a.value for a in answers] == [
        pytest.approx(value, abs=4 * a.error + 1e-9)
        for a, value in zip(answers, expected, strict=True)
    ]
