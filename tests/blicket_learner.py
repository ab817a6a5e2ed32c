"""The blicket theory by enumeration, in numpy alone, as a reference for the analyses."""

import itertools

import numpy as np


def hypotheses(blocks):
    return np.array(list(itertools.product([0, 1], repeat=blocks)))


def chance_of_active(on, epsilon):
    """Under each hypothesis, with some blocks on the detector."""
    return 1 - (1 - epsilon) * epsilon ** (hypotheses(len(on)) @ on)


def joint(trials, p, epsilon, blocks=2):
    """The probability of each hypothesis with the trials, each of which is (*on, active)."""
    weights = np.where(hypotheses(blocks), p, 1 - p).prod(1)
    for *on, active in trials:
        chance = chance_of_active(np.array(on), epsilon)
        weights = weights * (chance if active else 1 - chance)
    return weights


def beliefs(trials, p, epsilon, blocks=2):
    weights = joint(trials, p, epsilon, blocks)
    return weights @ hypotheses(blocks) / weights.sum()


def observations(trials):
    def spelt(*on, active):
        contacts = [f"Contact({name}, d)" for name, is_on in zip("abc", on, strict=False) if is_on]
        return ", ".join([*contacts, "Active(d)" if active else "not Active(d)"])

    return "".join(f"observe {spelt(*on, active=active)}\n" for *on, active in trials)


CURVES = """
use blicket
entities Block: a, b
entities Detector: d
query P(a is Blicket) after trial T for T in 1..trials rated cell("rate_a", T)
query P(b is Blicket) after trial T for T in 1..trials rated cell("rate_b", T)
"""


def participants(truths, length, noise, seed, link=lambda x: x):
    """Columns of trial-by-trial ratings, from people who each have their own p and epsilon."""
    random, rows = np.random.default_rng(seed), []
    for person, (p, epsilon) in enumerate(truths):
        opening = [(1, 1, 1), (1, 0, 1), (0, 1, 0)]
        trials = opening + random.integers(0, 2, (length - 3, 3)).tolist()
        for seen, trial in enumerate(trials, 1):
            ratings = link(beliefs(trials[:seen], p, epsilon)) + random.normal(0, noise, 2)
            rows.append((f"s{person}", *trial, *ratings.tolist()))
    headers = "participant", "a", "b", "Active", "rate_a", "rate_b"
    return dict(zip(headers, map(list, zip(*rows, strict=True)), strict=True))
