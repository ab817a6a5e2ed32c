"""Random theories in which reals, points, counts, times and truths cause one another."""

import operator

import numpy as np

from . import plane
from . import simulation as sim
from .forms import block
from .plane import Point
from .simulation import Atom, Formula, Question, Scene, Simulation, Trial, formula

SOLVABLE = [
    ("2 * {} + 1", lambda y: [(y - 1) / 2], lambda x: 2),
    ("1 - {} / 4", lambda y: [4 * (1 - y)], lambda x: 1 / 4),
    ("exp({} / 2)", lambda y: [2 * np.log(y)], lambda x: np.exp(x / 2) / 2),
    ("({} - 1) ^ 2", lambda y: [1 - np.sqrt(y), 1 + np.sqrt(y)], lambda x: 2 * np.abs(x - 1)),
    ("abs({})", lambda y: [-y, y], lambda x: 1),
]
"""Functions, with their roots and the sizes of their slopes."""


def random_simulation(rng, has_points=False):
    """One whose answers a few particles can estimate."""
    while True:
        with np.errstate(all="ignore"):
            case = Maker(rng, has_points).case()
        *errors, _ = (error for _, error in case.estimates(4000))
        case.questions = [q for q, error in zip(case.questions, errors, strict=True) if error < 0.3]
        if case.questions:
            return case


def rounded(value, digits):
    if isinstance(value, complex):
        return Point(round(value.real, digits), round(value.imag, digits))
    return round(value, digits)


class Maker:
    def __init__(self, rng, has_points):
        self.has_points, self.planar_params, self.matrices = has_points, [], []
        self.rng, self.theory = rng, Simulation()
        self.atoms, self.resolution = self.theory.atoms, rng.choice([0.5, 1])
        self.random = np.random.default_rng(rng.getrandbits(32))
        self.spare_params = rng.choice([0, 1, 1, 2])

    def maybe(self, chance):
        return self.rng.random() < chance

    def param(self, law):
        self.theory.params[name := f"w{len(self.theory.params)}"] = law
        return name

    def number(self):
        """The text of a number between 0 and 1."""
        if not self.spare_params or self.maybe(0.6):
            return str(self.rng.choice([0.2, 0.4, 0.5, 0.7, 0.9]))
        self.spare_params -= 1
        bell = sim.truncated(sim.normal(formula("0.5"), formula("0.4")), 0, 1)
        return self.param(self.rng.choice([sim.uniform(formula("0"), 1), bell]))

    def is_time(self, name):
        return name in self.atoms and self.atoms[name].kind.startswith("time")

    def is_point(self, name):
        return name in self.atoms and self.atoms[name].kind == "point"

    def amount(self, name):
        """The text of a number that an atom or param gives."""
        is_planar = self.is_point(name) or name in self.planar_params
        return f"distance({name}, [1, 0.5])" if is_planar else name

    def drive(self, causes):
        """The text of a weighted sum of the causes."""
        read = [self.amount(c) for c in causes]
        read = [f"min({c}, 2)" if self.is_time(c) else c for c in read]
        signs = [self.rng.choice("++-") for _ in read]
        return self.number() + "".join(
            f" {s} {self.number()} * {x}" for s, x in zip(signs, read, strict=True)
        )

    def rate(self, causes):
        drive = self.drive(causes)
        return formula(
            self.rng.choice(
                [f"0.3 + 3 * logistic({drive})", f"exp(min({drive}, 2))", f"0.5 + abs({drive})"]
            )
        )

    def real_law(self, causes):
        style = self.rng.choice(["normal"] * 4 + ["uniform", "lognormal", "gamma", "truncated"])
        if style == "gamma":
            return sim.gamma(
                self.rng.choice([1, 1, 2, 3]), formula(f"0.5 + abs({self.drive(causes)})")
            )
        centre, spread = self.drive(causes), formula(f"0.5 + {self.number()}")
        if style == "uniform":
            return sim.uniform(formula(centre), 3)
        if style == "normal":
            return sim.normal(formula(centre), spread)
        squashed = formula(f"logistic({centre})")
        if style == "lognormal":
            return sim.lognormal(squashed, formula("0.4"))
        return sim.truncated(sim.normal(squashed, spread), -1, 2)

    def add_atom(self, name):
        earlier = list(self.atoms)
        causes = self.rng.sample(earlier, min(len(earlier), self.rng.choice([1, 1, 2])))
        kinds = {self.atoms[cause].kind for cause in causes}
        time = f"time({self.resolution})"
        kind = self.rng.choice(["real", "real", "real", "count", "", "", time, *sorted(kinds)])
        kind = "point" if self.has_points and self.maybe(0.5) else kind
        edges = {c: 1 if self.is_point(c) else self.rng.choice([1, 1, 0.5]) for c in causes}
        atom = self.atoms[name] = Atom(name, kind, edges)
        if kind == "real":
            self.explain_real(atom, causes, kinds)
        elif kind == "point":
            self.explain_point(atom, causes, kinds)
        elif kind == "count":
            atom.law = sim.poisson(self.rate(causes))
        elif kind == time and kinds <= {time}:
            self.explain_arrival(atom, causes)
        elif kind == time:
            rate = formula(f"0.5 + abs({self.drive(causes)})")
            atom.law = sim.ticks(sim.gamma(self.rng.choice([1, 2]), rate), self.resolution)
        else:
            atom.law = sim.bernoulli(formula(f"logistic({self.drive(causes)})"))

    def explain_real(self, atom, causes, kinds):
        if kinds == {"real"} and self.atoms[causes[0]].law and self.maybe(0.3):
            text, roots, slope = self.rng.choice(SOLVABLE)
            function = formula(text.format(causes[0]))
            atom.causes, atom.reads = {causes[0]: 1}, (causes[0], roots, slope)
            atom.text, atom.value = f"= {function.text}", lambda v, _: function.of(v)
        elif kinds == {""} and self.maybe(0.6):
            atom.law = sim.mixture(
                self.real_law([]), {cause: self.real_law([]) for cause in causes}
            )
        elif self.maybe(0.12):
            switch = formula(self.param(sim.bernoulli(formula("0.4"))))
            atom.law = sim.either(switch, self.real_law(causes), self.real_law(causes))
        else:
            atom.law = self.real_law(causes)

    def point_law(self, causes):
        if not causes and self.maybe(0.6):
            return plane.box(Point(-2, -1), self.rng.choice([Point(3, 2.5), Point(2, 4)]))
        spread = plane.covariance(*self.rng.choice([(1, 0, 1), (1.5, 0.6, 0.8), (0.7, -0.5, 2)]))
        if self.spare_params and self.maybe(0.3):
            self.spare_params -= 1
            spread = formula(self.param(plane.inverse_wishart(self.rng.choice([5, 7]), spread)))
            self.matrices.append(spread.text)
        if len(causes) == 1 and self.is_point(causes[0]):
            return plane.normal(formula(causes[0]), spread)
        if not causes and self.spare_params and self.maybe(0.5):
            self.spare_params -= 1
            self.planar_params.append(centre := self.param(self.point_law([])))
            return plane.normal(formula(centre), spread)
        return plane.normal(
            plane.point(formula(self.drive(causes)), formula(self.number())), spread
        )

    def explain_point(self, atom, causes, kinds):
        if not (causes and kinds <= {"", "point"} and self.maybe(0.7)):
            atom.law = self.point_law(causes)
            return
        components = []
        for cause in causes:
            atom.causes[cause] = self.rng.choice([1, 0.5])
            # A point acts whenever it has its edge.
            key, read = ((cause, atom.name), [cause]) if self.is_point(cause) else (cause, [])
            components.append((cause, operator.itemgetter(key), self.point_law(read)))
        atom.law = plane.mixture(self.point_law([]), components)

    def moves_a_point(self, name):
        effects = [atom.name for atom in self.atoms.values() if name in atom.causes]
        return any(self.is_point(effect) or self.moves_a_point(effect) for effect in effects)

    def explain_arrival(self, atom, causes):
        def delay():
            if self.maybe(0.5):
                return sim.gamma(self.rng.choice([1, 2]), formula(f"1 + {self.number()}"))
            fixed = self.rng.choice([0, 0.5, 1.2])
            return sim.Law(str(fixed), None, lambda v, u: fixed)

        rate = formula(f"0.3 + {self.number()}")
        entries = [(cause, formula(self.number()), delay()) for cause in causes]

        def value(v, noise):
            first = sim.on_grid(-np.log(noise("background")) / rate.of(v), self.resolution)
            for cause, strength, wait in entries:
                due = v[cause] + sim.on_grid(wait.quantile(v, noise(cause)), self.resolution)
                first = np.where(noise((cause, 1)) < strength.of(v), np.minimum(first, due), first)
            return first

        lines = [f"{cause}: {w.text} after {wait.text}" for cause, w, wait in entries]
        atom.text = "~ " + block("first_arrival", [f"background: {rate.text}", *lines])
        atom.value = value

    def happening(self, settings):
        values = Trial(self.atoms, self.truth, self.random, Scene(settings, {}, [])).actual
        return {name: values[name][0].item() for name in self.atoms}

    def typical(self, name, value=None):
        value = self.happening({})[name] if value is None else value
        return rounded(value, 2) if self.atoms[name].kind else bool(value)

    def claim(self, name, value):
        """A proposition that holds when the atom has about that value."""
        kind, x = self.atoms[name].kind, self.typical(name, value)
        if not kind:
            return formula(f"{'not ' * (not x)}{name}", f"{name} == {x}")
        if kind == "point":
            return formula(f"distance({name}, {x}) < 1.5")
        if kind != "real" and self.maybe(0.6):
            return formula(f"{name} = {x}", f"{name} == {x}")
        return formula(self.rng.choice([f"{name} > {x - 1:.2f}", f"{name} < {x + 1:.2f}"]))

    def scene(self, names, share_seen):
        # Setting a real leaves a function of it with no density.
        sources = {atom.reads[0] for atom in self.atoms.values() if atom.reads}
        free = [name for name in names if name not in sources]
        forced = self.rng.sample(free, 1) if free and self.maybe(0.3) else []
        settings = {name: self.typical(name) for name in forced}
        values, reals, claims, pinned = self.happening(settings), {}, [], set()
        for name in [name for name in names if name not in settings and self.maybe(share_seen)]:
            source = (self.atoms[name].reads or [name])[0]
            has_density = self.atoms[name].kind in ("real", "point")
            if has_density and source not in pinned and self.maybe(0.75):
                reals[name] = rounded(values[name], 3)
                pinned.add(source)
            else:
                claims.append(self.claim(name, values[name]))
        return Scene(settings, reals, claims)

    def question(self):
        names = list(self.atoms)
        name = names[max(self.rng.randrange(len(names)) for _ in "12")]
        others = [other for other in names if other != name]
        kind, target = "P", self.claim(name, None)
        if self.atoms[name].kind and self.maybe(0.5):
            kind, target = "mean", formula(self.amount(name))
        style = self.rng.choice(["new", "new", "world", "world", "old", "hypothesis", "inner"])
        edges = [(c, a.name) for a in self.atoms.values() for c, p in a.causes.items() if p < 1]
        unknowns = [Formula(" -> ".join(edge), operator.itemgetter(edge)) for edge in edges]
        unknowns += [formula(self.amount(p)) for p in self.theory.params if p not in self.matrices]
        if style == "hypothesis" and unknowns:
            return Question("mean", self.rng.choice(unknowns), self.scene(names, 0.2))
        if style == "inner" and not self.has_points:  # It would be refused as too costly.
            return Question(kind, target, self.scene(others, 0), inner=True)
        causes = [cause for cause in self.atoms[name].causes if not self.moves_a_point(cause)]
        changes = {c: self.typical(c) for c in self.rng.sample(causes, 1)} if causes else None
        if style == "old" and self.theory.trials:
            on = self.rng.randrange(len(self.theory.trials))
            return Question(kind, target, self.theory.trials[on], changes, on + 1)
        if style == "world" and changes:
            return Question(kind, target, self.scene(names, 0.5), changes)
        return Question(kind, target, self.scene(others, 0.5))

    def case(self):
        for name in "ABCD"[: self.rng.choice([2, 2, 3, 3, 4])]:
            self.add_atom(name)
        self.truth = self.theory.hypotheses(1, self.random)
        scenes = [self.scene(list(self.atoms), 0.8) for _ in range(self.rng.randint(0, 2))]
        self.theory.trials = [scene for scene in scenes if scene.reals or scene.claims]
        self.theory.questions = [self.question() for _ in range(3)]
        return self.theory
