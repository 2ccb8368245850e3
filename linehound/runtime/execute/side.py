"""Runs any kind of test on one side. A program or a harness is compiled for it first."""

import dataclasses
import functools
from typing import Any

from msgspec.structs import replace

from linehound.runtime.build.built import Build, MissingProgram
from linehound.runtime.execute.runner import Runner
from linehound.runtime.execute.runs import Run, output_of
from linehound.runtime.execute.serving import NoLoopback
from linehound.runtime.library import cases
from linehound.runtime.library.compiling import Compiled, NotCompiled, code_of, compile_test
from linehound.runtime.library.interface import Interface
from linehound.runtime.library.library import Library
from linehound.settings import Settings
from linehound.targets import Version
from linehound.tests import Test
from linehound.verdicts import CRASHES, Execution, Failure

# Each program keeps a few sandboxes open, so only this many are kept.
_OPEN_PROGRAMS = 6
_KNOWN_SOURCES = 64

_Source = tuple[str, tuple[tuple[str, bytes], ...]]


class OneSide:
    def __init__(self, build: Build, version: Version, settings: Settings) -> None:
        self._build, self._version, self._settings = build, version, settings
        self._compile = functools.lru_cache(_KNOWN_SOURCES)(self._compile_source)
        # By the key of a build. The one used last comes last.
        self._runners: dict[str, Runner] = {}

    @property
    def why_not_forking(self) -> str | None:
        return next(filter(None, (r.why_not_forking for r in self._runners.values())), None)

    @functools.cached_property
    def interface(self) -> Interface:
        return Interface(Library(self._build, self._settings))

    def close(self) -> None:
        while self._runners:
            self._runners.popitem()[1].close()

    def compiled(self, test: Test) -> Compiled | NotCompiled:
        """Another thread may call this while the side is not in use."""
        return self._compile((test.command.program, tuple(code_of(test).items())))

    def run(self, test: Test, **how: Any) -> Run:
        made = self.compiled(test) if test.source else None
        if isinstance(made, NotCompiled):
            return _not_compiled(made)
        try:
            runner = self._runner(made.build if made else self._build)
            run = runner.run(made.running(test) if made else test, **how)
        except (MissingProgram, NoLoopback) as missing:
            if not test.is_generated:
                raise
            return _not_compiled(missing)
        if run.execution.is_clean and cases.is_case(self._build, test):
            # The status only sums up the case's old assertions. What those print is compared.
            return dataclasses.replace(run, execution=replace(run.execution, status=0))
        return run

    def excuse(self, test: Test, failure: Failure) -> str:
        """Why a generated test may itself be at fault."""
        if not isinstance(made := test.source and self.compiled(test), Compiled):
            # The project's tests and examples check their inputs by assertions, if at all.
            paths = [frame.line.path for frame in failure.project_frames if frame.line]
            # An exception is the fault of the one who should have caught it.
            blamed = paths[-1:] if failure.is_uncaught_exception else paths
            is_own = blamed and all(map(self._build.roles.is_aside, blamed))
            return "one of the project's tests fails on a command made up for it" if is_own else ""
        if failure.is_uncaught_exception:
            return "the generated test does not catch an exception of the library's"
        # It may have failed an assertion of its own, or have used a null pointer that it was given.
        if failure.kind in CRASHES and not failure.project_frames:
            return "the generated test fails in its own code, outside the library"
        if not cases.is_case(self._build, test):
            return self.interface.trespass(test, made) or ""
        roles = {self._build.roles.of(f.line.path) for f in failure.project_frames if f.line}
        return "" if "product" in roles else "the case fails in its own code, or in its framework"

    def doubt(self, test: Test, failure: Failure) -> str:
        """How a made-up case of the project's tests may ask what no caller may."""
        made = cases.is_case(self._build, test) and self.compiled(test)
        if not isinstance(made, Compiled):
            return ""
        if failure.kind in CRASHES:
            return "the case has made-up values, and goes on as if every call had succeeded"
        if cases.passes_numbers(test.command.program, test.files[test.command.program]):
            return "the case has numbers, which may be sizes or indices that do not fit"
        return self.interface.trespass(test, made) or ""

    def _compile_source(self, source: _Source) -> Compiled | NotCompiled:
        try:
            return compile_test(self.interface.library, source[0], dict(source[1]))
        except NotCompiled as error:
            return error

    def _runner(self, build: Build) -> Runner:
        runner = self._runners.pop(build.key, None) or Runner(build, self._version, self._settings)
        self._runners[build.key] = runner
        if len(self._runners) > _OPEN_PROGRAMS:
            self._runners.pop(next(iter(self._runners))).close()
        return runner


def _not_compiled(error: Exception) -> Run:
    return Run(Execution("not-compiled", 1, stderr=output_of(str(error).encode())))


def runnable(build: Build, test: Test, settings: Settings) -> tuple[Build, Test]:
    """The build and the compiled test, as AFL++ and gdb need them. Raises `NotCompiled`."""
    if not test.source:
        return build, test
    made = compile_test(Library(build, settings), test.source, code_of(test))
    return made.build, made.running(test)
