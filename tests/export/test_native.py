"""`export --native`: a patch to the project's own suite, proved by its own command."""

import subprocess

import pytest
from judging import OVERFLOW, SAFE, check
from model_server import ModelServer
from projects import MAKEFILE, git, make_repo, program
from searching import block, linehound, served_by

SUITE = """set -e
for input in tests/*.in; do ./prog "$input" | cmp - "${input%.in}.out"; done
# Single cases
"""


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    files = {"Makefile": f"{MAKEFILE}check: prog\n\tsh tests/all.sh\n", "tests/all.sh": SUITE}
    files |= {
        f"tests/{n}.{kind}": n + "\n" * (kind == "out") for n in "ab" for kind in ("in", "out")
    }
    old, new = (program(f'puts(*text == 120 ? "{word}" : text);') for word in ("old", "new"))
    folder = tmp_path_factory.mktemp("native") / "repo"
    return check(make_repo(folder, files | {"main.c": old}, {"main.c": new}), minimise_for=0)


def passes_on_each_side(stored, patch, folder):
    git(folder, "clone", stored.state.settings.repo, clone := folder / "clone")
    git(clone, "apply", patch)
    first = subprocess.run(["make", "check"], cwd=clone).returncode
    git(clone, "restore", "--source=HEAD^", "main.c")
    return first == 0, subprocess.run(["make", "-B", "check"], cwd=clone).returncode == 0


def edit(path, old, new):
    return block(f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n", f"file {path}")


def test_with_no_model_an_input_joins_those_with_expected_outputs(stored, tmp_path):
    ending = linehound("export", stored.folder.location, "--native")
    assert ending["files"] == ["tests/behaviour-main-new.in", "tests/behaviour-main-new.out"]
    assert ending["proved_by"] == "make check"
    assert passes_on_each_side(stored, ending["patch"], tmp_path) == (True, False)
    assert git(stored.state.settings.repo, "status", "--porcelain") == ""


def test_a_model_is_told_why_a_patch_is_no_proof(stored, tmp_path):
    replies = [
        block("Makefile\n", "read") + edit("main.c", "    return 0;", "    return 1;"),
        block("x\n", "file ../outside"),
        edit("tests/all.sh", "# Single cases", "printf x | ./prog"),
        edit("tests/all.sh", "# Single cases", "printf x | ./prog | sed 's/^/got /' >&2; false"),
        edit("tests/all.sh", "# Single cases", "# Single cases\nprintf x | ./prog | grep new"),
    ]
    with ModelServer(replies) as server:
        ending = linehound("export", stored.folder.location, "--native", *served_by(server))
    told = ("# Single cases", "code under test", "leaves the", "pass on the parent", "got new")
    assert [words in prompt for words, prompt in zip(told, server.prompts, strict=True)] == [
        True
    ] * 5
    assert ending["added_lines"] == 1
    assert passes_on_each_side(stored, ending["patch"], tmp_path) == (True, False)


@pytest.mark.slow
def test_a_suite_that_fails_by_itself_proves_nothing_and_no_model_is_paid(stored):
    with ModelServer(["unused"]) as server:
        options = ("--native", "--project-tests", "echo broken; false", *served_by(server))
        ending = linehound("export", stored.folder.location, *options)
    assert ending.status == 2 and "broken" in ending["error"] and not server.prompts


@pytest.mark.slow
def test_a_failing_input_joins_the_corpus(tmp_path):
    files = {"Makefile": MAKEFILE, "main.c": OVERFLOW, "fuzz/corpus/a": "", "fuzz/corpus/b": ""}
    repo = make_repo(tmp_path / "repo", files, {"main.c": SAFE})
    run = check(repo, b"\xff\r\n", minimise_for=0).folder.location
    ending = linehound("export", run, "--native")
    assert ending["proved_by"] is None and "No test command" in ending.stderr
    git(repo, "apply", "--whitespace=nowarn", ending["patch"])
    assert (repo / "fuzz/corpus/fix-heap-buffer-overflow-in-main").read_bytes() == b"\xff\r\n"
