"""Where and how two runs part, and the values that no output shows."""

import pytest
from judging import bench_for
from projects import MAKEFILE, commit, line_of, make_repo, program

from linehound.tests import Test

HEADER = """#include <stddef.h>
struct hidden;
typedef struct { char tag; long size; char *name; struct hidden *rest; } pair;
int parse(const char *text, pair *out);
"""


def library(new):
    return f"""#include "pair.h"
#include <stdlib.h>
#include <string.h>
struct hidden {{ int room; }};
int parse(const char *text, pair *out) {{
    static struct hidden rest;
    int is_new = {new};
    memset(out, is_new, sizeof *out);
    rest.room = 8 << (is_new && *text == 'h');
    out->tag = *text, out->rest = &rest, out->size = 1;
    out->name = is_new && *text == 'n' ? "other" : "name";
    if (*text == 'a') {{
        char *block = malloc(8 << 4 * is_new);
        out->size = (long)block / 16;
        free(block);
    }}
    if (*text == 'u') {{
        long *fresh = malloc(8);
        out->size = is_new ? *fresh : 0;
        free(fresh);
    }}
    return is_new && *text == 'r' ? -1 : 0;
}}
"""


def main(new):
    above = f"""#include "pair.h"
static double half(int n) {{
    return n / {2 + new}.0;
}}
static int code(int n) {{
    return n + {new};
}}
static void expect(int n) {{
    if (code(n) != n + {new}) abort();
}}"""
    above += """
static void call(char *text) {
    pair out;
    if (*text == 'p') parse(text + 1, &out);
    if (*text == 'd') half(text[1] - '0');
    if (*text == 'c') expect(1);
    if (*text == 'i') code(1);
}"""
    return program(
        "call(text);",
        "char *fresh = malloc(8);",
        "switch (*text) {",
        f"""case '1': printf("%d\\n", text[1] + {new}); break;""",
        f"""case '2': printf("%d\\n", text[1] - {new}); break;""",
        f"""case 'u': printf("%d\\n", {"*fresh" if new else "0"}); break;""",
        f"""case 'A': printf("%p %p\\n", fresh, {"stdout" if new else "NULL"}); break;""",
        f"""case 'F': printf("%p\\n", fresh); if ({new}) printf("%p\\n", stdout); break;""",
        f"""case 'e': if (!{new}) puts("12"); break;""",
        f"""case 'x': fprintf(stderr, "no%.{0 if new else 99}s\\n", " such 'x'"); break;""",
        f"""case 'g': if (!{new}) printf("Warning: %s\\n", text); puts("done"); break;""",
        f"""case 'm': if (!{new}) puts("matches"); puts("done"); break;""",
        f"""case 'l': printf("%.{8 if new else 99}s\\n", text); break;""",
        f"""case '[': printf("%s%s", text, &"!"[{1 - new}]); break;""",
        f"""case 't': puts("{"a new text" if new else "old"}"); break;""",
        f"""case 'w': printf("%d\\n", {"text[9] == 'Q'" if new else 1}); break;""",
        f"""case 'z': printf("%c---\\n", 'z' - {new}); break;""",
        "}",
        "free(fresh);",
        above=above,
    )


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    files = {"Makefile": MAKEFILE, "pair.h": HEADER, "pair.c": library(0), "main.c": main(0)}
    repo = make_repo(tmp_path_factory.mktemp("contrast") / "repo", files)
    commit(repo, {"pair.c": library(1), "main.c": main(1)})
    with bench_for(repo, without=("leaks", "undefined")) as bench:
        yield bench


def shown(trial):
    return [(p.where, p.at, *p.before, *p.after) for p in trial.sides["after"].partings]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"pr", ("values of parse", "result of call 1", "0", "-1")),
        (b"pn", ("values of parse", "out->name of call 1", '"name"', '"other"')),
        (b"ph", ("values of parse", "out->rest->room of call 1", "8", "16")),
        (b"d3", ("values of half", "result of call 1", "1.5", "1")),
    ],
)
def test_a_changed_function_differs_in_what_it_returns_or_writes(bench, content, expected):
    trial = bench.try_input(content)
    assert (trial.differences, shown(trial)) == (("values",), [expected])
    assert trial.sides["after"].traits == ("inner",)


@pytest.mark.parametrize(
    "content",
    [b"px", b"pa", b"d0", b"c", b"i"],
    ids=["padding", "address", "equal", "adapted-caller", "other-caller"],
)
def test_what_is_no_difference_in_values(bench, content):
    assert bench.try_input(content).outcome == "reached"


def test_a_harness_sees_the_public_part_of_what_its_calls_give(bench):
    source = b"""#include "pair.h"
int LLVMFuzzerTestOneInput(const char *data, size_t size) { pair out; parse(data, &out); return 0; }
"""
    harness = Test.of_source("fuzz.c", source)
    refused = bench.prove(harness.with_files({"@@": b"r"}))
    assert (refused.differences, refused.sides["after"].traits) == (("values",), ("turned-down",))
    assert refused.confirmed
    assert bench.try_once(harness.with_files({"@@": b"h"})).outcome == "reached"
    assert bench.try_once(harness.with_files({"@@": b"a"})).outcome == "reached"
    assert bench.prove(harness.with_files({"@@": b"u"})).sides["after"].traits == ("unsteady",)


def test_the_outputs_of_one_change_are_one_finding(bench):
    trials = [bench.try_input(content) for content in (b"1a", b"1b", b"2a")]
    assert trials[0].key == trials[1].key != trials[2].key
    side, line = trials[2].sides["after"].parted_at
    assert (side, line.number) == ("after", line_of(main(1), "case '2'"))


@pytest.mark.parametrize(
    ("content", "traits"),
    [
        (b"1a", ()),
        (b"u", ("unsteady",)),
        (b"e", ("emptied",)),
        (b"x", ("lost",)),
        (b"list one other", ("lost",)),
        (b"gone", ()),
        (b"my text matches by chance", ()),
        (b"[1, 2]", ("added", "unreadable")),
        (b"t", ("new-text",)),
        (b"z", ()),
        (b"w Quay Q", ()),
        (b"w \\Q", ("new-word",)),
    ],
)
def test_what_marks_a_difference(bench, content, traits):
    assert bench.try_input(content).sides["after"].traits == traits


def test_an_address_on_one_side_is_marked_in_fresh_processes_too(bench):
    instead, further = (bench.prove(Test.of_input(bench.usual_command, c)) for c in (b"A", b"F"))
    assert instead.confirmed and "unsteady" in instead.sides["after"].traits
    assert "unsteady" not in further.sides["after"].traits
