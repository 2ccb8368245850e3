"""What a policy is, and the steps that most policies share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import ClassVar

from linehound import tasks
from linehound.state import Attempt, State
from linehound.tasks import Decision, Dispatch, Stop

# Batches spare Ray calls. An Executor hands back what it has not got to within a second.
_URGENT_BATCH, _ROUTINE_BATCH = 16, 64
# Seconds. Both the model and the fuzzers do better once they have a close seed.
_HEAD_START = 6.0


class Policy(ABC):
    """Asked after each event, again and again until it waits or stops.

    It keeps nothing between calls, so that a resumed or replayed run decides the same.
    """

    needs_model: ClassVar[bool] = False
    needs_fuzzer: ClassVar[bool] = False
    # False for a policy that ends by itself, and must not be cut short by `--budget`.
    has_budget: ClassVar[bool] = True
    # Whether the run starts with the repository's samples and literals among its inputs.
    wants_repository_seeds: ClassVar[bool] = False
    # Whether it is first asked when all of those are there.
    waits_for_seeds: ClassVar[bool] = True

    # Goes up when the policy decides otherwise than before, and is stored with each run.
    revision: ClassVar[int] = 1

    @abstractmethod
    def decide(self, state: State) -> Decision: ...


def goal_met(state: State) -> Stop | None:
    if state.settings.keep_going:
        return None
    if state.subject.kind == "line":
        return Stop("the line was reached") if state.corpus.witnesses else None
    return Stop("a bug is confirmed") if state.has_its_bug else None


def routine(state: State) -> Dispatch | None:
    """Follow up on the model's replies, and run the inputs that wait."""
    return pressing(state) or judging(state, state.corpus.routine)


def pressing(state: State) -> Dispatch | None:
    """The part of `routine` that must not wait: the model's replies, and crashes."""
    for task in _affordable_chores(state):
        if state.has_room(task.role):
            return Dispatch(task, "the model's reply calls for it")
    return judging(state, state.corpus.urgent, _URGENT_BATCH)


def judging(state: State, queue: Iterable[str], most: int = _ROUTINE_BATCH) -> Dispatch | None:
    if not (state.has_room("executor") and (inputs := tuple(islice(queue, most)))):
        return None
    return Dispatch(tasks.Execute(inputs=inputs), "inputs wait to be judged")


def since_head_start(state: State) -> float:
    """It is negative while new seeds go before all else."""
    return state.seconds - state.starts.found_at - _HEAD_START


def is_idle(state: State) -> bool:
    """The project's own tests run beside every policy, and do not count."""
    is_busy = any(not isinstance(task, tasks.SuiteTask) for task in state.running.values())
    return not (is_busy or state.corpus.backlog or any(_affordable_chores(state)))


def is_finding_tests(state: State) -> bool:
    return state.is_running(tasks.FindTests)


def _affordable_chores(state: State) -> Iterator[tasks.Task]:
    """With no call left to screen it, what a model wrote never runs."""
    return (
        task
        for task in state.chores
        if task.role not in tasks.MODEL_ROLES or state.calls_under_cap >= 1
    )


def generations(state: State) -> list[Attempt]:
    return [
        attempt for attempt in state.attempts.values() if isinstance(attempt.task, tasks.Generate)
    ]


def closest_of(state: State, input_ids: Iterable[str]) -> str | None:
    return min(
        filter(state.corpus.trials.__contains__, input_ids), key=state.corpus.rank, default=None
    )


def no_calls_left(state: State) -> Stop:
    return Stop(state.model_spent or "the cap on model calls is reached")
