"""Sends many exchanges to one start of a server, and tells what each did (execute/conductor.c)."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linehound.runtime.build.built import Build
from linehound.runtime.build.line_map import LineMap
from linehound.runtime.execute.exchange import Exchange, Server
from linehound.runtime.execute.progress import Flags, ProgressReader
from linehound.runtime.execute.runner import Runner
from linehound.settings import Settings
from linehound.targets import Line, Version
from linehound.tests import SEND, Command, Test

_NUMBER, _SIZES = struct.Struct("<I"), struct.Struct("<II")
_FILE = "linehound-exchanges"
# The server has this long to start, and as long for each exchange.
_SECONDS = 2.0


class Answered(NamedTuple):
    reply: bytes
    # The offsets of the line flags that it has set.
    flags: NDArray[np.uint32]


class Batch(NamedTuple):
    # It stops early when the server ends or hangs, and when its time is up.
    answered: list[Answered]
    # What became of the server, unless it has done well.
    fault: str
    # A sentence, if the server did not listen or did not answer.
    trouble: str

    @property
    def sound(self) -> list[Answered]:
        """After a fault the last two are left out, since the fatal one may have had its reply."""
        return self.answered[:-2] if self.fault else self.answered


class Sender:
    """Sends exchanges to one side's server. Close it after use."""

    def __init__(self, server: Server, build: Build, version: Version, settings: Settings) -> None:
        self._runner, self._server = Runner(build, version, settings), server
        self._seconds = min(_SECONDS, settings.timeout)
        lines = LineMap.of(build, *sorted(set(map(build.find_program, server.start.programs))))
        self._progress, self._size = ProgressReader(version, lines), lines.size
        self._is_near, self._has_run = np.zeros((2, lines.size), bool)
        for excerpt in version.functions:
            self._is_near[lines.of_function(excerpt.function)[1]] = True

    def close(self) -> None:
        self._runner.close()

    def send(self, exchanges: Sequence[Exchange], is_rerun: bool, is_hasty: bool) -> Batch:
        """A new server is started for the exchanges. A rerun gets the time to come to its end.

        In haste, the next message follows as soon as a reply begins.
        """
        start, seconds = self._server.start, self._seconds * (2 if is_rerun else 0.5)
        variables = (
            ("LINEHOUND_BATCH_SECONDS", f"{seconds:g}"),
            *[("LINEHOUND_HASTY", "1")] * is_hasty,
        )
        steps = [*start.steps, Command(SEND, (self._server.address,), _FILE, variables)]
        files = start.files | {_FILE: b"".join(map(_packed, exchanges))}
        run = self._runner.run(Test.of_steps(steps, files, True), timeout=self._seconds)
        execution = run.execution
        is_well = execution.is_clean and not any(execution.statuses)
        fault = "" if is_well else execution.failure_signature or execution.ended_by
        answered = self._unpacked(run.printed("stdout", len(start.steps)))
        return Batch(answered, fault, execution.trouble)

    def runs_new_lines(self, answered: Answered) -> bool:
        is_new = not self._has_run[answered.flags].all()
        self._has_run[answered.flags] = True
        return is_new

    def way(self, answered: Answered) -> bytes:
        """This key names the lines of the changed functions that ran, and is empty if none did."""
        return bytes(answered.flags[self._is_near[answered.flags]].tobytes())

    def reached(self, answered: Sequence[Answered]) -> tuple[Line, ...]:
        flags: Flags = np.zeros(self._size, np.uint8)
        for each in answered:
            flags[each.flags] = 1
        return self._progress.read(flags)["reached"]

    def _unpacked(self, records: bytes) -> list[Answered]:
        """The server could have written there too, so reading stops at a record that is unsound."""
        answered, at = [], 0
        while at + _SIZES.size <= len(records):
            size, count = _SIZES.unpack_from(records, at)
            start = at + _SIZES.size + size
            if (at := start + _NUMBER.size * count) > len(records):
                break
            flags = np.frombuffer(records, np.uint32, count, start) % self._size
            answered.append(Answered(records[start - size : start], flags))
        return answered


def _packed(exchange: Exchange) -> bytes:
    return _NUMBER.pack(len(exchange)) + b"".join(_NUMBER.pack(len(m)) + m for m in exchange)
