"""Tries tbci on many random theories: `python -m tests.oracle 10000`."""

import collections
import signal
import time
import traceback

import click

from .trying import SHARES, trial_of


class TooSlow(BaseException):
    pass


def stop(*_):
    raise TooSlow


@click.command()
@click.argument("count", type=int)
@click.option("--first", default=0, help="The seed of the first case.")
@click.option("--family", type=click.Choice(list(SHARES)), multiple=True, help="Only these.")
@click.option("--seconds", default=10.0, help="The CPU time after which a case counts as slow.")
@click.option("--show", is_flag=True, help="Print each theory that fails.")
def main(count, first, family, seconds, show):
    families = family or [name for name, share in SHARES.items() for _ in range(share)]
    outcomes = collections.defaultdict(collections.Counter)
    signal.signal(signal.SIGVTALRM, stop)
    for seed in range(first, first + count):
        name, start = families[seed // 2 % len(families)], time.process_time()
        trial = trial_of(name, seed)
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
            faults = trial.faults()
            outcome = "wrong" if faults else "right"
        except TooSlow:
            faults, outcome = [], "slow"
        except Exception:
            faults, outcome = [traceback.format_exc(-2)], "failed"
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        outcomes[name].update({outcome: 1, "seconds": time.process_time() - start})
        if outcome != "right":
            written = trial.written
            shown = [written.text, *written.files.values(), *written.overrides] if show else []
            click.echo("\n".join([f"--family {name} --first {seed}: {outcome}", *faults, *shown]))
    for name, counts in outcomes.items():
        click.echo(f"{name}: " + ", ".join(f"{n:.0f} {what}" for what, n in sorted(counts.items())))
    raise SystemExit(any(counts["wrong"] or counts["failed"] for counts in outcomes.values()))


main()
