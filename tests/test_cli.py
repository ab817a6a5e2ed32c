"""The `tbci` command: its options, formats, streams and exit statuses."""

import csv
import json
import subprocess
import sys
from importlib.metadata import version

import pytest
from asking import BLOCKS, COIN, near


@pytest.fixture(autouse=True)
def files(write):
    write("coin.theory", COIN + "query P(Heads)")
    write("blocks.theory", BLOCKS)
    write("t.csv", "site,Heads\nnorth,1\nsouth,0\nnorth,1\n")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("coin.theory", [1 / 2]),
        ("coin.theory -q 'P(not Heads) / 2' -q trials", [1 / 4, 0]),
        ("coin.theory -e 'observe Heads' -e 'query trials'", [2 / 3, 1]),
        ("coin.theory --data t.csv", [3 / 5]),
        ("coin.theory --data t.csv --data t.csv", [5 / 8]),
        ("coin.theory --data t.csv --by site", [3 / 4, 1 / 3]),
        ("coin.theory --data t.csv --by row", [2 / 3, 1 / 3, 2 / 3]),
        ("coin.theory --method exact --tolerance 0.1 --seed 3", [1 / 2]),
        ("blocks.theory", [1 / 3, 1 / 3]),
        ("blocks.theory -e 'set p = 0.9' --set p=1/4", [1 / 4, 1 / 4]),
        ("blicket_deterministic blocks.theory -q epsilon", [0]),
        ("-e 'query 1 + 1'", [2]),
    ],
)
def test_options(arguments, expected, run):
    result = run(f"tbci query {arguments} --format json")
    assert result.exit_code == 0, result.stderr
    assert [answer["value"] for answer in json.loads(result.stdout)["answers"]] == near(expected)


def test_json(run):
    result = run("tbci query blocks.theory -q 'P(B is Blicket) for B in Block' --format json")
    assert json.loads(result.stdout)["answers"][1] == {
        "condition": None,
        "query": "P(b is Blicket)",
        "bindings": {"B": "b"},
        "value": near(1 / 3),
        "error": 0.0,
        "method": "exact",
        "rated": None,
        "notes": [],
    }


def test_json_spells_infinity_and_undefined(run):
    result = run("tbci query coin.theory -q 'log(0)' -q '0 - log(0)' -q 0/0 --format json")
    found = [answer["value"] for answer in json.loads(result.stdout)["answers"]]
    assert found == ["-Infinity", "Infinity", None]


def test_csv_has_a_column_for_each_variable(run):
    result = run("tbci query coin.theory -q 'N / 2 for N in 1..2 rated 3' --format csv")
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert [(r["N"], r["value"], r["rated"]) for r in rows] == [
        ("1", "0.5", "3.0"),
        ("2", "1.0", "3.0"),
    ]


def test_csv_keeps_a_name_from_being_a_formula(run):
    result = run("""tbci query coin.theory -e 'condition "=1+1" { }' --format csv""")
    assert result.stdout.splitlines()[1].startswith("'=1+1,")


def test_answers_go_to_stdout_and_notes_to_stderr(run):
    result = run("tbci query coin.theory --data t.csv")
    assert result.stdout.splitlines() == [
        "query     answer  method",
        "--------  ------  ------",
        "P(Heads)  0.6     exact",
    ]
    assert result.stderr == "note: t.csv: nothing reads `site`\n"


def test_an_answers_note_is_a_footnote_on_stderr(run):
    result = run("tbci query blocks.theory -q 'P(Active(d) | Contact(a, d))'")
    assert result.stdout.endswith("[1]\n")
    assert result.stderr == "[1] Contact(b, d) is taken as false\n"


@pytest.mark.parametrize("style", ["table", "json", "csv"])
def test_an_undefined_answer_exits_with_3_and_the_rest_print(style, run):
    result = run(f"tbci query coin.theory -q 'P(Heads | false)' -q 1/8 --format {style}")
    assert result.exit_code == 3
    assert "0.125" in result.stdout
    assert "probability zero" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "query absent.theory",
        "query .",
        "query t.csv",
        "query coin.theory -q 'P(Tails)'",
        "query coin.theory -q 'observe Heads'",
        "query coin.theory --data absent.csv",
        "query coin.theory --data .",
        "query coin.theory --data -",
        "query blocks.theory --set p",
        "query blocks.theory --set p=2",
        "check coin.theory -e 'observe Tails'",
        "theories absent",
    ],
)
def test_bad_input_exits_with_1(arguments, run):
    result = run(f"tbci {arguments}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "error: " in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "quarry",
        "query",
        "query coin.theory --format xml",
        "query coin.theory --method guess",
        "query coin.theory --tolerance 0",
        "query coin.theory --seed -1",
        "query coin.theory --by site",
        "query coin.theory --data - --data -",
    ],
)
def test_bad_usage_exits_with_2(arguments, run):
    result = run(f"tbci {arguments}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Usage:" in result.stderr


def test_check_shows_what_was_understood(run, write):
    write("blocks.csv", "a,b,Active,remark\n1,0,1,ok\n")
    result = run("tbci check blocks.theory --data blocks.csv")
    assert result.exit_code == 0
    for line in ("Block: a and b", "Contact(b, d) -> Active(d)", "4 graphs", "a: Contact(a, d)"):
        assert line in result.stdout
    assert "remark: not read" in result.stdout
    assert "Plan:" in result.stdout


def test_theories_lists_them_and_prints_one_to_copy(run, write):
    assert "studies/blicket_screening " in run("tbci theories").stdout
    write("mine.theory", run("tbci theories studies/blicket_screening").stdout)
    assert "0.412111" in run("tbci query mine.theory").stdout


def test_version(run):
    assert version("tbci") in run("tbci --version").stdout


def test_a_real_process_reads_a_pipe():
    command = [sys.executable, "-m", "tbci", "query", "coin.theory", "--data", "-"]
    done = subprocess.run(command, input="Heads\n1\n1\n", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "0.75" in done.stdout
