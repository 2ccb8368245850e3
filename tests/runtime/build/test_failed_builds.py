"""A failed build shows its first real error, and a hint only if the log supports it."""

import pytest
from judging import preparer
from projects import build_of, commit, git, make_repo

from linehound.errors import BuildError
from linehound.runtime.native.clang import chosen

MAIN = "int main() { return 0; }\n"
CMAKE = "cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\n"
DEPENDENCY, OFFLINE = "If that is a dependency", "A build has no network"
NOISE = "seq -f 'checking step %g... no' 40"


def make(*commands):
    return {"Makefile": "all:\n" + "".join(f"\t@{command}\n" for command in commands)}


# The files, what the message must show, and how its hint begins.
FAILURES = {
    "header": (
        make("$(CC) -c main.c") | {"main.c": '#include "a.h"\n', "a.h": "#include <absent.h>\n"},
        "In file included from main.c:1:\n./a.h:1:10: fatal error: 'absent.h'",
        DEPENDENCY,
    ),
    "first-of-two": (
        {"Makefile": f"all: a.o\n\t@{NOISE}\na.o:\n\t$(CC) -c a.c", "a.c": "one x;\ntwo y;\n"},
        "failed:\na.c:1:1: error: unknown type name 'one'",
        "If your own compiler accepts that",
    ),
    "after-an-ignored-error": (
        make("-$(CC) -c old.c", "-optional-tool", NOISE, "$(CC) -o prog main.c -labsent")
        | {"old.c": "#include <optional.h>\n", "main.c": MAIN},
        "cannot find -labsent",
        DEPENDENCY,
    ),
    "tool": (make(NOISE, "absent-tool in out"), "absent-tool: No such file", DEPENDENCY),
    "rule": ({"Makefile": "all: gone.o\n"}, "No rule to make target 'gone.o'", None),
    "python": (
        make(NOISE, "python3 generate.py")
        | {"generate.py": "def down(n):\n    return down(n - 1) if n else {}['key']\ndown(9)\n"},
        "KeyError: 'key'",
        None,
    ),
    "python-module": (make("python3 -c 'import absent'"), "No module named 'absent'", DEPENDENCY),
    "download": (
        make("echo 'curl: (6) Could not resolve host: example.invalid' >&2; exit 6"),
        "Could not resolve host",
        OFFLINE,
    ),
    "script": (
        {"configure": f"cc -c absent.c\n{NOISE}\necho 'This needs a newer libfoo.'\nexit 1\n"},
        "This needs a newer libfoo.",
        None,
    ),
    "autoconf": (
        {"configure.ac": "AC_INIT([p], [1])\nAC_MSG_ERROR([libabsent was not found])\n"},
        "failed:\nconfigure: error: libabsent was not found",
        DEPENDENCY,
    ),
    "cmake-package": (
        {"CMakeLists.txt": f"{CMAKE}find_package(Absent REQUIRED)\n"},
        'provided by "Absent"',
        DEPENDENCY,
    ),
    "cmake-message": (
        {"CMakeLists.txt": f'{CMAKE}find_package(Absent)\nmessage(FATAL_ERROR "Choose a port")\n'},
        "(message):\n  Choose a port",
        None,
    ),
    "meson": (
        {"meson.build": "project('p')\nfind_program('absent-tool')\n"},
        "ERROR: Program 'absent-tool' not found",
        DEPENDENCY,
    ),
}


@pytest.mark.parametrize("kind", FAILURES)
@pytest.mark.slow_beyond(6)
def test_the_message_has_the_error_and_no_idle_hint(tmp_path, kind):
    files, shown, hint = FAILURES[kind]
    with pytest.raises(BuildError) as failure:
        build_of(make_repo(tmp_path / "repo", files))
    errors, _, rest = str(failure.value).partition("Whole log: ")
    assert shown in errors
    assert len(errors.splitlines()) < 20
    assert [line[: len(hint or "")] for line in rest.splitlines()[1:]] == [hint] * bool(hint)


def test_a_missing_submodule_is_blamed_only_if_the_error_names_it(tmp_path):
    repo = make_repo(tmp_path / "repo", make("$(CC) -c main.c") | {"main.c": "mystery n;\n"})
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib/codec")
    (repo / "lib/codec").mkdir(parents=True)
    for source, is_blamed in (("mystery n;\n", False), ('#include "lib/codec/a.h"\n', True)):
        commit(repo, {"main.c": source})
        with pytest.raises(BuildError) as failure:
            build_of(repo)
        assert ("git submodule update" in str(failure.value)) == is_blamed


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("CLANG -o prog main.c", "prog was linked by a compiler that linehound does not stand in"),
        ("CLANG -c main.c && $(CC) -o prog main.o", "its sources were compiled by a compiler"),
        ("$(CC) -o prog main.c && objcopy -R .linehound.lines prog", "may remove sections"),
    ],
    ids=["linked", "compiled", "removed"],
)
def test_a_build_with_no_line_flags_is_an_error_that_names_the_cause(tmp_path, command, cause):
    files = make(command.replace("CLANG", chosen().c)) | {"main.c": MAIN}
    with pytest.raises(BuildError, match=f"has no line coverage: .*{cause}"):
        preparer(make_repo(tmp_path / "repo", files)).line("main.c:1", "HEAD")
