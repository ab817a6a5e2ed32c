"""Random theories, and their answers by brute force. Only `trying` imports tbci.

Each piece of a theory has a `text` and a meaning, written side by side.

    runs      every way that a random program can go
    terms     expressions
    prior     declarations, rules and the hypotheses that they draw
    forms     how an atom depends on its causes
    trials    one trial's noise, and the worlds that share it
    amounts   counts and times
    densities points and reals
    urn       the probability of draws from `generic` tables
    queries   the posterior, and what can be asked of it
    case      a whole theory with its data and queries
    random_*  the generator

`wildcards` and `best_fit` add `P(*)` and `estimate mle`. `simulation` and `plane` estimate what
can't be listed. `disguises` and `tables` write a case in other ways, and `dials` varies its
numbers.
"""

from .random_cases import FAMILIES, random_case

__all__ = ["FAMILIES", "random_case"]
