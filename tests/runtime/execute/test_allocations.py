"""Error paths that only a failed allocation reaches."""

import shlex
import subprocess

import pytest
from projects import change, git, program
from searching import linehound, on, seeds_in

PAIR = """static char *copy(const char *text) { return strdup(text); }
static void pair(const char *text) {
    char *key = copy(text), *value = copy(text);
    if (key%s)
        putchar(*key + *value);
    free(key), free(value);
}
"""
UNCHECKED, CHECKED = (program("pair(text);", above=PAIR % also) for also in ("", " && value"))


@pytest.fixture(autouse=True)
def time_for_all_allocations(monkeypatch):
    monkeypatch.setattr("linehound.policies.allocations._SECONDS", 60.0)


def search(folder, before, after, *options):
    repo = change(folder / "repo", before, after)
    seeds = seeds_in(folder / "seeds", "a")
    return linehound("commit", *on(repo, folder / "run"), *seeds, "--without", "fuzzer", *options)


@pytest.mark.slow
def test_a_fix_is_a_bug_whose_export_fails_only_on_the_parent(tmp_path):
    ending = search(tmp_path, UNCHECKED, CHECKED, "--goal", "reproduce")
    assert ending["outcome"] == "bug" and "FAIL_ALLOCATION=2:copy,pair" in ending["reproduce"]
    assert len(linehound("export", ending["out"])["cases"]) == 1
    runner = ["sh", tmp_path / "repo/tests/regression/run.sh"]
    assert subprocess.run(runner, capture_output=True).returncode == 0
    git(tmp_path / "repo", "restore", "--source=HEAD^", "main.c")
    assert subprocess.run(runner, capture_output=True).returncode == 1


@pytest.mark.parametrize(("options", "status"), [((), 0), (("--fail-on", "allocation"), 1)])
@pytest.mark.slow_beyond(1)
def test_a_bug_that_is_added_gates_only_if_asked(tmp_path, options, status):
    ending = search(tmp_path, CHECKED, UNCHECKED, *options)
    assert (ending.status, ending["findings"][0]["failure"]["side"]) == (status, "after")
    again = shlex.split(ending["reproduce"])[1:]
    assert linehound(*again, "--out", tmp_path / "again", "--minimise-for", "0").status == status


@pytest.mark.slow
def test_giving_its_place_another_name_fixes_nothing(tmp_path):
    ending = search(tmp_path, UNCHECKED, UNCHECKED.replace("pair(", "both("), "--goal", "reproduce")
    assert ending["outcome"] != "bug"
    assert not [finding for finding in ending["findings"] if finding["failure"]]
