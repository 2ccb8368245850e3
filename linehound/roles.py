"""Which of a project's files and programs are its product, tests, examples or others' code."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from linehound.tests import SOURCE_SUFFIXES

FileRole = Literal["product", "test", "example", "foreign"]

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_TEST_WORD = re.compile(r"\w*(?<!la)tests?|test\w*|regress\w*|\w*fuzz\w*")
_TEST_PATH = re.compile(r"(^|/)((t|checks?|specs?)/|check(_|\.sh$))", re.I)
_EXAMPLE_WORD = re.compile(r"examples?|samples?|demos?|bench(marks?)?|docs?")
_FOREIGN = re.compile(
    r"(^|/)((third|3rd)[-_]?party|vendor|extern(al)?|_?deps|contrib|subprojects|googletest)/", re.I
)


class Roles(Struct, frozen=True):
    """The table of one build. Paths lead from the top of the tree."""

    # The project's folder, whose own name says nothing: empty, or ending in a slash.
    top: str = ""
    # The files whose role, by the build's links, install rules and tests, belies their names.
    known: dict[str, FileRole] = {}

    def of(self, path: str) -> FileRole:
        return self.known.get(path) or _by_name(path.removeprefix(self.top))

    def is_test(self, path: str) -> bool:
        return self.of(path) == "test"

    def is_aside(self, path: str) -> bool:
        """Whether it is a test or an example, and so not the code under test."""
        return self.of(path) in ("test", "example")

    def sources_aside(self, paths: Iterable[str]) -> list[str]:
        """The C and C++ sources of tests and examples."""
        return [path for path in paths if path.endswith(SOURCE_SUFFIXES) and self.is_aside(path)]


def words_in(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def is_named_foreign(path: str) -> bool:
    return bool(_FOREIGN.search(path))


def _by_name(path: str) -> FileRole:
    words = words_in(path)
    if _TEST_PATH.search(path) or any(map(_TEST_WORD.fullmatch, words)):
        return "test"
    if any(map(_EXAMPLE_WORD.fullmatch, words)):
        return "example"
    return "foreign" if is_named_foreign(path) else "product"
