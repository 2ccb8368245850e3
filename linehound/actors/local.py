"""Executors as threads of this process, for judging given inputs without starting Ray."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from linehound.actors.controller import Controller
from linehound.actors.messages import Job, Launch, Result
from linehound.actors.pool import Pool, Worker
from linehound.actors.workers import ProgramWorker, packed_build


class ThreadWorker:
    """One thread for all of a worker's life, since its sandboxes die with the thread."""

    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1)
        self._worker = ProgramWorker(packed_build)

    async def perform(self, job: Job) -> Result:
        return await asyncio.wrap_future(self.thread.submit(self._worker.perform, job))

    async def is_alive(self) -> bool:
        return True

    def forget(self, search: str) -> None:
        self.thread.submit(self._worker.forget, search)


def run_here(launch: Launch, executors: int) -> None:
    threads: list[ThreadWorker] = []

    async def start(is_only: bool) -> Worker:
        threads.append(ThreadWorker())
        return threads[-1]

    try:
        asyncio.run(Controller({"executor": Pool(start, executors)}).run(launch))
    finally:
        for worker in threads:
            worker.thread.shutdown(wait=False)
