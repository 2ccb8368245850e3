"""Executors as threads of this process, for checking given inputs without starting Ray."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from linehound.actors.control.pool import Pool
from linehound.actors.controller import Controller
from linehound.actors.executor import Executor
from linehound.actors.jobs import Job, Worker
from linehound.actors.messages import Launch, Result
from linehound.actors.shared.program import ProgramActor, ProgramHost, packed_build


class ThreadWorker:
    """One thread for all of a worker's life, since its sandboxes die with the thread."""

    def __init__(self, kind: type[ProgramActor[Any]]) -> None:
        self.thread = ThreadPoolExecutor(1)
        self._host = ProgramHost(kind, packed_build)

    async def perform(self, job: Job) -> Result:
        return await asyncio.wrap_future(self.thread.submit(self._host.perform, job))

    async def is_alive(self) -> bool:
        return True

    def forget(self, search: str) -> None:
        self.thread.submit(self._host.forget, search)


def run_here(launch: Launch, executors: int) -> None:
    threads: list[ThreadWorker] = []

    async def start(is_only: bool) -> Worker:
        threads.append(ThreadWorker(Executor))
        return threads[-1]

    try:
        asyncio.run(Controller({"executor": Pool(start, executors)}).run(launch))
    finally:
        for worker in threads:
            worker.thread.shutdown(wait=False)
