"""The object files of a build: how each was compiled, and which files the compiler reads for it."""

import os
import subprocess
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from msgspec import Struct

from linehound import cache
from linehound.runtime.build import records
from linehound.runtime.build.built import SOURCE, Build

_OBJECTS = "objects.json"
_PREPROCESS_SECONDS = 120


class Unit(Struct, frozen=True):
    # The compiler shim's record of the call.
    call: list[str]
    # Its source and headers by their paths in the sandbox, once they are known.
    reads: list[str] = []


def note_objects(folder: Path, known: Mapping[str, Unit]) -> None:
    """From the records of a build that has just ended. `known` are those that it took over."""
    calls = defaultdict(list)
    for call in map(list, {tuple(call) for call in records.calls(folder)}):
        if "-c" in call and "-o" in call[:-1]:
            output = os.path.normpath(os.path.join(call[0], call[call.index("-o") + 1]))
            if output.startswith(f"{SOURCE}/") and output.endswith(".o"):
                calls[output.removeprefix(f"{SOURCE}/")].append(call)
    units = {path: known.get(path, Unit(made[0])) for path, made in calls.items() if len(made) == 1}
    (folder / _OBJECTS).write_bytes(msgspec.json.encode(units))


def units_of(build: Build) -> dict[str, Unit]:
    """By the object's path in the tree. The compiler is asked once for each build."""
    if not (build.folder / _OBJECTS).exists():
        return {}

    def make(folder: Path) -> None:
        noted = _load(build.folder)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            units = pool.map(lambda unit: _with_reads(build, unit), noted.values())
            whole = {path: unit for path, unit in zip(noted, units, strict=True) if unit.reads}
        (folder / _OBJECTS).write_bytes(msgspec.json.encode(whole))

    # A build that is made anew under its key may have read other headers of the system.
    key = cache.key_of(build.key, (build.folder / _OBJECTS).stat().st_mtime_ns)
    return _load(cache.obtain("includes", key, make))


def _load(folder: Path) -> dict[str, Unit]:
    return msgspec.json.decode((folder / _OBJECTS).read_bytes(), type=dict[str, Unit])


def _with_reads(build: Build, unit: Unit) -> Unit:
    commands = records.commands_in([unit.call])
    if unit.reads or len(commands) != 1:
        return unit
    (command,) = commands
    # A source can ask whether it is sanitized, and include accordingly.
    ours = (f"-fsanitize={build.manifest.method.sanitizers}", "-M", "-MT", "unit")
    argv = [command.compiler, *command.flags, *ours, command.source]
    try:
        done = build.sandbox().run(argv, cwd=command.directory, timeout=_PREPROCESS_SECONDS)
    except (subprocess.TimeoutExpired, OSError):
        return unit
    names = records.prerequisites(done.stdout.decode(errors="replace"))
    reads = [os.path.join(command.directory, name) for name in names]
    return unit if done.returncode else Unit(unit.call, reads)
