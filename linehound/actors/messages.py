"""What the Controller and its workers send each other: values and content hashes, never paths."""

from msgspec import Struct

from linehound.events import Event, RunStarted
from linehound.runtime.llm.briefing import Briefing
from linehound.settings import Settings
from linehound.targets import Line, Side, Subject
from linehound.tasks import Role, Task
from linehound.verdicts import Trial


class Brief(Struct, frozen=True):
    """What stays the same for all of a search's jobs."""

    settings: Settings
    subject: Subject


class Input(Struct, frozen=True):
    content: bytes
    command: str | None = None
    # One of many that nobody chose. A benchmark or an endless loop among them gets little time.
    at_a_glance: bool = False


class Allowance(Struct, frozen=True):
    """What one model call may use at most. It is reserved, so concurrent calls pass no cap."""

    tokens: int | None = None
    cost: float | None = None


class Job(Struct, frozen=True, kw_only=True):
    """A task with all that it refers to. With no task, the worker only gets ready."""

    search: str
    # An encoded `Brief`, which a worker decodes once for each search.
    brief: bytes
    role: Role
    task_id: int = 0
    task: Task | None = None
    inputs: dict[str, Input] = {}
    trial: Trial | None = None
    script: str = ""
    command: str | None = None
    briefing: Briefing = Briefing()
    allowance: Allowance = Allowance()
    known_signatures: tuple[str, ...] = ()
    known_lines: tuple[tuple[Side, Line], ...] = ()


class Result(Struct, kw_only=True):
    events: list[Event] = []
    # The bytes of each added input.
    contents: dict[str, bytes] = {}
    seconds: float = 0.0
    # The call was not made, since the allowance was too small for it.
    unaffordable: bool = False
    # A fault, with its exit status.
    error: tuple[str, int] | None = None


class Launch(Struct, frozen=True, kw_only=True):
    """A search to run in `folder`: a new one or, with no `started`, the one stored there."""

    folder: str
    started: RunStarted | None = None
    # Notices and seeds, with the seeds' bytes.
    opening: tuple[Event, ...] = ()
    contents: dict[str, bytes] = {}
    can_fuzz: bool = True
    # When it must have ended, by the monotonic clock that the driver and the Controller share.
    deadline: float | None = None
