"""A model's generator scripts."""

import pytest
from ray_runs import sandbox_killed

from linehound.runtime.llm import scripts
from linehound.runtime.llm.scripts import MAX_SCRIPT_INPUTS, run_script
from linehound.runtime.native import tools
from linehound.tests import MAX_FILE_BYTES


@pytest.mark.parametrize("sandboxed", [True, False])
def test_each_written_file_is_an_input(sandboxed):
    source = "for n in range(3): open(f'case{n}', 'wb').write(bytes([n]) * n)"
    assert run_script(source, sandboxed) == ({"case0": b"", "case1": b"\1", "case2": b"\2\2"}, None)


def test_what_is_printed_counts_when_no_file_is_written():
    assert run_script("print('text')", True) == ({"stdout": b"text\n"}, None)
    assert run_script("pass", True) == ({}, "It wrote no file into its current folder.")


def test_an_error_is_told_and_earlier_files_are_kept():
    inputs, problem = run_script("with open('a', 'w') as f: f.write('a')\n1 / 0 # \ud800", True)
    assert inputs == {"a": b"a"}
    assert "ZeroDivisionError" in problem


def test_the_largest_files_are_left_out():
    source = f"open('huge', 'w').write('x' * {MAX_FILE_BYTES + 1})\n"
    source += f"for n in range({MAX_SCRIPT_INPUTS + 5}): open(str(n), 'w').write('x' * n)"
    inputs, problem = run_script(source, True)
    assert set(inputs) == set(map(str, range(MAX_SCRIPT_INPUTS)))
    assert "6 largest files were left out" in problem


def test_a_script_that_does_not_end_is_stopped(monkeypatch):
    monkeypatch.setattr(scripts, "SCRIPT_SECONDS", 0.3)
    assert run_script("import time; time.sleep(60)", True) == ({}, "It ended by timeout.\n")


def test_a_killed_sandbox_is_not_the_scripts_fault():
    with sandbox_killed(tools.require_tool("python3")), pytest.raises(ConnectionError):
        run_script("import time; time.sleep(60)", True)


def test_a_script_cannot_hand_back_a_file_of_the_users(tmp_path):
    (tmp_path / "diary").write_text("private")
    source = f"import os; os.symlink('{tmp_path}/diary', 'link'); open('link').read()"
    inputs, problem = run_script(source, True)
    assert b"private" not in inputs.values()
    assert "FileNotFoundError" in problem
