"""A search begins in the driver while Ray starts, and Ray's actors go on with it."""

import asyncio
import os

import pytest
from ray_runs import Driver, running_with, wait_until
from searching import (
    BUG,
    DIFFERENT,
    MISS,
    NEAR,
    InProcess,
    linehound,
    logged,
    on,
    seeds_in,
)

import linehound as api
from linehound import events
from linehound.errors import ToolError
from linehound.storage.stored import StoredRun
from linehound.workflows import conductor

# A Ray that starts a process, as the real one does, and then never comes up.
ENDLESS_RAY = """
import os, subprocess, sys, time
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", os.environ["MARK"]])
time.sleep(600)
"""
ONLY_SEEDS = ["--policy", "linehound.policies.check:Check"]


@pytest.fixture
def with_endless_ray(repo, tmp_path):
    (tmp_path / "ray.py").write_text(ENDLESS_RAY)
    path = f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}".rstrip(":")
    mark = f"{tmp_path}/endless"

    def start(*seeds):
        options = [*on(repo, tmp_path / "run"), *seeds_in(tmp_path / "seeds", *seeds)]
        return Driver("commit", *options, variables={"PYTHONPATH": path, "MARK": mark})

    yield start, mark
    wait_until(lambda: not running_with(mark), "the end of Ray's process", patience=60)


def judged(out):
    return [event.trial.input for event in logged(out, events.TrialFinished)]


def test_a_bug_among_the_seeds_ends_the_run_before_ray_is_up(with_endless_ray, tmp_path):
    start, _ = with_endless_ray
    with start(MISS, BUG) as driver:
        ending = driver.clean_ending()
    assert (ending.status, ending["outcome"], ending["error"]) == (1, "bug", None)
    assert linehound("replay", tmp_path / "run")["mismatches"] == []


@pytest.mark.parametrize(
    "stop", [Driver.interrupt, pytest.param(Driver.kill, marks=pytest.mark.slow)]
)
@pytest.mark.slow
def test_a_starting_ray_ends_with_the_driver_and_the_run_resumes(with_endless_ray, tmp_path, stop):
    (start, mark), out = with_endless_ray, tmp_path / "run"
    with start(NEAR) as driver:
        driver.until(lambda: running_with(mark) and list(out.glob("log/*")), "Ray's process")
        driver.until(lambda: judged(out), "a verdict")
        stop(driver)
        ending = driver.clean_ending()
    assert ending.status == (130 if stop is Driver.interrupt else -9)
    assert linehound("resume", out)["outcome"] == "bug"
    assert len(judged(out)) == len(set(judged(out)))


def test_the_cluster_takes_over_as_soon_as_it_is_up(repo, tmp_path, monkeypatch):
    out, before = tmp_path / "run", []
    monkeypatch.setattr(InProcess, "is_up", lambda self: bool(judged(out)))
    monkeypatch.setattr(InProcess, "join", lambda self: before.extend(judged(out)))
    seeds = seeds_in(tmp_path / "seeds", *(f"line {n}" for n in range(200)), DIFFERENT)
    assert linehound("commit", *on(repo, out), *seeds, *ONLY_SEEDS)["outcome"] == "differs"

    assert 0 < len(before) < len(judged(out)) == len(set(judged(out))) == 201
    assert not logged(out, events.Resumed)
    seconds = [record.seconds for record in StoredRun(out).records()]
    assert seconds == sorted(seconds)
    assert linehound("replay", out, *ONLY_SEEDS)["mismatches"] == []


def test_what_was_judged_is_reported_when_ray_does_not_start(repo, tmp_path, monkeypatch):
    def fail(self):
        raise ToolError("Could not start Ray: no port")

    out = tmp_path / "run"
    monkeypatch.setattr(InProcess, "join", fail)
    ending = linehound("commit", *on(repo, out), *seeds_in(tmp_path / "seeds", NEAR))
    assert (ending.status, ending["outcome"]) == (3, "reached")
    assert ending["error"] == "Could not start Ray: no port"
    assert StoredRun(out).state.finished.error == ending["error"]


def test_a_caller_with_an_event_loop_of_its_own_waits_for_ray(repo, tmp_path, monkeypatch):
    class Reached(Exception):
        pass

    def reach(self):
        raise Reached

    async def call():
        seeds = seeds_in(tmp_path / "seeds", BUG)[1]
        api.commit(repo=repo, run="prog @@", seeds=seeds, out=tmp_path / "run")

    monkeypatch.setattr(conductor, "Cluster", InProcess)
    monkeypatch.setattr(InProcess, "join", reach)
    with pytest.raises(Reached):
        asyncio.run(call())
