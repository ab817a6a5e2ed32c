"""One trial, in as many worlds as are asked about: its variables and its factors."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from tbci import mistakes
from tbci.data.trials import is_off_by_default
from tbci.inference.joint import Joint, joint_of
from tbci.inference.trials.gaussian import reduced
from tbci.inference.trials.pinning import Pinning, is_noiseless
from tbci.model import ops
from tbci.model.atoms import ACTUAL, Atom, Produced, Read, World, reachable, with_settings
from tbci.model.distributions import free_variable
from tbci.model.forms import Copy, Urns, drawn_from
from tbci.model.ground import Model
from tbci.model.loops import log_loop, without_prior
from tbci.model.questions import Evidence
from tbci.model.terms import Expr, Substitution, Var, hypothesis_test, leaves_of

_REAL = ("real", "point", "y")


class Trial:
    """Only the atoms that are asked about, and their ancestors, are ever made.

    An atom has one copy for each distinct set of values of its causes, so worlds that agree on
    them share it.
    """

    def __init__(
        self,
        model: Model,
        urns: Urns,
        known: Mapping[Atom, Expr] | None = None,
        base: World = ACTUAL,
        name: str = "a query's trial",
        inner: Callable[[Expr], Expr] = lambda expr: expr,
    ) -> None:
        """`known` atoms are accounted for elsewhere. `base` holds in every world.

        `inner` puts terms in the hypothesis in the place of inner questions.
        """
        self._inner = inner
        self._model, self._urns, self._base, self._name = model, urns, base, name
        self._known = dict(known or {})
        self.is_lasting = hypothesis_test()
        self._seen: dict[tuple[Atom, World], Expr] = {}
        self._values: dict[World, dict[Atom, Expr]] = {}
        self._copies: dict[Atom, dict[object, Copy]] = {}
        self._copy_in: dict[tuple[Atom, World], Copy] = {}
        self._loops: dict[tuple[Atom, ...], dict[object, dict[Atom, Copy]]] = {}
        self._factors: list[Expr] = []
        self.taken_as_false: dict[Atom, None] = {}
        self.assumed_noise: list[Atom] = []
        """Atoms whose worlds are tied together by the inverse-CDF convention."""

    def own_part(self, factors: Iterable[Expr]) -> Joint:
        return joint_of(factors, self.is_lasting)

    def see(self, values: Iterable[tuple[Atom, Expr]], world: World = ACTUAL) -> None:
        values = list(values)
        for atom, value in values:
            if not atom.given:
                self._seen.setdefault((atom, world), value)
            elif atom not in dict(self._base):
                self._known.setdefault(atom, value)
        for atom, value in values:
            self._factors.append(ops.log(ops.equal(self.value(atom, world), value)))

    def observe(self, evidence: Evidence) -> None:
        self.see(evidence.values, evidence.world)
        self._factors += [ops.log(self.resolve(claim)) for claim in evidence.claims]

    def resolve(self, expr: Expr) -> Expr:
        """The term, with this trial's values for the atoms that it reads."""
        expr = self._inner(expr)
        reads = leaves_of(Read, [expr])
        return Substitution({read: self._read(read) for read in reads})(expr) if reads else expr

    def _read(self, read: Read) -> Expr:
        value = self.value(read.atom, read.world)
        if not isinstance(read, Produced):
            return value
        if (copy := self._copy_in.get((read.atom, read.world))) is None:
            return 0.0  # it was set, so no cause produced it
        if read.cause not in copy.produced:
            copy.produced[read.cause] = free_variable("produced", 2)
        return copy.produced[read.cause]

    def value(self, atom: Atom, world: World) -> Expr:
        if world not in self._values:
            settings = {a: self.resolve(v) for a, v in with_settings(self._base, world)}
            self._values[world] = settings
        values, known = self._values[world], self._known

        def unmade(atoms: Iterable[Atom]) -> list[Atom]:
            return [a for a in atoms if a not in values and a not in known and not a.given]

        needed = reachable(unmade([atom]), lambda a: unmade(self._model.inputs(a)))
        for _, unit in itertools.groupby(needed, key=lambda a: a.rank):
            self._make(list(unit), world)
        return self._input(atom, values)

    def _input(self, atom: Atom, values: Mapping[Atom, Expr]) -> Expr:
        if atom in values:
            return values[atom]
        if atom in self._known:
            return self._known[atom]
        if not is_off_by_default(atom):
            raise mistakes.GIVEN_NOT_SET.at(None, atom=atom.name, trial=self._name)
        self.taken_as_false[atom] = None
        return 0.0

    def _make(self, unit: Sequence[Atom], world: World) -> None:
        """Gives values to one atom, or to the free atoms of one loop."""
        values = self._values[world]
        inputs: dict[Read, Expr] = {
            cause.read(): self._input(cause, values)
            for atom in unit
            for cause in atom.causes
            if not cause.loop or cause not in unit
        }
        key = (*unit, *inputs.values())
        if key not in self._copies.get(unit[0], ()):
            made = {atom: self._new_value(atom, world) for atom in unit}
            is_mechanism = bool(unit[0].loop) and not self._model.acyclic
            if not is_mechanism:
                inputs.update((atom.read(), value) for atom, value in made.items())
            change = Substitution(inputs)
            copies = {atom: Copy(atom.form.at(change), value, {}) for atom, value in made.items()}
            for atom, copy in copies.items():
                self._copies.setdefault(atom, {})[key] = copy
            if is_mechanism:
                self._loops.setdefault(unit[0].loop, {})[key] = copies
        for atom in unit:
            copy = self._copy_in[atom, world] = self._copies[atom][key]
            values[atom] = copy.value

    def _new_value(self, atom: Atom, world: World) -> Expr:
        seen = self._seen.get((atom, world))
        if seen is not None:
            return seen
        if atom.domain.size:
            return free_variable(atom.name, atom.domain.size)
        return Var(atom.name, None, atom.domain.interval)

    def factors(self) -> list[Expr]:
        """Everything that the trial adds to the joint. Nothing more can be asked of it after."""
        return self.finished([])[0]

    def finished(self, targets: Sequence[Expr]) -> tuple[list[Expr], list[Expr]]:
        """Those factors and some resolved terms, with the trial's normal variables made fewer."""
        factors, count = self._all_factors(), len(targets)
        if not any(atom.domain.kind in _REAL for atom in self._copies):
            return factors, list(targets)
        priors, terms = self.own_part([*targets, *factors])
        joint, simpler = reduced(Joint(priors, terms[count:]), terms[:count])
        if len(joint.priors) >= len(priors) and not targets:
            return factors, []  # a sampler moves the atoms themselves more easily than their noise
        for var, prior in joint.priors.items():
            var.prior = prior
        return joint.factors, simpler

    def _all_factors(self) -> list[Expr]:
        factors = self._factors + [
            log_loop(list(worlds.values())) for worlds in self._loops.values()
        ]
        noiseless: list[tuple[Atom, Var, Expr]] = []
        for atom, by_inputs in self._copies.items():
            if atom.loop in self._loops:
                continue
            copies = list(by_inputs.values())
            for place, copy in enumerate(copies if atom.domain.kind in _REAL else ()):
                if not isinstance(copy.value, Var) and is_noiseless(copy.form.distribution({})):
                    copies[place] = copy._replace(value=(unseen := Var(atom.name)))
                    noiseless.append((atom, unseen, copy.value))
            (form, value, produced), *others = copies
            if others and atom.domain.kind == "point":
                raise mistakes.POINT_COUNTERFACTUAL.at(None, atom=atom.name)
            if others or produced:
                factors.append(form.log_joint(copies, self._urns))
                self.assumed_noise += [atom] * (bool(others) and form.noise_is_assumed)
                continue
            distribution = form.distribution(self._urns)
            if atom.loop and not atom.domain.size and not distribution.outcomes():
                factors += [without_prior(value, atom.domain), distribution.log_prob(value)]
            elif isinstance(value, Var) and value.size and not self.is_lasting(value):
                value.prior = distribution
            else:
                factors.append(drawn_from(value, distribution))
            form.learn(value, self._urns)
        for atom, unseen, seen in sorted(noiseless, key=lambda n: (n[0].rank, n[0].index)):
            factors.append(Pinning(atom, seen, self.is_lasting).log_density(unseen))
        return factors
