"""With no --run: which program, with which options, on which samples."""

from pathlib import Path

import pytest
from model_server import ModelServer
from projects import INCLUDES, make_repo
from searching import BUG, block, keys_repo, linehound, logged, served_by

from linehound import events
from linehound.runtime.discover import options, quoted, seeds
from linehound.runtime.discover.starts import StartFinder
from linehound.runtime.source.git import Repository
from linehound.runtime.source.text import Source
from linehound.settings import Settings
from linehound.targets import Subject
from linehound.tasks import FindTests
from linehound.workflows.prepare import Preparer

MAKEFILE = "all: helper tool\n"
HELPER = '#include <stdio.h>\nint main(void) { while (getchar() > 0) puts("a table"); }\n'
TOOL = (
    INCLUDES
    + """
static void report(FILE *in) {
    if (fgetc(in) == 'k')
        puts("%s");
    if (fgetc(in) == '!')
        puts("%s");
}
int main(int argc, char **argv) {
    int letter, level = 0, quiet = 0;
    while ((letter = getopt(argc, argv, "ql:")) != -1)
        switch (letter) {
        case 'q': quiet = 1; break;
        case 'l': level = atoi(optarg); break;
        }
    FILE *in = optind < argc ? fopen(argv[optind], "r") : NULL;
    if (in && level)
        report(in);
    return quiet;
}
"""
)


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    files = {"Makefile": MAKEFILE, "helper.c": HELPER, "tool.c": TOOL % ("old", "!")}
    samples = {"tests/one.key": "key", "tests/other.txt": "other"}
    return make_repo(
        tmp_path_factory.mktemp("choosing") / "repo",
        files | samples,
        {"tool.c": TOOL % ("new", "?")},
    )


def on(repo, folder):
    return ["--repo", repo, "--out", folder / "run", "--minimise-for", "0", "--workers", "1"]


def test_the_program_and_option_that_reach_the_change_are_chosen(repo, tmp_path):
    ending = linehound("commit", "--without", "fuzzer", *on(repo, tmp_path))
    assert ending["outcome"] == "differs"
    assert Path(ending["input"], "command").read_text() == "tool -l 1 input\n"
    assert not any("helper" in each.command for each in logged(ending["out"], events.InputAdded))
    (missed,) = [
        n for n in ending["changed_lines"]["lines"] if n["side"] == "after" and not n["input"]
    ]
    assert "fgetc(in) == '!'" in missed["reason"] and "linehound line tool.c:" in missed["next"]


@pytest.mark.slow
def test_a_test_program_that_reads_nothing_gets_no_sample_though_its_runs_vary(tmp_path):
    coins = "".join(f"    if (chance >> {bit} & 1)\n        sum++;\n" for bit in range(64))
    selftest = f"""#include <sys/random.h>
int twice(int);
int main(void) {{
    unsigned long chance, sum = 0;
    getrandom(&chance, sizeof chance, 0);
{coins}    return !twice(1);
}}
"""
    twice = "int twice(int n) {\n    return %s;\n}\n"
    files = {"Makefile": "example: example.c twice.c\n", "example.c": selftest}
    files |= {"twice.c": twice % "n + n"} | {f"tests/{n}.txt": f"sample {n}" for n in range(4)}
    repo = make_repo(tmp_path / "repo", files, {"twice.c": twice % "2 * n"})
    ending = linehound("commit", "--without", "fuzzer", *on(repo, tmp_path))
    assert ending["outcome"] == "reached"
    assert {each.size for each in logged(ending["out"], events.InputAdded)} == {0}


@pytest.mark.parametrize("made", ["unit_test read_test", "unit_test"])
def test_a_runner_of_tests_is_tried_only_for_lines_that_no_other_program_runs(tmp_path, made):
    twice = "int twice(int n) {\n    return %s;\n}\n"
    head = f"{INCLUDES}int twice(int);\nint main(int count, char **words) {{\n"
    # The runner's lines depend on its argument, as they do where it copies that into a string.
    runner = 'if (count > 1 && strlen(words[1]) > 8)\nputs("long");\n'
    runner += "return count > 1 || twice(1) != 2;\n}\n"
    reader = 'FILE *in = count > 1 ? fopen(words[1], "r") : 0;\nif (in)\ntwice(fgetc(in));\n'
    reader += "return twice(1) != 2;\n}\n"
    files = {
        "Makefile": f"all: {made}\n%_test: tests/%.c twice.c\n\t$(CC) -o $@ $^\n",
        "tests/unit.c": head + runner,
        "tests/read.c": head + reader,
        "tests/one.c3": "one",
        "tests/other.json": "[2]",
    }
    repo = make_repo(tmp_path, files | {"twice.c": twice % "n + n"}, {"twice.c": twice % "2 * n"})
    settings = Settings(repo=str(repo))
    prepared = Preparer(settings, print, guided=True).commit("HEAD")
    finder = StartFinder(prepared.subject, prepared.builds, settings)
    found = finder.find(FindTests(source="commands", fed="all", samples=(), seconds=600))
    assert {start.test.command.program for start in found.starts} == {made.split()[-1]}
    assert found.readers or len(found.starts) == 1


def test_check_finds_what_reads_an_input(repo, tmp_path):
    assert (
        linehound("check", "HEAD", repo / "tests/one.key", *on(repo, tmp_path))["outcome"]
        == "differs"
    )


def test_options_are_learnt_from_tables_comparisons_and_help():
    code = """static struct option table[] = {{"depth", required_argument, 0, 300}};
    int main(int argc, char **argv) {
        /* "--commented" */
        if (!strcmp(argv[i], "-strict") || !strcmp(argv[i], "--strict")) strict = 1;
        else if (!strcmp(argv[i], "--from")) { i++; from = argv[i]; }
    }"""
    learnt = options.learn([Source("main.c", code.split("\n"))], "  --width=N  columns\n")
    assert set(map(str, learnt)) == {"--depth VALUE", "--strict", "--from VALUE", "--width VALUE"}


def test_licences_and_generated_manuals_are_no_samples(tmp_path):
    names = "LICENSE-MIT lib/COPYRIGHT docs/html/doxygen.css docs/html/search/all_0.js tests/a.js"
    repository = Repository(make_repo(tmp_path, dict.fromkeys(names.split(), "text")))
    tree, subject = (
        repository.tree(repository.resolve("HEAD")),
        Subject(kind="line", project="", name=""),
    )
    assert [seed.label for seed in seeds.samples(tree, subject, Settings())] == ["tests/a.js"]


def test_among_more_samples_than_are_read_one_named_after_the_change_leads(tmp_path, monkeypatch):
    monkeypatch.setattr(seeds, "_MAX_READ", 3)
    names = [f"tests/{name}.txt" for name in ("alpha", "bravo", "delta", "echo", "soundex_empty")]
    code = "static int soundex(void) {\n    return 1;\n}\nint main(void) { return soundex(); }\n"
    files = {"Makefile": "all: prog\n", "prog.c": code} | dict.fromkeys(names, "text")
    settings = Settings(repo=str(make_repo(tmp_path, files)), run="prog")
    prepared = Preparer(settings, print, True).line("prog.c:2", "HEAD")
    assert seeds.samples(prepared.trees["after"], prepared.subject, settings)[0].label == names[-1]


@pytest.mark.slow
def test_a_test_program_that_fails_on_a_models_command_is_no_regression(tmp_path):
    source = "int main(int argc, char **argv) {\n    return argc > 1 && %s;\n}\n"
    before = {"Makefile": "all: tests/run\n", "tests/run.c": source % "0", "lib.h": ""}
    repo = make_repo(tmp_path / "repo", before, {"tests/run.c": source % "*argv[2]"})
    with ModelServer([block("run --level\n", "command")]) as server:
        options = ["--without", "fuzzer", "--max-calls", "1", *served_by(server)]
        ending = linehound("commit", *options, *on(repo, tmp_path))
    assert (ending.status, ending["outcome"]) == (0, "differs")


def test_blocks_and_quotations_of_the_message_are_seeds():
    message = (
        "Don't crash, it's bad\n\n    $ cat a\n    [?]\n    $ prog a\n\n"
        "Or printf 'a\\x00b' | prog\n\n```xml\n<a/>\n```\n"
    )
    contents = set(quoted.quotations(message))
    assert contents >= {b"[?]\n", b"a\0b", b"<a/>\n"} and not any(b"crash" in c for c in contents)


def test_a_bug_report_gives_the_input(tmp_path):
    (tmp_path / "report.md").write_bytes(f"It crashes on\r\n\r\n```\r\n{BUG}```\r\n".encode())
    options = ["--report", tmp_path / "report.md", "--without", "fuzzer,literal-seeds"]
    ending = linehound("commit", *on(keys_repo(tmp_path / "keys"), tmp_path), *options)
    assert (ending.status, ending["outcome"]) == (1, "bug")
