"""Turns what a user asks for into a search that is ready to start."""

import datetime
import re
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from linehound import __version__, cache
from linehound.actors.cluster import LOCAL_ADDRESS
from linehound.actors.control.journal import Journal
from linehound.actors.messages import Launch, Result
from linehound.config.loading import read_report
from linehound.errors import LinehoundError, ToolError, UsageError
from linehound.events import Event, Notice, RunStarted
from linehound.phrases import Tell
from linehound.policies import Policy, load_policy
from linehound.runtime.discover import seeds
from linehound.runtime.llm.backends import require_backend
from linehound.runtime.native import toolchain
from linehound.runtime.source.git import printable
from linehound.settings import NO_MODEL, Settings
from linehound.storage.campaign import PlannedRun
from linehound.storage.folder import Folder
from linehound.summary import closing_event
from linehound.targets import Subject
from linehound.tests import Test
from linehound.workflows.prepare import Prepared, Preparer


def new_folder(settings: Settings, name: str) -> Folder:
    """`--out`, or a new folder outside the user's checkout, which is never changed."""
    if settings.out:
        return Folder(settings.out)
    label = re.sub(r"[^\w.]+", "-", name)[:40]
    stamp = f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{label}-{uuid.uuid4().hex[:4]}"
    return Folder(cache.state_root() / "runs" / stamp)


def check_settings(settings: Settings) -> Policy:
    """Refuse what cannot work, before anything is built or spent."""
    policy = load_policy(settings.policy)
    # On a cluster, only the nodes that hold a model need its packages.
    if settings.address in (None, LOCAL_ADDRESS):
        for name in {settings.model, settings.judge}:
            require_backend(name)
    needs = {
        f"The policy {settings.policy}": policy.needs_model,
        "--model-command": settings.model_command,
        "--message-variant enhanced": settings.message_variant == "enhanced",
    }
    for what in (what for what, is_asked in needs.items() if is_asked and not settings.has_model):
        raise UsageError(f"{what} needs a model. Name one with --model.")
    if settings.judge == NO_MODEL and settings.model_guard:
        raise UsageError("--model-guard needs a judge. Name one with --judge-model.")
    depends_on_fuzzer = policy.needs_fuzzer or (
        settings.policy == "hound" and not settings.has_model
    )
    if depends_on_fuzzer and not toolchain.current().can_fuzz:
        raise ToolError(
            f"The policy {settings.policy} needs AFL++. Install it: apt-get install afl++"
        )
    return policy


def prepare(
    run: PlannedRun,
    tell: Tell,
    deadline: float | None = None,
    tests: Mapping[str, Test] = {},
    has_inputs: bool = False,
) -> Prepared:
    if run.problem:
        raise UsageError(run.problem)
    # What reads the inputs is chosen by how close it comes.
    guided = run.settings.policy != "check" or (has_inputs and not run.settings.command)
    preparer = Preparer(run.settings, tell, guided, deadline, tests, run.work)
    return (
        preparer.commit(run.target) if run.kind == "commit" else preparer.line(run.target, run.rev)
    )


def launch(
    run: PlannedRun,
    folder: Folder,
    tell: Tell,
    deadline: float | None = None,
    tests: Mapping[str, Test] = {},
    inputs: Sequence[seeds.Seed] = (),
) -> Launch | None:
    """Returns None, and ends the log, if there is nothing to test. `deadline` is monotonic."""
    settings, began = run.settings, time.monotonic()
    policy = check_settings(settings)
    given = seeds.given(settings) or list(inputs)
    if settings.report:
        given += seeds.quoted(read_report(Path(settings.report)), "the bug report")
    prepared = prepare(run, tell, deadline, tests, bool(given))
    subject = prepared.subject
    settings = replace(settings, define=prepared.defines or settings.define)
    opening: list[Event] = [Notice(text=text) for text in prepared.notices]
    if not subject.sides:
        end_log(Journal(folder, _started(run, subject, time.monotonic() - began)), events=opening)
        return None

    if settings.message_variant and subject.kind == "commit":
        from linehound.workflows.message import variant_for_a_run

        message, calls = variant_for_a_run(subject, settings)
        settings = replace(settings, message=message)
        opening += calls
    if settings.policy != "check" and not toolchain.current().can_fuzz:
        opening.append(
            Notice(text="AFL++ is not installed, so nothing was fuzzed: apt-get install afl++")
        )

    first, usual = Result(), settings.command
    for name, test in tests.items():
        first.add(test, usual, "given", None, printable(name))
    for origin, label, content in given:
        if usual:
            first.add(Test.of_input(usual, content), usual, origin, None, label)
        else:
            first.add_sample(content, origin, label, None)
    started = _started(replace(run, settings=settings), subject, time.monotonic() - began)
    return Launch(
        folder=folder.location,
        started=replace(started, policy_revision=policy.revision, discovers=True),
        opening=(*opening, *first.events),
        tests=first.tests,
        can_fuzz=toolchain.current().can_fuzz,
        deadline=deadline,
    )


def record_fault(run: PlannedRun, folder: Folder, error: LinehoundError) -> None:
    """A run that could not begin still gets a log, and so a report."""
    project = Path(run.settings.repo).name
    subject = Subject(kind=run.kind, project=project, name=run.target, work=run.work)
    end_log(Journal(folder, _started(run, subject, 0.0)), error)


def end_log(
    journal: Journal, error: LinehoundError | None = None, events: Sequence[Event] = ()
) -> None:
    """A run that ends with an `error` keeps what it has found, and can be resumed."""
    for event in events:
        journal.record(event)
    journal.record(closing_event(journal.state, (str(error), error.exit_status) if error else None))
    journal.close()


def _started(run: PlannedRun, subject: Subject, build_seconds: float) -> RunStarted:
    return RunStarted(
        name=run.name,
        started_at=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        version=__version__,
        settings=run.settings,
        subject=subject,
        build_seconds=round(build_seconds, 2),
    )
