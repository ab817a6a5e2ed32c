"""The Python interface."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

import numpy as np

from tbci import limits, mistakes, resources
from tbci.compiler.ontology import quoted
from tbci.compiler.program import Files, Program
from tbci.data.readers import SUFFIXES, snapshot
from tbci.diagnostics import Source
from tbci.inference.plans.planner import Solver
from tbci.memory import in_bytes
from tbci.results import Answers, Network, Space
from tbci.study.answering import answer
from tbci.study.conditions import Study
from tbci.study.guard import diagnosed
from tbci.study.origin import Origin, inputs_of
from tbci.study.workspace import Workspace
from tbci.syntax import tree
from tbci.syntax.parser import parse

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from tbci.model.terms import Array
    from tbci.study.report import Report
    from tbci.workbench import Workbench

S = TypeVar("S")
Method: TypeAlias = Literal["auto", "exact", "sample"]
PathLike: TypeAlias = "str | os.PathLike[str]"

_EVERY_EDGE = "P(* -> *)"


class Theory:
    """A theory, with any data and queries. Each method that changes it returns a new one."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._workspace = Workspace(study)

    def add(self, statements: str, *, name: str = "<statements>") -> Theory:
        """With more statements, as a file that uses this theory would hold them."""
        program, files, *_ = self._study
        with diagnosed():
            return self._with(program.with_source(Source(name, statements), files))

    def set(self, *assignments: str, **values: object) -> Theory:
        """With params replaced: `set(p=0.2)`, `set("w(c, g) = 1/3")`, `set(w={"a": 1})`."""
        lines = [
            *assignments,
            *(line for name, v in values.items() for line in _assignments(name, v)),
        ]
        settings = [parse_only(tree.Set, Source("<set>", f"set {line}")) for line in lines]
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
        program, files, *_ = self._study
        if isinstance(data, str) and not (os.path.isfile(data) or data.lower().endswith(SUFFIXES)):
            with diagnosed():
                return self._with(
                    program.with_source(Source("<observe>", data), files, keyword="observe")
                )
        table = Path(data).absolute() if isinstance(data, str | os.PathLike) else snapshot(data)
        columns = [by] if isinstance(by, str) else list(by)
        name = os.fspath(data) if isinstance(data, str | os.PathLike) else "frame"
        text = f"data {_text(name)}"
        if where is not None:
            text += f" where {where}"
        if columns:
            text += " by row" if columns == ["row"] else f" by {', '.join(map(_text, columns))}"
        if per is not None:
            text += f" per {_text(per)}"
        statement = parse_only(tree.Data, Source("<data>", text))[0]
        return self._with(program.adding([statement._replace(frame=table)]))

    def query(
        self,
        *queries: str,
        method: Method = "auto",
        tolerance: float = 0.01,
        seed: int = 0,
        executor: Executor | None = None,
    ) -> Answers:
        """Answers the queries, or the theory's own, or with none anywhere `P(* -> *)`."""
        # Sampled conditions gain nothing by being one batch, and cut up they match any workers'.
        if executor is not None or method == "sample":
            bench = self.workbench(*queries, method=method, tolerance=tolerance, seed=seed)
            return bench.answers(executor)
        asked, solver = self._asked(queries), _solver(method, tolerance, seed)
        with diagnosed():
            origin = Origin(self._workspace, solver, asked)
            return Answers(*answer(self._workspace, asked, solver), origin)

    def workbench(
        self, *queries: str, method: Method = "auto", tolerance: float = 0.01, seed: int = 0
    ) -> Workbench:
        """What analyses are built on, such as answers for many values of some params at once."""
        from tbci.workbench import Workbench

        return Workbench(self._workspace, self._asked(queries), _solver(method, tolerance, seed))

    def _asked(self, queries: Sequence[str]) -> list[tree.Query] | None:
        """None stands for the theory's own."""
        if not queries and self._study.program.has_queries():
            return None
        if not all(isinstance(text, str) for text in queries):
            raise TypeError("each query is a text of its own; pass a list as `*queries`")
        sources = [Source("<query>", text) for text in queries or [_EVERY_EDGE]]
        return [query for source in sources for query in parse_only(tree.Query, source, "query")]

    def space(self, top: int | None = 20) -> Space:
        """Counts each condition's distinct graphs, and lists the most probable: None lists all."""
        from tbci.study.space import explore

        if top is not None and top < 0:
            raise ValueError(f"top has to be 0 or more, or None, not {top}")
        with diagnosed():
            solver = Solver()
            return Space(*explore(self._workspace, top, solver), Origin(self._workspace, solver))

    def convert(
        self, path: PathLike | None = None, *, to: str | None = None, condition: str | None = None
    ) -> Network:
        """The most probable graph with its posterior-mean tables, as "bif", "theory" or "dot".

        `to` is by default what `path` ends in, or else "theory" for a BIF file, and "bif".
        """
        from tbci.formats.networks import convert

        with diagnosed():
            return Network(*convert(self._workspace, path, to, condition))

    def draws(
        self, *quantities: str, n: int = 1000, condition: str | None = None, seed: int = 0
    ) -> dict[str, Array]:
        """Posterior draws of each quantity by itself. One is written as inside `mean(...)`."""
        from tbci.study.samples import draws

        if n < 1:
            raise ValueError(f"n has to be 1 or more, not {n}")
        asked = self._asked([f"mean({quantity})" for quantity in quantities]) if quantities else []
        with diagnosed():
            origin = Origin(self._workspace, _solver("auto", 0.01, seed), asked)
            return draws(origin, condition, n, seed)

    @property
    def inputs(self) -> list[Path]:
        """The files that it reads, which no output may overwrite."""
        return inputs_of(self._study)

    def _repr_html_(self) -> str:
        from tbci.formats import html

        return html.theory(self._study)

    def check(self) -> Report:
        """Raises any mistake. Otherwise, says what was understood and how it would be solved."""
        from tbci.study.report import report

        with diagnosed():
            return report(self._workspace, _solver("auto", 0.01, 0))

    def _with(self, program: Program) -> Theory:
        return Theory(self._study._replace(program=program))

    def _checked(self) -> Theory:
        with diagnosed():
            self._workspace.check_names()
        return self


def load(*names: PathLike, check: bool = True, memory: str | float = limits.MEMORY) -> Theory:
    """Reads files or bundled theories. Each later one is read as if it used those before it.

    `memory` bounds each piece of work on the theory. It is in bytes, or text such as "500MB".
    """
    program, files = Program(), Files(anywhere=True)
    with diagnosed():
        for name in names:
            program = program.with_file(os.fspath(name), files)
    theory = Theory(Study(program, files, memory=in_bytes(memory)))
    return theory._checked() if check else theory


def compile(
    text: str,
    *,
    folder: PathLike | None = None,
    name: str = "<text>",
    memory: str | float = limits.MEMORY,
) -> Theory:
    """Reads a theory from text, which can use bundled theories, and files only inside `folder`."""
    files = Files(within=None if folder is None else Path(folder).absolute())
    empty = Theory(Study(Program(), files, memory=in_bytes(memory)))
    return empty.add(text.removeprefix("\ufeff"), name=name)._checked()


def theories() -> dict[str, str]:
    """The text of each bundled theory, by name."""
    paths = {name: resources.THEORIES / f"{name}.theory" for name in resources.bundled_names()}
    return {name: path.read_text(encoding="utf-8") for name, path in paths.items()}


def _solver(method: str, tolerance: float, seed: int) -> Solver:
    if method not in ("auto", "exact", "sample"):
        raise ValueError(f"method is 'auto', 'exact' or 'sample', not {method!r}")
    if not tolerance > 0:
        raise ValueError(f"tolerance has to be above 0, not {tolerance!r}")
    if seed < 0:
        raise ValueError(f"seed has to be 0 or more, not {seed!r}")
    return Solver.of(method, tolerance, seed)


def parse_only(kind: type[S], source: Source, keyword: str | None = None) -> list[S]:
    with diagnosed():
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
