"""A search with no --run: its first tests are found, and the project's own are run, by tasks."""

from collections import Counter

import pytest
from projects import make_repo, program
from ray_runs import Driver
from searching import linehound, logged

from linehound import events
from linehound.storage.folder import Folder
from linehound.targets import SIDES
from linehound.tasks import Dispatch, FindTests

CASES = ("first", "second", "third")
# Each is long enough to be handed back alone.
SCRIPT = "#!/bin/sh\nsleep 2\necho word | ./prog /dev/stdin | grep -q {}\n"


@pytest.fixture
def repo(tmp_path):
    files = {"Makefile": "prog: prog.c\n", "prog.c": program('puts("one");')}
    for name in CASES:
        files[f"tests/{name}_test.sh"] = SCRIPT.format("one" if name == "third" else "o")
    return make_repo(tmp_path / "repo", files, {"prog.c": program('puts("two");')})


@pytest.mark.slow
def test_a_run_that_is_killed_during_the_projects_tests_repeats_none_and_replays(repo, tmp_path):
    out = tmp_path / "run"
    options = ["--repo", repo, "--out", out, "--budget", "1h", "--workers", 2]
    with Driver("commit", *options, "--without", "fuzzer", "--minimise-for", 0) as driver:
        driver.until(lambda: Folder(out).parts() and logged(out, events.CaseTried), "a test")
        driver.kill()
    had = [event.trial.input for event in logged(out, events.CaseTried)]
    assert 0 < len(had) < len(CASES)

    ending = linehound("resume", out)
    assert (ending.status, ending["verdict"]) == (1, "broken")
    standings = {test["name"]: test["standing"] for test in ending["project_tests"]["tests"]}
    assert list(standings.values()) == ["passes", "passes", "regression"]
    trials = [event.trial for event in logged(out, events.CaseTried)]
    firsts = Counter(t.input for t in trials if t.pair == SIDES and not t.confirmed)
    assert firsts == dict.fromkeys(standings, 1)
    assert len(logged(out, events.SuiteListed)) == 1
    rows = linehound("sql", out, "SELECT pair FROM project_tests WHERE confirmed").stdout
    assert "before" in rows and "after" in rows

    decisions = [event.decision for event in logged(out, events.Decided) if event.by == "policy"]
    tasks = [decision.task for decision in decisions if isinstance(decision, Dispatch)]
    assert {task.source for task in tasks if isinstance(task, FindTests)} >= {"commands"}
    replayed = linehound("replay", out)
    assert (replayed["decisions"], replayed["mismatches"]) == (len(decisions), [])
