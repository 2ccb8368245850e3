"""Tests with their own command and files: given, written by a model, fuzzed and exported."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from model_server import ModelServer
from projects import INCLUDES, git, make_repo
from searching import block, folder_of, in_repo, linehound, logged, served_by

import linehound as api
from linehound import events

RELEASED_CASES = Path(__file__).parents[1] / "fixtures" / "release-0.1.0" / "export"
MAKEFILE = "all: join other\n"
# It overflows only with the option, the variable, stdin, the tracked file and a long second file.
JOIN = (
    INCLUDES
    + """
static int first(const char *path) { FILE *f = fopen(path, "r"); return f ? fgetc(f) : 0; }
int main(int argc, char **argv) {
    char text[999] = "";
    if (argc < 4 || strcmp(argv[argc - 3], "--join") || !getenv("MODE")) return 0;
    if (first("data/table") != 't' || first(argv[argc - 2]) != 'a' || getchar() != 'y') return 0;
    FILE *second = fopen(argv[argc - 1], "r");
    size_t size = second ? fread(text, 1, 998, second) : 0;
    memcpy(malloc(8), text, %s);
    if (*getenv("MODE") != 'r') fputs("changed", fopen("data/table", "w"));
}
"""
)
OTHER = '#include <stdio.h>\nint main(int n, char **v) {\n    if (n > 1)\n        puts("%s");\n}\n'
COMMAND = "MODE='a b' join --join 'old copy/a' data/b < answers"
LONG = "more than eight bytes\n"
FILES = {"old copy/a": "a\r\n", "data/b": LONG, "answers": "y\n"}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    before = {"join.c": JOIN % "size < 8 ? size : 8", "other.c": OTHER % "old"}
    return make_repo(
        tmp_path_factory.mktemp("whole") / "repo",
        {"Makefile": MAKEFILE, "data/table": "t", **before},
        {"join.c": JOIN % "size", "other.c": OTHER % "new"},
    )


@pytest.fixture(scope="module")
def checked(repo):
    noisy = COMMAND.replace("join --", "UNUSED=1 join -v --")
    tests = [
        *("--test", folder_of(repo.parent / "join", noisy, FILES | {"spare": "<b>"})),
        *("--test", folder_of(repo.parent / "no files", "other -v")),
    ]
    return linehound("check", "HEAD", *tests, *in_repo(repo, repo.parent / "run", 60))


def test_each_program_counts_and_the_minimised_test_is_a_folder(checked):
    assert (checked.status, checked["outcome"]) == (1, "bug")
    assert [finding["kind"] for finding in checked["findings"]] == ["regression", "difference"]
    assert checked["changed_lines"]["reached"] == checked["changed_lines"]["executable"] == 4
    folder, shown = Path(checked["input"]), checked["inputs"][checked["input"]]
    assert (folder / "command").read_text() == f"{COMMAND}\n" == f"{shown['command']}\n"
    sizes = {file["name"]: file["size"] for file in shown["files"]}
    assert sizes == {"answers": 1, "data/b": 9, "old copy/a": 1}
    assert (folder / "old copy/a").read_text() == "a"


def test_every_report_shows_the_command_and_the_files(checked):
    names = ("report.html", "summary.md", "report.sarif", "junit.xml")
    for text in (checked.stderr, *(Path(checked["out"], name).read_text() for name in names)):
        assert "join --join" in text and "old copy/a" in text and "answers" in text


def test_the_printed_command_reproduces_and_the_run_replays(checked, tmp_path):
    _, *words = shlex.split(checked["reproduce"])
    again = linehound(*words, "--out", tmp_path, "--minimise-for", "0")
    assert (again.status, Path(again["input"]).name) == (1, Path(checked["input"]).name)
    assert linehound("replay", checked["out"])["mismatches"] == []


def test_sql_lists_a_tests_files(checked):
    query = "SELECT name, decode(f.content) AS text FROM files f JOIN inputs USING (run, input) "
    rows = json.loads(linehound("sql", checked["out"], query + "WHERE origin = 'given'").stdout)
    assert {row["name"]: row["text"] for row in rows} == FILES | {"spare": "<b>"}


@pytest.mark.slow
def test_exported_cases_run_under_the_releases_runner(checked, repo, tmp_path):
    git(tmp_path, "clone", repo, clone := tmp_path / "clone")
    to = clone / "tests/regression"
    to.mkdir(parents=True)
    shutil.copy(RELEASED_CASES / "run.sh", to)
    assert len(linehound("export", checked["out"], "--repo", clone, "--all")["cases"]) == 2

    def results():
        output = subprocess.run(["sh", to / "run.sh"], capture_output=True, text=True).stdout
        return [line[:9] for line in output.splitlines() if line[:4] in ("PASS", "FAIL")], output

    verdicts, output = results()
    assert verdicts == ["PASS beha", "FAIL regr"] and "heap-buffer-overflow" in output, output
    git(clone, "restore", "--source=HEAD^", "join.c", "other.c")
    assert results()[0] == ["FAIL beha", "PASS regr"]
    assert (clone / "data/table").read_text() == "t" and not (clone / "data/b").exists()


def test_inputs_and_tests_mix_in_the_api(repo, tmp_path):
    (file := tmp_path / "input").write_text("x")
    test = folder_of(tmp_path / "test", "join")
    options = {"repo": repo, "out": tmp_path / "run", "minimise_for": 0, "timeout": 30}
    result = api.check("HEAD", file, test=test, run="other @@", **options)
    assert (result.outcome, result.usage.trials) == ("differs", 2)
    assert Path(result.input).read_text() == "x" and result.inputs[result.input].files is None


def test_wrong_usage(repo, tmp_path):
    test, place = folder_of(tmp_path / "test", "cat a"), in_repo(repo, tmp_path / "run")
    for words, said in [
        (["--test", test], "It made: join, other"),
        (["--test", test, test], "--run"),
        ([], "--test"),
    ]:
        ending = linehound("check", "HEAD", *words, *place)
        assert ending.status == 2 and said in ending["error"]


@pytest.mark.slow
def test_the_fuzzer_mutates_one_file_and_keeps_the_rest(repo, tmp_path):
    reading = COMMAND.replace("'a b'", "read-only")
    test = folder_of(tmp_path / "test", reading, FILES | {"data/b": "eight by"})
    ending = linehound("commit", "--test", test, "--budget", "90", *in_repo(repo, tmp_path / "run"))
    assert (ending.status, ending["outcome"]) == (1, "bug")
    found = Path(ending["input"])
    assert (found / "old copy/a").read_bytes() == b"a\r\n"
    assert len((found / "data/b").read_bytes()) > 8


def test_a_model_writes_whole_tests_and_sees_them_again(repo, tmp_path):
    near = {name: text.replace("\r", "") for name, text in FILES.items()} | {"data/b": "short\n"}
    first = block(f"{COMMAND}\n", "command")
    first += "".join(block(text, f"file {name}") for name, text in near.items())
    first += block("join ../x\n", "command") + block("x\n", "file ../x")
    folders = {"a": FILES | {"command": COMMAND}, "b": {"command": "cat"}}
    script = f"""from pathlib import Path
for test, files in {folders!r}.items():
    for name, text in files.items():
        Path(test, name).parent.mkdir(parents=True, exist_ok=True)
        Path(test, name).write_text(text)
"""
    options = ["--without", "fuzzer", "--max-calls", "2", "--judge-model", "none"]
    with ModelServer([first, block(script, "generator")]) as server:
        ending = linehound("commit", *in_repo(repo, tmp_path), *served_by(server), *options)
    assert (ending.status, ending["outcome"]) == (1, "bug")
    assert all(text in server.prompts[0] for text in ("join, other", "`file NAME`", "tracked"))
    for text in (f"Command: {COMMAND}", "File data/b (6 bytes)", "leaves the test"):
        assert text in server.prompts[1]
    (ran,) = logged(tmp_path, events.ScriptRan)
    assert "b/ was refused. 'cat' is not one of the project's programs" in ran.error
    assert Path(ending["input"] + ".generator.py").read_text() == script
