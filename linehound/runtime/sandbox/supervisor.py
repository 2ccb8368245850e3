"""A long-lived sandbox that runs one command again and again under limits (native/serve.h)."""

import contextlib
import ctypes
import fcntl
import mmap
import os
import signal
import socket
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from linehound.folders import temporary_folder
from linehound.runtime.native import toolchain
from linehound.runtime.sandbox import deadline
from linehound.runtime.sandbox.bubblewrap import WORK, Mount, Sandbox, SandboxLost, stop
from linehound.runtime.sandbox.workspace import Workspace
from linehound.verdicts import Ending

# Linux's own values. A Python built for an old C library, as conda's is, lacks these names.
_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_F_ADD_SEALS, _F_SEAL_SHRINK, _F_SEAL_GROW = 1033, 2, 4

STACK_BYTES = 8 << 20
# For stdout, stderr and each written file. The sandbox bounds the sum of the files.
FILE_BYTES = 32 << 20
MEMORY_MB = 2048
PROCESSES = 128
# How long a program may take to load, and the supervisor to answer after a time-out.
_PATIENCE_SECONDS = 30
_ENDINGS: tuple[Ending, ...] = ("exit", "signal", "timeout", "memory-limit", "process-limit")
# The launcher moves its descriptors to fixed numbers below this, over whatever it finds there.
_ABOVE_THE_LAUNCHERS = 256
_REQUEST, _REPLY = struct.Struct("<iii"), struct.Struct("<ii")

# Given what the sandbox calls its work folder: the command and its environment.
Launch = Callable[[str], tuple[Sequence[str], Mapping[str, str]]]


class DidNotStart(SandboxLost):
    pass


@dataclass(frozen=True)
class Ended:
    ending: Ending
    status: int
    stdout: bytes
    stderr: bytes


def ended_so(code: int, status: int, stdout: bytes, stderr: bytes) -> Ended:
    """`code` is an `enum ending` of native/protocol.h."""
    if (_ENDINGS[code], status) == ("signal", signal.SIGXFSZ):
        return Ended("output-limit", 0, stdout, stderr)
    return Ended(_ENDINGS[code], status, stdout, stderr)


class Supervisor:
    """With `fork`, the command is an instrumented program, and serves the runs itself.

    With `shares_with`, it gets the file of flags that the other has, which is of the same size.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        launch: Launch,
        *,
        fork: bool = False,
        flags_size: int = mmap.PAGESIZE,
        flags_header: bytes = b"",
        shares_with: "Supervisor | None" = None,
        stack_bytes: int = STACK_BYTES,
        file_bytes: int = FILE_BYTES,
    ) -> None:
        with contextlib.ExitStack() as stack:
            sandbox = with_toolchain(sandbox)
            if not sandbox.enabled:
                folder = stack.enter_context(temporary_folder())
                sandbox = sandbox.with_mounts(Mount(folder, WORK, writable=True))
            self.work = sandbox.path(WORK)
            self._stdout, self._stderr = _memory_file(stack), _memory_file(stack)
            flags = shares_with._flags_file if shares_with else _memory_file(stack)
            self._flags_file: int = flags
            os.ftruncate(flags, flags_size)
            # Were the program to shrink the file, reading our mapping of it would kill us.
            fcntl.fcntl(flags, _F_ADD_SEALS, _F_SEAL_SHRINK | _F_SEAL_GROW)
            self.flags = mmap.mmap(flags, flags_size)
            self.flags[: len(flags_header)] = flags_header
            self._control, theirs = socket.socketpair()
            stack.enter_context(self._control)

            argv, environment = launch(self.work)
            launcher = sandbox.path(f"{toolchain.GUEST}/launcher")
            numbers = (theirs.fileno(), flags, stack_bytes, file_bytes)
            with theirs:
                process = sandbox.with_environment(environment).start(
                    [launcher, "fork" if fork else "exec", *map(str, numbers), *argv],
                    cwd=WORK,
                    as_init=True,
                    pass_fds=(theirs.fileno(), flags),
                    stdout=self._stdout,
                    stderr=self._stderr,
                )
            stack.callback(stop, process)
            self.process_id = process.pid
            self.threads, folder_descriptor = self._greeting()
            self.workspace = Workspace(folder_descriptor, sandbox.mounted_in_work())
            stack.callback(self.workspace.close)
            self._cleanup = stack.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    def begin(self, seconds: float, memory_mb: int = MEMORY_MB, processes: int = PROCESSES) -> None:
        """Start a run in the workspace's folder `scratch`, reading its file `stdin` if any."""
        deadline.check()
        for stream in (self._stdout, self._stderr):
            os.ftruncate(stream, 0)
            os.lseek(stream, 0, os.SEEK_SET)
        self._control.sendall(
            _REQUEST.pack(min(int(seconds * 1000), 2**31 - 1), memory_mb, processes)
        )

    def wait(self, seconds: float) -> Ended | None:
        """How the run ended, or None if it is still running."""
        self._control.settimeout(seconds)
        try:
            reply = self._control.recv(_REPLY.size)
        except TimeoutError:
            return None
        if len(reply) != _REPLY.size:
            raise ConnectionError("the sandbox has died")
        code, status = _REPLY.unpack(reply)
        return ended_so(code, status, _content(self._stdout), _content(self._stderr))

    def run(self, seconds: float) -> Ended:
        self.begin(limit := deadline.shortened(seconds))
        if not (ended := self.wait(seconds + _PATIENCE_SECONDS)):
            raise ConnectionError("the sandbox does not answer")
        if ended.ending == "timeout" and limit < seconds:
            list(self.workspace.drain())  # The next run must not find what this one has left.
            raise deadline.OutOfTime
        return ended

    def has_printed(self) -> bool:
        return any(os.fstat(stream).st_size for stream in (self._stdout, self._stderr))

    def _greeting(self) -> tuple[int, int]:
        self._control.settimeout(_PATIENCE_SECONDS)
        with contextlib.suppress(OSError):
            threads, descriptors, _, _ = socket.recv_fds(
                self._control, 1, 1, socket.MSG_CMSG_CLOEXEC
            )
            if descriptors:
                return threads[0], descriptors[0]
        said = _content(self._stderr)[:2000].decode(errors="replace").strip()
        raise DidNotStart(f"The sandbox did not start: {said or 'it gave no reason'}")


def with_toolchain(sandbox: Sandbox) -> Sandbox:
    if any(mount.guest == toolchain.GUEST for mount in sandbox.mounts):
        return sandbox
    return sandbox.with_mounts(Mount(toolchain.current().folder, toolchain.GUEST))


def _memory_file(stack: contextlib.ExitStack) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor: int = libc.memfd_create(b"linehound", _MFD_CLOEXEC | _MFD_ALLOW_SEALING)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with open(descriptor, "rb"):
        moved: int = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _ABOVE_THE_LAUNCHERS)
    stack.callback(os.close, moved)
    return moved


def _content(descriptor: int) -> bytes:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0)
