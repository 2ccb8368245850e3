"""Finds a statement of one side on the other, though it was moved, laid out anew or renamed in.

A diff alone cannot: it shows a moved line as one that went and one that came, and pairs equal
lines of different functions.
"""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from linehound.runtime.build.built import Build
from linehound.runtime.source.statements import SourceFile, Statement
from linehound.targets import FileChange, Line, Side, other_side
from linehound.verdicts import Frame

# Code that a commit moves is looked for in so many of its files.
_MAX_FILES = 40
_NEIGHBOURS = 6
# How alike the surroundings of two statements must be if their names differ.
_ALIKE = 0.35


class Place(NamedTuple):
    """`position` counts statements in a file that differs between the sides, else lines."""

    path: str
    position: int


class Counterparts:
    def __init__(self, builds: Mapping[Side, Build], changes: Sequence[FileChange]) -> None:
        self._builds, self._changes = builds, changes
        self.source = functools.cache(self._read)
        self.place = functools.cache(self._find_place)
        self.likeliest = functools.cache(self._find_likeliest)
        self._is_unchanged = functools.cache(self._has_equal_text)
        self._by_shape = functools.cache(self._index)

    def _find_place(self, side: Side, frame: Frame) -> Place:
        assert frame.line
        path, number = frame.line.path, frame.line.number
        if self._is_unchanged(path):
            return Place(path, number)
        return Place(path, self.source(side, path).index_at(number, frame.column) or 0)

    def line(self, side: Side, place: Place) -> Line:
        statement = self.statement(side, place)
        return Line(place.path, statement.line if statement else place.position)

    def statement(self, side: Side, place: Place) -> Statement | None:
        statements = (
            [] if self._is_unchanged(place.path) else self.source(side, place.path).statements
        )
        return statements[place.position] if place.position < len(statements) else None

    def partners(self, side: Side, place: Place) -> list[Place]:
        """Where the statement stands on the other side. None if it was edited, added or removed."""
        other = other_side(side)
        return [
            each for each in self.likeliest(side, place) if place in self.likeliest(other, each)
        ]

    def _find_likeliest(self, side: Side, place: Place) -> tuple[Place, ...]:
        other, own = other_side(side), self.statement(side, place)
        if own is None:
            return (place,) if self._is_unchanged(place.path) else ()
        changed = filter(None, (change.path(other) for change in self._changes[:_MAX_FILES]))
        renamed = (c.path(other) for c in self._changes if c.path(side) == place.path)
        around = self._surroundings(side, place)
        scores = {}
        for path in dict.fromkeys([place.path, *filter(None, renamed), *changed]):
            for position in self._by_shape(other, path).get(own.shape, ()):
                candidate = Place(path, position)
                words = self.source(other, path).statements[position].words
                alike = _overlap(around, self._surroundings(other, candidate))
                if words == own.words or alike >= _ALIKE:
                    scores[candidate] = 2 * alike + _overlap(set(words), set(own.words))
        best = max(scores.values(), default=0)
        return tuple(candidate for candidate, score in scores.items() if score == best)

    def _surroundings(self, side: Side, place: Place) -> set[tuple[object, ...]]:
        """The nearer a statement is, the more often it counts."""
        statements, found = self.source(side, place.path).statements, set[tuple[object, ...]]()
        for step in (-1, 1):
            beyond = range(place.position + step, len(statements) if step > 0 else -1, step)
            others = (
                statements[at] for at in beyond if statements[at].words not in (("{",), ("}",))
            )
            for distance, statement in zip(range(_NEIGHBOURS), others, strict=False):
                for reach in range(distance // 2, _NEIGHBOURS // 2):
                    found |= {(step, reach, statement.words), (step, reach, 0, statement.shape)}
        return found

    def _index(self, side: Side, path: str) -> dict[tuple[str, ...], list[int]]:
        positions = defaultdict(list)
        if not self._is_unchanged(path):
            for position, statement in enumerate(self.source(side, path).statements):
                positions[statement.shape].append(position)
        return positions

    def _has_equal_text(self, path: str) -> bool:
        return self.source("before", path).text == self.source("after", path).text

    def _read(self, side: Side, path: str) -> SourceFile:
        return SourceFile(path, self._builds[side].source_bytes(path))


def _overlap(one: Set[object], other: Set[object]) -> float:
    return len(one & other) / max(1, len(one | other))
