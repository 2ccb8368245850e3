"""Whether two failures are the same one: across a commit, in groups, and while minimising."""

import pytest
from judging import PATIENT, bench_for
from projects import change, make_repo, program, program_of_kinds

from linehound.runtime.execute.minimiser import minimise
from linehound.runtime.execute.testbench import Known

SHARED = """\
static void halt(int code) { if (code) abort(); exit(code); }
static void panic(void) { halt(1); for (;;) {} }
static void complain(const char *what) { fputs(what, stderr); panic(); }
#define REQUIRE(c) do { if (!(c)) complain(#c); } while (0)
#define BOTH(a, b) do { assert(a); assert(b); } while (0)
static int peek(const char *block, int at) { return block[at]; }
static char *small(void) { return calloc(4, 1); }
static char *nothing;
static int coin(void) { unsigned char c; getentropy(&c, 1); return c; }
static int west(char *p) { return p[4]; }
static int east(char *p) { return p[5]; }
"""
# By the input: a function's body before and after, and the finding.
KINDS = {
    "own-helpers": (
        "int limit = 9;\nREQUIRE(size < limit * 9);\nREQUIRE(!size);",
        "int limit = 0;\nREQUIRE(size < limit * 9);\nREQUIRE(!size);",
        "regression",
    ),
    "own-helpers-moved": ("REQUIRE(size == 0);", 'puts("");\nREQUIRE(size\n== 0);', "pre-existing"),
    "second-assertion": (
        "assert(size > 99);",
        "assert(size < 2);\nassert(size > 99);",
        "regression",
    ),
    "assertions-in-a-macro": (
        "int first = 1;\nBOTH(first, size > 77);",
        "int first = 0;\nBOTH(first, size > 77);",
        "regression",
    ),
    "assertion-reworded": ("assert(size == 55);", "assert(55 == size);", "pre-existing"),
    "shared-reader": (
        "char *a = small();\nputchar(peek(a, 7));",
        "char *a = small();\nint head = peek(a, 4) + 1;\nputchar(peek(a, 7));",
        "regression",
    ),
    "same-function": (
        "char *b = small();\nb[6] = 1;",
        "char *b = small();\nsize += b[4];\nb[6] = 1;",
        "regression",
    ),
    "rewritten": (
        "char *c = small();\nsize = c[5];",
        "char *c = small();\nchar *end = c + 5;\nsize = *end;",
        "pre-existing",
    ),
    "inlined": ("size = 2 * peek(small(), 6);", "size = 2 * small()[6];", "pre-existing"),
    "reuses-a-helper": ("size = 3 * small()[4];", "size = 3 * west(small());", "pre-existing"),
    "now-on-the-stack": (
        "char *d = small();\nd[size & 0 | 4] = 0;",
        "char d[4];\nd[size & 0 | 4] = 0;",
        "pre-existing",
    ),
    "uncovered": (
        "*nothing = 1;\nsize = -east(small());",
        "if (nothing)\n*nothing = 1;\nsize = -east(small());",
        "fixed",
    ),
    "newly-enabled": (
        "int on = 0;\nif (on)\nsize -= east(small());\nnothing[2] = 2;",
        "int on = 1;\nif (on)\nsize -= east(small());\nnothing[2] = 2;",
        "regression",
    ),
    "wanders": ("size++;", "(coin() & 1 ? west : east)(small());", "regression"),
    "wandered-before": (
        "if (coin() & 1)\nwest(small());\neast(small());",
        "size--;\nif (coin() & 1)\nwest(small());\neast(small());",
        "pre-existing",
    ),
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    sides = (program_of_kinds(KINDS, side, above=SHARED) for side in (0, 1))

    with bench_for(change(tmp_path_factory.mktemp("identity"), *sides)) as bench:
        yield bench


@pytest.mark.parametrize("kind", KINDS)
def test_a_failure_is_new_only_if_it_is_another_one(bench, kind):
    trial = bench.prove_input(kind.encode())
    assert trial.finding == KINDS[kind][2]
    assert (trial.outcome == "bug") == (trial.finding == "regression")


def test_a_failure_is_named_after_those_who_call_the_fatal_helpers(bench):
    failure = bench.try_input(b"own-helpers").failure
    assert failure.signature == "abort in complain < own_helpers < main"


def test_an_assertion_is_known_by_its_text(bench):
    failure = bench.try_input(b"second-assertion").failure
    assert (failure.kind, failure.assertion) == ("assertion", "size < 2")


def test_two_failures_of_one_name_are_grouped_and_minimised_apart(tmp_path):
    after = program("assert(size > 3);", "assert(!strchr(text, '!'));")
    with bench_for(change(tmp_path / "repo", program(), after)) as bench:
        known = Known()
        short, loud, again = (bench.prove_input(c, known) for c in (b"a", b"a long one!", b"ab"))
        assert short.signature == loud.signature
        assert short.key == again.key != loud.key
        assert (loud.confirmed, again.confirmed) == (True, False)
        smaller, _ = minimise(bench, bench.test_of(b"a long one!"), loud, PATIENT)
    assert (smaller.size, b"!" in smaller.files["@@"]) == (4, True)


@pytest.mark.slow
def test_lambdas_and_template_arguments_are_no_part_of_a_failure(tmp_path):
    source = """\
#include <vector>
template <int N> [[gnu::abi_tag("cxx11")]] int past(char *block) {{
    auto read = [](char *p) {{
        return p[4];
    }};
    return read(block) + N;
}}
int main(int argc, char **argv) {{
    {}
    std::vector<char> few(3);
    few.reserve(9);
    return argc > 2 ? few[{}] : past<{}>(new char[4]);
}}
"""
    before, after = source.format("", 2, 1), source.format("[] { return 0; }();", 3, 2)
    files = {"Makefile": "prog: main.cpp\n\t$(CXX) -o $@ $^\n", "main.cpp": before}
    repo = make_repo(tmp_path / "repo", files, {"main.cpp": after})
    with bench_for(repo) as bench:
        trial = bench.prove_input(b"x")
    assert trial.finding == "pre-existing" and "abi:" not in trial.signature + trial.failure.report
    with bench_for(repo, run="prog vector @@") as bench:
        trial = bench.prove_input(b"x")
    assert (trial.finding, trial.failure.kind) == ("regression", "assertion")


def test_a_side_that_was_stopped_has_not_been_shown_to_be_clean(tmp_path):
    # A limit on time could stop the commit too, on a busy machine.
    endless = program('ftruncate(fileno(fopen("big", "w")), 1L << 40);', "abort();")
    with bench_for(change(tmp_path, endless, program("abort();"))) as bench:
        trial = bench.prove_input(b"x")
    assert trial.sides["before"].cut_short and trial.sides["after"].failure
    assert (trial.outcome, trial.finding) == ("differs", "difference")


def test_a_crash_that_is_flaky_for_one_input_is_still_proved_for_another(tmp_path):
    after = program("if (*text == 's' || coin() % 4 == 0) abort();", above=SHARED)
    with bench_for(change(tmp_path, program(above=SHARED), after)) as bench:
        # With even odds, one input in 4,000 would fail in all its reruns.
        known, findings = Known(), set()
        for number in range(200):
            if number < 20 or len(findings) < 2:
                findings.add(bench.prove_input(b"%d" % number, known).finding)
        assert findings == {None, "flaky"}
        assert bench.prove_input(b"sure", known).outcome == "bug"
