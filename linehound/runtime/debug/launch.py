"""Starts gdb in the sandbox, ready to run a program on one input."""

import contextlib
import os
import shlex
import signal
import socket
import time
from collections.abc import Iterator, Sequence

from linehound.errors import ToolError
from linehound.folders import temporary_folder
from linehound.runtime.build.built import SOURCE, Build
from linehound.runtime.debug.mi import Conversation
from linehound.runtime.execute.command import INPUT
from linehound.runtime.execute.runner import sanitizer_environment
from linehound.runtime.native.toolchain import require_tool
from linehound.runtime.sandbox.bubblewrap import WORK, Mount, Sandbox, raise_if_killed
from linehound.runtime.sandbox.supervisor import MEMORY_MB
from linehound.settings import Settings

# For gdb to start and read the program's symbols, which is not the program's own time.
STARTUP_SECONDS = 60

_GIVEN = "/given"
# The input is copied, because a program may write to it or beside it.
_PRELUDE = 'ulimit -c 0; mkdir input scratch && cp "$1" input && cd scratch && shift && exec "$@"'
_ENVIRONMENT = {
    # As in a trial, so that the program takes the same way. Leak detection fails under ptrace.
    **sanitizer_environment(Settings(), f"detect_leaks=0:hard_rss_limit_mb={MEMORY_MB}"),
    "__AFL_DEFER_FORKSRV": "1",
    "SHELL": "/bin/sh",
    # gdb must not load the project's build of a library that it uses itself, such as zlib.
    "LD_LIBRARY_PATH": "",
}
_SETTINGS = (
    *("set auto-load off", "set debuginfod enabled off", "set may-call-functions off"),
    *("set confirm off", "set charset ASCII", "set print frame-arguments none"),
    *("set print elements 200", "set print max-depth 3", "set max-value-size 4194304"),
    # Reading the C library's debug information, where it is installed, takes most of a run.
    "set debug-file-directory",
    *("unset environment LINES", "unset environment COLUMNS"),
    *("handle all nostop noprint pass", "handle SIGINT nostop noprint pass"),
)


@contextlib.contextmanager
def debugger(
    build: Build, argv: Sequence[str], content: bytes, suffix: str
) -> Iterator[Conversation]:
    """Raises `SandboxLost` if gdb or its sandbox is killed."""
    # A socket, unlike a pipe, cannot be opened through /proc by the program.
    ours, theirs = socket.socketpair()
    with ours, theirs, temporary_folder() as folder:
        name, given, work = f"input{suffix}", folder / "given", folder / "work"
        given.mkdir()
        (given / name).write_bytes(content)
        sandbox = build.sandbox().with_mounts(Mount(given, _GIVEN))
        if not sandbox.enabled:
            work.mkdir()
            sandbox = sandbox.with_mounts(Mount(work, WORK, writable=True))
        command = ["sh", "-c", _PRELUDE, "sh", sandbox.path(f"{_GIVEN}/{name}")]
        command += _gdb_command(sandbox, argv, sandbox.path(f"{WORK}/input/{name}"))
        gdb = Conversation(ours, time.monotonic() + STARTUP_SECONDS)
        with sandbox.with_environment(_ENVIRONMENT).running(
            command, cwd=WORK, stdin=theirs, stdout=theirs, stderr=theirs
        ) as process:
            theirs.close()
            try:
                yield gdb
            except ToolError:
                raise_if_killed(process, "gdb")
                raise
            finally:
                # gdb gives the program a process group of its own, which no namespace ends here.
                if gdb.program_id and not sandbox.enabled:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(gdb.program_id, signal.SIGKILL)


def _gdb_command(sandbox: Sandbox, argv: Sequence[str], input_path: str) -> list[str]:
    program, *arguments = argv
    redirected = arguments[-2:] == ["<", INPUT]
    if redirected:
        del arguments[-2:]
    reads_stdin = redirected or not any(INPUT in word for word in arguments)
    stdin = shlex.quote(input_path if reads_stdin else os.devnull)
    # The program's output must never reach the channel on which gdb answers.
    settings = [*_SETTINGS, f"""set exec-wrapper sh -c 'exec "$@"' sh <{stdin} >/dev/null 2>&1"""]
    if libraries := sandbox.environment.get("LD_LIBRARY_PATH"):
        settings.append(f"set environment LD_LIBRARY_PATH={libraries}")
    return [
        *(require_tool("gdb"), "--nx", "--quiet", "--interpreter=mi3"),
        *(word for setting in settings for word in ("-iex", setting)),
        *("--args", sandbox.path(f"{SOURCE}/{program}")),
        *(word.replace(INPUT, input_path) for word in arguments),
    ]
