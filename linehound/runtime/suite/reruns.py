"""Runs a test of the project's again in fresh copies, until it is proved to fail or to be mended.

In doubt a test shows no regression.
"""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from linehound.project_tests import FAILED_TEST, HANG, guards_code, standing_of
from linehound.runtime.sandbox import deadline
from linehound.runtime.suite.pairs import HANG_SECONDS, Pairs
from linehound.runtime.suite.signs import is_crash
from linehound.settings import Goal
from linehound.targets import AS_MADE, ON_OLD_CODE, SIDES, Pair
from linehound.verdicts import STACK_OVERFLOW, FindingKind, Trial

# A test that fails one time in two passes for a regression about once in 4 ** (reruns + 1) runs.
_FEWEST_RERUNS, _MOST_RERUNS, _QUICK_SECONDS = 3, 10, 5.0
# A build for a rerun may take so many times what the rerun may.
_BUILDING_FACTOR = 2
# A slow test's failure on the old code is rerun only within this share of the time that is left.
_SLOW_SECONDS, _SHARE_OF_A_SLOW_RERUN = 20.0, 0.25


class Reruns:
    def __init__(self, pairs: Pairs, goal: Goal) -> None:
        self._pairs, self._changes, self._seeks_fixes = pairs, pairs.changes, goal != "find"

    def of_failure(self, name: str, first: Trial, seconds: float) -> Iterator[Trial]:
        if first.pair != SIDES:
            pair: Pair = ("plain-before", "plain") if first.pair == AS_MADE else first.pair
            yield self._rerun(name, pair, seconds)
            return
        # A hang takes too long to be repeated in both kinds of build.
        is_hang = first.failure and first.failure.kind == HANG and not self._changes.tests
        trials = [] if is_hang else list(self._blaming(name, first, seconds))
        yield from trials
        last = (trials or [first])[-1]
        # Our flags make a program slow and its frames large, so the project's own build decides.
        is_ours = last.failure and last.failure.kind in (FAILED_TEST, HANG, STACK_OVERFLOW)
        if is_ours and (is_hang or standing_of(last) == "regression"):
            yield self._rerun(name, (last.pair[0], "plain"), seconds, _FEWEST_RERUNS)

    def with_fix_repeated(self, trial: Trial, took: float, seconds: float) -> Trial:
        """That a test fails on the old code is told as a fact only if it does so again."""
        left = deadline.shortened(seconds)
        has_time = took < min(left, max(_SLOW_SECONDS, _SHARE_OF_A_SLOW_RERUN * left))
        is_due = self._seeks_fixes or (trial.pair != SIDES and has_time)
        is_mended = trial.finding == "fixed" if trial.pair == SIDES else guards_code(trial)
        if not (trial.finding and is_mended and is_due) or trial.pair == AS_MADE:
            return trial
        most = _FEWEST_RERUNS if self._seeks_fixes else 1
        again = self._rerun(trial.input, trial.pair, seconds, most, trial.finding)
        if not (again.confirmed or self._seeks_fixes):
            return trial
        sides = {
            side: replace(run, reached=first.reached, nearby=first.nearby)
            for side, run in again.sides.items()
            for first in [trial.sides.get(side, run)]
        }
        return replace(again, sides=sides)

    def _blaming(self, name: str, first: Trial, seconds: float) -> Iterator[Trial]:
        before = first.sides.get("before")
        if not before or before.ending == "skipped":
            yield self._rerun(name, ON_OLD_CODE, seconds)
            return
        yield (trial := self._rerun(name, SIDES, seconds))
        if standing_of(trial) != "regression" or not self._changes.others:
            return
        if self._crashes_the_code(trial):
            return
        # The two sides have not run the same test. One version of it has to tell them apart.
        yield (old := self._rerun(name, ON_OLD_CODE, seconds, most=1))
        if standing_of(old) != "regression":
            # It must fail in the same way, since a commit may change on purpose what it expects.
            new = self._rerun(name, ("before", "new-code"), seconds, most=1)
            if _way_of(new) == _way_of(trial):
                yield new

    def _rerun(
        self,
        name: str,
        pair: Pair,
        seconds: float,
        most: int = _MOST_RERUNS,
        wanted: FindingKind = "regression",
    ) -> Trial:
        self._pairs.built(pair, _BUILDING_FACTOR * seconds)
        started = time.monotonic()
        for count in range(1, most + 1):
            runs = self._pairs.run(
                [name], pair, seconds, rerun=count, is_fix=wanted != "regression"
            )
            trial = runs.trial(name, pair)
            if any(run.cut_short for run in trial.sides.values()):
                return trial
            trial = replace(trial, reruns=count, agreed=count)
            if trial.finding != wanted:
                both_leak = all(ran.leakers for side in runs for ran in side.values())
                is_told = trial.sides["after"].failure or pair[1] == "plain" or both_leak
                is_steady = count == 1 and is_told
                return trial if is_steady else replace(trial, finding="flaky", agreed=count - 1)
            spent, failure = time.monotonic() - started, trial.failure
            has_hung = failure and failure.kind == HANG and spent > HANG_SECONDS / 2
            if has_hung or (count >= _FEWEST_RERUNS and spent > _QUICK_SECONDS):
                break
        return trial

    def _crashes_the_code(self, trial: Trial) -> bool:
        """No version of a test is meant to end inside the project by a signal or an assertion."""
        after = trial.sides["after"]
        failure = after.failure if after.status else None
        frames = failure.project_frames[:1] if failure and is_crash(failure) else []
        return any(frame.line and self._changes.is_code(frame.line.path) for frame in frames)


def _way_of(trial: Trial) -> tuple[str | None, int]:
    after = trial.sides["after"]
    return after.failure_signature, after.status
