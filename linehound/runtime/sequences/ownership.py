"""Who owns what after a call.

No declaration says so. Each guess leads to other releases at a sequence's end, and on the sound
side a wrong one leaks or frees twice.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from linehound.runtime.sequences.functions import Calls, Function

# These end with their scope, which is after all that is released by hand.
ON_THE_STACK = ("value", "constructed")


class Ownership(NamedTuple):
    # Whether the caller must release what the function makes.
    gives: bool = False
    # The places of the arguments that it takes over or frees.
    takes: tuple[int, ...] = ()

    @property
    def weight(self) -> int:
        return self.gives + len(self.takes)


Ownerships = Mapping[Function, Ownership]


def guesses(function: Function) -> list[Ownership]:
    """The last is the one that asks the most of the caller."""
    if function.making in (*ON_THE_STACK, "initialised"):
        gives = [True]
    else:
        gives = [False, True] if function.release and not function.makes_const else [False]
    # The first object is the one that is worked on, unless another of its type takes its place.
    places = [
        at
        for at in function.objects
        if (slot := function.slots[at]).is_pointer
        and not slot.is_const
        and (
            at != function.objects[0]
            or slot.type == function.made
            or function.making in ON_THE_STACK
        )
    ]
    takes = [own for n in range(len(places) + 1) for own in itertools.combinations(places, n)]
    return list(itertools.starmap(Ownership, itertools.product(gives, takes)))


def concluded(function: Function, clean: Sequence[Ownership]) -> Ownership | None:
    """One sequence ran `clean` under these guesses. If a call did nothing, they settle nothing."""
    if len(clean) == 1:
        return clean[0]
    # It returns its argument, as it might another block. The second guess is safe for both.
    is_handed_back = list(clean) == [Ownership(), Ownership(True, tuple(function.objects[:1]))]
    return clean[1] if is_handed_back and function.objects else None


def given_away(calls: Calls, ownerships: Ownerships) -> set[object]:
    return {call.arguments[at] for call in calls for at in ownerships[call.function].takes}


def releases(calls: Calls, ownerships: Ownerships) -> list[int]:
    """The places of the calls whose objects the caller releases in the end, in that order."""
    gone = given_away(calls, ownerships)
    owned = (c for c in reversed(calls) if ownerships[c.function].gives and c.label not in gone)
    return [c.label for c in sorted(owned, key=lambda call: call.function.making in ON_THE_STACK)]
