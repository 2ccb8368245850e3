"""Keeps open the sandboxes in which one side's programs run, with a fork server where it can."""

import functools
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linehound.runtime.build.built import Build
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.execute import serving
from linehound.runtime.execute.progress import Flags, ProgressReader
from linehound.runtime.execute.stage import NOT_FUZZED, Stage
from linehound.runtime.sandbox.bubblewrap import Sandbox
from linehound.runtime.sandbox.supervisor import STACK_BYTES, DidNotStart, Ended, Supervisor
from linehound.settings import Settings
from linehound.targets import Version
from linehound.tests import INPUT, Command, Test

# Where the host has too much address entropy, an old AddressSanitizer fails one start in four.
STARTS = 12
_OPEN_SANDBOXES = 6
# This file holds the script of the step that is next. All steps of a test share one sandbox.
STEP = "step"
# Storing each allocation's stack takes a fifth of a short run. Only reports show those, and they
# come from fresh runs. At 0 the sanitizer could not tell where a block is freed twice.
_NO_ALLOCATION_STACKS = ":malloc_context_size=1"
# native/preload/values.c knows that byte.
_SHIFTED = ":redzone=2048:malloc_fill_byte=17"


class Memory(NamedTuple):
    """How a run's memory is laid out."""

    stack_bytes: int = STACK_BYTES
    # Each block on the heap gets another address and other first bytes, and a server another id.
    is_shifted: bool = False
    # The sanitizers' options for a run whose logs are read as remarks, and not as a failure.
    inspection: str = ""


USUAL = Memory()


@dataclass(eq=False)
class Program:
    """One program, or all those together that the steps of a test start."""

    path: str
    is_instrumented: bool
    lines: LineMap
    progress: ProgressReader
    why_not_forking: str | None

    def has_started(self, supervisor: Supervisor) -> bool:
        return not self.is_instrumented or bool(flags_of(supervisor)[self.lines.first_flag :].any())

    def run(self, supervisor: Supervisor, timeout: float) -> tuple[Ended, float]:
        header = self.lines.header
        supervisor.flags[: len(header)] = header
        flags_of(supervisor)[len(header) :] = 0
        started = time.perf_counter()
        return supervisor.run(timeout), round(time.perf_counter() - started, 4)


class Setup(NamedTuple):
    """All that is fixed when a sandbox starts."""

    program: Program
    # It is None for several steps and for a server, which a shell starts from their scripts.
    command: Command | None
    # The input's path is among the arguments, so a test without one needs another sandbox.
    has_input: bool
    memory: Memory
    forks: bool
    has_server: bool


class Sandboxes:
    """Close it after use."""

    def __init__(self, build: Build, version: Version, settings: Settings, stage: Stage) -> None:
        self._build, self._version, self._settings, self._stage = build, version, settings, stage
        self._find_program = functools.cache(build.find_program)
        self._programs: dict[tuple[str, ...], Program] = {}
        # The one used last comes last.
        self._supervisors: dict[Setup, Supervisor] = {}

    @property
    def why_not_forking(self) -> str | None:
        return next(filter(None, (each.why_not_forking for each in self._programs.values())), None)

    def close(self) -> None:
        while self._supervisors:
            self._supervisors.popitem()[1].close()

    def discard(self, setup: Setup) -> None:
        if supervisor := self._supervisors.pop(setup, None):
            supervisor.close()

    def program_of(self, test: Test) -> Program:
        paths = tuple(sorted(set(map(self._find_program, test.programs))))
        if paths not in self._programs:
            lines = LineMap.of(self._build, *paths)
            is_built = all(path in self._build.programs for path in paths)
            why_not = None if is_built else "it is a script"
            progress = ProgressReader(self._version, lines)
            self._programs[paths] = Program(" or ".join(paths), is_built, lines, progress, why_not)
        return self._programs[paths]

    def open(
        self, program: Program, test: Test, memory: Memory, fresh: bool
    ) -> tuple[Setup, Supervisor]:
        command = None if test.earlier or test.has_server else test.command
        forks = bool(command) and not (fresh or program.why_not_forking)
        setup = Setup(program, command, INPUT in test.files, memory, forks, test.has_server)
        start = self._start_fork_server if forks else self._start
        supervisor = self._supervisors.pop(setup, None) or start(test, setup)
        if not supervisor:
            return self.open(program, test, memory, fresh=True)
        self._supervisors[setup] = supervisor
        if len(self._supervisors) > _OPEN_SANDBOXES:
            self.discard(next(iter(self._supervisors)))
        return setup, supervisor

    def _start_fork_server(self, test: Test, setup: Setup) -> Supervisor | None:
        program = setup.program
        for _ in range(STARTS):
            try:
                server = self._start(test, setup)
            except DidNotStart:
                continue
            if server.threads > 1:
                program.why_not_forking = "a library starts threads as it loads"
            elif program.has_started(server) or server.has_printed():
                program.why_not_forking = "a library runs the project's code as it loads"
            else:
                return server
            server.close()
            return None
        program.why_not_forking = "it ends while its libraries load"
        return None

    def _start(self, test: Test, setup: Setup) -> Supervisor:
        def launch(work: str) -> tuple[Sequence[str], Mapping[str, str]]:
            if not setup.command:
                return ["/bin/sh", f"{work}/{STEP}"], {}
            command = self._stage.command(test, work)
            variables = self._stage.variables(command, work, self.sanitizer_options(work, setup))
            return [command.program, *command.arguments], variables | NOT_FUZZED

        supervisor = Supervisor(
            self._server_sandbox if setup.has_server else self._stage.sandbox,
            launch,
            fork=setup.forks,
            flags_size=setup.program.lines.size,
            flags_header=setup.program.lines.header,
            stack_bytes=setup.memory.stack_bytes,
        )
        list(supervisor.workspace.drain())
        return supervisor

    @functools.cached_property
    def _server_sandbox(self) -> Sandbox:
        return serving.for_servers(self._stage.sandbox)

    def sanitizer_options(self, work: str, setup: Setup, log: str = "report") -> str:
        options = f'log_path="{work}/log/{log}"{_SHIFTED * setup.memory.is_shifted}'
        if setup.memory.inspection:
            return f"{options}:{setup.memory.inspection}"
        # A leak is known by its stack of allocation.
        if setup.forks and "leak" not in self._settings.sanitizers:
            options += _NO_ALLOCATION_STACKS
        return options


def flags_of(supervisor: Supervisor) -> Flags:
    return np.frombuffer(supervisor.flags, np.uint8)
