"""What the Controller and its workers send each other: values and content hashes, never paths."""

from msgspec import Struct

from linehound.events import Event, InputAdded, Origin, RunStarted, content_id
from linehound.settings import Settings
from linehound.targets import Subject


class Brief(Struct, frozen=True):
    """What stays the same for all of a search's jobs."""

    settings: Settings
    subject: Subject


class Input(Struct, frozen=True):
    content: bytes
    command: str | None


class Allowance(Struct, frozen=True):
    """What one model call may use at most. It is reserved, so concurrent calls pass no cap."""

    tokens: int | None = None
    cost: float | None = None


class Result(Struct, kw_only=True):
    events: list[Event] = []
    # The bytes of each added input.
    contents: dict[str, bytes] = {}
    seconds: float = 0.0
    # The call was not made, since the allowance was too small for it.
    unaffordable: bool = False
    # A fault, with its exit status.
    error: tuple[str, int] | None = None

    def add(
        self, given: Input, origin: Origin, task_id: int, label: str = "", script: str | None = None
    ) -> None:
        input_id = content_id(given.content, given.command)
        self.contents[input_id] = given.content
        self.events.append(
            InputAdded(
                id=input_id,
                origin=origin,
                size=len(given.content),
                task_id=task_id,
                label=label,
                command=given.command,
                script=script,
            )
        )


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
