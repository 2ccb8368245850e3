"""Which failures count against a commit: as a regression, as a doubt, or not at all."""

import pytest
from judging import bench_for
from projects import change, make_repo, program_of_kinds

from linehound.tests import Command, Test

SHARED = """\
#include <pthread.h>
static void report(const char *what, int line) { fprintf(stderr, "%d", line); exit(9); }
#ifdef NDEBUG
#define IN_DEBUG(code)
#else
#define IN_DEBUG(code) code
#endif
#define SURELY(c) IN_DEBUG(if (!(c)) report(#c, __LINE__))
#define INSIST(c) do { if (!(c)) report(#c, __LINE__); } while (0)
#define REFUSE(why) report(why, 0)
static int parsed(int n) { if (n) exit(2); return 1; }
static char *nothing;
static void forget(void) { strdup("old"); }
static char *volatile kept;
static int top(int n) { return 2147483647 + n; }
static void own(int n) { char bytes[8]; kept = n ? bytes : "x"; }
static void *hold(void *unused) { char *block = malloc(2); kept = "y"; pause(); return block; }
static void start_holding(void) { pthread_t t; pthread_create(&t, 0, hold, 0); while (!kept) {} }
static void crash_now(void) { abort(); }
"""
BROKEN, FIXED, OLD = ("regression", False), ("fixed", False), ("pre-existing", False)
DOUBTFUL, DIFFERS, NOTHING = ("difference", True), ("difference", False), (None, False)
# By the input: a function's body before and after, its finding, and whether that is in doubt.
KINDS = {
    "after-return": ("own(0); size = *kept;", "own(1); size = *kept;", BROKEN),
    "debug-assertion": ("SURELY(size);", "SURELY(!size);", BROKEN),
    "debug-assertion-mended": ("SURELY(size < 2);", "SURELY(size > 2);", FIXED),
    "debug-assertion-moved": ("SURELY(size < 3);", "size++;\nSURELY(size < 3);", OLD),
    "kept-assertion": ("INSIST(size);", "INSIST(!size);", DOUBTFUL),
    "kept-assertion-gone": ("INSIST(size < 4);", "size--;", DIFFERS),
    "plain-refusal": ("size += 2;", 'if (size) REFUSE("no");', DIFFERS),
    "exit-in-an-argument": ("SURELY(parsed(0));", "SURELY(parsed(1));", DIFFERS),
    "leak": ("char *a = malloc(5);\nfree(a);", "char *a = malloc(5);\na = 0;", BROKEN),
    "held-at-exit": ("exit(0);", "char *held = malloc(3);\nexit(!held);", NOTHING),
    "held-by-a-thread": ("size += 5;", "start_holding();", NOTHING),
    "old-leak": ("forget();", "size *= 2;\nforget();", NOTHING),
    "second-leak": ("forget();", "forget();\nsize = !calloc(7, 1);", DOUBTFUL),
    "leak-out-of-reach": (
        "if (size > 0) return;\nforget();",
        "if (!size) return;\nforget();",
        DOUBTFUL,
    ),
    "leak-never-checked": ("forget();\n_exit(0);", "forget();\nexit(0);", NOTHING),
    "overflow": (
        "int n = 1;\nsize = 2147483646 + n;",
        "int n = 2;\nsize = 2147483646 + n;",
        DOUBTFUL,
    ),
    "old-overflow": ("int n = 40;\nn = 1 << n;", "int n = 41;\nn = 1 << n;", NOTHING),
    "overflow-elsewhere": ("top(0);", "top(1);", NOTHING),
    "fails-anew": (
        'char *b = strdup("b");\nif (!b) b[3] = 0;\nnothing[1] = 1;',
        'char *b = strdup("b");\nif (!nothing) { free(b); size = *b; return; }\nnothing[1] = 1;',
        BROKEN,
    ),
    "aborts": ("size += 3;", "if (size) abort();", BROKEN),
    "unchecked": (
        "char *c = malloc(1);\nif (c) *c = 0;\nfree(c);",
        "char *c = malloc(1);\n*c = 0;\nfree(c);",
        NOTHING,
    ),
    "handled-badly": (
        "char *d = malloc(1), *e = malloc(1);\n*e = 0;\nfree(e), free(d);",
        "char *d = malloc(1), *e = malloc(1);\nif (!e) { free(d); size = *d; return; }\n"
        "*e = 0;\nfree(e), free(d);",
        NOTHING,
    ),
    "fails-elsewhere": (
        "char *f = malloc(1);\nint early = 0;\nif (early) f[0] = 1;\nfree(f);\nassert(f);",
        "char *f = malloc(1);\nint early = 1;\nif (early) f[0] = 1;\nfree(f);\nassert(f);",
        NOTHING,
    ),
}
OPTIONS = (
    'if (!strcmp(argv[1], "--crash")) abort();',
    'if (!strcmp(argv[1], "--die")) crash_now();',
    'if (!strcmp(argv[1], "--fast")) nothing[5] = 5;',
)


def shown(trial):
    return trial.finding, bool(trial.doubt)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    sides = (program_of_kinds(KINDS, side, *OPTIONS * side, above=SHARED) for side in (0, 1))

    with bench_for(change(tmp_path_factory.mktemp("blame"), *sides)) as bench:
        yield bench


@pytest.mark.parametrize("kind", KINDS)
def test_what_a_failure_says_of_the_commit(bench, kind):
    assert shown(bench.try_input(kind.encode())) == KINDS[kind][2]


@pytest.mark.parametrize(
    ("kind", "signature"),
    [
        ("leak", "memory-leak in leak < main"),
        ("overflow", "signed-integer-overflow in overflow < main"),
        ("debug-assertion", "assertion in debug_assertion < main"),
    ],
)
def test_a_failure_that_stops_nothing_is_confirmed_with_its_place(bench, kind, signature):
    trial = bench.prove_input(kind.encode())
    assert (shown(trial), trial.confirmed) == (KINDS[kind][2], True)
    assert (trial.failure.signature, "main.c:" in trial.failure.report) == (signature, True)


def test_a_leak_is_seen_among_tests_that_are_only_skimmed(bench):
    for _ in range(6):
        assert not bench.try_once(bench.test_of(b"old-leak"), depth="sample").finding
    assert bench.try_once(bench.test_of(b"leak"), depth="sample").finding == "regression"


@pytest.mark.parametrize(
    ("kind", "nth", "expected"),
    [("unchecked", 1, DOUBTFUL), ("handled-badly", 2, DOUBTFUL), ("fails-elsewhere", 1, DIFFERS)],
)
def test_a_failure_under_a_failed_allocation_is_no_fix(bench, kind, nth, expected):
    command = Command.parse(f"FAIL_ALLOCATION={nth}:{kind.replace('-', '_')} prog @@")
    assert shown(bench.try_once(Test.of_input(command, kind.encode()))) == expected


@pytest.mark.parametrize(
    ("option", "expected"), [("--crash", DIFFERS), ("--die", DIFFERS), ("--fast", BROKEN)]
)
def test_only_an_explicit_abort_behind_a_new_option_is_a_refusal(bench, option, expected):
    test = Test.of_input(Command.parse(f"prog {option} @@"), b"x")
    assert shown(bench.try_once(test)) == expected


def test_a_new_throw_is_a_refusal_only_where_exceptions_already_end_the_program(tmp_path):
    source = """\
#include <stdexcept>
#include <string>
static void check(char c) {{
    if (c == 'a') throw std::invalid_argument("a");
    {}
}}
int main(int argc, char **argv) {{
    {}
}}
"""
    new = "if (c == 'b') throw std::range_error(\"b\");\nif (c == 'c') std::stoi(\"c\");"
    mains = {
        "bare": "check(*argv[1]);",
        "careful": "try { check(*argv[1]); } catch (std::invalid_argument &) { return 1; }",
    }
    before, after = (
        {f"{n}.cpp": source.format(add, m) for n, m in mains.items()} for add in ("", new)
    )
    repo = make_repo(tmp_path, before | {"Makefile": "all: bare careful\n"}, after)
    with bench_for(repo, run="bare @@") as bench:
        commands = ("bare b", "bare c", "careful b")
        found = [shown(bench.try_once(Test(Command.parse(each)))) for each in commands]
    assert found == [DIFFERS, BROKEN, BROKEN]
