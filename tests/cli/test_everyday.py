"""Pipes, Ctrl-C, full disks, large inputs and slips of the hand."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from projects import commit, git
from ray_runs import Driver, wait_until
from searching import AFTER, BUG, NEAR, keys_repo, linehound, logged, on, seeds_in

from linehound import events
from linehound.storage.folder import Folder
from linehound.tasks import Dispatch, Minimise

COMMAND = [sys.executable, "-m", "linehound"]


def checking(repo, folder, *texts):
    return ["check", "HEAD", seeds_in(folder / "inputs", *texts)[1], *on(repo, folder / "run")]


@pytest.mark.slow
def test_a_reader_that_has_gone_changes_neither_the_run_nor_its_status(repo, tmp_path):
    read, write = os.pipe()
    os.close(read)
    # A build of its own, so that there is progress to tell.
    arguments = [*checking(repo, tmp_path, NEAR), "--build", "make -s"]
    assert subprocess.run([*COMMAND, *arguments], stdout=write, stderr=write).returncode == 0
    assert linehound("report", tmp_path / "run")["outcome"] == "reached"
    assert subprocess.run([*COMMAND, "report", tmp_path], stderr=write).returncode == 2
    os.close(write)


def test_a_result_that_cannot_be_written_is_a_fault():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "--version"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (3, b"linehound: [Errno 28] No space left on device\n")


@pytest.mark.parametrize("ending", ["exit(1)", "exit('no licence')", "raise EOFError"])
def test_other_code_cannot_exit_as_a_regression_does(repo, tmp_path, monkeypatch, ending):
    (tmp_path / "quitting.py").write_text(f"from sys import exit\n{ending}")
    monkeypatch.syspath_prepend(tmp_path)
    assert linehound("commit", *on(repo, tmp_path / "run"), "--policy", "quitting:P").status == 3


@pytest.mark.parametrize(
    ("code", "status"), [("import os; os.kill(os.getpid(), 2)", 130), ("import lacking", 3)]
)
def test_ctrl_c_or_a_broken_library_at_start_up(tmp_path, code, status):
    (tmp_path / "typer.py").write_text(code)
    done = subprocess.run(
        [*COMMAND, "--version"],
        env=os.environ | {"PYTHONPATH": f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}"},
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, bool(done.stderr)) == (status, status == 3)


def test_a_second_ctrl_c_ends_what_the_first_did_not(repo, tmp_path):
    (tmp_path / "stubborn.py").write_text(
        "import os, time\n"
        "for _ in range(3):\n"
        "    try: time.sleep(0.3); os.kill(os.getpid(), 2); time.sleep(600)\n"
        "    except KeyboardInterrupt: pass\n"
        "time.sleep(600)\n"
    )
    options = [*on(repo, tmp_path / "run"), "--policy", "stubborn:P"]
    with Driver("commit", *options, variables={"PYTHONPATH": str(tmp_path)}) as driver:
        ending = driver.clean_ending()
    assert (ending.status, ending.stderr) == (130, "linehound: Interrupted.\n")


def test_ctrl_c_stops_check_while_it_minimises(tmp_path):
    repo, run = keys_repo(tmp_path / "keys"), tmp_path / "run"
    # Every byte counts, so that minimising would take hours.
    commit(repo, {"main.c": AFTER.replace("return 0;", "if (size == 60000) abort(); return 0;")})
    with Driver(*checking(repo, tmp_path, "x" * 60000), "--minimise-for", "10h") as driver:

        def is_minimising():
            decisions = logged(run, events.Decided) if Folder(run).parts() else []
            started = (e.decision for e in decisions if isinstance(e.decision, Dispatch))
            return any(isinstance(decision.task, Minimise) for decision in started)

        driver.until(is_minimising, "minimising")
        driver.interrupt()
        wait_until(lambda: driver.process.poll() is not None, "the end", patience=120)
        ending = driver.clean_ending()
    assert ending.status == 130 and f"linehound resume {run}" in ending["error"]
    assert linehound("report", run)["regression"]


@pytest.mark.parametrize("stop", [Driver.interrupt, Driver.kill], ids=["ctrl-c", "kill"])
@pytest.mark.slow
def test_a_run_that_was_stopped_in_its_build_is_resumed(tmp_path, stop):
    repo, run, gate = keys_repo(tmp_path / "keys"), tmp_path / "run", tmp_path / "gate"
    tested, build = (
        git(repo, "rev-parse", "HEAD"),
        f"[ -e {gate} ] || {{ >{gate}; sleep 600; }}; make",
    )
    with Driver(*checking(repo, tmp_path, BUG), "--no-sandbox", "--build", build) as driver:
        driver.until(gate.exists, "the build")
        time.sleep(0.2)
        driver.family()
        stop(driver)
        ending = driver.ending()
    if stop is Driver.interrupt:
        assert (ending.status, ending["error"].endswith(f"resume {run} --no-sandbox")) == (
            130,
            True,
        )

    commit(repo, {"README": "HEAD is another commit by now"})
    assert "--no-sandbox" in linehound("resume", run)["error"]
    ending = linehound("resume", run, "--no-sandbox")
    assert (ending.status, ending["revisions"]["after"]) == (1, tested)
    assert not (run / ".request.json").exists()


@pytest.mark.parametrize("kilobytes", [4, 512])
def test_a_full_tmpdir_is_named_at_once(repo, tmp_path, kilobytes):
    small = f'mount -t tmpfs -o size={kilobytes}k none "$TMPDIR" && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", small, "sh"]
    with Driver("commit", *on(repo, tmp_path / "run"), wrapper=wrapper) as driver:
        ending = driver.clean_ending()
    assert ending.status == 3
    assert "No space left" in ending["error"] or "no room" in ending["error"]
    assert "TMPDIR" in ending["error"]


@pytest.mark.parametrize(
    ("run", "outcome", "is_hinted"),
    [("prog {}", "none", True), ("prog \xa0@@", "bug", False), ("prog", "bug", False)],
)
def test_an_input_that_went_astray_on_stdin_is_told(repo, tmp_path, run, outcome, is_hinted):
    ending = linehound(*checking(repo, tmp_path, BUG), "--run", run)
    assert ending["outcome"] == outcome
    assert any("went to stdin" in notice for notice in ending["notices"]) == is_hinted


def test_a_reversed_range_is_called_empty(repo, tmp_path):
    ending = linehound("commit", "HEAD..HEAD~1", *on(repo, tmp_path / "run"))
    assert (ending.status, ending["outcome"]) == (0, "nothing-to-test")
    assert "HEAD..HEAD~1 is empty" in ending.stderr and "no source" not in ending.stderr


def peak_megabytes(*arguments):
    """Through a small process, since a child's peak starts from that of its parent."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=2, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", measure, *COMMAND, *arguments])) / 1e3


@pytest.mark.slow
def test_five_hundred_large_inputs_stay_on_disk(repo, tmp_path):
    arguments, chance = checking(repo, tmp_path, NEAR), random.Random(0)
    for number in range(1, 501):
        Path(arguments[2], str(number)).write_bytes(b"x" + chance.randbytes((1 << 20) - 1))
    peaks = peak_megabytes(*arguments), peak_megabytes("report", tmp_path / "run")
    assert max(peaks) < 400, peaks
    assert linehound("report", tmp_path / "run")["usage"]["trials"] == 501
