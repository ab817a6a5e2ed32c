"""The grammar, and theory files as people type and save them."""

import pytest
from asking import BLOCKS, COIN, answers, failure, near, values
from lark import Lark

import tbci
from tbci import resources

SOURCE = """predicate Très   # a comment
form Très ~ noisy_or {
  background: 0.25
}
query P(Très)
"""


def test_the_grammar_has_no_conflicts():
    grammar = Lark(resources.GRAMMAR.read_text(encoding="utf-8"), parser="lalr", strict=True)
    assert grammar.parse("type Block\n").data == "start"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SOURCE,
        SOURCE.replace("\n", "\r\n"),
        SOURCE.replace("\n", "\r"),
        SOURCE.replace(" ", "\t"),
        SOURCE.replace(" ", "\u00a0"),
        SOURCE.replace("è", "e\u0300"),
        SOURCE.rstrip(),
    ],
    ids=["bom", "crlf", "cr", "tabs", "no-break spaces", "combining accents", "no last newline"],
)
def test_a_file_means_the_same_however_it_was_saved(text, write):
    assert float(tbci.load(write("t.theory", text)).query()) == near(0.25)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_are_counted_with_any_ending(ending):
    assert failure(ending.join(["# one", "", "\tquery nothing"])).startswith("<text>:3:8:")


@pytest.mark.parametrize(
    ("character", "name"), [("“", "quotation mark"), ("→", "arrow"), ("\u200b", "zero width space")]
)
def test_a_pasted_character_is_named(character, name):
    assert name in failure(f"query {character}")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + 2 * 3", 7),
        ("8 - 2 - 1", 5),
        ("8 / 2 / 2", 2),
        ("-2 ^ 2", -4),
        ("2 ^ 3 ^ 2", 512),
        ("2 ^ -1", 0.5),
        ("1e-2 + .5", 0.51),
        ("true + true", 2),
        ("not 1 > 2", 1),
        ("not false and false", 0),
        ("true or true and false", 1),
        ("if false or true then 1 else 2 + 3", 1),
        ("(1 != 2) + (2 <= 2) + (2 >= 3) + (2 < 2)", 2),
        ("abs(-2) + sqrt(9) + log(exp(4))", 9),
        ("logistic(log(3))", 0.75),
        ("min(3, 1, 2) + max(4, 5)", 6),
        ("distance([0, 0], [3, 4])", 5),
        ("sum(N for N in 1..4) + product(N for N in 1..4)", 34),
        ("count(N > 1 for N in 1..4 where N != 3)", 2),
        ("any(N > 3 for N in 1..4) - all(N > 3 for N in 1..4)", 1),
    ],
)
def test_expressions(expression, value):
    assert values("", expression) == near([value])


def test_a_line_goes_on_while_a_bracket_is_open():
    assert values("query max(1,  # why\n  2)\nquery 3") == [2, 3]


@pytest.mark.parametrize("name", ["P", "E", "count", "on", "type", "Größe", "原因"])
def test_keywords_and_any_letters_make_names(name):
    text = f"predicate {name}\nform {name} ~ bernoulli(0.3)"
    assert values(text, f"P({name})") == near([0.3])


def test_other_names_go_in_quotes():
    (answer,) = answers('use blicket\nentities Block: "red #1"', "P(B is Blicket) for B in Block")
    assert (answer.query, answer.bindings) == ('P("red #1" is Blicket)', {"B": "red #1"})


def test_statements_come_in_any_order():
    lines = [*COIN.splitlines(), "observe Heads", "query P(Heads)"]
    assert values("\n".join(reversed(lines))) == near([2 / 3])


def test_a_capital_is_a_variable_in_a_rule_unless_it_is_quoted():
    text = BLOCKS + 'entities Block: Big\nrule Contact("Big", D) -> Active(D)'
    assert values(text, "P(Contact(B, d) -> Active(d)) for B in Block") == near([1 / 3, 1 / 3, 1])
