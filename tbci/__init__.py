"""Theory-based causal induction: from a readable theory to answers about causes."""

from tbci.diagnostics import Diagnostic, TheoryError
from tbci.results import Answers, Space
from tbci.study.answers import Answer, Graph
from tbci.theory import Theory, compile, load, theories

__all__ = [
    "Answer",
    "Answers",
    "Diagnostic",
    "Graph",
    "Space",
    "Theory",
    "TheoryError",
    "compile",
    "load",
    "theories",
]
