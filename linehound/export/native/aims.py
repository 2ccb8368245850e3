"""What a patch is to show: the code that passes its test, and the code that fails it."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from msgspec import structs

from linehound.export.choosing import Choice
from linehound.export.scripts import needs_sanitizer
from linehound.mutants import Mutant
from linehound.targets import BuildName, other_side
from linehound.tests import INPUT, Test
from linehound.verdicts import Execution, Failure, Trial


class Code(NamedTuple):
    """The commit, with some of the product's files replaced."""

    name: str
    files: Mapping[str, bytes] = {}


@dataclass(frozen=True, kw_only=True)
class Aim:
    good: Code
    bad: Code
    # The build in which the wrong code is to fail.
    build: BuildName = "plain"
    mutant: Mutant | None = None
    # Whether the project's tests may yet turn out to catch the wrong code by themselves.
    may_be_caught: bool = False

    @property
    def failure(self) -> Failure | None:
        """How the wrong code is known to fail."""
        return None

    @property
    def is_regression(self) -> bool:
        """Whether the commit crashes or hangs, and so may yet mean to change a result."""
        return False

    @property
    def in_each_build(self) -> list["Aim"]:
        """Only a sanitizer may see what a test of somebody else's does to the wrong code."""
        return [self, replace(self, build="after")] if self.build == "plain" else [self]


@dataclass(frozen=True, kw_only=True)
class Shown(Aim):
    """An aim that a test of the run meets."""

    choice: Choice
    # Runs another test on the same two sides, once. It has no trial if it cannot start.
    trial_of: Callable[[Test], Trial | None]

    @property
    def failure(self) -> Failure | None:
        return self.choice.trial.failure

    @property
    def is_regression(self) -> bool:
        return self.choice.kind == "regression"

    @property
    def expected(self) -> Execution:
        return self.choice.trial.sides[self.choice.good]

    @property
    def unexpected(self) -> Execution:
        return self.choice.trial.sides[other_side(self.choice.good)]

    @property
    def expected_line(self) -> str:
        """The first line that only the right side prints."""
        partings, good = self.choice.trial.sides["after"].partings, self.choice.good
        lines = (first.before if good == "before" else first.after for first in partings)
        return next(itertools.chain.from_iterable(lines), "")

    @property
    def input_name(self) -> str | None:
        """The one file that the test's only step is given, if it has one."""
        test = self.choice.test
        names = [name for name in test.files if test.command.mentions(name) and name != test.source]
        return names[0] if len(names) == 1 and not test.earlier else None

    def with_input(self, path: str, content: bytes) -> Test:
        """The test with another file, at another path, for its only input."""
        test, name = self.choice.test, self.input_name or INPUT
        arguments = tuple(word.replace(name, path) for word in test.command.arguments)
        stdin = test.command.stdin and path
        command = structs.replace(test.command, arguments=arguments, stdin=stdin)
        files = {other: data for other, data in test.files.items() if other != name}
        return structs.replace(test, command=command, files=files | {path: content})


def build_for(choice: Choice) -> BuildName:
    """A project's own build may lack assertions, as well as a sanitizer."""
    failure = choice.trial.failure
    is_unseen = needs_sanitizer(choice) or (failure and failure.kind == "assertion")
    return "after" if is_unseen else "plain"
