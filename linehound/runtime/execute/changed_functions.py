"""The functions that a commit changes, by their bare names. `check` has no call graph to ask."""

import functools
import re
from collections.abc import Iterator, Mapping

from linehound.runtime.build.built import Build
from linehound.runtime.source.statements import SourceFile
from linehound.targets import Function, Line, Side, Subject, other_side
from linehound.verdicts import Execution

_MAX_FILES = 12


class ChangedFunctions:
    def __init__(self, subject: Subject, builds: Mapping[Side, Build]) -> None:
        self._subject, self._builds = subject, builds
        self._in_file = functools.cache(lambda side, path: list(self._read(side, path)))
        self._at = functools.cache(self._find_at)
        self._is_on_both_sides = functools.cache(self._is_named_on_other_side)

    @functools.cached_property
    def paths(self) -> dict[str, str]:
        """Each function's file, by its name. One that only uses a changed macro is left out."""
        return {function.name: function.path for _, function in self._changed}

    @functools.cached_property
    def with_changed_callers(self) -> set[str]:
        found = set[str]()
        for side, caller in self._changed:
            lines = self._builds[side].source_lines(caller.path)
            text = " ".join(lines[caller.first_line - 1 : caller.last_line])
            found |= set(re.findall(r"(\w+)\s*\(", text)) - {caller.name}
        return found & self.paths.keys()

    @functools.cached_property
    def _changed(self) -> list[tuple[Side, Function]]:
        places = [
            (s, t.line) for s, v in self._subject.sides.items() for t in v.targets if t.probes
        ]
        files = list(dict.fromkeys(line.path for _, line in places))[:_MAX_FILES]
        found = ((side, self._at(side, line)) for side, line in places if line.path in files)
        return list(dict.fromkeys((side, function) for side, function in found if function))

    def name_at(self, side: Side, line: Line) -> str:
        around = self._at(side, line)
        return around.name if around else ""

    def run_in(self, sides: Mapping[Side, Execution]) -> set[str]:
        """The functions whose changed lines ran. A line outside any gives the empty name.

        A helper that only one side has is part of the function that uses it, and is left out.
        """
        ran = {(s, n.path, self.name_at(s, n)) for s, run in sides.items() for n in run.reached}
        return {name for side, path, name in ran if self._is_on_both_sides(side, path, name)}

    def _is_named_on_other_side(self, side: Side, path: str, name: str) -> bool:
        other = self._builds[other_side(side)].source_bytes(path)
        return not other or name.encode() in other

    def _find_at(self, side: Side, line: Line) -> Function | None:
        around = (each for each in self._in_file(side, line.path) if each.holds(line) and each.name)
        return next(around, None)

    def _read(self, side: Side, path: str) -> Iterator[Function]:
        source = SourceFile(path, self._builds[side].source_bytes(path))
        for body in source.bodies:
            # A macro in capitals may stand before the name, as one that exports the function.
            name = min(body.name.split() or [""], key=str.isupper)
            first, last = (source.statements[body.positions[at]].line for at in (0, -1))
            yield Function(path, first, last, name)
