"""The bundled theories with hidden causes or many graphs, against independently computed values."""

import pytest

import tbci

EXPECTED = {
    "stickball_children": """
        0.495321 0.169084 0.331085  0.01 0.942582 0.000397908  0.248147 0.248147 0.493239""",
    "stickball_adults": """
        0.11912 0.11912 0.713804 0.0479566  0.000118309 0.000118309 0.00945964 0.990304
        0.664151 0.00333521 0.00232759 0.330186  0.040475 0.040475 0.156187 0.762863""",
    "stickball_three": "0.234801 0.67842 0.234801  0.174412 0.12347",
}

THREE_NODES = "use network\nentities Node: a, b, c\n"
TWO_BLOCKS = """
use kinds
entities Block: a, b
set epsilon = 0
observe Touches(a, b), Lit(b)
observe Touches(b, a), Lit(a)
"""


@pytest.mark.parametrize("study", EXPECTED)
def test_study_gives_the_reference_values(study):
    values = [answer.value for answer in tbci.load(f"studies/{study}").query()]
    assert values == pytest.approx([float(word) for word in EXPECTED[study].split()], rel=1e-5)


def test_adults_carry_the_printed_ratings():
    percents = [100 * answer.rated for answer in tbci.load("studies/stickball_adults").query()]
    assert percents == pytest.approx([0, 1, 65, 34, 0, 0, 4, 96, 65, 6, 8, 21, 0, 4, 17, 79])


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        # 8 of the 25 acyclic graphs hold any one edge.
        (THREE_NODES, "P(On(a) -> On(b))", 8 / 25),
        # With one cause at most, the graphs are the 16 rooted forests, and 4 hold the edge.
        (
            THREE_NODES + "require all(count(On(A) -> On(B) for A in Node) <= 1 for B in Node)",
            "P(On(a) -> On(b))",
            4 / 16,
        ),
        # Both edges exist: E[eta^2] = 1/3 within one kind, E[eta]^2 = 1/4 between two.
        (TWO_BLOCKS, "P(kind(a) = kind(b))", (1 / 3) / (1 / 3 + 1 / 4)),
    ],
    ids=["network", "network with few causes", "kinds"],
)
def test_theory(text, query, expected):
    (answer,) = tbci.compile(text).query(query)
    assert answer.value == pytest.approx(expected, rel=1e-5)
