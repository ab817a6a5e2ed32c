"""Functional forms: how an atom's value follows from its causes' values and its own noise.

The compiler makes a form whose terms read the causes. `at` puts in their values on one trial, in
one world. Likelihoods, predictions and counterfactuals all come from the result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias

from tbci.model import ops
from tbci.model.atoms import Atom
from tbci.model.distributions import Distribution, Finite, either, log_shared_noise
from tbci.model.terms import Args, Array, Expr

if TYPE_CHECKING:
    from tbci.model.dirichlet import Table, Urn

Change: TypeAlias = Callable[[Expr], Expr]
Urns: TypeAlias = "dict[Table, Urn]"
"""What is known of each `generic` table whose probabilities are integrated out."""


class Copy(NamedTuple):
    """An atom in one world of a trial."""

    form: Form
    value: Expr
    produced: dict[Atom, Expr]
    """For each cause that is asked about, the variable that says whether it made the value."""


class Form:
    noise_is_assumed = True
    """Whether worlds share noise by the inverse-CDF convention, and not by a mechanism."""

    def at(self, change: Change) -> Self:
        raise NotImplementedError

    def distribution(self, urns: Urns) -> Distribution:
        """Of the atom in one world. It is `Finite` if the atom's domain is."""
        raise NotImplementedError

    def log_joint(self, copies: Sequence[Copy], urns: Urns) -> Expr:
        """The log probability of a finite atom's values in several worlds of one trial."""
        distributions = [finite(copy.form.distribution(urns)) for copy in copies]
        return log_shared_noise(distributions, [copy.value for copy in copies])

    def learn(self, value: Expr, urns: Urns) -> None:
        """Adds one trial's value to what later trials are predicted from."""

    def tables(self) -> list[tuple[Expr, Table]]:
        """Its `generic` tables, each with the term that says when it is in use."""
        return []


def finite(distribution: Distribution) -> Finite:
    assert isinstance(distribution, Finite)
    return distribution


class Drawn(Form):
    """A table, the modeller's own distribution, or a deterministic function."""

    def __init__(self, distribution: Distribution, noise_is_assumed: bool = True) -> None:
        self._distribution = distribution
        self.noise_is_assumed = noise_is_assumed

    def at(self, change: Change) -> Self:
        return type(self)(self._distribution.map(change), self.noise_is_assumed)

    def distribution(self, urns: Urns) -> Distribution:
        return self._distribution


class Tabled(Form):
    """Constant log probabilities, with an axis for each input and last the atom's own."""

    def __init__(self, logs: Array, inputs: Args) -> None:
        self._logs, self._inputs = logs, inputs

    def at(self, change: Change) -> Self:
        return type(self)(self._logs, tuple(map(change, self._inputs)))

    def distribution(self, urns: Urns) -> Distribution:
        columns = range(self._logs.shape[-1])
        return Finite(*[ops.lookup(self._logs[..., k], *self._inputs) for k in columns])


class Either(Form):
    """One of two forms, as the hypothesis decides."""

    def __init__(self, test: Expr, then: Form, otherwise: Form) -> None:
        self.test, self.branches = test, (then, otherwise)
        self.noise_is_assumed = then.noise_is_assumed or otherwise.noise_is_assumed

    def at(self, change: Change) -> Self:
        return type(self)(self.test, *[branch.at(change) for branch in self.branches])

    def distribution(self, urns: Urns) -> Distribution:
        return either(self.test, *[branch.distribution(urns) for branch in self.branches])

    def log_joint(self, copies: Sequence[Copy], urns: Urns) -> Expr:
        def log_branch(side: int) -> Expr:
            forms = [copy.form.branches[side] for copy in copies if isinstance(copy.form, Either)]
            taken = [copy._replace(form=form) for copy, form in zip(copies, forms, strict=True)]
            return forms[0].log_joint(taken, urns)

        return ops.where(self.test, log_branch(0), log_branch(1))

    def learn(self, value: Expr, urns: Urns) -> None:
        for branch in self.branches:
            branch.learn(value, urns)

    def tables(self) -> list[tuple[Expr, Table]]:
        tests = self.test, ops.not_(self.test)
        return [
            (ops.and_(test, used), table)
            for test, branch in zip(tests, self.branches, strict=True)
            for used, table in branch.tables()
        ]
