"""tbci's sweep, beside one compilation a draw and beside itself on fewer processes."""

import time

import numpy as np

import tbci
import tbci.analysis.sweeping

STUDY = "studies/stickball_adults"
FOOTNOTE_13 = [
    "p ~ uniform(0, 0.1)",
    "q ~ uniform(p, 0.1)",
    "r ~ uniform(0, 1)",
    "s = 1 / r",
    "alpha ~ uniform(0, omega)",
]
CHECKED = 100  # draws whose correlations are compared


def _swept(data, executor=None):
    return tbci.sweep(tbci.load(STUDY), draw=FOOTNOTE_13, draws=data["draws"], executor=executor)


def together(data):
    swept = _swept(data)
    return {"values": swept.fit["r"][:CHECKED], "exact": not swept.errors.any()}


def on_workers(data, jobs):
    """Starting the processes is timed too."""
    with tbci.workers(jobs) as executor:
        swept = _swept(data, executor)
    return {"values": swept.fit["r"][:: data["draws"] // CHECKED], "exact": not swept.errors.any()}


def one_by_one(data):
    """Each draw is compiled and asked, though the files are parsed only once. All take minutes."""
    study = tbci.load(STUDY)
    draws = study.workbench().draws(FOOTNOTE_13, {}, data["draws"], 0)
    found, start = [], time.perf_counter()
    for p, q, _, s, alpha in list(zip(*draws.values(), strict=True))[:CHECKED]:
        answers = study.set(p=p, q=q, s=s, alpha=alpha).query()
        found.append(np.corrcoef([(a.value, a.rated) for a in answers], rowvar=False)[0, 1])
    seconds = (time.perf_counter() - start) * data["draws"] / CHECKED
    return {"values": found, "seconds": seconds, "extrapolated": f"{CHECKED} draws"}
