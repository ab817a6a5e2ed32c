"""Simulated data have the theory's distribution, and inference recovers what made them."""

import io

import numpy as np
import pandas
import pytest
from asking import BLOCKS, COIN
from blicket_learner import beliefs, observations
from scipy import stats

import tbci

NODES = """type Node; entities Node: a, b, c; predicate On(Node)
           rule On(A) -> On(B) with probability 0.5; require acyclic; form On(N) ~ generic"""
BALLS = "use stickball; entities Ball: a, b; set p = 0.5; set q = 0.6; set s = 1\n"


def simulated(text, *when, table="trials", **options):
    return tbci.simulate(tbci.compile(text), when, **options).to_pandas(table)


def assert_shares(frame, expected):
    """That rows of each kind, in sorted order, are as common as they should be."""
    counts = frame.value_counts().sort_index()
    assert stats.chisquare(counts, np.array(expected) * counts.sum()).pvalue > 0.001


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (BLOCKS + "entities Block: c", "--chance 0.4 --trials 4"),
        ("use contingency; entities Chemical: c; entities Gene: g", "--chance 0.5"),
        (NODES, "--trials 5 --when 'do(On(a))' --when 'do(not On(a))' --when 'do(On(c))'"),
        (BALLS, "--trials 2 --when 'do(Moves(a))' --when 'do(Moves(b))'"),
    ],
    ids=["blocks", "contingency", "acyclic", "cyclic"],
)
def test_inference_recovers_the_true_graph_at_the_rate_that_it_claims(text, settings, run, write):
    write("t.theory", text)
    table = run(f"tbci simulate t.theory {settings} --runs 1000 --format csv").stdout
    found = run("tbci query t.theory --data - --by run --format csv", table).stdout
    graphs = pandas.read_csv(io.StringIO(table)).groupby("run").graph.first()
    answers = pandas.read_csv(io.StringIO(found))
    answers["true"] = [a.query[2:-1] in graphs[a.condition] for a in answers.itertuples()]
    for _, edge in answers.groupby("query"):
        assert edge.value[edge.true].mean() > edge.value[~edge.true].mean() + 0.03
        for _, part in edge.groupby(pandas.cut(edge.value, [-1, 0.2, 0.5, 0.8, 2]), observed=True):
            spread = np.sqrt((part.value * (1 - part.value)).sum())
            assert abs(part.true.sum() - part.value.sum()) < 3.5 * spread + 1


def test_a_loop_settles_at_its_least_fixed_point():
    text = """use stickball; entities Ball: a, b; set p = 1; set q = 1
              require mover(a) != mover(b)"""
    frame = simulated(text, trials=20_000)[["Moves(a)", "Moves(b)"]]
    assert_shares(frame, [0.5329, 0.049275, 0.049275, 0.36855])
    assert not simulated(BALLS.replace("0.6", "0"), runs=50)["Moves(a)"].any()


def test_hypotheses_come_from_the_posterior_unless_the_prior_is_asked_for():
    trials = [(1, 1, 1), (1, 0, 1)]
    for prior, seen in ((False, trials), (True, [])):
        text = BLOCKS + observations(trials)
        graphs = simulated(text, table="hypotheses", runs=4000, prior=prior).graph
        shares = [graphs.str.contains(f"Contact({b}", regex=False).mean() for b in "ab"]
        assert shares == pytest.approx(beliefs(seen, 1 / 3, 0.1), abs=0.025)


def test_a_generic_table_is_drawn_once_a_run_from_its_posterior():
    frame = simulated(COIN + "observe 3 times Heads", runs=4000, trials=5)
    assert_shares(frame.groupby("run").Heads.sum(), stats.betabinom.pmf(range(6), 5, 4, 1))


def test_params_are_listed_with_the_trials_that_they_gave():
    text = "param w ~ beta(2, 5); predicate Heads; form Heads ~ bernoulli(w)"
    found = tbci.simulate(tbci.compile(text), runs=300, trials=400)
    drawn = found.to_pandas("hypotheses").w
    assert stats.kstest(drawn, stats.beta(2, 5).cdf).pvalue > 0.001
    assert np.abs(found.to_pandas().groupby("run").Heads.mean().to_numpy() - drawn).max() < 0.11


def test_counts_reals_times_and_named_values_have_their_distributions_and_read_back(write):
    text = """given predicate Dose: low | high; predicate Cells: count; predicate Size: real
              predicate Start: time(0.1); predicate End: time(0.1)
              rule Dose -> Cells; rule Cells -> Size; rule Start -> End
              form Cells ~ poisson(if Dose = high then 6 else 1); form Size ~ normal(Cells, 2)
              form Start ~ first_arrival { background: 0.5 }
              form End ~ first_arrival { Start: 0.7 after 0.3 }"""
    frame = simulated(text, "3000 times Dose = high")
    assert frame.Cells.mean() == pytest.approx(6, abs=0.15)
    assert stats.kstest(frame.Size - frame.Cells, stats.norm(0, 2).cdf).pvalue > 0.001
    assert frame.Start.mean() == pytest.approx(
        0.1 * stats.geom.mean(-np.expm1(-0.05), -1), abs=0.12
    )
    ended = frame[frame.End != "never"]
    assert len(ended) == pytest.approx(2100, abs=80)
    assert (ended.End - ended.Start).tolist() == pytest.approx([0.3] * len(ended))
    theory = tbci.compile(text)
    write("t.csv", tbci.simulate(theory, "Dose = low, do(Start = 0.3)", trials=4).to_csv())
    assert theory.observe("t.csv").query("log_evidence()")[0].value < 0


def test_points_take_two_columns_that_a_column_statement_maps_back(write):
    text = """type Case; entities Case: c; predicate At(Case): point
              form At(C) ~ normal([1, 2], [[1, 0.8], [0.8, 1]])
              column "x of At({C})", "y of At({C})" = At(C)"""
    found = tbci.simulate(tbci.compile(text), trials=2000)
    points = found.to_pandas()[["x of At(c)", "y of At(c)"]]
    assert points.corr().iloc[0, 1] == pytest.approx(0.8, abs=0.03)
    density = stats.multivariate_normal([1, 2], [[1, 0.8], [0.8, 1]]).logpdf(points).sum()
    seen = tbci.compile(text).observe(write("t.csv", found.to_csv()))
    assert float(seen.query("log_evidence()")) == pytest.approx(density)


def test_a_label_never_takes_an_atoms_header_and_the_seed_decides(write):
    theory = tbci.compile("predicate Run, Graph; form Run ~ generic; form Graph = true")
    first, again, other = (tbci.simulate(theory, runs=9, seed=s).to_csv() for s in (0, 0, 1))
    assert first == again != other
    seen = theory.observe(write("t.csv", first), by="run label")
    assert [answer.value for answer in seen.query("trials")] == [10] * 9
