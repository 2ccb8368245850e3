"""Decides which sequences are handed over as programs, and makes them short first."""

import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

from linehound.runtime.sequences import code
from linehound.runtime.sequences.comparing import Comparer, Symptom, Tried
from linehound.runtime.sequences.doubts import Doubts, evident_doubt
from linehound.runtime.sequences.functions import Calls
from linehound.runtime.sequences.interpreter import Lines
from linehound.runtime.sequences.mending import Mender
from linehound.runtime.sequences.varying import simpler
from linehound.targets import Line, Side
from linehound.tests import Test

# Each program costs a compilation on each side, and reruns.
_MOST = {"failure": 4, "doubtful": 2, "difference": 4, "witness": 4}
_TRIES_OF_A_SYMPTOM, _SHRINK_SECONDS = 3, 2.0
# Candidates that fail cost a process each, so only a few are tried at a time.
_CANDIDATES = 12


class Find(NamedTuple):
    program: Test
    may_prove: bool = False


class Finds:
    def __init__(self, comparer: Comparer, dialect: code.Dialect, doubts: Doubts) -> None:
        self._comparer, self._ownerships, self._dialect = comparer, comparer.ownerships, dialect
        self._doubts = doubts
        self._counts: Counter[str] = Counter()
        # Tries are counted by symptom, and by whether the sequence is evidently in doubt.
        self._tries: Counter[tuple[Symptom, bool]] = Counter()
        self._doubted: set[Symptom] = set()
        self._witnesses: dict[Lines, Calls] = {}
        self._witnessed: set[tuple[Side, Line]] = set()

    def follow(self, tried: Tried) -> Find | None:
        """A difference that is in doubt is no find, since it may be one between two garbages."""
        if not (symptom := tried.symptom):
            self._note_witness(tried)
            return None
        kind = "difference" if symptom.what == "difference" else "failure"
        key = symptom, bool(self._evident_doubt(tried.calls))
        if self._counts[kind] >= _MOST[kind] or self._tries[key] >= _TRIES_OF_A_SYMPTOM:
            return None
        self._tries[key] += 1
        calls = self._shrunk(tried.calls, lambda other: other.symptom == symptom)
        # It may have been noise, or the work of an earlier sequence in the same process.
        again = self._comparer.tried([calls] * 2, is_alone=True)
        shown = [(each.symptom, each.sound.printed, each.suspect.printed) for each in again]
        if len(again) < 2 or shown[0] != shown[1] or again[0].symptom != symptom:
            return None
        if doubt := self._doubts.about(again[0]):
            is_enough = symptom in self._doubted or self._counts["doubtful"] >= _MOST["doubtful"]
            if kind == "difference" or is_enough:
                return None
            kind = "doubtful"
            self._doubted.add(symptom)
        else:
            self._tries[symptom, False] = self._tries[symptom, True] = _TRIES_OF_A_SYMPTOM
        self._counts[kind] += 1
        at = again[0].differing_call
        is_whole = at is None or again[0].suspect.ending == again[0].sound.ending == "clean"
        calls = calls if is_whole or at is None else calls[: at + 1]
        program = code.program(calls, self._ownerships, self._dialect, doubt, is_whole)
        return Find(program, not doubt and symptom.what in ("failed", "aborted"))

    def witness(self, known: Collection[tuple[Side, Line]]) -> Test | None:
        """The program that runs the most changed lines which no test has run."""
        self._witnessed.update(known)
        while self._counts["witness"] < _MOST["witness"]:
            best = max(self._witnesses, key=lambda own: len(own - self._witnessed), default=None)
            if not best or not (gain := best - self._witnessed):
                break
            self._counts["witness"] += 1

            def holds(tried: Tried, gain: Lines = gain) -> bool:
                return tried.sound.ending == "clean" and not tried.symptom and gain <= tried.reached

            # More may have been learnt since of who owns what.
            calls = Mender(self._ownerships, None).mended(self._witnesses.pop(best))
            calls = self._shrunk(calls, holds)
            for tried in filter(holds, self._comparer.tried([calls], is_alone=True)):
                self._witnessed |= gain
                doubt = self._doubts.about(tried)
                return code.program(calls, self._ownerships, self._dialect, doubt)
        return None

    def _note_witness(self, tried: Tried) -> None:
        known = self._witnesses.get(tried.reached)
        is_better = tried.reached and (not known or len(tried.calls) < len(known))
        if is_better and tried.sound.ending == "clean" and not self._evident_doubt(tried.calls):
            self._witnesses[tried.reached] = tried.calls

    def _evident_doubt(self, calls: Calls) -> str:
        return evident_doubt(calls, self._ownerships)

    def _shrunk(self, calls: Calls, holds: Callable[[Tried], bool]) -> Calls:
        """Shrinking must add no doubt, as dropping the call that fills an object would."""
        deadline = time.monotonic() + _SHRINK_SECONDS
        while True:
            may_doubt = bool(self._evident_doubt(calls))
            candidates = dict.fromkeys(simpler(calls, self._ownerships))
            fit = [each for each in candidates if may_doubt or not self._evident_doubt(each)]
            starts = (n for n in range(0, len(fit), _CANDIDATES) if time.monotonic() < deadline)
            tried = (
                each for n in starts for each in self._comparer.tried(fit[n : n + _CANDIDATES])
            )
            if not (smaller := next(filter(holds, tried), None)):
                return calls
            calls = smaller.calls
