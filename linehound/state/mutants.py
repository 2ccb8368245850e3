"""What a search knows of its mutants: which tests reach each, and which have been tried on it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from linehound.corpus import InputInfo
from linehound.events import MutantsMade, MutantTried, TaskFinished
from linehound.mutants import Mutant
from linehound.state.discovery import Suite
from linehound.targets import Line, Side
from linehound.tasks import MakeMutants, MutantTask, TryMutant
from linehound.verdicts import Trial

# A fuzzer's finds never end, so a mutant counts as tried against ours after this many.
ENOUGH_INPUTS = 32
_KEPT_BEFOREHAND = 2000


@dataclass
class Trials:
    """The trials of one mutant against the project's tests, or against ours."""

    # An ordered set of the tests that reach the mutant and are yet to be tried.
    waiting: dict[str, None] = field(default_factory=dict)
    missed: set[str] = field(default_factory=set)
    # These tests reach it, but could not be run to an end beside the commit.
    unclear: set[str] = field(default_factory=set)
    # In this trial, the side before is the commit and the side after is the mutant.
    caught: Trial | None = None
    turns: int = 0

    def offer(self, name: str, is_first: bool = False) -> None:
        if not self.caught and name not in self.missed:
            self.unclear.discard(name)
            self.waiting[name] = None
            if is_first:
                self.waiting = {name: None} | self.waiting


@dataclass
class Fate:
    mutant: Mutant
    cases: Trials = field(default_factory=Trials)
    inputs: Trials = field(default_factory=Trials)

    @property
    def is_caught(self) -> bool:
        return bool(self.cases.caught or self.inputs.caught)

    def of(self, task: TryMutant) -> Trials:
        return self.cases if task.are_cases else self.inputs


# Says whose tests catch a mutant. With "ours-alone" the project's are known to miss it, and with
# "ours" nothing is known of them.
Standing = Literal["project", "ours-alone", "ours", "missed", "untried"]


class _Witness(NamedTuple):
    is_chosen: bool
    size: int
    reached: frozenset[tuple[Side, Line]]


@dataclass
class Mutants:
    is_asked: bool = False
    # All mutants that were written into the build, compiled or not. They identify that build.
    written: tuple[Mutant, ...] = ()
    # The mutants that compiled, by their numbers.
    fates: dict[int, Fate] = field(default_factory=dict)
    seconds: float = 0.0
    # What has ended the trials against the project's tests (True) or against ours (False).
    problems: dict[bool, str] = field(default_factory=dict)
    _witnesses: dict[str, _Witness] = field(default_factory=dict)

    @property
    def survivors(self) -> list[Mutant]:
        """The mutants that some test has missed, and none has caught."""
        fates = (fate for fate in self.fates.values() if not fate.is_caught)
        return [fate.mutant for fate in fates if fate.cases.missed or fate.inputs.missed]

    def standings(self, suite: Suite, is_suite_due: bool) -> dict[Standing, list[Fate]]:
        """`is_suite_due` says that the run looks for the project's tests."""
        listed = suite.listed
        has_tests = bool(listed and listed.cases)
        is_whole = (suite.is_answered or not is_suite_due) and not (suite.waiting or suite.stopped)
        is_whole &= not (listed and listed.result.problem and not has_tests)
        found: dict[Standing, list[Fate]] = {}
        for fate in self.fates.values():
            cases, inputs = fate.cases, fate.inputs
            cases_miss = is_whole and not (cases.waiting or cases.unclear)
            is_left = inputs.waiting or (inputs.unclear and not inputs.missed)
            standing: Standing = "untried"
            if cases.caught:
                standing = "project"
            elif inputs.caught:
                standing = "ours-alone" if cases_miss and has_tests else "ours"
            elif cases_miss and (len(inputs.missed) >= ENOUGH_INPUTS or not is_left):
                standing = "missed"
            found.setdefault(standing, []).append(fate)
        return found

    def made(self, event: MutantsMade, suite: Suite) -> None:
        self.written = event.written
        self.fates = {m.number: Fate(m) for m in event.written if m.number in event.compiled}
        for first, *_ in suite.trials.values():
            self.case_ran(first)
        # The smallest test that catches a mutant is the easiest to read.
        for input_id, witness in sorted(self._witnesses.items(), key=lambda pair: pair[1].size):
            self._offer(input_id, witness)
        self._witnesses.clear()

    def case_ran(self, trial: Trial) -> None:
        for fate in self._reached(frozenset(trial.reached)):
            if trial.sides["after"].is_clean:
                fate.cases.offer(trial.input)
            else:
                fate.cases.unclear.add(trial.input)

    def input_ran(self, trial: Trial, info: InputInfo) -> None:
        if trial.reached and trial.sides["after"].is_clean:
            is_chosen = info.origin in ("given", "model")
            witness = _Witness(is_chosen, info.size, frozenset(trial.reached))
            if self.fates:
                self._offer(trial.input, witness)
            elif is_chosen or len(self._witnesses) < _KEPT_BEFOREHAND:
                self._witnesses[trial.input] = witness

    def dispatched(self, task: MutantTask) -> None:
        if isinstance(task, MakeMutants):
            self.is_asked = True
        else:
            self.fates[task.mutant].of(task).turns += 1

    def tried(self, event: MutantTried, task: TryMutant) -> None:
        trials = self.fates[task.mutant].of(task)
        trials.missed.update(event.missed)
        trials.unclear.update(event.unclear)
        for name in (*event.missed, *event.unclear):
            trials.waiting.pop(name, None)
        if event.caught:
            trials.caught, trials.waiting = event.caught, {}
            # A test that catches one mutant is likely to catch its neighbours.
            for other in (fate.of(task) for fate in self.fates.values()):
                if event.caught.input in other.waiting:
                    other.offer(event.caught.input, is_first=True)

    def ended(self, task: MutantTask, finished: TaskFinished | None) -> None:
        self.seconds += finished.seconds if finished else 0
        if finished and finished.problem:
            self.problems[isinstance(task, TryMutant) and task.are_cases] = finished.problem

    def _offer(self, input_id: str, witness: _Witness) -> None:
        for fate in self._reached(witness.reached):
            fate.inputs.offer(input_id, witness.is_chosen)

    def _reached(self, lines: frozenset[tuple[Side, Line]]) -> list[Fate]:
        return [f for f in self.fates.values() if not lines.isdisjoint(f.mutant.reached_by)]
