"""Time tbci beside its peers and print a Markdown table. Exits with 1 unless every goal is met."""

import argparse
import compileall
import signal
import sys
from importlib.util import find_spec

from . import accuracy, goals, machine, report
from .measure import measure
from .workloads import WORKLOADS


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WORKLOADS))
    parser.add_argument("--runs", type=int, default=7, help="most runs of a contestant (7)")
    parser.add_argument("--cap", type=float, default=300, help="seconds allowed for a run (300)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in WORKLOADS]:
        parser.error(f"no workload named {', '.join(unknown)}; try {', '.join(WORKLOADS)}")
    if arguments.runs < 1 or arguments.cap <= 0:
        parser.error("--runs and --cap must be positive")
    return arguments


def main():
    arguments, notes, all_met = parse_arguments(), [], True
    # pip gave the peers their bytecode; an editable tbci may have none.
    compileall.compile_dir(find_spec("tbci").submodule_search_locations[0], quiet=2)
    print(report.header(), flush=True)
    for name in arguments.names or WORKLOADS:
        workload = WORKLOADS[name]
        results = measure(workload.entries, arguments.runs, arguments.cap)
        remarks = accuracy.score(workload, results)
        print(report.row(name, workload, results), flush=True)
        if remarks := [*report.notes(workload, results), *remarks]:
            notes.append(f"- {name}: {'; '.join(remarks)}.")
        all_met &= goals.verdict(workload, results) == "yes"
    for paragraph in filter(None, ["\n".join(notes), report.LEGEND, machine.describe()]):
        print(f"\n{paragraph}")
    return 0 if all_met else 1


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so the running child is stopped too
    sys.exit(main())
