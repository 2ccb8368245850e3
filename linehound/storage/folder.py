"""A run's or campaign's folder, on any file system that pyarrow knows."""

import contextlib
import copy
import io
import os
import re
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
from filelock import FileLock, Timeout
from pyarrow import fs
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_exponential

from linehound.errors import ToolError, UsageError
from linehound.settings import refuse_keys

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
    "review.json",
}
# How long a store may stay away, once it has answered. One that never did is likely misnamed.
PATIENCE_SECONDS = 300.0
_answered: set[tuple[str, str]] = set()
_TRANSIENT = re.compile(
    r"NETWORK_CONNECTION|INTERNAL_FAILURE|UNAVAILABLE|SLOW_DOWN|THROTTLING|TIMEOUT|HTTP status 5"
)
# These file systems have no folders, and show an object only when it is whole.
_OBJECT_STORES = ("s3", "gcs")
_COPIED_BYTES = 1 << 20

Answer = TypeVar("Answer")


class Folder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.is_local = "://" not in str(location)
        self.location = os.path.abspath(location) if self.is_local else str(location).rstrip("/")
        self.filesystem, self.path = fs.LocalFileSystem(), self.location
        if not self.is_local:
            refuse_keys(self.location, "A run's URI")
            try:
                self.filesystem, self.path = fs.FileSystem.from_uri(
                    _with_delayed_open(self.location)
                )
            except (pa.ArrowException, OSError) as error:
                raise UsageError(f"Cannot open {location}: {error}") from None
        self.is_remote = self.filesystem.type_name != "local"
        self._top = self.path

    def __truediv__(self, name: str) -> "Folder":
        inner = copy.copy(self)
        inner.location, inner.path = self.locate(name), f"{self.path}/{name}"
        return inner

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

    def patiently(self, action: Callable[[], Answer]) -> Answer:
        """Tries the action again while a store stalls or restarts."""
        if not self.is_remote:
            return action()
        store = (self.path.partition("/")[0], self.location.partition("?")[2])
        retrying = Retrying(
            retry=retry_if_exception(is_transient),
            stop=stop_after_delay(PATIENCE_SECONDS if store in _answered else 0),
            wait=wait_exponential(0.25, max=5),
            reraise=True,
        )
        answer = _interruptibly(lambda: retrying(action))
        _answered.add(store)
        return answer

    def names(self) -> list[str]:
        selector = fs.FileSelector(self.path, allow_not_found=True)
        try:
            entries = self.patiently(lambda: self.filesystem.get_file_info(selector))
        except OSError as error:
            kind = ToolError if is_transient(error) else UsageError
            raise kind(f"Cannot read the folder {self}: {error}") from None
        return sorted(entry.base_name for entry in entries)

    def read(self, name: str) -> bytes:
        def attempt() -> bytes:
            with self.filesystem.open_input_stream(f"{self.path}/{name}", compression=None) as file:
                return bytes(file.read())

        return self.patiently(attempt)

    def write(self, name: str, content: bytes | Path) -> None:
        def fill(file: pa.NativeFile) -> None:
            with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as source:
                shutil.copyfileobj(source, file, _COPIED_BYTES)

        self.write_with(name, fill)

    def write_with(self, name: str, fill: Callable[[pa.NativeFile], None]) -> None:
        """A reader sees the whole file or none."""
        path = f"{self.path}/{name}"
        parent = path.rpartition("/")[0]
        self.refuse_links(parent)

        def put(target: str) -> None:
            with self.filesystem.open_output_stream(target, compression=None) as file:
                fill(file)

        def put_and_rename() -> None:
            partial = f"{parent}/.{uuid.uuid4().hex}.partial"
            try:
                self.filesystem.create_dir(parent)
                put(partial)
                self.filesystem.move(partial, path)
            except BaseException:
                with contextlib.suppress(OSError):
                    self.filesystem.delete_file(partial)
                raise

        is_object = self.filesystem.type_name in _OBJECT_STORES
        try:
            self.patiently(lambda: put(path) if is_object else put_and_rename())
        except OSError as error:
            raise ToolError(f"Cannot write {self.locate(name)}: {error}") from None

    def refuse_links(self, path: str | None = None) -> None:
        """A stored run may come from anybody, and so may a link in its folder."""
        if self.is_remote:
            return
        real = Path(os.path.realpath(path or self.path))
        if not real.is_relative_to(os.path.realpath(self._top)):
            raise UsageError(
                f"{path or self.path} leads out of the run's folder, to {real}, and nothing is "
                "written there. Remove the link."
            )

    def remove(self) -> None:
        self.refuse_links()
        self.filesystem.delete_dir(self.path)

    def remove_partial_files(self) -> None:
        """A writer that is killed leaves such files."""
        self.refuse_links()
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


def is_transient(error: BaseException) -> bool:
    """Whether a store is away, rather than refusing. pyarrow tells that only in words."""
    return isinstance(error, OSError) and bool(_TRANSIENT.search(str(error)))


def _interruptibly(action: Callable[[], Answer]) -> Answer:
    """pyarrow heeds no Ctrl-C while it waits for a store, which can take minutes."""
    if threading.current_thread() is not threading.main_thread():
        return action()
    thread = ThreadPoolExecutor(1)
    try:
        return thread.submit(action).result()
    finally:
        thread.shutdown(wait=False)


def _with_delayed_open(uri: str) -> str:
    """A small object is then sent in one request, and not in the three of an upload in parts."""
    is_s3 = uri.startswith("s3://")
    return f"{uri}{'&' if '?' in uri else '?'}allow_delayed_open=true" if is_s3 else uri
