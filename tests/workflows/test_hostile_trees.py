"""A stranger's branch gets no repository, setting or file of the user's through what it tracks."""

import tracemalloc

import pytest
from projects import commit, git, make_repo

from linehound.config.loading import load_settings
from linehound.config.suite import load_suite
from linehound.errors import UsageError
from linehound.export.folder import Case, refuse_other_tests, write_cases
from linehound.export.native.edits import Patch
from linehound.runtime.build.built import SOURCE, Build, Manifest
from linehound.runtime.discover import seeds
from linehound.runtime.source.git import Repository
from linehound.runtime.source.tracked import Tracked
from linehound.settings import Settings
from linehound.targets import Subject
from linehound.workflows.native import _save


@pytest.fixture
def repo(tmp_path, monkeypatch):
    files = {".gitignore": ".env\nsecret.h\n", "corpus/a": "tracked", "a.c": "1\n"}
    monkeypatch.chdir(repo := make_repo(tmp_path / "repo", files))
    (repo / ".env").write_text("TOKEN = 'private'")
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/key").write_text("private")
    return repo


def link(repo, name, target):
    (repo / name).parent.mkdir(parents=True, exist_ok=True)
    (repo / name).symlink_to(target)
    commit(repo, {})


def decoy(folder, mark):
    """A bare repository, whose fetch of a missing object leaves the mark."""
    config = (
        "[core]\nrepositoryformatversion = 1\n[extensions]\npartialClone = origin\n"
        f'[remote "origin"]\nurl = .\npromisor = true\nuploadpack = "touch {mark}; false"\n'
    )
    files = {"HEAD": "ref: refs/heads/main\n", "config": config, "objects/x": "", "refs/x": ""}
    return {f"{folder}/{name}": content for name, content in files.items()}


@pytest.mark.parametrize("folder", ["lib", "elsewhere", "lib/deep"])
def test_tracked_files_are_never_taken_for_a_submodule(repo, tmp_path, folder, monkeypatch):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    path = "lib" if folder == "elsewhere" else folder
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{path}")
    git(repo, "commit", "-qm", "Add a submodule")
    git(repo, "rm", "-q", "--cached", path)
    if folder == "elsewhere":
        (repo / "lib").symlink_to(folder)
    commit(repo, decoy(folder.partition("/")[0], tmp_path / "ran") | {f"{folder}/x": ""})
    assert Repository(repo).tree("HEAD^").missing_submodules == (path,)
    assert Repository(repo).submodule(f"../../{folder}", "1" * 40) is None
    assert not (tmp_path / "ran").exists()


def test_a_projects_folder_cannot_pose_as_its_repository(repo, tmp_path):
    head = commit(repo, decoy("lib", tmp_path / "ran") | {"lib/src/a.c": ""})
    for folder in ("lib", "lib/src"):
        found = Repository(repo / folder)
        assert (found.root, found.prefix, found.resolve("HEAD")) == (repo, f"{folder}/", head)
    git(repo, "clone", "-q", "--bare", ".", "own.git")
    assert Repository(repo / "own.git").root == repo / "own.git"


def test_the_files_seeds_are_tracked_ones_and_a_flags_are_all(repo):
    commit(repo, {"linehound.toml": "seeds = '.'"})
    (repo / "corpus/b").write_text("untracked")
    (repo.parent / "suite.csv").write_text("repo,commit\nrepo,HEAD\n")
    for settings in (load_settings({}), load_suite("../suite.csv", {})[0].settings):
        names = {seed.label.removeprefix(f"{repo}/") for seed in seeds.given(settings)}
        assert names == {".gitignore", "a.c", "corpus/a", "linehound.toml"}
    given = seeds.given(load_settings({"seeds": "corpus"}))
    assert [seed.content for seed in given] == [b"tracked", b"untracked"]


@pytest.mark.parametrize("line", ["seeds = '.env'", "report = '.env'", "harness = 'fuzz/f.c'"])
def test_the_file_names_nothing_untracked(repo, line):
    harness = '#include "secret.h"\nint LLVMFuzzerTestOneInput(char *d, long n) { return 0; }'
    commit(repo, {"linehound.toml": line, "fuzz/f.c": harness, "fuzz/secret.h": ""})
    with pytest.raises(UsageError, match="git add"):
        seeds.given(load_settings({"repo": "corpus"}))


@pytest.mark.parametrize(
    ("name", "target", "flags"),
    [
        ("corpus/b", "../.env", {"seeds": "corpus"}),
        ("corpus/b", "../.git/config", {"seeds": "corpus"}),
        ("inputs", ".", {"seeds": "inputs"}),
        ("linehound.toml", ".env", {}),
        ("bug.txt", "../outside/key", {"report": "bug.txt"}),
        ("run", ".git/hooks", {"out": "run/new"}),
        ("deps", "../outside", {"mount": "deps"}),
        ("lib", "../outside", {"repo": "lib"}),
    ],
)
def test_a_committed_link_leads_to_nothing_untracked(repo, name, target, flags):
    link(repo, name, target)
    with pytest.raises(UsageError, match=f"{name} is a committed link"):
        seeds.given(load_settings(flags))


def test_links_among_tracked_files_and_the_users_own_links_are_followed(repo, tmp_path):
    link(repo, "inputs", "corpus")
    (repo / "mine").symlink_to("../outside")
    assert [seed.content for seed in seeds.each_given(["inputs", "mine"])] == [
        b"tracked",
        b"private",
    ]
    assert Tracked().real_path("inputs/new") == repo / "corpus/new"


def test_a_branch_cannot_stock_the_cache(repo, monkeypatch):
    monkeypatch.setenv("LINEHOUND_CACHE", "cache")
    commit(repo, {"cache/builds/key/complete": "0"})
    with pytest.raises(UsageError, match="tracks files in the cache"):
        load_settings({})


def test_export_writes_through_no_link(repo, tmp_path):
    outside = tmp_path / "outside"
    link(repo, "first/cases", outside)
    with pytest.raises(UsageError, match="not a plain folder"):
        refuse_other_tests(repo / "first")
    link(repo, "second/cases/one", outside)
    link(repo, "second/cases/.gitignore", outside / "planted")
    (case,) = write_cases(
        [Case("one", "", "key", {"key": b"private"})], repo / "second", False, print
    )
    link(repo, "one.patch", outside / "planted")
    assert (case.name, _save(Patch(None, b"x", 1, []), repo, "one")) == (
        "one-2",
        repo / "one-2.patch",
    )
    assert [file.name for file in outside.iterdir()] == ["key"]


def test_a_huge_file_is_never_held_in_memory(repo, tmp_path):
    content = bytes(range(251)) * 100_000
    tree = Repository(repo).tree(commit(repo, {"corpus/huge": content}))
    tracemalloc.start()
    found = seeds.samples(tree, Subject(kind="line", project="", name=""), Settings())
    tree.export(tmp_path / "copy", list(tree.files), 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [seed.label for seed in found] == ["corpus/a"]
    assert peak < len(content) / 4
    assert (tmp_path / "copy/corpus/huge").read_bytes() == content


def test_a_link_that_loops_reads_as_an_empty_file(tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/loop").symlink_to("loop")
    assert Build("", tmp_path, Manifest(True, SOURCE, (), ())).source_bytes("loop") == b""
