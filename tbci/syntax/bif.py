"""Reads a Bayesian network in the BIF format, as statements of the theory language."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tbci import limits, mistakes
from tbci.diagnostics import Errors, Source, Span, TheoryError, listed, nearest
from tbci.syntax import tree

_ROUNDING = 1.000001e-3
"""How far from 1 a row may sum: three thirds written as 0.333 pass."""

_IGNORED = re.compile(
    r'"[^"\n]*"|(//[^\r\n]*|/\*.*?\*/)|/\*.*'
    r'|\bproperty(?=[\s"])(?!\s*[,(){}|;])(?:"[^"]*"|[^;"])*+(;)?',
    re.S,
)
"""A match with a group is ignored. The others are there to be passed over, once."""
_WORD = re.compile(r'"([^"\n]*)"|([^\s,|"]+)')
_NAME = r'(?:"[^"\n]*"|[^\s{}"]++)'
_KEY = r'\(((?:"[^"\n]*"|[^()"{};]++)*+)\)'
_BLOCK = re.compile(
    r"\s*+(?:network\b[^{}]*+\{\s*+\}"
    rf"|variable\s++(?P<name>{_NAME})\s*+\{{\s*+type\s++discrete\s*+\[\s*+(?P<size>\d{{1,9}})\s*+\]"
    r'\s*+\{(?P<states>(?:"[^"\n]*"|[^{}"]++)*+)\}\s*+;?\s*+\}'
    rf'|probability\s*+{_KEY}\s*+\{{(?P<rows>(?:"[^"\n]*"|[^{{}}"]++)*+)\}}'
    r"|(?P<stray>\S[^\r\n]*+)|\Z)"
)
_FAMILY = 4
_ROW = re.compile(rf"\s*+(?:(?:{_KEY}|(table|default)\b)([^;()]*+);|(\S[^\r\n]*+)|\Z)")
_SHAPES = {
    "network": "network NAME { }",
    "variable": "variable A { type discrete [ 2 ] { yes, no }; }",
    "probability": "probability ( B | A ) { (yes) 0.9, 0.1; (no) 0.2, 0.8; }",
}


class _Variable(NamedTuple):
    call: tree.Call
    states: dict[str, int]


def parse_bif(source: Source) -> tuple[tree.Statement, ...]:
    return _Reader(source).statements()


def predicate_name(name: str) -> str:
    """A variable's name, as a query can spell it."""
    if not name.isidentifier():
        name = re.sub(r"\W", "_", name)
    return name if name.isidentifier() and name not in ("if", "not") else f"_{name}"


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source, self._text = source, source.text
        if any(mark in self._text for mark in ("//", "/*", "property")):
            # Blanks, so that every place in the text stays where it is.
            self._text = _IGNORED.sub(
                lambda m: " " * len(m[0]) if m.lastindex else m[0], self._text
            )
        self._variables: dict[str, _Variable] = {}
        self._probabilities = 0

    def statements(self) -> tuple[tree.Statement, ...]:
        errors, found, families = Errors(), list[tree.Statement](), []
        for block in _BLOCK.finditer(self._text):
            if block["stray"]:
                raise self._malformed(block)
            if block["name"]:
                with errors:
                    found.append(self._declaration(block))
            elif block["rows"] is not None:
                families.append(block)
        errors.raise_any()
        if not found:
            raise self._error(None, "it declares no variable", _SHAPES["variable"])
        lacking = dict(self._variables)
        for block in families:
            with errors:
                found += self._family(block, lacking)
        errors.raise_any()
        for name, variable in lacking.items():
            with errors:
                raise mistakes.NO_PROBABILITIES.at(variable.call.span, name=name)
        errors.raise_any()
        return tuple(found)

    def _span(self, match: re.Match[str], group: int | str) -> Span:
        return Span(self._source, *match.span(group))

    def _error(self, span: Span | None, reason: str, shape: str) -> TheoryError:
        return mistakes.NOT_BIF.at(span, name=self._source.name, reason=reason, shape=shape)

    def _malformed(self, block: re.Match[str]) -> TheoryError:
        span = self._span(block, "stray")
        for word, shape in _SHAPES.items():
            if block["stray"].startswith(word):
                return self._error(span, f"this `{word}` block is malformed", shape)
        reason = "a block starts with `network`, `variable` or `probability`"
        return self._error(span, reason, _SHAPES["variable"])

    def _words(self, match: re.Match[str], group: int | str) -> Iterator[tuple[str, Span]]:
        for word in _WORD.finditer(self._text, *match.span(group)):
            part = word.lastindex or 0
            yield word[part], self._span(word, part)

    def _declaration(self, block: re.Match[str]) -> tree.Predicates:
        name, span = block["name"].strip('"'), self._span(block, "name")
        if name in self._variables:
            place = self._variables[name].call.span.place
            raise mistakes.DECLARED_TWICE.at(span, name=name, place=place)
        values = tuple([tree.Text(at, state) for state, at in self._words(block, "states")])
        if len(values) != int(block["size"]) or len(values) < 2:
            raise mistakes.STATE_COUNT.at(
                self._span(block, "size"), name=name, size=block["size"], count=len(values)
            )
        states: dict[str, int] = {}
        for place_, value in enumerate(values):
            if states.setdefault(value.value, place_) != place_:
                raise mistakes.LISTED_TWICE.at(value.span, name=value.value)
        call = _mention(predicate_name(name), span._replace(end=span.end - (span.text != name)))
        self._variables[name] = _Variable(call, states)
        return tree.Predicates(span, False, (call,), values)

    def _family(self, block: re.Match[str], lacking: dict[str, _Variable]) -> list[tree.Statement]:
        span, members = self._span(block, _FAMILY), dict[str, _Variable]()
        for name, at in self._words(block, _FAMILY):
            if name not in self._variables:
                hint = nearest(name, self._variables, "declare it in a `variable` block")
                raise mistakes.UNKNOWN_NAME.at(at, name=name, hint=hint)
            if name in members:
                raise mistakes.LISTED_TWICE.at(at, name=name)
            call, states = self._variables[name]
            members[name] = _Variable(_mention(call.name, at), states)
        if not members:
            raise self._error(span, "this block names no variable", _SHAPES["probability"])
        lacking.pop(next(iter(members)), None)
        child, *parents = members.values()
        causes = tuple([parent.call for parent in parents])
        table = tree.Constants(span, causes, self._table(block, child, parents))
        rules = [tree.Rule(cause.span, cause, child.call, None, None, ()) for cause in causes]
        return [*rules, tree.Form(span, child.call, table)]

    def _table(
        self, block: re.Match[str], child: _Variable, parents: list[_Variable]
    ) -> np.ndarray:
        """With an axis for each parent, and last one for the child."""
        span, size = self._span(block, _FAMILY), len(child.states)
        shape = [len(parent.states) for parent in parents]
        count = math.prod(shape)
        if self._probabilities + count * size > limits.BIF_PROBABILITIES:
            raise mistakes.TOO_MANY.at(span, what="probabilities", limit=limits.BIF_PROBABILITIES)
        self._probabilities += count * size
        rows: dict[int, list[float]] = {}
        default = -1
        for row in _ROW.finditer(self._text, *block.span("rows")):
            key, word, cells, stray = row.groups()
            if stray:
                reason = "a row is `(states)`, `table` or `default`, then numbers and `;`"
                raise self._error(self._span(row, 4), reason, _SHAPES["probability"])
            if cells is None:
                break
            numbers = self._numbers(row, size * count if word == "table" else size)
            if word == "table":  # the child's state changes slowest, and the last parent's fastest
                found = [(place, numbers[place::count]) for place in range(count)]
            else:
                found = [(default if word else self._place(row, parents), numbers)]
            for place, numbers in found:
                if not (abs(sum(numbers) - 1) <= _ROUNDING and min(numbers) >= 0):
                    raise self._improper(row, numbers)
                if rows.setdefault(place, numbers) is not numbers:
                    raise mistakes.LISTED_TWICE.at(self._span(row, 3), name=word or key)
        if default in rows:
            table = np.tile(rows.pop(default), (count, 1))
            table[list(rows)] = np.reshape(list(rows.values()), (-1, size))
        elif len(rows) == count:
            table = np.array([rows[place] for place in range(count)])
        else:
            absent = np.unravel_index(next(p for p in range(count) if p not in rows), shape)
            states = [list(parent.states)[k] for parent, k in zip(parents, absent, strict=True)]
            row_name = f"({', '.join(states)})" if parents else "table"
            raise mistakes.MISSING_BIF_ROW.at(span, name=child.call.name, row=row_name)
        return table.reshape(*shape, size)

    def _numbers(self, row: re.Match[str], wanted: int) -> list[float]:
        try:
            numbers = list(map(float, row[3].replace(",", " ").split()))
        except ValueError:
            shape = _SHAPES["probability"]
            raise self._error(self._span(row, 3), "these aren't all numbers", shape) from None
        if len(numbers) != wanted:
            details = {"what": "probabilities", "count": len(numbers), "wanted": wanted}
            raise mistakes.BIF_ROW_LENGTH.at(self._span(row, 3), **details)
        return numbers

    def _improper(self, row: re.Match[str], numbers: list[float]) -> TheoryError:
        what, allowed, value = "a row's total", "1", sum(numbers)
        if min(numbers) < 0:
            what, allowed, value = "a probability", "between 0 and 1", min(numbers)
        return mistakes.OUT_OF_RANGE.at(
            self._span(row, 3), what=what, range=allowed, verb="is", hint="", value=f"{value:g}"
        )

    def _place(self, row: re.Match[str], parents: list[_Variable]) -> int:
        key = row[1]
        states = (
            [s for s, _ in self._words(row, 1)] if '"' in key else key.replace(",", " ").split()
        )
        if len(states) != len(parents):
            details = {"what": "states", "count": len(states), "wanted": len(parents)}
            raise mistakes.BIF_ROW_LENGTH.at(self._span(row, 1), **details)
        place = 0
        for state, (call, known) in zip(states, parents, strict=True):
            if state not in known:
                hint = nearest(state, known, f"its states are {listed(known)}")
                raise mistakes.UNKNOWN_VALUE.at(
                    self._span(row, 1), name=state, type=f"a state of {call.name}", hint=hint
                )
            place = place * len(known) + known[state]
        return place


def _mention(name: str, span: Span) -> tree.Call:
    """A name counts as bare only if its span is just as long, which a renamed one's isn't."""
    return tree.Call(Span(span.source, span.end - len(name), span.end), name)
