"""Run a workload's contestants in turn, several times over, and summarise each one's runs."""

import json
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from . import process

HERE = Path(__file__).parent
BUDGET = 20  # seconds; a contestant that has used this much isn't started again


@dataclass
class Result:
    problem: str = None  # why there is no answer
    runs: int = 0
    seconds: float = None
    warm: float = None
    memory: int = None
    values: list = None
    errors: list = None  # standard errors, as the contestant reports them
    exact: bool = False
    extrapolated: str = None
    error: float = None  # the largest distance from the reference


def measure(entries, rounds, cap):
    """Interleaved, so that a busy moment on the machine falls on every side alike."""
    runs, spent, problems = {entry: [] for entry in entries}, dict.fromkeys(entries, 0), {}
    if any(entry.command for entry in entries):
        rounds *= 3  # whole processes are short and noisy
    for _ in range(rounds):
        for entry in entries:
            if entry in problems or spent[entry] > BUDGET:
                continue
            start = time.perf_counter()
            try:
                runs[entry].append(_run(entry, cap, first=not runs[entry]))
            except process.Failure as failure:
                problems[entry] = str(failure)
            spent[entry] += time.perf_counter() - start
    return {e: Result(problems[e]) if e in problems else _summary(runs[e]) for e in entries}


def solve(solver, data, cap, options=None, repeat=False, whole=False):
    job = json.dumps({"solver": solver, "data": data, "options": options or {}, "repeat": repeat})
    command = [sys.executable, "-m", f"{__package__}.worker"]
    output, seconds, memory = process.run(command, HERE.parent.parent, cap, job)
    result = json.loads(output.splitlines()[-1])
    if "problem" in result:
        raise process.Failure(result["problem"])
    return {"memory": memory, **result, **({"seconds": seconds} if whole else {})}


def _run(entry, cap, first):
    if entry.whole:
        return solve(entry.solver, entry.instance.data(), cap, entry.options, whole=True)
    if not entry.command:
        return solve(entry.solver, entry.instance.data(), cap, entry.options, repeat=True)
    command = entry.command(entry.instance.data()) if callable(entry.command) else entry.command
    name, *arguments = command
    program = Path(sys.executable) if name == "python" else Path(sys.executable).with_name(name)
    if not program.exists():
        raise process.Failure(f"missing (no {name} beside the interpreter)")
    result = {}
    if first and entry.instance:  # the timed table is rounded, so ask once more for every digit
        output, _, _ = process.run([program, *arguments, "--format", "json"], HERE, cap)
        answers = json.loads(output)["answers"]
        result["values"] = [answer["value"] for answer in answers]
        result["exact"] = all(answer["method"] == "exact" for answer in answers)
    _, seconds, memory = process.run([program, *arguments], HERE, cap)
    return dict(result, seconds=seconds, memory=memory)


def _summary(runs):
    """Seeds are fixed, so the first run's answers stand for all."""
    if None in runs[0].get("values", []):
        return Result("failed (an answer is undefined or withheld)")
    result = Result(runs=len(runs), **runs[0])
    warm = [run["warm"] for run in runs if "warm" in run]
    result.seconds = statistics.median(run["seconds"] for run in runs)
    result.warm = statistics.median(warm) if warm else None
    result.memory = max(run["memory"] for run in runs)
    return result
