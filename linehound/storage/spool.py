"""Keeps inputs on disk and not in memory."""

import contextlib
import os
import tempfile
from functools import cached_property
from typing import IO

from linehound import cache


class Spool:
    """The spool's file has no name, so no crash leaves it behind."""

    def __init__(self) -> None:
        self._places: dict[str, tuple[int, int]] = {}
        self._size = 0
        self._stack = contextlib.ExitStack()

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def __getitem__(self, key: str) -> bytes:
        offset, size = self._places[key]
        return os.pread(self._file.fileno(), size, offset)

    def __setitem__(self, key: str, content: bytes) -> None:
        written = 0
        with cache.writing():
            while written < len(content):
                written += os.pwrite(self._file.fileno(), content[written:], self._size + written)
        self._places[key] = (self._size, written)
        self._size += written

    def close(self) -> None:
        self._stack.close()

    @cached_property
    def _file(self) -> IO[bytes]:
        # The file lies in the cache, since /tmp is often memory too.
        with cache.writing():
            cache.root().mkdir(parents=True, exist_ok=True)
            return self._stack.enter_context(tempfile.TemporaryFile(dir=cache.root()))
