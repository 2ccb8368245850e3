"""What a pull request's comment says, and what a maintainer's acceptance does."""

import json
import re

import pytest
from logs import CHECK, COPY, MARKUP, PATH, Log, commit_subject, crashed, eventful, ran
from markdown_it import MarkdownIt
from msgspec.structs import replace

from linehound import events, tasks
from linehound.acceptance import name_of_finding
from linehound.phrases import MESSAGE_BREAK
from linehound.project_tests import ProjectTest, SuiteResult, TestRun
from linehound.report import write_reports
from linehound.report.comment import MAX_BYTES, comment_of
from linehound.report.review import Attachment, Point, Review, review_of
from linehound.targets import Line
from linehound.workflows.intent import intent_of
from linehound.workflows.pull_request import read_review

LIVE = f"{MARKUP} #1 GH-2 !3 %4 ~x :tada: www.a.bc a@b.cd 0123abc </details>\n/close\n```\n/merge"


def searched(folder, after="same", message="Change the copy", description=None, **settings):
    description, message = intent_of(description, message)
    log = Log(folder, replace(commit_subject(message), description=description), **settings)
    log.shown = log.trial(b"x", ran("same", (CHECK,)), ran(after, (CHECK, COPY)))
    log.dispatch(tasks.Fuzz(0, "after", ()))
    log.add(events.Fuzzed(0, 5000))
    return log


def commented(run):
    result = write_reports(run)
    return result, comment_of(read_review(run.folder.location))


def test_a_clean_run_takes_two_lines(tmp_path):
    _, text = commented(searched(tmp_path).finish())
    assert text.splitlines() == [
        "**linehound: no-sign** on weak evidence, at `aaaaaaaaaa`\\",
        "**Result:** No test shows a bug that the commit adds. "
        "3 of 3 changed lines exercised, without a model.",
    ]


@pytest.mark.parametrize("hide", [False, True])
def test_each_finding_has_its_before_and_after_and_hidden_inputs_stay_hidden(tmp_path, hide):
    _, text = commented(eventful(tmp_path, hide_inputs=hide))
    assert text.startswith("**linehound: broken**")
    assert "Before: exit status 0. After: heap-buffer-overflow." in text
    assert f"**Untested:** `{PATH}:12`" in text
    stored = (tmp_path / "review.json").read_text()
    for private in ("secret", "copy_bytes", "old output", ".c:40"):
        assert (private in text, private in stored) == (not hide, not hide)


def test_nothing_in_a_strangers_review_comes_alive():
    point = Point(LIVE, LIVE, LIVE, LIVE, LIVE)
    text = comment_of(Review(LIVE, LIVE, LIVE, [point], [point], [point], [Attachment(LIVE, LIVE)]))
    assert not re.search(r"^/|\x1b|\u202e", text, re.M)
    blocks = MarkdownIt("commonmark").parse(text)
    inline = [child for block in blocks for child in block.children or ()]
    kinds = {"text", "code_inline", "hardbreak", "strong_open", "strong_close"}
    assert {token.type for token in inline} <= kinds
    words = " ".join(token.content for token in inline if token.type == "text")
    assert not re.search(r"[@#!%~]|GH-2|:tada:|www\.|0123abc", words)
    for html in (block.content for block in blocks if block.type == "html_block"):
        assert re.fullmatch(r"<details><summary>[\w -]+</summary>\n|</details>\n", html)
    assert [block.content[-7:] for block in blocks if block.type == "fence"] == ["/merge\n"]


def test_about_a_hundred_words_stay_in_sight_and_the_rest_is_folded():
    findings = [Point("Suspicious", f"doubt{n} " * 30, "1", "2", f"{n}" * 10) for n in range(4)]
    remarks = [Point("Open", f"gap{n} " * 20) for n in range(3)]
    text = comment_of(Review("suspicious", "word " * 20, "", findings, remarks))
    shown, _, folded = text.partition("<details>")
    assert len(shown.split()) <= 100 and "accept 0000000000" in shown and "gap0" in shown
    assert all(part in folded for part in ("3 more findings", "accept 3333333333", "gap2"))


def test_the_size_limit_is_kept():
    long = "\u202e` " * 5000
    points = [Point(long, long, long, long, long)] * 50
    text = comment_of(Review(long, long, long, points, points, points, [Attachment("A", long * 9)]))
    assert len(text.encode()) <= MAX_BYTES + 3 and text.endswith("too long for a comment.\n")


def test_what_is_accepted_is_not_raised_again(tmp_path):
    how = {"after": "other", "message": "Refactor", "fail_on": "suspicious"}
    result, text = commented(searched(tmp_path / "first", **how).finish())
    assert result.exit_status == 1 and "Before: `same` in stdout. After: `other`." in text
    accept = tuple(re.findall(r"`linehound: accept (\w+)`", text))

    result, text = commented(searched(tmp_path / "again", **how, accept=accept).finish())
    assert (result.verdict, result.exit_status, result.accepted) == ("no-sign", 0, list(accept))
    assert len(text.splitlines()) == 2 and "1 suspicious change accepted" in text
    assert not json.loads((tmp_path / "again/report.sarif").read_text())["runs"][0]["results"]


def test_a_doubted_project_test_can_be_accepted_and_a_regression_cannot(tmp_path):
    def doubted(folder, **settings):
        log, runs = searched(folder, **settings), {"after": TestRun("failed")}
        test = ProjectTest("parse_all", "new-test-fails", runs)
        log.add(events.SuiteListed(SuiteResult(command="make test", total=1, tests=(test,))))
        return commented(log.finish())

    result, text = doubted(tmp_path / "first")
    assert result.verdict == "suspicious" and "`parse_all` fails" in text
    result, _ = doubted(tmp_path / "again", accept=tuple(re.findall(r"accept (\w+)`", text)))
    assert (result.verdict, len(result.accepted)) == ("no-sign", 1)

    names = tuple(f.name for f in write_reports(eventful(tmp_path / "a")).findings)
    assert write_reports(eventful(tmp_path / "b", accept=names)).verdict == "broken"


def test_a_name_outlasts_a_push_and_tells_findings_apart(tmp_path):
    log, moved = Log(tmp_path), (Line(PATH, 90),)

    def name(content, before, after):
        return name_of_finding(commit_subject(), log.added(content, before, after))

    first = name(b"x", ran("a", (CHECK,)), ran("b", (CHECK,)))
    assert first == name(b"y", ran("c", moved), ran("d", moved))
    refused = name(b"x", ran("a", (CHECK,)), replace(ran("b", (CHECK,)), status=1))
    crashes = (name(b"x", ran(), crashed(function)) for function in ("one", "other"))
    assert len({first, refused, *crashes}) == 4


@pytest.mark.parametrize(
    ("message", "description", "verdict"),
    [
        ("Refactor", "Fix everything\n\n---\n\nAdd more", "suspicious"),
        ("Move code", "Tidy up\r\n\r\nNo functional change.", "suspicious"),
        ("Change the copy", "Faster\n\n- [ ] No functional change\n<!-- NFC. -->", "no-sign"),
    ],
)
def test_a_description_can_make_a_promise_and_cannot_take_one_back(
    tmp_path, message, description, verdict
):
    assert (
        commented(searched(tmp_path, "other", message, description).finish())[0].verdict == verdict
    )


def test_what_the_authors_words_and_settings_may_have_switched_off_is_said(tmp_path):
    log = searched(tmp_path, "other", "Refactor", "The output changes")
    log.add(events.Assessed(log.shown.signature, "intended", "announced"))
    result, text = commented(log.finish())
    assert result.verdict == "no-sign" and "for intended, on the author's word" in text
    edited = review_of(replace(result, changed_files=["linehound.toml"]))
    assert "edits `linehound.toml`" in comment_of(edited)


def test_long_texts_are_cut_and_push_no_message_out():
    messages = ["long " * 100_000, *(f"Commit {number}" for number in range(200))]
    _, whole = intent_of("Title\n\n" + "word " * 100_000, MESSAGE_BREAK.join(messages))
    assert whole.startswith("Title\n") and len(whole) < 50_000
    assert whole.split(MESSAGE_BREAK)[2:] == messages[1:]
