"""A finished picture, and the style that all of them share."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tbci import mistakes
from tbci.formats.dot import as_dot
from tbci.formats.files import PathLike, check_writable, format_of, write_whole
from tbci.formats.pictures import FORMATS
from tbci.study.structure import Structure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, GREY = "#222222", "#8a8a8a"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#555555")
"""Mostly Okabe and Ito's, which colour-blind readers can tell apart."""

_STYLE: dict[Any, Any] = {
    **{"font.size": 9, "axes.titlesize": 9, "legend.fontsize": 8, "legend.frameon": False},
    **{"xtick.labelsize": 8, "ytick.labelsize": 8, "figure.labelsize": 9},
    **{"axes.spines.top": False, "axes.spines.right": False, "axes.linewidth": 0.7},
    **{"figure.constrained_layout.h_pad": 0.08, "figure.constrained_layout.w_pad": 0.08},
    **{"text.parse_math": False, "text.usetex": False},  # a name with $ in it stays text
    **{"svg.fonttype": "none", "svg.hashsalt": "tbci", "pdf.fonttype": 42},
}
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_MOST_PIXELS = 6000


def _require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise mistakes.MISSING_EXTRA.at(None, what="a picture", package="matplotlib") from None


def check_drawable(path: PathLike, inputs: Sequence[Path]) -> None:
    if format_of(path, FORMATS) != "dot":
        _require_matplotlib()
    check_writable(path, inputs)


@contextmanager
def _styled() -> Iterator[None]:
    _require_matplotlib()
    import matplotlib

    with matplotlib.rc_context(_STYLE), np.errstate(all="ignore"):
        yield


class Picture:
    """It shows itself in a notebook."""

    def __init__(
        self,
        draw: Callable[[], Figure],
        inputs: Sequence[Path] = (),
        graphs: Sequence[Structure] = (),
    ) -> None:
        self._draw, self._inputs, self._graphs = draw, inputs, graphs

    @cached_property
    def figure(self) -> Figure:
        """The matplotlib figure, to adjust before it is saved."""
        with _styled():
            return self._draw()

    def to_dot(self) -> str:
        if not self._graphs:
            hint = "DOT holds graphs: those of `tbci space`, or of `--picture graph`"
            raise mistakes.CANNOT_DRAW.at(None, what="this as DOT", hint=hint)
        return as_dot(self._graphs)

    def save(self, path: PathLike) -> None:
        """As SVG, PNG, PDF or DOT, by the end of its name."""
        kind = format_of(path, FORMATS)
        write_whole(path, self.to_dot() if kind == "dot" else self._rendered(kind), self._inputs)

    def saved(self, path: PathLike | None) -> Picture:
        if path is not None:
            self.save(path)
        return self

    def _rendered(self, kind: str) -> bytes:
        figure, buffer = self.figure, io.BytesIO()
        dpi = min(200, _MOST_PIXELS / max(figure.get_size_inches()))
        with _styled():
            figure.savefig(
                buffer, format=kind, dpi=dpi, bbox_inches="tight", metadata=_UNDATED.get(kind)
            )
        return buffer.getvalue()

    def _repr_svg_(self) -> str:
        return self._rendered("svg").decode()
