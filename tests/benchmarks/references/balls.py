"""The stick-ball machine. Sets of balls are bit masks; `links[a]` is the set that a can move."""

import itertools

import numba
import numpy as np

from .replicates import pool

POWERS = (1.0, 0.8, 0.63, 0.5, 0.38)


def enumerated(data):
    n, (priors, within, shared), trials = data["n"], _wirings(data), _trials(data)
    pairs = list(itertools.permutations(range(n), 2))
    total, sums = 0.0, np.zeros(len(pairs) + 1)
    for present in itertools.product([0, 1], repeat=len(pairs)):
        links = np.zeros(n, np.int64)
        for a, b in itertools.compress(pairs, present):
            links[a] |= 1 << b
        blocked = _blocked(links, data["omega"])
        weights = priors * [_likelihood(blocked, seeds, trials) for seeds in within]
        weights *= (data["p"] / (1 - data["p"])) ** sum(present)
        total += weights.sum()
        sums += [*(weights.sum() * np.array(present)), weights @ shared]
    return sums / total


def metropolis(data, steps=800_000, chains=8):
    model = *_wirings(data), _trials(data), data["n"], data["p"] / (1 - data["p"]), data["omega"]
    return pool([_chain(*model, steps, seed) for seed in range(chains)])


def _trials(data):
    return np.array(
        [
            [1 << pushed if pushed >= 0 else 0, sum(m << ball for ball, m in enumerate(moved))]
            for pushed, moved in data["trials"]
        ]
    )


def _wirings(data):
    """For each way to attach movers: its prior, P(they hit only balls in a set) for each set,
    and whether balls 0 and 1 share one."""
    n, q, s, alpha = data["n"], data["q"], data["s"], data["alpha"]
    priors = {(): 1.0}
    for ball in range(n):  # a mover is named after its first ball, and -1 is none
        priors = {
            (*w, mover): p
            * (1 - q if mover < 0 else q * (w.count(mover) or s) / (s + ball - w.count(-1)))
            for w, p in priors.items()
            for mover in {-1, ball, *w}
        }
    outside, within = 1 - (np.arange(2**n)[:, None] >> np.arange(n) & 1), []
    for wiring in priors:
        spared = outside @ np.equal.outer(wiring, range(n))
        within.append((1 - alpha + alpha * (1 - data["omega"]) ** spared).prod(axis=1))
    shared = [float(w[0] == w[1] >= 0) for w in priors]
    return np.array(list(priors.values())), np.array(within), np.array(shared)


@numba.njit
def _blocked(links, omega):
    """P(no link from one set fires on another), for each pair of sets."""
    sets = 1 << len(links)
    blocked = np.ones((sets, sets))
    for a in range(len(links)):
        row = blocked[1 << a]
        for b in range(len(links)):
            for rest in range(1 << b):
                row[rest | 1 << b] = row[rest] * (1 - omega * (links[a] >> b & 1))
        for rest in range(1, 1 << a):
            for target in range(sets):
                blocked[rest | 1 << a, target] = blocked[rest, target] * row[target]
    return blocked


@numba.njit
def _likelihood(blocked, within, trials):
    everyone, result = len(within) - 1, 1.0
    filled = np.zeros(len(within))  # P(motion starts inside a set and spreads to all of it)
    for trial in range(len(trials)):
        pushed, moved = trials[trial, 0], trials[trial, 1]
        for group in range(moved + 1):
            filled[group] = 0.0
            if group & moved == group and group & pushed == pushed:
                filled[group], part = within[group], group
                while part:
                    part = (part - 1) & group
                    filled[group] -= filled[part] * blocked[part, group ^ part]
        # What rounding leaves of an impossible trial is far below any possible one.
        result *= filled[moved] * blocked[moved, everyone ^ moved] * (filled[moved] > 1e-12)
    return result


@numba.njit
def _propose(links, wiring, wirings):
    """Symmetric. Flipping several links at once trades one explanation for another."""
    links, n, flips = links.copy(), len(links), np.random.randint(4)
    for _ in range(flips):
        a = np.random.randint(n)
        b = (a + np.random.randint(1, n)) % n
        links[a] ^= 1 << b
        if np.random.random() < 0.2:  # with the flip above, this reverses a link
            links[b] ^= 1 << a
    rewire = not flips or np.random.random() < 0.1
    return links, np.random.randint(wirings) if rewire else wiring


@numba.njit
def _chain(priors, within, shared, trials, n, odds, omega, steps, seed):
    """Parallel tempering: the hotter copies hold spare links, and so cross between modes."""
    np.random.seed(seed)
    pairs = [(a, b) for a in range(n) for b in range(n) if a != b]
    complete = np.array([(1 << n) - 1 - (1 << a) for a in range(n)])
    states = [(complete, len(priors) - 1, 0.0) for _ in POWERS]
    sums = np.zeros(len(pairs) + 1)
    for step in range(-steps // 10, steps):
        for i, power in enumerate(POWERS):
            links, wiring = _propose(states[i][0], states[i][1], len(priors))
            weight = priors[wiring] * _likelihood(_blocked(links, omega), within[wiring], trials)
            for a, b in pairs:
                weight *= odds if links[a] >> b & 1 else 1.0
            if np.random.random() * states[i][2] ** power < weight**power:
                states[i] = links, wiring, weight
        for i in range(step % 2, len(POWERS) - 1, 2):
            gap = POWERS[i] - POWERS[i + 1]
            if np.random.random() * states[i][2] ** gap < states[i + 1][2] ** gap:
                states[i], states[i + 1] = states[i + 1], states[i]
        if step >= 0:
            links, wiring, _ = states[0]
            for i, (a, b) in enumerate(pairs):
                sums[i] += links[a] >> b & 1
            sums[-1] += shared[wiring]
    return sums / steps
