"""Runs the project's own tests before a search, within a share of its budget."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from linehound.errors import BuildError, ToolError, UsageError
from linehound.project_tests import ProjectTest, SuiteResult, TestRun
from linehound.runtime.build.builder import Builder
from linehound.runtime.build.built import Build
from linehound.runtime.build.workshop import compiler_cache
from linehound.runtime.source.git import Repository, Tree, printable
from linehound.runtime.suite.added_tests import try_on_old_code
from linehound.runtime.suite.detection import find_suite, find_test_command
from linehound.runtime.suite.first_pass import FirstPass
from linehound.runtime.suite.nearness import Nearness
from linehound.runtime.suite.recording import Recordings
from linehound.runtime.suite.roles import Changes
from linehound.runtime.suite.seeds import seeds_of
from linehound.runtime.suite.verdict import Confirmation, first_sight
from linehound.runtime.suite.view import BuiltSuite
from linehound.settings import Settings
from linehound.targets import Side
from linehound.tests import Test
from linehound.workflows.prepare import Prepared, Tell

BUDGET_SHARE = 1 / 3
# The rest of the share is for reading what the last test has left.
_RUNNING = 0.92
# More regressions than this say nothing new, and each costs its reruns.
_ENOUGH_REGRESSIONS = 3
# A step of a rerun gets the whole budget, and at least this.
_RERUN_SECONDS = 60.0


def run_project_tests(
    prepared: Prepared, settings: Settings, tell: Tell, deadline: float | None = None
) -> SuiteResult | None:
    """None if there are none, or they are not wanted. Sets `prepared.recorded`."""
    is_wanted = settings.project_tests or not settings.command
    if not (is_wanted and settings.uses("project-tests")) or settings.policy == "check":
        return None
    if not (command := find_test_command(prepared.builds["after"], settings.project_tests)):
        return None
    result, started = SuiteResult(command=printable(command)), time.monotonic()
    if not settings.sandbox:
        # The build's files name the cache by its path, and only a sandbox can put a copy there.
        return replace(result, problem="they need the sandbox")
    left = deadline - started if deadline else float("inf")
    share = BUDGET_SHARE * min(settings.budget, left)
    tell("Running the project's own tests")
    with contextlib.ExitStack() as cleanup:
        end, last_moment = started + _RUNNING * share, started + left * (1 - BUDGET_SHARE)
        run = _SuiteRun(prepared, settings, tell, end, last_moment, cleanup)
        try:
            result = run.result(result)
        except BuildError:
            problem = f"they were not built within their share of the budget, {share:.0f} s"
            result = replace(result, problem=problem)
        except ToolError as error:
            result = replace(result, problem=str(error))
    seconds = time.monotonic() - started
    return replace(result, seconds=round(seconds, 2), budget_used=round(min(seconds, share), 2))


class _SuiteRun:
    """Reruns may go on after `end`, until `last_moment`. Both are by the monotonic clock."""

    def __init__(
        self,
        prepared: Prepared,
        settings: Settings,
        tell: Tell,
        end: float,
        last_moment: float,
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._prepared, self._settings, self._tell = prepared, settings, tell
        self._end, self._last_moment, self._cleanup = end, last_moment, cleanup
        self._repository = Repository(settings.repo)
        trees = prepared.trees
        before = trees.get("before", trees["after"])
        self._changes = Changes(before, trees["after"], self._repository.prefix)
        self._mixed: dict[str, BuiltSuite | None] = {}
        self._suites: dict[Side, BuiltSuite] = {}

    def result(self, result: SuiteResult) -> SuiteResult:
        prepared, changes = self._prepared, self._changes
        with ThreadPoolExecutor() as pool:
            builds, trees = prepared.builds, prepared.trees
            built = {s: pool.submit(self._built, builds[s], trees[s], self._end) for s in trees}
        self._suites = {side: suite for side, job in built.items() if (suite := job.result())}
        own = self._suites["after"]
        if own.errors:
            result = replace(result, problem=f"not all could be built: {own.errors}")
        nearness = Nearness(prepared.subject, own.build, trees["after"].files, changes.tests)
        parent = self._suites.get("before")
        changed = {
            name
            for name, case in own.cases.items()
            if nearness.is_changed(case) or not (parent and name in parent.cases)
        }
        names = sorted(own.cases, key=lambda n: (n not in changed, nearness.rank(own.cases[n])))
        recordings = {side: self._recordings(side) for side in self._suites}
        first_pass = FirstPass(self._suites, recordings, names, self._end)

        added, on_old_code = None, dict[str, TestRun]()
        if changes.tests and changes.code and self._settings.uses("added-tests"):
            # The other half is for trying them on the parent's code.
            first_pass.start_tests_until((time.monotonic() + self._end) / 2)
            own_runs = {name: runs["after"] for name, runs in first_pass.runs.items()}
            added, on_old_code = try_on_old_code(
                own_runs, changed or set(names), self._on_old_code, self._end
            )
        first_pass.finish()

        prepared.recorded = self._seeds(recordings)
        tests = self._judged(first_pass)
        return replace(
            result,
            total=len(names),
            added_tests=added,
            tests=tuple(
                replace(test, on_old_code=on_old_code.get(test.name, test.on_old_code))
                for test in tests
            ),
            reached=tuple(sorted((s, line) for s, r in recordings.items() for line in r.reached)),
        )

    def _built(self, build: Build, tree: Tree, deadline: float) -> BuiltSuite | None:
        if not (suite := find_suite(build, self._settings.project_tests)):
            return None
        ccache = compiler_cache(self._repository.root, self._settings)
        return BuiltSuite(suite, build, tree, self._settings, ccache, deadline, self._cleanup)

    def _recordings(self, side: Side) -> Recordings:
        targets = self._prepared.subject.sides[side].targets
        watched = [t for t in targets if t.probes or not self._changes.is_test(t.line.path)]
        # A test program that the commit changes is not the same test on both sides.
        return Recordings(self._suites[side].build, watched, self._changes.tests)

    def _seeds(self, recordings: dict[Side, Recordings]) -> list[Test]:
        if "before" in recordings and not self._settings.uses("added-tests"):
            recordings = {"before": recordings["before"]}
        calls = [call for each in recordings.values() for call in each.calls]
        programs = (set(version.programs) for version in self._prepared.subject.sides.values())
        return seeds_of(calls, set.intersection(*programs))

    def _judged(self, first_pass: FirstPass) -> Iterator[ProjectTest]:
        seconds = max(self._settings.budget, _RERUN_SECONDS)
        mixes = self._on_old_code, self._on_new_code
        confirmation = Confirmation(self._suites, self._changes, *mixes, seconds, self._last_moment)
        regressions, until = 0, min(time.monotonic() + seconds, self._last_moment)
        for name, runs in first_pass.runs.items():
            test = first_sight(name, runs)
            is_suspect = test.standing == "unconfirmed" and "before" in self._prepared.trees
            if is_suspect and regressions < _ENOUGH_REGRESSIONS and time.monotonic() < until:
                self._tell(f"Running the project's test {name!r} again")
                test = confirmation.confirm(name, runs)
                regressions += test.standing == "regression"
            yield test

    def _on_old_code(self, deadline: float) -> BuiltSuite | None:
        tree = self._changes.new_tests_on_old_code()
        return self._mix(tree, "the commit's tests on the parent's code", deadline)

    def _on_new_code(self, deadline: float) -> BuiltSuite | None:
        tree = self._changes.old_tests_on_new_code()
        return self._mix(tree, "the parent's tests on the commit's code", deadline)

    def _mix(self, tree: Tree, label: str, deadline: float) -> BuiltSuite | None:
        for side, suite in self._suites.items():
            if self._prepared.trees[side].files == tree.files:
                return suite
        if label not in self._mixed:
            named_as, like = self._prepared.subject.named_as, self._prepared.builds["after"]
            builder = Builder(self._repository, self._settings, self._tell, named_as, deadline)
            try:
                build = builder.build(tree, label, like=like)
                self._mixed[label] = self._built(build, tree, deadline)
            except (BuildError, UsageError):
                # With more time it may yet be built.
                if time.monotonic() < deadline:
                    self._mixed[label] = None
        return self._mixed.get(label)
