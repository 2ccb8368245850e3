"""Builds one tree's suite, and runs its tests in copies that never reach the cached build."""

import contextlib
import dataclasses
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from linehound import cache
from linehound.errors import BuildError, ToolError
from linehound.folders import copy_tree, temporary_folder
from linehound.phrases import shorten
from linehound.runtime.build import build_log
from linehound.runtime.build.built import SOURCE, Build
from linehound.runtime.build.workshop import Workshop
from linehound.runtime.execute import failures
from linehound.runtime.execute.stage import IGNORING_STACKS, LOGGING_LEAKS, Stage
from linehound.runtime.native import toolchain, tools
from linehound.runtime.sandbox.bubblewrap import WORK, Mount, Sandbox
from linehound.runtime.sandbox.deadline import lifted, shortened
from linehound.runtime.sandbox.supervisor import STACK_BYTES, Ended, Supervisor
from linehound.runtime.sandbox.surroundings import as_tester
from linehound.runtime.sandbox.workspace import Workspace
from linehound.runtime.suite import recording, roles, signs
from linehound.runtime.suite.detection import Suite
from linehound.runtime.suite.listing import list_cases
from linehound.runtime.suite.recording import (
    MODULES,
    RECORDER,
    RECORDING,
    Coverage,
    Recordings,
    programs_run,
    untrusted,
)
from linehound.runtime.suite.runners import Case, Result, Runner
from linehound.runtime.suite.signs import Ran
from linehound.settings import Settings
from linehound.tests import Command
from linehound.verdicts import Failure

_FILE_BYTES, _OUTPUT_BYTES = 512 << 20, 2 << 20
_BY_WEIGHT = ("skipped", "passed", "stopped", "failed")
_LISTING_SECONDS, _READ_LOGS = 30, 30
_POLL_SECONDS = 0.2
# A test may start more processes than select() can watch, to show that its program copes.
_PROCESSES = 2048
# Our flags make frames larger, and that alone is to fail no test.
_STACK_BYTES = 8 * STACK_BYTES
_LOGGED = f"log_path={RECORDING}/logs/report"
# The project's own sanitizers keep their defaults.
_OWN_OPTIONS = f"symbolize=0:{_LOGGED}"
# Process numbers are the same in every sandbox, and some tests draw their chance from them.
_SCRIPT = f"""
for _ in $(seq "$3"); do /bin/true; done
cd "$1" && LD_PRELOAD="$4" sh -c "$2" 2>&1
status=$?
cat /proc/net/snmp /proc/net/snmp6 >{RECORDING}/network
exit $status
"""


class _PartlyBuilt(Exception):
    pass


class BuiltSuite:
    """Raises `BuildError` if building passes the deadline, which is by the monotonic clock."""

    def __init__(
        self,
        suite: Suite,
        build: Build,
        settings: Settings,
        deadline: float,
        cleanup: contextlib.ExitStack,
    ) -> None:
        self.suite, self.settings = suite, settings
        self.expected = list(filter(roles.holds_expected_output, build.sources().files))
        # The first line of what kept a part of it from being built.
        self.errors = _first_line(build.manifest.failure) if build.manifest.rejected else None
        self.build = Build(build.folder.name, build.folder, build.manifest)
        if suite.build:
            self.errors = None if suite.completes else self.errors
            spare = cleanup.enter_context(_scratch())
            self.build = Build(self.build.key, self._obtain(spare, deadline), build.manifest)
        self.first_view = cleanup.enter_context(self.view())
        self.cases = list_cases(suite, self.first_view.ask)

    @contextlib.contextmanager
    def view(self, is_wary: bool = False) -> Iterator["View"]:
        """A wary one is for the side that is said to have no leak."""
        with _scratch() as folder:
            copy_tree(self.build.tree, folder / "tree")
            yield View(self, folder, LOGGING_LEAKS + f":{IGNORING_STACKS}" * is_wary)

    def _obtain(self, spare: Path, deadline: float) -> Path:
        """What is missing may be installed by the next try, so a failed build is not kept."""

        def make(folder: Path) -> None:
            copy_tree(self.build.tree, folder / "tree")
            log, manifest, command = spare / "log", self.build.manifest, self.suite.build
            with manifest.lineage.compiler_cache(folder, manifest.method, command) as units:
                workshop = Workshop(manifest.method, True, log, units.folder, deadline)
                if not workshop.run(command, folder):
                    self.errors = _first_line(build_log.errors_in(log))
                    (folder / "tree").rename(spare / "tree")
                    raise _PartlyBuilt
                units.drop_unused()

        if time.monotonic() >= deadline:
            raise BuildError("There is no time left to build the tests.")
        try:
            return cache.obtain("programs", cache.key_of(self.build.key, self.suite.build), make)
        except _PartlyBuilt:
            return spare


class View:
    """A writable copy of a built suite. Each test finds in it what the earlier ones have left."""

    def __init__(self, built: BuiltSuite, folder: Path, leak_options: str) -> None:
        self._built, self._folder, self._build = built, folder, built.build
        self._leak_options = {"LSAN_OPTIONS": leak_options} if built.settings.uses("leaks") else {}
        self._top = f"{SOURCE}/{self._build.manifest.method.prefix}"
        (folder / "modules").mkdir()
        (folder / "log").touch()
        self._workshop = Workshop(self._build.manifest.method, True, folder / "log")

    def ask(self, command: str) -> bytes:
        with self._workshop.opened(self._folder) as workshop:
            sandbox = self._as_tester(workshop)
            try:
                argv = [*tools.fixed_addresses(), "sh", "-c", command]
                return sandbox.run(argv, cwd=self._top, timeout=_LISTING_SECONDS).stdout
            except subprocess.TimeoutExpired:
                return b""

    def run(
        self,
        cases: Sequence[Case],
        seconds: float,
        rerun: int = 0,
        recordings: Recordings | None = None,
        is_enough: Callable[[], bool] = lambda: False,
        variables: Mapping[str, str] = {},
    ) -> dict[str, Ran]:
        """Cases of one runner. Of several, one whose own result is not known is left out."""
        stamps, runner, started = self._stamps(), cases[0].runner, time.monotonic()
        selectors = dict.fromkeys(s for case in cases for s in case.selectors or [case.key])
        with (
            temporary_folder(inside=self._folder) as notes,
            self._workshop.opened(self._folder) as workshop,
        ):
            for name in ("runs", "logs"):
                (notes / name).mkdir()
            sandbox = self._for_tests(workshop, notes).with_environment(variables)
            command = runner.command(list(selectors))
            ended = self._supervised(sandbox, command, shortened(seconds), rerun, is_enough)
            ran = Ran("stopped", seconds=time.monotonic() - started, is_judged=runner.has_results)
            # A test that the deadline has stopped still counts for the lines that it ran.
            with untrusted(notes) as noted, lifted():
                ran, is_starved = self._noted(ran, noted, sandbox, recordings)
                written = noted.read("results")
        results, stale = _results(runner, written or b"", ended.status), self._rewritten(stamps)
        if len(cases) > 1:
            known = [] if stale or is_starved else [case for case in cases if case.key in results]
            return {case.name: ran.ended(results[case.key]) for case in known}

        output = shorten(ended.stdout, _OUTPUT_BYTES)
        result = Result(signs.ending_of(ended.status, output), ended.status, output)
        result = results.get(cases[0].key, result)
        if ended.ending != "exit" or (is_starved and result.ending == "failed"):
            is_late = ended.ending == "timeout"
            ran = dataclasses.replace(ran, seconds=ran.seconds * is_late)
            result = Result("stopped")
        elif result.ending == "passed" and stale:
            said = (f"The test writes other output than is expected in {path}" for path in stale)
            result = Result("failed", 0, "\n".join([result.output, *said]))
        return {cases[0].name: ran.ended(result)}

    def _noted(
        self, ran: Ran, noted: Workspace, sandbox: Sandbox, recordings: Recordings | None
    ) -> tuple[Ran, bool]:
        """With what the programs have left, and whether one ran out of memory."""
        names = sorted(noted.names("logs"), key=lambda name: (len(name), name))
        logs = {name.rpartition(".")[2]: _text(noted, f"logs/{name}") for name in names}
        # Under the project's own sanitizer a leak fails a test, like any other report.
        is_ours = bool(self._build.manifest.method.sanitizers)
        leaks = [logs.pop(n) for n in list(logs) if is_ours and "ERROR: LeakSanitizer" in logs[n]]
        # A program that is traced, as under gdb, cannot be searched for leaks.
        logs = {n: log for n, log in logs.items() if "LeakSanitizer has encountered" not in log}
        crashed = [name for name, log in logs.items() if "ERROR: " in log]
        modules, usual = self._folder / "modules", sandbox.variables(self._top)
        coverage = recordings.read(noted, modules, usual, crashed) if recordings else Coverage()
        return dataclasses.replace(
            ran,
            failures=self._failures(list(logs.values())[:_READ_LOGS]),
            leaks=self._failures(leaks[:1]),
            leakers=len(leaks),
            is_plain=not is_ours,
            network_tries=signs.network_tries(_text(noted, "network")),
            coverage=coverage,
            programs={} if ran.is_judged else programs_run(noted, self._build, crashed),
            build_errors=self._built.errors,
        ), any(map(failures.ran_out_of_memory, logs.values()))

    def _for_tests(self, workshop: Sandbox, notes: Path) -> Sandbox:
        settings, names = self._built.settings, ("ASAN_OPTIONS", "UBSAN_OPTIONS")
        options = dict.fromkeys(names, _OWN_OPTIONS)
        if self._build.manifest.method.sanitizers:
            ours = Stage(self._build, settings).variables(Command(""), WORK, _LOGGED)
            options = {name: ours[name] for name in names} | self._leak_options
        sandbox = self._as_tester(workshop).with_mounts(
            Mount(recording.recorder(), RECORDER),
            Mount(notes, RECORDING, writable=True),
            Mount(self._folder / "modules", MODULES, writable=True),
        )
        return sandbox.with_environment(options)

    def _as_tester(self, workshop: Sandbox) -> Sandbox:
        # Many suites were never meant to run in parallel.
        return as_tester(workshop).with_environment({"MAKEFLAGS": ""})

    def _supervised(
        self,
        sandbox: Sandbox,
        command: str,
        seconds: float,
        rerun: int,
        is_enough: Callable[[], bool],
    ) -> Ended:
        preloaded = f"{toolchain.GUEST}/{toolchain.PRELOADED}:{RECORDER}"
        script = ("sh", "-c", _SCRIPT, "sh", self._top, command, str(rerun), preloaded)
        supervisor = Supervisor(
            sandbox,
            lambda work: (["/usr/bin/env", *tools.fixed_addresses(), *script], {}),
            stack_bytes=_STACK_BYTES,
            file_bytes=_FILE_BYTES,
        )
        deadline = time.monotonic() + seconds
        with contextlib.closing(supervisor):
            try:
                supervisor.begin(max(seconds, 0.001), processes=_PROCESSES)
                while not (ended := supervisor.wait(_POLL_SECONDS)):
                    if is_enough() or time.monotonic() > deadline:
                        return Ended("timeout", 0, b"", b"")
            except OSError as error:
                raise ToolError(f"A test could not be run: {error}") from None
        return ended

    def _failures(self, logs: list[str]) -> tuple[Failure, ...]:
        here = Build(self._build.key, self._folder, self._build.manifest)
        with contextlib.closing(failures.Symbolizer(here)) as symbolize:
            found = filter(None, (failures.read_failure(log, symbolize) for log in logs))
            return tuple({failure.signature: failure for failure in found}.values())

    def _stamps(self) -> dict[str, int]:
        stamps = {}
        for path in self._built.expected:
            with contextlib.suppress(OSError):
                stamps[path] = os.lstat(self._folder / "tree" / path).st_mtime_ns
        return stamps

    def _rewritten(self, stamps: dict[str, int]) -> list[str]:
        """Some suites only write their expected output anew, and leave the comparing to git."""
        written = [path for path, stamp in self._stamps().items() if stamps.get(path) != stamp]
        with untrusted(self._folder / "tree") as now, untrusted(self._build.tree) as then:
            return [path for path in written if now.read(path) != then.read(path)]


def _results(runner: Runner, written: bytes, status: int) -> dict[str, Result]:
    """Of several results under one key, the worst."""
    try:
        found = list(runner.read(written, status))
    except (ValueError, SyntaxError):
        return {}
    return dict(sorted(found, key=lambda pair: _BY_WEIGHT.index(pair[1].ending)))


def _first_line(errors: str | None) -> str:
    return (errors or "").partition("\n")[0] or "the build failed"


def _scratch() -> contextlib.AbstractContextManager[Path]:
    """On the disk of the builds, where programs may run and a copy may cost nothing."""
    return temporary_folder("suite-", cache.root().resolve())


def _text(folder: Workspace, path: str) -> str:
    return shorten(folder.read(path) or b"", _OUTPUT_BYTES)
