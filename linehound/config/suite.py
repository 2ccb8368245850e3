"""Turns a suite file, or a range of commits, into the cases of a campaign."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from linehound.config.loading import (
    file_settings,
    layered,
    load_settings,
    project_settings,
    user_settings,
    with_absolute_paths,
)
from linehound.config.suite_files import CASE_KEYS, MAX_TARGETS, TARGET_KEYS, Row, read_rows
from linehound.errors import UsageError
from linehound.runtime.source.git import Repository
from linehound.runtime.source.tracked import Tracked
from linehound.settings import Settings
from linehound.storage.campaign import PlannedRun
from linehound.targets import SubjectKind

_FILE_SUFFIXES = (".toml", ".csv", ".tsv", ".txt")
_LINE = re.compile(r".+:[1-9][0-9]{0,8}")
_SPREADSHEET_NUMBER = re.compile(r"\d[.,]\d+E[+-]?\d+|\dE[+-]\d+|\d{7,}[.,]0+|\d{1,3}(,\d{3})+")
_REMOTE = re.compile(r"[A-Za-z][\w+.-]*://|[\w.-]+@[\w.-]+:")
# With four bytes for each character, and a number after them, a name still fits into 255 bytes.
_MAX_NAME_CHARACTERS = 60


def load_suite(source: str, flags: Mapping[str, object]) -> list[PlannedRun]:
    """`source` is a TOML or CSV file, `A..B` or `last:N`."""
    is_file = os.path.lexists(source) or source.lower().endswith(_FILE_SUFFIXES)
    if not is_file and (source.startswith("last:") or re.search(r"\.\.(?!/)", source)):
        return _range_cases(source, load_settings(flags))
    if not os.path.lexists(source):
        raise UsageError(
            f"There is no file {source}. A suite is a TOML or CSV file, or a range of commits "
            "such as v1.0..HEAD or last:50."
        )
    Tracked().real_path(source, is_read=True)
    return list(_file_cases(Path(source), user_settings(flags)))


def _range_cases(source: str, settings: Settings) -> list[PlannedRun]:
    repository = Repository(settings.repo)
    if source.startswith("last:"):
        count = source.removeprefix("last:")
        if not re.fullmatch(r"[0-9]{1,9}", count) or not 1 <= int(count) <= MAX_TARGETS:
            raise UsageError(f"{source}: give a number from 1 to {MAX_TARGETS}, as in last:50.")
        selection = [f"--max-count={count}", repository.resolve("HEAD")]
    elif "..." in source:
        raise UsageError(
            f"{source} is one change, for `linehound commit`. "
            f"For each of its commits, write {source.replace('...', '..')}"
        )
    else:
        base, head = (repository.resolve(end or "HEAD") for end in source.split("..", 1))
        selection = [f"--max-count={MAX_TARGETS + 1}", f"{base}..{head}"]
    # A first commit has no parent to be compared with.
    commits = repository.commits("--min-parents=1", *selection)
    if len(commits) > MAX_TARGETS:
        raise UsageError(f"{source} has more than the limit of {MAX_TARGETS} commits. Split it.")
    if not commits:
        raise UsageError(
            f"{source} holds no commit with a parent in {repository.root}. A range is OLD..NEW; "
            "a shallow clone needs git fetch --unshallow."
        )
    names = _Names()
    return [
        PlannedRun(name=names.take(commit[:12]), kind="commit", target=commit, settings=settings)
        for commit in commits
    ]


def _file_cases(file: Path, chosen: dict[str, Any]) -> Iterator[PlannedRun]:
    defaults, rows = read_rows(file)
    shared = _row_settings(defaults, file.parent)
    shared_labels = _labels(defaults, TARGET_KEYS)
    projects: dict[str, tuple[dict[str, Any], str | None]] = {}
    names = _Names()
    for row in rows:
        own = layered(shared, _row_settings(row, file.parent))
        # A row's repository is part of what the row is, so --repo only stands in for a missing one.
        repo = own.get("repo") or chosen["repo"]
        if repo not in projects:
            projects[repo] = _project(repo)
        project, problem = projects[repo]
        labels = shared_labels | _labels(row, CASE_KEYS)
        kind, target, rev = _target(labels, row.source)
        if kind == "line" and "fixed" in labels:
            raise UsageError(f"{row.source}fixed names the fix of a commit, and not of a line.")
        short = re.sub(r"\b([0-9a-f]{12})[0-9a-f]{28,}\b", r"\1", target)
        yield PlannedRun(
            name=names.take(labels.get("name") or f"{Path(repo).name}-{short}"),
            kind=kind,
            target=target,
            rev=rev,
            settings=replace(Settings(**layered(layered(project, own), chosen)), repo=repo),
            fixed=labels.get("fixed", ""),
            problem=problem and row.source + problem,
        )


def _row_settings(row: Row, folder: Path) -> dict[str, Any]:
    written = {key: value for key, value in row.values.items() if key not in CASE_KEYS}
    values = file_settings(written, row.source)
    # An address is kept as it is, so that `_project` can say what is wrong with it.
    remote = {"repo": values.pop("repo")} if _REMOTE.match(values.get("repo", "")) else {}
    return with_absolute_paths(values, folder) | remote


def _project(repo: str) -> tuple[dict[str, Any], str | None]:
    """What the repository's linehound.toml sets, or else why the repository cannot be used."""
    if _REMOTE.match(repo):
        return {}, f"linehound clones nothing. Clone {repo} and name its folder."
    if not os.path.isdir(repo):
        return {}, f"there is no folder {repo}. Paths are relative to the suite's file."
    try:
        return project_settings(Path(repo)), None
    except UsageError as error:
        return {}, str(error)


def _labels(row: Row, keys: Iterable[str]) -> dict[str, str]:
    labels = {}
    for key in (key for key in keys if key in row.values):
        value = row.values[key]
        if not isinstance(value, str) or not (key == "name" or value.strip().isprintable()):
            raise UsageError(f"{row.source}{key} must be one line of text, in quotes.")
        if key != "name" and _SPREADSHEET_NUMBER.fullmatch(value):
            raise UsageError(
                f"{row.source}{key} is {value}: a spreadsheet has turned the commit's id into a "
                "number. Format the column as text and enter the id again."
            )
        if value.strip():
            labels[key] = value.strip()
    return labels


def _target(labels: dict[str, str], source: str) -> tuple[SubjectKind, str, str]:
    commit, line, either, rev = map(labels.get, TARGET_KEYS)
    if either and (line or commit):
        raise UsageError(f"{source}give either target, or commit or line.")
    if either:
        commit, line = (None, either) if ":" in either else (either, None)
    if line:
        if not _LINE.fullmatch(line):
            raise UsageError(f"{source}line is {line!r}, but must be FILE:LINE, as in src/a.c:42.")
        if commit and rev and commit != rev:
            raise UsageError(f"{source}commit and rev both name the line's revision. Keep one.")
        return "line", line, commit or rev or "HEAD"
    if target := commit or rev:
        return "commit", target, "HEAD"
    raise UsageError(f"{source}there is neither a commit nor a line. Give one, or remove the row.")


class _Names:
    """Names that are unique in a suite, whatever the letter case, and safe for a folder."""

    def __init__(self) -> None:
        self._last_numbers: dict[str, int] = {}

    def take(self, wish: str) -> str:
        words = re.sub(r"[^\w.]+|\.{2,}", "-", unicodedata.normalize("NFC", wish))
        name = stem = words.strip(".-")[:_MAX_NAME_CHARACTERS].rstrip(".-") or "case"
        while name.casefold() in self._last_numbers:
            self._last_numbers[stem.casefold()] += 1
            name = f"{stem}-{self._last_numbers[stem.casefold()]}"
        self._last_numbers[name.casefold()] = 1
        return name
