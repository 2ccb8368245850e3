"""Cutting a project's test scripts, and bugs that need one part of them inside another."""

import random
from pathlib import Path

import pytest
from projects import INCLUDES, MAKEFILE, build_of, make_repo
from searching import linehound, logged

from linehound import events
from linehound.runtime.discover.commands import Chooser
from linehound.runtime.discover.programs import Program
from linehound.runtime.discover.seeds import PLAIN, Seed
from linehound.runtime.vary import scripts
from linehound.runtime.vary.script_edits import ScriptEdits
from linehound.settings import Settings
from linehound.targets import Version

# A script that is shorter than this is tried only as a whole.
LONG = b"\n" + b"-- a comment\n" * 100


def last_excerpt(script):
    return list(scripts.excerpts(LONG + script))[-1][0]


@pytest.mark.parametrize(
    ("needed", "unneeded", "last"),
    [
        (b"local function twice (x)\n\n  return 2 * x\nend\n", b"x = 1\n", b"assert(twice(2))\n"),
        (b"t = {}\nt.a = 1\nattach(t, 2)\n", b"assert(t.a)\n", b"print(t)\n"),
        (b'import { equal } from "./a.js";\nvar r;\n', b"r = 0;\n", b"r = 1;\nequal(r, 1);\n"),
        (b"s = [[\none\n\ntwo\n]]\n", b"/* s = 1\ns = 2 */\n", b"print(s)\n"),
        (
            b"CREATE TABLE t (a);\nINSERT INTO t VALUES (1);\n",
            b"SELECT 1;\n",
            b"SELECT a FROM t;\n",
        ),
        (b"", b"/a(/\n    a\n", b"/b/\n    b\n\\= Expect no match\n    c\n"),
    ],
)
def test_an_excerpt_has_what_it_needs_and_no_more(needed, unneeded, last):
    script = needed + b"\n" + unneeded + b"\n" + last
    assert last_excerpt(script) == (needed + b"\n" + last).lstrip()


def test_a_long_block_is_cut_too():
    checks = [b"check(base + %d, '%b');\n" % (n, b"x" * 600) for n in range(3)]
    script = b"function test()\n{\n    var base = 1;\n    " + b"    ".join(checks) + b"}\ntest();\n"
    assert b"var base = 1;\n" + checks[1] in [texts[0] for texts in scripts.excerpts(script)]


def test_an_assertion_prints_what_it_compares():
    script = b"x = f(); assert(x == 1 and y ~= 2)\nassert(not g())\nassertThrows(E, h)\n"
    printer = scripts.printer_of([script, b"console.log(1)"])
    assert scripts.printing(script, printer) == (
        b"x = f(); console.log(x, 1, y, 2)\nconsole.log(g())\nassertThrows(E, h)\n"
    )


def test_a_guest_keeps_its_variables_and_imports_apart_from_the_hosts():
    host, guest = b"var a = [1].map(x => { return x });\n", b'import b from "b";\nvar a = b.gc();\n'
    edits = ScriptEdits(random.Random(0), b"print", ())
    made = {edit(host, guest) for edit in edits.shares for _ in range(20)}
    assert b'import b from "b";\nvar a = [1].map(x => {\nvar a_ = b.gc();\n return x });\n' in made


INTERPRETER = r"""
static char lines[400][100];
static int count, size = 1, *stack;
static int after_block(int at) {
    for (int open = 0; at < count; at++)
        if (!(open += !!strchr(lines[at], '{') - !!strchr(lines[at], '}'))) break;
    return at + 1;
}
static void run(int from, int to, int depth);
static void each(int from, int to, int depth) {
    int *top = stack;
    run(from, to, depth);
    printf("%d\n", *stack);
}
static void run(int from, int to, int depth) {
    for (int at = from, n; at < to && at < count; at = after_block(at))
        if (!strncmp(lines[at], "each(function () {", 18) && depth < 9)
            each(at + 1, after_block(at) - 1, depth + 1);
        else if (sscanf(lines[at], "reserve(%d)", &n) == 1 && n > 0 && n < 999)
            stack = realloc(stack, (size = n) * sizeof *stack);
        else if (sscanf(lines[at], "print(%d)", &n) == 1)
            printf("%d\n", n);
        else if (!strcmp(lines[at], "wait()"))
            pause();
        else
            exit(1);
}
int main(int argc, char **argv) {
    FILE *in = argc > 1 ? fopen(argv[1], "r") : 0;
    while (in && count < 400 && fscanf(in, " %99[^\n]", lines[count]) == 1) count++;
    stack = calloc(1, sizeof *stack);
    run(0, count, 0);
}
"""
OTHERS = "fuzzer,mutants,sequences,allocations,leaks,undefined,project-tests,variations,environment"


def test_a_pointer_that_goes_stale_in_a_callback_is_found_by_nesting_two_tests(tmp_path):
    files = {"Makefile": MAKEFILE, "main.c": INCLUDES + INTERPRETER}
    files["tests/callback.toy"] = "each(function () {\n  print(1)\n})\n"
    files["tests/stack.toy"] = "reserve(100)\nprint(2)\n"
    stale = files["main.c"].replace('"%d\\n", *stack', '"%d\\n", *top')
    repo = make_repo(tmp_path / "repo", files, {"main.c": stale})
    options = ("--budget", "90s", "--timeout", 30, "--workers", 1, "--minimise-for", 0)
    places = ("--repo", repo, "--out", tmp_path / "run")
    ending = linehound("commit", *places, "--without", OTHERS, *options)
    assert ending["verdict"] == "broken"
    assert "excerpts" in {each.label for each in logged(ending["out"], events.InputAdded)}
    (found,) = Path(ending["input"]).glob("input*")
    assert "reserve(" in found.read_text().partition("each(")[2]


@pytest.mark.slow
def test_an_interpreter_is_chosen_though_its_first_sample_is_slow(tmp_path):
    build = build_of(make_repo(tmp_path, {"Makefile": MAKEFILE, "main.c": INCLUDES + INTERPRETER}))
    slow = Seed("repository", "tests/slow.toy", b"wait()\n" * 399)
    samples = [slow, Seed("repository", "tests/quick.toy", b"reserve(9)\n"), PLAIN]
    chooser = Chooser(build, Version("", build.key), Settings(), samples)
    drivers = chooser.choose([Program("prog", [], False)], 0).drivers
    assert str(drivers[0].form.command) == "prog @@"
