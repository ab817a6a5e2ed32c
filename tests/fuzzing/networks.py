"""BIF files with a few slips."""

import gzip

from rain import RAIN

from .damage import NUMBERS, damaged, with_bytes_changed

_TERSE = """// a comment
network "two words" { property "a; b" ; }
variable "a b" { type discrete[2] { "x y" 1 }; property position = (1, 2); }
variable if { type discrete [3] { 0, 1, 2 } }
variable P { type discrete [2] { True, False }; } /* another */
probability ("a b") { table 0.5 0.5; }
probability (if "a b") { table 0.1 0.2 0.3 0.3 0.6 0.5; }
probability (P | if, "a b") { default 1, 0; (2, "x y") 0.25, 0.75; }
"""
_ODD = [*NUMBERS, "nan", "inf", "1_0", "table", "default", "property", '""', "not", "a_b", "count"]


def damaged_network(rng):
    text = rng.choice([RAIN, _TERSE])
    for _ in range(rng.choice([1, 1, 2, 3])):
        if rng.random() < 0.4:  # a name changes everywhere, so the file still hangs together
            name = rng.choice(["Rain", "yes", "no", "Grass", '"a b"', '"x y"', "if", "True"])
            text = text.replace(name, damaged(rng, name, _ODD))
        else:
            text = damaged(rng, text, _ODD)
    name, raw = "n.bif", text.encode()
    if rng.random() < 0.1:
        name, raw = "n.bif.gz", gzip.compress(raw, mtime=0)
    if rng.random() < 0.1:
        raw = with_bytes_changed(rng, raw)
    return files(name, raw)


def files(name, network):
    return {"t.theory": f'use "{name}"\nquery P(*)', name: network}
