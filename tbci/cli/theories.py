from __future__ import annotations

import click

import tbci
from tbci import mistakes
from tbci.cli.options import complete_theory
from tbci.diagnostics import nearest
from tbci.formats import tables


@click.command("theories")
@click.argument("name", required=False, shell_complete=complete_theory)
def command(name: str | None) -> None:
    """List the bundled theories, or print one to copy."""
    texts = tbci.theories()
    if name is None:
        rows = [
            {"name": n, "about": text.partition("\n")[0].lstrip("# ")} for n, text in texts.items()
        ]
        click.echo(tables.as_text(rows))
    elif (name := name.removesuffix(".theory")) in texts:
        click.echo(texts[name], nl=False)
    else:
        hint = nearest(name, texts, "`tbci theories` lists the names")
        raise mistakes.UNKNOWN_THEORY.at(None, name=name, hint=hint)
