"""How many workers one Controller keeps busy, and what an event costs it. SIMULATED WORKERS.

The Controller, its searches, the policy, the pools and the Parquet log are the real ones. A worker
only sleeps and answers with made-up trials, through the real message encoding but without Ray.
"""

import argparse
import asyncio
import itertools
import random
import tempfile
import time

import msgspec

from linehound import events
from linehound.actors.control.pool import Pool
from linehound.actors.controller import Controller
from linehound.actors.jobs import ExecuteJob, FuzzJob, Job, ReadyJob
from linehound.actors.messages import Launch, Result
from linehound.settings import Settings
from linehound.storage.folder import Folder
from linehound.targets import Line, Subject, Target, Version
from linehound.tasks import Role
from linehound.tests import Command, Test
from linehound.verdicts import Execution, Output, Trial

WINDOW = 10_000
_LINES = tuple(Line("main.c", number) for number in range(1, 21))
_RUN = Execution("exit", 0, stdout=Output("some output\n" * 8, 96, "0" * 16), nearby=_LINES)


class Meter:
    """Counts events and busy time, and notes both clocks at the end of each window of events."""

    def __init__(self) -> None:
        self.events, self.busy, self.marks = 0, 0.0, [(0, 0.0, time.monotonic(), 0.0)]

    def count(self, result: Result) -> None:
        # The task's dispatch and its end are events too.
        self.events += len(result.events) + 2
        self.busy += result.seconds
        if self.events >= len(self.marks) * WINDOW:
            self.marks.append((self.events, self.busy, time.monotonic(), time.process_time()))


class SimulatedWorker:
    """A fuzzer's slice yields `finds` inputs, and a batch of trials takes as long as a slice.

    Lengths vary by half either way around their mean, so that the workers fall out of step.
    """

    def __init__(self, meter: Meter, chance: random.Random, seconds: float, finds: int) -> None:
        self._meter, self._chance, self._seconds, self._finds = meter, chance, seconds, finds

    async def perform(self, job: Job) -> Result:
        msgspec.msgpack.encode(job)
        length = self._seconds * self._chance.uniform(0.5, 1.5)
        result = Result(seconds=0.0 if isinstance(job, ReadyJob) else length)
        await asyncio.sleep(result.seconds)
        if isinstance(job, ExecuteJob):
            for input_id in job.tests:
                trial = Trial(input=input_id, outcome="none", sides={"before": _RUN, "after": _RUN})
                result.events.append(events.TrialFinished(trial=trial))
        elif isinstance(job, FuzzJob):
            for number in range(self._finds):
                content = f"{job.search} {job.task_id} {number} ".encode() * 4
                found = job.test.with_files({job.file: content})
                result.add(found, found.command, "fuzzer", job.task_id)
            result.events.append(events.Fuzzed(lane=job.task.lane, executions=300))
        self._meter.count(result)
        return msgspec.msgpack.decode(msgspec.msgpack.encode(result), type=Result)

    async def is_alive(self) -> bool:
        return True

    def forget(self, search: str) -> None:
        pass


def launch(folder: str, policy: str) -> Launch:
    target = Line("main.c", 30)
    version = Version("revision", "build", ("prog",), (Target(target, (target,)),))
    subject = Subject(
        kind="commit", project="simulated", name="HEAD", sides={"before": version, "after": version}
    )
    settings = Settings(run="prog @@", policy=policy, budget=3600)
    started = events.RunStarted(
        name="simulated", started_at="", version="", settings=settings, subject=subject
    )
    test = Test.of_input(Command.for_inputs("prog @@"), b"seed")
    seed = events.InputAdded.of(test, test.command, "given")
    return Launch(folder=folder, started=started, opening=(seed,), tests={seed.id: test})


async def measure(options: argparse.Namespace, folder: Folder) -> Meter:
    meter, chance = Meter(), random.Random(0)

    async def start(is_only: bool) -> SimulatedWorker:
        return SimulatedWorker(meter, chance, options.task_seconds, options.finds)

    roles: tuple[Role, ...] = ("executor", "mutator")
    controller = Controller(
        {role: Pool(start, options.workers // 2) for role in roles}, options.searches
    )
    runs = [
        asyncio.create_task(controller.run(launch(folder.locate(str(number)), options.policy)))
        for number in range(options.searches)
    ]
    while meter.events < options.events and not any(run.done() for run in runs):
        await asyncio.sleep(0.1)
    await controller.interrupt()
    await asyncio.gather(*runs, return_exceptions=True)
    if meter.events < options.events:
        raise SystemExit(f"A search ended after {meter.events} events: {runs}")
    return meter


def parser_of_options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=256, help="half execute and half fuzz")
    parser.add_argument("--task-seconds", type=float, default=2.0)
    # With less than a full batch, Executors idle for want of inputs, whatever the Controller does.
    parser.add_argument("--finds", type=int, default=64, help="new inputs from a fuzzer's slice")
    parser.add_argument("--searches", type=int, default=1)
    parser.add_argument("--policy", default="hound")
    parser.add_argument("--events", type=int, default=150_000)
    return parser


def main() -> None:
    options = parser_of_options().parse_args()
    with tempfile.TemporaryDirectory() as folder:
        meter = asyncio.run(measure(options, Folder(folder)))

    print(f"SIMULATED workers: {vars(options)}")
    print(f"{'events':>17}  {'CPU per event':>13}  {'events/s':>8}")
    # The first window holds the start, when there is nothing to do yet.
    marks = meter.marks[1:]
    for (first, _, wall, cpu), (last, _, later_wall, later_cpu) in itertools.pairwise(marks):
        cost, rate = (later_cpu - cpu) / (last - first), (last - first) / (later_wall - wall)
        print(f"{first:>7} - {last:>7}  {cost * 1e6:>10.0f} us  {rate:>8.0f}")
    if len(marks) > 1:
        _, busy, wall, cpu = (last - first for first, last in zip(marks[0], marks[-1], strict=True))
        print(
            f"Workers busy: {busy / wall / options.workers:.1%}. Controller CPU: {cpu / wall:.0%}."
        )


if __name__ == "__main__":
    main()
