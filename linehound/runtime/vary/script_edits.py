"""Makes a new script out of two that work: a host, which runs the change, and a guest.

An interpreter most often breaks when a callback does something that its caller does not expect,
such as making a stack grow or having a value collected. So a guest mostly goes into a function.
"""

import random
import re
from collections.abc import Callable, Collection, Sequence

from linehound.runtime.vary import scripts, values
from linehound.runtime.vary.scripts import FUNCTION, NAME, STRING

Edit = Callable[[bytes, bytes], bytes]

# A line of C, or of a script, with such a word may move memory or free it.
UPHEAVAL = re.compile(r"realloc|resize|grow|shrink|rehash|collect|sweep|detach|gc\b", re.I)
_OPENS_A_BODY = re.compile(
    rb"\b%b[^()\n]*\([^()]*\)(?:\s*\{|:)?" % FUNCTION
    + rb"|(?:=>|\.new|^[ \t]*(?!if|for|while|switch)[\w ]+\([^()\n]*\))\s*\{(?: *\|[\w, ]*\|)?"
    + rb"|\{ *\|[\w, ]*\|",
    re.MULTILINE,
)
_STATEMENT = re.compile(rb"^(?!.*\breturn\b).*[^,(\[=+.&|\s][ \t\r]*$(?!\s*[{.])", re.MULTILINE)
_WHOLE_LINE = re.compile(
    rb"^[ \t]*((?!(?:end|else|do|then|return|import)\b)\w.*[\w;)\]}\"'])(?<!\bdo)(?<!then)\r?$",
    re.M,
)
_ARGUMENT = re.compile(
    rb"(?<=[(,\[])(?= *((?:[^][(){},\n\"']|%b|\([^()\n]*\)|\{[^{}\n]*\}|\[[^][\n]*\])+)[,)\]])"
    % STRING
)
_PLAIN_CALL = re.compile(rb"(?!assert)[\w.]+ ?(\([^()]*\)|%b);?" % STRING)
_REPEATS, _MOST_CALLS = (2, 3, 5, 9, 17, 25, 33, 65), 8


class ScriptEdits:
    """`words` are the strings and constants around the change."""

    def __init__(self, chance: random.Random, printer: bytes, words: Sequence[str]) -> None:
        self._chance, self._printer, self._words = chance, printer, words
        # Each edit, with its share of the time.
        self.shares: dict[Edit, float] = {
            self._nested: 8,
            self._stressed: 3,
            self._wrapped: 2,
            self._with_a_line: 3,
            self._with_a_repeat: 1,
            self._with_an_argument: 3,
            self._with_a_literal: 1,
        }

    def _nested(self, host: bytes, guest: bytes) -> bytes:
        """The guest's variables get other names than the host's."""
        at = self._place_in(host)
        parts = [
            each
            for each in scripts.statements(guest)
            if not (each.is_import or (each.defined and each.text in host[:at]))
        ]
        clashing = {name for each in parts for name in each.defined} & set(NAME.findall(host))
        text = _renamed(b"".join(each.text for each in parts), clashing, lambda name: name + b"_")
        return _with_imports(_inserted(host, at, text), host, guest)

    def _stressed(self, host: bytes, guest: bytes) -> bytes:
        """The guest's calls of the collector, or the like, come between the host's statements."""
        lines = (line for line in _WHOLE_LINE.findall(guest) if UPHEAVAL.search(line.decode("l1")))
        if not (calls := [line for line in lines if _PLAIN_CALL.fullmatch(line)]):
            return self._nested(host, guest)
        edited = host
        for _ in range(self._chance.randint(1, _MOST_CALLS)):
            edited = _inserted(edited, self._place_in(edited, 0.3), self._chance.choice(calls))
        return _with_imports(edited, host, guest)

    def _wrapped(self, host: bytes, guest: bytes) -> bytes:
        """The change then runs in a coroutine, a handler, a hook or a deep recursion."""
        return self._nested(guest, host)

    def _with_a_line(self, host: bytes, guest: bytes) -> bytes:
        """A line of either acts on the host's variables, at a time when that is not expected."""
        line = self._borrowed(_WHOLE_LINE, host, guest)
        edited = _inserted(host, self._place_in(host), line)
        return scripts.printing(edited, self._printer)

    def _with_a_repeat(self, host: bytes, _guest: bytes) -> bytes:
        if not (lines := list(_WHOLE_LINE.finditer(host))):
            return host
        line, times = self._chance.choice(lines), self._chance.choice(_REPEATS)
        return host[: line.start()] + (line[0] + b"\n") * (times - 1) + host[line.start() :]

    def _with_an_argument(self, host: bytes, guest: bytes) -> bytes:
        spans = [found.span(1) for found in _ARGUMENT.finditer(host)]
        return self._with_one_replaced(
            host, spans, lambda _: self._borrowed(_ARGUMENT, host, guest)
        )

    def _with_a_literal(self, host: bytes, _guest: bytes) -> bytes:
        def other(old: bytes) -> bytes:
            others = values.with_other_literals(old, [(0, len(old))], self._words)
            return self._chance.choice(list(others))

        return self._with_one_replaced(host, values.literals_in(host), other)

    def _with_one_replaced(
        self, host: bytes, spans: Sequence[values.Span], other: Callable[[bytes], bytes]
    ) -> bytes:
        """The assertions no longer hold, so they print."""
        if not spans:
            return host
        start, end = self._chance.choice(spans)
        return scripts.printing(host[:start] + other(host[start:end]) + host[end:], self._printer)

    def _place_in(self, host: bytes, in_a_body: float = 0.7) -> int:
        bodies = [found.end() for found in _OPENS_A_BODY.finditer(host)]
        if bodies and self._chance.random() < in_a_body:
            return self._chance.choice(bodies)
        ends = (found.end() for found in _STATEMENT.finditer(host))
        return self._chance.choice([len(host), *ends])

    def _borrowed(self, pattern: re.Pattern[bytes], host: bytes, guest: bytes) -> bytes:
        """A piece of the host, or one of the guest with the host's variables for its own."""
        lender = self._chance.choice((host, guest))
        piece: bytes = self._chance.choice(pattern.findall(lender) or [b""])
        if lender is host or not (own := sorted(scripts.variables_in(host))):
            return piece
        return _renamed(piece, scripts.variables_in(guest), lambda _: self._chance.choice(own))


def _with_imports(edited: bytes, host: bytes, guest: bytes) -> bytes:
    """The guest's imports go first, unless the host has their names."""
    names, start = set(NAME.findall(host)), 0
    imports = (each for each in scripts.statements(guest) if each.is_import)
    lacking = b"".join(each.text for each in imports if not each.defined <= names)
    if scripts.OPENS_THE_FILE.match(edited):
        start = edited.find(b"\n") + 1
    return edited[:start] + lacking + edited[start:]


def _inserted(host: bytes, at: int, lines: bytes) -> bytes:
    """The lines are indented like the next, since in some languages that matters."""
    margin = (re.findall(rb"\n([ \t]*)\S", host[at:]) or [b""])[0]
    indented = b"".join(b"\n" + margin + line for line in lines.splitlines())
    return host[:at] + indented + b"\n" * (host[at : at + 1] != b"\n") + host[at:]


def _renamed(text: bytes, names: Collection[bytes], new: Callable[[bytes], bytes]) -> bytes:
    """A word that fills a string is data, and stays."""
    word = re.compile(rb"""(["'])\w+\1|(?<![\w%\\])\w+""")
    return word.sub(lambda found: new(found[0]) if found[0] in names else found[0], text)
