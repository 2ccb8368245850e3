"""Decides what one test says of a commit. In doubt it is no regression."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from linehound.project_tests import ProjectTest, Standing, TestRun
from linehound.runtime.suite.roles import Changes
from linehound.runtime.suite.signs import Ran, is_crash
from linehound.runtime.suite.view import BuiltSuite
from linehound.targets import Side

# A test that fails one time in two passes for a regression about once in 4 ** (reruns + 1) runs.
FEWEST_RERUNS, _MOST_RERUNS, _QUICK_SECONDS = 3, 10, 5.0

# Builds the suite of a mixed tree by a deadline. None if it cannot be built.
Mixed = Callable[[float], BuiltSuite | None]


def first_sight(name: str, runs: Mapping[Side, Ran]) -> ProjectTest:
    """By one run of each side. What may be a regression is "unconfirmed"."""
    after, before = runs["after"], runs.get("before")
    standing: Standing = "unconfirmed"
    if after.ending in ("skipped", "stopped"):
        standing = "skipped" if after.ending == "skipped" else "stopped"
    elif not after.is_worse_than(before) and before and after.complaints(before):
        standing = "tells-of-failure"
    elif not after.is_worse_than(before):
        standing = "passes-now" if before and before.ending == "failed" else "passes"
    elif after.obstacle(before):
        standing = "unable"
    elif before and (before.ending == "failed" or _share_a_report(before, after)):
        standing = "fails-on-both"
    stored = {side: run.stored(after if run is before else before) for side, run in runs.items()}
    return ProjectTest(name, standing, stored)


def _share_a_report(before: Ran, after: Ran) -> bool:
    """The parent may pass only because nothing there heeds what the sanitizer has found."""
    return not after.new_failures(before) and not all(map(is_crash, after.failures))


class Confirmation:
    """Reruns have a fresh copy each. No step may take longer than `seconds`, nor pass `end`."""

    def __init__(
        self,
        suites: Mapping[Side, BuiltSuite],
        changes: Changes,
        on_old_code: Mixed,
        on_new_code: Mixed,
        seconds: float,
        end: float,
    ) -> None:
        self._suites, self._changes, self._seconds, self._end = suites, changes, seconds, end
        self._on_old_code, self._on_new_code = on_old_code, on_new_code

    def confirm(self, name: str, runs: Mapping[Side, Ran]) -> ProjectTest:
        """For a test that is "unconfirmed" at first sight."""
        after, before = runs["after"], runs.get("before")
        seen = first_sight(name, runs)
        if not after.new_failures(before) and (errors := self._new_build_errors()):
            run = TestRun("failed", after.status, obstacle="build", output=errors)
            return ProjectTest(name, "unable", seen.runs | {"after": run})
        if not before or before.ending == "skipped":
            mixed = self._on_old_code(self._deadline())
            if (old := self._run(mixed, name)) and mixed and old.ending == "passed":
                return self._rerun(mixed, name)
            return ProjectTest(name, "new-test-fails", seen.runs, old.stored() if old else None)
        test = self._rerun(self._suites["before"], name)
        if test.standing != "regression" or not self._changes.others:
            return test
        if self._crashes_the_code(after, before):
            return test
        # The two sides have not run the same test. One version of it has to tell them apart.
        old = self._run(self._on_old_code(self._deadline()), name)
        if (old and self._tells_apart(old, after)) or self._old_test_fails_too(name, runs):
            return test
        return ProjectTest(name, "new-test-fails", test.runs, old.stored() if old else None)

    def _new_build_errors(self) -> str | None:
        """A program that only the commit lacks can fail a test in any words."""
        errors = {side: suite.errors for side, suite in self._suites.items()}
        return None if errors.get("before") else errors["after"]

    def _rerun(self, parent: BuiltSuite, name: str) -> ProjectTest:
        suites: dict[Side, BuiltSuite] = {"before": parent, "after": self._suites["after"]}
        started = time.monotonic()
        for count in range(1, _MOST_RERUNS + 1):
            with ThreadPoolExecutor() as pool:
                pending = {s: pool.submit(self._fresh, suites[s], name, count) for s in suites}
            runs = {side: run.result() for side, run in pending.items()}
            seen = first_sight(name, runs)
            if any(run.ending == "stopped" for run in runs.values()):
                return ProjectTest(name, "unconfirmed", seen.runs)
            if not self._tells_apart(runs["before"], runs["after"]):
                is_steady = count == 1 and seen.standing in ("fails-on-both", "unable")
                standing = seen.standing if is_steady else "flaky"
                return ProjectTest(name, standing, seen.runs, reruns=count)
            if count >= FEWEST_RERUNS and time.monotonic() > started + _QUICK_SECONDS:
                break
        return ProjectTest(name, "regression", seen.runs, reruns=count)

    def _tells_apart(self, before: Ran, after: Ran) -> bool:
        seen = first_sight("", {"before": before, "after": after})
        return before.ending == "passed" and seen.standing == "unconfirmed"

    def _crashes_the_code(self, after: Ran, before: Ran) -> bool:
        """No version of a test is meant to end inside the project by a signal or an assertion."""
        crashes = filter(is_crash, after.new_failures(before))
        places = (frame.line for crash in crashes for frame in crash.project_frames[:1])
        return any(line and self._changes.is_code(line.path) for line in places)

    def _old_test_fails_too(self, name: str, runs: Mapping[Side, Ran]) -> bool:
        """In the same way, since a commit may also change on purpose what the old test expects."""
        after, before = runs["after"], runs["before"]
        new = self._run(self._on_new_code(self._deadline()), name)
        if not new or not self._tells_apart(before, new):
            return False
        ways = [{failure.signature for failure in run.new_failures(before)} for run in (new, after)]
        return ways[0] == ways[1] and new.status == after.status

    def _run(self, suite: BuiltSuite | None, name: str) -> Ran | None:
        return self._fresh(suite, name, 1) if suite and name in suite.cases else None

    def _fresh(self, suite: BuiltSuite, name: str, count: int) -> Ran:
        with suite.view() as view:
            return view.run(suite.cases[name], self._deadline() - time.monotonic(), count)

    def _deadline(self) -> float:
        return min(time.monotonic() + self._seconds, self._end)
