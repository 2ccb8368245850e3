"""The built programs that hold a change, the closest first."""

import math
from collections.abc import Collection
from typing import NamedTuple

from linehound.runtime.build.built import Build, matching_programs
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.discover.options import PARSES_ARGUMENTS
from linehound.runtime.source.text import Source
from linehound.targets import Version

_MAX_EXAMINED, _MAX_PROGRAMS, _MAX_SOURCES = 80, 12, 6


class Program(NamedTuple):
    path: str
    # The sources that parse its arguments.
    sources: list[Source]
    # Whether it is a test or an example.
    is_aside: bool

    def name_in(self, build: Build) -> str:
        """A command names it without its folder, unless another program has that name."""
        short = self.path.rpartition("/")[2]
        return short if matching_programs(short, build.programs) == [self.path] else self.path


def holding_change(build: Build, version: Version, changed: Collection[str]) -> list[Program]:
    """With no changed line to go by, all programs count. `changed` are the commit's sources.

    A test program that the commit changes is left to the project's suite, which knows how to start
    it: the sides would not run the same test.
    """
    wanted = {probe.path for target in version.targets for probe in target.probes}
    wanted |= {excerpt.function.path for excerpt in version.functions}
    mains = {f.path: distance for f, distance in reversed(version.approaches) if f.name == "main"}
    modules = {m.build_id: m.path for m in reversed(build.manifest.modules) if m.is_program}
    ranked, is_aside = [], build.roles.is_aside
    for path in sorted(modules.values(), key=lambda p: (is_aside(p), p))[:_MAX_EXAMINED]:
        files = LineMap.of(build, path).files
        accessories = set(filter(is_aside, files))
        if (wanted and wanted.isdisjoint(files)) or not accessories.isdisjoint(changed):
            continue
        distance = min((mains[file] for file in files if file in mains), default=math.inf)
        ranked.append(((distance == math.inf, is_aside(path), distance), path, files))
    ranked.sort(key=lambda each: each[0])
    return [
        Program(path, _parsing_arguments(build, files, mains), is_aside(path))
        for _, path, files in ranked[:_MAX_PROGRAMS]
    ]


def _parsing_arguments(
    build: Build, files: Collection[str], first: Collection[str]
) -> list[Source]:
    texts = ((path, build.source_bytes(path).decode(errors="replace")) for path in files)
    counts = {path: len(PARSES_ARGUMENTS.findall(text)) for path, text in texts}
    paths = sorted(filter(counts.get, files), key=lambda path: (path not in first, -counts[path]))
    return [Source(path, build.source_lines(path)) for path in paths[:_MAX_SOURCES]]
