from __future__ import annotations

from typing import Any

import click

from tbci import Theory
from tbci.cli.options import remark, takes_theory


@click.command("convert")
@takes_theory
@click.option(
    "--to",
    type=click.Choice(["bif", "theory", "dot"]),
    help="By default what the output's name ends in, or else theory for a BIF file, and bif.",
)
@click.option("-o", "--output", "path", type=click.Path(readable=False), help="Write this file.")
@click.option("--condition", metavar="NAME", help="Which condition, if there are several.")
def command(theory: Theory, path: str | None, **options: Any) -> None:
    """Turn a BIF network into a theory, or a theory into a network.

    The network is the theory's most probable graph, with its posterior-mean tables.
    """
    network = theory.convert(path, **options)
    remark(network.diagnostics)
    if path is None:
        click.echo(network.text, nl=False)
