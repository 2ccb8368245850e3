"""Learns who owns what, by trying each guess on the sound side."""

import random
from collections.abc import Sequence

from linehound.runtime.sequences.functions import Call, Calls, Function
from linehound.runtime.sequences.interpreter import Interpreter
from linehound.runtime.sequences.mending import MAX_CALLS, Mender
from linehound.runtime.sequences.ownership import Ownership, concluded, guesses
from linehound.runtime.sequences.varying import open_call

_TRIES, _CANDIDATES = 2, 30


class Lessons:
    def __init__(
        self, functions: Sequence[Function], cases: Sequence[Calls], rng: random.Random
    ) -> None:
        # A function is used in no sequence until it is here.
        self.ownerships: dict[Function, Ownership] = {}
        self.count = 0
        self._rng = rng
        self._shown: dict[Function, list[Calls]] = {function: [] for function in functions}
        for case in cases:
            for at, call in enumerate(case):
                self._shown.get(call.function, []).append(case[: at + 1])

    def take_one(self, sound: Interpreter, pool: Sequence[Calls]) -> list[Calls]:
        """Tries the guesses for each function in doubt. Returns the sequences that settled one."""
        self.count += 1
        open_ones = filter(self._is_open, self._shown)
        asked = [
            calls
            for each in open_ones
            for _ in range(_TRIES)
            if (calls := self._ending_in(each, pool))
        ]
        batch = [
            (calls, self.ownerships | {calls[-1].function: guess})
            for calls in asked
            for guess in guesses(calls[-1].function)
        ]
        outcomes, learnt = iter(sound.run(batch)), []
        for calls in asked:
            possible = guesses(function := calls[-1].function)
            tried = list(zip(possible, outcomes, strict=False))
            found = concluded(function, [guess for guess, own in tried if own.ending == "clean"])
            known = self.ownerships.get(function)
            if found and len(tried) == len(possible) and (not known or found.weight > known.weight):
                self.ownerships[function] = found
                learnt.append(calls)
        return learnt

    def _is_open(self, function: Function) -> bool:
        """A call that was refused has taken nothing over, so that answer is asked for again."""
        known = self.ownerships.get(function)
        return not known or (
            not known.takes and len(function.objects) > 1 and bool(guesses(function)[-1].takes)
        )

    def _ending_in(self, function: Function, pool: Sequence[Calls]) -> Calls:
        """One of the project's cases, or a sequence that has filled an object for the function."""
        rng, label = self._rng, 2 * MAX_CALLS
        start, last = list[Call](), open_call(function, label)
        if self._shown[function] and rng.random() < 0.5:
            *start, last = rng.choice(self._shown[function])
        elif function.objects:
            accepts = function.slots[function.objects[0]].accepts
            filled = [
                (calls[: call.label + 1], call.objects[0])
                for calls in rng.sample(pool, min(_CANDIDATES, len(pool)))
                for call in calls
                if call.function.changes and accepts(calls[call.objects[0]].function)
            ]
            if filled:
                calls, subject = rng.choice(filled)
                start, last = list(calls), open_call(function, label, subject)
        # The guess that asks the most of the caller gives a sequence that is fit for all.
        mender = Mender(self.ownerships | {function: guesses(function)[-1]}, rng)
        calls = mender.mended([*(call for call in start if call.function is not function), last])
        places = [call.label for call in calls if call.function is function]
        return calls if places == [len(calls) - 1] else ()
