"""The build with all the code that some test could run, for its lines and its call graph.

A build's own modules lack the objects that no program needs, and a header's unused functions.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from linehound import cache
from linehound.runtime.build.built import SOURCE, Build, CompileCommand, Module
from linehound.runtime.build.line_map import find_modules
from linehound.runtime.library.library import Library
from linehound.runtime.native import toolchain
from linehound.runtime.source.roles import is_header

_MAX_HEADERS = 6

_IMPLEMENTATION = re.compile(rb"#\s*if(?:def|\s+defined)\W+(\w+_IMPL(?:EMENTATION)?)\b")
# The survey's module is never run.
_LENIENT = ("-Wl,--allow-multiple-definition", "-Wl,--unresolved-symbols=ignore-all")


class _Facts(NamedTuple):
    modules: list[Module]
    commands: list[CompileCommand]


def survey(library: Library, changed: Collection[str]) -> Build:
    headers = list(dict.fromkeys(_headers_with(library, changed)))[:_MAX_HEADERS]
    key = cache.key_of(library.key, "survey", headers)
    folder = cache.obtain("programs", key, lambda made: _make(library, headers, made))
    modules, commands = cache.read_facts(folder, _Facts)
    whole = library.build.with_added(folder, modules)
    manifest = replace(whole.manifest, commands=(*whole.manifest.commands, *commands))
    return Build(whole.key, whole.folder, manifest, whole.added)


def implementation_macros(library: Library, headers: Iterable[str]) -> list[str]:
    """The macros under which a header holds the library's code as well."""
    texts = map(library.build.source_bytes, headers)
    return list(dict.fromkeys(m.decode() for text in texts for m in _IMPLEMENTATION.findall(text)))


def _headers_with(library: Library, changed: Collection[str]) -> Iterator[str]:
    """The public headers through which a program gets the changed ones."""
    for path in filter(is_header, changed):
        if path in library.headers:
            yield path
        else:
            name = os.fsencode(PurePosixPath(path).name)
            yield from (h for h in library.headers if name in library.build.source_bytes(h))


def _make(library: Library, headers: list[str], folder: Path) -> None:
    made = {
        f"{number}.o": _compile_header(library, header, f"{number}.o", folder)
        for number, header in enumerate(headers)
    }
    commands = {name: command for name, command in made.items() if command}
    link = ["c++", *commands, "-o", "survey", *_LENIENT, *library.link_arguments(whole=True)]
    library.run(link, folder)
    for name in made:
        (folder / name).unlink(missing_ok=True)
    modules = [replace(module, is_program=False) for module in find_modules(folder)]
    cache.write_facts(folder, _Facts(modules, list(commands.values())))


def _compile_header(
    library: Library, header: str, output: str, folder: Path
) -> CompileCommand | None:
    clang, root = toolchain.current().clang, library.build.sandbox().path(SOURCE)
    macros = [f"-D{name}" for name in implementation_macros(library, [header])]
    source = f"{root}/{header}"
    for is_cxx in [True] if library.is_cxx or not header.endswith(".h") else [False, True]:
        language = ("-x", "c++" if is_cxx else "c", *library.standards(is_cxx)[-1])
        # Some of the system's C++ headers have functions that compile only while unused.
        for unused in (["-femit-all-decls"], []):
            flags = (*library.compile_flags, *macros, *language, *unused)
            argv = ["env", "LINEHOUND_IR=.", "cc", *flags, "-c", source, "-o", output]
            if not library.run(argv, folder).returncode:
                # With -dD, a change to a macro shows in the preprocessed text.
                compiler = clang.cxx if is_cxx else clang.c
                return CompileCommand(root, compiler, (*flags, "-w", "-dD"), source)
    return None
