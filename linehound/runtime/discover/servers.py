"""Notices that a program is a server, and finds a command with which it listens."""

import contextlib
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile

from linehound.errors import ToolError
from linehound.runtime.build.built import Build
from linehound.runtime.discover import options
from linehound.runtime.discover.programs import Program
from linehound.runtime.execute.exchange import PORT, SOCKET, Server
from linehound.runtime.execute.runner import Runner
from linehound.settings import Settings
from linehound.targets import Version
from linehound.tests import Command, Test

_START_SECONDS, _MAX_OPTIONS = 2.0, 3
_NAMES_A_PORT = re.compile(r"^-[pPl]$|\b(port|listen|bind)", re.IGNORECASE)
_NAMES_A_SOCKET = re.compile(r"^-[sS]$|\b(sock|unix)", re.IGNORECASE)
# Of an ELF symbol, this reads the offset of its name and the number of its section.
_SYMBOL = struct.Struct("<I2xH16x")


def server_of(
    program: Program, build: Build, version: Version, settings: Settings
) -> Server | None:
    """The server starts with the first command under which it listens at one address twice."""
    modules = (m for m in build.manifest.modules if m.path == program.path or not m.is_program)
    if program.is_aside or not any(_imports_listen(build.file_of(m)) for m in modules):
        return None
    name = program.name_in(build)
    with contextlib.closing(Runner(build, version, settings)) as runner:

        def addresses(test: Test) -> list[str]:
            with contextlib.suppress(ToolError):
                return list(runner.run(test, timeout=_START_SECONDS).addresses)
            return []

        for arguments in _arguments(program):
            start = Test(Command(name, arguments, is_server=True), is_generated=True)
            if first := addresses(start):
                steady = [address for address in addresses(start) if address in first]
                for address in sorted(steady, key=lambda address: address not in arguments):
                    return Server(start, address)
    return None


def _arguments(program: Program) -> Iterator[tuple[str, ...]]:
    """A default port may be one that only root can take, or any that is free."""
    yield ()
    known = [option.name for option in options.learn(program.sources, "")]
    for pattern, value in ((_NAMES_A_PORT, PORT), (_NAMES_A_SOCKET, SOCKET)):
        for name in list(filter(pattern.search, known))[:_MAX_OPTIONS]:
            yield (name + value,) if name.endswith("=") else (name, value)
        yield (value,)
    yield "127.0.0.1", PORT


def _imports_listen(module: Path) -> bool:
    """It may be the C library's listen(), or an event library's function of a like name."""
    with module.open("rb") as file:
        sections = map(ELFFile(file).get_section_by_name, (".dynsym", ".dynstr"))
        table, names = (section.data() if section else b"" for section in sections)
    symbols = _SYMBOL.iter_unpack(table[: len(table) // _SYMBOL.size * _SYMBOL.size])
    return any(b"listen" in names[at : names.find(0, at)] for at, home in symbols if not home)
