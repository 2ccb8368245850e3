"""First tests that are no sample: from messages, manuals, writers, examples and makers."""

import re

import pytest
from judging import trial_of
from projects import INCLUDES, change, commit, make_repo, program

from linehound.runtime.build.built import Build
from linehound.runtime.discover import quoted
from linehound.runtime.discover.starts import StartFinder
from linehound.settings import Settings
from linehound.tasks import FindTests
from linehound.tests import INPUT
from linehound.workflows.prepare import Preparer

MAKEFILE = """\
all: libbox.a reader encode
libbox.a: box.o
\tar rcs $@ $^
reader: reader.o box.o
"""
HEADER = """\
#include <stddef.h>
#define BOX_VERSION 3
typedef struct box box;
box *box_create(int version, void *hooks);
void box_free(box *b);
int box_parse(box *b, const char *data, size_t size);
int box_save(const char *path, int is_packed, int size);
/* A negative step, in 2-byte units, goes backwards. The depth is 4. It is never a depth of 9. */
int box_load(const char *path, void *rows, int row_step, int depth);
"""
LIBRARY = (
    INCLUDES
    + """
#include "box.h"
struct box { int version; };
static int weigh(int n) { return n + %(more)d; }
box *box_create(int version, void *hooks) { return calloc(1, sizeof(box) + weigh(0)); }
void box_free(box *b) { free(b); }
int box_parse(box *b, const char *data, size_t size) {
    if (size > 1 && data[1] == '7')
        return %(more)d;
    return weigh(size);
}
int box_load(const char *path, void *rows, int row_step, int depth) { return weigh(depth); }
int box_save(const char *path, int is_packed, int size) { return weigh(is_packed); }
"""
)
FILES = {
    "Makefile": MAKEFILE,
    "box.h": HEADER,
    "box.c": LIBRARY % {"more": 0},
    "reader.c": program(
        'if (argc > 3 && !strcmp(argv[1], "--lev" "el") && !strcmp(argv[2], "9x9"))',
        "    return box_parse(box_create(BOX_VERSION, NULL), text, size);",
        above='#include "box.h"',
    ),
    "encode.c": INCLUDES
    + 'int main(int c, char **v) { if (c == 3) fputs("BOX1", fopen(v[2], "w")); }',
    "examples/save.c": '#include "box.h"\n'
    "int main(int c, char **argv) { box_save(argv[1], 0 /* no */, 1); }",
    "examples/load.c": '#include <stdlib.h>\n#include "box.h"\n'
    "int main(int c, char **argv) { return box_load(argv[1], malloc(8), 0, 2); }",
    **{f"tests/many/{number}.cfg": str(number) for number in range(10, 24)},
    "doc/notes.md": "Notes on boxes",
    "tests/outer.cfg": 'include "inner"',
    "tests/inner.cfg": "lid",
    "tests/lid.md": "A box in Markdown",
    "doc/manual.html": "<p>As in</p><pre>\n<b>open</b> &lt;lid&gt; now\n</pre>",
}


@pytest.fixture(scope="module")
def starts(tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("starts"), FILES)
    commit(
        repo, {"box.c": LIBRARY % {"more": 1}}, "Weigh more\n\nSee `reader --level 9x9 poc.box`."
    )
    settings = Settings(repo=str(repo), suffix=".box", budget=10)
    prepared = Preparer(settings, print, True).commit("HEAD")
    builds = {side: Build.load(v.build) for side, v in prepared.subject.sides.items()}
    finder = StartFinder(prepared.subject, builds, settings)
    tasks = (FindTests(source=s, fed="all", seconds=60) for s in ("commands", "harnesses"))
    return [each.test for task in tasks for each in finder.find(task).starts]


def contents(tests):
    return {content for test in tests for content in test.files.values()}


def test_the_command_of_the_message_is_tried(starts):
    assert "reader --level 9x9 input.box" in {str(test.command) for test in starts}


def test_samples_come_from_the_projects_writer_and_its_manual(starts):
    assert contents(starts) >= {b"BOX1", b"open <lid> now\n"}


def test_a_sample_that_includes_its_neighbour_also_runs_under_its_own_path(starts):
    (moved,) = (test for test in starts if any(name.startswith("tests/") for name in test.files))
    assert str(moved.command) == "reader --level 9x9 tests/outer.cfg"
    assert moved.files == {"tests/outer.cfg": b'include "inner"'}


def test_a_page_is_a_sample_only_among_the_tests(starts):
    assert contents(starts) & {b"Notes on boxes", b"A box in Markdown"} == {b"A box in Markdown"}


def test_an_example_runs_as_it_is_and_with_a_switch_turned_but_no_size(starts):
    calls = {each.partition(b"box_save")[2] for each in contents(starts)} - {b""}
    assert calls == {b"(argv[1], %d /* no */, 1); }" % value for value in (0, 1)}


def test_an_example_gets_the_numbers_that_the_comment_allows_and_room_for_them(starts):
    texts = (each for each in contents(starts) if each.startswith(b"/* In doubt"))
    rooms = {each.partition(b"malloc(8), ")[2]: b"#define malloc" in each for each in texts}
    assert rooms == {b"-4096, 2); }": True, b"0, 4); }": False}


def test_the_one_sample_that_runs_a_changed_line_comes_first(starts):
    fed = (test.files[INPUT] for test in starts if test.source == "fuzz_box_parse.c")
    assert next(each for each in fed if each.isdigit()) == b"17"


def test_a_program_only_makes_an_object_and_frees_it(starts):
    (test,) = [test for test in starts if test.source and not test.command.arguments]
    assert re.findall(rb"box_\w+", test.files[test.source]) == [b"box_create", b"box_free"]


def test_a_harness_makes_its_object_as_the_project_does(starts):
    (harness,) = [each for each in contents(starts) if b"box_parse(" in each]
    assert b"box_create(BOX_VERSION, NULL)" in harness and b"box_free(object)" in harness


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("$ ./bin/tool -a 'b c' \\\n in.x > /dev/null", [["-a", "b c", "in.x"]]),
        ("Run tool <poc 2>&1", [["<", "poc"]]),
        ("The tool crashes, as does mytool -x.", []),
    ],
)
def test_a_command_is_told_from_prose(text, commands):
    assert list(quoted.command_lines(text, "tool")) == commands


def test_more_branches_do_not_shift_unseeded_random_numbers(tmp_path):
    sides = (program('printf("%d", rand());', more) for more in ("", "if (size > 99) return 1;"))
    assert trial_of(change(tmp_path, *sides)).outcome == "reached"
