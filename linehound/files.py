"""Reads the files that a user names, and refuses quickly one that is too large."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from linehound.errors import UsageError


@contextlib.contextmanager
def reading(what: object = None) -> Iterator[None]:
    """Puts the system's error into words."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot read {what or error.filename}: {error.strerror}.") from None


def beginning(file: Path, limit: int) -> bytes:
    """Reads up to one byte more than the limit, so that the caller can tell a larger file."""
    with file.open("rb") as opened:
        return opened.read(limit + 1)


def read_within(file: Path, limit: int, kind: str) -> bytes:
    """`kind` is what the file is to the user, such as "input"."""
    with reading(f"the {kind} {file}"):
        content = beginning(file, limit)
    if len(content) > limit:
        raise UsageError(f"The {kind} {file} is larger than the limit of {limit >> 10} KiB.")
    return content
