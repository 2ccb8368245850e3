"""Finds a function's comment. clang picks the wrong one where they stand below, as in zlib."""

import re

_MAX_LINES = 30


def comment_below(lines: list[str], number: int) -> list[str]:
    """The comment that begins under that line and has no code under it: some have it so."""
    below = lines[number : number + _MAX_LINES]
    length = next((n for n, line in enumerate(below, 1) if "*/" in line), _MAX_LINES)
    is_set_off = not "".join(lines[number + length : number + length + 1]).strip(" \t")
    starts = below and re.match(r"\s+/\*", below[0])
    return _closed(below[:length]) if starts and (is_set_off or length == _MAX_LINES) else []


def comment_above(lines: list[str], number: int) -> list[str]:
    """The comment that ends above that line, or one blank line higher."""
    if number > len(lines):  # By #line, a function can claim a place that no file has.
        return []
    end = number - 1 - (number > 1 and not lines[number - 2].strip())
    start = end
    if end and lines[end - 1].rstrip().endswith("*/"):
        start = next((n for n in reversed(range(end)) if "/*" in lines[n]), end)
        # It belongs to the code before it on its line.
        if start < end and not lines[start].lstrip().startswith("/*"):
            return []
    while start and lines[start - 1].lstrip().startswith("//"):
        start -= 1
    is_another_ones = end < number - 1 and start and lines[start - 1].rstrip().endswith(";")
    return [] if is_another_ones else _closed(lines[start:end][:_MAX_LINES])


def _closed(lines: list[str]) -> list[str]:
    """A comment that is cut short must still end, or it would not be read as one."""
    text = "\n".join(lines)
    is_open = text.rfind("/*") > text.rfind("*/") and not text.lstrip().startswith("//")
    return lines + ["   ... */"] * is_open
