"""Puts other values in the place of a text's literals."""

import random
import re
from collections.abc import Iterator, Sequence

Span = tuple[int, int]

_LITERAL = re.compile(
    rb""""(?:[^"\\\n]|\\.)*"|(?<!\w)'(?:[^'\\\n]|\\.)*'|(?<![\w.])\d{1,18}(?![\w.])"""
)
# What follows the key in a file of settings.
_SETTING = re.compile(rb"^[\w.-]+ ?[=:] ?([^\r\n]+)", re.MULTILINE)
_PLAIN = re.compile(r"[!#-&(-Z_a-z]+")
_BOUNDARIES = (0, 1, -1, 255, 256, 65536, 2147483647, -2147483647)
_PEERS = 3


def literals_in(text: bytes) -> list[Span]:
    spans = [found.span() for found in _LITERAL.finditer(text)]
    return spans + [found.span(1) for found in _SETTING.finditer(text)]


def with_other_literals(
    text: bytes, spans: Sequence[Span], words: Sequence[str]
) -> Iterator[bytes]:
    """Each text has one literal replaced. Their order is random, but always the same.

    `words` are the strings and constants around the change.
    """
    chance = random.Random(0)
    literals = [text[start:end] for start, end in spans]
    edits = []
    for (start, end), literal in zip(spans, literals, strict=True):
        peers = [other for other in chance.choices(literals, k=_PEERS) if other[0] == literal[0]]
        values = dict.fromkeys([literal, *other_literals(literal, words), *peers])
        edits += [(start, end, value) for value in list(values)[1:]]
    chance.shuffle(edits)
    return (text[:start] + value + text[end:] for start, end, value in edits)


def other_literals(literal: bytes, around: Sequence[str]) -> list[bytes]:
    # These need no escape between any kind of quotes.
    words = [word.encode() for word in filter(_PLAIN.fullmatch, around)]
    if literal.isdigit():
        limits = [int(word) + step for word in filter(bytes.isdigit, words) for step in (0, 1)]
        return [b"%d" % n for n in (int(literal) - 1, int(literal) + 1, *_BOUNDARIES, *limits[:6])]
    quote = literal[:1] if literal[0] == literal[-1] and literal[0] in b"\"'" else b""
    inner = literal[len(quote) : len(literal) - len(quote)]
    # A backslash must not lose what it escapes.
    ends = (inner[:-1].rstrip(b"\\"), inner[1:]) if b"\\" not in inner[:1] else ()
    long = inner * (300 // max(1, len(inner)))
    others = (b"", inner * 2, long, inner + b" ", *ends, *(inner + w for w in words[:_PEERS]))
    return [quote + other + quote for other in (*others, *words[:_PEERS])]
