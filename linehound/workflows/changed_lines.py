"""The lines that a commit changes, as the builds of its sides have them."""

import functools
import itertools
from collections.abc import Iterator, Mapping

from linehound.runtime.build.built import Build
from linehound.runtime.build.equivalence import is_stale_origin
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.build.stand_ins import StandIns
from linehound.runtime.library.left_out import Gap, LeftOut
from linehound.runtime.source import diff
from linehound.runtime.source.git import Tree, printable
from linehound.runtime.source.roles import is_header
from linehound.targets import FileChange, Line, Side, Target, Version, line_ranges

MAX_CHANGED_LINES = 50_000
_MAX_ANCHORS = 300
# To explain a file can cost a few runs of the preprocessor.
_MAX_EXPLAINED_FILES = 20


class ChangedLines:
    def __init__(
        self,
        changes: tuple[FileChange, ...],
        builds: Mapping[Side, Build],
        trees: Mapping[Side, Tree],
        maps: Mapping[Side, LineMap],
    ) -> None:
        self._builds, self._trees, self._maps = builds, trees, maps
        self._given, self.changes = changes, _cut_to_limit(changes, maps)
        # A test's lines are no changed lines, and are aimed at only if there is nothing else.
        code = [change for change in self.changes if not self._is_test(change)]
        self._followed = code or self.changes
        dropped = set(changes).difference(self.changes)
        self.unfollowed = sum(not self._is_test(change) for change in dropped)
        self._stand_ins = {s: StandIns(builds[s], maps[s], trees[s].files) for s in trees}
        self._left_out = {side: LeftOut(builds[side], trees[side]) for side in trees}
        self._is_stale = functools.cache(
            lambda path: is_stale_origin(builds["before"], builds["after"], path)
        )
        self._probes = {
            side: {line: self._probes_of(side, line) for line in self._lines(side)}
            for side in trees
        }
        self._gaps = {side: list(self._gaps_of(side)) for side in trees}

    def version(self, side: Side) -> Version:
        build = self._builds[side]
        reasons = {Line(g.path, n): g.advice for g in self._gaps[side] for n in g.numbers}
        reasons |= dict.fromkeys(self._unexplained(side), "is in a file that gave no code")

        def target(line: Line, probes: tuple[Line, ...]) -> Target:
            if not probes and line in reasons:
                return Target(line, (), reasons[line])
            if not probes and build.added and is_header(line.path):
                probes = self._stand_ins[side].in_a_template(line)
            return Target(line, probes, is_blurred=self._stand_ins[side].is_blurred(line, probes))

        targets = itertools.starmap(target, self._probes[side].items())
        revision, programs = self._trees[side].revision, tuple(build.programs)
        return Version(revision, build.folder.name, programs, tuple(targets), roles=build.roles)

    def anchors(self, side: Side) -> Iterator[Line]:
        """Where the other side's lines would stand and, if no line has code, their users."""
        for change in self._followed[:_MAX_ANCHORS]:
            if path := change.path(side):
                rows = (row for row in diff.changed_rows(change.patch) if row.text.strip())
                numbers = dict.fromkeys(row.old if side == "before" else row.new for row in rows)
                yield from (Line(path, number) for number in list(numbers)[:_MAX_ANCHORS])
        if not any(self._probes[side].values()):
            for line in list(self._probes[side])[:_MAX_ANCHORS]:
                yield from self._stand_ins[side].users(line)

    @functools.cached_property
    def compiled(self) -> set[tuple[Side, Line]]:
        """The changed lines with code that the build takes in, those of tests aside."""
        lost = {(s, Line(g.path, n)) for s in self._gaps for g in self._gaps[s] for n in g.numbers}
        lines = {
            (side, Line(path, number))
            for side, left_out in self._left_out.items()
            for change in self.changes
            if (path := change.path(side)) and not self._is_aside(path)
            for number in left_out.with_code(path, change.lines(side))
        }
        return lines - lost

    @property
    def switched_off(self) -> list[Gap]:
        """The gaps that the project's own switches would close, as far as those agree."""
        values: dict[str, str] = {}
        gaps = (gap for gap in self._told() if gap.defines and not self._is_aside(gap.path))
        return [
            gap
            for gap in gaps
            if all(values.setdefault(d.partition("=")[0], d) == d for d in gap.defines)
        ]

    def notices(self) -> Iterator[str]:
        if len(self.changes) < len(self._given):
            yield (
                f"More than {MAX_CHANGED_LINES} lines change. Coverage is followed in "
                f"{len(self.changes)} of its {len(self._given)} source files; all of it is built "
                "and run."
            )
        # A changed test that only the project's suite builds is nothing to tell of.
        is_all_tests = all(self._is_aside(c.name) for c in self.changes)
        for gap in self._told():
            side: Side = "after" if gap in self._gaps["after"] else "before"
            # Beside code that is compiled, such lines only pick a macro for each compiler.
            is_idle = self.compiled and self._left_out[side].is_of_directives(gap)
            if not is_idle and (is_all_tests or not self._is_aside(gap.path)):
                yield f"{place_of(gap)} {gap.advice}."

    def _is_test(self, change: FileChange) -> bool:
        paths = ((build, change.path(side)) for side, build in self._builds.items())
        return all(build.roles.is_test(path) for build, path in paths if path)

    def _is_aside(self, path: str) -> bool:
        side: Side = "after" if path in self._trees["after"].files else "before"
        return self._builds[side].roles.is_aside(path)

    def _told(self) -> list[Gap]:
        """The gaps of the side after, and of the side before where the commit only removes."""
        paths = {gap.path for gap in self._gaps["after"]}
        return self._gaps["after"] + [g for g in self._gaps["before"] if g.path not in paths]

    def _lines(self, side: Side) -> Iterator[Line]:
        for change in self._followed:
            if path := change.path(side):
                yield from (Line(path, number) for number in change.lines(side))

    def _probes_of(self, side: Side, line: Line) -> tuple[Line, ...]:
        return () if self._is_stale(line.path) else self._stand_ins[side].probes(line)

    def _unexplained(self, side: Side) -> Iterator[Line]:
        """The code of sources that the build leaves out, past those that are explained."""
        built = {line.path for line, probes in self._probes[side].items() if probes}
        for change in self._followed[_MAX_EXPLAINED_FILES:]:
            path = change.path(side)
            if path and not (is_header(path) or path in built or path in self._maps[side].files):
                numbers = self._left_out[side].with_code(path, change.lines(side))
                yield from (Line(path, number) for number in numbers)

    def _gaps_of(self, side: Side) -> Iterator[Gap]:
        for change in self._followed[:_MAX_EXPLAINED_FILES]:
            if path := change.path(side):
                probes = {n: self._probes[side][Line(path, n)] for n in change.lines(side)}
                is_in_a_module = path in self._maps[side].files or any(probes.values())
                yield from self._left_out[side].gaps(path, probes, is_in_a_module)


def place_of(gap: Gap) -> str:
    return printable(line_ranges(Line(gap.path, number) for number in gap.numbers))


def _cut_to_limit(
    changes: tuple[FileChange, ...], maps: Mapping[Side, LineMap]
) -> tuple[FileChange, ...]:
    """Files with code in the program come first, both here and in what the model is shown."""
    kept: list[FileChange] = []
    room = MAX_CHANGED_LINES
    for change in sorted(changes, key=lambda c: not any(c.path(s) in maps[s].files for s in maps)):
        if (size := len(change.added) + len(change.removed)) <= room or not kept:
            kept.append(change)
            room -= size
    return tuple(kept)
