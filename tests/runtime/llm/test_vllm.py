"""What only vLLM's real engine can show. test_model_conformance.py holds it to the common tests."""

import asyncio
import os
import shutil
import signal

import psutil
import pytest
from loopback import assert_only_loopback, traced_to
from projects import commit
from ray_runs import Driver, running_with, wait_until
from real_servers import WEIGHTS, needs_vllm
from searching import AFTER, DIFFERENT, keys_repo, logged, on, seeds_in

from linehound import events
from linehound.errors import ModelError
from linehound.runtime.llm.backends import open_model
from linehound.storage.folder import Folder
from linehound.tasks import Dispatch

pytestmark = needs_vllm


@pytest.fixture(scope="module")
def weights():
    from huggingface_hub import snapshot_download

    return snapshot_download(WEIGHTS, allow_patterns=["*.safetensors", "*config.json", "token*"])


def test_a_failed_start_names_its_cause_and_runs_no_file_of_the_current_folder(
    weights, tmp_path, monkeypatch
):
    shutil.copytree(weights, tmp_path / "empty", ignore=shutil.ignore_patterns("*.safetensors"))
    for name in ("multiprocessing", "vllm"):
        (tmp_path / f"{name}.py").write_text("open('imported', 'w')\n")
    monkeypatch.chdir(tmp_path)
    # An earlier test's engine has set it.
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    with pytest.raises(ModelError, match=r"Cannot load vllm/empty: .*any model weights"):
        asyncio.run(open_model("vllm/empty").describe())
    assert not (tmp_path / "imported").exists()


def test_a_campaign_stays_on_loopback_and_outlives_its_judge_and_its_engine(weights, tmp_path):
    repo, out, trace = keys_repo(tmp_path / "keys"), tmp_path / "campaign", tmp_path / "trace"
    commit(repo, {"main.c": AFTER.replace('"new"', '"newer"')})
    options = [
        *(*on(repo, out), *seeds_in(tmp_path / "seeds", DIFFERENT), "--jobs", "1"),
        *("--judge-model", f"vllm/{weights}", "--context-window", "3072", "--budget", "1h"),
        *("--without", "fuzzer,repository-seeds,literal-seeds"),
    ]

    def of_all_runs(kind):
        runs = Folder(out).runs() if (out / "campaign.json").exists() else []
        return [[*logged(run, kind)] for run in runs if run.parts()]

    def runs_that_asked():
        return sum(
            any(isinstance(e.decision, Dispatch) and e.decision.task.role == "judge" for e in run)
            for run in of_all_runs(events.Decided)
        )

    def engines():
        return [psutil.Process(pid) for pid in driver.family() & {*running_with("EngineCore")}]

    # What an earlier test's engine has set must not stand in for the product's own care.
    bare = [f"--unset={name}" for name in os.environ if name.startswith(("VLLM_", "GLOO_"))]
    wrapper = ["env", *bare, *traced_to(trace)]
    with Driver("campaign", "last:2", *options, wrapper=wrapper) as driver:
        driver.until(lambda: runs_that_asked() == 1, "the first question")
        (actor,), (engine,) = driver.actors("GuardJudge"), engines()
        os.kill(actor, signal.SIGKILL)
        wait_until(lambda: engine not in engines(), "the end of the orphaned engine", patience=30)
        driver.until(lambda: runs_that_asked() == 2, "the second question")
        (engine,) = engines()
        engine.kill()
        ending = driver.clean_ending()

    assert [run["error"] for run in ending["runs"]] == [None, None], ending
    assert all(of_all_runs(events.TaskLost))
    assert all(of_all_runs(events.Assessed))
    for calls in of_all_runs(events.ModelCalled):
        assert len(calls) == len({call.task_id for call in calls}) > 0
        assert all(call.prompt_tokens and call.reply_tokens for call in calls)
    assert_only_loopback(trace)
