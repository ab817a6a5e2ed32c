"""The form of a table whose probabilities arrive as one array, as a network's do."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tbci.compiler import reading
from tbci.compiler.scope import Env, Scope
from tbci.model.atoms import Atom
from tbci.model.forms import Form, Tabled
from tbci.syntax import tree


def constant_table(body: tree.Constants, scope: Scope) -> Callable[[Atom, Env], Form]:
    logs = np.log(body.probabilities / body.probabilities.sum(-1, keepdims=True))
    causes = [(reading.predicate_of(cause, scope)[0], cause.span) for cause in body.causes]
    atoms = scope.unit.entities.atoms

    def ground(atom: Atom, env: Env) -> Form:
        return Tabled(logs, tuple([reading.read(atoms(p)[()], env, span) for p, span in causes]))

    return ground
