"""Searches among sequences for those that tell the sides apart, or that run changed lines."""

import itertools
import random
import time
from collections import defaultdict
from collections.abc import Collection, Mapping

from linehound.runtime.build.built import Build
from linehound.runtime.library.compiling import NotCompiled
from linehound.runtime.library.makers import project_code, set_up_calls
from linehound.runtime.library.public_macros import changed_macros
from linehound.runtime.library.view import LibraryView
from linehound.runtime.sandbox import deadline
from linehound.runtime.sequences.code import Dialect
from linehound.runtime.sequences.comparing import Comparer, Tried
from linehound.runtime.sequences.doubts import Doubts
from linehound.runtime.sequences.finds import Finds
from linehound.runtime.sequences.functions import Calls, Function
from linehound.runtime.sequences.interpreter import Interpreter, compile_interpreters
from linehound.runtime.sequences.lessons import Lessons
from linehound.runtime.sequences.lifting import lifted_cases
from linehound.runtime.sequences.mending import MAX_CALLS, Mender
from linehound.runtime.sequences.varying import Varier
from linehound.runtime.sequences.vocabulary import vocabulary
from linehound.settings import Settings
from linehound.targets import Line, Side, Subject, other_side
from linehound.tests import Test

_BATCH, _CASES_IN_A_BATCH, _MAX_POOL = 150, 15, 2000
# This many batches begin by learning who owns what. The first few do nothing else.
_LESSONS, _FIRST_LESSONS = 30, 4
# The search is spent after so many sequences for each function, of which none brought news.
# While changed lines are being run, a few functions count as so many.
_PATIENCE, _FEWEST_FUNCTIONS = 1000, 12
# A wrong result needs no new line. So this many results of each function are news too, where the
# function leads to the change and changed lines ran.
_MAX_RESULTS = 1000
# Setting up may take this share of the budget, or so many seconds if that is more.
_SET_UP_SHARE, _LEAST_SET_UP_SECONDS = 0.2, 45.0
# A round may go on for this long after its time, to shorten what it has found.
_GRACE_SECONDS = 2.0


class NoSequences(Exception):
    """Its text says why none can be run."""


class SequenceSearch:
    """Making one raises `NoSequences` where none can be run. Close it."""

    def __init__(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        seconds = max(_LEAST_SET_UP_SECONDS, _SET_UP_SHARE * settings.budget)
        try:
            with deadline.within(seconds):
                self._set_up(subject, builds, settings)
        except deadline.OutOfTime:
            deadline.check()
            raise NoSequences(f"setting them up would take over {seconds:.0f} s") from None
        self._pool: list[Calls] = []
        self._ways: set[object] = set()
        self._results: dict[Function, set[int]] = defaultdict(set)
        self.tried = self._last_news = 0

    def _set_up(self, subject: Subject, builds: Mapping[Side, Build], settings: Settings) -> None:
        assert subject.api
        interfaces = LibraryView(builds, settings).interfaces
        after, build = interfaces["after"], builds["after"]
        added = after.signatures.keys() - interfaces["before"].signatures.keys()
        public = (s for name, own in after.signatures.items() if name not in added for s in own)
        public = (each for each in public if each.is_ordinary)
        set_up = dict(set_up_calls(public, project_code(build.sources(), build.roles)))
        first = ((f"{s.full_name}({', '.join(given)});", s.header) for s, given in set_up.items())
        dialect = Dialect(subject.api.is_cxx, subject.api.macros, tuple(first))
        macros = changed_macros(interfaces, subject)
        functions = vocabulary(interfaces["before"], after, subject.api, macros)
        functions = [each for each in functions if each.signature not in set_up]
        if not any(each.leads_to_change for each in functions):
            raise NoSequences("no function that leads to the change has plain enough parameters")
        self._cases = [
            case[:MAX_CALLS] for case in lifted_cases(builds["before"], build, functions)
        ]
        libraries = {side: interface.library for side, interface in interfaces.items()}
        try:
            functions, test, compiled = compile_interpreters(functions, dialect, libraries)
        except NotCompiled as error:
            raise NoSequences(f"the library's calls do not compile together: {error}") from None

        side = subject.suspect(settings.goal)
        sound, suspect = (
            Interpreter(functions, test, compiled[each], each, subject.sides[each], settings)
            for each in (other_side(side), side)
        )
        self._rng = random.Random()
        self._lessons = Lessons(functions, self._cases, self._rng)
        self._ownerships = self._lessons.ownerships
        self._comparer = Comparer(sound, suspect, self._ownerships)
        self._varier = Varier(self._ownerships, self._rng)
        doubts = Doubts(self._comparer, self._varier, subject, added)
        self._finds = Finds(self._comparer, dialect, doubts)

    @property
    def why_spent(self) -> str | None:
        functions = max(len(self._ownerships), _FEWEST_FUNCTIONS * bool(self._results))
        is_stale = self.tried - self._last_news >= _PATIENCE * functions
        if not is_stale or self._lessons.count <= _FIRST_LESSONS:
            return None
        if not any(each.leads_to_change for each in self._ownerships):
            return "no sound call was found of a function that leads to the change"
        return "sequences of calls have long shown no new line or result"

    def close(self) -> None:
        self._comparer.close()

    def run(self, seconds: float, seed: int, known: Collection[tuple[Side, Line]]) -> list[Test]:
        """Plain programs, of which the first may prove a bug. `known` lines need no witness."""
        self._rng.seed(seed)
        end, programs = time.monotonic() + seconds, list[Test]()
        while not self.why_spent and time.monotonic() < end:
            batch = self._next_batch()
            self.tried += len(batch)
            tried = self._comparer.tried(list(filter(None, batch)))
            for each in tried:
                self._keep(each)
            for each in sorted(tried, key=lambda each: len(each.calls)):
                if time.monotonic() > end + _GRACE_SECONDS:
                    break
                if (find := self._finds.follow(each)) and find.may_prove:
                    return [find.program, *programs]
                programs += [find.program] if find else []
        return [*programs, *filter(None, [self._finds.witness(known)])]

    def _next_batch(self) -> list[Calls]:
        lessons, comparer, old = self._lessons, self._comparer, list[Calls]()
        if lessons.count < _LESSONS:
            old = lessons.take_one(comparer.sound, self._pool)
            if lessons.count == _FIRST_LESSONS or (old and lessons.count > _FIRST_LESSONS):
                old += self._nearest_cases()
        if lessons.count > _FIRST_LESSONS and self._cases:
            old += self._rng.choices(self._cases, k=min(_CASES_IN_A_BATCH, len(self._cases)))
        batch = [Mender(self._ownerships, self._rng).mended(calls) for calls in old]
        if lessons.count >= _FIRST_LESSONS and self._ownerships:
            self._varier.weigh(comparer.uses, comparer.misuses)
            batch += (self._varier.varied(self._pool) for _ in range(_BATCH))
        return batch

    def _nearest_cases(self) -> list[Calls]:
        self._rng.shuffle(self._cases)
        self._cases.sort(key=lambda case: not any(c.function.leads_to_change for c in case))
        return self._cases[:_BATCH]

    def _keep(self, tried: Tried) -> None:
        """A sequence is varied further if it runs new lines, or the change among other calls."""
        if tried.sound.ending != "clean" or tried.suspect.has_died:
            return
        calls, reached = tried.calls, tried.reached
        if is_new := tried.sound.is_new or tried.suspect.is_new:
            self._last_news = self.tried
        for call, printed in zip(calls if reached else (), tried.suspect.printed, strict=False):
            known = self._results[call.function]
            is_wanted = call.function.leads_to_change and len(known) < _MAX_RESULTS
            if is_wanted and hash(printed) not in known:
                known.add(hash(printed))
                self._last_news = self.tried
        changing = (call.function for call in calls if reached and call.function.changes)
        ways = {reached, *itertools.pairwise(changing)}
        if is_new or not ways <= self._ways:
            self._ways |= ways
            self._pool += [calls] * (3 if reached and len(calls) < MAX_CALLS // 4 else 1)
            del self._pool[:-_MAX_POOL]
