"""Where a result came from, which its pictures go back to."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tbci import mistakes
from tbci.diagnostics import listed, nearest
from tbci.inference.plans.planner import Solver
from tbci.study.conditions import Study
from tbci.study.workspace import Workspace
from tbci.syntax import tree


class Origin(NamedTuple):
    workspace: Workspace
    solver: Solver
    queries: Sequence[tree.Query] | None = None


def inputs_of(study: Study) -> list[Path]:
    """The files that a study reads."""
    program, files = study.program, study.files
    inside = [s for block in program.of_kind(tree.Condition) for s in block.statements]
    paths = [path for path, _ in program.loaded]
    for data in (s for s in (*program.statements, *inside) if isinstance(s, tree.Data)):
        if data.frame is None:
            paths.append(files.resolve(data.path, data.span))
        elif isinstance(data.frame, Path):
            paths.append(data.frame)
    return paths


def one_condition(workspace: Workspace, wanted: str | None) -> str | None:
    """The name of the condition that is meant, which needs no saying if there is only one."""
    names, _ = workspace.for_each_condition((), lambda batch: batch.names)
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    known = [name for name in names if name is not None]
    choice = f"the conditions are {listed(known)}" if known else "the theory has none"
    raise mistakes.WHICH_CONDITION.at(None, hint=nearest(wanted or "", known, choice))
