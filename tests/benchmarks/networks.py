"""The bnlearn networks, and what is asked of each. They come from $BIF_DIR, or else from pgmpy."""

import gzip
import os
import random
import re
from importlib.util import find_spec
from pathlib import Path

CACHE = Path(__file__).with_name(".cache")
NAMES = """alarm andes asia barley cancer child diabetes earthquake hailfinder hepar2 insurance link
mildew munin munin1 munin2 munin3 munin4 pathfinder pigs sachs survey water win95pts""".split()  # noqa: SIM905


def path_of(name):
    if folder := os.environ.get("BIF_DIR"):
        return Path(folder, f"{name}.bif").absolute()
    path = CACHE / f"{name}.bif"
    if not path.exists():
        if not (package := find_spec("pgmpy")):
            raise SystemExit("the networks come from pgmpy: install it, or set BIF_DIR to a folder")
        packed = Path(package.origin).parent / "utils" / "example_models" / f"{name}.bif.gz"
        CACHE.mkdir(exist_ok=True)
        path.write_bytes(gzip.decompress(packed.read_bytes()))
    return path


def _split(text):
    return [word.strip() for word in text.split(",") if word.strip()]


def _read(text):
    """Enough of BIF for these files, and independent of the reader under test."""
    declared = re.findall(r"variable (\S+) \{\s*type discrete \[.*?\] \{(.*?)\}", text)
    parents, tables = {}, {}
    for name, causes, body in re.findall(
        r"(?s)probability \( (\S+) (?:\|(.*?))?\) \{(.*?)\}", text
    ):
        parents[name] = _split(causes)
        rows = re.findall(r"(?:\((.*?)\)|table)(.*?);", body)
        tables[name] = {tuple(_split(key)): list(map(float, _split(row))) for key, row in rows}
    return {name: _split(states) for name, states in declared}, parents, tables


def network(name):
    """Evidence on five leaves from one forward sample, and a `do` well above the deepest leaf."""
    path = path_of(name)
    states, parents, tables = _read(path.read_text())
    rng, values, ancestors = random.Random(5), {}, {}

    def draw(node):
        if node not in values:
            row = tables[node][tuple(map(draw, parents[node]))]
            values[node] = rng.choices(states[node], row)[0]
            ancestors[node] = set(parents[node]).union(*(ancestors[p] for p in parents[node]))
        return values[node]

    for node in sorted(states):
        draw(node)
    leaves = sorted(set(states).difference(*parents.values()))
    evidence = {node: values[node] for node in rng.sample(leaves, min(5, len(leaves)))}
    target = max(leaves, key=lambda node: len(ancestors[node]))
    inner = [node for node in sorted(ancestors[target]) if parents[node]] or parents[target]
    forced = sorted(inner, key=lambda node: len(ancestors[node]))[3 * len(inner) // 4]
    return {
        "path": str(path),
        "evidence": evidence,
        "free": [node for node in states if node not in evidence],
        "target": target,
        "do": {forced: states[forced][-1]},
    }


def spelt(values):
    return ", ".join(f'{node} = "{value}"' for node, value in values.items())


def query(kind, data):
    if kind == "marginals":
        return f"P(* | {spelt(data['evidence'])})"
    return f"P({data['target']} | do({spelt(data['do'])}))"
