"""Other ways to write a case, none of which may change an answer."""

import copy
import itertools
import re
from dataclasses import dataclass, field, replace

from .case import set_lines
from .forms import Form
from .prior import Statement
from .tables import Table, as_text
from .terms import Symbol, Term
from .trials import Observation

NAMINGS = [
    {"a": "zed", "b": '"b & co"', "c": "ça", "d": "on", "e": '"E"'},
    {"a": "x08", "b": "x09", "c": "x10", "d": "y1", "e": "y2"},
]
RANGES = {"x08, x09, x10": "x08..x10", "x08, x09": "x08..x09", "y1, y2": "y1..y2"}


@dataclass
class Written:
    text: str
    files: dict = field(default_factory=dict)  # name: content
    overrides: list = field(default_factory=list)  # as `--set` takes them
    ratings: list | None = None  # that the answers should carry


def disguised(case, rng):
    """The case in many disguises at once."""
    return Disguise(case, rng).written()


class Disguise:
    def __init__(self, case, rng):
        self.case, self.rng, self.names = copy.copy(case), rng, rng.choice(NAMINGS)
        self.case.statements = shuffled(case.statements, rng)
        self.case.conditions = [copy.copy(condition) for condition in case.conditions]
        self.files, self.overrides, self.ratings = {}, [], None
        self.has_newcomers = any(condition.newcomers for condition in case.conditions)

    def maybe(self, chance):
        return self.rng.random() < chance

    def written(self):
        case = self.case
        self.reorder_trials()
        grouped = self.group_conditions() if fit_one_table(case.conditions) else []
        is_rated = not grouped and not case.conditions and self.maybe(0.3) and self.rate_a_trial()
        # A table would need a column for each given atom of a condition's own entities.
        for part in [] if self.has_newcomers or is_rated else [case, *case.conditions]:
            rows = split(part.observations) if self.maybe(0.5) else part.observations
            part.observations = list(self.tabled(rows))
        case.observations += grouped
        self.leave_entities_to_the_data()
        self.join_predicates()
        if self.maybe(0.3) and not grouped and not case.conditions:
            self.override_settings()
        self.set_all_at_once()
        if self.maybe(0.3):
            self.move_to_a_used_file()
        overrides = [self.renamed(text) for text in self.overrides]
        return Written(self.respelt(case.text), self.files, overrides, self.ratings)

    def renamed(self, text):
        return re.sub(r"(?<![\w.])[a-e]\b", lambda match: self.names[match[0]], text)

    def respelt(self, text):
        text = self.renamed(text)
        for listed, span in RANGES.items():
            text = re.sub(rf"(entities \w+): {listed}", rf"\1: {span}", text)
        endings = ["\n"] * 6 + ["; ", " # a remark (\n", "\n\n"]
        text = re.sub("\n", lambda _: self.rng.choice(endings), text)
        # Only a bracket that is outside quotes and remarks lets a line go on.
        text = re.sub(r'"[^"]*"|#.*|[(\[]', self.perhaps_broken, text)
        return text.replace("\n", self.rng.choice(["\n", "\r\n"]))

    def perhaps_broken(self, match):
        return match[0] + "\n" * (match[0] in "([" and self.maybe(0.03))

    def reorder_trials(self):
        case = self.case
        parts = [case, *case.conditions]
        if any(q.after is not None or q.on == "T" for part in parts for q in part.queries):
            return
        observations = split(case.observations)
        order = self.rng.sample(range(len(observations)), len(observations))
        before = [place for place, o in enumerate(observations) if o.is_trial]
        after = [place for place in order if observations[place].is_trial]
        case.observations = [observations[place] for place in order]
        for part in parts:
            part.queries = [
                q._replace(on=q.on and after.index(before[q.on - 1]) + 1) for q in part.queries
            ]

    def table(self, groups, may_merge=True):
        table = Table(f"table{len(self.files)}", groups, self.case, self.names, self.rng, may_merge)
        self.files[f"{table.name}.csv"] = table.text
        self.case.statements += map(Statement, table.columns)
        return table

    def tabled(self, observations):
        """Most runs of plain observations become tables."""
        for is_plain, run in itertools.groupby(observations, fits_a_row):
            if is_plain and self.maybe(0.7):
                yield Statement(self.table([({}, list(run))]).statement())
            else:
                yield from run

    def group_conditions(self):
        """Take the conditions away, and return the statements that make them from a table."""
        case, conditions = self.case, self.case.conditions
        varied = [param for param, _ in conditions[0].settings]
        case.conditions, case.settings = [], [s for s in case.settings if s[0] not in varied]
        case.settings += [(p, Term(f'cell("value{n}")', None)) for n, p in enumerate(varied)]
        labels = [
            {"arm": f"arm {9 - place}", "wave": str(place % 2), "town": "NS"[place // 2]}
            | {f"value{n}": value.text for n, (_, value) in enumerate(condition.settings)}
            | {"slider": self.rng.choice(["", "25", "70"])}
            for place, condition in enumerate(conditions)
        ]
        self.rate_first_query('cell("slider")', [each["slider"] for each in labels])
        data = [condition.observations for condition in conditions]
        if len({tuple(o.evidence for o in observations) for observations in data}) == 1:
            return self.tallied(labels, data)
        by_row = all(len(observations) == 1 for observations in data) and self.maybe(0.6)
        table = self.table(list(zip(labels, data, strict=True)), may_merge=not by_row)
        grouping = "row" if by_row else self.rng.choice(['"arm"', '"wave", "town"'])
        return [Statement(table.statement(f" by {grouping}"))]

    def rate_a_trial(self):
        """Put all the trials in a table, whose one cell rates a query; say if they fit."""
        trials = split(self.case.observations)
        if is_possible := trials and all(map(fits_a_row, trials)):
            sliders = [self.rng.choice(["", "5", "30", "85"]) for _ in trials]
            groups = [({"slider": s}, [trial]) for s, trial in zip(sliders, trials, strict=True)]
            self.case.observations = [Statement(self.table(groups, may_merge=False).statement())]
            place = self.rng.randrange(len(trials))
            self.rate_first_query(f'cell("slider", {place + 1})', [sliders[place]])
        return is_possible

    def rate_first_query(self, cell, sliders):
        """`sliders` has the cell's text in each condition."""
        first, *rest = self.case.queries
        self.case.queries = [first._replace(rated=f"{cell} / 100"), *rest]
        self.ratings = []
        for place, (_, values) in enumerate(self.case.answers):
            condition, query = divmod(place, len(self.case.queries))
            slider = "" if query else sliders[condition]
            self.ratings += [int(slider) / 100 if slider else None] * len(values)

    def tallied(self, labels, data):
        """The same kinds of trial in each condition, with a row of their counts."""
        rows = [
            each | {f"tally{n}": o.times for n, o in enumerate(observations)}
            for each, observations in zip(labels, data, strict=True)
        ]
        observed = []
        for n, (evidence, *_) in enumerate(data[0]):
            (atom, value), seen = evidence.seen[0].literal, evidence.seen
            if atom.symbol.kind != "point" and value.text != "never":
                rows = [row | {f"result{n}": value.text} for row in rows]
                seen = (Term(f'{atom.text} = cell("result{n}")', None), *seen[1:])
            observed.append(Observation(replace(evidence, seen=seen), f'cell("tally{n}")').text)
        self.files["tallies.csv"] = as_text(list(rows[0]), rows, self.rng)
        return [*map(Statement, ['data "tallies.csv" by row', *observed])]

    def leave_entities_to_the_data(self):
        """Those that the first observations name in the order of their declaration."""
        case = self.case
        opening = itertools.takewhile(lambda o: isinstance(o, Observation), case.observations)
        named = dict.fromkeys(re.findall(r"\b[a-e]\b", " ".join(o.text for o in opening)))
        if self.has_newcomers:
            return
        for type_name, entities in case.entities.items():
            if [name for name in named if name in entities] == entities:
                declaration = f"entities {type_name}: {', '.join(entities)}"
                case.statements = [s for s in case.statements if s.text != declaration]

    def join_predicates(self):
        """Those that are true or false, in one statement."""
        statements = self.case.statements
        alike = [s for s in statements if re.fullmatch("predicate [^:]*", s.text)]
        if alike and self.maybe(0.5):
            signatures = ", ".join(s.text.removeprefix("predicate ") for s in alike)
            others = [s for s in statements if s not in alike]
            self.case.statements = [*others, Statement(f"predicate {signatures}")]

    def override_settings(self):
        """Each value comes from outside, and the file gives another's value in its place."""
        settings = self.case.settings
        self.overrides = [line.removeprefix("set ") for line in set_lines(settings)]
        last = {param.symbol: value for param, value in settings}
        self.case.settings = [(param, last[param.symbol]) for param, _ in settings]

    def set_all_at_once(self):
        """Where every index is set singly, a `set` with no indices stands for the first."""
        case = self.case
        for symbol in dict.fromkeys(param.symbol for param, _ in case.settings):
            own = [pair for pair in case.settings if pair[0].symbol == symbol]
            indices = itertools.product(*(case.entities[name] for name in symbol.types))
            if len(own) == len(list(indices)) and self.maybe(0.5):
                others = [pair for pair in case.settings if pair is not own[0]]
                case.settings = [*others, (Symbol(symbol.name)(), own[0][1])]

    def move_to_a_used_file(self):
        """It holds some of the theory, and a form or param to replace for each that stays."""
        moves, used, kept = {}, [], []
        for statement in self.case.statements:
            is_form = isinstance(statement, Form)
            # Entities keep their order, and a predicate's forms are replaced together.
            kin = re.match(r"entities|form \w+|.*", statement.text)[0]
            if moves.setdefault(kin, self.maybe(0.6)):
                used.append(statement.text)
                continue
            kept.append(statement)
            if is_form:
                used.append(f"form {statement.head.text} ~ generic")
            elif match := re.match(r"param (\w+)", statement.text):
                used += [f"param {match[1]} ~ beta(7, 1)", f"set {match[1]} = 0.77"]
        self.files["base.theory"] = "\ufeff" + self.respelt("\n".join(used))
        self.case.statements = [*kept, *[Statement('use "base.theory"')] * self.rng.randint(1, 2)]


def shuffled(statements, rng):
    """Entities keep their order, since it decides which binding of an entry comes first."""
    naming = [s for s in statements if s.text.startswith("entities")]
    mixed, names = rng.sample(statements, len(statements)), iter(naming)
    return [next(names) if s.text.startswith("entities") else s for s in mixed]


def split(observations):
    return [o._replace(times=1) for o in observations for _ in range(o.times)]


def fits_a_row(observation):
    return observation.is_trial and observation.evidence.is_plain


def fit_one_table(conditions):
    varied = {tuple(param for param, _ in condition.settings) for condition in conditions}
    return len(varied) == 1 and all(
        c.observations
        and all(map(fits_a_row, c.observations))
        and not (c.constraints or c.queries or c.newcomers)
        and all(value.text[0] != "[" for _, value in c.settings)  # A cell can't hold a point.
        for c in conditions
    )
