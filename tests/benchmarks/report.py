"""The results as Markdown."""

from . import goals
from .accuracy import agreement

COLUMNS = (
    "workload",
    "tbci (warm)",
    "best peer",
    "its time (warm)",
    "ratio",
    "goal",
    "met",
    "peak MB: tbci / peer",
    "error: tbci / peer",
    "runs",
)
LEGEND = (
    "Times are medians of the first call after imports, each in a fresh process, with the repeat "
    "in that process in brackets; startup, bif-cli and bif-do time whole processes. An error is "
    'the largest distance from the reference, and "ref" marks an exact peer that is itself the '
    "reference."
)
NOTHING = "–"


def header():
    return _line(COLUMNS) + "\n" + _line(["---"] * len(COLUMNS))


def row(name, workload, results):
    best = goals.best_rival(workload, results)
    shown = best or workload.reseeded or workload.rivals[0]
    sides = workload.tbci, shown
    ours, theirs = (results[entry] for entry in sides)
    return _line(
        [
            name,
            _time(ours),
            shown.label,
            _time(theirs),
            _ratio(ours, theirs, workload.reseeded),
            goals.describe(workload),
            goals.verdict(workload, results),
            " / ".join(_megabytes(results[entry]) for entry in sides),
            " / ".join(_error(workload, entry, results[entry]) for entry in sides),
            f"{ours.runs} / {theirs.runs}",
        ]
    )


def notes(workload, results):
    """Everything that the row has no room for: reasons for failures, and the other contestants."""
    in_row = workload.tbci, workload.reseeded, goals.best_rival(workload, results)
    for entry, result in results.items():
        if result.problem:
            yield f"{entry.label}: {result.problem}"
        elif entry not in in_row:
            error = _error(workload, entry, result)
            yield f"{entry.label}: {_time(result)}, {_megabytes(result)} MB, error {error}"


def _line(cells):
    return "| " + " | ".join(cells) + " |"


def _duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _time(result):
    if result.problem:
        return result.problem.partition(" (")[0]
    if result.extrapolated:
        return f"about {_duration(result.seconds)}, extrapolated from {result.extrapolated}"
    return _duration(result.seconds) + (f" ({_duration(result.warm)})" if result.warm else "")


def _ratio(ours, theirs, reseeded):
    if ours.problem or theirs.problem:
        return NOTHING
    if reseeded:
        return "{:.0%} agree, widest gap {:.2g}".format(*agreement(ours, theirs))
    ratio = theirs.seconds / ours.seconds
    factor, words = (ratio, "faster") if ratio >= 1 else (1 / ratio, "as long")
    return f"{float(f'{factor:.3g}'):g}× {words}"


def _megabytes(result):
    return NOTHING if result.problem else f"{result.memory / 1e6:.0f}"


def _error(workload, entry, result):
    if result.error is not None:
        return f"{result.error:.2g}"
    is_reference = entry in workload.rivals and result.values and not entry.instance.reference
    return "ref" if is_reference else NOTHING
