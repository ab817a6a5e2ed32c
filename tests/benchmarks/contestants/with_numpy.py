"""The script that a researcher would write for this one model."""

import numpy as np


def blocks(data, sweeps=1000, chains=100, seed=0):
    """Rao-Blackwellised Gibbs sampling, vectorised over chains."""
    rng, n, trials = np.random.default_rng(seed), data["n"], data["trials"]
    off = (1 - data["w0"]) * (1 - data["w"]) ** np.arange(n + 2)
    gain = np.diff(np.log([off, 1 - off]))  # log odds of one more blicket, by outcome and count
    outcome = np.array([active for _, active in trials])
    trials_of = [
        np.array([t for t, (placed, _) in enumerate(trials) if block in placed], int)
        for block in range(n)
    ]
    blicket, count = np.zeros((n, chains), int), np.zeros((len(trials), chains), int)
    against, total = 1 / data["prior"] - 1, np.zeros(n)
    for sweep in range(-sweeps // 10, sweeps):
        for block, own in enumerate(trials_of):
            others = count[own] - blicket[block]
            p = 1 / (1 + against * np.exp(-gain[outcome[own, None], others].sum(0)))
            blicket[block] = rng.random(chains) < p
            count[own] = others + blicket[block]
            total[block] += p.mean() * (sweep >= 0)
    return total / sweeps
