"""A log's parts on their way to another machine. They wait in the cache, so no search waits."""

import contextlib
import threading
from pathlib import Path

from filelock import FileLock

from linehound import cache
from linehound.errors import LinehoundError, ToolError
from linehound.folders import remove_tree
from linehound.storage.folder import LOG, Folder


class Outbox:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._sender: threading.Thread | None = None
        # Where the log is to be written.
        self.local = folder
        if folder.is_remote:
            self.local = Folder(cache.location("outbox", cache.key_of(folder.location)))

    def send_soon(self) -> None:
        """What fails is tried again at the next call, and at last by `deliver`."""
        if self._folder.is_remote and not (self._sender and self._sender.is_alive()):
            self._sender = threading.Thread(target=self._send_quietly, daemon=True)
            self._sender.start()

    def deliver(self) -> None:
        """Call it when nothing writes to the log."""
        if not self._folder.is_remote or not self.local.names():
            return
        with self._lock():
            try:
                if not self._is_outdated():
                    self._send()
            except LinehoundError as error:
                raise ToolError(
                    f"{error}\nThe rest of the log waits in {self.local}. `linehound resume` on "
                    "this machine sends it."
                ) from None
            remove_tree(Path(self.local.path))

    def _send_quietly(self) -> None:
        with contextlib.suppress(LinehoundError, OSError), self._lock():
            self._send()

    def _send(self) -> None:
        """The parts go in order, so that the store always has a whole prefix of the log."""
        for part in map(Path, self.local.parts()):
            self._folder.write(f"{LOG}/{part.name}", part)
            part.unlink()

    def _is_outdated(self) -> bool:
        """Whether the run has been removed since, or has gone on from another machine."""
        waiting, sent = (
            [int(Path(part).stem) for part in folder.parts()]
            for folder in (self.local, self._folder)
        )
        return bool(waiting) and (waiting[0] < sent[-1] if sent else waiting[0] > 0)

    def _lock(self) -> FileLock:
        return FileLock(f"{self.local.path}.lock")


def delivered(folder: Folder) -> Folder:
    """The folder, once it has all that this machine wrote to its log."""
    Outbox(folder).deliver()
    return folder
