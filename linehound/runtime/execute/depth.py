"""How deep a comparison looks. Leaks, undefined behaviour and values each cost further runs."""

from collections import Counter
from typing import Literal

from linehound.verdicts import Execution

# "sample" looks for leaks and inner values only in some of the tests that go the same way.
# "outputs" looks for nothing that a run does not show, and "again" not even for where that begins.
Depth = Literal["all", "sample", "outputs", "again"]

# The first few are looked into, and after that one in this many.
_SAMPLED = 4


class Sampling:
    def __init__(self) -> None:
        self._harmless: Counter[int] = Counter()

    def is_due(self, *runs: Execution) -> bool:
        earlier = self._harmless[way := _way_of(runs)]
        self._harmless[way] += 1
        return earlier <= _SAMPLED or not earlier % _SAMPLED

    def start_again(self, *runs: Execution) -> None:
        """Something was found on this way."""
        del self._harmless[_way_of(runs)]


def _way_of(runs: tuple[Execution, ...]) -> int:
    return hash(tuple((run.reached, run.nearby, run.approach, run.status) for run in runs))
