"""A sampled reference states its own error, from the spread of independent runs."""

import numpy as np


def pool(runs):
    runs = np.array(runs, float)
    errors = runs.std(axis=0, ddof=1) / np.sqrt(len(runs))
    return {"values": runs.mean(axis=0), "errors": errors}
