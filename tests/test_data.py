"""What observations and the rows of a table mean."""

from math import log

import pytest
from asking import BLOCKS, COIN, PAIR, answers, failure, near, values

FLIPS = 'data "t.csv"'
LONG_FORM = """
use network
column "result" = On(cell("test"))
"""


def by_condition(text, query):
    return [(answer.condition, answer.value) for answer in answers(text, query)]


def test_an_observation_repeats_any_number_of_times():
    text = COIN + "observe 3 times Heads\nobserve 0 times not Heads\nobserve not Heads"
    assert values(text, "P(Heads)", "trials") == near([4 / 6, 4])


def test_an_atom_that_isnt_mentioned_is_summed_out_on_each_repeat():
    text = """predicate A, B; rule A -> B; form A ~ bernoulli(0.5)
              form B ~ table(A) { true: 0.9; false: 0.3 }; observe 2 times B"""
    assert values(text, "log_evidence()", "P(A) on trial 2") == near([2 * log(0.6), 0.75])


def test_an_observation_may_be_any_proposition():
    text = "predicate Die: 1 | 2 | 3 | 4; form Die ~ choice(1, 2, 3, 4); observe Die > 1, Die != 3"
    assert values(text, "log_evidence()", "mean(Die) on trial 1") == near([log(0.5), 3])


def test_do_cuts_an_atom_from_its_causes():
    assert values(PAIR + "observe do(A), B", "P(A)", "P(B | do(A))") == near([1 / 2, 2 / 3])


def test_a_given_atom_that_isnt_set_is_false():
    assert values(BLOCKS + "observe Active(d)", "log_evidence()") == near([log(0.1)])


def test_an_observation_about_the_hypothesis_is_evidence_but_no_trial():
    queries = "P(a is Blicket)", "trials", "log_evidence()"
    assert values(BLOCKS + "observe a is Blicket", *queries) == near([1, 0, log(1 / 3)])


def test_rows_and_observations_are_numbered_in_the_order_written(write):
    write("t.csv", "Heads,count\n0,2\n1,1\n")
    text = COIN + f"observe Heads\n{FLIPS}\nobserve not Heads"
    assert values(text, "P(Heads) on trial T for T in 1..trials") == [1, 0, 0, 1, 0]


def test_per_merges_the_rows_that_share_a_value(write):
    write("t.csv", "mouse,test,result\nm1,x,1\nm2,x,0\nm1,y,0\nm2,y,1\n")
    query = "P(On(x) and not On(y)) on trial T for T in 1..trials"
    assert values(LONG_FORM + 'data "t.csv" per "mouse"', query) == near([1, 0])


def test_as_one_trial_merges_every_row(write):
    write("t.csv", "test,result\nx,1\ny,1\n")
    queries = "trials", "P(On(x) and On(y)) on trial 1"
    assert values(LONG_FORM + 'data "t.csv" as one trial', *queries) == near([1, 1])


@pytest.mark.parametrize(
    ("test", "value"),
    [
        ('cell("age") > 3', 2 / 4),
        ('cell("site") = "north"', 3 / 4),
        ('cell("site") != "north" or cell("age") = 2', 2 / 4),
    ],
)
def test_where_filters_rows(test, value, write):
    write("t.csv", "site,age,Heads\nnorth,2,1\nnorth,4,1\nsouth,5,0\n")
    assert values(COIN + f"{FLIPS} where {test}", "P(Heads)") == near([value])


@pytest.mark.parametrize(
    ("grouping", "expected"),
    [
        ('"site"', {"z": 3 / 4, "a": 1 / 3}),
        ('"site", "day"', {"site=z, day=1": 2 / 3, "site=a, day=1": 1 / 3, "site=z, day=2": 2 / 3}),
        ("row", {"row 1": 2 / 3, "row 2": 1 / 3, "row 3": 2 / 3}),
    ],
)
def test_by_makes_conditions_in_order_of_appearance(grouping, expected, write):
    write("t.csv", "site,day,Heads\nz,1,1\na,1,0\nz,2,1\n")
    found = by_condition(COIN + f"{FLIPS} by {grouping}", "P(Heads)")
    assert found == [(name, near(value)) for name, value in expected.items()]


def test_cell_is_the_value_that_a_groups_rows_share(write):
    write("t.csv", "group,prior,n,said\nx,0.5,1,80\ny,0.1,2,20\nx,0.5,1,80\n")
    text = """data "t.csv" by "group"
              set p = cell("prior")
              observe cell("n") times Contact(a, d), Active(d)
              query P(a is Blicket) rated cell("said") / 100"""
    found = answers(BLOCKS + text)
    assert [a.value for a in found] == near([0.91 / 1.01, 0.91**2 / (0.91**2 + 9 * 0.1**2)])
    assert [a.rated for a in found] == near([0.8, 0.2])


def test_a_table_with_no_column_for_an_atom_adds_no_trials(write):
    write("t.csv", "n\n3\n")
    assert values(COIN + f'{FLIPS}\nobserve cell("n") times Heads', "trials") == [3]


def test_each_condition_takes_its_entities_from_its_own_rows(write):
    write("t.csv", "lab,test,result\np,x,1\nq,y,1\nq,z,0\n")
    found = answers(LONG_FORM + 'data "t.csv" by "lab" as one trial', "1 for N in Node")
    assert [(a.condition, a.bindings["N"]) for a in found] == [("p", "x"), ("q", "y"), ("q", "z")]


def test_a_query_never_creates_an_entity():
    assert "`z` isn't an entity" in failure("use blicket\nobserve a is Blicket", "P(z is Blicket)")


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ('"Contact(a, d)","Contact(b, d)",Active(d)', ""),
        ("Contact(a, d),Contact(b,d),Active(d)", ""),
        ("a,b,Active", ""),
        (" A , B , ACTIVE ", ""),
        ("on_a,on_b,lit", 'column "on_{B}" = Contact(B, d)\ncolumn "lit" = Active(d)'),
    ],
)
def test_ways_for_a_header_to_name_an_atom(header, columns, write):
    write("t.csv", f"{header}\n1,0,1\n")
    text = BLOCKS + f'{columns}\ndata "t.csv"'
    assert values(text, "P(B is Blicket) for B in Block") == near([0.91 / 1.11, 1 / 3])


def test_case_breaks_a_tie(write):
    write("t.csv", "x,X\n1,0\n")
    text = 'predicate X, x; form X ~ generic; form x ~ generic; data "t.csv"'
    assert values(text, "P(x)", "P(X)") == near([2 / 3, 1 / 3])


def test_a_column_that_nothing_reads_is_noted(write):
    write("t.csv", "id,Heads\n7,1\n")
    (note,) = answers(COIN + FLIPS, "trials").diagnostics
    assert note.message == "t.csv: nothing reads `id`"


def test_an_observation_may_stand_in_for_a_given_atoms_column(write):
    write("t.csv", "a,Active\n1,1\n")
    assert "no column for Contact(b, d)" in failure(BLOCKS + 'data "t.csv"')
    assert values(BLOCKS + 'data "t.csv"\nobserve Contact(b, d), Active(d)', "trials") == [2]


@pytest.mark.parametrize(("header", "column"), [("Count", ""), ("Freq", 'column "Freq" = count')])
def test_a_count_repeats_its_row(header, column, write):
    write("t.csv", f"Heads,{header}\n1,5\n0,2\n0,0\n")
    assert values(COIN + f"{column}\n{FLIPS}", "P(Heads)") == near([6 / 9])


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("A,B\ndo(1),1\ndo(1),do(0)\n0,0\n0,0", ""),
        ("A,B,do\n1,1,A\n1,0,A B\n0,0,\n0,0,0", ""),
        ("A,B,INT\n1,1,1\n1,0,1+2\n0,0,0\n0,0,", 'column "INT" = do'),
        (
            "A,B,fa,fb\n1,1,1,\n1,0,x,yes\n0,0,0,false\n0,0,,",
            'column "fa" = do(A); column "fb" = do(B)',
        ),
    ],
)
def test_ways_to_write_an_intervention(table, column, write):
    write("t.csv", table)
    text = PAIR + f'{column}\ndata "t.csv"'
    assert values(text, "P(A)", "P(B | do(A))", "P(B | do(not A))") == near([1 / 4, 2 / 3, 1 / 4])


def test_a_pattern_maps_columns_to_interventions(write):
    write("t.csv", "x,y,forced_x,forced_y\n1,1,1,0\n")
    text = 'use network; set p = 0; entities Node: x, y; column "forced_{N}" = do(On(N))\n'
    assert values(text + 'data "t.csv"', "P(On(N)) for N in Node") == near([1 / 2, 2 / 3])


def test_a_header_in_another_case_makes_no_second_entity(write):
    write("t.csv", "ON_b,ACTIVE(D)\n1,1\n")
    text = 'use blicket; column "on_{B}" = Contact(B, d); data "t.csv"'
    assert values(text, "P(b is Blicket)", "count(Detector)") == near([0.91 / 1.11, 1])


@pytest.mark.parametrize("clause", ["", 'per "id"', "as one trial"])
def test_a_header_with_no_rows_adds_no_trials(clause, write):
    write("t.csv", "id,Heads,count,do\n")
    assert values(COIN + f"{FLIPS} {clause}", "trials", "P(Heads)") == near([0, 1 / 2])


FUSE = """
predicate Lit, Bang: time(0.1)
param w ~ uniform(0, 1)
rule Lit -> Bang
form Lit ~ first_arrival { background: 1 }
form Bang ~ first_arrival { Lit: w }
"""


def test_cell_reads_never_as_a_time(write):
    write("t.csv", "lab,t\na,0.35\nb,Never\n")
    text = FUSE + FLIPS + ' by "lab"\nobserve Bang = cell("t")'
    assert by_condition(text, "mean(w)") == [("a", near(2 / 3)), ("b", near(1 / 3))]
    assert "isn't a number" in failure(text, 'mean(w) rated cell("t")')


@pytest.mark.parametrize(
    ("test", "mean"), [("< 5", 2 / 3), (">= 5", 2 / 5), ("= never", 1 / 4), ("!= never", 3 / 4)]
)
def test_where_compares_times_that_may_be_never(test, mean, write):
    write("t.csv", "Bang\n0.35\nnever\n7\nnever\n")
    assert values(FUSE + f'{FLIPS} where cell("Bang") {test}', "mean(w)") == near([mean])


def test_a_cell_gives_each_group_its_own_value_of_a_real_or_a_given_atom(write):
    write("t.csv", "lab,d,r\na,1,3\nb,2,1\n")
    text = f"""
    given predicate Dose: real; predicate Y: real; rule Dose -> Y
    param slope ~ normal(0, 1); form Y ~ normal(slope * Dose, 1)
    {FLIPS} by "lab"
    observe Dose = cell("d"), Y = cell("r")
    """
    # The posterior mean of the slope is dose * y / (1 + dose ^ 2).
    assert by_condition(text, "mean(slope)") == [("a", near(3 / 2)), ("b", near(2 / 5))]


def test_a_group_is_the_same_with_a_zero_after_its_point(write):
    write("t.csv", "lab,Heads\n2,1\n3,0\n")
    write("u.csv", "lab,Heads\n2.0,1\n3.0,0\n")
    text = COIN + 'data "t.csv" by "lab"; data "u.csv" by "lab"'
    assert by_condition(text, "P(Heads)") == [("2", near(3 / 4)), ("3", near(1 / 4))]


def test_a_trial_that_is_asked_about_before_its_turn_gets_a_note():
    text = PAIR + "observe A, B\nobserve A, not B"
    early, late = answers(text, "P(B) on trial 2 after trial 1", "P(B) on trial 1 after trial 2")
    assert "comes later" in early.notes[0]
    assert not late.notes
