"""A generated test that may break a stated condition proves no regression."""

import contextlib

import pytest
from judging import settings_for
from projects import make_repo

from linehound.runtime.build.built import Build
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.library.comments import comment_above, comment_below
from linehound.runtime.library.conditions import Conditions, sentences_in
from linehound.runtime.library.interface import Interface
from linehound.runtime.library.library import Library
from linehound.runtime.library.writing import WrittenTests
from linehound.runtime.source.git import Repository
from linehound.targets import Api, Declaration
from linehound.tests import Test
from linehound.verdicts import Failure
from linehound.workflows.prepare import Preparer

OVERFLOW, TWICE = "heap-buffer-overflow", "double-free"
# A function's comment, or those before and after; a failure; and whether that is in doubt.
FUNCTIONS = [
    ("`size` must be even.", OVERFLOW, True),
    ("@param size the number of bytes, 4 to 64", OVERFLOW, True),
    ("Reads a header, which is at least 8 bytes of `text`.", OVERFLOW, True),
    ("Expects sorted text.", OVERFLOW, True),
    ("Only after lib_open().", OVERFLOW, True),
    ("Must be called after lib_start().", OVERFLOW, False),
    ("Takes ownership of text.", TWICE, True),
    ("Frees `text` when it is done.", TWICE, True),
    (("The text is copied.", "Reads the text."), TWICE, True),
    ("Takes ownership of text.", OVERFLOW, False),
    ("The text is copied. The caller must free the result with lib_free.", TWICE, False),
    ("The caller is responsible to free what lib_open() returns.", OVERFLOW, False),
    ("Counts letters. Returns -1 if size is not even.", OVERFLOW, False),
    ("text must not be NULL, and must be NUL-terminated.", OVERFLOW, False),
    ("`text` must hold at least `size` bytes.", OVERFLOW, False),
    ("Reads at most size bytes.", OVERFLOW, False),
    ("Prints the text for transfer or storage.", TWICE, False),
    ("The text does not need to outlast this call.", OVERFLOW, False),
    ("Tabs are expanded only if they lead.", OVERFLOW, False),
    ("Call it only when the text ends in a line feed.", OVERFLOW, True),
    ("Call it before lib_open().", OVERFLOW, False),
    ("Call it before lib_init().", OVERFLOW, True),
    ("It must not be called after lib_open().", OVERFLOW, False),
    ("It must be called after lib_open() or lib_init().", OVERFLOW, False),
    ("It must not be called before lib_open().", OVERFLOW, True),
    ("A call after lib_open() has no effect.", OVERFLOW, False),
    ("The last call must have a size of 0.", OVERFLOW, False),
    ("The level is between 1 and 9.", OVERFLOW, False),
    (("Counts leters.", "Counts letters."), OVERFLOW, False),
]
OTHERS = """\
#define LIB_API(type) type
#define OF(parameters) parameters

/* Call this once, before any other function. */
LIB_API(void)
lib_start OF((void));

/* After lib_open has run, it is illegal to make any calls until lib_setup has been called. */
LIB_API(void) lib_set_mode(int mode);

/* It is called once, before any other function. */
typedef long (*lib_handler)(void);

void lib_open(void), lib_init(int level), lib_setup(void);

/* It is only ever called before any other function. */
void lib_set_hooks(void);

/* All functions must be given. */
struct lib_hooks { void (*grow)(size_t size); };

/* Every call must then hold the lock. */
#define LIB_SHARED 1

/* Initialises a pool, and any other memory. This API must not be called after a fork. */
void lib_pool(void);

void lib_free(void *), lib_borrow(char *text);
"""
README = "There is `lib_borrow`. This means that `lib_start` will not free the text.\n"
HARNESS = """\
#include <stdlib.h>
#include "lib.h"
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {{
    char *text = calloc(size + 1, 1);
    {calls}(text, size);
    free(text);
    return 0;
}}
"""


def files(side):
    header, source = f"#include <stddef.h>\n{OTHERS}", "void lib_start(void) { lib_init(3); }\n"
    source += "void lib_init(int level) {}\n"
    for number, (comment, _, _) in enumerate(FUNCTIONS):
        declaration = f"int f{number}(char *text, size_t size)"
        comment = comment if isinstance(comment, str) else comment[side]
        header += f"\n/* {comment} */\n{declaration};\n"
        source += f"{declaration} {{\nreturn text[size + {side}];\n}}\n"
    return {"README": README, "include/lib.h": header, "lib.c": f'#include "lib.h"\n{source}'}


def harness(calls, is_generated=True):
    source = HARNESS.format(calls=calls).encode()
    return Test.of_source("fuzz.c", source, is_generated).with_files({"@@": b"x"})


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    makefile = {"Makefile": "CFLAGS = -Iinclude\nlib.a: lib.o\n\t$(AR) rcs $@ $^\n"}
    repo = make_repo(tmp_path_factory.mktemp("conditions"), files(0) | makefile, files(1))
    settings = settings_for(repo, run=None)
    preparer = Preparer(settings, lambda text: None, False, tests={"fuzz.c": harness("f0")})
    prepared = preparer.commit("HEAD")
    return (
        prepared.subject,
        {side: Build.load(v.build) for side, v in prepared.subject.sides.items()},
        settings,
    )


@pytest.fixture(scope="module")
def conditions(library):
    _, builds, settings = library
    interfaces = {s: Interface(Library(build, settings)) for s, build in builds.items()}
    return Conditions(interfaces.__getitem__, "")


@pytest.mark.parametrize("number", range(len(FUNCTIONS)), ids=[str(f[0]) for f in FUNCTIONS])
def test_only_a_condition_that_could_explain_the_failure_leaves_a_doubt(conditions, number):
    _, kind, is_doubtful = FUNCTIONS[number]
    doubt = conditions.in_doubt(harness(f"lib_start(); lib_init(3); f{number}"), Failure(kind))
    assert bool(doubt) == is_doubtful


def test_a_manual_speaks_of_the_function_that_it_refers_back_to(conditions):
    test = harness(f"lib_start(); lib_borrow(text); f{len(FUNCTIONS) - 1}")
    assert "will not free" in conditions.in_doubt(test, Failure(TWICE))


def test_a_call_that_must_come_first_is_missed(conditions):
    assert "of lib_start" in conditions.in_doubt(harness(f"f{len(FUNCTIONS) - 1}"), Failure("segv"))


def test_a_call_that_must_come_first_comes_too_late(conditions):
    test = harness(f"lib_init(3); lib_start(); f{len(FUNCTIONS) - 1}")
    assert "before any other function" in conditions.in_doubt(test, Failure("segv"))


@pytest.mark.parametrize(
    ("use", "words"), [("struct lib_hooks hooks", "be given"), ("(void)LIB_SHARED", "the lock")]
)
def test_the_comment_of_a_type_or_a_constant_counts_where_that_is_used(conditions, use, words):
    test = harness(f"lib_start(); {use}; f{len(FUNCTIONS) - 1}")
    assert words in conditions.in_doubt(test, Failure("segv"))


def test_the_doubt_quotes_the_condition_and_spares_no_test_of_the_users(library):
    with contextlib.closing(Testbench(*library)) as bench:
        made_up, given = (bench.try_once(harness("lib_start(); f0", own)) for own in (True, False))
    assert (made_up.finding, '"`size` must be even"' in made_up.doubt) == ("difference", True)
    assert (given.finding, given.key != made_up.key) == ("regression", True)


def test_a_written_harness_sets_the_library_up_as_the_project_does(library):
    subject, builds, settings = library
    api = Api(False, (Declaration("f1", "lib.h", ""),))
    tree = Repository(settings.repo).tree(subject.revision)
    interface = Interface(Library(builds["after"], settings))
    ((_, test),) = WrittenTests(interface, api, tree).harnesses()
    source = test.files[test.source].decode()
    assert source.index("lib_init(3);") < source.index("f1(") and "lib_setup" not in source


def test_a_comment_that_is_too_long_to_be_shown_whole_is_still_read():
    comment = ["  /* The size must be even.", *["   * More."] * 40, "   */"]
    for shown in (
        comment_below(["int f(int size);", *comment], 1),
        comment_above([*comment, "f"], 43),
    ):
        assert sentences_in("\n".join(shown))[0] == "The size must be even"
