"""What a run comes to: its verdict, outcome, findings, changed lines and exit status."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from linehound.acceptance import name_of_finding
from linehound.conclusion import ChangedLine, Conclusion, Finding, LineStatus, conclude
from linehound.events import Assessed, RunFinished, Severity
from linehound.project_tests import SuiteResult
from linehound.signs import doubtfulness, most_telling
from linehound.state import State
from linehound.suspicion import doubt_about
from linehound.tasks import MODEL_ROLES, Minimise
from linehound.verdicts import SCORE, FindingKind, Outcome, Trial

EXIT_REGRESSION, EXIT_LEVEL_NOT_MET = 1, 4

_KINDS: tuple[FindingKind, ...] = get_args(FindingKind)
_SEVERITIES: tuple[Severity, ...] = get_args(Severity)


@dataclass(frozen=True)
class Summary:
    # The outcome is "error" if a fault ended the run before it had shown anything.
    outcome: Outcome | Literal["error"]
    best: Trial | None
    # The most pressing finding comes first.
    findings: list[Finding]
    lines: list[ChangedLine]
    # A smallest set of inputs, found greedily, that reaches all the reached lines.
    cover: list[Trial]
    error: str | None
    exit_status: int
    project_tests: SuiteResult | None
    conclusion: Conclusion

    @property
    def regression(self) -> bool:
        return self.conclusion.verdict == "broken"

    @property
    def reached(self) -> int:
        return sum(line.status == "reached" for line in self.lines)

    @property
    def executable(self) -> int:
        return sum(line.status != "not-executable" for line in self.lines)

    @property
    def reported(self) -> list[Trial]:
        """Every trial whose input a report may name, once."""
        trials = [*filter(None, [self.best]), *(f.trial for f in self.findings), *self.cover]
        return list({trial.input: trial for trial in trials}.values())


class Status(Struct, frozen=True):
    """How a search stands, for display."""

    name: str
    seconds: float
    budget: float
    # This is None once the search has stopped.
    seconds_left: float | None
    outcome: str
    trials: int
    executions: int
    calls: int
    cost: float | None
    reached: int
    executable: int
    doing: str


def status_of(state: State) -> Status:
    corpus, usage = state.corpus, state.usage
    outcomes = [trial.outcome for trial in (*corpus.findings.values(), *corpus.covering.values())]
    suite_outcome: Outcome = "reached" if state.suite.reached else "none"
    return Status(
        name=state.started.name,
        seconds=state.seconds,
        budget=state.settings.budget,
        seconds_left=None if state.stopped else max(0.0, state.settings.budget - state.seconds),
        outcome="bug"
        if state.suite.regressions
        else max([*outcomes, suite_outcome], key=SCORE.__getitem__),
        trials=corpus.judged,
        executions=usage.executions,
        calls=usage.calls,
        cost=usage.known_cost,
        reached=len(state.suite.reached.union(corpus.witnesses)),
        executable=len(state.suite.reached.union(state.subject.executable_targets())),
        doing=_closing_work(state) if state.stopped else ", ".join(sorted(+state.busy)),
    )


def _closing_work(state: State) -> str:
    if state.is_running(Minimise):
        return "minimising"
    return "waiting for the model" if any(state.busy[r] for r in MODEL_ROLES) else "last runs"


def summarise(state: State, ending: RunFinished | None = None) -> Summary:
    """With `ending`, the summary is as if the run had just ended so."""
    findings = sorted(
        _findings(state),
        key=lambda finding: (
            _KINDS.index("fixed" if finding.doubt else finding.kind),
            not finding.doubt,
            _gravity(finding.opinion),
            not finding.trial.is_clean_bug,
            doubtfulness(state, finding.trial),
        ),
    )
    cover = _smallest_cover(state)
    telling = [finding.trial for finding in findings if finding.trial.differences]
    best = max(
        [*telling, *cover],
        key=lambda t: (
            SCORE[t.outcome],
            t.outcome == "bug" and t.finding == "regression",
            t.is_clean_bug,
        ),
        default=None,
    )

    ending, suite = ending or state.finished, state.suite.result
    error = ending.error if ending else None
    shown = outcome_of_suite(suite)
    if best and SCORE[best.outcome] >= SCORE[shown]:
        shown = best.outcome
    else:
        best = None  # No input may pose as the proof of what only the project's tests show.
    outcome: Outcome | Literal["error"] = shown if state.subject.sides else "nothing-to-test"
    if error and not best and shown == "none":
        outcome = "error"
    lines, conclusion = _changed_lines(state, cover), Conclusion()
    if "before" in state.subject.sides:
        conclusion = conclude(state, findings, lines, ending)
    if outcome == "error" and conclusion.verdict == "inconclusive":
        conclusion = Conclusion()
    status = _exit_status(state, conclusion, shown, ending)
    return Summary(outcome, best, findings, lines, cover, error, status, suite, conclusion)


def closing_event(state: State, error: tuple[str, int] | None = None) -> RunFinished:
    ending = RunFinished("", None, *(error or (None, None)))
    summary = summarise(state, ending)
    best, verdict = summary.best and summary.best.input, summary.conclusion.verdict
    return replace(ending, outcome=summary.outcome, input=best, verdict=verdict)


def outcome_of_suite(suite: SuiteResult | None) -> Outcome:
    if suite and (suite.regressions or suite.reproductions):
        return "bug"
    return "reached" if suite and suite.reached else "none"


def _findings(state: State) -> Iterator[Finding]:
    for key, first in state.corpus.findings.items():
        trial = most_telling(state, key, first)
        if trial.finding and trial.signature:
            opinion, doubt = state.opinion_of(trial), doubt_about(state, trial)
            accepted = (
                bool(doubt) and name_of_finding(state.subject, trial) in state.settings.accept
            )
            doubt = None if accepted else doubt
            yield Finding(trial.finding, trial.signature, trial, opinion, key, doubt, accepted)


def _gravity(opinion: Assessed | None) -> int:
    """What the judge upholds comes first, and what it clears last."""
    if opinion and opinion.intent == "suspicious":
        return _SEVERITIES.index(opinion.severity or "medium")
    return len(_SEVERITIES) + bool(opinion and opinion.clears)


def _smallest_cover(state: State) -> list[Trial]:
    # The lines are taken from the trials themselves, so that each turn of the loop covers one.
    missing = {line for trial in state.corpus.covering.values() for line in trial.reached}
    cover = []
    while missing:
        trial = max(
            state.corpus.covering.values(),
            key=lambda t: (
                len(missing.intersection(t.reached)),
                not t.failure,
                -state.corpus.inputs[t.input].size,
            ),
        )
        cover.append(trial)
        missing.difference_update(trial.reached)
    return cover


def _changed_lines(state: State, cover: list[Trial]) -> list[ChangedLine]:
    witnesses = {line: trial.input for trial in reversed(cover) for line in trial.reached}
    lines = []
    for side, version in state.subject.sides.items():
        for target in version.targets:
            if state.subject.kind == "commit" and version.roles.is_test(target.line.path):
                continue
            witness = witnesses.get((side, target.line))
            by_suite = (side, target.line) in state.suite.reached
            if target.is_blurred and (witness or by_suite or not target.probes):
                lines.append(
                    ChangedLine(side, target.line, "not-executable", None, is_blurred=True)
                )
                continue
            status: LineStatus = "not-reached" if target.probes else "not-executable"
            status = "reached" if witness or by_suite else status
            is_left_out = bool(target.left_out) and not by_suite
            lines.append(ChangedLine(side, target.line, status, witness, by_suite, is_left_out))
    return lines


def _exit_status(
    state: State, conclusion: Conclusion, shown: Outcome, ending: RunFinished | None
) -> int:
    settings, verdict = state.settings, conclusion.verdict
    if verdict == "broken" or (verdict == "suspicious" and settings.fails_on_suspicion):
        return EXIT_REGRESSION
    if ending and ending.error_status:
        return ending.error_status
    if settings.require and SCORE[shown] < SCORE[settings.require]:
        return EXIT_LEVEL_NOT_MET
    return 0
