"""Each kind of instance as a tbci study: its lines, and the rows of its table.csv if it has one."""


def _literal(atom, value):
    return atom if value else f"not {atom}"


def blocks(data):
    lines = [
        "use blicket",
        f"entities Block: b0..b{data['n'] - 1}",
        "entities Detector: d",
        f"set p = {data['prior']}",
        f"set epsilon = {data['w0']}",
    ]
    for placed, active in data["trials"]:
        seen = [*(f"Contact(b{block}, d)" for block in placed), _literal("Active(d)", active)]
        lines.append("observe " + ", ".join(seen))
    return [*lines, "query P(B is Blicket) for B in Block"], None


def tables(data):
    lines = [
        "use contingency",
        "entities Chemical: drug",
        "entities Gene: gene",
        'data "table.csv" by row',
        'observe cell("a") times Injected(drug), Expressed(gene)',
        'observe cell("b") times Injected(drug), not Expressed(gene)',
        'observe cell("c") times Expressed(gene)',
        'observe cell("d") times not Expressed(gene)',
        "query P(Injected(drug) -> Expressed(gene))",
    ]
    return lines, [list("abcd"), *([a, n - a, c, m - c] for a, n, c, m in data["tables"])]


def genes(data):
    chemicals = [f"c{c}" for c in range(len(data["x"][0]))]
    names = [f"g{g}" for g in range(len(data["genes"]))]
    lines = [
        "use contingency",
        f"entities Chemical: c0..{chemicals[-1]}",
        f"entities Gene: g0..{names[-1]}",
        f"set p = {data['prior']}",
        'data "table.csv"',
        "query P(Injected(C) -> Expressed(G)) for G in Gene, C in Chemical",
    ]
    mice = zip(data["x"], *data["genes"], strict=True)
    return lines, [chemicals + names, *(given + expressed for given, *expressed in mice)]


def counterfactual(data):
    lines = []
    for node, edges in enumerate(data["edges"]):
        lines += [
            f"predicate V{node}",
            *(f"rule V{parent} -> V{node}" for parent, _ in edges),
            f"form V{node} ~ noisy_or {{",
            f"background: {data['leak'][node]}",
            *(f"V{parent}: {w}" for parent, w in edges),
            "}",
        ]
    seen = ", ".join(_literal(f"V{node}", value) for node, value in data["evidence"])
    return [*lines, f"query P(V{data['y']}[not V{data['x']}] | {seen})"], None


def dags(data):
    lines = [
        "type Node",
        f"entities Node: n0..n{data['n'] - 1}",
        "predicate On(Node)",
        "rule On(A) -> On(B) with probability 0.5",
        "require acyclic",
        "form On(N) ~ generic(ess: 1)",
        'data "table.csv"',
        "query P(On(A) -> On(B)) for A in Node, B in Node where A != B",
    ]
    return lines, [[f"n{node}" for node in range(data["n"])], *data["rows"]]


def balls(data):
    lines = ["use stickball", f"entities Ball: b0..b{data['n'] - 1}"]
    lines += [f"set {name} = {data[name]}" for name in ("p", "q", "s", "alpha", "omega")]
    for pushed, moved in data["trials"]:
        seen = [
            f"do(Moves(b{ball}))" if ball == pushed else _literal(f"Moves(b{ball})", value)
            for ball, value in enumerate(moved)
        ]
        lines.append("observe " + ", ".join(seen))
    lines += [
        "query P(Moves(A) -> Moves(B)) for A in Ball, B in Ball where A != B",
        "query P(any(Active(H) -> Moves(b0) and Active(H) -> Moves(b1) for H in Mover))",
    ]
    return lines, None


def clusters(data):
    lines = [
        "use cluster",
        'column "x", "y" = Location(cell("case"))',
        'data "table.csv" as one trial',
        "query support(count(Source) = 1)",
    ]
    rows = [[f"k{case}", *point] for case, point in enumerate(data["points"])]
    return lines, [["case", "x", "y"], *rows]
