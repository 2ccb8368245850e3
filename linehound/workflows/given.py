"""The inputs of `check`. They are read before the build, and wait on disk for the log."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from linehound.actors.messages import Launch
from linehound.errors import UsageError
from linehound.events import InputAdded
from linehound.runtime.discover import seeds
from linehound.storage.spool import Spool
from linehound.tests import COMMAND_FILE, SOURCE_SUFFIXES, Command, Test

# With no command, each input is held in memory, and run by every command that is chosen.
_MAX_WITHOUT_COMMAND = 100


class GivenInputs(Mapping[str, Test]):
    """Tests by their ids."""

    def __init__(self, paths: Sequence[str], command: Command | None, spool: Spool) -> None:
        self._command, self._spool = command, spool
        self._added: dict[str, InputAdded] = {}
        self._others: Mapping[str, Test] = {}
        # With no command they are seeds, for which one is chosen once the project is built.
        self.seeds = [] if command else _as_seeds(paths)
        if command:
            for origin, label, content in seeds.each_given(paths):
                added = InputAdded.of(Test.of_input(command, content), command, origin, label=label)
                if self._added.setdefault(added.id, added) is added:
                    spool[added.id] = content
        if paths and not (self._added or self.seeds):
            raise UsageError(f"There is no file in {', '.join(paths)}.")

    def added_to(self, launch: Launch) -> Launch:
        """This suits only a search in this process, which reads the inputs one at a time."""
        if not self._added:
            return launch
        self._others = launch.tests
        return replace(launch, opening=(*launch.opening, *self._added.values()), tests=self)

    def __getitem__(self, test_id: str) -> Test:
        if self._command and test_id in self._added:
            return Test.of_input(self._command, self._spool[test_id])
        return self._others[test_id]

    def __iter__(self) -> Iterator[str]:
        return iter({*self._others, *self._added})

    def __len__(self) -> int:
        return len({*self._others, *self._added})


def _as_seeds(paths: Sequence[str]) -> list[seeds.Seed]:
    advice = "say how to run the program, as in --run 'prog @@', or name a --harness."
    for path in paths:
        if path.endswith(SOURCE_SUFFIXES) or os.path.isfile(os.path.join(path, COMMAND_FILE)):
            raise UsageError(
                f"{path} looks like a test, so put a --test of its own before it. If it is an "
                f"input, {advice}"
            )
    found = list(itertools.islice(seeds.each_given(paths), _MAX_WITHOUT_COMMAND + 1))
    if len(found) > _MAX_WITHOUT_COMMAND:
        raise UsageError(f"For more than {_MAX_WITHOUT_COMMAND} inputs, {advice}")
    return found
