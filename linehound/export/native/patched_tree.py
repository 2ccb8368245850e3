"""A copy of the built project, into which one patch after another is put and compiled."""

import contextlib
import math
import posixpath
import re
from pathlib import Path

from linehound.export.native.edits import (
    Files,
    NotCompiled,
    write_patched,
)
from linehound.export.native.project import Project
from linehound.folders import temporary_folder
from linehound.runtime.build import build_log
from linehound.runtime.build.built import SOURCE, Build
from linehound.runtime.build.line_map import with_current_modules
from linehound.runtime.build.named import remove_compiled
from linehound.runtime.build.workshop import BUILD_SECONDS, Workshop
from linehound.runtime.sandbox.bubblewrap import Mount
from linehound.runtime.source.git import is_source
from linehound.runtime.suite.view import BuiltSuite
from linehound.tests import SOURCE_SUFFIXES

_EDITS = "/edits"
_SHOWN_ERRORS = 40
_UNDEFINED = re.compile(r"undefined (reference to|symbol:)")
# Many a hand-written Makefile does not know which headers a unit reads.
_TRACKING_HEADERS = ("CMake", "Meson", "autotools")


class PatchedTree:
    """A tree with the commit's tests built, in which each try compiles only what it changes."""

    def __init__(self, project: Project, whole: BuiltSuite, folder: Path, units: Path) -> None:
        self._project, self._suite, self._written = project, whole.suite, Files()
        self._build = Build(whole.build.key, folder, whole.build.manifest)
        self._workshop = Workshop(whole.build.manifest.method, True, folder / "log", units)
        self._had_errors = bool(whole.errors or whole.build.manifest.failure)

    def built_with(self, files: Files, cleanup: contextlib.ExitStack) -> BuiltSuite:
        build, manifest, log = self._build, self._build.manifest, self._workshop.log
        log.write_bytes(b"")
        self._write(files)
        for command in filter(
            None, (manifest.method.recipe.making(manifest.goals.now), self._suite.build)
        ):
            # A build may run the tests, and make would remove a program that fails them.
            self._workshop.run(f'export MAKEFLAGS="$MAKEFLAGS -i"; {command}', build.folder)
            rejected = {*build_log.rejected_files(log)} - {*manifest.rejected}
            is_unlinked = _UNDEFINED.search("\n".join(build_log.last_step(log)))
            # A part of the tests may never have been built here.
            is_ours = rejected & {*map(posixpath.basename, files)}
            if is_ours or ((rejected or is_unlinked) and not self._had_errors):
                raise NotCompiled(f"The tests do not compile.\n{_errors_in(log)}")
        build, suite = with_current_modules(build), self._suite._replace(build="")
        return BuiltSuite(suite, build, self._project.settings, math.inf, cleanup)

    def _may_be_included(self, path: str) -> bool:
        build = self._build
        is_test = build.roles.is_test(path) and path.endswith(SOURCE_SUFFIXES)
        is_unit = is_test or path in build.compiled
        return is_source(path) and not is_unit

    def _write(self, files: Files) -> None:
        """In the sandbox, since a build may have left links anywhere."""
        tree, read = self._project.tree, self._project.read
        wanted = {path: read(path) for path in self._written} | files
        changed = {path: new for path, new in wanted.items() if new != self._written.get(path, ...)}
        knows_headers = self._build.manifest.method.recipe.system in _TRACKING_HEADERS
        if not knows_headers and any(map(self._may_be_included, changed)):
            remove_compiled(self._build.tree)
        with temporary_folder() as new, self._workshop.opened(self._build.folder) as sandbox:
            write_patched(tree, new, {p: text for p, text in changed.items() if text is not None})
            script = f'rm -f -- "$@" && cp -R {_EDITS}/. .'
            argv = ["sh", "-c", script, "sh", *changed]
            sandbox.with_mounts(Mount(new, _EDITS)).run(argv, cwd=SOURCE, timeout=BUILD_SECONDS)
        self._written = files


def _errors_in(log: Path) -> str:
    lines = [line for line in build_log.last_step(log) if re.search(r"error:|undefined", line)]
    return "\n".join(line[:300] for line in lines[:_SHOWN_ERRORS])
