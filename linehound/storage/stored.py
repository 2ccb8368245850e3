"""A run as it is read back from its folder."""

import os
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from linehound.events import Record
from linehound.state import State
from linehound.storage.contents import restored
from linehound.storage.folder import Folder
from linehound.storage.log import read_inputs, read_records
from linehound.summary import Summary, summarise
from linehound.tests import COMMAND_FILE, INPUT, Test

INPUTS = "inputs"


class StoredRun:
    def __init__(self, folder: Folder | str | os.PathLike[str]) -> None:
        self.folder = folder if isinstance(folder, Folder) else Folder(folder)

    def records(self) -> Iterator[Record]:
        return read_records(self.folder)

    @cached_property
    def state(self) -> State:
        return State.fold(self.records())

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.state)

    def contents(self, input_ids: Collection[str]) -> dict[str, bytes]:
        return dict(read_inputs(self.folder, set(input_ids)))

    @cached_property
    def reported_tests(self) -> dict[str, Test]:
        """The tests that a report names, the best first."""
        return self.tests([trial.input for trial in self.summary.reported])

    def tests(self, wanted: Collection[str]) -> dict[str, Test]:
        if not wanted:
            return {}
        contents, inputs = self.contents(wanted), self.state.corpus.inputs
        usual = self.state.settings.command
        return {i: restored(inputs[i], contents[i], usual) for i in wanted}

    def only_file(self, input_id: str) -> str | None:
        """The file that says all of a reported test: an input, or a program by itself."""
        test = self.reported_tests[input_id]
        if test.is_input:
            return INPUT
        is_alone = list(test.files) == [test.command_text] and "/" not in test.command.program
        return test.source if is_alone else None

    def input_name(self, input_id: str) -> str:
        """Where a reported test lies in the run's folder: as its only file, or as a folder."""
        name = self.only_file(input_id)
        suffix = self.state.settings.suffix if name == INPUT else os.path.splitext(name or "")[1]
        return _stem(input_id) + suffix

    def write_reported_inputs(self) -> None:
        """Tests lie in the log. Those that a report names are also files, with their scripts."""
        for input_id, test in self.reported_tests.items():
            place = self.input_name(input_id)
            if only := self.only_file(input_id):
                self.folder.write(place, test.files[only])
            else:
                for name, content in test.files.items():
                    self.folder.write(f"{place}/{name}", content)
                self.folder.write(f"{place}/{COMMAND_FILE}", f"{test.command_text}\n".encode())
            if source := self.state.script_of(input_id):
                self.folder.write(f"{_stem(input_id)}.generator.py", source.encode())


def _stem(input_id: str) -> str:
    """The id is read from a log, and must not lead out of the folder."""
    return f"{INPUTS}/{re.sub(r'[^0-9A-Za-z]', '_', input_id[:16]) or '_'}"
