"""Points and reals that cause nothing, and are read only to be seen at one of a few values.

So a distribution need only list those values, each with its density in place of a probability.
"""

import math

import numpy as np

from .prior import Finite
from .terms import number, point

POINTS = tuple(point(number(x), number(y)) for x, y in [(1, 1), (0.5, 2), (2.25, -0.5), (0, 0.75)])
REALS = tuple(map(number, (1, 0.25, 1.75, 2.5)))


def with_density(text, values, density):
    def options(scope):
        return [(value.value, density(scope, value.value)) for value in values]

    return Finite(text, options)


def box(low, high):
    def density(scope, at):
        sides = list(zip(low.evaluate(scope), at, high.evaluate(scope), strict=True))
        return math.prod((start <= x <= end) / (end - start) for start, x, end in sides)

    return with_density(f"uniform({low.text}, {high.text})", POINTS, density)


def plane_normal(mean, first_variance, covariance, second_variance):
    entries = (first_variance, covariance, second_variance)

    def density(scope, at):
        dx, dy = (x - centre for x, centre in zip(at, mean.evaluate(scope), strict=True))
        xx, xy, yy = (entry.evaluate(scope) for entry in entries)
        determinant = xx * yy - xy**2
        square = (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / determinant
        return np.exp(-square / 2) / (2 * math.pi * np.sqrt(determinant))

    matrix = "[[{0}, {1}], [{1}, {2}]]".format(*(entry.text for entry in entries))
    return with_density(f"normal({mean.text}, {matrix})", POINTS, density)


def normal(mean, sd):
    def density(scope, x):
        z = (x - mean.evaluate(scope)) / sd.evaluate(scope)
        return np.exp(-(z**2) / 2) / sd.evaluate(scope) / math.sqrt(2 * math.pi)

    return with_density(f"normal({mean.text}, {sd.text})", REALS, density)


def gamma(shape, rate):
    def density(scope, x):
        r = rate.evaluate(scope)
        return r**shape * x ** (shape - 1) * np.exp(-r * x) / math.gamma(shape)

    return with_density(f"gamma({shape}, {rate.text})", REALS, density)
