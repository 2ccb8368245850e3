"""Runs the project's own tests on pairs of builds, alone or in batches, and gives their trials."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from linehound.errors import BuildError, ToolError
from linehound.events import SuiteListed
from linehound.project_tests import SuiteResult
from linehound.runtime.build.built import Build
from linehound.runtime.source.git import printable
from linehound.runtime.suite.batches import Batches
from linehound.runtime.suite.detection import find_test_command
from linehound.runtime.suite.ordering import in_order
from linehound.runtime.suite.pairs import Pairs, Runs
from linehound.runtime.suite.reruns import Reruns
from linehound.runtime.suite.seeds import seeds_of
from linehound.settings import Settings
from linehound.targets import AS_MADE, ON_OLD_CODE, SIDES, Pair, Side, Subject
from linehound.tests import Test
from linehound.verdicts import Trial

# A suite of so few cases may need all of its time for one run of them.
_FEW_CASES = 8


class SuiteBench:
    """Each method takes the seconds that one step of it may last. Close it after use."""

    def __init__(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        self._subject, self._builds, self._settings = subject, builds, settings
        self._pairs = Pairs(subject, builds, settings)
        self._reruns = Reruns(self._pairs, settings.goal)
        self._batches: dict[Pair, Batches] = defaultdict(Batches)
        changes = self._pairs.changes
        self._tries_old_code = bool(changes.tests and changes.code and settings.uses("added-tests"))

    def close(self) -> None:
        self._pairs.close()

    def listed(self, seconds: float) -> SuiteListed | None:
        """None if the project has no tests."""
        if not (command := find_test_command(self._builds["after"], self._settings.project_tests)):
            return None
        result = SuiteResult(command=printable(command))
        if not self._settings.sandbox:
            # The build's files name the cache by its path, and only a sandbox can put a copy there.
            return SuiteListed(replace(result, problem="they need the sandbox"))
        try:
            parent, own = self._pairs.built(SIDES, seconds)
        except BuildError:
            problem = f"they were not built in their {seconds:.0f} s. Give a longer --budget"
            return SuiteListed(replace(result, problem=problem))
        except ToolError as error:
            return SuiteListed(replace(result, problem=str(error)))
        assert own
        changes = self._pairs.changes
        return in_order(result, self._subject, changes, parent, own, self._tries_old_code)

    def run(self, names: Sequence[str], pair: Pair, seconds: float) -> list[Trial]:
        """The first and maybe more, in the copies that the earlier tests have left.

        With no trial, ask again. Raises `BuildError` if time runs out.
        """
        new, batches = self._pairs.built(pair, seconds)[1], self._batches[pair]
        batch = batches.next(names, new.cases if new else {})
        if batch[1:]:
            return self._run_batch(batch, pair, min(seconds, batches.limit(batch)))
        (name,), deadline = batch, time.monotonic() + seconds
        if pair == SIDES and self._spares_the_parent(seconds):
            return self._run_on_old_code(name, deadline, seconds)
        trial, _, took = self._run_alone(name, pair, deadline, batches)
        return [self._reruns.with_fix_repeated(trial, took, seconds)]

    def confirm(self, name: str, first: Trial, seconds: float) -> Iterator[Trial]:
        """For a test that has failed on the commit alone. The last trial is the one that counts."""
        return self._reruns.of_failure(name, first, seconds)

    def recorded(self) -> list[tuple[Test, bool]]:
        """How the tests have started the programs since the last call, the nearest first."""
        calls = []
        for name, recordings in self._pairs.recordings.items():
            if self._settings.uses("added-tests") or name == "before" or len(self._builds) == 1:
                calls += recordings.calls
            recordings.calls = []
        programs = (set(version.programs) for version in self._subject.sides.values())
        return seeds_of(calls, set.intersection(*programs))

    def _spares_the_parent(self, seconds: float) -> bool:
        """Whether the old code takes the parent's place, so that one run also judges a new test."""
        if not (self._tries_old_code and self._settings.goal == "find"):
            return False
        parent, own = self._pairs.built(SIDES, seconds)
        if not (parent and own and len(own.cases) <= _FEW_CASES):
            return False
        with contextlib.suppress(BuildError):
            old = self._pairs.built(ON_OLD_CODE, seconds)[0]
            return bool(old and not old.errors)
        return False

    def _run_on_old_code(self, name: str, deadline: float, seconds: float) -> list[Trial]:
        """The parent runs only if the commit's run shows what could be held against it."""
        trial, runs, took = self._run_alone(name, ON_OLD_CODE, deadline, self._batches[SIDES])
        parent = {}
        if trial.sides["after"].failure or any(ran.has_flaw for ran in runs.after.values()):
            parent = self._pairs.run([name], SIDES, seconds, only="before").before
        usual = Runs(parent, runs.after).trial(name, SIDES)
        if usual.sides["after"].failure:
            return [usual]
        return [usual, self._reruns.with_fix_repeated(trial, took, seconds)]

    def _run_alone(
        self, name: str, pair: Pair, deadline: float, batches: Batches
    ) -> tuple[Trial, Runs, float]:
        """With the seconds that it took."""
        started = time.monotonic()
        runs = self._pairs.run([name], pair, deadline - started)
        took, trial = time.monotonic() - started, runs.trial(name, pair)
        if _is_odd(trial) or runs.are_murky:
            batches.was_found()
        else:
            batches.was_clear([name], took, ())
        return trial, runs, took

    def _run_batch(self, batch: list[str], pair: Pair, seconds: float) -> list[Trial]:
        """The trials of those that pass. Any other is left to run alone, or in a smaller batch."""
        pairs, parent = self._pairs, self._pairs.parent
        (old, _), batches = pairs.built(pair, seconds), self._batches[pair]
        # Those that are tried in the project's own build have passed in ours.
        started, waits = time.monotonic(), parent.waits if pair == SIDES else pair == AS_MADE
        runs = pairs.run(batch, pair, seconds, only="after" if waits else None)
        took, after = time.monotonic() - started, runs.after
        if pair == SIDES and parent.is_needed(after) and waits:
            runs = Runs(pairs.run(list(after), pair, seconds, only="before").before, after)
        elif waits:
            old = None
        known = [n for n in after if n in runs.before or not (old and n in old.cases)]
        if not known or runs.are_murky:
            batches.was_unclear(batch, is_stopped=took >= seconds)
            return []
        trials = [runs.trial(name, pair) for name in known]
        odd = [trial.input for trial in trials if _is_odd(trial)]
        # The first that has no result is the one at which the batch was stopped.
        batches.was_clear(known, took, [*odd, *[n for n in batch if n not in known][:1]])
        return [trial for trial in trials if trial.input not in odd]


def _is_odd(trial: Trial) -> bool:
    return any(run.failure or run.ending == "timeout" for run in trial.sides.values())
