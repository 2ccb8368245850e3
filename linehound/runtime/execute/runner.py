"""Runs inputs on one side, and tells what happened."""

import hashlib
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from linehound.errors import ToolError
from linehound.runtime.build.built import SOURCE, Build
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.execute import failures
from linehound.runtime.execute.progress import Flags, ProgressReader
from linehound.runtime.execute.stage import NOT_FUZZED, Stage
from linehound.runtime.sandbox.supervisor import (
    STACK_BYTES,
    DidNotStart,
    Ended,
    Supervisor,
)
from linehound.runtime.sandbox.workspace import Overgrown
from linehound.runtime.source.git import printable
from linehound.settings import Settings
from linehound.targets import Version
from linehound.tests import Command
from linehound.verdicts import Execution, Output

# Where the host has too much address entropy, an old AddressSanitizer fails one start in four.
_STARTS = 12
_SHOWN_BYTES = 1500
_LISTED_FILES = 20
_FILE_AND_LINE = re.compile(rb"(\.[A-Za-z+]{1,3})[:(]\d+")


class Runner:
    def __init__(
        self,
        build: Build,
        version: Version,
        command: Command,
        settings: Settings,
        changed: Sequence[str],
    ) -> None:
        self._build, self._command, self._settings = build, command, settings
        self._stage = Stage(build, command, settings)
        self._program = self._stage.program
        self._is_instrumented = self._program in build.programs
        self._lines = LineMap.of(build, self._program)
        self._progress = ProgressReader(version, self._lines)
        self._symbolizer = failures.Symbolizer(build)
        self._input = f"input/input{settings.suffix}"
        # By whether it forks, and the size of its stack.
        self._supervisors: dict[tuple[bool, int], Supervisor] = {}
        self.why_not_forking = None if self._is_instrumented else "it is a script"
        self._changed_names = {PurePosixPath(path).name.encode() for path in changed}
        self._name_lengths = {len(name) for name in self._changed_names}

    def close(self) -> None:
        self._symbolizer.close()
        while self._supervisors:
            self._supervisors.popitem()[1].close()

    def run(
        self,
        content: bytes,
        *,
        fresh: bool = False,
        timeout: float | None = None,
        stack_bytes: int = STACK_BYTES,
    ) -> Execution:
        """A `fresh` run is a newly started process; any other may be a fork of a waiting one."""
        fault = ""
        for _ in range(_STARTS):
            key, supervisor = self._supervisor(fresh, stack_bytes)
            try:
                execution = self._run_once(supervisor, content, timeout or self._settings.timeout)
            except Overgrown:
                progress = self._progress.read(self._flags(supervisor))
                self._supervisors.pop(key).close()
                return Execution("output-limit", 0, **progress)
            except OSError as error:
                self._supervisors.pop(key).close()
                fault = str(error)
                continue
            except ToolError as error:
                if self._started(supervisor):
                    raise
                fault = str(error)
                continue
            failure = execution.failure
            if self._started(supervisor) or (failure and failure.project_frames):
                return execution
            fault = execution.stderr.text or f"{execution.ending} {execution.status}"
            if execution.ending == "timeout" and not execution.stderr.size:
                fault = "it ran out of time first. Give it more with --timeout"
                break
        raise ToolError(
            f"{self._program} did not get as far as its own code: {fault.strip()[:500]}\n"
            "`linehound doctor` tells whether this host can run sanitized programs. If the "
            "sanitizer dies as it starts: sysctl vm.mmap_rnd_bits=28"
        )

    def _started(self, supervisor: Supervisor) -> bool:
        return not self._is_instrumented or bool(
            self._flags(supervisor)[self._lines.first_flag :].any()
        )

    def _flags(self, supervisor: Supervisor) -> Flags:
        return np.frombuffer(supervisor.flags, np.uint8)

    def _supervisor(self, fresh: bool, stack_bytes: int) -> tuple[tuple[bool, int], Supervisor]:
        if not fresh and not self.why_not_forking and (True, stack_bytes) not in self._supervisors:
            self._start_fork_server(stack_bytes)
        key = (not fresh and not self.why_not_forking, stack_bytes)
        if key not in self._supervisors:
            self._supervisors[key] = self._start(*key)
        return key, self._supervisors[key]

    def _start_fork_server(self, stack_bytes: int) -> None:
        for _ in range(_STARTS):
            try:
                server = self._start(True, stack_bytes)
            except DidNotStart:
                continue
            if server.threads > 1:
                self.why_not_forking = "a library starts threads as it loads"
            elif self._started(server) or server.has_printed():
                self.why_not_forking = "a library runs the project's code as it loads"
            else:
                self._supervisors[True, stack_bytes] = server
                return
            server.close()
            return
        self.why_not_forking = "it ends while its libraries load"

    def _start(self, fork: bool, stack_bytes: int) -> Supervisor:
        def launch(work: str) -> tuple[Sequence[str], Mapping[str, str]]:
            path = f"{work}/{self._input}"
            variables = self._stage.variables(work, path, f'log_path="{work}/log/report"')
            return self._stage.argv(path), variables | NOT_FUZZED

        supervisor = Supervisor(
            self._stage.sandbox,
            launch,
            fork=fork,
            flags_size=self._lines.size,
            flags_header=self._lines.header,
            stack_bytes=stack_bytes,
        )
        list(supervisor.workspace.drain())
        return supervisor

    def _run_once(self, supervisor: Supervisor, content: bytes, timeout: float) -> Execution:
        workspace, flags = supervisor.workspace, self._flags(supervisor)
        workspace.show(self._stage.project, self._stage.shown)
        workspace.make_folders("input", "log", "tmp")
        workspace.write(self._input, content)
        if self._command.reads_stdin:
            workspace.link("stdin", self._input)
        supervisor.flags[: len(self._lines.header)] = self._lines.header
        flags[len(self._lines.header) :] = 0
        started = time.perf_counter()
        ended = supervisor.run(timeout)
        seconds = round(time.perf_counter() - started, 4)

        logs, files = {}, {}
        for path, data in workspace.drain():
            if path.startswith("log/"):
                logs[len(path), path] = data.decode(errors="replace")
            elif (
                path != "stdin"
                and not path.startswith("tmp/")
                and (path, data) != (self._input, content)
            ):
                name = printable(path.removeprefix("scratch/"))
                files[name] = _digest(self._same_paths(data, supervisor))
        log = "\n".join(text for _, text in sorted(logs.items()))
        return self._execution(supervisor, ended, seconds, log, files)

    def _execution(
        self, supervisor: Supervisor, ended: Ended, seconds: float, log: str, files: dict[str, str]
    ) -> Execution:
        ending, failure = ended.ending, None
        if log and failures.ran_out_of_memory(log):
            ending = "memory-limit"
        elif log:
            failure = failures.read_failure(log, self._symbolizer)
        if ending == "signal" and not failure:
            failure = failures.signal_failure(ended.status)
        if len(files) > _LISTED_FILES:
            files = {f"({len(files)} files)": _digest(repr(sorted(files.items())).encode())}
        stdout, stderr = (self._same_paths(s, supervisor) for s in (ended.stdout, ended.stderr))
        return Execution(
            ending,
            ended.status,
            seconds,
            self._output(stdout),
            self._output(stderr),
            files,
            failure,
            **self._progress.read(self._flags(supervisor)),
        )

    def _same_paths(self, data: bytes, supervisor: Supervisor) -> bytes:
        """With no sandbox each side has paths of its own, which are no difference in behaviour."""
        if self._build.manifest.sandboxed:
            return data
        data = data.replace(bytes(self._build.tree), SOURCE.encode())
        return data.replace(supervisor.work.encode(), b"/work")

    def _output(self, data: bytes) -> Output:
        if not data:
            return Output()
        shown = data
        if len(data) > _SHOWN_BYTES:
            shown = data[: _SHOWN_BYTES * 2 // 3] + b"\n[...]\n" + data[-_SHOWN_BYTES // 3 :]
        compared = _FILE_AND_LINE.sub(self._unmoved, data) if len(data) < 1 << 20 else data
        return Output(shown.decode(errors="replace"), len(data), _digest(compared))

    def _unmoved(self, place: re.Match[bytes]) -> bytes:
        """A message that gives its own place in a changed file has only moved with it."""
        end = place.end(1)
        names = (place.string[max(0, end - length) : end] for length in self._name_lengths)
        return place[0] if self._changed_names.isdisjoint(names) else place[1]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
