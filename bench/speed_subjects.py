"""The projects that speed.py and agent.py time, and their plain builds."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from builds import Package, fetch
from library_speed import CORES

from linehound.config.suite import load_suite
from linehound.events import TrialFinished
from linehound.runtime.build import build_systems
from linehound.runtime.source.git import Repository
from linehound.storage.stored import StoredRun
from linehound.workflows import demo

# The subject in C++, which is fetched into SUITE_FOLDER when it is first asked for.
NINJA = Package("ninja-build", "1.11.1-2~deb12u1", "CMake", "C++", "ninja -n -f @@", "")


@dataclass
class Subject:
    """A copy of a repository, in which the branch `next` follows `commit` and changes one file."""

    repo: Path
    commit: str
    run: str
    build: str | None
    # An input, with {} where a number makes it unlike the others.
    sample: str
    work: Path
    # Sources to edit: the one that `next` changes and, if there is one, a smaller.
    sources: tuple[str, ...]

    def options(self) -> list[str]:
        build = ["--build", self.build] if self.build else []
        return ["--repo", str(self.repo), "--run", self.run, "--minimise-for", "0", *build]

    def inputs(self, count: int) -> Path:
        folder = self.work / f"inputs-{count}"
        folder.mkdir(exist_ok=True)
        for number in range(count):
            (folder / str(number)).write_text(self.sample.format(number))
        return folder

    def start(self, *arguments: str | Path) -> tuple["subprocess.Popen[bytes]", Path]:
        out = Path(tempfile.mkdtemp(dir=self.work))
        command = [sys.executable, "-m", "linehound", *arguments, *self.options(), "--out", out]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), out

    def linehound(self, *arguments: str | Path) -> StoredRun:
        process, out = self.start(*arguments)
        process.wait()
        run = StoredRun(out)
        assert not run.summary.error, run.summary.error
        return run

    def until_first_trial(self, commit: str) -> float:
        """From the command's start until the log shows a judged input."""
        started = time.time()
        process, out = self.start("commit", commit, "--budget", "4", "--seeds", self.inputs(1))
        process.wait()
        first = next(r for r in StoredRun(out).records() if isinstance(r.event, TrialFinished))
        parts = sorted((out / "log").glob("*.parquet"))
        return max(p for p in parts if int(p.stem) <= first.seq).stat().st_mtime - started


def machine_cpu() -> float:
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def cost(work: Callable[[], object], clock: Callable[[], float] = machine_cpu) -> float:
    started = clock()
    work()
    return clock() - started


def plain_build(subject: Subject) -> float:
    """The project's own build with its own flags and AddressSanitizer, in no sandbox."""
    repository, tree = Repository(subject.repo), subject.work / "plain"
    files = repository.tree(repository.resolve(subject.commit))
    tree.mkdir()
    files.export(tree, list(files.files), time.time())
    shims = subject.work / "shims"
    shims.mkdir()
    for name, clang in {"cc": "clang", "gcc": "clang", "c++": "clang++", "g++": "clang++"}.items():
        (shims / name).write_text(f'#!/bin/sh\nexec {clang} -g -fsanitize=address "$@"\n')
        (shims / name).chmod(0o755)
    recipe = build_systems.detect(files.files, subject.build)[0]
    script = f"{recipe.configure or 'true'} && {recipe.compile}"
    return cost(lambda: run_plainly(subject, script), time.monotonic)


def run_plainly(subject: Subject, script: str) -> "subprocess.CompletedProcess[bytes]":
    tree, shims = subject.work / "plain", subject.work / "shims"
    variables = {"PATH": f"{shims}:{os.environ['PATH']}", "MAKEFLAGS": f"-j{CORES}"}
    environment = os.environ | variables | {"ASAN_OPTIONS": "detect_leaks=0"}
    return subprocess.run(script, shell=True, cwd=tree, env=environment, capture_output=True)


def subject_named(name: str, suite: Path, work: Path) -> Subject:
    if name == "tiny":
        repo, commit, build = demo.repository(), "HEAD", None
        run, file, sample = demo.RUN, "conf.c", 'key = "value {}"\n'
    elif name == "ninja":
        fetch(suite, [NINJA])
        repo, commit, build = suite / NINJA.package, "HEAD", None
        run, file, sample = NINJA.run, "src/state.cc", "build out{}: phony\n"
    else:
        case = next(c for c in load_suite(str(suite / "suite.toml"), {}) if c.name.startswith(name))
        repo, commit, build = Path(case.settings.repo), case.target, case.settings.build
        run, file, sample = {
            "lua": ("lua5.4 @@", "src/lbaselib.c", "print(1 + {})\n"),
            "libxml2": ("xmllint --nonet @@", "tree.c", "<a>{}</a>\n"),
        }[name]
    copy = work / "repo"
    git = [
        "git",
        "-C",
        str(copy),
        "-c",
        "user.name=bench",
        "-c",
        "user.email=bench@example.invalid",
    ]
    subprocess.run(["git", "clone", "-q", repo, copy], check=True)
    subprocess.run([*git, "checkout", "-qb", "next", commit], check=True)

    def add_function(called: str) -> None:
        with (copy / file).open("a") as source:
            source.write(f"int {called}(void) {{ return 1; }}\n")
        subprocess.run([*git, "commit", "-qam", "Add a function"], check=True)

    if name == "ninja":
        # It is no case of the suite, and so has no commit to review yet.
        add_function("under_review")
    commit = Repository(copy).resolve("HEAD")
    add_function("added_by_the_benchmark")
    smaller = {"lua": ["src/lzio.c"], "libxml2": ["list.c"]}.get(name, [])
    return Subject(copy, commit, run, build, sample, work, (file, *smaller))
