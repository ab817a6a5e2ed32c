"""Damaged and far-fetched input, from a seed. `python -m fuzzing`, in tests/, makes a long run.

sentences  what Hypothesis draws from the grammars
theories   far-fetched theories, and mutations of working ones
tables     delimited text and workbooks
networks   BIF files
verdict    what counts as a fault
"""

from . import sentences
from .networks import damaged_network
from .tables import damaged_table
from .theories import far_fetched_theory, mutated_theory
from .verdict import Fault, outcome

GENERATORS = {
    "far-fetched": far_fetched_theory,
    "mutations": mutated_theory,
    "tables": damaged_table,
    "networks": damaged_network,
}
"""Each takes a `random.Random`, and gives the contents of t.theory and of the files it reads."""

STRATEGIES = {
    "theory-grammar": sentences.theories,
    "table-grammar": sentences.tables_and_readings,
    "network-grammar": sentences.network_files,
}
"""Each makes a Hypothesis strategy for such files."""

__all__ = ["GENERATORS", "STRATEGIES", "Fault", "outcome"]
