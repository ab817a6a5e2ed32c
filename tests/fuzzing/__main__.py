"""A long run, which reports the first case of each distinct fault. It needs a Unix."""

import itertools
import random
import shutil
import signal
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import click
import hypothesis

from . import GENERATORS, STRATEGIES, Fault, outcome, theories
from .sentences import UNHURRIED


def _too_slow(*_):
    raise TimeoutError


def _signature(error):
    if isinstance(error, TimeoutError):
        return "slow"
    cause = error.__cause__ if isinstance(error, Fault) and error.__cause__ else error
    frames = [f for f in traceback.extract_tb(cause.__traceback__) if "/tbci/" in f.filename]
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[:-4:-1]]
    return f"{error if isinstance(error, Fault) else type(error).__name__} {' < '.join(places)}"


def _cases(kind, first):
    """Yields (name, files) without end. One seed gives Hypothesis a batch."""
    strategy = STRATEGIES[kind]() if kind in STRATEGIES else None
    for seed in itertools.count(first):
        if strategy is None:
            yield f"{kind}-{seed}", GENERATORS[kind](random.Random(seed))
        else:
            yield from ((f"{kind}-{seed}-{n}", f) for n, f in enumerate(_batch(strategy, seed)))


def _batch(strategy, seed):
    drawn = []

    @hypothesis.seed(seed)
    @hypothesis.settings(UNHURRIED, max_examples=1000)
    @hypothesis.given(strategy)
    def keep(files):
        drawn.append(files)

    keep()
    return drawn


@click.command()
@click.argument("kind", type=click.Choice([*GENERATORS, *STRATEGIES]))
@click.option("--seconds", default=60.0, help="Stop after this much CPU time.")
@click.option("--first", default=0, help="The first seed.")
@click.option("--patience", default=5.0, help="The CPU seconds after which a case is called slow.")
@click.option("--method", default="exact", help="As for `tbci query`.")
@click.option("--mutate", type=Path, help="Mutate this folder's theories, not the bundled ones.")
@click.option("--keep", type=Path, required=True, help="Save the faults' files in this folder.")
def main(kind, seconds, first, patience, method, mutate, keep):
    if mutate:
        theories.SEEDS[:] = sorted(mutate.rglob("*.theory"))
    signal.signal(signal.SIGPROF, _too_slow)
    tally = Counter()
    for name, files in _cases(kind, first):
        if time.process_time() >= seconds:
            break
        with tempfile.TemporaryDirectory() as folder:
            signal.setitimer(signal.ITIMER_PROF, patience)
            try:
                found = outcome(files, Path(folder), method)
            except KeyboardInterrupt:
                break
            except BaseException as error:  # a panic in a Rust library is no Exception
                if (found := _signature(error)) not in tally or found == "slow":
                    click.echo(f"{name}: {found}")
                    shutil.copytree(folder, keep / name, dirs_exist_ok=True)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        tally[found] += 1
    click.echo(f"{tally.total()} cases")
    for found, count in tally.most_common():
        click.echo(f"{count:8} {found}")


main()
