"""Makes tests of one that comes to the change, by having one of its allocations fail."""

import functools
import operator
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from linehound.runtime.execute.testbench import Testbench
from linehound.targets import Line, Side, other_side
from linehound.tests import FAIL_ALLOCATION, MAX_COMMAND_BYTES, Test
from linehound.verdicts import Trial

_LIST = "allocations"
# At each place, this many of the first allocations are made to fail, and so is the last one.
_FIRST = 6


class _Try(NamedTuple):
    test: Test
    trial: Trial
    # Whether both sides make the allocation that it names.
    is_shared: bool


def telling_failures(
    bench: Testbench, test: Test, functions: Sequence[str], seconds: float
) -> list[Test]:
    """The variants of `test` that fail on one side only, or that run a further changed line."""
    plain = bench.try_once(test)
    limit = bench.short_limit(plain.seconds)
    listings = bench.sides.file_written(_failing(test, 0, ",".join(functions)), _LIST)
    counts = [Counter(text.decode(errors="replace").split()) for text in listings]
    tries: list[_Try] = []
    # The time counts from here, since compiling the test may have taken as long.
    deadline = time.monotonic() + seconds
    for nth, place in _turns(counts):
        if time.monotonic() > deadline:
            break
        if len((variant := _failing(test, nth, place)).command_text) < MAX_COMMAND_BYTES:
            is_shared = all(own[place] >= nth for own in counts)
            tries.append(_Try(variant, bench.try_once(variant, limit), is_shared))

    known: set[str | tuple[Side, Line] | None] = {plain.key, *plain.reached}
    found = []
    for each in tries:
        trial = each.trial
        is_one_sided = "failure" in trial.differences
        if is_one_sided and all(_fails_on_the_other_side_too(each, s, tries) for s in trial.sides):
            continue
        if news := {*trial.reached, *[trial.key] * is_one_sided} - known:
            known |= news
            found.append(each.test)
    return found


def _fails_on_the_other_side_too(own: _Try, side: Side, tries: Sequence[_Try]) -> bool:
    """A commit can reorder allocations, or give their places other names."""
    failure = own.trial.sides[side].failure
    return not failure or any(
        other.signature == failure.signature
        or (other.kind == failure.kind and not (own.is_shared or each.is_shared))
        for each in tries
        if (other := each.trial.sides[other_side(side)].failure)
    )


def _turns(counts: Sequence[Counter[str]]) -> list[tuple[int, str]]:
    """Each place has its first turn before any has a second. The closest come first."""
    turns = [
        (min(nth, _FIRST), place.count(","), nth, place)
        for place, count in functools.reduce(operator.or_, counts).items()
        for nth in {*range(1, min(count, _FIRST) + 1), count}
    ]
    return [(nth, place) for _, _, nth, place in sorted(turns)]


def _failing(test: Test, nth: int, place: str) -> Test:
    return replace(test, command=test.command.with_variable(FAIL_ALLOCATION, f"{nth}:{place}"))
