"""Runs the project's cases with a patch, and tells which failures are the patch's doing."""

import dataclasses
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from linehound.export.native.aims import Aim, Code
from linehound.export.native.edits import (
    Files,
    NotCompiled,
    OffTarget,
    Rejected,
)
from linehound.project_tests import FAILED_TEST
from linehound.runtime.suite.runners import Case
from linehound.runtime.suite.signs import HANG_FACTOR, Ran
from linehound.runtime.suite.view import BuiltSuite
from linehound.targets import BuildName

CASE_SECONDS = 900.0
_RERUNS, _SLOW_SECONDS, _BATCH, _SHOWN_LINES = 2, 20.0, 30, 40
_COMPLAINT = re.compile(r"fail|error\b|assert|not ok|\bbad\b|differ", re.IGNORECASE)


class PatchRuns(NamedTuple):
    """The runs of one patch. A case that failed before counts by what it says of the new test."""

    # This gives the suite without the patch, as `Proof.unpatched` does.
    unpatched: Callable[..., BuiltSuite]
    aim: Aim
    build: BuildName
    emptied: Files
    good: BuiltSuite
    new_words: set[str]
    # A run that has had no failure for so long is past the place of the one that is sought.
    enough: float = math.inf

    def witness(self, bad: BuiltSuite, cases: Iterator[Case]) -> str:
        """The case that the patch has fail on the wrong side alone."""
        said, name = "", self.aim.bad.name
        for case in cases:
            if case.name not in bad.cases:
                raise NotCompiled(f"The test {case.name} is not built on {name}.")
            runs, right, wrong = self._first_runs(bad, case)
            if (obstacle := wrong.obstacle(right)) and obstacle[0] == "build":
                raise NotCompiled(f"The tests do not compile on {name}.\n{obstacle[1]}")
            if not runs._is_caught(case, right, wrong):
                said = said or _excerpt(wrong)
                continue
            if right.seconds < _SLOW_SECONDS:
                for rerun in range(1, _RERUNS + 1):
                    runs.passing(case, rerun)
                if wrong.ending != "stopped" and not _fails(runs._run(bad, case, 1), right):
                    raise Rejected(f"The tests fail on {name} only at times.")
            return case.name
        raise OffTarget(f"The tests pass on {name}, where they must fail.\n{said}")

    def _first_runs(self, bad: BuiltSuite, case: Case) -> tuple["PatchRuns", Ran, Ran]:
        """How to go on, and the runs of the right and the wrong side.

        A sanitizer is slow, so its runs go only as far as its report.
        """
        if self.build == "plain":
            right = self.passing(case)
            return self, right, run_case(bad, case, _SLOW_SECONDS + 2 * HANG_FACTOR * right.seconds)
        if not _fails(wrong := self._run(bad, case), passed := Ran("passed")):
            return self, passed, wrong
        runs = self._replace(enough=_SLOW_SECONDS + 2 * wrong.seconds) if wrong.failures else self
        return runs, runs.passing(case), wrong

    def unbroken(self, cases: Sequence[Case], seconds: float) -> int:
        """Raises `Rejected` if the patch breaks one. Returns how many there was time to run."""
        deadline, tried = time.monotonic() + seconds, 0
        waiting = list(in_batches(cases))[::-1]
        while waiting and (left := deadline - time.monotonic()) > 0:
            results = self.good.first_view.run(batch := waiting.pop(), left)
            # A crash leaves a batch with no results.
            waiting += (
                [case] for case in reversed(batch) if batch[1:] and case.name not in results
            )
            for name, ran in results.items():
                tried += ran.ending != "stopped"
                if ran.ending == "failed":
                    self.passing(self.good.cases[name], 1)
        return tried

    def passing(self, case: Case, rerun: int = 0) -> Ran:
        ran = self._run(self.good, case, rerun)
        if ran.ending in ("failed", "stopped") and self._is_due_to_the_patch(
            case, ran, self.aim.good
        ):
            where = f"{self.aim.good.name}, where they must pass"
            raise Rejected(f"The tests fail on {where}.\n{_excerpt(ran)}")
        return ran

    def _run(self, suite: BuiltSuite, case: Case, rerun: int = 0) -> Ran:
        ran = run_case(suite, case, min(self.enough, CASE_SECONDS), rerun)
        is_past = ran.ending == "stopped" and ran.seconds >= self.enough and not ran.failures
        return dataclasses.replace(ran, ending="passed") if is_past else ran

    def _is_caught(self, case: Case, right: Ran, wrong: Ran) -> bool:
        if right.ending != "passed":
            return self._names_it(wrong)
        return _fails(wrong, right) and self._is_due_to_the_patch(case, wrong, self.aim.bad, right)

    def _is_due_to_the_patch(
        self, case: Case, ran: Ran, code: Code, right: Ran | None = None
    ) -> bool:
        if case.name not in self.unpatched(self.build).cases or self._names_it(ran):
            return True
        old = self.unpatched(self.build, code, self.emptied)
        before = self._run(old, old.cases.get(case.name, case))
        return before.ending == "passed" and not (right and _fails(before, right))

    def _names_it(self, ran: Ran) -> bool:
        for line in ran.lines if ran.ending == "failed" else ():
            named = [word for word in self.new_words if word in line]
            if any(_COMPLAINT.search(line.replace(word, "")) for word in named):
                return True
        return False


def in_batches(cases: Iterable[Case]) -> Iterator[list[Case]]:
    for runner, alike in groupby(cases, lambda case: case.runner):
        group, size = list(alike), _BATCH if runner.has_results else 1
        yield from (group[at : at + size] for at in range(0, len(group), size))


def run_case(suite: BuiltSuite, case: Case, seconds: float, rerun: int = 0) -> Ran:
    return suite.first_view.run([case], seconds, rerun)[case.name]


def _fails(ran: Ran, right: Ran) -> bool:
    """A case fails by its runner's word, a sanitizer's report or a hang, not by a hidden status."""
    failure = ran.failure(right)
    return ran.ending == "failed" or bool(failure and failure.kind != FAILED_TEST)


def _excerpt(ran: Ran) -> str:
    """A suite prints much, and its failures may stand anywhere."""
    early = list(filter(_COMPLAINT.search, ran.lines[:-_SHOWN_LINES]))
    return "\n".join([*early[-_SHOWN_LINES:], *ran.lines[-_SHOWN_LINES:]])
