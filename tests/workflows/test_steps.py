"""Tests of several steps, on a small store whose second program reads what the first one wrote."""

import subprocess
from pathlib import Path

import pytest
from judging import PATIENT, bench_for, preparer
from model_server import ModelServer
from projects import INCLUDES, git, make_repo
from searching import block, folder_of, in_repo, linehound, served_by

from linehound.runtime.debug.queries import observe
from linehound.runtime.execute.minimiser import minimise
from linehound.tasks import Query
from linehound.tests import Test, parse_steps

DB = (
    INCLUDES
    + """#include <sys/stat.h>
int main(int argc, char **argv) {
    char text[999];
    if (argc == 3 && !strcmp(argv[1], "init"))
        return mkdir(argv[2], 0700) != 0;
    if (argc == 2 && !strcmp(argv[1], "abort"))
        abort();
    if (argc == 2 && !strcmp(argv[1], "check"))
        return %d;
    FILE *store = argc == 3 ? fopen(argv[2], "w") : NULL;
    if (!store)
        return 2;
    size_t size = fread(text, 1, sizeof text, stdin);
    fwrite(text, 1, size, store);
    puts("%s");
    return fclose(store);
}
"""
)
GET = (
    INCLUDES
    + """int main(int argc, char **argv) {
    char text[999], value[8];
    FILE *store = argc == 2 && strstr(argv[1], "key") ? fopen(argv[1], "r") : NULL;
    if (!store)
        return 2;
    size_t size = fread(text, 1, sizeof text, store);
    memcpy(value, text, %s);
    printf("%%c\\n", size ? value[0] : '-');
    return fclose(store);
}
"""
)
STEPS = "db init store\ndb put store/key < value\nget store/key"
LONG, SHORT = b"more than eight bytes", b"eight by"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    before = {"db.c": DB % (0, "stored"), "get.c": GET % "size < 8 ? size : 8"}
    return make_repo(
        tmp_path_factory.mktemp("steps") / "repo",
        {"Makefile": "all: db get\n", **before},
        {"db.c": DB % (3, "saved"), "get.c": GET % "size"},
    )


@pytest.fixture(scope="module")
def bench(repo):
    with bench_for(repo, run=None) as opened:
        yield opened


def steps(text, value=SHORT):
    return Test.of_steps(parse_steps(text), {"value": value})


def test_a_failure_names_its_step_and_coverage_is_that_of_all(bench):
    trial = bench.try_once(steps(f"{STEPS}\ndb check", LONG))
    assert (trial.finding, trial.failure.step) == ("regression", 3)
    assert trial.sides["before"].statuses == (0, 0, 0, 0)
    assert {line.path for line in trial.sides["after"].reached} == {"db.c", "get.c"}


def test_nothing_stays_for_the_next_test(bench):
    bench.try_once(steps(STEPS))
    assert bench.try_once(steps("get store/key\ndb init store")).sides["after"].statuses == (2, 0)


def test_every_step_is_compared(bench):
    trial = bench.try_once(steps(f"db check\n{STEPS}"))
    assert trial.differences == ("status", "stdout")
    assert [parting.where for parting in trial.sides["after"].partings] == ["stdout of step 3"]
    assert "exit 0 -> exit 3" in trial.signature


def test_the_parents_later_failure_does_not_hide_a_regression(bench):
    trial = bench.try_once(steps(f"{STEPS}\ndb abort", LONG))
    assert trial.finding == "regression" and not trial.sides["before"].failure


@pytest.mark.slow
def test_steps_that_do_not_matter_are_dropped(bench):
    test = steps("get other\ndb put key < value\ndb init store\nget key\ndb check", LONG)
    smaller, _ = minimise(bench, test, bench.try_once(test), PATIENT)
    assert smaller.command_text == "db put key < value\nget key"
    assert len(smaller.files["value"]) == 9


def test_the_debugger_watches_every_step(repo):
    build = preparer(repo, run=None).commit("HEAD").builds["after"]
    places = [f"db.c:{DB.count(chr(10)) - 3}", f"get.c:{GET.count(chr(10)) - 2}"]
    queries = [Query(place, "size") for place in places]
    seen, ending = observe(build, steps(STEPS), "", queries, PATIENT)
    assert [each.values for each in seen] == [("8",), ("8",)]
    assert ending.startswith("in step 3, the program exited")


def test_a_folder_with_crlf_is_checked_reported_and_exported(repo, tmp_path):
    bug = folder_of(tmp_path / "a", "\ufeffdb put key < value\r\n\r\nget key", {"value": LONG})
    change = folder_of(tmp_path / "b", "db check\r\nget absent\r\n")
    checked = linehound(
        "check", "HEAD", "--test", bug, "--test", change, *in_repo(repo, tmp_path / "run")
    )
    assert [finding["kind"] for finding in checked["findings"]] == ["regression", "difference"]
    assert Path(checked["input"], "command").read_text() == "db put key < value\nget key\n"
    assert checked["findings"][0]["failure"]["step"] == 2
    for name in ("report.html", "summary.md", "junit.xml"):
        text = Path(checked["out"], name).read_text()
        assert "in step 2" in text and "get key" in text
    for text in ("$ db put key < value\n  $ get key\n", "exit status 0 in steps 1 to 2"):
        assert text in checked.stderr
    assert linehound("replay", checked["out"])["mismatches"] == []

    git(tmp_path, "clone", repo, clone := tmp_path / "clone")
    assert len(linehound("export", checked["out"], "--repo", clone, "--all")["cases"]) == 2

    def results():
        runner = clone / "tests/regression/run.sh"
        output = subprocess.run(["sh", runner], capture_output=True, text=True).stdout
        return [line[:9] for line in output.splitlines() if line[:4] in ("PASS", "FAIL", "In s")]

    assert results() == ["PASS beha", "FAIL regr", "In step 2"]
    # The bug is mended, and what the commit meant to change in the first step stays.
    git(clone, "restore", "--source=HEAD^", "get.c")
    assert results() == ["PASS beha", "PASS regr"]


@pytest.mark.slow
def test_a_model_writes_steps_and_is_told_of_each(repo, tmp_path):
    replies = [
        block(f"{STEPS}\n", "command") + block(f"{value}\n", "file value")
        for value in ("short", LONG.decode())
    ]
    options = ["--without", "fuzzer", "--max-calls", "2", "--judge-model", "none"]
    with ModelServer(replies) as server:
        ending = linehound("commit", *in_repo(repo, tmp_path), *served_by(server), *options)
    assert (ending.status, ending["outcome"]) == (1, "bug")
    assert "up to 20 lines" in server.prompts[0]
    for text in ("Step 3: get store/key", "exit 0, 0, 0 (steps 1 to 3)", "[step 2]\nsaved"):
        assert text in server.prompts[1]


@pytest.mark.slow
def test_the_fuzzer_mutates_the_file_of_a_step_that_needs_an_earlier_one(tmp_path):
    db = DB.replace('fopen(argv[2], "w")', 'fopen(argv[2], "r+")').replace(
        "mkdir(argv[2], 0700) != 0", 'fclose(fopen(argv[2], "w"))'
    )
    longer = db.replace("1, sizeof text, stdin", "1, 2 * sizeof text, stdin")
    files = [{"db.c": text.replace("999", "8") % (0, "stored")} for text in (db, longer)]
    repo = make_repo(tmp_path / "repo", {"Makefile": "all: db\n", **files[0]}, files[1])
    test = folder_of(tmp_path / "test", "db init s\ndb put s < value\ndb check", {"value": "v"})
    ending = linehound("commit", "--test", test, "--budget", "90", *in_repo(repo, tmp_path / "run"))
    assert (ending.status, ending["outcome"]) == (1, "bug")
    assert len(Path(ending["input"], "command").read_text().splitlines()) == 3
