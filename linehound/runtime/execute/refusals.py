"""Tells a program that ends itself on purpose from one that fails."""

import functools
import re
from collections.abc import Mapping, Sequence

from linehound.runtime.build.built import Build
from linehound.runtime.execute.identity import Identities
from linehound.runtime.execute.new_literals import NewLiterals
from linehound.runtime.source import syntax
from linehound.runtime.source.names import bare_name
from linehound.runtime.source.statements import SourceFile, Statement
from linehound.targets import Side, other_side
from linehound.tests import Test
from linehound.verdicts import Failure

_ON_PURPOSE = re.compile(
    r"\b(abort|raise|kill|terminate|__builtin_(debug)?trap) \("
    r"|^\* [( ]+[\w ]+\* \) (0|NULL|nullptr)[ )]* ="
)
_THROW = re.compile(r"\bthrow ((?:\w+ :: )*\w+|\")")
_READ_SOURCES = 400


class Refusals:
    def __init__(
        self, builds: Mapping[Side, Build], literals: NewLiterals, identities: Identities
    ) -> None:
        self._builds, self._literals, self._identities = builds, literals, identities
        self._lets_it_escape = functools.cache(self._find_lets_it_escape)

    def reason(self, side: Side, test: Test, failure: Failure) -> str:
        """Why the failure is a refusal. Empty if it is none."""
        if failure.is_uncaught_exception:
            names = [frame.function for frame in failure.frames]
            at = names.index("__cxa_throw") if "__cxa_throw" in names else len(names)
            throwers = failure.frames[at + 1 :]
            # What the standard library throws is nobody's decision.
            is_own = throwers and throwers[0].line and not test.source
            if is_own and self._lets_it_escape(side, Failure("", throwers)):
                return "the program already reports errors by exceptions that end it"
        elif (
            side == "after"
            and self._is_explicit(failure)
            and (new := self._literals.option_of(test))
        ):
            return f"the program ends itself on purpose, behind the new option {new}"
        return ""

    def _is_explicit(self, failure: Failure) -> bool:
        """Whether a new statement aborts in so many words, or calls a function that does."""
        frames, ends = failure.project_frames[: failure.helpers + 1], _ON_PURPOSE
        for frame in frames if failure.kind != "assertion" else ():
            source, at = self._identities.source("after", frame)
            if not any(ends.search(" ".join(s.words)) for s in source.statements[at : at + 1]):
                break
            if self._identities.is_added(frame):
                return True
            ends = re.compile(rf"\b{re.escape(bare_name(frame.function))} \(")
        return False

    def _find_lets_it_escape(self, side: Side, thrown: Failure) -> bool:
        """Whether the other side has a `throw` that nothing on the way to this one would catch."""
        other, on_the_way, whole = self._builds[other_side(side)], "", ""
        for frame in thrown.project_frames:
            assert frame.line
            own, at = self._identities.source(side, frame)
            source = SourceFile(frame.line.path, other.source_bytes(frame.line.path))
            whole += _text(source.statements)
            alike = (body for body in source.bodies if body.name == own.body_around(at).name)
            # The handler of a function's own `try` stands behind its body.
            for span in (body.positions for body in alike):
                on_the_way += _text(source.statements[span.start : span.stop + 1])
        if " catch (" in on_the_way:
            return False
        if " catch (" in whole:
            return bool(_THROW.search(on_the_way))
        paths = other.compiled[:_READ_SOURCES]
        texts = (other.source_bytes(path).decode(errors="replace") for path in paths)
        names = (syntax.names_in(text) for text in texts if "throw" in text)
        return bool(_THROW.search(whole)) or any("throw" in n and "catch" not in n for n in names)


def _text(statements: Sequence[Statement]) -> str:
    return "".join(f" {word}" for statement in statements for word in statement.words)
