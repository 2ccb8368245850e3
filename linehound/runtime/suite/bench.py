"""Runs the project's own tests on pairs of builds, and gives their trials.

In doubt a test shows no regression.
"""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from linehound.errors import BuildError, ToolError
from linehound.events import SuiteListed
from linehound.project_tests import FAILED_TEST, HANG, SuiteResult, standing_of
from linehound.runtime.build.built import Build
from linehound.runtime.build.named import named_build, plain_seconds
from linehound.runtime.sandbox.deadline import threads
from linehound.runtime.source.git import printable
from linehound.runtime.suite import history
from linehound.runtime.suite.batches import Batches, ParentRuns
from linehound.runtime.suite.definitions import Definitions
from linehound.runtime.suite.detection import find_suite, find_test_command
from linehound.runtime.suite.nearness import Nearness, changed_functions
from linehound.runtime.suite.recording import Recordings
from linehound.runtime.suite.roles import Changes
from linehound.runtime.suite.seeds import seeds_of
from linehound.runtime.suite.signs import HANG_FACTOR, Ran, comparable, is_crash
from linehound.runtime.suite.view import BuiltSuite
from linehound.settings import Settings
from linehound.targets import (
    AS_MADE,
    BOTH_AS_MADE,
    ON_OLD_CODE,
    SIDES,
    BuildName,
    Pair,
    Side,
    Subject,
)
from linehound.tests import Test
from linehound.verdicts import STACK_OVERFLOW, Execution, FindingKind, Trial, compare

# A test that fails one time in two passes for a regression about once in 4 ** (reruns + 1) runs.
_FEWEST_RERUNS, _MOST_RERUNS, _QUICK_SECONDS = 3, 10, 5.0
# So long may a test take that ends at once on the other side: at first sight, and for a proof.
_SUSPECTED_HANG_SECONDS, _HANG_SECONDS = 5.0, 60.0
# A build for a rerun may take so many times what the rerun may.
_BUILDING_FACTOR = 2
# A suite of so few cases may need all of its time for one run of them.
_FEW_CASES = 8
_SLOW_SECONDS = 20.0
_ABSENT = Execution("not-compiled", 1)
# The builds whose lines are watched. Often only the commit's own test runs a line that it removes.
_CODE_OF: dict[BuildName, Side] = {"before": "before", "after": "after", "old-code": "before"}
# An optimiser blurs lines, so these are watched only for a test that no other build can finish.
_CODE_OF |= {"plain-old-code": "before", "plain": "after"}


class SuiteBench:
    """Each method takes the seconds that one step of it may last. Close it after use."""

    def __init__(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        self._subject, self._builds, self._settings = subject, builds, settings
        self._changes = Changes(builds.get("before", builds["after"]), builds["after"])
        self._suites: dict[BuildName, BuiltSuite | None] = {}
        self._recordings: dict[BuildName, Recordings] = {}
        self._batches: dict[Pair, Batches] = defaultdict(Batches)
        self._cleanup = contextlib.ExitStack()
        self._functions = changed_functions(subject)
        self._parent = ParentRuns(subject, self._functions, settings.goal)
        changes = self._changes
        self._tests_its_code = changes.tests and changes.code and settings.uses("added-tests")

    def close(self) -> None:
        self._cleanup.close()

    def listed(self, seconds: float) -> SuiteListed | None:
        """None if the project has no tests."""
        if not (command := find_test_command(self._builds["after"], self._settings.project_tests)):
            return None
        result = SuiteResult(command=printable(command))
        if not self._settings.sandbox:
            # The build's files name the cache by its path, and only a sandbox can put a copy there.
            return SuiteListed(replace(result, problem="they need the sandbox"))
        try:
            parent, own = self._built(SIDES, seconds)
        except BuildError:
            problem = f"they were not built in their {seconds:.0f} s. Give a longer --budget"
            return SuiteListed(replace(result, problem=problem))
        except ToolError as error:
            return SuiteListed(replace(result, problem=str(error)))
        assert own
        changes = self._changes
        definitions = Definitions(self._subject, own.build, changes)
        nearness = Nearness(self._subject, own.build, definitions)
        old = parent.cases if parent else {}
        new = own.cases.keys() - old if "before" in self._builds else set()
        changed = new | {name for name, case in own.cases.items() if definitions.is_changed(case)}
        names = sorted(
            own.cases, key=lambda n: (n not in new, n not in changed, nearness.rank(own.cases[n]))
        )
        places = {name: definitions.of(own.cases[name]) for name in names}
        if own.errors:
            result = replace(result, problem=f"not all could be built: {own.errors}")
        elif not names:
            problem = f"{own.suite.kind} lists none. Give what runs them with --project-tests"
            result = replace(result, problem=problem)
        return SuiteListed(
            replace(result, total=len(names), changed=tuple(n for n in names if n in changed)),
            tuple(names),
            tuple(sorted(changed or names)) if self._tests_its_code else (),
            plain_seconds(own.build),
            remembered=tuple(name for name in names if nearness.has_run_change.get(name)),
            definitions={name: found[0] for name, found in places.items() if found},
        )

    def run(self, names: Sequence[str], pair: Pair, seconds: float) -> list[Trial]:
        """The first and maybe more, in the copies that the earlier tests have left.

        With no trial, ask again. Raises `BuildError` if time runs out.
        """
        new, batches = self._built(pair, seconds)[1], self._batches[pair]
        batch = batches.next(names, new.cases if new else {})
        if batch[1:]:
            return self._run_batch(batch, pair, min(seconds, batches.limit(batch)))
        (name,), started = batch, time.monotonic()
        first = ON_OLD_CODE if pair == SIDES and self._spares_the_parent(seconds) else pair
        began = time.monotonic()
        before, after = self._run(batch, first, seconds - (began - started))
        took, trial = time.monotonic() - began, _trial(name, first, before, after)
        if _is_odd(trial) or _is_murky(before, after):
            batches.was_found()
        else:
            batches.was_clear(batch, took, ())
        if first == pair:
            return [self._with_fix_repeated(trial, took, seconds)]
        is_doubtful = bool(trial.sides["after"].failure) or any(r.has_flaw for r in after.values())
        parent = self._run(batch, SIDES, seconds, sides=(is_doubtful, False))[0]
        usual = _trial(name, SIDES, parent, after)
        if usual.sides["after"].failure:
            return [usual]
        return [usual, self._with_fix_repeated(trial, took, seconds)]

    def _spares_the_parent(self, seconds: float) -> bool:
        """Whether the old code takes the parent's place, so that one run also judges a new test."""
        own = self._suites["after"]
        is_due = self._tests_its_code and self._settings.goal == "find" and self._suites["before"]
        if not (is_due and own and len(own.cases) <= _FEW_CASES):
            return False
        with contextlib.suppress(BuildError):
            old = self._built(ON_OLD_CODE, seconds)[0]
            return bool(old and not old.errors)
        return False

    def _with_fix_repeated(self, trial: Trial, took: float, seconds: float) -> Trial:
        """That a test fails on the old code is told as a fact, so it has to do so again.

        Only a reproduction is worth that for a slow test.
        """
        is_sought = self._settings.goal != "find"
        is_due = is_sought or (trial.pair != SIDES and took < _SLOW_SECONDS)
        if trial.finding != "fixed" or trial.pair == AS_MADE or not is_due:
            return trial
        most = _FEWEST_RERUNS if is_sought else 1
        again = self._rerun(trial.input, trial.pair, seconds, most, "fixed")
        sides = {
            side: replace(run, reached=first.reached, nearby=first.nearby)
            for side, run in again.sides.items()
            for first in [trial.sides.get(side, _ABSENT)]
        }
        return replace(again, sides=sides)

    def _run_batch(self, batch: list[str], pair: Pair, seconds: float) -> list[Trial]:
        """The trials of those that pass. Any other is left to run alone, or in a smaller batch."""
        (old, _), batches = self._built(pair, seconds), self._batches[pair]
        # Those that are tried in the project's own build have passed in ours.
        started, waits = time.monotonic(), self._parent.waits if pair == SIDES else pair == AS_MADE
        before, after = self._run(batch, pair, seconds, sides=(not waits, True))
        took = time.monotonic() - started
        if pair == SIDES and self._parent.is_needed(after) and waits:
            before = self._run(list(after), pair, seconds, sides=(True, False))[0]
        elif waits:
            old = None
        known = [n for n in after if n in before or not (old and n in old.cases)]
        if not known or _is_murky(before, after):
            batches.was_unclear(batch, is_stopped=took >= seconds)
            return []
        trials = [_trial(name, pair, before, after) for name in known]
        odd = [trial.input for trial in trials if _is_odd(trial)]
        # The first that has no result is the one at which the batch was stopped.
        batches.was_clear(known, took, [*odd, *[n for n in batch if n not in known][:1]])
        return [trial for trial in trials if trial.input not in odd]

    def confirm(self, name: str, first: Trial, seconds: float) -> Iterator[Trial]:
        """For a test that has failed on the commit alone. The last trial is the one that counts."""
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

    def recorded(self) -> list[tuple[Test, bool]]:
        """How the tests have started the programs since the last call, the nearest first."""
        calls = []
        for name, recordings in self._recordings.items():
            if self._settings.uses("added-tests") or name == "before" or len(self._builds) == 1:
                calls += recordings.calls
            recordings.calls = []
        programs = (set(version.programs) for version in self._subject.sides.values())
        return seeds_of(calls, set.intersection(*programs))

    def _rerun(
        self,
        name: str,
        pair: Pair,
        seconds: float,
        most: int = _MOST_RERUNS,
        wanted: FindingKind = "regression",
    ) -> Trial:
        self._built(pair, _BUILDING_FACTOR * seconds)
        started = time.monotonic()
        for count in range(1, most + 1):
            before, after = self._run([name], pair, seconds, count, wanted == "fixed")
            trial = _trial(name, pair, before, after)
            if any(run.cut_short for run in trial.sides.values()):
                return trial
            trial = replace(trial, reruns=count, agreed=count)
            if trial.finding != wanted:
                both_leak = all(ran.leakers for ran in (*before.values(), *after.values()))
                is_told = trial.sides["after"].failure or pair[1] == "plain" or both_leak
                is_steady = count == 1 and is_told
                return trial if is_steady else replace(trial, finding="flaky", agreed=count - 1)
            spent, failure = time.monotonic() - started, trial.failure
            has_hung = failure and failure.kind == HANG and spent > _HANG_SECONDS / 2
            if has_hung or (count >= _FEWEST_RERUNS and spent > _QUICK_SECONDS):
                break
        return trial

    def _run(
        self,
        names: Sequence[str],
        pair: Pair,
        seconds: float,
        rerun: int = 0,
        is_fix: bool = False,
        sides: tuple[bool, bool] = (True, True),
    ) -> list[dict[str, Ran]]:
        """Those of the `sides` that are wanted, at once. A rerun has fresh copies."""
        built = zip(self._built(pair, seconds), sides, strict=True)
        suites = [suite if is_wanted else None for suite, is_wanted in built]
        started, given_up_at = time.monotonic(), math.inf

        def run(build: BuildName, suite: BuiltSuite | None, is_after: bool) -> dict[str, Ran]:
            nonlocal given_up_at
            if not (suite and (cases := [suite.cases[n] for n in names if n in suite.cases])):
                return {}
            is_watched = not rerun and pair in (SIDES, ON_OLD_CODE, BOTH_AS_MADE)
            recordings = self._recordings.get(build) if is_watched else None
            fresh = suite.view(is_wary=is_after == is_fix)
            with fresh if rerun else contextlib.nullcontext(suite.first_view) as view:
                runs = view.run(
                    cases, seconds, rerun, recordings, lambda: time.monotonic() > given_up_at
                )
            passed = [name for name, ran in runs.items() if ran.ending == "passed"]
            if recordings and build == "before":
                self._parent.have_run(runs)
            if recordings and passed and build in SIDES:
                revision = self._subject.sides["after" if is_after else "before"].revision
                history.remember(revision, passed, runs[passed[0]].coverage.functions)
            # A test that the commit changes may simply have more to do.
            is_same = pair != SIDES or not self._changes.tests
            if is_same and not is_after and len(passed) == len(cases):
                least = _HANG_SECONDS if rerun else _SUSPECTED_HANG_SECONDS
                given_up_at = started + max(least, 2 * HANG_FACTOR * (time.monotonic() - started))
            return runs

        with threads() as pool:
            return list(pool.map(run, pair, suites, (False, True)))

    def _built(self, pair: Pair, seconds: float) -> list[BuiltSuite | None]:
        deadline = time.monotonic() + seconds
        with threads() as pool:
            return list(pool.map(lambda name: self._suite(name, deadline), pair))

    def _suite(self, name: BuildName, deadline: float) -> BuiltSuite | None:
        if name not in self._suites:
            build = named_build(name, self._builds, self._changes.code, deadline)
            suite = build and find_suite(build, self._settings.project_tests)
            if not (build and suite):
                return self._suites.setdefault(name, None)
            built = BuiltSuite(suite, build, self._settings, deadline, self._cleanup)
            self._suites[name] = built
            if side := _CODE_OF.get(name):
                version, changes = self._subject.sides[side], self._changes
                watched = [
                    t for t in version.targets if t.probes or not changes.is_test(t.line.path)
                ]
                holders = self._functions[side]
                # A test program that the commit changes is not the same test on both sides.
                self._recordings[name] = Recordings(
                    built.build, watched, holders, self._changes.tests
                )
        return self._suites[name]

    def _crashes_the_code(self, trial: Trial) -> bool:
        """No version of a test is meant to end inside the project by a signal or an assertion."""
        after = trial.sides["after"]
        failure = after.failure if after.status else None
        frames = failure.project_frames[:1] if failure and is_crash(failure) else []
        return any(frame.line and self._changes.is_code(frame.line.path) for frame in frames)


def _trial(name: str, pair: Pair, old: Mapping[str, Ran], new: Mapping[str, Ran]) -> Trial:
    before, after = old.get(name), new.get(name)
    sides: dict[Side, Execution] = comparable(before, after) if after else {"after": _ABSENT}
    if not before and pair != SIDES:
        sides["before"] = _ABSENT
    return replace(compare(name, sides, "find"), pair=pair)


def _is_odd(trial: Trial) -> bool:
    return any(run.failure or run.ending == "timeout" for run in trial.sides.values())


def _is_murky(before: dict[str, Ran], after: dict[str, Ran]) -> bool:
    """Whether a batch has left a report or a new leak. Nothing tells which case did."""
    old, new = (next(iter(side.values()), Ran("skipped")) for side in (before, after))
    is_leak_new = before and not new.is_plain and old.leakers != new.leakers
    return bool(old.reports or new.reports or is_leak_new)


def _way_of(trial: Trial) -> tuple[str | None, int]:
    after = trial.sides["after"]
    return after.failure_signature, after.status
