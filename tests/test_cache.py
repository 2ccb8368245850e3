"""The build cache: hits by content, sharing, damage, its bound and a full disk."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from judging import OVERFLOW, SAFE, check, preparer, trial_of
from projects import change, commit
from ray_runs import sandbox_killed

from linehound import cache
from linehound.errors import BuildError, ToolError, UsageError
from linehound.phrases import Doing


@pytest.fixture
def repo(tmp_path):
    """Sources that no other test has built."""
    return change(tmp_path / "repo", f"// {tmp_path}\n{SAFE}", f"// {tmp_path}\n{OVERFLOW}")


def told_while_preparing(repo, **options):
    told = []
    preparer(repo, told.append, **options).commit("HEAD")
    return [text for text in told if not isinstance(text, Doing)]


def test_builds_are_known_by_content_and_not_by_commit(repo, tmp_path):
    assert len(told_while_preparing(repo)) == 2
    commit(repo, {"main.c": f"// {tmp_path}\n{SAFE}"}, "Revert")
    assert told_while_preparing(repo) == []
    assert len(told_while_preparing(repo, build="make prog")) == 2


def test_two_runs_that_share_a_cache_build_each_side_once(repo):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(told_while_preparing, [repo, repo])
    assert len(first + second) == 2


@pytest.mark.parametrize("name", ["tree/prog", "tree/main.c", "manifest.json", "complete"])
@pytest.mark.slow_beyond(1)
def test_a_truncated_build_is_named_and_made_again(repo, name):
    folder = preparer(repo).commit("HEAD").builds["after"].folder
    os.truncate(folder / name, (folder / name).stat().st_size // 8)
    assert f"{folder} was damaged" in told_while_preparing(repo)[0]
    assert trial_of(repo).outcome == "bug"


def test_a_killed_build_is_not_kept_though_it_made_the_program(repo):
    for _ in range(2):
        with sandbox_killed("sleep 50"), pytest.raises(BuildError, match="was killed"):
            told_while_preparing(repo, build="make && sleep 50")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LINEHOUND_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fill(folder):
    (folder / "data").write_bytes(bytes(1000))


def test_any_truncated_entry_is_named_and_made_again(empty_cache, caplog):
    folder = cache.obtain("toolchains", "key", fill)
    os.truncate(folder / "data", 999)
    assert (cache.obtain("toolchains", "key", fill) / "data").stat().st_size == 1000
    assert f"{folder} was damaged" in caplog.text


def entries_in(folder):
    return {entry.name for entry in folder.glob("builds/*/")}


def test_the_bound_evicts_the_oldest_however_fresh_once_its_run_ends(empty_cache, monkeypatch):
    monkeypatch.setenv("LINEHOUND_CACHE_GB", "2.5e-6")
    with cache.used_by_a_run():
        for age, key in enumerate(("fresh", "old", "oldest")):
            os.utime(cache.obtain("builds", key, fill) / "complete", (time.time() - age,) * 2)
        cache.trim()
        assert len(entries_in(empty_cache)) == 3
    assert entries_in(empty_cache) == {"old", "fresh"}
    monkeypatch.setenv("LINEHOUND_CACHE_GB", "plenty")
    with pytest.raises(UsageError, match="must be a number"):
        cache.trim()


def test_clearing_spares_what_another_process_uses_until_it_is_killed(empty_cache):
    for key in ("used", "idle"):
        cache.obtain("builds", key, fill)
    using = "from linehound.cache import *\nwith used_by_a_run(): input(find('builds', 'used'))"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", using], **pipes) as other:
        other.stdout.read(1)
        assert (cache.clear(), entries_in(empty_cache)) == (1, {"used"})
        other.kill()
    assert (cache.clear(), entries_in(empty_cache)) == (0, set())


def test_a_half_made_entry_goes_unless_it_is_being_made(empty_cache):
    abandoned = cache.location("builds", "abandoned")
    abandoned.mkdir(parents=True)

    def fill_while_another_run_trims(folder):
        fill(folder)
        cache.trim()

    assert (cache.obtain("builds", "key", fill_while_another_run_trims) / "data").exists()
    assert not abandoned.exists()


def test_a_cache_that_cannot_be_written_says_so(empty_cache):
    empty_cache.write_text("a file")
    with pytest.raises(ToolError, match="LINEHOUND_CACHE"):
        cache.obtain("builds", "key", fill)


@pytest.mark.parametrize("ballast", [2 << 20, 0], ids=["export", "link"])
@pytest.mark.slow
def test_a_full_disk_is_status_3_in_words(repo, tmp_path, ballast):
    commit(repo, {"ballast": bytes(ballast), "main.c": SAFE})
    (tmp_path / "small").mkdir()
    mount = 'mount -t tmpfs -o size=1m small "$LINEHOUND_CACHE" && exec "$@"'
    command = [sys.executable, "-m", "linehound", "check", "HEAD", repo / "Makefile"]
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", mount, "sh", *command, "--run", "prog", "--out", "../out"],
        cwd=repo,
        env=os.environ | {"LINEHOUND_CACHE": str(tmp_path / "small")},
        capture_output=True,
        text=True,
    )
    said = done.stdout + done.stderr
    assert (done.returncode, "Traceback" in said) == (3, False), said
    assert "LINEHOUND_CACHE" in said


@pytest.mark.slow
def test_a_finished_run_holds_nothing_beyond_the_limit(repo, empty_cache, monkeypatch):
    monkeypatch.setenv("LINEHOUND_CACHE_GB", "0")
    assert check(repo, b"x", minimise_for=0).summary.outcome == "bug"
    assert not entries_in(empty_cache)
