"""tbci on a network: reading the file is timed, as it is for the peers."""

import tbci

from .. import networks


def marginals(data):
    answers = tbci.load(data["path"]).query(networks.query("marginals", data))
    return {
        "values": [answer.value for answer in answers],
        "exact": all(answer.method == "exact" for answer in answers),
    }
