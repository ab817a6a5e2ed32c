"""Random forms for counts and times."""

from fractions import Fraction

from . import amounts, forms, prior
from .amounts import NEVER, instant
from .random_forms import cause_test, cause_total, entry_tests, note_continuous, strength
from .terms import BOOLEAN, arithmetic, conditional, number

COUNTS = tuple(map(number, range(4)))
RESOLUTIONS = (Fraction(1), Fraction(1, 2), Fraction(1, 10))


def times_on(resolution):
    return (*(instant(tick * resolution) for tick in range(4)), NEVER)


def body(draft, head, causes, loop=()):
    def one():
        if head.symbol.kind == "count":
            return count_body(draft, head, causes)
        return time_body(draft, head, causes, loop)

    if draft.maybe(0.12) and (test := draft.condition(head.variables)):
        return forms.IfForm(test, one(), one())
    if isinstance(only := one(), amounts.FirstArrival):
        draft.producers += [(cause, head) for cause in causes]
    return only


def mixture(draft, causes, law):
    """None unless the causes are true or false."""
    if causes and all(cause.symbol.values == BOOLEAN for cause in causes) and draft.maybe(0.5):
        return amounts.Mixture(
            law(), [(c, test, law()) for c in causes for test in entry_tests(draft, c.variables)]
        )
    return None


def count_body(draft, head, causes):
    continuous = note_continuous(draft, head, causes)

    def law(total=None):
        chance = draft.chance(head.variables, continuous)
        style = draft.pick(poisson=2, truncated=2, binomial=3, choice=1)
        if style == "binomial":
            return amounts.binomial_of(total or number(draft.rng.randint(1, 3)), chance)
        if style == "choice":
            last = arithmetic(number(0.5), "+", total or chance)
            return prior.choice([COUNTS[0], *COUNTS[2:]], [number(1), number(2), last])
        rate = arithmetic(chance, "*", total) if total else chance
        counted = amounts.poisson(arithmetic(number(0.2), "+", rate))
        if style == "poisson":
            return counted
        return amounts.truncated(counted, draft.rng.randint(0, 1), 3)

    if mixed := mixture(draft, causes, law):
        return mixed
    total = cause_total(draft, head, causes) if causes else None
    return forms.Deterministic(total) if total and draft.maybe(0.2) else forms.Drawn(law(total))


def time_law(draft, resolution, may_be_never=True):
    """Its numbers need not lie on the grid."""
    steps = sorted(draft.rng.sample([0, 1, Fraction(3, 2), 2, 3], 2))
    low, high = (instant(step * resolution) for step in steps)
    if draft.maybe(0.3):
        return amounts.uniform_time(low, high, resolution)
    values = [low, high, *[NEVER] * (may_be_never and draft.maybe(0.5))]
    return amounts.ticks_of_values(draft.choice(values), resolution)


def delay(draft, resolution):
    style = draft.pick(none=2, fixed=3, random=2, unknown=1.5)
    if style == "random":
        return time_law(draft, resolution, may_be_never=False)
    steps = [instant(step * resolution) for step in draft.rng.sample([0, 1, Fraction(3, 2), 3], 2)]
    if style == "unknown" and draft.afford(2):
        return draft.param("lag", {}, (), prior=draft.choice(steps))
    return None if style == "none" else steps[0]


def time_body(draft, head, causes, loop):
    resolution = head.symbol.resolution
    if all(cause.symbol.resolution for cause in causes) and (causes or draft.maybe(0.2)):
        has_background = not causes or draft.maybe(0.4 if loop else 0.15)
        entries = [
            (
                forms.Entry([(c, True)], strength(draft, head, c), where=test),
                delay(draft, resolution),
            )
            for c in causes
            for test in entry_tests(draft, c.variables)
        ]
        # A high rate keeps the list of its ticks short.
        return amounts.FirstArrival(int(3 / resolution) * has_background, entries, resolution)
    if mixed := mixture(draft, causes, lambda: time_law(draft, resolution)):
        return mixed
    if not causes:
        return forms.Drawn(time_law(draft, resolution))
    test = cause_test(draft, head, causes)
    if draft.maybe(0.4):
        return forms.Deterministic(conditional(test, *draft.rng.sample(head.symbol.values, 2)))
    weights = [conditional(test, number(3), number(draft.rng.randint(0, 1))), number(1), number(2)]
    return forms.Drawn(prior.choice(head.symbol.values[::2], weights))
