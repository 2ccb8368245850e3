"""What a search knows of its first tests and of the project's own, and what is still to do."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from linehound.events import InputAdded, SuiteListed, TaskFinished
from linehound.project_tests import (
    OnOldCode,
    ProjectTest,
    SuiteResult,
    TestRun,
    guards_code,
    standing_of,
)
from linehound.targets import AS_MADE, BOTH_AS_MADE, SIDES, Line, Side
from linehound.tasks import ConfirmCase, FindTests, ListCases, RunCases, Source, SuiteTask
from linehound.verdicts import Trial


@dataclass
class Starts:
    # The inputs that have no command yet.
    samples: dict[str, InputAdded] = field(default_factory=dict)
    # By source: how often it was asked, and with how many samples it was last asked.
    asked: Counter[Source] = field(default_factory=Counter)
    fed: dict[Source, int] = field(default_factory=dict)
    # How many commands and harnesses read an input.
    readers: int = 0
    # When the last first answer came or, if that was later, the workers to judge it.
    found_at: float = 0.0

    def dispatched(self, task: FindTests) -> None:
        self.asked[task.source] += 1
        self.fed[task.source] = len(task.samples)


@dataclass
class Rounds:
    """How far the varying of sequences of calls, exchanges with a server or scripts has come."""

    rounds: int = 0
    # Further rounds would find nothing new, or none can be run.
    is_spent: bool = False
    has_run: bool = False

    def ended(self, finished: TaskFinished | None) -> None:
        self.is_spent = bool(finished and finished.problem)
        self.has_run |= bool(finished and not finished.problem)


@dataclass
class Suite:
    """Tests are known by their names. Each dict of None is an ordered set, the nearest first."""

    seeks_fixes: bool
    has_targets: bool
    has_parent: bool
    # How often the tests were asked for, and whether an answer came, even if it was "none".
    listings: int = 0
    is_answered: bool = False
    listed: SuiteListed | None = None
    waiting: dict[str, None] = field(default_factory=dict)
    changed: frozenset[str] = frozenset()
    # For each test that ran: its first trial, and those that were to confirm a failure.
    trials: dict[str, list[Trial]] = field(default_factory=dict)
    suspects: dict[str, None] = field(default_factory=dict)
    regressions: set[str] = field(default_factory=set)
    # The tests that a time limit has stopped, each with that limit.
    stopped: dict[str, float] = field(default_factory=dict)
    # The stopped tests that come near the change, and are yet to run in the project's own build.
    too_slow: dict[str, None] = field(default_factory=dict)
    # The tests that pass and may guard the commit's code, and how they do without that code.
    guards: dict[str, None] = field(default_factory=dict)
    on_old_code: dict[str, Trial] = field(default_factory=dict)
    # The tests that pass near the change, and are yet to run in the project's own build.
    to_run_plainly: dict[str, None] = field(default_factory=dict)
    reached: set[tuple[Side, Line]] = field(default_factory=set)
    in_flight: set[str] = field(default_factory=set)
    seconds: float = 0.0
    problem: str | None = None
    # An Executor with time to spare has failed to help, as when it could not build them in time.
    refuses_help: bool = False

    def found(self, event: SuiteListed) -> None:
        self.listed, self.waiting = event, dict.fromkeys(event.cases)
        self.changed = frozenset(event.changed)
        self.regressions = {test.name for test in event.result.regressions}
        self.reached = set(event.result.reached)

    def dispatched(self, task: SuiteTask) -> None:
        match task:
            case ListCases():
                self.listings += 1
            case RunCases():
                self.in_flight.update(task.cases)
            case ConfirmCase():
                del self.suspects[task.case]

    def ended(self, task: SuiteTask, finished: TaskFinished | None) -> None:
        """`finished` is None for a task that was cancelled."""
        problem = finished and finished.problem
        is_help = isinstance(task, RunCases) and task.is_help
        self.seconds += finished.seconds if finished and not is_help else 0
        self.is_answered |= bool(finished)
        if isinstance(task, RunCases):
            self.in_flight.difference_update(task.cases)
            if is_help:
                self.refuses_help |= bool(problem)
            elif problem and task.pair == SIDES:
                self.problem = problem
            elif problem:
                queues = {AS_MADE: self.to_run_plainly, BOTH_AS_MADE: self.too_slow}
                queues.get(task.pair, self.guards).clear()

    def tried(self, trial: Trial, task: SuiteTask) -> None:
        name, standing = trial.input, standing_of(trial)
        if isinstance(task, ConfirmCase):
            self.trials[name].append(trial)
            self.regressions.discard(name)
            if standing == "regression":
                self.regressions.add(name)
        elif trial.pair == AS_MADE:
            self.to_run_plainly.pop(name, None)
            if standing == "unconfirmed":
                self.trials[name].append(trial)
                self.suspects[name] = None
        elif trial.pair == BOTH_AS_MADE:
            self.too_slow.pop(name, None)
            self.stopped.pop(name, None)
            self.trials[name].append(trial)
            self.reached.update(trial.reached)
            if standing == "unconfirmed":
                self.suspects[name] = None
            elif self.changed and _passes(trial):
                # That the old code passes without a sanitizer does not refute what one has found.
                earlier = self.on_old_code.get(name)
                if guards_code(trial) or not (earlier and _fails_before_a_stop(earlier)):
                    self.on_old_code[name] = trial
        elif trial.pair != SIDES:
            self.on_old_code[name] = trial
            self.reached.update(trial.reached)
            self.guards.pop(name, None)
        else:
            self.trials[name] = [trial]
            self.reached.update(trial.reached)
            self.waiting.pop(name, None)
            self.stopped.pop(name, None)
            if standing == "stopped":
                self.stopped[name] = task.seconds
            elif standing == "unconfirmed":
                self.suspects[name] = None
            # Names do not always tell which files a test reads, so the lines that it ran count too.
            is_near = name in self.changed or trial.sides["after"].reached
            self.too_slow.pop(name, None)
            if standing == "stopped" and (is_near or not self.has_targets):
                self.too_slow[name] = None
            if self.changed and is_near and _passes(trial):
                self.guards[name] = None
            if self.has_parent and _passes(trial) and (is_near or not self.has_targets):
                self.to_run_plainly[name] = None

    @property
    def near_cases(self) -> list[str]:
        """The cases that run a changed function, the nearest first.

        A quick one counts if its batch did, and one that has not run yet if it did in an ancestor.
        """
        if not self.listed:
            return []
        near = set(self.listed.remembered) - self.trials.keys()
        for name, (first, *_) in self.trials.items():
            if first.is_near:
                near.add(name)
        return [name for name in self.listed.cases if name in near]

    @property
    def result(self) -> SuiteResult | None:
        if not self.listed or not self.listed.cases:
            return self.listed.result if self.listed else None
        ran = (ProjectTest.of(self.trials[n]) for n in self.listed.cases if n in self.trials)
        added, failed = self._failures_on_old_code()
        failing = {trial.input: trial.sides["before"] for trial in failed}
        fixed = (n for n, (t, *_) in self.trials.items() if t.finding == "fixed" and t.confirmed)
        guarding = (n for n, t in self.on_old_code.items() if t.finding == "fixed" and t.confirmed)
        tests = (
            replace(test, on_old_code=TestRun.of(failing[test.name]))
            if test.name in failing
            else test
            for test in ran
        )
        return replace(
            self.listed.result,
            tests=tuple(tests),
            reached=tuple(sorted(self.reached)),
            added_tests=added or self._added_tests(),
            problem=self.listed.result.problem or self.problem,
            seconds=round(self.seconds, 2),
            reproductions=tuple(sorted({*fixed, *guarding})) if self.seeks_fixes else (),
            only_instrumented=len(self.to_run_plainly),
        )

    def _failures_on_old_code(self) -> tuple[OnOldCode | None, list[Trial]]:
        """The most that is shown, and the trials that show it."""
        guarding = list(filter(guards_code, self.on_old_code.values()))
        shown: dict[OnOldCode, list[Trial]] = {
            "fail": [trial for trial in guarding if trial.confirmed],
            "fail-once": guarding,
            "fail-instrumented": list(filter(_fails_before_a_stop, self.on_old_code.values())),
        }
        return next((pair for pair in shown.items() if pair[1]), (None, []))

    def _added_tests(self) -> OnOldCode | None:
        passed = {name for name, (first, *_) in self.trials.items() if _passes(first)}
        if self.changed.isdisjoint(passed | self.on_old_code.keys()):
            return "unknown" if self.guards else None
        runs = [trial.sides["before"] for trial in self.on_old_code.values()]
        obstacles = {run.failure.excuse for run in runs if run.failure}
        if "build" in obstacles or any(run.ending == "not-compiled" for run in runs):
            return "not-built"
        is_whole = not self.guards and self.on_old_code.keys() >= self.changed
        is_clean = not (obstacles or any(run.cut_short for run in runs))
        return "pass" if is_whole and is_clean else "unknown"


def _fails_before_a_stop(trial: Trial) -> bool:
    """The old code fails, and the commit's run was stopped, perhaps before that place."""
    failure = trial.sides["before"].failure
    return bool(failure and not failure.excuse) and trial.sides["after"].ending == "timeout"


def _passes(trial: Trial) -> bool:
    return standing_of(trial) in ("passes", "passes-now", "tells-of-failure")
