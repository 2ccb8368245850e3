"""What the Executor, the Mutator and the Debugger share: the builds, and a host to live in."""

import contextlib
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

from linehound import cache
from linehound.actors.jobs import Job, ReadyJob, WorkerLost
from linehound.actors.messages import Brief, Result
from linehound.errors import LinehoundError, ToolError
from linehound.leases import Lease
from linehound.runtime.build.built import Build, DamagedBuild
from linehound.runtime.execute.side import runnable
from linehound.runtime.sandbox import deadline
from linehound.runtime.sandbox.bubblewrap import SandboxLost
from linehound.targets import Side
from linehound.tests import Test

# One worker keeps the sandboxes of this many searches open.
_OPEN_SEARCHES = 8

# Given a build's key, it returns that build as the node that has it has packed it.
Fetch = Callable[[str], bytes]
OwnJob = TypeVar("OwnJob")


class ProgramActor(ABC, Generic[OwnJob]):
    """Runs the tested program, or reads its build, for one search."""

    def __init__(self, brief: Brief, fetch: Fetch) -> None:
        self.settings, self.subject = brief.settings, brief.subject
        self.usual = self.settings.command
        self.builds: dict[Side, Build] = {
            side: _build_on_this_node(version.build, fetch)
            for side, version in self.subject.sides.items()
        }

    @abstractmethod
    def perform(self, job: OwnJob, result: Result) -> None:
        """What is put into `result` before a fault is kept."""

    def runnable(self, side: Side, test: Test) -> tuple[Build, Test]:
        """Raises `NotCompiled`."""
        return runnable(self.builds[side], self.subject.completed(test), self.settings)

    def close(self) -> None:
        """End whatever is kept running between jobs."""


class ProgramHost:
    """Keeps an actor of one kind for each search. Use it from one thread."""

    def __init__(self, kind: type[ProgramActor[Any]], fetch: Fetch) -> None:
        self._kind, self._fetch = kind, fetch
        self._actors: dict[str, ProgramActor[Any]] = {}
        self._leases: dict[str, Lease] = {}
        self._last_brief = b""
        # Any thread may set this. The job at hand then ends before its next run in the sandbox.
        self.called_off = threading.Event()

    def perform(self, job: Job) -> Result:
        started, result = time.monotonic(), Result()
        try:
            actor = self._actor_for(job)
            if not isinstance(job, ReadyJob):
                left = started + job.allowance.seconds - time.monotonic()
                with deadline.after(left, self.called_off):
                    actor.perform(job, result)
        except deadline.OutOfTime:
            result.is_out_of_time = True
        except (ConnectionError, SandboxLost) as error:
            self.forget(job.search)
            raise WorkerLost(str(error)) from None
        except LinehoundError as error:
            result.error = (str(error), error.exit_status)
        except OSError as error:
            result.error = (f"System error in the {job.role}: {error}", ToolError.exit_status)
        result.seconds = round(time.monotonic() - started, 4)
        return result

    def forget(self, search: str) -> None:
        if actor := self._actors.pop(search, None):
            actor.close()
        if lease := self._leases.pop(search, None):
            lease.close()

    def _actor_for(self, job: Job) -> ProgramActor[Any]:
        if job.search not in self._leases:
            self._leases[job.search] = Lease()
        actor = self._actors.pop(job.search, None)
        if not actor or job.brief != self._last_brief:
            brief, self._last_brief = msgspec.msgpack.decode(job.brief, type=Brief), job.brief
            actor = actor or self._kind(brief, self._fetch)
            # The subject's options and words grow as commands and harnesses are found.
            actor.subject = brief.subject
        self._actors[job.search] = actor
        if len(self._actors) > _OPEN_SEARCHES:
            self.forget(next(iter(self._actors)))
        return actor


def packed_build(key: str) -> bytes:
    if build := Build.load(key):
        return build.pack()
    raise ToolError("The build has been removed from the cache during the run. Try again.")


def _build_on_this_node(key: str, fetch: Fetch) -> Build:
    """The cache's lock makes one worker fetch it for the whole node."""
    with contextlib.suppress(DamagedBuild):
        if build := Build.load(key):
            return build
    cache.obtain("builds", key, lambda folder: Build.unpack(fetch(key), folder))
    build = Build.load(key)
    assert build
    return build
