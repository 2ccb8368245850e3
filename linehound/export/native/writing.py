"""With no model: tries each way to add a test to the suite, the least intrusive first."""

import itertools
from collections.abc import Iterator

from linehound.export.native.aims import Aim
from linehound.export.native.data_files import DataFiles
from linehound.export.native.dialogues import as_dialogue
from linehound.export.native.drafts import drafts
from linehound.export.native.edits import Files, Patch, Rejected
from linehound.export.native.probing import probed
from linehound.export.native.project import Project
from linehound.export.native.proof import Proof
from linehound.export.native.rows import as_rows
from linehound.export.native.settling import settled
from linehound.phrases import Tell

_FORMS_TRIED = 3


def written(project: Project, proof: Proof, aim: Aim, tell: Tell) -> Patch | None:
    """A patch is unproved only if the project has no test command, or it is for a corpus."""
    data = DataFiles(project, proof, aim, aim.input_name) if aim.input_name else None
    corpus = data.in_corpus() if data else None

    def ways() -> Iterator[Files]:
        # These expect all that the right side prints.
        if aim.choice.expects_stdout:
            yield from data.with_expected_output() if data else ()
            for way in (as_rows, as_dialogue) if proof.command else ():
                yield from way(project, aim)
        if proof.command:
            yield from _as_cases(project, proof, aim, tell)
            yield from data.by_itself() if data else ()
        yield from filter(None, [corpus])

    for files in ways():
        try:
            return proof.prove(aim, files) if proof.command else _unproved(proof, aim, files)
        except Rejected as reason:
            tell(f"Not added to {min(files)}: {str(reason).splitlines()[0]}")
    return _unproved(proof, aim, corpus) if corpus else None


def _as_cases(project: Project, proof: Proof, aim: Aim, tell: Tell) -> Iterator[Files]:
    for group in drafts(project, aim):
        path = group[0].neighbour.path
        tell(f"Trying the test beside those of {path}")
        try:
            seen = probed(project, proof, aim, group)
        except Rejected as reason:
            tell(f"Not added to {path}: {' '.join(str(reason).splitlines()[:2])}")
            continue
        each = [list(settled(project, aim, *pair)) for pair in zip(group, seen, strict=True)]
        shortest = sorted(filter(None, each), key=lambda forms: len(forms[0][path]))
        if not shortest:
            tell(f"Not added to {path}: nothing that it can assert there differs.")
        yield from itertools.islice(itertools.chain.from_iterable(shortest), _FORMS_TRIED)


def _unproved(proof: Proof, aim: Aim, files: Files) -> Patch:
    result = f"Its input fails on {aim.bad.name} and passes on {aim.good.name}."
    evidence = f"{result} No test command of the project's was seen to run it."
    return proof.patch(files)._replace(evidence=evidence)
