"""Tries a script as cheaply as it can, and keeps those that show something new.

A try is one run of one side, and of the other only if the first has anything to compare. Only what
then stands out gets a trial.
"""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from linehound.runtime.build.built import Build
from linehound.runtime.execute.outputs import ADDRESS
from linehound.runtime.execute.runner import Runner
from linehound.runtime.execute.runs import Run
from linehound.runtime.execute.sandboxes import Memory
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.vary.script_seeds import Script
from linehound.settings import Settings
from linehound.targets import Side, Subject, other_side

_MAX_COMPARED_BYTES = 1 << 16
# A try may take this long, and so many times the quickest run on top.
_LEAST_SECONDS, _SLOWER = 0.04, 10
# Besides those that are the first at a line, so many excerpts that run the change are kept.
_MOST_WAYS = 40
# A difference that is no failure must come again so often, each time in another second.
_REPEATS = 3
# So many differences of one shape are looked into, and then ever fewer.
_OF_A_SHAPE = 8


class _Difference(NamedTuple):
    script: Script
    # What differs, and what that is on each side.
    aspect: Callable[[Run], object]
    seen: Mapping[Side, object]
    seen_at: float
    repeats: int = 1


class ScriptRuns:
    """Close it after use."""

    def __init__(
        self, bench: Testbench, subject: Subject, builds: Mapping[Side, Build], settings: Settings
    ) -> None:
        self._bench, sides = bench, subject.sides
        suspect: Side = "before" if settings.goal == "reproduce" else "after"
        # This side runs first, and its lines guide the search. A commit may only remove lines.
        self.side = min(sides, key=lambda side: (not sides[side].functions, side != suspect))
        self._is_suspect = self.side == suspect
        self._runners = {
            side: Runner(builds[side], version, settings, keeps_coverage=side == self.side)
            for side, version in sides.items()
        }
        self.longest = bench.short_limit(0)
        self._quickest = self.longest / _SLOWER
        # The lines that other tests have run, and the keys of their findings.
        self.known: set[object] = set()
        self._shown: set[tuple[bool, object]] = set()
        self._ways: set[object] = set()
        self._shapes: Counter[object] = Counter()
        self._unsettled: deque[_Difference] = deque()
        self._finds: list[Script] = []

    def close(self) -> None:
        for runner in self._runners.values():
            runner.close()

    @property
    def usual_limit(self) -> float:
        return _LEAST_SECONDS + _SLOWER * self._quickest

    def run(self, script: Script, limit: float, heeds_output: bool = True) -> tuple[Run, bool]:
        """The first side's run, and whether its output is heeded and the same as the other's."""
        run, other = self._runners[self.side].run(script.test, timeout=limit), other_side(self.side)
        execution, prints_alike = run.execution, heeds_output
        self._quickest = min(self._quickest, execution.seconds)
        is_dull = works(run) and self._is_suspect and not (heeds_output and _outputs(run))
        if other in self._runners and not is_dull:
            # If one side is stopped, only a much quicker end of the other means anything.
            limit *= 0.4 if execution.cut_short else 3
            runs = {self.side: run, other: self._runners[other].run(script.test, timeout=limit)}
            prints_alike &= _outputs(run) == _outputs(runs[other])
            if _ending(run) != _ending(runs[other]):
                self._look_into(script, runs, _ending)
            elif execution.is_clean and heeds_output and not prints_alike:
                self._look_into(script, runs, _outputs)
        if execution.is_clean:
            self._keep_for_its_lines(script, run)
        return run, prints_alike

    def finds(self, are_last: bool = False) -> list[Script]:
        """Those since the last call. A difference takes a few seconds to become one."""
        while self._unsettled and (are_last or time.monotonic() > self._unsettled[0].seen_at + 1):
            self._run_again(self._unsettled.popleft())
        finds, self._finds = self._finds, []
        return finds

    def _look_into(
        self, script: Script, runs: Mapping[Side, Run], aspect: Callable[[Run], object]
    ) -> None:
        # A side that gives up early is spared whatever the rest of the script has to do.
        is_stopped = any(run.execution.cut_short for run in runs.values())
        if is_stopped and not any(works(run) or run.execution.failure for run in runs.values()):
            return
        # A commit that means to change a result does so in hundreds of scripts.
        shape = bool(script.label), *((_ending(r), r.execution.reached) for r in runs.values())
        self._shapes[shape] += 1
        if self._shapes[shape] > _OF_A_SHAPE and self._shapes[shape].bit_count() > 1:
            return
        if all(run.execution.is_clean for run in runs.values()):
            seen = {side: aspect(run) for side, run in runs.items()}
            self._unsettled.append(_Difference(script, aspect, seen, time.monotonic()))
        else:
            self._keep_for_its_difference(script)

    def _run_again(self, difference: _Difference) -> None:
        """A hash that is seeded by the clock, or by an address, can part the sides by chance."""
        for side, seen in difference.seen.items():
            # On the commit alone, an output that depends on memory is a finding.
            memory = Memory(is_shifted=side == "before" and difference.repeats == 1)
            test = difference.script.test
            run = self._runners[side].run(test, timeout=self.longest, memory=memory)
            if difference.aspect(run) != seen:
                return
        if difference.repeats < _REPEATS:
            later = difference._replace(seen_at=time.monotonic(), repeats=difference.repeats + 1)
            self._unsettled.append(later)
        else:
            self._keep_for_its_difference(difference.script)

    def _keep_for_its_difference(self, script: Script) -> None:
        trial = self._bench.try_edited(script.test, self.longest, "sample")
        self._keep_if_new(script, [trial.key] if trial and trial.differences else [])

    def _keep_for_its_lines(self, script: Script, run: Run) -> None:
        """The fuzzer needs small seeds, even for a line that a whole script is known to run."""
        reached, nearby = run.execution.reached, run.execution.nearby
        marks: list[object] = [(self.side, line) for line in (*reached, *nearby)]
        if not works(run):
            script = script._replace(label="")
        elif script.label and reached and len(self._ways) < _MOST_WAYS:
            self._ways.add((reached, nearby))
            marks.append((reached, nearby))
        self._keep_if_new(script, marks)

    def _keep_if_new(self, script: Script, marks: Iterable[object]) -> None:
        """What a made-up script has shown means more when one of the project's shows it again."""
        is_own = bool(script.label)
        news = {(is_own, mark) for mark in marks if is_own or mark not in self.known} - self._shown
        if news:
            self._shown |= news | {(False, mark) for _, mark in news}
            self._finds.append(script)


def works(run: Run) -> bool:
    return run.execution.is_clean and not run.execution.status


def _ending(run: Run) -> object:
    return run.execution.ended_by, run.execution.failure_signature


def _outputs(run: Run) -> list[bytes]:
    """Their words in no order, since a language seldom says in which order a table is listed."""
    whole = b" ".join((run.stdout, run.stderr, *run.files.values()))[:_MAX_COMPARED_BYTES]
    return sorted(ADDRESS.sub(b"@", whole).split())
