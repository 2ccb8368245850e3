"""Gives both sides the same bytes for each of the project's files that a test names.

Each side runs in its own tree, in which built files and those that the commit touches differ. What
a program opens of its own accord, such as its shipped data, is part of that side and stays so.
"""

import filecmp
import functools
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from msgspec.structs import replace

from linehound.runtime.build.built import SOURCE, Build
from linehound.targets import Side
from linehound.tests import MAX_FILE_BYTES, MAX_NAME_BYTES, Command, Test, is_code
from linehound.verdicts import Execution, differing_channels

_WORD = re.compile(r"[\w./+-]+")
_SHORT_OPTION = re.compile(r"^-[A-Za-z]")
# How many files are followed, and how much is given. Beyond that size, both get a file cut short.
_MAX_NAMED, _MAX_BYTES = 5000, 96 << 20


class NamedFiles:
    """`run` runs a test on the side after."""

    def __init__(self, builds: Mapping[Side, Build], run: Callable[[Test], Execution]) -> None:
        self._builds, self._run = builds, run
        prefix = builds["after"].manifest.method.prefix
        self._tops = [(builds[side].tree / prefix).resolve() for side in sorted(builds)]
        self._absolute = f"{SOURCE}/{prefix}"
        tracked = (path for build in builds.values() for path in build.sources().files)
        self._tracked = {path.removeprefix(prefix) for path in tracked}
        self._entries = functools.cache(self._list)
        self._differs = functools.cache(self._compare)
        # Each test of a search asks, and a fuzzer's finds name the same few files and folders.
        self._mentions = functools.cache(self._mentioned_in)
        self._differing_under = functools.cache(self._find_differing)
        self._last: tuple[Test, Test] | None = None

    def with_same_bytes(self, test: Test) -> Test:
        """Adds the commit's version of each named file that differs, or else the parent's."""
        if len(self._tops) == 1:
            return test
        if not (self._last and self._last[0] == test):
            paths = list(filter(self._differs, itertools.islice(self._named(test), _MAX_NAMED)))
            data = [path for path in paths if not os.access(self._versions(path)[0], os.X_OK)]
            given = self._given(test, paths)
            # A copy cannot be started, so a test that then goes otherwise runs that file as code.
            if data != paths and differing_channels(self._run(test), self._run(given)):
                given = self._given(test, data)
            self._last = test, given
        return self._last[1]

    def _given(self, test: Test, paths: list[str]) -> Test:
        files, room = {}, _MAX_BYTES
        for path in paths:
            with self._versions(path)[0].open("rb") as file:
                files[path] = file.read(room)
            room -= len(files[path])
        steps = [self._relative(step) for step in test.steps] if files else test.steps
        return test.with_files(files).with_steps(steps)

    def _relative(self, step: Command) -> Command:
        """A path from the top of the sandbox would lead past the copies."""
        top = re.compile(rf"(?<![\w./]){re.escape(self._absolute)}")
        arguments = tuple(top.sub("./", word) for word in step.arguments)
        variables = tuple((name, top.sub("./", value)) for name, value in step.variables)
        return replace(step, arguments=arguments, variables=variables)

    def _named(self, test: Test) -> Iterator[str]:
        """The paths that the test's command or files name, and those that these name in turn."""
        said = [w for s in test.steps for w in (*s.arguments, *dict(s.variables).values())]
        words = [word.replace(self._absolute, "./") for word in said]
        waiting = list(self._resolved(_words("\n".join(words)), "", is_argument=True))
        for name, content in test.files.items():
            waiting += self._mentioned(name, content)
        seen = set(test.files)
        for path in waiting:
            # The headers that a program includes are those of the side that it is compiled for.
            if path in seen or (test.source and is_code(path)) or _clashes(path, test.files):
                continue
            seen.add(path)
            yield path
            waiting += self._mentions(path)

    def _mentioned_in(self, path: str) -> list[str]:
        """Only tracked files lead on, or the word Makefile would name all that is built."""
        file = self._versions(path)[0]
        is_read = path in self._tracked and file.stat().st_size <= MAX_FILE_BYTES
        content = file.read_bytes() if is_read else b""
        found = () if b"\0" in content else self._mentioned(path, content)
        return [name for name in dict.fromkeys(found) if name in self._tracked]

    def _find_differing(self, folder: str) -> list[str]:
        return list(filter(self._differs, itertools.islice(self._under(folder), _MAX_NAMED)))

    def _mentioned(self, path: str, content: bytes) -> Iterator[str]:
        words = _words(os.fsdecode(content))
        for folder in dict.fromkeys(["", os.path.dirname(path)]):
            yield from self._resolved(words, folder, is_argument=False)

    def _resolved(self, words: Iterable[str], start: str, is_argument: bool) -> Iterator[str]:
        """A word of running text is taken for a folder, or for a stem, only if it has a slash."""
        firsts = {".", "..", *self._entries(start)}
        for word in (w for w in words if is_argument or w.partition("/")[0] in firsts):
            path = os.path.normpath(os.path.join(start, word))
            folder, name = os.path.split(path)
            if path.startswith(("/", "../")) or len(path) > MAX_NAME_BYTES:
                continue
            is_loose = is_argument or ("/" in word and path != ".")
            names = self._entries(folder) if self._is_folder(folder) else {}
            if name in names and not names[name]:
                yield path
            elif is_loose and self._is_folder(path):
                yield from self._differing_under(path)
            elif is_loose:
                stems = (n for n in names if not names[n] and n.rpartition(".")[0] == name)
                yield from (os.path.join(folder, n) for n in stems)

    def _is_folder(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return path in ("", ".") or (
            self._is_folder(folder) and self._entries(folder).get(name, False)
        )

    def _under(self, folder: str) -> Iterator[str]:
        for name, is_folder in self._entries(folder).items():
            path = os.path.normpath(os.path.join(folder, name))
            if not is_folder:
                yield path
            elif not self._versions(path)[0].is_symlink():
                yield from self._under(path)

    def _list(self, folder: str) -> dict[str, bool]:
        """For each name that either side has there, whether it is a folder."""
        places = (place for place in self._versions(folder) if place.is_dir())
        names = {name for place in places for name in os.listdir(place)} - {".git"}
        found = ((name, self._versions(os.path.join(folder, name))) for name in sorted(names))
        return {name: versions[0].is_dir() for name, versions in found if versions}

    def _versions(self, path: str) -> list[Path]:
        """The commit's first. The trees are untrusted: no link leads out, and no pipe is read."""
        return [
            top / path
            for top in self._tops
            if Path(real := os.path.realpath(top / path)).is_relative_to(top)
            and (os.path.isfile(real) or os.path.isdir(real))
            and os.access(real, os.R_OK)
        ]

    def _compare(self, path: str) -> bool:
        first, *other = self._versions(path)
        is_same = other and filecmp.cmp(first, other[0], shallow=False)
        return not is_same and first.resolve() not in self._plug_ins

    @functools.cached_property
    def _plug_ins(self) -> set[Path]:
        """Libraries that nothing links to are named to be loaded, and each side loads its own."""
        modules = [(b.file_of(m), m) for b in self._builds.values() for m in b.manifest.modules]
        needed = tuple(name for file, _ in modules for name in _needed(file))
        alone = (f for f, module in modules if not (module.is_program or f.name.startswith(needed)))
        return {file.resolve() for file in alone}


def _words(text: str) -> list[str]:
    """Whole lines count as words too, since a name may hold any character."""
    words = dict.fromkeys(_WORD.findall(text))
    options = (_SHORT_OPTION.sub("", word) for word in words if word[0] == "-")
    return list(filter(None, dict.fromkeys([*words, *options, *text.splitlines()])))


def _clashes(path: str, names: Iterable[str]) -> bool:
    return any(path.startswith(f"{name}/") or name.startswith(f"{path}/") for name in names)


def _needed(path: Path) -> list[str]:
    with path.open("rb") as file:
        sections: Iterable[Any] = ELFFile(file).iter_sections("SHT_DYNAMIC")
        return [tag.needed for section in sections for tag in section.iter_tags("DT_NEEDED")]
