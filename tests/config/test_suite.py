import re

import pytest
from projects import git, make_repo

from linehound.config import suite
from linehound.config.suite import load_suite
from linehound.config.suite_files import MAX_SUITE_BYTES, MAX_TARGETS
from linehound.errors import UsageError

CSV = """repository,commit,line,goal,command,budget
app,HEAD~1,,reproduce,prog @@,2m
app,,main.c:3,,prog -x @@,
"""
TOML = """repo = "app"
run = "prog -x @@"
[[target]]
commit = "HEAD~1"
goal = "reproduce"
command = "prog @@"
budget = 120
[[target]]
line = "main.c:3"
"""


@pytest.fixture
def app(tmp_path):
    return make_repo(tmp_path / "app", *({"main.c": str(number)} for number in range(4)))


@pytest.fixture
def load(app):
    def load(text, name="suite.csv", **flags):
        (app.parent / name).write_bytes(text.encode())
        return load_suite(str(app.parent / name), flags)

    return load


def test_both_formats_give_the_same_cases(load, app):
    commit, line = load(CSV)
    assert (commit.name, commit.kind, commit.target) == ("app-HEAD-1", "commit", "HEAD~1")
    assert (commit.settings.repo, commit.settings.budget) == (str(app), 120)
    assert (line.kind, line.target, line.rev, line.problem) == ("line", "main.c:3", "HEAD", None)
    assert load(TOML, "suite.toml") == [commit, line]


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace(",", " , "),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", ",,\n,,,\n\n"),
        "Commit\nOur fixes; spring\n\n" + CSV,
        "sep=;\n" + CSV.replace(",", ";"),
        CSV.replace("repository,commit", "Repo,COMMIT ID").replace("reproduce", "Reproduce"),
        CSV.replace("budget", "budget,Notes").replace("2m", '2m,"one,\ntwo"'),
    ],
)
def test_a_csv_as_people_save_it(load, text):
    assert load(text) == load(CSV)


@pytest.mark.parametrize(
    ("name", "text", "told"),
    [
        ("s.csv", "repo,commit\n\napp,8.32E+71", "line 3: commit is 8.32E+71: a spreadsheet"),
        ("s.csv", "repo;commit\napp;8,32E+71", "a spreadsheet"),
        ("s.csv", "commit,budjet\nHEAD,1", "Did you mean budget?"),
        ("s.csv", "commit,run,command\nHEAD,a,b", "gives run a second time"),
        ("s.csv", "commit,run\nHEAD,prog a,b", "line 2: 3 cells"),
        ("s.csv", 'commit,run\nHEAD,"prog\nHEAD,prog', "double quotes"),
        ("s.csv", "commit,goal\nHEAD,fix", "line 2: goal is 'fix'"),
        ("s.csv", "repo,commit\napp,", "neither a commit nor a line"),
        ("s.csv", "line\n42", "must be FILE:LINE"),
        ("s.csv", "app,HEAD", "no header"),
        ("s.csv", "repo,commit\n", "no targets"),
        ("s.csv", "commit,model\nHEAD,a/b", "cannot name a model"),
        ("s.csv", "commit\n" + "HEAD\n" * (MAX_TARGETS + 1), "limit of 10000 targets"),
        ("s.csv", "x" * (MAX_SUITE_BYTES + 1), "limit of 2048 KiB"),
        ("s.toml", "sandbox = false\n[[target]]\ncommit = 'HEAD'", "cannot turn the sandbox off"),
        ("s.toml", "[target]\ncommit = 'HEAD'", "double brackets"),
        ("s.toml", "[[target]]\ncommit = 1234567", "target 1: commit must be one line of text"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_suite_is_refused_with_the_cause(load, name, text, told):
    with pytest.raises(UsageError, match=re.escape(told)):
        load(text, name)


def test_an_id_that_only_looks_like_a_number_is_kept(load):
    assert [case.target for case in load("commit\n832e071\n0012345")] == ["832e071", "0012345"]


def test_a_commit_beside_a_line_is_its_revision(load):
    (case,) = load("commit,line\nv1,a.c:2")
    assert (case.kind, case.target, case.rev) == ("line", "a.c:2", "v1")


def test_flags_win_over_rows_except_for_the_repository(load, app, tmp_path):
    (app / "linehound.toml").write_text("seed = 1\nworkers = 1\nbudget = 1")
    text = "repo,commit,seed,workers\napp,HEAD,2,2\n,HEAD,,"
    own, other = (case.settings for case in load(text, seed=3, repo=str(tmp_path)))
    assert (own.repo, own.seed, own.workers, own.budget) == (str(app), 3, 2, 1)
    assert other.repo == str(tmp_path)


def test_a_bad_repository_does_not_stop_the_other_rows(load, tmp_path):
    make_repo(tmp_path / "bad", {"linehound.toml": "sandbox = false"})
    rows = "repo,commit\ngone,HEAD\nbad,HEAD\nhttps://example.invalid/a.git,HEAD\napp,HEAD"
    gone, bad, remote, good = load(rows)
    assert "line 2: there is no folder" in gone.problem
    assert "linehound.toml" in bad.problem and bad.settings.sandbox
    assert "Clone https://example.invalid/a.git" in remote.problem
    assert good.problem is None


def test_names_are_unique_and_safe_as_folders(load):
    wishes = ["a", "A", "a-2", "../../b", "..", "x" * 300]
    cases = load("name,commit\n" + "".join(f"{wish},HEAD\n" for wish in wishes))
    assert [case.name for case in cases] == ["a", "A-2", "a-2-2", "b", "case", "x" * 60]


@pytest.mark.parametrize(("source", "count"), [("last:2", 2), ("last:50", 3), ("HEAD~2..", 2)])
def test_a_range_is_newest_first_and_leaves_out_the_first_commit(app, source, count):
    cases = load_suite(source, {"repo": str(app)})
    assert [case.target for case in cases] == git(app, "rev-list", "HEAD").split()[:count]


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("last:0", "a number from 1"),
        ("last:many", "a number from 1"),
        ("HEAD..HEAD~1", "OLD..NEW"),
        ("HEAD~2...HEAD", "write HEAD~2..HEAD"),
        ("--all..HEAD", "not a commit"),
        ("HEAD~3..HEAD", "limit of 2 commits"),
        ("../missing.csv", "no file"),
    ],
)
def test_a_bad_range_is_refused(app, monkeypatch, source, told):
    monkeypatch.setattr(suite, "MAX_TARGETS", 2)
    with pytest.raises(UsageError, match=told):
        load_suite(source, {"repo": str(app)})


def test_a_targets_harness_overrides_the_command_of_the_whole_suite(tmp_path):
    file = tmp_path / "suite.toml"
    file.write_text('run = "prog @@"\n[[target]]\ncommit = "HEAD"\nharness = "fuzz.c"\n')
    (case,) = load_suite(str(file), {"repo": str(tmp_path)})
    assert (case.settings.run, case.settings.harness) == (None, str(tmp_path / "fuzz.c"))
