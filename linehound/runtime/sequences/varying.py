"""Makes new sequences from old ones, and smaller ones from a find."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator, Sequence

from linehound.runtime.sequences.functions import MAX_TEXT, NULL, Call, Calls, Function, Value
from linehound.runtime.sequences.mending import MAX_CALLS, Mender, value_for
from linehound.runtime.sequences.ownership import Ownerships

_VARIED = ("number", "real", "token", "text", "buffer")
# Containers grow at such sizes.
_REPEATS = (1, 1, 1, 1, 2, 2, 3, 4, 8, 17, 33)
_LEADING_WEIGHT, _CHANGING_WEIGHT = 3, 3


def open_call(function: Function, label: int, subject: int | None = None) -> Call:
    """All its arguments but the first object are yet to be chosen."""
    first = function.objects[:1]
    arguments = (subject if [at] == first else None for at in range(len(function.slots)))
    return Call(function, tuple(arguments), label)


class Varier:
    def __init__(self, ownerships: Ownerships, rng: random.Random) -> None:
        self._ownerships, self._rng = ownerships, rng
        # No call of a sequence that is varied has one of these labels.
        self._labels = itertools.count(1 << 20)
        self._weights: dict[Function, float] = {}
        self._neighbours: dict[Function, tuple[list[Function], list[float]]] = {}

    def weigh(self, uses: Counter[Function], misuses: Counter[Function]) -> None:
        """A function in which the sound side often fails is chosen less often."""
        self._neighbours.clear()
        self._weights = {
            each: (_LEADING_WEIGHT if each.leads_to_change else 1)
            * (_CHANGING_WEIGHT if each.changes else 1)
            * (uses[each] + 5)
            / (uses[each] + 5 + 3 * misuses[each])
            for each in self._ownerships
        }

    def varied(self, pool: Sequence[Calls]) -> Calls:
        rng = self._rng
        calls = list(rng.choice(pool)) if pool and rng.random() < 0.8 else self._fresh()
        edits = [self._insert] * 4 + [self._repeat, self._drop, self._swap, self._change] * 2
        edits += [self._split, self._divert]
        for _ in range(rng.choice((1, 2, 2, 3, 5))):
            if calls and pool and rng.random() < 0.1:
                self._splice(calls, rng.choice(pool))
            elif calls:
                rng.choice(edits)(calls, rng.randrange(len(calls)))
        # A last call shows what the others have done.
        if calls:
            self._insert(calls, len(calls) - 1)
        return Mender(self._ownerships, rng).mended(calls)

    def rearranged(self, calls: Calls) -> Calls:
        """The same functions, in another order or number, or with other values."""
        edited, rng = list(calls), self._rng
        for edit in rng.choices((self._repeat, self._drop, self._swap, self._change), k=2):
            if edited:
                edit(edited, rng.randrange(len(edited)))
        return Mender(self._ownerships, rng).mended(edited)

    def _fresh(self) -> list[Call]:
        leading = [each for each in self._weights if each.leads_to_change] or [*self._weights]
        first = open_call(self._rng.choice(leading), 0)
        calls = list(Mender(self._ownerships, self._rng).mended([first]))
        for _ in range(self._rng.randrange(6) * bool(calls)):
            self._insert(calls, len(calls) - 1)
        return calls

    def _insert(self, calls: list[Call], at: int) -> None:
        """Adds, after the call `at`, a call of another function on the same object."""
        function, label = calls[at].function, calls[at].label
        if calls[at].objects and (function.making in ("", "text") or self._rng.random() < 0.7):
            label = calls[at].objects[0]
            function = next((call.function for call in calls if call.label == label), function)
        if function not in self._neighbours:
            own = [
                each
                for each in self._weights
                if each.objects and each.slots[each.objects[0]].accepts(function)
            ] or [*self._weights]
            self._neighbours[function] = (
                own,
                [*itertools.accumulate(map(self._weights.__getitem__, own))],
            )
        own, weights = self._neighbours[function]
        (chosen,) = self._rng.choices(own, cum_weights=weights)
        calls.insert(at + 1, open_call(chosen, next(self._labels), label))

    def _repeat(self, calls: list[Call], at: int) -> None:
        """The copies follow at once or later, with the same values or new ones."""
        call, rng = calls[at], self._rng
        if rng.random() < 0.3:
            call = open_call(call.function, call.label, next(iter(call.objects), None))
        place = at + 1 if rng.random() < 0.5 else rng.randint(at + 1, len(calls))
        calls[place:place] = [call._replace(label=next(self._labels))] * rng.choice(_REPEATS)

    def _drop(self, calls: list[Call], at: int) -> None:
        del calls[at : at + self._rng.choice((1, 1, 2, 4, MAX_CALLS))]

    def _swap(self, calls: list[Call], at: int) -> None:
        other = self._rng.randrange(len(calls))
        calls[at], calls[other] = calls[other], calls[at]

    def _change(self, calls: list[Call], at: int) -> None:
        call, rng = calls[at], self._rng
        if places := [n for n, slot in enumerate(call.function.slots) if slot.role in _VARIED]:
            slot = call.function.slots[place := rng.choice(places)]
            old, new = call.arguments[place], value_for(slot, rng)
            if slot.role == "text" and isinstance(old, bytes) and old and rng.random() < 0.5:
                cuts = (0, len(old), *(rng.randrange(len(old) + 1) for _ in range(2)))
                start, end = sorted(rng.sample(cuts, 2))
                new = old[:start] + old[start:end] * rng.choice((0, 2)) + old[end:]
                new = new[:MAX_TEXT]
            calls[at] = call.with_argument(place, new)

    def _split(self, calls: list[Call], at: int) -> None:
        """An object gets a text in two calls, as a parser gets the pieces of a stream."""
        call, function = calls[at], calls[at].function
        for place, (slot, text) in enumerate(zip(function.slots, call.arguments, strict=True)):
            if slot.role == "text" and isinstance(text, bytes) and text[1:] and function.changes:
                cut = self._rng.randrange(1, len(text))
                first = open_call(function, next(self._labels), next(iter(call.objects), None))
                calls[at] = call.with_argument(place, text[cut:])
                calls.insert(at, first.with_argument(place, text[:cut]))
                return

    def _divert(self, calls: list[Call], at: int) -> None:
        """From here on, the calls on an object go to one that comes of it, such as a copy."""
        function, given = calls[at].function, calls[at].objects[:1]
        type_ = function.slots[function.objects[0]].type if function.objects else ""
        makers = [
            each
            for each in self._weights
            if each.objects and each.made == each.slots[each.objects[0]].type == type_
        ]
        if given and makers:
            made = open_call(self._rng.choice(makers), next(self._labels), given[0])
            for place, call in enumerate(calls[at:], at):
                if call.objects[:1] == given:
                    calls[place] = call.with_argument(call.function.objects[0], made.label)
            calls.insert(at, made)

    def _splice(self, calls: list[Call], other: Calls) -> None:
        """The end of the `other` sequence replaces that of `calls`, and works on its objects."""
        labels = {call.label: next(self._labels) for call in other}
        del calls[self._rng.randint(1, len(calls)) :]
        for call in other[self._rng.randrange(len(other)) :]:
            for at in call.function.objects:
                label = call.arguments[at]
                call = call.with_argument(at, labels[label] if isinstance(label, int) else None)
            calls.append(call._replace(label=labels[call.label]))


def simpler(calls: Calls, ownerships: Ownerships) -> Iterator[Calls]:
    """Sequences with fewer calls, the fewest first, and then those with plainer values."""
    length = len(calls) // 2
    while length:
        for start in range(0, len(calls), length if length > 2 else 1):
            if rest := Mender(ownerships, None).mended(calls[:start] + calls[start + length :]):
                yield rest
        length //= 2
    for call in calls:
        for at, (slot, value) in enumerate(zip(call.function.slots, call.arguments, strict=True)):
            for plainer in _plainer(value) if slot.role in _VARIED and not slot.is_closed else ():
                edited = (
                    call.with_argument(at, plainer) if each is call else each for each in calls
                )
                yield Mender(ownerships, None).mended(edited)


def _plainer(value: Value | None) -> list[Value]:
    if isinstance(value, bytes):
        return [b"a", value[: len(value) // 2], value[len(value) // 2 :]] if value[1:] else []
    return [0, 1, 2] if value not in (0, 1, 2, NULL) else []
