"""Which source line each flag of a built module stands for (see native/line_flags.awk)."""

import contextlib
import functools
import os
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from msgspec.structs import replace
from numpy.typing import NDArray

from linehound.errors import ToolError
from linehound.folders import files_in
from linehound.runtime.build.built import Build, Module
from linehound.runtime.build.origins import Origins
from linehound.targets import Function, Line

PAGE = 4096
_FLAGS, _LINES, _FUNCTIONS = "linehound_flags", ".linehound.lines", ".debug_linehound"
_UNIT = struct.Struct("<QII")
_MODULE = struct.Struct("<20sI")

Slots = NDArray[np.intp]


def find_modules(tree: Path) -> Iterator[Module]:
    for name in files_in(tree, links=False):
        if not os.access(path := tree / name, os.X_OK):
            continue
        with path.open("rb") as file, contextlib.suppress(ELFError):
            elf = ELFFile(file)
            note = elf.get_section_by_name(".note.gnu.build-id")
            if note and elf.get_section_by_name(_FLAGS):
                is_program = elf.get_section_by_name(".interp") is not None
                has_lines = elf.get_section_by_name(_LINES) is not None
                size = path.stat().st_size
                yield Module(name, note.data()[-20:].hex(), is_program, size, has_lines)


def with_current_modules(build: Build) -> Build:
    """For a tree in which more has been built since its manifest was written."""
    manifest = replace(build.manifest, modules=tuple(find_modules(build.tree)))
    return Build(build.key, build.folder, manifest)


@dataclass(frozen=True)
class LineMap:
    """The layout of the file into which a program and its libraries put their flags."""

    # What native/link/line_flags.c reads to find its place in the file.
    header: bytes
    size: int
    # By path: ascending line numbers, and the offset of a flag for each. A line may have several.
    files: dict[str, tuple[Slots, Slots]]
    # By build id: for each function its first address, its end, and the offset of its first flag.
    functions: dict[str, Slots]
    # By the source of a unit: the paths under which its code is found in `files`.
    units: dict[str, set[str]]

    @classmethod
    def of(cls, build: Build, *programs: str | None) -> "LineMap":
        """With no program, or a script that may start any of them, all modules are mapped."""
        alone = all(program in build.programs for program in programs)
        modules = {
            module.build_id: module
            for module in build.manifest.modules
            if not (alone and module.is_program and module.path not in programs)
        }
        header = b""
        size = -(-_MODULE.size * (len(modules) + 1) // PAGE) * PAGE
        parts: dict[str, list[tuple[Slots, Slots]]] = defaultdict(list)
        origins = Origins(build)
        paths: dict[str, set[str]] = defaultdict(set)
        functions = {}
        for module in modules.values():
            header += _MODULE.pack(bytes.fromhex(module.build_id), size)
            flags_size, units, addresses = _read_module(build.file_of(module), module.build_id)
            functions[module.build_id] = addresses + np.array([0, 0, size])
            for folder, unit, name, numbers, slots in units:
                if path := origins.path_of(name, folder, unit):
                    parts[path].append((numbers, slots + size))
                    paths[origins.path_of(unit, folder, unit) or ""].add(path)
            size += flags_size
        files = {}
        for path, pairs in parts.items():
            numbers, slots = (np.concatenate(column) for column in zip(*pairs, strict=True))
            order = np.argsort(numbers, kind="stable")
            files[path] = numbers[order], slots[order]
        return cls(header, size, files, functions, dict(paths))

    @property
    def first_flag(self) -> int:
        return (len(self.header) + _MODULE.size + PAGE - 1) // PAGE * PAGE

    def executable(self, path: str) -> set[int]:
        return set(self.files[path][0].tolist()) if path in self.files else set()

    def nearest(self, line: Line) -> str:
        """The numbers of the executable lines around one that has no code, for a message."""
        numbers = sorted(self.executable(line.path), key=lambda n: (abs(n - line.number), n))
        return ", ".join(map(str, sorted(numbers[:4])))

    def between(self, path: str, first: int, last: int) -> tuple[Slots, Slots]:
        """The line numbers and flags of a range of lines."""
        numbers, slots = self.files.get(path, (np.empty(0, np.intp), np.empty(0, np.intp)))
        inside = slice(numbers.searchsorted(first), numbers.searchsorted(last, "right"))
        return numbers[inside], slots[inside]

    def of_function(self, function: Function) -> tuple[Slots, Slots]:
        return self.between(function.path, function.first_line, function.last_line)

    def slots(self, lines: Iterable[Line]) -> list[int]:
        return [
            slot
            for line in lines
            for slot in self.between(line.path, line.number, line.number)[1].tolist()
        ]


@functools.lru_cache(maxsize=16)
def _read_module(
    path: Path, _build_id: str
) -> tuple[int, list[tuple[str, str, str, Slots, Slots]], Slots]:
    """A module's size of flags, the lines and flags of each unit's files, and its functions."""
    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            flags, lines = elf.get_section_by_name(_FLAGS), elf.get_section_by_name(_LINES)
            if flags is None or flags["sh_addr"] % PAGE or flags["sh_size"] % PAGE:
                raise ValueError("the linker moved the line flags off their pages")
            data = lines.data() if lines else b""
            table = elf.get_section_by_name(_FUNCTIONS)
            functions = np.frombuffer(table.data() if table else b"", "<i8").reshape(-1, 3)
        units, at = [], 0
        while at < len(data):
            address, count, names_size = _UNIT.unpack_from(data, at)
            places = np.frombuffer(data, "<u4", 2 * count, at + _UNIT.size).astype(np.intp)
            at += _UNIT.size + 8 * count + names_size
            folder, *names = data[at - names_size : at - 1].decode(errors="replace").split("\0")
            first = address - flags["sh_addr"]
            if not 0 <= first <= flags["sh_size"] - count:
                raise ValueError("a unit's flags lie outside their section")
            numbered = dict(zip(map(int, names[::2]), names[1::2], strict=True))
            for number, name in numbered.items():
                (slots,) = np.nonzero(places[::2] == number)
                if len(slots):
                    unit = numbered.get(0, name)
                    units.append((folder, unit, name, places[1::2][slots], slots + first))
    except (ELFError, ValueError, struct.error) as error:
        raise ToolError(f"Cannot read the line coverage of {path}: {error}") from None
    return flags["sh_size"], units, functions - np.array([0, 0, flags["sh_addr"]])
