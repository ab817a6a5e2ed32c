"""Help that the peers are given by hand, and that tbci has to find for itself."""


def fold_negative_trials(data):
    """A noisy-OR trial on which nothing happened factorises, so it can move into the priors.

    Returns each block's new prior, and the blocks placed on each remaining trial.
    """
    odds = [data["prior"] / (1 - data["prior"])] * data["n"]
    for placed, active in data["trials"]:
        if not active:
            for block in placed:
                odds[block] *= 1 - data["w"]
    return [o / (1 + o) for o in odds], [placed for placed, active in data["trials"] if active]
