"""Learns which variables and files a run asks for, and gives it others."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from linehound.roles import words_in
from linehound.runtime.build.built import SOURCE, Build
from linehound.runtime.execute.sides import Sides
from linehound.runtime.llm.guard import is_ours
from linehound.runtime.sandbox.helpers import LIBRARY, compiled_helpers
from linehound.targets import Subject
from linehound.tests import FAIL_ALLOCATION, Command, Test

_WATCHER, _NOTES = "watcher.so", "watched"
# The folders that are made up, and a file that lets one exist with nothing of use in it.
_FIRST, _SECOND, _PLACEHOLDER = "first", "second", ".keep"
_MAX_VARIABLES, _MAX_FILES, _MAX_SAMPLE_BYTES, _MAX_SETTINGS = 60, 4, 16 << 10, 12
_AT_ONCE, _MAX_PATCHES = 5, 20
_VALUES = ("", "0", "-1", "2147483647", "a:b", "a,b", ":", "a" * 300)
_LAST_CHARACTER = re.compile(rb"[0-8a-yA-Y](?=[\"']?[,;]?\r?$)", re.MULTILINE)


class Sought(NamedTuple):
    # The variable that is nearest to the change comes first.
    variables: list[str]
    # The files that a run has found and missed, by their paths from the test's folder.
    found: list[str]
    missed: list[str]


class Environment:
    def __init__(self, sides: Sides, subject: Subject, build: Build) -> None:
        self._sides, self._subject, self._build = sides, subject, build
        self._top = build.manifest.method.prefix
        inside = (path for path in build.sources().files if path.startswith(self._top))
        self._tracked = dict.fromkeys(path.removeprefix(self._top) for path in inside)
        patches = (change.patch for change in subject.changes[:_MAX_PATCHES])
        self._told = set(words_in(" ".join([subject.message, *patches])))

    def sought_by(self, test: Test) -> Sought:
        watched = _with(test, {"LD_PRELOAD": f"./{_WATCHER}"}, {_WATCHER: _watcher().read_bytes()})
        notes = b"".join(self._sides.file_written(watched, _NOTES))
        lines = list(dict.fromkeys(notes.decode(errors="replace").split("\n")))

        def paths(mark: str) -> list[str]:
            named = (self._relative(line[1:]) for line in lines if line.startswith(mark))
            return [path for path in named if not path.startswith(("/", ".."))]

        asked = (line[1:] for line in lines if re.fullmatch(r"\?[A-Za-z_]\w*", line, re.ASCII))
        variables = [name for name in asked if not is_ours(name) and name != FAIL_ALLOCATION]
        variables.sort(key=self._distance)
        return Sought(variables[:_MAX_VARIABLES], paths("+"), paths("-"))

    def data_of(self, test: Test, sought: Sought) -> dict[str, bytes]:
        """The files that a run has read, be they the test's or the project's."""
        contents = ((path, test.files.get(path) or self._sample(path)) for path in sought.found)
        return dict([pair for pair in contents if pair[1]][:_MAX_FILES])

    def variations(self, test: Test, sought: Sought, others: Sequence[Command]) -> Iterator[Test]:
        """The likeliest to tell come first. `others` are commands of the project's tests."""
        own = dict(test.command.variables)
        names = sought.variables
        for path, content in self.data_of(test, sought).items():
            yield from self._with_a_namesake(test, path, content)
        for path in sought.missed[:_MAX_FILES]:
            yield from (test.with_files({path: content}) for content in self._contents(path))
        for name, value in own.items():
            yield _with(test, {name: None})
            yield _with(test, {name: ":".join(reversed(value.split(":")))})
        for name in (name for name in names if name not in own):
            yield from self._as_a_path(test, name)
        tested = dict.fromkeys(pair for other in others for pair in other.variables)
        yield from (_with(test, {name: value}) for name, value in tested if name in names)
        words = [word for word in self._subject.dictionary if word.isalnum()][:_MAX_SETTINGS]
        yield from (_with(test, {name: value}) for value in (*_VALUES, *words) for name in names)

    def _with_a_namesake(self, test: Test, path: str, content: bytes) -> Iterator[Test]:
        """Where a variable or an option names the file's folder, a second folder has its name."""

        def beside(folder: str) -> dict[str, bytes]:
            name = path.removeprefix(f"{self._relative(folder)}/")
            return {f"{_SECOND}/{name}": _altered(content)} if folder and name != path else {}

        for name, value in test.command.variables:
            for files in filter(None, map(beside, value.split(":"))):
                for both in (f"{value}:{_SECOND}", f"{_SECOND}:{value}"):
                    yield _with(test, {name: both}, files)
        words = test.command.arguments
        for at, word in enumerate(words):
            head, folder = re.findall(r"(-[\w-]+=|-\w|)(.*)", word, re.DOTALL)[0]
            start = at - (not head and at > 0 and words[at - 1].startswith("-"))
            added = (*words[start:at], head + _SECOND)
            for place in (start, at + 1) if (files := beside(folder)) else ():
                command = replace(test.command, arguments=words[:place] + added + words[place:])
                yield replace(test, command=command).with_files(files)

    def _as_a_path(self, test: Test, name: str) -> Iterator[Test]:
        """The variable names an empty folder, and the run then shows what it wants there."""
        yield (empty := _with(test, {name: _FIRST}, {f"{_FIRST}/{_PLACEHOLDER}": b""}))
        sought = self.sought_by(empty)
        inside = [path for path in sought.missed if path.startswith(f"{_FIRST}/")]
        for path in inside[-_MAX_FILES:] or [_FIRST] * (_FIRST in sought.found):
            for content in self._contents(path):
                yield (filled := _with(test, {name: _FIRST}, {path: content}))
                yield from self._with_a_namesake(filled, path, content)

    def _contents(self, path: str) -> Iterator[bytes]:
        """A missing file may be like one of the project's, or hold settings made of its words."""
        name, suffix = posixpath.basename(path), posixpath.splitext(path)[1]
        alike = [p for p in self._tracked if p.endswith(suffix or name.lstrip("."))]
        alike.sort(key=lambda other: posixpath.basename(other) != name)
        yield from filter(None, map(self._sample, alike[:2]))
        words = [word for word in self._subject.dictionary if re.fullmatch(r"[a-z][\w.-]+", word)]
        for form in ("{}=1\n", "{} 1\n"):
            yield "".join(map(form.format, words[:_MAX_SETTINGS] or ["a"])).encode()

    def _sample(self, path: str) -> bytes:
        content = self._build.source_bytes(self._top + path) if path in self._tracked else b""
        return content if len(content) <= _MAX_SAMPLE_BYTES else b""

    def _relative(self, path: str) -> str:
        return os.path.normpath(path).removeprefix(f"{SOURCE}/{self._top}")

    def _distance(self, name: str) -> tuple[bool, int]:
        """A variable is near if the code on the way spells it, or the commit has its words."""
        is_spelt = any(f'"{name}"' in f.source for f in self._subject.sides["after"].functions)
        return not is_spelt, -len(self._told.intersection(words_in(name)))


def switched_on(test: Test, sought: Sought) -> Iterator[tuple[Test, list[Test]]]:
    """Most variables change nothing, so several are set at once. Each group has its single ones."""
    unset = [name for name in sought.variables if name not in dict(test.command.variables)]
    for names in (unset[at : at + _AT_ONCE] for at in range(0, len(unset), _AT_ONCE)):
        yield _with(test, dict.fromkeys(names, "1")), [_with(test, {name: "1"}) for name in names]


def _with(test: Test, variables: Mapping[str, str | None], files: Mapping[str, bytes] = {}) -> Test:
    """A variable with the value None is taken away."""
    pairs = {**dict(test.command.variables), **variables}.items()
    kept = tuple((name, value) for name, value in pairs if value is not None)
    return replace(test, command=replace(test.command, variables=kept)).with_files(files)


def _altered(content: bytes) -> bytes:
    """It alters the end of each line, which mostly holds a value, so the file stays valid."""
    return _LAST_CHARACTER.sub(lambda last: bytes([last[0][0] + 1]), content)


def _watcher() -> Path:
    recipe = ("watcher.c", *LIBRARY, "-s", f'-DNOTES="{_NOTES}"', "-ldl")
    return compiled_helpers(Path(__file__).parent, {_WATCHER: recipe}) / _WATCHER
