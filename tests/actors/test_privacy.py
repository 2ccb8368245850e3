"""With no model, a run talks to nothing but itself."""

import subprocess
import sys
from pathlib import Path

import pytest
from loopback import assert_only_loopback, traced_to
from ray_runs import Driver
from searching import BUG, NEAR, keys_repo, on, seeds_in


def test_a_run_tries_no_address_beyond_loopback_and_listens_on_no_other(tmp_path):
    trace = tmp_path / "trace"
    options = [*on(keys_repo(tmp_path / "keys"), tmp_path / "run"), *seeds_in(tmp_path / "s", NEAR)]
    with Driver("commit", *options, wrapper=traced_to(trace)) as driver:
        ending = driver.clean_ending()
    assert (ending.status, ending["outcome"]) == (1, "bug"), ending
    assert_only_loopback(trace)


@pytest.mark.slow
def test_so_it_is_for_a_program_that_has_imported_ray_before(tmp_path):
    trace, program = tmp_path / "trace", "import ray, linehound.__main__ as m; m.start()"
    options = [*on(keys_repo(tmp_path / "keys"), tmp_path / "run"), *seeds_in(tmp_path / "s", BUG)]
    command = [sys.executable, "-c", program, "commit", "--address=local", *options]
    done = subprocess.run([*traced_to(trace), *command], capture_output=True, timeout=300)
    assert done.returncode == 1, done.stderr
    assert_only_loopback(trace)


@pytest.mark.slow
def test_no_worker_imports_from_the_tested_project(tmp_path):
    repo, mark = keys_repo(tmp_path / "keys"), tmp_path / "imported"
    for name in ("msgspec", "pyarrow", "numpy"):
        (repo / f"{name}.py").write_text(f"open({str(mark)!r}, 'w')\n")
    options = [*on(repo, tmp_path / "run"), *seeds_in(tmp_path / "s", BUG)]
    # With an address, Ray's workers judge even the first seed.
    command = [Path(sys.executable).with_name("linehound"), "commit", "--address=local", *options]
    done = subprocess.run(command, cwd=repo, capture_output=True, text=True)
    assert (done.returncode, mark.exists()) == (1, False), done.stderr
