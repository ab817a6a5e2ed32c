"""One table, saved in every way that people save tables, gives one answer."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas
import polars
import pyarrow
import pytest
from asking import COIN, PAIR, near
from hypothesis import given, settings
from hypothesis import strategies as st
from spreadsheets import workbook

import tbci

THEORY = tbci.compile(
    """
    given predicate Dose: 0.1 | 1.5
    predicate Well
    predicate Mood: sad | "très gai"
    rule Dose -> Well
    form Well ~ generic
    form Mood ~ generic
    query P(Well | Dose = 0.1)
    query P(Well | Dose = 1.5)
    query P(Mood = sad)
    query trials
    """
)
COLUMNS = {
    "Dose": [0.1, 0.1, 1.5, 1.5],
    "Well": [True, False, None, True],
    "Mood": ["sad", None, "très gai", "très gai"],
    "count": [3, 1, 2, 5],
}
ROWS = [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]
CLEAN = "Dose,Well,Mood,count\n0.1,1,sad,3\n0.1,0,,1\n1.5,,très gai,2\n1.5,1,très gai,5\n"
EXPECTED = [4 / 6, 6 / 7, 4 / 12, 11]


def read(data):
    return [answer.value for answer in THEORY.observe(data).query()]


def each_cell(change, separator=","):
    return "\n".join(separator.join(map(change, row.split(","))) for row in CLEAN.splitlines())


def refusal(data):
    with pytest.raises(tbci.TheoryError) as raised:
        read(data)
    return str(raised.value)


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": each_cell(lambda cell: f'"{cell}"', "   "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each_cell(lambda cell: f'"{cell}"'.replace(".", ",")),
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "combining accents": CLEAN.replace("è", "e\u0300"),
    "padded": each_cell(lambda cell: f"  {cell} "),
    "padded quotes": each_cell(lambda cell: f' "{cell}"'),
    "full-width digits": CLEAN.translate(str.maketrans("01235.", "０１２３５．")),
    "upper case": CLEAN.upper(),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n , ,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "title": "A pilot study\n\n" + CLEAN,
    "title that names an atom": "Dose, by week\nMood\n" + CLEAN,
    "title padded by a spreadsheet": "Dose,,,\n,,,\n" + CLEAN,
    "pandas' index": pandas.DataFrame(COLUMNS).to_csv(),
    "remarks over lines": CLEAN.replace("\n", ',"so, ""well""\nthen"\n'),
    "inches": CLEAN.replace("\n", ',5" tall\n'),
    "xlsx": workbook({"Trials": ROWS}),
    "xlsx with a title": workbook({"Trials": [["Pilot"], [], *[[None, *row] for row in ROWS]]}),
    "xlsx with a cover": workbook({"About": [["Dose", "in mg"]], "Empty": [], "Trials": ROWS}),
    "parquet": pandas.DataFrame(COLUMNS).to_parquet(),
}


@pytest.mark.parametrize("form", SAVED)
def test_files(form, write):
    assert read(write("table.dat", SAVED[form])) == near(EXPECTED)


@pytest.mark.parametrize("form", ["clean", "utf-16", "xlsx", "parquet"])
def test_standard_input(form, run, write):
    write("t.theory", "predicate Well; form Well ~ generic; query trials")
    result = run("tbci query t.theory --data - --format csv", SAVED[form])
    assert result.stdout.splitlines()[1].startswith(",trials,11")


FRAMES = {
    "dict": lambda: COLUMNS,
    "dict of arrays": lambda: {header: np.array(cells) for header, cells in COLUMNS.items()},
    "pandas": lambda: pandas.DataFrame(COLUMNS),
    "pandas from csv": lambda: pandas.read_csv(io.StringIO(CLEAN)),
    "pandas nullable": lambda: pandas.DataFrame(COLUMNS).convert_dtypes(),
    "pandas categories": lambda: pandas.DataFrame(COLUMNS).astype("category"),
    "pandas float32": lambda: pandas.DataFrame(COLUMNS).astype({"Dose": "float32"}),
    "polars": lambda: polars.DataFrame(COLUMNS),
    "polars lazy": lambda: polars.LazyFrame(COLUMNS),
    "polars with a list column": lambda: polars.DataFrame(COLUMNS | {"tags": [[1]] * 4}),
    "arrow": lambda: pyarrow.table(COLUMNS),
    "open text": lambda: io.StringIO(CLEAN),
    "open bytes": lambda: io.BytesIO(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FRAMES)
def test_frames_and_open_files(form):
    assert read(FRAMES[form]()) == near(EXPECTED)


def test_changing_a_frame_doesnt_change_a_theory():
    frame = pandas.DataFrame({"Heads": [1, 1]})
    theory = tbci.compile(COIN).observe(frame)
    frame.loc[0, "Heads"] = 0
    assert float(theory.query("P(Heads)")) == near(3 / 4)


@pytest.mark.parametrize(
    "pair", ["1 0", "1.0 0.0", "TRUE FALSE", "T F", "yes no", "Y N", "+ -", "present absent"]
)
def test_spellings_of_true_and_false(pair):
    true, false = pair.split()
    theory = tbci.compile(COIN).observe(io.StringIO(f"Heads\n{true}\n{true}\n{false}\n"))
    assert float(theory.query("P(Heads)")) == near(3 / 5)


@pytest.mark.parametrize("blank", ["", " ", "NA", "n/a", "#N/A", "NaN", "null", "None", ".", "?"])
def test_spellings_of_unobserved_are_counted_in_a_note(blank):
    theory = tbci.compile(PAIR).observe(io.StringIO(f"A,B\n1,{blank}\n1,1\n"))
    found = theory.query("P(A)", "P(B | do(A))")
    assert [answer.value for answer in found] == near([3 / 4, 2 / 3])
    assert "1 cell is empty or NA" in found.diagnostics[0].message


def test_a_declared_value_wins_over_a_spelling_of_unobserved():
    theory = tbci.compile("predicate Pain: none | some; form Pain ~ generic")
    assert float(theory.observe({"Pain": ["None"]}).query("P(Pain = none)")) == near(2 / 3)


def sites(suffix):
    """XlsxWriter wrote the .xlsx file, and LibreOffice saved it as the others.

    site             Heads  Broken
    north (merged)   1      =1/0
                     1      =NA()
    south            0      1
    """
    return Path(__file__).with_name("workbooks") / f"sites.{suffix}"


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_cell_merged_down_a_sheet_belongs_to_each_row(suffix):
    found = tbci.compile(COIN).observe(sites(suffix), by="site").query("P(Heads)")
    assert {a.condition: a.value for a in found} == near({"north": 3 / 4, "south": 1 / 3})


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_workbooks_error_is_refused_only_where_it_is_read(suffix):
    theory = tbci.compile(COIN).observe(sites(suffix))
    assert float(theory.query("P(Heads)")) == near(3 / 5)
    with pytest.raises(tbci.TheoryError, match="`#DIV/0!` in column `Broken` of row 2"):
        theory.add("predicate Broken; form Broken ~ generic").query()


def test_a_row_of_totals_is_no_trial():
    theory = tbci.compile("predicate N: count; form N ~ poisson(1)")
    text = "day,N\nMon,1\nTue,2\nTotal,3\n"
    for raw in text.encode(), workbook({"S": list(csv.reader(io.StringIO(text)))}):
        with pytest.raises(tbci.TheoryError, match="marks a row of totals"):
            theory.observe(io.BytesIO(raw)).query()
    kept = theory.observe(io.StringIO(text), where='cell("day") != "Total"')
    assert float(kept.query("trials")) == 2


def test_a_header_with_full_width_brackets():
    theory = tbci.compile("type T; predicate On(T); form On(X) ~ generic")
    assert float(theory.observe({"On（a）": [1]}).query("P(On(a))")) == near(2 / 3)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN + "0.1,1\n", "t.csv:6:1: error: this row has 2 cells"),
        (CLEAN + "0.1,1,sad,1,1\n", "t.csv:6:1: error: this row has 5 cells"),
        (CLEAN + "\n0.1,1,sda,1\n", "t.csv:7:7: error: `sda` in column `Mood`"),
        (CLEAN + "Total,,,11\n", "t.csv:6:1: error: `Total` in column `Dose`"),
        (CLEAN + '0.1,1,sad,"1,250"\n', "could be in the thousands"),
        (SAVED["remarks over lines"] + "0.1,2,sad,1,\n", "t.csv:11:5: error: `2`"),
        (CLEAN + '0.1,1,"sad,1\n' + "0.1,1,sad,1\n" * 20_000, 't.csv:6:1: error: this `"`'),
        (CLEAN.replace("Well", "Welll"), "t.csv:1:6: error: column `Welll`"),
        (workbook({"Trials": [["Pilot"], *ROWS, [0.1, 7, "sad", 1]]}), "of row 7 of t.csv"),
        (workbook({"Trials": []}), "it is empty"),
        (SAVED["xlsx"][:500], "it is damaged"),
        (b"PAR1 cut short PAR1", "its Parquet is damaged"),
        (bytes(range(256)), "it isn't text"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_file_gets_its_place(content, words, write):
    assert words in refusal(write("t.csv", content))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (COLUMNS | {"Well": [1, 0, 2, 1]}, "`2` in column `Well` of row 3 of the data frame"),
        (COLUMNS | {"Well": [1]}, "aren't all one length"),
        ({"Well": 1}, "has to be a list"),
        (pandas.DataFrame([[1, 0]], columns=["Well", "Well"]), "have one name"),
        (42, "of type int"),
    ],
)
def test_a_bad_frame(data, words):
    assert words in refusal(data)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text('ab ,;"\n\té', min_size=1, max_size=12).filter(str.strip), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_cells_come_back_as_the_csv_module_wrote_them(names, delimiter, quoting):
    writer = csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting)
    writer.writerows([("site", "Heads"), *[(name, 1) for name in names]])
    found = tbci.compile(COIN).observe(io.StringIO(file.getvalue()), by="site").query("trials")
    stripped = [name.strip() for name in names]
    assert {a.condition: a.value for a in found} == {n: stripped.count(n) for n in stripped}


def test_a_million_rows(write):
    table = write("t.csv", "A,B\n" + "1,1\n1,1\n1,0\n0,0\n" * 250_000)
    found = tbci.compile(PAIR).observe(table).query("trials", "P(B | do(A))")
    assert [answer.value for answer in found] == near([10**6, 500_001 / 750_002])


@pytest.mark.parametrize(("test", "kept"), [(">= 1", 2), ("> 1", 1), ("<= 1", 1), ("!= 1", 2)])
def test_an_empty_cell_is_neither_above_a_number_nor_below_it(test, kept):
    frame = {"Heads": [1, 1, 1], "age": [1, None, 2]}
    theory = tbci.compile(COIN).observe(frame, where=f'cell("age") {test}')
    assert float(theory.query("trials")) == kept


def test_minus_one_isnt_an_empty_cell_among_many_rows():
    text = "param m ~ normal(0, 1); predicate X, Y: real; form X ~ normal(m, 1)"
    text += "; form Y ~ normal(0, 99)"
    frame = {"X": [-1, None, 2] * 200, "Y": [n // 3 for n in range(600)]}
    assert float(tbci.compile(text).observe(frame).query("mean(m)")) == near(200 / 401)


def test_a_row_that_where_drops_only_for_its_case_earns_a_warning():
    frame = {"Heads": [1, 1], "site": ["north", "North"]}
    found = tbci.compile(COIN).observe(frame, where='cell("site") = "north"').query("trials")
    assert "is very like `north`" in str(found.diagnostics[0])


@pytest.mark.parametrize("name", ["−1", "Zürich", "é", "30 ℃", "№", "Łódź", "“a”"])
def test_valid_utf8_is_never_taken_for_another_encoding(name):
    raw = f"site,Heads\nnorth,1\nnorth,0\n{name},1\n".encode()
    found = tbci.compile(COIN).observe(io.BytesIO(raw), by="site").query("P(Heads)")
    assert [answer.condition for answer in found] == ["north", name]
