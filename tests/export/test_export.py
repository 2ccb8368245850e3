"""The tests that `linehound export` writes, run with no linehound on both sides of a commit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from judging import OVERFLOW, SAFE, check
from projects import change, commit, git, make_repo, program
from searching import AFTER, DIFFERENT, NEAR, folder_of, keys_repo, linehound, on, seeds_in

CMAKE = """cmake_minimum_required(VERSION 3.13)
project(prog C)
add_executable(prog main.c)
enable_testing()
include(tests/regression/regression.cmake OPTIONAL)
"""
RUNNER = "tests/regression/run.sh"
RELEASED = Path(__file__).parents[1] / "fixtures/release-0.1.0/export"


def run(folder, *command, **variables):
    """With the system's tools alone."""
    environment = {"PATH": os.defpath, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
    return subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def export(repo, content=b"x", **options):
    return linehound("export", check(repo, content, minimise_for=0, **options).folder.location)


def shell_statuses(repo):
    """Of the exported cases, on the working tree and then on its parent's source."""
    first = run(repo, "sh", RUNNER)
    git(repo, "restore", "--source=HEAD^", "main.c")
    return first.returncode, run(repo, "sh", RUNNER).returncode


@pytest.fixture(scope="module")
def fix(tmp_path_factory):
    """Clones that hold the committed test: one with the fix, and one with its parent's source."""
    folder = tmp_path_factory.mktemp("export")
    files = {"CMakeLists.txt": CMAKE, ".gitignore": "*.txt\n!CMakeLists.txt\n", "main.c": OVERFLOW}
    repo = make_repo(folder / "repo", files, {"main.c": SAFE})
    ending = export(repo, b"a line\r\n", goal="reproduce", suffix=".txt", build="cc -o prog main.c")
    assert ending["cases"] == ["fix-heap-buffer-overflow-in-main"]
    git(repo, "config", "core.autocrlf", "input")
    commit(repo, {})
    clones = {side: folder / f"the {side}" for side in ("commit", "parent")}
    for clone in clones.values():
        git(folder, "clone", repo, clone)
    (clones["parent"] / "main.c").write_text(OVERFLOW)
    return clones


def ctest(clone):
    configure = ["cmake", "-S.", "-Bbuild", "-DCMAKE_C_FLAGS=-fsanitize=address"]
    for command in (configure, ["cmake", "--build", "build"]):
        done = run(clone, *command, CC="clang")
        assert done.returncode == 0, done.stdout
    return run(clone / "build", "ctest", "--output-on-failure", "--no-tests=error")


@pytest.mark.parametrize(
    ("runner", "passed"),
    [
        (lambda clone: run(clone, "sh", RUNNER), "PASS fix-"),
        (ctest, " Passed "),
        (lambda clone: run(clone, sys.executable, "-m", "pytest", "tests"), "1 passed"),
    ],
    ids=["shell", "CTest", "pytest"],
)
@pytest.mark.slow
def test_the_test_of_a_fix_fails_on_the_parent_and_passes_on_the_commit(fix, runner, passed):
    done = runner(fix["commit"])
    assert done.returncode == 0 and passed in done.stdout, done.stdout
    done = runner(fix["parent"])
    assert done.returncode != 0 and "heap-buffer-overflow" in done.stdout, done.stdout


@pytest.mark.slow
def test_a_build_that_cannot_show_the_bug_is_skipped_and_not_passed(fix, tmp_path):
    run(tmp_path, "clang", "-o", "prog", fix["parent"] / "main.c")
    done = run(fix["parent"], "sh", RUNNER, "--in", tmp_path)
    assert (done.returncode, done.stdout[:4]) == (77, "SKIP")


def test_the_test_of_a_regression_fails_until_it_is_mended(tmp_path):
    repo = keys_repo(tmp_path / "repo")
    _, seeds = seeds_in(tmp_path / "seeds", "kd that is too long", DIFFERENT)
    linehound("check", "HEAD", seeds, *on(repo, tmp_path / "run"))
    assert linehound("export", tmp_path / "run")["cases"][0].startswith("regression-")
    assert run(repo, "sh", RUNNER).returncode == 1
    # It keeps the commit's new output.
    (repo / "main.c").write_text(AFTER.replace("text, size)", "text, 8)"))
    assert run(repo, "sh", RUNNER).returncode == 0


def test_a_case_is_confined_until_it_is_committed(fix, tmp_path):
    repo, outside = shutil.copytree(fix["commit"], tmp_path / "repo"), tmp_path / "outside"
    cases = repo / "tests/regression/cases"
    git(cases, "mv", "fix-heap-buffer-overflow-in-main", "new")
    script, build = cases / "new/case.sh", f"set_up 'touch {outside} {repo}/inside; "
    script.write_bytes(script.read_bytes().replace(b"set_up '", build.encode()))
    done = run(repo, "sh", RUNNER)
    assert (done.returncode, done.stdout) == (0, "PASS new\n")
    assert not outside.exists() and not (repo / "inside").exists()
    commit(repo, {})
    assert run(repo, "sh", RUNNER).returncode == 0 and outside.exists()


@pytest.mark.slow
def test_a_case_builds_work_with_an_untracked_source_and_no_stale_program(tmp_path):
    repo = change(tmp_path / "repo", program(), SAFE)
    (repo / "main.c").write_text(
        "int work(int, char **);\nint main(int n, char **v) { return work(n, v); }\n"
    )
    (repo / "new.c").write_text(OVERFLOW.replace("int main(", "int work("))
    shutil.copy("/bin/true", repo / "prog")
    options = ("--run", "prog @@", "--minimise-for", "0", "--timeout", "30")
    linehound("check", "--uncommitted", repo / "Makefile", "--repo", repo, *options)
    linehound("export", "--repo", repo)
    done = run(repo, "sh", RUNNER)
    assert done.returncode == 1 and "heap-buffer-overflow" in done.stdout, done.stdout


@pytest.mark.slow
def test_a_failed_assertion_needs_no_sanitizer(tmp_path):
    repo = change(tmp_path / "repo", program("assert(size > 1);"), program("assert(size);"))
    assert export(repo)["cases"] == ["fix-assertion-in-main"]
    run(repo, "gcc", "-o", tmp_path / "prog", "main.c")
    done = run(repo, "sh", RUNNER, "--program", tmp_path / "prog")
    assert (done.returncode, done.stdout[:4]) == (0, "PASS")


@pytest.mark.slow
def test_what_varies_is_left_open_and_the_rest_is_expected(tmp_path):
    lines = (
        "unsigned n; getentropy(&n, sizeof n);",
        'for (int i = 0; i < 900; i++) printf("row %d %s\\n", i, i == 450 ? WORD : "");',
        'fprintf(stderr, "%s: $HOME `id` \\\\ * %u at %p is %s in %s",',
        "argv[0], n, text, WORD, argv[2]);",
        'fwrite("\\0\\1" WORD, 5, 1, fopen(argv[1], "w"));',
    )
    sources = (program(*lines, above=f'#define WORD "{word}"') for word in ("old", "new"))
    repo = change(tmp_path / "repo", *sources)
    exported = export(repo, run="prog 'an output' @@")
    assert exported["cases"] == ["behaviour-prog-row-new"]
    script = Path(exported["input"]).with_name("case.sh").read_text()
    assert "[...]\nrow 449 \nrow 450 new\nrow 451 \n[...]\n" in script
    assert "'[...]prog: $HOME `id` \\ * [...] at [...] is new in input'" in script
    assert "expect_bytes './an output' 2 '6e 65 77'" in script
    assert not any(word in script for word in ("/src", "/work", "/tmp", "linehound"))
    assert shell_statuses(repo) == (0, 1)


@pytest.mark.slow
def test_a_difference_that_only_our_build_shows_is_left_out(tmp_path):
    sources = (program(f'puts(getenv("LINEHOUND_PROJECT") ? "{w}" : "");') for w in ("old", "new"))
    ending = export(repo := change(tmp_path / "repo", *sources))
    assert ending.status == 2 and "it passes on the parent too" in ending.stderr
    assert not (repo / "tests").exists()


@pytest.mark.slow
def test_one_case_for_each_behaviour_beside_those_of_the_release(tmp_path):
    def source(sign, word):
        branches = (
            f"if (text[0] == '{letter}')\n puts(size {sign} 2 ? text : \"\");" for letter in "ab"
        )
        return program(*branches, "if (text[0] == 'c')", f'puts("{word}");')

    repo = change(tmp_path / "repo", source("<", "old"), source("<=", "new"))
    shutil.copytree(RELEASED.with_name("old-or-new"), (to := repo / "tests/regression") / "cases")
    shutil.copy(RELEASED / "run.sh", to)
    _, seeds = seeds_in(tmp_path / "seeds", "ax", "bx", "cx")
    hidden = folder_of(tmp_path / "test", "prog .gitignore", {".gitignore": "c"})
    linehound("check", "HEAD", seeds, "--test", hidden, *on(repo, tmp_path / "run"))
    ending = linehound("export", tmp_path / "run")
    assert len(ending["cases"]) == 2 and "shows the same change" in ending.stderr
    assert (to / "run.sh").read_bytes() == (RELEASED / "run.sh").read_bytes()
    assert run(repo, "sh", RUNNER).stdout.count("PASS") == 3
    git(repo, "worktree", "add", tmp_path / "parent", "HEAD^")
    said = run(repo, "sh", RUNNER, "--source", tmp_path / "parent").stdout
    assert said.count("FAIL") == 3, said


@pytest.mark.slow
def test_the_latest_run_is_the_default_and_nothing_is_overwritten(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(repo := keys_repo(tmp_path / "repo"))
    assert "Found no run" in linehound("export")["error"]
    _, seeds = seeds_in(tmp_path / "seeds", DIFFERENT)
    linehound("check", "HEAD", "Makefile", "--run", "prog < @@", "--timeout", "30")
    linehound("check", "HEAD", seeds, "--run", "prog < @@", "--timeout", "30", "--out", "../run")
    (repo / "tests").symlink_to(seeds)
    git(repo, "add", "tests")
    assert "committed link" in linehound("export")["error"]
    git(repo, "rm", "-f", "tests")
    (name,) = linehound("export")["cases"]
    assert run(repo, "sh", RUNNER).stdout.endswith(f"PASS {name}\n")

    edited = [repo / RUNNER, repo / "tests/regression/cases" / name / "case.sh"]
    for file in edited:
        file.write_text(file.read_text() + "# edited")
    assert "left as it is" in linehound("export").stderr
    assert all(file.read_text().endswith("# edited") for file in edited)
    (repo / "run.sh").write_text("the project's own")
    ending = linehound("export", "--to", ".")
    assert ending.status == 2 and "never overwritten" in ending["error"]


def test_a_run_that_reached_nothing_exports_nothing(tmp_path):
    repo = keys_repo(tmp_path / "repo")
    ending = export(repo, b"nothing")
    assert ending.status == 2 and "no test to export" in ending["error"]
    assert not (repo / "tests").exists()


def test_a_run_from_another_machine_is_exported_with_repo(tmp_path):
    repo, out = keys_repo(tmp_path / "repo"), tmp_path / "run"
    linehound("check", "HEAD", seeds_in(tmp_path / "seeds", NEAR)[1], *on(repo, out))
    moved = shutil.move(repo, tmp_path / "moved")
    assert "--repo" in linehound("export", out)["error"]
    assert linehound("export", out, "--repo", moved)["cases"] == ["coverage-main"]
    script = (moved / "tests/regression/cases/coverage-main/case.sh").read_text()
    assert "expect_status 0" in script and "a key was read" in script
    assert run(moved, "sh", RUNNER).returncode == 0
