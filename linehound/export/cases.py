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
from linehound.runtime.execute.runner import Runner, digest
from linehound.runtime.source.git import Repository
from linehound.storage.stored import StoredRun
from linehound.targets import Side
from linehound.tests import COMMAND_FILE, INPUT, Test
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
    for choice in choices:
        test = run.reported_tests[choice.trial.input]
        yield _case(choice, started, builds[choice.good], test, project)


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
    test: Test,
    project: str,
) -> Case:
    settings, subject, trial = started.settings, started.subject, choice.trial
    revision = subject.sides["after"].revision
    identity = hashlib.sha256(f"{test.identity(None)}{settings.suffix}".encode()).hexdigest()
    name = re.sub(r"[^\w-]", "_", f"{choice.kind}-{revision[:8]}-{identity[:8]}")
    # run.sh copies one such file for every case, whether or not the program reads it.
    input_name = f"input{settings.suffix}" if INPUT in test.files else COMMAND_FILE

    runner = Runner(build, subject.sides[choice.good], settings)
    with contextlib.closing(runner):
        reruns = [runner.run(test, fresh=True).execution for _ in range(_RERUNS)]
    if not all(map(_is_clean, reruns)):
        raise ToolError(f"The input of {name} no longer runs cleanly. Judge it: linehound check")
    # The run's own execution was earlier, so it gives away output that holds the time.
    seen, expected = [trial.sides[choice.good], *reruns], reruns[0]

    def is_stable(channel: Channel) -> bool:
        return all(run.observed(channel) == expected.observed(channel) for run in seen)

    tracked = _tracked_files(started)
    recipe = build_systems.detect(tracked, settings.build)
    variables = {
        "about": " ".join(choice.about.split()),
        "commit": revision,
        "project": project,
        "build": " && ".join(filter(None, (recipe.configure, recipe.compile))),
        "sanitizers": "address,undefined" if "undefined" in settings.sanitizers else "address",
        "leaks": str(int("leak" in settings.sanitizers)),
        "needs_sanitizer": "yes" if trial.failure else "",
        "program": test.command.program,
        "input_name": input_name,
        "seconds": f"{settings.timeout * _TIMEOUT_MARGIN:g}",
    }
    checks = [f"expect_status {expected.status}"] if is_stable("status") else []
    files = {input_name: test.files.get(INPUT, f"{test.command}\n".encode())}
    steps = [shlex.join(["show_project", min(tracked, key=_prominence, default=".git")])]
    for number, path in enumerate(sorted(test.files.keys() - {INPUT}), 1):
        files[stored := _stored_name(number, path)] = test.files[path]
        steps.append(shlex.join(["put", stored, path]))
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
        checks += _file_checks(trial, expected, test, tracked)
    steps += [_execution(test), *checks]
    files["case.sh"] = _script(variables, steps).encode(errors="surrogateescape")
    return Case(name, choice.about, input_name, files)


def _is_whole(output: Output) -> bool:
    """Of long or binary output only the digest is exact."""
    return hashlib.sha256(output.text.encode()).hexdigest().startswith(output.digest)


def _file_checks(trial: Trial, expected: Execution, test: Test, tracked: set[str]) -> Iterator[str]:
    if not all(map(_PLAIN_FILE.fullmatch, expected.files)):
        names = set(expected.files)
    else:
        names = {name for run in trial.sides.values() for name in run.files}
    for name in sorted(filter(_PLAIN_FILE.fullmatch, names)):
        path = shlex.quote(f"scratch/{name}")
        if name in expected.files:
            yield f"expect_digest {path} {expected.files[name]}"
        elif name in test.files:
            yield f'[ ! -e "$work"/{path} ] || expect_digest {path} {digest(test.files[name])}'
        elif name not in tracked:
            yield f"expect_absent {path}"
        else:
            yield f"expect_untouched {shlex.quote(name)}"


def _tracked_files(started: RunStarted) -> set[str]:
    repository = Repository(started.settings.repo)
    tree, prefix = repository.tree(repository.resolve("HEAD")), repository.prefix
    return {path.removeprefix(prefix) for path in tree.files if path.startswith(prefix)}


def _prominence(path: str) -> tuple[int, bool, str]:
    return path.count("/"), path.startswith("."), path


def _stored_name(number: int, path: str) -> str:
    """Under its own name, git or pytest could take a test's file for one of theirs."""
    name = re.sub(r"[^\w.-]", "_", path.rpartition("/")[2], flags=re.ASCII)[-60:]
    return f"file-{number}-{name}{'.txt' * name.endswith('.py')}"


def _execution(test: Test) -> str:
    def word(text: str) -> str:
        parts = text.split(INPUT) if INPUT in test.files else [text]
        return '"$input"'.join(shlex.quote(part) if part else "" for part in parts) or "''"

    command, stdin = test.command, "/dev/null"
    if command.stdin:
        own = f'"$work"/scratch/{shlex.quote(command.stdin)}'
        stdin = word(INPUT) if command.stdin == INPUT else own
    variables = (word(f"{name}={value}") for name, value in command.variables)
    return " ".join(["execute_with", stdin, *variables, "--", *map(word, command.arguments)])


def _script(variables: dict[str, str], steps: list[str]) -> str:
    """All that came from the project or a model is quoted, and none of it is in a comment.

    What is new since the first run.sh is in stage.sh, since an export never replaces a run.sh.
    """
    lines = [
        "# Read by ../../run.sh.",
        '. "$here/stage.sh" || exit 2',
        *(f"{name}={shlex.quote(value)}" for name, value in variables.items()),
        "check() {",
        *(f"    {step}" for step in steps),
        "}",
    ]
    return "\n".join(lines) + "\n"
