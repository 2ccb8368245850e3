"""Workers as threads of this process, for `check` and `mcp`, and while Ray starts."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from linehound.actors.control.before_ray import SearchBeforeRay
from linehound.actors.control.pool import Pool
from linehound.actors.control.search import TICK_SECONDS
from linehound.actors.controller import Controller
from linehound.actors.debugger import Debugger
from linehound.actors.executor import Executor
from linehound.actors.jobs import Job, Worker
from linehound.actors.messages import Launch, Result
from linehound.actors.mutator import Mutator
from linehound.actors.shared.program import ProgramActor, ProgramHost, packed_build
from linehound.actors.staffing import roles_for
from linehound.runtime.sandbox.deadline import core_count
from linehound.settings import Settings
from linehound.summary import Status, status_of
from linehound.tasks import Role


class ThreadWorker:
    """A worker keeps one thread for all its life, since its sandboxes die with the thread."""

    def __init__(self, kind: type[ProgramActor[Any]]) -> None:
        self.thread = ThreadPoolExecutor(1)
        self._host = ProgramHost(kind, packed_build)

    async def perform(self, job: Job) -> Result:
        return await asyncio.wrap_future(self.thread.submit(self._host.perform, job))

    async def is_alive(self) -> bool:
        return True

    def forget(self, search: str) -> None:
        self.thread.submit(self._host.forget, search)

    def dismiss(self) -> None:
        self._host.called_off.set()


def cores_for(settings: Settings) -> int:
    return settings.workers or core_count()


@contextlib.contextmanager
def thread_pools(cores: int) -> Iterator[dict[Role, Pool]]:
    """A thread is started when it is first needed."""
    threads: list[ThreadWorker] = []

    def pool(kind: type[ProgramActor[Any]], size: int) -> Pool:
        async def start(is_only: bool) -> Worker:
            threads.append(ThreadWorker(kind))
            return threads[-1]

        return Pool(start, size)

    try:
        yield {
            "executor": pool(Executor, cores),
            "mutator": pool(Mutator, cores),
            "debugger": pool(Debugger, 1),
        }
    finally:
        for worker in threads:
            worker.dismiss()
            worker.thread.shutdown(wait=False)


def run_here(launch: Launch, executors: int) -> None:
    with thread_pools(executors) as pools:
        asyncio.run(Controller({"executor": pools["executor"]}).run(launch))


def open_here(
    launch: Launch,
    executors: int,
    is_ray_up: Callable[[], bool],
    show: Callable[[list[Status]], None],
) -> Launch | None:
    """Begin a search while Ray starts. Returns what is left of it, if anything is."""

    async def play(pool: Pool) -> Launch | None:
        search = SearchBeforeRay(launch, {"executor": pool}, is_ray_up)
        # One of each is enough for the policy to ask for it.
        slots = dict.fromkeys(roles_for(search.state.settings), 1)
        search.share(slots | {"executor": executors})
        playing = asyncio.create_task(search.play())
        while not (await asyncio.wait([playing], timeout=TICK_SECONDS))[0]:
            show([status_of(search.state)])
        return playing.result()

    with thread_pools(executors) as pools:
        return asyncio.run(play(pools["executor"]))
