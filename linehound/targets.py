"""What is being tested: a commit or a line, resolved against real builds."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from linehound.phrases import MESSAGE_BREAK
from linehound.roles import Roles
from linehound.settings import Goal
from linehound.tests import Test

SubjectKind = Literal["commit", "line"]
Side = Literal["before", "after"]
# "plain" is the commit as its makers build it, and "plain-before" its parent. "old-code" has the
# commit's tests on the parent's code, and "new-code" the parent's tests on the commit's.
# "mutants" is the commit with all its mutants, of which a variable turns one on.
BuildName = Literal[
    "before", "after", "plain", "plain-before", "old-code", "new-code", "plain-old-code", "mutants"
]
# The builds that stand for the two sides of a trial.
Pair = tuple[BuildName, BuildName]
SIDES: Pair = ("before", "after")
ON_OLD_CODE: Pair = ("old-code", "after")
AS_MADE: Pair = ("after", "plain")
# This pair runs a test that is too slow with our flags. Neither of its builds has them.
BOTH_AS_MADE: Pair = ("plain-old-code", "plain")
ON_MUTANT: Pair = ("after", "mutants")
# Work that is not committed, by the flag that makes it the side after.
Work = Literal["uncommitted", "staged"]
WORK_NAMES: dict[Work, str] = {"uncommitted": "the working tree", "staged": "the index"}


_SIDE = re.compile(r'".*"|`[^`]*`|\b([Tt])he (commit|parent)\b')
_TELLS_OF_A_FIX = re.compile(r"\b(fix|avoid|prevent|CVE-|overflow|crash|leak)", re.IGNORECASE)


def side_names(work: Work | None) -> dict[Side, str]:
    if work:
        return {"before": "the commit", "after": WORK_NAMES[work]}
    return {"before": "the parent", "after": "the commit"}


def with_side_names(sentence: str, work: Work | None) -> str:
    """For a sentence of ours that speaks of the commit and the parent. What it quotes stays."""
    names = side_names(work)
    instead = {"commit": names["after"], "parent": names["before"]}
    return _SIDE.sub(lambda m: m[1] + instead[m[2]][1:] if m[1] else m[0], sentence)


def other_side(side: Side) -> Side:
    return "before" if side == "after" else "after"


def failing_sides(goal: Goal) -> tuple[Side, ...]:
    """The sides on which the goal expects a failure."""
    if goal == "auto":
        return "before", "after"
    return ("after",) if goal == "find" else ("before",)


class Line(Struct, frozen=True, order=True, array_like=True):
    """A source line. The path is relative to the project's root."""

    path: str
    number: int

    def __str__(self) -> str:
        return f"{self.path}:{self.number}"


def runs_of(lines: Iterable[Line]) -> Iterator[tuple[str, str]]:
    """Each run of consecutive lines, as in ("parse.c", "10-14")."""
    numbered = enumerate(sorted(lines))
    for (path, _), run in itertools.groupby(numbered, lambda p: (p[1].path, p[1].number - p[0])):
        first, *rest = (line.number for _, line in run)
        yield path, f"{first}-{rest[-1]}" if rest else str(first)


def line_ranges(lines: Iterable[Line]) -> str:
    """As in "parse.c:10-14,20 read.c:7"."""
    files = itertools.groupby(runs_of(lines), lambda run: run[0])
    return " ".join(f"{path}:" + ",".join(span for _, span in runs) for path, runs in files)[:1200]


class Function(Struct, frozen=True, order=True):
    path: str
    first_line: int
    last_line: int
    name: str

    def holds(self, line: Line) -> bool:
        return line.path == self.path and self.first_line <= line.number <= self.last_line


class Excerpt(Struct, frozen=True):
    """A function's text. `marked` are its target lines or, on a call path, the onward calls."""

    function: Function
    source: str
    marked: tuple[int, ...]
    # For a function with targets: a few of those that call it. None where that is not known.
    callers: tuple[str, ...] | None = None
    # Lines that another function has too, as when one macro defines a class. A line has one flag,
    # so that such a line ran does not show that this function did.
    shared: tuple[int, ...] = ()

    def line(self, number: int) -> str:
        """The line with that number in the file. It is empty outside the function."""
        at = number - self.function.first_line
        return "".join(self.source.split("\n")[at : at + 1]) if at >= 0 else ""


def excerpt_at(line: Line, excerpts: Iterable[Excerpt]) -> Excerpt | None:
    return next((excerpt for excerpt in excerpts if excerpt.function.holds(line)), None)


class Target(Struct, frozen=True):
    """A changed line, or the line that was asked for.

    It has run when one of its `probes` has: itself, or the places where its text is expanded
    (a macro, an amalgamated file). With no probes it is not executable in this build.
    """

    line: Line
    probes: tuple[Line, ...]
    # Why the build leaves it out, if it does.
    left_out: str = ""
    # Its probes can run without it, as for a branch or a function inside a macro.
    is_blurred: bool = False


class FileChange(Struct, frozen=True):
    """One source file of a commit. `patch` is its hunks, each from its `@@` line on."""

    old_path: str | None
    new_path: str | None
    patch: str
    removed: tuple[int, ...]
    added: tuple[int, ...]

    @property
    def name(self) -> str:
        """Its path after the commit, or before it if the commit deletes it."""
        return self.new_path or self.old_path or ""

    def path(self, side: Side) -> str | None:
        return self.old_path if side == "before" else self.new_path

    def lines(self, side: Side) -> tuple[int, ...]:
        return self.removed if side == "before" else self.added


class Declaration(Struct, frozen=True):
    """A public function. `text` is its prototype with its `comment`."""

    name: str
    # The header's name as a program includes it.
    header: str
    text: str
    comment: str = ""


class Api(Struct, frozen=True):
    """What a program needs to know to reach the change through the library."""

    is_cxx: bool
    # The public functions that lead to the change, the closest first.
    functions: tuple[Declaration, ...] = ()
    headers: tuple[str, ...] = ()
    # Calls from the project's tests and examples, each headed by its place.
    uses: tuple[str, ...] = ()
    # The macros that a program defines to get the library's code from a header.
    macros: tuple[str, ...] = ()


class Usage(Struct, frozen=True):
    """What was learnt of a program that holds the change."""

    program: str
    # The option that is likeliest to matter comes first. " VALUE" follows one that takes a value.
    options: tuple[str, ...]


class Passage(Struct, frozen=True):
    """A piece of the project that a reviewer of the commit would read."""

    # A "comment" is that of a changed function, and a "patch" is of a file that is no source.
    kind: Literal["comment", "definition", "caller", "manual", "test", "patch"]
    text: str


class Version(Struct, frozen=True):
    """One side, built. `build` is the content hash under which the build is cached."""

    revision: str
    build: str
    programs: tuple[str, ...] = ()
    targets: tuple[Target, ...] = ()
    # The functions that hold the targets or, where this side has none, the place of the change.
    functions: tuple[Excerpt, ...] = ()
    # The functions from the entry point to the caller of the first of `functions`.
    call_path: tuple[Excerpt, ...] = ()
    # The closest functions that lead to `functions`, each with its distance in calls.
    approaches: tuple[tuple[Function, int], ...] = ()
    roles: Roles = Roles()


class Subject(Struct, frozen=True, kw_only=True):
    """A commit has both sides, a line only "after", and a commit with nothing to test neither."""

    kind: SubjectKind
    project: str
    # What the user asked for: a revision, BASE...HEAD or FILE:LINE.
    name: str
    revision: str = ""
    # All that the author says: any `description`, and then the commits' messages.
    message: str = ""
    # A pull request's title and description.
    description: str = ""
    changes: tuple[FileChange, ...] = ()
    # The paths of all that it adds or changes, be it source or not.
    touched: tuple[str, ...] = ()
    # How many changed sources `changes` lacks, since they lie past the limit on lines.
    unfollowed: int = 0
    sides: dict[Side, Version] = {}
    # Strings and constants of the targets and the way to them, as Latin-1 text.
    dictionary: tuple[str, ...] = ()
    # With `work`, the revision of the side after names a snapshot of it, over the commit `base`.
    work: Work | None = None
    base: str = ""
    # The commit that was checked out under that work, if it is not `base`.
    head: str = ""
    # The test of `--harness`, with no input. Its inputs are logged as those of --run are.
    harness: Test | None = None
    api: Api | None = None
    usages: tuple[Usage, ...] = ()
    # The functions in and under which allocations are made to fail, without their classes.
    allocating: tuple[str, ...] = ()
    # This is filled only if a model reads the commit. Of each kind, the most telling come first.
    background: tuple[Passage, ...] = ()

    @property
    def named_as(self) -> str:
        """The commit whose version number the builds of both sides get."""
        return self.base or self.sides["after"].revision

    @property
    def commit_messages(self) -> str:
        return self.message.removeprefix(self.description + MESSAGE_BREAK)

    @property
    def title(self) -> str:
        if self.work and self.kind == "commit":
            return f"{WORK_NAMES[self.work].capitalize()} against {self.base[:10] or self.name}"
        return self.name if self.kind == "line" else self.message.partition("\n")[0]

    def is_aside(self, path: str) -> bool:
        """Whether either side has the file as a test or an example."""
        return any(version.roles.is_aside(path) for version in self.sides.values())

    def suspect(self, goal: Goal) -> Side:
        """The side on which to look first for a failure, or for the line."""
        if self.kind == "line" or (goal == "auto" and not _TELLS_OF_A_FIX.search(self.message)):
            return "after"
        return failing_sides(goal)[0]

    def is_reviewed(self, goal: Goal) -> bool:
        """Whether the question is what the commit has broken."""
        return self.kind == "commit" and goal != "reproduce"

    def listed_side(self, goal: Goal) -> Side:
        """The side whose lines a conversation with a model refers to."""
        return "after" if self.is_reviewed(goal) else self.suspect(goal)

    def completed(self, test: Test) -> Test:
        """Adds the harness to an input of `--harness`. Any other test stays as it is."""
        name = self.harness and self.harness.command.program
        if not (self.harness and name) or test.source:
            return test
        if test.command.program != PurePosixPath(name).name:
            return test
        return Test(replace(test.command, program=name), self.harness.files | test.files)

    def executable_targets(self) -> list[tuple[Side, Line]]:
        return [
            (side, target.line)
            for side, version in self.sides.items()
            for target in version.targets
            if target.probes
        ]
