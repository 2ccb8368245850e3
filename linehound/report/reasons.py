"""Why a changed line did not run, and what to try next."""

import re
from typing import NamedTuple

from linehound.runtime.source.flow import way_through
from linehound.runtime.source.roles import is_accessory
from linehound.state import State
from linehound.targets import Excerpt, Line, Side, Target

_QUOTED_CHARACTERS = 70
_ALLOCATED = re.compile(r"([\w.>-]+)\s*=[^=;]*(?:alloc|strn?dup)\w*\s*\(", re.IGNORECASE)


class Reason(NamedTuple):
    """Text between backticks is code."""

    text: str
    # The words after `linehound`, without the options that name the project.
    command: tuple[str, ...] = ()


class Reasons:
    def __init__(self, state: State) -> None:
        self._state, self._subject = state, state.subject
        self._ran = state.corpus.lines_run | state.corpus.run_by_suite

    def of(self, side: Side, target: Target) -> Reason | None:
        """None for a line that has no code in any build, such as a comment."""
        if not target.probes:
            return Reason(f"It {target.left_out}.") if target.left_out else None
        state, line = self._state, target.probes[0]
        if state.settings.policy == "check":
            return Reason("None of the given tests runs it.", self._search(side, target))
        if is_accessory(line.path) and not state.settings.command:
            return Reason("It is part of the project's tests or examples, and did not run there.")
        functions = self._subject.sides[side].functions
        excerpt = next((each for each in functions if each.function.holds(line)), None)
        if not excerpt:
            return Reason("No test came to it.", self._search(side, target))
        if ran := {n.number for s, n in self._ran if s == side and excerpt.function.holds(n)}:
            return self._inside(side, target, excerpt, ran)
        return self._outside(side, target, excerpt)

    def _inside(self, side: Side, target: Target, excerpt: Excerpt, ran: set[int]) -> Reason:
        function, goal = excerpt.function, target.probes[0].number
        way = way_through(excerpt, goal)
        passed = [n for n in way & ran if n < goal]
        # Of the project's own tests only the changed lines are known.
        is_watched = any(
            (side, Line(function.path, n)) in self._state.corpus.lines_run for n in ran
        )
        if not (passed and is_watched):
            return Reason(f"`{function.name}` ran, but not this line.", self._search(side, target))
        last = max(passed)
        code = " ".join(excerpt.line(last).replace("`", "'").split())[:_QUOTED_CHARACTERS]
        place = f"`{code}` (line {last})"
        if _tests_an_allocation(excerpt, last):
            return Reason(f"It runs only when an allocation fails: {place}.")
        return Reason(f"No test took the way to it at {place}.", self._search(side, target))

    def _outside(self, side: Side, target: Target, excerpt: Excerpt) -> Reason:
        name, api, state = excerpt.function.name, self._subject.api, self._state
        public = [function.name for function in api.functions] if api else []
        if excerpt.callers == () and name not in (*public, "main"):
            return Reason(f"linehound finds no call of `{name}` in this build.")
        callers = ", ".join(f"`{caller}`" for caller in excerpt.callers or ())
        text = f"No test of linehound's entered `{name}`" + f", which {callers} can call" * bool(
            callers
        )
        if public and not state.usage.calls:
            entry = "it" if name in public else "the library"
            test = f"test.{'cpp' if api and api.is_cxx else 'c'}"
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
