"""One run: of a commit, of a line, or of given inputs."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from linehound.actors.local import run_here
from linehound.actors.messages import Launch
from linehound.config.given_tests import read_tests
from linehound.config.trust import UNTRUSTED, Trust
from linehound.errors import Interrupted, ToolError, UsageError
from linehound.report import write_reports
from linehound.runtime.fuzz import seeds
from linehound.settings import NO_MODEL, Settings
from linehound.storage.campaign import PlannedRun
from linehound.storage.folder import Folder
from linehound.storage.stored import StoredRun
from linehound.targets import Work
from linehound.workflows import launching, resuming
from linehound.workflows.conductor import Display, conduct


def search(
    kind: Literal["commit", "line"],
    target: str,
    settings: Settings,
    display: Display,
    rev: str = "HEAD",
    given: list[seeds.Seed] | None = None,
    test_folders: Sequence[str] = (),
    work: Work | None = None,
) -> StoredRun:
    deadline = settings.deadline and time.monotonic() + settings.deadline
    tests = read_tests(test_folders, settings.mount, settings.repo)
    run = PlannedRun(
        name=f"{Path(settings.repo).name} {target}",
        kind=kind,
        target=target,
        rev=rev,
        work=work,
        settings=settings,
    )
    folder = launching.new_folder(settings, run.name)
    with _claimed_unless_unused(folder):
        try:
            if launch := launching.launch(run, folder, display.tell, given, deadline, tests):
                _carry_out(launch, settings, display)
        except ToolError as error:
            if folder.parts():
                raise
            launching.record_fault(run, folder, error)
        return reported(folder)


def check(
    target: str,
    inputs: Sequence[str],
    settings: Settings,
    display: Display,
    test_folders: Sequence[str] = (),
    work: Work | None = None,
) -> StoredRun:
    if not inputs and not test_folders:
        raise UsageError("There is nothing to judge. Give an INPUT, or a test with --test PATH.")
    given = seeds.given(inputs)
    if inputs and not given:
        raise UsageError(f"There is no file in {', '.join(inputs)}.")
    if inputs and not settings.command:
        raise UsageError(
            f"{inputs[0]} is an input, so say how to run the program on it, as in --run 'prog @@', "
            "or name a --harness. If it is a test's folder or a C or C++ program, put a --test of "
            "its own before it."
        )
    plain = replace(
        settings,
        policy="check",
        model=NO_MODEL,
        judge_model=None,
        api_base=None,
        judge_api_base=None,
        fail_on=None,
        model_guard=False,
        model_command=False,
        message_variant=None,
    )
    return search(
        "commit", target, plain, display, given=given, test_folders=test_folders, work=work
    )


def resume(
    folder: Folder, display: Display, address: str | None = None, trust: Trust = UNTRUSTED
) -> StoredRun:
    state = StoredRun(folder).state
    if state.lifecycle.finished and not state.subject.sides and state.lifecycle.finished.error:
        raise UsageError(
            f"The run in {folder} never began, so start it anew. "
            f"It ended with: {state.lifecycle.finished.error}"
        )
    with folder.claimed(fresh=False):
        if state.lifecycle.finished and not state.lifecycle.finished.error:
            display.tell("The run is finished already.")
        else:
            trust.check(folder, state.settings)
            launch = resuming.relaunch(state.started, folder, display.tell)
            _carry_out(
                launch, replace(state.settings, address=address or state.settings.address), display
            )
        return reported(folder)


def reported(folder: Folder) -> StoredRun:
    stored = StoredRun(folder)
    write_reports(stored)
    return stored


def _carry_out(launch: Launch, settings: Settings, display: Display) -> None:
    try:
        if settings.policy == "check":
            run_here(launch, settings.workers or len(os.sched_getaffinity(0)))
        else:
            conduct([launch], 1, settings, display, lambda folder: None)
    except KeyboardInterrupt:
        folder = Folder(launch.folder)
        if not folder.parts():
            raise
        reported(folder)
        raise Interrupted(folder.location) from None


@contextlib.contextmanager
def _claimed_unless_unused(folder: Folder) -> Iterator[None]:
    """A run that is refused leaves no empty folder behind."""
    is_new = folder.is_local and not os.path.lexists(folder.path)
    try:
        with folder.claimed(fresh=True):
            yield
    finally:
        if is_new and folder.names() == [".lock"]:
            folder.filesystem.delete_dir(folder.path)
