"""What the project's own tests showed."""

from typing import Literal

from msgspec import Struct

from linehound.targets import Line, Side
from linehound.verdicts import Failure

# "stopped": by a limit on time or memory, be it ours or the suite's.
TestEnding = Literal["passed", "failed", "skipped", "stopped"]
Obstacle = Literal["network", "tool", "build"]
Standing = Literal[
    "regression",
    "passes",
    # It failed on the parent.
    "passes-now",
    # It passes, yet on the commit alone it prints a line such as "FAIL: ...".
    "tells-of-failure",
    "fails-on-both",
    # The commit adds or changes it, and nothing shows that the commit's code is why it fails.
    "new-test-fails",
    "flaky",
    # It failed on the commit, and there was no time to see whether only there, and always.
    "unconfirmed",
    # An obstacle kept it from running as its makers mean it to.
    "unable",
    "stopped",
    "skipped",
]
# How the tests that a commit adds or changes do on its parent's code.
OnOldCode = Literal["fail", "pass", "not-built", "unknown"]


class TestRun(Struct, frozen=True, omit_defaults=True):
    """One run of one test."""

    __test__ = False

    ending: TestEnding
    status: int = 0
    # Of any process that it started.
    failure: Failure | None = None
    obstacle: Obstacle | None = None
    # The few lines of a failed test's output that say most.
    output: str = ""


class ProjectTest(Struct, frozen=True, omit_defaults=True):
    name: str
    standing: Standing
    runs: dict[Side, TestRun]
    # The commit's version of the test, on the parent's code.
    on_old_code: TestRun | None = None
    # In fresh copies of both sides. All showed a regression; the last showed that it is flaky.
    reruns: int = 0


class SuiteResult(Struct, frozen=True, kw_only=True):
    # For a shell in the project's top folder, once that is built.
    command: str
    # How many tests there are. `tests` are those that ran, the nearest to the change first.
    total: int = 0
    tests: tuple[ProjectTest, ...] = ()
    reached: tuple[tuple[Side, Line], ...] = ()
    # None if the commit does not change both tests and code.
    added_tests: OnOldCode | None = None
    # Why not all of the suite could run.
    problem: str | None = None
    seconds: float = 0.0
    # The part of `seconds` that counts against the budget.
    budget_used: float = 0.0

    @property
    def regressions(self) -> list[ProjectTest]:
        return [test for test in self.tests if test.standing == "regression"]
