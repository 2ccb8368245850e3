"""Finds the samples that run the changed lines, where there are more than a search could judge."""

import contextlib
import time
from collections.abc import Sequence

from linehound.errors import ToolError
from linehound.runtime.discover.seeds import Seed
from linehound.runtime.execute.side import OneSide
from linehound.targets import Line
from linehound.tests import INPUT, Test
from linehound.verdicts import Execution

# So few samples are soon judged anyway.
_FEW = 12
# Each of so many readers gets a few samples, and the one that comes closest gets all.
_MAX_READERS, _FOR_EACH_READER = 6, 5
_RUN_SECONDS = 0.25


def telling_samples(
    side: OneSide, readers: Sequence[Test], samples: Sequence[Seed], seconds: float
) -> list[Seed]:
    """Those that are the first to run some line of a changed function, the closest first."""
    if len(samples) <= _FEW or not readers:
        return list(samples[:_FEW])

    def run(reader: Test, sample: Seed) -> Execution:
        with contextlib.suppress(ToolError):
            test = reader.with_files({INPUT: sample.content})
            return side.run(test, timeout=_RUN_SECONDS).execution
        return Execution("not-compiled", 1)

    # The first samples are often of one kind, which may not be what any reader takes.
    spread = samples[:: len(samples) // _FOR_EACH_READER]
    closest = max(
        readers[:_MAX_READERS],
        key=lambda reader: max(_closeness(run(reader, s)) for s in spread),
    )
    end, known, found = time.monotonic() + seconds, set[Line](), {}
    for sample in samples:
        execution = run(closest, sample)
        if news := {*execution.reached, *execution.nearby} - known:
            known |= news
            found[sample] = _closeness(execution)
        if time.monotonic() > end:
            break
    return sorted(found, key=found.__getitem__, reverse=True)[:_FEW]


def _closeness(execution: Execution) -> tuple[int, int, float]:
    return len(execution.reached), len(execution.nearby), execution.approach
