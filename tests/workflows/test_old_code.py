"""What is said of a commit's test on its parent's code rests on the runs that show it."""

import pytest
from msgspec.structs import replace

from linehound.events import SuiteListed
from linehound.project_tests import SuiteResult
from linehound.state.discovery import Suite
from linehound.targets import BOTH_AS_MADE, ON_OLD_CODE, SIDES
from linehound.tasks import RunCases
from linehound.verdicts import Execution, Failure, compare

PASSES, STOPPED = Execution("exit", 0), Execution("timeout", 0)
FAILS = Execution("exit", 1, failure=Failure("heap-buffer-overflow"))
TOO_SLOW = [(SIDES, STOPPED, STOPPED, 0), (ON_OLD_CODE, FAILS, STOPPED, 0)]


@pytest.mark.parametrize(
    ("trials", "said"),
    [
        ([(SIDES, PASSES, PASSES, 0), (ON_OLD_CODE, FAILS, PASSES, 1)], "fail"),
        ([(SIDES, PASSES, PASSES, 0), (ON_OLD_CODE, FAILS, PASSES, 0)], "fail-once"),
        ([*TOO_SLOW, (BOTH_AS_MADE, PASSES, PASSES, 0)], "fail-instrumented"),
        ([*TOO_SLOW, (BOTH_AS_MADE, FAILS, PASSES, 1)], "fail"),
    ],
)
def test_only_a_repeated_failure_that_the_commit_gets_past_guards_it(trials, said):
    suite = Suite(seeks_fixes=True, has_targets=True, has_parent=True)
    suite.found(SuiteListed(SuiteResult(command="make test"), ("new",), ("new",)))
    for pair, before, after, reruns in trials:
        trial = compare("new", {"before": before, "after": after}, "find")
        suite.tried(replace(trial, pair=pair, reruns=reruns), RunCases(("new",), 9, pair))
    result = suite.result
    assert (result.added_tests, result.tests[0].on_old_code.failure) == (said, FAILS.failure)
    assert result.reproductions == ("new",) * (said == "fail")
