"""`export --native`: a patch to the project's own suite, proved by its own build and runner."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import suites
from judging import OVERFLOW, SAFE, check
from model_server import ModelServer
from patches import added_by_patch, added_lines
from projects import MAKEFILE, commit, git, make_repo, program
from searching import block, linehound, served_by
from servers import server as server_source

SUITE = """set -e
for input in tests/*.in; do ./prog "$input" | cmp - "${input%.in}.out"; done
# Single cases
"""
HEADER = """#ifdef __cplusplus
extern "C"
#endif
int width(const char *text);
"""
WIDTH = """#include "width.h"
int width(const char *text) {
    int total = 0;
    for (; *text; text++)
        total += %s;
    return total;
}
"""
NARROW, WIDE = WIDTH % "1", WIDTH % "*text == '\\t' ? 8 : 1"
PROGRAM = """#include <stdio.h>
#include "width.h"
int main(void) {
    printf("plain: %lld\\n", (long long)width("abc"));
    printf("tab: %lld\\n", (long long)width("a\\t"));
    printf("empty: %lld\\n", (long long)width(""));
    return 0;
}
"""
ONE_CALL = "".join(
    line for line in PROGRAM.splitlines(True) if line[12:17] not in ("plain", "empty")
)
LIBRARY = """libwidth.a: width.o
\tar rcs $@ $^
check: tests/run
\ttests/run
tests/run: {source} libwidth.a
\t{compiler} -I. -o $@ $^ {libraries}
"""


def library(folder, name, tests, libraries="", sides=(NARROW, WIDE), **more):
    compiler = "$(CC)" if name.endswith(".c") else "$(CXX)"
    makefile = LIBRARY.format(source=f"tests/{name}", compiler=compiler, libraries=libraries)
    files = {"Makefile": makefile, "width.h": HEADER, f"tests/{name}": tests, **more}
    return make_repo(folder / "repo", files | {"width.c": sides[0]}, {"width.c": sides[1]})


PLAIN = """#include <assert.h>
#include "width.h"

static void test_empty_text(void) {
  assert(width("") == 0);
}

static void test_plain_letters(void) {
  assert(width("ab") == 2);
}

int main(void) {
  test_empty_text();
  test_plain_letters();
  return 0;
}
"""


def test_plain_asserts_get_a_function_that_is_called_like_the_others(tmp_path):
    assert added_by_patch(library(tmp_path, "test.c", PLAIN), PROGRAM) == [
        "static void test_width_gives_9(void) {",
        '  assert(width("a\\t") == 9);',
        "}",
        "  test_width_gives_9();",
    ]


@pytest.mark.slow
def test_an_assertion_is_proved_though_the_projects_own_build_leaves_it_out(tmp_path):
    asserting = "#include <assert.h>\n" + WIDTH % "(assert(*text != '\\t'), 1)"
    tests = f"#undef NDEBUG\n{PLAIN}"
    makefile = LIBRARY.format(source="tests/test.c", compiler="$(CC)", libraries="")
    release = {"Makefile": f"CPPFLAGS = -DNDEBUG\n{makefile}"}
    repo = library(tmp_path, "test.c", tests, sides=(NARROW, asserting), **release)
    assert any('width("a\\t")' in line for line in added_by_patch(repo, ONE_CALL))


HARNESS = """#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "width.h"
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = (char *)calloc(size + 1, 1);
    memcpy(text, data, size);
    printf("%lld\\n", (long long)width(text));
    free(text);
    return 0;
}
"""
VARIED = """static void test_plain_letters(void) {
  const char *unread = "";
  int found = width("a\\t"); /* Two letters. */
  assert(found == 2);
  assert(width(unread) == 0);
}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "command", "body"),
    [
        (HARNESS, "test.c input", ['  char text[] = "a\\t";', "  assert(width(text) == 9);"]),
        (VARIED, "tests/test.c", ['  int found = width("a\\t");', "  assert(found == 9);"]),
    ],
    ids=["harness", "varied"],
)
def test_only_what_catches_something_is_left(tmp_path, source, command, body):
    added = added_by_patch(library(tmp_path, "test.c", PLAIN), source, command, input="a\t")
    assert added[:-2] == ["static void test_width_gives_9(void) {", *body]


def test_nothing_is_offered_if_the_commits_own_test_catches_all(tmp_path):
    repo = library(tmp_path, "test.c", PLAIN, sides=(WIDTH % "0", NARROW))
    commit(repo, {"width.c": WIDE, "tests/test.c": PLAIN.replace('"ab") == 2', '"\\t") == 8')})
    run, _ = suites.run(repo)
    ending = linehound("export", run.folder.location, "--native")
    assert (ending.status, ending["patch"]) == (0, None) and "catch all" in ending.stderr


@pytest.mark.slow
def test_a_table_gets_a_row(tmp_path):
    tests = """#include <assert.h>
#include "width.h"
static const struct { const char *text; int width; } rows[] = {
    {"", 0},
    {"a", 1},
    {"abc", 3},
};
int main(void) {
    for (unsigned i = 0; i < sizeof rows / sizeof *rows; i++)
        assert(width(rows[i].text) == rows[i].width);
}
"""
    assert added_by_patch(library(tmp_path, "test.c", tests), ONE_CALL) == ['    {"a\\t", 9},']


@pytest.mark.slow
def test_googletest_gets_a_case_in_the_projects_format(tmp_path):
    tests = """#include <gtest/gtest.h>
#include "width.h"

TEST(WidthTest, CountsLetters) {
  EXPECT_EQ(2, width("ab"));
}
"""
    style = {".clang-format": "AllowShortFunctionsOnASingleLine: All\n"}
    repo = library(tmp_path, "test.cc", tests, "-lgtest -lgtest_main", **style)
    assert added_by_patch(repo, PROGRAM) == [
        'TEST(WidthTest, WidthGives9) { EXPECT_EQ(9, width("a\\t")); }'
    ]


@pytest.mark.slow
def test_catch2_gets_a_case_with_its_neighbours_tags(tmp_path):
    tests = """#include <catch2/catch.hpp>
#include "width.h"

TEST_CASE("letters are one wide", "[width]") {
    REQUIRE(width("ab") == 2);
}
"""
    assert added_by_patch(library(tmp_path, "test.cpp", tests, "-lCatch2WithMain"), PROGRAM) == [
        'TEST_CASE("width gives 9", "[width]") {',
        '    REQUIRE(width("a\\t") == 9);',
        "}",
    ]


OWN_RUNNER = """#include <stdio.h>
#include "width.h"
static int failures;
#define CHECK(holds) if (!(holds)) failures++, printf("FAILED: %s\\n", __func__)

static void test_long_broken(void) {
\tCHECK(1 == 2);
}

static void test_plain_letters(void) {
\tCHECK(width("ab") == 2);
}

static const struct { const char *name; void (*run)(void); } all[] = {
\t{"long_broken", test_long_broken},
\t{"plain_letters", test_plain_letters},
};

int main(void) {
\tfor (unsigned i = 0; i < sizeof all / sizeof *all; i++) all[i].run();
\treturn failures;
}
"""


@pytest.mark.slow
def test_a_test_that_fails_already_does_not_stop_the_proof(tmp_path):
    added = added_by_patch(library(tmp_path, "test.c", OWN_RUNNER), PROGRAM)
    assert added[1::2] == [
        '\tCHECK(width("a\\t") == 9);',
        '\t{"width_gives_9", test_width_gives_9},',
    ]


@pytest.mark.slow
def test_a_sanitizer_is_spared_the_other_cases_and_no_result_of_the_parent_is_expected(tmp_path):
    head = '#include <assert.h>\n#include "width.h"\n#define TEST(name) void name(void)\n'
    endless = "TEST(test_endless) {\n  while (__has_feature(address_sanitizer));\n}\n"
    cases = re.sub(r"static void (\w+)\(void\)", r"TEST(\1)", PLAIN)
    tests = head + cases.replace("main(void) {", "main(void) {\n  test_endless();")
    overrun = WIDTH % "*text == '\\t' ? text[2] : 1"
    makefile = LIBRARY.format(source="tests/test.c tests/endless.c", compiler="$(CC)", libraries="")
    more = {"Makefile": makefile, "tests/endless.c": head + endless}
    repo = library(tmp_path, "test.c", tests, sides=(NARROW, overrun), **more)
    assert added_by_patch(repo, ONE_CALL)[1] == '  width("a\\t");'


@pytest.mark.slow
def test_neither_result_is_expected_until_a_doubt_is_settled(tmp_path):
    repo, out = library(tmp_path, "test.c", PLAIN), tmp_path / "out"
    git(repo, "commit", "--amend", "-m", "Refactor width")
    (test := tmp_path / "test.c").write_text(ONE_CALL)
    run = linehound("check", "HEAD", "--repo", repo, "--test", test, "--out", out)
    name = run["findings"][0]["name"]
    assert f"--accept {name}" in linehound("export", out, "--native")["error"]
    patch = linehound("export", out, "--native", "--accept", name)["patch"]
    assert '  assert(width("a\\t") == 9);' in added_lines(patch)


@pytest.mark.slow
def test_a_weak_test_gets_a_neighbour_that_catches_its_mutant(tmp_path):
    weak = PLAIN.replace('width("ab") == 2', 'width("a\\t") > 0')
    repo = library(tmp_path, "test.c", weak, sides=(WIDTH % "1 + 7 * (*text == '\\t')", WIDE))
    (test := tmp_path / "test.c").write_text(PROGRAM)
    options = ("--test", test, "--budget", "40s", "--workers", "1", "--without", "fuzzer,sequences")
    run = linehound("commit", "HEAD", "--repo", repo, "--out", tmp_path / "out", *options)
    assert run["mutants"]["missed_by_project_tests_alone"]
    assert "--native" in (tmp_path / "out/summary.md").read_text()
    ending = linehound("export", tmp_path / "out", "--native")
    assert "fails on the mutant at width.c:5" in ending.stderr
    assert '  assert(width("a\\t") == 9);' in added_lines(ending["patch"])


def test_a_weak_assertion_is_made_exact_though_the_search_has_no_test_of_its_own(tmp_path):
    weak = PLAIN.replace('width("ab") == 2', 'width("a\\t") > 0')
    repo = library(tmp_path, "test.c", weak, sides=(WIDTH % "1 + 7 * (*text == '\\t')", WIDE))
    run, _ = suites.run(repo, without=("harnesses", "sequences"))
    ending = linehound("export", run.folder.location, "--native")
    assert "fails on the mutant at width.c:5" in ending.stderr
    assert added_lines(ending["patch"])[1] == '  assert(width("a\\t") == 9);'


STEPS = """#include <assert.h>
#include "width.h"
void set_scale(int);

static void test_scaled(void) {
  int *unset = 0;
  set_scale(2);
  if (width("") == 1) *unset = 1;
  assert(width("ab") == 4);
}

int main(void) {
  test_scaled();
  return 0;
}
"""
SCALED = "static int scale = 1;\nvoid set_scale(int n) {\n    scale = %s;\n}\n" + WIDTH % "scale"


@pytest.mark.slow
def test_a_case_with_another_value_shows_what_the_commit_changes(tmp_path):
    repo = library(tmp_path, "test.c", STEPS, sides=(SCALED % "n", SCALED % "n < 1 ? 1 : n"))
    run, _ = suites.run(repo, without=("harnesses", "sequences", "mutants"))
    ending = linehound("export", run.folder.location, "--native")
    assert "fails on the parent" in ending.stderr
    added = added_lines(ending["patch"])
    assert added[0] == "static void test_scaled_with_0(void) {"
    assert "  set_scale(0);" in added and '  assert(width("ab") == 2);' in added


@pytest.mark.slow
def test_a_model_writes_the_test_that_the_search_has_not_found(tmp_path):
    repo = library(tmp_path, "test.c", PLAIN)
    run, _ = suites.run(repo, without=("harnesses", "sequences", "mutants"))
    old = '  assert(width("") == 0);'
    with ModelServer([edit("tests/test.c", old, f'{old}\n  assert(width("\\t") == 8);')]) as server:
        ending = linehound("export", run.folder.location, "--native", *served_by(server))
    assert "test_plain_letters" in server.prompts[0] and "Its steps" not in server.prompts[0]
    assert ending["added_lines"] == 1 and "fails on the parent" in ending.stderr


@pytest.mark.slow
def test_no_patch_is_offered_for_mutants_that_the_projects_tests_turn_out_to_catch(tmp_path):
    exact = PLAIN.replace('width("ab") == 2', 'width("a\\t") == 9')
    repo = library(tmp_path, "test.c", exact, sides=(WIDTH % "1 + 7 * (*text == '\\t')", WIDE))
    git(repo, "commit", "--amend", "-m", "Refactor width")
    (test := tmp_path / "test.c").write_text(PROGRAM)
    linehound("check", "HEAD", "--repo", repo, "--test", test, "--out", tmp_path / "out")
    ending = linehound("export", tmp_path / "out", "--native")
    assert (ending.status, ending["patch"]) == (0, None) and "already catch" in ending.stderr


@pytest.mark.slow
def test_a_commit_whose_own_test_the_run_has_not_tried_gets_no_second_one(tmp_path):
    repo = library(tmp_path, "test.c", PLAIN, sides=(WIDTH % "0", NARROW))
    commit(repo, {"width.c": WIDE, "tests/test.c": PLAIN.replace('"ab") == 2', '"\\t") == 8')})
    (test := tmp_path / "test.c").write_text(ONE_CALL)
    linehound("check", "HEAD", "--repo", repo, "--test", test, "--out", tmp_path / "out")
    ending = linehound("export", tmp_path / "out", "--native")
    assert (ending.status, ending["patch"]) == (0, None)
    assert "already catch the parent" in ending.stderr


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    files = {"Makefile": f"{MAKEFILE}check: prog\n\tsh tests/all.sh\n", "tests/all.sh": SUITE}
    files |= {
        f"tests/{n}.{kind}": n + "\n" * (kind == "out") for n in "ab" for kind in ("in", "out")
    }
    old, new = (program(f'puts(*text == 120 ? "{word}" : text);') for word in ("old", "new"))
    folder = tmp_path_factory.mktemp("native") / "repo"
    return check(make_repo(folder, files | {"main.c": old}, {"main.c": new}), minimise_for=0)


def passes_on_each_side(stored, patch, folder):
    git(folder, "clone", stored.state.settings.repo, clone := folder / "clone")
    git(clone, "apply", patch)
    first = subprocess.run(["make", "check"], cwd=clone).returncode
    git(clone, "restore", "--source=HEAD^", "main.c")
    return first == 0, subprocess.run(["make", "-B", "check"], cwd=clone).returncode == 0


def edit(path, old, new):
    return block(f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n", f"file {path}")


def test_an_input_joins_those_with_expected_outputs_and_the_reports_show_it(stored, tmp_path):
    ending = linehound("export", stored.folder.location, "--native")
    assert ending["files"] == ["tests/prog-gives-new.in", "tests/prog-gives-new.out"]
    assert ending["proved_by"] == "make check"
    assert passes_on_each_side(stored, ending["patch"], tmp_path) == (True, False)
    assert git(stored.state.settings.repo, "status", "--porcelain") == ""
    assert b"+++ b/tests/prog-gives-new.in" in stored.folder.read("report.html")
    assert ending["patch"].encode() in stored.folder.read("summary.md")
    (attachment,) = json.loads(stored.folder.read("review.json"))["attachments"]
    assert attachment["text"] == Path(ending["patch"]).read_text()


@pytest.mark.slow
def test_a_model_is_shown_our_patch_and_told_why_its_own_is_no_proof(stored, tmp_path):
    replies = [
        block("Makefile\n", "read") + edit("main.c", "    return 0;", "    return 1;"),
        block("x\n", "file ../outside"),
        edit("tests/all.sh", "# Single cases", "printf x | ./prog"),
        edit("tests/all.sh", "# Single cases", "printf x | ./prog | sed 's/^/got /' >&2; false"),
        edit("tests/all.sh", "# Single cases", "# Single cases\nprintf x | ./prog | grep new"),
    ]
    with ModelServer(replies) as server:
        options = ("--native", "--to", tmp_path, *served_by(server))
        ending = linehound("export", stored.folder.location, *options)
    told = ("+++ b/tests/prog", "code under test", "leaves the", "pass on the parent", "got new")
    assert all(words in prompt for words, prompt in zip(told, server.prompts, strict=True))
    assert ending["added_lines"] == 1
    assert passes_on_each_side(stored, ending["patch"], tmp_path) == (True, False)


@pytest.mark.slow
def test_a_long_file_of_inputs_gets_one_more_whatever_else_its_output_holds(tmp_path):
    suite = (
        "for n in a b; do (echo A; ./prog tests/$n.in; echo Z) | cmp - tests/$n.out || exit; done"
    )
    files = {"Makefile": f"{MAKEFILE}check: prog\n\tsh tests/all.sh\n", "tests/all.sh": suite}
    lines = "".join(f"{number}\n" for number in range(120))
    for name in "ab":
        files |= {f"tests/{name}.in": lines, f"tests/{name}.out": f"A\n{lines}Z\n"}
    echo = """#include <stdio.h>
int main(int count, char **words) {
    FILE *file = fopen(words[1], "r");
    for (int c; (c = getc(file)) != EOF;)
        putchar(c == 'x' ? '%s' : c);
}
"""
    repo = make_repo(tmp_path / "repo", files | {"main.c": echo % "o"}, {"main.c": echo % "n"})
    ending = linehound("export", check(repo, minimise_for=0).folder.location, "--native")
    assert added_lines(ending["patch"]) == ["x", "n"]


TALK = r"""use Test::More tests => 1;
use IO::Socket::INET;
my $server = fork or exec "./prog 7171";
my $sock;
$sock = IO::Socket::INET->new("127.0.0.1:7171") until $sock;
print $sock "keep it\n";
is(scalar <$sock>, "kept\n", "it is kept");
kill TERM => $server;
"""


@pytest.mark.slow
def test_a_script_that_talks_to_a_server_gets_more_to_say(tmp_path):
    files = {"Makefile": f"{MAKEFILE}check: prog\n\tperl t/talk.t\n", "t/talk.t": TALK}
    old = server_source()
    repo = make_repo(
        tmp_path / "repo", files | {"main.c": old}, {"main.c": old.replace("what?", "no")}
    )
    steps = "prog 7171 &\n@send 7171 < odd"
    assert added_by_patch(repo, "", steps, odd="$x\n") == [
        "use Test::More tests => 2;",
        r'print $sock "\x24x\n";',
        r'is(scalar <$sock>, "no\n", "prog gives no");',
    ]


@pytest.mark.slow
def test_a_suite_that_never_runs_the_new_test_proves_nothing(stored):
    ending = linehound("export", stored.folder.location, "--native", "--project-tests", "false")
    assert ending.status == 2 and "proved there" in ending["error"]


@pytest.mark.slow
def test_a_failing_input_joins_the_corpus(tmp_path):
    files = {"Makefile": MAKEFILE, "main.c": OVERFLOW, "fuzz/corpus/a": "", "fuzz/corpus/b": ""}
    repo = make_repo(tmp_path / "repo", files, {"main.c": SAFE})
    run = check(repo, b"\xff\r\n", minimise_for=0).folder.location
    ending = linehound("export", run, "--native")
    assert ending["proved_by"] is None and "No test command" in ending.stderr
    git(repo, "apply", "--whitespace=nowarn", ending["patch"])
    assert (repo / "fuzz/corpus/prog-without-heap-buffer-overflow").read_bytes() == b"\xff\r\n"
