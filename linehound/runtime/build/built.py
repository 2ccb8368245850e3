"""A finished build in the cache: its programs, its compile commands and its sources."""

import io
import os
import shlex
import subprocess
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from linehound import cache
from linehound.errors import ToolError, UsageError
from linehound.roles import Roles
from linehound.runtime.build.build_systems import NO_GOALS, Goals, Recipe
from linehound.runtime.build.lineage import Lineage
from linehound.runtime.sandbox.bubblewrap import Mount, Sandbox
from linehound.runtime.source.git import Entry, Tree

# Both sides are built and run at this path, so that neither differs by where it lies.
SOURCE = "/src"
# Where what is compiled against a build lies, such as a test program.
ADDED = "/test"
MANIFEST = "manifest.json"
# The folder, beside the tree, with each unit's IR, and the objects that a call linked at once.
BY_PRODUCTS = "by-products"


class CompileCommand(Struct, frozen=True):
    """A compiler call as the project's build made it, without our instrumentation.

    Paths are those inside `Build.sandbox()`. `flags` holds no source, output or link option.
    """

    directory: str
    compiler: str
    flags: tuple[str, ...]
    source: str


class Link(Struct, frozen=True):
    """A link that succeeded. Paths are absolute, and those inside `Build.sandbox()`."""

    output: str
    is_shared: bool
    # Sources, objects and libraries.
    inputs: tuple[str, ...]
    # -L, -l and the like.
    options: tuple[str, ...]


class Module(Struct, frozen=True):
    """An instrumented program or shared library."""

    path: str
    build_id: str
    is_program: bool
    size: int
    has_lines: bool = True


class Method(Struct, frozen=True):
    """How a tree is built, apart from the compiler."""

    recipe: Recipe = Recipe("", "", "")
    # The project's folder in the tree: empty, or ending in a slash.
    prefix: str = ""
    sanitizers: str = "address"
    # Folders of the host that the build and its programs may read.
    mounts: tuple[str, ...] = ()
    # As its makers build it, rather than at -O0 with assertions.
    optimised: bool = False
    # NAME=VALUE, for every unit.
    macros: tuple[str, ...] = ()


class Option(Struct, frozen=True):
    """One of CMake's cache or of Meson."""

    # The value that turns it on, if it is a switch.
    on: str
    is_off: bool


class Manifest(Struct, frozen=True):
    sandboxed: bool
    # What SOURCE was called during the build.
    root: str
    modules: tuple[Module, ...]
    commands: tuple[CompileCommand, ...]
    # The end of the log, if the build failed after making some programs.
    failure: str | None = None
    # The names of the files in which the compiler found errors.
    rejected: tuple[str, ...] = ()
    method: Method = Method()
    # Sources that did not compile as the others did, each with the way in which it does.
    concessions: tuple[tuple[str, str], ...] = ()
    # By their absolute paths, though the build may have removed them again.
    objects: dict[str, CompileCommand] = {}
    links: tuple[Link, ...] = ()
    # The revision's own files: each path, which need not be text, with git's mode and hash.
    tracked: tuple[tuple[bytes, str, str], ...] = ()
    roles: Roles = Roles()
    # The files and folders that its rules would install.
    installed: tuple[str, ...] = ()
    # By the path of each static library, those of `objects` that it holds.
    archives: dict[str, list[str]] = {}
    options: dict[str, Option] = {}
    lineage: Lineage = Lineage()
    goals: Goals = NO_GOALS


@dataclass(frozen=True)
class Build:
    key: str
    folder: Path
    manifest: Manifest
    # What lies at ADDED. Modules in there have absolute paths.
    added: Path | None = None

    @classmethod
    def load(cls, key: str) -> "Build | None":
        folder = cache.find("builds", key)
        if folder is None:
            return None
        try:
            manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
            build = cls(key, folder, manifest)
            if any((build.tree / m.path).stat().st_size != m.size for m in manifest.modules):
                raise ValueError("a program is cut short")
            if not cache.is_whole(folder):
                raise ValueError("a file is missing or cut short")
        except (OSError, ValueError, msgspec.DecodeError) as error:
            cache.discard("builds", key)
            raise DamagedBuild(f"The cached build {folder} was damaged ({error}).") from None
        return build

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def log(self) -> Path:
        return log_of(self.key)

    @property
    def roles(self) -> Roles:
        return self.manifest.roles

    @property
    def programs(self) -> list[str]:
        return [module.path for module in self.manifest.modules if module.is_program]

    @cached_property
    def compiled(self) -> tuple[str, ...]:
        """The source in the tree of each compile command. A source may have several."""
        return tuple(filter(None, map(self.source_of, self.manifest.commands)))

    def with_added(self, folder: Path, modules: Iterable[Module]) -> "Build":
        """With more modules, given by their paths from `folder`, which is an entry of the cache."""
        more = (replace(module, path=f"{ADDED}/{module.path}") for module in modules)
        manifest = replace(self.manifest, modules=(*self.manifest.modules, *more))
        return Build(folder.name, self.folder, manifest, folder)

    def file_of(self, module: Module) -> Path:
        if self.added and module.path.startswith(f"{ADDED}/"):
            return self.added / module.path.removeprefix(f"{ADDED}/")
        return self.tree / module.path

    def ir_files(self) -> list[Path]:
        folders = filter(None, (self.folder / BY_PRODUCTS, self.added))
        return [file for folder in folders for file in plain_files(folder, "ir.*")]

    def spare_object(self, command: CompileCommand) -> Path:
        """It exists if the command was part of a call that also linked."""
        return spare_object_in(self.folder, command)

    def here(self, word: str) -> str:
        """With no sandbox, a build that came from another node is not where it was made."""
        return word if self.manifest.sandboxed else word.replace(self.manifest.root, str(self.tree))

    def sandbox(self) -> Sandbox:
        """For tools that read the build, which lies read-only at `SOURCE`.

        They do not find its libraries, since they may themselves use one of the same name.
        """
        mounts = [Mount(Path(folder), folder) for folder in self.manifest.method.mounts]
        mounts += [Mount(self.added, ADDED)] if self.added else []
        return Sandbox(self.manifest.sandboxed, (Mount(self.tree, SOURCE), *mounts))

    def relative(self, path: str) -> str | None:
        """A path from the compiler or debugger as the project knows it; None if it is outside."""
        if path not in self._relatives:
            self._relatives[path] = self._resolved(path)
        return self._relatives[path]

    @cached_property
    def _relatives(self) -> dict[str, str | None]:
        return {}

    def _resolved(self, path: str) -> str | None:
        inside = PurePosixPath(os.path.normpath(path))
        if "\0" in path or not inside.is_relative_to(self.manifest.root):
            return None
        # Follows the links by which some builds gather sources and headers in one folder.
        real = Path(os.path.realpath(self.tree / inside.relative_to(self.manifest.root)))
        if real.is_relative_to(self.tree):
            return str(real.relative_to(self.tree))
        return str(real.relative_to(SOURCE)) if real.is_relative_to(SOURCE) else None

    def source_of(self, command: CompileCommand) -> str | None:
        return self.relative(os.path.join(command.directory, command.source))

    def source_bytes(self, path: str) -> bytes:
        """A file of the tree, or nothing if it is not there or is a link that leads outside."""
        return file.read_bytes() if (file := _file_inside(self.tree, path)) else b""

    def sources(self) -> Tree:
        """The revision's files, for a worker that has no repository."""
        files = {
            os.fsdecode(p): Entry(mode, blob, self.tree) for p, mode, blob in self.manifest.tracked
        }
        return _BuiltTree("", files, ())

    def source_lines(self, path: str) -> list[str]:
        text = self.source_bytes(path).decode(errors="replace")
        return [line.removesuffix("\r") for line in text.split("\n")] if text else []

    def find_program(self, name: str) -> str:
        """The tree-relative path of the program that `--run` names by its name or its path."""
        if name in self.programs:
            return name
        matches = matching_programs(name, self.programs)
        if len({m.build_id for m in self.manifest.modules if m.path in matches}) == 1:
            return matches[0]
        if matches:
            raise UsageError(f"{name!r} could be {' or '.join(matches)}. Give its path in --run.")
        if (script := _file_inside(self.tree, name)) and _is_script(script):
            return str(script.relative_to(self.tree))
        raise MissingProgram(
            f"The build made no program called {name!r}. It made: "
            f"{', '.join(map(shlex.quote, self.programs[:20])) or 'none that linehound compiled'}. "
            "Name one of them in --run, or give the command that builds it with --build."
        )

    def pack(self) -> bytes:
        """For another node. Without its objects and archives, a test would link otherwise there."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.add(self.folder / MANIFEST, MANIFEST)
            archive.add(self.tree, "tree")
            for file in plain_files(self.folder / BY_PRODUCTS, "*"):
                archive.add(file, f"{BY_PRODUCTS}/{file.name}")
        return packed.getvalue()

    @staticmethod
    def unpack(packed: bytes, folder: Path) -> None:
        # Debian 12's Python has no safe way to extract, and a build's tree is untrusted.
        command = ("tar", "-xf-", "--no-same-owner", "--no-same-permissions", "-C", folder)
        if (done := subprocess.run(command, input=packed, capture_output=True)).returncode:
            raise ToolError(f"Could not unpack a build: {done.stderr.decode(errors='replace')}")


class _BuiltTree(Tree):
    """A file that the build has removed, or turned into a link that leads outside, is left out."""

    def _ask(self, form: str, paths: list[str]) -> Iterator[tuple[str, int, IO[bytes]]]:
        for path in paths:
            if file := _file_inside(self.files[path].store, path):
                with file.open("rb") as stream:
                    yield path, file.stat().st_size, stream


def spare_object_in(folder: Path, command: CompileCommand) -> Path:
    return folder / BY_PRODUCTS / f"{cache.key_of(command)}.o"


def plain_files(folder: Path, glob: str) -> list[Path]:
    """For a folder that a build has written to, and where it could leave a link."""
    return [file for file in folder.glob(glob) if file.is_file() and not file.is_symlink()]


def _file_inside(tree: Path, path: str) -> Path | None:
    # Unlike `resolve`, this bears a link that loops.
    file = Path(os.path.realpath(tree / path))
    return file if file.is_relative_to(tree) and file.is_file() else None


class DamagedBuild(ToolError):
    """The entry has been removed, so asking again builds it anew."""


class MissingProgram(UsageError):
    pass


def log_of(key: str) -> Path:
    """Outside the build's own entry, which a failure removes."""
    return cache.location("logs", key) / "build.log"


def new_log(key: str) -> Path:
    log_of(key).parent.mkdir(parents=True, exist_ok=True)
    log_of(key).write_bytes(b"")
    return log_of(key)


def matching_programs(name: str, programs: Iterable[str]) -> list[str]:
    """The program at exactly that path, or else all whose paths end so."""
    wanted = _visible(os.path.normpath(name))
    matches = [path for path in programs if _visible(path)[-len(wanted) :] == wanted]
    return [path for path in matches if _visible(path) == wanted][:1] or matches


def _is_script(file: Path) -> bool:
    """A binary that we did not compile was committed, and says nothing about the sources."""
    if not file.is_file() or not os.access(file, os.X_OK):
        return False
    with file.open("rb") as opened:
        return opened.read(2) == b"#!"


def _visible(path: str) -> tuple[str, ...]:
    """Libtool hides the real program in .libs, behind a script of the same name."""
    return tuple(part for part in PurePosixPath(path).parts if part != ".libs")
