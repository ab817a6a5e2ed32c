"""Draws hypotheses for each condition, and runs trials under them."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tbci import limits, mistakes
from tbci.compiler.scope import NUMBER
from tbci.data.trials import is_off_by_default
from tbci.diagnostics import Diagnostic
from tbci.inference.plans.planner import Solver
from tbci.inference.posterior import Bayesian
from tbci.inference.trials.likelihood import Likelihood
from tbci.inference.trials.simulation import Simulator
from tbci.model.atoms import Atom
from tbci.model.questions import Evidence
from tbci.model.terms import Array, Expr, Term, evaluate, variables
from tbci.study.arrangements import Arrangement, arranged, check_one_posterior
from tbci.study.batch import Batch
from tbci.study.learner import Learner
from tbci.study.workspace import Workspace
from tbci.syntax import tree


class Run(NamedTuple):
    """One drawn hypothesis, and the trials that it gave."""

    condition: str | None
    number: int
    edges: tuple[tuple[str, str], ...]
    params: dict[str, float | str]
    """The value of each param that has a prior, for named entities."""
    trials: dict[str, list[Any]]
    """A column for each atom, with cells as a table of trials spells them."""


class Options(NamedTuple):
    when: Sequence[tree.Observe]
    trials: int
    runs: int
    chance: float
    """That a true-or-false given atom holds, on a trial that doesn't set it."""
    prior: bool
    seed: int


def simulate(
    workspace: Workspace, options: Options, solver: Solver
) -> tuple[list[list[Run]], list[Diagnostic]]:
    cells = 0

    def work(batch: Batch) -> list[list[Run]]:
        nonlocal cells
        check_one_posterior(Learner(batch, solver), ignores_data=options.prior)
        plans = [arranged(when, batch) for when in options.when] or [Arrangement(Evidence())]
        times = [options.trials if plan.times is None else plan.times for plan in plans]
        cells += options.runs * max(sum(times), 1) * max(len(batch.model.atoms), 1)
        if cells > limits.SIMULATED:
            raise mistakes.TOO_MANY.at(None, what="simulated values", limit=limits.SIMULATED)
        return [list(_runs(batch, plans, times, options, solver))]

    return workspace.for_each_condition((), work)


def _runs(
    batch: Batch, plans: list[Arrangement], times: list[int], options: Options, solver: Solver
) -> Iterator[Run]:
    model, name, shape = batch.model, batch.names[0], (options.runs, sum(times))
    random = np.random.default_rng([options.seed, zlib.crc32((name or "").encode())])
    likelihood = Likelihood(model, batch.trials, batch.trials.counts() * (not options.prior), ())
    simulator = Simulator(model, likelihood.urns, random)
    edges, params = model.edges(), dict(_params(batch))
    wanted = [*simulator.mechanisms.values(), *(e for _, _, e in edges)]
    wanted += [term for term, _ in params.values()]
    beliefs = Bayesian(model.prior_factors + likelihood.factors, 1, solver)
    hypotheses = beliefs.draws(variables(wanted), options.runs, int(random.integers(2**31)))

    settings = _settings(batch, plans, times)
    for atom in filter(is_off_by_default, model.atoms):
        tossed = random.random(shape) < options.chance
        settings[atom] = np.where(np.isnan(settings[atom]), tossed, settings[atom])
    values = simulator.run(hypotheses, settings, shape) if shape[1] else {}
    columns = {
        ("x of " if atom.partner else "") + atom.name: _cells(
            atom, values[atom], None if atom.given else settings.get(atom)
        )
        for atom in model.atoms
        if atom in values and not atom.hidden
    }

    known: dict[Term, Any] = dict(hypotheses.items())

    def per_run(term: Expr) -> list[float]:
        found: list[float] = (np.zeros(options.runs) + evaluate(term, known)).tolist()
        return found

    present = [((cause.name, effect.name), per_run(edge)) for cause, effect, edge in edges]
    truths = {
        key: [labels[int(value)] if labels else value for value in per_run(term)]
        for key, (term, labels) in params.items()
    }
    for run in range(options.runs):
        yield Run(
            name,
            run + 1,
            tuple(edge for edge, exists in present if exists[run]),
            {key: drawn[run] for key, drawn in truths.items()},
            {header: rows[run] for header, rows in columns.items()},
        )


def _settings(batch: Batch, plans: list[Arrangement], times: list[int]) -> dict[Atom, Array]:
    """What each atom that is given or set is on each trial, with NaN where it is left alone."""
    each = [dict([*plan.evidence.values, *plan.evidence.world]) for plan in plans]
    settings = {}
    for atom in batch.model.atoms:
        if atom.given or any(atom in own for own in each):
            settings[atom] = np.repeat([own.get(atom, np.nan) for own in each], times)
            if atom.given and not is_off_by_default(atom) and np.isnan(settings[atom]).any():
                raise mistakes.GIVEN_NOT_SET.at(None, atom=atom.name, trial="a simulated trial")
    return settings


def _params(batch: Batch) -> Iterator[tuple[str, tuple[Expr, tuple[str, ...]]]]:
    """Each unknown number or named value: how it is spelt, its term, and its values' names."""
    unit = batch.unit
    for param in unit.ontology.params.values():
        kinds, type_ = unit.ontology.index_kinds(param), unit.params.type(param.name, param.span)
        named = not any(kind.root.hidden for kind in kinds)
        if param.random and named and (type_ == NUMBER or type_.labels or type_.name == "truth"):
            for index in unit.entities.indices(kinds, param.span):
                spelt = unit.entities.spell(param.name, kinds, index)
                yield spelt, (unit.params.value(param.name, index), type_.labels)


def _time(time: float) -> float | str:
    return "never" if time == np.inf else float(f"{time:.14g}")


def _cells(atom: Atom, values: Array, forced: Array | None) -> list[list[Any]]:
    domain = atom.domain
    if domain.kind in ("named", "numbered"):
        cells = np.array(domain.labels, object)[values.astype(int)]
    elif domain.kind in ("boolean", "count"):
        cells = values.astype(int).astype(object)
    elif domain.tick:
        cells = np.frompyfunc(_time, 1, 1)(values * domain.tick)
    else:
        cells = values.astype(object)
    if forced is not None:
        was_set = np.broadcast_to(~np.isnan(forced), cells.shape)
        cells[was_set] = [f"do({cell})" for cell in cells[was_set]]
    rows: list[list[Any]] = cells.tolist()
    return rows
