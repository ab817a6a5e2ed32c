"""Where the grammar and the bundled theories are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds them inside the package; a checkout, beside it.
_ROOT = _PACKAGE if (_PACKAGE / "grammars").is_dir() else _PACKAGE.parent

GRAMMAR = _ROOT / "grammars" / "theory.lark"
THEORIES = (_ROOT / "theories").resolve()


def bundled_names() -> list[str]:
    """The library first, then the studies."""
    paths = sorted(THEORIES.rglob("*.theory"), key=lambda path: (len(path.parts), path))
    return [path.relative_to(THEORIES).with_suffix("").as_posix() for path in paths]


def bundled_path(name: str) -> Path | None:
    name = name.removesuffix(".theory")
    if not name.replace("/", "").replace("_", "").isalnum() or len(name) > 100:
        return None
    path = THEORIES / f"{name.lstrip('/')}.theory"
    return path if path.is_file() else None
