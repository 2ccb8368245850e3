"""Answers "is it broken?" from the state of a run, with the reasons in words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

from linehound.events import Assessed, RunFinished
from linehound.phrases import count, failure_title, some_of
from linehound.settings import AGENT
from linehound.state import State
from linehound.suspicion import doubts_about_project_tests
from linehound.targets import Line, Side, runs_of, side_names
from linehound.verdicts import FindingKind, Trial

# The worst verdict comes first.
Verdict = Literal["broken", "suspicious", "inconclusive", "no-sign"]
Evidence = Literal["weak", "moderate", "strong"]
LineStatus = Literal["reached", "not-reached", "not-executable"]

# A line that fewer tests ran has seen too few of the values that it can meet.
ENOUGH_TESTS = 10
# The share of the mutants that the project's tests must catch. Some mutants change nothing.
_ENOUGH_CAUGHT = 2 / 3
_RANGES = 8
_UNFINISHED = ("stopped", "unable", "fails-instrumented")


class Finding(NamedTuple):
    """One group of trials with the same key, shown by its best input."""

    kind: FindingKind
    signature: str
    trial: Trial
    opinion: Assessed | None
    key: str
    # Why it is suspicious.
    doubt: str | None = None
    # It would be suspicious, but a maintainer has accepted it.
    accepted: bool = False


class _AnyFinding(Protocol):
    @property
    def kind(self) -> FindingKind: ...
    @property
    def doubt(self) -> str | None: ...


def is_alarm(finding: _AnyFinding) -> bool:
    """Whether it makes a commit broken or suspicious. It may be a run's or a result's."""
    return finding.kind == "regression" or bool(finding.doubt)


class ChangedLine(NamedTuple):
    side: Side
    line: Line
    status: LineStatus
    # This is None also for a line that only the project's own tests reached.
    input: str | None
    by_project_tests: bool = False
    # It has code, which this build does not take in.
    is_left_out: bool = False
    # It is code inside a macro, and may or may not have run.
    is_blurred: bool = False


class Conclusion(NamedTuple):
    """In `reasons`, text between backticks is code."""

    verdict: Verdict | None = None
    reasons: Sequence[str] = ()
    # Only the verdict "no-sign" has this.
    evidence: Evidence | None = None


def conclude(
    state: State, findings: list[Finding], lines: list[ChangedLine], ending: RunFinished | None
) -> Conclusion:
    if bugs := list(dict.fromkeys(_bugs(state, findings))):
        return Conclusion("broken", bugs)
    doubts = [f.doubt for f in findings if f.doubt]
    if doubts := doubts + list(doubts_about_project_tests(state).values()):
        return Conclusion("suspicious", list(dict.fromkeys(doubts)))
    # With no code to search, the tests that the commit changes are all that there is to run.
    of_tests = [] if lines else list(_of_changed_tests(state))
    gaps = [*_unrun_lines(state, findings, lines), *_unfinished_search(state, ending, not of_tests)]
    if gaps := gaps + list(_unfinished_tests(state)):
        return Conclusion("inconclusive", gaps)
    if of_tests and not findings:
        new = side_names(state.subject.work)["after"].capitalize()
        return Conclusion("no-sign", [f"{new} changes no code outside tests.", *of_tests], "weak")
    return _weighed(state, findings, [line for line in lines if line.status == "reached"])


def listed(lines: Sequence[tuple[Side, Line]]) -> str:
    """Writes the lines as ranges, each between backticks."""
    ranges = [
        f"`{path}:{span}`{remark}"
        for side, remark in (("after", ""), ("before", " (removed)"))
        for path, span in runs_of(line for own, line in lines if own == side)
    ]
    return some_of(ranges, _RANGES)


def _bugs(state: State, findings: list[Finding]) -> Iterator[str]:
    new, suite = side_names(state.subject.work)["after"], state.suite.result
    for failure in filter(None, (f.trial.failure for f in findings if f.kind == "regression")):
        functions = [frame.function for frame in failure.project_frames]
        title = failure_title(failure.kind, () if state.settings.hide_inputs else functions)
        yield f"{new.capitalize()} adds a bug: {title}."
    for test in suite.regressions if suite else ():
        yield f"{new.capitalize()} breaks the project's test `{test.name}`."


def _unrun_lines(state: State, findings: list[Finding], lines: list[ChangedLine]) -> Iterator[str]:
    if missed := [(n.side, n.line) for n in lines if n.status == "not-reached"]:
        yield f"{count(len(missed), 'changed line')} did not run: {listed(missed)}."
    if lost := [(n.side, n.line) for n in lines if n.is_left_out]:
        yield f"This build leaves out {count(len(lost), 'changed line')}: {listed(lost)}."
    if blurred := [(n.side, n.line) for n in lines if n.is_blurred]:
        yield f"Nothing shows that {listed(blurred)} ran: linehound cannot see inside a macro."
    if files := state.subject.unfollowed:
        yield f"The change is too large to watch the lines of {count(files, 'more file')}."
    has_no_code = (
        lines and not (lost or blurred) and all(n.status == "not-executable" for n in lines)
    )
    if has_no_code and not (state.corpus.lines_run or any(f.trial.differences for f in findings)):
        yield "No changed line has code of its own, and nothing shows that a test used any."


def _unfinished_search(state: State, ending: RunFinished | None, is_due: bool) -> Iterator[str]:
    if ending and ending.error:
        yield "A fault ended the search."
    elif not ending and state.settings.policy != AGENT:
        yield "The search has not finished."
    elif is_due and not state.has_searched:
        why = f"linehound only compared {count(state.corpus.judged, 'test')}"
        yield f"No search ran: {why if state.corpus.inputs else 'it had no test to start from'}."
    if crashes := sum(map(state.corpus.is_pending, state.corpus.crashes)):
        yield f"The search ended before it had judged {count(crashes, 'crashing input')}."


def _of_changed_tests(state: State) -> Iterator[str]:
    if not (suite := state.suite.result):
        return
    changed, names = set(suite.changed), defaultdict(list)
    for test in (test for test in suite.tests if test.name in changed):
        has_passed = test.runs["after"].ending == "passed"
        names["pass" if has_passed else "do not pass"].append(f"`{test.name}`")
    for how, own in names.items():
        yield f"Of the tests that it adds or changes, these {how}: {some_of(own)}."


def _unfinished_tests(state: State) -> Iterator[str]:
    if not (suite := state.suite.result):
        if state.seeks_suite and not state.suite.is_answered:
            yield "The search ended before the project's own tests were built and listed."
        return
    cut = (test for test in suite.tests if test.standing in _UNFINISHED)
    if names := [f"`{test.name}`" for test in cut if test.runs_change]:
        yield f"Of the project's tests that run the change, these did not finish: {some_of(names)}."
    if (waiting := suite.total - len(suite.tests)) > 0:
        yield f"{waiting:,} of the project's tests did not start, and any may run the change."
    elif (suite.problem or suite.tests) and all(t.standing == "unable" for t in suite.tests):
        yield "The project's tests could not run here, so what they say of the change is unknown."


def _weighed(state: State, findings: list[Finding], lines: list[ChangedLine]) -> Conclusion:
    """Fuzzing finds crashes. It takes the project's tests or a model to know a wrong result."""
    fewest = min((state.tally.runs_of_line[n.side, n.line] for n in lines), default=0)
    reasons = [f"Each changed line with code ran in at least {count(fewest, 'compared test')}."]
    if not lines:
        reasons = ["No changed line outside tests has code, so only a difference can show it."]
    elif not fewest:
        alone = [(n.side, n.line) for n in lines if not state.tally.runs_of_line[n.side, n.line]]
        reasons = [f"Only the project's own tests ran {listed(alone)}."]
    flaws = []
    opinions = [f.opinion for f in findings if f.kind == "difference" and not f.accepted]
    if open_ones := sum(not (opinion and opinion.clears) for opinion in opinions):
        flaws.append(f"{count(open_ones, 'difference')} showed, which no judge has cleared.")
    suite = state.suite.result
    own = suite.tests if suite else ()
    if blind := sum(test.runs_change and test.standing == "fails-on-both" for test in own):
        flaws.append(f"{count(blind, 'project test')} ran the change and failed on both sides.")
    if suite and (rest := suite.only_instrumented):
        flaws.append(f"{count(rest, 'project test')} did not run in the project's own build.")
    if state.settings.goal == "reproduce":
        old = side_names(state.subject.work)["before"]
        flaws.append(f"The search was aimed at {old}'s bug, and not at a new one.")

    is_checked = bool(lines) and all(line.by_project_tests for line in lines)
    ran = sum(line.by_project_tests for line in lines)
    checks = [
        f"The project's own tests ran {'all' if is_checked else ran} of the changed lines."
        if ran
        else "No test of the project's own is known to run the change.",
        f"A model wrote {count(state.tally.by_model, 'test')}."
        if state.tally.by_model
        else "No model wrote tests, and fuzzing alone misses most wrong results.",
    ]
    standings = Counter({name: len(fates) for name, fates in state.mutant_standings().items()})
    if tried := standings.total() - standings["untried"]:
        caught = tried - standings["missed"]
        (checks if 2 * caught >= tried else flaws).append(
            f"Tests caught {caught} of {count(tried, 'mutant')} of the changed lines."
        )
    is_checked &= standings["project"] >= _ENOUGH_CAUGHT * standings.total()
    levels: tuple[Evidence, ...] = ("weak", "moderate", "strong")
    level = 0 if flaws or fewest < ENOUGH_TESTS else is_checked + bool(state.tally.by_model)
    return Conclusion("no-sign", [*reasons, *flaws, *checks], levels[level])
