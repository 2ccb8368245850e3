"""Shares what `configure` made with the descendants that it cannot tell apart.

It holds no object file, since a Makefile may not know which headers an object depends on.
"""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from linehound import cache
from linehound.folders import copy_tree
from linehound.phrases import Tell
from linehound.runtime.build.build_systems import shapes_configuration
from linehound.runtime.build.lineage import Lineage
from linehound.runtime.source.git import Tree, is_source

# The time of last access that each file is given, so that reading it shows.
_UNREAD = 1
_RECORD = "record"


class _Record(Struct):
    """Paths are bytes, since a file's name need not be text."""

    blobs: dict[bytes, str]
    # The files that `configure` read, linked or changed, and the folders that it listed.
    used: set[bytes]


def configured_entry(
    tree: Tree,
    method: object,
    lineage: Lineage,
    configure: Callable[[Path], None],
    tell: Tell,
) -> Path:
    """Its subfolder "tree" is configured as `tree` would be. `configure` works on such a folder."""
    blobs = _blobs_of(tree)
    shape = [
        (path, entry[:2] if shapes_configuration(path) else None)
        for path, entry in tree.files.items()
        if is_source(path) or shapes_configuration(path)
    ]

    def make(folder: Path) -> None:
        tree.export(folder / "tree", list(tree.files), time.time())
        places = {place for path in blobs for place in _with_folders(path)}
        used = _used_by(lambda: configure(folder), folder / "tree", places)
        (folder / _RECORD).write_bytes(msgspec.msgpack.encode(_Record(blobs, used)))

    key = cache.key_of(method, shape, _RECORD)
    while True:
        entry = cache.obtain(
            "configured", lineage.lent("configured", key) or lineage.own(key), make, tell
        )
        noticed = sorted(_noticed_changes(_record_in(entry), blobs))
        if not noticed:
            return entry
        key = cache.key_of(key, [(path, blobs.get(path)) for path in noticed])


def copy_configured(entry: Path, tree: Tree, sources: Path) -> None:
    """Makes `sources` a configured `tree`."""
    record, blobs = _record_in(entry), _blobs_of(tree)
    copy_tree(entry / "tree", sources)
    for name in record.blobs.keys() - blobs.keys():
        gone = sources / os.fsdecode(name)
        if gone.parent.resolve().is_relative_to(sources):
            gone.unlink(missing_ok=True)
    changed = [os.fsdecode(path) for path, blob in blobs.items() if record.blobs.get(path) != blob]
    tree.export(sources, changed, time.time())


def _blobs_of(tree: Tree) -> dict[bytes, str]:
    return {os.fsencode(path): entry.mode + entry.blob for path, entry in tree.files.items()}


def _record_in(entry: Path) -> _Record:
    return msgspec.msgpack.decode((entry / _RECORD).read_bytes(), type=_Record)


def _used_by(configure: Callable[[], None], root: Path, places: set[bytes]) -> set[bytes]:
    paths = {place: root / os.fsdecode(place) for place in places}
    for path in paths.values():
        os.utime(path, ns=(_UNREAD, path.lstat().st_mtime_ns), follow_symlinks=False)
    before = {place: path.lstat() for place, path in paths.items()}
    configure()
    used, records_reads = set(), False
    for place, path in paths.items():
        try:
            now = path.lstat()
        except OSError:
            used.add(place)
            continue
        was = before[place]
        was_read = now.st_atime_ns != was.st_atime_ns
        records_reads |= was_read and now.st_mtime_ns == was.st_mtime_ns
        if was_read or (now.st_ctime_ns != was.st_ctime_ns and not path.is_dir()):
            used.add(place)
    # Some file was read for sure. If none shows it, this disk keeps no times of access.
    return used if records_reads else places


def _noticed_changes(record: _Record, blobs: dict[bytes, str]) -> Iterator[bytes]:
    had = {place for path in record.blobs for place in _with_folders(path)}
    for path in {path for path, _ in record.blobs.items() ^ blobs.items()}:
        # The folder whose listing shows that the file has come or gone.
        folder = next(place for place in _with_folders(os.path.dirname(path)) if place in had)
        is_in_both = path in record.blobs and path in blobs
        if path in record.used or (not is_in_both and folder in record.used):
            yield path


def _with_folders(path: bytes) -> Iterator[bytes]:
    while path:
        yield path
        path = os.path.dirname(path)
    yield b""
