"""The names of functions and files, as tools print them and as people write them."""

import os
import re
from collections.abc import Collection

from linehound.targets import Version

# A destroyer's name ends in one of these. The likeliest comes first.
DESTROYS = (
    *("free", "delete", "destroy", "unref", "decref", "put", "release", "dispose", "close"),
    *("fini", "deinit", "uninit", "cleanup", "term", "terminate"),
)
# These may mean something else, so they count only at the end of a call with one argument.
_VAGUE = ("put", "fini", "deinit", "uninit", "term", "terminate", "clean", "clean_up")
_SURE = (word for word in DESTROYS if word not in _VAGUE)
# A name or a statement that gives something back.
RELEASE = re.compile(rf"{'|'.join(_SURE)}|_(?:{'|'.join(_VAGUE)}) ?\([^,]*\)", re.IGNORECASE)
# This marks a version of the standard library's types, and stands in no source.
ABI_TAG = re.compile(r"\[abi:\w+\]")
_NOISE = re.compile(rf"\(anonymous namespace\)::|{ABI_TAG.pattern}")
_PART = re.compile(r"operator(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)|\) const|.")
# It begins a line, or follows a byte order mark or a comment.
_INCLUDE = re.compile(r'(?:^|[\r\ufeff]|\*/)[ \t]*#[ \t]*include[ \t]*(["<])([^">\r\n]+)', re.M)
_RETURN_TYPE = re.compile(r"^(?:(?!\boperator\b).)*[ *&]")


def plain_name(function: str) -> str:
    """The name without template arguments, or the parameters of a function around a lambda."""
    kept, depth = [], 0
    for part in _PART.findall(_NOISE.sub("", function)):
        if part in ("<", "("):
            depth += 1
        elif part in (">", ")", ") const"):
            depth = max(0, depth - 1)
        elif not depth:
            kept.append(part)
    return "".join(kept).strip()


def bare_name(function: str) -> str:
    """As a call has it: also without its classes, its namespaces and its return type."""
    return _RETURN_TYPE.sub("", plain_name(function)).rpartition("::")[2]


def name_weights(version: Version, decay: float) -> dict[str, float]:
    """A changed function's bare name weighs 1, and a caller's `decay` times that for each call."""
    steps = (*reversed(version.approaches), *((each.function, 0) for each in version.functions))
    return {bare_name(f.name): decay**calls for f, calls in steps if f.name != "main"}


def files_called(name: str, paths: Collection[str]) -> list[str]:
    """The file at that path, or else all whose paths end so."""
    return [name] if name in paths else [path for path in paths if path.endswith(f"/{name}")]


def included_by(source: str | bytes, brackets: bool = True) -> list[str]:
    """The names as written. Without `brackets`, only those between quotes count."""
    found = _INCLUDE.findall(os.fsdecode(source))
    return [name for opening, name in found if brackets or opening == '"']
