"""The flags with which a program sees the library's headers as the library itself does."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from linehound.runtime.build.built import SOURCE, Build, CompileCommand
from linehound.runtime.library.parts import Parts

FOLDER_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter")
# Macros, and options that change types or calling conventions.
_SHAPING = re.compile(
    r"-[DU](?!__(DATE|TIME|TIMESTAMP)__).+|-m(?!llvm).+|-pthread|-stdlib=.+"
    r"|-f(short-\w+|(un)?signed-char|pack-struct.*|no-rtti|openmp|ms-extensions|gnu89-inline|common)"
)
# A folder with one of these would hide the system's own.
_SYSTEM_HEADERS = (
    *("stdio.h", "stdlib.h", "string.h", "strings.h", "stdint.h", "stddef.h", "limits.h"),
    *("math.h", "time.h", "errno.h", "unistd.h", "assert.h", "ctype.h", "features.h", "endian.h"),
)


def include_folders(build: Build, parts: Parts, headers: Sequence[str]) -> list[str]:
    """The project's own folders come first, then those that hold public headers."""
    named = map(build.relative, _folders_named(parts))
    holding = [PurePosixPath(header).parent for header in headers]
    roots = [up for folder in holding for up in folder.parents if up.name == "include"]
    guessed = map(str, (*roots, *holding, *(folder.parent for folder in holding)))
    top = build.manifest.method.prefix or "."
    return list(dict.fromkeys([*filter(None, named), *guessed, top]))


def compile_flags(build: Build, parts: Parts, folders: Sequence[str]) -> list[str]:
    """All flags but the language standard, with the paths that the build's sandbox has."""
    flags = []
    for folder in folders:
        path = build.sandbox().path(os.path.normpath(f"{SOURCE}/{folder}"))
        hides = any((build.tree / folder / name).exists() for name in _SYSTEM_HEADERS)
        flags += ["-iquote", path, "-idirafter", path] if hides else [f"-I{path}"]
    for folder in dict.fromkeys(f for f in _folders_named(parts) if not build.relative(f)):
        flags += ["-isystem", folder]
    shaping = Counter(tuple(filter(_SHAPING.fullmatch, u.command.flags)) for u in parts.core)
    flags += [f"-D{macro}" for macro in build.manifest.method.macros]
    # A strict standard, or _POSIX_C_SOURCE, would hide much of the C library from a test.
    return [*flags, *max(shaping, key=shaping.__getitem__, default=()), "-D_DEFAULT_SOURCE"]


def flags_of(command: CompileCommand) -> list[str]:
    """The flags that shape one unit, made fit for a compiler that starts in another folder."""
    return [*(f"-I{f}" for f in _folders_of(command)), *filter(_SHAPING.fullmatch, command.flags)]


def standards(parts: Parts, is_cxx: bool) -> list[tuple[str, ...]]:
    """The standards to try: the library's own, and then a later one, which the test may need."""
    chosen = Counter(
        flag
        for unit in parts.core
        for flag in [f for f in unit.command.flags if f.startswith(("-std=", "-ansi"))][-1:]
        if unit.is_cxx == is_cxx
    )
    own = max(chosen, key=chosen.__getitem__, default="-std=gnu++17" if is_cxx else "-std=gnu17")
    is_late = bool(re.search(r"2\w$" if is_cxx else r"2\w$|gnu1[178]", own))
    return [(own,)] if is_late else [(own,), ("-std=gnu++20" if is_cxx else "-std=gnu17",)]


def _folders_named(parts: Parts) -> Iterator[str]:
    return (folder for unit in parts.core for folder in _folders_of(unit.command))


def _folders_of(command: CompileCommand) -> Iterator[str]:
    words = iter(command.flags)
    for word in words:
        if option := next(filter(word.startswith, FOLDER_OPTIONS), None):
            folder = word.removeprefix(option) or next(words, "")
            yield os.path.normpath(os.path.join(command.directory, folder))
