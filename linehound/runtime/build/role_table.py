"""Makes a build's table of roles from its links, install rules and tests. A name breaks ties."""

import functools
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from pathlib import PurePosixPath

from msgspec.structs import replace

from linehound.roles import FileRole, Roles, is_named_foreign
from linehound.runtime.build import introspection, makefiles
from linehound.runtime.build.built import Build, Manifest
from linehound.runtime.build.declared import Declared, reached_from
from linehound.runtime.build.origins import best_match
from linehound.runtime.source.git import is_source, printable
from linehound.runtime.source.names import included_by
from linehound.tests import has_main, is_harness

_LIBRARY = re.compile(r"\.(l?a|so[.\d]*)$")
_PROBE = re.compile("CMakeTmp|CMakeScratch|CompilerId|meson-private")
# After #line stands the file from which this one was generated.
_ORIGIN = re.compile(rb'#[ \t]*line +\d+[ \t]*"([^"\n]+)')
_FRAMEWORK = re.compile(rb"#\s*include\W+(gtest/|catch(2/|\.h)|cmocka|CUnit/|boost/test)")
_TAKES_INPUT = re.compile(rb"argv\s*\[\s*[^0\s\]]|, *argv *[,)]|\b(stdin|cin|getchar)\b")
# Unlike `memtest` or `sample`, no product is called so.
_SURELY_A_TEST = re.compile(r"(^|[\W_]|unit|self|run|all)(test|fuzz|check|regress)", re.IGNORECASE)


def with_roles(build: Build, run: Callable[[str], bool] | None = None) -> Manifest:
    """The manifest, completed by what the build system says. `run` may write to the tree."""
    found, method = Declared(build), build.manifest.method
    top = method.prefix
    cmake = found.folders_with("CMakeCache.txt")[:1]
    meson = [f"{info}/.." for info in found.folders_with("meson-info.json")[:1]]
    automake = makefiles.automake_folders(found)
    if cmake:
        # A script of the project's, or --build, has started CMake without our query.
        if run and not introspection.options_in(build, cmake[0]):
            place = shlex.quote(found.inside(cmake[0]))
            run(f"{introspection.cmake_query(place)} && cmake {place}")
        introspection.ask_cmake(found, cmake[0])
    if meson:
        introspection.ask_meson(found, meson[0])
    if automake:
        makefiles.ask_automake(found, automake)
    home = os.path.normpath(os.path.join(top, method.recipe.folder))
    if method.recipe.system not in ("CMake", "Meson") and home not in automake + cmake:
        makefiles.ask_make(found, home)
    _add_links(found)
    members = _add_archives(found)
    roles, named = _Table(found).roles(), Roles(top)
    known = {printable(path): role for path, role in roles.items() if role != named.of(path)}
    return replace(
        build.manifest,
        roles=Roles(top, dict(sorted(known.items()))),
        installed=tuple(sorted(map(printable, found.installed))),
        archives={printable(path): objects for path, objects in members.items()},
        options=introspection.options_in(build, [*cmake, *meson, "."][0]),
    )


def _add_links(found: Declared) -> None:
    own = defaultdict(list)
    for path in filter(_LIBRARY.search, found.files):
        own[f"-l{os.path.basename(_plain(path)).removeprefix('lib')}"].append(found.inside(path))
    for name, command in found.build.manifest.objects.items():
        found.add_target(command.directory, name, [command.source])
    for link in found.build.manifest.links:
        libraries = (path for option in link.options for path in own.get(option, ()))
        found.add_target("", link.output, (*link.inputs, *libraries))


def _add_archives(found: Declared) -> dict[str, list[str]]:
    """An archive keeps only the names of its objects, so their sizes tell namesakes apart."""
    build, named = found.build, defaultdict(list)
    for name in build.manifest.objects:
        named[os.path.basename(name)].append(name)

    def may_have(name: str, size: int) -> bool:
        path = build.relative(name)
        return not path or path not in found.files or (build.tree / path).lstat().st_size == size

    paths = (path for path in found.files if path.endswith(".a") and not _PROBE.search(path))
    archives = sorted(path for path in paths if build.relative(found.inside(path)) == path)
    script = 'for archive; do ar tv "./$archive"; echo; done'
    said = os.fsdecode(found.ask("", "sh", "-c", script, "sh", *archives)) if archives else ""
    members = {}
    for archive, rows in zip(archives, re.split(r"(?m)^\n", said), strict=False):
        # Libtool numbers namesakes.
        listed = re.findall(r"(?m)^\S+ \S+ +(\d{1,12}) .* \d{4} (?:.*/)?(?:lt\d+-)?(.+)", rows)
        members[archive] = [
            o for size, name in listed for o in named[name] if may_have(o, int(size))
        ]
        found.add_target("", found.inside(archive), members[archive])
    return members


def _plain(output: str) -> str:
    """The same for all forms in which libtool and the linker leave one program or library."""
    return _LIBRARY.sub("", output.replace(".libs/", ""))


class _Table:
    def __init__(self, found: Declared) -> None:
        self._found, self._named = found, Roles(found.build.manifest.method.prefix)
        tracked = found.build.sources().files
        self._sources = [p for p in tracked if is_source(p) and p.startswith(self._named.top)]
        self._by_name = defaultdict(list)
        for path in filter(is_source, found.files):
            self._by_name[os.path.basename(path)].append(path)
        self._parts = functools.cache(self._find_parts)
        self._entries = functools.cache(self._find_entries)
        outputs = [p for p in found.targets if not (p.endswith(".o") or _PROBE.search(p))]
        self._libraries = set(filter(_LIBRARY.search, outputs))
        self._programs = set(outputs) - self._libraries
        self._installed = set(map(_plain, found.installed))
        self._installs_programs = any(_plain(path) in self._installed for path in self._programs)

    def roles(self) -> dict[str, FileRole]:
        found, named = self._found, self._named
        told = {path: self._declared(path) for path in self._programs | self._libraries}
        roles = {path: role or self._guessed(path) for path, role in told.items()}
        roles |= dict.fromkeys(self._misnamed(roles, [p for p in told if not told[p]]), "product")
        shipped = [path for path, role in roles.items() if role in ("product", "foreign")]
        product = self._reached([*shipped, *filter(is_source, found.installed)])
        for role in ("example", "test"):
            for program in (path for path in self._programs if roles[path] == role):
                roles |= dict.fromkeys(self._belonging_to(program, product), role)
        scripts = (p for p in found.run_alone - found.installed - told.keys() if not is_source(p))
        roles |= {p: "test" for p in scripts if found.build.source_bytes(p).startswith(b"#!")}
        foreign = {path for path in product if is_named_foreign(path.removeprefix(named.top))}
        # Where all code lies in such a folder, it is the project's own.
        if (product - foreign).isdisjoint(self._sources):
            foreign.clear()
        roles |= {path: "foreign" if path in foreign else "product" for path in product}
        if not any(roles.get(path, named.of(path)) == "product" for path in self._sources):
            return {}
        return {path: role for path, role in roles.items() if not path.endswith(".o")}

    def _declared(self, output: str) -> FileRole | None:
        found, names = self._found, {output, output.replace(".libs/", "")}
        is_tested = output in self._programs and not names.isdisjoint(found.tested)
        if _plain(output) in self._installed:
            return "test" if names & found.run_alone and self._named.is_test(output) else "product"
        texts = [found.build.source_bytes(path) for path in self._entries(output)]
        # A project that installs nothing may test its product by merely starting it.
        is_whole_test = names & found.run_alone and not self._takes_input(self._entries(output))
        is_test = (
            names & found.for_tests
            or (is_tested and (is_whole_test or self._installs_programs))
            or (is_tested and self._guessed(output) == "test")
            or any(map(_FRAMEWORK.search, texts))
            or (texts and not any(map(has_main, texts)))
        )
        # Examples are often built and run along with the tests.
        return ("example" if self._guessed(output) == "example" else "test") if is_test else None

    def _guessed(self, output: str) -> FileRole:
        """By its own name, or else by the one role that the names of its sources agree on."""
        sources = self._entries(output) or self._compiled_into(output)
        roles, own = set(map(self._named.of, sources)), self._named.of(output)
        return roles.pop() if own == "product" and len(roles) == 1 else own

    def _misnamed(self, roles: dict[str, FileRole], guessed: list[str]) -> list[str]:
        """Those that only a name sets aside, though there is nothing for them to test or show."""
        named, aside = self._named, [p for p in guessed if roles[p] in ("test", "example")]
        doubtful = [path for path in aside if not _SURELY_A_TEST.search(os.path.basename(path))]
        if "product" not in roles.values():
            if libraries := [path for path in doubtful if path in self._libraries]:
                return libraries
            if all(map(named.is_aside, self._sources)):
                return doubtful or aside
        if self._libraries or self._installs_programs:
            return []
        places = {p: [os.path.dirname(f) + "/" for f in (p, *self._entries(p))] for p in doubtful}
        unplaced = (path for path in doubtful if not any(map(named.is_aside, places[path])))
        return [path for path in unplaced if self._takes_input(self._compiled_into(path))]

    def _takes_input(self, sources: Iterable[str]) -> bool:
        return any(_TAKES_INPUT.search(self._found.build.source_bytes(path)) for path in sources)

    def _belonging_to(self, program: str, product: set[str]) -> Iterable[str]:
        """The sources of a test or an example, without the code that it merely uses."""
        files = self._reached([program]) - product
        for entry in files.intersection(self._entries(program)):
            stem, folder = PurePosixPath(entry).stem, os.path.dirname(entry)
            # A library's source may have a main that tests it.
            if any(PurePosixPath(header).stem == stem for header in self._parts(entry)):
                continue
            yield entry
            taken = {self._named.top.rstrip("/"), *map(os.path.dirname, product)}
            if product and folder not in taken and not self._named.is_aside(entry):
                yield from (path for path in files if os.path.dirname(path) == folder)

    def _find_entries(self, output: str) -> list[str]:
        """The sources that say what a program does: with its main, a harness or test cases."""
        sources = self._compiled_into(output) if output in self._programs else ()
        texts = ((path, self._found.build.source_bytes(path)) for path in sources)
        signs = (has_main, is_harness, _FRAMEWORK.search)
        return [path for path, text in texts if any(sign(text) for sign in signs)]

    def _compiled_into(self, output: str) -> set[str]:
        inputs = self._found.targets[output]
        objects = (self._found.targets.get(path, ()) for path in inputs if path.endswith(".o"))
        return set(filter(is_source, inputs.union(*objects)))

    def _find_parts(self, path: str) -> Collection[str]:
        if not is_source(path):
            return self._found.targets.get(path, ())
        parts: list[str] = []
        text = self._found.build.source_bytes(path)
        for name in {*included_by(text), *map(os.fsdecode, _ORIGIN.findall(text))}:
            ending = "/" + os.path.normpath(name).replace("../", "")
            alike = [p for p in self._by_name[os.path.basename(name)] if f"/{p}".endswith(ending)]
            parts += filter(None, [best_match(name, path, alike)])
        return parts

    def _reached(self, starts: Iterable[str]) -> set[str]:
        """With all that they link, compile and include."""
        return reached_from(starts, self._parts)
