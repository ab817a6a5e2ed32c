"""Writes output files: whole or not at all, and never over an input."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from tbci import mistakes
from tbci.diagnostics import listed

PathLike: TypeAlias = "str | os.PathLike[str]"


def format_of(path: PathLike, formats: Collection[str]) -> str:
    """The one that a file's name ends in."""
    if (suffix := Path(path).suffix.lower().removeprefix(".")) not in formats:
        endings = listed([f".{name}" for name in formats], last="or")
        raise _unwritable(path, f"its name has to end in {endings}")
    return suffix


def check_writable(path: PathLike, inputs: Iterable[Path]) -> None:
    """Worth calling before long work too, so that a slip in the name costs nothing."""
    if os.path.exists(path):
        if not os.path.isfile(path):
            raise _unwritable(path, "it isn't an ordinary file")
        if any(os.path.exists(source) and os.path.samefile(path, source) for source in inputs):
            raise mistakes.OVERWRITES_INPUT.at(None, name=os.fspath(path))
        if not os.access(path, os.W_OK):  # renaming over it would ignore that
            raise _unwritable(path, "it is read-only")
    elif not os.path.isdir(Path(path).parent):
        raise _unwritable(path, "its folder doesn't exist")


def write_whole(path: PathLike, content: str | bytes, inputs: Iterable[Path] = ()) -> None:
    check_writable(path, inputs)
    draft = None
    try:
        target = Path(os.path.realpath(path))  # a link stays a link
        draft = target.with_name(f".tbci-{os.urandom(8).hex()}.tmp")
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except (OSError, ValueError) as error:
        raise _unwritable(path, getattr(error, "strerror", None) or str(error)) from None
    finally:
        if draft:
            with suppress(OSError):
                draft.unlink()


def _unwritable(path: PathLike, reason: str) -> Exception:
    return mistakes.UNWRITABLE.at(None, name=os.fspath(path), reason=reason)
