"""With one chemical a mouse, a gene's edges are independent given its background rate."""

from functools import cache

import numpy as np


def quadrature(data):
    """The likelihood is a polynomial, and these Gauss rules have enough nodes to be exact."""
    given, prior = np.array(data["x"]), data["prior"]
    control, sizes = given.sum(axis=1) == 0, given.sum(axis=0)
    w0, w0_weights = _gauss(degree=len(given))
    w, w_weights = _gauss(degree=sizes.max())
    off = np.outer(1 - w0, 1 - w)

    @cache
    def group(effects, mice):
        """Log probability of one chemical's mice by w0: jointly with its edge, and in all."""
        edge = np.log(prior * ((1 - off) ** effects * off ** (mice - effects)) @ w_weights)
        return edge, np.logaddexp(edge, np.log(1 - prior) + _log_bernoulli(w0, effects, mice))

    values = []
    for expressed in np.array(data["genes"]):
        edge, either = np.array(list(map(group, expressed @ given, sizes))).swapaxes(0, 1)
        log_p = either.sum(axis=0) + _log_bernoulli(w0, expressed[control].sum(), control.sum())
        posterior = w0_weights * np.exp(log_p - log_p.max())
        values.extend(np.exp(edge - either) @ posterior / posterior.sum())
    return values


def _log_bernoulli(p, effects, trials):
    return effects * np.log(p) + (trials - effects) * np.log1p(-p)


def _gauss(degree):
    nodes, weights = np.polynomial.legendre.leggauss(degree // 2 + 1)
    return (nodes + 1) / 2, weights / 2
