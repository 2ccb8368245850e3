"""Folders that are made once, named by the hash of what went into them, and shared by runs."""

import contextlib
import hashlib
import os
import shutil
import stat
import time
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from linehound.errors import UsageError

DEFAULT_GIGABYTES = 10.0
# An entry that was used this recently may belong to a run in progress, and is never evicted.
IN_USE_SECONDS = 24 * 3600
# Written last, and holds the entry's size. Its time of change is the entry's last use.
_COMPLETE = "complete"


def root() -> Path:
    return Path(os.environ.get("LINEHOUND_CACHE") or platformdirs.user_cache_dir("linehound"))


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def location(kind: str, key: str) -> Path:
    return root().resolve() / kind / key


def find(kind: str, key: str) -> Path | None:
    folder = location(kind, key)
    if not (folder / _COMPLETE).is_file():
        return None
    os.utime(folder / _COMPLETE)
    return folder


def obtain(kind: str, key: str, make: Callable[[Path], None]) -> Path:
    """The entry, made by `make` in an empty folder unless some process has made it already."""
    folder = location(kind, key)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _lock(folder):
        if not find(kind, key):
            remove_tree(folder)
            folder.mkdir()
            try:
                make(folder)
                (folder / "size").write_text(str(_size_of(folder)))
                (folder / "size").rename(folder / _COMPLETE)
            except BaseException:
                remove_tree(folder)
                raise
    return folder


def discard(kind: str, key: str) -> None:
    with _lock(location(kind, key)):
        remove_tree(location(kind, key))


def size() -> int:
    return _size_of(root())


def trim() -> None:
    """Evict the entries that were used longest ago, down to the bound."""
    bound = os.environ.get("LINEHOUND_CACHE_GB", str(DEFAULT_GIGABYTES))
    try:
        room = float(bound) * 1e9
    except ValueError:
        raise UsageError(f"LINEHOUND_CACHE_GB must be a number, not {bound!r}.") from None
    entries = []
    for marker in root().glob(f"*/*/{_COMPLETE}"):
        with contextlib.suppress(FileNotFoundError, ValueError):
            entries.append((marker.stat().st_mtime, int(marker.read_text()), marker.parent))
    for used, entry_bytes, folder in sorted(entries, reverse=True):
        room -= entry_bytes
        if room < 0 and used < time.time() - IN_USE_SECONDS:
            _evict(folder)


def clear() -> None:
    """Remove every entry. Only our own subfolders are touched, wherever the cache was put."""
    for kind in ("builds", "configured", "graphs", "toolchains", "ccache", "logs", "demos"):
        for folder in (root() / kind).glob("*/"):
            _evict(folder)


def remove_tree(folder: Path) -> None:
    """Remove a folder in which untrusted code may have taken away our permissions."""
    if not folder.exists():
        return
    folder.chmod(stat.S_IRWXU)
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)


def _evict(folder: Path) -> None:
    with contextlib.suppress(Timeout), _lock(folder).acquire(blocking=False):
        (folder / _COMPLETE).unlink(missing_ok=True)
        remove_tree(folder)


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"))


def _size_of(folder: Path) -> int:
    return sum(
        os.lstat(os.path.join(parent, name)).st_size
        for parent, _, names in os.walk(folder)
        for name in names
    )
