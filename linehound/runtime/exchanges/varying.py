"""Makes up exchanges: from those that have done well, and from the words that a server compares."""

import itertools
import random
import re
from collections.abc import Iterable, Iterator, Sequence

from linehound.runtime.build.built import Build
from linehound.runtime.execute.exchange import HANG_UP, Exchange
from linehound.runtime.fuzz.words import dictionary
from linehound.targets import Version

MAX_MESSAGES, _MAX_BYTES, _MAX_PIECES = 8, 8192, 5000
_COMPARES = re.compile(r'cmp|==|!=|\bcase\b|scanf|[sS]tarts|[pP]refix|[eE]qual|\{\s*"')
_PIECE = re.compile(rb"\r?\n|\d+|[A-Za-z_]+|.", re.DOTALL)
_WORD = re.compile(rb"\S+")
_LINE_ENDS = (b"\r\n", b"\r\n", b"\n", b"\n", b"", b"\r\n\r\n")
_EDGES = (0, 1, 2, 3, 10, 255, 256, 4096, 65535, 65536, 2**31 - 1, 2**31, 2**32, 2**63, 2**64, -1)
# There are few names, so that one message often names what another has stored.
_NAMES = (b"a", b"b", b"/")


def compared_words(build: Build, version: Version) -> list[bytes]:
    """The constants that the files on the way to the change compare with, the closest first."""
    functions = [e.function for e in version.functions] + [f for f, _ in version.approaches]
    paths = dict.fromkeys(function.path for function in functions)
    texts = ("\n".join(filter(_COMPARES.search, build.source_lines(path))) for path in paths)
    return [word.encode("latin-1") for word in dictionary(texts)]


class Varier:
    """`near` are the words of the change."""

    def __init__(self, near: Sequence[bytes], words: Sequence[bytes], rng: random.Random) -> None:
        self._near, self._words, self._rng = near or _NAMES, words or near or _NAMES, rng
        # The words of the messages that are known, each once.
        self._heard, self._is_heard = list(_NAMES), set(_NAMES)

    def probes(self) -> Iterator[Exchange]:
        """Each word as a command. A parser may also compare a short one letter by letter."""
        yield from ((word + end,) for word in self._words for end in (b"\r\n", b" a\r\n"))
        for is_of_case in (bytes.islower, bytes.isupper):
            letters = [word for word in self._words if len(word) == 1 and is_of_case(word)]
            yield from ((b"%b%b a\r\n" % pair,) for pair in itertools.product(letters, repeat=2))

    def hear(self, messages: Iterable[bytes]) -> None:
        new = {w for m in messages for w in _WORD.findall(m)[:20] if len(w) < 40} - self._is_heard
        self._heard += sorted(new)[: _MAX_PIECES - len(self._heard)]
        self._is_heard |= new

    def varied(self, exchange: Exchange, pool: Sequence[Exchange]) -> Exchange:
        rng, messages = self._rng, list(exchange)
        for _ in range(rng.choice((1, 1, 2, 3))):
            at, kind = rng.randrange(len(messages)), rng.random()
            if kind < 0.62:
                messages[at] = self._edited(messages[at])[:_MAX_BYTES] or self.new_message()
            elif kind < 0.72:
                messages.insert(at + rng.randrange(2), self.new_message())
            elif kind < 0.85:
                at += rng.randrange(2)
                messages[at:at] = rng.choice(pool)
            elif kind < 0.89:
                messages.append(messages[at])
            elif kind < 0.92:
                messages.insert(at, HANG_UP)
            elif len(messages) > 1:
                del messages[at]
        return tuple(messages[:MAX_MESSAGES])

    def new_message(self) -> bytes:
        rng = self._rng
        verb = rng.choice(self._words)
        while len(verb) < 3 and rng.random() < 0.5:
            verb += rng.choice(self._words)
        operands = (self._operand() for _ in range(rng.choice((0, 1, 1, 2, 2, 3, 4))))
        return b" ".join([verb, *operands]) + rng.choice(_LINE_ENDS)

    def _operand(self) -> bytes:
        rng, kind = self._rng, self._rng.random()
        if kind < 0.25:
            return rng.choice(_NAMES)
        if kind < 0.45:
            return self._number()
        if kind < 0.6:
            return rng.choice(self._heard)
        if kind < 0.62:
            return b"a" * rng.choice((40, 255, 256, 1100, 5000))
        # The words that stand closest to the change come first, and so are taken most.
        words = self._near if kind < 0.9 else self._words
        word = words[int(len(words) * rng.random() ** 3)]
        return word + rng.choice((b"", b"", self._number(), rng.choice(_NAMES)))

    def _number(self) -> bytes:
        return b"%d" % _EDGES[int(len(_EDGES) * self._rng.random() ** 2)]

    def _edited(self, message: bytes) -> bytes:
        rng, kind = self._rng, self._rng.random()
        spans = [m.span() for m in (_WORD if kind < 0.65 else _PIECE).finditer(message[:400])]
        if not spans:
            return self.new_message()
        # The first word is mostly the command, which is what has made the message worth keeping.
        start, end = spans[max(rng.randrange(len(spans)), rng.randrange(len(spans)))]
        head, piece, tail = message[:start], message[start:end], message[end:]
        if kind < 0.35:
            return b"%b%b %b%b" % (head, piece, self._operand(), tail)
        if kind < 0.58 or 0.65 <= kind < 0.75:
            return head + self._operand() + tail
        if kind < 0.65:
            return head.removesuffix(b" ") + tail
        if kind < 0.82:
            return head + (self._number() if piece.isdigit() else b"") + tail
        if kind < 0.86:
            return head + piece * rng.choice((2, 20, 300)) + tail
        if kind < 0.88:
            return head
        at = rng.randrange(len(message))
        byte = rng.choice((0, 1, 127, 128, 255, (message[at] + 1) % 256, rng.randrange(256)))
        return message[:at] + bytes([byte]) + message[at + 1 :]
