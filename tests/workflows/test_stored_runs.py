"""Replay, resume, and what is refused in a run's folder."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from model_server import ModelServer
from msgspec.structs import replace
from projects import commit
from searching import AFTER, BUG, NEAR, block, keys_repo, linehound, on, served_by

from linehound import events
from linehound.storage.folder import Folder
from linehound.storage.log import FORMAT, LogWriter
from linehound.storage.stored import StoredRun


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with ModelServer([block(NEAR), block(BUG)]) as server:
        options = [*on(keys_repo(folder / "keys"), folder / "run"), *served_by(server)]
        assert linehound("commit", *options, "--policy", "cleverest")["outcome"] == "bug"
    return folder


@pytest.fixture
def run(original, tmp_path):
    return Path(shutil.copytree(original / "run", tmp_path / "run"))


def rewrite(run, change):
    """Write the log again with each event changed, up to the first for which there is None."""
    stored = StoredRun(run)
    records, contents = list(stored.records()), stored.contents(stored.state.corpus.inputs)
    shutil.rmtree(run / "log")
    log = LogWriter(Folder(run), "rewritten")
    for record in records:
        if (event := change(record.event)) is None:
            break
        held = (event.id, contents[event.id]) if isinstance(event, events.InputAdded) else ()
        log.append(replace(record, event=event), *held)
    log.flush()


def unfinished_with(**settings):
    def change(event):
        if isinstance(event, events.RunStarted):
            return replace(event, settings=replace(event.settings, **settings))
        return None if isinstance(event, events.RunFinished) else event

    return change


def test_replay_needs_no_model_and_finds_no_mismatch(run):
    ending = linehound("replay", run)
    assert (ending.status, ending["outcome"], ending["mismatches"]) == (0, "bug", [])
    assert ending["decisions"] > 4
    assert ending["inputs"] == 2


def test_replay_names_the_first_decision_that_differs(run):
    rewrite(run, unfinished_with(iterations=1))
    ending = linehound("replay", run)
    assert ending.status == 1
    assert "iteration 1 of 5" in ending["mismatches"][0]
    assert "iteration 1 of 1" in ending.stderr


def test_replay_names_an_input_that_shows_something_else(run):
    rewrite(run, unfinished_with(goal="reproduce"))
    (mismatch,) = linehound("replay", run)["mismatches"]
    assert "was bug" in mismatch
    assert "is now differs" in mismatch


def test_the_kept_inputs_are_a_regression_suite_for_another_revision(original, run, tmp_path):
    repo = shutil.copytree(original / "keys", tmp_path / "moved")
    commit(repo, {"main.c": AFTER.replace("malloc(8)", "malloc(size)")})
    assert linehound("replay", run, "--repo", repo, "--rev", "HEAD").status == 0
    unmended = linehound("replay", run, "--repo", repo, "--rev", "HEAD~1")
    assert unmended.status == 1
    assert "heap-buffer-overflow" in unmended["mismatches"][0]


@pytest.mark.parametrize(("options", "diverges"), [([], False), (["--message", "Other"], True)])
def test_recorded_replies_feed_a_new_run(original, run, tmp_path, options, diverges):
    model = ["--model", f"replay/{run}", "--policy", "cleverest"]
    ending = linehound("commit", *on(original / "keys", tmp_path / "again"), *model, *options)
    assert (ending["outcome"], ending["usage"]["cost"]) == ("bug", 0)
    assert any("diverged" in notice for notice in ending["notices"]) == diverges


def test_a_run_is_written_and_read_through_a_uri(original, tmp_path):
    uri = (tmp_path / "far").as_uri()
    with ModelServer([block(BUG)]) as server:
        options = [*on(original / "keys", uri), *served_by(server), "--policy", "cleverest"]
        assert linehound("commit", *options)["input"].startswith(f"{uri}/inputs/")
    assert linehound("replay", uri)["mismatches"] == []


def test_a_run_never_overwrites_another(original, run):
    before = {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}
    for command in (["commit"], ["campaign", "last:1"]):
        ending = linehound(*command, *on(original / "keys", run))
        assert ending.status == 2
        assert "never overwrites" in ending["error"]
    assert before == {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}


@pytest.mark.parametrize("command", ["report", "replay", "resume"])
def test_a_newer_format_and_a_truncated_part_are_named(run, command):
    part = max((run / "log").iterdir())
    newer = {b"linehound.format": str(FORMAT + 1).encode()}
    pq.write_table(pq.read_table(part).replace_schema_metadata(newer), part)
    ending = linehound(command, run)
    assert ending.status == 2
    assert f"{part} has format {FORMAT + 1}" in ending["error"]

    part.write_bytes(part.read_bytes()[:100])
    ending = linehound(command, run)
    assert ending.status == 3
    assert f"{part} is damaged" in ending["error"]


def test_a_missing_part_is_noticed(run):
    sorted((run / "log").iterdir())[1].unlink()
    assert "gap" in linehound("report", run)["error"]
    assert "gap" in linehound("sql", run, "FROM runs")["error"]


@pytest.mark.parametrize("command", ["replay", "resume"])
def test_a_run_without_the_sandbox_needs_the_flag_again(run, command):
    rewrite(run, unfinished_with(sandbox=False))
    refused = linehound(command, run)
    assert refused.status == 2
    assert "--no-sandbox" in refused["error"]
    assert linehound(command, run, "--no-sandbox")["outcome"] == "bug"


@pytest.mark.parametrize("command", ["report", "replay", "resume"])
def test_a_log_imports_no_module_that_the_user_has_not_named(run, tmp_path, monkeypatch, command):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    rewrite(run, unfinished_with(policy="planted:Policy"))
    assert linehound(command, run).status == (0 if command == "report" else 2)
    assert not (tmp_path / "ran").exists()


def test_a_log_cannot_name_a_folder_outside_the_cache_as_its_build(run):
    def change(event):
        if not isinstance(event, events.RunStarted):
            return event
        sides = {side: replace(v, build="../x") for side, v in event.subject.sides.items()}
        return replace(event, subject=replace(event.subject, sides=sides))

    rewrite(run, change)
    assert "not the hash of a build" in linehound("replay", run)["error"]
