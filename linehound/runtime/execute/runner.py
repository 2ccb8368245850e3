"""Runs tests on one side, and tells what happened."""

import functools
import os

import numpy as np

from linehound.errors import ToolError
from linehound.runtime.build.built import ADDED, SOURCE, Build
from linehound.runtime.execute import failures, serving
from linehound.runtime.execute.runs import Run, digest, joined, output_of
from linehound.runtime.execute.sandboxes import (
    STARTS,
    STEP,
    USUAL,
    Memory,
    Sandboxes,
    Setup,
    flags_of,
)
from linehound.runtime.execute.serving import StepEnd, Steps
from linehound.runtime.execute.stage import Stage
from linehound.runtime.sandbox.supervisor import Ended, Supervisor
from linehound.runtime.sandbox.workspace import SCRATCH, Overgrown
from linehound.runtime.source.git import printable
from linehound.settings import Settings
from linehound.targets import Version
from linehound.tests import Command, Test
from linehound.verdicts import Execution

_LISTED_FILES = 20
# The sanitizer writes this one line to stderr, and not to its log.
_SANITIZERS_WORD = b"AddressSanitizer:DEADLYSIGNAL\n"


class Runner:
    def __init__(
        self, build: Build, version: Version, settings: Settings, keeps_coverage: bool = False
    ) -> None:
        self._build, self._settings = build, settings
        self._keeps_coverage = keeps_coverage
        self._stage = Stage(build, settings)
        self._symbolizer = failures.Symbolizer(build)
        self._sandboxes = Sandboxes(build, version, settings, self._stage)

    @property
    def why_not_forking(self) -> str | None:
        return self._sandboxes.why_not_forking

    def close(self) -> None:
        self._symbolizer.close()
        self._sandboxes.close()

    def run(
        self,
        test: Test,
        *,
        fresh: bool = False,
        timeout: float | None = None,
        memory: Memory = USUAL,
    ) -> Run:
        """A `fresh` run is a newly started process; any other may be a fork of a waiting one."""
        program, fault, run = self._sandboxes.program_of(test), "", None
        timeout = timeout or self._settings.timeout
        for _ in range(STARTS):
            setup, supervisor = self._sandboxes.open(program, test, memory, fresh)
            try:
                run = self._run_once(supervisor, test, setup, timeout)
            except Overgrown:
                progress = program.progress.read(flags_of(supervisor))
                self._sandboxes.discard(setup)
                return Run(Execution("output-limit", 0, **progress))
            except OSError as error:
                self._sandboxes.discard(setup)
                fault = str(error)
                continue
            except ToolError as error:
                if program.has_started(supervisor):
                    raise
                fault = str(error)
                continue
            finally:
                # The kernel keeps a port taken for a while, and each sandbox has its own ports.
                if setup.has_server:
                    self._sandboxes.discard(setup)
            execution, failure = run.execution, run.execution.failure
            if program.has_started(supervisor) or (failure and failure.project_frames):
                return run
            fault = execution.stderr.text or f"{execution.ending} {execution.status}"
            if execution.ending == "timeout" and not execution.stderr.size:
                if timeout < self._settings.timeout:
                    return run  # A short limit of our own says nothing of the host.
                fault = "it ran out of time first. Give it more with --timeout"
                break
        is_made_up = test.is_generated or test.fails_an_allocation
        if run and is_made_up:
            # If it starts with no arguments or variables, the test is at fault and not the host.
            stuck = test.steps[len(run.steps) - 1]
            self.run(Test(Command(stuck.program)), fresh=True)
            return run
        raise ToolError(
            f"{program.path} did not get as far as its own code: {fault.strip()[:500]}\n"
            "`linehound doctor` tells whether this host can run sanitized programs. If the "
            "sanitizer dies as it starts: sysctl vm.mmap_rnd_bits=28"
        )

    def _run_once(self, supervisor: Supervisor, test: Test, setup: Setup, timeout: float) -> Run:
        workspace = supervisor.workspace
        self._stage.set_up(workspace, test)
        if setup.has_server:
            steps = self._serve(supervisor, test, setup, timeout)
        elif test.earlier:
            steps = Steps(self._run_steps(supervisor, test, setup, timeout))
        else:
            if test.command.stdin:
                workspace.link("stdin", self._stage.place_of(test.command.stdin))
            steps = Steps([StepEnd(*setup.program.run(supervisor, timeout))])

        given = {self._stage.place_of(name): content for name, content in test.files.items()}
        logs, files = {}, {}
        for path, data in workspace.drain():
            if path.startswith("log/"):
                logs[path.removeprefix("log/")] = data.decode(errors="replace")
            elif (
                path not in ("stdin", STEP)
                and not path.startswith(("tmp/", "shm/", f"{serving.FOLDER}/"))
                and given.get(path) != data
            ):
                name = printable(path.removeprefix(f"{SCRATCH}/"))
                files[name] = self._same_paths(data, supervisor)
        names, runs = sorted(logs, key=lambda name: (len(name), name)), []
        for ended, seconds, own in steps.ends:
            texts = [logs[name] for name in names if own is None or name in own]
            runs.append(self._read(supervisor, setup, ended, seconds, texts, files))
        return runs[0] if setup.command else joined(runs, steps.addresses, steps.trouble)

    def _serve(self, supervisor: Supervisor, test: Test, setup: Setup, timeout: float) -> Steps:
        options = functools.partial(self._sandboxes.sanitizer_options, supervisor.work, setup)
        # Each sandbox counts its processes from 1, and a reply may tell the server's number.
        whole = "/bin/true; " * setup.memory.is_shifted
        whole += serving.write_steps(supervisor.workspace, test, self._stage, timeout, options)
        supervisor.workspace.write(STEP, whole.encode())
        ended = setup.program.run(supervisor, serving.longest(test, timeout))
        return serving.read_steps(supervisor.workspace, test, *ended)

    def _run_steps(
        self, supervisor: Supervisor, test: Test, setup: Setup, timeout: float
    ) -> list[StepEnd]:
        """No step runs after one that is killed or stopped."""
        program, workspace, work = setup.program, supervisor.workspace, supervisor.work
        options = self._sandboxes.sanitizer_options(work, setup)
        ends: list[StepEnd] = []
        flags_so_far = np.zeros_like(flags_of(supervisor))
        for number in range(1, len(test.steps) + 1):
            script = self._stage.script(test.up_to(number), work, options)
            try:
                workspace.write(STEP, os.fsencode(script))
            except OSError as error:
                raise Overgrown from error  # An earlier step has filled or wrecked the folder.
            for _ in range(STARTS):
                older = workspace.names("log")
                ended, seconds = program.run(supervisor, timeout)
                if program.has_started(supervisor) or ended.ending != "signal":
                    break
            ends.append(StepEnd(ended, seconds, set(workspace.names("log")).difference(older)))
            if not program.has_started(supervisor):
                return ends
            flags_so_far |= flags_of(supervisor)
            if ended.ending != "exit":
                break
        flags_of(supervisor)[:] = flags_so_far
        return ends

    def _read(
        self,
        supervisor: Supervisor,
        setup: Setup,
        ended: Ended,
        seconds: float,
        logs: list[str],
        files: dict[str, bytes],
    ) -> Run:
        ending, failure, remarks = ended.ending, None, []
        if any(map(failures.ran_out_of_memory, logs)):
            ending = "memory-limit"
        elif setup.memory.inspection:
            remarks = failures.read_remarks(logs, self._symbolizer)
        elif logs or ending == "signal":
            fatal = ended.status if ending == "signal" else None
            failure = failures.first_failure(logs, fatal, self._symbolizer)
        if len(files) > _LISTED_FILES:
            digests = sorted((name, digest(data)) for name, data in files.items())
            files = {f"({len(files)} files)": repr(digests).encode()}
        stdout, stderr = (self._same_paths(s, supervisor) for s in (ended.stdout, ended.stderr))
        if logs:
            stderr = stderr.replace(_SANITIZERS_WORD, b"")
        flags = flags_of(supervisor)
        execution = Execution(
            ending,
            ended.status,
            seconds,
            output_of(stdout),
            output_of(stderr),
            {name: digest(data) for name, data in files.items()},
            failure,
            **setup.program.progress.read(flags),
        )
        is_kept = failure or self._keeps_coverage or setup.memory.inspection
        coverage = (setup.program.lines, flags.copy()) if is_kept else None
        return Run(execution, stdout, stderr, files, coverage, remarks=remarks)

    def _same_paths(self, data: bytes, supervisor: Supervisor) -> bytes:
        """With no sandbox each side has paths of its own, which are no difference in behaviour."""
        if self._build.manifest.sandboxed:
            return data
        data = data.replace(bytes(self._build.tree), SOURCE.encode())
        if self._build.added:
            data = data.replace(bytes(self._build.added), ADDED.encode())
        return data.replace(supervisor.work.encode(), b"/work")
