"""The Mutator: keeps one AFL++ running, and hands over its finds after each slice."""

import contextlib
import re
from typing import NamedTuple

from linehound import events
from linehound.actors.jobs import FuzzJob, LastHarvestJob, MutatorJob
from linehound.actors.messages import Brief, Result
from linehound.actors.shared.program import Fetch, ProgramActor
from linehound.corpus import CRASH_LABEL, DIFFERING_LABEL
from linehound.errors import ToolError, UsageError
from linehound.runtime.build.built import Build
from linehound.runtime.fuzz.fuzzer import MAX_CARRIED, Fuzzer, Harvest
from linehound.runtime.fuzz.parts import up_to_reader, with_part
from linehound.targets import other_side
from linehound.tests import Test

# One harvest holds only so many finds, and a fuzzer that runs on may never cease to crash.
_LAST_HARVESTS = 5
_CARRIED_KINDS = 6
# The names of files and the numbers in AFL++'s words, which differ from round to round.
_PARTICULARS = re.compile(r"(?<!\w)'[^']*'|\d+")


class _Round(NamedTuple):
    job: FuzzJob
    fuzzer: Fuzzer


class _Carried(NamedTuple):
    """What the earlier rounds of one kind have found, and the differences that they reported."""

    finds: tuple[bytes, ...] = ()
    ways: bytes = b""


class Mutator(ProgramActor[MutatorJob]):
    def __init__(self, brief: Brief, fetch: Fetch) -> None:
        super().__init__(brief, fetch)
        self._round: _Round | None = None
        # The programs whose seeds AFL++ has refused, though they ran well for the Executor.
        self._needs_caution: set[str] = set()
        self._carried: dict[str, _Carried] = {}

    def perform(self, job: MutatorJob, result: Result) -> None:
        match job:
            case FuzzJob():
                self._fuzz(job, result)
            case LastHarvestJob():
                result.events.append(
                    _fuzzed(job.lane, self._end_round(job.task_id, result, CRASH_LABEL))
                )

    def close(self) -> None:
        if self._round:
            self._round.fuzzer.close()
            self._round = None

    def _fuzz(self, job: FuzzJob, result: Result) -> None:
        task, now, earlier = job.task, self._round, list[Harvest]()
        if now and (now.job.task.lane, now.job.task.round) == (task.lane, task.round):
            now.fuzzer.feed(job.seeds)
        else:
            # No later round would report those differences again.
            earlier = self._end_round(job.task_id, result, CRASH_LABEL, DIFFERING_LABEL)
            # A build that cannot be had is a fault of the whole search, unlike what follows.
            self.runnable(task.side, up_to_reader(job.test, job.file))
            try:
                now = self._round = self._start(job)
            except ToolError as error:
                _tell_of(str(error), result)
                result.events.append(_fuzzed(task.lane, earlier, str(error)))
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
        result.events.append(
            _fuzzed(task.lane, [*earlier, harvest], harvest.problem, harvest.discoveries)
        )

    def _end_round(self, task_id: int, result: Result, *kept: str) -> list[Harvest]:
        """AFL++ has run on since the last slice. Its finds with such labels are `kept`."""
        if not (ending := self._round):
            return []
        harvests = []
        for _ in range(_LAST_HARVESTS):
            harvests.append(harvest := ending.fuzzer.harvest(0))
            for label, content in harvest.finds.items():
                if label.startswith(kept):
                    self._hand_over(ending, content, task_id, label, result)
            if not any(label.startswith(CRASH_LABEL) for label in harvest.finds):
                break
        _tell_of(harvest.problem, result)
        kind = _kind_of(ending.job)
        found = dict.fromkeys([*self._carried.pop(kind, _Carried()).finds, *ending.fuzzer.pool()])
        self._carried[kind] = _Carried(tuple(found)[-MAX_CARRIED:], ending.fuzzer.ways())
        if len(self._carried) > _CARRIED_KINDS:
            del self._carried[next(iter(self._carried))]
        self.close()
        return harvests

    def _start(self, job: FuzzJob) -> _Round:
        build, test = self.runnable(job.task.side, up_to_reader(job.test, job.file))
        is_cautious = job.test.command.program in self._needs_caution
        carried = self._carried.get(_kind_of(job), _Carried())
        fuzzer = Fuzzer(
            job.task,
            test,
            job.file,
            job.seeds,
            build,
            self.subject,
            self.settings,
            is_cautious,
            self._on_other_side(job),
            carried.ways,
            job.judged,
        )
        fuzzer.feed(carried.finds)
        return _Round(job, fuzzer)

    def _on_other_side(self, job: FuzzJob) -> tuple[Build, Test] | None:
        """Stock AFL++ compares nothing, and the other side may lack the program or its calls."""
        side = other_side(job.task.side)
        if job.task.tokens and self.settings.uses("differences") and side in self.builds:
            with contextlib.suppress(UsageError):
                build, test = self.runnable(side, up_to_reader(job.test, job.file))
                *_, fuzzed = map(build.find_program, test.programs)
                if fuzzed in build.programs:
                    return build, test
        return None

    def _hand_over(
        self, source: _Round, content: bytes, task_id: int, label: str, result: Result
    ) -> None:
        if test := with_part(source.job.test, source.job.file, content):
            result.add(test, self.usual, "fuzzer", task_id, label)


def _kind_of(job: FuzzJob) -> str:
    """The kind is the same for all rounds that mutate the same part of one test."""
    rest = with_part(job.test, job.file, b"") or job.test
    return f"{job.file} {rest.identity(None)}"


def _fuzzed(
    lane: int, harvests: list[Harvest], problem: str | None = None, discoveries: int = 0
) -> events.Fuzzed:
    executions = sum(harvest.executions for harvest in harvests)
    compared = sum(harvest.compared for harvest in harvests)
    return events.Fuzzed(lane, executions, problem, discoveries, compared)


def _tell_of(problem: str | None, result: Result) -> None:
    """Reports show equal notices once."""
    if problem:
        text = f"A round of fuzzing ended early. {_PARTICULARS.sub('...', problem)}"
        result.events.append(events.Notice(text=text))
