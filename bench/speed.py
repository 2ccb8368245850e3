"""linehound's overheads as ratios, each measured side by side with what it is compared to.

    python bench/speed.py SUITE_FOLDER [--subject NAME]... [--row NAME]...

SUITE_FOLDER is what `python bench/debian.py` made. Nothing else may run on the machine: CPU time
is that of the whole machine, since sandboxed processes are no children of ours.

Each line gives linehound's figure, its baseline, their ratio, and the target for that.
"""

import argparse
import compileall
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import library_speed
from library_speed import CORES, FUZZ_SECONDS
from speed_subjects import Subject, cost, plain_build, run_plainly, subject_named

import linehound
from linehound.actors import cluster
from linehound.events import TrialFinished
from linehound.runtime.build import build_systems
from linehound.settings import Settings
from linehound.storage.stored import StoredRun
from linehound.tests import Command
from linehound.workflows.prepare import Preparer

INPUTS, BUDGET_SECONDS, STARTS = 1500, 30, 3
# The policy of `check` as a search. With an address, Ray's actors judge even the first inputs.
JUDGE_ONLY = ("--policy", "linehound.policies.check:Check", "--address", "local")
# By how a row's label begins: whether the ratio is to be at most or at least this.
TARGETS = {
    "cold cache": ("<=", 1.5),
    "next commit": ("<=", 0.3),
    "warm cache": ("<=", 0.5),
    "wall clock": ("<=", 1.1),
    "judged in check": ("<=", 1.0),
    "judged in a search": ("<=", 0.5),
    "two Executors": (">=", 1.7),
    "whole system / afl-fuzz": (">=", 0.95),
    "check of edited": ("<=", 3.0),
    "a program on both sides": ("<=", 1.3),
    "harness": (">=", 0.9),
}
BARE_RAY = """
import ray
from linehound.actors.cluster import private_home, environment
with private_home() as home, environment({"HOME": str(home)}):
    ray.init("local", include_dashboard=False, _temp_dir=str(home), logging_level="error")
    actor = ray.remote(type("Actor", (), {"ping": lambda self: None})).remote()
    ray.get(actor.ping.remote())
    print(flush=True)
    ray.shutdown()
"""


def builds(subject: Subject) -> Iterator[tuple[str, float, float]]:
    plain = plain_build(subject)
    cold = subject.until_first_trial(subject.commit)
    yield "cold cache to first trial / one plain build (s)", cold, plain
    yield "next commit / cold (s)", subject.until_first_trial("next"), cold


def uncommitted(subject: Subject) -> Iterator[tuple[str, float, float]]:
    """One line is added to a source, in the working tree and in the tree of `plain_build`."""
    git = ["git", "-C", str(subject.repo)]
    subprocess.run([*git, "checkout", "-q", "--detach", subject.commit], check=True)
    inputs, plain = subject.inputs(1), subject.work / "plain"
    recipe = build_systems.detect(os.listdir(subject.repo), subject.build)[0]
    numbers = itertools.count()

    def edit(tree: Path, file: str) -> None:
        with (tree / file).open("a") as source:
            source.write(f"int edited_{next(numbers)}(void) {{ return 1; }}\n")

    def check() -> None:
        subject.linehound("check", "--uncommitted", subject.commit, inputs)

    def make() -> None:
        run_plainly(subject, recipe.compile)

    edit(subject.repo, subject.sources[0])
    check()
    for file in subject.sources:
        subprocess.run([*git, "checkout", "-q", "."], check=True)
        edit(subject.repo, file)
        edit(plain, file)
        label = f"check of edited {Path(file).name} / incremental make (s)"
        yield label, cost(check, time.monotonic), cost(make, time.monotonic)
    subprocess.run([*git, "checkout", "-qf", "next"], check=True)


def start_up(subject: Subject) -> Iterator[tuple[str, float, float]]:
    def bare() -> float:
        started = time.monotonic()
        environment = os.environ | cluster.QUIET | cluster.LOOPBACK_ONLY
        command = [sys.executable, "-c", BARE_RAY]
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as ray:
            assert ray.stdout and ray.stdout.readline()
            return time.monotonic() - started

    pairs = [(subject.until_first_trial(subject.commit), bare()) for _ in range(STARTS)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    yield "warm cache to first trial / bare Ray (s)", ours, theirs


def budget(subject: Subject) -> Iterator[tuple[str, float, float]]:
    """From the log's first file, which follows the builds, to the end of the process."""
    options = ("--keep-going", "--budget", str(BUDGET_SECONDS))
    process, out = subject.start("commit", subject.commit, *options)
    process.wait()
    wall = time.time() - min(part.stat().st_mtime for part in out.glob("log/*.parquet"))
    assert StoredRun(out).state.seconds >= BUDGET_SECONDS, "the search has ended early"
    yield "wall clock after the builds / budget (s)", wall, BUDGET_SECONDS


def judging(subject: Subject) -> Iterator[tuple[str, float, float]]:
    """What each further input costs: a run with many, less a run with few."""
    command = Command.for_inputs(subject.run)
    program = next(
        path
        for path in (subject.work / "plain").rglob(command.program)
        if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"
    )
    few, many = subject.inputs(INPUTS // 10), subject.inputs(INPUTS + INPUTS // 10)

    def bare() -> None:
        silent = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
        for file in few.iterdir():
            argv = [str(program), *command.with_input_at(str(file)).arguments]
            os.waitpid(
                os.posix_spawn(
                    program, argv, {"ASAN_OPTIONS": "detect_leaks=0"}, file_actions=silent
                ),
                0,
            )

    def check(inputs: Path) -> StoredRun:
        return subject.linehound("check", subject.commit, inputs)

    def search(inputs: Path, workers: int = CORES) -> StoredRun:
        options = (*JUDGE_ONLY, "--seeds", inputs, "--workers", str(workers))
        return subject.linehound("commit", subject.commit, *options)

    def seconds_each(run: StoredRun) -> float:
        """In the second half of the run, when every Executor is up."""
        times = [r.seconds for r in run.records() if isinstance(r.event, TrialFinished)]
        middle = times[len(times) // 2]
        return (times[-1] - middle) / sum(moment > middle for moment in times)

    two_starts = 2000 * cost(bare) / (INPUTS // 10)
    extra = cost(lambda: check(many)) - cost(lambda: check(few))
    yield "judged in check / two bare starts (CPU ms)", 1000 * extra / INPUTS, two_starts
    runs = []
    extra = cost(lambda: runs.append(search(many, 2))) - cost(lambda: search(few, 2))
    yield "judged in a search / two bare starts (CPU ms)", 1000 * extra / INPUTS, two_starts
    one = search(subject.inputs(INPUTS // 2), 1)
    yield "two Executors / one (inputs a second)", 1 / seconds_each(runs[0]), 1 / seconds_each(one)


def fuzzing(subject: Subject) -> Iterator[tuple[str, float, float]]:
    seeds = subject.inputs(1)
    options = ("--policy", "afl", "--keep-going", "--seeds", seeds, "--budget", str(FUZZ_SECONDS))
    run = subject.linehound("commit", subject.commit, *options)
    settings = Settings(repo=str(subject.repo), run=subject.run, build=subject.build)
    build = Preparer(settings, print, False).commit(subject.commit).builds["after"]
    command = Command.for_inputs(subject.run)
    argv = [str(build.tree / build.find_program(command.program)), *command.arguments]
    alone = library_speed.rate_alone(argv, seeds, subject.work)
    yield "whole system / afl-fuzz alone (executions a second)", library_speed.rate_of(run), alone


ROWS = {
    "builds": builds,
    "start-up": start_up,
    "budget": budget,
    "judging": judging,
    "fuzzing": fuzzing,
    "uncommitted": uncommitted,
}


def rows_of(
    name: str, arguments: argparse.Namespace, work: Path
) -> Iterator[tuple[str, float, float]]:
    if name in library_speed.LIBRARIES:
        yield from library_speed.rows(name, arguments.suite, work)
        return
    subject = subject_named(name, arguments.suite, work)
    for row in dict.fromkeys(["builds", *(arguments.row or ROWS)]):
        yield from ROWS[row](subject)


def against_target(label: str, ratio: float) -> str:
    relation, target = next(goal for start, goal in TARGETS.items() if label.startswith(start))
    is_met = ratio <= target if relation == "<=" else ratio >= target
    return f"{relation} {target:<4} {'met' if is_met else 'MISSED'}"


def main() -> None:
    subjects = ["tiny", "lua", "libxml2", "ninja", *library_speed.LIBRARIES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--subject", action="append", choices=subjects)
    parser.add_argument("--row", action="append", choices=ROWS, help="besides builds")
    arguments = parser.parse_args()
    # As pip does. Under PYTHONDONTWRITEBYTECODE, each process would compile a checkout anew.
    compileall.compile_dir(Path(linehound.__file__).parent, quiet=1)
    for name in arguments.subject or subjects:
        work = Path(tempfile.mkdtemp(prefix="linehound-speed-"))
        os.environ["LINEHOUND_CACHE"] = str(work / "cache")
        try:
            for label, ours, theirs in rows_of(name, arguments, work):
                figures = f"{ours:8.2f} {theirs:8.2f} {ours / theirs:6.2f}"
                target = against_target(label, ours / theirs)
                print(f"{name:8} {label:54} {figures}  {target}", flush=True)
        finally:
            shutil.rmtree(work)


if __name__ == "__main__":
    main()
