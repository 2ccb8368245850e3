"""Compiles a program or a harness against one side's library."""

import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from linehound import cache
from linehound.errors import UsageError
from linehound.runtime.build.built import ADDED, SOURCE, Build, Module
from linehound.runtime.build.line_map import find_modules
from linehound.runtime.library import cases
from linehound.runtime.library.library import Library
from linehound.runtime.library.system import libraries_defining
from linehound.tests import C_SUFFIXES, SOURCE_SUFFIXES, Test, is_code

PROGRAM, SOURCES = "program", "sources"
_ERROR_CHARACTERS = 3000
# GoogleTest would print how long each case took.
_NO_TIMES = ("GTEST_PRINT_TIME", "0")
# A call with no declaration would pass for one that returns an int, whatever the function is.
_STRICT = ("-Werror=implicit-function-declaration", "-ferror-limit=5", "-fno-caret-diagnostics")
_READ = re.compile(r"^(\.+) (.+)\n", re.MULTILINE)
_UNDEFINED = re.compile(r"undefined (?:symbol: |reference to `)(\w+)(?:'|$)", re.MULTILINE)
_NOISE = re.compile(r"^(>>> +/|.*linker command failed|\d+ errors? generated).*\n?", re.MULTILINE)


class NotCompiled(UsageError):
    """The error's text is the compiler's."""


class _Facts(Struct):
    module: Module
    included: list[str]
    libraries: list[str]


class Compiled(NamedTuple):
    # This build has the program among its modules.
    build: Build
    # The project's files that the test itself includes.
    included: list[str]
    # The system's libraries that it needs besides the project's, such as -lz.
    libraries: list[str]

    def running(self, test: Test) -> Test:
        """The same test, as one that starts the compiled program and holds no code."""
        files = {name: content for name, content in test.files.items() if not is_code(name)}
        command = replace(test.command.with_variable(*_NO_TIMES), program=f"{ADDED}/{PROGRAM}")
        return replace(test, command=command, files=files)


def compile_test(library: Library, name: str, code: dict[str, bytes]) -> Compiled:
    """`code` holds the source `name`, and what goes with it. Raises `NotCompiled`."""
    key = cache.key_of(library.key, name, sorted(code.items()))
    folder = cache.obtain("programs", key, lambda made: _make(library, name, code, made))
    facts = cache.read_facts(folder, _Facts)
    build = library.build.with_added(folder, [facts.module])
    return Compiled(build, facts.included, facts.libraries)


def code_of(test: Test) -> dict[str, bytes]:
    return {name: content for name, content in test.files.items() if is_code(name)}


def units_of(name: str, code: dict[str, bytes]) -> list[str]:
    """A source that another one includes is no unit of its own."""
    return [name] + [
        other
        for other in code
        if other != name
        and other.endswith(SOURCE_SUFFIXES)
        and not any(f'{posixpath.basename(other)}"'.encode() in text for text in code.values())
    ]


def write_code(build: Build, name: str, code: dict[str, bytes], folder: Path) -> list[str]:
    """Returns the flags by which the source `name` finds the project's files beside it."""
    for each, content in code.items():
        (file := folder / SOURCES / each).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(cases.whole_source(build, each, content))
    beside = posixpath.join(SOURCE, build.manifest.method.prefix, posixpath.dirname(name))
    return ["-iquote", build.sandbox().path(beside), *cases.own_flags(build, name, code[name])]


def _make(library: Library, name: str, code: dict[str, bytes], folder: Path) -> None:
    build, is_cxx = library.build, not name.endswith(C_SUFFIXES)
    argv = ["c++" if is_cxx else "cc", *write_code(build, name, code, folder), *_STRICT, "-H"]
    units = units_of(name, code)
    argv += [*library.compile_flags, *(f"./{n}" if n[0] in "-@" else n for n in units)]
    argv += [
        "-o",
        f"../{PROGRAM}",
        *cases.runner_of(build, name, code[name]),
        *library.link_arguments(),
    ]

    def attempt(*more: str) -> tuple[bool, str]:
        done = library.run([*argv, *more], folder, f"{ADDED}/{SOURCES}")
        return not done.returncode, done.stderr.decode(errors="replace")

    needed: list[str] = []
    for standard in library.standards(is_cxx):
        is_made, said = attempt(*standard)
        if not is_made and (missing := _UNDEFINED.findall(said)):
            read = [path for _, path in _READ.findall(said) if path.startswith("/usr/")]
            if needed := libraries_defining(missing, read, build):
                is_made, said = attempt(*standard, *needed)
        if is_made or "linker command failed" in said:
            break
    module = next((m for m in find_modules(folder) if m.path == PROGRAM), None)
    if not (is_made and module):
        errors = _NOISE.sub("", _READ.sub("", said)).replace(f"{build.sandbox().path(SOURCE)}/", "")
        raise NotCompiled(errors.strip()[:_ERROR_CHARACTERS] or "The compiler gave no reason.")
    cache.write_facts(folder, _Facts(module, _included(build, said), needed))


def _included(build: Build, said: str) -> list[str]:
    """It reads the tree that -H prints, in which the test's own files have relative paths."""
    found, is_own = [], [True]
    for dots, path in _READ.findall(said):
        del is_own[len(dots) :]
        path = path.replace(str(build.tree), build.manifest.root, 1)
        if is_own[-1] and (inside := build.relative(path)):
            found.append(inside)
        is_own.append(not os.path.isabs(path))
    return found
