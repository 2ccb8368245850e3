"""Bugs that need a variable, a file of settings, or other values in one of the project's tests."""

import subprocess

import pytest
from projects import INCLUDES, MAKEFILE, build_of, git, make_repo
from searching import folder_of, linehound, logged

from linehound import events
from linehound.runtime.discover.shell_tests import commands_in
from linehound.runtime.library import cases
from linehound.runtime.vary.commands import Crossings
from linehound.targets import Subject, Usage
from linehound.tests import Command, Test

# These would only make a search last longer.
OTHERS = "fuzzer,mutants,sequences,allocations,leaks,undefined,project-tests,variations"
OPTIONS = ("--budget", "90s", "--timeout", 30, "--workers", 2)


def search(folder, files, edit, *options):
    name, old, new = edit
    assert old in files[name]
    repo = make_repo(folder / "repo", files, {name: files[name].replace(old, new)})
    places = ("--repo", repo, "--out", folder / "run")
    return linehound("commit", *places, "--without", OTHERS, *OPTIONS, *options)


def commands_made(ending):
    added = logged(ending["out"], events.InputAdded)
    return [each.command for each in added if each.origin == "variation"]


GREETER = """
static void greet(const char *names) {
    char *first = strndup(names, strcspn(names, ":"));
    char *copy = malloc(strlen(first));
    memcpy(copy, first, strlen(first));
    if (*first) printf("%c\\n", copy[strlen(first) - 1]);
    free(first), free(copy);
}
int main(void) {
    if (getenv("GREETED")) greet(getenv("GREETED"));
    return 0;
}
"""


def test_a_crash_behind_an_empty_variable_is_proved_and_exported(tmp_path):
    files = {"Makefile": MAKEFILE, "main.c": INCLUDES + GREETER}
    ending = search(tmp_path, files, ("main.c", "if (*first) ", ""))
    assert ending["verdict"] == "broken" and "GREETED='' prog input" in commands_made(ending)
    assert len(linehound("export", ending["out"])["cases"]) == 1
    runner = ["sh", tmp_path / "repo/tests/regression/run.sh"]
    assert subprocess.run(runner, capture_output=True).returncode == 1
    git(tmp_path / "repo", "restore", "--source=HEAD^", "main.c")
    assert subprocess.run(runner, capture_output=True).returncode == 0


FINDER = """
int main(void) {
    char path[400], line[80] = "", *list = getenv("THEME_PATH");
    for (char *folder = list ? strtok(list, ":") : 0; folder; folder = strtok(0, ":")) {
        snprintf(path, sizeof path, "%s/theme.conf", folder);
        FILE *file = fopen(path, "r");
        if (file && !*line) fgets(line, sizeof line, file);
        if (file) fclose(file);
    }
    return puts(line) < 0;
}
"""


@pytest.mark.slow
def test_two_folders_with_one_name_show_which_now_wins(tmp_path):
    files = {"Makefile": MAKEFILE, "main.c": INCLUDES + FINDER}
    ending = search(tmp_path, files, ("main.c", " && !*line", ""), "--minimise-for", 0)
    assert ending["outcome"] == "differs"
    assert any(command.startswith("THEME_PATH=first:second ") for command in commands_made(ending))


SUITE = r"""#!/usr/bin/env a-runner-that-is-not-installed
SEPARATOR=":"
both_body()
{
    export THEME_PATH="${here}/light${SEPARATOR}${here}/dark" LD_PRELOAD=other.so
    check -o inline:"x\n" \
        prog --newer 'a' '>' '$1' 2>/dev/null
}
piped_body() {
    echo word | MODE=2 "$PROG" -q > out
    said=$($top/prog -f $(dirname $0)/dark/theme.conf)
    "$srcdir/../prog" -x < light/theme.conf
    prog --count "$unknown"
    cp prog elsewhere
}
written_body() {
    printf 'a\tb\0' >$tmp/made; echo c >>$tmp/made
    prog -m "$tmp/made" 2>made
    cat >rules <<'END'
it's $(100%)
END
    prog --rules=rules <<-END
	text
	END
}
"""


def test_commands_are_read_from_a_shell_suite(tmp_path):
    files = {"Makefile": MAKEFILE, "main.c": INCLUDES + FINDER, "tests/themes.sh": SUITE}
    files |= {"tests/light/theme.conf": "white\n", "tests/dark/theme.conf": "black\n"}
    found = commands_in(build_of(make_repo(tmp_path, files)), ["prog"])
    assert {str(test.command): test.files for _, test in found} == {
        "THEME_PATH=tests/light:tests/dark prog --newer a '>' '$1'": {},
        "MODE=2 prog -q < stdin": {"stdin": b"word\n"},
        "prog -m made": {"made": b"a\tb\0c\n"},
        "prog --rules=rules < stdin": {"rules": b"it's $(100%)\n", "stdin": b"text\n"},
        "prog -f tests/dark/theme.conf": {"tests/dark/theme.conf": b"black\n"},
        "prog -x < tests/light/theme.conf": {"tests/light/theme.conf": b"white\n"},
    }


def crossings_of(command):
    others = ["AT=lib prog --list a b", "prog -f x.conf c", "prog --list c", "other -z d"]
    usages = (Usage("prog", ("-f VALUE", "--list", "--all")),)
    words = ("list", "PROG_HOME", "built-in", "its_part", "a sentence", "7")
    subject = Subject(kind="commit", project="", name="", dictionary=words, usages=usages)
    return Crossings(Test(Command.parse(command)), map(Command.parse, others), subject)


def test_the_options_of_one_test_meet_the_operands_of_another():
    crossings = crossings_of("prog -f y.conf e")
    assert list(map(str, crossings.with_other_operands())) == [
        "AT=lib prog -f y.conf a b",
        "prog -f y.conf c",
    ]
    assert "prog --all -f y.conf e" in map(str, crossings.with_one_other_word())


def test_a_name_that_the_program_knows_is_tried_with_the_options_of_all_tests():
    crossings = crossings_of("prog --show=x e")
    as_values = ["prog --show=built-in e", "prog --show=its_part e"]
    assert list(map(str, crossings.with_names(lambda command: "built-in" in str(command)))) == [
        "prog --show=its_part built-in",
        "prog -f its_part built-in",
        "prog --show=x built-in",
        "prog --list built-in",
        "prog -f x.conf built-in",
        *as_values,
    ]
    # A program that takes any operand knows none of them.
    assert list(map(str, crossings.with_names(lambda command: True))) == as_values


TRIM = """#include "trim.h"
#include <string.h>
int last_of(const char *text) { return *text ? text[strlen(text) - 1] : 0; }
"""
C_CASES = """#include "../trim.h"
#include <assert.h>
#include <stdlib.h>
#include <string.h>
static char *kept;
static void keep(const char *text) { kept = strdup(text); }
static void test_other(void) { assert(!kept); }
static void test_last(void) {
    keep("ab");
    assert(last_of(kept) == 'b');
}
int main(void) {
    test_other();
    test_last();
    free(kept);
}
"""
GOOGLE_CASES = """extern "C" {
#include "trim.h"
}
#include <gtest/gtest.h>
namespace {
struct Trim : testing::Test {
    char *kept;
    void keep(const char *text) { kept = strdup(text); }
    ~Trim() { free(kept); }
};
TEST_F(Trim, Other) { keep("x"); }
TEST_F(Trim, Last) {
    keep("ab");
    EXPECT_EQ(last_of(kept), 'b');
}
}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "head", "libraries"),
    [
        ("tests/trim.c", C_CASES, "static void test_last(void)", ""),
        ("tests/trim.cc", GOOGLE_CASES, "TEST_F(Trim, Empty)", "-lgtest_main -lgtest"),
    ],
    ids=["plain", "GoogleTest"],
)
def test_a_case_is_compiled_among_its_fixtures(tmp_path, name, text, head, libraries):
    makefile = f"CPPFLAGS=-I.\ntests/run: tests/trim.o trim.o\n\t$(CXX) -o $@ $^ {libraries}\n"
    files = {"Makefile": makefile, "trim.h": "int last_of(const char *text);\n", "trim.c": TRIM}
    careless = TRIM.replace("*text ? text[strlen(text) - 1] : 0", "text[strlen(text) - 1]")
    repo = make_repo(tmp_path / "repo", files | {name: text}, {"trim.c": careless})
    case = folder_of(
        tmp_path / "case", name, {name: head + ' { keep(""); assert(last_of(kept)); }'}
    )
    places = ("--repo", repo, "--test", case, "--out", tmp_path / "run")
    ending = linehound("check", "HEAD", *places, "--minimise-for", 0)
    assert ending["verdict"] == "broken"
    assert f"it needs the fixtures of {name}" in linehound("export", ending["out"]).stderr


@pytest.mark.parametrize(
    ("body", "passes"),
    [('EXPECT_EQ(3, count("a"));', False), ('assert(f("a") == 3);', False), ('f("a", 1);', True)],
)
def test_a_number_that_is_passed_on_puts_a_case_in_doubt(body, passes):
    assert cases.passes_numbers("t.cc", b"TEST(A, B) { %b }" % body.encode()) == passes
