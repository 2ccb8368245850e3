"""Leaves programs and manuals out of automake's default goal.

Its rules need not name all that they use, so no target is asked for by name. The default goal is
made with shorter lists: generated sources, hooks, libraries and the order of folders stay, and make
still builds a program on which another rule depends.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from linehound.runtime.build import makefiles
from linehound.runtime.build.build_systems import NO_GOALS, Goals
from linehound.runtime.build.built import Build
from linehound.runtime.build.declared import Declared
from linehound.runtime.build.introspection import Target
from linehound.runtime.source.git import is_source
from linehound.tests import SOURCE_SUFFIXES

_Variables = Mapping[str, list[str]]
# Other characters would need quoting for make.
_PLAIN = re.compile(r"[\w./+-]*", re.ASCII)
_SHORTENED = ("PROGRAMS", "MANS", "INFO_DEPS", "SUBDIRS")
_ASKED = " ".join((*_SHORTENED, "LIBRARIES LTLIBRARIES noinst_% %_SOURCES %LDADD srcdir"))
# The time of a decoy, in seconds. It is older than all that the real file is made from.
_LONG_AGO = 1
# Some disks note no time of access unless they are told to.
_DECOY = b'#!/bin/sh\ntouch -a "$0"\nexit 127\n'


class DefaultGoal:
    """That of a tree which is configured, and not yet built."""

    def __init__(self, configured: Build) -> None:
        found = self._found = Declared(configured)
        folders = makefiles.automake_folders(found)
        said = makefiles.automake_variables(found, folders, _ASKED) if folders else {}
        # A folder that does not answer may make something from any source.
        self._folders = said if len(said) == len(folders) else {}
        # The targets that may hold any code, since they take in an object or a generated source.
        self._opaque: set[str] = set()
        made = {t.file: t for each in self._folders.items() for t in self._compiled(*each)}
        made.pop("", None)
        libraries = frozenset(path for path, target in made.items() if target.kind != "program")
        uninstalled = (path for path in made.keys() - libraries if not made[path].is_installed)
        # The build may run such a program to write a part of another.
        generators = frozenset(p for p in uninstalled if not configured.roles.is_aside(p))
        everything = frozenset(made)
        opaque = everything if self._opaque & libraries else self._opaque
        # By their paths. Any flag may name a library, so each program is taken to link them all.
        self.targets = made | {
            path: made[path]._replace(
                needs=libraries, may_use=everything if path in opaque else generators
            )
            for path in made.keys() - libraries
        }
        code = [*made, *filter(is_source, found.files)]
        for each in self._folders.items():
            self.targets |= {target.file: target for target in self._without_code(*each, code)}

    def narrowed_to(self, chosen: Goals) -> Goals:
        """`chosen` names `targets`."""
        spared = self.targets.keys() - chosen.now if chosen.now else set[str]()
        options, later = list[str](), list[str]()
        for folder, variables in self._folders.items():
            for variable in _SHORTENED:
                paths = {name: self._path(folder, name) for name in variables.get(variable, ())}
                kept = [name for name, path in paths.items() if path not in spared]
                if len(kept) < len(paths) and _PLAIN.fullmatch("".join([folder, *paths])):
                    # Each make below gets the option too, and only this folder's is to heed it.
                    setting = f"$(eval override {variable} := {' '.join(kept)})"
                    options.append(f"--eval=$(if $(filter {folder},$(CURDIR)),{setting})")
                    later += spared.intersection(paths.values())
        return Goals(tuple(options), tuple(sorted(later)), chosen.units) if options else NO_GOALS

    def _compiled(self, folder: str, variables: _Variables) -> Iterator[Target]:
        source = os.path.join(folder, *variables.get("srcdir", ()))
        for variable in ("PROGRAMS", "LIBRARIES", "LTLIBRARIES"):
            for name in variables.get(variable, ()):
                own, path = makefiles.canonical(name), self._path(folder, name)
                lists = (f"{kind}{own}_SOURCES" for kind in ("", "dist_", "nodist_"))
                names = (each for list_name in lists for each in variables.get(list_name, ()))
                sources = frozenset(self._found.paths(source, names))
                linked = variables.get(f"{own}_LDADD", variables.get("LDADD", ()))
                is_generated = (p.endswith(SOURCE_SUFFIXES) for p in sources - self._found.files)
                if any(is_generated) or any(word.endswith((".o", ".lo")) for word in linked):
                    self._opaque.add(path)
                yield Target(
                    os.path.basename(path),
                    "program" if variable == "PROGRAMS" else "static",
                    os.path.dirname(path),
                    path,
                    sources,
                    frozenset(),
                    name not in variables.get(f"noinst_{variable}", ()),
                )

    def _without_code(
        self, folder: str, variables: _Variables, code: list[str]
    ) -> Iterator[Target]:
        """The manuals that have yet to be made, and the subfolders that compile nothing."""
        for variable in ("MANS", "INFO_DEPS", "SUBDIRS"):
            for name in variables.get(variable, ()):
                path = self._path(folder, name)
                if name == "." or not path or path in self._found.files:
                    continue
                if not any(file.startswith(f"{path}/") for file in code):
                    called = os.path.basename(path) if variable == "SUBDIRS" else "manual"
                    yield Target(called, "other", "", path, frozenset(), frozenset(), False)

    def _path(self, folder: str, name: str) -> str:
        return "".join(self._found.paths(folder, [name])[:1])


def does_without(goals: Goals, folder: Path, make: Callable[[], bool]) -> bool:
    """Whether `make` succeeds in the subfolder "tree", and no rule misses a file of `goals.later`.

    A rule may use one without depending on it, and may hide its error. So a decoy stands in for
    each file, and shows by its time of access that it was started or read.
    """
    tree = (folder / "tree").resolve()

    def places() -> list[Path]:
        # The project's own scripts may put a link anywhere.
        files = (tree / path for path in goals.later)
        return [file for file in files if Path(os.path.realpath(file.parent)) == file.parent]

    for file in places():
        with contextlib.suppress(FileExistsError, FileNotFoundError, NotADirectoryError):
            file.touch(0o755, exist_ok=False)
            file.write_bytes(_DECOY)
            os.utime(file, (_LONG_AGO, _LONG_AGO))
    is_done = make()
    for file in places():
        if file.is_file() and (status := file.lstat()).st_mtime == _LONG_AGO:
            is_done &= status.st_atime == _LONG_AGO
            file.unlink()
    return is_done
