"""Conditions that nobody states, but that a sequence may break though the sound side bears it."""

import re
from collections import Counter
from collections.abc import Iterable

from linehound.roles import words_in
from linehound.runtime.library import public_macros
from linehound.runtime.sequences.comparing import Comparer, Tried
from linehound.runtime.sequences.functions import Calls
from linehound.runtime.sequences.ownership import ON_THE_STACK, Ownerships, guesses
from linehound.runtime.sequences.varying import Varier
from linehound.runtime.sequences.vocabulary import OPENS
from linehound.targets import Subject

_USUAL, _REARRANGEMENTS = 256, 300
# No object of a sequence is as large, so a function that does not check an index fails with it.
_FAR_OUT = 100_000
_ADDS = {"push", "add", "insert", "append", "prepend", "enqueue", "put", "write", "emplace"}
_REMOVES = {"pop", "dequeue", "shift", "remove", "delete", "erase", "detach", "take"}
_NEEDS_ONE = {"pop", "dequeue", "shift", "top", "front", "back", "peek", "first", "last"}
# This is sought in the lines that a commit adds or removes.
_CHECK = re.compile(r"^[-+].*(assert|abort|check|fatal|panic|exit|trap|verify)", re.I | re.M)


def evident_doubt(calls: Calls, ownerships: Ownerships) -> str:
    """A clause that says which unstated condition the calls may break, if any."""
    held: Counter[tuple[int, ...]] = Counter()
    for call in calls:
        function, subject = call.function, tuple(call.objects[:1])
        for slot, value in zip(function.slots, call.arguments, strict=True):
            if slot.role in ("number", "real") and isinstance(value, int | float):
                shown = [each for each in slot.values if isinstance(each, int | float)]
                if not min([0, *shown]) <= value <= max([_USUAL, *shown]):
                    return f"the test passes {value} to {function.name}, as no caller of yours does"
        for at, label in zip(function.objects[1:], call.objects[1:], strict=True):
            slot, maker = function.slots[at], calls[label].function
            # An object of a class that the caller has made itself is there to take a result.
            is_lent = slot.is_pointer and not slot.is_const and maker.making not in ON_THE_STACK
            if is_lent and at not in ownerships[function].takes:
                return f"the objects that the test passes to {function.name} may have to be related"
        words = set(function.words)
        if words & _ADDS:
            held[subject] += 1
        # What a comment says of an empty object is weighed with the stated conditions.
        elif words & _NEEDS_ONE and held[subject] <= 0 and "empty" not in function.comment.lower():
            return f"the test calls {function.name} on an object that may be empty"
        elif words & {"clear", "reset"}:
            held[subject] = 0
        elif words & _REMOVES:
            held[subject] = max(0, held[subject] - 1)
    return ""


class Doubts:
    """Finds the doubts that take further runs, or a look at the commit."""

    def __init__(
        self, comparer: Comparer, varier: Varier, subject: Subject, added: Iterable[str]
    ) -> None:
        """`added` are the names of the public functions that the commit adds."""
        self._comparer, self._ownerships = comparer, comparer.ownerships
        self._varier = varier
        self._new_openers = sorted(
            name for name in added if OPENS.intersection(words_in(name)[-1:])
        )
        is_aside = subject.sides["after"].roles.is_aside
        own = [c.patch for c in subject.changes if not is_aside(c.new_path or "")]
        self._changes_a_check = any(map(_CHECK.search, own))

    def about(self, tried: Tried) -> str:
        """A clause that says why the find is in doubt, if it is."""
        calls, ending = tried.calls, tried.suspect.ending
        if doubt := evident_doubt(calls, self._ownerships) or self._unchecked(calls):
            return doubt
        if self._is_borne_by_luck(calls):
            return "the same calls, in another order or number, fail on the other side too"
        if not tried.suspect.has_died or tried.differing_call is not None:
            return ""
        if macros := [c.function.name for c in calls if "macro" in c.function.signature.traits]:
            return public_macros.DOUBT.format(macros[0])
        if self._new_openers:
            return f"the commit adds {self._new_openers[0]}, which may have to be called first"
        if ending == "aborted" and self._changes_a_check:
            return "the commit changes a check, which may ask something of callers"
        return self._other_owner(calls)

    def _unchecked(self, calls: Calls) -> str:
        probes: list[Calls] = []
        for call in calls:
            for at, slot in enumerate(call.function.slots):
                if slot.role == "number" and not slot.is_closed and call.objects:
                    probes.append((*calls[: call.label], call.with_argument(at, _FAR_OUT)))
        outcomes = self._comparer.sound.run([(probe, self._ownerships) for probe in probes])
        for probe, outcome in zip(probes, outcomes, strict=False):
            if outcome.ending == "failed":
                name = probe[-1].function.name
                return f"{name} does not check a number, which the test may have out of range"
        return ""

    def _is_borne_by_luck(self, calls: Calls) -> bool:
        """Functions that crash when they are merely rearranged trust their caller in some way."""
        others = {self._varier.rearranged(calls): None for _ in range(_REARRANGEMENTS)}
        fair = (each for each in others if each and not evident_doubt(each, self._ownerships))
        outcomes = self._comparer.sound.run([(each, self._ownerships) for each in fair])
        return any(outcome.ending == "failed" for outcome in outcomes)

    def _other_owner(self, calls: Calls) -> str:
        """The mend of a leak looks like a double free to a caller who has made up for that leak."""
        functions = dict.fromkeys(call.function for call in calls)
        others = [(each, guess) for each in functions for guess in guesses(each)]
        batch = [(calls, {**self._ownerships, each: guess}) for each, guess in others]
        for (each, _), outcome in zip(others, self._comparer.suspect.run(batch), strict=False):
            if outcome.ending == "clean":
                return f"the commit may mean to change who owns what after {each.name}"
        return ""
