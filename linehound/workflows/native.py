"""Exports a run's most telling test as a patch to the project's own test suite."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from linehound import cache
from linehound.config.trust import Trust
from linehound.errors import ModelError, UsageError
from linehound.export.folder import holds, numbered, write_files
from linehound.export.native import names
from linehound.export.native.aims import Aim
from linehound.export.native.asking import Asker
from linehound.export.native.author import Author
from linehound.export.native.edits import Edit, Patch, applied
from linehound.export.native.findings import aims_of, findings_of
from linehound.export.native.formatting import formatter, has_style
from linehound.export.native.gaps import Gaps
from linehound.export.native.project import Project
from linehound.export.native.proof import Proof
from linehound.phrases import Tell
from linehound.report import write_reports
from linehound.report.model import PatchResult
from linehound.report.patch import (
    PATCH_FILE,
    catch_differences,
    catch_everything,
    has_open_mutants,
)
from linehound.report.result import read_result
from linehound.runtime.llm.backends import open_model
from linehound.runtime.source.tracked import Tracked
from linehound.settings import Settings
from linehound.storage.folder import Folder
from linehound.workflows.export import exportable, no_test
from linehound.workflows.resuming import stored_builds

UNWRITTEN = "No test could be added to the project's suite and proved there."
_WITHOUT = "leave out --native for a case that runs by itself"


class Unwritten(UsageError):
    """There is something to show, but a model or an agent has to write the test."""

    def __init__(self, aims: Sequence[Aim], command: str | None) -> None:
        advice = f"Name a --model to write one, search with a longer --budget, or {_WITHOUT}."
        super().__init__(f"{UNWRITTEN} {advice}")
        self.aims, self.command = aims, command


@cache.used_by_a_run()
def export_native(
    folder: Folder,
    to: Path | None,
    repo: str | None,
    given: Settings,
    trust: Trust,
    tell: Tell,
    edits: Sequence[Edit] = (),
) -> PatchResult | None:
    """There is no patch if the project's own tests catch all that a new one could.

    `given` has the model, which is never taken from a stored run, and perhaps the test command
    and the accepted changes. With `edits`, nothing is written, and they get the proof.
    """
    if to and to.exists() and not to.is_dir():
        raise UsageError(f"{to} is a file. Name a folder with --to.")
    if not (runs := list(exportable(folder, repo, trust, tell))):
        raise no_test(folder)
    (run, started), *more = runs
    if more:
        raise UsageError(f"--native takes one run. Name one, such as {run.folder}")
    result = read_result(run)
    if (is_guarded := catch_everything(result)) and not has_open_mutants(result):
        return None
    findings = findings_of(run, catch_differences(result), given.accept)
    if result.kind != "commit" or "before" not in run.state.subject.sides:
        raise UsageError(f"--native needs the run of a commit that has a parent, so {_WITHOUT}.")
    if not started.settings.sandbox:
        raise UsageError(f"The project's tests need the sandbox, so {_WITHOUT}.")
    tests = given.project_tests or started.settings.project_tests
    started = replace(started, settings=replace(started.settings, project_tests=tests))
    project = Project(started, stored_builds(started, tell), run.state.suite)
    with contextlib.ExitStack() as cleanup:
        gaps = Gaps(project, run, result, tell)
        proof = Proof(project, gaps, cleanup, tell)
        if (edits or given.has_model or not findings) and not proof.command:
            raise UsageError(
                "Found no command that runs the project's tests, so no patch could be proved. "
                f"Give it with --project-tests, or {_WITHOUT}."
            )
        author = Author(project, proof, aims_of(project, run, findings, cleanup), gaps, tell)
        if edits:
            patch: Patch | None = proof.prove(author.aims(), applied(project, edits))
        else:
            patch = _best(project, proof, author, given, tell, cleanup)
        if not patch and (is_guarded or author.is_needless):
            return None
        if not patch:
            raise Unwritten(author.aims(), proof.command)
    if not formatter() and any(has_style(project, path) for path in patch.paths):
        tell("To have the patch follow your .clang-format: apt-get install clang-format")
    place = to or (Path(folder.location) if Path(folder.location).is_dir() else Path())
    file = _save(patch, place, "-".join(names.words_for(project.subject, patch.aim)))
    text = patch.text.decode(errors="replace")
    offer = PatchResult(
        str(file), text, patch.paths, patch.added_lines, patch.evidence, patch.proved_by
    )
    # The patch holds the user's sources, and an object store may be somebody else's.
    if not (to or run.folder.is_remote):
        run.folder.write(PATCH_FILE, msgspec.json.encode(offer))
        write_reports(run)
    return offer


def _best(
    project: Project,
    proof: Proof,
    author: Author,
    given: Settings,
    tell: Tell,
    cleanup: contextlib.ExitStack,
) -> Patch | None:
    """A model words linehound's own patch better, or else writes one for any of the aims."""
    model = given.has_model and open_model(given.model, given.api_base, given.context_window)
    patch = author.of_findings()
    # What linehound could make of a mutant takes minutes, and a model does that better.
    if not (patch or model):
        return author.of_gaps(cleanup)
    if model and (aims := [patch.aim] if patch else author.aims()):
        try:
            return Asker(project, proof, aims, patch, tell).patch(model)
        except ModelError as error:
            if not (patch := patch or author.of_gaps(cleanup)):
                raise
            tell(f"{str(error).splitlines()[0]} The patch that needs no model stands.")
    return patch


def _save(patch: Patch, folder: Path, name: str) -> Path:
    folder = Tracked().real_path(folder)
    files = (folder / f"{each}.patch" for each in numbered(name))
    file = next(f for f in files if not os.path.lexists(f) or holds(f, patch.text, more=0))
    if not file.exists():
        write_files(folder, {file.name: patch.text})
    return file
