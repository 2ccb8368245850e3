"""What the Controller and its workers send each other: values and content hashes, never paths."""

import time
from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from linehound.events import Event, InputAdded, Origin, RunStarted
from linehound.settings import Settings
from linehound.targets import Subject
from linehound.tests import Command, Test
from linehound.verdicts import Claim


class Brief(Struct, frozen=True):
    """What all of a search's jobs are told."""

    settings: Settings
    subject: Subject


class Allowance(Struct, frozen=True):
    """What a job may use at most. It is reserved, so concurrent model calls pass no cap."""

    tokens: int | None = None
    cost: float | None = None
    # How long it may run programs, or wait for a model's busy provider.
    seconds: float = 120.0


class Result(Struct, kw_only=True):
    events: list[Event] = []
    # Each added test, by its id.
    tests: dict[str, Test] = {}
    seconds: float = 0.0
    # The call was not made, since the allowance was too small for it.
    unaffordable: bool = False
    # The allowance's seconds ran out in the midst of the job.
    is_out_of_time: bool = False
    # Why the task could not do all that it was to, though the search goes on.
    problem: str | None = None
    # A fault, with its exit status.
    error: tuple[str, int] | None = None

    def add(
        self,
        test: Test,
        usual: Command | None,
        origin: Origin,
        task_id: int | None,
        label: str = "",
        script: str | None = None,
        place: int | None = None,
        claim: Claim | None = None,
    ) -> None:
        added = InputAdded.of(test, usual, origin, task_id, label, script)
        self.tests[added.id] = test
        self.events.append(replace(added, place=place, claim=claim))

    def add_sample(self, content: bytes, origin: Origin, label: str, task_id: int | None) -> None:
        """Adds an input that has no command yet."""
        self.add(Test.of_input(Command(""), content), Command(""), origin, task_id, label)


class Launch(Struct, frozen=True, kw_only=True):
    """A search to run in `folder`: a new one or, with no `started`, the one stored there."""

    folder: str
    started: RunStarted | None = None
    # The events that are logged first, such as notices and seeds, and the tests that they add.
    opening: tuple[Event, ...] = ()
    tests: Mapping[str, Test] = {}
    # A stored search goes on with the settings that the user confirmed, and this machine's builds.
    brief: Brief | None = None
    can_fuzz: bool = True
    # When it must have ended, by the monotonic clock that the driver and the Controller share.
    deadline: float | None = None
    # Since when it waits for workers, by the same clock, and whether its budget runs meanwhile.
    waits_since: float = field(default_factory=time.monotonic)
    waits_on_budget: bool = False
