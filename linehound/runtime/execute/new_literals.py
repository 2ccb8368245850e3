"""The words and texts that only the commit's source spells, and so are what it means to add."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping

from linehound.runtime.build.built import Build
from linehound.runtime.source import diff, syntax
from linehound.targets import Side, Subject, other_side
from linehound.tests import Test

_ESCAPE_OR_CONVERSION = re.compile(r"\\.|%[-+ #0-9.*]*[lhzjt]*[a-zA-Z]|\{\w*}")
_SHORTEST_TEXT, _SHORTEST_PART = 4, 3


class NewLiterals:
    def __init__(self, subject: Subject, builds: Mapping[Side, Build]) -> None:
        self._subject, self._builds = subject, builds

    def option_of(self, test: Test) -> str | None:
        """A new option, subcommand or variable that the test has."""
        for step in test.steps:
            for word in (*step.arguments, *(name for name, _ in step.variables)):
                name = word.lstrip("-").partition("=")[0]
                is_short = word.startswith("-") and not word.startswith("--")
                for new in self._words if name else ():
                    # getopt takes the start of a long option, and short ones in a row.
                    is_start = word.startswith("-") and new.startswith(name)
                    if new == name or is_start or (is_short and len(new) == 1 and new in name):
                        return word
        return None

    def are_used_by(self, test: Test, data: Iterable[bytes]) -> bool:
        """Whether its command or its data has a new word, such as a keyword or a chunk's name."""
        texts = (test.command_text.encode(errors="replace"), *data)
        is_spelled = any(word.search(text) for word in self._keywords for text in texts)
        return is_spelled or bool(self.option_of(test))

    def explain(self, old: bytes, new: bytes) -> bool:
        """Whether the new output has gained a text that the commit adds."""
        return any(new.count(text) > old.count(text) for text in self._texts)

    @functools.cached_property
    def _added(self) -> list[tuple[str, str]]:
        return self._only_on("after")

    def _only_on(self, side: Side) -> list[tuple[str, str]]:
        """For each changed file but the tests: this side's changed lines, and the other's text."""
        sign, other = "+" if side == "after" else "-", other_side(side)
        return [
            (
                "\n".join(row.text for row in diff.rows(change.patch) if row.sign == sign),
                "\n".join(self._builds[other].source_lines(change.path(other) or "")),
            )
            for change in self._subject.changes
            if change.lines(side) and not self._builds[side].roles.is_test(change.path(side) or "")
        ]

    @functools.cached_property
    def _literals(self) -> set[str]:
        return _own_literals(self._added)

    @functools.cached_property
    def _words(self) -> set[str]:
        return _words_among(self._literals)

    @functools.cached_property
    def _keywords(self) -> list[re.Pattern[bytes]]:
        """The title may also name a binary format's tag, or a word that is withdrawn."""
        withdrawn = _words_among(_own_literals(self._only_on("before")))
        named = (
            word
            for word in re.findall(r"[A-Za-z][\w-]{2,}", self._subject.title)
            if word in withdrawn or any(word in new and word not in old for new, old in self._added)
        )
        # A method may be registered with its parameters, as in "max(_)".
        leading = (re.match(r"(\w+)\(", text) for text in self._literals)
        words = {*self._words, *named, *(found[1] for found in leading if found)}
        return list(filter(None, map(_use_of, words)))

    @functools.cached_property
    def _texts(self) -> set[bytes]:
        parts = (part for text in self._literals for part in _ESCAPE_OR_CONVERSION.split(text))
        return {part.strip().encode() for part in parts if len(part.strip()) >= _SHORTEST_TEXT}


def _use_of(word: str) -> re.Pattern[bytes] | None:
    """How a test's data would use a word. Nearly any data holds a short one by chance."""
    spelled = re.escape(word.encode())
    if len(word) >= _SHORTEST_PART:
        return re.compile(spelled)
    if word.isdigit():
        return None
    # A letter counts as an escape or a conversion, and two letters also as a whole word.
    return re.compile(rb"[\\%%]%b" % spelled + (rb"|\b%b\b" % spelled) * (len(word) > 1))


def _own_literals(sources: list[tuple[str, str]]) -> set[str]:
    """The strings and characters of each first text that the second lacks."""

    def of(source: str) -> Iterator[str]:
        return (token.text[1:-1] for token in syntax.literals(source) if token.text[0] in "\"'")

    pairs = ((set(of(changed)), other) for changed, other in sources)
    return {text for own, other in pairs if own for text in own.difference(of(other))}


def _words_among(literals: set[str]) -> set[str]:
    whole = (re.fullmatch(r"-*(\w[\w-]*)=?", text) for text in literals)
    return {found[1] for found in whole if found}
