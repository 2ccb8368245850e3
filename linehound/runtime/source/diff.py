"""Reads unified diffs."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d{1,10})(?:,\d+)? \+(\d{1,10})(?:,\d+)? @@")
_BLOBS = re.compile(rb"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.MULTILINE)


class Hunks(NamedTuple):
    patch: str
    removed: tuple[int, ...]
    added: tuple[int, ...]


class Row(NamedTuple):
    """`sign` is "-", "+", " " or "@". A line that a side lacks has the next line's number there."""

    sign: str
    old: int
    new: int
    text: str


def rows(patch: str) -> Iterator[Row]:
    old = new = 0
    # Only a line feed ends a line: a form feed or a lone carriage return is part of the source.
    for line in patch.split("\n"):
        if header := _HUNK.match(line):
            old, new = int(header[1]), int(header[2])
            yield Row("@", old, new, line)
        elif line[:1] in ("-", "+", " "):
            yield Row(line[0], old, new, line[1:])
            old += line[0] != "+"
            new += line[0] != "-"


def changed_rows(patch: str) -> Iterator[Row]:
    return (row for row in rows(patch) if row.sign in "+-")


def edits(patch: str) -> Iterator[list[Row]]:
    """Each run of rows that are removed or added, with no unchanged one between them."""
    groups = groupby(rows(patch), lambda row: row.sign in "+-")
    return (list(group) for is_changed, group in groups if is_changed)


def parse_patches(output: bytes) -> dict[tuple[str, str], Hunks]:
    """Git's patches by their two blobs, which unlike their paths are never quoted."""
    patches = {}
    for part in re.split(rb"^diff --git ", output, flags=re.MULTILINE):
        blobs, start = _BLOBS.search(part), part.find(b"\n@@ ")
        if blobs and start >= 0 and b"\0" not in part:
            patch = part[start + 1 :].decode(errors="replace").replace("\r\n", "\n")
            patches[blobs[1].decode(), blobs[2].decode()] = Hunks(
                patch,
                tuple(row.old for row in rows(patch) if row.sign == "-"),
                tuple(row.new for row in rows(patch) if row.sign == "+"),
            )
    return patches


def moved_to(patch: str, old: int) -> int | None:
    """The new number of a line, or None if the patch removes it."""
    shift = 0
    for row in rows(patch):
        if row.sign in "- " and row.old == old:
            return row.new if row.sign == " " else None
        if row.old > old:
            break
        shift += (row.sign == "+") - (row.sign == "-")
    return old + shift
