"""Remembers each repository's latest run, wherever its folder is."""

import contextlib
import os
from pathlib import Path

from linehound import cache
from linehound.config.project import repository_root
from linehound.errors import UsageError
from linehound.storage.folder import Folder


def note_latest_run(repo: str, folder: Folder) -> None:
    """A run with --out needs no home that can be written."""
    with contextlib.suppress(OSError):
        (note := _note_for(repo)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        note.write_bytes(os.fsencode(folder.location))


def latest_run(repo: str) -> Folder:
    if not (note := _note_for(repo)).is_file():
        raise UsageError(
            f"Found no run of {Path(repo).resolve()}. Make one with `linehound commit`, or name "
            "the folder of one."
        )
    return Folder(os.fsdecode(note.read_bytes()))


def _note_for(repo: str) -> Path:
    root = repository_root(Path(repo).resolve())
    return cache.state_root() / "latest" / cache.key_of(str(root))
