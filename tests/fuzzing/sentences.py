"""Hypothesis strategies that draw from grammars, with terminals that a working file declares."""

import csv
import io
from functools import partial
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.extra.lark import from_lark
from lark import Lark

from tbci import resources

from . import networks, tables
from .damage import NUMBERS
from .theories import ONTOLOGY

UNHURRIED = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
"""Nothing depends on the speed of the machine, or on earlier runs."""

_NAMES = """true never trials count real point time P mean sd quantile support produced chi_square
log_evidence do cell any sum min log distance bernoulli choice normal uniform truncated crp generic
table noisy_or mixture first_arrival background"""
_LEVELS = "expression disjunction conjunction negation comparison sum product unary power primary"
_OPERANDS = ["AMOUNT", "CLAIM", "ATOM", "SPECIAL"]


def _sentences(text, words, rule):
    """Those of one rule of a grammar. `words` lists the spellings of its open terminals."""
    grammar = Lark(text, start=rule)
    used = {symbol.name for each in grammar.rules for symbol in each.expansion}
    spellings = {each.name: [each.pattern.value] for each in grammar.terminals} | words
    explicit = {
        # Without the space, neighbouring words would run together.
        name: st.sampled_from([f"{word} " for word in spellings[name]])
        for name in spellings.keys() & (used | set(grammar.ignore_tokens))
    }
    return from_lark(grammar, explicit=explicit)


def _theory_drawer(names, strings, **operands):
    # Each level may also stop at an operand. Otherwise most expressions would never end.
    stops = [f"%extend {level}: {' | '.join(_OPERANDS)}" for level in _LEVELS.split()]
    grammar = resources.GRAMMAR.read_text(encoding="utf-8")
    words = {name: listed.split(" ; ") for name, listed in operands.items()} | {
        "NAME": [*names.split() * 3, *_NAMES.split()],
        "NUMBER": [number for number in NUMBERS if number[0] != "-"],
        "STRING": [f'"{string}"' for string in strings],
        "NEWLINE": ["\n", ";"],
        "SPACE": [""],
    }
    return partial(
        _sentences, "\n".join([grammar, f"%declare {' '.join(_OPERANDS)}", *stops]), words
    )


def theories():
    draw = _theory_drawer(
        "T S U H G A B L X Y Z a b w k low high",
        ["", "a", "A", "t.csv", "{X}", "\0", "t.theory"],
        AMOUNT="w ; 0 ; 0.5 ; 2 ; k(a) ; count(H) ; 1e300",
        CLAIM="(a is S) ; (G(a) -> B(a)) ; (w > 0.5) ; (k(b) = 1) ; true",
        ATOM="A ; B(a) ; G(b) ; (L = low) ; B(X)",
        SPECIAL="P(A) ; P(B(a) | do(A)) ; mean(w) ; log_evidence() ; beta(1, 2) ; trials",
    )
    asked = st.builds(
        "query {}({}{})".format,
        st.sampled_from(["P", "mean", "sd", "support"]),
        expression := draw("expression"),
        st.just("") | expression.map("| {}".format),
    )
    statements = st.lists(draw("statement") | draw("query") | asked, min_size=1, max_size=2)
    table = "A,G(a),G(b)\n1,0,1\n"
    return statements.map(lambda lines: {"t.theory": ONTOLOGY + "\n".join(lines), "t.csv": table})


@st.composite
def _table_files(draw, header, statements):
    cells = tables.CELLS | {draw(header): ["0", "1", *tables.ODD]}
    row = st.tuples(*map(st.sampled_from, cells.values()))
    csv.writer(file := io.StringIO()).writerows([cells, *draw(st.lists(row, max_size=3))])
    return tables.files(draw(statements), file.getvalue())


def tables_and_readings():
    """The grammar gives one header, and the `data` and `column` statements."""
    draw = _theory_drawer(
        "T G A B L V N R W X I a p low",
        ["site", "result", "rate", "N", "x", "b_{I}", "{I}", ""],
        AMOUNT='cell("N") ; cell("rate") ; cell("R", 1) ; 0 ; 1',
        CLAIM='(cell("site") = "n") ; (cell("N") > 0) ; cell("A") ; true',
        ATOM='A ; B(I) ; B(cell("site")) ; X ; L ; G',
        SPECIAL='do ; count ; do(A) ; do(B(I)) ; do(X) ; cell("L")',
    )
    clauses = [st.just("") | draw(rule) for rule in ("where", "grouping", "merging")]
    statements = st.builds('data "t" {}{}{}\n{}'.format, *clauses, st.just("") | draw("column"))
    return _table_files(draw("call") | draw("expression"), statements)


_HALF_A_NETWORK = """variable A { type discrete [2] { yes, no }; }
variable B { type discrete [2] { yes, no }; }
probability (A) { table 0.3, 0.7; }
"""


def network_files():
    draw = partial(
        _sentences,
        Path(__file__).with_name("bif.lark").read_text(encoding="utf-8"),
        {
            "NAME": ["B", "A", "C", '"a b"', "a_b", "not", "table", "2"],
            "SIZE": ["2", "1", "3", "0", "999999999"],
            "STATE": ["yes", "no", "yes", "no", "true", '""', ">=1", "default"],
            "CHANCES": [*["0.5, 0.5", "1 0", "0.333 0.666"] * 5, *NUMBERS, "nan"],
        },
    )
    last_table = draw("rows").map("probability (B | A) {}".format) | draw("probability")
    rest = st.builds("{}\n{}".format, last_table, st.just("") | draw("start"))
    return rest.map(lambda text: networks.files("n.bif", _HALF_A_NETWORK + text))
