"""Starts linehound as a user would, with real Ray, and keeps track of that run's processes."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from searching import Ending

# Only a hung run ever waits this long.
PATIENCE_SECONDS = 600


def wait_until(condition, what, patience=PATIENCE_SECONDS):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def _living():
    """The parent of each process, by id and start time, since ids are used again."""
    parents = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            fields = (
                Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
            )
            if fields and fields[0] != "Z":
                parents[int(pid), fields[19]] = int(fields[1])
    return parents


def _title(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ")
    return ""


def running_with(word):
    return [pid for pid, _ in _living() if word in _title(pid)]


def _sandboxes(parents):
    children = (pid for (pid, _), parent in _living().items() if parent in parents)
    return [pid for pid in children if "bwrap" in _title(pid)]


@contextlib.contextmanager
def sandbox_killed(once_running):
    """Kills the sandbox of this process in which a command line starts with `once_running`."""

    def find():
        living = {pid: parent for (pid, _), parent in _living().items()}
        ours = _sandboxes([os.getpid()])
        for pid in (pid for pid in living if _title(pid).startswith(once_running)):
            while pid and pid not in ours:
                pid = living.get(pid)
            if pid:
                return pid
        return None

    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(lambda: os.kill(wait_until(find, once_running, 60), signal.SIGKILL))
        yield
        killing.result()


class Driver:
    """A context manager. Whatever happens, none of its processes outlives it."""

    def __init__(self, *arguments, wrapper=(), module="linehound", variables=()):
        # Short, since Ray's sockets lie in it.
        self.temporary = Path(tempfile.mkdtemp(prefix="lh", dir="/tmp"))
        self._streams = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        self._seen = set()
        path = filter(None, (str(Path(__file__).parent), os.environ.get("PYTHONPATH")))
        own = {"TMPDIR": str(self.temporary), "PYTHONPATH": os.pathsep.join(path)}
        self.process = subprocess.Popen(
            [*wrapper, sys.executable, "-m", module, *map(str, arguments), "--json"],
            env=os.environ | own | dict(variables),
            stdin=subprocess.PIPE,
            stdout=self._streams[0],
            stderr=self._streams[1],
            start_new_session=True,
            # A shell's background job ignores Ctrl-C, and would hand that down.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pid in self.family():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.communicate()
        for stream in self._streams:
            stream.close()
        shutil.rmtree(self.temporary, ignore_errors=True)

    def family(self):
        """The driver and its living descendants, orphans that were once seen among them."""
        living = _living()
        ours = {pid for pid, _ in self._seen & living.keys()}
        ours |= {self.process.pid} if self.process.poll() is None else set()
        while children := {pid for (pid, _), parent in living.items() if parent in ours} - ours:
            ours |= children
        self._seen |= {process for process in living if process[0] in ours}
        return ours

    def actors(self, kind):
        return sorted(pid for pid in self.family() if _title(pid).startswith(f"ray::{kind}"))

    def sandboxes_of(self, kind):
        return _sandboxes(self.actors(kind))

    def until(self, condition, what):
        def check():
            assert self.process.poll() is None, f"it ended before {what}: {self.ending()}"
            self.family()
            return condition()

        return wait_until(check, what)

    def interrupt(self):
        """A terminal sends Ctrl-C to the whole group."""
        self.family()
        os.killpg(self.process.pid, signal.SIGINT)

    def kill(self):
        self.family()
        self.process.kill()

    def ending(self):
        wait_until(lambda: self.family() is None or self.process.poll() is not None, "the end")
        texts = (os.pread(stream.fileno(), 1 << 24, 0).decode() for stream in self._streams)
        return Ending(self.process.returncode, *texts)

    def clean_ending(self):
        ending = self.ending()

        def remains():
            return [*map(_title, self.family()), *self.temporary.iterdir()]

        with contextlib.suppress(AssertionError):
            wait_until(lambda: not remains(), "the clean-up", patience=120)
        assert not remains(), remains()
        assert "Traceback" not in ending.stderr, ending.stderr
        return ending
