"""What was understood of a theory, in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from tbci.compiler.ontology import quoted
from tbci.diagnostics import Diagnostic, listed
from tbci.inference.joint import joint_of
from tbci.inference.plans.planner import Solver
from tbci.inference.posterior import Bayesian
from tbci.inference.sums.grid import TooCostly
from tbci.inference.trials.likelihood import tables_of
from tbci.model import ops
from tbci.model.terms import CASE, Term, leaves
from tbci.study.answers import spell_graphs
from tbci.study.batch import Batch
from tbci.study.choices import GraphChoices
from tbci.study.learner import Learner
from tbci.study.workspace import Workspace

_MOST_LINES = 20


class Report(NamedTuple):
    sections: tuple[tuple[tuple[str | None, ...], dict[str, list[str]]], ...]
    """For each set of conditions that were understood alike: their names, and lines by heading."""
    diagnostics: tuple[Diagnostic, ...]

    def __repr__(self) -> str:
        lines: list[str] = []
        before: dict[str, list[str]] = {}
        for names, parts in self.sections:
            if named := [f'"{name}"' for name in names if name is not None]:
                title = f"Condition{'s' * (len(named) > 1)} {listed(named, 4)}"
                lines += ["", title] if lines else [title]
            for heading, body in parts.items():
                if body and body != before.get(heading):
                    lines += [f"{heading}:", *[f"  {line}" for line in body]]
            before = parts
        return "\n".join(lines)


def report(workspace: Workspace, solver: Solver) -> Report:
    def work(batch: Batch) -> list[tuple[str | None, dict[str, list[str]]]]:
        questions = batch.questions(None)
        learner = Learner(batch, solver)
        learner.check_prior()
        parts = {
            "Entities": list(_entities(batch)),
            "Ground rules": _shortened(list(_rules(batch))),
            "Hypotheses": list(_hypotheses(batch, solver)),
            "Data": list(_data(batch)),
            "Queries": _shortened([question.text for question in questions]),
            "Plan": _plan(learner),
        }
        return [(name, parts) for name in batch.names]

    described, notes = workspace.for_each_condition(None, work)
    alike: dict[str, tuple[list[str | None], dict[str, list[str]]]] = {}
    for name, parts in described:
        alike.setdefault(str(parts), ([], parts))[0].append(name)
    return Report(tuple((tuple(names), parts) for names, parts in alike.values()), tuple(notes))


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _shortened(lines: Sequence[str]) -> list[str]:
    if len(lines) <= _MOST_LINES:
        return list(lines)
    return [*lines[: _MOST_LINES - 1], f"... and {len(lines) - _MOST_LINES + 1:,} more"]


def _entities(batch: Batch) -> Iterator[str]:
    for kind in batch.unit.ontology.kinds.values():
        names = [] if kind.parent else batch.unit.entities.names(kind)
        if kind.hidden:
            yield f"{kind.name}: hidden, at most {len(names)}"
        elif not kind.parent:
            yield f"{kind.name}: {listed(map(quoted, names), 12) or 'none yet'}"


def _rules(batch: Batch) -> Iterator[str]:
    rules = batch.unit.rules
    for cause, effect, _ in batch.model.edges():
        ways = []
        for maker in rules.makers[cause, effect]:
            (rule, applies, chance, _), words = maker, []
            if isinstance(applies, Term):
                words.append(
                    f"where {rules.spell(rule.where, maker)}" if rule.where else "if it applies"
                )
            if rule.probability and chance != 1:
                shown = rules.spell(rule.probability, maker) if leaves(chance) else f"{chance:.4g}"
                words.append(f"with probability {shown}")
            ways.append(" ".join(words) or "always")
        yield f"{cause.name} -> {effect.name}  {'; or '.join(ways)}"


def _hypotheses(batch: Batch, solver: Solver) -> Iterator[str]:
    model = batch.model
    edges = [edge for _, _, edge in model.edges()]
    joint = joint_of([*edges, *model.gates, *model.prior_factors])
    priors = joint.priors
    finite = [var.size for var in priors if var.size]
    uncertain = sum(isinstance(edge, Term) for edge in edges)
    yield f"{_counted(len(edges), 'possible edge')}, {uncertain:,} uncertain"
    if CASE not in leaves(ops.add(*joint.terms())):
        with suppress(TooCostly):
            yield spell_graphs(GraphChoices(batch, solver.exactly()).count())
    yield _counted(len(finite), "finite unknown")
    if continuous := [var.name for var in priors if not var.size]:
        yield f"continuous unknowns: {listed(continuous)}"
    if tables := tables_of(model.atoms):
        yield f"free tables: {listed(table.atom.name for table in tables)}"


def _data(batch: Batch) -> Iterator[str]:
    fewest, most = int(batch.trials.totals.min()), int(batch.trials.totals.max())
    trials = _counted(most, "trial") if fewest == most else f"{fewest:,} to {most:,} trials"
    yield f"{trials}, in {_counted(len(batch.trials.values), 'distinct row')}"
    for (table, _, _), layout in zip(batch.parts, batch.layouts, strict=True):
        meanings = {layout.repeats: "how many times", layout.do: "which columns were set"}
        for target in layout.targets:
            args = [
                quoted(a) if isinstance(a, str) else f'cell("{table.headers[a]}")'
                for a in target.args
            ]
            atom = target.predicate.name + (f"({', '.join(args)})" if args else "")
            meanings.update(dict.fromkeys(target.columns, f"do({atom})" if target.forces else atom))
        meanings.update(dict.fromkeys(layout.unread, "not read"))
        yield f"{table.name}:"
        lines = [f"  {h}: {meanings.get(i, 'read by name')}" for i, h in enumerate(table.headers)]
        yield from _shortened(lines)


def _plan(learner: Learner) -> list[str]:
    if learner.maximises:
        return ["Maximise the likelihood of each independent part, from several starts"]
    beliefs = learner.posterior(learner.batch.trials.counts()).beliefs
    assert isinstance(beliefs, Bayesian)
    return beliefs.plan.describe()
