"""Empties the cases around a new one, so that it compiles and runs in seconds.

Many runners cannot select a case, and with a sanitizer all of them may take many minutes.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from linehound.export.native import code
from linehound.export.native.edits import Files
from linehound.export.native.project import BYTES, Project
from linehound.runtime.library.cases import Case, cases_in
from linehound.tests import SOURCE_SUFFIXES

# The kind of a case that is a plain function. Any other has the name of its macro.
_FUNCTION = "function"
_LAST_STATEMENT = re.compile(r"(?:\breturn\b[^;]*|\bPASS\w*\(\));(?=\s*\}\Z)")
_PASSES = re.compile(r"(return *[A-Z\d_]*|return true|PASS\w*\(\));")
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(if|endif|define|undef|include)")


class Alone(NamedTuple):
    # With the patch, and without it.
    files: Files
    emptied: Files


def alone(project: Project, files: Files, listed: int) -> Alone:
    """`listed` is the number of tests that the project's runner can start one by one."""
    found = Alone(dict(files), {})
    for path in files.keys() & project.texts.keys():
        if not path.endswith(SOURCE_SUFFIXES):
            continue
        old, new = (_Source(path, t) for t in (project.texts[path], files[path].decode(BYTES)))
        # A row of a table is run by an old case.
        if not (old.cases and new.texts - old.texts):
            continue
        kind = Counter(map(old.kind_of, old.cases)).most_common(1)[0][0]
        untouched = old.texts & new.texts
        found.files[path], found.emptied[path] = (s.emptied(kind, untouched) for s in (new, old))
        # With so few tests for so many files, one of them runs several files.
        others = [other for other in _sources_beside(project, path, kind) if other not in files]
        for other in others if listed <= len(others) else ():
            source = _Source(other, project.texts[other])
            found.files[other] = found.emptied[other] = source.emptied(kind, source.texts)
    is_changed = any(text != project.read(path) for path, text in found.emptied.items())
    return found if is_changed else Alone(files, {})


def _sources_beside(project: Project, path: str, kind: str) -> list[str]:
    """A plain function of another file may be the one that leads to the new case."""
    return [
        other
        for other, text in project.texts.items()
        if posixpath.dirname(other) == posixpath.dirname(path) and other.endswith(SOURCE_SUFFIXES)
        if kind != _FUNCTION and kind in text
    ]


class _Source:
    def __init__(self, path: str, text: str) -> None:
        self._text = text
        self.cases: Sequence[Case] = cases_in(path, text.encode(BYTES))
        self.texts = {text[case.start : case.end] for case in self.cases}

    def kind_of(self, case: Case) -> str:
        return self._word_of(case) if case.is_macro else _FUNCTION

    def emptied(self, kind: str, texts: Collection[str]) -> bytes:
        """Each line keeps its number, for the compiler's errors."""
        text, done, pieces = self._text, 0, list[str]()
        for case in self.cases:
            is_chosen = self.kind_of(case) == kind and text[case.start : case.end] in texts
            if is_chosen and case.start >= done and (body := self._empty_body(case)):
                pieces += [text[done : case.body], body]
                done = case.end
        return "".join([*pieces, text[done:]]).encode(BYTES)

    def _word_of(self, case: Case) -> str:
        """The name of its macro or function."""
        return str(re.findall(r"(\w+)\s*\(", self._text[case.start : case.body])[0])

    def _empty_body(self, case: Case) -> str | None:
        """A body that only passes. None if other code needs the old one, or its end is unclear."""
        text, body = self._text, self._text[case.body : case.end]
        if not case.is_macro:
            functions = {self._word_of(each) for each in self.cases if not each.is_macro}
            is_helper = functions.intersection(re.findall(r"\w+", body))
            if is_helper or "test" not in self._word_of(case).lower():
                return None
        directives = Counter(_DIRECTIVE.findall(body))
        is_closed = code.indent_at(text, case.end - 1) == code.indent_at(text, case.start)
        if not is_closed or directives.pop("if", 0) != directives.pop("endif", 0) or directives:
            return None
        last = "".join(_LAST_STATEMENT.findall(body))
        if last and not _PASSES.fullmatch(last):
            return None
        return "{" + "\n" * body.count("\n") + last + "}"
