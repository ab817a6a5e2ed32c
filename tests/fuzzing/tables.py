"""Tables with odd cells and headers, saved in each format and then damaged."""

import csv
import io

from spreadsheets import FIRST_SHEET, with_part_changed, workbook

from .damage import NUMBERS, damaged, with_bytes_changed

_THEORY = """type T
given predicate G
predicate A, B(T)
predicate L: low | high
predicate V: 0.5 | 2
predicate N: count
predicate R: real
predicate W: time(0.5)
predicate X: point
param p = 0.5
rule G -> A with probability p
form A ~ generic; form B(I) ~ generic; form L ~ generic; form V ~ generic
form N ~ poisson(2); form R ~ normal(0, 1); form W ~ exponential(1)
form X ~ normal([0, 0], [[1, 0], [0, 1]])
column "x", "y" = X; column "b_{I}" = B(I); column "set_A" = do(A)
"""
CELLS = {
    **{header: ["0", "1"] for header in ("G", "A", "B(a)", "b_c", "set_A", "result")},
    **{header: ["0", "1", "2"] for header in ("N", "R", "W", "x", "y", "count")},
    "L": ["low", "high", "do(low)"],
    "V": ["0.5", "2"],
    "do": ["", "A", "L N", "2"],
    "site": ["n", "s"],
    "rate": ["0.3"],
}
ODD = [*NUMBERS, "", "NA", "do()", "do(NA)", "inf", "never", "1,250", "1e15", "B()", "B(a,b)"]
ODD += ['"', "a\nb", "b_", "b_ ", "B(", "B(1+1)", "=1", "٣", "\0", "count", "do", "{x}", "9" * 400]
_READINGS = [
    *['data "t"'] * 4,
    *['data "t" by "site"', 'data "t" by row', 'data "t" per "site"', 'data "t" as one trial'],
    'data "t" where cell("N") > 0 or cell("site") = "n"',
    'data "t" by "site" per "N"; set p = cell("rate")',
    'data "t" by row; observe cell("N") times cell("A"), L = cell("L")',
    'data "t" per "N"; column "result" = B(cell("site"))',
    'data "t"; query P(A) after trial I for I in 1..2 rated cell("R", I)',
    'data "t" by "site"; query P(A[G]) on trial 1 rated cell("rate")',
]


def _rows(rng):
    headers = [header for header in CELLS if rng.random() < 0.97]
    rng.shuffle(headers)
    rows = [headers, *[[rng.choice(CELLS[h]) for h in headers] for _ in range(rng.randint(1, 4))]]
    for _ in range(rng.randrange(2) + (rng.random() < 0.2)):
        row = rng.choice(rows)
        row[rng.randrange(len(row))] = rng.choice(ODD)
    return [[rng.choice(ODD)]] * (rng.random() < 0.1) + rows


def _as_text(rng, rows):
    delimiter, ending = rng.choice(",,;\t| "), rng.choice(["\n", "\r\n", "\r"])
    csv.writer(file := io.StringIO(), delimiter=delimiter, lineterminator=ending).writerows(rows)
    text = file.getvalue()
    for _ in range(rng.choice([0, 0, 0, 0, 1, 3])):
        text = damaged(rng, text, ODD)
    return text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"]), "replace")


def _as_workbook(rng, rows):
    cells = [[int(c) if c in ("0", "1", "2") else c for c in row] for row in rows]
    part = rng.choice([FIRST_SHEET, FIRST_SHEET, "xl/workbook.xml", "xl/sharedStrings.xml"])
    odd = ["XFD1048576", "A0", "e", "b", "d", "99999"]
    return with_part_changed(workbook({"S": cells}), part, lambda text: damaged(rng, text, odd))


def _as_parquet(rng, rows):
    import pyarrow.parquet

    columns = {header: cells for header, *cells in zip(*rows, strict=False)}
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


def damaged_table(rng):
    (save,) = rng.choices([_as_text, _as_workbook, _as_parquet], [8, 1, 1])
    raw = save(rng, _rows(rng))
    if rng.random() < (0.1 if save is _as_text else 0.5):
        raw = with_bytes_changed(rng, raw)
    return files(rng.choice(_READINGS), raw)


def files(reading, table):
    return {"t.theory": f"{_THEORY}{reading}\nquery P(A | G)\nquery log_evidence()", "t": table}
