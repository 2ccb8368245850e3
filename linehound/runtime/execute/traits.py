"""Finds what marks a difference between two runs that both come to their end."""

import re
import string
from collections import Counter
from collections.abc import Iterator, Mapping

from linehound.first_difference import shared_ends
from linehound.runtime.execute.new_literals import NewLiterals
from linehound.runtime.execute.outputs import ADDRESS, Pair
from linehound.runtime.execute.runs import Run
from linehound.runtime.execute.sandboxes import USUAL, Memory
from linehound.runtime.execute.side import OneSide
from linehound.targets import Side
from linehound.tests import Test, is_code
from linehound.verdicts import Execution, Trait

# What a function returns, or a written harness prints, when it turns its input down.
_TURNED_DOWN = re.compile(r"null|false|-\d{1,3}|threw .*")
_TOKEN = re.compile(rb"\w+|\S")
_NAME = re.compile(rb"[A-Za-z]\w{3,}")
_QUOTED_NAME = re.compile(rb"""['"`]\w+['"`]""")
# Some programs print their warnings among their results.
_BLAME = re.compile(rb"warning|error", re.IGNORECASE)
_MAX_COMPARED_BYTES = 1 << 18
# An output that is shorter than this may be read back by chance.
_SHORTEST_DOCUMENT = 4
_SHIFTED = Memory(is_shifted=True)
_QUOTES = b"'\"`"
_RUNS = [run.encode() for run in (string.ascii_lowercase, string.ascii_uppercase, string.digits)]
_RESPELT = bytes.maketrans(b"".join(_RUNS), b"".join(run[1:] + run[:1] for run in _RUNS))


class Traits:
    def __init__(self, sides: Mapping[Side, OneSide], literals: NewLiterals) -> None:
        self._sides, self._literals = sides, literals

    def of(self, test: Test, runs: Mapping[Side, Run], after: Execution) -> Iterator[Trait]:
        """`after` has the partings, which leave out addresses and line numbers that have moved."""
        data = {n: text for n, text in test.files.items() if not (test.source and is_code(n))}
        if self._literals.are_used_by(test, data.values()):
            yield "new-word"
        for first in after.partings if test.source else ():
            if first.where == "stdout" and first.before and first.after:
                yield from of_result(first.before[0], first.after[0])
        old, new = _outputs(runs["before"]), _outputs(runs["after"])
        names = {first.where.partition(" of step ")[0] for first in after.partings} & new.keys()
        pairs = {n: (old.get(n, b""), new.get(n, b"")) for n in names | (old.keys() ^ new.keys())}
        if any(self._literals.explain(*pair) for pair in pairs.values()):
            yield "new-text"
        if not pairs or runs["before"].execution.ended_by != after.ended_by:
            return
        changes = {name: _gone_and_come(*pair) for name, pair in pairs.items()}
        if not any(gone for gone, _ in changes.values()):
            yield "added" if any(come for _, come in changes.values()) else "reordered"
        if old["stdout"].strip() and not any(output.strip() for output in new.values()):
            yield "emptied"
        for name, (gone, come) in changes.items():
            is_complaint = name == "stderr" or after.status != 0 or any(map(_BLAME.match, gone))
            lost = not come and _lost(gone, *pairs[name], list(data.values()), is_complaint)
            if lost and self._copies_one(test, data, name, lost):
                yield "lost"
            file = min(data) if len(data) == 1 and not (is_complaint or test.has_server) else None
            if file and self._is_unreadable(test, file, name, pairs[name]):
                yield "unreadable"
        # A server's replies hold the time and its process's id.
        if not test.has_server and self._is_unsteady(test, pairs):
            yield "unsteady"

    def _copies_one(
        self, test: Test, data: Mapping[str, bytes], output: str, names: set[bytes]
    ) -> bool:
        """A word of the program's own is still printed when the input spells it otherwise."""
        words = re.compile(b"|".join(sorted(name.strip(_QUOTES) for name in names)))
        respelt = {n: words.sub(lambda w: w[0].translate(_RESPELT), t) for n, t in data.items()}
        again = _outputs(self._sides["before"].run(test.with_files(respelt))).get(output, b"")
        return any(name not in again for name in names)

    def _is_unreadable(self, test: Test, file: str, output: str, both: tuple[bytes, ...]) -> bool:
        """Whether only the parent, given what it has written, writes the same again."""

        def writes(side: Side, given: bytes, written: bytes) -> bool:
            run = self._sides[side].run(test.with_files({file: given}))
            # A file that is rewritten in place with the same bytes does not count as written.
            again = _outputs(run).get(output, given if output == file else None)
            return run.execution.ended_by == "exit 0" and again == written

        if not all(_SHORTEST_DOCUMENT <= len(each) <= _MAX_COMPARED_BYTES for each in both):
            return False
        old, new = both
        # A program that heeds only the file's start, or none of it, writes the same by chance.
        reads_back = writes("before", old, old) and not writes("before", old[: len(old) // 2], old)
        return reads_back and not writes("after", new, new)

    def _is_unsteady(self, test: Test, pairs: Mapping[str, Pair]) -> bool:
        """Whether only the commit prints an address in some line, or memory that was never set."""
        old, new = ([pair[at] for pair in pairs.values()] for at in (0, 1))

        def again(side: Side, memory: Memory) -> list[bytes]:
            run = self._sides[side].run(test, memory=memory)
            if run.execution.cut_short:
                return old if side == "before" else new
            return [_outputs(run).get(name, b"") for name in pairs]

        def blurred(outputs: list[bytes]) -> list[bytes]:
            return [ADDRESS.sub(b"", output) for output in outputs]

        if blurred(shifted := again("after", _SHIFTED)) == blurred(new):
            # A checksum can look like an address, but stays what it is when the memory moves.
            return shifted != new and any(map(_gains_an_address, old, new))
        # An output that varies in the same memory holds a time or a random number.
        return again("before", _SHIFTED) == old and blurred(again("after", USUAL)) == blurred(new)


def _outputs(run: Run) -> dict[str, bytes]:
    return {**run.files, "stdout": run.stdout, "stderr": run.stderr}


def of_result(old: str, new: str) -> Iterator[Trait]:
    if _TURNED_DOWN.fullmatch(new):
        yield "still-turned-down" if _TURNED_DOWN.fullmatch(old) else "turned-down"


def _gone_and_come(old: bytes, new: bytes) -> tuple[Counter[bytes], Counter[bytes]]:
    """The words and marks that only the one has, and that only the other has."""
    old, new = old[:_MAX_COMPARED_BYTES], new[:_MAX_COMPARED_BYTES]
    if b"\0" in old:
        # Binary data has no words, so a piece that is cut out would seem to change its neighbours.
        start, end = shared_ends(old, new)
        old, new = old[start : len(old) - end], new[start : len(new) - end]
    one, other = Counter(_TOKEN.findall(old)), Counter(_TOKEN.findall(new))
    return one - other, other - one


def _gains_an_address(old: bytes, new: bytes) -> bool:
    """A run that only gets further prints further addresses, and so the lines must pair off."""
    is_even = old.count(b"\n") == new.count(b"\n")
    return is_even and len(ADDRESS.findall(new)) > len(ADDRESS.findall(old))


def _lost(
    gone: Counter[bytes], old: bytes, new: bytes, data: list[bytes], is_complaint: bool
) -> set[bytes]:
    """The names that the input and the parent's output hold, and the commit's output does not.

    To stop at another place changes what a complaint quotes, and how many there are. So one counts
    only if it remains, and has lost the program's own words about that name as well.
    """
    names = {name for token in gone for name in _NAME.findall(token)}
    # In a complaint, quotes mark even the shortest word as a name.
    names |= {name for name in _QUOTED_NAME.findall(old) if is_complaint and name not in new}
    copied = {name for name in names if any(name.strip(_QUOTES) in text for text in data)}
    if is_complaint and (copied == names or old.count(b"\n") != new.count(b"\n")):
        return set()
    return {name for name in copied if name not in new}
