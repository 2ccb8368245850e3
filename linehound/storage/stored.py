"""A run as it is read back from its folder."""

import os
from collections.abc import Collection, Iterator
from functools import cached_property

from linehound.events import Record
from linehound.state import State
from linehound.storage.folder import Folder
from linehound.storage.log import read_inputs, read_records
from linehound.summary import Summary, summarise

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

    def input_name(self, input_id: str) -> str:
        """The file, relative to the folder, that holds a reported input."""
        return f"{_stem(input_id)}{self.state.settings.suffix}"

    def write_reported_inputs(self) -> None:
        """Inputs lie in the log. Those that a report names are also files, with their scripts."""
        for input_id, content in self.contents([t.input for t in self.summary.reported]).items():
            self.folder.write(self.input_name(input_id), content)
            if script := self.state.corpus.inputs[input_id].script:
                source = self.state.conversation.scripts[script].source
                self.folder.write(f"{_stem(input_id)}.generator.py", source.encode())


def _stem(input_id: str) -> str:
    """The id is read from a log, and must not lead out of the folder."""
    return f"{INPUTS}/{input_id[:16].replace('/', '_')}"
