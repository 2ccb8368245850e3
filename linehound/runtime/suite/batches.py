"""Spends little on quick cases: many share one start of their runner, and most need one side."""

from collections.abc import Iterable, Mapping, Sequence

from linehound.runtime.suite.runners import Case
from linehound.runtime.suite.signs import Ran
from linehound.settings import Goal
from linehound.targets import Function, Side, Subject

_SECONDS, _GROWTH = 3.0, 4
# A batch that takes so many times what was expected holds a slow case.
_PATIENCE, _LEAST_SECONDS = 3, 2.0
# So many cases that run the change are run on the parent too, to show what the commit mends.
_COMPARED = 200


class Batches:
    """A batch that cannot be told apart case by case is halved until its odd case is alone."""

    def __init__(self) -> None:
        self._size, self._pace = 1, 0.0
        self._doubtful: set[str] = set()
        self._alone: set[str] = set()

    def next(self, names: Sequence[str], cases: Mapping[str, Case]) -> list[str]:
        """The first, and others of its runner."""
        first = cases.get(names[0])
        if not (first and first.runner.has_results) or first.name in self._alone:
            return [names[0]]
        fellows = (cases[name] for name in names if name in cases and name not in self._alone)
        return [case.name for case in fellows if case.runner == first.runner][: self._size]

    def limit(self, batch: Sequence[str]) -> float:
        return _PATIENCE * self._pace * len(batch) + _LEAST_SECONDS

    def was_clear(self, batch: Sequence[str], seconds: float, failed: Iterable[str]) -> None:
        """The `failed` are to run again alone, so that reports and lines are their own."""
        self._alone.update(failed)
        if not self._doubtful.issuperset(batch) and (batch[1:] or self._size == 1):
            self._pace = seconds / len(batch)
            self._size = max(1, min(_GROWTH * len(batch), int(_SECONDS / self._pace)))

    def was_unclear(self, batch: Sequence[str], is_stopped: bool) -> None:
        self._size = max(1, len(batch) // (_GROWTH if is_stopped else 2))
        self._doubtful = set(batch)

    def was_found(self) -> None:
        self._doubtful = set()


class ParentRuns:
    """A case that passes on the commit shows no regression, whatever it does on the parent."""

    def __init__(
        self, subject: Subject, changed: Mapping[Side, list[Function]], goal: Goal
    ) -> None:
        names = {side: {(f.path, f.name) for f in own} for side, own in changed.items()}
        old, new = names.get("before"), names["after"]
        # Only the parent can show the bug that is sought, or a call of a function that is removed.
        self._is_always_needed = goal != "find" or not old or not old <= new
        self._unrun = {line for side, line in subject.executable_targets() if side == "before"}
        self._compared = 0
        # Whether the next batch is run on the commit first, since the last did not need the parent.
        self.waits = False

    def have_run(self, runs: Mapping[str, Ran]) -> None:
        for ran in runs.values():
            self._unrun -= ran.coverage.reached
            self._compared += ran.runs_change

    def is_needed(self, on_commit: Mapping[str, Ran]) -> bool:
        """For a batch. A case that fails in it is run again alone, on both sides."""
        has_more_to_show = bool(self._unrun) or self._compared < _COMPARED
        self.waits = not self._is_always_needed and not any(
            ran.failures or ran.leakers or (ran.runs_change and has_more_to_show)
            for ran in on_commit.values()
        )
        return not self.waits
