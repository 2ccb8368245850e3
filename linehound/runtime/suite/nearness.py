"""Tells which tests are nearest to the change: by what they have run, and by names and sources."""

import functools
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from linehound.roles import words_in
from linehound.runtime.build.built import Build
from linehound.runtime.source.names import bare_name
from linehound.runtime.suite import history
from linehound.runtime.suite.definitions import Definitions
from linehound.runtime.suite.runners import Case
from linehound.targets import Function, Side, Subject

_COMMON = {"test", "tests", "check", "run", "src", "lib", "main", "get", "set"}
# A shorter word may begin another by chance.
_STEM_LETTERS = 4


def changed_functions(subject: Subject) -> dict[Side, list[Function]]:
    """Without those that merely lie beside the change, unless there are no others."""
    sides = {side: [e.function for e in v.functions] for side, v in subject.sides.items()}
    names = {
        (function.path, function.name)
        for side, version in subject.sides.items()
        for function in sides[side]
        if any(function.holds(probe) for target in version.targets for probe in target.probes)
    }
    return {s: [f for f in sides[s] if not names or (f.path, f.name) in names] for s in sides}


class Nearness:
    def __init__(self, subject: Subject, build: Build, definitions: Definitions) -> None:
        self._definitions, versions = definitions, subject.sides.values()
        functions = [each for side in changed_functions(subject).values() for each in side]
        # This is known only of the cases that have run in an ancestor.
        self.has_run_change = history.recall(subject, build, functions)
        holders = {function.name for function in functions}
        callers = {function.name for v in versions for function, _ in v.approaches}
        stems = {PurePosixPath(t.line.path).stem for version in versions for t in version.targets}
        self._words = _words(*holders, *stems)
        self._stems = tuple(word for word in self._words if len(word) >= _STEM_LETTERS)
        self._holders, self._callers = _bare(holders), _bare(callers)
        self._mentions = functools.cache(self._count_mentions)

    def rank(self, case: Case) -> tuple[int, ...]:
        """A sort key: the nearest first."""
        holders, callers = self._mentions(tuple(self._definitions.of(case)))
        shared = sum(w in self._words or w.startswith(self._stems) for w in _words(case.name))
        ran = self.has_run_change.get(case.name)
        return not ran, ran is not None, -shared - 2 * holders, -callers

    def _count_mentions(self, places: tuple[Function, ...]) -> tuple[int, int]:
        names = set(re.findall(r"\w+", " ".join(map(self._definitions.text, places))))
        return len(self._holders & names), len(self._callers & names)


def _words(*names: str) -> set[str]:
    return {word for name in names for word in words_in(name) if len(word) > 2} - _COMMON


def _bare(functions: Iterable[str]) -> set[str]:
    return set(map(bare_name, functions)) - {"main"}
