"""What trials and the project's own tests come to."""

import pytest
from logs import CHECK, COPY, Log, crashed, ran

from linehound import events
from linehound.policies.base import goal_met
from linehound.policies.families import stage
from linehound.project_tests import ProjectTest, SuiteResult, TestRun
from linehound.report import write_reports
from linehound.report.result import result_of
from linehound.summary import summarise


def reached(summary):
    return {(line.side, line.line) for line in summary.lines if line.status == "reached"}


@pytest.mark.parametrize("how", ["minimised to it", "minimised to itself", "run again"])
def test_an_input_keeps_the_lines_of_its_earlier_trial(tmp_path, how):
    log = Log(tmp_path)
    first = log.trial(b"k", ran(), ran(reached=(CHECK, COPY)))
    large = log.trial(b"k and more", ran(), crashed(reached=(CHECK,)))
    again = log.added(b"k", ran(), crashed(reached=(CHECK,)), "minimiser")
    if how == "run again":
        log.add(events.TrialFinished(again))
    else:
        log.add(events.Minimised((large if how == "minimised to it" else first).input, again))
    summary = log.flush().summary
    assert reached(summary) == {("after", CHECK), ("after", COPY)}
    assert [trial.input for trial in summary.cover] == [first.input]


def test_the_cover_ends_even_if_a_witness_has_no_trial(tmp_path):
    log = Log(tmp_path)
    log.trial(b"k", ran(), ran(reached=(CHECK,)))
    state = log.flush().state
    state.corpus.witnesses["after", COPY] = "gone"
    assert reached(summarise(state)) == {("after", CHECK)}


def suite_ran(log, standing="passes", after=None, lines=(CHECK,)):
    runs = {"before": TestRun("passed"), "after": after or TestRun("passed")}
    tests = (ProjectTest("parse_all", standing, runs, reruns=3),)
    ran = tuple((side, line) for line in lines for side in runs if (side, line) != ("before", COPY))
    log.add(events.SuiteListed(SuiteResult(command="make test", total=1, tests=tests, reached=ran)))


def test_a_regression_of_the_suite_is_a_bug_in_every_report(tmp_path):
    log = Log(tmp_path)
    suite_ran(log, "regression", TestRun("failed", 1, crashed().failure))
    log.trial(b"unrelated", ran(), ran(reached=(CHECK,)))
    assert goal_met(log.flush().state)
    run = log.finish()
    result = result_of(run)
    assert (result["input"], result["reproduce"]) == (None, None)
    assert (result["outcome"], result["regression"], result["exit_status"]) == ("bug", True, 1)
    assert result["project_tests"]["tests"][0]["standing"] == "regression"
    write_reports(run)
    for name in ("report.html", "summary.md", "report.sarif", "junit.xml"):
        text = (tmp_path / name).read_text()
        assert "parse_all" in text
        assert "heap-buffer-overflow" in text
    assert "run its tests: make test" in (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize("standing", ["fails-on-both", "flaky", "new-test-fails", "unconfirmed"])
def test_any_other_failure_of_the_suite_is_a_note(tmp_path, standing):
    log = Log(tmp_path, require="reached")
    suite_ran(log, standing, TestRun("failed", 1))
    assert not goal_met(log.flush().state)
    run = log.finish()
    assert (run.summary.outcome, run.summary.exit_status) == ("reached", 0)
    assert {line.line for line in run.summary.lines if line.by_project_tests} == {CHECK}
    write_reports(run)
    assert "parse_all" in (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize(("lines", "covered_stage"), [((CHECK,), 1), ((CHECK, COPY), 2)])
def test_the_search_aims_at_lines_that_the_suite_leaves(tmp_path, lines, covered_stage):
    log = Log(tmp_path)
    suite_ran(log, lines=lines)
    covered = log.trial(b"k", ran(reached=(CHECK,)), ran(reached=(CHECK,))).input
    other = log.trial(b"longer", ran(), ran(reached=(COPY,))).input
    state = log.flush().state
    assert (stage(state, covered), stage(state, other)) == (covered_stage, 2)
    assert state.corpus.closest[0] == (covered if COPY in lines else other)
