"""Finds the project's file behind a name that the compiler gives.

After #line that is the name which a generator was given, in some folder of some machine.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import PurePosixPath

from linehound.folders import files_in
from linehound.phrases import shared_start
from linehound.runtime.build.built import Build
from linehound.runtime.source.git import CODE_SUFFIXES

# The compiler has read a file of these kinds itself, if it is where the compiler says.
_COMPILED = {"", *CODE_SUFFIXES}


class Origins:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._as_read = cache(self._file_that_was_read)
        self._named = cache(self._files_named)

    def path_of(self, name: str, folder: str, unit: str) -> str | None:
        """`unit` was compiled in `folder`. None for a file of the system."""
        whole = os.path.join(folder, name)
        was_read, path = self._as_read(whole)
        source = self._build.relative(os.path.join(folder, unit))
        if was_read or path == source or not source:
            return path
        spelt = os.path.relpath(whole, folder)
        beside = os.path.normpath(os.path.join(os.path.dirname(source), spelt))
        known = self._named(os.path.basename(name))
        found = next((each for each in (beside, path) if each in known), None)
        # An origin that the project lacks is still a name for the generated file's code.
        missing = os.path.join(os.path.dirname(source), os.path.basename(name))
        return found or best_match(spelt, source, known) or missing

    def _file_that_was_read(self, name: str) -> tuple[bool, str | None]:
        path = self._build.relative(name)
        exists = os.path.isfile(self._build.tree / path if path else name)
        return exists and PurePosixPath(name).suffix.lower() in _COMPILED, path

    def _files_named(self, name: str) -> list[str]:
        files = {path: self._build.tree / path for path in self._by_name.get(name, ())}
        return [path for path, file in files.items() if file.is_file() and not file.is_symlink()]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in files_in(self._build.tree):
            paths[os.path.basename(path)].append(path)
        return paths


def best_match(name: str, near: str, paths: Iterable[str]) -> str | None:
    """The path that ends most like `name`, and then lies nearest to `near`. None for a tie."""

    def rank(path: str) -> tuple[int, int]:
        parts = path.split("/")
        ending = shared_start(parts[::-1], name.split("/")[::-1])
        return ending, shared_start(parts[:-1], near.split("/")[:-1])

    best = sorted(paths, key=rank, reverse=True)[:2]
    return best[0] if len({rank(path) for path in best}) == len(best) > 0 else None
