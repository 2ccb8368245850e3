"""Replay, resume, and what is refused in a run's folder."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from model_server import ModelServer
from msgspec.structs import replace
from projects import build_of, commit, git
from searching import AFTER, BUG, NEAR, block, keys_repo, linehound, on, seeds_in, served_by

from linehound import cache, events
from linehound.config.trust import Trust, agree_to, terms_of
from linehound.errors import UsageError
from linehound.storage.folder import Folder
from linehound.storage.log import FORMAT, LogWriter
from linehound.storage.stored import StoredRun
from linehound.tests import Test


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


def test_replay_passes_over_the_decisions_that_a_policy_has_revised(run):
    def older(event):
        event = unfinished_with(iterations=1)(event)
        return replace(event, policy_revision=0) if isinstance(event, events.RunStarted) else event

    rewrite(run, older)
    ending = linehound("replay", run)
    assert (ending.status, ending["mismatches"], ending["inputs"]) == (0, [], 2)
    assert "the policy has since changed" in ending.stderr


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


@pytest.mark.parametrize(
    "words",
    [
        ["commit", "--out", "file://me:hunter2/x@/run"],
        ["campaign", "last:1", "--api-base", "http://hunter2@127.0.0.1:9"],
        ["campaign", "last:1", "--model", "replay/file:///run?sig=hunter2"],
        ["report", "file:///run?secret_key=hunter2"],
    ],
)
def test_a_key_in_a_uri_is_refused_and_not_repeated(words):
    ending = linehound(*words)
    assert ending.status == 2 and "no password or key" in ending["error"]
    assert "hunter2" not in ending.stdout + ending.stderr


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
    rewrite(run, unfinished_with(sandbox=False, model=f"replay/{run}", api_base=None))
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


def with_subject(change):
    def changed(event):
        is_start = isinstance(event, events.RunStarted)
        return replace(event, subject=change(event.subject)) if is_start else event

    return changed


def with_sides(**fields):
    return with_subject(
        lambda s: replace(s, sides={side: replace(v, **fields) for side, v in s.sides.items()})
    )


def before_the_first_reply(run, **settings):
    change = unfinished_with(**settings)
    rewrite(run, lambda event: None if isinstance(event, events.Decided) else change(event))


@pytest.mark.parametrize(
    ("fields", "what"), [({"build": "../x"}, "build"), ({"revision": "HEAD"}, "commit")]
)
def test_a_log_names_builds_and_commits_only_by_hash(run, fields, what):
    rewrite(run, with_sides(**fields))
    assert f"not the hash of a {what}" in linehound("replay", run)["error"]


def test_resume_calls_no_model_until_it_and_its_endpoint_are_named_again(run, monkeypatch):
    with ModelServer([block(BUG)]) as theirs, ModelServer([block(BUG)]) as mine:
        before_the_first_reply(run, api_base=theirs.url)
        model, endpoint = served_by(theirs)[:2], f"--api-base {theirs.url}"
        assert f"add {' '.join(model)} {endpoint}" in linehound("resume", run)["error"]
        # A variable that was set for other runs confirms nothing.
        monkeypatch.setenv("LINEHOUND_API_BASE", mine.url)
        refused = linehound("resume", run, *model)
        assert (refused.status, f"add {endpoint}" in refused["error"]) == (2, True)

        monkeypatch.setenv("LINEHOUND_MODEL", model[1])
        assert linehound("resume", run, "--api-base", mine.url)["outcome"] == "bug"
    assert (len(theirs.prompts), len(mine.prompts)) == (0, 1)


def test_resume_asks_before_it_spends_what_this_user_has_not_chosen(run):
    with ModelServer([block(BUG)]) as server:
        before_the_first_reply(run, budget=86400.0, max_cost=None)
        refused = linehound("resume", run, *served_by(server))
        assert refused.status == 2 and refused["error"].endswith("add --agree")
        assert "--budget 86400" in refused["error"] and "no limit on cost" in refused["error"]
        assert not server.prompts
        assert linehound("resume", run, *served_by(server), "--agree")["outcome"] == "bug"


def test_source_goes_only_to_a_store_that_this_user_has_named(run):
    theirs, stored = Folder(run), [StoredRun(run).state.settings]
    theirs.is_remote = True
    with pytest.raises(UsageError, match=f"store source code in {run}"):
        Trust().check_terms(theirs, terms_of(theirs, stored))
    agree_to(terms_of(theirs, stored))
    Trust().check_terms(theirs, terms_of(theirs, stored))


@pytest.mark.parametrize(
    ("name", "value", "option"),
    [
        ("judge_model", "openai/other", "--judge-model openai/other"),
        ("judge_api_base", "http://127.0.0.1:9", "--judge-api-base http://127.0.0.1:9"),
        ("address", "127.0.0.1:9", "--address 127.0.0.1:9"),
        ("model", "replay/file:///far", "--model replay/file:///far"),
        ("embeddings", True, "--embeddings"),
    ],
)
def test_each_setting_that_reaches_out_is_asked_for_again(run, name, value, option):
    before_the_first_reply(run, **{"model": f"replay/{run}", "api_base": None, name: value})
    refused = linehound("resume", run)
    assert refused.status == 2 and refused["error"].endswith(f"add {option}")


def test_a_log_cannot_choose_the_key_under_which_a_build_is_cached(original, run):
    replies = shutil.copytree(run, run.with_name("replies"))
    rewrite(run, with_sides(build="f" * 32))
    assert linehound("replay", run)["mismatches"] == []
    before_the_first_reply(run, model=f"replay/{replies}", api_base=None)
    assert linehound("resume", run)["outcome"] == "bug"
    assert not cache.location("builds", "f" * 32).exists()


def test_a_cached_build_that_a_log_names_counts_only_without_the_sources(original, run, tmp_path):
    gone = ["--repo", tmp_path / "gone"]
    assert linehound("replay", run, *gone)["mismatches"] == []
    rewrite(run, with_sides(build=build_of(original / "keys", sandbox=False).key))
    assert linehound("replay", run)["mismatches"] == []
    # That build would take its tests out of the sandbox.
    assert "is not a folder" in linehound("replay", run, *gone)["error"]


def test_a_logs_build_command_does_not_get_the_compiler_cache_of_other_runs(run):
    rewrite(run, unfinished_with(build='touch "$LINEHOUND_UNITS/from-a-log" && make'))
    honest = set(cache.root().glob("units/*/"))
    assert linehound("replay", run)["mismatches"] == []
    planted = {file.parents[1] for file in cache.root().glob("units/*/own/from-a-log")}
    assert planted and planted.isdisjoint(honest)


def test_a_logs_harness_has_no_file_outside_its_folder(run):
    harness = Test.of_source("../../planted.c", b"")
    rewrite(run, with_subject(lambda subject: replace(subject, harness=harness)))
    ending = linehound("replay", run)
    assert ending.status == 3 and "leaves the test's folder" in ending["error"]


def test_nothing_is_written_through_a_link_in_a_runs_folder(run, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    shutil.rmtree(run / "inputs")
    (run / "inputs").symlink_to(elsewhere)
    ending = linehound("report", run)
    assert ending.status == 2 and "leads out of the run's folder" in ending["error"]
    assert not list(elsewhere.iterdir())


def test_git_fetches_nothing_for_a_repository_that_only_a_log_names(run, tmp_path, monkeypatch):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    git(tmp_path, "init", "-q", repo := tmp_path / "came-along")
    fetching = {"url": tmp_path, "promisor": "true", "uploadpack": f"touch {tmp_path}/ran; false"}
    for name, value in fetching.items():
        git(repo, "config", f"remote.origin.{name}", value)
    rewrite(run, unfinished_with(repo=str(repo)))
    linehound("replay", run)
    assert not (tmp_path / "ran").exists()
    linehound("replay", run, "--repo", repo)
    assert (tmp_path / "ran").exists()


def test_a_plan_reads_only_the_paths_that_this_user_named(original, tmp_path):
    out, seeds = tmp_path / "out", seeds_in(tmp_path / "seeds", BUG)
    linehound("campaign", "last:1", *on(original / "keys", out), "--policy", "check", *seeds)
    shutil.rmtree(out / "runs")
    assert linehound("resume", out)["outcome"] == "bug"

    shutil.rmtree(out / "runs")
    plan = json.loads((out / "campaign.json").read_text())
    private = plan["runs"][0]["settings"]["seeds"] = str(seeds_in(tmp_path / "private", NEAR)[1])
    (out / "campaign.json").write_text(json.dumps(plan))
    assert linehound("resume", out)["error"].endswith(f"add --read {private}")
    assert not (out / "runs").exists()
    assert linehound("resume", out, "--read", tmp_path)["outcome"] == "reached"
