"""Turns any list of calls into one that keeps to the order of calls, and to who owns what."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

from linehound.runtime.sequences.functions import Call, Calls, Function, Slot, Value
from linehound.runtime.sequences.ownership import Ownerships
from linehound.runtime.sequences.vocabulary import ends, opens

MAX_CALLS = 80
_MAX_DEPTH = 3
_NUMBERS = (-1, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 255, 256, 2**31 - 1, -(2**31), 2**63 - 1)
_REALS = (0.0, 1.0, -1.0, 0.5, 2.0**31, 1e300)
_TEXTS = (b"a", b"a", b"b", b"b", b"c", b"A", b"1", b"", b"k" * 70)


def value_for(slot: Slot, rng: random.Random) -> Value:
    if slot.is_closed or (slot.values and rng.random() < 0.5):
        return rng.choice(slot.values or [0])
    if slot.role == "text":
        return rng.choice(_TEXTS)
    if slot.role == "real":
        return rng.choice(_REALS)
    number = rng.choice((0, 0, 1, 1, 2, 3) if rng.random() < 0.8 else _NUMBERS)
    return number if slot.is_signed else abs(number)


@dataclass
class _Object:
    maker: Function
    is_owned: bool
    # The objects from which it came, and those from which they came.
    sources: frozenset[int]
    is_open: bool = False


class Mender:
    """Each sequence needs a new one. With no `rng`, a call that lacks an object is dropped."""

    def __init__(self, ownerships: Ownerships, rng: random.Random | None) -> None:
        self._ownerships, self._rng = ownerships, rng
        self._calls: list[Call] = []
        # The objects that may still be used, by the index of the call that has made each.
        self._objects: dict[int, _Object] = {}
        self._places: dict[Value | None, int] = {}

    def mended(self, calls: Iterable[Call]) -> Calls:
        for call in calls:
            if len(self._calls) < MAX_CALLS and call.function in self._ownerships:
                arguments = [
                    self._places.get(value) if slot.role == "object" else value
                    for slot, value in zip(call.function.slots, call.arguments, strict=True)
                ]
                if self._add(call.function, arguments, 0):
                    self._places[call.label] = len(self._calls) - 1
        return tuple(self._calls)

    def _add(self, function: Function, arguments: list[Value | None], depth: int) -> bool:
        chosen: list[int] = []
        for at in function.objects:
            label = arguments[at]
            if not (isinstance(label, int) and self._fits(function, at, label, chosen)):
                label = self._supply(function, at, chosen, depth)
            if label is None:
                return False
            chosen.append(label)
            arguments[at] = label
        if not self._is_in_order(function, chosen, depth):
            return False
        for at, slot in enumerate(function.slots):
            if slot.role in ("length", "end"):
                counted = arguments[at - 1]
                arguments[at] = len(counted) if isinstance(counted, bytes) else 0
            elif slot.role in ("output", "made"):
                arguments[at] = 0
            elif arguments[at] is None and self._rng:
                arguments[at] = self._value(slot, self._rng)
        self._apply(Call(function, tuple(arguments), len(self._calls)))
        return True

    def _value(self, slot: Slot, rng: random.Random) -> Value:
        """A text is often one that an earlier call has had, such as a key."""
        if slot.role == "text" and rng.random() < 0.5:
            earlier = (value for call in self._calls for value in call.arguments)
            if texts := [value for value in earlier if isinstance(value, bytes)]:
                return rng.choice(texts)
        return value_for(slot, rng)

    def _fits(self, function: Function, at: int, label: int, chosen: list[int]) -> bool:
        own = self._objects.get(label)
        if not own or label in chosen or not function.slots[at].accepts(own.maker):
            return False
        can_be_given = own.is_owned and own.maker.making != "initialised"
        if at in self._ownerships[function].takes and not can_be_given:
            return False
        # An object that is handed a part of itself would hold itself.
        pairs = ((a, b) for other in chosen for a, b in ((label, other), (other, label)))
        parts = ((self._objects.get(part), whole) for part, whole in pairs)
        return all(part and (part.is_owned or whole not in part.sources) for part, whole in parts)

    def _supply(self, function: Function, at: int, chosen: list[int], depth: int) -> int | None:
        if not (rng := self._rng):
            return None
        fitting = [label for label in self._objects if self._fits(function, at, label, chosen)]
        # Most objects that a call takes over are new ones, lest it take the one that is worked on.
        if fitting and rng.random() < (0.3 if at in self._ownerships[function].takes else 0.9):
            return rng.choice(fitting)
        makers = list(filter(function.slots[at].accepts, self._ownerships))
        makers = [maker for maker in makers if not maker.objects] or makers
        if not makers or depth >= _MAX_DEPTH:
            return None
        maker = rng.choice(makers)
        is_made = self._add(maker, [None] * len(maker.slots), depth + 1)
        label = len(self._calls) - 1
        return label if is_made and self._fits(function, at, label, chosen) else None

    def _is_in_order(self, function: Function, chosen: list[int], depth: int) -> bool:
        """It opens the first object if that is due. Making one object may have spoilt another."""
        first = self._objects.get(chosen[0]) if chosen else None
        if first and function.openers and not first.is_open:
            known = [each for each in function.openers if each in self._ownerships]
            if self._rng and known and depth < _MAX_DEPTH:
                opener = self._rng.choice(known)
                given = [
                    chosen[0] if at == opener.objects[0] else None
                    for at in range(len(opener.slots))
                ]
                self._add(opener, [*given], depth + 1)
            if not first.is_open:
                return False
        elif first and first.is_open and opens(function):
            return False
        return all(label in self._objects for label in chosen)

    def _apply(self, call: Call) -> None:
        function, objects, given = call.function, self._objects, call.objects
        ownership = self._ownerships[function]
        self._calls.append(call)
        sources = frozenset(given).union(*(objects[label].sources for label in given))
        if function.changes:
            # Whatever else came from these objects may point into what the call has changed.
            for label in [n for n, own in objects.items() if own.sources & sources]:
                if label not in sources:
                    del objects[label]
            first = objects[given[0]]
            if ends(function) and not first.is_open:
                del objects[given[0]]
            first.is_open = (first.is_open or opens(function)) and not ends(function)
        for at, label in zip(function.objects, given, strict=True):
            if at in ownership.takes:
                objects.pop(label, None)
        if function.making not in ("", "text"):
            objects[call.label] = _Object(function, ownership.gives, sources)
