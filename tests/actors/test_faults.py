"""Runs on real Ray that lose an actor, their driver or a whole node."""

import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from faulty_runs import ACTORS, DRIVER, SANDBOXES, survive
from model_server import ModelServer, Stall
from ray_runs import Driver, wait_until
from searching import (
    BUG,
    DIFFERENT,
    MISS,
    NEAR,
    block,
    keys_repo,
    linehound,
    logged,
    on,
    served_by,
)

from linehound import events
from linehound.storage.folder import Folder
from linehound.storage.stored import StoredRun


@pytest.fixture
def repo(tmp_path):
    return keys_repo(tmp_path / "keys")


@pytest.mark.slow
def test_each_kind_of_actor_and_the_driver_may_be_killed(repo, tmp_path):
    out = survive(repo, tmp_path, [*ACTORS, DRIVER], random.Random(1))
    assert logged(out, events.TaskLost)
    assert len(logged(out, events.Resumed)) == 2


@pytest.mark.slow
def test_a_task_is_run_again_when_its_sandbox_is_killed(repo, tmp_path):
    out = survive(repo, tmp_path, [SANDBOXES], random.Random(1))
    assert logged(out, events.TaskLost)


def test_a_folder_that_a_worker_never_removes_goes_with_the_run():
    script = """
import tempfile
from linehound.actors.cluster import Cluster
from linehound.settings import Settings

with Cluster(Settings(workers=1)) as cluster:
    cluster.join()
    import ray
    folder = ray.get(ray.remote(lambda: tempfile.mkdtemp()).remote())
print(folder)
"""
    folder = Path(subprocess.check_output([sys.executable, "-c", script], text=True).strip())
    assert folder.is_absolute()
    assert not folder.exists()


@pytest.mark.slow
def test_one_program_can_start_a_second_ray_and_each_has_a_token_of_its_own():
    script = """
from pathlib import Path
from linehound.actors.cluster import Cluster
from linehound.settings import Settings

for _ in range(2):
    with Cluster(Settings(workers=1)) as cluster:
        cluster.join()
        import ray
        token = ray.get(ray.remote(lambda: (Path.home() / ".ray/auth_token").read_text()).remote())
    print(token)
"""
    tokens = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert len(set(tokens)) == 2


@pytest.mark.slow
def test_cleverest_finds_the_bug_through_ctrl_c_and_pays_for_no_reply_twice(repo, tmp_path):
    out = tmp_path / "run"
    replies = [block(MISS), block(DIFFERENT), Stall(), block(NEAR), block(BUG)]
    with ModelServer(replies) as server:
        options = [*served_by(server), "--policy", "cleverest", "--judge-model", "none"]
        with Driver("commit", *on(repo, out), *options, "--budget", "1h") as driver:
            driver.until(lambda: len(server.prompts) == 3, "the third call")
            # What is on disk now is what a kill would leave.
            assert len(logged(out, events.ModelCalled)) == 2
            assert "Another linehound" in linehound("resume", out)["error"]
            assert [home.stat().st_mode & 0o77 for home in driver.temporary.glob("lh-*")] == [0]
            driver.interrupt()
            interrupted = driver.clean_ending()
        assert interrupted.status == 130
        assert f"linehound resume {out}" in interrupted.stderr
        assert "differs" in (out / "result.json").read_text()
        had = list(StoredRun(out).records())
        ending = linehound("resume", out, *served_by(server))

    assert (ending.status, ending["outcome"], ending["usage"]["calls"]) == (1, "bug", 4)
    assert Path(ending["input"]).read_text() == BUG
    assert list(StoredRun(out).records())[: len(had)] == had
    # Only the call that got no reply was made again.
    assert list(Counter(server.prompts).values()) == [1, 1, 2, 1]
    for feedback in ("did not reach", "differ in stdout", "Changed lines that ran", "was read\n"):
        assert feedback in server.prompts[-1]
        assert feedback not in server.prompts[0]
    assert linehound("replay", out)["mismatches"] == []


@pytest.mark.slow
def test_a_campaign_on_two_nodes_outlives_one_of_them(repo, tmp_path):
    (tmp_path / "seeds").mkdir()
    (tmp_path / "seeds" / "near").write_text(NEAR)
    names = ["a", "b", "c", "d"]
    suite = tmp_path / "suite.csv"
    suite.write_text("name,commit\n" + "".join(f"{name},HEAD\n" for name in names))
    out, far_cache, address = tmp_path / "campaign", tmp_path / "far", tmp_path / "address"
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "made-up-for-this-test"}

    def fuzzing_runs():
        runs = Folder(out).runs() if (out / "campaign.json").exists() else []
        return [run for run in runs if logged(run, events.Fuzzed)]

    with Driver(address, far_cache, module="two_nodes", variables=token) as nodes:
        nodes.until(address.exists, "the cluster")
        options = ["--address", address.read_text(), "--seeds", tmp_path / "seeds", "--jobs", "2"]
        policy = ["--policy", "two_nodes:UntilLoss", "--budget", "1h"]
        with Driver(
            "campaign", suite, *on(repo, out), *options, *policy, variables=token
        ) as driver:
            driver.until(lambda: len(fuzzing_runs()) == 2, "both fuzzers")
            driver.until(lambda: len(list(far_cache.glob("builds/*/complete"))) == 2, "the builds")
            nodes.process.stdin.write(b"kill the far node\n")
            nodes.process.stdin.flush()
            wait_until(lambda: not address.exists(), "the node's end")
            ending = driver.clean_ending()

    assert [(run["name"], run["outcome"]) for run in ending["runs"]] == [(n, "bug") for n in names]
    runs = Folder(out).runs()
    assert any(logged(run, events.TaskLost) for run in runs)
    for run in runs:
        assert len(logged(run, events.RunFinished)) == 1
        judged = [event.trial.input for event in logged(run, events.TrialFinished)]
        assert len(judged) == len(set(judged))
    built = {version.build for version in StoredRun(runs[0]).state.subject.sides.values()}
    assert {marker.parent.name for marker in far_cache.glob("builds/*/complete")} == built
