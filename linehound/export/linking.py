"""The compiler's arguments with which a program builds against the project's own build."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

from linehound.runtime.build.build_systems import BUILD_FOLDER
from linehound.runtime.build.built import SOURCE, Build
from linehound.runtime.library.compiling import code_of, compile_test, units_of
from linehound.runtime.library.flags import FOLDER_OPTIONS
from linehound.runtime.library.library import Library
from linehound.runtime.library.parts import parts_of
from linehound.runtime.source.names import included_by
from linehound.settings import Settings
from linehound.tests import C_SUFFIXES, Test, has_main

# steps.sh puts the build's folder in its place.
_BUILD = "@BUILD@"
# Those that steps.sh gives itself, or that only our own builds need.
_NEEDLESS = re.compile(r"-[DU](NDEBUG|_GLIBCXX_ASSERTIONS|_LIBCPP_HARDENING_MODE)\b.*")
_SINGLE_LIBRARIES = 4


class Linking:
    """`tracked` are the side's files, by their paths from the top of the tree."""

    def __init__(self, build: Build, settings: Settings, tracked: Collection[str]) -> None:
        self._build, self._settings, self._tracked = build, settings, tracked
        self._library, self._parts = Library(build, settings), parts_of(build)

    def commands(self, test: Test, name: str) -> Iterator[list[str]]:
        """The commands to try, the plainest first. `name` replaces the test's own source."""
        source, code = test.command.program, code_of(test)
        is_cxx, parts = not source.endswith(C_SUFFIXES), self._parts
        system = compile_test(self._library, source, code).libraries
        system = [*system, *(o for o in parts.link_options if o.startswith(("-l", "-pthread")))]
        system += (self._settings.test_libs or "").split()
        system += ["-lstdc++"] * (not is_cxx and any(unit.is_cxx for unit in parts.core))
        system += ["-lm"] * ("-lm" not in system)
        # By C89, a main that returns nothing ends with any status.
        for standard in dict.fromkeys([(), *self._library.standards(is_cxx)]):
            for inputs, sources in self._inputs():
                flags = self._flags(code.values(), sources, standard)
                units = [name, *units_of(source, code)[1:]]
                units = [f"./{unit}" if unit[0] in "-@" else unit for unit in units]
                yield ["c++" if is_cxx else "cc", *flags, *units, *inputs, *system]

    def _inputs(self) -> Iterator[tuple[list[str], list[str]]]:
        """Libraries, which stay right as the project gains files, or else its sources."""
        paths = sorted(self._parts.libraries, key=lambda path: not path.endswith(".a"))
        names = [PurePosixPath(p).name for p in paths if not self._build.roles.is_aside(p)]
        unversioned = (re.sub(r"(?<=\.so)[.\d]+$", "", n) for n in names if n[:3] == "lib")
        names = list(dict.fromkeys(unversioned))
        archives = [name for name in names if name.endswith(".a")] or names
        yield from (([name], []) for name in archives[:_SINGLE_LIBRARIES])
        if len(archives) > 1:
            yield ["-Wl,--start-group", *archives, "-Wl,--end-group"], []
        units = [u.path for u in self._parts.units if not self._build.roles.is_aside(u.path)]
        sources = [path for path in units if not has_main(self._build.source_bytes(path))]
        yield [self._written(path, path) for path in sources], sources

    def _flags(
        self, texts: Iterable[bytes], sources: list[str], standard: tuple[str, ...]
    ) -> list[str]:
        top, words = self._build.sandbox().path(SOURCE), iter(self._library.compile_flags)
        folders: dict[str, str] = {}
        others = list(standard)
        for word in words:
            if not word.startswith("-I") and word not in FOLDER_OPTIONS:
                others += [word] * (word != "-D_DEFAULT_SOURCE" or bool(standard))
                continue
            option, path = ("-I", word[2:]) if word.startswith("-I") else (word, next(words, ""))
            if f"{path}/".startswith(f"{top}/"):
                folders[os.path.relpath(path, top)] = option
            elif path.startswith("/usr/"):
                others.append(option + path)
        used = self._used(texts, sources, list(folders))
        flags = (folders.get(folder, "-I") + self._written(folder, file) for folder, file in used)
        return [*dict.fromkeys(flags), *(flag for flag in others if not _NEEDLESS.fullmatch(flag))]

    def _used(
        self, texts: Iterable[bytes], sources: list[str], folders: list[str]
    ) -> Iterator[tuple[str, str]]:
        """The folders that the compiler needs, each with a header that it finds there."""
        build, seen = self._build, set(sources)
        waiting: list[tuple[bytes, str | None]] = [(text, None) for text in texts]
        waiting += [(build.source_bytes(path), path) for path in sources]
        while waiting:
            text, includer = waiting.pop(0)
            beside = [os.path.dirname(includer) or "."] if includer else []
            for name in included_by(text):
                places = ((f, os.path.normpath(f"{f}/{name}")) for f in (*beside, *folders))
                found = next((p for p in places if (build.tree / p[1]).is_file()), None)
                if not found:
                    continue
                is_near = found[0] in beside and f'"{name}"'.encode() in text
                if not is_near or (found[1] in self._tracked) != (includer in self._tracked):
                    yield found
                if found[1] not in seen:
                    seen.add(found[1])
                    waiting.append((build.source_bytes(found[1]), found[1]))

    def _written(self, path: str, file: str) -> str:
        """The path leads from the project's folder if `file` is tracked, else from the build's."""
        inside = os.path.relpath(path, self._build.manifest.method.prefix or ".")
        if file in self._tracked and not inside.startswith(".."):
            return inside
        if inside.split("/")[0] == BUILD_FOLDER:
            return _BUILD + inside.removeprefix(BUILD_FOLDER)
        in_tree = "/.." * (BUILD_FOLDER in self._build.manifest.method.recipe.compile)
        return f"{_BUILD}{in_tree}/{inside}".removesuffix("/.")
