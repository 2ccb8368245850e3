"""The answer to "is it broken?", from logs that are made event by event."""

import json
from xml.etree import ElementTree

import pytest
from logs import CHECK, COMMENT, COPY, PATH, Log, commit_subject, crashed, plan, ran
from msgspec.structs import replace

from linehound import events, tasks
from linehound.announced import Announced
from linehound.conclusion import ENOUGH_TESTS
from linehound.phrases import MESSAGE_BREAK
from linehound.project_tests import ProjectTest, SuiteResult, TestRun
from linehound.report import project_tests, write_overview, write_reports
from linehound.report.result import read_result
from linehound.storage.sql import query
from linehound.targets import Api, Declaration, Excerpt, Function, Line, Target
from linehound.verdicts import Execution

ALL = {"before": (CHECK,), "after": (CHECK, COPY)}
REFUSES = replace(ran(reached=(CHECK,)), status=1)


def subject_with(*targets, message="Change the copy", touched=(PATH,)):
    subject = replace(commit_subject(message), touched=touched)
    own = subject.sides["after"]
    subject.sides["after"] = replace(own, targets=own.targets + targets)
    return subject


def searched(folder, subject=None, tests=1, origin="fuzzer", **settings):
    """A search in which every changed line has run."""
    log = Log(folder, subject or subject_with(), **settings)
    for number in range(tests):
        log.trial(b"%d" % number, *(ran(reached=lines) for lines in ALL.values()), origin)
    log.dispatch(tasks.Fuzz(0, "after", ()))
    log.add(events.Fuzzed(0, 5000))
    return log


def with_suite(log, standing="passes", total=1, runs_change=True, **more):
    runs = dict.fromkeys(ALL, TestRun("passed"))
    test = ProjectTest("parse_all", standing, runs, runs_change=runs_change)
    lines = tuple((side, line) for side in ALL for line in ALL[side])
    result = SuiteResult(command="make test", total=total, tests=(test,), reached=lines, **more)
    log.add(events.SuiteListed(result))
    return log


def with_sample(log, label, after=REFUSES, origin="repository"):
    input_id = events.content_id(label.encode())
    log.add(events.InputAdded(input_id, origin, len(label), label=label), input_id, label.encode())
    return log.trial(label.encode(), ran(reached=(CHECK,)), after, origin)


def answer(log):
    result = read_result(log.finish())
    return result.verdict, " ".join(result.reasons)


def test_exchanges_with_a_server_are_a_search(tmp_path):
    log = Log(tmp_path, subject_with())
    log.trial(b"get", *(ran(reached=lines) for lines in ALL.values()), "exchange")
    log.add(events.TaskFinished(log.dispatch(tasks.VaryExchanges(0, 3.0, ()))))
    assert answer(log)[0] == "no-sign"


def test_files_past_the_limit_on_lines_are_no_comfort(tmp_path):
    verdict, why = answer(searched(tmp_path, replace(subject_with(), unfollowed=2)))
    assert verdict == "inconclusive" and "to watch the lines of 2 more files" in why


def test_a_crash_that_was_never_judged_is_no_comfort(tmp_path):
    log, input_id = searched(tmp_path), events.content_id(b"late")
    log.add(events.InputAdded(input_id, "fuzzer", 4, label="crashes/0"), input_id, b"late")
    assert answer(log) == (
        "inconclusive",
        "The search ended before it had judged 1 crashing input.",
    )


@pytest.mark.parametrize(
    ("tests", "origin", "has_suite", "evidence"),
    [
        (ENOUGH_TESTS, "fuzzer", False, "weak"),
        (ENOUGH_TESTS, "fuzzer", True, "moderate"),
        (ENOUGH_TESTS, "model", True, "strong"),
        (1, "model", True, "weak"),
    ],
)
def test_no_sign_says_how_strong_its_evidence_is(tmp_path, tests, origin, has_suite, evidence):
    log = searched(tmp_path, tests=tests, origin=origin)
    result = read_result((with_suite(log) if has_suite else log).finish())
    assert (result.verdict, result.evidence) == ("no-sign", evidence)
    assert f"at least {tests} compared test" in result.reasons[0]


@pytest.mark.parametrize(("untried", "evidence"), [(0, "moderate"), (1, "weak")])
def test_a_test_that_never_ran_in_the_projects_own_build_is_a_gap(tmp_path, untried, evidence):
    log = with_suite(searched(tmp_path, tests=ENOUGH_TESTS), only_instrumented=untried)
    result = read_result(log.finish())
    assert (result.verdict, result.evidence) == ("no-sign", evidence)
    assert any("the project's own build" in reason for reason in result.reasons) == bool(untried)


def test_a_test_that_fails_on_both_sides_is_no_evidence(tmp_path):
    result = read_result(with_suite(searched(tmp_path), "fails-on-both").finish())
    assert (result.verdict, result.evidence) == ("no-sign", "weak")
    assert "1 project test ran the change and failed on both sides." in result.reasons


@pytest.mark.parametrize(
    ("target", "verdict", "said"),
    [
        (Target(Line(PATH, 20), (Line(PATH, 20),)), "inconclusive", f"did not run: `{PATH}:20`"),
        (Target(Line("win.c", 3), (), "is not compiled"), "inconclusive", "`win.c:3`"),
        (Target(Line("tests/unit.c", 3), (Line("tests/unit.c", 3),)), "no-sign", ""),
    ],
)
def test_every_changed_line_outside_tests_must_run(tmp_path, target, verdict, said):
    found, reasons = answer(searched(tmp_path, subject_with(target)))
    assert found == verdict and said in reasons


def test_a_branch_of_a_macro_is_not_known_to_have_run(tmp_path):
    body = Line("class.h", 4)
    log = searched(tmp_path, subject_with(Target(body, (COPY,), is_blurred=True)))
    log.trial(b"uses the macro", ran(), ran(reached=(body,)))
    result = read_result(log.finish())
    assert result.verdict == "inconclusive" and "that `class.h:4` ran" in result.reasons[0]
    assert (result.changed_lines.reached, result.changed_lines.unmeasured) == (3, 1)


def test_a_changed_table_that_no_test_used_is_inconclusive(tmp_path):
    subject = commit_subject()
    sides = {s: replace(v, targets=(Target(COMMENT, ()),)) for s, v in subject.sides.items()}
    for nearby, verdict in (((), "inconclusive"), ((COPY,), "no-sign")):
        log = Log(tmp_path / verdict, replace(subject, sides=sides))
        log.trial(b"x", ran(), replace(ran(), nearby=nearby), "model")
        assert answer(log)[0] == verdict


def test_without_a_whole_search_it_is_inconclusive(tmp_path):
    log = Log(tmp_path / "given")
    log.trial(b"x", *(ran(reached=lines) for lines in ALL.values()))
    assert answer(log) == ("inconclusive", "No search ran: linehound only compared 1 test.")
    assert read_result(searched(tmp_path / "running").flush()).verdict == "inconclusive"
    assert read_result(searched(tmp_path / "fault").finish("no disk")).verdict == "inconclusive"


def test_where_nothing_was_tested_there_is_no_verdict(tmp_path):
    subject = commit_subject()
    line = replace(subject, kind="line", sides={"after": subject.sides["after"]})
    runs = [Log(tmp_path / "a", replace(subject, sides={})), Log(tmp_path / "b", line)]
    ended = [*(log.finish() for log in runs), Log(tmp_path / "c").finish("no compiler")]
    assert [read_result(run).verdict for run in ended] == [None] * 3


@pytest.mark.parametrize(
    ("how", "verdict", "said"),
    [
        ({"standing": "stopped"}, "inconclusive", "did not finish: `parse_all`"),
        ({"standing": "stopped", "runs_change": False}, "no-sign", ""),
        ({"standing": "unable", "runs_change": False}, "inconclusive", "could not run here"),
        ({"total": 8}, "inconclusive", "7 of the project's tests did not start"),
        ({"standing": "unconfirmed"}, "suspicious", "`parse_all` failed on the commit"),
        ({"standing": "fails-on-both"}, "no-sign", ""),
        ({"standing": "regression"}, "broken", "breaks the project's test `parse_all`"),
    ],
)
def test_the_projects_tests_count(tmp_path, how, verdict, said):
    found, reasons = answer(with_suite(searched(tmp_path), **how))
    assert found == verdict and said in reasons


@pytest.mark.parametrize(
    ("label", "origin", "touched", "opinion", "verdict"),
    [
        ("samples/a.txt", "repository", (PATH,), None, "suspicious"),
        ("samples/a.txt", "repository", (PATH,), "unsure", "suspicious"),
        ("samples/a.txt", "repository", (PATH,), "intended", "no-sign"),
        ("samples/a.txt", "repository", (PATH, "samples/a.txt"), None, "no-sign"),
        ("the project's tests", "repository", (PATH,), None, "suspicious"),
        ("the project's tests", "repository", (PATH, "tests/run.sh"), None, "no-sign"),
        ("made up", "literal", (PATH,), None, "no-sign"),
    ],
)
def test_refusing_what_the_project_had(tmp_path, label, origin, touched, opinion, verdict):
    log = searched(tmp_path, subject_with(touched=touched))
    log.trial(b"garbage that is refused first", ran(reached=(CHECK,)), REFUSES, "fuzzer")
    trial = with_sample(log, label, origin=origin)
    if opinion:
        log.add(events.Assessed(trial.signature, opinion, "so it seems"))
    run = log.finish()
    assert read_result(run).verdict == verdict
    if verdict == "suspicious":
        assert run.summary.best.input == trial.input and label in read_result(run).reasons[0]


@pytest.mark.parametrize(
    ("before", "after", "command", "verdict"),
    [
        (ran("1"), ran("2"), None, "suspicious"),
        (ran("1"), ran("1"), None, "no-sign"),
        (ran("1"), ran("2"), "FAIL_ALLOCATION=2:copy prog @@", "no-sign"),
        (Execution("timeout", 0), ran("2"), None, "no-sign"),
    ],
)
def test_a_refactoring_must_change_nothing(tmp_path, before, after, command, verdict):
    log = searched(tmp_path, subject_with(message="Refactor the copy"))
    log.trial(b"x", before, after, command=command)
    assert answer(log)[0] == verdict


@pytest.mark.parametrize(
    ("message", "says_so"),
    [
        ("parser: refactor the loop", True),
        ("Move the table\n\nNo functional\nchange intended.", True),
        ("[NFC] Rename a field", True),
        ("Tidy up\n\nThis should not change any behavior.", True),
        ("Simplify, with no change in behaviour", True),
        (f"Merge a into b{MESSAGE_BREAK}Refactor the lexer", True),
        (f"Refactor the lexer{MESSAGE_BREAK}Accept tabs", False),
        ("Refactor the lexer and fix an off-by-one", False),
        ("Refactor the lexer\n\nIt now prints the column too.", False),
        ("Reject empty names\n\nNo change in behaviour for valid input.", False),
        ("Reject empty names\n\nFor valid input there is no functional change.", False),
        ("Restore what the last refactoring lost", False),
        ("Normalise names to NFC", False),
        ("Undo refactoring of the lexer", False),
        ("Fix the sign of a sum\n\nThe rest is moved. No functional change.", False),
        ("Accept tabs\n\nAlso rename a field. No functional change.", False),
        ("Accept tabs\n\n* Move the table.\n  No functional change.", False),
        ("Fix the build with old compilers\n\nNo functional change.", True),
        ("", False),
    ],
)
def test_what_a_message_says(message, says_so):
    assert (Announced(message).purpose == "nothing") == says_so


@pytest.mark.parametrize(
    ("message", "purpose"),
    [
        ("lexer: simplify the loop\n\nFixes: 1234abcd (an older commit)", "tidying"),
        ("Speed up the look-up of keys", "tidying"),
        ("Fix a memory leak in the reader", "guarding"),
        ("Silence two warnings of gcc", "tidying"),
        ("Use memchr() for the search", "tidying"),
        (f"Refactor the lexer{MESSAGE_BREAK}Remove an unused field", "tidying"),
        ("lexer: add a fast path for digits", "tidying"),
        ("Heed the length in the fast path", "other"),
        ("optimizer: keep the sign of zero", "other"),
        ("Suppress the warning about empty files", "other"),
        ("Use O_APPEND in open_file()", "other"),
        ("Rename the debug commands", "other"),
        ("Simplify the lexer and add octal numbers", "other"),
        ("Refactor the lexer\n\nIt now counts columns from 1.", "other"),
        ("Use commas between the items", "other"),
        ("Simplify the error messages", "other"),
        ("Rename --all to --every", "other"),
        ("Clean up the lexer\n\nThis also fixes tabs.", "other"),
        (f"Simplify the lexer{MESSAGE_BREAK}Accept tabs", "other"),
        ("No more field 'lexer.column'", "tidying"),
        ("No more blanks at the ends of lines", "other"),
        ("Joined common code in 'get' and 'put'", "tidying"),
        ("Using HAS_NAME instead of a trick with 'count'", "tidying"),
        ("Use INT_MAX instead of SHRT_MAX for max_depth", "other"),
        ("Micro optimization of the lexer", "tidying"),
        ("Keep the sign when the optimization is on", "other"),
        ("Turn macro `NEXT` into a function", "tidying"),
        ("Simplify the lexer\n\nIt now uses a table.\n\nFix By: the author", "tidying"),
        ("Simplify the lexer\n\nTabs are blanks by the spec.", "other"),
        ("Fix a heap overflow in the reader", "guarding"),
        ("reader: check the length of a record", "guarding"),
    ],
)
def test_what_a_message_is_about(message, purpose):
    assert Announced(message).purpose == purpose


@pytest.mark.parametrize(
    ("message", "source", "public", "verdict"),
    [
        ("'grow' finds the size by itself", "int grow(void)", "parse", "suspicious"),
        ("'grow' finds the size by itself", "int grow(void)", "grow", "no-sign"),
        ("'grow' finds the size by itself", "static int grow(void)", None, "suspicious"),
        ("'grow' finds the size by itself", "int grow(void)", None, "no-sign"),
        ("'grow' doubles the size if it is odd", "int grow(void)", "parse", "no-sign"),
        ("Lists grow by a half", "int grow(void)", "parse", "no-sign"),
    ],
)
def test_a_title_about_an_internal_function_only_tidies(tmp_path, message, source, public, verdict):
    subject = subject_with(message=message)
    functions = (Excerpt(Function(PATH, 10, 14, "grow"), source, (11,)),)
    subject.sides["after"] = replace(subject.sides["after"], functions=functions)
    api = public and Api(False, (Declaration(public, "list.h", ""),))
    log = searched(tmp_path, replace(subject, api=api))
    log.trial(b"x", ran("1"), ran("2"))
    assert answer(log)[0] == verdict


def marked(*traits, status=0):
    return replace(ran("2"), status=status, traits=traits)


@pytest.mark.parametrize(
    ("message", "origin", "after", "said"),
    [
        ("Simplify the copy", "fuzzer", marked(), "only of the code's form"),
        ("Simplify the copy", "fuzzer", marked("inner"), None),
        ("Simplify the copy", "fuzzer", marked("still-turned-down"), None),
        ("Accept tabs", "fuzzer", marked(status=1), "speaks of no new error"),
        ("Accept tabs", "fuzzer", marked("turned-down"), "speaks of no new error"),
        ("Accept tabs", "fuzzer", marked("new-word", status=1), None),
        ("Accept tabs", "fuzzer", marked("new-text", status=1), None),
        ("Reject tabs", "fuzzer", marked(status=1), None),
        ("Fix tabs", "fuzzer", marked(status=1), None),
        ("Fix tabs", "repository", marked("turned-down"), "refuses it"),
        ("Fix tabs", "repository", marked(), None),
        ("Fix a crash", "repository", marked(), "only guards against bad input"),
        ("Fix a crash", "fuzzer", marked(), None),
        ("Fix tabs", "repository", marked("lost"), "leaves out"),
        ("Strip comments", "repository", marked("lost"), None),
        ("Fix tabs", "repository", marked("emptied"), "prints nothing"),
        ("Skip tabs", "repository", marked("emptied"), None),
        ("Accept tabs", "given", marked("emptied"), "prints nothing"),
        ("Fix tabs", "given", marked("emptied"), None),
        ("Accept tabs", "fuzzer", marked("emptied"), None),
        ("Fix tabs", "fuzzer", marked("unreadable"), "reads back"),
        ("Fix tabs", "fuzzer", marked("unsteady"), "never set"),
        ("Print a random name", "fuzzer", marked("unsteady"), None),
        ("Fix --tabs", "fuzzer", marked(), "is about `--tabs`"),
        ("Widen --tabs", "fuzzer", marked(status=1), "is about `--tabs`"),
        ("Fix --wide", "fuzzer", marked(), None),
        ("Fix --wid", "fuzzer", marked(), None),
        ("Make --tabs the default", "fuzzer", marked(), None),
    ],
)
def test_a_sign_counts_unless_the_message_accounts_for_it(tmp_path, message, origin, after, said):
    log = searched(tmp_path, subject_with(message=message), run="prog --wide @@")
    with_sample(log, "samples/a.txt", after, origin)
    verdict, reasons = answer(log)
    assert (verdict, (said or "") in reasons) == ("suspicious" if said else "no-sign", True)


@pytest.mark.parametrize(
    ("origin", "label", "other_place", "verdict"),
    [
        ("fuzzer", "find", CHECK, "no-sign"),
        ("variation", "variations", CHECK, "no-sign"),
        ("fuzzer", "find", COPY, "suspicious"),
        ("variation", "test-commands", CHECK, "suspicious"),
    ],
)
def test_junk_may_be_refused_at_a_line_that_gives_other_results(
    tmp_path, origin, label, other_place, verdict
):
    log = searched(tmp_path, subject_with(message="Read what follows a comma"))
    log.trial(b"a,b", ran("a"), replace(ran("a b"), parted_at=("after", other_place)), "fuzzer")
    with_sample(log, label, replace(REFUSES, parted_at=("after", CHECK)), origin)
    assert answer(log)[0] == verdict


@pytest.mark.parametrize(("after", "verdict"), [(marked(), "no-sign"), (REFUSES, "suspicious")])
def test_a_changed_test_with_another_result_refutes_tidying(tmp_path, after, verdict):
    log = searched(tmp_path, subject_with(message="Simplify the copy", touched=(PATH, "tests/a")))
    with_sample(log, "tests/a", after)
    assert answer(log)[0] == verdict


@pytest.mark.parametrize(
    ("message", "on_old_code", "verdict"),
    [
        ("Simplify the copy", "pass", "suspicious"),
        ("Simplify the copy", "unknown", "suspicious"),
        ("Simplify the copy", "fail-once", "no-sign"),
        ("Refactor the copy", "unknown", "suspicious"),
        ("Refactor the copy", "fail", "no-sign"),
    ],
)
def test_a_commit_that_expects_more_of_its_tests_promises_nothing(
    tmp_path, message, on_old_code, verdict
):
    log = searched(tmp_path, subject_with(message=message, touched=(PATH, "tests/unit.c")))
    log.add(events.SuiteListed(SuiteResult(command="make test", added_tests=on_old_code)))
    log.trial(b"x", ran("1"), ran("2"))
    assert answer(log)[0] == verdict


@pytest.mark.parametrize("on_old_code", ["unknown", "fail-once"])
@pytest.mark.parametrize(
    ("stop", "would_help"), [(tasks.BUDGET_SPENT, True), (tasks.Stop("a bug is confirmed"), False)]
)
def test_a_longer_budget_is_advised_only_if_it_was_spent(tmp_path, on_old_code, stop, would_help):
    log = searched(tmp_path)
    test = ProjectTest("parse_all", "passes", dict.fromkeys(ALL, TestRun("passed")))
    suite = SuiteResult(command="make test", total=1, tests=(test,), added_tests=on_old_code)
    log.add(events.SuiteListed(suite))
    log.add(events.Decided(stop))
    said = project_tests.overview(read_result(log.finish()))[-1]
    assert said.endswith(". A longer `--budget` may help.") == would_help


def test_the_most_doubtful_difference_comes_first(tmp_path):
    log = searched(tmp_path, subject_with(message="Fix tabs"))
    for after in (marked("new-text"), marked(), marked(status=1), marked("unsteady")):
        log.trial(repr(after).encode(), ran("1"), after)
    ends = [finding.signature.partition("-> ")[2] for finding in log.finish().summary.findings]
    assert ends == ["exit 0; unsteady)", "exit 1)", "exit 0)", "exit 0; new-text)"]


@pytest.mark.parametrize(("fail_on", "status"), [(None, 0), ("suspicious", 1)])
def test_a_doubt_heads_every_report_and_needs_no_judge(tmp_path, fail_on, status):
    log, leak = searched(tmp_path, fail_on=fail_on), crashed()
    log.trial(b"plain", ran("1"), ran("2"))
    log.trial(b"x", ran(), replace(leak, failure=replace(leak.failure, doubt="it may own that")))
    write_reports(run := log.finish())
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["verdict"], result["outcome"]) == ("suspicious", "differs")
    assert (result["exit_status"], result["input"]) == (status, result["findings"][0]["input"])
    for name in ("summary.md", "report.html", "report.sarif", "junit.xml"):
        text = (tmp_path / name).read_text()
        assert "suspicious" in text and "Not proved: it may own that." in text
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == str(status)
    assert query(run.folder, "SELECT verdict FROM runs").to_pylist() == [{"verdict": "suspicious"}]


def test_a_campaign_has_the_worst_verdict_of_its_runs(tmp_path):
    searched(tmp_path / "runs/sound").finish()
    assert write_overview(plan(tmp_path, "sound"))["verdict"] == "no-sign"
    folder = plan(tmp_path, "sound", "late")
    assert write_overview(folder)["verdict"] == "inconclusive"
    assert (tmp_path / "summary.md").read_text().startswith("## linehound: inconclusive\n")
    rows = query(folder, "SELECT verdict FROM runs ORDER BY run")["verdict"].to_pylist()
    assert rows == [None, "no-sign"]


def test_notes_on_uncommitted_work_name_its_sides(tmp_path):
    log = searched(tmp_path, replace(subject_with(), work="uncommitted"))
    test = ProjectTest("unit", "passes-now", dict.fromkeys(ALL, TestRun("passed")))
    suite = SuiteResult(command="make test", total=1, tests=(test,), added_tests="pass")
    log.add(events.SuiteListed(suite))
    doubt = 'the commit changes what it says: "free the parent first"'
    failing = crashed()
    log.trial(b"x", ran(), replace(failing, failure=replace(failing.failure, doubt=doubt)))
    write_reports(log.finish())
    summary = (tmp_path / "summary.md").read_text()
    assert "Failed on the commit and passed on the working tree" in summary
    assert "The working tree changes tests, but those that ran pass on the commit too" in summary
    assert "Not proved: the working tree changes what it says" in summary
    assert summary.count("the parent") == summary.count("free the parent first") > 0
