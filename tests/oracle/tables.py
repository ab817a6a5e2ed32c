"""Plain observations as a table, in a random one of the layouts and spellings that mean them."""

import csv
import io
import itertools
from dataclasses import dataclass

from .terms import BOOLEAN, FALSE

SPELLINGS = [("0", "1"), ("false", "TRUE"), ("no", "Yes"), ("-", "+"), ("absent", "present")]
MISSING = ["", "", "NA", "?", "null"]
FILTERS = [
    ('cell("age") > 3', [("4", "west"), ("10", "east")], [("3", "west"), ("-5", "west")]),
    ('cell("site") != "east"', [("1", "west"), ("2", "East side")], [("1", "east")]),
    (
        'not (cell("age") * 2 < 7 or cell("site") = "east")',
        [("3.5", "west")],
        [("3", "west"), ("9", "east")],
    ),
]
"""Each `where`, with the (age, site) of rows that pass it and of rows that don't."""


@dataclass
class Row:
    values: dict  # atom: constant
    forced: set
    labels: dict  # header: text, for the columns that hold no atom
    entity: str = ""  # that the atoms of the long columns are about


@dataclass
class Field:
    """The column of an atom, or the two of a point. A long one's atom depends on the row."""

    atom: object
    headers: list
    is_long: bool = False
    flag: str = ""  # the header of a column that says if it was set

    def atom_on(self, row):
        return self.atom.symbol(row.entity) if self.is_long else self.atom


def interleaved(runs, rng):
    """Each run keeps its order, and the runs start in order."""
    runs, mixed, started = [list(run) for run in runs], [], 0
    while any(runs):
        place = rng.choice([place for place, run in enumerate(runs[: started + 1]) if run])
        mixed.append(runs[place].pop(0))
        started = max(started, place + 1)
    return mixed


def as_text(headers, rows, rng):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=rng.choice(",,,;\t"), lineterminator="\n")
    writer.writerows([headers, *([row[header] for header in headers] for row in rows)])
    return file.getvalue()


class Table:
    """`groups` pairs the labels that a group's rows share with its observations.

    `names` gives each entity as a theory spells it. `columns` are the statements that it needs.
    """

    def __init__(self, name, groups, case, names, rng, may_merge=True):
        self.name, self.case, self.names, self.rng = name, case, names, rng
        self.columns, self.merging, self.where, self.long_type = [], "", "", None
        counts = [[o.times for o in observations] for _, observations in groups]
        if may_merge and all(map(any, counts)) and rng.random() < 0.5:
            is_single = all(sum(each) == 1 for each in counts)
            self.merging = " as one trial" if is_single else ' per "subject"'
            self.long_type = rng.choice([None, *case.entities, *case.entities])
        self.count = rng.choice(["count", f"{name}_freq"])
        self.do_style = rng.choice(["cell", "list", "flag"])
        self.truths, self.missing = rng.choice(SPELLINGS), rng.choice(MISSING)
        rows = interleaved([self.rows_of(*group) for group in groups], rng)
        if rng.random() < 0.3:
            rows = self.with_decoys(rows)
        self.text = self.written(rows)

    def statement(self, grouping=""):
        return f'data "{self.name}.csv"{self.where}{grouping}{self.merging}'

    def rows_of(self, labels, observations):
        unset = {atom: FALSE for atom in self.case.atoms if atom.symbol.given}
        trials = []
        for evidence, times, _ in observations:
            whole = Row(unset | dict(evidence.stated), set(dict(evidence.interventions)), labels)
            if not self.merging:
                trials.append([Row(whole.values, whole.forced, labels | {self.count: str(times)})])
                continue
            for _ in range(times):
                trials.append(self.scattered(whole, f"s{99 - len(trials)}"))
        return interleaved(trials, self.rng)

    def is_long(self, atom):
        return atom.symbol.types == (self.long_type,)

    def scattered(self, whole, subject):
        """One trial over several rows. An atom may be on more than one, and a given is on all."""
        entities = self.case.entities.get(self.long_type) or [""] * self.rng.randint(1, 3)
        labels = whole.labels | {"subject": subject}
        rows = [Row({}, whole.forced, labels, entity) for entity in entities]
        for atom, value in whole.values.items():
            if self.is_long(atom):
                chosen = [row for row in rows if atom.arguments == (row.entity,)]
            else:
                chosen = rows if atom.symbol.given else self.rng.choices(rows, k=2)
            for row in chosen:
                row.values[atom] = value
        return self.rng.sample(rows, len(rows))

    def with_decoys(self, rows):
        """With rows that would change the answers, and a `where` that leaves them out."""
        test, passing, failing = self.rng.choice(FILTERS)
        self.where = f" where {test}"

        def labelled(row, options):
            labels = row.labels | dict(zip(["age", "site"], self.rng.choice(options), strict=True))
            return Row(row.values, row.forced, labels, row.entity)

        mixed = [labelled(row, passing) for row in rows]
        for row in self.rng.choices(rows, k=2):
            values = {atom: self.rng.choice(atom.symbol.values) for atom in row.values}
            decoy = labelled(Row(values, row.forced, row.labels, row.entity), failing)
            mixed.insert(self.rng.randint(0, len(mixed)), decoy)
        return mixed

    def plain(self, entity):
        return self.names[entity].strip('"')

    def declare(self, headers, meaning):
        statement = "column " + ", ".join(f'"{header}"' for header in headers) + f" = {meaning}"
        self.columns += [statement] * (statement not in self.columns)

    def field_of(self, atom):
        predicate, is_long = atom.symbol, self.is_long(atom)
        style = self.rng.choice(["full", "bare", "alias", "pattern"])
        stem, meaning = f"{self.name}_{predicate.name}", atom.text
        declared = found = "_".join([stem, *atom.arguments])
        if is_long:
            declared = found = f"{stem}_of_whom"
            meaning = f'{predicate.name}(cell("whom"))'
        elif style == "pattern" and atom.arguments:
            variables = [f"V{place}" for place in range(len(atom.arguments))]
            declared = ":".join([stem, *(f"{{{variable}}}" for variable in variables)])
            found = ":".join([stem, *map(self.plain, atom.arguments)])
            meaning = predicate(*variables).text
        axes = ["x_", "y_"] if predicate.kind == "point" else [""]
        if style in ("full", "bare") and not is_long and len(axes) == 1:
            headers = [self.own_header(atom, is_bare=style == "bare")]
        else:
            self.declare([axis + declared for axis in axes], meaning)
            headers = [axis + found for axis in axes]
        if self.do_style == "flag":
            self.declare([f"set_{declared}"], f"do({meaning})")
        return Field(atom, headers, is_long, f"set_{found}")

    def own_header(self, atom, is_bare):
        """One that needs no `column` statement."""
        if is_bare and [a for a in self.case.atoms if a.symbol == atom.symbol] == [atom]:
            # Only its case tells the predicate On from the entity on.
            return atom.symbol.name.upper().replace("ON", "On")
        for entity in atom.arguments if is_bare else ():
            if [a for a in self.case.atoms if entity in a.arguments] == [atom]:
                return self.plain(entity)
        return atom.symbol(*(self.names[entity] for entity in atom.arguments)).text

    def cells(self, field, row):
        atom = field.atom_on(row)
        if (value := row.values.get(atom)) is None:
            return [self.missing] * len(field.headers)
        texts = value.text.strip("[]").split(", ")
        if atom.symbol.values == BOOLEAN:
            texts = [self.truths[value.value]]
        is_marked = atom in row.forced and self.do_style == "cell"
        return [f"do({text})" if is_marked else text for text in texts]

    def written(self, rows):
        atoms = dict.fromkeys(atom for row in rows for atom in row.values)
        distinct = {atom.symbol if self.is_long(atom) else atom: atom for atom in atoms}
        fields = [self.field_of(atom) for atom in distinct.values()]
        headers = [*rows[0].labels, *(header for field in fields for header in field.headers)]
        headers += ["whom"] * any(field.is_long for field in fields)
        listing = self.rng.choice(["do", f"{self.name}_INT"])
        headers += {"cell": [], "list": [listing], "flag": [f.flag for f in fields]}[self.do_style]
        self.rng.shuffle(headers)
        for header, meaning in [(listing, "do"), (self.count, "count")]:
            if header in headers and header != meaning:
                self.declare([header], meaning)
        lines = []
        for row in rows:
            line = row.labels | {"whom": row.entity and self.plain(row.entity)}
            forced = [f for f in fields if f.atom_on(row) in row.forced & row.values.keys()]
            for each in fields:
                line |= zip(each.headers, self.cells(each, row), strict=True)
                flags = ["1", "yes", "forced"] if each in forced else ["", "0", "false"]
                line[each.flag] = self.rng.choice(flags)
            set_headers = itertools.chain(*(field.headers for field in forced))
            lines.append(line | {listing: self.listed(set_headers, headers)})
        return as_text(headers, lines, self.rng)

    def listed(self, chosen, headers):
        """The cell of a `do` column, which names columns by header or by number."""
        words = [
            header if " " not in header and self.rng.random() < 0.5 else headers.index(header) + 1
            for header in chosen
        ]
        return self.rng.choice(" +").join(map(str, words)) or self.rng.choice(["", "0"])
