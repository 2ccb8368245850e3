"""Reads what the compiler shim has noted during a build."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from linehound.runtime.build.built import (
    BY_PRODUCTS,
    CompileCommand,
    Link,
    plain_files,
    spare_object_in,
)

RECORDS = "records"

_UNIT = re.compile(r"[^-].*\.(c|cc|cp|cpp|cxx|c\+\+|C|CPP)")
_LINKED = re.compile(r"[^-].*\.(o|a|so[.\d]*)")
_DROPPED_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ", "-Xlinker", "-L", "-l", "-u", "-T")
_KEPT_WITH_VALUE = ("-include", "-imacros", "-Xclang")
_DROPPED = re.compile(
    r"-c|-M.*|-Wp,-M.*|-[lL].+|-Wl,.*|-shared|-rdynamic|.*\.(o|a|lo|s|S|so[.\d]*)"
)


def compile_commands(folder: Path) -> tuple[CompileCommand, ...]:
    return _commands_in(list(_records(folder, "command")))


def unit_counter(folder: Path) -> Callable[[], int]:
    """Counts the units so far. Libtool may compile each twice, for the two kinds of library."""
    outputs: dict[Path, str] = {}

    def count() -> int:
        for record in plain_files(folder / RECORDS, "command.*"):
            if record not in outputs and (call := _words_of(record)):
                outputs[record] = _output_of(call, record.name).replace("/.libs/", "/")
        return len(set(outputs.values()))

    return count


def _commands_in(recorded: list[list[str]]) -> tuple[CompileCommand, ...]:
    commands = set()
    for directory, compiler, *words in recorded:
        flags: list[str] = []
        sources = []
        arguments = iter(words)
        for word in arguments:
            if word in _DROPPED_WITH_VALUE:
                next(arguments, None)
            elif word in _KEPT_WITH_VALUE:
                flags += [word, next(arguments, "")]
            elif _UNIT.fullmatch(word):
                sources.append(word)
            elif word.startswith("-D") or not _DROPPED.fullmatch(word):
                flags.append(word)
        commands |= {CompileCommand(directory, compiler, tuple(flags), name) for name in sources}
    return tuple(sorted(commands, key=repr))


def objects(folder: Path) -> dict[str, CompileCommand]:
    found = {}
    for call in sorted(call for call in _records(folder, "command") if "-c" in call):
        for command in _commands_in([call]):
            usual = f"{os.path.splitext(os.path.basename(command.source))[0]}.o"
            found[_output_of(call, usual)] = command
    return found


def links(folder: Path) -> tuple[Link, ...]:
    return tuple(sorted({_link(call) for call in _records(folder, "link")}, key=repr))


def _link(call: list[str]) -> Link:
    directory, inputs, options = call[0], [], []
    arguments = iter(call[2:])
    for word in arguments:
        if word in ("-l", "-L"):
            word += next(arguments, "")
        if word in _DROPPED_WITH_VALUE + _KEPT_WITH_VALUE:
            next(arguments, None)
        elif word.startswith("-L"):
            options.append(f"-L{_absolute(directory, word[2:])}")
        elif word.startswith(("-l", "-pthread", "-fopenmp", "-stdlib=")):
            options.append(word)
        elif _UNIT.fullmatch(word) or _LINKED.fullmatch(word):
            inputs.append(_absolute(directory, word))
    is_shared = "-shared" in call or "-Wl,-shared" in call
    return Link(_output_of(call, "a.out"), is_shared, tuple(inputs), tuple(options))


def _output_of(call: list[str], usual: str) -> str:
    return _absolute(call[0], call[call.index("-o") + 1] if "-o" in call[:-1] else usual)


def _absolute(directory: str, name: str) -> str:
    return os.path.normpath(os.path.join(directory, name))


def keep_by_products(folder: Path) -> None:
    (folder / BY_PRODUCTS).mkdir()
    for file in plain_files(folder / RECORDS, "ir.*"):
        file.rename(folder / BY_PRODUCTS / file.name)
    spare = {file.name: file for file in plain_files(folder / RECORDS, "object.*")}
    for name, source, *call in _records(folder, "spare"):
        for command in _commands_in([call]) if call[1:] else ():
            if command.source == source and name in spare:
                spare.pop(name).rename(spare_object_in(folder, command))


def concessions(folder: Path) -> tuple[tuple[str, str], ...]:
    return tuple(sorted({(words[0], words[1]) for words in _records(folder, "concession")}))


def _records(folder: Path, kind: str) -> Iterator[list[str]]:
    recorded = map(_words_of, plain_files(folder / RECORDS, f"{kind}.*"))
    return (words for words in recorded if len(words) >= 2)


def _words_of(record: Path) -> list[str]:
    return record.read_bytes().decode(errors="replace").split("\0")[:-1]
