"""An Executor's part in mutants: it makes them, and runs tests against them."""

import contextlib
import time
from collections.abc import Iterator, Mapping

from linehound import events
from linehound.actors.jobs import MutantsJob
from linehound.actors.messages import Result
from linehound.errors import BuildError, ToolError, UsageError
from linehound.runtime.build.built import Build
from linehound.runtime.execute.mutant_runs import MutantRuns, make_mutants, mutants_build
from linehound.runtime.sandbox.bubblewrap import SandboxLost
from linehound.runtime.sandbox.deadline import shortened
from linehound.runtime.suite.mutant_cases import MutantCases
from linehound.settings import Settings
from linehound.targets import Side, Subject
from linehound.tasks import MakeMutants, TryMutant
from linehound.verdicts import Trial

# A batch is handed back after this long, so that other mutants and urgent inputs get a turn.
_BATCH_SECONDS = 1.5


class MutantBench:
    """Close it after use."""

    def __init__(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        self._subject, self._builds, self._settings = subject, builds, settings
        self._cleanup = contextlib.ExitStack()
        self._runs: MutantRuns | None = None
        self._cases: MutantCases | None = None

    def close(self) -> None:
        self._cleanup.close()

    def perform(self, job: MutantsJob, result: Result) -> None:
        """A search can do without mutants, so nothing here is a fault of it."""
        deadline = time.monotonic() + shortened(job.task.seconds)
        try:
            if isinstance(job.task, MakeMutants):
                result.events.append(self._made(job.task, deadline))
            else:
                result.events.append(self._tried(job, job.task, deadline))
        except BuildError:
            result.problem = "they were not built in their share of --budget"
        except SandboxLost:
            raise  # The task is tried again.
        except (ToolError, UsageError) as error:
            result.problem = str(error)
        if result.problem:
            text = f"Mutants were left out: {result.problem.rstrip('.')}."
            result.events.append(events.Notice(text=text))

    def _made(self, task: MakeMutants, deadline: float) -> events.MutantsMade:
        written, held = make_mutants(self._subject, self._builds, task, deadline)
        return events.MutantsMade(written, tuple(mutant.number for mutant in held))

    def _tried(self, job: MutantsJob, task: TryMutant, deadline: float) -> events.MutantTried:
        missed, unclear = list[str](), list[str]()
        trials = self._of_cases if task.are_cases else self._of_inputs
        for name, trial in trials(job, task, deadline):
            if trial and trial.differences:
                return events.MutantTried(job.task_id, tuple(missed), tuple(unclear), trial)
            (missed if trial else unclear).append(name)
        return events.MutantTried(job.task_id, tuple(missed), tuple(unclear))

    def _of_cases(
        self, job: MutantsJob, task: TryMutant, deadline: float
    ) -> Iterator[tuple[str, Trial | None]]:
        if not self._cases:
            build = mutants_build(self._builds, job.written, deadline)
            self._cases = MutantCases(build, self._settings, deadline, self._cleanup)
        waiting, enough = dict.fromkeys(task.tests), time.monotonic() + _BATCH_SECONDS
        while waiting and (time.monotonic() < enough or len(waiting) == len(task.tests)):
            for name, trial in self._cases.trials(list(waiting), task.mutant, deadline):
                del waiting[name]
                yield name, trial

    def _of_inputs(
        self, job: MutantsJob, task: TryMutant, deadline: float
    ) -> Iterator[tuple[str, Trial | None]]:
        if not self._runs:
            self._runs = MutantRuns(
                mutants_build(self._builds, job.written, deadline), self._settings
            )
            self._cleanup.callback(self._runs.close)
        enough = min(deadline, time.monotonic() + _BATCH_SECONDS)
        for input_id, test in job.tests.items():
            yield input_id, self._runs.trial(input_id, self._subject.completed(test), task.mutant)
            if time.monotonic() > enough:
                return
