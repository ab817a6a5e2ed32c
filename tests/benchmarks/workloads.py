"""What is measured, against whom, and what counts as success."""

from dataclasses import dataclass, field

from . import instances, networks


@dataclass(frozen=True)
class Instance:
    make: object
    size: tuple = ()
    reference: str = None  # a solver; without one, the first rival's exact answer serves

    def data(self):
        return self.make(*self.size)


@dataclass(frozen=True, eq=False)
class Entry:
    """One contestant on one instance: a solver timed in-process, or a command timed whole."""

    label: str
    instance: Instance = None
    solver: str = None  # "module.function" within this package
    options: dict = field(default_factory=dict)
    command: tuple = ()  # or a function that makes one from the instance
    whole: bool = False  # whether a solver's time is its whole process's, imports included


@dataclass(frozen=True)
class Goal:
    speedup: float = None  # at least this many times as fast as the fastest rival
    slowdown: float = None  # at most this many times as long
    error: float = None
    exact: bool = False
    gigabytes: float = None


@dataclass(frozen=True)
class Workload:
    goal: Goal
    tbci: Entry
    rivals: tuple = ()  # the goal is set against the fastest of these
    others: tuple = ()  # shown, but no part of the goal
    reseeded: Entry = None  # must agree with `tbci` within their reported errors

    @property
    def entries(self):
        return [self.tbci, *self.rivals, *self.others, *filter(None, [self.reseeded])]


def tbci(kind, instance, label="tbci", seed=None):
    options = {} if seed is None else {"method": "auto", "tolerance": 0.01, "seed": seed}
    return Entry(label, instance, f"contestants.product.{kind}", options)


def peer(label, solver, instance, **options):
    return Entry(label, instance, f"contestants.with_{solver}", options)


def exact(error=1e-9, **limits):
    return Goal(exact=True, error=error, **limits)


def two_seeds(kind, instance):
    again = tbci(kind, instance, "tbci, seed 2", seed=2)
    return Workload(Goal(), tbci(kind, instance, seed=1), reseeded=again)


def bif_process(name, kind):
    """Whole processes: the `tbci` command against a pgmpy script."""

    def command(data):
        return "tbci", "query", data["path"], "-q", networks.query(kind, data)

    instance = Instance(networks.network, (name,), f"contestants.with_pyagrum.{kind}")
    rival = Entry("pgmpy", instance, f"contestants.with_pgmpy.{kind}", whole=True)
    return Workload(exact(1e-6, speedup=8), Entry("tbci", instance, command=command), [rival])


def bif_marginals(name, rivals, **goal):
    instance = Instance(networks.network, (name,))
    ours = Entry("tbci", instance, "contestants.product_on_bif.marginals")
    theirs = [peer(rival, f"{rival.lower()}.marginals", instance) for rival in rivals]
    return Workload(exact(1e-6, **goal), ours, theirs)


BLOCKS_2 = Instance(instances.two_blocks, (), "references.blocks.enumerated")
BLOCKS_60 = Instance(instances.sparse_blocks, (60,))
BLOCKS_200 = Instance(instances.sparse_blocks, (200,), "references.blocks.gibbs")
DENSE_24 = Instance(instances.dense_blocks, (24,))
TABLES = Instance(instances.tables, (1000,), "references.tables.rationals")
NETWORK = Instance(instances.noisy_or_network, (100,))
BALLS_3 = Instance(instances.balls, (3,))
BALLS_4 = Instance(instances.balls, (4,), "references.balls.enumerated")
BALLS_6 = Instance(instances.balls, (6,), "references.balls.metropolis")
DAGS_15 = Instance(instances.dag_rows, (15,))
DAGS_18 = Instance(instances.dag_rows, (18,))
DAGS_30 = Instance(instances.dag_rows, (30,), "references.dags.metropolis")
MIXED = Instance(instances.mixed_injections, (100,), "references.mixed_injections.metropolis")
SINGLE_100, SINGLE_1000 = (
    Instance(instances.single_injections, (genes,), "references.single_injections.quadrature")
    for genes in (100, 1000)
)
CASES_200, CASES_2000 = (
    Instance(instances.cases, (n,), "references.clusters.importance") for n in (200, 2000)
)
FOOTNOTE_13, LONG_SWEEP = (Instance(dict, ((("draws", n),),)) for n in (10_000, 400_000))

WORKLOADS = {
    "blocks-60": Workload(
        exact(speedup=2, gigabytes=2),
        tbci("blocks", BLOCKS_60),
        [peer("pyAgrum", "pyagrum.blocks", BLOCKS_60)],
    ),
    "blocks-dense-24": Workload(
        exact(speedup=3, gigabytes=1),
        tbci("blocks", DENSE_24),
        [peer("pgmpy", "pgmpy.blocks", DENSE_24), peer("pyAgrum", "pyagrum.blocks", DENSE_24)],
    ),
    "tables-1000": Workload(
        Goal(speedup=2, error=1e-8),
        tbci("tables", TABLES),
        [peer("pyAgrum grid", "pyagrum.tables", TABLES)],
    ),
    "counterfactual-100": Workload(
        exact(speedup=1),
        tbci("counterfactual", NETWORK),
        [peer("pyAgrum twin network", "pyagrum.counterfactual", NETWORK)],
    ),
    **{
        f"bif-{label}-{name}": bif_process(name, kind)
        for label, kind in (("cli", "marginals"), ("do", "intervention"))
        for name in ("alarm", "hepar2", "win95pts", "andes", "pigs")
    },
    "bif-pigs": bif_marginals("pigs", ["pyAgrum"], speedup=1),
    "bif-andes": bif_marginals("andes", ["pyAgrum"], slowdown=3),
    "bif-munin1": bif_marginals("munin1", ["pyAgrum", "pgmpy"], speedup=2, gigabytes=2),
    "startup": Workload(
        exact(slowdown=1.8),
        Entry("tbci", BLOCKS_2, command=("tbci", "query", "models/backward_blocking.theory")),
        [Entry("imports alone", command=("python", "-c", "import numpy, lark, click"))],
    ),
    "balls-3": Workload(
        exact(speedup=5), tbci("balls", BALLS_3), [peer("WebPPL", "webppl.balls", BALLS_3)]
    ),
    "balls-4": Workload(
        exact(speedup=1),
        tbci("balls", BALLS_4),
        [peer("WebPPL on 3 balls", "webppl.balls", BALLS_3)],
    ),
    "dags-15": Workload(
        exact(speedup=2), tbci("dags", DAGS_15), [peer("sumu", "sumu.dags", DAGS_15)]
    ),
    "dags-18": Workload(
        exact(gigabytes=2), tbci("dags", DAGS_18), [peer("sumu", "sumu.dags", DAGS_18)]
    ),
    "blocks-200": Workload(
        Goal(speedup=1, error=0.01),
        tbci("blocks", BLOCKS_200, seed=1),
        [peer("numpy Gibbs script", "numpy.blocks", BLOCKS_200)],
        [peer("pyAgrum loopy propagation", "pyagrum.blocks", BLOCKS_200, loopy=True)],
    ),
    "genes-10x100": Workload(
        Goal(speedup=30, error=0.01),
        tbci("genes", MIXED, seed=1),
        [peer("NumPyro", "numpyro.genes", MIXED)],
    ),
    "genes-50x1000": Workload(
        exact(slowdown=12, gigabytes=1),
        tbci("genes", SINGLE_1000),
        [tbci("genes", SINGLE_100, "tbci on 100 genes")],
    ),
    "sweep-10000": Workload(
        exact(speedup=20),
        Entry("tbci", FOOTNOTE_13, "contestants.sweeps.together"),
        [Entry("tbci, a query a draw", FOOTNOTE_13, "contestants.sweeps.one_by_one")],
    ),
    "jobs-2": Workload(
        exact(speedup=1.6),
        Entry("tbci", LONG_SWEEP, "contestants.sweeps.on_workers", {"jobs": 2}),
        [Entry("tbci, --jobs 1", LONG_SWEEP, "contestants.sweeps.on_workers", {"jobs": 1})],
    ),
    "balls-6": two_seeds("balls", BALLS_6),
    "dags-30": two_seeds("dags", DAGS_30),
    "clusters-2000": Workload(
        Goal(slowdown=12, error=0.05),  # the default tolerance, for a log Bayes factor
        tbci("clusters", CASES_2000, seed=1),
        [tbci("clusters", CASES_200, "tbci on 200 points", seed=1)],
    ),
}
