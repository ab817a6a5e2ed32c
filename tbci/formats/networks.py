"""Writes a Bayesian network as BIF, as a theory, or as DOT."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from tbci.compiler.ontology import quoted
from tbci.compiler.program import is_network
from tbci.diagnostics import Diagnostic
from tbci.formats.dot import as_dot
from tbci.formats.files import PathLike, check_writable, format_of, write_whole
from tbci.inference.plans.planner import Solver
from tbci.study.network import Node, network_of
from tbci.study.origin import inputs_of
from tbci.study.structure import Structure
from tbci.study.workspace import Workspace
from tbci.syntax.bif import predicate_name

_BIF_KEYWORDS = {"network", "variable", "probability", "property"}
_BIF_KEYWORDS |= {"type", "discrete", "default", "table"}
_SIGNS = {">=": "_ge_", "<=": "_le_", ">": "_gt_", "<": "_lt_", "+": "_plus_", "=": "_eq_"}


def _distinct(names: Iterable[str], spellings: Iterable[str]) -> dict[str, str]:
    """A name that needs no respelling keeps it; any other gets a number where two collide."""
    wanted = dict(zip(names, spellings, strict=True))
    taken = {name for name, spelling in wanted.items() if name == spelling}
    for name, spelling in wanted.items():
        if name != spelling:
            numbered = itertools.chain([spelling], (f"{spelling}_{n}" for n in itertools.count(2)))
            wanted[name] = next(option for option in numbered if option not in taken)
            taken.add(wanted[name])
    return wanted


def _bif_word(text: str, is_state: bool) -> str:
    """Other readers take only ASCII words, and whole numbers as states."""
    if is_state and re.fullmatch(r"0|[1-9][0-9]*", text):
        return text
    if not re.fullmatch(r"\w+", text, re.A):
        text = re.sub(r"[<>]=?|[+=]", lambda sign: _SIGNS[sign[0]], text)
        text = re.sub(r"^-(?=\d)", "minus_", unicodedata.normalize("NFKD", text))
        text = re.sub(r"[^A-Za-z0-9]+", "_", re.sub("[\u0300-\u036f]", "", text)).strip("_")
    return text if re.match(r"[A-Za-z_]", text) and text not in _BIF_KEYWORDS else f"x{text}"


def _rows(node: Node, states: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    keys = itertools.product(*[states[parent] for parent in node.parents])
    for key, row in zip(keys, node.table.reshape(-1, len(node.states)).tolist(), strict=True):
        yield ", ".join(key), ", ".join([f"{p:.12g}" for p in row])


def as_bif(nodes: Sequence[Node]) -> str:
    names = _distinct([n.name for n in nodes], [_bif_word(n.name, False) for n in nodes])
    states = {
        n.name: list(_distinct(n.states, [_bif_word(s, True) for s in n.states]).values())
        for n in nodes
    }
    lines = ["network unknown {", "}"]
    for node in nodes:
        listing = f"[ {len(node.states)} ] {{ {', '.join(states[node.name])} }}"
        lines += [f"variable {names[node.name]} {{", f"  type discrete {listing};", "}"]
    for node in nodes:
        causes = f" | {', '.join(names[p] for p in node.parents)}" if node.parents else ""
        lines.append(f"probability ( {names[node.name]}{causes} ) {{")
        lines += [f"  {f'({key})' if key else 'table'} {row};" for key, row in _rows(node, states)]
        lines.append("}")
    return "\n".join(lines) + "\n"


def _value(state: str) -> str:
    """Numbers are quoted too, since a list of bare ones would stop being names."""
    bare = state.isidentifier() and state not in ("if", "not")
    return state if bare else spelt if (spelt := quoted(state)) != state else f'"{state}"'


def as_theory(nodes: Sequence[Node]) -> str:
    spellings = [predicate_name(re.sub(r"\W+", "_", n.name.removesuffix(")"))) for n in nodes]
    names = _distinct([node.name for node in nodes], spellings)
    states = {node.name: list(map(_value, node.states)) for node in nodes}
    lines = [f"predicate {names[node.name]}: {' | '.join(states[node.name])}" for node in nodes]
    for node in nodes:
        name, causes = names[node.name], [names[parent] for parent in node.parents]
        lines += ["", *[f"rule {cause} -> {name}" for cause in causes]]
        if causes:
            lines.append(f"form {name} ~ table({', '.join(causes)}) {{")
            lines += [*[f"  {key}: [{row}]" for key, row in _rows(node, states)], "}"]
        else:
            pairs = zip(states[node.name], node.table.tolist(), strict=True)
            lines.append(f"form {name} ~ choice({', '.join(f'{s}: {p:.12g}' for s, p in pairs)})")
    return "\n".join(lines) + "\n"


def _as_graph(nodes: Sequence[Node]) -> str:
    edges = {(parent, node.name): 1.0 for node in nodes for parent in node.parents}
    hidden = {node.name: node.name for node in nodes if node.hidden}
    return as_dot([Structure("", tuple(n.name for n in nodes if not n.hidden), hidden, edges)])


_WRITERS = {"bif": as_bif, "theory": as_theory, "dot": _as_graph}


def convert(
    workspace: Workspace, path: PathLike | None, to: str | None, condition: str | None
) -> tuple[str, tuple[Diagnostic, ...]]:
    inputs = inputs_of(workspace.study)
    if to is None and path is None:
        to = "theory" if any(map(is_network, inputs)) else "bif"
    if path is not None:
        to = to or format_of(path, _WRITERS)
        check_writable(path, inputs)
    if to not in _WRITERS:
        raise ValueError(f"to is 'bif', 'theory' or 'dot', not {to!r}")
    nodes, notes = network_of(workspace, condition, Solver())
    text = _WRITERS[to](nodes)
    if path is not None:
        write_whole(path, text, inputs)
    return text, tuple(notes)
