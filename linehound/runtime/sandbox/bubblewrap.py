"""Runs untrusted commands in bubblewrap: no network, no keys, no view of the user's files."""

import contextlib
import functools
import math
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from linehound.errors import ToolError
from linehound.runtime.native.tools import SYSTEM_PATH
from linehound.runtime.sandbox import deadline

# The one writable place of a tested program: a tmpfs, so that its size is a limit on disk.
WORK = "/work"
WORK_BYTES = 256 << 20

# A killed process closes its streams a moment before its end can be seen.
_EXIT_SECONDS = 2
_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# The rest of /etc stays hidden: it may hold credentials.
_SYSTEM_SETTINGS = ("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "passwd", "group")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = ("fd", "stdin", "stdout", "stderr", "pts", "ptmx")
_ENVIRONMENT = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "TZ": "UTC", "TERM": "dumb"}
# No --new-session: `start` gives one, with no terminal. Process 1 has to stay in its process group,
# since it outlives a bubblewrap that is killed while it starts.
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
    *("--die-with-parent", "--hostname", "linehound"),
)


class SandboxLost(ToolError):
    """The sandbox was killed, for want of memory or with its node. Another try may do."""


@dataclass(frozen=True)
class Mount:
    host: Path
    guest: str
    writable: bool = False


@dataclass(frozen=True)
class Sandbox:
    """A view of the machine. Disabled, it still gives a clean environment and a process group."""

    enabled: bool
    mounts: tuple[Mount, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    # The id of the user and group inside. None: those of the one who starts it.
    user: int | None = None

    def with_mounts(self, *mounts: Mount) -> "Sandbox":
        return replace(self, mounts=self.mounts + mounts)

    def with_environment(self, variables: Mapping[str, str]) -> "Sandbox":
        return replace(self, environment={**self.environment, **variables})

    def path(self, guest: str) -> str:
        """What a command in this sandbox must call the mounted path `guest`."""
        if not self.enabled:
            for mount in reversed(self.mounts):
                if Path(guest).is_relative_to(mount.guest):
                    return str(mount.host / Path(guest).relative_to(mount.guest))
        return guest

    def mounted_in_work(self) -> list[str]:
        """The mounts that lie inside the work folder, by their path from it."""
        guests = (re.sub("^/tmp/", f"{WORK}/tmp/", mount.guest) for mount in self.mounts)
        inside = (guest for guest in guests if self.enabled and guest.startswith(f"{WORK}/"))
        return [guest.removeprefix(f"{WORK}/") for guest in inside]

    def variables(self, cwd: str) -> dict[str, str]:
        """All that a command gets which starts in the guest folder `cwd`."""
        home = self.path(WORK) if self.enabled else self.path(cwd)
        return {**_ENVIRONMENT, "HOME": home, **self.environment}

    def start(
        self, argv: Sequence[str], *, cwd: str, as_init: bool = False, **popen: Any
    ) -> "subprocess.Popen[bytes]":
        """Start `argv` in the guest folder `cwd`. End it with `stop`.

        It also dies with the calling *thread*. With `as_init` it is process 1 of the sandbox.
        """
        environment = self.variables(cwd)
        popen.setdefault("stdin", subprocess.DEVNULL)
        if self.enabled:
            # Bubblewrap itself runs outside, and must not heed a variable such as LD_PRELOAD.
            variables = (word for pair in environment.items() for word in ("--setenv", *pair))
            argv = [*self._bubblewrap(cwd, as_init), *variables, "--", *argv]
            environment = _ENVIRONMENT
        else:
            argv = ["setpriv", "--pdeathsig", "KILL", "--", *argv]
            popen["cwd"] = self.path(cwd)
        return subprocess.Popen(argv, env=environment, start_new_session=True, **popen)

    @contextlib.contextmanager
    def running(
        self, argv: Sequence[str], *, cwd: str, **popen: Any
    ) -> Iterator["subprocess.Popen[bytes]"]:
        process = self.start(argv, cwd=cwd, **popen)
        try:
            yield process
        finally:
            stop(process)

    def run(
        self, argv: Sequence[str], *, cwd: str, timeout: float | None, **popen: Any
    ) -> "subprocess.CompletedProcess[bytes]":
        """Run to the end, capturing what is not redirected. Raises `subprocess.TimeoutExpired`."""
        streams: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        deadline.check()
        limit = deadline.shortened(math.inf if timeout is None else timeout)
        with self.running(argv, cwd=cwd, **streams | popen) as process:
            try:
                stdout, stderr = process.communicate(timeout=None if math.isinf(limit) else limit)
            except subprocess.TimeoutExpired:
                deadline.check()
                raise
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def _bubblewrap(self, cwd: str, as_init: bool) -> list[str]:
        words = [*_base_command(), *(["--as-pid-1"] if as_init else [])]
        if self.user:
            words += ["--uid", str(self.user), "--gid", str(self.user)]
        if all(mount.guest != "/tmp" for mount in self.mounts):
            words += ["--symlink", f".{WORK}/tmp", "/tmp"]
        # A folder comes before those inside it.
        for mount in sorted(self.mounts, key=lambda mount: mount.guest.count("/")):
            words += ["--bind" if mount.writable else "--ro-bind", str(mount.host), mount.guest]
        return [*words, "--remount-ro", "/.dev", "--remount-ro", "/", "--chdir", cwd]


def stop(process: "subprocess.Popen[bytes]") -> None:
    """End a started command with all its children, and close its pipes."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
        with contextlib.suppress(BrokenPipeError):
            stream.close()


def was_killed(returncode: int) -> bool:
    """Whether the sandbox, or the command in it, ended by SIGKILL."""
    return returncode in (-signal.SIGKILL, 128 + signal.SIGKILL)


def raise_if_killed(process: "subprocess.Popen[bytes]", name: str) -> None:
    """Call it when a process has stopped answering, to tell a kill from a fault."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        if was_killed(process.wait(_EXIT_SECONDS)):
            raise SandboxLost(f"{name} was killed, perhaps for want of memory.") from None


@functools.cache
def _base_command() -> tuple[str, ...]:
    """Bubblewrap with the system mounted, tried once for real."""
    bwrap = shutil.which("bwrap")
    if not bwrap:
        raise _no_sandbox("bubblewrap is not installed (apt-get install bubblewrap)")
    words = [bwrap, *_ISOLATION, "--proc", "/proc", "--dev", "/.dev"]
    # Bubblewrap's own /dev has a folder shm, and ours must lead to where it is emptied.
    for name in _DEVICES:
        words += ["--dev-bind", f"/dev/{name}", f"/dev/{name}"]
    for name in _DEVICE_LINKS:
        words += ["--symlink", f"/.dev/{name}", f"/dev/{name}"]
    words += ["--symlink", f"{WORK}/shm", "/dev/shm"]
    for folder in _SYSTEM_FOLDERS:
        if os.path.islink(folder):
            words += ["--symlink", os.readlink(folder), folder]
        else:
            words += ["--ro-bind-try", folder, folder]
    for name in _SYSTEM_SETTINGS:
        words += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    # Before 0.7 bubblewrap cannot size a tmpfs; the limit on each file's size still holds.
    if b"--size" in _try([bwrap, "--help"]).stdout:
        words += ["--size", str(WORK_BYTES)]
    words += ["--tmpfs", WORK, "--dir", f"{WORK}/tmp", "--dir", f"{WORK}/shm"]
    tried = _try([*words, "true"])
    if tried.returncode:
        raise _no_sandbox(
            f"{tried.stderr.decode(errors='replace').strip()}. The host must allow unprivileged "
            "user namespaces (on Ubuntu 24.04: sysctl kernel.apparmor_restrict_unprivileged_userns"
            "=0; in Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined "
            "--security-opt systempaths=unconfined)"
        )
    return tuple(words)


def _try(command: Sequence[str]) -> "subprocess.CompletedProcess[bytes]":
    done = subprocess.run(command, capture_output=True, env=_ENVIRONMENT)
    if was_killed(done.returncode):
        raise SandboxLost("bubblewrap was killed, perhaps for want of memory.")
    return done


def _no_sandbox(cause: str) -> ToolError:
    return ToolError(
        f"No sandbox can be had: {cause}. On a machine that you can throw away, --no-sandbox "
        "runs the project, its build and the model's scripts with your own rights."
    )
