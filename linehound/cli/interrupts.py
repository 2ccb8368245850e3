"""The first Ctrl-C unwinds a command, so that it can be resumed. Another ends it at once."""

import asyncio
import contextlib
import os
import signal
import sys
import time
from typing import NoReturn

INTERRUPTED = 130
# `timeout` and some launchers deliver one signal twice.
_SAME_SIGNAL_SECONDS = 0.2
_SHOW_CURSOR = b"\x1b[?25h"


class Interrupts:
    def __init__(self) -> None:
        self.first_at: float | None = None
        # A CI job is cancelled with SIGTERM, which should leave the same as Ctrl-C.
        signal.signal(signal.SIGTERM, self._handle)
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            signal.signal(signal.SIGINT, self._handle)

    def _handle(self, *_: object) -> None:
        if self.first_at is None:
            self.first_at = time.monotonic()
            # Python only prints what a finaliser raises, and would then go on.
            sys.unraisablehook = _leave_if_interrupted
            with contextlib.suppress(RuntimeError):
                # The interrupt then comes between two steps of the search, and not inside one.
                asyncio.get_running_loop().call_soon_threadsafe(_interrupt)
                return
            _interrupt()
        elif time.monotonic() > self.first_at + _SAME_SIGNAL_SECONDS:
            _leave()


def _interrupt() -> NoReturn:
    raise KeyboardInterrupt


def _leave_if_interrupted(lost: "sys.UnraisableHookArgs") -> None:
    if lost.exc_type is KeyboardInterrupt:
        _leave()


def _leave() -> NoReturn:
    """As after a kill, sandboxes and workers end with this process, and the log can be resumed."""
    with contextlib.suppress(OSError):
        os.write(2, _SHOW_CURSOR * os.isatty(2) + b"linehound: Interrupted.\n")
    os._exit(INTERRUPTED)
