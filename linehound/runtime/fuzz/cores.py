"""Gives each fuzzer a core of its own while there are enough, but lets trials go first on it.

Each execution wakes three processes in turn, which is much quicker on one core. AFL++ would see to
that itself, but from its sandbox it cannot tell which cores other fuzzers have.
"""

import contextlib
import os
import random
from collections.abc import Iterator
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from linehound import cache
from linehound.runtime.native import tools

# It leaves a fuzzer a tenth of a core that something else wants.
_NICENESS = 10


@contextlib.contextmanager
def own_core() -> Iterator[list[str]]:
    """The words that start a command on it. There are none if all cores are taken."""
    cores = list(os.sched_getaffinity(0))
    # Containers that share a machine and no cache must not all begin with the first.
    for core in random.sample(cores, len(cores)):
        try:
            held = FileLock(cache.root() / "cores" / f"{core}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield [tools.require_tool("taskset"), "-c", str(core)]
        return
    yield []


def give_way(process_id: int) -> None:
    """Lowers the priority of all below that process, and of their sessions.

    Most kernels share a core among sessions first, and the sandbox and AFL++ both start some. They
    let a user lower only ten sessions a second, so call this a few times.
    """
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(process_id).children(recursive=True):
            session = Path(f"/proc/{process.pid}/autogroup")
            with contextlib.suppress(OSError, psutil.Error):
                process.nice(_NICENESS)
                if session.read_text().endswith(" nice 0\n"):
                    session.write_text(str(_NICENESS))
