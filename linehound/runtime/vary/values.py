"""Puts other values in the place of a text's literals, and of a command's words."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from linehound.tests import Command

Span = tuple[int, int]

_LITERAL = re.compile(
    rb""""(?:[^"\\\n]|\\.)*"|(?<!\w)'(?:[^'\\\n]|\\.)*'|(?<![\w.])\d{1,18}(?![\w.])"""
)
# What follows the key in a file of settings.
_SETTING = re.compile(rb"^[\w.-]+ ?[=:] ?([^\r\n]+)", re.MULTILINE)
_BOUNDARIES = (0, 1, -1, 255, 256, 65536, 2147483647, -2147483647)
_PEERS, _MAX_OPTIONS, _MAX_OPERANDS = 3, 60, 12


def literals_in(text: bytes) -> list[Span]:
    spans = [found.span() for found in _LITERAL.finditer(text)]
    return spans + [found.span(1) for found in _SETTING.finditer(text)]


def with_other_literals(
    text: bytes, spans: Sequence[Span], words: Iterable[str]
) -> Iterator[bytes]:
    """Each text has one literal replaced. Their order is random, but always the same.

    `words` are the strings and constants around the change.
    """
    chance = random.Random(0)
    # These need no escape between any kind of quotes.
    plain = [word.encode() for word in words if re.fullmatch(r"[!#-&(-Z_a-z]+", word)]
    literals = [text[start:end] for start, end in spans]
    edits = []
    for (start, end), literal in zip(spans, literals, strict=True):
        peers = [other for other in chance.choices(literals, k=_PEERS) if other[0] == literal[0]]
        values = dict.fromkeys([literal, *_others(literal, plain), *peers])
        edits += [(start, end, value) for value in list(values)[1:]]
    chance.shuffle(edits)
    return (text[:start] + value + text[end:] for start, end, value in edits)


def _others(literal: bytes, words: Sequence[bytes]) -> list[bytes]:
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


def with_words_of(command: Command, others: Iterable[Command]) -> Iterator[Command]:
    """Each command has an option or operand that other tests give the program, commonest first."""
    own = command.arguments
    alike = (other for other in others if other.program == command.program)
    counts = Counter(word for other in alike for word in other.arguments if word not in own)
    words = [word for word, _ in counts.most_common()]
    options = [word for word in words if word.startswith("-")][:_MAX_OPTIONS]
    for word in options + [word for word in words if not word.startswith("-")][:_MAX_OPERANDS]:
        for at in (at for at, old in enumerate(own) if old.startswith("-") == (word in options)):
            yield replace(command, arguments=(*own[:at], word, *own[at + 1 :]))
        yield replace(command, arguments=(word, *own) if word in options else (*own, word))
