"""What the analysis commands share: queries, workers, fitting options and tables."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click

from tbci.cli.options import Command, stacked, takes_format

takes_queries = click.option(
    "-q", "queries", multiple=True, metavar="QUERY", help="Ask this, and not the files' queries."
)


def takes_workers(command: Command) -> Command:
    """Gives the command an `executor`, or None to work in this process."""

    @functools.wraps(command)
    def run(*args: Any, jobs: int | None, scheduler: str | None, **options: Any) -> None:
        if jobs and scheduler is not None:
            raise click.UsageError("give --jobs or --scheduler, and not both")
        if not jobs and scheduler is None:
            return command(*args, executor=None, **options)
        from tbci.jobs import workers

        with workers(jobs or 1, scheduler=scheduler) as executor:
            return command(*args, executor=executor, **options)

    return stacked(
        run,
        click.option(
            "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Use N local processes."
        ),
        click.option("--scheduler", metavar="ADDRESS", help="Use a running Dask cluster."),
    )


def takes_fitting(command: Command) -> Command:
    """Gives the command the arguments of `tbci.fit`. Groups are those of --by unless it is told."""

    @functools.wraps(command)
    def run(*args: Any, per: tuple[str, ...], pooled: bool, **options: Any) -> None:
        if per and pooled:
            raise click.UsageError("give --per or --pooled, and not both")
        if options["folds"] == 1:
            raise click.UsageError("--folds is 2 or more, or 0 for no cross-validation")
        by = click.get_current_context().params["by"]
        command(*args, per=() if pooled or (not per and by == ("row",)) else per or by, **options)

    return stacked(
        run,
        click.option("--free", multiple=True, metavar="NAME[=LO:HI]", help="Fit this param."),
        click.option(
            "--per",
            multiple=True,
            metavar="COLUMN",
            help="Fit each group of this --by column by itself; by default, of all of them.",
        ),
        click.option("--pooled", is_flag=True, help="Fit one set of values to all the groups."),
        click.option(
            "--link",
            type=click.Choice(["none", "linear", "power"]),
            default="none",
            help="How answers map onto the rating scale.",
        ),
        click.option(
            "--starts",
            type=click.IntRange(1, 10_000),
            default=8,
            metavar="N",
            help="Search from N starts (8).",
        ),
        click.option(
            "--folds",
            type=click.IntRange(0),
            default=5,
            metavar="K",
            help="Cross-validate in K folds (5), or with 0 not at all.",
        ),
    )


def takes_tables(tables: tuple[str, ...]) -> Callable[[Command], Command]:
    choice = click.option("--show", type=click.Choice(tables), help="Print only this table.")
    return lambda command: stacked(command, takes_format, choice)
