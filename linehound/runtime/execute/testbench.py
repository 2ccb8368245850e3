"""Proves what a test shows: runs it on every side, and confirms in fresh processes what is new."""

import contextlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from msgspec.structs import replace

from linehound.errors import ToolError
from linehound.runtime.build.built import Build
from linehound.runtime.execute.depth import Depth
from linehound.runtime.execute.sides import Executions, Sides
from linehound.runtime.execute.volatile import steadily_differing
from linehound.runtime.sandbox import deadline
from linehound.runtime.sandbox.bubblewrap import SandboxLost
from linehound.settings import Settings
from linehound.targets import Line, Side, Subject
from linehound.tests import Test
from linehound.verdicts import WANDERING, Channel, Execution, Trial, compare

# A coin-flip output passes five reruns on both sides once in 500 tries. A program that has shown
# noise before gets many tries, and so needs more.
RERUNS, NOISY_RERUNS = 5, 10
# Runs that hit a limit are too slow to repeat, and an old failure accuses no commit.
_FEW_RERUNS = 2
# A false regression costs most. A coin-flip crash passes these once in eight million tries.
FAILURE_RERUNS = 12
# A run that is merely a little slower than the limit is no hang.
_TIMEOUT_MARGIN = 2
# A short time limit is this long, or so many times what a run should take.
_SHORT_SECONDS, _SHORT_FACTOR = 0.5, 10


@dataclass
class Known:
    """What has been confirmed already, and so is not worth confirming again."""

    keys: set[str] = field(default_factory=set)
    lines: set[tuple[Side, Line]] = field(default_factory=set)

    def has_lines_of(self, trial: Trial) -> bool:
        return self.lines.issuperset(trial.reached)

    def add(self, trial: Trial) -> None:
        if trial.confirmed:
            self.keys.update(filter(None, [trial.key]))
            self.lines.update(trial.reached)


class Testbench:
    """Both sides of one subject, ready to run. Use it from one thread, and close it."""

    __test__ = False

    def __init__(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        self._goal, self._timeout = settings.goal, settings.timeout
        self.usual_command = settings.command
        self.sides = Sides(subject, builds, settings)
        # By the finding that a first run suggested: how often it has come up since reruns first
        # refuted it, and the channels that were noise.
        self._refutations: Counter[str] = Counter()
        self._noise: dict[str, set[Channel]] = {}
        self._quickest = settings.timeout

    def close(self) -> None:
        self.sides.close()

    def short_limit(self, expected: float) -> float:
        return min(self._timeout, max(_SHORT_SECONDS, _SHORT_FACTOR * expected))

    def try_once(self, test: Test, timeout: float | None = None, depth: Depth = "all") -> Trial:
        """One quick run on each side. The trial is unconfirmed."""
        sides = self.sides.run(test, timeout=timeout, depth=depth)
        self._quickest = min(self._quickest, max(run.seconds for run in sides.values()))
        return compare(test.identity(self.usual_command), sides, self._goal)

    def try_edited(self, test: Test, timeout: float, depth: Depth = "all") -> Trial | None:
        """There is no trial if an edit, such as dropping a variable, keeps it from starting."""
        try:
            return self.try_once(test, timeout, depth)
        except SandboxLost:
            raise
        except ToolError:
            return None

    def prove(
        self,
        test: Test,
        known: Known | None = None,
        *,
        at_a_glance: bool = False,
        may_wait: bool = False,
    ) -> Trial:
        """A glance has a short time limit. If that stops all sides, the test gets the full one only
        for the sake of a new line, and not even then if it `may_wait`.
        """
        known, limit = known or Known(), self.short_limit(self._quickest)
        if not at_a_glance or limit == self._timeout:
            return self._settled(self.try_once(test), test, known, "all")
        trial = self.try_once(test, limit, "sample")
        stopped = [run.ending == "timeout" for run in trial.sides.values()]
        if not any(stopped):
            return self._settled(trial, test, known, "all")
        if all(stopped) and not trial.failure and (may_wait or known.has_lines_of(trial)):
            return trial
        # A slow sample takes the time of a hundred others, so only a line's first is looked into.
        trial = self.try_once(test, depth="outputs")
        return self._settled(trial, test, known, "outputs" if known.has_lines_of(trial) else "all")

    def _settled(self, trial: Trial, test: Test, known: Known, depth: Depth) -> Trial:
        """Confirms what is new in a first try."""
        # Noise can hide a real difference of the same shape, so try again, ever more rarely.
        # A failure that only one side has is never passed over.
        if trial.key in self._noise and "failure" not in trial.differences:
            self._refutations[trial.key] += 1
            if self._refutations[trial.key].bit_count() > 1:
                quiet = compare(trial.input, trial.sides, self._goal, self._noise[trial.key])
                trial = replace(quiet, finding=None, signature=None, identity=None)
        is_new = trial.key and trial.key not in known.keys
        if is_new or not known.has_lines_of(trial):
            # Only the proof of a failure that is already found may go beyond the budget.
            with deadline.lifted() if is_new and trial.fails_or_hangs else contextlib.nullcontext():
                trial = self._confirm(trial, test, depth)
            known.add(trial)
            return trial
        return _without_reports(trial)

    def _confirm(self, first: Trial, test: Test, depth: Depth) -> Trial:
        timed_out = [run.ending == "timeout" for run in first.sides.values()]
        timeout = self._timeout * (_TIMEOUT_MARGIN if len(set(timed_out)) > 1 else 1)
        rounds: list[Executions] = []
        while len(rounds) < self._reruns_for(first, rounds):
            # The sides take turns, so that a clock that ticks in between cannot part them.
            rounds.append(self.sides.run(test, fresh=True, timeout=timeout, depth=depth))
            # A difference that shows by itself needs no further look inside.
            if not any(_is_inner(sides) for sides in (first.sides, rounds[0])):
                depth = "again"

        runs = {side: _steadied([each[side] for each in rounds]) for side in first.sides}
        noisy = {
            channel
            for channel in get_args(Channel)
            for own in runs.values()
            if any(run.observed(channel) != own[0].observed(channel) for run in own)
        }
        noisy -= steadily_differing(runs["after"])
        sides = {side: _in_common(own) for side, own in runs.items()}
        # Of sides that both fail, at varying places, nothing shows that either is worse.
        if WANDERING in {run.failure_key for run in sides.values()} and len(_failing(sides)) > 1:
            sides = {side: _wandering(run) for side, run in sides.items()}
        trial, agreed = compare(first.input, sides, self._goal, noisy), len(rounds)
        failed = [r for r in (first.sides, *rounds) if any(run.failure for run in r.values())]
        if failed and ("failure" in noisy or not trial.failure):
            # A failure that comes and goes takes the outputs with it, and proves nothing.
            noisy = set(get_args(Channel))
            shown = {
                side: replace(run, reached=sides[side].reached) for side, run in failed[-1].items()
            }
            trial = compare(first.input, shown, self._goal, noisy)
            assert trial.failure
            signature = f"flaky: {trial.failure.signature}"
            trial = replace(trial, finding="flaky", signature=signature, identity=None)
            agreed = sum(any(run.failure for run in r.values()) for r in rounds)
        if first.key and trial.key != first.key:
            self._noise[first.key] = noisy or set(first.differences)
        calls = self.sides.calls_of(test) if trial.finding else {}
        return replace(trial, reruns=len(rounds), agreed=agreed, calls=calls)

    def _reruns_for(self, first: Trial, rounds: list[Executions]) -> int:
        latest = [first, *(compare(first.input, r, self._goal) for r in rounds[:1])]
        if not (first.fails_or_hangs or latest[-1].differences or latest[-1].failure):
            return 1
        if first.key in self._noise and len(set(map(_failing, rounds))) > 1:
            # The finding has come and gone before, and now does so again.
            return len(rounds)
        if "before" in first.sides and all(trial.finding == "pre-existing" for trial in latest):
            return _FEW_RERUNS
        is_one_sided = any("failure" in trial.differences for trial in latest)
        if first.is_cut_short:
            # Given more time the side may have come to its end, and the failure is then a claim.
            is_claim = any(trial.finding in ("regression", "fixed") for trial in latest)
            return RERUNS if is_claim else _FEW_RERUNS
        if is_one_sided:
            return FAILURE_RERUNS
        return NOISY_RERUNS if self._noise else RERUNS


def _is_inner(sides: Executions) -> bool:
    """Whether it may have taken a run of its own to see what they show."""
    return any(run.failure or run.value for run in sides.values())


def _failing(sides: Executions) -> frozenset[Side]:
    return frozenset(side for side, run in sides.items() if run.failure)


def _steadied(runs: list[Execution]) -> list[Execution]:
    """A side that fails in every run does not contradict itself by failing at several places."""
    if len({run.failure_key for run in runs}) == 1 or not all(run.failure for run in runs):
        return runs
    return list(map(_wandering, runs))


def _wandering(run: Execution) -> Execution:
    return replace(run, failure=run.failure and replace(run.failure, identity=WANDERING))


def _in_common(runs: list[Execution]) -> Execution:
    """The first run, credited only with the lines and the traits that all have."""
    always = set.intersection(*(set(run.reached) for run in runs))
    traits = tuple(trait for trait in runs[0].traits if all(trait in run.traits for run in runs))
    return replace(runs[0], reached=tuple(sorted(always)), traits=traits)


def _without_reports(trial: Trial) -> Trial:
    """A known failure's report is in the log once already."""
    if not trial.failure:
        return trial
    sides = {
        side: replace(run, failure=run.failure and replace(run.failure, report=""))
        for side, run in trial.sides.items()
    }
    return replace(trial, sides=sides)
