"""Reduces a stored run to its result: the object that `--json` prints."""

import signal

import msgspec

from linehound.acceptance import name_of_finding
from linehound.conclusion import ChangedLine, Finding
from linehound.phrases import count, shorten
from linehound.report import model, wording
from linehound.report.hiding import without_inputs
from linehound.report.mutants import mutants_result
from linehound.report.patch import stored_patch
from linehound.report.places import turned_away
from linehound.report.reasons import Reasons
from linehound.report.text import as_text, preview, shell_line
from linehound.settings import Settings
from linehound.storage.stored import StoredRun
from linehound.suspicion import doubts_about_project_tests
from linehound.tests import Test
from linehound.verdicts import Execution, FirstDifference, Trial

# The result is for a glance; the whole input is a file, and the whole output is in the log.
_EXCERPT_CHARACTERS = 1200
_FRAMES, _MOST_DIFFERENCES, _FILES = 32, 4, 100
_PREVIEWED_FILES = 8


def result_of(run: StoredRun) -> dict[str, object]:
    return as_object(read_result(run))


def as_object(result: model.Result | model.Overview) -> dict[str, object]:
    return msgspec.json.decode(msgspec.json.encode(result), type=dict[str, object])


def read_result(run: StoredRun) -> model.Result:
    state, summary = run.state, run.summary
    settings, subject, usage, best = state.settings, state.subject, state.usage, summary.best
    findings = [_finding(run, finding) for finding in summary.findings]
    accepted = {finding.name for finding in findings if finding.accepted}
    # The comment tells of a change to the settings, however many other files change.
    touched = sorted(subject.touched, key=lambda path: not path.endswith("linehound.toml"))
    result = model.Result(
        verdict=summary.conclusion.verdict,
        evidence=summary.conclusion.evidence,
        reasons=list(summary.conclusion.reasons),
        outcome=summary.outcome,
        input=_location(run, best.input) if best else None,
        regression=summary.regression,
        exit_status=summary.exit_status,
        error=summary.error,
        finished=state.finished is not None,
        stopped=state.stopped,
        out=run.folder.location,
        name=state.started.name,
        kind=subject.kind,
        project=subject.project,
        target=subject.name,
        title=subject.title,
        revisions={side: version.revision for side, version in subject.sides.items()},
        work=subject.work,
        empty_range=(ends := subject.revision.partition("..."))[0] == ends[2] != "",
        goal=settings.goal,
        require=settings.require,
        hide_inputs=settings.hide_inputs,
        failure=_failure(best) if best else None,
        findings=findings,
        doubted_tests=doubts_about_project_tests(state),
        accepted=sorted(accepted.union(doubts_about_project_tests(state, accepted=True))),
        changed_lines=_changed_lines(run),
        changed_files=touched[:_FILES],
        turned_away=turned_away(state),
        inputs={_location(run, i): _input(run, i, test) for i, test in run.reported_tests.items()},
        reproduce=reproduce_command(run, best.input) if best else None,
        notices=list(state.notices),
        model_opinion=usage.opinion,
        model_refusal=usage.refusal,
        project_tests=summary.project_tests,
        mutants=mutants_result(state),
        patch=stored_patch(run.folder),
        usage=model.UsageResult(
            calls=usage.calls,
            tokens=usage.tokens,
            cached_tokens=usage.cached_tokens,
            cost=usage.known_cost,
            trials=state.corpus.judged,
            fuzzer_executions=usage.executions,
            fuzzer_comparisons=usage.compared,
        ),
        seconds=state.seconds,
        build_seconds=state.started.build_seconds,
        times=_times(run),
        clean_bug_seconds=state.first_clean_bug_at,
    )
    return without_inputs(result) if settings.hide_inputs else result


def _times(run: StoredRun) -> model.TimesResult:
    state, own = run.state, run.state.times
    search = state.seconds - own.proof - own.model - own.minimising
    parts = (state.started.build_seconds, own.waiting, search, own.proof, own.model, own.minimising)
    return model.TimesResult(*(round(seconds, 2) for seconds in parts))


def reproduce_command(run: StoredRun, input_id: str) -> str:
    """The command that judges a reported input again, with no model and no search."""
    settings, subject = run.state.settings, run.state.subject
    file, revision = _location(run, input_id), subject.sides["after"].revision
    if subject.work:
        revision = subject.base
    is_input = run.reported_tests[input_id].is_input
    given = [file] if is_input else ["--test", file]
    if subject.kind == "line":
        given = ["--seeds", file] if is_input else given
        words = ["line", subject.name, "--rev", revision, *given, "--policy", "check"]
    elif ".." in subject.name and not subject.work:
        words = ["check", f"{subject.sides['before'].revision}...{revision}", *given]
    else:
        words = ["check", revision, *given]
    if subject.work:
        words.append(f"--{subject.work}")
    words += ["--repo", settings.repo]
    command = run.state.corpus.inputs[input_id].command
    if is_input:
        words += ["--run", command] if command else _command_options(settings)
    if subject.kind == "commit" and settings.goal != Settings().goal:
        words += ["--goal", settings.goal]
    words += ["--fail-on", settings.fail_on] if settings.fail_on else []
    return shell_line(["linehound", *words, *_project_options(settings)])


def _command_options(settings: Settings) -> list[str]:
    if settings.harness:
        return ["--harness", settings.harness]
    return ["--run", settings.run] if settings.run else []


def _project_options(settings: Settings) -> list[str]:
    """The options that make another command in this repository build and run as this run did."""
    words, default = list[str](), Settings()
    for glob in settings.public_headers:
        words += ["--public-headers", glob]
    for flag, value in (("cflags", settings.test_cflags), ("libs", settings.test_libs)):
        words += [f"--test-{flag}={value}"] if value else []
    if settings.build:
        words += ["--build", settings.build]
    for define in settings.define:
        words += ["--define", define]
    for folder in settings.mount:
        words += ["--mount", folder]
    if settings.suffix:
        words += ["--suffix", settings.suffix]
    if settings.sanitizers != default.sanitizers:
        words += ["--sanitizers", ",".join(settings.sanitizers)]
    if settings.timeout != default.timeout:
        words += ["--timeout", f"{settings.timeout:g}"]
    return words + ["--no-sandbox"] * (not settings.sandbox)


def files_of(test: Test, characters: int) -> list[model.FileResult]:
    """The more files, the less is shown of each."""
    share = max(characters // max(len(test.files), 1), characters // _PREVIEWED_FILES)
    return [
        model.FileResult(name, len(content), as_text(content) is None, preview(content, share))
        for name, content in test.files.items()
    ]


def _ending(execution: Execution) -> str:
    trouble = "" if execution.failure else execution.trouble
    return _ending_of_steps(execution) + f". {trouble}" * bool(trouble)


def _ending_of_steps(execution: Execution) -> str:
    statuses, failure = execution.statuses, execution.failure
    if execution.ending == "exit" and not failure and statuses[1:]:
        shown = statuses if len({*statuses}) > 1 else statuses[:1]
        return f"exit status {', '.join(map(str, shown))} in steps 1 to {len(statuses)}"
    step = failure.step if failure else len(statuses)
    return _way_of_ending(execution) + f" in step {step}" * bool(step)


def _way_of_ending(execution: Execution) -> str:
    if execution.failure:
        return execution.failure.kind
    if execution.ending == "exit":
        return f"exit status {execution.status}"
    if execution.ending == "signal":
        names = {known.value: known.name for known in signal.Signals}
        return names.get(execution.status, f"signal {execution.status}")
    return execution.ending.replace("-", " ")


def _location(run: StoredRun, input_id: str) -> str:
    return run.folder.locate(run.input_name(input_id))


def _input(run: StoredRun, input_id: str, test: Test) -> model.InputResult:
    info, files = run.state.corpus.inputs[input_id], files_of(test, _EXCERPT_CHARACTERS)
    return model.InputResult(
        location=_location(run, input_id),
        file=run.input_name(input_id),
        size=test.size,
        origin=info.origin,
        label=info.label,
        binary=any(file.binary for file in files),
        preview=files[0].preview if test.is_input else _whole_preview(test, files),
        reproduce=reproduce_command(run, input_id),
        command=info.command,
        files=None if test.is_input else files,
        source=test.source and test.files[test.source].decode(errors="replace"),
    )


def _whole_preview(test: Test, files: list[model.FileResult]) -> str:
    parts = [f"$ {step}" for step in test.steps]
    for file in files[:_PREVIEWED_FILES]:
        parts += [f"--- {file.name}, {count(file.size, 'byte')}", file.preview.removesuffix("\n")]
    if rest := files[_PREVIEWED_FILES:]:
        parts.append(f"--- and {count(len(rest), 'more file')}")
    return "\n".join(parts) + "\n"


def _failure(trial: Trial) -> model.FailureResult | None:
    if not ((side := trial.failing_side) and (failure := trial.failure)):
        return None
    frames = [
        model.ProjectFrame(frame.function, frame.line.path, frame.line.number)
        for frame in failure.frames
        if frame.line
    ]
    step = failure.step or None
    return model.FailureResult(side, failure.kind, failure.signature, frames[:_FRAMES], step)


def _finding(run: StoredRun, finding: Finding) -> model.FindingResult:
    trial, said = finding.trial, finding.opinion
    changed = sorted(trial.reached) or sorted(run.state.subject.executable_targets())
    places = (model.Place(side, line.path, line.number) for side, line in changed)
    distrusted = bool(finding.doubt) and run.state.settings.fails_on_suspicion
    return model.FindingResult(
        kind=finding.kind,
        outcome=trial.outcome,
        signature=finding.signature,
        input=_location(run, trial.input),
        reruns=trial.reruns,
        agreed=trial.agreed,
        differences=trial.differences,
        failure=_failure(trial),
        changed_line=next(places, None),
        sides={
            side: model.SideResult(
                _ending(execution),
                shorten(execution.stdout.text, _EXCERPT_CHARACTERS),
                shorten(execution.stderr.text, _EXCERPT_CHARACTERS),
                execution.files,
            )
            for side, execution in sorted(trial.sides.items(), reverse=True)
        },
        opinion=model.Opinion(said.intent, said.reason, said.contract, said.severity)
        if said
        else None,
        fails_check=finding.kind == "regression" or distrusted,
        identity=finding.key,
        caveat=finding.doubt or wording.caveat_of(trial, run.state.subject.work),
        doubt=finding.doubt,
        name=name_of_finding(run.state.subject, trial),
        accepted=finding.accepted,
        calls=list(trial.calls),
        claim=trial.claim,
        partings=_first_differences(trial) if finding.kind == "difference" else [],
    )


def _first_differences(trial: Trial) -> list[FirstDifference]:
    before, after = trial.sides["before"], trial.sides["after"]
    found = [first for first in after.partings if after.channel_of(first) in trial.differences]
    for name in sorted(before.files.keys() ^ after.files.keys()) * ("files" in trial.differences):
        states = ["(written)" if name in run.files else "(not written)" for run in (before, after)]
        found.append(FirstDifference(name, "the file", (states[0],), (states[1],)))
    return found[:_MOST_DIFFERENCES]


def _changed_lines(run: StoredRun) -> model.ChangedLines:
    summary, state = run.summary, run.state
    reasons, options = Reasons(state), ["--repo", state.settings.repo]
    options += _command_options(state.settings) + _project_options(state.settings)
    targets = {(s, t.line): t for s, side in state.subject.sides.items() for t in side.targets}

    def explained(changed: ChangedLine) -> tuple[str | None, str | None]:
        target = targets[changed.side, changed.line]
        if changed.is_blurred:
            return "It lies inside a macro, and may or may not have run.", None
        if changed.status == "reached" or not (reason := reasons.of(changed.side, target)):
            return None, None
        command = shell_line(["linehound", *reason.command, *options]) if reason.command else None
        return reason.text, command

    lines = [
        model.LineResult(
            changed.side,
            changed.line.path,
            changed.line.number,
            changed.status,
            changed.input and _location(run, changed.input),
            changed.by_project_tests,
            *explained(changed),
        )
        for changed in summary.lines
    ]
    cover = [_location(run, trial.input) for trial in summary.cover]
    unmeasured = sum(line.is_left_out or line.is_blurred for line in summary.lines)
    return model.ChangedLines(summary.reached, summary.executable, lines, cover, unmeasured)
