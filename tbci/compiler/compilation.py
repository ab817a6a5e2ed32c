"""Runs the compiler's stages in order, for one set of entities and settings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from tbci import mistakes
from tbci.compiler import cycles, expressions, forms
from tbci.compiler.entities import Entities
from tbci.compiler.evidence import Observation, check_observation
from tbci.compiler.ontology import Ontology
from tbci.compiler.params import Params
from tbci.compiler.program import Program
from tbci.compiler.queries import CheckedQuery
from tbci.compiler.rules import Rules
from tbci.compiler.scope import TRUTH, Cells, Code, Env, Scope
from tbci.diagnostics import Diagnostic, Errors, Span
from tbci.model import graphs, ops
from tbci.model.checks import Check
from tbci.model.distributions import NON_NEGATIVE, Range
from tbci.model.ground import Model
from tbci.model.terms import Expr, Term, Var, args_of, leaves
from tbci.syntax import tree


class Compilation:
    """What the stages share. `check` finds mistakes of name and type; `ground` follows."""

    def __init__(
        self,
        program: Program,
        ontology: Ontology,
        layers: Mapping[Span, int],
        cells: Cells | None,
    ) -> None:
        self.program = program
        self.ontology = ontology
        self.layers = layers
        """A `set` in a later layer wins."""
        self.env = Env({}, cells)
        self.entities = Entities(self)
        self.params = Params(self, sorted(program.of_kind(tree.Set), key=lambda s: layers[s.span]))
        self.rules = Rules(self, program.of_kind(tree.Rule))
        self.model = Model()
        self.warnings: dict[Span | None, Diagnostic] = {}
        self.trials: Callable[[], float] = lambda: 0.0
        """How many trials the data hold, once they are read."""
        self.observations: dict[Span, Observation] = {}
        self._forms: list[forms.CheckedForm] = []
        self._constraints: list[tuple[tree.Constraint, Code]] = []
        self._required: list[Term] = []

    def check(self, queries: Iterable[tree.Query]) -> None:
        errors = Errors()
        with errors:
            self.ontology.check_subtypes_are_declared()
        self.params.check_all(errors)
        self.rules.check_all(errors)
        for form in self.program.of_kind(tree.Form):
            with errors:
                self._forms.append(forms.check_form(form, self))
        for constraint in self.program.of_kind(tree.Constraint):
            with errors:
                self._check_constraint(constraint)
        heads = {form.head.name for form in self.program.of_kind(tree.Form)}
        misspelt = not heads <= self.ontology.predicates.keys()
        for predicate in self.ontology.predicates.values():
            with errors:
                if not (predicate.given or predicate.name in heads or misspelt):
                    raise mistakes.NO_FORM.at(predicate.span, name=predicate.name)
        for statement in self.program.of_kind(tree.Observe):
            with errors:
                self.observations[statement.span] = check_observation(statement, self)
        for query in queries:
            with errors:
                CheckedQuery(query, self)
        errors.raise_any()

    def ground(self) -> Model:
        errors, model = Errors(), self.model
        for kind in self.ontology.kinds.values():
            with errors:
                self.entities.names(kind)
                if kind.chances:
                    self.entities.chances(kind)
        errors.raise_any()
        for predicate in self.ontology.predicates.values():
            for atom in self.entities.atoms(predicate).values():
                model.atoms += filter(None, (atom, atom.partner))
        for index, atom in enumerate(model.atoms):
            atom.index = index
        for constraint, code in self._constraints:
            with errors:
                self._ground_constraint(constraint, code)
        for predicate in self.ontology.predicates.values():
            with errors:
                self.rules.ground_into(predicate, predicate.span)
        errors.raise_any()
        model.constraints += self.entities.declared_subtypes()
        forms.ground_forms(self._forms, self, errors)
        errors.raise_any()
        self._link_coordinates()
        self._settle_loops()
        return model

    def in_range(self, value: Expr, what: str, allowed: Range, span: Span, guard: Expr) -> Expr:
        """The value, which is an error if a possible hypothesis puts it out of range."""
        if not isinstance(value, Term):
            if allowed.low <= value <= allowed.high and not allowed.whole:
                return value
        elif related := [term for term in self._required if term.leaves & value.leaves]:
            guard = ops.and_(guard, *related)
        return Check(what, allowed, span)(value, guard)

    def note_uses(self, values: Iterable[Expr], gate: Expr) -> None:
        """Records that a form uses these terms, under hypotheses where `gate` holds."""
        for value in values:
            for leaf in leaves(value):
                if isinstance(leaf, Var):
                    self.model.gates.setdefault(leaf, []).append(gate)

    def warn(self, warning: Diagnostic) -> None:
        self.warnings.setdefault(warning.span, warning)

    def _check_constraint(self, constraint: tree.Constraint) -> None:
        scope = Scope(self, f"a `{constraint.keyword}`", {})
        if constraint.value is None:
            self.model.acyclic = True
        elif constraint.keyword == "require":
            self._constraints.append(
                (constraint, expressions.expect(constraint.value, scope, TRUTH))
            )
        else:
            weight = expressions.checked(constraint.value, scope, "a weight", NON_NEGATIVE)
            self._constraints.append((constraint, weight))

    def _ground_constraint(self, constraint: tree.Constraint, code: Code) -> None:
        value = code.run(self.env)
        self.model.constraints.append((ops.log(value), constraint.span))
        if constraint.keyword == "require":
            parts = args_of(value, ops.and_) or (value,)
            self._required += [part for part in parts if isinstance(part, Term)]

    def _link_coordinates(self) -> None:
        """An edge to or from a point is one to or from both of its coordinates."""
        for atom in self.model.atoms if any(atom.partner for atom in self.model.atoms) else ():
            atom.causes |= {
                c.partner: edge
                for c, edge in atom.causes.items()
                if c.partner and c.partner is not atom
            }
            if atom.partner and not atom.given:
                atom.partner.causes = atom.causes | {atom: 1.0}

    def _settle_loops(self) -> None:
        statements = self.program.of_kind(tree.Constraint)
        for loop in cycles.order_atoms(self.model):
            if self.model.acyclic:
                span = next(statement.span for statement in statements if statement.value is None)
                self.model.constraints.append((ops.log(graphs.acyclic(loop)), span))
            else:
                cycles.check_loop(loop, self.rules)
