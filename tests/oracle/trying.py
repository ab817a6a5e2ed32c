"""Puts tbci's answers beside the oracle's. This is the only module here that imports tbci."""

import math
import random
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import tbci

from .dials import with_dials
from .disguises import Written, disguised
from .random_cases import random_case
from .random_laws import random_law
from .random_simulations import random_simulation


def agrees(answer, expected, tolerance):
    """An answer's error is 0 unless some part was too costly to be exact."""
    if answer.value is None or expected is None:
        return answer.value is expected
    return answer.value == expected or abs(answer.value - expected) <= tolerance + 5 * answer.error


class Enumerated:
    """A case that brute force has solved. Every second one is put to tbci in disguise."""

    def __init__(self, family, seed):
        rng = random.Random(seed)
        self.case = random_case(rng, family, effort=1 if seed % 50 < 2 else 0.25)
        self.is_disguised = seed % 2 or family == "tables"
        self.written = disguised(self.case, rng) if self.is_disguised else Written(self.case.text)

    def faults(self):
        with tempfile.TemporaryDirectory() as folder:
            for name, content in self.written.files.items():
                Path(folder, name).write_bytes(content.encode())
            theory = tbci.compile(self.written.text, folder=folder).set(*self.written.overrides)
            answers = theory.query()
        found = self.disagreements(answers, self.case.expected())
        if self.written.ratings not in (None, ratings := [answer.rated for answer in answers]):
            found.append(f"the ratings are {ratings}, and should be {self.written.ratings}")
        return found if self.is_disguised else found + self.nonzero(theory) + self.unlisted(theory)

    def disagreements(self, answers, expected):
        return [
            f"{answer.query} is {answer.value} {answer.notes}, and should be {value}"
            for answer, value in zip(answers, expected, strict=True)
            if not agrees(answer, value, self.case.tolerance * max(abs(value or 0), 1))
        ]

    def nonzero(self, theory):
        answers = theory.query(*self.case.zeros) if self.case.zeros else []
        return [f"{a.query} is {a.value}, and not 0" for a in answers if abs(a.value or 0) > 1e-9]

    def unlisted(self, theory):
        """What is wrong with a wildcard's answers, or missing from them."""
        if not self.case.wildcard:
            return []
        found, answers = [], theory.query(self.case.wildcard.text)
        names = [condition.name for condition in self.case.conditions] or [None]
        for name, expected in zip(names, self.case.wildcard_answers, strict=True):
            own = {a.query: a for a in answers if name in (None, a.condition)}
            found += self.disagreements(own.values(), [expected[label][0] for label in own])
            due = {label for label, (_, is_due) in expected.items() if is_due}
            found += [f"{label} isn't listed" for label in sorted(due - own.keys())]
        return found


class Simulated:
    """A case with no exact answer here. A gap is tried again with many more particles."""

    def __init__(self, family, seed):
        self.case = random_simulation(random.Random(seed), has_points=family == "maps")
        self.written = Written(self.case.text)

    def faults(self):
        answers = tbci.compile(self.case.text).query(tolerance=0.03)
        for particles in (20_000, 600_000):
            found = [
                f"{answer.query} is {answer.value} {answer.notes}, and not {value} ± {error}"
                for answer, (value, error) in zip(
                    answers, self.case.estimates(particles), strict=True
                )
                if not agrees(answer, value, 1e-6 + 5 * error)
            ]
            if not found:
                break
        return found


class Textbook:
    """One distribution, whose answers scipy knows."""

    def __init__(self, family, seed):
        self.case = random_law(random.Random(seed))
        self.written = Written(self.case.text)

    def faults(self):
        rows = zip(
            tbci.compile(self.case.text).query(), self.case.answers, self.case.scales, strict=True
        )
        return [
            f"{answer.query} is {answer.value} {answer.notes}, and should be {value}"
            for answer, value, scale in rows
            if not agrees(answer, value, 1e-6 * scale)
        ]


class Batched:
    """Conditions that differ in some numbers run as one batch, and answer as each does alone."""

    def __init__(self, family, seed):
        rng = random.Random(seed)
        while True:
            source = rng.choice([name for name in SHARES if name not in (family, "maps")])
            case = trial_of(source, 2 * rng.randrange(10**6)).case
            text, self.settings = with_dials(case.text, rng)
            if self.settings[0] and "condition" not in text:
                break
        self.solve = as_sweep if seed % 3 == 2 else as_rows
        if self.solve is as_sweep:
            self.settings = [self.settings[0] | {"dial0": row["dial0"]} for row in self.settings]
        self.written = Written(text, overrides=list(map(str, self.settings)))

    def faults(self):
        theory, rows, alone = tbci.compile(self.written.text), [], []
        for setting in self.settings:
            with suppress(tbci.TheoryError):  # a value may be out of its range
                alone += theory.set(**setting).query(tolerance=0.03)
                rows.append(setting)
        asked = Counter(answer.query for answer in alone)
        is_grid = len(asked) * len(rows) == len(alone) and len(set(asked.values())) == 1
        together = (self.solve if is_grid else as_rows)(theory, rows) if rows else []
        return [
            f"{own.query} is {own.value} {own.notes} alone, and {value} in a batch"
            for own, (value, error) in zip(alone, together, strict=True)
            if not agrees(own, value, 1e-7 * max(abs(value or 0), 1) + 5 * error)
        ]


def as_rows(theory, rows):
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    study = theory.observe(columns | {"n": list(range(len(rows)))}, by="n")
    answers = study.set(*[f'{name} = cell("{name}")' for name in columns]).query(tolerance=0.03)
    return [(answer.value, answer.error) for answer in answers]


def as_sweep(theory, rows):
    """A sweep has one axis for each param, so the settings may differ in only one."""
    name = next(iter(rows[0]))
    swept = tbci.sweep(theory.set(**rows[0]), {name: [row[name] for row in rows]}, tolerance=0.03)
    pairs = zip(swept.values.flat, swept.errors.flat, strict=True)
    return [(None, 0) if math.isnan(value) else (value, error) for value, error in pairs]


SHARES = {
    "core": 6,
    "cycles": 3,
    "hidden": 3,
    "acyclic": 1,
    "generic_worlds": 1,
    "amounts": 6,
    "timed_cycles": 2,
    "points": 4,
    "tables": 6,
    "mle": 1,
    "simulated": 2,
    "maps": 2,
    "textbook": 3,
    "batched": 4,
}
"""How often the runner tries each family."""


def trial_of(family, seed):
    kinds = {"simulated": Simulated, "maps": Simulated, "textbook": Textbook, "batched": Batched}
    return kinds.get(family, Enumerated)(family, seed)
