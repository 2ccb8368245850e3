"""The Ray actors: thin shells that pass encoded messages to the code that does the work.

Import this only through `cluster`, which first keeps Ray from reaching outward.
"""

import asyncio
import contextlib
import functools
import os
import pkgutil
import sys
from collections.abc import Callable
from typing import Any, ClassVar

import msgspec
import ray
from ray.exceptions import RayError, RayTaskError

from linehound.actors.control.pool import Pool
from linehound.actors.jobs import Job, Worker, WorkerLost
from linehound.actors.messages import Launch, Result
from linehound.actors.staffing import Staff
from linehound.errors import LinehoundError, ToolError
from linehound.summary import Status
from linehound.tasks import Role

_encode = msgspec.msgpack.encode
_decode_job: Callable[[bytes], Job] = msgspec.msgpack.Decoder(Job).decode
_decode_result = msgspec.msgpack.Decoder(Result).decode

# The user's home and current folder. None on a cluster that was joined.
Home = tuple[str, str] | None


class _Shell:
    def __init__(self, home: Home) -> None:
        # A local Ray was started elsewhere. Caches, credentials and relative paths lie here.
        if home:
            os.environ["HOME"] = home[0]
            os.chdir(home[1])

    def ready(self) -> None:
        pass


class _ProgramShell(_Shell):
    # The actor is named and not imported, so that each process loads only the one that it is.
    actor: ClassVar[str]

    def __init__(self, home: Home, controller: Any) -> None:
        super().__init__(home)
        from linehound.actors.shared.program import ProgramHost

        self._host = ProgramHost(
            pkgutil.resolve_name(self.actor),
            lambda key: ray.get(controller.packed_build.remote(key)),
        )

    def perform(self, job: bytes) -> bytes:
        return _encode(self._host.perform(_decode_job(job)))

    def forget(self, search: str) -> None:
        self._host.forget(search)


class _ModelShell(_Shell):
    def __init__(self, home: Home, controller: Any) -> None:
        super().__init__(home)
        from linehound.actors import generator, guard_judge
        from linehound.actors.shared.model import ModelHost

        # A joined node has not seen the variables of the driver, which chose this claim.
        if gpus := ray.get_gpu_ids():
            os.environ["LINEHOUND_TENSOR_PARALLEL"] = str(len(gpus))
        self._host = ModelHost(generator.Generator, guard_judge.GuardJudge)

    async def perform(self, job: bytes) -> bytes:
        return _encode(await self._host.perform(_decode_job(job)))

    def forget(self, search: str) -> None:
        pass


class Executor(_ProgramShell):
    actor = "linehound.actors.executor:Executor"


class Mutator(_ProgramShell):
    actor = "linehound.actors.mutator:Mutator"


class Debugger(_ProgramShell):
    actor = "linehound.actors.debugger:Debugger"


class Generator(_ModelShell):
    """Asks the model for inputs and queries."""


class GuardJudge(_ModelShell):
    """Asks the model to screen what may run, and to say which differences are intended."""


_SHELLS: dict[Role, type] = {
    "executor": Executor,
    "mutator": Mutator,
    "debugger": Debugger,
    "generator": Generator,
    "judge": GuardJudge,
}


class _Remote:
    """An actor as a `Worker`."""

    def __init__(self, handle: Any, is_async: bool) -> None:
        self._handle, self._is_async = handle, is_async

    async def perform(self, job: Job) -> Result:
        reference = self._handle.perform.remote(_encode(job))
        try:
            return _decode_result(await reference)
        except asyncio.CancelledError:
            if self._is_async:
                ray.cancel(reference)
            raise
        except RayTaskError as error:
            if isinstance(error.cause, WorkerLost):
                ray.kill(self._handle)
                raise error.cause from None
            raise ToolError(f"Internal error in the {job.role}:\n{error}") from None
        except RayError as error:
            ray.kill(self._handle)
            raise WorkerLost(type(error).__name__) from None

    async def is_alive(self) -> bool:
        try:
            await self._handle.ready.remote()
        except RayError:
            return False
        return True

    def forget(self, search: str) -> None:
        self._handle.forget.remote(search)

    def dismiss(self) -> None:
        ray.kill(self._handle)


async def hire(home: Home, controller: Any, group: Staff, is_only: bool) -> Worker:
    shell = _SHELLS[group.roles[0]]
    actor: Any = ray.remote(shell).options(
        num_cpus=0 if is_only else group.cpus, num_gpus=group.gpus, scheduling_strategy="SPREAD"
    )
    handle = actor.remote(home, controller)
    try:
        await handle.ready.remote()
    except RayError as error:
        raise WorkerLost(str(error)) from None
    return _Remote(handle, issubclass(shell, _ModelShell))


class Controller(_Shell):
    """Owns the logs and the workers. It runs on the driver's node, where the builds were made."""

    def __init__(
        self, home: Home, cache: str, import_path: list[str], staff: list[Staff], ways: int
    ) -> None:
        super().__init__(home)
        # A joined node was started with an environment of its own, but the builds and a user's
        # policy lie where the driver found them.
        os.environ["LINEHOUND_CACHE"] = cache
        sys.path += [entry for entry in import_path if entry not in sys.path]
        from linehound.actors import controller

        myself = ray.get_runtime_context().current_actor
        pools: dict[Role, Pool] = {}
        for group in staff:
            pool = Pool(functools.partial(hire, home, myself, group), group.size, group.jobs_each)
            pools |= dict.fromkeys(group.roles, pool)
        self._controller = controller.Controller(pools, ways)

    async def run(self, launch: bytes) -> str | None:
        """Returns the fault that kept the log from being written, if there is one."""
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await self._controller.run(msgspec.msgpack.decode(launch, type=Launch))
        except LinehoundError as error:
            return str(error)
        except OSError as error:
            return f"The Controller failed: {error}"
        return None

    async def divide(self, ways: int) -> None:
        self._controller.divide(ways)

    async def statuses(self) -> list[Status]:
        return self._controller.statuses()

    async def interrupt(self) -> None:
        await self._controller.interrupt()

    async def packed_build(self, key: str) -> bytes:
        from linehound.actors.shared.program import packed_build

        return await asyncio.to_thread(packed_build, key)
