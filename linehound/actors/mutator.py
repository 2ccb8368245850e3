"""The Mutator: keeps one AFL++ running, and hands over its finds after each slice."""

from typing import NamedTuple

from linehound import events
from linehound.actors.jobs import FuzzJob, MutatorJob
from linehound.actors.messages import Input, Result
from linehound.actors.shared.program import ProgramActor
from linehound.runtime.fuzz import Fuzzer


class _Round(NamedTuple):
    lane: int
    number: int
    command: str | None
    fuzzer: Fuzzer


class Mutator(ProgramActor[MutatorJob]):
    _round: _Round | None = None

    def perform(self, job: MutatorJob, result: Result) -> None:
        task, now = job.task, self._round
        if now and (now.lane, now.number) == (task.lane, task.round):
            now.fuzzer.feed(seed.content for seed in job.seeds)
        else:
            self.close()
            now = self._round = self._start(job)
        harvest = now.fuzzer.harvest(task.seconds)
        for label, content in harvest.finds.items():
            result.add(Input(content, now.command), "fuzzer", job.task_id, label)
        result.events.append(
            events.Fuzzed(lane=task.lane, executions=harvest.executions, problem=harvest.problem)
        )

    def close(self) -> None:
        if self._round:
            self._round.fuzzer.close()
            self._round = None

    def _start(self, job: FuzzJob) -> _Round:
        task, written = job.task, job.seeds[0].command
        seeds, build = [seed.content for seed in job.seeds], self.builds[task.side]
        fuzzer = Fuzzer(task, seeds, build, self.subject, self.command(written), self.settings)
        return _Round(task.lane, task.round, written, fuzzer)
