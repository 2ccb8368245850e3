"""One run: of a commit, of a line, or of given inputs."""

import contextlib
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from linehound import cache
from linehound.actors.local import cores_for, run_here
from linehound.actors.messages import Launch
from linehound.config.given_tests import read_tests
from linehound.config.trust import UNTRUSTED, Trust, agree_to, options_to_resume, seal_of, terms_of
from linehound.errors import Interrupted, LinehoundError, ToolError, UsageError
from linehound.report import write_reports
from linehound.runtime.source.git import Repository
from linehound.settings import NO_MODEL, Settings
from linehound.storage.campaign import PlannedRun
from linehound.storage.folder import Folder
from linehound.storage.outbox import delivered
from linehound.storage.request import REQUEST, Request, read_request, write_request
from linehound.storage.spool import Spool
from linehound.storage.stored import StoredRun
from linehound.targets import SubjectKind, Work
from linehound.workflows import launching, resuming
from linehound.workflows.conductor import Display, conduct_one
from linehound.workflows.given import GivenInputs
from linehound.workflows.latest import note_latest_run


def search(
    kind: SubjectKind,
    target: str,
    settings: Settings,
    display: Display,
    rev: str = "HEAD",
    inputs: Sequence[str] = (),
    test_folders: Sequence[str] = (),
    work: Work | None = None,
) -> StoredRun:
    """`inputs` are for the policy `check` alone."""
    request = Request(
        name=f"{Path(settings.repo).name} {target}",
        run=PlannedRun(name="run", kind=kind, target=target, rev=rev, work=work, settings=settings),
        inputs=tuple(map(os.fsencode, inputs)),
        tests=tuple(map(os.fsencode, test_folders)),
    )
    folder = delivered(launching.new_folder(settings, request.name))
    agree_to(terms_of(folder, [settings]))
    with cache.used_by_a_run(), _claimed_unless_unused(folder), _resumable(folder, settings):
        try:
            _begin(request, folder, display, is_stored=False)
        except Exception:
            _forget_request(folder)
            raise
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
    plain = without_models(settings, "check")
    return search(
        "commit", target, plain, display, inputs=inputs, test_folders=test_folders, work=work
    )


def without_models(settings: Settings, policy: str) -> Settings:
    return replace(
        settings,
        policy=policy,
        seeds=None,
        report=None,
        embeddings=False,
        address=None,
        model=NO_MODEL,
        judge_model=None,
        api_base=None,
        judge_api_base=None,
        model_guard=False,
        model_command=False,
        message_variant=None,
    )


def resume(folder: Folder, display: Display, trust: Trust = UNTRUSTED) -> StoredRun:
    if not folder.parts() and not read_request(folder):
        raise UsageError(f"{folder} is not the folder of a run.")
    with cache.used_by_a_run(), folder.claimed(fresh=False):
        if not delivered(folder).parts() and (request := read_request(folder)):
            settings = trust.confirmed(folder, request.run.settings)
            trust.check_terms(folder, terms_of(folder, [request.run.settings]))
            trust.check_paths(folder, request.paths, request.seal)
            if request.inputs and settings.policy != "check":
                raise ToolError(f"{folder.locate(REQUEST)} is damaged: only check has inputs.")
            request = replace(request, run=replace(request.run, settings=settings))
            with _resumable(folder, request.run.settings):
                _begin(request, folder, display, is_stored=True)
        else:
            _go_on(folder, display, trust)
        return reported(folder)


def reported(folder: Folder) -> StoredRun:
    stored = StoredRun(delivered(folder))
    write_reports(stored)
    _forget_request(folder)
    return stored


def _begin(request: Request, folder: Folder, display: Display, *, is_stored: bool) -> None:
    run, settings = replace(request.run, name=request.name), request.run.settings
    deadline = settings.deadline and time.monotonic() + settings.deadline
    tests = read_tests(map(os.fsdecode, request.tests), settings.mount, settings.repo)
    with contextlib.closing(Spool()) as spool:
        try:
            inputs = GivenInputs(list(map(os.fsdecode, request.inputs)), settings.command, spool)
            if not is_stored:
                write_request(folder, _pinned(request))
            launch = launching.launch(run, folder, display.tell, deadline, tests, inputs.seeds)
            note_latest_run(settings.repo, folder)
            if launch:
                _carry_out(inputs.added_to(launch), settings, display)
        except ToolError as error:
            if delivered(folder).parts():
                raise
            launching.record_fault(run, folder, error)
            note_latest_run(settings.repo, folder)


def _pinned(request: Request) -> Request:
    """A request that means the same from another folder, and after another commit."""
    run = request.run
    with contextlib.suppress(LinehoundError):
        repository = Repository(run.settings.repo)
        field = "target" if run.kind == "commit" else "rev"
        parts = re.split(r"(\.\.\.?)", getattr(run, field), maxsplit=1)
        parts[::2] = [repository.resolve(end or "HEAD") for end in parts[::2]]
        run = replace(run, **{field: "".join(parts)})
    inputs, tests = (tuple(map(os.path.abspath, each)) for each in (request.inputs, request.tests))
    request = replace(request, run=run, inputs=inputs, tests=tests)
    return replace(request, seal=seal_of(request.paths))


def _forget_request(folder: Folder) -> None:
    """A store may refuse to delete it. That does no harm, since beside a log it is never read."""
    with contextlib.suppress(OSError):
        folder.filesystem.delete_file(f"{folder.path}/{REQUEST}")


def _go_on(folder: Folder, display: Display, trust: Trust) -> None:
    state = StoredRun(folder).state
    finished = state.finished
    if finished and not finished.error:
        display.tell("The run is finished already.")
        return
    if finished and not state.subject.sides:
        raise UsageError(
            f"The run in {folder} never began, so start it anew. It ended with: {finished.error}"
        )
    settings = trust.confirmed(folder, state.settings)
    trust.check_terms(folder, terms_of(folder, [state.settings]))
    with _resumable(folder, settings):
        launch = resuming.relaunch(state.started, settings, folder, display.tell)
        _carry_out(launch, settings, display)


def _carry_out(launch: Launch, settings: Settings, display: Display) -> None:
    if settings.policy == "check":
        run_here(launch, cores_for(settings))
    else:
        conduct_one(launch, settings, display)


@contextlib.contextmanager
def _resumable(folder: Folder, settings: Settings) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if delivered(folder).parts():
            reported(folder)
        elif REQUEST not in folder.names():
            raise
        raise Interrupted(folder.location, options_to_resume([settings])) from None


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
