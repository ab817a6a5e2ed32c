"""Laws of points, for the simulator. A point is a complex number."""

import numpy as np
from scipy import stats

from .forms import block
from .simulation import Formula, Law


class Point(complex):
    def __format__(self, _):
        return str(self)

    def __str__(self):
        return f"[{self.real}, {self.imag}]"


def noise_from(u):
    """One uniform draw a particle is too few, so the draws seed as many as are needed."""
    return np.random.default_rng(int(u[0] * 2**53))


def point(x, y):
    return Formula(f"[{x.text}, {y.text}]", lambda v: x.of(v) + 1j * y.of(v))


def covariance(xx, xy, yy):
    return Formula(f"[[{xx}, {xy}], [{xy}, {yy}]]", lambda v: np.array([[xx, xy], [xy, yy]]))


def box(low, high):
    size = high - low

    def draw(v, u):
        across, up = noise_from(u).random((2, len(u)))
        return low + size.real * across + 1j * size.imag * up

    def density(v, at):
        is_inside = low.real <= at.real <= high.real and low.imag <= at.imag <= high.imag
        return is_inside / size.real / size.imag

    return Law(f"uniform({low}, {high})", None, draw, density)


def normal(mean, spread):
    """Written as x, and then y given x."""

    def parts(v):
        matrix = spread.of(v)
        xx, xy, yy = matrix[..., 0, 0], matrix[..., 0, 1], matrix[..., 1, 1]
        return np.sqrt(xx), xy / xx, np.sqrt(yy - xy**2 / xx)

    def draw(v, u):
        (sd, slope, rest), (first, second) = parts(v), noise_from(u).normal(size=(2, len(u)))
        return mean.of(v) + sd * first + 1j * (slope * sd * first + rest * second)

    def density(v, at):
        (sd, slope, rest), gap = parts(v), at - mean.of(v)
        return stats.norm.pdf(gap.real, 0, sd) * stats.norm.pdf(gap.imag, slope * gap.real, rest)

    return Law(f"normal({mean.text}, {spread.text})", None, draw, density)


def inverse_wishart(df, scale):
    """The inverse of the scatter of `df` normal vectors, whose precision is the scale."""

    def draw(v, u):
        vectors = noise_from(u).multivariate_normal(
            [0, 0], np.linalg.inv(scale.of(v)), (len(u), df)
        )
        return np.linalg.inv(vectors.transpose(0, 2, 1) @ vectors)

    return Law(f"inverse_wishart({df}, {scale.text})", None, draw)


def mixture(background, components):
    """`components` holds (cause, a function of `v` that says if it acts, law)."""
    laws = [background, *(law for *_, law in components)]

    def shares(v):
        acting = np.array([acts(v) * 1.0 for _, acts, _ in components])
        weights = np.vstack([acting.sum(0) == 0, acting])
        return weights / weights.sum(0)

    def draw(v, u):
        picked = (shares(v).cumsum(0) < u).sum(0)
        return np.choose(picked, [law.quantile(v, u) for law in laws], mode="clip")

    def density(v, at):
        return sum(share * law.density(v, at) for share, law in zip(shares(v), laws, strict=True))

    lines = [f"{cause}: {law.text}" for cause, _, law in components]
    return Law(block("mixture", [f"background: {background.text}", *lines]), None, draw, density)
