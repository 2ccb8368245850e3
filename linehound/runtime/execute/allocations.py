"""Makes tests of one that comes to the change, by having one of its allocations fail."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from linehound.runtime.execute.testbench import Testbench
from linehound.targets import Line, Side
from linehound.tests import FAIL_ALLOCATION, MAX_COMMAND_BYTES, Test
from linehound.verdicts import Trial

_LIST = "allocations"
# Of the allocations at one place: the first few, and the last.
_FIRST = 6


def telling_failures(
    bench: Testbench, test: Test, functions: Sequence[str], seconds: float
) -> list[Test]:
    """Those that fail on one side only, or run a changed line that the others do not."""
    deadline = time.monotonic() + seconds
    plain = bench.try_once(test)
    limit = bench.short_limit(max(run.seconds for run in plain.sides.values()))
    trials: list[tuple[Test, Trial]] = []
    for each in _variants(bench, test, functions):
        if time.monotonic() > deadline:
            break
        trials.append((each, bench.try_once(each, limit)))

    # A commit can change the order of allocations, so the other side may fail at another one.
    failures = {
        side: {trial.sides[side].failure_signature for _, trial in trials} for side in plain.sides
    }
    known: set[str | tuple[Side, Line] | None] = {plain.key, *plain.reached}
    found = []
    for each, trial in trials:
        own = {run.failure_signature for run in trial.sides.values()} - {None}
        is_one_sided = "failure" in trial.differences
        if is_one_sided and own <= set.intersection(*failures.values()):
            continue
        if news := {*trial.reached, *[trial.key] * is_one_sided} - known:
            known |= news
            found.append(each)
    return found


def _variants(bench: Testbench, test: Test, functions: Sequence[str]) -> Iterator[Test]:
    """Each place has its first turn before any has a second. The closest come first."""
    counts: Counter[str] = Counter()
    for listed in bench.file_written(_failing(test, 0, ",".join(functions)), _LIST):
        counts |= Counter(listed.decode(errors="replace").split())
    turns = [
        (min(nth, _FIRST), place.count(","), nth, place)
        for place, count in counts.items()
        for nth in {*range(1, min(count, _FIRST) + 1), count}
    ]
    for _, _, nth, place in sorted(turns):
        if len(str((each := _failing(test, nth, place)).command)) < MAX_COMMAND_BYTES:
            yield each


def _failing(test: Test, nth: int, place: str) -> Test:
    variables = (*test.command.variables, (FAIL_ALLOCATION, f"{nth}:{place}"))
    return replace(test, command=replace(test.command, variables=variables))
