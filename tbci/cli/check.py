from __future__ import annotations

import click

from tbci import Theory
from tbci.cli.options import remark, takes_theory


@click.command("check")
@takes_theory
def command(theory: Theory) -> None:
    """Report a theory's mistakes, or show what was understood."""
    report = theory.check()
    remark(report.diagnostics)
    click.echo(str(report))
