"""What an analysis needs of a theory besides plain answers. `Theory.workbench` makes one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tbci import jobs, mistakes
from tbci.diagnostics import Diagnostic, Source, nearest
from tbci.inference.plans.planner import Solver
from tbci.model.terms import Array
from tbci.results import Answers
from tbci.study import drawing, information, outlines, simulating, weighing
from tbci.study.agreement import finite, statistics
from tbci.study.answering import answer
from tbci.study.answers import Answer
from tbci.study.guard import diagnosed
from tbci.study.information import Prospect
from tbci.study.origin import Origin
from tbci.study.outlines import Outline
from tbci.study.simulating import Run
from tbci.study.varying import Slot, Surface, varied_setting
from tbci.study.workspace import Share, Workspace
from tbci.syntax import tree
from tbci.theory import parse_only

if TYPE_CHECKING:
    from concurrent.futures import Executor

__all__ = [
    "Array",
    "Outline",
    "Prospect",
    "Run",
    "Slot",
    "Values",
    "Varied",
    "Workbench",
    "finite",
    "statistics",
]


class Values(NamedTuple):
    """A row for each draw and a column for each answer. NaN is undefined."""

    values: Array
    errors: Array


class Varied:
    """A theory's answers as a function of some params. New values compile nothing again."""

    def __init__(self, surface: Surface, conditions: list[Outline], notes: list[Diagnostic]):
        self._surface = surface
        self.conditions = conditions
        self.slots: list[list[Slot]] = surface.slots
        """The answers that each condition has."""
        self.diagnostics = tuple(notes)

    def at(self, values: Array, conditions: Sequence[int] | Array | None = None) -> Values:
        """`values` are by draw and param, or by draw, condition and param.

        `conditions` are the numbers of those to answer, and by default all.
        """
        chosen = np.arange(len(self.slots)) if conditions is None else np.asarray(conditions, int)
        array = np.asarray(values, float)
        low, high = np.array(list(self._surface.ranges.values()), float).reshape(-1, 2).T
        if array.shape[-1] != len(low) or not ((low <= array) & (array <= high)).all():
            raise ValueError(f"give a value in each of the ranges {self._surface.ranges}")
        array = array[:, None] if array.ndim == 2 else array
        array = np.broadcast_to(array, (len(array), len(chosen), len(low)))
        with diagnosed():
            return Values(*self._surface.at(array, chosen))


class Workbench:
    """A theory with its queries and its method settled. It pickles, with its tables."""

    def __init__(
        self, workspace: Workspace, queries: list[tree.Query] | None, solver: Solver
    ) -> None:
        self._workspace, self._queries, self._solver = workspace, queries, solver

    @property
    def params(self) -> list[str]:
        return [param.name for param in self._workspace.study.program.of_kind(tree.Param)]

    def has_param(self, name: str) -> bool:
        """The name may be of one entity's value, as in `w(c, g)`."""
        return _bare(name) in self.params

    def check_params(self, names: Iterable[str]) -> None:
        for bare in (_bare(name) for name in names if not self.has_param(name)):
            raise mistakes.UNKNOWN_PARAM.at(None, name=bare, hint=nearest(bare, self.params))

    def conditions(self) -> tuple[list[Outline], list[Diagnostic]]:
        """Compiles each condition, raising any mistake, and solves nothing."""
        with diagnosed():
            return outlines.outlines(self._workspace, self._queries)

    def answers(self, executor: Executor | None = None) -> Answers:
        """As `Theory.query`, with the conditions cut into jobs."""
        notes = self.conditions()[1]
        parts = jobs.run(self._answer_share, self._workspace.shares(), executor, "Answering")
        origin = Origin(self._workspace, self._solver, self._queries)
        return Answers([each for part in parts for each in part], notes, origin)

    def _answer_share(self, share: Share) -> list[Answer]:
        with diagnosed():
            return answer(self._workspace, self._queries, self._solver, share)[0]

    def log_weights(self) -> list[float]:
        """For each answer, the log probability of all that it is conditioned on, data included.

        It is NaN for an answer that is no posterior mean, and so can't be averaged over theories.
        """
        with diagnosed():
            return weighing.log_weights(self._workspace, self._queries, self._solver)

    def varying(self, ranges: Mapping[str, tuple[float, float]]) -> Varied:
        """Frees params such as `p` or `w(c, g)`, each within a lowest and a highest value."""
        study = self._workspace.study
        self.check_params(ranges)
        with diagnosed():
            # One entity's value comes after its param's, since the later wins.
            lots = [(varied_setting(name),) for name in sorted(ranges, key=lambda n: "(" in n)]
            workspace = Workspace(study._replace(overrides=(*study.overrides, *lots)))
            surface = Surface(workspace, ranges, self._queries, self._solver)
            return Varied(surface, *surface.lay_out())

    def draws(
        self, definitions: Sequence[str], given: Mapping[str, Array], count: int, seed: int
    ) -> dict[str, Array]:
        """Values from definitions such as `q ~ uniform(p, 1)`, which may read `given` values."""
        with diagnosed():
            return drawing.draw_values(self._workspace.study, definitions, given, count, seed)

    def runs(
        self, when: Sequence[str], trials: int, runs: int, chance: float, prior: bool, seed: int
    ) -> tuple[list[list[Run]], list[Diagnostic]]:
        """For each condition, drawn hypotheses and their trials. See `tbci.simulate`."""
        options = simulating.Options(_arrangements(when), trials, runs, chance, prior, seed)
        with diagnosed():
            return simulating.simulate(self._workspace, options, self._solver)

    def prospects(
        self,
        about: Sequence[str],
        trials: Sequence[str],
        measured: Sequence[str],
        most_on: int | None,
        interventions: int,
    ) -> tuple[list[list[Prospect]], list[Diagnostic]]:
        """For each condition, the exact expected information of trials. See `tbci.design`."""
        queries = [
            q for text in about for q in parse_only(tree.Query, Source("<query>", text), "query")
        ]
        options = information.Options(
            queries, _arrangements(trials), measured, most_on, interventions
        )
        with diagnosed():
            return information.prospects(self._workspace, options, self._solver)


def _bare(name: str) -> str:
    return name.partition("(")[0].strip()


def _arrangements(texts: Sequence[str]) -> list[tree.Observe]:
    return [
        s for text in texts for s in parse_only(tree.Observe, Source("<trial>", text), "observe")
    ]
