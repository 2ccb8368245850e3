"""A search's memory: each event is numbered, logged and folded into the state, in one place."""

import contextlib
import time
from collections.abc import Iterable, Mapping
from functools import cached_property, partial

from linehound.events import WRITTEN, Event, InputAdded, Record, RunStarted
from linehound.state import State
from linehound.storage.contents import joined, restored
from linehound.storage.folder import LOG, Folder
from linehound.storage.log import LogWriter, read_inputs, read_records
from linehound.storage.migration import Migration
from linehound.storage.outbox import Outbox
from linehound.storage.spool import Spool
from linehound.tests import Command, Test


class Journal:
    def __init__(self, folder: Folder, started: RunStarted | None) -> None:
        """With no `started`, the journal goes on from what the folder holds."""
        self._spool, self._outbox, self._migration = Spool(), Outbox(folder), Migration()
        self._clock_zero: float | None = None
        if started:
            self.state = State(started)
            self._log = LogWriter(self._outbox.local, started.name)
            self._log.append(Record(0, 0.0, started))
            self._next = 1
        else:
            self._next = 0
            (self._outbox.local / LOG).remove_partial_files()
            self.state = State.fold(self._counted(read_records(folder, self._migration)))
            self._log = LogWriter(self._outbox.local, self.state.started.name)
            for input_id, content in read_inputs(folder):
                self._spool[input_id] = content

    def start_clock(self, ago: float = 0.0) -> None:
        """Until then search time stands still, as between a kill and a resume."""
        self._clock_zero = time.monotonic() - ago - self.state.seconds

    @property
    def seconds(self) -> float:
        if self._clock_zero is None:
            return self.state.seconds
        return round(time.monotonic() - self._clock_zero, 4)

    def record(self, event: Event, tests: Mapping[str, Test] = {}) -> None:
        record = Record(self._next, self.seconds, self._migration.regrouped(event))
        if isinstance(event, InputAdded) and event.id not in self._spool:
            self._spool[event.id] = joined(tests[event.id])
            self._log.append(record, event.id, partial(self._spool.__getitem__, event.id))
        elif isinstance(event, InputAdded) and event.origin not in WRITTEN:
            return  # Nothing runs twice. A model's repeat is logged, to be told what it showed.
        else:
            self._log.append(record)
        self._next += 1
        self.state.apply(record)

    def content(self, input_id: str) -> bytes:
        return self._spool[input_id]

    def test(self, input_id: str) -> Test:
        return restored(self.state.corpus.inputs[input_id], self._spool[input_id], self._usual)

    def flush(self) -> None:
        self._log.flush()
        self._outbox.send_soon()

    def close(self) -> None:
        """Whoever reads the folder next has to see that it is `delivered`."""
        with contextlib.closing(self._spool):
            self._log.flush()

    @cached_property
    def _usual(self) -> Command | None:
        return self.state.settings.command

    def _counted(self, records: Iterable[Record]) -> Iterable[Record]:
        for record in records:
            self._next = record.seq + 1
            yield record
