"""Folders that are made once, named by the hash of what went into them, and shared by runs."""

import contextlib
import hashlib
import logging
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs
from filelock import FileLock, Timeout

from linehound import leases
from linehound.errors import ToolError, UsageError
from linehound.folders import files_in, remove_tree
from linehound.phrases import Tell

DEFAULT_GIGABYTES = 10.0
# How long the log of a failed build is kept.
_LOG_SECONDS = 24 * 3600
# This file is written last, and holds the entry's size. It is touched at each use.
_COMPLETE = "complete"
_APPENDED, _FACTS = "appended", "facts.json"
_KINDS = (
    *("builds", "configured", "graphs", "toolchains", "demos", "snapshots"),
    *("libraries", "programs", "strings", "units", "cases"),
)
_LOG = logging.getLogger(__name__)
_T = TypeVar("_T")


def root() -> Path:
    return Path(os.environ.get("LINEHOUND_CACHE") or platformdirs.user_cache_dir("linehound"))


def state_root() -> Path:
    """The user's folder for what must outlast the cache, such as runs and agreed commands."""
    return platformdirs.user_state_path("linehound")


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def location(kind: str, key: str) -> Path:
    return root().resolve() / kind / key


def find(kind: str, key: str) -> Path | None:
    folder = location(kind, key)
    try:
        leases.note(root(), f"{kind}/{key}")
        os.utime(folder / _COMPLETE)
    except OSError:
        return None
    return folder


def has(kind: str, key: str) -> bool:
    """Unlike `find`, this does not count as a use of the entry."""
    return os.path.exists(root() / kind / key / _COMPLETE)


def is_whole(folder: Path) -> bool:
    """Whether the entry still has all the bytes that it was made with."""
    try:
        recorded = (folder / _COMPLETE).read_text()
        return _size_of(folder) - len(recorded) >= int(recorded)
    except (OSError, ValueError):
        return False


@contextlib.contextmanager
def writing() -> Iterator[None]:
    """Puts a full disk, or a folder that is not ours, into words."""
    try:
        yield
    except OSError as error:
        raise ToolError(
            f"Cannot write to the cache in {root()}: {error.strerror or error}. "
            "Make room there, or name another folder in LINEHOUND_CACHE."
        ) from None


def obtain(
    kind: str,
    key: str,
    make: Callable[[Path], None],
    tell: Tell = _LOG.warning,
) -> Path:
    """The entry, made by `make` in an empty folder unless some process has made it already."""
    folder = location(kind, key)
    with writing(), _lock(folder):
        if find(kind, key):
            if is_whole(folder):
                return folder
            tell(f"The cache entry {folder} was damaged. Making it again.")
        _remove_entry(folder)
        folder.mkdir()
        try:
            make(folder)
            _complete(folder, _size_of(folder))
        except BaseException:
            remove_tree(folder)
            raise
    return folder


def append(kind: str, key: str, content: bytes) -> None:
    """Adds to an entry that consists of one growing file."""
    folder = obtain(kind, key, lambda _: None)
    with writing(), _lock(folder), (folder / _APPENDED).open("ab") as file:
        file.write(content)
        file.flush()
        _complete(folder, file.tell())


def appended(kind: str, key: str) -> Path:
    """The file that `append` has written. It may not exist."""
    return (find(kind, key) or location(kind, key)) / _APPENDED


def write_facts(folder: Path, facts: object) -> None:
    """Keeps what is known of an entry. Untrusted code may have left a link in the file's place."""
    (folder / _FACTS).unlink(missing_ok=True)
    (folder / _FACTS).write_bytes(msgspec.json.encode(facts))


def read_facts(folder: Path, kind: type[_T]) -> _T:
    return msgspec.json.decode((folder / _FACTS).read_bytes(), type=kind)


def discard(kind: str, key: str) -> None:
    with writing(), _lock(location(kind, key)):
        _remove_entry(location(kind, key))


def size() -> int:
    return _size_of(root())


@contextlib.contextmanager
def trimmed_afterwards() -> Iterator[None]:
    """A wrong limit is refused at once, so that nothing can fail when the work is done."""
    room = _limit()
    yield
    with contextlib.suppress(OSError):
        _evict_beyond(room)


@contextlib.contextmanager
def used_by_a_run() -> Iterator[None]:
    """What is used meanwhile is spared until the end, and then falls under the limit."""
    with trimmed_afterwards(), leases.Lease():
        yield


def trim() -> None:
    _evict_beyond(_limit())


def clear() -> int:
    """Returns how many entries are in use, and so stay. Only our own subfolders are touched."""
    return _evict_beyond(-1, log_seconds=0)


def _limit() -> float:
    bound = os.environ.get("LINEHOUND_CACHE_GB", str(DEFAULT_GIGABYTES))
    try:
        return float(bound) * 1e9
    except ValueError:
        raise UsageError(f"LINEHOUND_CACHE_GB must be a number, not {bound!r}.") from None


def _evict_beyond(room: float, log_seconds: float = _LOG_SECONDS) -> int:
    """The entries used longest ago go first, and whatever a killed run has left half-made."""
    entries, unmarked = [], []
    for folder in (folder for kind in _KINDS for folder in (root() / kind).glob("*/")):
        marker = folder / _COMPLETE
        try:
            entries.append((marker.stat().st_mtime, int(marker.read_text()), folder))
        except (FileNotFoundError, ValueError):
            unmarked.append(folder)
    with leases.all_held(root()) as names:
        held = {root() / name for name in names}
        entries.sort(key=lambda entry: (entry[2] in held, entry), reverse=True)
        for _, entry_bytes, folder in entries:
            if (room := room - entry_bytes) < 0 and folder not in held:
                (folder / _COMPLETE).unlink(missing_ok=True)
                unmarked.append(folder)
    for folder in unmarked:
        _remove_unless_being_made(folder)
    for log in root().glob("logs/*/"):
        with contextlib.suppress(FileNotFoundError):
            is_old = log.stat().st_mtime < time.time() - log_seconds
            build = root() / "builds" / log.name
            if is_old and build not in held and not build.exists():
                remove_tree(log)
    return sum(map(Path.exists, held))


def _complete(folder: Path, entry_bytes: int) -> None:
    (folder / "size").write_text(str(entry_bytes))
    (folder / "size").rename(folder / _COMPLETE)


def _remove_entry(folder: Path) -> None:
    (folder / _COMPLETE).unlink(missing_ok=True)
    remove_tree(folder)


def _remove_unless_being_made(folder: Path) -> None:
    # Whoever makes an entry holds its lock until it is complete.
    with contextlib.suppress(Timeout), _lock(folder).acquire(blocking=False):
        if not (folder / _COMPLETE).exists():
            remove_tree(folder)


def _lock(folder: Path) -> FileLock:
    folder.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(folder.with_suffix(".lock"))


def _size_of(folder: Path) -> int:
    return sum(os.lstat(os.path.join(folder, path)).st_size for path in files_in(folder))
