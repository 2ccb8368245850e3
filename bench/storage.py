"""Measures the peak memory of summarising a long stored run, by SQL and by the reports.

The trials are synthetic: no program runs. Usage: python bench/storage.py [--trials N]

With --store URI it instead compares the Controller's rate of events with its log there to that
with a local log, under the simulated workers of controller.py. The logs stay in the store.
"""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import controller

from linehound import __version__, events, tasks
from linehound.settings import Settings
from linehound.storage.folder import Folder
from linehound.storage.log import LogWriter, check_parts
from linehound.storage.outbox import delivered
from linehound.targets import Line, Subject, Target, Version
from linehound.verdicts import Execution, Output, compare

BATCH, EVENTS_PER_PART = 50, 2000
CHANGED = tuple(Line("parser.c", number) for number in range(100, 114))
FUNCTION = tuple(Line("parser.c", number) for number in range(80, 100))

QUERY = "from linehound.storage.sql import query; query(folder, {!r})"
MEASUREMENTS = {
    "SQL: trials by outcome": QUERY.format(
        "SELECT outcome, count(*), avg(after_seconds), max(lines_reached) FROM trials GROUP BY 1"
    ),
    "SQL: runs and findings": QUERY.format("FROM runs LEFT JOIN findings USING (run)"),
    "StoredRun.summary": "StoredRun(folder).summary",
    "write_reports": "from linehound.report import write_reports; write_reports(StoredRun(folder))",
}
PRELUDE = (
    "import sys; from linehound.storage.folder import Folder; "
    "from linehound.storage.stored import StoredRun; folder = Folder(sys.argv[1]); "
)


def synthetic_events(trials: int) -> Iterator[tuple[events.Event, bytes | None]]:
    """A fuzzing run: each trial has its own 64-byte input, and one in ten reaches the change."""
    chance = random.Random(0)
    version = Version("0" * 40, "synthetic", targets=tuple(Target(at, (at,)) for at in CHANGED))
    subject = Subject(
        kind="commit", project="synthetic", name="HEAD", sides={"before": version, "after": version}
    )
    yield (
        events.RunStarted(
            "synthetic", "2000-01-01T00:00:00+00:00", __version__, Settings(), subject
        ),
        None,
    )
    for task_id, first in enumerate(range(0, trials, BATCH), 1):
        batch = [chance.randbytes(64) for _ in range(min(BATCH, trials - first))]
        ids = tuple(map(events.content_id, batch))
        for input_id, content in zip(ids, batch, strict=True):
            yield events.InputAdded(input_id, "fuzzer", len(content)), content
        yield events.Decided(tasks.Dispatch(tasks.Execute(ids), "synthetic"), task_id=task_id), None
        for input_id in ids:
            reached = CHANGED[: chance.randint(1, 5)] if chance.random() < 0.1 else ()
            execution = Execution(
                "exit",
                0,
                seconds=chance.random() / 100,
                stdout=Output(input_id, len(input_id), input_id),
                reached=reached,
                nearby=FUNCTION[: chance.randint(0, len(FUNCTION))],
            )
            yield (
                events.TrialFinished(
                    compare(input_id, {"before": execution, "after": execution}, "find")
                ),
                None,
            )
        yield events.TaskFinished(task_id), None
    yield events.RunFinished("none", None), None


def write_log(folder: Folder, trials: int) -> None:
    log = LogWriter(folder, "synthetic")
    for seq, (event, content) in enumerate(synthetic_events(trials)):
        input_id = event.id if isinstance(event, events.InputAdded) else None
        log.append(events.Record(seq, seq / 1000, event), input_id, content)
        if (seq + 1) % EVENTS_PER_PART == 0:
            log.flush()
    log.flush()


def measure(code: str, folder: str) -> tuple[float, float]:
    """Peak resident megabytes and CPU seconds of a fresh interpreter, imports included."""
    with subprocess.Popen([sys.executable, "-c", PRELUDE + code, folder]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {code}")
    return usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime


def controller_rate(folder: Folder) -> tuple[float, float]:
    """Events for each second, and for each second of CPU, after the first window."""
    options = controller.parser_of_options().parse_args(["--events", "80000"])
    marks = asyncio.run(controller.measure(options, folder)).marks
    count, _, wall, cpu = (last - first for first, last in zip(marks[1], marks[-1], strict=True))
    return count / wall, count / cpu


def compare_rates(store: Folder, repeats: int) -> None:
    ratios, folders = [], [store / uuid.uuid4().hex for _ in range(repeats)]
    for folder in folders:
        with tempfile.TemporaryDirectory() as local:
            here, there = controller_rate(Folder(local)), controller_rate(folder)
        ratios.append([far / near for far, near in zip(there, here, strict=True)])
        print(f"SIMULATED workers: {here[0]:,.0f} events/s locally, {there[0]:,.0f} with the store")
    by_time, by_cpu = map(statistics.median, zip(*ratios, strict=True))
    print(f"Median ratio: {by_time:.2f} for each second, {by_cpu:.2f} for each second of CPU")
    for folder in folders:
        check_parts(delivered(folder / "0"))
    print("Every log in the store is without gaps.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1_000_000)
    parser.add_argument("--store", type=Folder, metavar="URI")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if options.store:
        compare_rates(options.store, options.repeats)
        return
    trials = options.trials
    with tempfile.TemporaryDirectory() as folder:
        write_log(Folder(folder), trials)
        sizes = [part.stat().st_size for part in Path(folder).rglob("*.parquet")]
        print(f"{trials:,} synthetic trials in {len(sizes):,} parts, {sum(sizes) / 1e6:,.0f} MB")
        for name, code in MEASUREMENTS.items():
            megabytes, seconds = measure(code, folder)
            print(f"{name:<24}{megabytes:>7,.0f} MB peak{seconds:>7.1f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
