"""Runs each test once on every side, the nearest first, for as long as there is time."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from linehound.runtime.suite.recording import Recordings
from linehound.runtime.suite.signs import Ran
from linehound.runtime.suite.view import BuiltSuite
from linehound.targets import Side

# While others wait, one test gets no more than this part of the time that is left.
_TURN = 0.5
_SHORTEST_SECONDS = 0.3


class FirstPass:
    """`end` is by the monotonic clock."""

    def __init__(
        self,
        suites: Mapping[Side, BuiltSuite],
        recordings: Mapping[Side, Recordings],
        names: Iterable[str],
        end: float,
    ) -> None:
        self._suites, self._recordings, self._end = suites, recordings, end
        self._waiting = deque(names)
        # Each with the time that it had.
        self._stopped: dict[str, float] = {}
        self.runs: dict[str, dict[Side, Ran]] = {}

    def start_tests_until(self, moment: float) -> None:
        while self._waiting and time.monotonic() < moment - _SHORTEST_SECONDS:
            name, left = self._waiting.popleft(), self._end - time.monotonic()
            self._run(name, left * _TURN if self._waiting else left)

    def finish(self) -> None:
        self.start_tests_until(self._end)
        for name, had in list(self._stopped.items()):
            if (left := self._end - time.monotonic()) > 1.5 * had:
                self._run(name, left)

    def _run(self, name: str, seconds: float) -> None:
        with ThreadPoolExecutor() as pool:
            pending = {
                side: pool.submit(
                    suite.first_view.run, suite.cases[name], seconds, 0, self._recordings[side]
                )
                for side, suite in self._suites.items()
                if name in suite.cases
            }
        self.runs[name] = {side: run.result() for side, run in pending.items()}
        if self.runs[name]["after"].ending == "stopped":
            self._stopped[name] = seconds
