from __future__ import annotations

import click

from tbci import Theory
from tbci.cli.options import remark, takes_format, takes_theory


@click.command("space")
@takes_theory
@click.option(
    "--top", type=click.IntRange(0), default=20, metavar="K", help="List the K most probable (20)."
)
@click.option("--all", "everything", is_flag=True, help="List every graph.")
@takes_format
def command(theory: Theory, top: int, everything: bool, style: str) -> None:
    """Count a theory's distinct graphs, and list them with their probabilities."""
    space = theory.space(None if everything else top)
    remark(space.diagnostics)
    click.echo({"table": space.to_text, "json": space.to_json, "csv": space.to_csv}[style]())
