"""A run's or campaign's folder, on any file system that pyarrow knows."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from filelock import FileLock, Timeout
from pyarrow import fs

from linehound.errors import ToolError, UsageError

LOG, RUNS, CAMPAIGN = "log", "runs", "campaign.json"
_OURS = {
    LOG,
    RUNS,
    CAMPAIGN,
    "inputs",
    "report.html",
    "report.sarif",
    "junit.xml",
    "summary.md",
    "result.json",
}


class Folder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.is_local = "://" not in str(location)
        self.location = os.path.abspath(location) if self.is_local else str(location).rstrip("/")
        self.filesystem, self.path = fs.LocalFileSystem(), self.location
        if not self.is_local:
            try:
                self.filesystem, self.path = fs.FileSystem.from_uri(self.location)
            except (pa.ArrowException, OSError) as error:
                raise UsageError(f"Cannot open {location}: {error}") from None

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.locate(name))

    def __str__(self) -> str:
        return self.location

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def locate(self, name: str) -> str:
        """What the user would call a file of this folder."""
        base, mark, options = (
            (self.location, "", "") if self.is_local else self.location.partition("?")
        )
        return f"{base}/{name}{mark}{options}"

    def names(self) -> list[str]:
        try:
            entries = self.filesystem.get_file_info(
                fs.FileSelector(self.path, allow_not_found=True)
            )
        except OSError as error:
            raise UsageError(f"Cannot read the folder {self}: {error}") from None
        return sorted(entry.base_name for entry in entries)

    def read(self, name: str) -> bytes:
        with self.filesystem.open_input_stream(f"{self.path}/{name}", compression=None) as file:
            return bytes(file.read())

    def write(self, name: str, content: bytes) -> None:
        """A reader sees the whole file or none."""
        parent = f"{self.path}/{name}".rpartition("/")[0]
        partial = f"{parent}/.{uuid.uuid4().hex}.partial"
        try:
            self.filesystem.create_dir(parent)
            with self.filesystem.open_output_stream(partial, compression=None) as file:
                file.write(content)
            self.filesystem.move(partial, f"{self.path}/{name}")
        except OSError as error:
            with contextlib.suppress(OSError):
                self.filesystem.delete_file(partial)
            raise ToolError(f"Cannot write {self.locate(name)}: {error}") from None

    def remove_partial_files(self) -> None:
        """Those that a killed writer left."""
        for name in self.names():
            if name.startswith(".") and name.endswith(".partial"):
                self.filesystem.delete_file(f"{self.path}/{name}")

    @property
    def is_campaign(self) -> bool:
        return CAMPAIGN in self.names()

    def runs(self) -> "list[Folder]":
        """This run, or those runs of this campaign that have begun."""
        folders = (
            [self / RUNS / name for name in (self / RUNS).names()] if self.is_campaign else [self]
        )
        begun = [folder for folder in folders if folder.parts()]
        if not begun and not self.is_campaign:
            raise UsageError(f"{self} is not the folder of a run or campaign.")
        return begun

    def parts(self) -> list[str]:
        """The log's files in order, as paths on `filesystem`."""
        return [
            f"{self.path}/{LOG}/{name}"
            for name in (self / LOG).names()
            if name.endswith(".parquet")
        ]

    @contextlib.contextmanager
    def claimed(self, *, fresh: bool) -> Iterator[None]:
        """Be the only writer. A `fresh` run also refuses a folder that another has written to."""
        with contextlib.ExitStack() as stack:
            if self.is_local:
                try:
                    Path(self.path).mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(Path(self.path, ".lock")).acquire(blocking=False))
                except Timeout:
                    raise UsageError(f"Another linehound is writing to {self}.") from None
                except OSError as error:
                    raise UsageError(f"Cannot write to {self}: {error.strerror}.") from None
            if fresh and (taken := _OURS.intersection(self.names())):
                raise UsageError(
                    f"{self} already holds {min(taken)}, and a run never overwrites another. "
                    "Choose a new --out, or go on with `linehound resume`."
                )
            yield
