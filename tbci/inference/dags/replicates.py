"""Runs independent chains over graphs on two threads, and estimates the total weight from each."""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np

from tbci import progress
from tbci.inference.dags.blocks import new_block
from tbci.inference.dags.catalogue import Catalogue, Listing, Search, catalogue_of
from tbci.inference.dags.chain import Chain, advance, anchor_at, new_chain
from tbci.inference.dags.scores import new_scorer, score
from tbci.inference.dags.weights import IMPOSSIBLE, Problem, Weights
from tbci.inference.draws import MOST_STORED, REPLICATES, Draws
from tbci.model.terms import Array

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 2
_CALL_NANOSECONDS = 3e7
_PILOT_NANOSECONDS = 1e9
_SEARCH_SHARE, _WARM_UP_SHARE, _DRAW_SHARE, _TOTAL_SHARE = 0.15, 0.08, 0.62, 0.15
_PULLS = -2 * np.log(np.arange(1, 49) / 48)
_HOLD = 40.0
_STAGES = (0.2, 0.2, 0.6)
_LOOKS = 4
_FOREVER = 1 << 62


class _Stopped(Exception):
    pass


class Worker:
    """One thread's memory. It is always given the same jobs, so its count of work repeats."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.scorer, self._block = new_scorer(weights), new_block()
        self.stop = threading.Event()
        self._searches: dict[int, Search] = {}

    @property
    def work(self) -> float:
        return float(self.scorer.work[0])

    def check(self) -> None:
        if self.stop.is_set():
            raise _Stopped

    def search(self, node: int, graphs: Array, budget: float, rng: np.random.Generator) -> Listing:
        if node not in self._searches:
            self._searches[node] = Search(self.weights, self.scorer, node, self.check)
        return self._searches[node].extend(graphs, budget, rng)

    def run(
        self,
        catalogue: Catalogue,
        chain: Chain,
        rounds: int = _FOREVER,
        budget: float = math.inf,
        pull: float = 0.0,
        stored: int = 0,
    ) -> tuple[int, Array]:
        """Counts afresh. Returns the number of rounds, and evenly spaced graphs from them."""
        chain.edge_counts.fill(0)
        chain.distance_counts.fill(0)
        path = np.zeros((stored, len(chain.causes)), np.int64)
        fixed = self.weights, catalogue, self.scorer, self._block, chain
        done, limit, spacing = 0, self.work + budget, rounds // max(stored, 1)
        while done < rounds and self.work <= limit:
            self.check()
            until = min(self.work + _CALL_NANOSECONDS, limit)
            done = advance(*fixed, pull, spacing, path, done, rounds, until)
        return done, path

    def log_weight(self, graph: Array) -> float:
        return sum(score(self.weights, self.scorer, *family) for family in enumerate(graph))

    def log_total(self, catalogue: Catalogue, chain: Chain, path: Array, rounds: int) -> float:
        """One good graph's weight over its probability.

        That is a product of ratios, from holding the chain to the graph and slowly letting go.
        Unlike tempering, this never has to pass through the prior's dense graphs.
        """
        anchor_at(chain, max(path[:: -(-len(path) // 64)], key=self.log_weight))
        total = self.log_weight(chain.anchor)
        if total < IMPOSSIBLE / 2:
            return -math.inf
        each = max(rounds // len(_PULLS), 8)
        for harder, pull in itertools.pairwise([_HOLD, *_PULLS]):
            self.run(catalogue, chain, each // 4, pull=pull)
            self.run(catalogue, chain, each - each // 4, pull=pull)
            distances = np.flatnonzero(chain.distance_counts)
            shares = chain.distance_counts[distances] / chain.distance_counts.sum()
            total -= np.logaddexp.reduce(np.log(shares) - (harder - pull) * distances)
        return total


def _shared_out(
    workers: Sequence[Worker],
    job: Callable[[Worker, T], R],
    items: Sequence[T],
    report: Callable[[], None],
) -> list[R]:
    def lane(number: int) -> list[R]:
        return [job(workers[number], item) for item in items[number :: len(workers)]]

    with ThreadPoolExecutor(len(workers)) as pool:
        try:
            lanes = [pool.submit(lane, number) for number in range(len(workers))]
            while wait(lanes, 0.1).not_done:
                report()
        except BaseException:
            for worker in workers:
                worker.stop.set()
            raise
    return [lanes[at % len(lanes)].result()[at // len(lanes)] for at in range(len(items))]


def sample(problem: Problem, effort: float, rng: np.random.Generator) -> Draws:
    weights, budget = problem.weights, effort * _PILOT_NANOSECONDS
    nodes, workers = len(weights.free), [Worker(weights) for _ in range(_THREADS)]
    chains = [new_chain(weights, rng) for _ in range(REPLICATES)]
    with progress.task("Sampling graphs", budget) as advance_bar:
        reported = 0.0

        def report() -> None:
            nonlocal reported
            work = sum(worker.work for worker in workers)
            advance_bar(work - reported)
            reported = work

        def each(job: Callable[[Worker, T], R], items: Sequence[T]) -> list[R]:
            return _shared_out(workers, job, items, report)

        graphs, seeds = np.zeros((0, nodes), np.int64), rng.spawn(nodes)
        for share in _STAGES:
            # Few nodes use up what they are allowed.
            allowed = share * budget * _SEARCH_SHARE / math.sqrt(nodes)
            listings = each(lambda w, n: w.search(n, graphs, allowed, seeds[n]), range(nodes))
            catalogue = catalogue_of(listings)
            warm_up = share * budget * _WARM_UP_SHARE / (REPLICATES * _LOOKS)
            seen, pace = [], 0.0
            for _ in range(_LOOKS):
                pace += np.mean(each(lambda w, c: w.run(catalogue, c, budget=warm_up)[0], chains))
                seen += [chain.causes.copy() for chain in chains]
            graphs = np.array(seen)
        # The length is fixed in rounds, since stopping on work would favour costly graphs.
        rounds = math.ceil(pace * _DRAW_SHARE / (_WARM_UP_SHARE * share))
        stored = min(rounds, MOST_STORED // (REPLICATES * len(problem.places)))

        def replicate(worker: Worker, chain: Chain) -> tuple[Array, Array, float]:
            path = worker.run(catalogue, chain, rounds, stored=stored)[1]
            chances, more = chain.edge_counts / rounds, int(rounds * _TOTAL_SHARE / _DRAW_SHARE)
            return path, chances, worker.log_total(catalogue, chain, path, more)

        paths, chances, totals = map(np.array, zip(*each(replicate, chains), strict=True))
    places = problem.places.items()
    return Draws(
        {var: (paths[..., node] >> bit & 1).astype(float) for var, (node, bit) in places},
        {var: chances[:, node, bit] for var, (node, bit) in places},
        totals + problem.log_constant,
        sum(worker.work for worker in workers) / _THREADS,
    )
