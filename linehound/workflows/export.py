"""Exports a stored run, or the project's latest, as tests."""

import functools
import os
from pathlib import Path

import platformdirs
from msgspec.structs import replace

from linehound.config.trust import Trust
from linehound.errors import LinehoundError, UsageError
from linehound.events import RunStarted
from linehound.export.cases import Case, cases_of
from linehound.export.folder import refuse_other_tests, write_cases
from linehound.runtime.source.git import Repository
from linehound.storage.folder import Folder
from linehound.storage.log import read_records
from linehound.storage.stored import StoredRun
from linehound.workflows.prepare import Tell
from linehound.workflows.resuming import stored_builds

_DEFAULT_FOLDER = "tests/regression"


def latest_run(repo: str) -> Folder:
    root = Repository(repo).root
    runs = (platformdirs.user_state_path("linehound") / "runs").glob("*/")
    for path in sorted(runs, key=_start_of, reverse=True):
        try:
            started = next(read_records(Folder(path))).event
            if isinstance(started, RunStarted) and Repository(started.settings.repo).root == root:
                return Folder(path)
        except LinehoundError:
            continue  # a campaign, or a run of a repository that is gone
    raise UsageError(
        f"Found no run of {root}. Make one with `linehound commit`, or name the folder of one "
        "that was made with --out."
    )


def _start_of(run: Path) -> tuple[list[str], float]:
    """A run's name begins with its date and time, to the second."""
    return run.name.split("-")[:2], run.stat().st_mtime


def export(
    folder: Folder, to: Path | None, repo: str | None, everything: bool, trust: Trust, tell: Tell
) -> tuple[Path, list[Case]]:
    tell(f"Exporting {folder}")
    cases: list[Case] = []
    for run in map(StoredRun, folder.runs()):
        started = run.state.started
        if not started.subject.sides:
            continue
        trust.check(run.folder, started.settings, loads_policy=False)
        project = Repository(repo or started.settings.repo).folder
        started = replace(started, settings=replace(started.settings, repo=str(project)))
        to = (to or project / _DEFAULT_FOLDER).resolve()
        refuse_other_tests(to)
        builds = functools.partial(stored_builds, started, tell)
        cases += cases_of(run, started, builds, os.path.relpath(project, to), everything, tell)
    if not cases or not to:
        raise UsageError(
            f"{folder} has no input that shows a bug or runs a changed line to its end, so there "
            "is no test to export. Search longer with --budget, or give --seeds or a --model."
        )
    write_cases(cases, to, tell)
    return to, cases
