"""linehound from Python. docs/storage.md has an example."""

import os
from collections.abc import Iterable, Sequence
from typing import TypedDict, Unpack

from linehound.config.loading import load_settings
from linehound.report.model import Result
from linehound.report.result import read_result
from linehound.settings import (
    CommitInfo,
    Effort,
    FailOn,
    Goal,
    Level,
    MessageVariant,
    Sanitizer,
    Technique,
)
from linehound.storage.stored import StoredRun
from linehound.workflows import single
from linehound.workflows.conductor import Silent
from linehound.workflows.pending import chosen_work

Location = str | os.PathLike[str]
Locations = Location | Iterable[Location]
# Seconds, or text such as "5m".
Duration = float | str


class Options(TypedDict, total=False):
    """The command line's settings. They win over LINEHOUND_* variables and linehound.toml."""

    repo: Location
    run: str
    harness: Location
    suffix: str
    build: str
    define: str | Sequence[str]
    mount: Location | Sequence[Location]
    public_headers: str | Sequence[str]
    test_cflags: str
    test_libs: str
    project_tests: str
    sanitizers: Sequence[Sanitizer]
    sandbox: bool
    timeout: Duration
    goal: Goal
    policy: str
    without: Sequence[Technique]
    seeds: Location
    report: Location
    embeddings: bool
    seed: int
    keep_going: bool
    model: str
    api_base: str
    judge_model: str
    judge_api_base: str
    reasoning_effort: Effort
    model_guard: bool
    temperature: float
    context_window: int
    iterations: int
    commit_info: CommitInfo
    message: str
    description: str
    message_variant: MessageVariant
    model_command: bool
    feedback: bool
    budget: Duration
    deadline: Duration
    max_calls: int
    max_tokens: int
    max_cost: float
    minimise_for: Duration
    workers: int
    address: str
    out: Location
    require: Level
    fail_on: FailOn
    accept: str | Sequence[str]
    hide_inputs: bool


def commit(
    rev: str = "HEAD",
    *,
    test: Locations = (),
    uncommitted: bool = False,
    staged: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Search for a test of a commit, or of BASE...HEAD. Call it from the main thread."""
    work, settings = chosen_work(uncommitted, staged), load_settings(options)
    run = single.search("commit", rev, settings, Silent(), test_folders=_paths(test), work=work)
    return read_result(run)


def line(
    place: str,
    rev: str = "HEAD",
    *,
    test: Locations = (),
    uncommitted: bool = False,
    staged: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Search for an input that executes FILE:LINE. Call it from the main thread."""
    work, settings = chosen_work(uncommitted, staged), load_settings(options)
    run = single.search(
        "line", place, settings, Silent(), rev, test_folders=_paths(test), work=work
    )
    return read_result(run)


def check(
    rev: str,
    inputs: Locations = (),
    *,
    test: Locations = (),
    uncommitted: bool = False,
    staged: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Judge inputs, or tests' folders, on both sides of a commit, with no model and no Ray."""
    work, settings = chosen_work(uncommitted, staged), load_settings(options)
    run = single.check(
        rev, _paths(inputs), settings, Silent(), test_folders=_paths(test), work=work
    )
    return read_result(run)


def open_run(folder: Location) -> Result:
    """The result of a stored run, which need not have finished. Nothing is run or written."""
    return read_result(StoredRun(folder))


def _paths(given: Locations) -> list[str]:
    return [
        os.fspath(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)
    ]
