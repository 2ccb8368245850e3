"""Why a changed line did not run, and what to try next."""

import functools
import re
from typing import NamedTuple

from linehound.runtime.source.flow import Ways
from linehound.state import State
from linehound.targets import Excerpt, Side, Target, excerpt_at
from linehound.tests import source_name

_QUOTED_CHARACTERS = 70
_ALLOCATED = re.compile(r"([\w.>-]+)\s*=[^=;]*(?:alloc|strn?dup)\w*\s*\(", re.IGNORECASE)


class Reason(NamedTuple):
    """Text between backticks is code."""

    text: str
    # The words after `linehound`, without the options that name the project.
    command: tuple[str, ...] = ()


class _Visit(NamedTuple):
    """What ran of one function."""

    ran: set[int]
    # Of the project's own tests only the changed lines are known.
    is_watched: bool
    ways: Ways


class Reasons:
    def __init__(self, state: State) -> None:
        self._state, self._subject = state, state.subject
        self._visit = functools.cache(self._find_visit)

    def of(self, side: Side, target: Target) -> Reason | None:
        """There is no reason for a line that has no code in any build, such as a comment."""
        if not target.probes:
            return Reason(f"It {target.left_out}.") if target.left_out else None
        state, line = self._state, target.probes[0]
        if state.tally.runs_of_line[side, target.line]:
            return Reason("It ran in a test, but reruns did not confirm that.")
        if state.settings.policy == "check":
            return Reason("None of the given tests runs it.", self._search(side, target))
        if self._subject.sides[side].roles.is_aside(line.path) and not state.settings.command:
            return Reason("It lies in an example or a test, and nothing came to it there.")
        if not (excerpt := excerpt_at(line, self._subject.sides[side].functions)):
            return Reason("No test came to it.", self._search(side, target))
        if (visit := self._visit(side, excerpt)).ran:
            return self._inside(side, target, excerpt, visit)
        return self._outside(side, target, excerpt)

    def _find_visit(self, side: Side, excerpt: Excerpt) -> _Visit:
        watched, by_suite = (
            {line.number for own, line in lines if own == side and excerpt.function.holds(line)}
            for lines in (self._state.corpus.lines_run, self._state.suite.reached)
        )
        return _Visit(watched | by_suite, bool(watched), Ways(excerpt))

    def _inside(self, side: Side, target: Target, excerpt: Excerpt, visit: _Visit) -> Reason:
        function, goal = excerpt.function, target.probes[0].number
        way = visit.ways.to(goal) if visit.is_watched else set()
        if not (passed := [n for n in way & visit.ran if n < goal]):
            return Reason(f"`{function.name}` ran, but not this line.", self._search(side, target))
        last = max(passed)
        code = " ".join(excerpt.line(last).replace("`", "'").split())[:_QUOTED_CHARACTERS]
        place = f"`{code}` (line {last})"
        if _tests_an_allocation(excerpt, last):
            return Reason(f"It runs only when an allocation fails: {place}.")
        return Reason(
            f"No test of linehound's took the way to it at {place}.", self._search(side, target)
        )

    def _outside(self, side: Side, target: Target, excerpt: Excerpt) -> Reason:
        name, api, state = excerpt.function.name, self._subject.api, self._state
        public = [function.name for function in api.functions] if api else []
        if excerpt.callers == () and name not in (*public, "main"):
            return Reason(f"linehound finds no call of `{name}` in this build.")
        callers = ", ".join(f"`{caller}`" for caller in excerpt.callers or ())
        text = f"No test of linehound's entered `{name}`"
        text += f", which {callers} can call" * bool(callers)
        if public and not state.usage.calls:
            entry = "it" if name in public else "the library"
            test = source_name(bool(api and api.is_cxx))
            return Reason(
                f"{text}. A program that calls {entry} may: write one, or name a `--model`.",
                ("check", self._subject.revision, "--test", test) if self._is_commit else (),
            )
        return Reason(f"{text}.", self._search(side, target))

    @property
    def _is_commit(self) -> bool:
        return self._subject.kind == "commit" and not self._subject.work

    def _search(self, side: Side, target: Target) -> tuple[str, ...]:
        """A search for that line alone."""
        if not self._is_commit:
            return ()
        return "line", str(target.line), "--rev", self._subject.sides[side].revision[:12]


def _tests_an_allocation(excerpt: Excerpt, number: int) -> bool:
    condition = excerpt.line(number)
    found = _ALLOCATED.search(f"{excerpt.line(number - 1)} {condition}")
    name = re.escape(found[1]) if found else ""
    is_null = rf"if\s*\(\s*(!\s*\(?{name}\b|\(?{name}\b.*==\s*(NULL|0|nullptr))[^|]*$"
    return bool(name and re.search(is_null, condition))
