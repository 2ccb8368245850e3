"""Which of a build's units and files make up its library, by its compile and link commands."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from linehound.roles import FileRole
from linehound.runtime.build.built import Build, CompileCommand
from linehound.tests import C_SUFFIXES

_ASSEMBLY_SUFFIXES = (".s", ".S", ".asm")


class Unit(NamedTuple):
    # From the top of the tree.
    path: str
    command: CompileCommand
    # None if the build has not kept it.
    object: str | None
    is_in_library: bool
    role: FileRole

    @property
    def is_cxx(self) -> bool:
        return "++" in os.path.basename(self.command.compiler) or not self.path.endswith(C_SUFFIXES)


@dataclass(frozen=True)
class Parts:
    # One for each source, in the order in which the linker is to look at them.
    units: tuple[Unit, ...]
    # Static and shared libraries, by their paths from the top of the tree.
    libraries: tuple[str, ...]
    # Such as -lz.
    link_options: tuple[str, ...]
    # The objects that were made from assembly, by their absolute paths.
    assembled: tuple[str, ...]

    @property
    def core(self) -> list[Unit]:
        """The units of the library itself or, where the build makes none, of its programs."""
        own = [unit for unit in self.units if unit.role != "foreign"] or list(self.units)
        proper = [unit for unit in own if unit.role == "product"]
        return [unit for unit in proper if unit.is_in_library] or proper or own

    @property
    def is_cxx(self) -> bool:
        core = self.core
        return 2 * sum(unit.is_cxx for unit in core) > len(core)


def parts_of(build: Build) -> Parts:
    manifest, is_aside = build.manifest, build.roles.is_aside
    members = {name for link in manifest.links if link.is_shared for name in link.inputs}
    members = members.union(*manifest.archives.values())
    made: list[tuple[CompileCommand, str | None]] = [
        (command, name) for name, command in manifest.objects.items() if _exists(build, name)
    ]
    made += [(command, None) for command in manifest.commands]

    candidates = []
    kept_as = {command: name for name, command in manifest.objects.items()}
    for command, kept in made:
        source = os.path.normpath(os.path.join(command.directory, command.source))
        if (path := build.relative(source)) and _exists(build, source):
            name = kept or kept_as.get(command, source)
            candidates.append(Unit(path, command, kept, name in members, build.roles.of(path)))

    # A source that tests compile again, with other macros, counts as most of its like are compiled.
    spread = Counter(unit.command.flags for unit in candidates if unit.object)

    def rank(unit: Unit) -> tuple[bool, bool, bool, bool, int, int]:
        is_for_a_test = is_aside(build.relative(unit.object or "/") or "")
        return (
            is_aside(unit.path),
            not unit.is_in_library,
            not unit.object,
            is_for_a_test,
            -spread[unit.command.flags],
            len(unit.command.flags),
        )

    units: dict[str, Unit] = {}
    for unit in sorted(candidates, key=rank):
        if unit.object or unit.is_in_library or not is_aside(unit.path):
            units.setdefault(unit.path, unit)
    libraries = (*manifest.archives, *(m.path for m in manifest.modules if not m.is_program))
    options = _link_options(build, libraries)
    return Parts(tuple(units.values()), libraries, options, _assembled(build))


def _assembled(build: Build) -> tuple[str, ...]:
    """Only calls of the C compiler are recorded, so these are known by their sources' names."""
    manifest = build.manifest
    sources = (path for path in build.sources().files if path.endswith(_ASSEMBLY_SUFFIXES))
    stems = {_stem(path) for path in sources if not build.roles.is_aside(path)}
    linked = {name for link in manifest.links for name in link.inputs if name.endswith(".o")}
    others = sorted(name for name in linked - manifest.objects.keys() if _exists(build, name))
    return tuple({_stem(name): name for name in others if _stem(name) in stems}.values())


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _exists(build: Build, name: str) -> bool:
    path = build.relative(name)
    return bool(path) and os.path.isfile(build.tree / (path or ""))


def _link_options(build: Build, own: tuple[str, ...]) -> tuple[str, ...]:
    """What the project's links took from the system. Its own libraries are given by path."""
    names = {f"-l{PurePosixPath(path).name.removeprefix('lib').split('.')[0]}" for path in own}
    # A test's framework may bring a main of its own.
    links = sorted(build.manifest.links, key=lambda link: not link.is_shared)
    options = (
        option
        for link in links
        for option in (*link.options, *(n for n in link.inputs if _is_installed(build, n)))
        if option not in names and not option.endswith(("_main", "_main.a"))
    )
    return tuple(dict.fromkeys(options))


def _is_installed(build: Build, name: str) -> bool:
    places = ("/usr/", "/lib/", *(f"{mount}/" for mount in build.manifest.method.mounts))
    return name.startswith(places) and not name.endswith(".o") and not build.relative(name)
