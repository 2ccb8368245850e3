"""Runs drafts inside the project's own tests, to learn the values that they see on each side."""

import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast, get_args

from linehound.export.native import code
from linehound.export.native.aims import Aim
from linehound.export.native.assertions import Kind, Value, observing
from linehound.export.native.drafts import Draft
from linehound.export.native.edits import Files, Insertion, NotCompiled, Rejected, inserted
from linehound.export.native.patch_runs import CASE_SECONDS, in_batches
from linehound.export.native.project import BYTES, Project
from linehound.export.native.proof import Proof
from linehound.mutants import switch_of
from linehound.runtime.build.built import SOURCE
from linehound.runtime.suite.view import BuiltSuite

_NOTES = f"{SOURCE}/linehound-probe"
_PRELUDE = f'#define LINEHOUND_NOTES "{_NOTES}"\n{Path(__file__).with_name("probe.h").read_text()}'
_GIVEN_CONSTANT = re.compile(r"^\+.*(?:return|[^=!<>]=) *([A-Z][A-Z\d_]{3,});", re.MULTILINE)
# A draft's first and last note, a value by its number, or a named constant.
_BEGUN, _ENDED = "begun", "ended"
_Key = tuple[int, int | str]
# By the number of a draft, and what it has noted.
_Notes = dict[int, dict[int | str, set[Value | None]]]
_MAX_TEXT_BYTES, _MAX_NOTES_BYTES, _HANG_SECONDS = 400, 4 << 20, 60.0
# Variants are a gamble, and a run of them gets no longer than this.
_VARIANTS_SECONDS = 20.0
# Each draft has line numbers of its own, by which the compiler's errors name it.
_FIRST_LINE, _LINES_OF_ONE, _COMPILATIONS = 1_000_000, 1000, 4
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

    draft: Draft
    # On the right side, those that have one value in all runs.
    right: dict[int, Value]
    # On the wrong side, all values of each that was reached.
    wrong: dict[int, set[Value | None]]
    constants: dict[str, str]
    # Whether the wrong side began the draft and never came to its end.
    is_cut_short: bool

    @property
    def differs(self) -> bool:
        others = (self.wrong.get(key, {value}) != {value} for key, value in self.right.items())
        return self.is_cut_short or any(others)


def probed(
    project: Project, proof: Proof, aims: Sequence[Aim], drafts: Sequence[Draft], apart: bool
) -> Iterator[list[Seen]]:
    """For each of the aims, which share their right side and their build. Raises `Rejected`.

    With `apart` each draft runs in a process of its own, since many may crash or hang.
    """
    first = aims[0]
    with contextlib.ExitStack() as cleanup:
        probe, good = _compiled(project, proof, first, drafts, apart, cleanup)
        patience = _VARIANTS_SECONDS if apart else CASE_SECONDS
        if not (right := probe.notes(good, 2, patience, {})):
            raise Rejected("The project's tests do not run the new case.")
        whole = [number for number in sorted(right) if _ENDED in right[number]]
        patience = min(patience, _HANG_SECONDS)

        def seen(suite: BuiltSuite, switch: Mapping[str, str], numbers: list[int]) -> list[Seen]:
            chosen = "".join("01"[number in numbers] for number in range(len(probe.drafts)))
            notes = probe.notes(suite, 1, patience, {"LINEHOUND_DRAFTS": chosen, **switch})
            return [_seen(probe.drafts[n], right[n], notes.get(n, {})) for n in numbers]

        def differing(suite: BuiltSuite, switch: Mapping[str, str], some: list[int]) -> list[int]:
            results = seen(suite, switch, some) if some else []
            return [number for number, each in zip(some, results, strict=True) if each.differs]

        for aim in aims:
            with contextlib.ExitStack() as built:
                if aim.mutant and aim.build == "mutants":
                    bad, switch = good, {switch_of(aim.mutant.number): "1"}
                else:
                    bad = built.enter_context(proof.built(aim.build, aim.bad, probe.files))
                    switch = {}
                numbers = whole
                if apart:
                    # Of so many, some differ by chance, or by what another has left behind.
                    numbers = differing(bad, switch, whole)
                    numbers = sorted({*numbers} - {*differing(good, {}, numbers)})
                results = seen(bad, switch, numbers) if numbers else []
            yield results


def _compiled(
    project: Project,
    proof: Proof,
    aim: Aim,
    drafts: Sequence[Draft],
    apart: bool,
    cleanup: contextlib.ExitStack,
) -> tuple["_Probe", BuiltSuite]:
    """It is compiled again without the drafts that the errors blame."""
    patches = "\n".join(change.patch for change in project.subject.changes)
    tests = "\n".join(project.texts.values())
    names = [name for name in dict.fromkeys(_GIVEN_CONSTANT.findall(patches)) if name in tests]
    tries = _COMPILATIONS
    while True:
        probe = _Probe(project, proof, aim, drafts, names, apart)
        try:
            return probe, cleanup.enter_context(proof.built(aim.build, aim.good, probe.files))
        except NotCompiled as error:
            lines = map(int, re.findall(r":(\d+):\d+: (?:fatal )?error", str(error)))
            blamed = {(line - _FIRST_LINE) // _LINES_OF_ONE for line in lines}
            # The neighbour may not see the commit's constants.
            left = [draft for number, draft in enumerate(drafts) if names or number not in blamed]
            if not (tries := tries - 1) or not (names or 0 < len(left) < len(drafts)):
                raise
            drafts, names = left, []


def _seen(
    draft: Draft,
    right: Mapping[int | str, set[Value | None]],
    wrong: Mapping[int | str, set[Value | None]],
) -> Seen:
    steady = {key: v for key, values in right.items() if len(values) == 1 for v in values if v}
    return Seen(
        draft,
        {key: value for key, value in steady.items() if isinstance(key, int)},
        {key: values for key, values in wrong.items() if isinstance(key, int)},
        {k: v.text for k, v in steady.items() if isinstance(k, str) and k not in (_BEGUN, _ENDED)},
        _BEGUN in wrong and _ENDED not in wrong,
    )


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
    """The drafts' file, with cases in it that note what each draft looks at."""

    def __init__(
        self,
        project: Project,
        proof: Proof,
        aim: Aim,
        drafts: Sequence[Draft],
        names: list[str],
        apart: bool,
    ) -> None:
        self.drafts, self._proof, self._aim, self._apart = drafts, proof, aim, apart
        self._keys = list[_Key]()
        path, text = drafts[0].neighbour.path, drafts[0].neighbour.text
        prelude = f"#define LINEHOUND_DRAFT_COUNT {len(drafts)}\n{_PRELUDE}"
        insertions = [Insertion(path, 3 * text.startswith("\xef\xbb\xbf"), prelude)]
        # Processes of their own can start from one case, and so from the same fixture.
        cases = itertools.groupby(
            enumerate(drafts), lambda pair: pair[1].neighbour.case if apart else pair[0]
        )
        for at, (_, members) in enumerate(cases):
            body = ""
            for number, draft in members:
                own = self._noting(number, draft, names)
                own = f"LINEHOUND_APART({number}) {own} }}" if apart else own
                body += f"\n#line {_FIRST_LINE + number * _LINES_OF_ONE}\n{own}"
            body, words = f"{{{body}\n#line 1\n}}", ["probe", f"n{at}"]
            insertions += inclusions(draft, body)
            insertions += draft.neighbour.beside(project, words, body, draft.helpers)
        self._added: Files = inserted(project, dict.fromkeys(insertions))
        self.files = proof.alone(aim, self._added).files

    def notes(
        self, suite: BuiltSuite, runs: int, seconds: float, variables: Mapping[str, str]
    ) -> _Notes:
        view, notes = suite.first_view, _Notes()
        # A build may have run the tests of an earlier probe.
        view.ask(f"rm -f {_NOTES}*")
        likely = self._proof.likely_cases(self._aim, suite, self._added)
        are_new = bool(self._proof.new_cases(self._aim, suite, self._added))
        for cases in in_batches(likely) if are_new and self._apart else ([c] for c in likely):
            for rerun in range(runs):
                view.run(cases, seconds, rerun, variables=variables)
                said = view.ask(f"head -c {_MAX_NOTES_BYTES} {_NOTES}; rm -f {_NOTES}")
                for at, kind, text in re.findall(
                    r"(?m)^(\d{1,6}) (\w+) (\S*)$", said.decode(BYTES)
                ):
                    for number, key in self._keys[int(at) : int(at) + 1]:
                        notes.setdefault(number, defaultdict(set))[key].add(_value(kind, text))
                if not said:
                    break
            if notes and not are_new:
                break
        for number in self._complaining(suite) if self._apart else ():
            notes.get(number, {}).pop(_ENDED, None)
        return notes

    def _complaining(self, suite: BuiltSuite) -> Iterator[int]:
        """A check in a helper may fail and go on, and its framework then prints the place."""
        said = suite.first_view.ask(f"head -c {_MAX_NOTES_BYTES} {_NOTES}-said").decode(BYTES)
        _, *parts = re.split(r"\nlinehound-draft (\d{1,6})\n", said)
        place = re.compile(rf"{re.escape(Path(self.drafts[0].neighbour.path).name)}[:(]\d")
        pairs = zip(parts[::2], parts[1::2], strict=True)
        return (int(number) for number, text in pairs if place.search(text))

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


def _value(kind: str, text: str) -> Value | None:
    """The value that a probe has noted, or None if no assertion could expect it."""
    if kind in ("text", "string") and re.fullmatch(r"([\da-f]{2})*", text):
        content = bytes.fromhex(text)
        is_fit = len(content) <= _MAX_TEXT_BYTES and not re.search(rb"\0|/(src|tmp)/", content)
        return Value(cast(Kind, kind), code.literal(content)) if is_fit else None
    if kind not in get_args(Kind) or not re.fullmatch(r"-?\d[\d.]*(e[+-]\d+)?", text):
        return None
    return Value(cast(Kind, kind), repr(float(text)) if kind == "real" else text)
