"""The mutual information between the outcome of a trial and the graph, or some propositions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tbci import memory, mistakes, progress
from tbci.diagnostics import Diagnostic
from tbci.inference.joint import as_declared, joint_of
from tbci.inference.parts import independent_parts
from tbci.inference.pieces import in_pieces
from tbci.inference.plans.planner import Solver
from tbci.inference.posterior import Bayesian, situation
from tbci.inference.sums.grid import TooCostly
from tbci.inference.trials.likelihood import Likelihood, tables_of
from tbci.model import ops
from tbci.model.atoms import Atom
from tbci.model.questions import Ask, Evidence, reads_in
from tbci.model.terms import (
    Array,
    Expr,
    Term,
    Var,
    hypothesis_test,
    leaves_of,
    variables,
)
from tbci.study.arrangements import arranged, check_one_posterior, every_arrangement
from tbci.study.batch import Batch
from tbci.study.choices import GraphChoices
from tbci.study.learner import Learner
from tbci.study.tabulating import Tabulator
from tbci.study.workspace import Workspace
from tbci.syntax import tree

Axis = tuple[Expr, int]

_MOST_WEIGHED = 2048
_COPIES = 6


class Prospect(NamedTuple):
    """What one more trial is expected to show."""

    condition: str | None
    trial: str
    bits: float


class Options(NamedTuple):
    about: Sequence[tree.Query]
    """With none, it is the graph."""
    trials: Sequence[tree.Observe]
    """With none, it is every arrangement within `most_on` and `interventions`."""
    measured: Sequence[str]
    """Atoms or predicates. With none, it is all that aren't hidden."""
    most_on: int | None
    interventions: int


def prospects(
    workspace: Workspace, options: Options, solver: Solver
) -> tuple[list[list[Prospect]], list[Diagnostic]]:
    def work(batch: Batch) -> list[list[Prospect]]:
        check_one_posterior(Learner(batch, solver))
        candidates = [arranged(trial, batch) for trial in options.trials]
        for trial, candidate in zip(options.trials, candidates, strict=True):
            if trial.times and candidate.times != 1:
                hint = "each candidate is one trial"
                raise mistakes.MISPLACED.at(trial.times.span, text=trial.times.span.text, hint=hint)
        candidates = candidates or every_arrangement(
            batch.model, options.most_on, options.interventions
        )
        found = []
        try:
            informer = _Informer(batch, options, solver)
            with progress.task("Weighing trials", len(candidates)) as advance:
                for candidate in candidates:
                    bits = informer.bits(candidate.evidence)
                    found.append(Prospect(batch.names[0], str(candidate), bits))
                    advance(1)
        except TooCostly:
            raise mistakes.CANNOT_DESIGN.at(None) from None
        return [found]

    return workspace.for_each_condition(options.about, work)


def _entropy(chances: Array) -> float:
    possible = chances[chances > 0]
    return float(-(possible * np.log2(possible)).sum())


def _settings(axes: list[Axis]) -> Iterator[list[Expr]]:
    """For each combination of the terms' values, the factors that say it holds."""
    options = [[ops.log(ops.equal(term, float(k))) for k in range(size)] for term, size in axes]
    return map(list, itertools.product(*options))


def _measured(batch: Batch, names: Sequence[str]) -> list[Atom]:
    def spellings(atom: Atom) -> set[str]:
        return {atom.name.replace(" ", ""), atom.name.partition("(")[0]}

    atoms = [atom for atom in batch.model.atoms if not (atom.given or atom.hidden)]
    wanted = {name.replace(" ", ""): name for name in names}
    for key, name in wanted.items():
        if not any(key in spellings(atom) for atom in atoms):
            raise mistakes.NOT_AN_ATOM.at(None, text=name)
    atoms = [atom for atom in atoms if not wanted or spellings(atom) & wanted.keys()]
    if unlisted := [atom for atom in atoms if not atom.domain.size]:
        raise mistakes.NOT_FINITE.at(None, form="design", atom=unlisted[0].name)
    return atoms


def _targets(batch: Batch, queries: Sequence[tree.Query]) -> dict[Evidence, list[Expr]]:
    """The propositions that are asked about, by their conditions."""
    targets: dict[Evidence, list[Expr]] = {}
    for question in batch.questions(queries):
        ask = question.value
        plain = question.on_trial is None and question.after_trial is None
        if not (isinstance(ask, Ask) and ask.kind == "P" and plain):
            raise mistakes.NOT_A_TARGET.at(question.span)
        targets.setdefault(ask.evidence, []).append(ask.targets[0])
    return targets


class _Informer:
    def __init__(self, batch: Batch, options: Options, solver: Solver) -> None:
        self._model = model = batch.model
        self._solver = solver
        self._measured = _measured(batch, options.measured)
        targets = _targets(batch, options.about)
        terms = [term for e, own in targets.items() for term in (*own, *e.claims)]
        # Two new trials inform each other through a table only if its cells are variables.
        another_trial = any(e.values for e in targets) or reads_in(tuple(terms))
        inner = leaves_of(Ask, terms)
        explicit = tables_of(model.atoms) if another_trial or inner else []
        likelihood = Likelihood(model, batch.trials, batch.trials.counts(), explicit)
        self._urns = likelihood.urns
        factors = model.prior_factors + likelihood.factors
        unknowns: list[Axis] = []
        for evidence, own in targets.items():
            scene = situation(model, self._urns, evidence, own)
            factors += scene.factors
            unknowns += [(t, 2) for t in dict.fromkeys(scene.targets) if isinstance(t, Term)]
        if not options.about:
            choices = GraphChoices(batch, solver).choices
            unknowns = [(c.taken, len(c.options)) for c in choices if len(c.options) > 1]
        self._islands = _islands(in_pieces(factors), unknowns)

    def bits(self, evidence: Evidence) -> float:
        seen = [atom for atom in self._measured if atom not in dict(evidence.world)]
        is_lasting = hypothesis_test()
        scene = situation(self._model, self._urns, evidence, [a.read(evidence.world) for a in seen])
        pairs = zip(scene.targets, seen, strict=True)
        outcomes = [(term, atom.domain.size or 0) for term, atom in pairs]
        of_trial = joint_of([*scene.factors, *scene.targets], is_lasting)
        depends_on = {v for v in variables(of_trial.terms()) if v not in of_trial.priors}
        factors, unknowns = self._connected([*scene.factors, *scene.targets])
        factors += scene.factors
        if depends_on <= {term for term, _ in unknowns}:  # these screen the outcome off the rest
            unknowns = [(term, size) for term, size in unknowns if term in depends_on]
        if not unknowns or not outcomes:
            return 0.0
        rows, columns = (math.prod(size for _, size in axes) for axes in (unknowns, outcomes))
        if _COPIES * rows * columns > memory.most_elements():
            raise TooCostly(math.inf)
        try:
            logs = Tabulator([*unknowns, *outcomes]).table(factors)
        except TooCostly:
            if rows * columns > _MOST_WEIGHED:
                raise
            logs = self._cell_by_cell(factors, unknowns, outcomes)
        joint = np.exp(logs).reshape(rows, columns)
        if np.isnan(joint).any():
            raise mistakes.NO_POSTERIOR.at(None, why="a query's conditions have probability zero")
        bits = _entropy(joint.sum(0)) + _entropy(joint.sum(1)) - _entropy(joint)
        return bits if bits > 1e-12 else 0.0

    def _cell_by_cell(
        self, factors: list[Expr], unknowns: list[Axis], outcomes: list[Axis]
    ) -> Array:
        """A posterior for each outcome, which leaves the planner free to use its faster sums."""
        columns = []
        for outcome in _settings(outcomes):
            beliefs = Bayesian(factors + outcome, 1, self._solver)
            total = beliefs.total[0, 0]
            shares = [beliefs.weigh(each)[0, 0] for each in _settings(unknowns)]
            columns.append(np.where(total > -np.inf, total + np.array(shares), -np.inf))
        return np.asarray(np.transpose(columns) - np.logaddexp.reduce(np.ravel(columns)))

    def _connected(self, terms: list[Expr]) -> _Island:
        """The factors and the unknowns that a trial's terms aren't independent of."""
        mentioned = variables(as_declared(terms, self._islands.__contains__).terms())
        touched = {id(own): own for var in mentioned if (own := self._islands.get(var))}.values()
        return _Island(
            [factor for island in touched for factor in island.factors],
            [unknown for island in touched for unknown in island.unknowns],
        )


class _Island(NamedTuple):
    factors: list[Expr]
    unknowns: list[Axis]


def _islands(factors: list[Expr], unknowns: list[Axis]) -> dict[Var, _Island]:
    """Each variable's share of the factors and unknowns, which is independent of the rest."""
    everything = [*factors, *[term for term, _ in unknowns]]
    found: dict[Var, _Island] = {}
    for part in independent_parts(as_declared(everything))[0]:
        found.update(dict.fromkeys(part.priors, _Island([], [])))
    for factor in factors:
        for var in variables([factor])[:1]:
            found[var].factors.append(factor)
    for term, size in unknowns:
        for var in variables([term])[:1]:
            found[var].unknowns.append((term, size))
    return found
