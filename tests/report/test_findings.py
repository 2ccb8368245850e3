"""Findings that share a name, and findings whose meaning is limited."""

import json
from pathlib import Path

import pytest
from logs import CHECK, MARKUP, Log, crashed, ran
from msgspec.structs import replace
from searching import linehound

from linehound import events
from linehound.storage.contents import joined
from linehound.tests import Command, Test
from linehound.verdicts import Execution, compare

TEXTS = ("report.html", "summary.md", "report.sarif", "junit.xml")


def failing(identity, **more):
    run = crashed(reached=(CHECK,))
    return replace(run, failure=replace(run.failure, identity=identity, **more))


def fingerprints(folder):
    alerts = json.loads((folder / "report.sarif").read_text())["runs"][0]["results"]
    return {a["properties"]["input"]: a["partialFingerprints"]["signature/v1"] for a in alerts}


def test_two_findings_with_one_signature_stay_apart(tmp_path):
    for name in ("aba", "bab"):
        log = Log(tmp_path / name)
        for place in name:
            log.trial(place.encode(), ran(), failing(place))
        log.finish()
        first, second = linehound("report", tmp_path / name)["findings"]
        assert first["signature"] == second["signature"]
    assert len(json.loads(linehound("sql", tmp_path / "aba", "FROM findings").stdout)) == 2
    assert fingerprints(tmp_path / "aba") == fingerprints(tmp_path / "bab")
    assert len(set(fingerprints(tmp_path / "aba").values())) == 2


@pytest.mark.parametrize(
    ("before", "after", "side", "said"),
    [
        (Execution("timeout", 0), failing("a"), "after", "it would not have failed too"),
        (failing("a"), failing("b", is_uncovered=True), "before", "The commit fails later"),
    ],
)
def test_a_limited_finding_says_so_and_is_not_exported(tmp_path, before, after, side, said):
    log = Log(tmp_path, goal="reproduce")
    log.trial(b"x", before, after)
    log.finish()
    ending = linehound("report", tmp_path)
    assert (ending["regression"], ending["findings"][0]["failure"]["side"]) == (False, side)
    assert all(said in (tmp_path / name).read_text() for name in TEXTS)
    assert said in " ".join(ending.stderr.split())
    assert "no test to export" in linehound("export", tmp_path)["error"]


def stored(folder, test, **settings):
    log = Log(folder, **settings)
    added = events.InputAdded.of(test, None, "model")
    log.add(added, added.id, joined(test))
    trial = compare(added.id, {"before": ran(), "after": crashed()}, "find")
    log.add(events.TrialFinished(replace(trial, reruns=3, agreed=3)))
    log.finish()
    return linehound("report", folder)


def test_a_tests_words_stay_text_and_its_mounts_are_in_the_command(tmp_path):
    test = Test(Command("prog", (MARKUP,)), {"<img src=x>": MARKUP.encode()})
    ending = stored(tmp_path, test, mount=("/opt/a b",))
    assert "<img" not in (tmp_path / "report.html").read_text() and "\x1b[2J" not in ending.stderr
    assert "--mount '/opt/a b'" in ending["reproduce"]
    assert Path(ending["input"], "<img src=x>").read_text() == MARKUP


def test_a_stored_name_cannot_leave_the_folder(tmp_path):
    ending = stored(tmp_path / "run", Test(Command("prog"), {"../../../escaped": b"x"}))
    assert ending.status == 3 and "damaged" in ending["error"]
    assert not (tmp_path / "escaped").exists()
