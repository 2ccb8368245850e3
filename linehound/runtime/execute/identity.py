"""Decides whether two failures are the same one, on one side or across a commit.

A failure is known by its kind, its assertion, and the places of its innermost frames.
"""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from linehound.runtime.build.built import Build
from linehound.runtime.execute.counterparts import Counterparts, Place
from linehound.runtime.execute.runner import Run, digest
from linehound.runtime.source import diff
from linehound.targets import FileChange, Side
from linehound.verdicts import SIGNATURE_FRAMES, STACK_OVERFLOW, Failure, Frame

_DELIBERATE = ("abort", "assertion", "illegal-instruction", "trap", "segv")
_ENDS_THE_PROGRAM = re.compile(r"_?(abort|[eE]xit|raise|kill|terminate|_builtin_\w*trap)")
_NOT_DEEDS = ("{", "}", ";", "while", "for", "else", "__builtin_unreachable")
# Where an object lies, and what lies beside it, is not the same in every build.
_FAMILIES = {
    "assertion": "abort",
    **dict.fromkeys(("segv", "bus", "unknown-crash", "container-overflow"), "out of bounds"),
    **dict.fromkeys(("stack-buffer-underflow", "dynamic-stack-buffer-overflow"), "out of bounds"),
    **{f"{where}-buffer-overflow": "out of bounds" for where in ("heap", "stack", "global")},
}


class Identities:
    def __init__(self, builds: Mapping[Side, Build], changes: Sequence[FileChange]) -> None:
        self._code, self._changes = Counterparts(builds, changes), changes
        self._only_ends = functools.cache(self._find_only_ends)
        self._body = functools.cache(self._find_body)

    def named(self, side: Side, failure: Failure) -> Failure:
        """With the identity that it has on its own side."""
        frames, helpers = failure.project_frames, 0
        while failure.kind in _DELIBERATE and helpers < len(frames) - 1:
            callee = frames[helpers - 1].function if helpers else None
            if not self._only_ends(side, frames[helpers], callee):
                break
            helpers += 1
        failure = replace(failure, helpers=helpers)
        known_by: object = _telling(failure)
        if failure.kind == STACK_OVERFLOW:
            known_by = failure.functions
        whole = repr((side, failure.kind, failure.assertion, known_by))
        return replace(failure, identity=digest(whole.encode(errors="replace")))

    def are_same(self, before: Failure, after: Failure) -> bool:
        """In doubt they are: the parent fails on this input either way."""
        if _FAMILIES.get(before.kind, before.kind) != _FAMILIES.get(after.kind, after.kind):
            # A sanitizer that cannot report, as when the stack is gone, leaves only the signal.
            return not (before.frames and after.frames)
        if before.kind == STACK_OVERFLOW:
            return self._share_a_cycle(before, after)
        old, new = self._places("before", before), self._places("after", after)
        if not old or not new:
            return True
        if self._match(old[0], new[0]) and self._asserts_otherwise(before, after, old[0], new[0]):
            return False
        return not self._part_ways(before, after, old, new)

    def is_uncovered(self, before: Run, after: Run) -> bool:
        """Whether the commit fails in old code that the parent would have come to next."""
        assert before.execution.failure and after.execution.failure
        failures = before.execution.failure, after.execution.failure
        old, new = self._places("before", failures[0]), self._places("after", failures[1])
        origins = [
            self._code.partners("after", place) for place in new[: len(_telling(failures[1]))]
        ]
        if not old or not origins or not all(origins):
            return False
        if all(before.has_run(self._code.line("before", places[0])) for places in origins):
            return False
        at_old, at_new = self._parting(old, new)
        if at_old < 0 or at_new < 0:
            return False
        parted, then = old[at_old], self._code.partners("after", new[at_new])
        if then and then[0].path == parted.path and then[0].position > parted.position:
            return True
        passed = [self._code.partners("before", place) for place in old[: at_old + 1]]
        return all(passed) and all(after.has_run(self._code.line("after", p[0])) for p in passed)

    def _part_ways(
        self, before: Failure, after: Failure, old: list[Place], new: list[Place]
    ) -> bool:
        """Whether one of them came by old code that the other did not go through.

        Frames in edited code count for nothing: extracting and inlining add and remove those.
        """
        lost = [
            n for n in range(len(_telling(before))) if not any(self._match(old[n], p) for p in new)
        ]
        gained = [
            n for n in range(len(_telling(after))) if not any(self._match(p, new[n]) for p in old)
        ]
        kept_old = [n for n in lost if self._code.partners("before", old[n])]
        kept_new = [n for n in gained if self._code.partners("after", new[n])]
        if kept_old and kept_new:
            return True
        at_old, at_new = self._parting(old, new)
        if kept_old:
            # Unless the way there was edited away, as by inlining.
            way = range(kept_old[-1] + 1, at_old + 1)
            return all(self._still_leads_on(before, after, n, at_old, at_new, old) for n in way)
        return bool(kept_new) and all(
            self._code.partners("after", place) for place in new[kept_new[-1] : at_new + 1]
        )

    def _still_leads_on(
        self,
        before: Failure,
        after: Failure,
        frame: int,
        at_old: int,
        at_new: int,
        old: list[Place],
    ) -> bool:
        """Whether the commit still has the call that a frame of the parent makes."""
        if self._code.partners("before", old[frame]):
            return True
        if frame != at_old or at_new < 0:
            return False
        callee, caller = (
            _bare(before.project_frames[frame - 1].function),
            after.project_frames[at_new],
        )
        if at_new and _bare(after.project_frames[at_new - 1].function) == callee:
            return False
        return any(callee in words for words in self._body("after", caller))

    def _parting(self, old: list[Place], new: list[Place]) -> tuple[int, int]:
        """The frames at which two stacks differ first, as seen from `main`."""
        at_old, at_new = len(old) - 1, len(new) - 1
        while min(at_old, at_new) >= 0:
            are_edited = not (
                self._code.partners("before", old[at_old])
                or self._code.partners("after", new[at_new])
            )
            # Edited calls that lead to the same place are the same call.
            leads_on = min(at_old, at_new) > 0 and self._match(old[at_old - 1], new[at_new - 1])
            if not (self._match(old[at_old], new[at_new]) or (are_edited and leads_on)):
                break
            at_old, at_new = at_old - 1, at_new - 1
        return at_old, at_new

    def _match(self, old: Place, new: Place) -> bool:
        return new in self._code.likeliest("before", old)

    def _share_a_cycle(self, before: Failure, after: Failure) -> bool:
        old = {self._code.place("before", frame) for frame in _cycle(before)}
        new = {self._code.place("after", frame) for frame in _cycle(after)}
        is_kept = all(self._code.partners("before", place) for place in old)
        return not is_kept or not old or any(self._match(a, b) for a in old for b in new)

    def _asserts_otherwise(self, before: Failure, after: Failure, old: Place, new: Place) -> bool:
        """One macro, and so one place, can hold several assertions."""
        statements = self._code.statement("before", old), self._code.statement("after", new)
        words = {statement and statement.words for statement in statements}
        texts = {_squeezed(before.assertion), _squeezed(after.assertion)}
        return len(words) == 1 and len(texts - {""}) == 2 and not self._is_edited(before.assertion)

    def _is_edited(self, assertion: str) -> bool:
        rows = (row for change in self._changes for row in diff.rows(change.patch))
        removed = set(re.findall(r"\w+", " ".join(row.text for row in rows if row.sign == "-")))
        return removed.issuperset(re.findall(r"\w+", assertion))

    def _places(self, side: Side, failure: Failure) -> list[Place]:
        return [self._code.place(side, frame) for frame in failure.project_frames]

    def _find_only_ends(self, side: Side, frame: Frame, callee: str | None) -> bool:
        """Whether the frame's function has ending the program as its last deed."""
        body = self._body(side, frame)
        deeds = [words for words in body if words[0] not in _NOT_DEEDS]
        if not deeds or any(words[0] == "return" for words in body):
            return False
        called = [word for word, then in itertools.pairwise(deeds[-1]) if then == "("][:1]
        if callee:
            return called == [_bare(callee)]
        # Also a write through a null pointer.
        return any(map(_ENDS_THE_PROGRAM.fullmatch, called)) or "volatile" in deeds[-1]

    def _find_body(self, side: Side, frame: Frame) -> list[tuple[str, ...]]:
        assert frame.line
        source = self._code.source(side, frame.line.path)
        return [each.words for each in source.function_at(frame.line.number, frame.column)]


def _telling(failure: Failure) -> list[Frame]:
    """The frames that tell one failure from another."""
    return failure.project_frames[: failure.helpers + SIGNATURE_FRAMES]


def _cycle(failure: Failure) -> list[Frame]:
    return [frame for frame, count in Counter(failure.project_frames).items() if count > 2]


def _bare(function: str) -> str:
    """A function's name as a call has it."""
    return "".join(re.findall(r"\w+", re.sub(r"<.*>", "", function))[-1:])


def _squeezed(text: str) -> str:
    return "".join(text.split())
