"""The inputs of `check`. They are read before the build, and wait on disk for the log."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from linehound.actors.messages import Launch
from linehound.errors import UsageError
from linehound.events import InputAdded
from linehound.runtime.fuzz import seeds
from linehound.storage.spool import Spool
from linehound.tests import Command, Test


class GivenInputs(Mapping[str, Test]):
    """Tests by their ids."""

    def __init__(self, paths: Sequence[str], command: Command | None, spool: Spool) -> None:
        self._command, self._spool = command, spool
        self._added: dict[str, InputAdded] = {}
        self._others: Mapping[str, Test] = {}
        for origin, label, content in seeds.each_given(paths):
            if not command:
                raise UsageError(
                    f"{paths[0]} is an input, so say how to run the program on it, as in --run "
                    "'prog @@', or name a --harness. If it is a test's folder or a C or C++ "
                    "program, put a --test of its own before it."
                )
            added = InputAdded.of(Test.of_input(command, content), command, origin, label=label)
            if self._added.setdefault(added.id, added) is added:
                spool[added.id] = content
        if paths and not self._added:
            raise UsageError(f"There is no file in {', '.join(paths)}.")

    def added_to(self, launch: Launch) -> Launch:
        """Only for a search in this process, which reads them one at a time."""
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
