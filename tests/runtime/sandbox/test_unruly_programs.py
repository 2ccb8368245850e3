"""Programs that misbehave. Each bounds itself, so that a limit which fails harms no machine."""

import contextlib
import os
import socket
import uuid
from pathlib import Path

import pytest
from judging import NEW, OLD, bench_for, reached, trial_of
from projects import change, program

from linehound.runtime.sandbox import supervisor

HEADERS = ("fcntl", "pthread", "arpa/inet", "sys/prctl", "sys/resource", "sys/stat", "sys/un")
HELPERS = "".join(f"#include <{name}.h>\n" for name in HEADERS) + (
    "static char block[1 << 20];\n"
    'static void *greet(void *unused) { puts("thread"); return 0; }\n'
    "static int create(const char *name) { return open(name, O_WRONLY | O_CREAT, 0644); }\n"
    'static char *named(int n) { static char name[16]; sprintf(name, "%d", n); return name; }\n'
    "static unsigned char chance(void) { unsigned char c; getentropy(&c, 1); return c; }\n"
)
# By the input's first word. The rest of the input is `word`.
ACTS = {
    "children": "for (int i = 0; i < 500; i++) if (!fork()) { sleep(30); _exit(0); } sleep(30);",
    "orphan": "prctl(PR_SET_NAME, word); if (!fork()) { setsid(); sleep(30); }",
    "memory": "for (int i = 4096; i--;) { memset(malloc(1 << 20), 1, 1 << 20); usleep(500); }",
    "printing": "for (int i = 0; i < 2048; i++) write(1, block, sizeof block);",
    "one-file": 'int f = create("big"); for (int i = 0; i < 2048; i++) write(f, block, 1 << 20);',
    "files": "for (int i = 0; i < 2048; i++) { int f = create(named(i));"
    " if (write(f, block, 1 << 20) < 0) return 28; close(f); }",
    "sparse": "for (int i = 0; i < 64; i++) ftruncate(create(named(i)), 30 << 20);",
    "deep": 'for (int i = 0; i < 3000; i++) { mkdir("d", 0700); chdir("d"); }',
    "stubborn": "signal(SIGTERM, SIG_IGN); sleep(30);",
    "closing": "for (int f = 0; f < 256; f++) close(f);",
    "terminal": 'return open("/dev/tty", O_RDONLY) >= 0 || getchar() != EOF;',
    "threads": "pthread_t t; pthread_create(&t, 0, greet, 0); pthread_join(t, 0);",
    "flaky": "if (chance() % atoi(word) == 0) abort();",
    "read": "return open(word, O_RDONLY) >= 0;",
    "write": "return create(word) >= 0;",
    "variable": "return getenv(word) != 0;",
    "connect": "struct sockaddr_in to = {AF_INET, htons(atoi(word)), {htonl(INADDR_LOOPBACK)}};"
    " return !connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&to, sizeof to);",
    "links": 'symlink(word, "link"); rmdir("../log"); symlink(word, "../log");'
    ' unlink(argv[1]); rmdir("../input"); symlink(word, "../input");',
    "litter": 'struct sockaddr_un at = {AF_UNIX, "socket"}; mkfifo("fifo", 0);'
    " bind(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&at, sizeof at);"
    ' mkdir("shut", 0700); fchmod(create("shut/file"), 0); chmod("shut", 0);'
    ' chmod("..", 0); chmod(".", 0);',
    "core": "struct rlimit core; getrlimit(RLIMIT_CORE, &core); return core.rlim_max;",
}


@pytest.fixture(scope="module")
def unruly(tmp_path_factory):
    acts = [f'if (!strcmp(text, "{name}")) {{ {code} }}' for name, code in ACTS.items()]
    split = 'char *word = text; strsep(&word, " ");'
    before, after = (program(line, split, *acts, above=HELPERS) for line in (OLD, NEW))
    return change(tmp_path_factory.mktemp("unruly") / "repo", before, after)


@pytest.fixture(scope="module")
def bench(unruly):
    with bench_for(unruly) as bench:
        yield bench


def act(bench, text):
    """The run after the commit. Both sides behave alike, and the next input finds all in order."""
    trial = bench.try_input(text.encode())
    assert (trial.outcome, trial.finding) == ("reached", None)
    calm = bench.try_input(b"calm").sides["after"]
    assert (calm.ending, calm.status, calm.files, calm.stdout.size) == ("exit", 0, {}, 0)
    return trial.sides["after"]


@pytest.mark.parametrize(
    ("name", "ending", "status"),
    [
        ("children", "process-limit", 0),
        ("printing", "output-limit", 0),
        ("one-file", "output-limit", 0),
        ("files", "exit", 28),
        ("sparse", "output-limit", 0),
        ("deep", "output-limit", 0),
        ("closing", "exit", 0),
        ("terminal", "exit", 0),
        ("threads", "exit", 0),
    ],
)
def test_a_limit_ends_the_run_and_is_no_finding(bench, name, ending, status):
    run = act(bench, name)
    assert (run.ending, run.status) == (ending, status)


def test_a_program_that_wants_4_gb_is_stopped(bench, monkeypatch):
    # A lower limit is watched in the same way, and spares the machine that runs the tests.
    monkeypatch.setattr(supervisor.Supervisor.begin, "__defaults__", (200, supervisor.PROCESSES))
    assert act(bench, "memory").ending == "memory-limit"


def test_ignoring_sigterm_does_not_outlast_the_time_limit(bench):
    # On a busy machine it may be stopped before it has come so far.
    tries = (bench.try_once(bench.test_of(b"stubborn"), limit) for limit in (0.5, 2, 8))
    trial = next(trial for trial in tries if trial.reached)
    assert (trial.outcome, trial.sides["after"].ending) == ("reached", "timeout")


def test_no_process_outlives_its_run(bench):
    name = uuid.uuid4().hex[:15]
    act(bench, f"orphan {name}")
    names = set()
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            names.add((path / "comm").read_text().strip())
    assert name not in names


def test_no_core_is_dumped_even_into_a_pipe(bench):
    assert act(bench, "core").status == 1


@pytest.mark.parametrize("one_in", [2, 3])
@pytest.mark.slow
def test_a_crash_that_comes_and_goes_is_flaky_and_never_a_bug(unruly, one_in):
    with bench_for(unruly) as bench:
        trials = [bench.prove_input(f"flaky {one_in} {n}".encode()) for n in range(25)]
    assert {trial.outcome for trial in trials} == {"reached"}
    assert "flaky" in {trial.finding for trial in trials}
    assert all(trial.finding in (None, "flaky") for trial in trials)


def test_the_users_files_and_keys_are_out_of_reach(unruly, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SOME_API_KEY", "private")
    (tmp_path / "diary").write_text("private")
    with bench_for(unruly) as bench:
        assert act(bench, "read /src/main.c").status == 1
        assert act(bench, f"read {tmp_path}/diary").status == 0
        assert act(bench, f"read {unruly}/main.c").status == 0
        assert act(bench, "variable SOME_API_KEY").status == 0
        assert act(bench, "write /src/planted").status == 0
        act(bench, f"write {tmp_path}/planted")
    assert os.listdir(tmp_path) == ["diary"]


def test_a_listener_on_loopback_is_out_of_reach(bench):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert act(bench, f"connect {listener.getsockname()[1]}").status == 0
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("sandbox", [True, False])
@pytest.mark.slow_beyond(1)
def test_whatever_is_left_in_scratch_is_cleared_and_no_link_is_followed(unruly, tmp_path, sandbox):
    bait = tmp_path / "report.1"
    bait.write_text("==1==ERROR: AddressSanitizer: SEGV\n")
    mode = bait.stat().st_mode
    with bench_for(unruly, sandbox=sandbox) as bench:
        assert act(bench, f"links {tmp_path}").failure is None
        assert set(act(bench, "litter").files) == {"fifo", "socket", "shut/file"}
        assert act(bench, "deep").ending == "output-limit"
    assert (list(tmp_path.iterdir()), bait.stat().st_mode) == ([bait], mode)


def recursion(frame_bytes):
    descend = f"int descend(int n) {{\n    char room[{frame_bytes}] = {{0}};\n"
    descend += "    return n ? descend(n - 1) + room[0] : 0;\n}"
    return program("descend(atoi(text));", above=descend)


def test_stacks_that_run_out_near_the_same_depth_are_no_regression(tmp_path):
    repo = change(tmp_path / "repo", recursion(6000), recursion(8000))
    with bench_for(repo) as bench:
        trial = bench.prove_input(b"1150")
        alone = bench.sides._run("before", bench.test_of(b"1150"))
    assert alone.execution.failure is None
    assert (trial.outcome, trial.finding) == ("reached", "pre-existing")


@pytest.mark.slow
def test_a_new_endless_recursion_is_a_regression(tmp_path):
    repo = change(tmp_path / "repo", recursion(64), recursion(64).replace("n - 1", "n"))
    trial = trial_of(repo, b"5")
    assert (trial.outcome, trial.signature) == ("bug", "after: stack-overflow in descend")
    assert reached(trial)
