"""Builds a revision in the sandbox, instrumented, and keeps it in the cache by content."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from linehound import cache
from linehound.errors import BuildError, ToolError
from linehound.folders import remove_tree, temporary_folder
from linehound.runtime.build import build_log, build_systems
from linehound.runtime.build.built import (
    MANIFEST,
    SOURCE,
    Build,
    CompileCommand,
    DamagedBuild,
    Manifest,
    MissingProgram,
    log_of,
)
from linehound.runtime.build.configured import copy_configured
from linehound.runtime.build.line_map import find_modules
from linehound.runtime.native import toolchain
from linehound.runtime.sandbox.bubblewrap import Mount, Sandbox, was_killed
from linehound.runtime.source.git import Repository, Tree
from linehound.settings import Settings

BUILD_SECONDS = 2 * 3600
_UNIT = re.compile(r"[^-].*\.(c|cc|cpp|cxx|c\+\+|C)")
_DROPPED_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ", "-Xlinker")
_DROPPED = re.compile(r"-c|-M.*|-Wp,-M.*|-[lL].+|-Wl,.*|-shared|-rdynamic|.*\.(o|a|lo|so[.\d]*)")


class Builder:
    """Builds revisions of one repository in one way."""

    def __init__(
        self,
        repository: Repository,
        settings: Settings,
        tell: Callable[[str], None],
        deadline: float | None = None,
    ) -> None:
        self._repository, self._settings, self._tell = repository, settings, tell
        self._deadline = deadline
        self._toolchain = toolchain.current()
        # Leak detection is part of AddressSanitizer and is switched on when the program runs.
        self._sanitizers = "address,undefined" if "undefined" in settings.sanitizers else "address"

    def build(self, tree: Tree, label: str, program: str | None = None) -> Build:
        """A build that failed in part is good enough if it made `program`."""
        prefix = self._repository.prefix
        names = {path.removeprefix(prefix) for path in tree.files if path.startswith(prefix)}
        recipe = build_systems.detect(names, self._settings.build)
        method = (self._toolchain.key, self._sanitizers, self._settings.sandbox, prefix, recipe)
        key = cache.key_of(method, [(path, entry[:2]) for path, entry in tree.files.items()])
        log = log_of(key)

        def make(folder: Path) -> None:
            self._tell(f"Building {label} ({tree.revision[:12]}) with {recipe.system}")
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_bytes(b"")
            self._make(tree, recipe, method, folder, log, label)

        try:
            build = Build.load(key)
        except DamagedBuild as damage:
            self._tell(f"{damage} Building it again.")
            build = None
        if build is None:
            cache.obtain("builds", key, make, self._tell)
            cache.trim()
            build = Build.load(key)
        if build is None:
            raise ToolError("The cache was cleared during the build. Try again.")
        if build.manifest.failure and not _has(build, program):
            # What was missing may be installed by the next try.
            cache.discard("builds", key)
            made = f"It did make: {', '.join(build.programs[:20])}." if build.programs else ""
            raise build_log.build_error(label, tree, build.manifest.failure, log, made)
        return build

    def _make(
        self,
        tree: Tree,
        recipe: build_systems.Recipe,
        method: object,
        folder: Path,
        log: Path,
        label: str,
    ) -> None:
        sources = folder / "tree"

        def configure(into: Path) -> None:
            if recipe.configure and not self._run(recipe.configure, into, log):
                raise build_log.build_error(label, tree, build_log.errors_in(log), log)

        # With no sandbox each tree has a path of its own, which `configure` writes into its files.
        if recipe.configure and self._settings.sandbox:
            copy_configured(tree, method, configure, sources, self._tell)
        else:
            sources.mkdir()
            tree.export(sources, list(tree.files), time.time())
            configure(folder)
        failure = None if self._run(recipe.compile, folder, log) else build_log.errors_in(log)
        if failure is not None and build_log.disk_was_full(log):
            raise build_log.build_error(label, tree, failure, log)

        root = self._sandbox(folder).path(SOURCE)
        manifest = Manifest(
            sandboxed=self._settings.sandbox,
            root=root,
            modules=tuple(find_modules(sources)),
            commands=tuple(sorted(set(_compile_commands(folder / "commands")), key=repr)),
            failure=failure,
            rejected=() if failure is None else build_log.rejected_files(log),
        )
        remove_tree(folder / "commands")
        (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))

    def _run(self, command: str, folder: Path, log: Path) -> bool:
        (folder / "commands").mkdir(exist_ok=True)
        seconds = self._deadline - time.monotonic() if self._deadline else BUILD_SECONDS
        with temporary_folder(inside=folder) as temporary, log.open("ab") as output:
            output.write(f"$ {command}\n".encode())
            output.flush()
            sandbox = self._sandbox(folder).with_mounts(Mount(temporary, "/tmp", True))
            try:
                done = sandbox.with_environment({"TMPDIR": sandbox.path("/tmp")}).run(
                    [*toolchain.fixed_addresses(), "sh", "-c", command],
                    cwd=f"{SOURCE}/{self._repository.prefix}",
                    timeout=seconds,
                    stdout=output,
                    stderr=output,
                )
            except subprocess.TimeoutExpired:
                raise BuildError(f"The build ran out of time. Its log: {log}") from None
        if was_killed(done.returncode):
            # What it had made by then must not be cached as the build.
            raise BuildError(f"The build was killed, perhaps for want of memory. Its log: {log}")
        return done.returncode == 0

    def _sandbox(self, folder: Path) -> Sandbox:
        # One compiler cache for each repository: a build can write whatever it likes into it.
        ccache = cache.location("ccache", cache.key_of(self._repository.root, self._toolchain.key))
        ccache.mkdir(parents=True, exist_ok=True)
        sandbox = Sandbox(
            self._settings.sandbox,
            (
                Mount(folder / "tree", SOURCE, writable=True),
                Mount(folder / "commands", "/commands", writable=True),
                Mount(ccache, "/ccache", writable=True),
                Mount(self._toolchain.folder, toolchain.GUEST),
                *(
                    Mount(shim, str(real))
                    for real, shim in self._toolchain.absolute_compilers().items()
                ),
            ),
        )
        tools = sandbox.path(toolchain.GUEST)
        return sandbox.with_environment(
            {
                "PATH": f"{tools}/bin:{toolchain.SYSTEM_PATH}",
                "CC": "cc",
                "CXX": "c++",
                "MAKEFLAGS": f"-j{len(os.sched_getaffinity(0))}",
                # Build tools leak, and one that is instrumented must still do its job.
                "ASAN_OPTIONS": "detect_leaks=0:detect_odr_violation=0",
                "__AFL_DEFER_FORKSRV": "1",
                "SOURCE_DATE_EPOCH": "946684800",
                "LIB_FUZZING_ENGINE": "-fsanitize=fuzzer",
                "LINEHOUND_TOOLCHAIN": tools,
                "LINEHOUND_CLANG": self._toolchain.clang,
                "LINEHOUND_SANITIZERS": self._sanitizers,
                "LINEHOUND_COMMANDS": sandbox.path("/commands"),
                "LINEHOUND_CCACHE": toolchain.find_tool("ccache") or "",
                "CCACHE_DIR": sandbox.path("/ccache"),
                "CCACHE_MAXSIZE": "1G",
                "CCACHE_SLOPPINESS": "include_file_mtime,include_file_ctime,time_macros",
            }
        )


def _has(build: Build, program: str | None) -> bool:
    """A script alone is not enough: it was there before the build began."""
    try:
        return bool(build.programs) and (not program or bool(build.find_program(program)))
    except MissingProgram:
        return False


def _compile_commands(folder: Path) -> Iterator[CompileCommand]:
    for record in folder.iterdir():
        if record.is_symlink() or not record.is_file():
            continue
        words = record.read_bytes().decode(errors="replace").split("\0")[:-1]
        flags: list[str] = []
        sources = []
        arguments = iter(words[2:])
        for word in arguments:
            if word in _DROPPED_WITH_VALUE:
                next(arguments, None)
            elif _UNIT.fullmatch(word) and flags[-1:] != ["-include"]:
                sources.append(word)
            elif word.startswith("-D") or not _DROPPED.fullmatch(word):
                flags.append(word)
        for source in sources:
            yield CompileCommand(words[0], words[1], tuple(flags), source)
