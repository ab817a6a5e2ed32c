"""Random forms for points and reals."""

from . import densities, forms
from .random_amounts import mixture
from .random_forms import cause_total
from .terms import arithmetic, number, point

VALUES = {"point": densities.POINTS, "real": densities.REALS}


def body(draft, head, causes):
    def plus(least, term):
        return arithmetic(number(least), "+", term)

    def chance(continuous=True):
        return draft.chance(head.variables, continuous)

    def real_law(drive=None):
        if draft.maybe(0.3):
            return densities.gamma(draft.rng.randint(1, 3), plus(0.5, drive or chance()))
        return densities.normal(drive or chance(), plus(1, chance()))

    def point_law(drive=None):
        if draft.maybe(0.35):  # Each box holds the first of the points, and most hold them all.
            low = point(number(draft.rng.choice([-1, -1, -1, 0.25])), number(-1.5))
            high = point(number(3), plus(2.1, drive or chance(continuous=False)))
            return densities.box(low, high)
        mean = point(*draft.rng.sample([drive or chance(), number(draft.rng.randint(0, 2))], 2))
        covariance = number(draft.rng.choice([0, 0.5, -0.7]))
        return densities.plane_normal(mean, plus(1, chance()), covariance, number(1.5))

    law = point_law if head.symbol.kind == "point" else real_law

    def one():
        mixed = mixture(draft, causes, law)
        return mixed or forms.Drawn(law(cause_total(draft, head, causes) if causes else None))

    if draft.maybe(0.12) and (test := draft.condition(head.variables)):
        return forms.IfForm(test, one(), one())
    return one()
