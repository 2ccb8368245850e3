"""What a tested program finds around it: the same in a trial, under AFL++ and under gdb."""

import os
from pathlib import PurePosixPath

from linehound.runtime.build.built import SOURCE, Build
from linehound.runtime.native import toolchain
from linehound.runtime.sandbox.supervisor import MEMORY_MB, with_toolchain
from linehound.runtime.sandbox.workspace import SCRATCH
from linehound.settings import Settings
from linehound.tests import INPUT, Command

_SANITIZER_OPTIONS = (
    "abort_on_error=1:symbolize=0:handle_abort=1:handle_sigill=1:handle_sigtrap=1:color=never:"
    "detect_odr_violation=0:allocator_may_return_null=1:print_legend=0"
)
# The loader's, which are not for a tool that starts the program: it may use the same libraries.
LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD")


class Stage:
    def __init__(self, build: Build, command: Command, settings: Settings) -> None:
        self._build, self._command, self._settings = build, command, settings
        self.sandbox = with_toolchain(build.sandbox())
        self.program = build.find_program(command.program)
        top = build.manifest.method.prefix
        # The project's top folder, and what the program's own folder shows of it.
        self.project = self.sandbox.path(f"{SOURCE}/{top}".rstrip("/"))
        folder = (build.tree / top).resolve()
        names = os.listdir(folder) if folder.is_relative_to(build.tree) else []
        self.shown = [name for name in names if name != ".git"]

    def argv(self, input_path: str) -> list[str]:
        return self._command.argv(self.sandbox.path(f"{SOURCE}/{self.program}"), input_path)

    def variables(self, work: str, input_path: str, sanitizer_options: str) -> dict[str, str]:
        """The command's own, and ours. Where both have a list, ours is added to it."""
        leaks = int("leak" in self._settings.sanitizers)
        modules = self._build.manifest.modules
        folders = {PurePosixPath(module.path).parent for module in modules if not module.is_program}
        libraries = (*(f"{SOURCE}/{folder}" for folder in sorted(folders)), toolchain.GUEST)
        lists = {
            "ASAN_OPTIONS": f"{_SANITIZER_OPTIONS}:max_allocation_size_mb={MEMORY_MB}:"
            f"detect_leaks={leaks}:{sanitizer_options}",
            "UBSAN_OPTIONS": "print_stacktrace=1:report_error_type=1:abort_on_error=1:"
            f"symbolize=0:{sanitizer_options}",
            "LD_LIBRARY_PATH": ":".join(map(self.sandbox.path, libraries)),
            "LD_PRELOAD": toolchain.PRELOADED,
        }
        own = {name: value.replace(INPUT, input_path) for name, value in self._command.variables}
        return {
            "TMPDIR": f"{work}/tmp",
            **own,
            **{name: ":".join(filter(None, [own.get(name), ours])) for name, ours in lists.items()},
            "LINEHOUND_PROJECT": self.project,
            "LINEHOUND_SCRATCH": f"{work}/{SCRATCH}",
        }


# Keeps AFL++'s runtime, which is linked in, from starting and from touching signal handlers.
NOT_FUZZED = {"__AFL_DEFER_FORKSRV": "1"}
