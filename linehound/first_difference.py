"""Finds where two outputs part, since the log keeps only the beginning and end of each."""

from difflib import SequenceMatcher

import numpy as np

from linehound.phrases import clipped, first_few
from linehound.verdicts import FirstDifference

_LINES, _WIDTH, _BYTES = 5, 160, 16
# How far it looks for the place at which the two agree again.
_AHEAD_BYTES, _AHEAD_LINES = 4096, 40


def _common_length(one: bytes, other: bytes) -> int:
    size = min(len(one), len(other))
    differs = np.frombuffer(one, np.uint8, size) != np.frombuffer(other, np.uint8, size)
    return int(differs.argmax()) if differs.any() else size


def shared_ends(one: bytes, other: bytes) -> tuple[int, int]:
    """How many bytes they share at their start, and how many of the rest at their end."""
    head = _common_length(one, other)
    return head, _common_length(one[head:][::-1], other[head:][::-1])


def first_difference(where: str, before: bytes, after: bytes) -> FirstDifference:
    """`where` is a stream or a file, and the two contents differ."""
    at = _common_length(before, after)
    start = before.rfind(b"\n", 0, at) + 1
    skipped = at - start - _WIDTH // 4 if at - start > _WIDTH // 2 else 0
    windows = [content[start + skipped : at + _AHEAD_BYTES] for content in (before, after)]
    old, new = (window.decode(errors="replace") for window in windows)
    both = old + new
    if "\0" in both or 4 * both.count("\ufffd") > len(both):
        old, new = (content[at : at + _BYTES].hex(" ") for content in (before, after))
        return FirstDifference(where, f"byte {at}", (old,) * bool(old), (new,) * bool(new))
    lines = [_lines("…" * bool(skipped) + text) for text in (old, new)]
    if lines[0] == lines[1] and old.endswith("\n") != new.endswith("\n"):
        lines[old.endswith("\n")][-1] += " (no line end)"
    blocks = SequenceMatcher(None, lines[0], lines[1]).get_opcodes()
    _, _, old_end, _, new_end = blocks[0] if blocks[0][0] != "equal" else ("", 0, 1, 0, 1)
    number = before.count(b"\n", 0, at) + 1
    return FirstDifference(
        where, f"line {number}", _shown(lines[0][:old_end]), _shown(lines[1][:new_end])
    )


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")[:_AHEAD_LINES] if text else []


def _shown(lines: list[str]) -> tuple[str, ...]:
    return tuple(clipped(line, _WIDTH) for line in first_few(lines, _LINES))
