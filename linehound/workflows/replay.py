"""Checks a stored run: its decisions against the policy, its kept inputs against the builds."""

import contextlib
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from linehound import cache
from linehound.config.trust import UNTRUSTED, Trust
from linehound.events import Decided, RunStarted
from linehound.phrases import Tell
from linehound.policies import load_policy
from linehound.policies.discovery import decide_beside
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.source.git import Repository
from linehound.state import State
from linehound.storage.folder import Folder
from linehound.storage.stored import StoredRun
from linehound.summary import outcome_of_suite
from linehound.tests import Test
from linehound.verdicts import SCORE, Outcome, Trial
from linehound.workflows.later_revision import LaterRevision
from linehound.workflows.resuming import stored_builds


class Replay(Struct):
    # The outcome and the input are those of the best stored run.
    outcome: Outcome = "none"
    input: str | None = None
    decisions: int = 0
    inputs: int = 0
    mismatches: list[str] = []


@cache.used_by_a_run()
def replay(
    folder: Folder,
    tell: Tell,
    rev: str | None = None,
    repo: str | None = None,
    trust: Trust = UNTRUSTED,
) -> Replay:
    """With `rev`, the kept inputs are a regression suite for that revision instead."""
    result = Replay()
    for own in folder.runs():
        run = StoredRun(own)
        started = run.state.started
        trial = run.summary.best
        outcome = trial.outcome if trial else outcome_of_suite(run.summary.project_tests)
        if SCORE[outcome] > SCORE[result.outcome]:
            result.outcome = outcome
            result.input = own.locate(run.input_name(trial.input)) if trial else None
        trust.check(own, started.settings, loads_policy=not rev)
        if repo:
            started = replace(started, settings=replace(started.settings, repo=repo))
        if not rev:
            result.mismatches += _decision_mismatches(run, result, tell)
        if run.summary.reported and rev:
            result.mismatches += _regressions(run, started, rev, tell)
        elif run.summary.reported:
            result.mismatches += _input_mismatches(run, started, tell)
        result.inputs += len(run.summary.reported)
    return result


def _decision_mismatches(run: StoredRun, result: Replay, tell: Tell) -> Iterator[str]:
    """Yields only the first, after which the log no longer is one that this policy would make."""
    state = State(run.state.started)
    policy = load_policy(state.settings.policy)
    is_revised, unchecked = state.started.policy_revision != policy.revision, 0
    for record in run.records():
        if isinstance(event := record.event, Decided) and event.by == "policy":
            decision = decide_beside(policy, state)
            if is_revised and decision != event.decision:
                unchecked += 1
            else:
                result.decisions += 1
                if decision != event.decision:
                    place = f"{run.folder.name}: event {record.seq}"
                    yield f"{place} was {event.decision}, and is now {decision}"
                    return
        state.apply(record)
    if unchecked:
        tell(f"{run.folder.name}: the policy has since changed {unchecked} of its decisions")


def _kept(run: StoredRun) -> Iterator[tuple[str, Trial, Test]]:
    for trial in run.summary.reported:
        if trial.finding != "flaky":
            name = run.folder.locate(run.input_name(trial.input))
            yield name, trial, run.reported_tests[trial.input]


def _input_mismatches(run: StoredRun, started: RunStarted, tell: Tell) -> Iterator[str]:
    bench = Testbench(started.subject, stored_builds(started, tell), started.settings)
    with contextlib.closing(bench):
        for name, stored, test in _kept(run):
            again = bench.prove(test)
            if not stored.is_shown_by(again):
                now = _shown(again) + " at another place" * (_shown(again) == _shown(stored))
                yield f"{name} was {_shown(stored)}, and is now {now}"
            elif missed := sorted(set(stored.reached) - set(again.reached)):
                yield f"{name} no longer reaches {missed[0][1]}"


def _regressions(run: StoredRun, started: RunStarted, rev: str, tell: Tell) -> Iterator[str]:
    """`rev` may not newly fail on a kept input, nor depart from the good side."""
    repository = Repository(started.settings.repo)
    tree = repository.tree(repository.resolve(rev))
    with contextlib.closing(LaterRevision(run, started, tree, rev, tell)) as later:
        for name, trial, test in _kept(run):
            is_regression = trial.finding == "regression"
            again = later.prove(test, "before" if is_regression else "after")
            # A commit that added a bug often added a feature, so its parent's output is no guide.
            if again.finding == "regression" or (
                again.finding == "difference" and not is_regression
            ):
                yield f"{name} at {rev}: {again.signature}"


def _shown(trial: Trial) -> str:
    return f"{trial.outcome} ({trial.signature})" if trial.signature else trial.outcome
