"""The first seconds of a search, in which Executors in this process stand in for a starting Ray."""

import time
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from linehound.actors.control.pool import Pool
from linehound.actors.control.search import Decider, Search
from linehound.actors.messages import Launch
from linehound.tasks import Decision, Dispatch, FindTests, Role, Task


class _Held(Exception):
    """The policy asks for a task that is Ray's. Nothing is logged, and it will ask again."""


class _Paused(Exception):
    """No task is open, and the rest of the search is Ray's."""


class SearchBeforeRay(Search):
    """This search pauses with no task open, so a Controller that goes on repeats nothing."""

    def __init__(
        self, launch: Launch, pools: Mapping[Role, Pool], is_ray_up: Callable[[], bool]
    ) -> None:
        super().__init__(launch, pools)
        self._is_ray_up = is_ray_up

    async def play(self) -> Launch | None:
        """What is left for Ray, or None if the search has ended."""
        try:
            await self.run()
        except _Paused:
            rest = replace(self._launch, started=None, opening=(), tests={})
            return replace(rest, waits_since=time.monotonic() - self._unlogged_seconds)
        return None

    @property
    def _unlogged_seconds(self) -> float:
        return self._journal.seconds - self.state.seconds

    async def _get_ready(self) -> None:
        await self._prepare(["executor"])

    def _consult(self) -> bool:
        try:
            if not super()._consult():
                return False
        except _Held:
            is_due = True
        else:
            is_due = self._is_ray_up()
        if is_due and not self._tasks:
            raise _Paused
        return True

    def _carry_out(self, decision: Decision, by: Decider = "controller") -> None:
        if isinstance(decision, Dispatch) and not self._runs_here(decision.task):
            raise _Held
        super()._carry_out(decision, by)

    def _runs_here(self, task: Task) -> bool:
        if task.role != "executor":
            return False
        if self.state.stopped:
            return True  # To end the search here is quicker than to hand it over.
        # The project's tests may take minutes, so they are Ray's, and a seed that hangs here would
        # keep them waiting.
        is_brief = isinstance(task, FindTests) or not self.state.settings.runs_project_tests
        return is_brief and not self._is_ray_up()
