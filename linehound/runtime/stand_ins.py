"""Finds the executable lines that stand for a changed line which has no code of its own."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from linehound.runtime.build import Build
from linehound.runtime.coverage import LineMap
from linehound.targets import Line

_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)")
_NOT_CODE = re.compile(r"""//.*|/\*.*?(?:\*/|$)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_COMMENT = re.compile(r"\s*($|//|/\*|\*($|[\s/]))")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")
_MAX_USES = 200
# A name that more lines than this mention says nothing about where a change takes effect.
_RARE = 12


class StandIns:
    """`tracked` are the repository's own files; any other file with code was generated."""

    def __init__(self, build: Build, lines: LineMap, tracked: Iterable[str]) -> None:
        self._lines = lines
        self._tracked = set(tracked)
        self._source = cache(build.source_lines)
        self._executable = cache(lines.executable)

    def probes(self, line: Line) -> tuple[Line, ...]:
        """Lines of which one runs exactly when the text of `line` does."""
        if line.number in self._executable(line.path):
            return (line,)
        source = self._source(line.path)
        if line.number > len(source) or _COMMENT.match(source[line.number - 1]):
            return ()
        if macro := _macro_at(source, line.number):
            return tuple(self._expansions(macro, line))[:_MAX_USES]
        if line.path not in self._lines.files:
            return tuple(self._copies(source, line.number))
        return tuple(self._statement_start(source, line))

    def users(self, line: Line) -> list[Line]:
        """Where a changed table, field or declaration is used. A guide, and no proof of reach."""
        source = self._source(line.path)[: line.number]
        if not source or _COMMENT.match(source[-1]):
            return []
        heading = next((text for text in reversed(source) if text[:1].isalpha()), "")
        names = dict.fromkeys(_names(source[-1]) + _names(heading))
        return [
            use for name in names if len(uses := self._uses.get(name, [])) <= _RARE for use in uses
        ]

    @cached_property
    def _uses(self) -> dict[str, list[Line]]:
        uses: dict[str, list[Line]] = {}
        for path in sorted(self._lines.files):
            source = self._source(path)
            for number in sorted(n for n in self._executable(path) if n <= len(source)):
                for name in set(_names(source[number - 1])):
                    uses.setdefault(name, []).append(Line(path, number))
        return uses

    def _expansions(self, macro: str, line: Line) -> Iterator[Line]:
        """The uses of a macro, also through other macros of its file."""
        source = self._source(line.path)
        bodies: dict[str, set[str]] = {}
        definitions = []
        for number, text in enumerate(source, 1):
            if name := _macro_at(source, number):
                bodies.setdefault(name, set()).update(_names(text))
                definitions += [number] if name == macro and _DEFINE.match(text) else []
        # Of several definitions, the text does not tell which one the build has taken.
        if len(definitions) > 1:
            return
        names = {macro}
        while more := {name for name, body in bodies.items() if body & names} - names:
            names |= more
        is_private = line.path.endswith((".c", ".cc", ".cpp", ".cxx"))
        for name in sorted(names):
            yield from (
                u for u in self._uses.get(name, []) if u.path == line.path or not is_private
            )

    def _statement_start(self, source: list[str], line: Line) -> Iterator[Line]:
        """A constant argument on a line of its own runs when its call does."""
        for number in range(line.number - 1, max(0, line.number - 12), -1):
            if not source[number - 1].rstrip().endswith((",", "(", "=", '"')):
                return
            if number in self._executable(line.path):
                yield Line(line.path, number)
                return

    def _copies(self, source: list[str], number: int) -> Iterator[Line]:
        """The line in an amalgamated file, known by the lines around it."""
        first = max(0, number - 4)
        around = source[first : min(number + 3, len(source) - 1)]
        for path in sorted(self._lines.files.keys() - self._tracked):
            copy = self._source(path)
            starts = [
                at
                for at, text in enumerate(copy)
                if around and text == around[0] and copy[at : at + len(around)] == around
            ]
            if len(starts) == 1 and starts[0] + number - first in self._executable(path):
                yield Line(path, starts[0] + number - first)


def _names(text: str) -> list[str]:
    return _IDENTIFIER.findall(_NOT_CODE.sub(" ", text))


def _macro_at(source: list[str], number: int) -> str | None:
    while number > 1 and source[number - 2].endswith("\\"):
        number -= 1
    found = _DEFINE.match(source[number - 1])
    return found[1] if found else None
