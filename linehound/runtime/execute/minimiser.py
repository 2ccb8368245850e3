"""Shrinks an input while it keeps showing the same thing: by lines, then tokens, then bytes."""

import functools
import re
import time
from collections.abc import Callable

from linehound.runtime.execute.testbench import Testbench
from linehound.verdicts import Trial

_LINES = re.compile(rb"[^\n]*\n|[^\n]+")
_TOKENS = re.compile(rb"[\w\x80-\xff]+|\s+|.", re.DOTALL)
# A UTF-8 character goes whole, so that text stays text.
_CHARACTERS = re.compile(rb"[\xc2-\xf4][\x80-\xbf]{1,3}|.", re.DOTALL)


def minimise(
    bench: Testbench, content: bytes, command: str | None, trial: Trial, seconds: float
) -> tuple[bytes, Trial] | None:
    """A smaller input with its confirmed trial, or None if none was found in time."""

    def shows_the_same(other: Trial) -> bool:
        if (other.outcome, other.signature) != (trial.outcome, trial.signature):
            return False
        if any(run.cut_short != trial.sides[side].cut_short for side, run in other.sides.items()):
            return False
        # With no finding to keep, the lines are what the input is for.
        return bool(trial.finding) or set(other.reached) >= set(trial.reached)

    # A deletion often makes a loop endless, and one such try would use up all the time.
    limit = bench.short_limit(max(run.seconds for run in trial.sides.values()))
    deadline = time.monotonic() + seconds
    smaller = shrink(
        content,
        lambda candidate: shows_the_same(bench.try_once(candidate, command, limit)),
        lambda: time.monotonic() > deadline,
    )
    if smaller == content:
        return None
    confirmed = bench.judge(smaller, command)
    return (smaller, confirmed) if shows_the_same(confirmed) else None


def shrink(
    content: bytes, holds: Callable[[bytes], bool], out_of_time: Callable[[], bool]
) -> bytes:
    holds = functools.lru_cache(maxsize=2048)(holds)
    previous = None
    while content != previous and not out_of_time():
        previous = content
        for pattern in (_LINES, _TOKENS, _CHARACTERS):
            content = _delete_runs(pattern.findall(content), holds, out_of_time)
    return content


def _delete_runs(
    pieces: list[bytes], holds: Callable[[bytes], bool], out_of_time: Callable[[], bool]
) -> bytes:
    """Try to delete ever shorter runs of pieces, from the end, so that offsets stay valid."""
    length = max(1, len(pieces) // 2)
    while length:
        end = len(pieces)
        while end > 0 and not out_of_time():
            start = max(0, end - length)
            candidate = pieces[:start] + pieces[end:]
            # An empty file makes a poor test: many tools and version control hooks drop them.
            if candidate and holds(b"".join(candidate)):
                pieces, end = candidate, start
            else:
                # Short runs are tried at every offset: a bracket and its partner make one.
                end -= length if length > 4 else 1
        length = length // 2 if length > 8 else min(length - 1, 4)
    return b"".join(pieces)
