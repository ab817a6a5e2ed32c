from __future__ import annotations

from typing import Any

import click

from tbci import Theory
from tbci.cli.options import remark, takes_format, takes_method, takes_theory

_SOME_UNDEFINED = 3


@click.command("query")
@click.option(
    "-q", "queries", multiple=True, metavar="QUERY", help="Ask this, and not the files' queries."
)
@takes_theory
@takes_format
@takes_method
def command(theory: Theory, queries: tuple[str, ...], style: str, **method: Any) -> None:
    """Answer a theory's queries.

    FILE is a path or a bundled theory's name. With no query anywhere, it answers P(* -> *).
    """
    answers = theory.query(*queries, **method)
    remark(answers.diagnostics)
    click.echo({"table": answers.to_text, "json": answers.to_json, "csv": answers.to_csv}[style]())
    remark(answers.footnotes() if style == "table" else ())
    if any(answer.value is None for answer in answers):
        remark(
            ()
            if style == "table"
            else dict.fromkeys(a.notes[0] for a in answers if a.value is None)
        )
        raise SystemExit(_SOME_UNDEFINED)
