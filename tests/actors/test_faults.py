"""Runs on real Ray that lose an actor or their driver."""

import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from faulty_runs import ACTORS, DRIVER, SANDBOXES, survive
from model_server import ModelServer, Stall
from ray_runs import Driver
from searching import (
    BUG,
    DIFFERENT,
    MISS,
    NEAR,
    block,
    linehound,
    logged,
    on,
    served_by,
)

from linehound import events
from linehound.storage.stored import StoredRun


@pytest.mark.slow
def test_each_kind_of_actor_and_the_driver_may_be_killed(repo, tmp_path):
    out = survive(repo, tmp_path, [*ACTORS, DRIVER], random.Random(1))
    assert logged(out, events.TaskLost)
    assert len(logged(out, events.Resumed)) == 2


@pytest.mark.slow
def test_a_task_is_run_again_when_its_sandbox_is_killed(repo, tmp_path):
    out = survive(repo, tmp_path, [SANDBOXES], random.Random(1))
    assert logged(out, events.TaskLost)


@pytest.mark.slow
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
