"""What a project's build system declares: its targets, what it installs, and its tests."""

import fnmatch
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from linehound.folders import files_in
from linehound.runtime.build.built import SOURCE, Build

_ASKING_SECONDS = 20
# Tests and examples are installed there, if at all.
_NOT_FOR_USE = re.compile(r"(^|/)share(/|$)|installed.?tests")


def reached_from(starts: Iterable[str], parts_of: Callable[[str], Iterable[str]]) -> set[str]:
    """The `starts`, their parts, and so on."""
    reached, waiting = set[str](), list(starts)
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += parts_of(name)
    return reached


class Declared:
    """It keeps paths from the top of the tree, and is given them as the build's commands are."""

    def __init__(self, build: Build) -> None:
        self.build = build
        self.files = set(files_in(build.tree))
        # Each program, library and object, built or not, with what it is made of.
        self.targets: dict[str, set[str]] = defaultdict(set)
        # Files and folders.
        self.installed: set[str] = set()
        # What is built only for the tests, what they name, and what is a whole test by itself.
        self.for_tests: set[str] = set()
        self.tested: set[str] = set()
        self.run_alone: set[str] = set()

    def inside(self, path: str) -> str:
        return os.path.join(self.build.manifest.root, path)

    def ask(self, folder: str, *argv: str) -> bytes:
        """What a command prints, in the sandbox and with the tree read-only."""
        cwd = f"{SOURCE}/{folder}"
        try:
            return self.build.sandbox().run(argv, cwd=cwd, timeout=_ASKING_SECONDS).stdout
        except (subprocess.TimeoutExpired, OSError):
            return b""

    def folders_with(self, name: str) -> list[str]:
        """The highest first."""
        paths = (path for path in self.files if os.path.basename(path) == name)
        return sorted(
            (os.path.dirname(path) or "." for path in paths), key=lambda path: (len(path), path)
        )

    def paths(self, folder: str, names: Iterable[str]) -> list[str]:
        """Those in the tree, though they need not exist. A name may be a glob."""
        found = filter(None, (self.build.relative(os.path.join(folder, n)) for n in names if n))
        return [
            path
            for each in found
            for path in (fnmatch.filter(self.files, each) if "*" in each else [each])
            if path.count("/") == each.count("/")
        ]

    def add_target(self, folder: str, output: str, inputs: Iterable[str]) -> None:
        for path in self.paths(folder, [output])[:1]:
            self.targets[path].update(self.paths(folder, inputs))

    def add_installed(self, folder: str, names: Iterable[str], destination: str) -> None:
        if not _NOT_FOR_USE.search(destination):
            self.installed.update(self.paths(folder, names))

    def add_test(self, folder: str, command: Sequence[str]) -> None:
        named = [p for p in self.paths(folder, command) if p in self.files or p in self.targets]
        self.tested.update(named)
        # An interpreter or a wrapper may come before it.
        if named and named == self.paths(folder, command[-1:]):
            self.run_alone.update(named)
