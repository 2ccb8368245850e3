"""The fuzzers of a search, one to a lane."""

from collections import deque
from dataclasses import dataclass, field

from linehound.events import Fuzzed
from linehound.tasks import Fuzz

# A large program may take so many seconds to start, and to run a round's seeds.
_LONGEST_START = 60.0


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
    # The latest slice came after the search had stopped, and only collects the last crashes.
    is_closed: bool = False
    # Whether the round's fuzzer has run an input yet, and for how long it had not.
    has_begun: bool = False
    starting_seconds: float = 0.0


@dataclass
class Fuzzers:
    """Keeps these fields of the `State` up to date."""

    lanes: dict[int, Lane]
    rounds: list[tuple[str, str | None]]
    # The lane behind each find that waits to be run.
    _lane_of: dict[str, int] = field(default_factory=dict)

    def dispatched(self, task: Fuzz, seconds: float, is_closing: bool) -> None:
        lane = self.lanes.get(task.lane)
        if lane is None or lane.task.round != task.round:
            lane = self.lanes[task.lane] = Lane(task, seconds, seconds)
            self.rounds += [(first, task.file) for first in task.seeds[:1]]
        lane.task, lane.running, lane.is_closed = task, True, is_closing
        lane.seeds.update(dict.fromkeys(task.seeds))

    def fuzzed(self, event: Fuzzed, seconds: float) -> None:
        lane = self.lanes[event.lane]
        lane.problem = event.problem
        if not lane.has_begun and lane.starting_seconds < _LONGEST_START:
            lane.has_begun = bool(event.executions)
            began = max(lane.round_started, seconds - lane.has_begun * lane.task.seconds)
            lane.starting_seconds += began - lane.round_started
            lane.round_started = lane.progress_at = began
        if event.discoveries:
            lane.progress_at = seconds

    def found(self, lane: int, input_id: str) -> None:
        self._lane_of[input_id] = lane
        self.lanes[lane].finds.append(input_id)

    def input_ran(self, input_id: str, is_progress: bool, seconds: float) -> None:
        lane = self._lane_of.pop(input_id, None)
        if is_progress and lane is not None:
            self.lanes[lane].progress_at = seconds
