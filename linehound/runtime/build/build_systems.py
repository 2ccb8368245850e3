"""How each known build system is told to build a project, with no change to its files."""

import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from linehound.roles import Roles
from linehound.runtime.source.git import is_source
from linehound.runtime.source.roles import MAKEFILES, is_header
from linehound.tests import SOURCE_SUFFIXES

BUILD_FOLDER = "linehound-build"
# By build system, the files that hold the rules of a folder.
TOP_FILES = {
    "autotools": ("configure.ac", "configure.in", "configure"),
    "CMake": ("CMakeLists.txt",),
    "Meson": ("meson.build",),
    "make": MAKEFILES,
}

_BUILD_FILE = re.compile(
    r"makefile|cmakelists|meson|configure|autogen|bootstrap|version|config"
    r"|\.(cmake|am|ac|in|m4|mk|mak|sh|py|pl|wrap)$",
    re.IGNORECASE,
)

_DECLARES_PROJECT = re.compile(r"^[\s\ufeff]*project\s*\(", re.I | re.M)
# CMake's top Makefile would make its goals one after the other.
CMAKE_RULES = "CMakeFiles/Makefile2"


class Goals(NamedTuple):
    """Targets, as make or ninja calls them. With none, all that is built by default is meant.

    Automake's `now` are options that narrow the default goal, and its `later` are paths.
    """

    now: tuple[str, ...] = ()
    # The project's tests may need these too, and so make them once the search has begun.
    later: tuple[str, ...] = ()
    # How many sources `now` compiles.
    units: int = 0


NO_GOALS = Goals()


class Recipe(NamedTuple):
    """Shell commands. What `configure` leaves is shared by revisions with equal build files."""

    system: str
    configure: str
    compile: str
    # Where the build files lie. The commands start in the project's top folder all the same.
    folder: str = ""

    @property
    def name(self) -> str:
        return f"{self.system} in {self.folder}/" if self.folder else self.system

    def making(self, goals: Sequence[str]) -> str:
        """The command that compiles only those, or all if there are none."""
        rules = ["-f", CMAKE_RULES] * (self.system == "CMake")
        return f"{self.compile} {shlex.join([*rules, *goals])}" if goals else self.compile

    def completing(self, later: Sequence[str]) -> str:
        """The command that makes what was left for later."""
        return self.making(later if self.has_graph else ())

    @property
    def has_graph(self) -> bool:
        """Whether the build knows its targets, and all that each is made from."""
        return self.system in ("CMake", "Meson")

    @property
    def may_race(self) -> bool:
        """A hand-written Makefile may not be safe to run in parallel."""
        return self.system == "make"

    @property
    def usual_level(self) -> str:
        """Where we ask for a debug build, the project's flags do not say how it is released."""
        return "-O2" if self.system in ("CMake", "Meson") else "-O0"


HEADERS_ALONE = Recipe("its headers alone", "", "true")


def declares_project(rules: str) -> bool:
    """Whether a file of CMake or Meson can be the top one of a build."""
    return bool(_DECLARES_PROJECT.search(rules))


def is_header_only(names: Collection[str]) -> bool:
    """Nothing is built yet, so only names can tell."""
    own = [name for name in names if not Roles().is_aside(name)]
    return any(map(is_header, own)) and not any(name.endswith(SOURCE_SUFFIXES) for name in own)


def detect(names: Collection[str], override: str | None, folder: str = "") -> list[Recipe]:
    """The ways to build the `folder` that has files of these names, the likeliest first."""
    if override:
        return [Recipe("--build", "", override)]
    source = shlex.quote(f"./{folder}") if folder else "."
    # Keep going: documentation or a test that does not build need not keep us from the program.
    make = f"cd {source} && make -k" if folder else "make -k"
    commands = {
        "CMake": (
            f"cmake -S {source} -B {BUILD_FOLDER} -G 'Unix Makefiles' -DCMAKE_BUILD_TYPE=Debug "
            "-DCMAKE_POLICY_VERSION_MINIMUM=3.5",
            f"make -k -C {BUILD_FOLDER}",
        ),
        "autotools": (_configure(names, folder), make),
        "Meson": (
            f"meson setup {BUILD_FOLDER}{f' {source}' * bool(folder)} --buildtype=debug "
            "-Db_lundef=false -Db_ndebug=false",
            f"ninja -k0 -C {BUILD_FOLDER}",
        ),
        "make": ("", make),
    }
    found = [system for system in commands if any(name in names for name in TOP_FILES[system])]
    if "configure" in names:
        # A committed one is what the maintainers use; CMake files beside it tend to lag behind.
        found.sort(key=lambda system: system != "autotools")
    if "autotools" in found and "make" in found:
        # That Makefile needs what `configure` writes.
        found.remove("make")
    return [Recipe(system, *commands[system], folder) for system in found]


def as_made(recipe: Recipe) -> Recipe:
    """For a tree that is configured already: a CMake project chooses its own build type again."""
    if recipe.system != "CMake":
        return recipe
    return recipe._replace(compile=f"cmake -DCMAKE_BUILD_TYPE= {BUILD_FOLDER}; {recipe.compile}")


def regenerated(names: Collection[str], recipe: Recipe) -> Recipe | None:
    """The same with `configure` made anew, since a committed one can lag behind its sources."""
    if recipe.system != "autotools" or "configure" not in names or not _is_autoconf(names):
        return None
    return recipe._replace(configure=_configure(set(names) - {"configure"}, recipe.folder))


def shapes_configuration(path: str) -> bool:
    """Whether the file's content, rather than just its name, may matter to `configure`."""
    name = PurePosixPath(path).name
    is_unit = is_source(name) and not name.endswith((".h", ".hpp", ".in"))
    return not is_unit and bool(_BUILD_FILE.search(name))


def _is_autoconf(names: Collection[str]) -> bool:
    return "configure.ac" in names or "configure.in" in names


def _configure(names: Collection[str], folder: str) -> str:
    command = _autotools(names)
    return f"(cd {shlex.quote(f'./{folder}')} && {command})" if folder else command


def _autotools(names: Collection[str]) -> str:
    if not _is_autoconf(names):
        # Written by hand, so it may refuse autoconf's options, and need not be for sh.
        return "chmod +x configure && ./configure"
    configure = (
        "./configure --disable-maintainer-mode --disable-dependency-tracking --disable-shared "
        "--enable-static"
    )
    if "configure" in names:
        return f"sh {configure}"
    script = "NOCONFIGURE=1 bash ./autogen.sh" if "autogen.sh" in names else "false"
    return f"{{ autoreconf -fi || {script}; }} && {configure}"
