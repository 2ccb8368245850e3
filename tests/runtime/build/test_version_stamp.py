"""What git tells a build is like what it tells in a clone, and the same on both sides."""

import re

import pytest
from judging import preparer
from projects import build_of, commit, git, make_repo

QUESTIONS = (
    "describe",
    "describe --tags --dirty",
    "describe --tags --long",
    "describe --tags --match 'v*' --abbrev=0",
    "describe --always --dirty",
    "status --porcelain --untracked-files=no",
    "diff --stat HEAD",
    "rev-list --count HEAD",
    "log -1 --format=%H%cd",
    "ls-files '*.c'",
)
SCRIPT = "echo >> notes\n" + "".join(
    f"echo $(git {question} 2>&1) >> answers\n" for question in QUESTIONS
)
FILES = {"configure": SCRIPT, "notes": "", "Makefile": "prog:\n\t$(CC) -o prog src/main.c\n"}


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", FILES | {"src/main.c": "int main() { return 0; }\n"})


def answers(build):
    return dict(zip(QUESTIONS, (build.tree / "answers").read_text().splitlines(), strict=True))


def test_a_commit_that_has_a_tag_itself_shares_it_with_its_parent(repo):
    git(repo, "tag", "--message=First", "v1.0")
    commit(repo, {"src/main.c": "int main() { return 1; }\n"})
    git(repo, "tag", "nightly")
    before, after = map(answers, preparer(repo).commit("HEAD").builds.values())
    assert before == after
    assert re.fullmatch(r"v1\.0-1-g\w+", after["describe"])
    assert re.fullmatch(r"nightly-0-g\w+", after["describe --tags --long"])
    assert after["describe --tags --dirty"] == "nightly"
    assert after["describe --tags --match 'v*' --abbrev=0"] == "v1.0"
    assert after["status --porcelain --untracked-files=no"] == after["diff --stat HEAD"] == ""
    assert after["ls-files '*.c'"] == "src/main.c"


def test_with_no_tag_there_is_only_a_hash(repo):
    found = answers(build_of(repo))
    assert "No names found" in found["describe"]
    assert re.fullmatch(r"[0-9a-f]{7}", found["describe --always --dirty"])
