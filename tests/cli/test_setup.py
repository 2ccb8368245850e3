"""What a new user meets first: --help, completion, demo, doctor, init and cache."""

import functools
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from projects import commit, make_repo, program
from searching import BUG, InProcess, keys_repo, linehound, on, seeds_in

from linehound import cache
from linehound.errors import ToolError
from linehound.runtime.sandbox import bubblewrap
from linehound.workflows import conductor, doctor

PROGRAMS = "all: hello prog\n%: %.c\n\t$(CC) -o $@ $<\n"
KEY = ("if (text[0] == 'k') {", 'puts("a key");', "puts(text + {});", "}")


def command(*arguments, **variables):
    """The installed command, in a process of its own."""
    return subprocess.run(
        [Path(sys.executable).with_name("linehound"), *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )


def reader(skipped):
    return program(*(line.replace("{}", str(skipped)) for line in KEY))


def project(folder, samples):
    hello = 'int puts(const char *); int main(void) { puts("hello"); }\n'
    files = {"Makefile": PROGRAMS, "hello.c": hello, "prog.c": reader(0)}
    return make_repo(folder, files | samples)


def written(repo):
    return tomllib.loads((repo / "linehound.toml").read_text())


@pytest.mark.parametrize("is_check", [False, True], ids=["help", "check"])
def test_help_and_check_load_neither_ray_nor_litellm(tmp_path, is_check):
    arguments = ["check", "HEAD", seeds_in(tmp_path / "seeds", BUG)[1]]
    arguments += on(keys_repo(tmp_path / "repo"), tmp_path / "run") if is_check else ["--help"]
    done = command(*arguments, PYTHONPROFILEIMPORTTIME="1")
    assert ("Regression" if is_check else "linehound check HEAD crash.json") in done.stdout
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"ray", "litellm", "torch"}


@pytest.mark.parametrize(
    ("typed", "offered"), [("linehound exp", "export"), ("linehound commit --dead", "--deadline")]
)
def test_the_shell_completes_commands_and_options(typed, offered):
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert command(_LINEHOUND_COMPLETE="complete_bash", **words).stdout.split() == [offered]


@pytest.mark.slow
def test_the_demo_finds_its_bug_whatever_is_set_for_the_users_own_project(tmp_path, monkeypatch):
    monkeypatch.setenv("LINEHOUND_MODEL", "nobody/nothing")
    ending = linehound("demo", "--out", tmp_path / "run")
    assert (ending.status, ending["outcome"], ending["usage"]["calls"]) == (0, "bug", 0)
    assert ending["failure"]["frames"][0]["function"] == "read_value"


@pytest.mark.slow
def test_doctor_finds_this_machine_healthy():
    done = command("doctor", "--json")
    statuses = {check["name"]: check["status"] for check in json.loads(done.stdout)["checks"]}
    assert (done.returncode, set(statuses.values())) == (0, {"ok"}), done.stderr
    assert {"sandbox", "clang", "gdb", "AFL++", "Ray"} <= statuses.keys()


def test_doctor_names_a_broken_tool_and_skips_what_needs_it(tmp_path, monkeypatch):
    bwrap = tmp_path / "bwrap"
    bwrap.write_text("#!/bin/sh\necho 'bwrap: No permissions to create namespace' >&2; exit 1\n")
    bwrap.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    untried = functools.cache(bubblewrap._base_command.__wrapped__)
    monkeypatch.setattr(bubblewrap, "_base_command", untried)
    ending = linehound("doctor")
    checks = {check["name"]: check for check in ending["checks"]}
    assert (ending.status, ending["outcome"]) == (3, "error")
    assert [name for name in checks if checks[name]["status"] == "failed"] == ["sandbox"]
    assert "No permissions" in checks["sandbox"]["detail"] and "bubblewrap" in ending.stderr
    assert checks["gdb"]["status"] == "skipped"


def test_doctor_does_not_pass_a_ray_that_cannot_start(monkeypatch):
    def fail(self):
        raise ToolError("Could not start Ray: no port")

    monkeypatch.setattr(conductor, "Cluster", InProcess)
    monkeypatch.setattr(InProcess, "join", fail)
    probes = {probe.name: probe for probe in doctor._Machine(True).probes()}
    probes["git"].attempt()
    with pytest.raises(ToolError, match="no port"):
        probes["Ray"].attempt()


@pytest.mark.slow
def test_after_init_the_plain_command_works(tmp_path, monkeypatch):
    repo = project(tmp_path / "repo", {"tests/one.key": "key", "tests/run.py": "import os"})
    commit(repo, {"prog.c": reader(1)})
    monkeypatch.chdir(repo)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    ending = linehound("init")
    assert ending["programs"] == ["hello", "prog"] and "tests/one.key" in ending["samples"]
    assert written(repo) == {"goal": "auto"} and ending["run"] == "prog @@"
    monkeypatch.setenv("LINEHOUND_WITHOUT", "fuzzer")
    assert linehound("commit")["outcome"] == "differs"


@pytest.mark.slow
def test_a_case_that_the_commit_adds_to_a_file_of_tests_is_tried(tmp_path):
    repo = project(tmp_path / "repo", {"tests/cases": "# one\nplain\n# last\n"})
    commit(repo, {"prog.c": reader(1), "tests/cases": "# one\nplain\n# two\nk!\n# last\n"})
    for without, outcome in [("", "differs"), (",added-tests", "none")]:
        options = [*on(repo, tmp_path / outcome), f"--without=fuzzer,literal-seeds{without}"]
        assert linehound("commit", *options)["outcome"] == outcome


def test_init_names_the_suffix_that_the_program_goes_by(tmp_path):
    picky = reader(0).replace("text[0] == 'k'", 'size && strstr(argv[argc - 1], ".key")')
    repo = project(tmp_path / "repo", {"prog.c": picky, "tests/a.py": "a", "tests/b.key": "b"})
    ending = linehound("init", "--repo", repo)
    assert (ending["run"], ending["suffix"]) == ("prog @@", ".key")


def test_init_records_what_it_is_given_and_replaces_a_file_only_if_forced(tmp_path):
    repo = project(tmp_path / "repo", {"linehound.toml": "not TOML"})
    ending = linehound("init", "--repo", repo)
    assert ending.status == 2 and "--force" in ending["error"]
    given = {"run": 'prog "a \\ b" @@', "build": "make prog"}
    flags = [f"--{name}={value}" for name, value in given.items()]
    assert linehound("init", "--repo", repo, "--force", *flags)["run"] == given["run"]
    assert written(repo) == {"goal": "auto", **given}


def test_init_records_a_harness_by_its_path_in_the_repository(tmp_path):
    repo = project(tmp_path / "repo", {"fuzz/one.c": "int LLVMFuzzerTestOneInput() { return 0; }"})
    refused = linehound("init", "--repo", repo, "--harness", tmp_path / "other.c")
    assert refused.status == 2 and "in the repository" in refused["error"]
    linehound("init", "--repo", repo, "--harness", repo / "fuzz/one.c")
    assert written(repo) == {"goal": "auto", "harness": "fuzz/one.c"}


def test_cache_shows_its_size_and_clears_only_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("LINEHOUND_CACHE", str(tmp_path))
    (tmp_path / "notes").write_text("mine")
    cache.obtain("builds", "key", lambda folder: (folder / "prog").write_bytes(bytes(1000)))
    ending = linehound("cache")
    assert ending["folder"] == str(tmp_path) and ending["bytes"] > 1000
    assert linehound("cache", "--clear")["bytes"] == len("mine")
