"""What a tested program finds around it: the same in a trial, under AFL++ and under gdb."""

import os
import shlex
from pathlib import PurePosixPath

from msgspec.structs import replace

from linehound.runtime.build.built import SOURCE, Build
from linehound.runtime.native import toolchain
from linehound.runtime.sandbox.prefixes import library_folders
from linehound.runtime.sandbox.supervisor import MEMORY_MB, with_toolchain
from linehound.runtime.sandbox.workspace import SCRATCH, Workspace
from linehound.settings import Settings
from linehound.tests import INPUT, Command, Test

_SANITIZER_OPTIONS = (
    "abort_on_error=1:symbolize=0:handle_abort=1:handle_sigill=1:handle_sigtrap=1:color=never:"
    "detect_odr_violation=0:allocator_may_return_null=1:print_legend=0:"
    "detect_stack_use_after_return=1"
)
MAX_LEAKS = 50
# Leaks are logged, and leave the program's status alone.
LOGGING_LEAKS = f"detect_leaks=1:exitcode=0:malloc_context_size=12:max_leaks={MAX_LEAKS}"
# A stale pointer on the stack can hide a leak, on one side and not on the other.
IGNORING_STACKS = "use_stacks=0:use_registers=0"
# With these options, undefined behaviour and calls of exit() are logged too, and stop nothing.
INSPECTING = f'suppressions="":{LOGGING_LEAKS}'
# A tool that starts the program must not get these, since it may use libraries of the same names.
LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD")


# Keeps AFL++'s runtime, which is linked in, from starting and from touching signal handlers.
NOT_FUZZED = {"__AFL_DEFER_FORKSRV": "1"}


class Stage:
    """Paths in the work folder are relative to it, and `work` is what the sandbox calls it."""

    def __init__(self, build: Build, settings: Settings) -> None:
        self._build, self._settings = build, settings
        self.sandbox = with_toolchain(build.sandbox())
        self._top = build.manifest.method.prefix
        self.project = self.sandbox.path(f"{SOURCE}/{self._top}".rstrip("/"))
        self._shown = [name for name in self._listing("") if name != ".git"]

    def place_of(self, name: str) -> str:
        """Where one of a test's files lies."""
        return f"input/input{self._settings.suffix}" if name == INPUT else f"{SCRATCH}/{name}"

    def command(self, test: Test, work: str) -> Command:
        """The last step, with the paths that the sandbox has."""
        command = test.command
        if INPUT in test.files:
            command = command.with_input_at(f"{work}/{self.place_of(INPUT)}")
        program = self.sandbox.path(os.path.join(SOURCE, self._build.find_program(command.program)))
        stdin = test.command.stdin and f"{work}/{self.place_of(test.command.stdin)}"
        return replace(command, program=program, stdin=stdin)

    def set_up(self, workspace: Workspace, test: Test) -> None:
        workspace.show(self.project, self._shown)
        workspace.make_folders("input", "log", "tmp", "shm")
        for name, content in test.files.items():
            if name == INPUT:
                workspace.write(self.place_of(name), content)
            else:
                workspace.place(name, content, self._listing)

    def variables(self, command: Command, work: str, sanitizer_options: str) -> dict[str, str]:
        """The command's own, and ours. Where both have a list, ours is added to it."""
        leaks = int("leak" in self._settings.sanitizers)
        modules = self._build.manifest.modules
        folders = {PurePosixPath(module.path).parent for module in modules if not module.is_program}
        libraries = (*(f"{SOURCE}/{folder}" for folder in sorted(folders)), toolchain.GUEST)
        libraries += tuple(library_folders(self._build.manifest.method.mounts))
        silence = self.sandbox.path(f"{toolchain.GUEST}/{toolchain.SILENCE}")
        lists = {
            "ASAN_OPTIONS": f"{_SANITIZER_OPTIONS}:max_allocation_size_mb={MEMORY_MB}:"
            f"detect_leaks={leaks}:{sanitizer_options}",
            "UBSAN_OPTIONS": "print_stacktrace=1:report_error_type=1:abort_on_error=1:"
            f'symbolize=0:suppressions="{silence}":{sanitizer_options}',
            "LD_LIBRARY_PATH": ":".join(map(self.sandbox.path, libraries)),
            "LD_PRELOAD": toolchain.PRELOADED,
        }
        if INSPECTING in sanitizer_options:
            lists |= {"LSAN_OPTIONS": sanitizer_options, "LINEHOUND_INSPECTED": "1"}
        own = dict(command.variables)
        return {
            "TMPDIR": f"{work}/tmp",
            **own,
            **{name: ":".join(filter(None, [own.get(name), ours])) for name, ours in lists.items()},
            "LINEHOUND_PROJECT": self.project,
            "LINEHOUND_SCRATCH": f"{work}/{SCRATCH}",
        }

    def script(self, test: Test, work: str, sanitizer_options: str) -> str:
        """A line with which a shell replaces itself by the test's last step."""
        command = self.command(test, work)
        variables = self.variables(command, work, sanitizer_options) | NOT_FUZZED
        exporting = shlex.join(["export", *map("=".join, variables.items())])
        starting = shlex.join(["exec", command.program, *command.arguments])
        # With `command`, a file that no earlier step has written does not end the shell.
        return f"{exporting}; command exec <{shlex.quote(command.stdin or os.devnull)}; {starting}"

    def earlier_steps(self, test: Test, work: str, seconds: float) -> str:
        """A shell's lines that leave the folder as the last step finds it, for AFL++ and gdb."""
        ends = range(1, len(test.steps))
        scripts = (self.script(test.up_to(end), work, "detect_leaks=0") for end in ends)
        return "".join(
            f"timeout -s KILL {seconds:g} sh -c {shlex.quote(script)} >/dev/null 2>&1\n"
            for script in scripts
        )

    def _listing(self, path: str) -> list[str]:
        folder = (self._build.tree / self._top / path).resolve()
        is_shown = folder.is_relative_to(self._build.tree) and folder.is_dir()
        names = os.listdir(folder) if is_shown and os.access(folder, os.R_OK) else []
        return [name for name in names if os.access(folder / name, os.R_OK, follow_symlinks=False)]
