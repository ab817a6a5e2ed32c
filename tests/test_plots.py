"""Each picture is the one that suits its result, and shows the right numbers."""

import itertools
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from asking import BLOCKS, COIN, PAIR, near
from matplotlib.patches import FancyBboxPatch, Polygon
from rain import RAIN

import tbci
from tbci.formats.pictures.layout import arrange

SEEN = BLOCKS + "observe Contact(a, d), Active(d)\n"
A_IS_BLICKET = 0.91 / (0.91 + 2 * 0.1)
RATE = "predicate Heads; param w ~ uniform(0, 1); form Heads ~ bernoulli(w)\n"
MOVERS = "use stickball; entities Ball: a, b; set p = 0; set q = 0.6; set s = 1\n"


def axes_of(text, *queries, kind="auto"):
    return tbci.compile(text).query(*queries).plot(kind=kind).figure.axes


def texts(axes):
    return [text.get_text() for text in axes.texts]


def dot_edges(picture):
    text = picture.to_dot()
    labels = dict(re.findall(r'(\w+) \[label="([A-Z][^"]*)"', text))
    return sorted(
        (labels[cause], labels[effect], *re.findall(r'label="(.*?)"', rest))
        for cause, effect, rest in re.findall(r"(\w+) -> (\w+)(.*)", text)
    )


@pytest.mark.parametrize(
    ("ending", "start"),
    [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")],
)
@pytest.mark.parametrize("command", ["query", "space"])
def test_the_command_prints_as_usual_and_writes_the_same_file_each_time(
    command, ending, start, write, run
):
    line = f"tbci {command} {write('t.theory', SEEN)}"
    assert run(f"{line} --plot p.{ending}").output == run(line).output
    run(f"{line} --plot q.{ending}")
    assert Path(f"p.{ending}").read_bytes().startswith(start)
    assert Path(f"p.{ending}").read_bytes() == Path(f"q.{ending}").read_bytes()


def test_a_gallery_has_each_graph_with_its_probability():
    (axes,) = tbci.compile(SEEN).space(3).plot().figure.axes
    chances = [A_IS_BLICKET * 2 / 3, A_IS_BLICKET / 3, (1 - A_IS_BLICKET) * 2 / 3]
    titles = [text.partition(",")[0] for text in texts(axes) if text.startswith("posterior")]
    assert titles == [f"posterior {p:.3g}" for p in chances]
    assert sum(isinstance(patch, Polygon) for patch in axes.patches) == 1 + 2 + 0


def test_edges_are_weighted_by_their_posterior():
    (axes,) = axes_of(SEEN)
    assert {f"{A_IS_BLICKET:.2f}", "0.33"} <= set(texts(axes))
    likely, unlikely = (line.get_linewidth() for line in axes.lines)
    assert likely > unlikely


def test_a_hidden_cause_is_dashed_and_stands_for_one_set_of_links():
    # Half the time the balls share a mover, and each is linked to its own with probability 0.6.
    picture, both = tbci.compile(MOVERS).query().plot(), 0.5 * 0.6**2
    assert dot_edges(picture) == [
        ("Active(Mover)", f"Moves({ball})", f"{p:.2f}") for ball in "ab" for p in (both, 0.6 - both)
    ]
    boxes = [patch for patch in picture.figure.axes[0].patches if type(patch) is FancyBboxPatch]
    assert sorted(box.get_linestyle() != "-" for box in boxes) == [False] * 2 + [True] * 3


def test_a_graph_can_be_drawn_whatever_was_asked(write):
    picture = tbci.load(write("g.bif", RAIN)).query("P(Rain)").plot(kind="graph")
    assert dot_edges(picture) == [("Rain", "Grass"), ("Rain", "Sprinkler"), ("Sprinkler", "Grass")]


def test_many_edges_make_a_heat_map():
    text = "use blicket; entities Block: b1..b8; entities Detector: d1..d5\n"
    axes = axes_of(text + "observe b2 is Blicket")[0]
    expected = np.full((8, 5), 1 / 3)
    expected[1] = 1
    shown = axes.images[0].get_array()
    assert shown.shape == (40, 5)
    assert shown.compressed().tolist() == near(expected.ravel().tolist())


def test_a_learning_curve_has_a_line_for_each_query():
    text = COIN + "observe 2 times Heads; observe not Heads"
    queries = [f"P({side}) after trial T for T in 0..trials" for side in ("Heads", "not Heads")]
    (axes,) = axes_of(text, *queries)
    assert axes.lines[0].get_xydata().tolist() == [
        [0, 0.5],
        [1, near(2 / 3)],
        [2, near(3 / 4)],
        [3, near(0.6)],
    ]
    assert [text.get_text() for text in axes.figure.legends[0].texts] == [
        "P(Heads)",
        "P(not Heads)",
    ]


def test_queries_that_differ_only_in_a_number_are_separate_curves():
    (axes,) = axes_of("", "2 * T for T in 1..3", "3 * T for T in 1..3")
    assert [line.get_ydata().tolist() for line in axes.lines] == [[2, 4, 6], [3, 6, 9]]
    assert [text.get_text() for text in axes.figure.legends[0].texts] == ["2 * T", "3 * T"]


def test_many_ratings_are_drawn_against_the_model():
    model, people = np.arange(10) / 10, np.arange(10) ** 2
    (axes,) = axes_of("", *[f"{x} rated {y}" for x, y in zip(model, people, strict=True)])
    assert axes.lines[0].get_xydata().tolist() == np.stack([model, people], 1).tolist()
    assert axes.get_title() == f"r = {np.corrcoef(model, people)[0, 1]:.3f}, n = 10"


def test_bars_show_ratings_and_own_up_to_what_has_no_length():
    (axes,) = axes_of("", "0.25 rated 0.5", "0 / 0", "log(0)")
    assert [bar.get_width() for bar in axes.patches] == [0.25, 0, 0, 0.5, 0, 0]
    assert texts(axes)[:4] == ["0.25", "undefined", "-inf", "0.5"]


def test_a_caption_says_what_was_left_out():
    text = "".join(f'condition "c{n}" {{ }}\n' for n in range(14))
    figure = tbci.compile(text).query("T for T in 1..2").plot().figure
    assert (len(figure.axes), figure.get_supxlabel()) == (12, "The first 12 of 14 conditions.")


def test_draws_follow_the_posterior_and_the_conditions():
    theory = tbci.compile(RATE + "observe 3 times Heads")
    draws = theory.draws("w", "w | not Heads", "1 + 1", "w | w > 2", n=4000)
    assert draws["w"].mean() == pytest.approx(4 / 5, abs=0.02)
    assert draws["w | not Heads"].mean() == pytest.approx(4 / 6, abs=0.02)
    assert draws["1 + 1"].tolist() == [2] * 4000
    assert np.isnan(draws["w | w > 2"]).all()


def test_summaries_of_one_param_share_one_histogram():
    (axes,) = axes_of(RATE + "observe 3 times Heads", "mean(w)", "sd(w)", "quantile(w, 0.9)")
    # The posterior's cdf is w^4.
    median, low, high = map(float, re.findall(r"0\.\d+", axes.get_title()))
    assert [median, low, high] == pytest.approx(np.array([0.5, 0.025, 0.975]) ** 0.25, abs=0.04)
    assert sum(bar.get_width() * bar.get_height() for bar in axes.patches) == pytest.approx(1, 0.01)


def test_a_point_mass_is_shown_apart_from_the_density():
    text = "param w ~ uniform(0, 1); param link ~ bernoulli(0.7)"
    (axes,) = axes_of(text, "mean(exp(log(w + link * w)) - w)")
    (label,) = texts(axes)
    assert float(label.removeprefix(" P(0) = ")) == pytest.approx(0.3, abs=0.03)


def test_a_best_fit_has_no_posterior_to_draw():
    (axes,) = axes_of(RATE + "observe 3 times Heads; observe not Heads; estimate mle", "mean(w)")
    assert axes.patches[0].get_width() == near(0.75)


def test_points_are_drawn_with_their_source():
    text = """type Case; hidden type Source ~ bernoulli(0.5)
              predicate Place(Case): point; predicate Centre(Source): point
              rule Centre(S) -> Place(C) with probability 0.5
              form Centre(S) ~ uniform([0, 0], [10, 10])
              form Place(C) ~ mixture {
                background: uniform([0, 0], [10, 10])
                Centre(S): normal(Centre(S), [[0.04, 0], [0, 0.04]])
              }"""
    places = [[2.9, 7], [3.1, 7], [3, 6.9], [3, 7.1], [3, 7], [9, 1]]
    seen = ", ".join(f"Place(c{n}) = {place}" for n, place in enumerate(places))
    axes = axes_of(f"{text}\nobserve {seen}", "P(count(Source) = 1)")[0]
    assert axes.collections[0].get_offsets().tolist() == places
    assert axes.collections[0].get_array().tolist() == pytest.approx([1] * 5 + [0], abs=0.05)
    assert axes.lines[0].get_xydata()[0].tolist() == pytest.approx([3, 7], abs=0.05)


def test_a_sweep_of_one_param_is_a_curve(write, run):
    (axes,) = tbci.sweep(tbci.compile("param a = 1; query a ^ 2"), "a=3,1,2").plot().figure.axes
    assert axes.lines[0].get_xydata().tolist() == [[1, 1], [2, 4], [3, 9]]
    run("tbci sweep -e 'param alpha = 1; query alpha ^ 2' --grid alpha=1,2 --plot s.svg")
    assert ">alpha ^ 2<" in Path("s.svg").read_text()


def test_a_sweep_of_two_is_a_heat_map_and_of_draws_is_dots():
    theory = tbci.compile("param a = 1; param b = 1; query a + 10 * b")
    axes = tbci.sweep(theory, ["a=1,2,3", "b=1,2"]).plot().figure.axes[0]
    assert axes.images[0].get_array().tolist() == [[11, 12, 13], [21, 22, 23]]
    drawn = tbci.sweep(theory, draw=["a ~ uniform(0, 1)", "b ~ uniform(0, 1)"], draws=20)
    (a, total), (b, _) = (axes.collections[0].get_offsets().T for axes in drawn.plot().figure.axes)
    assert total.tolist() == near((a + 10 * b).tolist())


@pytest.mark.parametrize("seed", range(12))
def test_nodes_never_overlap(seed):
    rng = np.random.default_rng(seed)
    widths = {f"n{k}": rng.uniform(0.3, 1.5) for k in range(rng.integers(1, 14))}
    pairs = itertools.permutations if seed % 2 else itertools.combinations
    edges = [edge for edge in pairs(widths, 2) if rng.random() < 0.2]
    places = arrange(widths, edges, may_ring=seed % 4 == 1).places
    for a, b in itertools.combinations(widths, 2):
        across, down = np.abs(np.subtract(places[a], places[b]))
        assert across > (widths[a] + widths[b]) / 2 or down > 0.3
    assert seed % 2 or all(places[cause][1] > places[effect][1] for cause, effect in edges)


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("query 1", "graph", "a graph of 0 atoms"),
        ("query 1", "heatmap", "no edges"),
        ("query 1", "curves", "a curve"),
        ("query 1", "posterior", "a posterior"),
        (PAIR, "points", "points"),
        (PAIR, "grpah", "did you mean `graph`"),
        (PAIR + "observe A, not A", "auto", "no hypothesis allows"),
        ("type T; entities T: t1..t200; predicate A(T); form A(X) ~ generic", "graph", "200 atoms"),
    ],
)
def test_a_picture_that_doesnt_fit_says_why(text, kind, message, write):
    with pytest.raises(tbci.TheoryError, match=message):
        tbci.compile(text).query().plot("p.svg", kind)
    assert not Path("p.svg").exists()


def test_drawing_leaves_matplotlibs_settings_alone(write):
    before = dict(matplotlib.rcParams.copy().find_all("font|text|svg|axes"))
    tbci.compile(SEEN).query().plot("p.svg")
    assert dict(matplotlib.rcParams.copy().find_all("font|text|svg|axes")) == before


def test_dot_needs_no_matplotlib(write):
    code = "import sys, tbci; tbci.load('diamond').space().plot('p.dot'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "matplotlib" not in done.stdout.split()


def test_each_bar_of_a_times_histogram_holds_whole_ticks():
    text = "predicate T: time(0.1); form T ~ exponential(0.3)"
    (axes,) = axes_of(text, "mean(T)", kind="posterior")
    edges = np.array([bar.get_x() for bar in axes.patches])
    assert len(edges) > 10
    assert (edges / 0.1) % 1 == pytest.approx(0.5)
