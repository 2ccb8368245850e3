"""The inputs of a search: which wait to be run, which came closest, and what they showed."""

import bisect
import functools
import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from linehound.events import WRITTEN, InputAdded, Origin, StoredFile
from linehound.targets import Line, Side
from linehound.tests import (
    COMMAND_FILE,
    FAIL_ALLOCATION,
    INPUT,
    SOURCE_SUFFIXES,
    Command,
    is_code,
    parse_steps,
)
from linehound.verdicts import SCORE, Claim, Trial

# Only so many of the fuzzer's trials stay in memory, besides those that made progress.
CLOSEST = 64
# How the label begins of a fuzzer's crash, and of its find on which the sides part in a new way.
CRASH_LABEL, DIFFERING_LABEL = "crashes/", "differing/"

# After so many seeds, a command gives way to the next. Each change costs a new sandbox.
_TURNS = (3, 12, 64)

Closeness = tuple[int, int, int, float]


class InputInfo(NamedTuple):
    origin: Origin
    size: int
    command: str | None
    script: str | None
    label: str
    files: tuple[StoredFile, ...] | None = None
    is_generated: bool = False

    @property
    def sizes(self) -> dict[str, int]:
        return {INPUT: self.size} if self.files is None else {f.name: f.size for f in self.files}

    @property
    def mutable_files(self) -> list[str]:
        """The files that AFL++ can start from: first those in the command, then the large."""
        sizes, command = {} if self.has_server else self.sizes, self.command or INPUT
        names = (name for name in sizes if sizes[name] and not (self.has_source and is_code(name)))
        return sorted(names, key=lambda name: (name not in command, -sizes[name]))

    @property
    def has_source(self) -> bool:
        """Whether it is a program or a harness."""
        if not any(file.name.endswith(SOURCE_SUFFIXES) for file in self.files or ()):
            return False
        return _without_arguments(self.command or "")[-1].program in self.sizes

    @property
    def has_server(self) -> bool:
        command = self.command or ""
        return "&" in command and any(step.is_server for step in _without_arguments(command))

    @property
    def has_own_arguments(self) -> bool:
        """Whether linehound or a model chose its arguments, and its files have real names."""
        is_chosen = self.is_generated and not self.has_source and INPUT not in self.sizes
        return bool(is_chosen and self.command and parse_steps(self.command)[-1].arguments)

    @property
    def is_written(self) -> bool:
        """Whether a model wrote it, or a model's script."""
        return self.origin in WRITTEN

    @property
    def fails_an_allocation(self) -> bool:
        return FAIL_ALLOCATION in (self.command or "")

    @property
    def likeliest_file(self) -> str:
        return next(iter(self.mutable_files), INPUT)

    def varies_only(self, name: str, other: "InputInfo") -> bool:
        """Whether both have that file, or arguments for `COMMAND_FILE`, and all else in common."""
        if name == COMMAND_FILE:
            own, others = (_without_arguments(one.command or "") for one in (self, other))
            return self.files == other.files and own == others
        rests = [[f for f in one.files or () if f.name != name] for one in (self, other)]
        has_it = name in self.sizes and name in other.sizes
        return has_it and self.command == other.command and rests[0] == rests[1]


@functools.lru_cache(1024)
def _without_arguments(command: str) -> tuple[Command, ...]:
    """The steps, with the last one's arguments left out. Only those are ever fuzzed."""
    *earlier, last = parse_steps(command)
    return (*earlier, replace(last, arguments=()))


def closeness(trial: Trial) -> Closeness:
    """Greater is closer to a bug in the targets."""
    runs = trial.sides.values()
    return (
        SCORE[trial.outcome],
        sum(len(run.reached) for run in runs),
        sum(len(run.nearby) for run in runs),
        max(run.approach for run in runs),
    )


@dataclass
class Corpus:
    inputs: dict[str, InputInfo] = field(default_factory=dict)
    trials: dict[str, Trial] = field(default_factory=dict)
    # How many trials there were, with those that `trials` has since dropped.
    judged: int = 0
    # These queues are ordered sets. A model's input or a crash never waits behind routine ones.
    urgent: dict[str, None] = field(default_factory=dict)
    routine: dict[str, None] = field(default_factory=dict)
    # Those of `routine` that a fuzzer found, and first those that it saw differ.
    waiting_finds: dict[str, None] = field(default_factory=dict)
    seen_to_differ: set[str] = field(default_factory=set)
    in_flight: set[str] = field(default_factory=set)
    # Slow inputs that were stopped early, and so got one more turn behind all others.
    put_off: set[str] = field(default_factory=set)
    seeds: list[str] = field(default_factory=list)
    # An ordered set of the inputs that crashed in a fuzzer.
    crashes: dict[str, None] = field(default_factory=dict)
    # The tests whose allocations have been made to fail.
    with_failed_allocations: set[str] = field(default_factory=set)
    # By a test's id: the first claim that it was written for.
    claims: dict[str, Claim] = field(default_factory=dict)
    # The written programs that only make an object, and free it.
    makings: list[str] = field(default_factory=list)
    # The tests that start a server.
    with_server: list[str] = field(default_factory=list)
    # Whether any test is more, or less, than one input to a command.
    has_whole_tests: bool = False

    # The inputs that came closest to a bug, the best first.
    closest: list[str] = field(default_factory=list)
    # Each of these was the first to run some line of a target function, or to come so close.
    pioneers: list[str] = field(default_factory=list)
    lines_run: set[tuple[Side, Line]] = field(default_factory=set)
    best_approach: float = 0.0

    # These hold only confirmed trials: the one of each `Trial.key`, an input for each changed line,
    # and all that reached a changed line.
    findings: dict[str, Trial] = field(default_factory=dict)
    witnesses: dict[tuple[Side, Line], str] = field(default_factory=dict)
    covering: dict[str, Trial] = field(default_factory=dict)

    # The targets that the project's own tests ran, unless they ran all.
    needs_no_search: frozenset[tuple[Side, Line]] = frozenset()

    @property
    def backlog(self) -> int:
        return len(self.urgent) + len(self.routine)

    def is_waiting(self, input_id: str) -> bool:
        return input_id in self.urgent or input_id in self.routine

    def is_pending(self, input_id: str) -> bool:
        return self.is_waiting(input_id) or input_id in self.in_flight

    def next_batch(self, urgent: int, routine: int) -> tuple[str, ...]:
        """The inputs to run next. Only users' policies call this."""
        queue, count = (self.urgent, urgent) if self.urgent else (self.routine, routine)
        return tuple(itertools.islice(queue, count))

    def pass_over(self, lines: frozenset[tuple[Side, Line]]) -> None:
        """Aim the search at the other targets."""
        if lines != self.needs_no_search:
            self.needs_no_search = lines
            self.closest.sort(key=self.rank)

    def let_commands_take_turns(self) -> None:
        """The search may end before all seeds are judged, and each command is to have a chance."""
        counts: Counter[object] = Counter()

        def turn(input_id: str) -> int:
            info = self.inputs[input_id]
            code = next((file.digest for file in info.files or () if is_code(file.name)), None)
            counts[family := (info.command, info.has_source and code)] += 1
            return 0 if info.origin == "given" else bisect.bisect_left(_TURNS, counts[family])

        self.routine = dict.fromkeys(sorted(self.routine, key=turn))

    def sought_lines(self, trial: Trial) -> int:
        """How many targets it reached of those that the search is aimed at."""
        return sum(line not in self.needs_no_search for line in trial.reached)

    def add(self, added: InputAdded) -> None:
        if added.label.startswith(CRASH_LABEL):
            self.crashes[added.id] = None
        elif added.label.startswith(DIFFERING_LABEL):
            self.seen_to_differ.add(added.id)
        if added.id not in self.inputs:
            label = "" if added.origin == "fuzzer" else added.label
            self.inputs[added.id] = InputInfo(
                added.origin,
                added.size,
                added.command,
                added.script,
                label,
                added.files,
                added.is_generated,
            )
            self.with_server += [added.id] * self.inputs[added.id].has_server
            if added.origin == "declaration" and INPUT not in self.inputs[added.id].sizes:
                self.makings.append(added.id)
            if added.files is not None and [file.name for file in added.files] != [INPUT]:
                self.has_whole_tests = True
            if added.origin in ("given", "repository", "literal", "declaration"):
                self.seeds.append(added.id)

    def enqueue(self, input_id: str, urgent: bool) -> None:
        trial = self.trials.get(input_id)
        # A test that differed before it had a claim runs again, to give that claim its finding.
        is_claimed = trial and trial.finding == "difference" and input_id in self.claims
        if (not trial or (is_claimed and not trial.claim)) and not self.is_pending(input_id):
            self._queue(input_id, urgent)

    def take(self, input_ids: tuple[str, ...]) -> None:
        for input_id in input_ids:
            for queue in (self.urgent, self.routine, self.waiting_finds):
                queue.pop(input_id, None)
            self.in_flight.add(input_id)

    def put_back(self, input_ids: tuple[str, ...]) -> None:
        """What a task did not get to is run by the next, since the best seeds come first."""
        left = [input_id for input_id in dict.fromkeys(input_ids) if input_id in self.in_flight]
        for input_id in left:
            self.in_flight.remove(input_id)
            self._queue(input_id, self.inputs[input_id].is_written)
        self.routine = dict.fromkeys(filter(self.routine.__contains__, left)) | self.routine

    def record(self, trial: Trial) -> bool:
        """Returns whether the trial made progress."""
        self.judged += 1
        self.in_flight.discard(trial.input)
        self.trials[trial.input] = trial
        is_unproved = not (trial.confirmed or self.witnesses.keys() >= set(trial.reached))
        if trial.is_cut_short and is_unproved and trial.input not in self.put_off:
            self.put_off.add(trial.input)
            self._queue(trial.input, urgent=False)
        lines = {
            (side, line)
            for side, run in trial.sides.items()
            for line in (*run.nearby, *run.reached)
        }
        approach = max(run.approach for run in trial.sides.values())
        # Until a target function has run, coming clearly closer is the only progress there is.
        progress = not self.lines_run.issuperset(lines) or (
            not self.lines_run and approach > self.best_approach * 1.05
        )
        if progress:
            self.lines_run |= lines
            self.best_approach = max(self.best_approach, approach)
        if self._keep_evidence(trial) or progress:
            self.pioneers.append(trial.input)
            progress = True
        if trial.input in self.closest:
            self.closest.remove(trial.input)
        bisect.insort(self.closest, trial.input, key=self.rank)
        if len(self.closest) > CLOSEST:
            dropped = self.closest.pop()
            if self.inputs[dropped].origin == "fuzzer" and dropped not in self.pioneers:
                del self.trials[dropped]
        return progress

    def replace(self, original: str, trial: Trial) -> None:
        """Let a minimised input stand for the one that it was made from."""
        self.trials[trial.input] = trial
        if key := trial.key:
            self.findings[key] = trial
        if trial.reached:
            larger = self.covering.get(original)
            if larger and set(trial.reached) >= set(larger.reached):
                del self.covering[original]
            self._cover(trial)
            self.witnesses.update(dict.fromkeys(trial.reached, trial.input))

    def rank(self, input_id: str) -> tuple[float, ...]:
        """A sort key: the closest first, and of equals the smallest."""
        trial = self.trials[input_id]
        score, *rest = closeness(trial)
        if self.needs_no_search:
            # A line that the project's tests run is only a step on the way to the others.
            sought = self.sought_lines(trial)
            score *= bool(sought or trial.differences)
            rest = [sought, *rest[1:]]
        return (-score, *(-part for part in rest), self.inputs[input_id].size)

    def _queue(self, input_id: str, urgent: bool) -> None:
        (self.urgent if urgent else self.routine)[input_id] = None
        if not urgent and self.inputs[input_id].origin == "fuzzer":
            self.waiting_finds[input_id] = None
            if input_id in self.seen_to_differ:
                finds = sorted(self.waiting_finds, key=lambda i: i not in self.seen_to_differ)
                self.waiting_finds = dict.fromkeys(finds)

    def _cover(self, trial: Trial) -> None:
        """An input can run twice, as when it is also what another was minimised to.

        Its lines may then differ, and it stays the witness of those that it reached before.
        """
        earlier = self.covering.get(trial.input)
        if earlier and not set(trial.reached) >= set(earlier.reached):
            sides = {
                side: replace(
                    run, reached=tuple(sorted({*run.reached, *earlier.sides[side].reached}))
                )
                for side, run in trial.sides.items()
            }
            trial = replace(trial, sides=sides)
        self.covering[trial.input] = trial

    def _keep_evidence(self, trial: Trial) -> bool:
        if not trial.confirmed:
            return False
        if trial.reached:
            self._cover(trial)
            for line in trial.reached:
                self.witnesses.setdefault(line, trial.input)
        if (key := trial.key) and key not in self.findings:
            self.findings[key] = trial
            return True
        return False
