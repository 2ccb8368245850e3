"""Tells whether a benchmark's run has caught the regression that a later commit fixed."""

import contextlib

from linehound.conclusion import is_alarm
from linehound.errors import BuildError, LinehoundError
from linehound.phrases import Tell
from linehound.project_tests import standing_of
from linehound.runtime.source.backport import backported
from linehound.runtime.source.git import Repository
from linehound.storage.campaign import Grade
from linehound.storage.stored import StoredRun
from linehound.suspicion import accuses
from linehound.tests import Test
from linehound.verdicts import Trial
from linehound.workflows.later_revision import LaterRevision


def grade(run: StoredRun, fixed: str, tell: Tell) -> Grade:
    """An alarm counts only if the fix takes away what one of its tests shows."""
    summary = run.summary
    if summary.conclusion.verdict not in ("broken", "suspicious"):
        return Grade(caught=False)
    try:
        with contextlib.closing(_with_fix(run, fixed, tell)) as later:
            for finding in filter(is_alarm, summary.findings):
                if _is_mended(finding.trial, run.reported_tests[finding.trial.input], later):
                    return Grade(caught=True, by=finding.signature)
            cases = summary.project_tests.tests if summary.project_tests else ()
            for name in (case.name for case in cases if accuses(case)):
                if (trial := later.run_case(name)) and standing_of(trial).startswith("passes"):
                    return Grade(caught=True, by=name)
    except LinehoundError as error:
        return Grade(caught=False, problem=str(error))
    return Grade(caught=False)


def _with_fix(run: StoredRun, fixed: str, tell: Tell) -> LaterRevision:
    """Takes the fix alone if it fits the commit, since others in between may change behaviour."""
    started = run.state.started
    repository = Repository(started.settings.repo)
    broke, fix = started.subject.sides["after"], repository.resolve(fixed)
    if patched := backported(repository, fix, repository.tree(broke.revision), broke.roles.is_test):
        with contextlib.suppress(BuildError):
            return LaterRevision(run, started, patched, "the commit with its fix", tell)
    return LaterRevision(run, started, repository.tree(fix), "the fix", tell)


def _is_mended(shown: Trial, test: Test, later: LaterRevision) -> bool:
    if shown.finding == "new-code":
        return later.prove(test, "after").sides["after"].is_clean
    again = later.prove(test, "before")
    # A commit that adds a crash often adds a feature, so its parent's output is then no guide.
    telling = {"failure", "ending"}.intersection(shown.differences) or set(shown.differences)
    if again.sides["after"].ending == "not-compiled" or telling.intersection(again.differences):
        return False
    return bool(later.prove(test, "after").differences)
