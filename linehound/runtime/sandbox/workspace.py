"""A sandbox's work folder, seen from outside through a descriptor.

Untrusted code writes there, so no link is ever followed and only regular files are read.
"""

import contextlib
import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import PurePosixPath

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Deeper trees, and more files than this, are the work of a runaway program.
_MAX_DEPTH = 40
_MAX_ENTRIES = 20_000
# Sparse files and hard links can add up to more than the folder has room for.
_MAX_BYTES = 256 << 20
# Where a run starts.
SCRATCH = "scratch"
# The time of change that a new folder is given, so that any change shows.
_UNTOUCHED = 1


class Overgrown(OSError):
    """The folder holds more than is worth walking. Throw the sandbox away."""


class Workspace:
    def __init__(self, descriptor: int, mounted: Iterable[str] = ()) -> None:
        self._root = descriptor
        self._mounted = frozenset(mounted)
        self._around_mounts = {
            str(up) for path in self._mounted for up in PurePosixPath(path).parents
        }
        # The folder that `show` was given, and the inode of each link to it that is still in place.
        self._project = ""
        self._links: dict[str, int] = {}
        # The folders that are still as they were made.
        self._stamps: dict[str, tuple[int, ...]] = {}

    def close(self) -> None:
        os.close(self._root)

    def make_folders(self, *names: str) -> None:
        """One that is then left untouched outlasts `drain`, and so costs nothing the next time."""
        for name in names:
            if name not in self._stamps:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=self._root)
                self._stamp(name)

    def show(self, project: str, names: Collection[str]) -> None:
        """Have links to `names` of the sandbox's folder `project` in the scratch folder."""
        self._project = project
        if SCRATCH in self._stamps:
            return
        self.make_folders(SCRATCH)
        with self._open(SCRATCH) as scratch:
            for name in set(names) - self._links.keys():
                os.symlink(f"{project}/{name}", name, dir_fd=scratch)
                self._links[name] = os.lstat(name, dir_fd=scratch).st_ino
        self._stamp(SCRATCH)

    def place(self, path: str, content: bytes, listing: Callable[[str], Iterable[str]]) -> None:
        """Put a file into the scratch folder, hiding what is shown there under its name.

        `listing` gives the names in one of the project's folders, which stay to be seen.
        """
        *folders, name = path.split("/")
        self._links.pop(path.partition("/")[0], None)
        for depth, folder in enumerate(folders):
            with self._open("/".join([SCRATCH, *folders[:depth]])) as parent:
                with contextlib.suppress(FileNotFoundError):
                    if stat.S_ISDIR(os.lstat(folder, dir_fd=parent).st_mode):
                        continue
                    os.unlink(folder, dir_fd=parent)
                os.mkdir(folder, dir_fd=parent)
                inner = "/".join(folders[: depth + 1])
                for shown in listing(inner):
                    target = f"{self._project}/{inner}/{shown}"
                    os.symlink(target, f"{folder}/{shown}", dir_fd=parent)
        self.write("/".join([SCRATCH, *folders, name]), content)

    def link(self, name: str, target: str) -> None:
        os.symlink(target, name, dir_fd=self._root)

    def write(self, path: str, content: bytes) -> None:
        """The file appears whole or not at all."""
        folder, _, name = path.rpartition("/")
        with self._open(folder) as parent:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(".part", flags, 0o644, dir_fd=self._root), "wb") as file:
                file.write(content)
            os.rename(".part", name, src_dir_fd=self._root, dst_dir_fd=parent)

    def read(self, path: str) -> bytes | None:
        folder, _, name = path.rpartition("/")
        try:
            with self._open(folder) as parent:
                return _read(parent, name)
        except OSError:
            return None

    def names(self, folder: str) -> list[str]:
        try:
            with self._open(folder) as descriptor:
                return sorted(os.listdir(descriptor))
        except OSError:
            return []

    def drain(self) -> Iterator[tuple[str, bytes]]:
        """Remove everything, and yield each file with its content or each link with its target."""
        os.fchmod(self._root, stat.S_IRWXU)
        room = _MAX_BYTES
        for count, (path, content) in enumerate(self._drain(self._root, "", 0)):
            room -= len(content)
            if count > _MAX_ENTRIES or room < 0:
                raise Overgrown
            yield path, content

    def _stamp(self, name: str) -> None:
        os.utime(name, ns=(_UNTOUCHED, _UNTOUCHED), dir_fd=self._root, follow_symlinks=False)
        # One with a mount inside can change further down.
        if name not in self._around_mounts:
            self._stamps[name] = _stamp_of(os.lstat(name, dir_fd=self._root))

    def _drain(self, folder: int, prefix: str, depth: int) -> Iterator[tuple[str, bytes]]:
        if depth > _MAX_DEPTH:
            raise Overgrown
        entries = list(os.scandir(folder))
        if not depth:
            now = {
                e.name: _stamp_of(e.stat(follow_symlinks=False))
                for e in entries
                if e.name in self._stamps
            }
            self._stamps = dict(self._stamps.items() & now.items())
            if not any(e.name == SCRATCH and e.is_dir(follow_symlinks=False) for e in entries):
                self._links = {}
            entries = [entry for entry in entries if entry.name not in self._stamps]
        elif prefix == f"{SCRATCH}/":
            self._links = {
                e.name: e.inode()
                for e in entries
                if self._links.get(e.name) == e.inode() and e.is_symlink()
            }
            entries = [entry for entry in entries if entry.name not in self._links]
        for entry in entries:
            path = prefix + entry.name
            if path in self._mounted:
                continue
            if entry.is_symlink():
                target = os.readlink(entry.name, dir_fd=folder)
                if not (self._project and target.startswith(f"{self._project}/")):
                    yield path, os.fsencode(target)
                os.unlink(entry.name, dir_fd=folder)
                continue
            # Safe: it is no link, and no process is left that could make it one.
            os.chmod(entry.name, stat.S_IRWXU, dir_fd=folder)
            if entry.is_dir():
                child = os.open(entry.name, _FOLDER, dir_fd=folder)
                try:
                    yield from self._drain(child, f"{path}/", depth + 1)
                finally:
                    os.close(child)
                if path not in self._around_mounts and not (path == SCRATCH and self._links):
                    os.rmdir(entry.name, dir_fd=folder)
            else:
                yield path, (entry.is_file() and _read(folder, entry.name)) or b""
                os.unlink(entry.name, dir_fd=folder)

    @contextlib.contextmanager
    def _open(self, folder: str) -> Iterator[int]:
        with contextlib.ExitStack() as stack:
            descriptor = self._root
            for name in filter(None, folder.split("/")):
                descriptor = os.open(name, _FOLDER, dir_fd=descriptor)
                stack.callback(os.close, descriptor)
            yield descriptor


def _stamp_of(details: os.stat_result) -> tuple[int, ...]:
    return details.st_ino, details.st_mode, details.st_mtime_ns, details.st_ctime_ns


def _read(parent: int, name: str) -> bytes | None:
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    try:
        details = os.fstat(descriptor)
        return os.read(descriptor, details.st_size) if stat.S_ISREG(details.st_mode) else None
    finally:
        os.close(descriptor)
