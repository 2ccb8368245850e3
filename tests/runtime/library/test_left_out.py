"""Changed code that the build leaves out."""

import pytest
from projects import MAKEFILE, build_of, make_repo, program
from searching import linehound

from linehound.runtime.library.left_out import LeftOut
from linehound.runtime.source.conditionals import branches, code_lines

DEFAULTS = "#ifndef ON_STACK\n#define ON_STACK 1\n#endif\n"


def check(folder, files, changes, *options):
    repo = make_repo(folder / "repo", files, changes)
    (folder / "input").write_text("x")
    where = ["--repo", repo, "--out", folder / "run", "--minimise-for", "0", "--timeout", "30"]
    return linehound("check", "HEAD", folder / "input", "--run", "prog @@", *where, *options)


def under(condition, word):
    return program(condition, f'puts("{word}");', "#endif", above=DEFAULTS)


@pytest.mark.parametrize(
    ("text", "wishes"),
    [
        ("#if A && !B", {"A": True, "B": False}),
        ("#if A && (!defined(B) || B > 1)", {"A": True}),
        ("#ifndef A", {"A": False}),
        ("#if !(defined(A) || \\\n !B) /* C */", {"A": False, "B": True}),
        ("#if A == 0\n#elif defined B", {"A": True, "B": True}),
        ("#ifdef A\n#else", {"A": False}),
    ],
)
def test_a_branch_says_which_macros_it_wants(text, wishes):
    assert branches(code_lines(f"{text}\nx;\n#endif".split("\n")))[-1].wishes() == wishes


@pytest.mark.slow
def test_the_projects_own_macros_are_set_and_named(tmp_path):
    old, new = (under("#if GROW && !ON_STACK", word) for word in ("old", "new"))
    ending = check(tmp_path, {"Makefile": MAKEFILE, "main.c": old}, {"main.c": new})
    flags = "--define GROW=1 --define ON_STACK=0"
    assert ending["outcome"] == "differs" and flags in ending["notices"][0]
    assert flags in ending["reproduce"]


def test_code_for_another_platform_is_named_as_such(tmp_path):
    old, new = (under("#ifdef _WIN32", word) for word in ("old", "new"))
    ending = check(tmp_path, {"Makefile": MAKEFILE, "main.c": old}, {"main.c": new})
    assert ending["outcome"] == "nothing-to-test"
    assert "`#ifdef _WIN32`" in ending["notices"][0] and "for Windows" in ending["notices"][0]


def test_a_name_alone_does_not_say_that_a_file_is_for_another_platform(tmp_path):
    heads = {"test/windows_test.c": "<stdio.h>", "port/windows.c": "<windows.h>"}
    files = {
        path: f"#include {header}\nint f(void) {{ return 1; }}\n" for path, header in heads.items()
    }
    repo = make_repo(tmp_path, files | {"Makefile": MAKEFILE, "main.c": program()})
    build = build_of(repo)
    test, port = (next(LeftOut(build, build.sources()).gaps(p, {2: ()}, False)) for p in heads)
    assert "Windows" not in test.reason and "for Windows" in port.reason


@pytest.mark.slow
def test_a_file_behind_a_cmake_option_is_built_with_it(tmp_path):
    rules = (
        'project(p C)\noption(WITH_EXTRA "" OFF)\nadd_executable(prog main.c)\n'
        "if(WITH_EXTRA)\n  target_sources(prog PRIVATE extra.c)\nendif()\n"
    )
    extra = (
        'int puts(const char *);\n__attribute__((constructor)) void f(void) {\n puts("%s");\n}\n'
    )
    files = {"CMakeLists.txt": rules, "main.c": program(), "extra.c": extra % "old"}
    ending = check(tmp_path, files, {"extra.c": extra % "new"})
    assert ending["outcome"] == "differs" and "--define WITH_EXTRA=ON" in ending["notices"][0]
