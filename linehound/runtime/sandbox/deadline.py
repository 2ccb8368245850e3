"""The moment by which a job is to end. No run in the sandbox starts after it, or outlasts it."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from threading import Event
from typing import Any, TypeVar

_T = TypeVar("_T")
_K = TypeVar("_K")
_V = TypeVar("_V")
_AT = ContextVar[tuple[float, Event | None]]("deadline", default=(math.inf, None))


class OutOfTime(Exception):
    """The deadline has ended the job. This says nothing of the tested program, and is no fault."""


@contextlib.contextmanager
def after(seconds: float, called_off: Event | None = None) -> Iterator[None]:
    """Once another thread has set `called_off`, no further run starts."""
    token = _AT.set((time.monotonic() + seconds, called_off))
    try:
        yield
    finally:
        _AT.reset(token)


def within(seconds: float) -> contextlib.AbstractContextManager[None]:
    """For a part of a job, which the job's own deadline may end sooner."""
    return after(shortened(seconds), _AT.get()[1])


def lifted() -> contextlib.AbstractContextManager[None]:
    return after(math.inf)


def shortened(seconds: float) -> float:
    """So many seconds, or what is left if that is less."""
    at, called_off = _AT.get()
    return min(seconds, 0.0 if called_off and called_off.is_set() else at - time.monotonic())


def has_passed() -> bool:
    return shortened(math.inf) <= 0


def check() -> None:
    if has_passed():
        raise OutOfTime


class _Threads(ThreadPoolExecutor):
    def submit(self, work: Callable[..., _T], /, *given: Any, **named: Any) -> "Future[_T]":
        return super().submit(copy_context().run, work, *given, **named)


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0))


def threads(most: int | None = None) -> ThreadPoolExecutor:
    """Work in these has the deadline of the thread that hands it in."""
    return _Threads(most)


def side_by_side(work: Callable[[_V], _T], given: Mapping[_K, _V]) -> dict[_K, _T]:
    """Does the work on all values at once, and keeps their keys."""
    with threads() as pool:
        return dict(zip(given, pool.map(work, given.values()), strict=True))
