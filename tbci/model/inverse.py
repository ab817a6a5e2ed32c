"""Inverts a cdf that has no formula for its inverse."""

from __future__ import annotations

from typing import Any

import numpy as np

from tbci.model.terms import Args, Binding, Leaf, Term, evaluate

_REACH = 700.0
_HALVINGS = 62


class Inverse(Binding):
    """The least value of its variable at which its first argument reaches its second."""

    effort = 20.0 * _HALVINGS

    def __init__(self, variable: Leaf, whole: bool) -> None:
        """A `whole` value is found only nearly enough to be rounded."""
        super().__init__("inverse", [variable])
        self._variable, self._whole = variable, whole

    def evaluate(self, args: Args, values: dict[Term, Any]) -> Any:
        outer: dict[Term, Any] = {leaf: values[leaf] for leaf in self.free(args)}
        level = evaluate(args[1], values)
        low, high = np.array(-_REACH), np.array(_REACH)
        for _ in range(_HALVINGS):  # on a sinh scale, so that far values are found as precisely
            middle = (low + high) / 2
            reached = evaluate(args[0], outer | {self._variable: np.sinh(middle)}) >= level
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
            if self._whole and ((np.sinh(high) - np.sinh(low) < 0.25) | (low >= _REACH / 2)).all():
                break
        return np.where(high < _REACH, np.sinh(high), np.inf)
