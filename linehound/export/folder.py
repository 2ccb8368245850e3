"""Puts cases and their runners into a folder of the project, overwriting nothing."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from linehound.errors import UsageError
from linehound.folders import temporary_folder
from linehound.phrases import Tell

RUNNER, STEPS, CASES, SCRIPT = "run.sh", "steps.sh", "cases", "case.sh"
_CMAKE, _PYTEST = "regression.cmake", "test_regression.py"
_TEMPLATES = Path(__file__).with_name("templates")
# By the name that each gets. Stored as it is called, pytest would take one for a test of ours.
_RUNNERS = {RUNNER: RUNNER, STEPS: STEPS, _CMAKE: _CMAKE, _PYTEST: "pytest.py.txt"}
_MARK = b"Written by `linehound export`"
# Git must neither convert the line ends of an input nor ignore one for its suffix.
_GIT_SETTINGS = {".gitattributes": b"* -text\n", ".gitignore": b"!*\n"}


class Case(NamedTuple):
    name: str
    about: str
    # The case's chief file.
    input_name: str
    files: dict[str, bytes]
    # The lines of its script that start programs.
    step: str = ""


def write_cases(cases: Iterable[Case], to: Path, has_cmake: bool, tell: Tell) -> list[Case]:
    """Returns them with the names that they have there."""
    write_runner(to, has_cmake)
    return [_add(case, to, tell) for case in cases]


def write_runner(to: Path, has_cmake: bool) -> None:
    """Those for CTest and pytest come only with the first export, so that they can be deleted."""
    is_first = not (to / RUNNER).exists()
    names = [RUNNER, STEPS, *[_PYTEST] * is_first, *[_CMAKE] * (is_first and has_cmake)]
    files = {name: (_TEMPLATES / _RUNNERS[name]).read_bytes() for name in names}
    files |= {f"{CASES}/{name}": content for name, content in _GIT_SETTINGS.items()}
    write_files(to, {name: files[name] for name in files if not os.path.lexists(to / name)})


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def refuse_other_tests(to: Path) -> None:
    if to.exists() and not to.is_dir():
        raise UsageError(f"{to} is a file. Name a folder with --to.")
    if (to / CASES).is_symlink() or (to / CASES).is_file():
        raise UsageError(f"{to / CASES} is not a plain folder. Name another with --to.")
    for file in (to / name for name in _RUNNERS):
        if os.path.lexists(file) and not holds(file, _MARK):
            raise UsageError(
                f"{file} was not written by linehound, and is never overwritten. "
                "Name another folder with --to."
            )


def numbered(name: str) -> Iterator[str]:
    """The name, and those to try if it is taken."""
    return itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))


def _add(case: Case, to: Path, tell: Tell) -> Case:
    """The case appears whole or not at all."""
    places = (to / CASES / name for name in numbered(case.name))
    place = next(p for p in places if not os.path.lexists(p) or _is_same(p, case))
    if place.exists():
        tell(f"{place.name} is there already, and was left as it is.")
    else:
        with temporary_folder(".linehound-", to) as temporary:
            write_files(temporary / place.name, case.files)
            (temporary / place.name).rename(place)
    return case._replace(name=place.name)


def _is_same(folder: Path, case: Case) -> bool:
    """Whether it has the same test, perhaps with lines added or other expectations."""
    wanted = [(SCRIPT, line) for line in case.step.encode(errors="surrogateescape").splitlines()]
    wanted += [(name, content) for name, content in case.files.items() if name != SCRIPT]
    return all(holds(folder / name, content) for name, content in wanted)


def holds(file: Path, content: bytes, more: int = 1 << 20) -> bool:
    """Whether the file has the content and at most `more` bytes. A branch's link is not read."""
    is_plain = os.path.realpath(file) == str(file) and file.is_file()
    return is_plain and file.stat().st_size <= len(content) + more and content in file.read_bytes()
