"""Finds the executable lines that stand for a changed line which has no code of its own."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import islice

from linehound.runtime.build.built import Build
from linehound.runtime.build.line_map import LineMap
from linehound.targets import Line

_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)")
_NOT_CODE = re.compile(r"""//.*|/\*.*?(?:\*/|$)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_COMMENT = re.compile(r"\s*($|//|/\*|\*($|[\s/]))")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")
_MAX_USES = 200
# A name that more lines than this mention says nothing about where a change takes effect.
_RARE = 12
# The lines on either side by which a line is recognised in an amalgamated file.
_AROUND = 3


class StandIns:
    """`tracked` are the repository's own files; any other file with code was generated."""

    def __init__(self, build: Build, lines: LineMap, tracked: Iterable[str]) -> None:
        self._lines = lines
        self._tracked = set(tracked)
        self._source = cache(build.source_lines)
        self._executable = cache(lines.executable)
        self._macros = cache(lambda path: _Macros(self._source(path)))
        self._headings = cache(lambda path: _headings(self._source(path)))
        self._expanded = cache(self._expansions)
        self._copy_starts = cache(self._runs_of_generated_lines)

    def probes(self, line: Line) -> tuple[Line, ...]:
        """Lines of which one runs exactly when the text of `line` does."""
        if line.number in self._executable(line.path):
            return (line,)
        source = self._source(line.path)
        if line.number > len(source) or _COMMENT.match(source[line.number - 1]):
            return ()
        if macro := self._macros(line.path).by_line.get(line.number):
            return self._expanded(macro, line.path)
        if line.path not in self._lines.files:
            return tuple(self._copies(source, line.number))
        return tuple(self._statement_start(source, line))

    def users(self, line: Line) -> list[Line]:
        """Where a changed table, field or declaration is used. A guide, and no proof of reach."""
        source = self._source(line.path)
        at = min(line.number, len(source)) - 1
        if at < 0 or _COMMENT.match(source[at]):
            return []
        names = dict.fromkeys(_names(source[at]) + _names(self._headings(line.path)[at]))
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

    def _expansions(self, macro: str, path: str) -> tuple[Line, ...]:
        """The uses of a macro, also through other macros of its file."""
        macros = self._macros(path)
        # Of several definitions, the text does not tell which one the build has taken.
        if macros.definitions[macro] > 1:
            return ()
        is_private = path.endswith((".c", ".cc", ".cpp", ".cxx"))
        uses = (
            use
            for name in macros.expanding_to(macro)
            for use in self._uses.get(name, [])
            if use.path == path or not is_private
        )
        return tuple(islice(uses, _MAX_USES))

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
        first = max(0, number - 1 - _AROUND)
        around = tuple(source[first : min(number + _AROUND, len(source) - 1)])
        for path, starts in self._copy_starts(len(around)).get(around, {}).items():
            if len(starts) == 1 and starts[0] + number - first in self._executable(path):
                yield Line(path, starts[0] + number - first)

    def _runs_of_generated_lines(self, length: int) -> dict[tuple[str, ...], dict[str, list[int]]]:
        runs: dict[tuple[str, ...], dict[str, list[int]]] = {}
        for path in sorted(self._lines.files.keys() - self._tracked) if length else []:
            copy = self._source(path)
            for at in range(len(copy) - length + 1):
                runs.setdefault(tuple(copy[at : at + length]), {}).setdefault(path, []).append(at)
        return runs


class _Macros:
    """The macros of one file."""

    def __init__(self, source: list[str]) -> None:
        self.by_line: dict[int, str] = {}
        self.definitions: Counter[str] = Counter()
        self._mentioned_by: dict[str, dict[str, None]] = defaultdict(dict)
        name, is_continued = None, False
        for number, text in enumerate(source, 1):
            if not is_continued:
                name = found[1] if (found := _DEFINE.match(text)) else None
                self.definitions.update([name] if name else [])
            if name:
                self.by_line[number] = name
                for mentioned in _names(text):
                    self._mentioned_by[mentioned][name] = None
            is_continued = text.endswith("\\")

    def expanding_to(self, macro: str) -> list[str]:
        """The macro, and then the nearest of those that lead to it."""
        names, seen = [macro], {macro}
        for name in names:
            if len(names) >= _MAX_USES:
                break
            more = [user for user in self._mentioned_by.get(name, ()) if user not in seen]
            names += more
            seen.update(more)
        return names


def _names(text: str) -> list[str]:
    return _IDENTIFIER.findall(_NOT_CODE.sub(" ", text))


def _headings(source: list[str]) -> list[str]:
    """For each line, the last one up to it that begins a declaration."""
    headings = [""]
    for text in source:
        headings.append(text if text[:1].isalpha() else headings[-1])
    return headings[1:]
