"""An Executor's part in discovery: it finds first tests, and runs the project's own."""

import time
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from linehound import events
from linehound.actors.jobs import FindJob, SuiteJob
from linehound.actors.messages import Result
from linehound.errors import BuildError, ToolError
from linehound.project_tests import RECORDED, standing_of
from linehound.runtime.build.built import Build
from linehound.runtime.discover.seeds import Seed
from linehound.runtime.discover.starts import StartFinder
from linehound.runtime.suite.bench import SuiteBench
from linehound.settings import Settings
from linehound.targets import Side, Subject
from linehound.tasks import ConfirmCase, ListCases, RunCases

# A batch is handed back after this long, so that a kill loses little.
_BATCH_SECONDS = 2.0
# How many recorded calls are kept, by whether they ran a changed line. Each has a command of its
# own, and so costs a new sandbox.
_MAX_RECORDED = {True: 40, False: 20}
_MAX_SAMPLES = 200


class Discoverer:
    def __init__(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        self._given, self._usual = (subject, builds, settings), settings.command
        self._recorded: Counter[bool] = Counter()
        self._samples: set[bytes] = {b""}

    def close(self) -> None:
        if "_suite" in vars(self):
            self._suite.close()

    @cached_property
    def _finder(self) -> StartFinder:
        return StartFinder(*self._given)

    @cached_property
    def _suite(self) -> SuiteBench:
        return SuiteBench(*self._given)

    def find(self, job: FindJob, result: Result) -> None:
        found = self._finder.find(job.task, [Seed(*sample) for sample in job.samples])
        for origin, label, test in found.starts:
            result.add(test, self._usual, origin, job.task_id, label)
        result.events += [events.Notice(text=text) for text in found.notices]
        result.events.append(events.TestsFound(found.readers, found.usages, tuple(found.words)))

    def run(self, job: SuiteJob, result: Result) -> None:
        try:
            match task := job.task:
                case ListCases():
                    result.events += filter(None, [self._suite.listed(task.seconds)])
                case RunCases():
                    self._run_cases(job.task_id, task, result)
                case ConfirmCase() if job.first:
                    trials = list(self._suite.confirm(task.case, job.first, task.seconds))
                    result.events += [events.CaseTried(job.task_id, trial) for trial in trials]
        except BuildError:
            result.problem = "they could not be built in the time that was left"
        except ToolError as error:
            result.problem = str(error)

    def _run_cases(self, task_id: int, task: RunCases, result: Result) -> None:
        deadline = time.monotonic() + _BATCH_SECONDS
        waiting = dict.fromkeys(task.cases)
        while waiting and (time.monotonic() < deadline or not result.events):
            for trial in self._suite.run(list(waiting), task.pair, task.seconds):
                result.events.append(events.CaseTried(task_id, trial))
                waiting.pop(trial.input, None)
                if standing_of(trial) == "unconfirmed":
                    deadline = 0
        for test, is_near in self._suite.recorded() if task.records else ():
            self._recorded[is_near] += 1
            if self._recorded[is_near] <= _MAX_RECORDED[is_near]:
                result.add(test, self._usual, "repository", task_id, RECORDED)
            # The project's tests may make their inputs as they run.
            for name, content in () if test.has_server else test.files.items():
                if content not in self._samples and len(self._samples) <= _MAX_SAMPLES:
                    self._samples.add(content)
                    result.add_sample(content, "repository", f"{RECORDED}: {name}", task_id)
