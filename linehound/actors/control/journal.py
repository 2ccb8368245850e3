"""A search's memory: each event is numbered, logged and folded into the state, in one place."""

import os
import tempfile
import time
from collections.abc import Iterable, Mapping
from functools import cached_property

from linehound.events import Event, InputAdded, Record, RunStarted
from linehound.state import State
from linehound.storage.contents import joined, restored
from linehound.storage.folder import LOG, Folder
from linehound.storage.log import LogWriter, read_inputs, read_records
from linehound.tests import Command, Test


class Journal:
    def __init__(self, folder: Folder, started: RunStarted | None) -> None:
        """With no `started`, the journal goes on from what the folder holds."""
        # Inputs wait here and not in memory. The file has no name, so no crash leaves it behind.
        self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._places: dict[str, tuple[int, int]] = {}
        self._clock_zero: float | None = None
        if started:
            self.state = State(started)
            self._log = LogWriter(folder, started.name)
            self._log.append(Record(0, 0.0, started))
            self._next = 1
        else:
            self._next = 0
            (folder / LOG).remove_partial_files()
            self.state = State.fold(self._counted(read_records(folder)))
            self._log = LogWriter(folder, self.state.started.name)
            for input_id, content in read_inputs(folder):
                self._keep(input_id, content)

    def start_clock(self) -> None:
        """Search time stands still until the workers are ready, and between a kill and a resume."""
        self._clock_zero = time.monotonic() - self.state.seconds

    @property
    def seconds(self) -> float:
        if self._clock_zero is None:
            return self.state.seconds
        return round(time.monotonic() - self._clock_zero, 4)

    def record(self, event: Event, tests: Mapping[str, Test] = {}) -> None:
        record = Record(self._next, self.seconds, event)
        if isinstance(event, InputAdded) and event.id not in self._places:
            content = joined(tests[event.id])
            self._keep(event.id, content)
            self._log.append(record, event.id, content)
        elif isinstance(event, InputAdded) and event.origin not in ("model", "script"):
            return  # Nothing runs twice. A model's repeat is logged, to be told what it showed.
        else:
            self._log.append(record)
        self._next += 1
        self.state.apply(record)

    def test(self, input_id: str) -> Test:
        offset, size = self._places[input_id]
        content = os.pread(self._spool.fileno(), size, offset)
        return restored(self.state.corpus.inputs[input_id], content, self._usual)

    def flush(self) -> None:
        self._log.flush()

    def close(self) -> None:
        self._spool.close()
        self.flush()

    @cached_property
    def _usual(self) -> Command | None:
        return self.state.settings.command

    def _keep(self, input_id: str, content: bytes) -> None:
        self._places[input_id] = (self._spool.tell(), len(content))
        self._spool.write(content)

    def _counted(self, records: Iterable[Record]) -> Iterable[Record]:
        for record in records:
            self._next = record.seq + 1
            yield record
