"""Searches among exchanges for those that tell the sides apart, or that run changed lines.

A server with threads cannot be forked, and to start one costs as much as hundreds of exchanges. So
a batch shares one start, and its earlier exchanges are the state of its later ones. A find is cut
down to the messages that show it on a fresh server.
"""

import bisect
import itertools
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from linehound.runtime.build.built import Build
from linehound.runtime.exchanges.batches import Batch, Sender
from linehound.runtime.exchanges.varying import MAX_MESSAGES, Varier, compared_words
from linehound.runtime.execute.exchange import HANG_UP, Exchange, Server, connections_of
from linehound.runtime.execute.volatile import Volatile, without_common_lines
from linehound.runtime.sandbox.deadline import threads
from linehound.settings import Settings
from linehound.targets import Line, Side, Subject
from linehound.tests import Test

# A small batch keeps a state that never ends, such as a full table, from hiding what needs none.
_BATCH_SIZES = (100, 3000, 3000)
_TAILS = (8, 128, max(_BATCH_SIZES))
_MAX_POOL, _MAX_WAYS, _SEED_LENGTHS = 4000, 400, (1, 2, 4)
# A sign is given up after it has been followed in vain this often.
_TRIES = 3
# A round may go on for this long after its time, to cut down what it has found.
_GRACE_SECONDS = 10.0

Batches = dict[Side, Batch]


class NoExchanges(Exception):
    """Its text says why none can be sent."""


class _Sign(NamedTuple):
    """Something that a batch has shown by the time of its exchange `at`."""

    key: object
    at: int
    # The sides that are needed to see it, and whether their batches show it.
    sides: tuple[Side, ...]
    shows: Callable[[Batches], bool]


class ExchangeSearch:
    """Fuzzes one server on all sides. Close it after use."""

    def __init__(
        self, server: Server, subject: Subject, builds: Mapping[Side, Build], settings: Settings
    ) -> None:
        self._server, self._suspect = server, subject.suspect(settings.goal)
        self._senders = {
            side: Sender(server, builds[side], version, settings)
            for side, version in subject.sides.items()
        }
        # A sandbox dies with the thread that has started it, so these stay.
        self._threads = threads(len(self._senders))
        self._rng = random.Random()
        near = [word.encode("latin-1") for word in subject.dictionary]
        words = [w for s, v in subject.sides.items() for w in compared_words(builds[s], v)]
        self._varier = Varier(near, list(dict.fromkeys(words)), self._rng)
        self._waiting = dict.fromkeys(self._varier.probes())
        self._pool: list[Exchange] = []
        # For each way through the changed functions, the shortest that takes it.
        self._near: dict[bytes, Exchange] = {}
        self._heard: set[Exchange] = set()
        self._tries: Counter[object] = Counter()
        self._volatile, self._sizes = Volatile(), itertools.cycle(_BATCH_SIZES)
        # Differences may be many and slow to follow, so they get no more time than the batches had.
        self._deadline = self._spare_seconds = 0.0
        self.tried = self._differences_in_vain = 0

    def close(self) -> None:
        for sender in self._senders.values():
            sender.close()
        self._threads.shutdown()

    def learn(self, tests: Sequence[Test]) -> None:
        """Their messages are tried first, a few at a time and in their order."""
        new = [c for test in tests for c in connections_of(test) if c not in self._heard]
        self._heard.update(new)
        self._varier.hear(itertools.chain(*new))
        parts = (c[at : at + n] for n in _SEED_LENGTHS for c in new for at in range(0, len(c), n))
        self._waiting = dict.fromkeys(parts) | self._waiting

    def run(self, seconds: float, seed: int, known: Collection[tuple[Side, Line]]) -> list[Test]:
        """`known` lines need no witness. Raises `NoExchanges`."""
        self._rng.seed(seed)
        end, tests, covered = time.monotonic() + seconds, list[Test](), set(known)
        self._deadline = end + _GRACE_SECONDS
        while (started := time.monotonic()) < end:
            exchanges = self._next_batch()
            batches = self._send(exchanges, tuple(self._senders), is_rerun=False)
            if not any(batch.answered for batch in batches.values()):
                trouble = batches[self._suspect].trouble
                raise NoExchanges(trouble or "The server failed as it started.")
            count = min(len(batch.answered) for batch in batches.values())
            self.tried += count
            for exchange in exchanges[: max(count, 1)]:
                self._waiting.pop(exchange, None)
            news = self._keep(exchanges, batches)
            self._spare_seconds += time.monotonic() - started
            if failing := list(self._followed(self._faults(batches), exchanges)):
                return [*failing, *tests]
            tests += self._followed(self._new_lines(news, batches, covered), exchanges)
            started = time.monotonic()
            if self._spare_seconds > 0:
                tests += self._followed(self._difference(exchanges, batches), exchanges)
                self._spare_seconds -= time.monotonic() - started
        return tests

    def _followed(self, signs: Iterable[_Sign], exchanges: list[Exchange]) -> Iterator[Test]:
        for sign in signs:
            if self._tries[sign.key] < _TRIES and time.monotonic() < self._deadline:
                found = self._test_of(sign, exchanges[: sign.at + 1])
                self._tries[sign.key] += _TRIES if found else 1
                if sign.sides[1:]:
                    self._differences_in_vain = 0 if found else self._differences_in_vain + 1
                yield from filter(None, [found])

    def _next_batch(self) -> list[Exchange]:
        rng, size, near = self._rng, next(self._sizes), list(self._near.values())
        batch = list(itertools.islice(self._waiting, size))
        while len(batch) < size:
            if not self._pool or rng.random() < 0.1:
                batch.append((self._varier.new_message(),))
            else:
                old = rng.choice(near if near and rng.random() < 0.6 else self._pool)
                batch.append(self._varier.varied(old, self._pool))
        return batch

    def _send(
        self, exchanges: Sequence[Exchange], sides: Sequence[Side], is_rerun: bool = True
    ) -> Batches:
        # Haste may run two messages together, which some servers take for one. A test is never in
        # haste, so neither are the few exchanges that are to become one.
        is_hasty = self._differences_in_vain < _TRIES and len(exchanges) > MAX_MESSAGES

        def send(side: Side) -> Batch:
            return self._senders[side].send(exchanges, is_rerun, is_hasty)

        return dict(zip(sides, self._threads.map(send, sides), strict=True))

    def _keep(self, exchanges: list[Exchange], batches: Batches) -> list[tuple[Side, int]]:
        """Keeps the exchanges that run new lines or take a new way. Returns the former's places."""
        news = []
        for side, batch in batches.items():
            sender = self._senders[side]
            for at, answered in enumerate(batch.sound):
                exchange, way = exchanges[at], sender.way(answered)
                if is_new := sender.runs_new_lines(answered):
                    news.append((side, at))
                    self._pool.append(exchange)
                    self._varier.hear(exchange)
                if way and side == self._suspect and (is_new or len(self._near) < _MAX_WAYS):
                    old = self._near.get(way, exchange)
                    self._near[way] = min(old, exchange, key=lambda each: sum(map(len, each)))
        del self._pool[:-_MAX_POOL]
        return news

    def _faults(self, batches: Batches) -> Iterator[_Sign]:
        for side, batch in batches.items():
            if fault := batch.fault:

                def shows(again: Batches, side: Side = side, fault: str = fault) -> bool:
                    return again[side].fault == fault

                # The other side may merely have stopped sooner. The trial will tell.
                if sum(other.fault == fault for other in batches.values()) == 1:
                    yield _Sign((side, fault), max(len(batch.answered) - 1, 0), (side,), shows)

    def _difference(self, exchanges: list[Exchange], batches: Batches) -> Iterator[_Sign]:
        """The first replies that differ in a new way, which is known by the words that differ."""
        replies = ([answered.reply for answered in batch.sound] for batch in batches.values())
        for at, (old, new) in enumerate(zip(*replies, strict=False) if len(batches) > 1 else ()):
            if old == new or not self._differ(old, new):
                continue
            lines = without_common_lines(self._volatile.masked(old), self._volatile.masked(new))
            if self._tries[key := tuple(_first_words(each) for each in lines)] < _TRIES:
                self._learn_what_varies(exchanges[at], batches["before"].answered[at].reply)
                if self._differ(old, new):
                    yield _Sign(key, at, ("before", "after"), self._end_differently)
                return

    def _learn_what_varies(self, exchange: Exchange, reply: bytes) -> None:
        """The same reply of a fresh server lacks the counts and times that the batch had run up."""
        for answered in self._send([exchange], ["before"])["before"].answered:
            self._volatile.learn(reply, answered.reply)

    def _differ(self, old: bytes, new: bytes) -> bool:
        return self._volatile.masked(old) != self._volatile.masked(new)

    def _end_differently(self, batches: Batches) -> bool:
        old, new = (batch.answered for batch in batches.values())
        return len(old) == len(new) > 0 and self._differ(old[-1].reply, new[-1].reply)

    def _new_lines(
        self, news: list[tuple[Side, int]], batches: Batches, covered: set[tuple[Side, Line]]
    ) -> Iterator[_Sign]:
        """What an exchange runs on one side mostly has its like on the other."""
        for side, at in sorted(news):
            sender = self._senders[side]
            reached = sender.reached(batches[side].answered[at : at + 1])
            if lines := {line for line in reached if (side, line) not in covered}:

                def shows(again: Batches, side: Side = side, lines: set[Line] = lines) -> bool:
                    return lines <= set(self._senders[side].reached(again[side].answered))

                for other, batch in batches.items():
                    ran = self._senders[other].reached(batch.answered[at : at + 1])
                    covered.update((other, line) for line in ran)
                yield _Sign((side, *sorted(lines)), at, (side,), shows)

    def _test_of(self, sign: _Sign, exchanges: list[Exchange]) -> Test | None:
        def holds(tried: list[Exchange]) -> bool:
            is_late = time.monotonic() > self._deadline
            return not is_late and sign.shows(self._send(tried, sign.sides))

        if not (needed := _needed(exchanges, holds)):
            return None
        # A step for each message reads best.
        apart: list[Exchange] = [(message,) for each in needed for message in each if message]
        if 1 < len(apart) <= MAX_MESSAGES and holds(apart):
            needed = apart
            # A finding is minimised later, but a test that only runs new lines is not.
            for at in reversed(range(len(apart))) if len(sign.sides) == 1 else ():
                fewer = needed[:at] + needed[at + 1 :]
                needed = fewer if fewer and holds(fewer) else needed
        whole = tuple(itertools.chain(*((*exchange, HANG_UP) for exchange in needed)))
        test = self._server.test(whole)
        return test if test.is_within_limits() else None


def _first_words(lines: bytes) -> tuple[bytes, ...]:
    return tuple(re.findall(rb"[A-Za-z_]{2,}", lines.partition(b"\n")[0])[:4])


def _needed(exchanges: list[Exchange], holds: Callable[[list[Exchange]], bool]) -> list[Exchange]:
    """A few of the exchanges for which `holds` is still true, in their order, or else nothing.

    Each bisection finds the last one that cannot be spared.
    """
    *earlier, last = exchanges
    needed = [last]
    while not holds(needed):
        # What it needs has mostly come just before it.
        tails = (earlier[-n:] for n in sorted({min(n, len(earlier)) for n in _TAILS}) if n)
        tail = next((tail for tail in tails if holds(tail + needed)), None)
        if not tail or len(needed) >= MAX_MESSAGES:
            return []
        earlier = tail
        count = bisect.bisect(
            range(len(earlier)), False, 1, key=lambda n: holds(earlier[:n] + needed)
        )
        needed.insert(0, earlier[count - 1])
        del earlier[count - 1 :]
    return needed
