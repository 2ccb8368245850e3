"""Takes out of a result all that `--hide-inputs` keeps from the reports, before any is made."""

import hashlib

from msgspec.structs import replace

from linehound.project_tests import SuiteResult, TestRun
from linehound.report.model import FailureResult, FindingResult, InputResult, Result, SideResult
from linehound.verdicts import Failure


def without_inputs(result: Result) -> Result:
    """Tests keep their paths. Failures keep their kinds, and lose their places."""
    return replace(
        result,
        failure=_failure(result.failure),
        findings=list(map(_finding, result.findings)),
        inputs={location: _input(shown) for location, shown in result.inputs.items()},
        reproduce=None,
        model_opinion=result.model_opinion and "hidden",
        project_tests=result.project_tests and _suite(result.project_tests),
        patch=None,
    )


def _failure(failure: FailureResult | None) -> FailureResult | None:
    return failure and replace(failure, signature=failure.kind, frames=[])


def _finding(finding: FindingResult) -> FindingResult:
    return replace(
        finding,
        signature=_hashed(finding.signature),
        identity=_hashed(finding.identity),
        failure=_failure(finding.failure),
        sides={side: SideResult(ran.ending, "", "", {}) for side, ran in finding.sides.items()},
        opinion=finding.opinion and replace(finding.opinion, reason=""),
        calls=[],
        partings=[],
        claim=None,
    )


def _hashed(name: str) -> str:
    """It still tells findings apart, and follows one from run to run."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def _input(shown: InputResult) -> InputResult:
    return replace(
        shown,
        label="",
        preview="",
        reproduce="",
        command=None,
        files=shown.files and [],
        source=None,
    )


def _suite(suite: SuiteResult) -> SuiteResult:
    tests = (
        replace(
            test,
            runs={side: _test_run(run) for side, run in test.runs.items()},
            on_old_code=test.on_old_code and _test_run(test.on_old_code),
        )
        for test in suite.tests
    )
    return replace(suite, tests=tuple(tests))


def _test_run(run: TestRun) -> TestRun:
    return replace(run, failure=run.failure and Failure(run.failure.kind), output="")
