"""One measurement, in this fresh process: a job as JSON on stdin, its result as JSON on stdout."""

import functools
import importlib
import json
import re
import resource
import sys
import tempfile
import time
from pathlib import Path

REPEAT_UNDER = 10  # seconds; warming up makes no difference to anything slower


def work(solver, data, options, repeat):
    module_name, _, name = solver.rpartition(".")
    try:
        module = importlib.import_module(f"{__package__}.{module_name}")
    except ModuleNotFoundError as error:
        return {"problem": f"missing ({error.name} is not installed)"}
    with tempfile.TemporaryDirectory() as folder:
        if hasattr(module, "prepare"):
            solve = module.prepare(name, data, Path(folder))
        else:
            solve = functools.partial(getattr(module, name), data)
        result = _timed(solve, options)
        if repeat and "warm" not in result and result["seconds"] < REPEAT_UNDER:
            result["warm"] = _timed(solve, options)["seconds"]
    return result | _memory()


def _memory():
    """On Linux the peak that the parent sees is never below the parent's own, so measure here."""
    status = Path("/proc/self/status")
    if not status.exists():
        return {}
    own = int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])
    return {"memory": 1024 * max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)}


def _timed(solve, options):
    start = time.perf_counter()
    result = solve(**options)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, **(result if isinstance(result, dict) else {"values": result})}


if __name__ == "__main__":
    print(json.dumps(work(**json.load(sys.stdin)), default=lambda array: array.tolist()))
