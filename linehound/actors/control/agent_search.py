"""A search that a coding agent drives. Its calls and the search with no model run side by side."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

from linehound import events
from linehound.actors.control.journal import Journal
from linehound.actors.control.pool import Pool
from linehound.actors.control.search import Search
from linehound.actors.messages import Launch, Result
from linehound.errors import ToolError, UsageError
from linehound.policies.agent import follow_up
from linehound.state import Attempt, State
from linehound.tasks import (
    AskQueries,
    Cancel,
    Decision,
    Dispatch,
    Fuzz,
    Generate,
    Role,
    Stop,
    Task,
)


class AgentSearch(Search):
    """The agent takes the Generator's place, so the log holds its calls as a model's replies.

    They are no policy's decisions, and `replay` passes over them.
    """

    def __init__(self, launch: Launch, pools: Mapping[Role, Pool]) -> None:
        super().__init__(launch, pools)
        # How many calls of `work` are under way.
        self._works = 0

    @property
    def journal(self) -> Journal:
        return self._journal

    @property
    def has_failed(self) -> bool:
        return self._error is not None

    async def begin(self) -> None:
        await self._get_ready()
        self.raise_fault()

    def raise_fault(self) -> None:
        if self._error:
            raise ToolError(
                f"{self._error[0]}\nThat ended this run. `briefing` begins another. If it ends "
                "in the same way, give it search=false."
            )
        if self.state.finished:
            raise UsageError("This call ended with its run, as other code was opened meanwhile.")

    def record(self, event: events.Event) -> None:
        self._enter()
        self._journal.record(event)

    async def follow_up(
        self, task: Generate | AskQueries, reason: str, reply: Callable[[int], Result]
    ) -> Attempt:
        """Log what the agent has written, and run all of it. `reply` is given the task's id."""
        task_id = self.state.next_task_id
        result = reply(task_id)
        self.record(events.Decided(Dispatch(task, reason), "controller", task_id))
        self._take_in(task_id, task, result)
        attempt = self.state.attempts[task_id]
        await self.work(partial(follow_up, attempt=attempt))
        return attempt

    async def work(self, decide: Callable[[State], Decision]) -> None:
        """Carry out decisions, until one is to stop and all that they have started has ended."""
        self._enter()
        self._works += 1
        started: set[int] = set()
        has_fuzzed = False
        try:
            while True:
                self.raise_fault()
                started.intersection_update(self._tasks)
                match decision := decide(self.state):
                    case Dispatch():
                        started.add(self.state.next_task_id)
                        has_fuzzed |= isinstance(decision.task, Fuzz)
                        self._carry_out(decision)
                    case Cancel():
                        self._carry_out(decision)
                    case Stop() if not started:
                        return
                    case _:
                        await self._await_news()
        finally:
            self._works -= 1
            if not self.state.finished:
                if has_fuzzed:
                    self._stop_fuzzers(started)
                self._journal.flush()

    def end(self, reason: str) -> None:
        self._wake_clock()
        try:
            self._carry_out(Stop(reason))
            self._cancel(list(self._tasks), reason)
            self._finish()
        finally:
            self._dispatcher.close()
            self._journal.close()
            self._news.set()

    def _enter(self) -> None:
        self.raise_fault()
        self._wake_clock()

    def _wake_clock(self) -> None:
        """Search time stands still while nothing is being done."""
        if not self._works:
            self._journal.start_clock()

    def _stop_fuzzers(self, started: Collection[int]) -> None:
        """Fuzzers that other work has taken over are left to it."""
        slices = [
            n for n in started if n in self._tasks and isinstance(self.state.running[n], Fuzz)
        ]
        self._cancel(slices, "the time for fuzzing is over")
        if not self.state.busy["mutator"]:
            self._dispatcher.stop_fuzzers()

    def _cancel(self, task_ids: list[int], reason: str) -> None:
        for task_id in task_ids:
            self._carry_out(Cancel(task_id, reason))

    def _take_in(self, task_id: int, task: Task, result: Result) -> None:
        if isinstance(task, Fuzz) and result.error:
            # The agent is told, and can do without the fuzzer.
            result.events.append(events.Fuzzed(task.lane, 0, result.error[0]))
            result.error = None
        super()._take_in(task_id, task, result)
