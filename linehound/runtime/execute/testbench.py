"""Judges inputs: runs them on every side, and confirms in fresh processes whatever is new."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from msgspec.structs import replace

from linehound.events import content_id
from linehound.runtime.build.built import Build
from linehound.runtime.execute.runner import Runner
from linehound.runtime.sandbox.supervisor import STACK_BYTES
from linehound.settings import Settings
from linehound.targets import Line, Side, Subject, other_side
from linehound.tests import Command
from linehound.verdicts import STACK_OVERFLOW, Channel, Execution, Trial, compare

# A coin-flip output passes five reruns on both sides once in 500 tries. A program that has shown
# noise before gets many tries, and so needs more. Runs that hit a limit are too slow to repeat.
RERUNS, NOISY_RERUNS, SLOW_RERUNS = 5, 10, 2
# A false regression costs most. A coin-flip crash passes these once in eight million tries.
FAILURE_RERUNS = 12
# A run that is merely a little slower than the limit is no hang.
_TIMEOUT_MARGIN = 2
_OPEN_COMMANDS = 2
# A short time limit is this long, or so many times what a run should take.
_SHORT_SECONDS, _SHORT_FACTOR = 0.5, 10

Sides = dict[Side, Execution]


@dataclass
class Known:
    """What has been confirmed already, and so is not worth confirming again."""

    signatures: set[str] = field(default_factory=set)
    lines: set[tuple[Side, Line]] = field(default_factory=set)

    def add(self, trial: Trial) -> None:
        if trial.confirmed:
            self.signatures.update(filter(None, [trial.signature]))
            self.lines.update(trial.reached)


class Testbench:
    """Both sides of one subject, ready to run. Use it from one thread, and close it."""

    __test__ = False

    def __init__(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        self._subject, self._builds, self._settings = subject, builds, settings
        self._runners: dict[str, dict[Side, Runner]] = {}
        # By the signature that a first run suggested: how often it has come up since reruns first
        # refuted it, and the channels that were noise.
        self._refutations: Counter[str] = Counter()
        self._noise: dict[str, set[Channel]] = {}
        self._quickest = settings.timeout

    def close(self) -> None:
        while self._runners:
            self._close_oldest()

    def why_not_forking(self) -> str | None:
        runners = (runner for pair in self._runners.values() for runner in pair.values())
        return next((runner.why_not_forking for runner in runners if runner.why_not_forking), None)

    def short_limit(self, expected: float) -> float:
        return min(self._settings.timeout, max(_SHORT_SECONDS, _SHORT_FACTOR * expected))

    def try_once(
        self, content: bytes, command: str | None = None, timeout: float | None = None
    ) -> Trial:
        """One quick run on each side. The trial is unconfirmed."""
        sides = {side: r.run(content, timeout=timeout) for side, r in self._for(command).items()}
        self._quickest = min(self._quickest, max(run.seconds for run in sides.values()))
        return compare(content_id(content, command), sides, self._settings.goal)

    def judge(
        self,
        content: bytes,
        command: str | None = None,
        known: Known | None = None,
        *,
        at_a_glance: bool = False,
    ) -> Trial:
        known = known or Known()
        glanced = self._glance(content, command, known) if at_a_glance else None
        trial = glanced or self.try_once(content, command)
        if trial.signature in self._noise:
            self._refutations[trial.signature] += 1
            # Noise can hide a real finding of the same shape, so try again, ever more rarely.
            if self._refutations[trial.signature].bit_count() > 1:
                noise = self._noise[trial.signature]
                trial = replace(
                    compare(trial.input, trial.sides, self._settings.goal, noise),
                    finding=None,
                    signature=None,
                )
        is_new = trial.signature and trial.signature not in known.signatures
        if is_new or not known.lines.issuperset(trial.reached):
            trial = self._confirm(trial, content, command)
            known.add(trial)
            return trial
        return _without_reports(trial)

    def _glance(self, content: bytes, command: str | None, known: Known) -> Trial | None:
        """Under a short time limit. None if a run that it stopped may have more to show."""
        limit = self.short_limit(self._quickest)
        if limit == self._settings.timeout:
            return None
        trial = self.try_once(content, command, limit)
        stopped = [run.ending == "timeout" for run in trial.sides.values()]
        is_dull = all(stopped) and not trial.failure and known.lines.issuperset(trial.reached)
        return trial if is_dull or not any(stopped) else None

    def _confirm(self, first: Trial, content: bytes, command: str | None) -> Trial:
        runners = self._for(command)
        timed_out = [run.ending == "timeout" for run in first.sides.values()]
        timeout = self._settings.timeout * (_TIMEOUT_MARGIN if len(set(timed_out)) > 1 else 1)
        rounds: list[Sides] = []
        while len(rounds) < self._reruns_for(first, rounds):
            # The sides take turns, so that a clock that ticks in between cannot part them.
            rounds.append(
                {side: r.run(content, fresh=True, timeout=timeout) for side, r in runners.items()}
            )
        self._level_stacks(rounds, runners, content)

        noisy = {
            channel
            for channel in get_args(Channel)
            for side in runners
            if any(r[side].observed(channel) != rounds[0][side].observed(channel) for r in rounds)
        }
        sides = {side: _common_lines([r[side] for r in rounds]) for side in runners}
        trial = compare(first.input, sides, self._settings.goal, noisy)
        agreed = len(rounds)
        failed = [r for r in (first.sides, *rounds) if any(run.failure for run in r.values())]
        if failed and ("failure" in noisy or not trial.failure):
            # A failure that comes and goes takes the outputs with it, and proves nothing.
            noisy = set(get_args(Channel))
            shown = {
                side: replace(run, reached=sides[side].reached) for side, run in failed[-1].items()
            }
            trial = compare(first.input, shown, self._settings.goal, noisy)
            assert trial.failure
            trial = replace(trial, finding="flaky", signature=f"flaky: {trial.failure.signature}")
            agreed = sum(any(run.failure for run in r.values()) for r in rounds)
        if first.signature and trial.signature != first.signature:
            self._noise[first.signature] = noisy or set(first.differences)
        return replace(trial, reruns=len(rounds), agreed=agreed)

    def _reruns_for(self, first: Trial, rounds: list[Sides]) -> int:
        latest = [first, *(compare(first.input, r, self._settings.goal) for r in rounds[:1])]
        if not any(trial.differences or trial.failure for trial in latest):
            return 1
        is_one_sided = any("failure" in trial.differences for trial in latest)
        if any(run.cut_short for run in first.sides.values()):
            return RERUNS if is_one_sided else SLOW_RERUNS
        if is_one_sided:
            return FAILURE_RERUNS
        return NOISY_RERUNS if self._noise else RERUNS

    def _level_stacks(
        self, rounds: list[Sides], runners: dict[Side, Runner], content: bytes
    ) -> None:
        """Sides that run out of stack within a factor of two of each other fail the same way."""
        for side, run in rounds[0].items():
            other = other_side(side)
            overflows = run.failure and run.failure.kind == STACK_OVERFLOW
            if not overflows or other not in runners or rounds[0][other].failure:
                continue
            if runners[side].run(content, fresh=True, stack_bytes=STACK_BYTES * 2).failure:
                continue
            cramped = runners[other].run(content, fresh=True, stack_bytes=STACK_BYTES // 2)
            if cramped.failure_signature == run.failure_signature:
                for sides in rounds:
                    sides[other] = replace(
                        cramped, stdout=sides[side].stdout, files=sides[side].files
                    )

    def _for(self, command: str | None) -> dict[Side, Runner]:
        text = command or self._settings.run or ""
        if text not in self._runners:
            if len(self._runners) == _OPEN_COMMANDS:
                self._close_oldest()
            changed = [
                path
                for change in self._subject.changes
                for path in (change.old_path, change.new_path)
                if path
            ]
            self._runners[text] = {
                side: Runner(
                    self._builds[side], version, Command.for_inputs(text), self._settings, changed
                )
                for side, version in self._subject.sides.items()
            }
        return self._runners[text]

    def _close_oldest(self) -> None:
        for runner in self._runners.pop(next(iter(self._runners))).values():
            runner.close()


def _common_lines(runs: list[Execution]) -> Execution:
    """The first run, credited only with the lines that ran every time."""
    always = set.intersection(*(set(run.reached) for run in runs))
    return replace(runs[0], reached=tuple(sorted(always)))


def _without_reports(trial: Trial) -> Trial:
    """A known failure's report is in the log once already."""
    if not trial.failure:
        return trial
    sides = {
        side: replace(run, failure=run.failure and replace(run.failure, report=""))
        for side, run in trial.sides.items()
    }
    return replace(trial, sides=sides)
