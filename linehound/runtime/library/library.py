"""What linehound knows of a build's library, and the archive against which tests are linked."""

import contextlib
import functools
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct

from linehound import cache
from linehound.errors import UsageError
from linehound.runtime.build.built import ADDED, SOURCE, Build
from linehound.runtime.build.workshop import with_shims
from linehound.runtime.library import flags
from linehound.runtime.library.headers import public_headers
from linehound.runtime.library.parts import Parts, Unit, parts_of
from linehound.runtime.sandbox.bubblewrap import Mount, SandboxLost, was_killed
from linehound.runtime.sandbox.deadline import core_count, threads
from linehound.settings import Settings

COMPILE_SECONDS = 180
_GUEST, _ARCHIVE = "/library", "library.a"
_USUAL_LIBRARIES = ("-lm", "-lpthread", "-ldl")
# A harness gets its main from us, and a program has its own.
_PACKING = f"""ar qcs {_ARCHIVE} "$@" && objcopy --redefine-sym main=project_main {_ARCHIVE}
rm -f ./*.o; nm --defined-only --extern-only --format=just-symbols {_ARCHIVE}"""


class _Facts(Struct, frozen=True):
    headers: tuple[str, ...]
    folders: tuple[str, ...]
    is_cxx: bool
    compile_flags: tuple[str, ...]
    # For C, and for C++.
    standards: tuple[list[tuple[str, ...]], list[tuple[str, ...]]]
    libraries: tuple[str, ...]
    link_options: tuple[str, ...]
    symbols: frozenset[str]


class Library:
    """An archive with each of the project's sources once, even if the build makes no library."""

    def __init__(self, build: Build, settings: Settings) -> None:
        self.build, self._globs = build, settings.public_headers
        self._own_flags = _words("--test-cflags", settings.test_cflags)
        self._own_libraries = _words("--test-libs", settings.test_libs)
        # A build that is made anew under its key may differ by what the system has installed.
        made_at = (build.folder / "manifest.json").stat().st_mtime_ns
        self._entry = cache.key_of(build.key, made_at, self._globs)
        self.key = cache.key_of(self._entry, self._own_flags, self._own_libraries)

    @functools.cached_property
    def _folder(self) -> Path:
        return cache.obtain("libraries", self._entry, self._make)

    @functools.cached_property
    def _facts(self) -> _Facts:
        return cache.read_facts(self._folder, _Facts)

    @property
    def headers(self) -> tuple[str, ...]:
        """The public headers, by their paths from the top of the tree."""
        return self._facts.headers

    @property
    def is_cxx(self) -> bool:
        return self._facts.is_cxx

    @property
    def symbols(self) -> frozenset[str]:
        return self._facts.symbols

    @property
    def compile_flags(self) -> tuple[str, ...]:
        return (*self._facts.compile_flags, *self._own_flags)

    def standards(self, is_cxx: bool) -> list[tuple[str, ...]]:
        if any(flag.startswith("-std=") for flag in self._own_flags):
            return [()]
        return self._facts.standards[is_cxx]

    def link_arguments(self, *, whole: bool = False) -> list[str]:
        """The project's own libraries come after ours, for what was not compiled from C or C++."""
        path = self.build.sandbox().with_mounts(Mount(self._folder, _GUEST)).path
        archive = path(f"{_GUEST}/{_ARCHIVE}")
        ours = ["-Wl,--whole-archive", archive, "-Wl,--no-whole-archive"] if whole else [archive]
        theirs = (path(f"{SOURCE}/{library}") for library in self._facts.libraries)
        return [
            *("-fuse-ld=lld", "-Wl,--as-needed", "-Wl,--start-group", *ours, *self._own_libraries),
            *(*theirs, "-Wl,--end-group", *self._facts.link_options, *_USUAL_LIBRARIES),
        ]

    def included_as(self, header: str) -> str:
        """The name by which a program includes the header."""
        path = PurePosixPath(header)
        inside = [folder for folder in self._facts.folders if path.is_relative_to(folder)]
        roots = [folder for folder in inside if PurePosixPath(folder).name == "include"]
        return str(path.relative_to(max(roots or inside, key=len)))

    def run(
        self, argv: Sequence[str], folder: Path, cwd: str = ADDED
    ) -> "subprocess.CompletedProcess[bytes]":
        """The command gets the compilers' shims, and may write only to `folder`, at ADDED."""
        return _run(self.build, argv, cwd, Mount(folder, ADDED, True), Mount(self._folder, _GUEST))

    def _make(self, folder: Path) -> None:
        build, parts = self.build, parts_of(self.build)
        headers = public_headers(build, parts, self._globs)
        folders = flags.include_folders(build, parts, headers)
        runtime = ["-lstdc++"] * any(unit.is_cxx for unit in parts.units)
        facts = _Facts(
            headers=tuple(headers),
            folders=tuple(folders),
            is_cxx=parts.is_cxx if parts.units else not all(h.endswith(".h") for h in headers),
            compile_flags=tuple(flags.compile_flags(build, parts, folders)),
            standards=(flags.standards(parts, False), flags.standards(parts, True)),
            libraries=parts.libraries,
            link_options=(*map(build.here, parts.link_options), *runtime),
            symbols=_pack(build, parts, folder),
        )
        cache.write_facts(folder, facts)


def _pack(build: Build, parts: Parts, folder: Path) -> frozenset[str]:
    """Makes the archive, and returns what it defines."""
    output = Mount(folder, ADDED, writable=True)

    def object_of(number: int, unit: Unit) -> str | None:
        if unit.object:
            return build.here(unit.object)
        command, made = unit.command, f"{number}.o"
        if (spare := build.spare_object(command)).exists():
            return shutil.copyfile(spare, folder / made).name
        target = build.sandbox().with_mounts(output).path(f"{ADDED}/{made}")
        argv = ["c++" if "++" in command.compiler else "cc", *command.flags, "-c", command.source]
        argv = [*map(build.here, argv), "-o", target]
        # With no sandbox, the folder in which it was compiled may be gone.
        with contextlib.suppress(FileNotFoundError):
            if not _run(build, argv, build.here(command.directory), output).returncode:
                return made
        return None

    with threads(core_count()) as pool:
        objects = list(filter(None, pool.map(object_of, range(len(parts.units)), parts.units)))
    objects += map(build.here, parts.assembled)
    listed = _run(build, ["sh", "-c", _PACKING, "sh", *objects], ADDED, output).stdout
    return frozenset(listed.decode(errors="replace").split())


def _run(
    build: Build, argv: Sequence[str], cwd: str, *mounts: Mount
) -> "subprocess.CompletedProcess[bytes]":
    sandbox = with_shims(build.sandbox().with_mounts(*mounts), build.manifest.method)
    # What a source includes may be endless, and so may the errors.
    limited = ["sh", "-c", 'ulimit -v 8000000; ulimit -f 2000000; exec "$@"', "sh", *argv]
    try:
        done = sandbox.run(limited, cwd=cwd, timeout=COMPILE_SECONDS)
    except subprocess.TimeoutExpired:
        said = f"error: compiling took more than {COMPILE_SECONDS} s"
        return subprocess.CompletedProcess(argv, 1, b"", said.encode())
    if was_killed(done.returncode):
        raise SandboxLost("The compiler was killed, perhaps for want of memory.")
    return done


def _words(flag: str, text: str | None) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text or ""))
    except ValueError as error:
        raise UsageError(f"{flag} {text}: {error}.") from None
