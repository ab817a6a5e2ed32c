"""Every way that a random program can go.

A probability is a float, or an array with one axis for each continuous param's Gauss nodes.
"""

import numpy as np


class Unsuitable(Exception):
    """The case makes a poor test: it is too large, or the language leaves its answer open."""


def possible(probability):
    return probability.any() if isinstance(probability, np.ndarray) else probability > 0


class Run:
    """One sequence of choices, with its probability. `pick(n)` says which of n options to take."""

    def __init__(self, pick):
        self.pick = pick
        self.weight = 1.0

    def choose(self, options):
        options = [(value, chance) for value, chance in options if possible(chance)]
        value, chance = options[self.pick(len(options))]
        self.weight = self.weight * chance
        return value

    def toss(self, chance):
        return self.choose([(False, 1 - chance), (True, chance)])


def every_run(program):
    """Yield (probability, result) for each way that `program(run)` can make its choices."""
    scripts = [[]]

    def pick(count):
        # Past the end of the script, take the first option and leave the others for later runs.
        if len(taken) < len(script):
            taken.append(script[len(taken)])
        else:
            scripts.extend([*taken, other] for other in range(1, count))
            taken.append(0)
        return taken[-1]

    while scripts:
        script, taken, run = scripts.pop(), [], Run(pick)
        result = program(run)
        yield run.weight, result
