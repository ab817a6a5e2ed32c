"""Support for one source, by importance sampling round the posterior mode.

That is sound only for a plain cluster, where the one mode holds all the mass.
"""

import numpy as np
from scipy import optimize, special, stats

from .replicates import pool

SIDE = 10


def importance(data, draws=20_000, batches=8):
    points, rng = np.array(data["points"]), np.random.default_rng(0)
    crowded = points[np.exp(-((points[:, None] - points) ** 2).sum(axis=2)).sum(axis=1).argmax()]
    mode = optimize.minimize(lambda x: -_log_joint(x, points), [*crowded, 0, 0, 0, -1])
    proposal, runs = stats.multivariate_t(mode.x, mode.hess_inv, df=5, seed=rng), []
    for _ in range(1 + batches):
        xs = proposal.rvs(draws)
        log_w = np.array([_log_joint(x, points) for x in xs]) - proposal.logpdf(xs)
        runs.append([special.logsumexp(log_w) - np.log(draws)])
        if len(runs) == 1:  # the optimiser's Hessian is rough, so the first batch only refits
            w = special.softmax(log_w)
            proposal = stats.multivariate_t(w @ xs, np.cov(xs.T, aweights=w), df=5, seed=rng)
    return pool(runs[1:])


def _log_joint(x, points):
    """Log prior plus log likelihood ratio, with the precision as L L' for L = [[a, 0], [c, b]].

    An inverse-Wishart(4, I) spread makes a^2 and b^2 chi-square on 4 and 3 degrees, c normal.
    """
    centre, (log_a, log_b, c, logit) = x[:2], x[2:]
    if not all(0 <= coordinate <= SIDE for coordinate in centre):
        return -np.inf
    log_p, log_q = special.log_expit(logit), special.log_expit(-logit)
    prior = _log_chi(log_a, 4) + _log_chi(log_b, 3) - (c**2 + np.log(2 * np.pi)) / 2
    prior += log_p + log_q - 2 * np.log(SIDE)
    dx, dy = (points - centre).T
    distance = (np.exp(log_a) * dx + c * dy) ** 2 + (np.exp(log_b) * dy) ** 2
    near = log_a + log_b - distance / 2 + np.log(SIDE**2 / (2 * np.pi))
    return prior + np.logaddexp(log_q, log_p + near).sum()


def _log_chi(log_x, degrees):
    """The density of log x, where x^2 is chi-square."""
    constant = (degrees / 2 - 1) * np.log(2) + special.gammaln(degrees / 2)
    return degrees * log_x - np.exp(2 * log_x) / 2 - constant
