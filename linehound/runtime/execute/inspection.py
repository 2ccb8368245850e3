"""Looks for the failures that do not stop a program with a signal or a sanitizer's report.

These are leaks, undefined behaviour, and assertions that merely exit. They are looked for in a run
of their own, so that they cost the fuzzer nothing and cannot disturb what else a test shows.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from linehound.runtime.build.built import Build
from linehound.runtime.execute.depth import Depth
from linehound.runtime.execute.failures import LEAK
from linehound.runtime.execute.identity import Identities
from linehound.runtime.execute.own_assertions import OwnAssertions
from linehound.runtime.execute.runs import Run
from linehound.runtime.execute.sandboxes import Memory
from linehound.runtime.execute.stage import IGNORING_STACKS, INSPECTING, MAX_LEAKS
from linehound.settings import Settings
from linehound.targets import Side, Subject
from linehound.verdicts import Execution, Failure

_USUAL = Memory(inspection=INSPECTING)
_WARY = Memory(inspection=f"{INSPECTING}:{IGNORING_STACKS}")
_QUICK = Memory(inspection=f"{INSPECTING}:detect_leaks=0")
# These end a program with no check for leaks.
_ABRUPT = ("_exit", "_Exit", "quick_exit")
_ENDINGS = ("exit", "threads", *_ABRUPT)

Rerun = Callable[[Side, Memory], Run]


class Inspection:
    def __init__(
        self,
        subject: Subject,
        builds: Mapping[Side, Build],
        identities: Identities,
        settings: Settings,
    ) -> None:
        self._identities, strict = identities, settings.sanitizers
        self._seeks_leaks = settings.uses("leaks") and "leak" not in strict
        self._seeks_undefined = settings.uses("undefined") and "undefined" not in strict
        self._assertions = {side: OwnAssertions(builds[side]) for side in subject.sides}
        self._has_lines = bool(subject.executable_targets())

    def with_silent_failures(
        self, runs: dict[Side, Run], rerun: Rerun, depth: Depth
    ) -> dict[Side, Run]:
        """Both sides' runs of a test, with such a failure where there is one."""
        rerun, runs = functools.cache(rerun), dict(runs)
        before, after = runs["before"].execution, runs["after"].execution
        end_alike = all(
            before.observed(name) == after.observed(name) for name in ("status", "stderr")
        )
        for side, run in runs.items():
            if not end_alike and run.execution.is_clean and _refuses(run.execution):
                seen = rerun(side, _QUICK)
                endings = (each for each in seen.remarks if each.kind in _ENDINGS)
                asserted = filter(None, map(self._assertions[side].failure_of, endings))
                if failure := next(asserted, None):
                    runs[side] = _with(dataclasses.replace(run, coverage=seen.coverage), failure)
        is_near = before.is_near or after.is_near or not self._has_lines
        is_due = (is_near or not end_alike) and depth in ("all", "sample")
        if is_due and all(run.execution.is_clean for run in runs.values()):
            seeks_leaks = self._seeks_leaks and depth == "all"
            found = self._new_leaks(rerun) if seeks_leaks else []
            if self._seeks_undefined:
                found += self._new_undefined(
                    rerun("after", _WARY if seeks_leaks else _QUICK), rerun
                )
            if failure := min(found, key=lambda each: bool(each.doubt), default=None):
                runs["after"] = _with(runs["after"], failure)
        return runs

    def _new_undefined(self, after: Run, rerun: Rerun) -> list[Failure]:
        own = [
            each
            for each in after.remarks
            if each.kind not in (LEAK, *_ENDINGS)
            and any(map(self._identities.is_in_changed_function, each.project_frames[:1]))
        ]
        doubt = "the behaviour is undefined, but nothing shows that it does harm"
        return [replace(each, doubt=doubt) for each in self._new(own, rerun)]

    def _new_leaks(self, rerun: Rerun) -> list[Failure]:
        after, leaks = rerun("after", _WARY), _lost("after", rerun)
        # What only a lost block points to is lost with it, unless the blocks form a ring.
        direct = [each for each in leaks if each.report.startswith("Direct")]
        if not (new := self._new(direct or leaks, rerun)):
            return []
        before = rerun("before", _WARY)
        if len(_leaks(before)) >= MAX_LEAKS or any(e.kind in _ABRUPT for e in before.remarks):
            return []
        if _lost("before", rerun):
            doubt = "the parent leaks too, though other blocks"
            return [replace(each, doubt=doubt) for each in new]
        gives_up = _refuses(before.execution) and before.execution.status != after.execution.status
        doubt = "the parent does not get as far, so the leak may be an old one"
        return [
            replace(each, doubt=doubt * (gives_up or self._is_out_of_reach(each, before)))
            for each in new
        ]

    def _is_out_of_reach(self, leak: Failure, before: Run) -> bool:
        """Whether it is all old code that allocates the block, and the parent did not run that."""
        lines = [self._identities.line_before(frame) for frame in leak.project_frames]
        return all(lines) and not all(line and before.has_run(line) for line in lines)

    def _new(self, remarks: list[Failure], rerun: Rerun) -> list[Failure]:
        if not remarks or (before := rerun("before", _WARY)).execution.ending != "exit":
            return []
        return [
            own
            for own in remarks
            if not any(
                (old.kind, bool(old.project_frames)) == (own.kind, bool(own.project_frames))
                and self._identities.are_same(old, own)
                for old in before.remarks
            )
        ]


def _leaks(run: Run) -> list[Failure]:
    return [each for each in run.remarks if each.kind == LEAK]


def _lost(side: Side, rerun: Rerun) -> list[Failure]:
    """Once main() has returned, with no other thread, no stack holds a pointer that counts."""
    run = rerun(side, _WARY)
    has_stacks = _leaks(run) and any(each.kind in _ENDINGS for each in run.remarks)
    return _leaks(rerun(side, _USUAL) if has_stacks else run)


def _refuses(execution: Execution) -> bool:
    return any((execution.status, *execution.statuses))


def _with(run: Run, failure: Failure) -> Run:
    return dataclasses.replace(run, execution=replace(run.execution, failure=failure))
