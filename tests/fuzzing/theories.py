"""Theories that are far-fetched, or one slip away from working."""

import re
from functools import cache

from tbci import TheoryError, resources
from tbci.diagnostics import Source
from tbci.syntax import tree
from tbci.syntax.parser import parse

from .damage import NUMBERS, damaged

ONTOLOGY = """type T = S(0.4) | U
entities T: a, b
hidden type H ~ choice(0, 1)
given predicate G(T)
predicate A, B(T)
predicate L: low | mid | high
param w ~ beta(2, 2)
param k(X in T) ~ choice(1, 2)
rule G(X) -> B(X) with probability 0.5
rule A -> B(X) where X is S
rule A -> L
form A ~ bernoulli(w)
form B(X) ~ noisy_or { background: 0.1; G(X): 0.8; A: 0.5 }
form L ~ generic
"""
_SHAPES = {
    "odd": " ; ".join([*NUMBERS, "never", "0/0", "1000", "1 - 1e-16", "true", "<hypothesis>"]),
    "constant": "0 ; 1 ; 2 ; 3 ; 0.5 ; 1 ; 2 ; <odd>",
    "whole": "0 ; 1 ; 2 ; 3 ; 2 ; 5 ; 40 ; <odd>",
    "chance": """0 ; 1 ; 0.5 ; 0.3 ; w ; w ; count(H) ; 1e-300 ; 1 - 1e-16 ; logistic(<hypothesis>)
        ; <chance> * <chance> ; <odd>""",
    "positive": "1 ; 2 ; 0.5 ; 0.01 ; 1000 ; k(a) ; w ; 1e-9 ; exp(<hypothesis>) ; <odd>",
    "hypothesis": """0 ; 1 ; 0.5 ; <odd> ; w ; k(<entity>) ; count(H) ; count(S)
        ; (<hypothesis> <operator> <hypothesis>) ; <function>(<hypothesis>)
        ; (if <claim> then <hypothesis> else <hypothesis>)""",
    "number": """<hypothesis> ; z ; z ; Z ; A ; (<number> <operator> <number>)
        ; <function>(<number>) ; sum(<number> for Y in <range>) ; P(<event> <given>)
        ; (if <event> then <number> else <number>) ; max(<number>, <number>) ; Z[<setting>]""",
    "operator": "+ ; - ; * ; / ; ^",
    "function": "abs ; exp ; log ; sqrt ; logistic ; -",
    "relation": "= ; != ; < ; <= ; > ; >=",
    "entity": "a ; b",
    "range": "T ; S ; H ; 1..2 ; 2..1",
    "claim": """<entity> is S ; G(a) -> B(a) ; <hypothesis> <relation> <hypothesis>
        ; not <claim> ; (<claim> or <claim>)""",
    "event": """A ; B(<entity>) ; L <relation> mid ; <claim> ; Z <relation> <constant> ; not <event>
        ; z <relation> <constant> ; A -> Z ; (<event> and <event>) ; (<event> or <event>)
        ; <number> <relation> <number> ; any(<event> for Y in <range>)""",
    "target": "<event> ; <event> ; (<event>)[<setting>] ; <target> and <target> ; produced(A -> Z)",
    "setting": "A ; not A ; G(a) ; L = low ; Z = 1 ; Z = <number> ; A = (<event>)",
    "seen": "<event> ; <event> ; Z = <constant> ; Z = 1 ; do(<setting>) ; <seen>, <seen>",
    "given": " ;  ; | <seen>",
    "counts": "bernoulli(<chance>) ; binomial(<whole>, <chance>) ; poisson(<positive>)",
    "delay": """<counts> ; beta(<positive>, <positive>) ; exponential(<positive>)
        ; lognormal(<constant>, <positive>) ; gamma(<positive>, <positive>) ; uniform(0, <positive>)
        ; choice(<constant>: <positive>, <positive>: <chance>)""",
    "law": """<delay> ; <delay> ; <delay> ; normal(<hypothesis>, <positive>)
        ; truncated(<law>, <chance>, <whole>) ; if <claim> then <law> else <law>""",
    "prior": "= <hypothesis> ; ~ <law> ; ~ <law>",
    "atom": """predicate Z\\form Z ~ noisy_or { background: <chance>\\ A: <chance> }
        ; predicate Z\\form Z ~ noisy_or { background: 0.5\\ not A: prevents <chance> }
        ; predicate Z: 0 | 1 | 2.5\\form Z ~ generic(<positive>)
        ; predicate Z\\form Z ~ table(A) { true: <chance>\\ false: <chance> }
        ; predicate Z: <values>\\form Z = A * <hypothesis>
        ; predicate Z: <values>\\form Z ~ mixture { background: <law>\\ A: <law> }
        ; predicate Z: real\\form Z ~ normal(A * z, <positive>)
        ; predicate Z: count\\form Z ~ if A -> Z then poisson(A + <positive>) else <counts>
        ; predicate Z\\form Z ~ bernoulli(logistic(<hypothesis> + z * A))""",
    "values": "real ; real ; count ; time(0.5) ; 0 | 1 | 2",
    "fact": """observe <seen> ; observe <whole> times <seen> ; observe <seen> ; require <claim>
        ; prefer <positive> ; set w = <chance> ; observe 100 times <seen>""",
    "ask": """P(<target> <given>) ; P(<event> <given>) ; mean(<number> <given>)
        ; sd(<number> <given>) ; quantile(<number>, 0.3 <given>) ; support(<claim> <given>)
        ; log_evidence() ; P(* <given>) ; P(<target> <given>) on trial 1""",
    "one": """param z <prior>\\rule A -> Z with probability <chance>\\<atom>""",
    "timed": """param z <prior>\\predicate Y, Z: time(<positive>)\\form Y ~ <delay>
        \\rule Y -> Z with probability <chance>
        \\form Z ~ first_arrival { background: <chance>\\ Y: <chance> after <delay> }""",
    "theory": "<one> ; <one> ; <one> ; <one> ; <timed>",
    "study": "<theory>\\<fact>\\query <ask>",
}
"""Each shape's options. A `<shape>` is a hole, and a backslash ends a line."""


def _filled(rng, shape, depth=0):
    options = _SHAPES[shape].replace("\n", "").split(";")
    weights = [(3 / max(depth, 3)) ** option.count("<") for option in options]
    (option,) = rng.choices(options, weights)
    text = re.sub(r"<(\w+)>", lambda hole: _filled(rng, hole[1], depth + 1), option.strip())
    return text.replace("\\", "\n")


def far_fetched_theory(rng):
    """Mostly well typed, so that odd numbers and odd combinations get as far as inference."""
    return {"t.theory": ONTOLOGY + _filled(rng, "study")}


SEEDS = sorted(resources.THEORIES.glob("*/*.theory"))
"""The files that are mutated."""


def _inlined(path):
    def used(match):
        other = path.parent / match[2] if match[2] else resources.bundled_path(match[1])
        return _inlined(other)

    text = re.sub(r"#.*", "", path.read_text(encoding="utf-8"))
    return re.sub(r'(?m)^use (?:([\w/]+)|"(.*)")', used, text)


@cache
def _pieces(path):
    """A theory's statements, with those of the files that it uses, and its conditions."""
    text = _inlined(path)
    condition = r'(?ms)^condition "[^"]*" \{(?:[^\n]*\} *$|.*?^\})'
    rest = re.findall(r"(?m)^\w.*(?:\n[ })].*)*", re.sub(condition, "", text))
    named = {}  # as with `use`, a later definition replaces an earlier
    for statement in rest:
        defines = re.match(r"(param|form) \w+", statement)
        named[defines[0] if defines else statement] = statement
    return list(named.values()), re.findall(condition, text) or [""]


def _with_expression_changed(rng, text):
    try:
        statements = parse(Source("", text))
    except TheoryError:
        return text
    declarations = tree.Type | tree.Predicates | tree.Entities
    nodes = list(
        tree.nodes_in(tuple(s for s in statements if not isinstance(s, declarations)), tree.Node)
    )
    if not nodes:
        return text
    numbers = [node for node in nodes if isinstance(node, tree.Number)]
    node = rng.choice(rng.choice([nodes, numbers or nodes]))
    alike = [other for other in nodes if type(other) is type(node)]
    old, other = node.span.text, rng.choice(rng.choice([alike, alike, nodes])).span.text
    options = [other, other, other, f"not {old}", f"({old} * {other})", f"{old}[{other}]"]
    options += [rng.choice(NUMBERS)] * (12 if isinstance(node, tree.Number) else 1)
    return text[: node.span.start] + rng.choice(options) + text[node.span.end :]


def mutated_theory(rng):
    path = rng.choice(SEEDS)
    statements, conditions = _pieces(path)
    statements = [*statements, rng.choice(conditions)]
    if rng.random() < 0.3:
        place, others = rng.randrange(len(statements)), _pieces(rng.choice([path, *SEEDS]))[0]
        statements[place : place + rng.randrange(2)] = rng.sample(others, rng.randrange(2))
    text = "\n".join(statements)
    for _ in range(rng.choice([1, 1, 1, 2])):
        text = damaged(rng, text) if rng.random() < 0.2 else _with_expression_changed(rng, text)
    tables = {table.name: table.read_bytes() for table in path.parent.glob("*.csv")}
    return {"t.theory": text} | {name: raw for name, raw in tables.items() if name in text}
