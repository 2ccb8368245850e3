"""The Mutator: keeps one AFL++ running, and hands over its finds after each slice."""

import re
from typing import NamedTuple

from linehound import events
from linehound.actors.jobs import FuzzJob, LastHarvestJob, MutatorJob
from linehound.actors.messages import Result
from linehound.actors.shared.program import ProgramActor
from linehound.corpus import CRASHES
from linehound.runtime.fuzz import Fuzzer
from linehound.tests import MAX_TEST_BYTES, Test

# One harvest holds only so many finds, and a fuzzer that runs on may never cease to crash.
_LAST_HARVESTS = 5
# The names of files and the numbers in AFL++'s words, which differ from round to round.
_PARTICULARS = re.compile(r"(?<!\w)'[^']*'|\d+")


class _Round(NamedTuple):
    lane: int
    number: int
    test: Test
    file: str
    fuzzer: Fuzzer


class Mutator(ProgramActor[MutatorJob]):
    _round: _Round | None = None

    def perform(self, job: MutatorJob, result: Result) -> None:
        match job:
            case FuzzJob():
                self._fuzz(job, result)
            case LastHarvestJob():
                executions = self._end_round(job.task_id, result)
                result.events.append(events.Fuzzed(lane=job.lane, executions=executions))

    def close(self) -> None:
        if self._round:
            self._round.fuzzer.close()
            self._round = None

    def _fuzz(self, job: FuzzJob, result: Result) -> None:
        task, now, executions = job.task, self._round, 0
        if now and (now.lane, now.number) == (task.lane, task.round):
            now.fuzzer.feed(job.seeds)
        else:
            executions = self._end_round(job.task_id, result)
            if self._is_script(job):
                problem = "AFL++ cannot fuzz a test whose program is a script"
                _tell_of(problem, result)
                result.events.append(events.Fuzzed(task.lane, executions, problem))
                return
            now = self._round = self._start(job)
        harvest = now.fuzzer.harvest(task.seconds)
        for label, content in harvest.finds.items():
            self._hand_over(now, content, job.task_id, label, result)
        _tell_of(harvest.problem, result)
        executions += harvest.executions
        result.events.append(
            events.Fuzzed(lane=task.lane, executions=executions, problem=harvest.problem)
        )

    def _end_round(self, task_id: int, result: Result) -> int:
        """AFL++ has run on since the last slice. Keeps its crashes, and returns its executions."""
        if not (ending := self._round):
            return 0
        executions = 0
        for _ in range(_LAST_HARVESTS):
            harvest = ending.fuzzer.harvest(0)
            executions += harvest.executions
            crashes = [label for label in harvest.finds if label.startswith(CRASHES)]
            for label in crashes:
                self._hand_over(ending, harvest.finds[label], task_id, label, result)
            if not crashes:
                break
        _tell_of(harvest.problem, result)
        self.close()
        return executions

    def _is_script(self, job: FuzzJob) -> bool:
        """Other tests may do. If `--run` names a script, nothing will, and the Fuzzer says so."""
        build, test = self.runnable(job.task.side, job.test)
        command = test.command
        return command != self.usual and build.find_program(command.program) not in build.programs

    def _start(self, job: FuzzJob) -> _Round:
        task, (build, test) = job.task, self.runnable(job.task.side, job.test)
        fuzzer = Fuzzer(task, test, job.file, job.seeds, build, self.subject, self.settings)
        return _Round(task.lane, task.round, job.test, job.file, fuzzer)

    def _hand_over(
        self, source: _Round, content: bytes, task_id: int, label: str, result: Result
    ) -> None:
        test = source.test.with_files({source.file: content})
        if test.size <= MAX_TEST_BYTES:
            result.add(test, self.usual, "fuzzer", task_id, label)


def _tell_of(problem: str | None, result: Result) -> None:
    """Reports show equal notices once."""
    if problem:
        text = f"A round of fuzzing ended early. {_PARTICULARS.sub('...', problem)}"
        result.events.append(events.Notice(text=text))
