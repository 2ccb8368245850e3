"""The Controller's loop for one search: fold in what has arrived, then ask the policy."""

import asyncio
import contextlib
import math
import time
from collections.abc import Mapping
from typing import Literal

from linehound import events
from linehound.actors.control.dispatcher import Dispatcher
from linehound.actors.control.journal import Journal
from linehound.actors.control.pool import Pool
from linehound.actors.messages import Launch, Result
from linehound.corpus import CRASH_LABEL
from linehound.errors import LinehoundError, ModelError, ToolError, UsageError
from linehound.policies import load_policy
from linehound.policies.base import goal_met
from linehound.policies.closing import Closing, deadline_of, lanes_to_collect
from linehound.policies.discovery import decide_beside
from linehound.state import CANCELLED, State
from linehound.storage.folder import Folder
from linehound.summary import closing_event
from linehound.tasks import (
    BUDGET_SPENT,
    MODEL_ROLES,
    Cancel,
    Decision,
    Dispatch,
    Role,
    Stop,
    Task,
    Wait,
)
from linehound.tests import INPUT

# The log is written this often too, which bounds what a kill can lose.
TICK_SECONDS = 0.5
# Before a deadline, a share of the time is kept for closing, up to a limit, and some for reports.
_CLOSING_SHARE, _CLOSING_SECONDS, _REPORT_SECONDS = 0.2, 30.0, 3.0
# Ray's start costs at most this share of the budget, or on a slow machine it could take it all.
_WAITING_SHARE = 0.1
_MAX_DECISIONS_AT_ONCE = 10_000
_WENT_TO_STDIN = (
    f"--run has no {INPUT}, so each input went to stdin. If the program reads a file, write "
    f"{INPUT} in its place, as in --run 'prog {INPUT}'."
)
_NO_REPLY = "Check that it can be reached, or give it a longer --budget."
_TOO_LATE = "The deadline came before any input was judged. Give a longer --deadline."
_NO_READER = (
    "Found nothing that reads an input and holds the change. Say how to run the program, as in "
    "--run 'prog @@', or name a --harness."
)

Decider = Literal["policy", "controller"]


class Search:
    def __init__(self, launch: Launch, pools: Mapping[Role, Pool]) -> None:
        self._launch = launch
        self._journal = Journal(Folder(launch.folder), launch.started)
        self.state = self._journal.state
        self._policy = load_policy(self.state.settings.policy)
        self._dispatcher = Dispatcher(self._journal, pools, launch.brief)
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._news = asyncio.Event()
        self._error: tuple[str, int] | None = None
        self._waiting_for = ""
        self._stop_at = self._end_at = float("inf")
        if launch.deadline is not None:
            self._end_at = launch.deadline - _REPORT_SECONDS
            left = max(0.0, self._end_at - time.monotonic())
            self._stop_at = self._end_at - min(_CLOSING_SECONDS, _CLOSING_SHARE * left)

        for event in launch.opening:
            self._journal.record(event, launch.tests)
        self._journal.flush()
        self._flushed_at = time.monotonic()

    def share(self, slots: dict[Role, int]) -> None:
        """Set how many tasks of each role this search may have running."""
        settings = self.state.settings
        allowed = {"mutator": self._launch.can_fuzz, "generator": settings.has_model}
        slots = {role: count for role, count in slots.items() if allowed.get(role, True)}
        if slots != self.state.slots:
            self._journal.record(events.SlotsChanged(slots=slots))
            self._news.set()

    async def run(self) -> None:
        """If cancelled, the search leaves a log that can be resumed."""
        try:
            await self._get_ready()
            self._start_clock()
            for task_id, task in self.state.running.items():
                self._start(task_id, task)
            while not self._error and time.monotonic() < self._end_at and self._consult():
                await self._await_news()
            self._finish()
        finally:
            for running in self._tasks.values():
                running.cancel()
            self._dispatcher.close()
            self._journal.close()

    async def _await_news(self) -> None:
        """Waits until a task has ended, or logs a tick if none does in time."""
        if time.monotonic() > self._flushed_at + TICK_SECONDS:
            self._journal.flush()
            self._flushed_at = time.monotonic()
        self._news.clear()
        try:
            async with asyncio.timeout(TICK_SECONDS):
                await self._news.wait()
        except TimeoutError:
            if not self.state.finished:
                self._journal.record(events.Tick())

    async def _get_ready(self) -> None:
        """Has the workers fetch the builds and load their models, since either may fail."""
        await self._prepare([r for r in self.state.slots if r in ("executor", *MODEL_ROLES)])

    def _start_clock(self) -> None:
        waited = time.monotonic() - self._launch.waits_since
        most = _WAITING_SHARE * self.state.settings.budget if self._launch.waits_on_budget else 0.0
        counted = min(waited, most)
        self._journal.start_clock(counted)
        self._journal.record(events.WorkersReady(round(waited - counted, 2)))

    async def _prepare(self, roles: list[Role]) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(
                None if self._launch.deadline is None else self._stop_at - time.monotonic()
            ):
                for result in await asyncio.gather(*map(self._dispatcher.perform, roles)):
                    self._error = self._error or result.error

    def _consult(self) -> bool:
        """Carries out decisions until one is to wait. Returns whether the search goes on."""
        state = self.state
        for _ in range(_MAX_DECISIONS_AT_ONCE):
            is_closing = state.stopped is not None
            if is_closing and not state.busy["mutator"] and not lanes_to_collect(state):
                self._dispatcher.stop_fuzzers()
            limit = None if is_closing else self._limit()
            try:
                decision = limit or (
                    Closing().decide(state) if is_closing else decide_beside(self._policy, state)
                )
                self._check(decision)
            except Exception as error:  # The policy may be a user's own.
                self._fail(UsageError(f"The policy {state.settings.policy} failed: {error!r}"))
                return False
            if not (isinstance(decision, Wait) and decision.reason == self._waiting_for):
                self._carry_out(decision, "controller" if is_closing or limit else "policy")
            if isinstance(decision, Wait) or (is_closing and isinstance(decision, Stop)):
                return isinstance(decision, Wait)
        self._fail(UsageError(f"The policy {state.settings.policy} never waits."))
        return False

    def _fail(self, error: LinehoundError) -> None:
        self._error = self._error or (str(error), error.exit_status)

    def _limit(self) -> Stop | None:
        if self.state.seconds >= self.state.settings.budget and self._policy.has_budget:
            return BUDGET_SPENT
        return Stop("the deadline is near") if time.monotonic() >= self._stop_at else None

    def _check(self, decision: Decision) -> None:
        """No policy can pass the cap on calls, or name a task that is not running."""
        match decision:
            case Dispatch(task=task) if task.role in MODEL_ROLES and self.state.calls_under_cap < 1:
                raise ValueError("it asked for a model call with state.calls_left at 0")
            case Cancel(task_id=task_id) if task_id not in self.state.running:
                raise ValueError(f"it cancelled task {task_id}, which is not running")
            case Dispatch() | Cancel() | Wait() | Stop():
                return
        raise TypeError(f"{decision!r} is no decision")

    def _carry_out(self, decision: Decision, by: Decider = "controller") -> None:
        task_id = self.state.next_task_id if isinstance(decision, Dispatch) else None
        self._journal.record(events.Decided(decision, by, task_id))
        match decision:
            case Dispatch(task=task) if task_id is not None:
                self._start(task_id, task)
            case Cancel():
                self._tasks.pop(decision.task_id).cancel()
            case Wait():
                self._waiting_for = decision.reason

    def _start(self, task_id: int, task: Task) -> None:
        deadline = deadline_of(self.state, task) if self._policy.has_budget else math.inf
        self._tasks[task_id] = asyncio.create_task(self._perform(task_id, task, deadline))

    async def _perform(self, task_id: int, task: Task, deadline: float) -> None:
        turn = self._dispatcher.turn_to_call if task.role in MODEL_ROLES else None
        try:
            async with turn or contextlib.nullcontext():
                result = await self._dispatcher.perform(task.role, task_id, task, deadline)
                self._take_in(task_id, task, result)
        except Exception as error:  # Nobody awaits this task, so the loop has to be told.
            text = str(error) if isinstance(error, LinehoundError) else f"Internal error: {error!r}"
            self._error = (text, LinehoundError.exit_status)
        del self._tasks[task_id]
        self._news.set()

    def _take_in(self, task_id: int, task: Task, result: Result) -> None:
        findings, is_first = len(self.state.corpus.findings), not self.state.corpus.judged
        for event in result.events:
            self._journal.record(event, result.tests)
        # A search can do without the debugger, and without opinions that nothing depends on.
        settings = self.state.settings
        is_optional = task.role == "debugger" or (
            task.role == "judge" and not (settings.fails_on_suspicion or settings.model_guard)
        )
        if result.error and not is_optional:
            # The task stays open in the log, so that `resume` tries it again.
            self._error = result.error
            return
        if result.error:
            self._journal.record(events.Notice(text=f"The {task.role} failed: {result.error[0]}"))
        problem = result.error[0] if result.error else result.problem
        if result.is_out_of_time:
            # A task that has finished would be taken to have found nothing.
            self._journal.record(events.Decided(Cancel(task_id, "its time is up"), "controller"))
        else:
            self._journal.record(events.TaskFinished(task_id, result.seconds, problem))
        # A reply is paid for, and a crash may never be found again: neither waits for a tick.
        is_precious = task.role in MODEL_ROLES or any(map(_is_crash, result.events))
        if is_precious or is_first or len(self.state.corpus.findings) > findings:
            self._journal.flush()

    def _finish(self) -> None:
        state = self.state
        was_answered = any(a.finished and a.problem != CANCELLED for a in state.attempts.values())
        usage = state.usage
        is_unanswered = (state.attempts and not (was_answered or usage.all_spent)) or (
            usage.dismissed and not usage.calls
        )
        is_untested = not (state.corpus.judged or state.suite.trials)
        if usage.refusal and is_untested:
            self._fail(ModelError(f"Nothing was tested: {state.model_spent}."))
        if is_unanswered and not goal_met(state):
            text = f"{state.settings.model} gave no reply before the search ended. {_NO_REPLY}"
            self._fail(ModelError(text))
        if is_untested and time.monotonic() >= self._stop_at:
            self._fail(ToolError(_TOO_LATE))
        if _has_unread_inputs(state) and state.settings.policy == "check":
            text = f"{_NO_READER} Give a test's folder or a C or C++ program with --test."
            self._fail(UsageError(text))
        elif _has_unread_inputs(state):
            self._journal.record(events.Notice(text=f"The seeds were left out. {_NO_READER}"))
        closing, run = closing_event(state, self._error), state.settings.run
        if closing.outcome == "none" and run and INPUT not in run:
            self._journal.record(events.Notice(text=_WENT_TO_STDIN))
        self._journal.record(closing)


def _has_unread_inputs(state: State) -> bool:
    is_given = any(sample.origin == "given" for sample in state.starts.samples.values())
    return is_given and not (state.starts.readers or state.has_its_bug)


def _is_crash(event: events.Event) -> bool:
    return isinstance(event, events.InputAdded) and event.label.startswith(CRASH_LABEL)
