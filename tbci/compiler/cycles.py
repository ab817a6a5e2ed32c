"""Orders the atoms, and rejects the cycles that have no meaning."""

from __future__ import annotations

from tbci import mistakes
from tbci.compiler.rules import Rules
from tbci.model import ops
from tbci.model.atoms import Atom
from tbci.model.graphs import cycle_through, strong_components
from tbci.model.ground import Model
from tbci.model.noisy_or import NoisyOr
from tbci.model.terms import args_of, leaves
from tbci.model.times import FirstArrival


def order_atoms(model: Model) -> list[tuple[Atom, ...]]:
    """Ranks the atoms, and returns their loops."""
    loops = []
    for rank, component in enumerate(strong_components(model.atoms, lambda atom: atom.causes)):
        loop = tuple(sorted(component, key=lambda atom: atom.index)) if component[1:] else ()
        for atom in component:
            atom.rank, atom.loop = rank, loop
        loops += [loop] if loop else []
    return loops


def check_loop(loop: tuple[Atom, ...], rules: Rules) -> None:
    for effect in loop:
        for cause in effect.causes:
            is_stated = (cause, effect) in rules.makers
            if cause.loop is loop and is_stated and (reason := _objection(cause, effect)):
                cycle = " -> ".join(atom.name for atom in cycle_through(cause, effect))
                span = rules.makers[cause, effect][0].rule.span
                raise mistakes.CYCLE.at(span, cycle=cycle, reason=reason)


def _objection(cause: Atom, effect: Atom) -> str | None:
    """Why the edge can't lie on a cycle: a least fixed point needs causes that only ever help."""
    read = cause.read()
    if isinstance(effect.form, FirstArrival):
        terms = [t for a in effect.form.attempts.values() for t in (a.power, *a.delay.params)]
        return (
            f"a strength or delay reads {cause.name}" if read in leaves(ops.add(*terms)) else None
        )
    if not isinstance(effect.form, NoisyOr):
        return f"{effect.name} is not a `noisy_or` or a `first_arrival`"
    for entry in effect.form.causes.values():
        if read in leaves(entry.power):
            return f"a strength reads {cause.name}"
        if read in leaves(entry.present):
            literals = args_of(entry.present, ops.and_) or (entry.present,)
            if entry.prevents:
                return f"{cause.name} prevents {effect.name}"
            if any(literal is not read and read in leaves(literal) for literal in literals):
                return f"{cause.name} is negated"
    return None
