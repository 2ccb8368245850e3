"""Runs many sequences on each side through one program, which is compiled once."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from msgspec.structs import replace

from linehound.runtime.build.line_map import LineMap
from linehound.runtime.execute.runner import Runner
from linehound.runtime.library.compiling import Compiled, NotCompiled, code_of, compile_test
from linehound.runtime.library.library import Library
from linehound.runtime.sandbox.deadline import side_by_side
from linehound.runtime.sequences import code
from linehound.runtime.sequences.functions import Call, Calls, Function
from linehound.runtime.sequences.ownership import Ownerships, releases
from linehound.settings import Settings
from linehound.targets import Line, Side, Version
from linehound.tests import INPUT, Test

# In the order of interpreter.h. A sequence is "stopped" by an exception, or by a null pointer.
Ending = Literal["clean", "leaked", "stopped", "failed", "aborted", "hung"]
Lines = frozenset[tuple[Side, Line]]
_ENDINGS: tuple[Ending, ...] = get_args(Ending)
_CALL, _SECOND_RUN = b"\x01\x1f", b"\x04\x1f"
_REPORT = re.compile(rb"\x02\x1f([0-5])([ \d]*);([ \d]*)\x03\x1f")
# The sanitizer fills a new block with 0xbe, so these have been read before they were written.
_UNWRITTEN = re.compile(rb"-1094795586|3200171710|-4702111234474983746|-1\.83255064|\xbe\xbe")
_COMPILATIONS, _BATCH_SECONDS = 6, 15.0
_MAX_ARGUMENTS = 24


class Outcome(NamedTuple):
    ending: Ending
    # What each call that began has printed. The releases count as one more.
    printed: list[bytes]
    reached: Lines
    # Whether it ran a line that no sequence had run on that side.
    is_new: bool

    @property
    def has_died(self) -> bool:
        return self.ending in ("failed", "aborted", "hung")

    @property
    def is_sound(self) -> bool:
        """Whether nothing shows that the sequence misuses the library."""
        is_ended = self.ending in ("clean", "stopped")
        return is_ended and not _UNWRITTEN.search(b"".join(self.printed))


def compile_interpreters(
    functions: Sequence[Function], dialect: code.Dialect, libraries: Mapping[Side, Library]
) -> tuple[list[Function], Test, dict[Side, Compiled]]:
    """It drops the functions that a compiler or the linker refuses. Raises `NotCompiled`."""
    kept = [each for each in functions if len(each.slots) <= _MAX_ARGUMENTS]
    attempts_left = _COMPILATIONS
    while True:
        test, first = code.interpreter(kept, dialect)
        name = test.command.program
        compile_one = functools.partial(compile_test, name=name, code=code_of(test))
        try:
            return kept, test, side_by_side(compile_one, libraries)
        except NotCompiled as error:
            unfit = {int(n) - first for n in re.findall(rf"{re.escape(name)}:(\d+)", str(error))}
            rest = [each for number, each in enumerate(kept) if number not in unfit]
            if not (attempts_left := attempts_left - 1) or len(rest) in (0, len(kept)):
                raise
            kept = rest


class Interpreter:
    """Runs sequences on one side. Close it after use."""

    def __init__(
        self,
        functions: Sequence[Function],
        test: Test,
        compiled: Compiled,
        side: Side,
        version: Version,
        settings: Settings,
    ) -> None:
        self._numbers = {function: number for number, function in enumerate(functions)}
        test = compiled.running(test)
        self._test = replace(test, command=replace(test.command, arguments=(INPUT,)))
        self._runner = Runner(compiled.build, version, replace(settings, sanitizers=("address",)))
        lines = LineMap.of(compiled.build, compiled.build.find_program(test.command.program))
        self._targets = {
            b"%d" % slot: (side, target.line)
            for target in version.targets
            for slot in lines.slots(target.probes)
        }
        counts = b"%d %d %d" % (lines.first_flag, lines.size, len(self._targets))
        self._head = b" ".join((counts, *self._targets))
        self._flags: set[bytes] = set()
        self._reached = functools.lru_cache(4096)(self._targets_among)

    def close(self) -> None:
        self._runner.close()

    def run(
        self, batch: Sequence[tuple[Calls, Ownerships]], is_alone: bool = False
    ) -> list[Outcome]:
        """If time runs out, the last get no outcome. `is_alone` gives each a process of its own."""
        if not batch:
            return []
        lines = (self._line(calls, ownerships, is_alone) for calls, ownerships in batch)
        test = self._test.with_files({INPUT: b"\n".join((self._head, *lines))})
        parts = _REPORT.split(self._runner.run(test, timeout=_BATCH_SECONDS).stdout)
        outcomes = []
        for printed, ending, reached, flags in zip(*[iter(parts)] * 4, strict=False):
            known = len(self._flags)
            self._flags.update(flags.split())
            calls = printed.partition(_SECOND_RUN)[0].split(_CALL)[1:]
            is_new = len(self._flags) > known
            outcomes.append(Outcome(_ENDINGS[int(ending)], calls, self._reached(reached), is_new))
        return outcomes[: len(batch)]

    def _targets_among(self, flags: bytes) -> Lines:
        return frozenset(filter(None, map(self._targets.get, flags.split())))

    def _line(self, calls: Calls, ownerships: Ownerships, is_alone: bool) -> bytes:
        # A function with no object may leave its state behind, for the next sequence to find.
        is_alone |= any(not (c.function.objects or c.function.making) for c in calls)
        released = releases(calls, ownerships)
        words = [int(is_alone), len(calls), *map(self._call, calls), len(released), *released]
        return " ".join(map(str, words)).encode()

    def _call(self, call: Call) -> str:
        words = [f"{self._numbers[call.function]} {len(call.arguments)}"]
        for slot, value in zip(call.function.slots, call.arguments, strict=True):
            if isinstance(value, bytes):
                value += b"\0" * (slot.role == "text")
                words.append(f"t{len(value)}:{value.hex()}")
            elif isinstance(value, str):
                words.append(f"c{slot.constants.index(value) + 1}")
            else:
                words.append({"object": "o", "real": "r"}.get(slot.role, "n") + str(value))
        return " ".join(words)
