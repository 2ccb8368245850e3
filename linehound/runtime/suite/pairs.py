"""The suites of the named builds, each built when it is first needed, and their runs in pairs."""

import contextlib
import math
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from linehound.runtime.build.built import Build
from linehound.runtime.build.named import named_build
from linehound.runtime.sandbox.deadline import threads
from linehound.runtime.suite import history
from linehound.runtime.suite.batches import ParentRuns
from linehound.runtime.suite.detection import find_suite
from linehound.runtime.suite.nearness import changed_functions
from linehound.runtime.suite.recording import Recordings
from linehound.runtime.suite.roles import Changes
from linehound.runtime.suite.signs import HANG_FACTOR, Ran, comparable
from linehound.runtime.suite.view import BuiltSuite
from linehound.settings import Settings
from linehound.targets import BOTH_AS_MADE, ON_OLD_CODE, SIDES, BuildName, Pair, Side, Subject
from linehound.verdicts import Execution, Trial, compare

# So long may a test take that ends at once on the other side: at first sight, and for a proof.
_SUSPECTED_HANG_SECONDS, HANG_SECONDS = 5.0, 60.0
_ABSENT = Execution("not-compiled", 1)
# The builds whose lines are watched. Often only the commit's own test runs a line that it removes.
_CODE_OF: dict[BuildName, Side] = {"before": "before", "after": "after", "old-code": "before"}
# An optimiser blurs lines, so these are watched only for a test that no other build can finish.
_CODE_OF |= {"plain-old-code": "before", "plain": "after"}


class Runs(NamedTuple):
    """Each side's runs, by the names of their cases."""

    before: dict[str, Ran]
    after: dict[str, Ran]

    def trial(self, name: str, pair: Pair) -> Trial:
        before, after = self.before.get(name), self.after.get(name)
        sides: dict[Side, Execution] = comparable(before, after) if after else {"after": _ABSENT}
        if not before and pair != SIDES:
            sides["before"] = _ABSENT
        return replace(compare(name, sides, "find"), pair=pair)

    @property
    def are_murky(self) -> bool:
        """Whether a batch has left a report or a new leak. Nothing tells which case did."""
        old, new = (next(iter(side.values()), Ran("skipped")) for side in self)
        is_leak_new = self.before and not new.is_plain and old.leakers != new.leakers
        return bool(old.reports or new.reports or is_leak_new)


class Pairs:
    """Its methods raise `BuildError` if building takes more than their seconds."""

    def __init__(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        self._subject, self._builds, self._settings = subject, builds, settings
        self._suites: dict[BuildName, BuiltSuite | None] = {}
        self._cleanup = contextlib.ExitStack()
        self._functions = changed_functions(subject)
        self.changes = Changes(builds.get("before", builds["after"]), builds["after"])
        self.recordings: dict[BuildName, Recordings] = {}
        self.parent = ParentRuns(subject, self._functions, settings.goal)

    def close(self) -> None:
        self._cleanup.close()

    def built(self, pair: Pair, seconds: float) -> list[BuiltSuite | None]:
        deadline = time.monotonic() + seconds
        with threads() as pool:
            return list(pool.map(lambda name: self._suite(name, deadline), pair))

    def run(
        self,
        names: Sequence[str],
        pair: Pair,
        seconds: float,
        only: Side | None = None,
        rerun: int = 0,
        is_fix: bool = False,
    ) -> Runs:
        """Both sides at once, or `only` one. A rerun has fresh copies."""
        built = zip(self.built(pair, seconds), ("before", "after"), strict=True)
        suites = [suite if only in (side, None) else None for suite, side in built]
        started, given_up_at = time.monotonic(), math.inf

        def run(build: BuildName, suite: BuiltSuite | None, is_after: bool) -> dict[str, Ran]:
            nonlocal given_up_at
            if not (suite and (cases := [suite.cases[n] for n in names if n in suite.cases])):
                return {}
            is_watched = not rerun and pair in (SIDES, ON_OLD_CODE, BOTH_AS_MADE)
            recordings = self.recordings.get(build) if is_watched else None
            fresh = suite.view(is_wary=is_after == is_fix)
            with fresh if rerun else contextlib.nullcontext(suite.first_view) as view:
                runs = view.run(
                    cases, seconds, rerun, recordings, lambda: time.monotonic() > given_up_at
                )
            passed = [name for name, ran in runs.items() if ran.ending == "passed"]
            if recordings and build == "before":
                self.parent.have_run(runs)
            if recordings and passed and build in SIDES:
                revision = self._subject.sides["after" if is_after else "before"].revision
                history.remember(revision, passed, runs[passed[0]].coverage.functions)
            # A test that the commit changes may simply have more to do.
            is_same = pair != SIDES or not self.changes.tests
            if is_same and not is_after and len(passed) == len(cases):
                least = HANG_SECONDS if rerun else _SUSPECTED_HANG_SECONDS
                given_up_at = started + max(least, 2 * HANG_FACTOR * (time.monotonic() - started))
            return runs

        with threads() as pool:
            return Runs(*pool.map(run, pair, suites, (False, True)))

    def _suite(self, name: BuildName, deadline: float) -> BuiltSuite | None:
        if name not in self._suites:
            build = named_build(name, self._builds, self.changes.code, deadline)
            suite = build and find_suite(build, self._settings.project_tests)
            if not (build and suite):
                return self._suites.setdefault(name, None)
            built = BuiltSuite(suite, build, self._settings, deadline, self._cleanup)
            self._suites[name] = built
            if side := _CODE_OF.get(name):
                version, changes = self._subject.sides[side], self.changes
                watched = [
                    t for t in version.targets if t.probes or not changes.is_test(t.line.path)
                ]
                holders = self._functions[side]
                # A test program that the commit changes is not the same test on both sides.
                self.recordings[name] = Recordings(built.build, watched, holders, changes.tests)
        return self._suites[name]
