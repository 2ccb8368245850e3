"""A sandbox's work folder, seen from outside through a descriptor.

Untrusted code writes there, so no link is ever followed and only regular files are read.
"""

import contextlib
import os
import stat
from collections.abc import Iterator

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Deeper trees, and more files than this, are the work of a runaway program.
_MAX_DEPTH = 40
_MAX_ENTRIES = 20_000
# Sparse files and hard links can add up to more than the folder has room for.
_MAX_BYTES = 256 << 20


class Overgrown(OSError):
    """The folder holds more than is worth walking. Throw the sandbox away."""


class Workspace:
    def __init__(self, descriptor: int) -> None:
        self._root = descriptor

    def close(self) -> None:
        os.close(self._root)

    def make_folders(self, *names: str) -> None:
        for name in names:
            os.mkdir(name, dir_fd=self._root)

    def link(self, name: str, target: str) -> None:
        os.symlink(target, name, dir_fd=self._root)

    def write(self, path: str, content: bytes) -> None:
        """The file appears whole or not at all."""
        folder, _, name = path.rpartition("/")
        with self._open(folder) as parent:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(".part", flags, 0o644, dir_fd=parent), "wb") as file:
                file.write(content)
            os.rename(".part", name, src_dir_fd=parent, dst_dir_fd=parent)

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
        for count, (path, content) in enumerate(_drain(self._root, "", 0)):
            room -= len(content)
            if count > _MAX_ENTRIES or room < 0:
                raise Overgrown
            yield path, content

    @contextlib.contextmanager
    def _open(self, folder: str) -> Iterator[int]:
        with contextlib.ExitStack() as stack:
            descriptor = self._root
            for name in filter(None, folder.split("/")):
                descriptor = os.open(name, _FOLDER, dir_fd=descriptor)
                stack.callback(os.close, descriptor)
            yield descriptor


def _read(parent: int, name: str) -> bytes | None:
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    try:
        details = os.fstat(descriptor)
        return os.read(descriptor, details.st_size) if stat.S_ISREG(details.st_mode) else None
    finally:
        os.close(descriptor)


def _drain(folder: int, prefix: str, depth: int) -> Iterator[tuple[str, bytes]]:
    if depth > _MAX_DEPTH:
        raise Overgrown
    for entry in list(os.scandir(folder)):
        path = prefix + entry.name
        if entry.is_symlink():
            yield path, os.fsencode(os.readlink(entry.name, dir_fd=folder))
            os.unlink(entry.name, dir_fd=folder)
            continue
        # Safe: it is no link, and no process is left that could make it one.
        os.chmod(entry.name, stat.S_IRWXU, dir_fd=folder)
        if entry.is_dir():
            child = os.open(entry.name, _FOLDER, dir_fd=folder)
            try:
                yield from _drain(child, f"{path}/", depth + 1)
            finally:
                os.close(child)
            os.rmdir(entry.name, dir_fd=folder)
        else:
            yield path, (entry.is_file() and _read(folder, entry.name)) or b""
            os.unlink(entry.name, dir_fd=folder)
