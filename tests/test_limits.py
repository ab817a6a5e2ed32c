"""Oversized and pathological input is refused, or just works, within a gigabyte."""

import gzip
import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow.parquet
import pytest
from asking import COIN, near
from spreadsheets import FIRST_SHEET, with_part_changed, workbook

import tbci
from tbci import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is RLIMIT_AS")

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
import tbci
for path in sys.stdin:
    try:
        print(json.dumps(tbci.load(path.strip()).query()[0].value), flush=True)
    except tbci.TheoryError as error:
        print(json.dumps(str(error)), flush=True)
"""
SIX_TYPES = "".join(f"type T{n}; entities T{n}: x1..x1000\n" for n in range(6))


def lines(template, count):
    return "".join(template.format(this=n, next=n + 1) + "\n" for n in range(count))


def table(content, more=""):
    return {"t.theory": f'{COIN}data "t"\nquery P(Heads)\n{more}', "t": content}


def network(content, name="n.bif"):
    return {"t.theory": f'use "{name}"', name: content}


def many_parents(parents, children=1):
    states, causes = (
        "{{ type discrete [2] {{ a, b }}; }}",
        ", ".join(f"v{n}" for n in range(parents)),
    )
    return network(
        lines(f"variable v{{this}} {states} probability (v{{this}}) {{{{ table 1, 0; }}}}", parents)
        + lines(f"variable c{{this}} {states}", children)
        + lines(f"probability (c{{this}} | {causes}) {{{{ default 1, 0; }}}}", children)
    )


def one_far_cell():
    def moved(sheet):
        return sheet.replace('r="A1"', 'r="XFD1048576"').replace('r="1"', 'r="1048576"')

    return with_part_changed(workbook({"S": [["Heads"]]}), FIRST_SHEET, moved)


def empty_parquet(rows):
    columns = pyarrow.table({f"c{n}": pyarrow.nulls(rows) for n in range(1000)})
    pyarrow.parquet.write_table(columns, file := io.BytesIO())
    return file.getvalue()


CASES = {
    "a range of entities": ("type X; entities X: x1..x999999999999", "100,000 entities"),
    "many ranges": (lines("type X{this}; entities X{this}: x1..x99999", 3000), "entities in all"),
    "long names in a range": (f"type X; entities X: {'x' * 10**5}1..99999", "1,000 characters"),
    "a tower": ("query 10^10^10", float("inf")),
    "a tower of trials": (COIN + "observe 10^10^10 times Heads", "but is inf"),
    "atoms over six types": (SIX_TYPES + "given predicate A(T0, T1, T2, T3, T4, T5)", "bindings"),
    "many large predicates": (SIX_TYPES + lines("given predicate A{this}(T0, T1)", 3), "bindings"),
    "a rule over six types": (
        SIX_TYPES
        + lines("param q{this}(T{this}) = 1", 6)
        + """predicate A(T0), B(T1); form A(X) ~ generic; form B(X) ~ generic
          rule A(X) -> B(Y) where q2(Z) + q3(U) + q4(V) + q5(W) > 0""",
        "2,000,000 bindings",
    ),
    "a long loop": ("query N for N in 1..1e15", "2,000,000 bindings"),
    "two loops": ("query sum(1 for N in 1..1e6, M in 1..1e6)", "2,000,000 bindings"),
    "a triangle of loops": ("query sum(1 for N in 1..1e5, M in 1..N)", "2,000,000 bindings"),
    "a count in a loop": ("type X; entities X: x1..x20000; query sum(count(X) for Y in X)", 4e8),
    "brackets": ("query " + "(" * 10**4 + "1" + ")" * 10**4, "more than 60 deep"),
    "not": ("query " + "not " * 10**4 + "true", "more than 200 deep"),
    "not, at the limit": ("query " + "not " * 198 + "true", 1),
    "minus": ("query 1" + " - 1" * 10**4, "more than 200 deep"),
    "plus": ("query 1" + " + 1" * 30_000, 30_001),
    "if": ("query " + "if false then 0 else " * 1000 + "1", "more than 200 deep"),
    "if, between forms": ("form A ~ " + "if p then f else " * 1000 + "f", "more than 200 deep"),
    "worlds": (COIN + "query P(Heads" + "[Heads]" * 1000 + ")", "more than 200 deep"),
    "is, inside is": ("query " + "(" * 50 + "true" + " is true)" * 50, 1),
    "distance, inside distance": ("query " + "distance(" * 50 + "70" + ", 1)" * 50, 20),
    "params that double": (
        "param p0 = 1; query p50\n" + lines("param p{next} = p{this} + p{this}", 50),
        2**50,
    ),
    "lists that double": (
        "param p0 = 1; query p50 = p50\n" + lines("param p{next} = [p{this}, p{this}]", 50),
        "but a number is needed",
    ),
    "subtypes of subtypes": (lines("type T{this} = T{next}(0.5) | U{this}", 2000), "long a chain"),
    "an unclosed quote": ('query "' + "a" * 10**7, "never closed"),
    "many quotes": ('query "' + '\\"' * 10**5, "never closed"),
    "files that use each other": (
        {"t.theory": 'use "u"; query p', "u": 'use "t.theory"; param p = 7'},
        7,
    ),
    "a chain of files": (
        {"t.theory": 'use "0"'} | {str(n): f'use "{n + 1}"; use "{n + 1}"' for n in range(70)},
        "more than 60 deep",
    ),
    "a theory with no end": ('use "/dev/zero"', "larger than the limit"),
    "a table with no end": (COIN + 'data "/dev/zero"', "more memory"),
    "a wide table": (table("Heads" + ",x" * 50_000 + "\n1" + ",1" * 50_000), 2 / 3),
    "empty columns": (table("Heads" + "," * 300_000 + "\n1" + "," * 300_000), 2 / 3),
    "a long cell": (table("Heads\n" + "1" * 100_000 + "x"), "isn't false or true"),
    "brackets in a cell": (table("Heads,do\n1," + "(" * 100_000), "isn't a list"),
    "a pattern that fits in many ways": (
        table(
            f"Heads,{'a' * 60}\n1,1", f'column "{"a".join(f"{{v{n}}}" for n in range(20))}b" = do'
        ),
        2 / 3,
    ),
    "a far cell in a workbook": (table(one_far_cell()), "100,000,000 cells"),
    "a variable of a billion states": (
        network("variable a { type discrete [ 999999999 ] { x, y }; }"),
        "and lists 2",
    ),
    "a default row for 25 parents": (many_parents(25), "10,000,000 probabilities"),
    "many default rows": (many_parents(20, 200), "10,000,000 probabilities"),
    "unclosed comments": (network("/* " * 300_000), "a block starts with"),
    "unclosed properties": (network("property x " * 100_000), "a block starts with"),
    "a compressed network": (
        network(gzip.compress(b" " * 10**6) * 2000, "n.bif.gz"),
        "larger than the limit",
    ),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    paths = []
    for files, _ in CASES.values():
        paths.append((folder := tmp_path_factory.mktemp("case")) / "t.theory")
        for name, content in (files if isinstance(files, dict) else {"t.theory": files}).items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED],
        input="\n".join(map(str, paths)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread sets memory aside
        stdout=subprocess.PIPE,
        text=True,
        timeout=300,
    )
    return dict(zip(CASES, map(json.loads, done.stdout.splitlines()), strict=False))


@pytest.mark.parametrize("case", CASES)
def test_within_a_gigabyte(case, outcomes):
    expected = CASES[case][1]
    if isinstance(expected, str):
        assert expected in outcomes[case]
        assert len(outcomes[case]) < 10_000
    else:
        assert outcomes[case] == near(expected)


def test_a_workbook_is_measured_unpacked(monkeypatch):
    book = io.BytesIO(workbook({"S": [["Heads"], [1]]}))
    with zipfile.ZipFile(book, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 10**6)
    monkeypatch.setattr(limits, "TABLE_BYTES", 10**5)
    with pytest.raises(tbci.TheoryError, match="larger than the limit of 100,000 bytes"):
        tbci.compile(COIN).observe(io.BytesIO(book.getvalue())).query()


def test_cells_that_ods_repeats_are_counted_before_they_are_made():
    row = (
        '<table:table-row table:number-rows-repeated="1000000"><table:table-cell '
        'table:number-columns-repeated="90" office:value-type="float" office:value="1"/>'
        "</table:table-row></table:table>"
    )
    small = (Path(__file__).with_name("workbooks") / "sites.ods").read_bytes()
    book = with_part_changed(small, "content.xml", lambda x: x.replace("</table:table>", row))
    with pytest.raises(tbci.TheoryError, match="larger than the limit"):
        tbci.compile(COIN).observe(io.BytesIO(book)).query()


def test_parquet_is_measured_before_it_is_read(monkeypatch):
    monkeypatch.setattr(limits, "SHEET_CELLS", 9_999)
    with pytest.raises(tbci.TheoryError, match="more than 9,999 cells"):
        tbci.compile(COIN).observe(io.BytesIO(empty_parquet(10))).query()
