"""Tells what a long step is doing, while it runs."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator

from linehound.phrases import Doing, Tell, count

_EVERY_SECONDS = 1.0
# Before then the pace says little, and nobody wonders how long it will take.
_SETTLING_SECONDS = 4.0


@contextlib.contextmanager
def phase(
    tell: Tell,
    name: str,
    done: Callable[[], int] = int,
    total: int = 0,
    count_left: Callable[[], int] = int,
) -> Iterator[None]:
    """`done` counts the units so far. With no `total`, a long phase asks `count_left` once."""
    has_ended, started = threading.Event(), time.monotonic()

    def report() -> None:
        detail = progress_of(done(), total, time.monotonic() - started)
        tell(Doing(f"{name}: {detail}" if detail else name))

    def keep_reporting() -> None:
        nonlocal total
        is_counted = bool(total)
        while not has_ended.wait(_EVERY_SECONDS):
            if not is_counted and time.monotonic() - started >= _SETTLING_SECONDS:
                is_counted, so_far, left = True, done(), count_left()
                total = left and so_far + left
            report()

    report()
    (thread := threading.Thread(target=keep_reporting, daemon=True)).start()
    try:
        yield
        report()
    finally:
        has_ended.set()
        thread.join()
        tell(Doing())


def progress_of(units: int, total: int, seconds: float) -> str:
    if not total or units > total:
        return count(units, "unit") if units else ""
    so_far = f"{units:,} of {count(total, 'unit')}"
    if not 0 < units < total or seconds < _SETTLING_SECONDS:
        return so_far
    left = seconds * (total - units) / units
    rounded = f"{math.ceil(left / 5) * 5} s" if left <= 90 else f"{round(left / 60)} min"
    return f"{so_far}, about {rounded} left"
