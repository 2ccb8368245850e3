"""Reads the IR that the compiler wrote for each of a build's units (native/shims/units.sh)."""

import contextlib
import functools
import gzip
import hashlib
import os
import zlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from linehound import cache
from linehound.phrases import Tell
from linehound.runtime.build.built import Build
from linehound.runtime.build.progress import phase
from linehound.runtime.callgraph.facts import FORMAT, Unit
from linehound.runtime.callgraph.ir import inline_functions, read_unit
from linehound.targets import Line

_MAX_BYTES = 1 << 30
_FILE = "units.msgpack"


def analyse(build: Build, tell: Tell) -> tuple[list[Unit], list[str]]:
    """The units, and a sentence for each source that is not among them.

    Those whose IR is as in an ancestor's build are not read again.
    """
    files = {hashlib.sha256(file.read_bytes()).hexdigest(): file for file in build.ir_files()}
    lineage, conditions = build.manifest.lineage, (FORMAT, build.manifest.method)
    earlier = _stored(lineage.lent("graphs", conditions))
    reader = _Reader(build, {digest: unit for digest, unit in earlier.items() if digest in files})
    unread = sorted(files.keys() - reader.units.keys())
    reused = sorted(reader.units)
    with phase(
        tell, "Reading the call graph", lambda: len(reader.units) - len(reused), len(unread)
    ):
        for digest in unread:
            reader.read(digest, files[digest])
        # An inline function stands in one unit alone, and that one may have ceased to use it.
        lost = _inline_symbols(earlier.values()) - _inline_symbols(reader.units.values())
        for digest in reused:
            if lost and not lost.isdisjoint(inline_functions(_contents(files[digest])[2])):
                lost -= _inline_symbols([reader.read(digest, files[digest])])

    def store(folder: Path) -> None:
        (folder / _FILE).write_bytes(msgspec.msgpack.encode(reader.units))

    if lineage.revision:
        cache.obtain("graphs", lineage.own(conditions), store)
    units = [unit for _, unit in sorted(reader.units.items()) if unit.source]
    missing = set(build.compiled) - {unit.source for unit in units}
    return units, [
        f"{path} is missing from the call graph: {reader.faults.get(path, 'it gave no IR')}."
        for path in sorted(missing)
        if build.source_bytes(path)
    ]


class _Reader:
    def __init__(self, build: Build, units: dict[str, Unit]) -> None:
        self.units = units
        # By source, why its IR could not be read.
        self.faults: dict[str, str] = {}
        self._build, self._relative = build, functools.cache(build.relative)
        self._known = _functions(units.values())

    def read(self, digest: str, file: Path) -> Unit:
        """A unit whose source is gone, as that of a probe is, stays empty."""
        directory, source, module = _contents(file)

        @functools.cache
        def relative(name: str) -> str | None:
            return self._relative(os.path.join(directory, name)) if name else None

        unit, path = Unit(), relative(source)
        self._known -= _functions([self.units.get(digest, unit)])
        if path and self._build.source_bytes(path):
            try:
                unit = read_unit(module, relative, self._known)
                unit.source = path
            except (LookupError, ValueError) as error:
                self.faults[path] = f"its IR has a form that is not known ({error!r})"
        self._known |= _functions([unit])
        self.units[digest] = unit
        return unit


def _contents(file: Path) -> tuple[str, str, str]:
    """The folder in which the unit was compiled, its source, and its IR."""
    with contextlib.suppress(OSError, EOFError, zlib.error, ValueError), gzip.open(file) as packed:
        directory, source, module = packed.read(_MAX_BYTES).decode(errors="replace").split("\0")
        return directory, source, f"\n{module}"
    return "", "", ""


def _stored(key: str | None) -> dict[str, Unit]:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        if key and (entry := cache.find("graphs", key)):
            return msgspec.msgpack.decode((entry / _FILE).read_bytes(), type=dict[str, Unit])
    return {}


def _functions(units: Iterable[Unit]) -> set[tuple[str, Line | None]]:
    return {(d.symbol, d.start) for unit in units for d in unit.definitions if d.is_inline}


def _inline_symbols(units: Iterable[Unit]) -> set[str]:
    return {symbol for symbol, _ in _functions(units)}
