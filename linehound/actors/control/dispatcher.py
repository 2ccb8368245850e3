"""Gets one search's tasks done by the shared pools, whatever workers are lost on the way."""

import asyncio
import math
import uuid
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from linehound.actors.control.journal import Journal
from linehound.actors.control.packing import allowance, pack
from linehound.actors.control.pool import Pool
from linehound.actors.jobs import Worker, WorkerLost
from linehound.actors.messages import Brief, Result
from linehound.errors import LinehoundError, ToolError
from linehound.events import ModelSpent, TaskLost
from linehound.targets import Subject
from linehound.tasks import FindTests, Fuzz, MutantTask, Role, SuiteTask, Task

# A task that has outlived this many workers is more likely their cause than their victim.
MAX_TRIES = 5


class Dispatcher:
    def __init__(self, journal: Journal, pools: Mapping[Role, Pool], brief: Brief | None) -> None:
        self._journal, self._pools, self._state = journal, pools, journal.state
        self._search = uuid.uuid4().hex
        self._given = brief or Brief(self._state.settings, self._state.subject)
        self._encoded: tuple[Subject | None, bytes] = None, b""
        # A fuzzer lives in its Mutator between slices, so a lane keeps that worker.
        self._lanes: dict[int, Worker] = {}
        settings = self._state.settings
        # Calls under a cap on tokens or cost take turns, each with all that is left.
        is_capped = settings.max_tokens is not None or settings.max_cost is not None
        self.turn_to_call = asyncio.Lock() if is_capped else None

    @property
    def _brief(self) -> bytes:
        """The encoded brief, with what has been learnt of the subject so far."""
        if self._encoded[0] is not (now := self._state.subject):
            subject = replace(self._given.subject, usages=now.usages, dictionary=now.dictionary)
            self._encoded = now, msgspec.msgpack.encode(Brief(self._given.settings, subject))
        return self._encoded[1]

    def close(self) -> None:
        for pool in set(self._pools.values()):
            pool.forget(self._search)
        self.stop_fuzzers()

    def stop_fuzzers(self) -> None:
        while self._lanes:
            _, worker = self._lanes.popitem()
            worker.forget(self._search)
            self._pools["mutator"].release(worker)

    async def perform(
        self, role: Role, task_id: int = 0, task: Task | None = None, deadline: float = math.inf
    ) -> Result:
        """`deadline` is in search time."""
        reason = ""
        for losses in range(MAX_TRIES):
            try:
                result = await self._try(role, task_id, task, deadline, is_retry=losses > 0)
            except WorkerLost as lost:
                reason = str(lost)
                if task:
                    self._journal.record(TaskLost(task_id=task_id, reason=reason))
            except LinehoundError as error:
                return Result(error=(str(error), error.exit_status))
            else:
                if result.unaffordable:
                    result.events.append(ModelSpent(reason="the cap on tokens or cost is reached"))
                return result
        text = f"{MAX_TRIES} {role} workers in a row were lost: {reason}"
        return Result(error=(text, ToolError.exit_status))

    async def _try(
        self, role: Role, task_id: int, task: Task | None, deadline: float, is_retry: bool
    ) -> Result:
        lane = task.lane if isinstance(task, Fuzz) else None
        is_new = lane not in self._lanes
        if lane is not None and is_new and self._state.lanes[lane].is_closed:
            return Result()  # The fuzzer went with its worker, and there is nothing to collect.
        if role not in self._pools:
            raise ToolError(f"The policy asked for a {role}, and this run has none.")
        pool = self._pools[role]
        acquire = pool.acquire_living if is_retry else pool.acquire
        worker = await acquire() if lane is None or is_new else self._lanes[lane]
        if lane is not None:
            self._lanes[lane] = worker
        try:
            allowed = allowance(self._state, role, deadline - self._journal.seconds)
            head = (self._search, self._brief, role, task_id, allowed)
            result = await worker.perform(pack(head, task, self._journal, is_new))
            # A node that goes down kills a worker's tools a moment before the worker.
            if result.error and not result.events and not await worker.is_alive():
                raise WorkerLost(result.error[0])
            return result
        except asyncio.CancelledError:
            # Such a job may go on for minutes, and the next would have to wait for it.
            if isinstance(task, FindTests | SuiteTask | MutantTask):
                pool.discard(worker)
                worker.forget(self._search)
                worker.dismiss()
            raise
        except WorkerLost:
            pool.discard(worker)
            if lane is not None:
                del self._lanes[lane]
            raise
        finally:
            if lane is None:
                pool.release(worker)
