"""A small network, and its joint distribution worked out by hand."""

import itertools

RAIN = """network garden {
}
variable Rain {
  type discrete [ 2 ] { yes, no };
}
variable Sprinkler {
  type discrete [ 3 ] { off, <5min, >=7.5 };
}
variable Grass {
  type discrete [ 2 ] { Wet/Damp, dry };
}
probability ( Rain ) {
  table 0.2, 0.8;
}
probability ( Sprinkler | Rain ) {
  (yes) 0.9, 0.09, 0.01;
  (no) 0.5, 0.3, 0.2;
}
probability ( Grass | Sprinkler, Rain ) {
  (off, yes) 0.8, 0.2;
  (>=7.5, no) 0.9, 0.1;
  (<5min, yes) 0.85, 0.15;
  (off, no) 0.0, 1.0;
  (>=7.5, yes) 0.99, 0.01;
  (<5min, no) 0.6, 0.4;
}
"""
_RAIN = [0.2, 0.8]
_SPRINKLER = [[0.9, 0.09, 0.01], [0.5, 0.3, 0.2]]
_WET = [[0.8, 0.85, 0.99], [0.0, 0.6, 0.9]]
JOINT = {
    (r, s, g): _RAIN[r] * _SPRINKLER[r][s] * (1 - _WET[r][s] if g else _WET[r][s])
    for r, s, g in itertools.product(range(2), range(3), range(2))
}


def marginals(grass=None):
    """Of each value of each variable, in declared order; or of the other two, given the grass."""
    worlds = {world: p for world, p in JOINT.items() if grass in (None, world[2])}
    return [
        sum(p for world, p in worlds.items() if world[axis] == value) / sum(worlds.values())
        for axis, size in enumerate([2, 3, 2] if grass is None else [2, 3])
        for value in range(size)
    ]
