"""Puts cases and their runners into a folder of the project, overwriting nothing."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from linehound.errors import UsageError
from linehound.export.cases import Case
from linehound.folders import temporary_folder

RUNNER, CASES = "run.sh", "cases"
_TEMPLATES = Path(__file__).with_name("templates")
# By the name that each gets. Stored as they are called, tools would take two of them for ours.
_RUNNERS = {
    RUNNER: "run.sh",
    "stage.sh": "stage.sh",
    "regression.cmake": "regression.cmake",
    "test_regression.py": "pytest.py.txt",
}
_MARK = b"Written by `linehound export`"
# Git must neither convert the line ends of an input nor ignore one for its suffix.
_CASE_SETTINGS = {".gitattributes": b"* -text\n", ".gitignore": b"!*\n"}


def write_cases(cases: Iterable[Case], to: Path, tell: Callable[[str], None]) -> None:
    (to / CASES).mkdir(parents=True, exist_ok=True)
    for name, template in _RUNNERS.items():
        if not (to / name).exists():
            (to / name).write_bytes((_TEMPLATES / template).read_bytes())
    for case in cases:
        if os.path.lexists(to / CASES / case.name):
            tell(f"{case.name} is there already, and was left as it is.")
        else:
            _add(case, to)


def refuse_other_tests(to: Path) -> None:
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
