"""Tells all processes that share a cache which of its entries a running one uses.

A lease is a file of names. Its process keeps it locked, and so it ends when that is killed.
"""

import contextlib
import fcntl
import secrets
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

_FOLDER = "leases"
_turn = threading.Lock()
_open: list["Lease"] = []


class Lease(contextlib.AbstractContextManager["Lease"]):
    """A lease covers all that any thread of the process uses until it is closed."""

    def __init__(self) -> None:
        self._files: dict[Path, tuple[TextIO, set[str]]] = {}
        _open.append(self)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with _turn:
            _open.remove(self)
            for file, _ in self._files.values():
                file.close()

    def add(self, root: Path, name: str) -> None:
        if root in self._files and name in self._files[root][1]:
            return
        with _gate(root):
            if root not in self._files:
                self._files[root] = (root / _FOLDER / secrets.token_hex(8)).open("x"), set()
                fcntl.flock(self._files[root][0], fcntl.LOCK_EX)
            file, names = self._files[root]
            print(name, file=file, flush=True)
            names.add(name)


def note(root: Path, name: str) -> None:
    with _turn:
        for lease in _open:
            lease.add(root, name)


@contextlib.contextmanager
def all_held(root: Path) -> Iterator[set[str]]:
    """Yields the names that living processes hold. None can add a name meanwhile."""
    with _gate(root):
        names: set[str] = set()
        for path in (root / _FOLDER).glob("[!.]*"):
            with path.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    path.unlink()
                except BlockingIOError:
                    names.update(file.read().split())
        yield names


@contextlib.contextmanager
def _gate(root: Path) -> Iterator[None]:
    (root / _FOLDER).mkdir(parents=True, exist_ok=True)
    with (root / _FOLDER / ".gate").open("a") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        yield
