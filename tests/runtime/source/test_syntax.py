"""Reading C and C++ that is not preprocessed, not whole, or not meant to be read."""

import pytest

from linehound.runtime.fuzz.words import string_literals
from linehound.runtime.source import flow, syntax
from linehound.runtime.source.definitions import constant_values, definitions_of, head_length
from linehound.runtime.source.macros import Macros
from linehound.runtime.source.text import Source

DEFINITIONS = """\
/*
#define LIMIT 1
*/
#define LIMIT /* two */ \\
    2
struct node;
struct node {
    struct node *next;
};
typedef struct {
    int size;
} buffer;
enum { RED, GREEN
     , BLUE = 'b',
       CYAN = 0x63 };
extern int table[];
int table[] = {
    1, 2};
typedef int (*visitor)(int);
int declared(int size);
void user(void) {
int local = LIMIT;
}
"""


def source_of(text, path="a.c"):
    return Source(path, text.split("\n"))


@pytest.mark.parametrize(("path", "is_broken"), [("a.c", True), ("a.h", False), ("a.cc", False)])
def test_only_a_c_file_is_read_as_c(path, is_broken):
    assert syntax.parse(path, b"template <class T> class A { A() {} };").has_error == is_broken


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("LIMIT", [(4, 5)]),
        ("node", [(7, 9)]),
        ("buffer", [(10, 12)]),
        ("BLUE", [(14, 14)]),
        ("table", [(17, 18)]),
        ("visitor", [(19, 19)]),
        *((name, []) for name in ("declared", "local", "size")),
    ],
)
def test_a_definition_is_found_whole_and_a_mention_is_none(name, lines):
    assert [(r[0], r[-1]) for r in definitions_of(source_of(DEFINITIONS), name)] == lines


def test_constants_give_their_values():
    values = dict(constant_values("a.h", DEFINITIONS.encode(), {"LIMIT", "BLUE", "CYAN", "RED"}))
    assert {name: text.split()[-1] for name, text in values.items()} == {
        "LIMIT": "2",
        "BLUE": "'b'",
        "CYAN": "0x63",
    }


def test_literals_are_read_as_the_compiler_reads_them():
    code = '#include "a.h"\n#define M "in"\nf("a\\n" /* "no" */ "b", R"x(\\d")x", \'"\');'
    assert list(string_literals(code)) == [b"in", b"a\nb", b'\\d"']


@pytest.mark.parametrize(
    ("above", "length"),
    [
        ("int n;\nstatic int", 1),
        ("/* Says\n   so */\nAPI char *\nCALL", 2),
        ("\ntemplate <class A,\n          class B>\nauto", 3),
        ("\n__attribute__((cold))\nstatic void", 2),
        ("#endif\nint", 1),
        ("#define A \\\n    b", 0),
        ("DECLARE(thing)", 0),
        ("// A remark", 0),
        ("public:", 0),
    ],
)
def test_a_head_begins_after_what_stands_before_it(above, length):
    assert head_length(above.split("\n")) == length


def test_the_way_to_a_line_does_not_depend_on_indentation():
    code = (
        "int f(int c) {\nif (c == 1) {\nreturn 1;\n}\n        c++;\nswitch (c) {\n"
        "case 2: g();\nbreak;\ncase 3:\nif (c)\ng();\nelse\nh();\n}\n}"
    )
    assert flow.lines_on_the_way(source_of(code), 13) == {1, 2, 5, 6, 9, 10, 13}


@pytest.mark.parametrize(
    "text",
    [
        "void f() {\n" + "{\n" * 20_000 + "}\n" * 20_001,
        "int n =\n" + "(\n" * 20_000,
        "} ) a\n" * 999,
    ],
    ids=["deep", "unclosed", "junk"],
)
def test_unreadable_code_gives_no_stand_in(text):
    source = source_of(text)
    assert flow.line_after_label(source, 900, lambda number: number == 950) is None
    assert flow.line_that_evaluates(source, 900, lambda n: n == 850, lambda name: []) is None
    assert 900 in flow.lines_on_the_way(source, 900)
    assert sum(1 for _ in syntax.walk(source.root)) > 900


def test_a_huge_file_is_read_only_in_part():
    source = source_of("#define A 1\n" + f"//{'x' * 997}\n" * 50_000)
    assert source.root.end_byte <= syntax.MAX_BYTES
    assert Macros(source).at(1).name == "A"
