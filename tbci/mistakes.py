"""The wording of every diagnostic. tests/diagnostics/ holds a transcript of each."""

from tbci.diagnostics import Mistake

# Files

UNREADABLE = Mistake("can't read `{name}`: {reason}", "{hint}")
NOT_UTF8 = Mistake("`{name}` isn't UTF-8 text", "save it again, with UTF-8 as its encoding")
FILE_TOO_LARGE = Mistake("`{name}` is larger than the limit of {limit:,} bytes")
FILE_NOT_ALLOWED = Mistake(
    "this theory isn't allowed to read `{name}`",
    "text given to tbci.compile reads only files inside the `folder` that its caller names",
)
MISSING_EXTRA = Mistake("{what} needs the package {package}", "run `pip install {package}`")
UNKNOWN_THEORY = Mistake("no bundled theory is called `{name}`", "{hint}")

# Syntax

NOT_A_STATEMENT = Mistake("`{word}` doesn't start a statement", "{hint}")
UNEXPECTED = Mistake("expected {expected}, but found {found}", "{hint}")
STRAY_CHARACTER = Mistake("the character {character} has no meaning here", "{hint}")
UNCLOSED = Mistake("this `{bracket}` is never closed")
TOO_DEEP = Mistake("this is nested more than {limit} deep", "name some of its parts with `param`")
TOO_LONG = Mistake("this is longer than {limit:,} characters, which is the limit")
LONG_CHAIN = Mistake(
    "this theory has too long a chain of things that are each defined by the next",
    "define a param or a subtype more directly, or sum with `sum(... for ...)`",
)
NOT_IN_CONDITION = Mistake(
    "this statement can't stand inside a condition",
    "a condition holds entities, set, require, prefer, observe, data, estimate and query",
)
MISPLACED = Mistake("`{text}` can't stand here", "{hint}")

# Declarations

DECLARED_TWICE = Mistake("`{name}` is already declared, at {place}", "rename or remove one")
LISTED_TWICE = Mistake("`{name}` is listed twice", "remove one")
TOO_MANY = Mistake("this makes more than {limit:,} {what}, which is the limit")
BAD_RANGE = Mistake(
    "this isn't a range of entities", "both ends share a name and count upwards, as in x1..x20"
)
BAD_VALUE_TYPE = Mistake("this isn't a type of value", "{hint}")
SUBTYPE_CHANCES = Mistake(
    "each subtype of {name} but the last needs one probability",
    "write them as in `A(0.2) | B(0.5) | C`",
)
NEEDS_SUBTYPE = Mistake(
    "`{name}` needs a subtype, since the subtypes have no probabilities",
    "declare it as an entity of {options}",
)
TWO_SUBTYPES = Mistake("`{name}` is declared both {first} and {second}", "remove one declaration")
HIDDEN_IS_UNNAMED = Mistake(
    "{name} is hidden, so its entities have no names", "to name them, remove `hidden`"
)
UNBOUNDED_HIDDEN = Mistake(
    "the number of {name} entities has to have an upper limit, below {limit:,}",
    "use `truncated(...)`, or drop the distribution and pick entities with a `crp` param",
)
ONE_CRP = Mistake(
    "{name} needs exactly one `crp` param to pick its entities, and has {count}",
    "write `param NAME(Type) ~ crp({name}, 1)`, or give a number, as in `~ bernoulli(0.5)`",
)
CRP_TYPE = Mistake("`crp` needs an unbounded hidden type", "declare it as `hidden type {name}`")
CRP_INDEX = Mistake(
    "a `crp` param has to be indexed by entities that are certain to be of their types",
    "index it by a named type, and not by a hidden one or a random subtype",
)

# Names and types

UNKNOWN_NAME = Mistake("`{name}` isn't declared", "{hint}")
UNKNOWN_TYPE = Mistake("no type is called `{name}`", "{hint}")
UNKNOWN_PARAM = Mistake("no param is called `{name}`", "{hint}")
UNKNOWN_ENTITY = Mistake("`{name}` isn't an entity of type {type}", "{hint}")
UNKNOWN_VALUE = Mistake("`{name}` isn't {type}", "{hint}")
AMBIGUOUS_ENTITY = Mistake("`{name}` names entities of types {types}", "rename one of them")
NOT_OF_SUBTYPE = Mistake("`{name}` isn't of type {type}", "its declaration rules that out")
TYPE_AS_VALUE = Mistake("{name} is a type, not a value", "write `x is {name}`, or `count({name})`")
UNBOUND_VARIABLE = Mistake(
    "nothing gives the variable {name} a value",
    'use an aggregate with `for {name} in {type}`; an entity is written "{name}" here',
)
WRONG_ARITY = Mistake("`{name}` takes {wanted}, not {count}", "{hint}")
WRONG_TYPE = Mistake("`{text}` is {have}, but {want} is needed", "{hint}")
NO_ORDER = Mistake("{type} has no order", "compare it with = or !=")
NO_CONDITIONS = Mistake("`{name}` takes no conditions", "separate its arguments with commas")
NOT_AN_AGGREGATE = Mistake("`{name}` can't be followed by `for`", "{hint}")
NOT_AN_ATOM = Mistake("`{text}` isn't an atom", "an atom is a predicate with its entities")
ATOM_NOT_ALLOWED = Mistake(
    "`{text}` varies from trial to trial, so it can't be in {place}", "{hint}"
)
CIRCULAR = Mistake("{name} is defined in terms of itself")

# Values

NOT_KNOWN = Mistake(
    "{what} can't depend on anything uncertain",
    "use only constants, declared entities, and subtypes that have no probabilities",
)
NOT_WHOLE = Mistake("{what} has to be a whole number from 0 up, but is {value}")
OUT_OF_RANGE = Mistake("{what} has to be {range}, but {verb} {value}", "{hint}")
NOT_SET = Mistake("{name} has no value", "supply one with `set {name} = ...`")
SET_TWICE = Mistake("{name} is already set, at {place}", "remove one, or move it into a condition")
NOT_A_DISTRIBUTION = Mistake("`{text}` isn't a distribution", "{hint}")
SOME_WEIGHTS = Mistake("only some of these choices have weights", "give each a weight, or none")

# Rules and forms

GIVEN_HAS_NO_CAUSES = Mistake(
    "{name} is given, so it has no causes and no form", "to explain it, remove `given`"
)
BAD_PER = Mistake(
    "`{name}` doesn't fit this rule's `per`",
    "list only variables of the rule, and every one that its probability uses",
)
RULES_OVERLAP = Mistake(
    "this rule and the one at {place} can both make {edge}, so their chances combine",
    "to keep them apart, give each a `where`",
    "warning",
)
CYCLE = Mistake(
    "the rules can make the cycle {cycle}, which has no meaning because {reason}",
    "to consider only graphs without cycles, add `require acyclic`",
)
NO_FORM = Mistake(
    "{name} has no form, so nothing says how likely it is",
    "give it one, such as `~ generic`, or declare it a `given predicate`",
)
TWO_FORMS = Mistake("{atom} already has a form, at {place}", "each atom matches exactly one")
UNLINKED = Mistake("no rule can make {cause} a cause of {effect}", "add `rule {cause} -> {effect}`")
UNREAD_EDGE = Mistake(
    "a rule can make {cause} a cause of {effect}, but this form never reads it",
    "use it in the form, or narrow the rule with `where`",
)
MAY_LACK_EDGE = Mistake(
    "{cause} may have no edge to {effect}, and then it has no value to read",
    "make the edge certain, or use `generic`",
)
NEEDS_ENTRIES = Mistake("`{name}` needs its entries", "list them in {{ }}, one a line")
NO_ENTRIES = Mistake("`{name}` takes no entries in {{ }}", "give its arguments in ( )")
NEEDS_BACKGROUND = Mistake("`{form}` has to state its background", "add `background: ...`")
NOT_A_CAUSE = Mistake("`{text}` isn't a cause", "{hint}")
FORM_TYPE = Mistake("`{form}` is for atoms that are {want}, and {name} isn't")
NOT_FINITE = Mistake("`{form}` needs atoms with a list of values, and {atom} has none")
NOT_A_COUNT = Mistake(
    "{atom} is a count, but this distribution doesn't give whole numbers",
    "use one such as `poisson` or `binomial`, or declare it `real`",
)
NOT_SYMMETRIC = Mistake("a covariance matrix has to be symmetric", "write it as [[a, b], [b, c]]")
NEGATIVE_DELAY = Mistake("this delay can be negative", "write `truncated({text}, 0, never)`")
TWO_RESOLUTIONS = Mistake(
    "{cause} and {effect} are linked, so they have to share one resolution",
    "declare both with the same `time(...)`",
)
POINT_COUNTERFACTUAL = Mistake(
    "this counterfactual changes the causes of {atom}, and a point has no noise to share",
    "ask about an intervention, with `do`",
)
BAD_TABLE_ROW = Mistake(
    "this row doesn't fit `table({causes})`",
    "give one value for each cause, then `:` and the probability",
)
MISSING_TABLE_ROW = Mistake("this table has no row for `{row}`", "add `{row}: ...`")
TABLE_TOO_LARGE = Mistake(
    "the table of {atom} would need more than {limit:,} probabilities of its own",
    "allow it fewer causes, or use a form such as `noisy_or`",
)

# Observations and queries

NEEDS_VALUE = Mistake("{text} has to be set to a value", "write `{text} = ...`")
SET_BOTH_WAYS = Mistake("{atom} can't have two values on one trial", "remove one")
SET_FROM_ITSELF = Mistake(
    "a value in this `do` depends on {atom}, which it also sets",
    "give the value that was set, as a constant",
)
SEEN_AND_SET = Mistake(
    "`{seen}` contradicts `do({forced})`, since conditions are read after the intervention",
    "for what would have happened, ask `P({target}[{forced}] | {seen})`",
)
GIVEN_HAS_NO_PROBABILITY = Mistake(
    "{atom} is given, so it has no probability", "set it in the conditions, or give it a form"
)
GIVEN_NOT_SET = Mistake("{atom} is given, but nothing sets it on {trial}", "add `{atom} = ...`")
UNCERTAIN_ANSWER = Mistake(
    "`{text}` depends on the hypothesis", "ask for its `P(...)` or its `mean(...)`"
)
NO_SUCH_TRIAL = Mistake(
    "there is no trial {number}: the number of trials is {trials}", "trials are numbered from 1"
)
NOT_AN_EDGE = Mistake("`produced` asks about an edge", "write `produced(CAUSE -> EFFECT)`")
NO_ATTEMPTS = Mistake(
    "the form of {atom} doesn't say which cause acted",
    "`produced` needs `noisy_or` or `first_arrival`",
)
NO_DENSITY = Mistake(
    "{atom} has no noise of its own, and a value of it can't be conditioned on: {why}",
    "give it some, as in `~ normal(..., 0.01)`, or observe a range, as in `{atom} > 2.9`",
)
INNER_TOO_COSTLY = Mistake(
    "integrating over {names} under each hypothesis would take too long",
    "set or observe some of them; an inner `P` or `mean`, and `estimate mle`, are never sampled",
)
NO_HYPOTHESIS = Mistake("no hypothesis is left once this holds", "loosen or remove it")
MLE_NEEDS_ONE_GRAPH = Mistake(
    "`estimate mle` needs one possible graph, but {edge} may or may not exist",
    "add `require {edge}`, or its opposite",
)
NO_BEST_FIT = Mistake(
    "the likelihood was still rising when the search of `estimate mle` stopped",
    "it may have no maximum, so give the params bounded priors, or remove `estimate mle`",
)
TOO_MANY_GRAPHS = Mistake(
    "there are too many graphs to list them all", "ask for the most probable, as with `--top 20`"
)
CANNOT_RANK = Mistake(
    "the space holds {graphs}, and the data tie their edges too closely to rank them exactly",
    "`--top 0` only counts them, and `tbci query` gives each edge's probability",
)
UNCONVERGED = Mistake(
    "only some of the sampler's runs found a hypothesis that allows the data",
    "try fewer unknowns, or forms with more noise",
)
OUT_OF_MEMORY = Mistake(
    "this needs more memory than the {limit} that `--memory` allows, or than the machine has free",
    "raise `--memory` (in Python, `memory=`), or use fewer entities, conditions or queries at once",
)
TOO_COSTLY = Mistake("an exact answer {size}, which is too much", "{hint}")

# Networks and output

NOT_BIF = Mistake("can't read `{name}` as BIF: {reason}", "a block is written as in `{shape}`")
STATE_COUNT = Mistake(
    "{name} is declared with {size} states, and lists {count}",
    "the two have to agree, and to be at least 2",
)
BIF_ROW_LENGTH = Mistake("the number of {what} in this row is {count}, but has to be {wanted}")
MISSING_BIF_ROW = Mistake("the table of {name} has no row `{row}`", "add it, or a `default` row")
NO_PROBABILITIES = Mistake("{name} has no probabilities", "add `probability ( {name} ) {{ ... }}`")
NOT_A_NETWORK = Mistake("this theory can't be written as a network: {reason}", "{hint}")
WHICH_CONDITION = Mistake("`--condition` has to name one of the theory's conditions", "{hint}")
UNIFORM_INPUTS = Mistake(
    "a network gives every variable probabilities, so these given atoms get even ones: {atoms}",
    severity="note",
)
CANNOT_DRAW = Mistake("can't draw {what}", "{hint}")
UNWRITABLE = Mistake("can't write `{name}`: {reason}")
OVERWRITES_INPUT = Mistake("`{name}` is an input, so it won't be overwritten", "pick another name")

# Analyses

BAD_OPTION = Mistake("`{text}` isn't {what}", "{hint}")
CANNOT_VARY = Mistake("`{name}` can't be varied: {why}")
NO_RATINGS = Mistake("{what}, so there is nothing to fit", "{hint}")
NO_SUCH_GROUP = Mistake(
    "`{name}` doesn't group the conditions", "give a `by` column, or `condition` for the blocks"
)
RATINGS_LEFT_OUT = Mistake(
    "{count:,} of {total:,} ratings are left out, since {why}", severity="warning"
)
NOT_IDENTIFIED = Mistake(
    "the ratings don't identify {name}{where}: {why}",
    "fix it with `--set`, or add conditions where it makes a difference of its own",
    "warning",
)
AT_BOUND = Mistake(
    "the estimate of {name} is at an end of its range{where}, so its interval is rough",
    severity="note",
)
NOT_CONVERGED = Mistake(
    "the search was still improving when it stopped{where}",
    "narrow the ranges, or free fewer params",
    "warning",
)
SAMPLED_FIT = Mistake(
    "the answers are sampled, so the estimates carry that noise and their intervals leave it out",
    "lower `--tolerance`, or try `--method exact`",
    "warning",
)
NOT_COMPARABLE = Mistake("`{first}` and `{second}` can't be compared: {why}", "{hint}")
MAXIMISED_EVIDENCE = Mistake(
    "with `estimate mle`, the evidence is the highest likelihood, which favours a flexible theory",
    severity="note",
)
NO_ANSWERS = Mistake(
    "there is nothing to answer, for want of entities, possible edges or a query",
    "declare entities with `entities` or add data, and ask with `query` or `-q`",
    severity="note",
)
NO_ATOMS = Mistake("a trial has no atoms, for want of entities", "declare some with `entities`")
NO_POSTERIOR = Mistake("there is no posterior to start from: {why}")
NOT_ARRANGED = Mistake(
    "a trial that is yet to be run can only have its given atoms set, and its interventions",
    "to set an atom that has a form, write `do(...)`",
)
NOT_A_TARGET = Mistake(
    "information is measured about a plain `P(...)`", "for a number, ask as in `P(w > 0.5)`"
)
TOO_MANY_CANDIDATES = Mistake(
    "there are more than {limit:,} trials to choose among",
    "list some with `--try`, or lower `--most-on` or `--interventions`",
)
CANNOT_DESIGN = Mistake(
    "a trial's outcomes and the unknowns have too many combinations to sum exactly",
    "ask `--about` a few propositions, or `--measure` fewer atoms",
)
NO_SCHEDULER = Mistake("can't reach a Dask scheduler at `{address}`: {reason}")
WORKERS_FAILED = Mistake(
    "the workers couldn't finish a job: {reason}",
    "each needs enough memory, and this version of tbci",
)

# Tables

NOT_A_TABLE = Mistake("can't read {name} as a table: {reason}")
RAGGED_ROW = Mistake("this row has {found} cells, but the header has {wanted}", "{hint}")
TOTAL_ROW = Mistake(
    "`{text}` in {column} marks a row of totals, which isn't a trial",
    "remove the row, or leave it out with `where`",
)
NO_SUCH_COLUMN = Mistake("{table} has no column `{name}`", "{hint}")
DUPLICATE_HEADER = Mistake("{column} has the same name as another", "rename or remove one")
SAME_ATOM = Mistake("{column} names the same atom as an earlier one, `{other}`", "remove one")
UNKNOWN_HEADER = Mistake("{column} names no atom of the theory", "{hint}")
AMBIGUOUS_HEADER = Mistake(
    "{column} could be {atoms}", "name the atom in full, or map it with a `column` statement"
)
NEAR_MISS = Mistake(
    "{column} names no atom, but is very like {atom}, which has no column",
    "correct the header; if it is something else, rename it",
)
NOTHING_READ = Mistake("the theory reads no column of {table}", "{hint}")
NO_COLUMN_FOR_GIVEN = Mistake(
    "{table} has no column for {atoms}, which the theory takes as given",
    "add the column, or map one with a `column` statement",
)
BAD_COLUMN = Mistake("a column maps to an atom, `do(ATOM)`, `do` or `count`", "{hint}")
COLUMN_COUNT = Mistake(
    "{name} is read from exactly {count} of a table's columns",
    "a point takes two, and anything else one; give each header its own `column` statement",
)
POINT_COLUMNS = Mistake(
    "{column} names a point, which takes two columns", 'map them as in `column "x", "y" = ...`'
)
BAD_CELL = Mistake("`{text}` in {column} isn't {want}", "{hint}")
EMPTY_CELL = Mistake("{column} needs a value here: {why}")
AMBIGUOUS_NUMBER = Mistake(
    "`{text}` in {column} could be a decimal or could be in the thousands",
    "write thousands as in 1250, or give a decimal a fourth digit, as in 1.2500",
)
FORCED_TO_NOTHING = Mistake(
    "{column} says that {atom} was set, but the row gives it no value",
    "fill in the value that it was set to",
)
ROWS_DISAGREE = Mistake("`{text}` in {column} contradicts what this trial already has for {what}")
CELLS_DIFFER = Mistake(
    "`{text}` in {column} differs from an earlier row, so `cell` at {place} has no one value",
    "group the rows with `by`, so that those of a condition agree",
)
NO_TABLE = Mistake("`cell` reads a table, and there is none", "add a `data` statement")
NO_ROWS = Mistake(
    "there is no row of the table for this", "see that it has rows, and that any `where` keeps some"
)
DIFFERENT_GROUPS = Mistake(
    "this table is grouped differently from the one at {place}",
    "give them the same `by`, or put each in its own `condition`",
)
LOOKALIKES = Mistake(
    "`{text}` in {column} is very like `{other}`, but is taken to be something else",
    "if they are the same, spell them alike",
    "warning",
)
ONLY_HEADER = Mistake("{table} has a header, but no rows", severity="warning")
UNREAD_SHEETS = Mistake("{table}: the sheet `{sheet}` is read, and not {others}", severity="note")
UNREAD_COLUMNS = Mistake("{table}: nothing reads {columns}", severity="note")
SKIPPED_LINES = Mistake("the header is at {place}; what is above it isn't read", severity="note")
UNOBSERVED_CELLS = Mistake("{table}: {count} empty or NA, and summed out", severity="note")
