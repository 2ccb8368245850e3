"""Finds where the project's cases are defined, and which of them a commit has changed."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePosixPath

from linehound.runtime.build.built import Build
from linehound.runtime.source.git import is_source, printable
from linehound.runtime.source.heads import heads_in
from linehound.runtime.suite.roles import Changes
from linehound.runtime.suite.runners import Case
from linehound.targets import Function, Subject

_WORD, _FILE_NAME = re.compile(r"\w+"), re.compile(r"[\w.+-]+")
_NAMESAKES, _MAX_BYTES = 8, 1 << 20
# A runner's script is often made by the build, and only starts the project's own.
_SCRIPT_DEPTH = 2


class Definitions:
    def __init__(self, subject: Subject, build: Build, changes: Changes) -> None:
        self._build, self._changed = build, set(changes.tests)
        self._added = {change.new_path: change.added for change in subject.changes}
        self._programs, self._relative = set(build.programs), functools.cache(build.relative)
        self._lines = functools.cache(build.source_lines)
        self._named_in = functools.cache(self._files_named_in)
        tree = build.sources()
        tests = list(filter(changes.is_test, tree.files))
        self._by_stem, self._by_name = defaultdict(list), defaultdict(list)
        for path in tests:
            self._by_stem[_stem(path)].append(path)
            self._by_name[os.path.basename(path)].append(path)
        self._bodies = defaultdict(list)
        for path, content in tree.read(list(filter(is_source, tests)), _MAX_BYTES):
            for words, body in _bodies(printable(path), content):
                self._bodies[words].append(body)

    def of(self, case: Case) -> list[Function]:
        """Its bodies or, if it has none of its own, the whole files that are named like it."""
        return self._bodies_of(case) or [
            Function(printable(path), 1, len(self._lines(path)), _stem(path))
            for path in self._namesakes(case)[:_NAMESAKES]
        ]

    def text(self, place: Function) -> str:
        return "\n".join(self._lines(place.path)[place.first_line - 1 : place.last_line])

    def is_changed(self, case: Case) -> bool:
        if bodies := self._bodies_of(case):
            return any(
                body.first_line <= number <= body.last_line
                for body in bodies
                for number in self._added.get(body.path, ())
            )
        files = {*self._namesakes(case), *filter(None, map(self._relative, case.words))}
        for _ in range(_SCRIPT_DEPTH):
            files = files.union(*map(self._named_in, files))
        return not self._changed.isdisjoint(files)

    def _bodies_of(self, case: Case) -> list[Function]:
        """A case with parameters has more words in its name than where it is defined."""
        words = tuple(_WORD.findall(case.key))
        keys = (words, *pairwise(words))
        return next((self._bodies[key] for key in keys if key in self._bodies), [])

    def _namesakes(self, case: Case) -> list[str]:
        stems = dict.fromkeys(map(_stem, (case.name, *case.words)))
        return [path for stem in stems for path in self._by_stem.get(stem, ())]

    def _files_named_in(self, path: str) -> set[str]:
        """Those of the tests that a script names."""
        content = b"" if path in self._programs else self._build.source_bytes(path)
        is_script = content.startswith(b"#!") or path.endswith(".sh")
        names = _FILE_NAME.findall(os.fsdecode(content)) if is_script else ()
        return {file for name in names for file in self._by_name.get(name, ())}


def _bodies(path: str, text: bytes) -> Iterator[tuple[tuple[str, ...], Function]]:
    """Each with the words by which its runner would name it, since few runners tell its place."""
    line, counted = 1, 0
    for start, brace, name, _, indent in heads_in(text):
        line, counted = line + text.count(b"\n", counted, start), start
        is_one_line = b"}" in text[brace : text.find(b"\n", brace)]
        end = brace if is_one_line else text.find(b"\n%b}" % indent, brace) + 1
        words = tuple(_WORD.findall(name.decode(errors="replace")))
        if words and end:
            yield words, Function(path, line, line + text.count(b"\n", start, end), " ".join(words))


def _stem(path: str) -> str:
    return PurePosixPath(path).stem
