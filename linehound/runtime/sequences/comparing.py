"""Runs sequences on both sides, and says what each shows."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from linehound.runtime.sequences.functions import Calls, Function
from linehound.runtime.sequences.interpreter import Interpreter, Lines, Outcome
from linehound.runtime.sequences.ownership import Ownerships


class Symptom(NamedTuple):
    # "difference", or how the suspect side ends.
    what: str
    # The call in which it shows. None if it shows while the objects are released.
    function: Function | None


class Tried(NamedTuple):
    calls: Calls
    sound: Outcome
    suspect: Outcome

    @property
    def reached(self) -> Lines:
        return self.sound.reached | self.suspect.reached

    @property
    def differing_call(self) -> int | None:
        """The index of the first call that returns on both sides, but with other results."""
        returned = self.suspect.printed[: len(self.suspect.printed) - self.suspect.has_died]
        pairs = enumerate(zip(self.calls, self.sound.printed, returned, strict=False))
        return next((at for at, (_, old, new) in pairs if old != new), None)

    @property
    def symptom(self) -> Symptom | None:
        """Once results differ, the later calls may be wrong for the suspect side."""
        if (at := self.differing_call) is not None:
            return Symptom("difference", self.calls[at].function)
        if self.sound.ending != "clean" or self.suspect.ending == "clean":
            return None
        return Symptom(self.suspect.ending, _last_called(self.calls, self.suspect))


class Comparer:
    """The sound side is the judge of misuse: a sequence that fails or leaks there is dropped."""

    def __init__(self, sound: Interpreter, suspect: Interpreter, ownerships: Ownerships) -> None:
        self.sound, self.suspect, self.ownerships = sound, suspect, ownerships
        # How many sequences have used each function well, and how many have ended in it.
        self.uses: Counter[Function] = Counter()
        self.misuses: Counter[Function] = Counter()

    def close(self) -> None:
        self.sound.close()
        self.suspect.close()

    def tried(self, batch: Sequence[Calls], is_alone: bool = False) -> list[Tried]:
        outcomes = self.sound.run([(calls, self.ownerships) for calls in batch], is_alone)
        borne = []
        for calls, outcome in zip(batch, outcomes, strict=False):
            if outcome.is_sound:
                borne.append((calls, outcome))
            if outcome.ending == "clean":
                self.uses.update({call.function for call in calls})
            elif culprit := _last_called(calls, outcome):
                self.misuses[culprit] += 1
        outcomes = self.suspect.run([(calls, self.ownerships) for calls, _ in borne], is_alone)
        return [Tried(*pair, outcome) for pair, outcome in zip(borne, outcomes, strict=False)]


def _last_called(calls: Calls, outcome: Outcome) -> Function | None:
    begun = len(outcome.printed)
    return calls[begun - 1].function if 0 < begun <= len(calls) else None
