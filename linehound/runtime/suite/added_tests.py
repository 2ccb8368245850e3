"""Tells whether the tests that come with a fix would have caught the bug."""

import time
from collections.abc import Collection, Mapping

from linehound.project_tests import OnOldCode, TestRun
from linehound.runtime.suite.signs import Ran
from linehound.runtime.suite.verdict import Mixed


def try_on_old_code(
    on_commit: Mapping[str, Ran], changed: Collection[str], on_old_code: Mixed, end: float
) -> tuple[OnOldCode | None, dict[str, TestRun]]:
    """With the runs of those that pass on the commit, and fail twice on the parent's code.

    `changed` are the tests that the commit may have changed. One that runs a changed line is
    tried as well, since names do not always tell which files a test reads.
    """
    passing = {name: ran for name, ran in on_commit.items() if ran.ending == "passed"}
    if not (names := [name for name, ran in passing.items() if name in changed or ran.reached]):
        return None, {}
    if not (suite := on_old_code(end)):
        return "not-built" if time.monotonic() < end else "unknown", {}
    failed: dict[str, TestRun] = {}
    is_built, is_whole = True, all(name in passing for name in changed)
    for name in sorted(names, key=lambda name: not passing[name].reached):
        if time.monotonic() >= end:
            is_whole = False
        elif name not in suite.cases:
            is_built = False
        elif name in changed or not failed:
            for rerun in range(2):
                ran = suite.first_view.run(suite.cases[name], end - time.monotonic(), rerun)
                obstacle, _ = ran.obstacle(passing[name]) or (None, "")
                if obstacle or not (
                    ran.is_worse_than(passing[name]) or ran.complaints(passing[name])
                ):
                    is_built &= obstacle != "build"
                    is_whole &= ran.ending == "passed"
                    break
            else:
                failed[name] = ran.stored(passing[name])
    if failed:
        return "fail", failed
    return "not-built" if not is_built else "pass" if is_whole else "unknown", {}
