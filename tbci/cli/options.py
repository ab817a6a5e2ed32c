"""The options that several commands share."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

import tbci

Command = Callable[..., None]


def _stacked(command: Command, *decorators: Callable[[Command], Command]) -> Command:
    return functools.reduce(
        lambda inner, decorator: decorator(inner), reversed(decorators), command
    )


def takes_theory(command: Command) -> Command:
    """Gives the command a `theory`, made from files, statements, tables and settings."""

    @functools.wraps(command)
    def run(
        files: tuple[str, ...],
        statements: tuple[str, ...],
        tables: tuple[str, ...],
        by: tuple[str, ...],
        settings: tuple[str, ...],
        **options: Any,
    ) -> None:
        if not files and not statements:
            raise click.UsageError("give a FILE, or a bundled theory's name from `tbci theories`")
        if by and not tables:
            raise click.UsageError("--by groups the rows of a --data table, and there is none")
        if tables.count("-") > 1:
            raise click.UsageError("standard input holds one table, so give `--data -` once")
        theory = tbci.load(*files, check=False).add("\n".join(statements), name="<-e>")
        for table in tables:
            theory = theory.observe(sys.stdin.buffer if table == "-" else Path(table), by=by)
        command(theory.set(*settings), **options)

    return _stacked(
        run,
        click.argument("files", nargs=-1, metavar="FILE..."),
        click.option(
            "-e", "statements", multiple=True, metavar="STATEMENT", help="Add a statement."
        ),
        click.option(
            "--data",
            "tables",
            multiple=True,
            type=click.Path(allow_dash=True, readable=False),
            metavar="TABLE",
            help="Add a table of trials; - is standard input.",
        ),
        click.option(
            "--by",
            multiple=True,
            metavar="COLUMN",
            help="Make a condition of each group of --data rows.",
        ),
        click.option(
            "--set", "settings", multiple=True, metavar="NAME=VALUE", help="Give a param a value."
        ),
    )


def takes_method(command: Command) -> Command:
    return _stacked(
        command,
        click.option(
            "--method",
            type=click.Choice(["auto", "exact", "sample"]),
            default="auto",
            help="auto is exact when that is affordable.",
        ),
        click.option(
            "--tolerance",
            type=click.FloatRange(0, min_open=True),
            default=0.01,
            metavar="X",
            help="How near a sampled probability has to be.",
        ),
        click.option(
            "--seed", type=click.IntRange(0), default=0, metavar="N", help="Seeds the sampler."
        ),
    )


takes_format = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    help="How to print it.",
)


def remark(lines: Iterable[object]) -> None:
    for line in lines:
        click.echo(str(line), err=True)
