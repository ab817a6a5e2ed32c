"""Run one child process under a time cap, and see what it cost. POSIX only."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time

RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Failure(Exception):
    """A contestant gave no answer; the message says why."""


def run(command, folder, cap, stdin=""):
    """Return its output, wall time and peak resident bytes (of its largest process)."""
    with _scratch() as source, _scratch() as out, _scratch() as err:
        source.write(stdin)
        source.seek(0)
        start = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=folder, stdin=source, stdout=out, stderr=err, start_new_session=True
        )
        timer = threading.Timer(cap, _kill, [child])
        timer.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)  # Popen.wait would lose the usage
            seconds = time.perf_counter() - start
            child.returncode = os.waitstatus_to_exitcode(status)
        except BaseException:
            _kill(child)  # in a session of its own, it never hears Ctrl-C
            raise
        finally:
            timer.cancel()
        if seconds >= cap:
            raise Failure(f"timed out (over {cap:g} s)")
        if child.returncode:
            err.seek(0)
            raise Failure(f"failed ({_reason(err.read()) or f'status {child.returncode}'})")
        out.seek(0)
        return out.read(), seconds, usage.ru_maxrss * RSS_UNIT


def _scratch():
    return tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")


def _kill(child):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)


def _reason(stderr):
    lines = stderr.strip().splitlines() or [""]
    return ([line for line in lines if "Error: " in line] or lines)[-1].strip()[:200]
