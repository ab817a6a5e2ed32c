"""Turns some of a theory's numbers into params, and picks other values for them."""

import re

NUMBER = re.compile(r"(?<![\w.\"])(?<!e[-+])\d+(?:\.\d+)?(?![\w.\":])")
FIXED = ("predicate", "given", "entities", "condition")


def with_dials(text, rng):
    """The text, and a few settings of its new params. The first changes nothing."""
    lines = text.splitlines()
    places = [
        (row, match)
        for row, line in enumerate(lines)
        if not line.startswith(FIXED)
        for match in NUMBER.finditer(line)
    ]
    picked = sorted(rng.sample(range(len(places)), min(rng.randint(1, 4), len(places))))
    first = {}
    for row, match in (places[place] for place in reversed(picked)):
        first[name := f"dial{len(first)}"] = float(match[0])
        lines[row] = lines[row][: match.start()] + name + lines[row][match.end() :]
    others = [{name: nudged(value, rng) for name, value in first.items()} for _ in range(2)]
    return "\n".join([*lines, *(f"param {name} = 0" for name in first), ""]), [first, *others]


def nudged(value, rng):
    if value.is_integer():
        return max(value + rng.choice([-1, 0, 1]), 0)
    return rng.choice([0, 1, value, value / 2, value / 2, value * 0.9, value * 0.9])
