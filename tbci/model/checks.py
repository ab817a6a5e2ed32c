"""Keeps a probability, a rate or the like in its range, whenever its value becomes known."""

from __future__ import annotations

from typing import Any

import numpy as np

from tbci import mistakes
from tbci.diagnostics import Span
from tbci.model import ops
from tbci.model.distributions import Range
from tbci.model.terms import Expr, Op, Term, Var, bounds, leaves, subterms

_ROUNDING = 1e-12
_IF_RULED_OUT = "if the data rule those hypotheses out anyway, write `max(..., 0)`"


class Check(Op):
    """Passes on its first argument. Out of range where its second is true, that is an error."""

    def __init__(self, what: str, allowed: Range, span: Span) -> None:
        super().__init__(
            "check", self._verify, self._simplify, (allowed.low, allowed.high), holds_data=True
        )
        self._what, self._allowed, self._span = what, allowed, span

    def _simplify(self, value: Expr, matters: Expr) -> Expr | None:
        allowed = self._allowed
        if not isinstance(value, Term):
            if allowed.low <= value <= allowed.high and not allowed.whole:
                return value
            return float(self._verify(value, matters != 0))
        low, high = bounds(value)
        if low > allowed.high or high < allowed.low or any(map(_may_lack_value, subterms([value]))):
            return None
        # A continuous variable never quite reaches the open end of a range.
        if not allowed.whole and low >= min(allowed.low, 0.0) and high <= _closed(allowed.high):
            continuous = any(isinstance(v, Var) and not v.size for v in value.leaves)
            if low >= allowed.low or continuous:
                return value
        if allowed.low < 0 and allowed.high > 1 and not allowed.whole:
            return value
        # An atom's variable gets its prior, and so its range, only after its effects are made.
        if (
            isinstance(value, Var)
            and hasattr(value, "prior")
            and matters == 1
            and not allowed.whole
        ):
            self._verify(low - 1 if low < allowed.low else high + 1, True, f"{low:g} to {high:g}")
        return None

    def _verify(self, value: Any, matters: Any, shown: str = "") -> Any:
        allowed = self._allowed
        slack = _ROUNDING if allowed.low == 0 else 0.0
        fine = (value >= allowed.low - slack) & (value <= allowed.high + _ROUNDING)
        if allowed.whole:
            fine &= value == np.floor(value)
        wrong = np.logical_and(np.logical_not(fine), matters)
        if wrong.any():
            first = np.broadcast_to(value, wrong.shape)[wrong].flat[0]
            verb = "ranges from" if shown else "can be" if wrong.ndim else "is"
            details = {"what": self._what, "range": allowed.wording, "verb": verb}
            shown = shown or ("undefined" if np.isnan(first) else f"{first:.6g}")
            hint = _IF_RULED_OUT if allowed.whole and wrong.ndim and first < 0 else ""
            raise mistakes.OUT_OF_RANGE.at(self._span, value=shown, hint=hint, **details)
        return np.clip(np.nan_to_num(value), allowed.low, allowed.high)


def _may_lack_value(term: Term) -> bool:
    """As the log of a negative number does, and 0 / 0. Bounds say nothing of that."""
    if term.op in (ops.log, ops.sqrt) or (term.op is ops.power and not _is_whole(term.args[1])):
        return bounds(term.args[0])[0] < 0
    if term.op is ops.div and all(leaf.size for leaf in leaves(term.args[1])):
        return all(low <= 0 <= high for low, high in map(bounds, term.args))
    return any(arg != arg for arg in term.args)


def _is_whole(exponent: Expr) -> bool:
    return not isinstance(exponent, Term) and exponent.is_integer()


def _closed(high: float) -> float:
    return np.inf if high > 1e308 else high
