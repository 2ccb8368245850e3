"""Reads from what a test left behind how it ended, and whether that says anything of the code."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from linehound.project_tests import FAILED_TEST, HANG, Obstacle, TestEnding
from linehound.runtime.execute.runs import digest
from linehound.runtime.suite.recording import Coverage
from linehound.runtime.suite.runners import Result
from linehound.targets import Side
from linehound.verdicts import CRASHES, Ending, Execution, Failure, Output

_SKIPPED, _NOT_FOUND = 77, 127
# The statuses of timeout(1), and of SIGKILL, SIGALRM, SIGXCPU and SIGXFSZ.
_STOPPED = (124, 137, 142, 152, 153)
# How make and the shell say the same, for a runner that writes no results.
_STOPPED_BY_SUITE = re.compile(
    r"\] (Error (124|137|142)|Killed|Alarm clock)$|File size limit exceeded|No space left on dev",
    re.MULTILINE,
)
_OBSTACLES: dict[Obstacle, re.Pattern[str]] = {
    "network": re.compile(
        r"resolve host|failure in name resolution|[Nn]etwork is unreachable|service not known"
    ),
    "tool": re.compile(
        r": (line )?\d+: .*: (command )?not found$|: [Cc]ommand not found$|\] Error 127$"
        r"|^(make\S*|\S*env): .*: No such file or directory$|bad interpreter|No module named"
        r"|Can't locate \S+ in @INC|error while loading shared libraries|exit status:? 127\b"
        r"|\b(is (required|needed|not installed)|please install|not (found )?in (your )?\$?PATH)\b"
    ),
    "build": re.compile(
        r"^\S+\.(c|cc|cpp|cxx|h|hh|hpp):\d+:\d+: (fatal )?error: |undefined reference to"
        r"|linker command failed|^clang\S*: error: |No rule to make target"
        r"|Unable to find executable|^CMake Error at .*CMakeLists|\[\S*: \S+\.l?o\] Error"
    ),
}
_TELLS_OF_FAILURE = re.compile(
    r"^(?!\W*(pass(ed)?|ok)\b).*(fail|error\b|assert|not ok|\bbad\b|expected|differ)|^[<>] ", re.I
)
_COMPLAINT = re.compile(r"(?<![\w#] )\b(FAIL(ED)?|BAD)\b(?!:? +0\b)|^not ok\b(?!.*TODO)|failed!$")
_ENDINGS: dict[TestEnding, Ending] = {"skipped": "skipped", "stopped": "timeout"}
_SHOWN_LINES, _LINE_CHARACTERS, _READ_CHARACTERS = 6, 200, 1000
# A test hangs if it is stopped after so many times what it takes on the other side, and a second.
HANG_FACTOR = 10


@dataclass(frozen=True)
class Ran:
    """A test's run, with what comparing it needs and the log does not keep."""

    ending: TestEnding
    status: int = 0
    lines: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    # How often it tried to reach a host or a name server that was not there.
    network_tries: int = 0
    coverage: Coverage = field(default_factory=Coverage)
    # The first line of what kept a part of its suite from being built.
    build_errors: str | None = None
    # This is 0 for a test that was stopped by any limit but that on time.
    seconds: float = 0.0
    # Whether its runner gives each case a result of its own.
    is_judged: bool = False
    is_plain: bool = False
    # The first leak, and how many processes had one.
    leaks: tuple[Failure, ...] = ()
    leakers: int = 0
    # As `recording.programs_run` gives them.
    programs: Mapping[str, bool] = field(default_factory=dict)

    def ended(self, result: Result) -> "Ran":
        return dataclasses.replace(
            self,
            ending=result.ending,
            status=result.status,
            lines=tuple(line[:_READ_CHARACTERS] for line in result.output.splitlines()),
            seconds=result.seconds or self.seconds,
        )

    @property
    def reports(self) -> list[Failure]:
        """Those of a sanitizer, which no test can mean to have."""
        return [failure for failure in self.failures if not is_crash(failure)]

    @property
    def runs_change(self) -> bool:
        return bool(self.coverage.reached or self.coverage.nearby)

    @property
    def has_flaw(self) -> bool:
        """Whether it shows anything that would be held against it if the parent's run did not."""
        complains = not self.is_judged and any(map(_COMPLAINT.search, self.lines))
        return bool(self.failures or self.leakers or complains) or not all(self.programs.values())

    def new_failures(self, other: "Ran | None") -> list[Failure]:
        known = {failure.signature for failure in other.failures} if other else ()
        return [failure for failure in self.failures if failure.signature not in known]

    def failure(self, other: "Ran | None") -> Failure | None:
        """Why it counts as failed beside `other`, whatever its runner says."""
        first = next(iter([*self.new_failures(other), *self.failures]), Failure(FAILED_TEST))
        passed = other if other and other.ending == "passed" else None
        if self.ending == "stopped" and passed:
            return Failure(HANG) if self.seconds > max(HANG_FACTOR * passed.seconds, 1) else None
        if self.ending != "passed":
            return first if self.ending == "failed" else None
        # A test that expects its program to fail passes even if a sanitizer is the cause.
        reports = [] if other and other.reports else self.reports
        if passed and not passed.leakers and not passed.is_plain:
            reports += self.leaks
        if not self.is_plain and (report := next((f for f in reports if f.project_frames), None)):
            return report
        return first if self._failed_programs(passed) else None

    def complaints(self, other: "Ran | None") -> list[str]:
        """Some scripts end with status 0 whatever happens, and only say what has failed."""
        if self.is_judged or not other or not self.ending == other.ending == "passed":
            return []
        own, theirs = (list(filter(_COMPLAINT.search, run.lines)) for run in (self, other))
        return [line for line in own if line not in theirs] if len(own) > len(theirs) else []

    def obstacle(self, other: "Ran | None") -> tuple[Obstacle, str] | None:
        """With the line that shows it. What a run that passed has met too is no obstacle."""
        if self.ending != "failed":
            return None
        # A program that only this side lacks can fail a test in any words.
        errors = None if other and other.build_errors else self.build_errors
        if errors and not self.new_failures(other):
            return "build", errors
        passed = other if other and other.ending == "passed" else None
        for line in self._lines_beyond(passed):
            for kind in (kind for kind, sign in _OBSTACLES.items() if sign.search(line)):
                return kind, line
        if self.network_tries > (passed.network_tries if passed else 0):
            return "network", ""
        return ("tool", "") if self.status == _NOT_FOUND else None

    def execution(self, other: "Ran | None") -> Execution:
        """Of its output only that is kept which tells it from `other`."""
        run = Execution(
            _ENDINGS.get(self.ending, "exit"),
            self.status,
            round(self.seconds, 3),
            reached=tuple(sorted(self.coverage.reached)),
            nearby=tuple(sorted(self.coverage.nearby)),
        )
        if not (failure := self.failure(other)):
            said = _shown(self.complaints(other))
            output = Output(said, len(said), said and digest(said.encode()))
            return replace(run, status=0, stdout=output)
        obstacle, line = self.obstacle(other) or ("", "")
        own = self._lines_beyond(other) or self._lines_beyond(None)
        own = [each for each in own if not re.match(r"make\S*: ", each)] or own
        shown = [line] if line else [*filter(_TELLS_OF_FAILURE.search, own)] or own[-_SHOWN_LINES:]
        hidden = self._failed_programs(other) if self.ending == "passed" else []
        shown[:0] = (f"{path} fails, though the test's status does not say so" for path in hidden)
        # A death by a signal leaves some runners no status to tell.
        status = (self.status or int(failure.kind != FAILED_TEST)) if self.ending == "failed" else 0
        failure = replace(failure, excuse=obstacle, doubt="")
        return replace(
            run, ending="exit", status=status, stdout=Output(_shown(shown)), failure=failure
        )

    def _failed_programs(self, other: "Ran | None") -> list[str]:
        """A loop or a pipe hides the status of the programs in it."""
        theirs = other.programs if other else {}
        return [path for path, is_well in self.programs.items() if theirs.get(path) and not is_well]

    def _lines_beyond(self, other: "Ran | None") -> list[str]:
        known = set(other.lines) if other else set()
        return [line for line in self.lines if line.strip() and line not in known]


def comparable(before: Ran | None, after: Ran) -> dict[Side, Execution]:
    """A test that fails on both sides fails in one way, whatever either of them says."""
    new = after.execution(before)
    if not before:
        return {"after": new}
    old = before.execution(after)
    # The parent may pass only because nothing there heeds what the sanitizer has found.
    is_shared = not after.new_failures(before) and bool(after.reports)
    if new.failure and (old.failure or is_shared):
        same = replace(old.failure or new.failure, identity=new.failure.key)
        old = replace(old, failure=same)
    return {"before": old, "after": new}


def _shown(lines: list[str]) -> str:
    return "\n".join(line[:_LINE_CHARACTERS] for line in lines[:_SHOWN_LINES])


def is_crash(failure: Failure) -> bool:
    return failure.kind in CRASHES


def ending_of(status: int, output: str) -> TestEnding:
    if status == _SKIPPED:
        return "skipped"
    if status and (status in _STOPPED or _STOPPED_BY_SUITE.search(output)):
        return "stopped"
    return "failed" if status else "passed"


def network_tries(counters: str) -> int:
    """From /proc/net/snmp and snmp6, which start at nought in a sandbox."""
    rows = [row.split() for row in counters.splitlines()]
    values = {row[0]: row[1] for row in rows if len(row) == 2}
    for names, numbers in pairwise(rows):
        if len(names) > 2 and names[:1] == numbers[:1]:
            values |= dict(zip(names, numbers, strict=False))
    wanted = (values.get(name, "") for name in ("OutNoRoutes", "NoPorts", "Ip6OutNoRoutes"))
    return sum(int(value) for value in wanted if re.fullmatch("[0-9]{1,9}", value))
