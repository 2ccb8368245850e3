"""A bubblewrap that is killed while it starts leaves its process 1 running. That must end too."""

import signal
import subprocess
import sys
import uuid

from ray_runs import running_with, wait_until

from linehound.runtime import sandbox

ABANDONING = """
import os, signal, sys
from linehound.runtime import sandbox
from linehound.runtime.supervisor import Supervisor

command = [word for word in sandbox._base_command() if word != "--die-with-parent"]
sandbox._base_command = lambda: command
supervisor = Supervisor(sandbox.Sandbox(True), lambda work: (sys.argv[1:], {}))
supervisor.begin(300)
os.kill(os.getpid(), signal.SIGKILL)
"""


def sleeper(mark):
    """Ends by itself, should the test fail."""
    return ["/bin/sh", "-c", "echo; sleep 200; exit", mark]


def test_stopping_it_reaches_what_is_left(monkeypatch):
    command = [word for word in sandbox._base_command() if word != "--die-with-parent"]
    monkeypatch.setattr(sandbox, "_base_command", lambda: command)
    mark = uuid.uuid4().hex
    with sandbox.Sandbox(True).running(sleeper(mark), cwd="/", stdout=subprocess.PIPE) as process:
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
