"""Works out the value of one `P(...)`, or one of its kin, from a posterior."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tbci import mistakes
from tbci.diagnostics import listed
from tbci.inference import moments
from tbci.inference.draws import Unconverged, standard_error
from tbci.inference.plans.plan import RELATIVE, Rare, Want
from tbci.inference.plans.sampled import LOG_ALLOWANCE
from tbci.inference.posterior import Bayesian, Situation, situation
from tbci.inference.quantiles import quantile
from tbci.inference.sums.grid import TooCostly
from tbci.inference.totals import confining
from tbci.inference.trials.likelihood import tables_of
from tbci.model import ops
from tbci.model.atoms import Read, reachable
from tbci.model.dirichlet import Table
from tbci.model.questions import Ask, Evidence, reads_in
from tbci.model.terms import (
    CASE,
    Args,
    Array,
    Expr,
    Term,
    Var,
    evaluate,
    leaves_of,
    subterms,
    variables,
)
from tbci.model.times import log_of_time
from tbci.study.learner import Learner, Posterior
from tbci.study.marginals import Marginals, probability, sole_leaf

_MOST_IMPROVEMENTS = 12
_FINEST_LEVEL = 5
"""A quantile at a jump may never settle, so its level need only be this much within tolerance."""
_OBSTACLES = TooCostly, Unconverged
"""Asks that meet one together then meet it each by itself, and say where it is."""
_UNDERFLOW = (
    "it hangs on the logs of numbers too small for a float; give the prior a shape of 0.1 or more"
)


class Figure(NamedTuple):
    values: Array
    """A column for each case, and rows as `Plan` describes. NaN is undefined."""
    reasons: dict[int, str]
    """Why it is undefined, by case."""
    notes: tuple[str, ...] = ()
    scale: Array | float = 1.0
    """How many times a probability's error it may have, if it is sampled."""


def _explicit_tables(targets: Args, evidence: Evidence) -> frozenset[Table]:
    """An inner question is about the probabilities in a table, so they can't be integrated out."""
    if not (inner := leaves_of(Ask, [*targets, *evidence.claims])):
        return frozenset()
    atoms = reachable([read.atom for read in reads_in(tuple(inner))], lambda atom: atom.causes)
    return frozenset(tables_of(atoms))


class Asker:
    """Answers asks from some counts of the rows, about a new trial or about the `actual` one."""

    def __init__(self, learner: Learner, counts: Array, actual: Evidence | None) -> None:
        self._learner, self._counts, self._actual = learner, counts, actual
        self._posteriors: dict[frozenset[Table], Posterior] = {}
        self._conditions: dict[tuple[frozenset[Table], Evidence], list[Expr]] = {}
        self._given: dict[tuple[frozenset[Table], Evidence], Array] = {}

    def shared(self, asks: Iterable[Ask]) -> dict[Ask, Figure]:
        """The figures of those asks that are cheaper to work out together."""
        alike: dict[Evidence, dict[Ask, Read]] = {}
        plain: dict[Ask, Var] = {}
        for ask in asks:
            leaf = sole_leaf(ask)
            if type(leaf) is Read and leaf.world == ask.evidence.world:
                alike.setdefault(ask.evidence, {})[ask] = leaf
            elif isinstance(leaf, Var) and not any(ask.evidence) and self._actual is None:
                plain[ask] = leaf
        figures = dict(self._of_hypothesis(plain))
        for evidence, reads in alike.items():
            if len(reads) > 1:
                known = dict(self._marginals(evidence, reads))
                for ask, read in reads.items():
                    if read in known:
                        figures[ask] = Figure(probability(ask.targets[0], read, known[read]), {})
        return figures

    def _of_hypothesis(self, asks: dict[Ask, Var]) -> Iterator[tuple[Ask, Figure]]:
        """Asks with no conditions, each about one variable whose exact marginal is at hand."""
        gates = self._learner.model.gates  # a variable that has one may earn a note
        with suppress(*_OBSTACLES):
            if asks and (beliefs := _if_possible(self._posterior(frozenset()))):
                for ask, var in asks.items():
                    chances = None if var in gates else beliefs.plan.known_marginal(var)
                    if chances is not None and chances.shape[1] == 1:
                        yield ask, Figure(probability(ask.targets[0], var, chances), {})

    def _marginals(
        self, evidence: Evidence, reads: dict[Ask, Read]
    ) -> Iterator[tuple[Read, Array]]:
        with suppress(*_OBSTACLES):
            posterior = self._posterior(_explicit_tables((), evidence))
            if beliefs := _if_possible(posterior):
                spell = partial(self._situation, posterior, evidence)
                marginals = Marginals(self._learner.model, beliefs, evidence, spell)
                yield from marginals.of(list(dict.fromkeys(reads.values())), len(reads))

    def _posterior(self, explicit: frozenset[Table]) -> Posterior:
        if explicit not in self._posteriors:
            self._posteriors[explicit] = self._learner.posterior(self._counts, explicit)
        return self._posteriors[explicit]

    def figure(self, ask: Ask) -> Figure:
        if ask.kind == "chi_square":
            values = self._chi_square(*[read for read in ask.targets if isinstance(read, Read)])
            return Figure(values, _where(np.isnan(values[0]), "a margin of its table is empty"))
        explicit = _explicit_tables(ask.targets, ask.evidence)
        posterior = self._posterior(explicit)
        scene = self._situation(posterior, ask.evidence, ask.targets)
        asked, weight = posterior, partial(self._weight_of, explicit, ask.evidence)
        sampling = self._learner.solver.sampling
        self._learner.solver.outgrown.clear()  # so that no answer hangs on the queries before it
        for _ in range(_MOST_IMPROVEMENTS):
            if sampling:
                sampling.used.clear()
            try:
                given = weight()
                figure = self._figure(ask, asked, scene, given, asked is not posterior)
            except Rare:  # so the sampler is run with the conditions imposed
                asked, scene = _imposed(posterior, scene)
                given = (weight := partial(_certain, asked))()
                figure = self._figure(ask, asked, scene, given, True)
            if not (given > -np.inf).any():
                return figure._replace(reasons=self._reasons(posterior, given))
            if not sampling or len(figure.values) == 1 or self._learner.maximises:
                break
            shortfall = (
                np.nanmax(standard_error(figure.values) / figure.scale, initial=0) / sampling.error
            )
            if shortfall <= 1 or not sampling.improve(shortfall):
                break
        notes = tuple(self._notes(ask, asked, scene, given))
        return figure._replace(
            reasons=figure.reasons | self._reasons(posterior, given), notes=notes
        )

    def _figure(
        self, ask: Ask, posterior: Posterior, scene: Situation, given: Array, is_imposed: bool
    ) -> Figure:
        if not (given > -np.inf).any():
            return Figure(np.full(given.shape, np.nan), {})
        expect = _expectation(posterior, scene, given, ask, is_imposed)
        if ask.kind == "quantile":
            values, slope = quantile(scene.targets[0], ask.level, expect)
        else:
            values, slope = self._value(ask, posterior, scene, expect), np.zeros(1)
        values = np.where(given > -np.inf, values, np.nan)
        reasons: dict[int, str] = {}
        if ask.kind == "support":
            reasons = _where(np.isnan(values[0]), "the prior already rules one side out")
        elif ask.kind in ("mean", "sd"):
            why = "it has no mean, as a ratio hasn't if its divisor can pass through 0"
            reasons = _where(np.isnan(values[0]), why)
        if scene.targets and _looks_far_out(ask, values):
            lost = moments.hangs_on_underflow(scene.targets[0], expect)
            lost = np.broadcast_to(lost, len(given[0]))
            values = np.where(lost, np.nan, values)
            reasons |= _where(lost, _UNDERFLOW)
        for hole in scene.holes:
            if hole != 0:
                gaps = posterior.beliefs.weigh([*scene.factors, ops.log(hole)])[0] > -np.inf
                values = np.where(gaps, np.nan, values)
                reasons |= _where(gaps, "some hypotheses rule out an inner question's conditions")
        scale: Array | float = LOG_ALLOWANCE if ask.kind in ("support", "log_evidence") else 1.0
        if (
            len(values) > 1
            and ask.kind in ("mean", "sd", "quantile")
            and not self._learner.maximises
        ):
            spread = 2 * np.fmax(moments.sd(scene.targets[0], expect)[0], 1)
            scale = np.fmax(np.fmax(spread, np.abs(values[0])), slope / _FINEST_LEVEL)
        return Figure(values, reasons, (), scale)

    def draws(self, targets: Args, evidence: Evidence, count: int, seed: int) -> list[Array]:
        """Joint draws of some terms, in one case whose data and evidence are possible."""
        posterior = self._posterior(_explicit_tables(targets, evidence))
        if not isinstance(posterior.beliefs, Bayesian):
            raise mistakes.NO_POSTERIOR.at(None, why="`estimate mle` keeps only the best fit")
        scene = self._situation(posterior, evidence, targets)
        beliefs, terms = posterior.beliefs.given(scene.factors, scene.targets)
        known: dict[Term, Any] = {CASE: 0, **beliefs.draws(variables(terms), count, seed)}  # type: ignore[dict-item]
        return [np.zeros(count) + evaluate(term, known) for term in terms]

    def _weight_of(self, explicit: frozenset[Table], evidence: Evidence) -> Array:
        """The log probability of a question's conditions."""
        key, beliefs = (explicit, evidence), self._posterior(explicit).beliefs
        if key not in self._conditions:
            self._conditions[key] = self._situation(self._posterior(explicit), evidence, ()).factors
        if key not in self._given or len(self._given[key]) > 1:  # a sampled one may have improved
            possible = beliefs.total[:1] > -np.inf
            want = RELATIVE._replace(by_totals=False)
            weight = beliefs.weigh(self._conditions[key], want) if possible.any() else 0.0
            self._given[key] = np.where(possible, weight, -np.inf)
        return self._given[key]

    def _situation(
        self, posterior: Posterior, evidence: Evidence, targets: Sequence[Expr]
    ) -> Situation:
        scene = situation(self._learner.model, posterior.urns, evidence, targets, self._actual)
        if not scene.holes:  # it has no inner question
            return scene
        held = confining([*scene.targets, *scene.holes], scene.factors, posterior.beliefs.weigh)
        return scene._replace(targets=[*map(held, scene.targets)], holes=[*map(held, scene.holes)])

    def _reasons(self, posterior: Posterior, given: Array) -> dict[int, str]:
        reasons = _where(given[0] == -np.inf, "its conditions have probability zero")
        for case in reasons:
            if self._actual or posterior.beliefs.total[0, case] == -np.inf:
                firsts = self._learner.first_impossible
                if first := firsts[case % len(firsts)]:
                    reasons[case] = f"no hypothesis allows {first}, after what came before it"
        return reasons

    def _value(
        self, ask: Ask, posterior: Posterior, scene: Situation, expect: moments.Expectation
    ) -> Array:
        if ask.kind == "log_evidence":
            after, before = (
                p.beliefs.sharp_total(RELATIVE) for p in (posterior, self._learner.prior())
            )
            return np.asarray(after - before)
        (target,) = scene.targets
        if ask.kind == "P":
            rows = expect(target)  # clipping each would hide how far the samples disagree
            return np.where(rows[0] > 1, rows - rows[0] + 1, rows)
        if ask.kind == "support":
            prior = self._learner.prior()
            before = _log_odds(
                prior, situation(self._learner.model, prior.urns, ask.evidence, ask.targets)
            )
            return np.where(np.isfinite(before), _log_odds(posterior, scene) - before, np.nan)
        return moments.mean(target, expect) if ask.kind == "mean" else moments.sd(target, expect)

    def _chi_square(self, first: Read, second: Read) -> Array:
        trials = self._learner.batch.trials
        a, b = trials.values_of(first.atom), trials.values_of(second.atom)
        both = ~np.isnan(a + b) & trials.is_trial
        table = np.zeros((first.size or 0, second.size or 0, self._counts.shape[1]))
        np.add.at(table, (a[both].astype(int), b[both].astype(int)), self._counts[both])
        expected = table.sum(1, keepdims=True) * table.sum(0) / table.sum((0, 1))
        return np.asarray(((table - expected) ** 2 / expected).sum((0, 1))[None])

    def _notes(
        self, ask: Ask, posterior: Posterior, scene: Situation, given: Array
    ) -> Iterator[str]:
        if off := dict.fromkeys(atom.name for atom in scene.taken_as_false):
            yield f"{listed(off, 5)} {'is' if len(off) == 1 else 'are'} taken as false"
        if tied := dict.fromkeys(atom.name for atom in scene.assumed_noise):
            yield f"assumes that worlds share the noise of {listed(tied, 5)} by inverse CDF"
        gates = self._learner.model.gates
        for var in variables(ask.targets) if ask.kind != "log_evidence" else ():
            used = ops.or_(*gates.get(var, [1.0]))
            if isinstance(used, Term) and not reads_in((used,)) and var not in used.leaves:
                idle = posterior.beliefs.weigh([*scene.factors, ops.log(ops.not_(used))]) - given
                if (idle[0] > -20).any():
                    yield f"{var.name} has no effect under part of the posterior"


def _looks_far_out(ask: Ask, values: Array) -> bool:
    """Whether the answer could hang on just how large a huge log is."""
    if ask.kind in ("mean", "sd"):
        return True
    if ask.kind == "quantile":
        return bool((np.abs(values[0]) > moments.FAR_LOG).any())
    constants = (x for term in subterms(ask.targets) for x in term.args if not isinstance(x, Term))
    return any(abs(x) > moments.FAR_LOG for x in constants)


def _if_possible(posterior: Posterior) -> Bayesian | None:
    beliefs = posterior.beliefs
    return beliefs if isinstance(beliefs, Bayesian) and (beliefs.total > -np.inf).all() else None


def _imposed(posterior: Posterior, scene: Situation) -> tuple[Posterior, Situation]:
    assert isinstance(posterior.beliefs, Bayesian)
    beliefs, terms = posterior.beliefs.given(scene.factors, [*scene.targets, *scene.holes])
    count = len(scene.targets)
    return posterior._replace(beliefs=beliefs), scene._replace(
        factors=[], targets=terms[:count], holes=terms[count:]
    )


def _certain(posterior: Posterior) -> Array:
    return np.where(posterior.beliefs.total[:1] > -np.inf, 0.0, -np.inf)


def _expectation(
    posterior: Posterior, scene: Situation, given: Array, ask: Ask, is_imposed: bool
) -> moments.Expectation:
    """One run with the conditions imposed serves every term, where ratios would need one each."""
    want = Want(float(given[0, given[0] > -np.inf].min(initial=np.inf)), by_totals=is_imposed)
    timed = ask.kind != "P" and any(read.atom.domain.tick for read in reads_in(ask.targets))

    def expect(x: Expr) -> Array:
        if isinstance(posterior.beliefs, Bayesian):
            x = posterior.beliefs.averaged(x, scene.factors)
        log_x = log_of_time(x) if timed else ops.log(x)
        return np.asarray(np.exp(posterior.beliefs.weigh([*scene.factors, log_x], want) - given))

    return expect


def _log_odds(posterior: Posterior, scene: Situation) -> Array:
    sides = scene.targets[0], ops.not_(scene.targets[0])
    holds, fails = (
        posterior.beliefs.weigh([*scene.factors, ops.log(side)], RELATIVE) for side in sides
    )
    return np.asarray(holds - fails)


def _where(undefined: Array, reason: str) -> dict[int, str]:
    return dict.fromkeys(np.flatnonzero(undefined).tolist(), reason) if undefined.any() else {}
