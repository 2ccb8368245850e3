"""Finds what a program tells anew each time: times, process ids, counts and random names."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from linehound.runtime.execute.outputs import MAX_BYTES, Pair
from linehound.verdicts import Channel, Execution

# A word with a digit in it, such as 17, 0.004000, 12:30:01 or a hexadecimal id.
_NUMBER = re.compile(rb"(?<![\w.:])(?=[a-zA-Z_]{0,32}\d)(\w+(?:[.:]\d+)*)")
_MASK = b"#"
_WORD_OR_MASK = re.compile(rb"[\w#]+")

# A line without its numbers, and which of them is meant.
_Place = tuple[bytes, int]


class Volatile:
    def __init__(self) -> None:
        self._places: set[_Place] = set()

    def learn(self, one: bytes, again: bytes) -> None:
        """From what one side has printed in two runs of one test."""
        first, second = _numbers(one), _numbers(again)
        self._places |= {at for at in first.keys() & second.keys() if first[at] != second[at]}

    def masked(self, output: bytes) -> bytes:
        if not self._places:
            return output
        lines = []
        for shape, parts in _lines(output):
            for at in range(1, len(parts), 2):
                parts[at] = _MASK if (shape, at) in self._places else parts[at]
            lines.append(b"".join(parts))
        return b"".join(lines)


def steady_parts(outputs: Pair, rerun: Callable[[], Pair]) -> Pair:
    """The sides' outputs, without what either side prints otherwise when it runs again."""
    if max(map(len, outputs)) > MAX_BYTES or (again := rerun()) == outputs:
        return outputs
    volatile = Volatile()
    for one, other in zip(outputs, again, strict=True):
        volatile.learn(one, other)
    runs = [volatile.masked(output).splitlines(keepends=True) for output in (*outputs, *again)]
    old, new, old_again, new_again = (Counter(lines).items() for lines in runs)
    varying = {line for line, _ in (old ^ old_again) | (new ^ new_again)}
    # By chance, a random name has a digit in both runs of one side, and in neither of the other.
    outlines = {_WORD_OR_MASK.sub(_MASK, line) for line in varying}
    masked = {line for line, _ in old ^ new if _MASK in line}
    varying |= {line for line in masked if _WORD_OR_MASK.sub(_MASK, line) in outlines}
    # A mark keeps the lines' numbers right, unless the marks themselves would differ.
    is_even = len({sum(line in varying for line in lines) for lines in runs}) == 1
    mark = (_MASK + b"\n") * is_even
    left = [b"".join(mark if line in varying else line for line in lines) for lines in runs]
    # Of lines whose order varies, the first that differs would say nothing.
    return (left[0], left[1]) if left[:2] == left[2:] else (left[1], left[1])


def steadily_differing(runs: Sequence[Execution]) -> set[Channel]:
    """The outputs in which all these runs of the side after part from the other side alike.

    A clock that ticks only between two rounds is in no round's way, but changes each output's hash.
    """
    always = set.intersection(*(set(_marks(run)) for run in runs))
    return {channel for channel, *_ in always if channel != "values"}


def without_common_lines(before: bytes, after: bytes) -> tuple[bytes, bytes]:
    """A clock may tick between two reruns though not within either, and is then not masked."""
    old, new = (Counter(output.splitlines(keepends=True)) for output in (before, after))
    if old == new and before != after:
        return b"in one order", b"in another"
    return b"".join((old - new).elements()), b"".join((new - old).elements())


def _marks(run: Execution) -> Iterator[tuple[Channel, str, object]]:
    """Of each first difference: its lines, and each word that only one side has there."""
    for first in run.partings:
        sides = first.before, first.after
        old, new = (set(re.findall(r"\w+", " ".join(lines))) for lines in sides)
        for mark in (sides, *((word, word in new) for word in old ^ new)):
            yield run.channel_of(first), first.where, mark


def _lines(output: bytes) -> Iterator[tuple[bytes, list[bytes]]]:
    for line in output.splitlines(keepends=True):
        parts = _NUMBER.split(line)
        yield _MASK.join(parts[::2]), parts


def _numbers(output: bytes) -> dict[_Place, list[bytes]]:
    found = defaultdict(list)
    for shape, parts in _lines(output):
        for at in range(1, len(parts), 2):
            found[shape, at].append(parts[at])
    return found
