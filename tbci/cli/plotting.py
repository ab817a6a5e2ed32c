"""The `--plot` option."""

from __future__ import annotations

import click

from tbci import Theory

takes_plot = click.option(
    "--plot",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Also draw it, as .svg, .png, .pdf or .dot.",
)


def check_plot(path: str | None, *theories: Theory) -> None:
    """Before the work, so that a slip in the name doesn't waste it."""
    if path is not None:
        from tbci.formats.pictures.picture import check_drawable

        check_drawable(path, [source for theory in theories for source in theory.inputs])
