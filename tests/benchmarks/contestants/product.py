"""tbci, from theory text to answers, as a user would write it: nothing is done by hand."""

import csv

import tbci

from .. import theories


def prepare(solver, data, folder):
    """Write the study's files. Reading them is timed; making them up from the instance isn't."""
    lines, table = getattr(theories, solver)(data)
    if table:
        with open(folder / "table.csv", "w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(table)
    text, path = "\n".join(lines), folder / "study.theory"
    path.write_text(text)

    def solve(**options):
        answers = (tbci.load(path) if table else tbci.compile(text)).query(**options)
        return {
            "values": [answer.value for answer in answers],
            "errors": [answer.error for answer in answers],
            "exact": all(answer.method == "exact" for answer in answers),
        }

    return solve
