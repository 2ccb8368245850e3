"""Runs the steps of a test that has a server. conductor.c does that inside the sandbox."""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from linehound.errors import UsageError
from linehound.runtime.execute.stage import Stage
from linehound.runtime.sandbox.bubblewrap import WORK, Mount, Sandbox
from linehound.runtime.sandbox.helpers import compiled_helpers
from linehound.runtime.sandbox.supervisor import Ended, ended_so
from linehound.runtime.sandbox.surroundings import as_tester
from linehound.runtime.sandbox.workspace import Workspace
from linehound.tests import INPUT, Command, Test

CLIENT = Path(__file__).with_name("client.c")
# This folder, inside the work folder, holds each step's script and outputs.
FOLDER = "steps"
_CONDUCTOR = "/conductor"
_STEP = re.compile(r"^step ([0-2]) (\d{1,3}) (\d+\.\d+)$", re.MULTILINE)
_SAID_CHARACTERS = 300


class NoLoopback(UsageError):
    pass


class StepEnd(NamedTuple):
    ended: Ended
    seconds: float
    # The names of its sanitizer's logs. None stands for all.
    logs: set[str] | None = None


@dataclass
class Steps:
    ends: list[StepEnd]
    # The ports and sockets on which the servers listened.
    addresses: list[str] = field(default_factory=list)
    # A sentence on why a server and its client did not get together.
    trouble: str = ""


def for_servers(sandbox: Sandbox) -> Sandbox:
    """Many servers refuse to run as root, and look up the name localhost."""
    if not sandbox.enabled:
        raise NoLoopback(
            "A test with a server needs the sandbox, which has a loopback of its own. "
            "Leave out --no-sandbox."
        )
    program = compiled_helpers(CLIENT.parent, {"conductor": ["conductor.c"]}) / "conductor"
    return as_tester(sandbox).with_mounts(Mount(program, _CONDUCTOR))


def write_steps(
    workspace: Workspace, test: Test, stage: Stage, seconds: float, options: Callable[[str], str]
) -> str:
    """Gives the script that runs them all. `options` gives the sanitizer's for a log's name."""
    workspace.make_folders(FOLDER)
    for number, step in enumerate(test.steps, 1):
        if step.is_send:
            text = _sending(step.with_input_at(f"{WORK}/{stage.place_of(INPUT)}"), seconds)
        else:
            text = stage.script(test.up_to(number), WORK, options(_log_name(number)))
        workspace.write(f"{FOLDER}/{number}.sh", os.fsencode(text))
    kinds = "".join("&" if s.is_server else "s" if s.is_send else "r" for s in test.steps)
    return shlex.join(["exec", _CONDUCTOR, "steps", f"{seconds:g}", f"{WORK}/{FOLDER}", kinds])


def longest(test: Test, seconds: float) -> float:
    """The conductor times each step, so only a fault of its own meets this limit."""
    return len(test.steps) * (5 * seconds + 1)


def _log_name(number: int) -> str:
    """A server writes its log while a later step runs, so each step has a name of its own."""
    return f"step{number}"


def read_steps(workspace: Workspace, test: Test, whole: Ended, seconds: float) -> Steps:
    """`whole` is how the conductor ended. If the supervisor has stopped it, it has told nothing."""
    told, ends = whole.stdout.decode(errors="replace"), []
    troubles, logs = [whole.stderr], workspace.names("log")
    for number, (step, found) in enumerate(zip(test.steps, _STEP.findall(told), strict=False), 1):
        out, err = (workspace.read(f"{FOLDER}/{number}.{end}") or b"" for end in ("out", "err"))
        own = {name for name in logs if name.startswith(f"{_log_name(number)}.")}
        ends.append(StepEnd(ended_so(int(found[0]), int(found[1]), out, err), float(found[2]), own))
        troubles += [err] * step.is_send
    trouble = next(filter(None, map(_last_line, troubles)), "")
    if whole.stderr and ends and (said := _last_line(ends[-1].ended.stderr)):
        trouble += f" It said: {said}"
    addresses = dict.fromkeys(re.findall(r"^listener (.+)", told, re.MULTILINE))
    return Steps(ends or [StepEnd(whole, seconds)], list(addresses), trouble)


def _sending(step: Command, seconds: float) -> str:
    variables = map("=".join, step.variables)
    words = shlex.join(["env", *variables, _CONDUCTOR, "send", f"{seconds:g}", *step.arguments])
    return f"exec {words} <{shlex.quote(step.stdin or os.devnull)}"


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2][:_SAID_CHARACTERS]
