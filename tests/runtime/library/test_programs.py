"""Programs and harnesses that call a library: given, written by a model, found and made."""

import contextlib
from pathlib import Path

import pytest
from model_server import ModelServer
from msgspec.structs import replace
from projects import build_of, make_repo
from searching import block, in_repo, linehound, logged, served_by

from linehound import events
from linehound.runtime.build.built import Build
from linehound.runtime.discover import starts
from linehound.runtime.execute.allocations import telling_failures
from linehound.runtime.execute.testbench import Testbench
from linehound.runtime.library.compiling import compile_test
from linehound.runtime.library.library import Library
from linehound.runtime.library.parts import parts_of
from linehound.settings import Settings
from linehound.storage.stored import StoredRun
from linehound.tasks import FindTests
from linehound.tests import INPUT, Test
from linehound.workflows.prepare import Preparer

MAKEFILE = "libkey.a: src/key.o\n\t$(AR) rcs $@ $^\nCFLAGS = -Iinclude -DROOM=8\n"
HEADER = """#include <stddef.h>
/* Counts the letters of a key. Any text will do. */
int key_length(const char *text);
static inline int key_room(void) {
    return ROOM + %d;
}
"""
SOURCE = """#include <stdlib.h>
#include <string.h>
#include "key.h"
#include "inner.h"
int copy_key(const char *text) {
    size_t size = strlen(text);
    char *key = malloc(ROOM);
    if (text[0] == 'k')
        memcpy(key, text, %s);
    free(key);
    return size;
}
int key_length(const char *text) { return copy_key(text); }
"""
ADDED = "int key_first(const char *text) { return *text; }\n"
HARNESS = """#include <stdlib.h>
#include <string.h>
#include "key.h"
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    char *text = strndup((const char *)data, size);
    key_length(text);
    free(text);
    return 0;
}
"""
LONG = "key that is too long"
# Each of these would search until the budget ends.
SEEDS_ALONE = "--without", "fuzzer,sequences,environment,variations,mutants"


def calling(*statements, headers=("key.h",)):
    includes = "".join(f'#include "{name}"\n' for name in ("stdio.h", "stdlib.h", *headers))
    body = "".join(f"    {statement}\n" for statement in statements)
    return f"{includes}int main(void) {{\n{body}    return 0;\n}}\n"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    before = {
        "Makefile": MAKEFILE,
        "include/key.h": HEADER % 0,
        "src/inner.h": "int copy_key(const char *text);\n",
        "src/key.c": SOURCE % "size < ROOM ? size : ROOM",
        "fuzz/key_fuzzer.c": HARNESS,
        "fuzz/key.dict": 'word="indictionary"\n',
        "fuzz/corpus/long": LONG,
        "examples/count.c": calling('printf("%d", key_length("an example"));'),
    }
    after = {
        "include/key.h": HEADER % 1 + "int key_first(const char *text);\n",
        "src/key.c": SOURCE % "size" + ADDED,
    }
    return make_repo(tmp_path_factory.mktemp("library") / "repo", before, after)


def on(repo, folder, minimise_for=0):
    return in_repo(repo, folder / "run", minimise_for)


def check(repo, folder, source, name="test.c", minimise_for=0):
    (folder / name).write_text(source)
    return linehound("check", "HEAD", "--test", folder / name, *on(repo, folder, minimise_for))


@pytest.mark.slow
def test_a_program_shows_a_regression_and_loses_its_idle_statements(repo, tmp_path):
    source = calling('puts("idle");', f'key_length("{LONG}");', 'puts("more");')
    ending = check(repo, tmp_path, source, minimise_for=60)
    assert (ending.status, ending["outcome"]) == (1, "bug")
    kept = Path(ending["input"]).read_text()
    assert "key_length(" in kept and "puts" not in kept
    assert "key_length" in Path(ending["out"], "summary.md").read_text()


def test_a_changed_line_of_a_header_counts_in_a_cxx_program(repo, tmp_path):
    source = '#include <cstdio>\n#include "key.h"\nint main() { printf("%d", key_room()); }\n'
    ending = check(repo, tmp_path, source, "test.cpp")
    lines = ending["changed_lines"]["lines"]
    assert ending["outcome"] == "differs"
    assert {line["path"] for line in lines if line["status"] == "reached"} == {"include/key.h"}


def test_a_program_that_compiles_on_neither_side_gets_the_compilers_error(repo, tmp_path):
    ending = check(repo, tmp_path, calling("key_colour();"))
    assert ending.status == 2 and "key_colour" in ending["error"]


def test_a_failure_in_a_new_function_is_no_regression(repo, tmp_path):
    ending = check(repo, tmp_path, calling("key_first(NULL);"))
    assert (ending.status, ending["outcome"]) == (0, "reached")
    assert [finding["kind"] for finding in ending["findings"]] == ["new-code"]


def test_a_given_harness_takes_the_place_of_run(repo, tmp_path):
    (tmp_path / "mine.c").write_text(HARNESS)
    arguments = [repo / "fuzz/corpus/long", "--harness", tmp_path / "mine.c"]
    ending = linehound("check", "HEAD", *arguments, *on(repo, tmp_path))
    assert (ending.status, Path(ending["input"]).read_text()) == (1, LONG)


def test_harnesses_are_found_and_written_with_no_model(repo, tmp_path):
    ending = linehound("commit", *SEEDS_ALONE, *on(repo, tmp_path))
    assert (ending.status, ending["outcome"]) == (1, "bug")
    commands = {added.command for added in logged(ending["out"], events.InputAdded)}
    assert commands == {"fuzz/key_fuzzer.c @@", "fuzz_key_length.c @@", "fuzz_key_first.c @@"}
    assert "indictionary" in StoredRun(ending["out"]).state.subject.dictionary


def test_with_no_time_left_one_harness_of_each_kind_is_tried(repo, monkeypatch):
    monkeypatch.setattr(starts, "_LEAST_COMPILING_SECONDS", 0)
    settings = Settings(repo=str(repo))
    subject = Preparer(settings, print, True).commit("HEAD").subject
    builds = {side: Build.load(version.build) for side, version in subject.sides.items()}
    finder = starts.StartFinder(subject, builds, settings)
    assert finder.find(FindTests(source="harnesses", fed="all", seconds=0)).readers == 2


@pytest.mark.slow
def test_a_model_is_told_the_interface_and_its_misuse_is_no_regression(repo, tmp_path):
    programs = [
        calling("key_colour();"),
        calling(f'copy_key("{LONG}");', headers=("key.h", "src/inner.h")),
        calling("if (key_room() != 8) abort();"),
    ]
    query = block("src/key.c:8 size\n", "queries")
    replies = ["".join(block(text, "program") for text in programs) + query, "I give up."]
    with ModelServer(replies) as server:
        options = ["--without", "fuzzer,harnesses,sequences,mutants"]
        options += ["--max-calls", "2", "--judge-model", "none"]
        ending = linehound("commit", *served_by(server), *options, *on(repo, tmp_path))
    first, second = server.prompts
    assert "Any text will do." in first and "an example" in first
    assert "key_colour" in second.removeprefix(first) and "error" in second.removeprefix(first)
    assert (ending.status, ending["outcome"], ending["regression"]) == (0, "differs", False)
    assert logged(ending["out"], events.ValuesObserved)[0].observations[0].values == ("20",)


@pytest.mark.slow
def test_a_header_alone_needs_no_build_file(tmp_path):
    function = "int one(const char *text) {\n    return *text == '%s';\n}\n"
    header = f"#ifdef ONE_IMPLEMENTATION\n{function}#endif\n"
    repo = make_repo(tmp_path / "repo", {"one.h": header % "A"}, {"one.h": header % "B"})
    assert linehound("commit", *SEEDS_ALONE, *on(repo, tmp_path))["outcome"] == "differs"


@pytest.mark.slow
def test_a_public_function_may_claim_a_file_that_is_gone(tmp_path):
    """As when a Makefile renames what yacc wrote."""
    parser = (
        '#include "word.h"\n#line 900 "y.tab.c"\nint parse(const char *t) { return first(t); }\n'
    )
    files = {
        "Makefile": "libword.a: parser.o first.o\n\t$(AR) rcs $@ $^\n",
        "word.h": "int parse(const char *text);\nint first(const char *text);\n",
        "parser.c": parser,
    }
    first = "int first(const char *text) {\n    return *text == '%s';\n}\n"
    repo = make_repo(tmp_path / "repo", files | {"first.c": first % "A"}, {"first.c": first % "B"})
    assert linehound("commit", *SEEDS_ALONE, *on(repo, tmp_path))["outcome"] == "differs"


@pytest.mark.slow
def test_a_test_that_keeps_its_program_from_starting_does_not_end_the_search(tmp_path):
    """The changed `main` has the name of the harness's, whose allocation is then made to fail."""
    files = {
        "Makefile": "libword.a: word.o\n\t$(AR) rcs $@ $^\n",
        "word.h": "int first(const char *text);\n",
    }
    word = "int first(const char *text) {\n    return *text == '%s';\n}\n"
    repo = make_repo(tmp_path / "repo", files | {"word.c": word % "A"}, {"word.c": word % "B"})
    settings = Settings(repo=str(repo), timeout=30)
    prepared = Preparer(settings, print, True).commit("HEAD")
    harness = b"""#include "word.h"
int LLVMFuzzerTestOneInput(const char *data, unsigned long size) { return size && first(data); }
"""
    test = Test.of_source("fuzz.c", harness, is_generated=True).with_files({INPUT: b"A"})
    builds = {side: Build.load(v.build) for side, v in prepared.subject.sides.items()}
    with contextlib.closing(Testbench(prepared.subject, builds, settings)) as bench:
        assert telling_failures(bench, test, ["main"], 60) == []
        missing = replace(test, command=replace(test.command, arguments=("no-such-file",)))
        assert bench.try_once(missing).outcome == "none"


@pytest.mark.slow
def test_a_harness_gives_room_to_an_untyped_output(tmp_path):
    header = """#include <string.h>
static inline int put(void *dst, const void *src, size_t n) {
    return !memcpy(dst, src, n) + %d;
}
"""
    repo = make_repo(tmp_path / "repo", {"put.h": header % 0}, {"put.h": header % 1})
    assert linehound("commit", *SEEDS_ALONE, *on(repo, tmp_path))["outcome"] == "differs"


def test_the_summary_says_when_there_was_nothing_to_give_an_input_to(tmp_path):
    function = "static inline int size_of(struct tree *tree) {\n    return %d;\n}\n"
    sides = ({"tree.h": "struct tree;\n" + function % size} for size in (0, 1))
    ending = linehound("commit", *on(make_repo(tmp_path / "repo", *sides), tmp_path))
    assert (ending["outcome"], ending["usage"]["trials"]) == ("none", 0)
    assert (
        "No search ran: it had no test to start from" in (tmp_path / "run/summary.md").read_text()
    )


def test_a_line_of_a_template_that_only_the_test_instantiates_is_reached(tmp_path):
    header = "template <class T> T twice(T value) {\n    return %s;\n}\n"
    sides = ({"twice.hpp": header % text} for text in ("value + value", "2 * value"))
    repo = make_repo(tmp_path / "repo", *sides)
    ending = check(repo, tmp_path, '#include "twice.hpp"\nint main() { twice(1); }\n', "test.cpp")
    assert (ending["outcome"], ending["changed_lines"]["reached"]) == ("reached", 2)


@pytest.mark.slow
def test_a_harness_passes_a_length_that_has_a_default(tmp_path):
    function = "inline int count(const char *text, long size = -1) {\n    return %s;\n}\n"
    length = "size < 0 ? __builtin_strlen(text) : size"
    sides = ({"count.hpp": function % text} for text in ("size", length))
    ending = linehound("commit", *SEEDS_ALONE, *on(make_repo(tmp_path / "repo", *sides), tmp_path))
    assert (ending["outcome"], ending["findings"]) == ("reached", [])


def test_a_call_that_fails_on_both_sides_is_no_regression_though_it_gets_further(tmp_path):
    header = """static int first(const char *text) {
    return %s;
}
static inline int sum(const char *text) {
    int total = first(text);
    return total + text[1];
}
"""
    sides = ({"sum.h": header % text} for text in ("*text", "text ? *text : 0"))
    source = calling('sum("ab");', "sum(NULL);", headers=["sum.h"])
    ending = check(make_repo(tmp_path / "repo", *sides), tmp_path, source)
    assert (ending.status, ending["outcome"]) == (0, "differs")


def test_a_node_that_got_the_build_has_the_same_library(repo, tmp_path):
    here = build_of(repo)
    Build.unpack(here.pack(), tmp_path)
    far = Library(Build("far", tmp_path, here.manifest), Settings())
    assert parts_of(far.build) == parts_of(here)
    made = compile_test(far, "test.c", {"test.c": calling('key_length("a");').encode()})
    assert made.included == ["include/key.h"]


OBJECTS = {
    "list.h": """#include <stdlib.h>
typedef struct { char first; } list;
static inline list *list_parse(const char *text) {
    list *made = malloc(sizeof *made);
    made->first = *text;
    return made;
}
static inline void list_free(list *made) { free(made); }
/* `hints` may be NULL. */
static inline int list_first(const list *made, struct hints *hints) {
    return made->first + %d;
}
""",
    "list.hpp": """#include <string>
class List {
public:
    explicit List(const std::string &text) : first(text[0]) {}
    int First() const {
        return first + %d;
    }
private:
    char first;
};
""",
}


@pytest.mark.parametrize("name", OBJECTS)
@pytest.mark.slow
def test_a_harness_reads_the_input_into_the_object_that_a_function_needs(tmp_path, name):
    repo = make_repo(tmp_path / "repo", *({name: OBJECTS[name] % n} for n in (0, 1)))
    assert linehound("commit", *SEEDS_ALONE, *on(repo, tmp_path))["outcome"] == "differs"


def test_a_source_that_was_compiled_and_linked_at_once_is_not_compiled_again(tmp_path):
    files = {
        "Makefile": "prog:\n\ttouch gone.h && $(CC) -o prog main.c key.c && rm gone.h\n",
        "main.c": "int main(void) {}\n",
        "key.c": '#include "gone.h"\nint key(void) { return 1; }\n',
    }
    assert "key" in Library(build_of(make_repo(tmp_path, files)), Settings()).symbols


def test_a_library_holds_what_was_assembled_for_a_program(tmp_path):
    files = {
        "Makefile": "prog: main.o jump.o\n\t$(CC) -o $@ $^\n",
        "main.c": "void jump(void);\nint main(void) { jump(); }\n",
        "jump.S": ".globl jump\njump: ret\n",
    }
    assert "jump" in Library(build_of(make_repo(tmp_path, files)), Settings()).symbols
