"""Forward simulation with many particles at once, for theories that can't be enumerated.

A particle is a hypothesis with noise for each trial. It is weighted by what the trials saw: 0 or 1
for a proposition, and a density for a real value. `v` holds every param, edge and atom by name.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .forms import block


class Formula(NamedTuple):
    text: str
    of: Callable  # v -> array


def formula(text, python=None):
    """Text that means the same to numpy, unless `python` is given."""
    code = compile(python or text.replace("^", "**"), "<formula>", "eval")
    return Formula(text, lambda v: eval(code, FUNCTIONS, v))


FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "logistic": special.expit,
    "distance": lambda start, end: np.abs(start - complex(*end)),
    "never": np.inf,
}


class Law(NamedTuple):
    """Each function takes `v`, then a value or a uniform draw. Reals and points have a density."""

    text: str
    cdf: Callable
    quantile: Callable
    density: Any = None


def normal(mean, sd):
    return Law(
        f"normal({mean.text}, {sd.text})",
        lambda v, x: special.ndtr((x - mean.of(v)) / sd.of(v)),
        lambda v, u: mean.of(v) + sd.of(v) * special.ndtri(u),
        lambda v, x: (
            np.exp(-0.5 * ((x - mean.of(v)) / sd.of(v)) ** 2) / sd.of(v) / np.sqrt(2 * np.pi)
        ),
    )


def lognormal(mu, sigma):
    log = normal(mu, sigma)
    return Law(
        f"log{log.text}",
        lambda v, x: log.cdf(v, np.log(np.maximum(x, 0))),
        lambda v, u: np.exp(log.quantile(v, u)),
        lambda v, x: np.where(x > 0, log.density(v, np.log(x)) / x, 0),
    )


def uniform(low, width):
    return Law(
        f"uniform({low.text}, {low.text} + {width})",
        lambda v, x: np.clip((x - low.of(v)) / width, 0, 1),
        lambda v, u: low.of(v) + width * u,
        lambda v, x: ((low.of(v) <= x) & (x <= low.of(v) + width)) / width,
    )


def gamma(shape, rate):
    def density(v, x):
        scaled = rate.of(v) * np.maximum(x, 0)
        return (x > 0) * rate.of(v) * scaled ** (shape - 1) * np.exp(-scaled) / special.gamma(shape)

    def quantile(v, u):
        return (special.gammaincinv(shape, u) if shape != 1 else -np.log1p(-u)) / rate.of(v)

    return Law(
        f"gamma({shape}, {rate.text})" if shape != 1 else f"exponential({rate.text})",
        lambda v, x: special.gammainc(shape, rate.of(v) * np.maximum(x, 0)),
        quantile,
        density,
    )


def truncated(inner, low, high):
    def mass(v):
        return inner.cdf(v, high) - inner.cdf(v, low)

    return Law(
        f"truncated({inner.text}, {low}, {high})",
        lambda v, x: (inner.cdf(v, np.clip(x, low, high)) - inner.cdf(v, low)) / mass(v),
        lambda v, u: inner.quantile(v, inner.cdf(v, low) + u * mass(v)),
        lambda v, x: ((low <= x) & (x <= high)) * inner.density(v, x) / mass(v),
    )


def bernoulli(p):
    return Law(f"bernoulli({p.text})", None, lambda v, u: (u > 1 - p.of(v)) * 1.0)


def poisson(rate):
    def quantile(v, u):
        mean = rate.of(v)
        value, mass = np.zeros(len(u)), np.exp(-mean)
        below = mass
        for k in range(1, 200):
            if not (beyond := u > below).any():
                break
            value, mass = value + beyond, mass * mean / k
            below = below + mass
        return value

    return Law(f"poisson({rate.text})", None, quantile)


def on_grid(time, resolution):
    return np.floor(time / resolution + 1e-9) * resolution


def ticks(law, resolution):
    return Law(law.text, None, lambda v, u: on_grid(law.quantile(v, u), resolution))


def either(test, then, otherwise):
    def picked(first, second):
        return first and (lambda v, x: np.where(test.of(v), first(v, x), second(v, x)))

    text = f"if {test.text} then {then.text} else {otherwise.text}"
    return Law(text, *map(picked, then[1:], otherwise[1:]))


def mixture(background, components):
    """`components` maps the names of causes to laws."""

    def averaged(part):
        def function(v, x):
            acting = sum(v[cause] for cause in components)
            total = sum(v[cause] * part(law)(v, x) for cause, law in components.items())
            return np.where(acting, total / np.maximum(acting, 1), part(background)(v, x))

        return function

    cdf = averaged(lambda law: law.cdf)

    def quantile(v, u):
        ends = [law.quantile(v, u) for law in (background, *components.values())]
        low, high = np.min(ends, 0), np.max(ends, 0)
        for _ in range(16):
            reached = cdf(v, middle := (low + high) / 2) >= u
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return (low + high) / 2

    lines = [f"{cause}: {law.text}" for cause, law in components.items()]
    text = block("mixture", [f"background: {background.text}", *lines])
    return Law(text, cdf, quantile, averaged(lambda law: law.density))


@dataclass
class Atom:
    name: str
    kind: str  # its value type as declared, or "" if it is true or false
    causes: dict = field(default_factory=dict)  # atom's name: the probability of its edge
    law: Any = None  # a form with one uniform draw
    text: str = ""  # of any other form
    value: Any = None  # (v, noise) -> its value, where noise(key) is a uniform draw
    reads: Any = None  # for a function of one real: (its name, roots, |slope|)

    @property
    def lines(self):
        yield f"predicate {self.name}{f': {self.kind}' * bool(self.kind)}"
        for cause, chance in self.causes.items():
            yield f"rule {cause} -> {self.name}{f' with probability {chance}' * (chance < 1)}"
        yield f"form {self.name} {f'~ {self.law.text}' if self.law else self.text}"


class Scene(NamedTuple):
    """What is set and seen on a trial."""

    settings: dict
    reals: dict  # name: the value seen
    claims: list  # of formulas

    @property
    def text(self):
        parts = [f"do({setting(name, x)})" for name, x in self.settings.items()]
        parts += [f"{name} = {x}" for name, x in self.reals.items()]
        return ", ".join(parts + [claim.text for claim in self.claims])


def setting(name, value):
    return f"{name} = {str(value).lower()}"


class Trial:
    def __init__(self, atoms, hypothesis, random, scene):
        self.atoms, self.hypothesis, self.random = atoms, hypothesis, random
        self.noise, self.size = {}, len(hypothesis["size"])
        self.weight, reals = np.ones(self.size), dict(scene.reals)
        for name, x in scene.reals.items():
            if atoms[name].reads:
                source, roots, slope = atoms[name].reads
                if source not in reals:
                    reals[source] = random.choice(roots(x), self.size)
                    self.weight = self.weight * len(roots(x)) / slope(reals[source])
                del reals[name]
        self.points = {}
        self.actual = self.world(scene.settings, reals)
        # No other world changes a point's causes, so each keeps its value.
        self.points = {n: x for n, x in self.actual.items() if n in atoms and x.dtype == complex}
        for claim in scene.claims:
            self.weight = self.weight * claim.of(self.actual)

    def uniforms(self, key):
        if key not in self.noise:
            self.noise[key] = self.random.random(self.size)
        return self.noise[key]

    def world(self, settings, reals=()):
        """Atoms are in causal order. A real that is seen tells what its noise was."""
        values = dict(self.hypothesis)
        for name, atom in self.atoms.items():
            v = dict(self.hypothesis)
            for cause in atom.causes:
                absent = np.inf if self.atoms[cause].kind.startswith("time") else 0.0
                v[cause] = np.where(v[cause, name], values[cause], absent)
            if name in settings:
                value = settings[name]
            elif name in self.points:
                value = self.points[name]
            elif name in reals:
                value = reals[name]
                self.weight = self.weight * atom.law.density(v, value)
                if atom.law.cdf:
                    level = atom.law.cdf(v, value) + 0 * v["size"]
                    self.noise[name] = np.clip(level, 1e-15, 1 - 1e-15)
            elif atom.law:
                value = atom.law.quantile(v, self.uniforms(name))
            else:
                value = atom.value(v, lambda key, name=name: self.uniforms((name, key)))
            values[name] = value + np.zeros(self.size)
        return values


class Question(NamedTuple):
    name: str  # P or mean
    target: Formula
    scene: Scene
    changes: Any = None  # the settings of a counterfactual world
    on: Any = None
    inner: bool = False  # whether it is asked under each hypothesis, and then squared

    @property
    def text(self):
        target = self.target.text
        if self.changes:
            target = f"({target})[{', '.join(setting(*pair) for pair in self.changes.items())}]"
        if self.on:
            return f"query {self.name}({target}) on trial {self.on}"
        asked = f"{self.name}({target}{f' | {self.scene.text}' * bool(self.scene.text)})"
        return f"query mean({asked} ^ 2)" if self.inner else f"query {asked}"


@dataclass
class Simulation:
    params: dict = field(default_factory=dict)  # name: law
    atoms: dict = field(default_factory=dict)
    trials: list = field(default_factory=list)
    questions: list = field(default_factory=list)

    @property
    def text(self):
        lines = [f"param {name} ~ {law.text}" for name, law in self.params.items()]
        lines += [line for atom in self.atoms.values() for line in atom.lines]
        lines += [f"observe {scene.text}" for scene in self.trials]
        lines += [question.text for question in self.questions]
        return "\n".join([*lines, "query exp(log_evidence())", ""])

    def hypotheses(self, count, random):
        v = {"size": np.zeros(count)}
        for name, law in self.params.items():
            v[name] = law.quantile(v, random.random(count))
        for atom in self.atoms.values():
            v |= {(c, atom.name): random.random(count) < p for c, p in atom.causes.items()}
        return v

    @np.errstate(all="ignore")
    def estimates(self, count):
        """Each answer with its standard error, which is infinite if few particles carry it."""
        random = np.random.default_rng(count)
        hypothesis = self.hypotheses(count, random)
        trials = [Trial(self.atoms, hypothesis, random, scene) for scene in self.trials]
        weight = np.prod([np.ones(count), *(trial.weight for trial in trials)], 0)

        def asked(question):
            new = not question.on and Trial(self.atoms, hypothesis, random, question.scene)
            trial = new or trials[question.on - 1]
            changed = question.changes and trial.world(question.scene.settings | question.changes)
            return question.target.of(changed or trial.actual), new.weight if new else 1.0

        found = []
        for question in self.questions:
            value, given = asked(question)
            # The square of a mean is the mean of the product of two independent trials.
            value = value * 1.0 * asked(question)[0] if question.inner else value
            found.append(average(value, weight * given))
        return [*found, (weight.mean(), weight.std() / np.sqrt(count))]


def average(values, weights):
    if not weights.any():
        return 0.0, np.inf
    shares = weights / weights.sum()
    values = np.where(shares > 0, values, 0.0)
    mean, effective = shares @ values, 1 / (shares @ shares)
    error = np.linalg.norm(shares * (values - mean)) + 1 / effective  # for what no particle met
    return mean, error if effective > 100 else np.inf
