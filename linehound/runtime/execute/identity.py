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
from linehound.runtime.execute.runs import Run, digest
from linehound.runtime.source import diff
from linehound.runtime.source.names import bare_name
from linehound.runtime.source.statements import SourceFile
from linehound.targets import FileChange, Line, Side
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
        self._added = {Line(c.new_path or "", number) for c in changes for number in c.added}
        self._only_ends = functools.cache(self._find_only_ends)
        self._body = functools.cache(self._find_body)

    def named(self, side: Side, failure: Failure) -> Failure:
        """Gives the failure the identity that it has on its own side."""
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
        """In doubt they count as the same, since the parent fails on this input either way."""
        if _FAMILIES.get(before.kind, before.kind) != _FAMILIES.get(after.kind, after.kind):
            # A sanitizer that cannot report, as when the stack is gone, leaves only the signal.
            return any(not each.frames and each.kind == "segv" for each in (before, after))
        if before.kind == STACK_OVERFLOW:
            return self._share_a_cycle(before, after)
        old, new = self._places("before", before), self._places("after", after)
        if not old or not new:
            return True
        if self._match(old[0], new[0]) and self._asserts_otherwise(before, after, old[0], new[0]):
            return False
        # From the failure outwards. Extracting and inlining add and remove frames, so the
        # stacks part only where one goes through code that the other could have, and does not.
        for at in range(min(len(_telling(before)), len(new))):
            if not self._match(old[at], new[at]):
                is_detour = any(self._match(old[at], place) for place in new[at:]) or (
                    self._code.partner("after", new[at]) in old[at:]
                )
                return is_detour or not self._are_other_ways(old[at:], new[at:])
        return True

    def is_uncovered(self, before: Run, after: Run) -> bool:
        """Whether the commit fails in old code that the parent would have come to next."""
        assert before.execution.failure and after.execution.failure
        old = self._places("before", before.execution.failure)
        new = self._places("after", after.execution.failure)
        if not (fork := self._fork(old, new)):
            return False
        left = old[: fork[0] + 1]
        origins = self._partners("after", new[: fork[1] + 1])
        # That an earlier call of a test ran those lines says nothing about the one that fails.
        calls = [_calls_of_test(run.execution.failure) for run in (before, after)]
        have_run = all(before.has_run(self._code.line("before", each)) for each in origins)
        if not origins or (have_run and not (calls[0] and calls[0] == calls[1])):
            return False
        if origins[-1] > left[-1]:
            return True
        # The place is earlier in the function, but a loop may have come round to it.
        passed = self._partners("before", left)
        return bool(passed) and all(after.has_run(self._code.line("after", p)) for p in passed)

    def is_added(self, frame: Frame) -> bool:
        """Whether the commit adds the frame's statement, and has not just moved or laid it out."""
        return frame.line in self._added and not self.line_before(frame)

    def is_in_changed_function(self, frame: Frame) -> bool:
        source, at = self.source("after", frame)
        body = [source.statements[n].line for n in source.body_around(at).positions]
        own = (c for c in self._changes if frame.line and c.new_path == frame.line.path)
        rows = (row for change in own for row in diff.changed_rows(change.patch))
        return bool(body) and any(body[0] + (r.sign == "-") <= r.new <= body[-1] for r in rows)

    def line_before(self, frame: Frame) -> Line | None:
        """Where the parent has the statement of a frame of the commit."""
        partner = self._code.partner("after", self._code.place("after", frame))
        return partner and self._code.line("before", partner)

    def source(self, side: Side, frame: Frame) -> tuple[SourceFile, int]:
        """The frame's file, and the position there of its statement."""
        assert frame.line
        source = self._code.source(side, frame.line.path)
        return source, source.index_at(frame.line.number, frame.column)

    def _are_other_ways(self, old: list[Place], new: list[Place]) -> bool:
        """Whether the stacks go through different code. Each begins where they cease to match."""
        code = self._code
        at_old, at_new = self._fork(old, new) or (len(old) - 1, len(new) - 1)
        if self._look_alike(old[0], new[0]):
            # One may be the other's inlined copy, unless the whole way to that is as it was.
            return bool(self._partners("before", old[: at_old + 1]))
        if code.reappears("before", old[0]):
            return True
        if code.partner("before", old[0]):
            # Its function may have been inlined, in other words, and be left for other callers.
            is_called = (
                not at_old or code.partner("before", old[1]) or code.reappears("before", old[1])
            )
            return bool(is_called or code.partner("after", new[0]))
        return bool(self._partners("after", new[: at_new + 1]))

    def _fork(self, old: list[Place], new: list[Place]) -> tuple[int, int] | None:
        """The innermost two frames that are in one function, at different places."""
        for at_old, at_new in itertools.product(range(len(old)), range(len(new))):
            one, other = old[at_old], new[at_new]
            is_apart = self._code.partner("before", one) != other
            if is_apart and self._code.are_in_one_function(one, other):
                return at_old, at_new
        return None

    def _partners(self, side: Side, places: list[Place]) -> list[Place]:
        """The partners of all the places, or of none."""
        partners = list(filter(None, (self._code.partner(side, place) for place in places)))
        return partners if len(partners) == len(places) else []

    def _match(self, old: Place, new: Place) -> bool:
        partner = self._code.partner("before", old)
        return partner == new if partner else self._look_alike(old, new)

    def _look_alike(self, old: Place, new: Place) -> bool:
        one, other = self._code.statement("before", old), self._code.statement("after", new)
        return bool(one and other and one.shape == other.shape)

    def _share_a_cycle(self, before: Failure, after: Failure) -> bool:
        old = {self._code.place("before", frame) for frame in _cycle(before)}
        new = {self._code.place("after", frame) for frame in _cycle(after)}
        partners = self._partners("before", list(old))
        return not partners or not new.isdisjoint(partners)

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
            return called == [bare_name(callee)]
        # A volatile write through a null pointer ends the program too.
        return any(map(_ENDS_THE_PROGRAM.fullmatch, called)) or "volatile" in deeds[-1]

    def _find_body(self, side: Side, frame: Frame) -> list[tuple[str, ...]]:
        assert frame.line
        source = self._code.source(side, frame.line.path)
        return [each.words for each in source.function_at(frame.line.number, frame.column)]


def _telling(failure: Failure) -> list[Frame]:
    """The frames that tell one failure from another."""
    return failure.project_frames[: failure.helpers + SIGNATURE_FRAMES]


def _calls_of_test(failure: Failure | None) -> list[str]:
    return [frame.in_test for frame in (failure.frames if failure else ()) if frame.in_test]


def _cycle(failure: Failure) -> list[Frame]:
    return [frame for frame, count in Counter(failure.project_frames).items() if count > 2]


def _squeezed(text: str) -> str:
    return "".join(text.split())
