"""Reads what the compiler shim has noted during a build."""

import re
from collections.abc import Iterator
from pathlib import Path

from linehound.runtime.build.built import CompileCommand

RECORDS = "records"

_UNIT = re.compile(r"[^-].*\.(c|cc|cp|cpp|cxx|c\+\+|C|CPP)")
_DROPPED_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ", "-Xlinker", "-L", "-l", "-u", "-T")
_KEPT_WITH_VALUE = ("-include", "-imacros", "-Xclang")
_DROPPED = re.compile(
    r"-c|-M.*|-Wp,-M.*|-[lL].+|-Wl,.*|-shared|-rdynamic|.*\.(o|a|lo|s|S|so[.\d]*)"
)


def compile_commands(folder: Path) -> tuple[CompileCommand, ...]:
    commands = set()
    for directory, compiler, *words in _records(folder, "command"):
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


def concessions(folder: Path) -> tuple[tuple[str, str], ...]:
    return tuple(sorted({(words[0], words[1]) for words in _records(folder, "concession")}))


def _records(folder: Path, kind: str) -> Iterator[list[str]]:
    for record in (folder / RECORDS).glob(f"{kind}.*"):
        if record.is_file() and not record.is_symlink():
            words = record.read_bytes().decode(errors="replace").split("\0")[:-1]
            if len(words) >= 2:
                yield words
