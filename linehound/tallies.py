"""What the state keeps of each model call, of each fuzzer, and of what has been spent."""

from collections import deque
from dataclasses import dataclass, field

from linehound import events
from linehound.tasks import AskQueries, Fuzz, Generate, Query


@dataclass
class Attempt:
    """A call of the Generator, with all that came of it."""

    id: int
    task: Generate | AskQueries
    started: float
    finished: bool = False
    reply: str = ""
    problem: str | None = None
    refusals: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)
    answers: dict[str, str] = field(default_factory=dict)
    # Asked along with inputs, for the policy to put to the debugger with the closest of them.
    queries: tuple[Query, ...] = ()
    observed: events.ValuesObserved | None = None
    # Scripts, look-ups, screenings and debugger runs that have yet to finish.
    follow_ups: int = 0
    progress: int = 0


@dataclass
class Lane:
    """One fuzzer's place: its latest slice, and how its current round is going."""

    task: Fuzz
    round_started: float
    progress_at: float
    running: bool = True
    problem: str | None = None
    # What a fuzzer that has to start again needs: the round's seeds and its latest finds.
    seeds: dict[str, None] = field(default_factory=dict)
    finds: deque[str] = field(default_factory=lambda: deque(maxlen=500))


@dataclass
class Usage:
    calls: int = 0
    # Cancelled before their reply came. The provider may bill them, so they count against caps.
    abandoned_calls: int = 0
    tokens: int = 0
    cost: float = 0.0
    cost_is_known: bool = True
    executions: int = 0
