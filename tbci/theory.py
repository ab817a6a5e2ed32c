"""The Python interface."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

import numpy as np

from tbci import limits, mistakes, resources
from tbci.compiler.ontology import quoted
from tbci.compiler.program import Files, Program
from tbci.data.readers import SUFFIXES, snapshot
from tbci.diagnostics import Source
from tbci.inference.grid import TooCostly
from tbci.inference.planner import Solver
from tbci.results import Answers, Space
from tbci.study.answering import answer
from tbci.study.conditions import Study
from tbci.study.workspace import Workspace
from tbci.syntax import tree
from tbci.syntax.parser import parse

if TYPE_CHECKING:
    from tbci.study.report import Report

S = TypeVar("S")
Method: TypeAlias = Literal["auto", "exact", "sample"]
PathLike: TypeAlias = "str | os.PathLike[str]"

_EVERY_EDGE = "P(* -> *)"


@contextmanager
def _diagnosed() -> Iterator[None]:
    """Infinities are ordinary in log space, and running out of room is the input's doing."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)  # compiling makes many objects and frees few, so sweeps are wasted
    try:
        with np.errstate(all="ignore"):
            yield
    except RecursionError:
        raise mistakes.TOO_DEEP.at(None, limit=limits.NESTING) from None
    except TooCostly as refusal:
        raise refusal.diagnosis(None) from None
    finally:
        gc.set_threshold(*thresholds)


class Theory:
    """A theory, with any data and queries. Each method that changes it returns a new one."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._workspace = Workspace(study)

    def add(self, statements: str, *, name: str = "<statements>") -> Theory:
        """With more statements, as a file that uses this theory would hold them."""
        program, files, _ = self._study
        with _diagnosed():
            return self._with(program.with_source(Source(name, statements), files))

    def set(self, *assignments: str, **values: object) -> Theory:
        """With params replaced: `set(p=0.2)`, `set("w(c, g) = 1/3")`, `set(w={"a": 1})`."""
        lines = [
            *assignments,
            *(line for name, v in values.items() for line in _assignments(name, v)),
        ]
        settings = [_only(tree.Set, Source("<set>", f"set {line}")) for line in lines]
        lots = tuple((setting,) for found in settings for setting in found)
        return Theory(self._study._replace(overrides=self._study.overrides + lots))

    def observe(
        self,
        data: object,
        *,
        by: str | Sequence[str] = (),
        per: str | None = None,
        where: str | None = None,
    ) -> Theory:
        """With more trials: a data frame, a table's path or open file, or statements as text.

        `by`, `per` and `where` are as in a `data` statement, and `by="row"` is `by row`.
        """
        program, files, _ = self._study
        if isinstance(data, str) and not (os.path.isfile(data) or data.lower().endswith(SUFFIXES)):
            with _diagnosed():
                return self._with(
                    program.with_source(Source("<observe>", data), files, keyword="observe")
                )
        table = Path(data).absolute() if isinstance(data, str | os.PathLike) else snapshot(data)
        columns = [by] if isinstance(by, str) else list(by)
        text = f"data {_text(os.fspath(data) if isinstance(data, str | os.PathLike) else 'frame')}"
        text += f" where {where}" * (where is not None)
        text += (
            " by row"
            if columns == ["row"]
            else f" by {', '.join(map(_text, columns))}" * bool(columns)
        )
        text += "" if per is None else f" per {_text(per)}"
        statement = _only(tree.Data, Source("<data>", text))[0]
        return self._with(program.adding([statement._replace(frame=table)]))

    def query(
        self, *queries: str, method: Method = "auto", tolerance: float = 0.01, seed: int = 0
    ) -> Answers:
        """Answers the queries, or the theory's own, or with none anywhere `P(* -> *)`."""
        if not queries and not self._study.program.has_queries():
            queries = (_EVERY_EDGE,)
        asked = [
            query
            for text in queries
            for query in _only(tree.Query, Source("<query>", text), "query")
        ]
        with _diagnosed():
            return Answers(
                *answer(
                    self._workspace, asked if queries else None, _solver(method, tolerance, seed)
                )
            )

    def space(self, top: int | None = 20) -> Space:
        """Counts each condition's distinct graphs, and lists the most probable: None lists all."""
        from tbci.study.space import explore

        with _diagnosed():
            return Space(*explore(self._workspace, top, Solver(limits.OPERATIONS)))

    def check(self) -> Report:
        """Raises any mistake. Otherwise, says what was understood and how it would be solved."""
        from tbci.study.report import report

        with _diagnosed():
            return report(self._workspace, Solver())

    def _with(self, program: Program) -> Theory:
        return Theory(self._study._replace(program=program))

    def _checked(self) -> Theory:
        with _diagnosed():
            self._workspace.check_names()
        return self


def load(*names: PathLike, check: bool = True) -> Theory:
    """Reads files or bundled theories. Each later one is read as if it used those before it."""
    program, files = Program(), Files(anywhere=True)
    with _diagnosed():
        for name in names:
            program = program.with_file(os.fspath(name), files)
    theory = Theory(Study(program, files))
    return theory._checked() if check else theory


def compile(text: str, *, folder: PathLike | None = None, name: str = "<text>") -> Theory:
    """Reads a theory from text, which can use bundled theories, and files only inside `folder`."""
    files = Files(within=None if folder is None else Path(folder).resolve())
    return Theory(Study(Program(), files)).add(text.removeprefix("\ufeff"), name=name)._checked()


def theories() -> dict[str, str]:
    """The text of each bundled theory, by name."""
    paths = {name: resources.THEORIES / f"{name}.theory" for name in resources.bundled_names()}
    return {name: path.read_text(encoding="utf-8") for name, path in paths.items()}


def _solver(method: str, tolerance: float, seed: int) -> Solver:
    if method not in ("auto", "exact", "sample"):
        raise ValueError(f"method is 'auto', 'exact' or 'sample', not {method!r}")
    if not tolerance > 0:
        raise ValueError(f"tolerance has to be above 0, not {tolerance!r}")
    if method == "sample":
        raise mistakes.NOT_SUPPORTED.at(None, what="sampled answers")
    return Solver(limits.OPERATIONS if method == "exact" else limits.QUICK_OPERATIONS)


def _only(kind: type[S], source: Source, keyword: str | None = None) -> list[S]:
    with _diagnosed():
        statements = parse(source, keyword)
    for statement in statements:
        if not isinstance(statement, kind):
            hint = f"only `{kind.__name__.lower()}` is read here"
            raise mistakes.MISPLACED.at(statement.span, text=statement.span.text, hint=hint)
    return Program(statements).of_kind(kind)


def _text(value: str) -> str:
    return '"' + " ".join(value.replace("\\", "\\\\").replace('"', '\\"').splitlines()) + '"'


def _assignments(name: str, value: Any) -> Iterator[str]:
    if not isinstance(value, Mapping):
        yield f"{name} = {_spelt(value)}"
        return
    for key, item in value.items():
        entities = key if isinstance(key, tuple) else (key,)
        yield f"{name}({', '.join(quoted(str(entity)) for entity in entities)}) = {_spelt(item)}"


def _spelt(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if np.ndim(value):
        return f"[{', '.join(map(_spelt, value))}]"
    return repr(float(value))
