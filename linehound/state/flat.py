"""The public names of the state's fields, which stay whatever part comes to own each of them."""

from collections import Counter
from operator import attrgetter
from typing import Generic, TypeVar

from linehound.events import Assessed, RunFinished, ScriptAdded
from linehound.state.conversation import Attempt
from linehound.state.fuzzers import Lane
from linehound.tasks import Role, Task

T = TypeVar("T")


class _At(Generic[T]):
    def __init__(self, path: str) -> None:
        self._read = attrgetter(path)

    def __get__(self, state: object, owner: type | None = None) -> T:
        value: T = self if state is None else self._read(state)  # type: ignore[assignment]
        return value


class FlatView:
    """For a user's policy. linehound's own code reads the parts."""

    slots = _At[dict[Role, int]]("work.slots")
    running = _At[dict[int, Task]]("work.running")
    busy = _At[Counter[Role]]("work.busy")
    next_task_id = _At[int]("work.next_task_id")
    attempts = _At[dict[int, Attempt]]("conversation.attempts")
    scripts = _At[dict[str, ScriptAdded]]("conversation.scripts")
    script_errors = _At[dict[str, str]]("conversation.script_errors")
    chores = _At[dict[Task, None]]("conversation.chores")
    lanes = _At[dict[int, Lane]]("fuzzers.lanes")
    opinions = _At[dict[str, Assessed]]("assessments.opinions")
    assessing = _At[set[str]]("assessments.asked")
    minimising = _At[set[str]]("reductions.minimising")
    shrunk = _At[dict[str, str]]("reductions.shrunk")
    model_spent = _At[str | None]("usage.generator_spent")
    progress_at = _At[float]("milestones.progress_at")
    first_bug_at = _At[float | None]("milestones.first_bug_at")
    first_clean_bug_at = _At[float | None]("milestones.first_clean_bug_at")
    stopped = _At[str | None]("lifecycle.stopped")
    stopped_at = _At[float | None]("lifecycle.stopped_at")
    finished = _At[RunFinished | None]("lifecycle.finished")
    notices = _At[dict[str, None]]("lifecycle.notices")
