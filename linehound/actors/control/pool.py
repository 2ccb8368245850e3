"""Workers of one kind, started when first needed, handed out in turn and replaced when lost."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from linehound.actors.jobs import Worker, WorkerLost
from linehound.errors import ToolError

_MAX_FAILED_STARTS = 3


class Pool:
    """`start` is told whether the worker is the pool's only one, which must not wait for a CPU.

    A worker gets its first job only once it is up, so one that a cluster has no room for holds
    back no task. Waiters are served in order, and each search waits with at most its share.
    """

    def __init__(
        self, start: Callable[[bool], Awaitable[Worker]], size: int, jobs_each: int = 1
    ) -> None:
        self._start, self._size, self._jobs_each = start, size, jobs_each
        self.capacity = size * jobs_each
        self._workers: set[Worker] = set()
        # Each start that is under way, and whether it is that of the only worker.
        self._starting: dict[asyncio.Task[Any] | None, bool] = {}
        self._idle: list[Worker] = []
        self._waiters: dict[asyncio.Future[Worker], None] = {}
        self._failed_starts = 0

    async def acquire(self) -> Worker:
        if self._idle:
            return self._idle.pop()
        waiter: asyncio.Future[Worker] = asyncio.get_running_loop().create_future()
        self._waiters[waiter] = None
        self._grow()
        try:
            return await waiter
        except asyncio.CancelledError:
            self._waiters.pop(waiter, None)
            if waiter.done() and not waiter.cancelled() and not waiter.exception():
                self.release(waiter.result())
            raise

    async def acquire_living(self) -> Worker:
        """A lost node leaves many dead workers behind, and none of them should cost a try."""
        while True:
            worker = await self.acquire()
            try:
                if await worker.is_alive():
                    return worker
            except asyncio.CancelledError:
                self.release(worker)
                raise
            self.discard(worker)

    def release(self, worker: Worker) -> None:
        if worker not in self._workers:
            return
        if waiter := self._next_waiter():
            waiter.set_result(worker)
        else:
            self._idle.append(worker)

    def discard(self, worker: Worker) -> None:
        self._workers.discard(worker)
        self._idle = [other for other in self._idle if other is not worker]
        self._grow()

    def forget(self, search: str) -> None:
        for worker in self._workers:
            worker.forget(search)

    def _next_waiter(self) -> asyncio.Future[Worker] | None:
        while self._waiters:
            waiter = next(iter(self._waiters))
            del self._waiters[waiter]
            if not waiter.done():
                return waiter
        return None

    def _grow(self) -> None:
        room = len(self._workers) + len(self._starting) < self._size
        wanted = len(self._waiters) > len(self._starting) * self._jobs_each
        is_only = not self._workers and not any(self._starting.values())
        if self._waiters and ((room and wanted) or is_only):
            self._starting[asyncio.create_task(self._add(is_only))] = is_only

    async def _add(self, is_only: bool) -> None:
        try:
            worker = await self._start(is_only)
        except WorkerLost as lost:
            self._failed_starts += 1
            while (
                self._failed_starts >= _MAX_FAILED_STARTS
                and not self._workers
                and (waiter := self._next_waiter())
            ):
                waiter.set_exception(ToolError(f"A worker could not start: {lost}"))
        else:
            self._failed_starts = 0
            self._workers.add(worker)
            for _ in range(self._jobs_each):
                self.release(worker)
        del self._starting[asyncio.current_task()]
        self._grow()
