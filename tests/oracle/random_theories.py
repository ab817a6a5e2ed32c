"""The predicates, rules and constraints of each family of theories.

`room` scales the number of hypotheses that a theory may have.
"""

import itertools

from . import prior, random_amounts, random_densities, terms
from .forms import Form
from .prior import Rule
from .random_draft import Draft
from .random_forms import add_form, choose_kinds, free_variables, needs_its_edge
from .runs import Unsuitable
from .terms import BOOLEAN, aggregate, arithmetic, compare, conditional, edge, number

BLOCK_SUBTYPES = ("Heavy", "Light", "Hollow", "Iron", "Lead")
LAMP_SUBTYPES = ("Red", "Blue", "Green", "Scarlet", "Crimson")
VALUE_TYPES = (
    terms.named_values("low", "mid", "high"),
    terms.named_values("weak", "strong"),
    (number(0), number(1), number(3)),
)


def head_of(draft, predicate):
    return predicate(*(draft.fresh(type_name[0]) for type_name in predicate.types))


def cause_of(draft, predicate, head):
    """An atom whose arguments are the head's variables, variables of its own, or entities."""
    variable_of = {type_name: variable for variable, type_name in head.variables.items()}

    def argument(type_name):
        if type_name in variable_of and predicate != head.symbol and draft.maybe(0.55):
            return variable_of[type_name]
        if type_name in draft.entities and predicate != head.symbol and draft.maybe(0.1):
            return draft.rng.choice(draft.entities[type_name])
        return draft.fresh(type_name[0])

    return predicate(*map(argument, predicate.types))


def note_edge(draft, cause, effect):
    for _ in range(2):
        one_cause, one_effect, hidden = draft.instance(cause, effect)
        draft.facts.append(aggregate("any", edge(one_cause, one_effect), hidden))
    if variables := cause.variables | effect.variables:
        draft.edge_counts.append(aggregate("count", edge(cause, effect), variables))
        draft.numbers.append(draft.edge_counts[-1])


def add_rules(draft, cause, effect):
    """One or two rules for a link, as uncertain as there is room for."""
    variables = cause.variables | effect.variables
    edges = draft.size(variables)
    if cause.symbol == effect.symbol:
        edges -= draft.size(effect.variables)
    rule = Rule(cause, effect)
    style = draft.pick(certain=2, each=6, per=6 * (len(variables) > 1))
    if style == "each" and draft.afford(2**edges):
        rule.chance = draft.chance(variables)
    elif style != "certain" and len(variables) > 1:
        per = dict(draft.some(variables.items(), 1, 1))
        if draft.afford(2 ** draft.size(per)):
            rule.chance, rule.per = draft.chance(per), tuple(per)
    if draft.maybe(0.25 if rule.chance else 0.6):
        rule.where = draft.condition(variables)
    draft.add(rule)
    if not rule.chance and not rule.where:
        return
    note_edge(draft, cause, effect)
    if rule.where and draft.maybe(0.3) and draft.afford(1 if rule.chance else 2**edges):
        draft.add(Rule(cause, effect, terms.negation(rule.where), draft.chance(variables)))
    elif draft.maybe(0.2):
        one_cause, one_effect, hidden = draft.instance(cause, effect)
        if draft.afford(2 ** draft.size(hidden)):
            draft.add(Rule(one_cause, one_effect, chance=draft.chance()))
    elif (free := draft.named(free_variables(cause, effect))) and draft.maybe(0.15):
        variable, type_name = free[0]
        if chosen := draft.chosen_entity(type_name):
            draft.add(Rule(cause.substitute({variable: chosen}), effect))


def explain(draft, predicate, sources, loop=(), generic_weight=2):
    """Give a predicate its rules and its form."""
    head = head_of(draft, predicate)
    causes = [cause_of(draft, source, head) for source in sources]
    is_listed = predicate.kind == "listed"
    kinds = (
        ["noisy_or"] if loop or not is_listed else choose_kinds(draft, head, causes, generic_weight)
    )
    for cause in causes:
        draft.links.append((cause, head))
        if needs_its_edge(cause.symbol) and set(kinds) != {"generic"}:
            draft.add(Rule(cause, head))
        else:
            add_rules(draft, cause, head)
    if is_listed:
        add_form(draft, head, causes, kinds, loop)
    elif predicate.has_density:
        draft.add(Form(head, random_densities.body(draft, head, causes)))
    else:
        draft.add(Form(head, random_amounts.body(draft, head, causes, loop)))


def constraint(draft):
    """A `require` or a `prefer`, or None if the hypothesis has nothing to constrain."""
    style = draft.pick(require=3, prefer=2, count=3 * bool(draft.edge_counts), number=1.5)
    if style == "count":
        count = draft.rng.choice(draft.edge_counts)
        if draft.maybe(0.5):
            return prior.prefer(arithmetic(number(draft.rng.choice([0.5, 3])), "^", count))
        return prior.require(compare(count, draft.rng.choice(["<=", ">=", "=", "!="]), number(1)))
    if style == "number" and draft.numbers:
        amount = draft.rng.choice(draft.numbers)
        if draft.maybe(0.5):
            return prior.prefer(arithmetic(number(0.5), "+", amount))
        return prior.prefer(terms.function("exp", arithmetic(number(1), "-", amount)))
    if not draft.facts:
        return None
    first, second = draft.rng.choices(draft.facts, k=2)
    if style == "require" and first.text != second.text:
        return prior.require(
            terms.either(terms.negation(first) if draft.maybe(0.5) else first, second)
        )
    return prior.prefer(conditional(first, number(draft.rng.choice([0.2, 4])), number(1)))


def random_values(draft):
    return draft.rng.choice(VALUE_TYPES) if draft.maybe(0.15) else BOOLEAN


def random_types(draft):
    return draft.some(draft.entities, 1, 1) if draft.maybe(0.65) else []


def core(rng, room, generic_weight=2):
    draft = Draft(rng, hypotheses=max(room * rng.choice([16, 32, 64, 128]), 1))
    if draft.maybe(0.8):
        draft.named_type("Block", ["a", "b", "c"][: rng.choice([2, 2, 3])], BLOCK_SUBTYPES)
        if draft.maybe(0.4):
            draft.named_type("Lamp", ["d", "e"][: rng.choice([1, 2, 2])], LAMP_SUBTYPES)
    sources = []
    for name in ["Touch", "Dose"][: rng.choice([0, 1, 1, 1, 2])]:
        types = draft.entities if draft.maybe(0.5) else random_types(draft)
        sources.append(draft.predicate(name, types, random_values(draft), given=True))
    names = ["On", "Lit", "Hum", "Alarm"][: rng.choice([1, 2, 2, 3] if sources else [2, 3, 3, 4])]
    for name in names:
        predicate = draft.predicate(name, random_types(draft), random_values(draft))
        explain(draft, predicate, draft.some(sources, 1, 2), generic_weight=generic_weight)
        sources.append(predicate)
    return draft


def generic_worlds(rng, room):
    return core(rng, room, generic_weight=20)


def one_graph(rng, room):
    """For `estimate mle`: nothing is uncertain but some continuous params."""
    draft = core(rng, 0, generic_weight=0)
    if not draft.ranges or None in draft.ranges.values():
        raise Unsuitable("it has no params with fixed bounds")
    return draft


def amounts(rng, room):
    """Counts, times and truths that cause one another."""
    draft = Draft(rng, hypotheses=max(room * rng.choice([4, 8, 16]), 1))
    draft.spare_axes = min(draft.spare_axes, 2)
    if draft.maybe(0.5):
        draft.named_type("Block", ["a", "b"], BLOCK_SUBTYPES)
    times = random_amounts.times_on(rng.choice(random_amounts.RESOLUTIONS))
    values = {"listed": BOOLEAN, "count": random_amounts.COUNTS, "time": times}
    theme = rng.choice(["count", "time"])
    sources = []
    for name in ["Touch", "On", "Lit", "Hum"][: rng.choice([2, 3, 3, 4])]:
        kind = rng.choice([theme, theme, theme, "listed", rng.choice(list(values))])
        given = not sources and draft.maybe(0.4)
        types = draft.entities if draft.maybe(0.4) else []
        predicate = draft.predicate(name, types, values[kind], given, kind)
        if not given:
            explain(draft, predicate, draft.some(sources, 1, 2))
        sources.append(predicate)
    return draft


def points(rng, room):
    """Another family's theory, with points and reals among its inputs and its last effects."""
    draft = rng.choice([core, core, hidden, cycles, amounts])(rng, room / 4)
    sources = list(draft.predicates.values())

    def declare(name, given=False):
        kind = draft.pick(point=3, real=1)
        types = draft.some(draft.entities, 0, 1)
        return draft.predicate(name, types, random_densities.VALUES[kind], given, kind)

    if draft.maybe(0.3):
        probe = declare("Probe", given=True)
        explain(draft, ring := draft.predicate("Ring"), [probe, *draft.some(sources, 0, 1)])
        sources += [probe, ring]
    for name in ["Spot", "Mark"][: rng.choice([1, 1, 2])]:
        explain(draft, declare(name), draft.some(sources, 1, 2))
    return draft


def any_small(rng, room):
    return rng.choice([core, core, core, cycles, hidden, amounts, points, points])(rng, room / 2)


def timed_cycles(rng, room):
    draft = Draft(rng, hypotheses=max(room * rng.choice([2, 4, 16]), 1))
    draft.spare_axes = min(draft.spare_axes, 2)
    timed = {
        "values": random_amounts.times_on(rng.choice(random_amounts.RESOLUTIONS)),
        "kind": "time",
    }
    if draft.maybe(0.4):
        draft.named_type("Ball", ["a", "b", "c"][: rng.choice([2, 2, 3])])
        loop = [draft.predicate("Moves", ["Ball"], **timed)]
    else:
        loop = [
            draft.predicate(name, **timed) for name in ["On", "Lit", "Hum"][: rng.choice([2, 2, 3])]
        ]
    types = []
    if draft.maybe(0.25):
        draft.add(prior.hidden_type("Source", prior.binomial(rng.randint(1, 2), number(0.6))))
        types = ["Source"]
    start = draft.predicate("Touch", types, given=not types and draft.maybe(0.4), **timed)
    if not start.given:
        explain(draft, start, [])
    for place, predicate in enumerate(loop):
        outside = [start] * (not place or draft.maybe(0.5))
        explain(draft, predicate, [loop[place - 1], *outside], loop)
    return draft


def outside_cause(draft, types):
    """Perhaps a predicate, given or not, that lies upstream of everything else."""
    if draft.maybe(0.5):
        return []
    source = draft.predicate("Touch", types if draft.maybe(0.5) else [], given=draft.maybe(0.6))
    if not source.given:
        explain(draft, source, [])
    return [source]


def cycles(rng, room):
    draft = Draft(rng, hypotheses=max(room * rng.choice([16, 64, 128]), 1))
    if draft.maybe(0.5):
        draft.named_type("Ball", ["a", "b", "c"][: rng.choice([2, 2, 3])], BLOCK_SUBTYPES)
        loop = [draft.predicate("Moves", ["Ball"])]
    else:
        loop = [draft.predicate(name) for name in ["On", "Lit", "Hum"][: rng.choice([2, 3, 3])]]
    outside = outside_cause(draft, draft.entities)
    for place, predicate in enumerate(loop):
        previous = loop[place - 1]
        others = [other for other in loop if other not in (predicate, previous)] + outside
        explain(draft, predicate, [previous, *(o for o in others if draft.maybe(0.6))], loop)
    if draft.maybe(0.3):
        explain(draft, draft.predicate("Alarm"), draft.some(loop, 1, 2))
    return draft


def crp_param(draft, stem, hidden):
    """Declare a hidden type, and a param that gives each ball one of its entities."""
    balls = draft.entities["Ball"]
    draft.spare_hypotheses /= {2: 2, 3: 5}[len(balls)]
    values = [number(0.5), number(1), number(4)]
    concentration = draft.rng.choice(values)
    if draft.maybe(0.2) and draft.afford(2):
        concentration = draft.param("s", {}, values, prior=draft.choice(values[::2]))
        draft.note_param(concentration)
    elif draft.maybe(0.5):
        concentration = draft.param("s", {}, values, value=concentration)
    draft.add(prior.Statement(f"hidden type {hidden}"))
    symbol = draft.param(stem, {"B": "Ball"}, (), prior=prior.crp(hidden, concentration)).symbol
    draft.facts += [compare(symbol(x), "=", symbol(y)) for x, y in itertools.pairwise(balls)]
    draft.numbers.append(terms.population(hidden))
    return symbol


def hidden(rng, room):
    draft = Draft(rng, hypotheses=max(room * rng.choice([32, 64]), 1))
    draft.named_type("Ball", ["a", "b", "c"][: rng.choice([2, 2, 3])])
    rng.choice([finite_sources, movers, latent_kinds])(draft)
    return draft


def finite_sources(draft):
    sizes = [number(size) for size in draft.rng.choice([(0, 1, 2), (1, 2), (0, 2)])]
    style = draft.pick(bernoulli=1, binomial=1, choice=1)
    if style == "choice":
        count = draft.choice(sizes)
    else:
        chance = draft.chance()
        count = prior.bernoulli(chance) if style == "bernoulli" else prior.binomial(2, chance)
    draft.add(prior.hidden_type("Source", count))
    draft.numbers.append(terms.population("Source"))
    draft.facts.append(compare(terms.population("Source"), ">=", number(draft.rng.randint(1, 2))))
    outside = outside_cause(draft, ["Ball"])
    active = draft.predicate("Active", ["Source"])
    drives_sources = draft.maybe(0.3)
    explain(draft, active, outside if drives_sources else [])
    moves = draft.predicate("Moves", ["Ball"] if draft.maybe(0.8) else [])
    loop = [moves] if moves.types and draft.maybe(0.4) else []
    explain(draft, moves, [active, *([] if drives_sources else outside), *loop], loop)


def movers(draft):
    mover = crp_param(draft, "mover", "Mover")
    active, moves = draft.predicate("Active", ["Mover"]), draft.predicate("Moves", ["Ball"])
    explain(draft, active, [])
    head = head_of(draft, moves)
    causes = [cause_of(draft, active, head)]
    uncertain = draft.maybe(0.7) and draft.afford(2 ** draft.size(head.variables))
    chance = draft.chance(head.variables) if uncertain else None
    draft.add(Rule(active(mover(*head.arguments)), head, chance=chance))
    note_edge(draft, causes[0], head)
    loop = [moves] if draft.maybe(0.4) else []
    if loop:
        causes.append(cause_of(draft, moves, head))
        add_rules(draft, causes[1], head)
    draft.links += [(cause, head) for cause in causes]
    add_form(draft, head, causes, ["noisy_or"] if loop else choose_kinds(draft, head, causes), loop)


def latent_kinds(draft):
    kind = draft.kinds["Ball"] = crp_param(draft, "kind", "Kind")
    touch = draft.predicate("Touch", ["Ball"], given=True)
    head = head_of(draft, draft.predicate("Moves", ["Ball"] if draft.maybe(0.6) else []))
    cause = touch(draft.fresh("B"))
    variables = cause.variables | head.variables
    if head.variables and draft.maybe(0.5):
        sign = draft.rng.choice(["=", "!="])
        draft.add(Rule(cause, head, compare(kind(*cause.arguments), sign, kind(*head.arguments))))
    else:
        per = variables if draft.size(variables) <= 4 else cause.variables
        chance = draft.chance_param(dict(draft.some(per.items(), 1, 2)), continuous=True)
        draft.spare_hypotheses /= 2 ** draft.size(per)
        draft.add(Rule(cause, head, chance=chance, per=() if per is variables else tuple(per)))
    note_edge(draft, cause, head)
    draft.links.append((cause, head))
    add_form(draft, head, [cause], choose_kinds(draft, head, [cause]))


def acyclic(rng, room):
    draft = Draft(rng, hypotheses=max(room * rng.choice([1, 1, 2]), 1))
    if draft.maybe(0.3):
        unlike_nodes(draft)
    else:
        like_nodes(draft, 4 if draft.maybe(0.25) else 3)
    draft.add(prior.REQUIRE_ACYCLIC)
    return draft


def unlike_nodes(draft):
    """Three predicates, each with a form of its own."""
    nodes = [draft.predicate(name)() for name in ("On", "Lit", "Hum")]
    for head in nodes:
        causes = [node for node in nodes if node != head and draft.maybe(0.9)]
        for cause in causes:
            draft.add(Rule(cause, head, chance=draft.chance()))
            draft.links.append((cause, head))
            note_edge(draft, cause, head)
        add_form(draft, head, causes, choose_kinds(draft, head, causes))


def like_nodes(draft, count):
    names = ["a", "b", "c", "d"][:count]
    draft.named_type("Node", names)
    if count == 4:
        draft.is_large = True
        draft.spare_hypotheses, draft.spare_axes = 1, min(draft.spare_axes, 1)
    on = draft.predicate("On", ["Node"])
    cause, head = on("X"), on("Y")
    variables = cause.variables | head.variables
    if draft.maybe(0.3):
        chance = draft.param("plausible", variables, ())
        draft.settings += [(c, draft.literal_chance()) for c in draft.ground_calls(chance.symbol)]
    else:
        chance = draft.chance(variables)
    where = None
    if count == 4 and draft.maybe(0.7):
        where = compare(terms.entity(draft.rng.choice("XY")), "!=", terms.entity("a"))
    draft.add(Rule(cause, head, where, chance))
    draft.links.append((cause, head))
    note_edge(draft, cause, head)
    note_edge(draft, cause, head)
    if draft.maybe(0.5 if count == 4 else 0.3):
        causes = aggregate("count", edge(cause, head), cause.variables)
        limit = compare(causes, "<=", number(draft.rng.randint(1, count - 2)))
        draft.add(prior.require(aggregate("all", limit, head.variables)))
    add_form(draft, head, [cause], choose_kinds(draft, head, [cause], generic_weight=6))
