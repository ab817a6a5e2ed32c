"""Seeded instances. Standard library only, so that no contestant gets an import for free."""

import random


def two_blocks():
    """Backward blocking. Answers: whether each block is a blicket."""
    return {
        "n": 2,
        "prior": 1 / 3,
        "w": 0.9,
        "w0": 0.1,
        "trials": [[[0, 1], 1], [[0, 1], 1], [[0], 1]],
    }


def sparse_blocks(n):
    """2n trials of three blocks each. Answers: whether each block is a blicket."""
    return _blocks(n, lambda rng: rng.sample(range(n), 3))


def dense_blocks(n):
    """As `sparse_blocks`, but each block is on each trial with probability 0.3."""
    return _blocks(n, lambda rng: [block for block in range(n) if rng.random() < 0.3])


def _blocks(n, pick):
    rng = random.Random(n)
    blicket = [rng.random() < 1 / 3 for _ in range(n)]
    trials = []
    for _ in range(2 * n):
        placed = sorted(pick(rng))
        chance = 1 - 0.9 * 0.1 ** sum(blicket[block] for block in placed)
        trials.append([placed, int(rng.random() < chance)])
    return {"n": n, "prior": 1 / 3, "w": 0.9, "w0": 0.1, "trials": trials}


def tables(count):
    """Distinct (effects, trials) with the cause, then without. Answers: P(edge) for each."""
    rng, found = random.Random(3), [(6, 8, 2, 8)]
    while len(found) < count:
        n = rng.choice([8, 16, 32, 60, 100])
        table = (rng.randint(0, n), n, rng.randint(0, n), n)
        if table not in found:
            found.append(table)
    return {"tables": found}


def mixed_injections(genes):
    """200 mice, each given any of 10 chemicals. Answers: P(edge), by gene and then chemical."""
    rng = random.Random(4)
    mice = [[int(rng.random() < 0.3) for _ in range(10)] for _ in range(200)]
    return {"x": mice, "genes": [_gene(rng, mice) for _ in range(genes)], "prior": 0.1}


def single_injections(genes):
    """500 mice, each given at most one of 50 chemicals. Answers: as for `mixed_injections`."""
    rng = random.Random(50)
    given = [rng.randrange(50) if rng.random() < 0.9 else None for _ in range(500)]
    mice = [[int(chemical == one) for chemical in range(50)] for one in given]
    return {"x": mice, "genes": [_gene(rng, mice) for _ in range(genes)], "prior": 0.1}


def _gene(rng, mice):
    background = rng.random()
    strengths = [rng.random() * (rng.random() < 0.1) for _ in mice[0]]
    return [_noisy_or(rng, background, mouse, enumerate(strengths)) for mouse in mice]


def _noisy_or(rng, background, state, causes):
    return int(rng.random() < background or any(state[c] and rng.random() < w for c, w in causes))


def noisy_or_network(n):
    """Two parents a node, five nodes seen, x = y = 1. Answer: P(y, had x been 0)."""
    rng = random.Random(n)
    leak = [round(rng.uniform(0.05, 0.2), 2) for _ in range(n)]
    edges = []
    for node in range(n):
        parents = sorted(rng.sample(range(max(0, node - 8), node), min(node, 2)))
        edges.append([[parent, round(rng.uniform(0.4, 0.9), 2)] for parent in parents])
    # Choose an x that matters to y: the one with the greatest weight of paths to it.
    influence = [0.0] * (n - 1) + [1.0]
    for node in reversed(range(n)):
        for parent, w in edges[node]:
            influence[parent] += w * influence[node]
    x, y = max(range(n // 4, n // 2), key=influence.__getitem__), n - 1
    world = _world(rng, leak, edges)
    while not (world[x] and world[y]):
        world = _world(rng, leak, edges)
    seen = [x, y, *rng.sample([node for node in range(n) if node not in (x, y)], 3)]
    return {
        "n": n,
        "leak": leak,
        "edges": edges,
        "x": x,
        "y": y,
        "evidence": [[v, world[v]] for v in seen],
    }


def _world(rng, leak, edges):
    state = []
    for background, causes in zip(leak, edges, strict=True):
        state.append(_noisy_or(rng, background, state, causes))
    return state


def dag_rows(n):
    """500 rows of n binary variables. Answers: P(a -> b) for a != b, by a and then b.

    The model is BDeu with an equivalent sample size of 1, uniform over all DAGs.
    """
    rng, edges = random.Random(n), []
    for node in range(n):
        parents = rng.sample(range(node), min(node, rng.randint(1, 2)))
        edges.append([(parent, rng.uniform(0.3, 0.8)) for parent in parents])
    return {"n": n, "rows": [_world(rng, [0.25] * n, edges) for _ in range(500)]}


def balls(n):
    """Stick-ball trials, as [pushed ball or -1, who moved]; 0 and 1 share a mover, 1 -> 2 -> ...

    Answers: P(a -> b) for a != b, by a and then b; then P(balls 0 and 1 share a mover).
    """
    rng, trials = random.Random(70 + n), []
    for trial in range(12):
        pushed = -1 if trial < 8 else trial % n
        active, moved = trial < 3 or rng.random() < 0.36, []
        for ball in range(n):
            driven = active if ball < 2 else moved[ball - 1]
            moved.append(int(ball == pushed or (driven and rng.random() < 0.75)))
        trials.append([pushed, moved])
    return {"n": n, "p": 0.01, "q": 0.035, "s": 4, "alpha": 0.36, "omega": 0.75, "trials": trials}


def cases(n):
    """Points in a 10 x 10 square, a fifth of them round one source. Answer: support for one."""
    rng, points = random.Random(n), []
    while len(points) < n:
        if rng.random() < 0.2:
            point = rng.gauss(3.5, 0.7), rng.gauss(6, 0.5)
        else:
            point = rng.uniform(0, 10), rng.uniform(0, 10)
        if all(0 < coordinate < 10 for coordinate in point):
            points.append([round(coordinate, 4) for coordinate in point])
    return {"points": points}
