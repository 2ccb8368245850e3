"""No run starts after a job's deadline or outlasts it, and none is taken for a time-out."""

import contextlib
import subprocess
import threading

import pytest

from linehound.runtime.sandbox import deadline
from linehound.runtime.sandbox.bubblewrap import WORK, Sandbox
from linehound.runtime.sandbox.supervisor import Supervisor

ENDLESS = ["/bin/sleep", "600"]


def run_once(seconds):
    Sandbox(True).run(ENDLESS, cwd=WORK, timeout=seconds)


def test_the_deadline_ends_a_command_in_any_thread():
    with deadline.after(0.2), deadline.threads() as pool, pytest.raises(deadline.OutOfTime):
        pool.submit(run_once, None).result()


def test_no_command_starts_once_the_job_is_called_off():
    with deadline.after(500, called_off := threading.Event()):
        deadline.check()
        called_off.set()
        with pytest.raises(deadline.OutOfTime):
            run_once(None)


def test_a_command_with_a_shorter_limit_of_its_own_times_out():
    with deadline.after(500), pytest.raises(subprocess.TimeoutExpired):
        run_once(0.1)


def test_a_supervised_run_is_cut_short_unless_the_deadline_is_lifted():
    supervisor = Supervisor(Sandbox(True), lambda work: (ENDLESS, {}))
    with contextlib.closing(supervisor), deadline.after(0.2):
        for _ in ("under way", "not begun"):
            with pytest.raises(deadline.OutOfTime):
                supervisor.run(500)
        with deadline.lifted():
            assert supervisor.run(0.05).ending == "timeout"
