"""The options that several commands share."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import tbci
from tbci import limits, memory, resources
from tbci.data.readers import snapshot

if TYPE_CHECKING:
    from tbci import Answers, Space
    from tbci.formats.tidy import Tidy

Command = Callable[..., None]

SOME_UNDEFINED = 3


def complete_theory(context: object, parameter: object, start: str) -> list[Any]:
    """Bundled names and paths. A shell can't mix a list with its own completion of paths."""
    from glob import escape, glob

    from click.shell_completion import CompletionItem

    names = [name for name in resources.bundled_names() if name.startswith(start)]
    if not names:
        return [CompletionItem(start, "file")]
    return [*names, *sorted(glob(f"{escape(start)}*"))]


def stacked(command: Command, *decorators: Callable[[Command], Command]) -> Command:
    return functools.reduce(
        lambda inner, decorator: decorator(inner), reversed(decorators), command
    )


def _theories(lots: Iterable[tuple[str, ...]], options: dict[str, Any]) -> list[tbci.Theory]:
    """A theory from each lot of files, with the statements, tables and settings among `options`."""
    statements, tables, by, settings = map(options.pop, ("statements", "tables", "by", "settings"))
    if by and not tables:
        raise click.UsageError("--by groups the rows of a --data table, and there is none")
    if tables.count("-") > 1:
        raise click.UsageError("standard input holds one table, so give `--data -` once")
    added = "\n".join(statements)
    load = functools.partial(tbci.load, check=False, memory=options.pop("memory"))
    theories = [load(*lot).add(added, name="<-e>") for lot in lots]
    for table in tables:
        data = snapshot(sys.stdin.buffer) if table == "-" else Path(table)
        theories = [theory.observe(data, by=by) for theory in theories]
    return [theory.set(*settings) for theory in theories]


def takes_theory(command: Command) -> Command:
    """Gives the command a `theory`, made from files, statements, tables and settings."""

    @functools.wraps(command)
    def run(files: tuple[str, ...], **options: Any) -> None:
        if not files and not options["statements"]:
            raise click.UsageError("give a FILE, or a bundled theory's name from `tbci theories`")
        (theory,) = _theories([files], options)
        command(theory, **options)

    return _takes_sources(run)


def takes_theories(command: Command) -> Command:
    """Gives the command `theories` by name: one for each file, with the other options on each."""

    @functools.wraps(command)
    def run(files: tuple[str, ...], shared: tuple[str, ...], **options: Any) -> None:
        if len(files) < 2 or len(set(files)) < len(files):
            raise click.UsageError("give two or more FILEs, each a different theory")
        theories = _theories([(file, *shared) for file in files], options)
        command(dict(zip(files, theories, strict=True)), **options)

    sharing = click.option(
        "--with", "shared", multiple=True, metavar="FILE", help="Read this after each theory."
    )
    return _takes_sources(sharing(run))


def _takes_sources(run: Command) -> Command:
    return stacked(
        run,
        click.argument("files", nargs=-1, metavar="FILE...", shell_complete=complete_theory),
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
        click.option(
            "--memory",
            type=memory.in_bytes,
            default=memory.spelt(limits.MEMORY),
            metavar="SIZE",
            help=f"Use at most this much in each process ({memory.spelt(limits.MEMORY)}).",
        ),
    )


def refuse_nan(_: click.Context, __: click.Parameter, value: float) -> float:
    """click's ranges let it through."""
    if value != value:
        raise click.BadParameter("nan isn't a number")
    return value


def takes_method(command: Command) -> Command:
    return stacked(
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
            callback=refuse_nan,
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


def show_result(result: Answers | Space | Tidy, style: str, table: str | None = None) -> None:
    remark(result.diagnostics)
    spell = getattr(result, "to_text" if style == "table" else f"to_{style}")
    click.echo(spell(table) if table else spell())
