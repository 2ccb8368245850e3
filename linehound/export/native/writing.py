"""With no model: tries each way to add a test to the suite, the least intrusive first."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from linehound.export.native.aims import Aim, Shown
from linehound.export.native.data_files import DataFiles
from linehound.export.native.dialogues import as_dialogue
from linehound.export.native.drafts import drafts
from linehound.export.native.edits import Files, Patch, Rejected
from linehound.export.native.probing import Seen, probed
from linehound.export.native.project import Project
from linehound.export.native.proof import ADDED_LINES, Proof
from linehound.export.native.rows import as_rows
from linehound.export.native.script_cases import as_script
from linehound.export.native.settling import settled
from linehound.export.native.shell_cases import as_command
from linehound.export.native.variants import variants
from linehound.phrases import Tell, count
from linehound.targets import BuildName

_FORMS_TRIED = 3
# Each costs a compilation and a run of the project's tests.
_LIKELY_CAUGHT = 5
# After so long, the variants of one file are tried on no further wrong code.
_VARYING_SECONDS = 150.0


def written(project: Project, proof: Proof, aim: Shown, tell: Tell) -> Patch | None:
    """A patch is unproved only if the project has no test command, or it is for a corpus."""
    if aim.choice.test.fails_an_allocation:
        tell("The test needs an allocation to fail, and only a case of `export` arranges that.")
        return None
    data = DataFiles(project, proof, aim, aim.input_name) if aim.input_name else None
    corpus = data.in_corpus() if data else None

    def ways() -> Iterator[Files]:
        # Some forms expect all that the right side prints.
        is_output_right = aim.choice.expects_stdout
        yield from data.with_expected_output() if data and is_output_right else ()
        if proof.command:
            yield from as_script(project, aim)
            yield from as_command(project, proof, aim)
            for way in (as_rows, as_dialogue) if is_output_right else ():
                yield from way(project, aim)
            yield from _as_cases(project, proof, aim, tell)
            yield from data.by_itself() if data else ()
        yield from filter(None, [corpus])

    for files in ways():
        try:
            return proof.prove([aim], files) if proof.command else _unproved(proof, aim, files)
        except Rejected as reason:
            _say_why_not(tell, min(files), reason)
    return _unproved(proof, aim, corpus) if corpus else None


def varied(project: Project, proof: Proof, aims: Sequence[Aim], tell: Tell) -> Patch | None:
    """A variant of one of the project's cases that meets one of the aims."""
    for aim, seen in _variants_seen(project, proof, aims, tell):
        forms = _shortest(project, aim, seen)
        for files in forms if forms and not proof.is_caught(aim) else ():
            try:
                return proof.prove(aim.in_each_build, files)
            except Rejected as reason:
                _say_why_not(tell, min(files), reason)
    return None


def _variants_seen(
    project: Project, proof: Proof, aims: Sequence[Aim], tell: Tell
) -> Iterator[tuple[Aim, list[Seen]]]:
    """What an unvaried case tells apart comes last, since that case most likely catches it."""
    # Its sanitizer sees a variant that is itself at fault.
    build: BuildName = "mutants" if any(aim.mutant for aim in aims) else "after"
    last: list[tuple[Aim, list[Seen]]] = []
    for group in variants(project, proof.compiled_sources(build)):
        if not (left := [aim for aim in aims if all(aim is not other for other, _ in last)]):
            break
        path, first = group[0].neighbour.path, list[tuple[Aim, list[Seen]]]()
        tell(f"Trying {count(len(group), 'variant')} of the cases in {path}")
        deadline = time.monotonic() + _VARYING_SECONDS
        results = probed(project, proof, [replace(aim, build=build) for aim in left], group, True)
        try:
            for aim, seen in zip(left, results, strict=True):
                is_unvaried = any(each.differs and not each.draft.change for each in seen)
                (last if is_unvaried else first).append((aim, seen))
                if time.monotonic() > deadline:
                    break
        except Rejected as reason:
            _say_why_not(tell, path, reason)
        yield from first
    yield from last[:_LIKELY_CAUGHT]


def _as_cases(project: Project, proof: Proof, aim: Shown, tell: Tell) -> Iterator[Files]:
    for group in drafts(project, aim):
        path = group[0].neighbour.path
        tell(f"Trying the test beside those of {path}")
        try:
            (seen,) = probed(project, proof, [aim], group, False)
            if not (forms := _shortest(project, aim, seen)):
                raise Rejected("Nothing that it can assert there differs.")
            yield from forms
        except Rejected as reason:
            _say_why_not(tell, path, reason)


def _shortest(project: Project, aim: Aim, seen: Sequence[Seen]) -> list[Files]:
    """The lean form of a draft may have lost a step that it needs, so its whole one follows."""

    def added_lines(files: Files) -> int:
        return sum(new.count(b"\n") - project.texts[p].count("\n") for p, new in files.items())

    each = (
        [f for f in settled(project, aim, one) if added_lines(f) <= ADDED_LINES] for one in seen
    )
    shortest = sorted(filter(None, each), key=lambda forms: added_lines(forms[0]))
    return list(itertools.islice(itertools.chain.from_iterable(shortest), _FORMS_TRIED))


def _say_why_not(tell: Tell, path: str, reason: Rejected) -> None:
    tell(f"Not added to {path}: {' '.join(str(reason).splitlines()[:2])}")


def _unproved(proof: Proof, aim: Aim, files: Files) -> Patch:
    result = f"Its input fails on {aim.bad.name} and passes on {aim.good.name}."
    evidence = f"{result} No test command of the project's was seen to run it."
    return proof.patch(aim, files)._replace(evidence=evidence)
