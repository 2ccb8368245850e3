"""Reads what recorder.c has noted of the project's programs while a test ran."""

import contextlib
import functools
import io
import os
import re
import struct
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from msgspec.structs import replace

from linehound.errors import ToolError
from linehound.folders import temporary_folder
from linehound.runtime.build.built import Build
from linehound.runtime.build.line_map import LineMap, find_modules
from linehound.runtime.execute.exchange import HANG_UP, Exchange
from linehound.runtime.sandbox.helpers import LIBRARY, compiled_helpers
from linehound.runtime.sandbox.workspace import Workspace
from linehound.targets import Function, Line, Target

# What the sandbox calls the recorder, the folder of one test's runs, and the modules' copies.
RECORDER, RECORDING, MODULES = "/recorder.so", "/recording", "/modules"
# So many calls that ran a changed line are kept, and so many others.
_CALLS_OF_A_KIND = 400
_SYMBOL, _FUNCTION = struct.Struct("<IB3xQ8x"), 2
_SENT = struct.Struct("<II112s")
_STRING = re.compile(rb"[\0.](\w{1,40})(?=\0)")
_HEEDED_BY_LIBC = re.compile(r"LC_[A-Z]+|LANG|TZ")
# The sanitizer's runtime knows these, and the shell or make sets them.
_NOT_THE_TESTS = re.compile(r"PATH|HOME|TMPDIR|VERBOSE|(LD|.*SAN|MAKE|AFL|LINEHOUND).*")


class Call(NamedTuple):
    """One start of a program."""

    # From the top of the tree.
    program: str
    arguments: list[str]
    # By the index of the argument that names the file.
    files: dict[int, bytes]
    stdin: bytes | None
    # The variables that the test has set, and whose names the program knows.
    variables: dict[str, str]
    # The suffixes of its arguments that the program knows, without their dots.
    suffixes: frozenset[str]
    reached: frozenset[Line] = frozenset()
    has_failed: bool = False
    # If it is a server: the port or socket to which most was sent, and what was sent there.
    address: str = ""
    sent: Exchange = ()


class Coverage(NamedTuple):
    """What one start of a runner has run."""

    reached: frozenset[Line] = frozenset()
    # The first line of each changed function.
    nearby: frozenset[Line] = frozenset()
    # All of the product's, each by its path and its symbol.
    functions: frozenset[tuple[str, str]] = frozenset()


class _Module(NamedTuple):
    # The flags of each target, and of each changed function by its first line.
    flags: dict[Line, list[int]]
    holders: dict[Line, list[int]]
    # The path and symbol of each of the product's functions, by its first flag.
    functions: dict[int, tuple[str, str]]
    is_avoided: bool = False
    # The short strings in it.
    words: Collection[str] = ()


def recorder() -> Path:
    macros = (f'-DRECORDING="{RECORDING}"', f'-DMODULES="{MODULES}"')
    recipe = ("recorder.c", *LIBRARY, "-Wl,-z,now", *macros, "-ldl")
    return compiled_helpers(Path(__file__).parent, {"recorder.so": recipe}) / "recorder.so"


@contextlib.contextmanager
def untrusted(folder: Path) -> Iterator[Workspace]:
    with contextlib.closing(Workspace(os.open(folder, os.O_RDONLY | os.O_DIRECTORY))) as opened:
        yield opened


class Recordings:
    """Those of one side. A program with code from `avoided` sources leaves no call."""

    def __init__(
        self,
        build: Build,
        targets: Sequence[Target],
        holders: Sequence[Function],
        avoided: Collection[str],
    ) -> None:
        self._build, self._targets, self._holders, self._avoided = build, targets, holders, avoided
        self._relative = functools.cache(build.relative)
        self._modules: dict[str, _Module] = {}
        self._kept = Counter[bool]()
        self.calls: list[Call] = []

    def read(
        self,
        recording: Workspace,
        modules: Path,
        usual: Mapping[str, str],
        failed_processes: Collection[str],
    ) -> Coverage:
        set_by_any: dict[str, set[int]] = defaultdict(set)
        sent = _sent(recording.read("sent") or b"")
        for run in (f"runs/{name}" for name in recording.names("runs")):
            reached: set[Line] = set()
            loaded = []
            for name in (name for name in recording.names(run) if name.startswith("flags.")):
                loaded.append(self._module(name.removeprefix("flags."), modules))
                flags = np.frombuffer(recording.read(f"{run}/{name}") or b"", np.uint8)
                reached |= _ran(loaded[-1].flags, own := set(flags.nonzero()[0].tolist()))
                set_by_any[name.removeprefix("flags.")] |= own
            if self._kept[bool(reached)] >= _CALLS_OF_A_KIND and not failed_processes:
                continue
            process = _words(recording.read(f"{run}/process"))
            program = self._relative(process[0]) if len(process) == 2 else None
            if program and not any(module.is_avoided for module in loaded):
                self._kept[bool(reached)] += 1
                call = _call(program, recording, run, loaded, usual)
                if addresses := _words(recording.read(f"{run}/addresses")):
                    address = max(addresses, key=lambda each: len(sent.get(each, ())))
                    call = call._replace(address=address, sent=sent.pop(address, ()))
                has_failed = process[1] in failed_processes
                self.calls.append(call._replace(reached=frozenset(reached), has_failed=has_failed))
        pairs = [(self._modules[name], flags) for name, flags in set_by_any.items()]
        return Coverage(
            frozenset(line for module, flags in pairs for line in _ran(module.flags, flags)),
            frozenset(line for module, flags in pairs for line in _ran(module.holders, flags)),
            frozenset(m.functions[at] for m, flags in pairs for at in flags & m.functions.keys()),
        )

    def _module(self, name: str, modules: Path) -> _Module:
        if name not in self._modules:
            with untrusted(modules) as kept:
                self._modules[name] = self._mapped(kept.read(name) or b"")
        return self._modules[name]

    def _mapped(self, content: bytes) -> _Module:
        """A copy that was cut short, as when its test was stopped, shows no line."""
        with temporary_folder() as folder, contextlib.suppress(ToolError):
            (folder / "module").write_bytes(content)
            (folder / "module").chmod(0o700)
            bare = Build("", self._build.folder, replace(self._build.manifest, modules=()))
            lines = LineMap.of(bare.with_added(folder, find_modules(folder)), None)

            def flags_of(probes: Iterable[Line]) -> list[int]:
                return [slot - lines.first_flag for slot in lines.slots(probes)]

            # The suite may compile a line that the project's own build leaves out.
            flags = {t.line: at for t in self._targets if (at := flags_of(t.probes or [t.line]))}
            holders = {
                Line(f.path, f.first_line): (lines.of_function(f)[1] - lines.first_flag).tolist()
                for f in self._holders
            }
            is_avoided = not lines.files.keys().isdisjoint(self._avoided)
            words = {word.decode() for word in set(_STRING.findall(content))}
            return _Module(flags, holders, self._functions(lines, content), is_avoided, words)
        return _Module({}, {}, {})

    def _functions(self, lines: LineMap, content: bytes) -> dict[int, tuple[str, str]]:
        symbols = _symbols(content)
        starts = {row[2]: row[0] for rows in lines.functions.values() for row in rows.tolist()}
        return {
            slot - lines.first_flag: (path, symbols[starts[slot]])
            for path, (_, slots) in lines.files.items()
            if not self._build.roles.is_aside(path)
            for slot in starts.keys() & slots.tolist()
            if starts[slot] in symbols
        }


def _ran(lines: dict[Line, list[int]], flags: set[int]) -> set[Line]:
    return {line for line, own in lines.items() if not flags.isdisjoint(own)}


def _symbols(module: bytes) -> dict[int, str]:
    """The functions by their addresses. ELFFile's own parser takes seconds for a large table."""
    try:
        sections = map(ELFFile(io.BytesIO(module)).get_section_by_name, (".symtab", ".strtab"))
        table, names = (section.data() if section else b"" for section in sections)
        return {
            address: names[at : names.index(0, at)].decode(errors="replace")
            for at, kind, address in _SYMBOL.iter_unpack(table)
            if kind % 16 == _FUNCTION
        }
    except (ELFError, ValueError, struct.error):
        return {}


def programs_run(recording: Workspace, build: Build, crashed: Collection[str]) -> dict[str, bool]:
    """The test programs that were started with no argument, each with whether it did well."""
    found: dict[str, bool] = {}
    for run in (f"runs/{name}" for name in recording.names("runs")):
        process, words = (_words(recording.read(f"{run}/{n}")) for n in ("process", "arguments"))
        path = build.relative(process[0]) if len(process) == 2 else None
        if path and build.roles.is_test(path) and len(words) == 1:
            is_well = process[1] not in crashed and "failed" not in recording.names(run)
            found[path] = found.get(path, True) and is_well
    return found


def _call(
    program: str, recording: Workspace, run: str, modules: list[_Module], usual: Mapping[str, str]
) -> Call:
    def is_known(word: str) -> bool:
        return any(word in module.words for module in modules)

    pairs = (word.partition("=") for word in _words(recording.read(f"{run}/variables")))
    variables = {
        name: value
        for name, _, value in pairs
        if usual.get(name) != value and not _NOT_THE_TESTS.fullmatch(name)
        if _HEEDED_BY_LIBC.fullmatch(name) or (name.isupper() and len(name) > 3 and is_known(name))
    }
    arguments, names = _words(recording.read(f"{run}/arguments"))[1:], recording.names(run)
    files = {
        index: recording.read(f"{run}/file.{index + 1}") or b""
        for index in range(len(arguments))
        if f"file.{index + 1}" in names
    }
    suffixes = frozenset(filter(is_known, (word.rpartition(".")[2] for word in arguments)))
    return Call(program, arguments, files, recording.read(f"{run}/stdin"), variables, suffixes)


def _sent(records: bytes) -> dict[str, Exchange]:
    """By address: the messages of one connection after another."""
    found: dict[str, dict[int, list[bytes]]] = defaultdict(lambda: defaultdict(list))
    at = 0
    while at + _SENT.size <= len(records):
        connection, size, address = _SENT.unpack_from(records, at)
        at += _SENT.size + size
        found[os.fsdecode(address.partition(b"\0")[0])][connection].append(records[at - size : at])
    return {
        address: tuple(message for each in connections.values() for message in (*each, HANG_UP))
        for address, connections in found.items()
    }


def _words(content: bytes | None) -> list[str]:
    return [os.fsdecode(word) for word in (content or b"").split(b"\0")[:-1]]
