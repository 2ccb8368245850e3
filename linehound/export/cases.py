"""Chooses the inputs of a run that make tests, and finds out what each test may expect."""

import contextlib
import hashlib
import re
import shlex
from collections.abc import Callable, Iterator
from typing import NamedTuple

from linehound.errors import ToolError
from linehound.events import RunStarted
from linehound.report.text import count
from linehound.runtime.build import build_systems
from linehound.runtime.build.built import SOURCE, Build
from linehound.runtime.execute.runner import Runner
from linehound.runtime.source.git import Repository
from linehound.storage.stored import StoredRun
from linehound.targets import Side
from linehound.tests import INPUT, Command
from linehound.verdicts import Channel, Execution, Output, Trial

Tell = Callable[[str], None]

_RERUNS = 5
# The machine that runs the tests may be slower than this one.
_TIMEOUT_MARGIN = 4
# The build's path, a source line or an address: the same in our sandbox, but not in another build.
_TIED_TO_BUILD = re.compile(rf"{SOURCE}/|\.(c|cc|cpp|cxx|h|hpp)[:(]\d|0x[0-9a-f]{{10}}")
_PLAIN_FILE = re.compile(r"(?!input/)[\w .+/-]+", re.ASCII)


class Case(NamedTuple):
    name: str
    about: str
    input_name: str
    files: dict[str, bytes]


class _Choice(NamedTuple):
    kind: str
    trial: Trial
    # The side whose behaviour the test expects.
    good: Side
    about: str


def cases_of(
    run: StoredRun,
    started: RunStarted,
    get_builds: Callable[[], dict[Side, Build]],
    project: str,
    everything: bool,
    tell: Tell,
) -> Iterator[Case]:
    """`project` leads from the tests' folder to the project's."""
    choices = _choices(run, everything, tell)
    if not choices:
        return
    builds = get_builds()
    contents = run.contents([choice.trial.input for choice in choices])
    for choice in choices:
        text = run.state.corpus.inputs[choice.trial.input].command or started.settings.run
        command, content = Command.for_inputs(text or ""), contents[choice.trial.input]
        yield _case(choice, started, builds[choice.good], command, content, project)


def _choices(run: StoredRun, everything: bool, tell: Tell) -> list[_Choice]:
    bugs, others = [], []
    for finding in run.summary.findings:
        trial, kind = finding.trial, finding.kind
        is_hang = kind == "difference" and trial.sides["after"].cut_short
        good: Side = "before" if kind == "regression" or is_hang else "after"
        if kind in ("flaky", "pre-existing") or not _is_clean(trial.sides[good]):
            tell(f"Left out, as no side runs it cleanly each time: {kind}, {finding.signature}")
        elif good == "before":
            about = f"{finding.signature}. Fails until that is mended."
            bugs.append(_Choice("regression", trial, good, about))
        elif kind == "fixed":
            about = f"{finding.signature}. Fails on the parent, passes on the commit."
            bugs.append(_Choice("fix", trial, good, about))
        elif finding.opinion and finding.opinion.intent == "suspicious":
            tell(f"Left out, as the judge doubts the new behaviour: {finding.signature}")
        else:
            about = f"Expects the commit's new {', '.join(trial.differences)}."
            others.append(_Choice("behaviour", trial, good, about))
    judged = {finding.trial.input for finding in run.summary.findings}
    for trial in run.summary.cover:
        if trial.input not in judged and _is_clean(trial.sides["after"]):
            about = f"Runs {count(len(trial.reached), 'target line')}, and expects the same result."
            if "before" in trial.sides and trial.outcome == "reached":
                about += " The parent passes too."
            others.append(_Choice("coverage", trial, "after", about))
    return bugs if bugs and not everything else bugs + others


def _is_clean(execution: Execution) -> bool:
    return execution.ending == "exit" and not execution.failure


def _case(
    choice: _Choice,
    started: RunStarted,
    build: Build,
    command: Command,
    content: bytes,
    project: str,
) -> Case:
    settings, subject, trial = started.settings, started.subject, choice.trial
    revision = subject.sides["after"].revision
    identity = hashlib.sha256(repr((content, command, settings.suffix)).encode()).hexdigest()
    name = re.sub(r"[^\w-]", "_", f"{choice.kind}-{revision[:8]}-{identity[:8]}")
    input_name = f"input{settings.suffix}"

    runner = Runner(build, subject.sides[choice.good], command, settings, ())
    with contextlib.closing(runner):
        reruns = [runner.run(content, fresh=True) for _ in range(_RERUNS)]
    if not all(map(_is_clean, reruns)):
        raise ToolError(f"The input of {name} no longer runs cleanly. Judge it: linehound check")
    # The run's own execution was earlier, so it gives away output that holds the time.
    seen, expected = [trial.sides[choice.good], *reruns], reruns[0]

    def is_stable(channel: Channel) -> bool:
        return all(run.observed(channel) == expected.observed(channel) for run in seen)

    variables = {
        "about": " ".join(choice.about.split()),
        "commit": revision,
        "project": project,
        "build": _build_command(started),
        "sanitizers": "address,undefined" if "undefined" in settings.sanitizers else "address",
        "leaks": str(int("leak" in settings.sanitizers)),
        "needs_sanitizer": "yes" if trial.failure else "",
        "program": command.program,
        "input_name": input_name,
        "reads_stdin": "yes" if command.reads_stdin else "",
        "seconds": f"{settings.timeout * _TIMEOUT_MARGIN:g}",
    }
    checks = [f"expect_status {expected.status}"] if is_stable("status") else []
    files = {input_name: content}
    streams: dict[Channel, Output] = {"stdout": expected.stdout}
    # Messages get reworded, so they count only where they are the change.
    if choice.kind == "behaviour" and "stderr" in trial.differences:
        streams["stderr"] = expected.stderr
    for stream, output in streams.items():
        if not is_stable(stream) or _TIED_TO_BUILD.search(output.text):
            checks.append(f"# {stream} varies between runs or builds, and is not compared.")
        elif _is_whole(output):
            files[stream] = output.text.encode()
            checks.append(f"expect_output {stream}")
        else:
            checks.append(f"expect_digest {stream} {output.digest}")
    if "files" in trial.differences and is_stable("files"):
        checks += _file_checks(trial, expected)
    files["case.sh"] = _script(variables, command, checks).encode(errors="surrogateescape")
    return Case(name, choice.about, input_name, files)


def _is_whole(output: Output) -> bool:
    """Of long or binary output only the digest is exact."""
    return hashlib.sha256(output.text.encode()).hexdigest().startswith(output.digest)


def _file_checks(trial: Trial, expected: Execution) -> Iterator[str]:
    names = {name for run in trial.sides.values() for name in run.files}
    for name in sorted(filter(_PLAIN_FILE.fullmatch, names)):
        path = shlex.quote(f"scratch/{name}")
        digest = expected.files.get(name)
        if digest or all(map(_PLAIN_FILE.fullmatch, expected.files)):
            yield f"expect_digest {path} {digest}" if digest else f"expect_absent {path}"


def _build_command(started: RunStarted) -> str:
    repository = Repository(started.settings.repo)
    tree, prefix = repository.tree(repository.resolve("HEAD")), repository.prefix
    names = {path.removeprefix(prefix) for path in tree.files if path.startswith(prefix)}
    recipe = build_systems.detect(names, started.settings.build)
    return " && ".join(filter(None, (recipe.configure, recipe.compile)))


def _script(variables: dict[str, str], command: Command, checks: list[str]) -> str:
    """All that came from the project or a model is quoted, and none of it is in a comment."""
    arguments = (
        '"$input"'.join(shlex.quote(part) if part else "" for part in word.split(INPUT)) or "''"
        for word in command.arguments
    )
    lines = [
        "# Read by ../../run.sh.",
        *(f"{name}={shlex.quote(value)}" for name, value in variables.items()),
        "check() {",
        *(f"    {line}" for line in (" ".join(["execute", *arguments]), *checks)),
        "}",
    ]
    return "\n".join(lines) + "\n"
