"""The Mutator: keeps one AFL++ running, and hands over its finds after each slice."""

import re
from typing import NamedTuple

from linehound import events
from linehound.actors.jobs import FuzzJob, LastHarvestJob, MutatorJob
from linehound.actors.messages import Brief, Result
from linehound.actors.shared.program import Fetch, ProgramActor
from linehound.corpus import CRASH_LABEL
from linehound.errors import ToolError
from linehound.runtime.fuzz.fuzzer import MAX_CARRIED, Fuzzer
from linehound.runtime.fuzz.parts import up_to_reader, with_part

# One harvest holds only so many finds, and a fuzzer that runs on may never cease to crash.
_LAST_HARVESTS = 5
_CARRIED_KINDS = 6
# The names of files and the numbers in AFL++'s words, which differ from round to round.
_PARTICULARS = re.compile(r"(?<!\w)'[^']*'|\d+")


class _Round(NamedTuple):
    job: FuzzJob
    fuzzer: Fuzzer

    @property
    def kind(self) -> str:
        """The kind is the same for all rounds that mutate the same part of one test."""
        rest = with_part(self.job.test, self.job.file, b"") or self.job.test
        return f"{self.job.file} {rest.identity(None)}"


class Mutator(ProgramActor[MutatorJob]):
    def __init__(self, brief: Brief, fetch: Fetch) -> None:
        super().__init__(brief, fetch)
        self._round: _Round | None = None
        # The programs whose seeds AFL++ has refused, though they ran well for the Executor.
        self._needs_caution: set[str] = set()
        # By kind of round, an ordered set of what the earlier ones have found.
        self._carried: dict[str, dict[bytes, None]] = {}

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
        if now and (now.job.task.lane, now.job.task.round) == (task.lane, task.round):
            now.fuzzer.feed(job.seeds)
        else:
            executions = self._end_round(job.task_id, result)
            # A build that cannot be had is a fault of the whole search, unlike what follows.
            self.runnable(task.side, up_to_reader(job.test, job.file))
            try:
                now = self._round = self._start(job)
            except ToolError as error:
                _tell_of(str(error), result)
                result.events.append(events.Fuzzed(task.lane, executions, str(error)))
                return
        harvest = now.fuzzer.harvest(task.seconds)
        if (
            harvest.refuses_seeds
            and (program := now.job.test.command.program) not in self._needs_caution
        ):
            self.close()
            self._needs_caution.add(program)
            now = self._round = self._start(now.job)
            harvest = now.fuzzer.harvest(task.seconds)
        for label, content in harvest.finds.items():
            self._hand_over(now, content, job.task_id, label, result)
        _tell_of(harvest.problem, result)
        executions += harvest.executions
        result.events.append(
            events.Fuzzed(task.lane, executions, harvest.problem, harvest.discoveries)
        )

    def _end_round(self, task_id: int, result: Result) -> int:
        """AFL++ has run on since the last slice. Keeps its crashes, and returns its executions."""
        if not (ending := self._round):
            return 0
        executions = 0
        for _ in range(_LAST_HARVESTS):
            harvest = ending.fuzzer.harvest(0)
            executions += harvest.executions
            crashes = [label for label in harvest.finds if label.startswith(CRASH_LABEL)]
            for label in crashes:
                self._hand_over(ending, harvest.finds[label], task_id, label, result)
            if not crashes:
                break
        _tell_of(harvest.problem, result)
        found = [*self._carried.pop(ending.kind, ()), *ending.fuzzer.pool()]
        self._carried[ending.kind] = dict.fromkeys(found[-MAX_CARRIED:])
        if len(self._carried) > _CARRIED_KINDS:
            del self._carried[next(iter(self._carried))]
        self.close()
        return executions

    def _start(self, job: FuzzJob) -> _Round:
        build, test = self.runnable(job.task.side, up_to_reader(job.test, job.file))
        is_cautious = job.test.command.program in self._needs_caution
        fuzzer = Fuzzer(
            job.task, test, job.file, job.seeds, build, self.subject, self.settings, is_cautious
        )
        begun = _Round(job, fuzzer)
        fuzzer.feed(self._carried.get(begun.kind, ()))
        return begun

    def _hand_over(
        self, source: _Round, content: bytes, task_id: int, label: str, result: Result
    ) -> None:
        if test := with_part(source.job.test, source.job.file, content):
            result.add(test, self.usual, "fuzzer", task_id, label)


def _tell_of(problem: str | None, result: Result) -> None:
    """Reports show equal notices once."""
    if problem:
        text = f"A round of fuzzing ended early. {_PARTICULARS.sub('...', problem)}"
        result.events.append(events.Notice(text=text))
