"""Exports a stored run, or the project's latest, as tests."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from linehound import cache
from linehound.config.trust import Trust
from linehound.errors import UsageError
from linehound.events import RunStarted
from linehound.export.cases import CaseMaker
from linehound.export.folder import Case, refuse_other_tests, write_cases
from linehound.export.proving import Prover
from linehound.folders import temporary_folder
from linehound.phrases import Tell
from linehound.runtime.source.git import Repository
from linehound.runtime.source.tracked import Tracked
from linehound.storage.folder import Folder
from linehound.storage.stored import StoredRun
from linehound.workflows.resuming import stored_builds

_DEFAULT_FOLDER = "tests/regression"


@cache.used_by_a_run()
def export(
    folder: Folder, to: Path | None, repo: str | None, everything: bool, trust: Trust, tell: Tell
) -> tuple[Path, list[Case]]:
    cases: list[Case] = []
    has_cmake = False
    for run, started in exportable(folder, repo, trust, tell):
        project = Path(started.settings.repo)
        to = Tracked().real_path(to or project / _DEFAULT_FOLDER)
        refuse_other_tests(to)
        has_cmake |= any(project.glob("CMakeLists.txt")) or any(project.glob("*/CMakeLists.txt"))
        with temporary_folder() as scratch:
            builds, prover = (
                functools.partial(stored_builds, started, tell),
                Prover(started, scratch, tell),
            )
            maker = CaseMaker(started, builds, prover, os.path.relpath(project, to))
            cases += maker.cases(run, everything, tell)
    if not cases or not to:
        raise no_test(folder)
    return to, write_cases(cases, to, has_cmake, tell)


def exportable(
    folder: Folder, repo: str | None, trust: Trust, tell: Tell
) -> Iterator[tuple[StoredRun, RunStarted]]:
    """Each run that tested something, with the settings that lead to its project as it lies now."""
    tell(f"Exporting {folder}")
    for run in map(StoredRun, folder.runs()):
        started = run.state.started
        if started.subject.sides:
            trust.check(run.folder, started.settings, loads_policy=False)
            project = Repository(repo or started.settings.repo).folder
            yield run, replace(started, settings=replace(started.settings, repo=str(project)))


def no_test(folder: Folder) -> UsageError:
    return UsageError(
        f"{folder} has no input that makes a case, so there is no test to export. Search longer "
        "with --budget, or give --seeds or a --model."
    )
