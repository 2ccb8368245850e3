"""Runs the project's own tests against a mutant."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from linehound.errors import ToolError
from linehound.mutants import switch_of
from linehound.runtime.build.built import Build
from linehound.runtime.suite.batches import Batches
from linehound.runtime.suite.detection import find_suite
from linehound.runtime.suite.signs import HANG_FACTOR, Ran, comparable
from linehound.runtime.suite.view import BuiltSuite
from linehound.settings import Settings
from linehound.targets import ON_MUTANT
from linehound.verdicts import Trial, compare

_HANG_SECONDS = 2.0


class MutantCases:
    """The commit's runs come from the same build, with no switch on. `cleanup` closes it.

    Deadlines are by the monotonic clock. Raises `BuildError` if building passes one.
    """

    def __init__(
        self, build: Build, settings: Settings, deadline: float, cleanup: contextlib.ExitStack
    ) -> None:
        if not (suite := find_suite(build, settings.project_tests)):
            raise ToolError("The build with the mutants lacks the project's tests.")
        self._built, self._cleanup = BuiltSuite(suite, build, settings, deadline, cleanup), cleanup
        self._view, self._batches = self._built.first_view, Batches()
        # By the names of a batch: how its cases do with no mutant, and how long that takes.
        self._sound: dict[tuple[str, ...], tuple[dict[str, Ran], float]] = {}

    def trials(
        self, names: Sequence[str], number: int, deadline: float
    ) -> Iterator[tuple[str, Trial | None]]:
        """For the first and maybe more, or ask again. None for a case that tells nothing."""
        batch = tuple(self._batches.next(names, self._built.cases))
        if batch not in self._sound:
            started = time.monotonic()
            self._sound[batch] = self._run(batch, 0, deadline - started), time.monotonic() - started
        sound, took = self._sound[batch]
        patience = max(_HANG_SECONDS, (HANG_FACTOR + 1) * took)
        # A single stall of the machine must not pass for a hang, and so for a catch.
        for _ in range(1 if batch[1:] else 2):
            limit = min(patience, deadline - time.monotonic())
            mutated = self._run(batch, number, limit)
            if limit < patience or all(ran.ending != "stopped" for ran in mutated.values()):
                break
        if limit < patience:
            mutated = {name: ran for name, ran in mutated.items() if ran.ending != "stopped"}
        trials = {name: _trial(name, sound.get(name), mutated.get(name)) for name in batch}
        if batch[1:] and not all(trial and not trial.differences for trial in trials.values()):
            self._batches.was_unclear(batch, is_stopped=True)
            return
        first = trials[batch[0]]
        if first and first.differences:
            self._batches.was_found()
            # A test may fail by chance, or by what an earlier mutant has left in the folder.
            again = self._run(batch, 0, patience).get(batch[0])
            if not (again and again.ending == "passed"):
                self._view, trials = (
                    self._cleanup.enter_context(self._built.view()),
                    {batch[0]: None},
                )
        else:
            self._batches.was_clear(batch, took, ())
        yield from trials.items()

    def _run(self, names: Sequence[str], number: int, seconds: float) -> dict[str, Ran]:
        cases = [self._built.cases[name] for name in names if name in self._built.cases]
        return self._view.run(cases, seconds, variables={switch_of(number): "1"}) if cases else {}


def _trial(name: str, sound: Ran | None, mutated: Ran | None) -> Trial | None:
    if not (sound and mutated and sound.ending == "passed"):
        return None
    trial = replace(compare(name, comparable(sound, mutated), "find"), pair=ON_MUTANT)
    after = trial.sides["after"]
    return None if after.cut_short or trial.sides["before"].failure else trial
