import runpy
from pathlib import Path

import pytest
from projects import commit, git, make_repo

from linehound.config.suite import load_suite

DEBIAN = runpy.run_path(str(Path(__file__).parents[2] / "bench/debian.py"))
DIFF = "--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-1\n+2\n"


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("From: a\nSubject: [PATCH] Fix a\n read\n\nWhy.\n---\n a.c | 2\n", "Fix a read\n\nWhy."),
        ("Subject: Bug: a read\nDebian-Bug: 1\n\nOrigin: x\n", "Bug: a read"),
        ("Description: Fix\n One.\n .\n Two.\nOrigin: x\n", "Fix\n\nOne.\n\nTwo."),
        (f"Description: x\ncommit {'a' * 40}\nDate: y\n\n    Fix\n\n    Why.\n", "Fix\n\nWhy."),
        ("Only prose.\n", "Only prose."),
    ],
)
def test_a_patchs_header_becomes_its_message(header, message):
    assert DEBIAN["description"](header + DIFF) == message


def test_publishing_again_loses_nothing(tmp_path):
    tree, repo = make_repo(tmp_path / "tree", {"a.c": "1"}), tmp_path / "repo"
    DEBIAN["publish"](tree, repo)
    own = commit(repo, {"a.c": "2"})
    DEBIAN["publish"](tree, repo)
    with pytest.raises(DEBIAN["Failure"], match="holds something else"):
        DEBIAN["publish"](make_repo(tmp_path / "other", {"b.c": "1"}), repo)
    assert git(repo, "rev-parse", "HEAD") == own


def test_a_written_suite_loads(tmp_path):
    build = r"""echo '#define A "b\n"' > a.h"""
    targets = [{"commit": "HEAD", "build": build}, {"commit": "HEAD", "build": ""}]
    DEBIAN["write_suite"](tmp_path / "suite.toml", {"repo": "."}, targets)
    cases = load_suite(str(tmp_path / "suite.toml"), {})
    assert [case.settings.build for case in cases] == [build, None]
