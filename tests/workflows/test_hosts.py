"""A host that lacks something either works or says what it lacks. None of it is ever a bug."""

import functools
import shutil

import pytest
from judging import COPY, NEW, OLD, OVERFLOW, SAFE, bench_for, check, trial_of
from projects import change, make_repo, program
from ray_runs import Driver
from searching import on

from linehound.runtime.native import toolchain
from linehound.runtime.sandbox import bubblewrap


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo"


@pytest.fixture
def fake_bubblewrap(tmp_path, monkeypatch):
    """Puts a script in the place of a bubblewrap that has not been tried yet."""

    def replace(script):
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
        untried = functools.cache(bubblewrap._base_command.__wrapped__)
        monkeypatch.setattr(bubblewrap, "_base_command", untried)

    return replace


@pytest.mark.parametrize("first_word", ["--help", "--unshare-all"])
def test_a_killed_try_of_bubblewrap_is_not_blamed_on_the_host(fake_bubblewrap, first_word):
    fake_bubblewrap(f'[ "$1" != {first_word} ] || kill -9 $$')
    with pytest.raises(bubblewrap.SandboxLost):
        bubblewrap.Sandbox(True).run(["true"], cwd="/", timeout=None)


def test_an_input_is_judged_again_when_the_symbolizer_is_killed(repo, fake_bubblewrap, tmp_path):
    real, once = shutil.which("bwrap"), tmp_path / "once"
    kill = f'case "$*" in *llvm-symbolizer*) mkdir {once} && kill -9 $$; esac'
    fake_bubblewrap(f'{kill}\nexec {real} "$@"')
    run = check(change(repo, SAFE, OVERFLOW))
    assert (run.summary.outcome, run.summary.error) == ("bug", None)
    assert "llvm-symbolizer was killed" in "".join(map(repr, run.records()))


def test_without_user_namespaces_only_no_sandbox_runs(repo, fake_bubblewrap):
    fake_bubblewrap("echo 'bwrap: No permissions to create namespace' >&2; exit 1")
    summary = check(change(repo, SAFE, OVERFLOW)).summary
    assert summary.exit_status == 3
    assert "user namespaces" in summary.error and "--no-sandbox" in summary.error
    assert check(repo, sandbox=False).summary.outcome == "bug"


@pytest.mark.slow
def test_a_user_who_is_not_root_can_search_and_clear_up_what_was_locked(repo, tmp_path):
    def locking(copied):
        lock = 'mkdir("shut", 0700); fclose(fopen("shut/file", "w")); chmod("shut", 0);'
        return program(lock, COPY.format(copied), above="#include <sys/stat.h>\n")

    change(repo, locking(1), locking(0))
    build = "make && mkdir -p shut/inner /tmp/shut/inner && chmod 0 shut /tmp/shut"
    # With no capability, so that modes bind this user even if the tests run as root.
    as_user = {"wrapper": ["unshare", "--map-user=1000", "--map-group=1000"]}
    as_user["variables"] = {"LINEHOUND_CACHE": str(tmp_path / "cache")}
    with Driver("commit", *on(repo, tmp_path / "run"), "--build", build, **as_user) as driver:
        ending = driver.clean_ending()
    assert (ending.status, ending["outcome"]) == (1, "bug"), ending
    with Driver("cache", "--clear", **as_user) as driver:
        assert driver.clean_ending().status == 0
    assert list(tmp_path.glob("cache/*/*/")) == []


@pytest.mark.slow
def test_without_afl_inputs_are_still_judged(repo, monkeypatch):
    monkeypatch.setattr(toolchain, "_AFL_RUNTIMES", ())
    assert not toolchain.current().can_fuzz
    assert check(change(repo, SAFE, OVERFLOW)).summary.outcome == "bug"


def test_without_ptrace_leak_detection_is_an_error(repo):
    headers = ("linux/filter", "linux/seccomp", "sys/prctl", "sys/syscall")
    forbid_ptrace = (
        "struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),",
        "    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 1),",
        "    BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};",
        "prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});",
    )
    above = "".join(f"#include <{name}.h>\n" for name in headers)
    change(repo, *(program(line, *forbid_ptrace, above=above) for line in (OLD, NEW)))
    assert trial_of(repo).outcome == "reached"
    summary = check(repo, sanitizers=("address", "leak")).summary
    assert summary.exit_status == 3
    assert "needs ptrace" in summary.error


def dying_early(repo, one_in):
    """As an old AddressSanitizer does under high mmap entropy: before any of the project's code."""
    early = (
        "#include <signal.h>\n#include <unistd.h>\n"
        "static void start(void) {\n"
        f"    unsigned char c; getentropy(&c, 1); if (c % {one_in} == 0) raise(SIGSEGV);\n}}\n"
        '__attribute__((section(".preinit_array"), used)) static void (*first)(void) = start;\n'
    )
    # Assembly that is asked for is not instrumented.
    makefile = "prog:\n\t$(CC) -S early.c && as -o early.o early.s\n\t$(CC) -o $@ main.c early.o\n"
    files = {"Makefile": makefile, "early.c": early, "main.c": program(OLD)}
    return make_repo(repo, files, {"main.c": program(NEW)})


def test_a_sanitizer_that_often_dies_as_it_starts_is_started_again(repo):
    with bench_for(dying_early(repo, one_in=4)) as bench:
        trials = [bench.prove_input(b"x") for _ in range(15)]
    assert {(trial.outcome, trial.finding) for trial in trials} == {("reached", None)}


def test_a_sanitizer_that_never_starts_is_an_error(repo):
    summary = check(dying_early(repo, one_in=1)).summary
    assert summary.exit_status == 3
    assert "linehound doctor" in summary.error
