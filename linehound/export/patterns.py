"""Turns what a program wrote in several runs into a short text that all of them match."""

import io
import re
import time
from collections.abc import Sequence
from difflib import SequenceMatcher

from linehound.phrases import shared_start

ANY = "[...]"
_MAX_BYTES = 1 << 20
_LINES, _WIDTH = 12, 200
_TOKEN = re.compile(r"[\w.+-]+|.", re.DOTALL)
_UNREADABLE = re.compile(r"[\x02-\x08\x0b\x0c\x0e-\x1f\x7f\udc80-\udcff]+")
# The same in every run here, but not in another folder, build or year.
_TIED_TO_BUILD = re.compile(
    r"(?:/[\w.-]+){0,9}/tmp/regression\.\w+(?:[^\s'\"]*/|/?\w*)"
    r"|(?<![\w])(?:0x)?(?:0000)?[5-7](?=[0-9]*[a-f])[0-9a-f]{11}\b|0x[0-9a-f]{9,}"
)
_SOURCE_LINE = re.compile(r"(?:[\w./-]*/)?([\w-]+\.(?:c|cc|cpp|cxx|h|hpp))([:(]|, line )\d+")
_CALENDAR = re.compile(
    r"\d+|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
)
_SEVERAL = re.compile(rf"{re.escape(ANY)}(?:[ :/-]*{re.escape(ANY)})+")


def decoded(content: bytes) -> str | None:
    """The content as text, or None unless it is mostly text that `expect` can read."""
    if len(content) > _MAX_BYTES or b"\0" in content or b"\1" in content:
        return None
    text = content.decode(errors="surrogateescape")
    return text if 4 * sum(map(len, _UNREADABLE.findall(text))) <= len(text) else None


def pattern_of(samples: Sequence[str], sources: frozenset[str]) -> str:
    """The first sample, with ANY for what varies. `sources` names the project's files."""

    def without_line(found: re.Match[str]) -> str:
        return f"{ANY}{found[1]}{found[2]}{ANY}" if found[1] in sources else found[0]

    def steady(text: str) -> list[str]:
        text = _SOURCE_LINE.sub(without_line, _TIED_TO_BUILD.sub(ANY, text))
        return [_undated(line) for line in _lines(_UNREADABLE.sub(ANY, text))]

    lines = steady(samples[0])
    for other in map(steady, dict.fromkeys(samples[1:])):
        if not matches("".join(lines), "".join(other)):
            lines = _common_lines(lines, other)
    return _SEVERAL.sub(ANY, "".join(lines))


def matches(pattern: str, text: str) -> bool:
    """This must decide as `expect` in steps.sh does."""
    blocks = [""]
    for line in _lines(pattern):
        if line.removesuffix("\n") == ANY:
            blocks.append("")
        else:
            inside = "[^\n]*".join(map(re.escape, line.split(ANY)))
            blocks[-1] += f"(?>{inside})"
    first, *others = blocks
    middle = "".join(f"(?>.*?{block})" for block in others[:-1])
    return bool(re.fullmatch(first + middle + "".join(f".*{b}" for b in others[-1:]), text, re.S))


def says_something(pattern: str) -> bool:
    return ANY not in pattern or bool(pattern.replace(ANY, "").strip())


def first_difference(pattern: str, other: str) -> int:
    """The index of the pattern's first line that the other text lacks at that place."""
    pairs = zip(_lines(pattern), [*_lines(other), ""], strict=False)
    last = max(min(len(_lines(pattern)) - 1, len(_lines(other))), 0)
    return next((at for at, (line, theirs) in enumerate(pairs) if not matches(line, theirs)), last)


def cut(pattern: str, other: str | None) -> str:
    """A long pattern is cut to where it parts from the `other` side's text, or to its beginning."""
    lines, theirs = _lines(pattern), _lines(other or "")
    if len(lines) <= _LINES and all(len(line) <= _WIDTH for line in lines):
        return pattern
    first = 0 if other is None else first_difference(pattern, other)
    start, end = max(first - 1, 0), min(first + _LINES // 2, len(lines))
    near = set(theirs[first : first + 2 * _LINES])
    # Up to the first line that both have again.
    end = next((at + 1 for at in range(first + 1, end) if lines[at] in near), end)
    kept = []
    for at in range(start, end):
        line, body = lines[at], lines[at].removesuffix("\n")
        if len(body) > _WIDTH:
            same = shared_start(body, theirs[at] if at == first < len(theirs) else "")
            begin = max(same - _WIDTH // 4, 0)
            part = body[begin : begin + _WIDTH // 2]
            line = (
                ANY * (begin > 0) + part + ANY * (begin + len(part) < len(body)) + line[len(body) :]
            )
        kept.append(line)
    text = f"{ANY}\n" * (start > 0) + "".join(kept) + f"{ANY}\n" * (end < len(lines))
    return _SEVERAL.sub(ANY, text)


def _lines(text: str) -> list[str]:
    return io.StringIO(text).readlines()


def _undated(line: str) -> str:
    """Reruns are too close together to show that a date varies."""
    now = time.gmtime()
    has_year = re.search(rf"(?<!\d){now.tm_year}(?!\d)", line)
    has_day = re.search(rf"(?<!\d)0?{now.tm_mday}(?!\d)", line)
    if (has_year and has_day) or time.strftime("%H:%M", now) in line:
        return _CALENDAR.sub(ANY, line)
    return line


def _common_lines(lines: list[str], other: list[str]) -> list[str]:
    if len(lines) == len(other):
        return list(map(_common_words, lines, other))
    kept: list[str] = []
    for tag, start, end, _, _ in SequenceMatcher(None, lines, other).get_opcodes():
        kept += lines[start:end] if tag == "equal" else [f"{ANY}\n"]
    return kept


def _common_words(line: str, other: str) -> str:
    if matches(line, other):
        return line
    # As one character, ANY cannot be split.
    ours, theirs = (_TOKEN.findall(text.replace(ANY, "\1")) for text in (line, other))
    opcodes = SequenceMatcher(None, ours, theirs).get_opcodes()
    parts = (
        "".join(ours[start:end]) if tag == "equal" else ANY for tag, start, end, _, _ in opcodes
    )
    return "".join(parts).replace("\1", ANY)
