"""Runs drafts inside the project's own tests, to learn the values that they see on each side."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, cast, get_args

from linehound.export.native import code
from linehound.export.native.aims import Aim, Code
from linehound.export.native.assertions import Kind, Value, observing
from linehound.export.native.drafts import Draft
from linehound.export.native.edits import Files, Insertion, NotCompiled, Rejected, inserted
from linehound.export.native.patch_runs import CASE_SECONDS
from linehound.export.native.project import Project
from linehound.export.native.proof import Proof
from linehound.runtime.build.built import SOURCE

_NOTES = f"{SOURCE}/linehound-probe"
_PRELUDE = f'#define LINEHOUND_NOTES "{_NOTES}"\n{Path(__file__).with_name("probe.h").read_text()}'
_GIVEN_CONSTANT = re.compile(r"^\+.*(?:return|[^=!<>]=) *([A-Z][A-Z\d_]{3,});", re.MULTILINE)
# A draft's first and last note, a value by its number, or a named constant.
_BEGUN, _ENDED = "begun", "ended"
_Key = tuple[int, int | str]
_MAX_TEXT_BYTES, _HANG_SECONDS = 400, 60.0
_CXX_HEADER = re.compile(r"<c(std\w+|string|assert)>")
_SYSTEM_HEADERS = {
    "assert.h": r"\bassert ?\(",
    "stddef.h": r"\bsize_t\b",
    "stdint.h": r"\bu?int(\d+|ptr)_t\b",
    "stdlib.h": r"\b(calloc|malloc|free) ?\(",
    "string.h": r"\b(str(cmp|len|cpy)|mem(cpy|set|cmp)) ?\(",
}


class Seen(NamedTuple):
    """What one draft has seen. Its expressions are numbered as `observing` gives them."""

    # On the right side, those that have one value in all runs.
    right: dict[int, Value]
    # On the wrong side, all values of each that was reached.
    wrong: dict[int, set[Value | None]]
    constants: dict[str, str]
    # Whether the wrong side began the draft and never came to its end.
    is_cut_short: bool


def probed(project: Project, proof: Proof, aim: Aim, drafts: Sequence[Draft]) -> list[Seen]:
    """Raises `Rejected`."""
    patches = "\n".join(change.patch for change in project.subject.changes)
    tests = "\n".join(project.texts.values())
    names = [name for name in dict.fromkeys(_GIVEN_CONSTANT.findall(patches)) if name in tests]
    # The neighbour may not see the commit's constants.
    with contextlib.suppress(NotCompiled):
        if names:
            return _Probe(project, proof, aim, drafts, names).seen()
    return _Probe(project, proof, aim, drafts, []).seen()


def inclusions(draft: Draft, body: str) -> Iterator[Insertion]:
    """Includes the headers that the body needs, and the neighbour's file has not needed."""
    path, text = draft.neighbour.path, draft.neighbour.text
    needed = [f'"{header}"' for header in draft.headers]
    for header, use in _SYSTEM_HEADERS.items():
        if re.search(use, body) and not re.search(use, text):
            needed.append(f"<c{header[:-2]}>" if _CXX_HEADER.search(text) else f"<{header}>")
    for header in needed:
        if not re.search(rf"[<\"/]c?{re.escape(header[1:-1].removesuffix('.h'))}(\.h)?[>\"]", text):
            lines = list(
                re.finditer(r"(?m)^#include\s*(.).*\n", text[: draft.neighbour.case.start])
            )
            alike = [line for line in lines if line[1] == header[0]] or lines
            # The first is the least likely to stand under a condition.
            yield Insertion(path, alike[0].end() if alike else 0, f"#include {header}\n")


class _Probe:
    def __init__(
        self, project: Project, proof: Proof, aim: Aim, drafts: Sequence[Draft], names: list[str]
    ) -> None:
        self._proof, self._aim, self._count, self._keys = proof, aim, len(drafts), list[_Key]()
        path, text = drafts[0].neighbour.path, drafts[0].neighbour.text
        insertions = [Insertion(path, 3 * text.startswith("\xef\xbb\xbf"), _PRELUDE)]
        for number, draft in enumerate(drafts):
            body, words = self._noting(number, draft, names), ["probe", f"n{number}"]
            insertions += inclusions(draft, body)
            insertions += draft.neighbour.beside(project, words, body, draft.helpers)
        self._files: Files = inserted(project, dict.fromkeys(insertions))
        self._alone = proof.alone(aim, self._files).files

    def seen(self) -> list[Seen]:
        right = self._notes(self._aim.good, 2, CASE_SECONDS)
        if not right:
            raise Rejected("The project's tests do not run the new case.")
        wrong, found = self._notes(self._aim.bad, 1, _HANG_SECONDS), []
        for number in range(self._count):
            own = ((key, values) for (n, key), values in right.items() if n == number)
            steady = {key: v for key, values in own if len(values) == 1 for v in values if v}
            theirs = {key: values for (n, key), values in wrong.items() if n == number}
            is_whole = _ENDED in steady
            found.append(
                Seen(
                    {key: v for key, v in steady.items() if isinstance(key, int) and is_whole},
                    {key: values for key, values in theirs.items() if isinstance(key, int)},
                    {
                        key: v.text
                        for key, v in steady.items()
                        if isinstance(key, str) and key not in (_BEGUN, _ENDED)
                    },
                    is_whole and _BEGUN in theirs and _ENDED not in theirs,
                )
            )
        return found

    def _noting(self, number: int, draft: Draft, names: list[str]) -> str:
        def note(key: int | str, expression: str, is_truth: bool = False) -> str:
            self._keys.append((number, key))
            if is_truth:
                return f"linehound_truth({len(self._keys) - 1}, ({expression}) ? 1 : 0);"
            return f"linehound_show({len(self._keys) - 1}, {expression});"

        changes, at = [], 0
        block = code.block_of(draft.neighbour.path, draft.body)
        for statement, observed in observing(block, draft.is_program):
            notes = [note(each.constant, each.constant) for each in observed if each.constant]
            notes += (note(n, code.text_of(o.node), o.is_truth) for n, o in enumerate(observed, at))
            changes.append((statement, f"{{ {' '.join(notes)} }}"))
            at += len(observed)
        opening = " ".join([note(_BEGUN, "1"), *(note(name, name) for name in names)])
        return f"{{ {opening} {code.rewritten(draft.body, changes)} {note(_ENDED, '1')}\n}}"

    def _notes(self, side: Code, runs: int, seconds: float) -> dict[_Key, set[Value | None]]:
        proof, aim, notes = self._proof, self._aim, defaultdict[_Key, set[Value | None]](set)
        with proof.built(aim.build, side, self._alone) as suite:
            view, begun = suite.first_view, set[int]()
            # A build may have run the tests of an earlier probe.
            view.ask(f"rm -f {_NOTES}")
            for case in proof.likely_cases(aim, suite, self._files):
                for rerun in range(runs):
                    view.run([case], seconds, rerun)
                    said = view.ask(f"head -c 1000000 {_NOTES}; rm -f {_NOTES}").decode("latin-1")
                    for at, kind, text in re.findall(r"(?m)^(\d{1,6}) (\w+) (\S*)$", said):
                        for key in self._keys[int(at) : int(at) + 1]:
                            notes[key].add(_value(kind, text))
                            begun.add(key[0])
                    if not said:
                        break
                if len(begun) == self._count:
                    break
        return notes


def _value(kind: str, text: str) -> Value | None:
    """The value that a probe has noted, or None if no assertion could expect it."""
    if kind in ("text", "string") and re.fullmatch(r"([\da-f]{2})*", text):
        content = bytes.fromhex(text)
        is_fit = len(content) <= _MAX_TEXT_BYTES and not re.search(rb"\0|/(src|tmp)/", content)
        return Value(cast(Kind, kind), code.literal(content)) if is_fit else None
    if kind not in get_args(Kind) or not re.fullmatch(r"-?\d[\d.]*(e[+-]\d+)?", text):
        return None
    return Value(cast(Kind, kind), repr(float(text)) if kind == "real" else text)
