"""Puts a run's cases and their runners into a folder of the project, overwriting nothing."""

import os
from pathlib import Path

import platformdirs
from msgspec.structs import replace

from linehound.errors import LinehoundError, UsageError
from linehound.events import RunStarted
from linehound.folders import temporary_folder
from linehound.runtime.git import Repository
from linehound.storage.folder import Folder
from linehound.storage.log import read_records
from linehound.storage.stored import StoredRun
from linehound.workflows.export_cases import Case, cases_of
from linehound.workflows.prepare import Tell
from linehound.workflows.trust import Trust

RUNNER, CASES = "run.sh", "cases"
_DEFAULT_FOLDER = "tests/regression"
_TEMPLATES = Path(__file__).with_name("exported")
# By the name that each gets. Stored as they are called, tools would take two of them for ours.
_RUNNERS = {
    RUNNER: "run.sh",
    "regression.cmake": "regression.cmake",
    "test_regression.py": "pytest.py.txt",
}
_MARK = b"Written by `linehound export`"
# Git must neither convert the line ends of an input nor ignore one for its suffix.
_CASE_SETTINGS = {".gitattributes": b"* -text\n", ".gitignore": b"!*\n"}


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
        _refuse_other_tests(to)
        cases += cases_of(run, started, os.path.relpath(project, to), everything, tell)
    if not cases or not to:
        raise UsageError(
            f"{folder} has no input that shows a bug or runs a changed line to its end, so there "
            "is no test to export. Search longer with --budget, or give --seeds or a --model."
        )
    (to / CASES).mkdir(parents=True, exist_ok=True)
    for name, template in _RUNNERS.items():
        if not (to / name).exists():
            (to / name).write_bytes((_TEMPLATES / template).read_bytes())
    for case in cases:
        if os.path.lexists(to / CASES / case.name):
            tell(f"{case.name} is there already, and was left as it is.")
        else:
            _add(case, to)
    return to, cases


def _refuse_other_tests(to: Path) -> None:
    if to.exists() and not to.is_dir():
        raise UsageError(f"{to} is a file. Name a folder with --to.")
    for file in (to / name for name in _RUNNERS):
        if os.path.lexists(file) and not (file.is_file() and _MARK in file.read_bytes()):
            raise UsageError(
                f"{file} was not written by linehound, and is never overwritten. "
                "Name another folder with --to."
            )


def _add(case: Case, to: Path) -> None:
    """The case appears whole or not at all."""
    with temporary_folder(".linehound-", to) as temporary:
        folder = temporary / case.name
        folder.mkdir()
        for name, content in (case.files | _CASE_SETTINGS).items():
            (folder / name).write_bytes(content)
        folder.rename(to / CASES / case.name)
