"""What a file's path says of its part in a project."""

import re

from linehound.tests import HEADER_SUFFIXES

# In the order in which make looks for them.
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_ACCESSORY = re.compile(
    r"\w*(?<!la)tests?|test(ing|suite)|examples?|samples?|demos?|bench(marks?)?|\w*fuzz\w*|docs?"
)
_TEST = re.compile(r"(?<!la)test|regress|(^|/)(t|checks?|specs?)/|(^|/)check(_|\.sh$)", re.I)
_FOREIGN = re.compile(
    r"(^|/)(third[-_]?party|3rd[-_]?party|vendor|external|extern|deps|contrib)/", re.I
)
_PRIVATE = re.compile(r"\w*priv|private|internals?|impl|details?")


def is_header(path: str) -> bool:
    return path.endswith(HEADER_SUFFIXES)


def is_accessory(path: str) -> bool:
    """Whether it belongs to a test, an example, a benchmark or the like."""
    return any(_ACCESSORY.fullmatch(word.lower()) for word in _WORDS.findall(path))


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_aside(path: str) -> bool:
    """Whether it is a test or another accessory, and so never the code under test."""
    return is_test(path) or is_accessory(path)


def is_foreign(path: str) -> bool:
    """Whether it is somebody else's code that the project carries."""
    return bool(_FOREIGN.search(path))


def is_private(name: str) -> bool:
    """Whether a path, or the name of a namespace, says that it is not for the library's users."""
    return any(_PRIVATE.fullmatch(word.lower()) for word in _WORDS.findall(name))
