"""Runs a test once on each side, and makes the two executions fit to be compared."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from linehound.errors import BuildError, UsageError
from linehound.first_difference import first_difference
from linehound.runtime.build.built import Build
from linehound.runtime.build.named import named_build
from linehound.runtime.execute.blame import Blame
from linehound.runtime.execute.contrast import Contrast
from linehound.runtime.execute.depth import Depth, Sampling
from linehound.runtime.execute.identity import Identities
from linehound.runtime.execute.inspection import Inspection
from linehound.runtime.execute.named_files import NamedFiles
from linehound.runtime.execute.new_literals import NewLiterals
from linehound.runtime.execute.outputs import Outputs, Pair
from linehound.runtime.execute.progress import Progress
from linehound.runtime.execute.runs import Run, digest
from linehound.runtime.execute.sandboxes import Memory
from linehound.runtime.execute.side import OneSide
from linehound.runtime.execute.volatile import steady_parts, without_common_lines
from linehound.runtime.sandbox.deadline import threads
from linehound.runtime.sandbox.supervisor import STACK_BYTES
from linehound.settings import Settings
from linehound.targets import Side, Subject, Version, other_side
from linehound.tests import Test
from linehound.verdicts import STACK_OVERFLOW, Execution

Executions = dict[Side, Execution]


class Sides:
    def __init__(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        self._subject, self._builds, self._settings = subject, builds, settings
        self._outputs = Outputs(builds, subject.changes)
        self._last_source, self._sampling = b"", Sampling()
        self._cleanup = contextlib.ExitStack()
        self._runners = {side: self._open(builds[side], v) for side, v in subject.sides.items()}
        identities = Identities(builds, subject.changes)
        self._inspection = Inspection(subject, builds, identities, settings)
        literals = NewLiterals(subject, builds)
        self._blame = Blame(subject, builds, self._runners, identities, literals, settings)
        self._contrast = Contrast(subject, builds, self._runners, literals, settings)
        self._named = NamedFiles(builds, lambda test: self._run("after", test).execution)

    def close(self) -> None:
        self._cleanup.close()

    def why_not_forking(self) -> str | None:
        return next(filter(None, (r.why_not_forking for r in self._runners.values())), None)

    def calls_of(self, test: Test) -> dict[str, str]:
        """The library's functions that a program or harness calls."""
        test = self._subject.completed(test)
        return self._runners["after"].interface.called_by(test) if test.source else {}

    def file_written(self, test: Test, name: str) -> list[bytes]:
        test = self._named.with_same_bytes(self._subject.completed(test))
        return [side.run(test, fresh=True).files.get(name, b"") for side in self._runners.values()]

    def run(
        self,
        test: Test,
        *,
        fresh: bool = False,
        timeout: float | None = None,
        depth: Depth = "all",
    ) -> Executions:
        test = self._subject.completed(test)
        if test.source and test.files[test.source] != self._last_source:
            self._last_source = test.files[test.source]
            with threads() as pool:
                list(pool.map(lambda side: side.compiled(test), self._runners.values()))
        test = self._named.with_same_bytes(test)
        run = functools.partial(self._run, fresh=fresh, timeout=timeout)
        runs = {side: run(side, test) for side in self._subject.sides}
        if "before" not in runs:
            failure = self._blame.failures_of(test, runs)["after"]
            return {"after": replace(runs["after"].execution, failure=failure)}
        old, new = runs["before"].execution, runs["after"].execution
        if len(new.statuses) < len(old.statuses) and old.fails_or_is_stopped:
            # What befalls the parent in a later step says nothing of the step that ends the commit.
            shorter = test.up_to(len(new.statuses))
            runs["before"] = run("before", shorter, fresh=True)
        runs = self._with_fair_stacks(test, runs, timeout)
        if depth == "sample" and self._sampling.is_due(old, new):
            depth = "all"
        runs = self._inspection.with_silent_failures(
            runs, lambda side, memory: run(side, test, memory=memory, timeout=None), depth
        )
        failures = self._blame.failures_of(test, runs)
        before, after = self._with_comparable_outputs(test, runs["before"], runs["after"], run)
        sides: Executions = {
            "before": replace(before, failure=failures["before"]),
            "after": replace(after, failure=failures["after"]),
        }
        sides = self._contrast.annotated(test, runs, sides, depth)
        if depth == "all" and (sides["after"].failure or sides["after"].value):
            self._sampling.start_again(old, new)
        return sides

    def _run(self, side: Side, test: Test, **how: Any) -> Run:
        return self._runners[side].run(test, **how)

    def _open(self, build: Build, version: Version) -> OneSide:
        runner = OneSide(build, version, self._settings)
        self._cleanup.callback(runner.close)
        return runner

    def _with_fair_stacks(
        self, test: Test, runs: dict[Side, Run], timeout: float | None
    ) -> dict[Side, Run]:
        """Our flags make frames larger, and keep a tail call from becoming a loop."""
        overflowing = [side for side, run in runs.items() if _overflows(run)]
        if len(overflowing) != 1:
            return runs
        side, other = overflowing[0], other_side(overflowing[0])
        if side == "after" and (plain := self._run_plainly(test, timeout)):
            ours = {name: getattr(runs[side].execution, name) for name in Progress.__annotations__}
            execution = replace(plain.execution, **ours)
            return runs | {side: dataclasses.replace(plain, execution=execution)}
        # Sides that run out of stack within a factor of two of each other fail the same way.
        if runs[other].execution.fails_or_is_stopped:
            return runs
        if self._run(side, test, timeout=timeout, memory=Memory(STACK_BYTES * 2)).execution.failure:
            return runs
        cramped = self._run(other, test, timeout=timeout, memory=Memory(STACK_BYTES // 2))
        if not _overflows(cramped):
            return runs
        printed = runs[side].execution
        execution = replace(cramped.execution, stdout=printed.stdout, files=printed.files)
        return runs | {other: dataclasses.replace(runs[side], execution=execution)}

    def _run_plainly(self, test: Test, timeout: float | None) -> Run | None:
        """The run of the commit as its makers would build it, unless that fails or is stopped."""
        with contextlib.suppress(BuildError, UsageError):
            run = self._plain and self._plain.run(test, timeout=timeout)
            if run and run.execution.ending == "exit":
                return run
        return None

    @functools.cached_property
    def _plain(self) -> OneSide | None:
        build = named_build("plain", self._builds)
        return self._open(build, Version("", build.key)) if build else None

    def _with_comparable_outputs(
        self, test: Test, before: Run, after: Run, run: Callable[[Side, Test], Run]
    ) -> tuple[Execution, Execution]:
        old, new = before.execution, after.execution
        if (old.stdout, old.stderr, old.files) == (new.stdout, new.stderr, new.files):
            return old, new
        if old.cut_short or new.cut_short:
            return old, new

        @functools.cache
        def shifted(side: Side) -> Run:
            return self._run(side, test, memory=Memory(is_shifted=True))

        @functools.cache
        def again(side: Side) -> Run:
            # A server's process gets another id only with other memory.
            rerun = shifted(side) if test.has_server else run(side, test)
            return {"before": before, "after": after}[side] if rerun.execution.cut_short else rerun

        # Sides that end otherwise differ anyway, and are spared those runs.
        seeks_noise = test.has_server or old.ended_by == new.ended_by
        partings = []

        def digests(name: str, of: Callable[[Run], bytes]) -> list[str]:
            outputs: Pair = of(before), of(after)
            if seeks_noise and outputs[0] != outputs[1]:
                outputs = steady_parts(outputs, lambda: (of(again("before")), of(again("after"))))
            if outputs[0] != outputs[1]:
                outputs = self._outputs.comparable(
                    outputs, lambda: (of(shifted("before")), of(shifted("after")))
                )
            if outputs[0] != outputs[1]:
                partings.append(first_difference(name, *outputs))
            outputs = without_common_lines(*outputs) if test.has_server else outputs
            return [digest(output) if output else "" for output in outputs]

        def of_steps(stream: str) -> list[str]:
            rows = [
                digests(
                    stream + f" of step {at + 1}" * bool(test.earlier),
                    functools.partial(Run.printed, stream=stream, at=at),
                )
                for at in range(len(test.steps))
            ]
            return [" ".join(column).rstrip() for column in zip(*rows, strict=True)]

        stdout, stderr = of_steps("stdout"), of_steps("stderr")
        files = {
            name: digests(name, lambda run: run.files.get(name, b""))  # noqa: B023
            for name in sorted(old.files.keys() & new.files.keys())
            if old.files[name] != new.files[name]
        }
        old, new = (
            replace(
                execution,
                stdout=replace(execution.stdout, digest=stdout[at]),
                stderr=replace(execution.stderr, digest=stderr[at]),
                files=execution.files | {name: pair[at] for name, pair in files.items()},
            )
            for at, execution in enumerate((old, new))
        )
        return old, replace(new, partings=tuple(partings))


def _overflows(run: Run) -> bool:
    return bool(run.execution.failure and run.execution.failure.kind == STACK_OVERFLOW)
