"""Output that nobody reads any more, as after `| head`, changes neither a run nor its status."""

import io
import sys
from typing import Any, TextIO


class _Dropping(io.FileIO):
    def __init__(self, descriptor: int, dropped_after: type[OSError]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._dropped_after, self._is_gone = dropped_after, False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._is_gone else super().write(data)
        except OSError as error:
            self._is_gone = True
            if not isinstance(error, self._dropped_after):
                raise
            return len(data)


def outlast_their_readers() -> None:
    """A result that is lost in another way, as to a full disk, is still a fault."""
    sys.stdout = sys.stdout and _reopened(sys.stdout, BrokenPipeError)
    sys.stderr = sys.stderr and _reopened(sys.stderr, OSError)


def _reopened(stream: TextIO, dropped_after: type[OSError]) -> TextIO:
    buffer = io.BufferedWriter(_Dropping(stream.fileno(), dropped_after))
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
