"""How far answers are from their reference, and from each other."""

import hashlib
import json
import math
import sys

from . import measure, process

CACHE = measure.HERE / ".cache"
CAP = 3600
ROUGH = 0.01  # the default tolerance


def reference(instance):
    """Computed once, since a sampled one takes minutes. Delete the cache to compute it again."""
    data = instance.data()
    digest = hashlib.sha256(json.dumps(data).encode()).hexdigest()[:12]
    path = CACHE / f"{instance.reference}.{digest}.json"
    if not path.exists():
        print(f"computing {instance.reference}, once", file=sys.stderr)
        result = measure.solve(instance.reference, data, CAP)
        CACHE.mkdir(exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def score(workload, results):
    """Fill in each result's error. Return remarks on the references themselves."""
    remarks, spread = [], 0
    for instance in dict.fromkeys(entry.instance for entry in workload.entries):
        answered = {e: r for e, r in results.items() if e.instance == instance and r.values}
        source = None
        if instance and instance.reference and answered:
            try:
                truth = reference(instance)
            except process.Failure as failure:
                remarks.append(f"the reference {failure}")
                continue
            spread = max([spread, *truth.get("errors", [])])
        elif source := next((answered[e] for e in workload.rivals if e in answered), None):
            truth = {"values": source.values}
        else:
            continue
        for result in answered.values():
            if result is not source:
                result.error = _largest_error(result, truth["values"])
    if spread:
        warning = ", too rough to judge an error by" if spread > ROUGH else ""
        remarks.append(f"the reference has standard errors up to {spread:.2g}{warning}")
    return remarks


def _largest_error(result, truth):
    if result.extrapolated:
        truth = truth[: len(result.values)]
    if len(truth) != len(result.values) or not all(map(math.isfinite, result.values)):
        return math.inf
    return max(abs(value - true) for value, true in zip(result.values, truth, strict=True))


def agreement(one, other):
    """The share of answers within two standard errors of each other, and the widest gap."""
    gaps = [abs(a - b) for a, b in zip(one.values, other.values, strict=True)]
    allowed = [2 * math.hypot(a, b) + 1e-9 for a, b in zip(one.errors, other.errors, strict=True)]
    return sum(gap <= most for gap, most in zip(gaps, allowed, strict=True)) / len(gaps), max(gaps)
