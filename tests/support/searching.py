"""Runs linehound's commands on one small project: with Ray, or with workers in this process."""

import asyncio
import functools
import json
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO

import pytest
from model_server import MODEL
from projects import MAKEFILE, commit, make_repo, program

from linehound import cli
from linehound.actors.control.pool import Pool
from linehound.actors.controller import Controller
from linehound.actors.debugger import Debugger
from linehound.actors.executor import Executor
from linehound.actors.generator import Generator
from linehound.actors.guard_judge import GuardJudge
from linehound.actors.local import ThreadWorker
from linehound.actors.mutator import Mutator
from linehound.actors.shared.model import ModelHost
from linehound.actors.staffing import staff_for
from linehound.policies.base import is_idle
from linehound.policies.cleverest import Cleverest
from linehound.storage.stored import StoredRun
from linehound.tasks import Stop
from linehound.workflows import conductor

_SECRET = (
    "int magic = (unsigned char)text[1];",
    "if (size == 2 && magic == 255)",
    'puts("secret");',
)


def _source(copied, word):
    return program(
        *_SECRET,
        "if (text[0] == 'k') {",
        "char *key = malloc(8);",
        f"memcpy(key, text, {copied});",
        f"""puts(text[1] == 'd' ? "{word}" : "a key was read");""",
        "free(key);",
        "}",
    )


BEFORE, AFTER = _source("size < 8 ? size : 8", "old"), _source("size", "new")
MESSAGE = "Copy a key whole when the line starts with k"
MISS, NEAR, DIFFERENT, BUG = "nothing\n", "key\n", "kd\n", "key that is too long\n"


def keys_repo(folder):
    """Its last commit overflows on BUG, and prints something else for DIFFERENT."""
    make_repo(folder, {"Makefile": MAKEFILE, "main.c": BEFORE})
    commit(folder, {"main.c": AFTER}, MESSAGE)
    return folder


def block(text, tag="input"):
    return f"```{tag}\n{text}```\n"


def served_by(server, name=MODEL):
    return ["--model", name, "--api-base", server.url]


def seeds_in(folder, *texts):
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / str(number)).write_text(text)
    return ["--seeds", folder]


def folder_of(folder, command, files=()):
    """A folder for --test."""
    folder.mkdir(exist_ok=True)
    for name, content in {"command": command, **dict(files)}.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def logged(folder, kind):
    return [r.event for r in StoredRun(folder).records() if isinstance(r.event, kind)]


class OneCall(Cleverest):
    """A small model's replies are often unusable, and each further try takes a while."""

    def iterate(self, state):
        if state.attempts and is_idle(state):
            return Stop("one call is made")
        return super().iterate(state)


@dataclass
class Ending:
    status: int
    stdout: str
    stderr: str

    def __getitem__(self, key):
        return json.loads(self.stdout)[key]


class _Model(ModelHost):
    async def is_alive(self):
        return True

    def forget(self, search):
        pass


class InProcess:
    """A `Cluster` with the real Controller and the real workers, but without Ray's start."""

    def __init__(self, settings):
        self.workers = settings.workers or 2
        self._staff = staff_for(settings, self.workers, gpus=0)
        self._loop, self._threads, self._running = asyncio.Runner(), [], {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loop.close()
        for worker in self._threads:
            worker.thread.shutdown()

    def is_up(self):
        """So every search begins in the driver, and is handed over once it needs more."""
        return False

    def join(self):
        pass

    def open(self, ways):
        async def hire(role, is_only):
            kind = {"executor": Executor, "mutator": Mutator, "debugger": Debugger}.get(role)
            if not kind:
                return _Model(Generator, GuardJudge)
            self._threads.append(ThreadWorker(kind))
            return self._threads[-1]

        pools = {}
        for group in self._staff:
            start = functools.partial(hire, group.roles[0])
            pools |= dict.fromkeys(group.roles, Pool(start, group.size, group.jobs_each))
        self._controller = Controller(pools, ways)
        self.divide = self._controller.divide

    def start(self, launch):
        self._running[self._loop.get_loop().create_task(self._controller.run(launch))] = launch

    def poll(self, seconds):
        first = asyncio.wait(self._running, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        done, _ = self._loop.run(first)
        ended = {self._running.pop(task).folder: task.result() for task in done}
        return ended, self._controller.statuses()


def linehound(*arguments):
    """The command, with --json, in this process."""
    stdout, stderr = StringIO(), StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(stdout), redirect_stderr(stderr):
        patch.setattr(conductor, "Cluster", InProcess)
        patch.setattr(signal, "signal", lambda *_: None)
        patch.setattr(sys, "argv", ["linehound", *map(str, arguments), "--json"])
        with pytest.raises(SystemExit) as ended:
            cli.main()
    assert "Traceback" not in stderr.getvalue(), stderr.getvalue()
    return Ending(ended.value.code, stdout.getvalue(), stderr.getvalue())


def _limits(minimise_for, workers):
    """Time limits that no load on the machine turns into a result."""
    return ["--timeout", "30", "--minimise-for", str(minimise_for), "--workers", str(workers)]


def in_repo(repo, out, minimise_for=0):
    return ["--repo", repo, "--out", out, *_limits(minimise_for, workers=1)]


def on(repo, out):
    return ["--repo", repo, "--run", "prog @@", "--out", out, *_limits(0, workers=2)]
