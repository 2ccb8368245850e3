"""What the project's own tests showed, as their trials tell it."""

from collections.abc import Sequence
from typing import Literal, cast

from msgspec import Struct

from linehound.targets import AS_MADE, BOTH_AS_MADE, SIDES, Line, Side
from linehound.verdicts import Execution, Failure, Trial

# No sanitizer reports these kinds of failure. The test's status or its time shows them.
FAILED_TEST, HANG = "failed-test", "hang"
# How the label of a call or a file that the project's tests made begins.
RECORDED = "the project's tests"

# A test is "stopped" by a limit on time or memory, be it ours or the suite's.
TestEnding = Literal["passed", "failed", "skipped", "stopped"]
Obstacle = Literal["network", "tool", "build"]
Standing = Literal[
    "regression",
    "passes",
    # It failed on the parent.
    "passes-now",
    # It was stopped with our flags, and passes in the project's own build.
    "passes-as-made",
    # It passes, yet on the commit alone it prints a line such as "FAIL: ...".
    "tells-of-failure",
    "fails-on-both",
    # The commit adds or changes it, and nothing shows that the commit's code is why it fails.
    "new-test-fails",
    "flaky",
    # It fails on the commit with our flags, and not in the project's own build.
    "fails-instrumented",
    # It failed on the commit, and there was no time to see whether only there, and always.
    "unconfirmed",
    # An obstacle kept it from running as its makers mean it to.
    "unable",
    "stopped",
    "skipped",
]
# How the tests that a commit adds or changes do on its parent's code.
OnOldCode = Literal[
    "fail",
    # One has failed there, and there was no time to see whether it does so again.
    "fail-once",
    # One has failed there with our flags, with which the commit's run did not come to its end.
    "fail-instrumented",
    "pass",
    "not-built",
    "unknown",
]


class TestRun(Struct, frozen=True, omit_defaults=True):
    """One run of one test."""

    __test__ = False

    ending: TestEnding
    status: int = 0
    # The failure of any process that the test started.
    failure: Failure | None = None
    obstacle: Obstacle | None = None
    # The few lines of a failed test's output that say most.
    output: str = ""

    @classmethod
    def of(cls, run: Execution) -> "TestRun":
        failure = run.failure
        ending: TestEnding = "passed"
        if run.cut_short:
            ending = "skipped" if run.ending in ("skipped", "not-compiled") else "stopped"
        elif failure and (run.status or failure.kind in (FAILED_TEST, HANG)):
            ending = "failed"
        obstacle = cast(Obstacle, failure.excuse) if failure and failure.excuse else None
        reported = failure if failure and failure.kind != FAILED_TEST else None
        return cls(ending, run.status, reported, obstacle, run.stdout.text)


class ProjectTest(Struct, frozen=True, omit_defaults=True):
    name: str
    standing: Standing
    runs: dict[Side, TestRun]
    # The commit's version of the test, on the parent's code.
    on_old_code: TestRun | None = None
    # How often it ran in fresh copies of both sides. Each run showed the regression, or the last
    # one showed that the test is flaky.
    reruns: int = 0
    # Whether it ran a changed line.
    runs_change: bool = True

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "ProjectTest":
        """Sums up a test's first trial and those that were to confirm a failure."""
        first, last = trials[0], trials[-1]
        standing, shown = standing_of(last), [trial for trial in trials if trial.pair == SIDES][-1]
        if last.pair == BOTH_AS_MADE:
            # It was too slow with our flags, and has run again without them.
            standing = "passes-as-made" if standing in ("passes", "passes-now") else standing
            is_told = standing not in ("fails-on-both", "unable", "skipped")
            standing, shown = (standing, last) if is_told else ("stopped", shown)
        elif any(trial.pair == AS_MADE for trial in trials):
            # It passed with our flags, and then failed in the project's own build.
            is_new = standing in ("regression", "unconfirmed")
            standing, shown = (standing, last) if is_new else (standing_of(first), first)
        elif standing == "regression":
            shown = shown if shown.confirmed else last
        elif first.failure and first.failure.kind == HANG:
            standing = "stopped"
        elif first is not last and standing in ("stopped", "skipped"):
            standing = "unconfirmed"
        elif last.pair[1] == "plain" and standing != "flaky":
            standing = "unconfirmed" if last.failure else "fails-instrumented"
        elif last.pair != SIDES and standing != "flaky":
            # To mix the tests of one side with the code of the other did not blame the code.
            standing = "new-test-fails"
        runs = {side: TestRun.of(run) for side, run in shown.sides.items()}
        return cls(
            last.input, standing, runs, reruns=shown.reruns, runs_change=bool(trials[0].reached)
        )


def standing_of(trial: Trial) -> Standing:
    """What may be a regression is "unconfirmed" until it has been run again."""
    after, before = trial.sides["after"], trial.sides.get("before")
    has_failed_before = before and before.failure
    if trial.finding == "flaky":
        return "flaky"
    if after.cut_short:
        return "stopped" if after.ending == "timeout" else "skipped"
    if not after.failure:
        if after.stdout.digest:
            return "tells-of-failure"
        return "passes-now" if has_failed_before else "passes"
    if after.failure.excuse:
        return "unable"
    if has_failed_before:
        return "fails-on-both"
    return "regression" if trial.confirmed and trial.finding == "regression" else "unconfirmed"


def guards_code(trial: Trial) -> bool:
    """Whether a test of the commit's fails, or complains, on the parent's code."""
    return trial.finding == "fixed" or bool(trial.sides["before"].stdout.digest)


class SuiteResult(Struct, frozen=True, kw_only=True):
    # A shell runs the tests with this in the project's top folder, once that is built.
    command: str
    # How many tests there are. `tests` are those that ran, the nearest to the change first.
    total: int = 0
    tests: tuple[ProjectTest, ...] = ()
    reached: tuple[tuple[Side, Line], ...] = ()
    # This is None unless the commit changes both tests and code.
    added_tests: OnOldCode | None = None
    # Why not all of the suite could run.
    problem: str | None = None
    seconds: float = 0.0
    # Where a fixed bug is sought: the tests that fail on the parent's code, and pass on the commit.
    reproductions: tuple[str, ...] = ()
    # The tests that the commit is known to add or change.
    changed: tuple[str, ...] = ()
    # How many tests pass near the change with our flags, and never ran in the project's own build.
    only_instrumented: int = 0

    @property
    def regressions(self) -> list[ProjectTest]:
        return [test for test in self.tests if test.standing == "regression"]
