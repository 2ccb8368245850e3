"""Brings the events of an older log to today's format as they are read. No part is rewritten."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from linehound.events import Event, Minimised, TrialFinished
from linehound.first_difference import first_difference

# An event as its JSON has it.
_Stored = dict[str, Any]
_decode = msgspec.json.Decoder(Event).decode


class Migration:
    """One migration serves a whole log, in order, since a step may depend on earlier events."""

    def __init__(self) -> None:
        # Each step makes any number of events of the next format from one of the format it names.
        self._steps: dict[int, Callable[[_Stored], Iterable[_Stored]]] = {
            1: self._from_format_1,
            2: _from_format_2,
        }
        self._known_by_signature: set[tuple[str | None, str | None]] = set()

    def events(self, data: str, stored_format: int) -> list[Event]:
        if stored_format not in self._steps:
            return [self.regrouped(_decode(data))]
        found = [msgspec.json.decode(data, type=_Stored)]
        try:
            for number in range(stored_format, max(self._steps) + 1):
                found = [new for old in found for new in self._steps[number](old)]
        except (LookupError, TypeError, AttributeError) as error:
            raise msgspec.DecodeError(f"It is no event of its format: {error!r}") from None
        return [self.regrouped(_decode(msgspec.json.encode(event))) for event in found]

    def regrouped(self, event: Event) -> Event:
        """Format 1 knew a finding by its signature alone, and a resumed run keeps it so."""
        if self._known_by_signature and isinstance(event, TrialFinished | Minimised):
            trial = event.trial
            if (trial.signature, trial.finding) in self._known_by_signature:
                return replace(event, trial=replace(trial, identity=None))
        return event

    def _from_format_1(self, event: _Stored) -> Iterable[_Stored]:
        trial = event.get("trial")
        if trial and trial["finding"] and trial["reruns"]:
            self._known_by_signature.add((trial["signature"], trial["finding"]))
        if trial and trial["differences"]:
            # Only the beginning and end of each output are there to show where the sides differ.
            sides = trial["sides"]["before"], trial["sides"]["after"]
            for name in ("stdout", "stderr"):
                old, new = (side.get(name, {}).get("text", "").encode() for side in sides)
                if old != new:
                    sides[1].setdefault("partings", []).append(first_difference(name, old, new))
        yield event


def _from_format_2(event: _Stored) -> Iterable[_Stored]:
    """The project's tests ran before the log began, so their listing holds all their results."""
    yield event | {"event": "suite_listed"} if event["event"] == "project_tests_ran" else event
