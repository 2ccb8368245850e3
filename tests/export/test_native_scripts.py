"""`export --native` for suites of scripts: those of a shell, or of the tested interpreter."""

import pytest
from patches import added_by_patch
from projects import MAKEFILE, make_repo

SHOUT = r"""#include <stdio.h>
#include <string.h>
int main(int count, char **words) {
    FILE *file = words[2] ? fopen(words[2], "r") : stdin;
    for (int c; (c = getc(file)) != EOF;)
        putchar(strcmp(words[1], "-u") || c < 'a' || c > '%s' ? c : c - 32);
}
"""
LOGGING = """#!/bin/sh
prog=./prog
: >said

echo "--- Test 9 ----" >>said
printf 'ab\\n' >text
$prog -u text >>said

echo "--- Test 10 ---" >>said
$prog -n tests/expected.txt >/dev/null

cmp said tests/expected.txt
"""
CHECKING = """#!/bin/sh
set -u

upper_body() {
	test "$(echo ab | ./prog -u)" = "AB"
}

plain_body() {
	test "$(echo ab | ./prog -n)" = "ab"
}

empty_body() {
	true
}

for name in \\
	upper \\
	plain \\
	empty
do ${name}_body || exit; done
"""


def shouting(folder, script, **more):
    files = {"Makefile": f"{MAKEFILE}check: prog\n\tsh tests/all.sh\n", "tests/all.sh": script}
    return make_repo(
        folder / "repo", files | more | {"main.c": SHOUT % "y"}, {"main.c": SHOUT % "z"}
    )


def test_a_script_that_keeps_a_log_gets_the_next_number_and_the_log_its_output(tmp_path):
    expected = {"tests/expected.txt": "--- Test 9 ----\nAB\n--- Test 10 ---\n"}
    repo = shouting(tmp_path, LOGGING, **expected)
    assert added_by_patch(repo, "", "prog -u own", own="z's 5%\n") == [
        'echo "--- Test 11 ---" >>said',
        r"printf 'z\047s 5%%\n' >text",
        "$prog -u text >>said",
        "--- Test 11 ---",
        "Z'S 5%",
    ]


@pytest.mark.slow
def test_a_function_of_a_script_is_copied_with_our_output_and_listed(tmp_path):
    repo = shouting(tmp_path, CHECKING)
    assert added_by_patch(repo, "", "prog -u < own", own="z$\n") == [
        "prog_gives_z_body() {",
        "\t" + r'''test "$(printf 'z$\n' | ./prog -u)" = "Z\$"''',
        "}",
        "\tprog_gives_z \\",
    ]


# A language of single lines. `size` counts letters, and `expectError` must be given a fault.
INTERPRETER = r"""#include <stdio.h>
#include <string.h>
static int size(const char *word) { return %s; }
int main(int count, char **words) {
    FILE *file = fopen(words[1], "r");
    char line[200], word[200];
    int wanted, has_checks = 0;
    while (fgets(line, sizeof line, file)) {
        int is_read = sscanf(line, "%%*[^\"]\"%%[^\"]\"), %%d", word, &wanted);
        if (!strncmp(line, "import", 6)) has_checks = 1;
        else if (is_read < 1 || *line == '#') continue;
        else if (!strncmp(line, "expectError", 11)) { if (size(word) >= 0) return 1; }
        else if (size(word) < 0) return fputs("SizeError: no such word\n", stderr), 1;
        else if (!strncmp(line, "print", 5)) printf("%%d\n", size(word));
        else if (*line == 'a' && (!has_checks || size(word) != wanted)) return 1;
    }
}
"""
ASSERTING = """import assertSame from checks
assertSame(size("%s"), 2);
expectError(SizeError, () => size("?"));
"""
RUNS_EACH = "for t in tests/*.toy; do ./prog $$t || exit; done"


def interpreter(folder, new_size, script=ASSERTING, runner=RUNS_EACH):
    old, new = (INTERPRETER % f"*word == '?' ? -1 : {n}" for n in ("strlen(word)", new_size))
    files = {"Makefile": f"{MAKEFILE}check: prog\n\t{runner}\n", "main.c": old}
    files |= {f"tests/{name}.toy": script % name for name in ("ab", "cd")}
    return make_repo(folder / "repo", files, {"main.c": new})


def test_a_value_that_a_script_prints_is_asserted_as_the_projects_scripts_do(tmp_path):
    repo = interpreter(tmp_path, 'strcspn(word, " ")')
    assert added_by_patch(repo, "", "prog own", own='print(size("a"));\nprint(size("a b"));\n') == [
        "import assertSame from checks",
        'assertSame(size("a b"), 1);',
    ]


@pytest.mark.slow
def test_a_new_error_is_expected_as_the_projects_scripts_expect_one(tmp_path):
    repo = interpreter(tmp_path, "*word == '!' ? -1 : (int)strlen(word)")
    assert added_by_patch(repo, "", "prog own", own='size("!");\n') == [
        'expectError(SizeError, () => size("!"));'
    ]


@pytest.mark.slow
def test_a_runner_that_reads_comments_finds_the_output_in_them(tmp_path):
    runner = RUNS_EACH.replace("./prog $$t", """[ "`./prog $$t`" = "`sed 's/.*gives: //' $$t`" ]""")
    repo = interpreter(tmp_path, 'strcspn(word, " ")', 'print(size("%s")) # gives: 2\n', runner)
    assert added_by_patch(repo, "", "prog own", own='print(size("a b"))') == [
        'print(size("a b")) # gives: 1'
    ]
