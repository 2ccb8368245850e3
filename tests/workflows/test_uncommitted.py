"""Runs of the working tree and the index, from the command line, Python and a git hook."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from judging import OVERFLOW, SAFE
from projects import MAKEFILE, git, make_repo
from searching import linehound, on

import linehound as api
from linehound import cache
from linehound.storage.stored import StoredRun

ROOT = Path(__file__).parents[2]


@pytest.fixture
def repo(tmp_path):
    settings = 'run = "prog @@"\ntimeout = 30\nminimise-for = 0\n'
    files = {"Makefile": MAKEFILE, "main.c": SAFE, "tests/corpus/one": "x"}
    return make_repo(tmp_path / "repo", files | {"linehound.toml": settings})


@pytest.mark.slow
def test_a_run_of_the_working_tree_outlives_the_edit(repo):
    (repo / "main.c").write_text(OVERFLOW)
    # Left by an earlier make.
    shutil.copy("/bin/true", repo / "prog")
    out = repo / "out"
    ending = linehound("check", "--uncommitted", repo / "tests/corpus", *on(repo, out))
    result = api.open_run(out)
    assert (ending.status, result.outcome, result.work) == (1, "bug", "uncommitted")
    assert "fails on the working tree in a way that it does not on the commit" in ending.stderr
    for report in ("summary.md", "report.html", "junit.xml", "report.sarif"):
        assert "The side after is the working tree" in (out / report).read_text()
    again = shlex.split(result.reproduce)[1:]
    assert "--uncommitted" in again
    assert linehound(*again, "--out", repo.parent / "again").status == 1

    git(repo, "checkout", "main.c")
    build = StoredRun(out).state.subject.sides["after"].build
    cache.discard("builds", build)
    assert linehound("export", out).status == 0
    assert list((repo / "tests/regression").rglob("case.sh"))
    assert linehound("replay", out, "--rev", "HEAD").status == 0

    cache.discard("builds", build)
    cache.discard("snapshots", result.revisions["after"])
    ending = linehound("replay", out)
    assert ending.status == 2 and "linehound check --uncommitted" in ending.stderr
    assert linehound("report", out).status != 2


def test_a_line_and_a_search_of_the_index(repo, tmp_path):
    (repo / "main.c").write_text(OVERFLOW)
    options = ("--staged", "--policy", "check", "--seeds", repo / "tests/corpus")
    assert (
        api.check("HEAD", repo / "main.c", staged=True, repo=repo, out=tmp_path / "0").outcome
        == "nothing-to-test"
    )
    git(repo, "add", "main.c")
    (repo / "main.c").write_text("half an edit")
    assert linehound("commit", *options, *on(repo, tmp_path / "1")).status == 1
    assert linehound("line", "main.c:13", *options, *on(repo, tmp_path / "2")).status == 0
    assert api.open_run(tmp_path / "2").outcome == "reached"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["commit", "--staged", "--uncommitted"], "either --uncommitted"),
        (["check", "--staged", "mian"], "neither a commit nor a file"),
        (["check", "--staged"], "Give an INPUT"),
        (["check"], "Name a commit and inputs"),
    ],
)
def test_wrong_use_says_what_to_do(repo, tmp_path, arguments, words):
    ending = linehound(*arguments, *on(repo, tmp_path / "out"))
    assert ending.status == 2 and words in ending.stderr


@pytest.mark.slow
def test_the_hook_of_the_manual_blocks_a_regression_and_passes_a_sound_commit(
    repo, tmp_path, monkeypatch
):
    script = re.search(r"```sh\n(#!/bin/sh.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)[1]
    scripts = {
        repo / ".git/hooks/pre-commit": script,
        tmp_path / "linehound": f'#!/bin/sh\nexec {sys.executable} -m linehound "$@"\n',
    }
    for file, text in scripts.items():
        file.write_text(text)
        file.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    (repo / "main.c").write_text(OVERFLOW)
    with pytest.raises(subprocess.CalledProcessError) as blocked:
        git(repo, "commit", "-am", "Save a byte")
    assert "A test fails on the index" in blocked.value.stderr

    # The regression is staged, but is no part of this commit.
    git(repo, "add", "main.c")
    (repo / "Makefile").write_text(MAKEFILE + "# A comment.\n")
    git(repo, "commit", "-m", "Add a comment", "Makefile")
    assert git(repo, "log", "--format=%s", "-1") == "Add a comment"
