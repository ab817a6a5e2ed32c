"""What an experimenter arranges on a trial: its given atoms and its interventions."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

from tbci import limits, mistakes
from tbci.compiler.evidence import check_observation, spell_value
from tbci.compiler.scope import Unbatchable, known, whole_number
from tbci.model.atoms import Atom
from tbci.model.ground import Model
from tbci.model.questions import Evidence
from tbci.study.batch import Batch
from tbci.study.learner import Learner
from tbci.syntax import tree

Settings = tuple[tuple[Atom, float], ...]


class Arrangement(NamedTuple):
    evidence: Evidence
    times: int | None = None

    def __str__(self) -> str:
        parts = [spell_value(atom, value) for atom, value in self.evidence.values]
        parts += [f"do({spell_value(atom, value)})" for atom, value in self.evidence.world]
        return ", ".join(parts) or "only observe"


def arranged(statement: tree.Observe, batch: Batch) -> Arrangement:
    """Written as an `observe` is."""
    observation, env = check_observation(statement, batch.unit), batch.unit.env
    evidence = observation.evidence(env)
    if evidence.claims or not all(atom.given for atom, _ in evidence.values):
        raise mistakes.NOT_ARRANGED.at(statement.span)
    for _, value in evidence.world:
        known(value, statement.span, "the value that an atom is set to")
    if statement.times is None:
        return Arrangement(evidence)
    times = whole_number(observation.times.run(env), statement.times.span, "the number of trials")
    return Arrangement(evidence, times)


def check_one_posterior(learner: Learner, ignores_data: bool = False) -> None:
    """Raises unless the batch is one condition, with a distribution over hypotheses."""
    if learner.batch.size > 1:
        raise Unbatchable
    if learner.batch.unit.ontology.predicates and not learner.model.atoms:
        raise mistakes.NO_ATOMS.at(None)
    learner.check_prior()
    if ignores_data:
        return
    why = None
    if learner.maximises:
        why = "`estimate mle` keeps only the best parameters"
    elif learner.posterior(learner.batch.trials.counts()).beliefs.total[0, 0] == float("-inf"):
        why = f"no hypothesis allows {learner.first_impossible[0]}, after what came before it"
    if why:
        raise mistakes.NO_POSTERIOR.at(None, why=why)


def _some(atoms: list[Atom], most: int, first_value: int) -> Iterator[Settings]:
    """Each way to give values to at most so many of the atoms."""
    for count in range(min(most, len(atoms)) + 1):
        for chosen in combinations(atoms, count):
            options = [range(first_value, atom.domain.size or 0) for atom in chosen]
            for values in product(*options):
                yield tuple(zip(chosen, map(float, values), strict=True))


def every_arrangement(model: Model, most_on: int | None, interventions: int) -> list[Arrangement]:
    """Simplest first. Setting an atom that causes nothing would only hide it, so none is set."""
    named = [atom for atom in model.atoms if not atom.hidden]
    switches = [atom for atom in named if atom.given and atom.domain.kind == "boolean"]
    dials = [atom for atom in named if atom.given and atom.domain.kind != "boolean"]
    if unlisted := [atom for atom in dials if not atom.domain.size]:
        raise mistakes.NOT_FINITE.at(None, form="design", atom=unlisted[0].name)
    causes = {cause for atom in model.atoms for cause in atom.causes}
    levers = [atom for atom in named if atom in causes and atom.domain.size and not atom.given]
    found: list[Arrangement] = []
    for world in _some(levers, interventions, 0):
        for on in _some(switches, len(switches) if most_on is None else most_on, 1):
            for levels in product(*[map(float, range(atom.domain.size or 0)) for atom in dials]):
                found.append(Arrangement(Evidence(world, (*on, *zip(dials, levels, strict=True)))))
                if len(found) > limits.CANDIDATES:
                    raise mistakes.TOO_MANY_CANDIDATES.at(None, limit=limits.CANDIDATES)
    return found
