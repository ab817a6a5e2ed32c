"""The Python interface."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from asking import BLOCKS, COIN, near

import tbci


def test_a_theory_loads_by_name_or_by_path(write):
    path = Path(write("mine.theory", tbci.theories()["blicket"]))
    assert [float(tbci.load(x).query("epsilon")) for x in ("blicket", path, str(path))] == [0.1] * 3


def test_each_change_returns_a_new_theory():
    theory = tbci.compile(BLOCKS)
    changed = theory.set(p=0.2), theory.observe("a is Blicket"), theory.add("param p = 0.7")
    found = [float(each.query("P(a is Blicket)")) for each in (*changed, theory)]
    assert found == near([0.2, 1, 0.7, 1 / 3])


def test_entities_may_arrive_after_loading():
    seen = tbci.load("blicket").set(p=0.5).observe("Contact(a, d), Active(d)")
    assert float(seen.query("P(B is Blicket) for B in Block")) == near(0.91 / 1.01)


def test_observe_takes_lines_with_or_without_the_keyword():
    theory = tbci.compile(COIN).observe("2 times Heads\nobserve not Heads")
    assert float(theory.query("P(Heads)")) == near(3 / 5)


def test_observe_filters_groups_and_merges_rows():
    table = {"site": list("xxxy"), "id": [1, 1, 2, 3], "Heads": [1, 1, 0, 0]}
    seen = tbci.compile(COIN).observe(table, by="site", per="id", where='cell("id") != 2')
    assert {a.condition: a.value for a in seen.query("P(Heads)")} == near({"x": 2 / 3, "y": 1 / 3})


@pytest.mark.parametrize(
    ("assignments", "values", "query", "expected"),
    [
        ((), {"w": np.float32(0.25)}, "mean(w(b))", 0.25),
        ((), {"w": "1/4"}, "mean(w(b))", 0.25),
        ((), {"w": {"a": 0.1}}, "mean(w(a) + w(b))", 0.6),
        (("w(b) = 1",), {}, "mean(w(a) + w(b))", 1.5),
        ((), {"sign": "lowers"}, "P(sign = lowers)", 1),
        ((), {"flag": True}, "P(flag)", 1),
        ((), {"home": (3, 4)}, "distance(home, [0, 0])", 5),
    ],
)
def test_set(assignments, values, query, expected):
    theory = tbci.compile(
        """type T; entities T: a, b; param w(T) ~ uniform(0, 1)
           param sign ~ choice(raises, lowers); param flag ~ bernoulli(0.5); param home = [0, 0]"""
    )
    assert float(theory.set(*assignments, **values).query(query)) == near(expected)


def test_answers_are_a_sequence():
    found = tbci.compile("query N for N in 1..3").query()
    assert (len(found), float(found[-1]), float(found[:1])) == (3, 3, 1)
    assert repr(found) == found.to_text()
    assert json.loads(found.to_json())["answers"][1]["bindings"] == {"N": 2}


def test_float_refuses_several_answers_and_an_undefined_one():
    with pytest.raises(ValueError, match="2 answers"):
        float(tbci.compile("").query("1", "2"))
    with pytest.raises(ValueError, match="undefined"):
        float(tbci.compile("").query("0 / 0"))


def test_to_pandas():
    frame = tbci.compile("").query("N / N for N in 0..1").to_pandas()
    assert frame["N"].tolist() == [0, 1]
    assert math.isnan(frame["value"][0])
    assert frame["value"][1] == 1


def test_an_error_carries_each_independent_diagnostic():
    with pytest.raises(tbci.TheoryError) as raised:
        tbci.compile("use diamond\nobserve E\n\nquery P(F)", name="mine")
    found = [(d.severity, d.span.place, d.span.text) for d in raised.value.diagnostics]
    assert found == [("error", "mine:2", "E"), ("error", "mine:4", "F")]


@pytest.mark.parametrize("option", [{"method": "guess"}, {"tolerance": 0}, {"seed": -1}])
def test_a_bad_option_is_a_value_error(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        tbci.compile(COIN).query(**option)


def test_check_describes_the_theory():
    assert "Block: a and b" in str(report := tbci.compile(BLOCKS).check())
    assert repr(report) == str(report)


def test_a_space_refuses_a_negative_top():
    with pytest.raises(ValueError, match="top"):
        tbci.compile(BLOCKS).space(-1)


def test_two_ratings_a_condition_are_only_correlated_together():
    assert [each.n for each in tbci.load("studies/blicket_screening").query().agreement()] == [10]


def test_completion_sees_the_names_that_are_imported_late():
    assert set(tbci.__all__) <= set(dir(tbci))


def test_a_folder_may_be_named_through_a_link(write, tmp_path):
    write("real/coin.theory", COIN)
    (link := tmp_path / "link").symlink_to(tmp_path / "real")
    theory = tbci.compile(f'use "{link.as_posix()}/coin.theory"', folder=link)
    assert [path.name for path in theory.inputs] == ["coin.theory"]


def test_the_package_is_marked_as_typed():
    assert Path(tbci.__file__).with_name("py.typed").is_file()


def test_a_list_of_queries_has_to_be_unpacked():
    with pytest.raises(TypeError, match=r"\*queries"):
        tbci.compile(COIN).query(["P(Heads)"])
