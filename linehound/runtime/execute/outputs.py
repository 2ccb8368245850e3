"""Takes out of two outputs what is no difference: addresses, and line numbers that have moved."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from linehound.runtime.build.built import Build
from linehound.runtime.build.preprocessed import own_line_numbers
from linehound.runtime.source import diff
from linehound.targets import FileChange, Side

MAX_BYTES = 1 << 20
# A number in the range of the heap, the stack and loaded code, in hexadecimal or decimal.
ADDRESS = re.compile(
    rb"(?<![0-9a-fA-F])(?:(?:0000)?[5-7][0-9a-fA-F]{11}|(?:[89]|1[0-4])\d{13})(?![0-9a-fA-F])"
)
_NUMBER = re.compile(rb"(\d+)")
_BEFORE_A_LINE_NUMBER = re.compile(rb"\W{1,3}(line\W{1,2})?$", re.IGNORECASE)

Pair = tuple[bytes, bytes]


class Outputs:
    def __init__(self, builds: Mapping[Side, Build], changes: Sequence[FileChange]) -> None:
        self._changes = changes
        self._own_numbers = functools.cache(lambda side, path: own_line_numbers(builds[side], path))
        self._has_moved = functools.lru_cache(4096)(self._find_has_moved)

    def comparable(self, outputs: Pair, elsewhere: Callable[[], Pair]) -> Pair:
        """`elsewhere` gives the outputs of runs in which everything has another address."""
        if max(map(len, outputs)) > MAX_BYTES:
            return outputs
        before, after = (ADDRESS.sub(b"@", output) for output in outputs)
        if before != after and not self._only_moved(before, after):
            return before, after
        candidates = [ADDRESS.findall(output) for output in outputs]
        if candidates[0] == candidates[1]:
            return after, after
        # A checksum can look like an address, but stays what it is when the memory moves.
        again = [ADDRESS.findall(output) for output in elsewhere()]
        steady = [row for row in zip(*candidates, *again, strict=False) if row[:2] == row[2:]]
        old, new = (b"".join(row[at] for row in steady) for at in (0, 1))
        return after + old, after + new

    def _only_moved(self, before: bytes, after: bytes) -> bool:
        if _NUMBER.sub(b"0", before) != _NUMBER.sub(b"0", after):
            return False
        old, new = _NUMBER.split(before), _NUMBER.split(after)
        return all(
            old[at] == new[at]
            or self._has_moved(b"".join(old[max(0, at - 9) : at])[-100:], old[at], new[at])
            for at in range(1, len(old), 2)
        )

    def _find_has_moved(self, lead: bytes, old: bytes, new: bytes) -> bool:
        """Whether a message gives its own line, as `old` in the parent and `new` in the commit."""
        if max(len(old), len(new)) > 9:
            return False
        named = _BEFORE_A_LINE_NUMBER.sub(b"", lead).decode(errors="replace")
        for was, now in self._files_moving(int(old), int(new)):
            # The compiler, and not the preprocessor, makes the number of a default argument.
            if named.endswith(PurePosixPath(now).name) and now.endswith((".cc", ".cpp", ".cxx")):
                return True
            numbers = self._own_numbers
            if int(old) in numbers("before", was) and int(new) in numbers("after", now):
                return True
        return False

    def _files_moving(self, old: int, new: int) -> Iterator[tuple[str, str]]:
        """The paths, before and after, between which the commit may have moved a line so."""
        for change in self._changes:
            if not change.old_path:
                continue
            moved = diff.moved_to(change.patch, old)
            if moved == new and change.new_path:
                yield change.old_path, change.new_path
            elif moved is None:
                added = (c.new_path for c in self._changes if new in c.added)
                yield from ((change.old_path, path) for path in added if path)
