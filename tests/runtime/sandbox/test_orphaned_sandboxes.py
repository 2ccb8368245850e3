"""A bubblewrap that is killed while it starts leaves its process 1 running. That must end too."""

import signal
import subprocess
import sys
import uuid

from ray_runs import running_with, wait_until

from linehound.runtime.sandbox import bubblewrap

ABANDONING = """
import os, signal, sys
from linehound.runtime.sandbox import bubblewrap
from linehound.runtime.sandbox.supervisor import Supervisor

command = [word for word in bubblewrap._base_command() if word != "--die-with-parent"]
bubblewrap._base_command = lambda: command
supervisor = Supervisor(bubblewrap.Sandbox(True), lambda work: (sys.argv[1:], {}))
supervisor.begin(300)
os.kill(os.getpid(), signal.SIGKILL)
"""


def sleeper(mark):
    """Ends by itself, should the test fail."""
    return ["/bin/sh", "-c", "echo; sleep 200; exit", mark]


def test_stopping_it_reaches_what_is_left(monkeypatch):
    command = [word for word in bubblewrap._base_command() if word != "--die-with-parent"]
    monkeypatch.setattr(bubblewrap, "_base_command", lambda: command)
    mark = uuid.uuid4().hex
    with bubblewrap.Sandbox(True).running(
        sleeper(mark), cwd="/", stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.kill()
        process.wait()
        assert running_with(mark)
    wait_until(lambda: not running_with(mark), "the sandbox's end", patience=60)


def test_a_run_ends_when_nobody_waits_for_it():
    mark = uuid.uuid4().hex
    done = subprocess.run([sys.executable, "-c", ABANDONING, *sleeper(mark)])
    assert done.returncode == -signal.SIGKILL
    wait_until(lambda: not running_with(mark), "the sandbox's end", patience=60)
