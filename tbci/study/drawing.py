"""Random values for params, defined in the theory's own language."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tbci import mistakes
from tbci.compiler.scope import NUMBER, TRUTH
from tbci.diagnostics import Source, nearest
from tbci.inference.priors import drawn
from tbci.model.terms import Array, Term
from tbci.study.conditions import Study, compilations_without_data
from tbci.syntax import tree
from tbci.syntax.parser import parse

_DEFINITION = re.compile(r"(?s)\s*([^\W\d]\w*)\s*(\([^()]*\))?\s*([~=].*)")


def draw_values(
    study: Study, definitions: Sequence[str], given: Mapping[str, Array], count: int, seed: int
) -> dict[str, Array]:
    # Each given param stands in as an unknown with the same bounds, whose draws are supplied.
    texts = [
        f"{name} ~ uniform({values.min()}, {max(values.max(), values.min() + 1e-6)})"
        for name, values in given.items()
        if name.isidentifier()
    ]
    statements = dict(_defined(text, place) for place, text in enumerate([*texts, *definitions]))
    if len(statements) < len(texts) + len(definitions):
        names = [_defined(text, 0)[0] for text in [*texts, *definitions]]
        raise mistakes.LISTED_TWICE.at(None, name=max(names, key=names.count))
    _check_names(study, statements)
    replaced = {statement.name for statement in statements.values()}
    kept = [
        statement
        for statement in study.program.statements
        if isinstance(statement, tree.Type | tree.Entities | tree.Predicates)
        or (isinstance(statement, tree.Param) and statement.name not in replaced)
        or (isinstance(statement, tree.Set) and statement.target.name not in replaced)
    ]
    overrides = [tuple(s for s in lot if s.target.name not in replaced) for lot in study.overrides]
    program = study.program._replace(statements=(*kept, *statements.values()))
    ((_, unit),) = compilations_without_data(Study(program, study.files, tuple(overrides)))
    terms = {}
    for name, statement in statements.items():
        if unit.params.type(statement.name, statement.span) not in (NUMBER, TRUTH):
            raise mistakes.CANNOT_VARY.at(None, name=name, why="it isn't a number")
        terms[name] = unit.params.value(statement.name, ())
    known: dict[Term, Any] = {terms.pop(name): given[name] for name in given if name in terms}
    return dict(zip(terms, drawn(list(terms.values()), known, count, seed), strict=True))


def _defined(text: str, place: int) -> tuple[str, tree.Param]:
    """The name that a definition gives values to, and the definition as a `param`."""
    match = _DEFINITION.fullmatch(text)
    if match:
        name = f"draw_{place}" if match[2] else match[1]  # one entity's value isn't a param
        statement, *more = parse(Source("<draw>", f"param {name} {match[3]}"))
        if isinstance(statement, tree.Param) and not more:
            return match[1] + (match[2] or ""), statement
    raise mistakes.BAD_OPTION.at(
        None, text=text, what="a draw", hint="write `p ~ uniform(0, 1)`, or `s = 1 / p`"
    )


def _check_names(study: Study, statements: dict[str, tree.Param]) -> None:
    """A name that isn't a param's is a step towards another draw, or else a slip."""
    params = [param.name for param in study.program.of_kind(tree.Param)]
    used = {call.name for call in tree.nodes_in(tuple(statements.values()), tree.Call)}
    for name in statements:
        if (bare := name.partition("(")[0]) not in params and name not in used:
            raise mistakes.UNKNOWN_PARAM.at(None, name=bare, hint=nearest(bare, params))
