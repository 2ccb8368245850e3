"""The sandbox in which a build runs, with our shims for its compilers (native/shims)."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from linehound.errors import BuildError
from linehound.folders import temporary_folder
from linehound.runtime.build.build_log import STEP
from linehound.runtime.build.built import SOURCE, Method
from linehound.runtime.build.records import RECORDS
from linehound.runtime.build.unit_store import LENT, NEW_HEADERS, OWN
from linehound.runtime.native import toolchain, tools
from linehound.runtime.sandbox.bubblewrap import Mount, Sandbox, was_killed
from linehound.runtime.sandbox.deadline import core_count
from linehound.runtime.sandbox.prefixes import LIBRARY_FOLDERS
from linehound.runtime.sandbox.supervisor import with_toolchain

BUILD_SECONDS = 2 * 3600
_PACKAGE_FOLDERS = (*LIBRARY_FOLDERS, "share")


class BuildStopped(BuildError):
    """For want of time or memory, which another way to build would lack too."""


@dataclass(frozen=True)
class Workshop:
    method: Method
    sandboxed: bool
    log: Path
    # The folder of a `UnitStore`.
    units: Path | None = None
    # By the monotonic clock.
    deadline: float | None = None
    # Whether the IR of each unit goes among the records.
    keeps_ir: bool = False

    def run(self, command: str, folder: Path) -> bool:
        """Whether the shell command succeeds in the subfolder "tree" of `folder`."""
        seconds = self.deadline - time.monotonic() if self.deadline else BUILD_SECONDS
        with self.log.open("ab") as output, self.opened(folder) as sandbox:
            output.write(f"{STEP}{command}\n".encode())
            output.flush()
            try:
                done = sandbox.run(
                    [*tools.fixed_addresses(), "sh", "-c", command],
                    cwd=f"{SOURCE}/{self.method.prefix}",
                    timeout=seconds,
                    stdout=output,
                    stderr=output,
                )
            except subprocess.TimeoutExpired:
                limit = f", at its limit of {BUILD_SECONDS // 3600} hours" * (not self.deadline)
                raise BuildStopped(
                    f"The build ran out of time{limit}. --build can name a command that builds "
                    f"less. Its log: {self.log}"
                ) from None
        if was_killed(done.returncode):
            # What it had made by then must not be cached as the build.
            raise BuildStopped(
                f"The build was killed, perhaps for want of memory. Its log: {self.log}"
            )
        return done.returncode == 0

    @contextlib.contextmanager
    def opened(self, folder: Path) -> Iterator[Sandbox]:
        """The sandbox for one command. The log must exist."""
        (folder / RECORDS).mkdir(exist_ok=True)
        # By this the shim tells the project's sources from a probe that the command writes.
        started = folder / RECORDS / "started"
        started.unlink(missing_ok=True)
        started.touch(exist_ok=False)
        os.utime(started, (time.time(),) * 2)
        with temporary_folder(inside=folder) as temporary:
            yield self._sandbox(folder, temporary)

    def _sandbox(self, folder: Path, temporary: Path) -> Sandbox:
        ours, method = toolchain.current(), self.method
        sandbox = Sandbox(
            self.sandboxed,
            (
                Mount(folder / "tree", SOURCE, writable=True),
                Mount(folder / RECORDS, "/records", writable=True),
                Mount(temporary, "/tmp", writable=True),
                *(Mount(shim, str(real)) for real, shim in ours.absolute_compilers().items()),
                *(Mount(Path(prefix), prefix) for prefix in method.mounts),
            ),
        )
        if self.units:
            sandbox = _with_units(sandbox, self.units)
        log = self.log.stat()
        return with_shims(sandbox, method).with_environment(
            {
                "TMPDIR": sandbox.path("/tmp"),
                "CC": "cc",
                "CXX": "c++",
                "MAKEFLAGS": f"-j{core_count()}",
                # Build tools leak, and one that is instrumented must still do its job.
                "ASAN_OPTIONS": "detect_leaks=0:detect_odr_violation=0",
                "__AFL_DEFER_FORKSRV": "1",
                # The length of that list tells how far a build has come.
                "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
                "SOURCE_DATE_EPOCH": "946684800",
                "LIB_FUZZING_ENGINE": "-fsanitize=fuzzer",
                "LINEHOUND_RECORDS": sandbox.path("/records"),
                "LINEHOUND_LOG_INODE": f"{log.st_dev}:{log.st_ino}",
                "LINEHOUND_IR": sandbox.path("/records") * self.keeps_ir,
                # The project's own ccache cannot see the flags that the shim adds.
                "CCACHE_DISABLE": "1",
                **search_paths(method.mounts),
            }
        )


def _with_units(sandbox: Sandbox, store: Path) -> Sandbox:
    own, lent = Mount(store / OWN, "/units/own", writable=True), Mount(store / LENT, "/units/lent")
    sandbox = sandbox.with_mounts(own, lent)
    return sandbox.with_environment(
        {
            "LINEHOUND_UNITS": sandbox.path(own.guest),
            "LINEHOUND_LENT": sandbox.path(lent.guest),
            "LINEHOUND_NEW_HEADERS": "1" * (store / NEW_HEADERS).exists(),
        }
    )


def with_shims(sandbox: Sandbox, method: Method) -> Sandbox:
    """In it, cc and c++ compile as they do in a build by that method."""
    sandbox = with_toolchain(sandbox)
    shims = sandbox.path(toolchain.GUEST)
    path = (f"{shims}/bin", *(f"{prefix}/bin" for prefix in method.mounts), tools.SYSTEM_PATH)
    return sandbox.with_environment(
        {
            "PATH": ":".join(path),
            "LINEHOUND_TOOLCHAIN": shims,
            "UBSAN_OPTIONS": f'suppressions="{shims}/{toolchain.SILENCE}"',
            "LINEHOUND_SANITIZERS": method.sanitizers,
            "LINEHOUND_LEVEL": method.recipe.usual_level if method.optimised else "",
            "LINEHOUND_MACROS": " ".join(f"-D{macro}" for macro in method.macros),
            "LINEHOUND_PREFIXES": ":".join(method.mounts),
        }
    )


def search_paths(prefixes: tuple[str, ...]) -> dict[str, str]:
    paths = {
        "CMAKE_PREFIX_PATH": prefixes,
        "PKG_CONFIG_PATH": [f"{p}/{name}/pkgconfig" for p in prefixes for name in _PACKAGE_FOLDERS],
        "ACLOCAL_PATH": [f"{prefix}/share/aclocal" for prefix in prefixes],
    }
    return {name: ":".join(folders) for name, folders in paths.items() if folders}
