"""The heads with which a test's case may be written: a function's, or a macro's that makes one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_HEAD = re.compile(
    rb"^(?:(?P<indent>[ \t]*)[A-Z][A-Z\d_]+"
    rb"|(?:(?:static|void|int)\s+)*+(?:\w+[ \t*]+)*(?P<function>\w+))[ \t]*\(\s*"
    rb'(?P<arguments>(?P<title>"(?:\\.|[^"\\\n])*")?(?:"[^"\n]*"|[^(){};"]|\([^(){};]*\))*)\)\s*\{',
    re.MULTILINE,
)


class Head(NamedTuple):
    # The offsets of its line, and of the brace that opens its body.
    start: int
    brace: int
    # A function's name, or a macro's title or arguments.
    name: bytes
    is_macro: bool
    indent: bytes


def heads_in(text: bytes) -> Iterator[Head]:
    """It goes by the text alone, since such macros and the #ifs of tests often break a parse."""
    for found in _HEAD.finditer(text):
        name = found["function"] or found["title"] or found["arguments"]
        yield Head(
            found.start(), found.end() - 1, name, not found["function"], found["indent"] or b""
        )
