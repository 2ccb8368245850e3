"""Which code a fuzzer is to care about: the changed functions, and the way to them."""

import sys
import zlib

import numpy as np
from numpy.typing import NDArray

from linehound.runtime.build.line_map import LineMap
from linehound.runtime.fuzz.layout import RANGE
from linehound.targets import Line, Side, Subject, Version

_FARTHEST_WITH_NO_PATH = 6
_CHANGED_LINE, _ELSEWHERE = -1, 1 << 20

# The lines of changed functions that trials have run, and for a changed line how many have.
Judged = tuple[tuple[Side, Line, int], ...]


def focus_records(version: Version, lines: LineMap) -> bytes:
    """The address ranges whose coverage counts, as native/link/afl_hooks.c reads them."""
    distances = _distances(version, lines)
    counts = distances != _ELSEWHERE
    # What a changed function works on is mostly read and built by its neighbours.
    for path in {excerpt.function.path for excerpt in version.functions}:
        counts[lines.between(path, 0, sys.maxsize)[1]] = True
    return b"".join(
        RANGE.pack(bytes.fromhex(build_id), bool(distances[flag] <= 0), begin, end)
        for build_id, functions in lines.functions.items()
        for begin, end, flag in functions.tolist()
        if 0 < begin < end and 0 <= flag < lines.size and counts[flag]
    )


def watched_lines(subject: Subject, side: Side, lines: LineMap, judged: Judged) -> bytes:
    """Each flag on the way with what is known of its line, as mutator/coverage.h reads them."""
    version = subject.sides[side]
    distances, trials = _distances(version, lines), np.zeros(lines.size, int)
    counts = {line: count for own, line, count in judged if own == side}
    trials[lines.slots(counts)] = 1
    for target in version.targets:
        probes = lines.slots(target.probes)
        distances[probes], trials[probes] = _CHANGED_LINE, counts.get(target.line, 0)
    (flags,) = np.nonzero(distances != _ELSEWHERE)
    columns = distances, trials, _places(subject, side, lines)
    return np.column_stack([flags, *(each[flags] for each in columns)]).astype("<i4").tobytes()


def _places(subject: Subject, side: Side, lines: LineMap) -> NDArray[np.int_]:
    """For each flag of an unchanged line on the way, a number that it has on both sides."""
    places = np.zeros(lines.size, int)
    changed = {change.path(side): sorted(change.lines(side)) for change in subject.changes}
    for function, _ in subject.sides[side].approaches:
        numbers, flags = lines.of_function(function)
        # Changed lines are not counted, so the lines below them keep their places.
        skipped = np.searchsorted(changed.get(function.path, []), [function.first_line, *numbers])
        start = zlib.crc32(f"{function.path} {function.name}".encode(errors="replace")) >> 2
        places[flags] = start + numbers - function.first_line - (skipped[1:] - skipped[0])
    return places


def _distances(version: Version, lines: LineMap) -> NDArray[np.int_]:
    """For each flag, by how many calls its function is away from a changed one."""
    distances = np.full(lines.size, _ELSEWHERE)
    # Calls by pointers make most of a program a caller of sorts, farther away than its entry.
    farthest = len(version.call_path) or _FARTHEST_WITH_NO_PATH
    for function, distance in reversed(version.approaches):
        if distance <= farthest:
            distances[lines.of_function(function)[1]] = distance
    return distances
