"""How far the variations of each test have come."""

from collections import Counter
from dataclasses import dataclass, field

from linehound.events import Varied


@dataclass
class Variations:
    # By a test's id: how many tasks have varied it, and the number of its next variation.
    turns: Counter[str] = field(default_factory=Counter)
    positions: Counter[str] = field(default_factory=Counter)
    exhausted: set[str] = field(default_factory=set)
    # The tests that have come of them.
    made: list[str] = field(default_factory=list)

    def dispatched(self, input_id: str) -> None:
        """A task that ends with no word of what is left is not tried again."""
        self.turns[input_id] += 1
        self.exhausted.add(input_id)

    def went_on(self, event: Varied) -> None:
        if event.next is not None:
            self.positions[event.input] = event.next
            self.exhausted.discard(event.input)
