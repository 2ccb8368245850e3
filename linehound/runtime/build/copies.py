"""Finds the flags of a line that the compiler knows by another name: in a copy, or after #line."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property

from linehound.runtime.build.line_map import LineMap
from linehound.runtime.build.origins import best_match
from linehound.runtime.source.text import Source
from linehound.targets import Line

_RENUMBERS = re.compile(
    rb'^[ \t]*#[ \t]*(?:line[ \t]+)?(\d{1,9})\b(?:[ \t]+"(.*?)")?', re.MULTILINE
)
# What configure_file and config.status fill in.
_PLACEHOLDER = re.compile(r"@\w+@|\$\{\w+\}|#\s*(cmakedefine|mesondefine|undef)")
# The lines on either side by which a line is recognised in an amalgamated file.
_AROUND = 3


class Copies:
    def __init__(
        self, lines: LineMap, tracked: Collection[str], source: Callable[[str], Source]
    ) -> None:
        self._lines, self._tracked, self._source = lines, tracked, source
        self._made = sorted(path for path in {*lines.files, *lines.units} if path not in tracked)
        self._executable = cache(lines.executable)
        self._renumbered = cache(self._after_line_directives)
        self._whole = cache(self._whole_copies)
        self._runs = cache(self._runs_of_made_lines)

    def flagged(self, line: Line) -> tuple[Line, ...]:
        """The executable lines that were compiled from the text of `line`."""
        places = [line, *(Line(path, line.number) for path in self._whole(line.path))]
        if len(places) == 1 and line.path not in self._lines.files:
            places += self._amalgamated(line)
        named = (self._renumbered(place.path).get(place.number, place) for place in places)
        return tuple(
            dict.fromkeys(at for at in named if at and at.number in self._executable(at.path))
        )

    def _after_line_directives(self, path: str) -> dict[int, Line | None]:
        """What the compiler calls each line below a #line. None if other text shares the name."""
        source = self._source(path)
        directives = {source.line_at(d.start()): d for d in _RENUMBERS.finditer(source.text)}
        find = cache(lambda name: self._file_called(name, path))
        places: dict[int, Line | None] = {}
        texts: dict[Line | None, set[str]] = defaultdict(set)
        origin: str | None = path
        shift = 0
        for number, text in enumerate(source.lines if directives else [], 1):
            if directive := directives.get(number):
                origin = find(directive[2].decode()) if directive[2] else origin
                shift = int(directive[1]) - number - 1
            is_code = not directive and text.strip()
            places[number] = Line(origin, number + shift) if origin and is_code else None
            texts[places[number]].add(text.strip())
        return {number: at if len(texts[at]) == 1 else None for number, at in places.items()}

    def _file_called(self, name: str, generated: str) -> str | None:
        paths = self._lines.units.get(generated) or self._lines.files
        base = os.path.basename(name)
        return best_match(name, generated, (p for p in paths if os.path.basename(p) == base))

    def _whole_copies(self, path: str) -> list[str]:
        """Of several files with the same text, a copy belongs to the one that is named like it."""
        return [
            copy
            for copy in self._made
            if self._is_copy(path, copy)
            and path == best_match(copy, copy, {path, *self._namesakes(copy)})
        ]

    def _namesakes(self, copy: str) -> Iterator[str]:
        paths = self._tracked_by_name.get(os.path.basename(copy), [])
        return (path for path in paths if self._is_copy(path, copy))

    @cached_property
    def _tracked_by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self._tracked:
            paths[os.path.basename(path).removesuffix(".in")].append(path)
        return paths

    def _is_copy(self, path: str, copy: str) -> bool:
        ours, theirs = self._source(path).lines, self._source(copy).lines
        return len(ours) == len(theirs) and all(
            a == b or _PLACEHOLDER.search(a) for a, b in zip(ours, theirs, strict=True)
        )

    def _amalgamated(self, line: Line) -> Iterator[Line]:
        source = self._source(line.path).lines
        first = max(0, line.number - 1 - _AROUND)
        around = tuple(source[first : min(line.number + _AROUND, len(source) - 1)])
        for path, starts in self._runs(len(around)).get(around, {}).items():
            if len(starts) == 1 and path not in self._copies_of_namesakes:
                yield Line(path, starts[0] + line.number - first)

    @cached_property
    def _copies_of_namesakes(self) -> set[str]:
        return {copy for copy in self._made if any(self._namesakes(copy))}

    def _runs_of_made_lines(self, length: int) -> dict[tuple[str, ...], dict[str, list[int]]]:
        runs: dict[tuple[str, ...], dict[str, list[int]]] = {}
        for path in self._made if length else []:
            copy = self._source(path).lines
            for at in range(len(copy) - length + 1):
                runs.setdefault(tuple(copy[at : at + length]), {}).setdefault(path, []).append(at)
        return runs
