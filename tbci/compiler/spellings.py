"""How people write values in tables."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Mapping

TRUTH_SPELLINGS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y", "+", "on", "present"), 1.0),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n", "-", "off", "absent"), 0.0),
}
MISSING_SPELLINGS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", ".", "?"}


def folded(text: str) -> str:
    """Without case, surrounding spaces, or the ways in which Unicode can spell one letter."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def matches(text: str, labels: Collection[str]) -> list[str]:
    """The labels that a text could mean. Case and surrounding spaces count only to break a tie."""
    if text in labels:
        return [text]
    if text.strip() in labels:
        return [text.strip()]
    wanted = folded(text)
    return [label for label in labels if folded(label) == wanted]


def label_index(text: str, labels: Mapping[str, int] | tuple[str, ...]) -> int | None:
    found = matches(text, labels)
    if len(found) != 1:
        return None
    return labels.index(found[0]) if isinstance(labels, tuple) else labels[found[0]]
