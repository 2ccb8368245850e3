"""What the reports say of the project's own tests."""

from collections import Counter
from collections.abc import Iterator

from linehound.phrases import count, some_of
from linehound.project_tests import HANG, Obstacle, ProjectTest, Standing, SuiteResult, TestRun
from linehound.report import places
from linehound.report.model import Result
from linehound.report.text import duration
from linehound.targets import side_names, with_side_names

_NAMES, _FRAMES = 5, 6
# Of tests with these standings, not all the lines that they run are known.
_CUT = ("stopped", "passes-as-made")
_COUNTED: dict[Standing, str] = {
    "passes": "passed",
    "passes-now": "passed",
    "passes-as-made": "passed",
    "tells-of-failure": "passed",
    "skipped": "skipped",
    "stopped": "stopped",
    "unable": "could not run",
}
_NOTES: dict[Standing, str] = {
    "fails-on-both": "Fails on the parent too, so it shows no regression",
    "new-test-fails": "Fails as the commit adds or changes it, but nothing shows that the commit's "
    "code is the cause",
    "flaky": "Flaky: a failure did not show on every rerun",
    "fails-instrumented": "Fails with linehound's flags but not in the project's own build, so it "
    "shows no regression",
    "unconfirmed": "Failed on the commit, but was not confirmed by reruns of both sides",
    "stopped": "Stopped by a limit on time or memory, which proves no regression",
    "tells-of-failure": "Ends with status 0, but tells of a failure on the commit alone",
    "passes-as-made": "Too slow with linehound's flags, so only the project's own build has run it "
    "to its end",
    "passes-now": "Failed on the parent and passed on the commit",
}
_OBSTACLES: dict[Obstacle, str] = {
    "network": "Needs the network, which tests do not get",
    "tool": "Needs something that is not installed",
    "build": "Does not build",
}


def regressions(result: Result) -> Iterator[tuple[str, list[str]]]:
    """Yields a title for each regression, and the lines that say how it fails."""
    if not (suite := result.project_tests):
        return
    for test in suite.regressions:
        run = test.runs["after"]
        title = f"the project's test {test.name} {_how(run)}"
        details = [f"It passed before and failed after in {count(test.reruns, 'fresh run')}."]
        if run.failure:
            if run.failure.assertion:
                details.append(f"Failed assertion: {run.failure.assertion}")
            frames = enumerate(run.failure.project_frames[:_FRAMES])
            details += [f"#{number} {frame.function}  {frame.line}" for number, frame in frames]
        else:
            details += run.output.splitlines()
        yield title, [*details, f"To run it, build the project and run its tests: {suite.command}"]


def overview(result: Result) -> list[str]:
    """How many ran, which changed lines they run, and whether the commit's tests guard it."""
    suite = result.project_tests
    if not suite or not suite.tests:
        return []
    counts = Counter(_COUNTED.get(test.standing, "failed") for test in suite.tests)
    counts["not started before the search ended"] = suite.total - len(suite.tests)
    tally = ", ".join(f"{number} {what}" for what, number in counts.items() if number)
    ran = f"{len(suite.tests):,} of {suite.total:,} ran"
    head = f"Of the project's own tests, {ran} in {duration(suite.seconds)}: {tally}."
    if suite.only_instrumented and not result.regression:
        head += (
            f" Of those that passed, {suite.only_instrumented:,} ran only with linehound's flags, "
            f"and may still fail in the project's own build.{result.budget_hint}"
        )
    return [head, *_lines(result, suite), *_added_tests(result, suite)]


def notes(result: Result) -> list[str]:
    """All that went wrong and is no regression."""
    if not (suite := result.project_tests):
        return []
    found = []
    if suite.problem:
        state = "ran in part" if suite.tests else "were not run"
        found.append(f"The project's own tests {state}: {suite.problem.rstrip('.')}.")
    groups: dict[str, list[ProjectTest]] = {}
    for test in suite.tests:
        run, note = test.runs["after"], _NOTES.get(test.standing)
        if test.standing == "unconfirmed" and result.kind == "line":
            note = "Fails"
        if note := _OBSTACLES[run.obstacle] if run.obstacle else note:
            groups.setdefault(with_side_names(note, result.work), []).append(test)
    for note, tests in groups.items():
        names = some_of([_named(test) for test in tests], _NAMES)
        found.append(f"{note}: the project's test{'s' * (len(tests) > 1)} {names}.")
    return found


def _lines(result: Result, suite: SuiteResult) -> Iterator[str]:
    lines = [line for line in result.changed_lines.lines if line.status != "not-executable"]
    which = "target" if result.kind == "line" else "changed"
    ran = [line for line in lines if line.by_project_tests]
    rest = [line for line in lines if not line.by_project_tests]
    is_whole = len(suite.tests) == suite.total and not any(t.standing in _CUT for t in suite.tests)
    is_partial = bool(result.changed_lines.unmeasured)
    they = "They" if is_whole else "In that time they"
    if ran and rest:
        yield f"{they} ran {len(ran)} of {len(lines)} {which} lines: {places.listed(ran)}."
        # The others are listed as untested.
        if found := [line for line in rest if line.status == "reached"]:
            yield f"They did not run {places.listed(found)}, which linehound's tests do."
    elif lines:
        yield f"{they} ran {'every' if ran else 'no'} {'measured ' * is_partial}{which} line."


def _added_tests(result: Result, suite: SuiteResult) -> Iterator[str]:
    names = side_names(result.work)
    old, new = names["before"], names["after"]
    subject = f"The tests that {new} adds or changes"
    failing = (f"{test.name} {_how(test.on_old_code)}" for test in suite.tests if test.on_old_code)
    failed = some_of(list(failing), _NAMES)
    match suite.added_tests:
        case "fail":
            yield f"Some tests fail without the change, and so guard it: {failed}."
        case "fail-once":
            yield (
                f"In one run without the change, {failed}. There was no time to see whether that "
                f"repeats.{result.budget_hint}"
            )
        case "fail-instrumented":
            yield (
                f"Without the change, {failed}. With linehound's flags the run on {new} was "
                "stopped, so nothing shows that it gets past that place."
            )
        case "pass":
            yield (
                f"{new.capitalize()} changes tests, but those that ran pass on {old} too: they "
                "would not notice if its code were taken back."
            )
        case "not-built":
            yield f"{subject} do not build on {old}."
        case "unknown":
            yield f"{subject} could not all be tried on {old}.{result.budget_hint}"


def _how(run: TestRun) -> str:
    if not (failure := run.failure):
        return f"fails with exit status {run.status}" if run.status else "fails"
    if failure.kind == HANG:
        return "does not end"
    return f"fails with {failure.kind}" + (
        f" in {failure.functions[0]}" if failure.project_frames else ""
    )


def _named(test: ProjectTest) -> str:
    run = test.runs["after"]
    if not (run.failure or (run.output and (run.obstacle or run.ending == "passed"))):
        return test.name
    said = run.failure.signature if run.failure else run.output.splitlines()[-1].strip()
    return f"{test.name} ({said})"
