"""Temporary folders go, however their process ends."""

import os
import signal
import subprocess
import sys

import pytest
from ray_runs import wait_until

from linehound.folders import temporary_folder

KILLED = """
import os, signal, sys
from linehound.folders import temporary_folder

with temporary_folder(inside=sys.argv[1]) as folder:
    (folder / "locked" / "inner").mkdir(parents=True)
    (folder / "locked").chmod(0)
    (folder / "link").symlink_to(sys.argv[2])
    os.killpg(0, signal.SIGKILL)
"""
OUTLIVED = """
import os, signal, subprocess, sys
from linehound.folders import temporary_folder

with temporary_folder(inside=sys.argv[1]) as folder, open(folder / "log", "w") as log:
    subprocess.Popen(["sh", "-c", "sleep 3; ls */log"], cwd=sys.argv[1], stderr=log)
    os.kill(os.getpid(), signal.SIGKILL)
"""
DISMISSED = """
import sys
from linehound.actors.cluster import Cluster
from linehound.folders import temporary_folder
from linehound.settings import Settings

class Holder:
    def hold(self, inside):
        self.held = temporary_folder(inside=inside)
        return self.held.__enter__().exists()

with Cluster(Settings(workers=1)) as cluster:
    cluster.join()
    import ray
    actor = ray.remote(Holder).remote()
    assert ray.get(actor.hold.remote(sys.argv[1]))
    ray.kill(actor)
"""


@pytest.fixture
def inside(tmp_path):
    (tmp_path / "a 'näme' $HOME *").mkdir()
    return tmp_path / "a 'näme' $HOME *"


def test_it_is_private_and_goes_after_an_error(inside):
    with pytest.raises(KeyError), temporary_folder(inside=inside) as folder:
        assert folder.stat().st_mode & 0o777 == 0o700
        (folder / "file").touch()
        raise KeyError
    assert os.listdir(inside) == []


def test_it_goes_when_its_process_group_is_killed_and_no_link_is_followed(inside, tmp_path):
    kept = tmp_path / "kept"
    kept.touch(mode=0o400)
    done = subprocess.run([sys.executable, "-c", KILLED, inside, kept], start_new_session=True)
    assert done.returncode == -signal.SIGKILL
    wait_until(lambda: not os.listdir(inside), "the watcher", patience=120)
    assert kept.stat().st_mode & 0o777 == 0o400


def test_it_stays_for_a_child_that_still_holds_a_file_of_it(inside):
    done = subprocess.run([sys.executable, "-c", OUTLIVED, inside], capture_output=True, text=True)
    assert done.stdout.endswith("/log\n")
    wait_until(lambda: not os.listdir(inside), "the watcher", patience=120)


@pytest.mark.slow
def test_it_goes_when_ray_dismisses_its_actor(inside):
    subprocess.run([sys.executable, "-c", DISMISSED, inside], check=True)
    wait_until(lambda: not os.listdir(inside), "the watcher", patience=120)
