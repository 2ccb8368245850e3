"""Campaigns and benchmarks, with the real Controller and workers in this process."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from logs import Log
from model_server import Fault, ModelServer
from projects import commit
from searching import BUG, MISS, NEAR, block, keys_repo, linehound, logged, on, seeds_in, served_by
from simulated_search import Simulation, added

from linehound import events
from linehound.settings import Settings
from linehound.storage.campaign import Limits
from linehound.storage.stored import StoredRun
from linehound.tasks import Cancel, Fuzz, Generate
from linehound.workflows.campaign import _Purse

EXAMPLES = Path(__file__).parents[2] / "examples"
EXAMPLE = "fuzz_then_ask:FuzzThenAsk"


@pytest.fixture
def repo(tmp_path):
    return keys_repo(tmp_path / "keys")


def suite_of(tmp_path, *rows, header="name,commit"):
    (tmp_path / "suite.csv").write_text("\n".join([header, *rows]) + "\n")
    return tmp_path / "suite.csv"


def outcomes(ending):
    return {run["name"]: run["outcome"] for run in ending["runs"]}


def test_one_targets_failure_does_not_stop_the_others(repo, tmp_path):
    commit(repo, {"main.c": "this is not C"})
    commit(repo, {"README": "words"})
    rows = ["broken,HEAD~1,", "unknown,no-such-commit,", "lost,HEAD,nowhere", "prose,HEAD,"]
    suite = suite_of(tmp_path, *rows, "good,HEAD~2,", header="name,commit,repo")
    seeds = seeds_in(tmp_path / "seeds", BUG)
    ending = linehound("campaign", suite, *on(repo, tmp_path / "out"), "--policy", "afl", *seeds)
    failed = dict.fromkeys(["broken", "unknown", "lost"], "error")
    assert outcomes(ending) == {**failed, "prose": "nothing-to-test", "good": "bug"}
    assert ending.status == 1


def test_nor_does_a_fault_of_our_own_in_preparing_one(repo, tmp_path, monkeypatch):
    (tmp_path / "odd.py").write_text(
        "from linehound.policies.check import Check\n"
        "class Odd(Check):\n"
        "    faults = [IndexError('out of range')]\n"
        "    @property\n"
        "    def revision(self):\n"
        "        if self.faults:\n"
        "            raise self.faults.pop()\n"
        "        return 1\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    suite, seeds = suite_of(tmp_path, "odd,HEAD", "good,HEAD"), seeds_in(tmp_path / "seeds", BUG)
    ending = linehound(
        "campaign", suite, *on(repo, tmp_path / "out"), "--policy", "odd:Odd", *seeds
    )
    assert outcomes(ending) == {"odd": "error", "good": "bug"}
    assert "IndexError: out of range" in StoredRun(tmp_path / "out/runs/odd").summary.error


def test_a_wrong_limit_of_the_cache_is_refused_before_any_run(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("LINEHOUND_CACHE_GB", "lots")
    ending = linehound("campaign", "last:1", *on(repo, tmp_path / "out"))
    assert ending.status == 2 and not (tmp_path / "out/runs").exists()


def test_names_beyond_ascii_work_in_an_ascii_locale(repo, tmp_path):
    suite = suite_of(tmp_path, "Зона,no-such-commit")
    ended = subprocess.run(
        [Path(sys.executable).with_name("linehound"), "campaign", suite, *on(repo, tmp_path / "o")],
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
    )
    assert b"Traceback" not in ended.stderr
    assert "Зона".encode() in ended.stdout
    assert (tmp_path / "o" / "runs" / "Зона").is_dir()


def test_an_overall_cap_is_shared_and_what_a_target_leaves_goes_to_the_next(repo, tmp_path):
    suite = suite_of(tmp_path, "a,HEAD", "b,HEAD", "c,HEAD")
    options = ["--policy", "cleverest", "--total-calls", "7", "--jobs", "1"]
    with ModelServer([block(BUG), block(MISS)]) as server:
        ending = linehound(
            "campaign", suite, *on(repo, tmp_path / "o"), *served_by(server), *options
        )
    assert [run["usage"]["calls"] for run in ending["runs"]] == [1, 3, 3]
    assert len(server.prompts) == 7


def test_an_abandoned_call_counts_against_the_overall_caps(tmp_path):
    log = Log(tmp_path / "first")
    log.call(Generate("hound"), cost=0.25)
    log.add(events.Decided(Cancel(log.dispatch(Generate("hound")), "the search is over")))
    purse = _Purse(Limits(max_calls=5, max_cost=2.0), runs=2)
    purse.settle(log.finish())
    allotted = purse.allot("second", Settings())
    assert (allotted.max_calls, allotted.max_cost) == (3, 1.5)


def test_overall_time_and_tokens_are_shared_among_targets_that_run_at_once(repo, tmp_path):
    suite, out = suite_of(tmp_path, "a,HEAD", "b,HEAD"), tmp_path / "out"
    options = ["--policy", "cleverest", "--total-tokens", "5000", "--total-budget", "400s"]
    with ModelServer([block(MISS)]) as server:
        ending = linehound("campaign", suite, *on(repo, out), *served_by(server), *options)
    allotted = [StoredRun(out / "runs" / name).state.settings for name in "ab"]
    assert [(own.budget, own.max_tokens) for own in allotted] == [(200, 2500)] * 2
    assert 0 < ending["usage"]["tokens"] <= 5000


def test_resume_finishes_a_campaign_and_repeats_nothing(repo, tmp_path):
    suite, out = suite_of(tmp_path, "done,HEAD", "cut,HEAD", "unbegun,HEAD"), tmp_path / "out"
    replies = [block(BUG), block(NEAR), Fault(401), Fault(401), block(BUG)]
    with ModelServer(replies) as server:
        options = [*served_by(server), "--policy", "cleverest", "--jobs", "1"]
        first = linehound("campaign", suite, *on(repo, out), *options)
        assert outcomes(first) == {"done": "bug", "cut": "reached", "unbegun": "error"}
        shutil.rmtree(out / "runs" / "unbegun")
        assert "--api-base" in linehound("resume", out)["error"]
        assert len(server.prompts) == 4
        ending = linehound("resume", out, *served_by(server))
    assert set(outcomes(ending).values()) == {"bug"}
    assert [run["usage"]["calls"] for run in ending["runs"]] == [1, 2, 1]
    assert not logged(out / "runs" / "done", events.Resumed)
    assert linehound("replay", out)["mismatches"] == []


@pytest.mark.slow
def test_bench_compares_a_users_policy_with_an_ablation(repo, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    out, ablation = tmp_path / "out", "cleverest,commit-info=diff,iterations=1"
    options = ["--repo", repo, "--run", "prog @@", "--out", out, "--repeats", "2"]
    options += ["--policy", EXAMPLE, "--policy", ablation, *seeds_in(tmp_path / "seeds", NEAR)]
    with ModelServer([block(NEAR)]) as server:
        ending = linehound("bench", suite_of(tmp_path, "keys,HEAD"), *options, *served_by(server))
    scores = {row["variant"]: row["score"]["value"] for row in ending["benchmark"]["overall"]}
    assert scores == {EXAMPLE: 3, ablation: 1}
    second = StoredRun(out / "runs" / "keys.2.2").state.settings
    assert (second.seed, second.commit_info, second.uses("added-tests")) == (1, "diff", False)

    for command in ("resume", "replay"):
        refused = linehound(command, out)
        assert refused.status == 2
        assert f"--policy {EXAMPLE}" in refused["error"]
    assert linehound("replay", out, "--policy", EXAMPLE)["mismatches"] == []


def test_the_example_loads_by_entry_point_and_asks_once_the_fuzzer_stalls(tmp_path, monkeypatch):
    (package := tmp_path / "mine-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[linehound.policies]\nmine = {EXAMPLE}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    search, seed = Simulation("mine"), added("seed", "given")
    search.record(seed)
    search.execute(seed.id)
    assert search.running(Fuzz) and not search.running(Generate)

    search.record(events.Tick(), after=60)
    (asked,) = search.running(Generate)
    answer = search.answer(asked, "a near miss", "reached")
    for task_id in search.running(Fuzz):
        search.finish(task_id)
    assert any(answer in task.seeds for task in search.running(Fuzz).values())


@pytest.mark.parametrize(
    ("variant", "hint"),
    [("clevrest", "Did you mean cleverest"), ("afl,seed", "SETTING=VALUE"), ("os:sep", "subclass")],
)
def test_a_wrong_variant_is_refused_before_anything_runs(repo, tmp_path, variant, hint):
    out = tmp_path / "out"
    ending = linehound("bench", "last:1", "--repo", repo, "--out", out, "--policy", variant)
    assert ending.status == 2
    assert hint in ending["error"]
    assert not out.exists()


@pytest.mark.parametrize(
    ("plan", "status", "words"),
    [
        ({"format": 99}, 2, "format 99"),
        (
            {"format": 1, "kind": "campaign", "runs": [{"name": "../elsewhere"}]},
            3,
            "$.runs[0].name",
        ),
    ],
)
def test_a_plan_that_cannot_be_used_is_refused(tmp_path, plan, status, words):
    (tmp_path / "campaign.json").write_text(json.dumps(plan))
    ending = linehound("resume", tmp_path)
    assert ending.status == status
    assert words in ending["error"]
