"""Projects build as they are, and what runs is always the commit's own code."""

import shutil
from pathlib import Path

import pytest
from judging import NEW, OLD, OVERFLOW, SAFE, bench_for, check, preparer, reached, trial_of
from projects import MAKEFILE, change, commit, make_repo, program

from linehound.errors import BuildError, UsageError

LIBRARY = """\
#include <stdlib.h>
#include <string.h>
char *duplicate(const char *text) {{
    return strcpy(malloc(strlen(text) + {}), text);
}}
"""
CALLER = program("free(duplicate(text));", above="char *duplicate(const char *);")
CMAKE = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\n"
AUTOCONF = "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nLT_INIT\n{}\n"
AUTOCONF += "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"
AUTOMAKE = """\
lib_LTLIBRARIES = libdup.la
libdup_la_SOURCES = dup.c
libdup_la_LDFLAGS = -no-undefined {}
bin_PROGRAMS = prog
prog_SOURCES = main.c
prog_LDADD = libdup.la
"""


def make(*commands):
    return {"Makefile": "all:\n" + "".join(f"\t{command}\n" for command in commands)}


PROJECTS = {
    "shared-library": make(
        "$(CC) -fPIC -shared -Wl,-z,defs,-soname,libdup.so -o libdup.so dup.c",
        "$(CC) -o prog main.c -L. -ldup",
    ),
    "absolute-gcc": make("/usr/bin/gcc -O2 -o prog main.c dup.c"),
    "old-clang": make("clang-3.8 -o prog main.c dup.c"),
    "stripped": make(
        "$(CC) -Wl,-O1,-s -o a main.c dup.c",
        "/usr/bin/strip a && strip -R .comment -o b a && install -s b prog && rm a b",
    ),
    "configure-in-bash": {
        "configure": "#!/bin/bash\nunits=(main.c dup.c)\n"
        "printf 'all:\\n\\t$(CC) -o prog %s\\n' \"${units[*]}\" > Makefile\n"
    },
    "calls-python": make("python -c 'print(1)' && $(CC) -o prog main.c dup.c"),
    "amalgamated": make("cat dup.c main.c > all.c", "$(CC) -o prog all.c"),
    "source-in-a-unit": make("$(CC) -o prog unit.c")
    | {"unit.c": '#include "dup.c"\n#include "main.c"\n'},
    "included-source": make("$(CC) -include dup.c -o prog main.c"),
    "cmake": {
        "CMakeLists.txt": CMAKE + "set(CMAKE_BUILD_TYPE Release)\nadd_library(dup SHARED dup.c)\n"
        "add_executable(prog main.c)\ntarget_link_libraries(prog dup)\n"
    },
    "meson": {
        "meson.build": "project('p', 'c')\n"
        "executable('prog', 'main.c', link_with: shared_library('dup', 'dup.c'))\n"
    },
    "libtool": {"configure.ac": AUTOCONF.format(""), "Makefile.am": AUTOMAKE.format("")},
    "libtool-shared-only": {
        "configure.ac": AUTOCONF.format("enable_shared=yes enable_static=no"),
        "Makefile.am": AUTOMAKE.format("-shared"),
    },
}


def library_regression(repo, files):
    sources = {"main.c": CALLER, "dup.c": LIBRARY.format(1)}
    return make_repo(repo, sources | files, {"dup.c": LIBRARY.format(0)})


@pytest.mark.parametrize(
    "kind", dict.fromkeys(("cmake", "meson", "libtool", "shared-library", *PROJECTS))
)
@pytest.mark.slow_beyond(3)
def test_a_regression_is_found_however_the_project_builds(repo, kind):
    trial = trial_of(library_regression(repo, PROJECTS[kind]))
    assert trial.signature == "after: heap-buffer-overflow in duplicate < main"
    assert (trial.outcome, reached(trial)) == ("bug", ["dup.c:4"])


def test_a_change_to_the_template_of_a_generated_source_is_tested(repo):
    files = make("sed s/@copy@/strcpy/ dup.c.in > dup.c", "$(CC) -o prog main.c dup.c")
    safe, overflow = ({"dup.c.in": LIBRARY.format(n).replace("strcpy", "@copy@")} for n in (1, 0))
    summary = check(make_repo(repo, files | {"main.c": CALLER} | safe, overflow)).summary
    assert (summary.outcome, summary.exit_status) == ("bug", 1)


def test_a_build_command_is_asked_for_and_used(repo):
    library_regression(repo, {})
    with pytest.raises(UsageError, match="--build"):
        trial_of(repo)
    build = "mkdir out && $CC -o out/prog *.c"
    assert trial_of(repo, build=build).outcome == "bug"
    with pytest.raises(UsageError, match="It made: out/prog"):
        trial_of(repo, build=build, run="porg @@")


def test_a_template_is_reached_through_any_instance(repo):
    header = "template <class T> T last(T *items, int count) {{\n    return items[count{}];\n}}\n"
    main = '#include "last.hpp"\nint main(int argc, char **) {\n'
    main += "    return argc > 5 ? last(new int[2](), 2) : last(new char[2](), 2);\n}\n"
    files = make("$(CXX) -o prog main.cpp") | {"main.cpp": main, "last.hpp": header.format(" - 1")}
    trial = trial_of(make_repo(repo, files, {"last.hpp": header.format("")}))
    assert (trial.outcome, reached(trial)) == ("bug", ["last.hpp:2"])
    assert trial.failure.functions == ("char last<char>", "main")


def test_a_fuzzing_harness_gets_a_main(repo):
    harness = "int LLVMFuzzerTestOneInput(char *data, long size) {{ return data[size - {}]; }}\n"
    files = make("$(CC) $(LIB_FUZZING_ENGINE) -o prog h.c") | {"h.c": harness.format(1)}
    trial = trial_of(make_repo(repo, files, {"h.c": harness.format(0)}))
    assert trial.signature == "after: heap-buffer-overflow in LLVMFuzzerTestOneInput"


def test_a_version_from_git_is_no_difference(repo):
    files = make("""$(CC) -DV="\\"v$$(git describe --always)\\"" -o prog main.c""")
    make_repo(repo, files | {"main.c": program(OLD, "puts(V);")})
    commit(repo, {"main.c": program(NEW, "puts(V);")})
    assert trial_of(repo).outcome == "reached"


@pytest.mark.parametrize(
    ("before", "after", "side"),
    [(SAFE, program("mystery n;"), "commit"), (program("mystery n;"), SAFE, "parent")],
    ids=["commit", "parent"],
)
def test_a_failed_build_shows_the_compilers_error_and_the_log(repo, before, after, side):
    summary = check(change(repo, before, after)).summary
    assert summary.exit_status == 3
    assert f"build of the {side}" in summary.error
    assert "undeclared identifier 'mystery'" in summary.error
    assert "mystery" in Path(summary.error.rpartition("Whole log: ")[2].split("\n")[0]).read_text()


def test_documentation_that_does_not_build_is_one_short_notice(repo):
    makefile = f"all: docs prog\ndocs:\n\tno-such-typesetter\n{MAKEFILE}"
    run = check(make_repo(repo, {"Makefile": makefile, "main.c": SAFE}, {"main.c": OVERFLOW}))
    (notice,) = run.state.notices
    assert (run.summary.outcome, "\n" in notice) == ("bug", False)
    assert "no-such-typesetter" in Path(notice.rpartition(": ")[2]).read_text()


def test_a_changed_plug_in_that_does_not_compile_is_an_error(repo):
    makefile = "all: prog dup.so\nprog:\n\t$(CC) -o $@ main.c\ndup.so:\n\t$(CC) -shared -o $@ dup.c"
    make_repo(repo, {"Makefile": makefile, "main.c": program(OLD), "dup.c": LIBRARY.format(1)})
    commit(repo, {"main.c": program(NEW), "dup.c": LIBRARY.format("mystery")})
    with pytest.raises(BuildError, match="mystery"):
        trial_of(repo)


def test_a_new_test_that_does_not_compile_keeps_nothing_from_being_judged(repo):
    makefile = "all: prog unit\nprog:\n\t$(CC) -o $@ main.c\nunit:\n\t$(CC) -o $@ unit.c"
    make_repo(repo, {"Makefile": makefile, "main.c": SAFE})
    commit(repo, {"main.c": OVERFLOW, "unit.c": "#include <no_such_framework.h>\n"})
    assert trial_of(repo).outcome == "bug"


def test_a_script_is_not_run_when_its_program_did_not_build(repo):
    files = {"Makefile": MAKEFILE, "main.c": SAFE, "run.sh": '#!/bin/sh\n"${0%/*}/prog" "$1"\n'}
    make_repo(repo, files, {"main.c": OVERFLOW})
    with bench_for(repo, run="run.sh @@") as bench:
        assert bench.prove_input(b"x").outcome == "bug"
        assert bench.sides.why_not_forking() == "it is a script"
    commit(repo, {"main.c": program("mystery n;")})
    with pytest.raises(BuildError, match="mystery"):
        trial_of(repo, run="run.sh @@")


@pytest.mark.slow
def test_a_committed_binary_is_rebuilt_and_never_tested(repo):
    repo.mkdir()
    shutil.copy(shutil.which("true"), repo / "prog")
    assert trial_of(change(repo, SAFE, OVERFLOW)).outcome == "bug"
    commit(repo, {"main.c": program("mystery n;")})
    with pytest.raises(BuildError, match="mystery"):
        trial_of(repo)
    with pytest.raises(UsageError, match="made no program"):
        trial_of(repo, build="true")


@pytest.mark.parametrize("step", ["cp dup.c used.c", "ln dup.c used.c", "mv dup.c used.c"])
@pytest.mark.slow_beyond(1)
def test_a_source_that_configure_takes_up_does_not_go_stale(repo, step):
    files = make("$(CC) -o prog main.c used.c") | {"configure": step}
    assert trial_of(library_regression(repo, files)).outcome == "bug"


def test_configure_runs_once_for_revisions_that_it_cannot_tell_apart(repo):
    files = make("$(CC) -o prog main.c dup.c") | {"configure": "date +%N > stamp; cat notes/*"}
    library_regression(repo, files | {"notes/a": ""})

    def stamps():
        builds = preparer(repo).commit("HEAD").builds.values()
        return {(build.tree / "stamp").read_text() for build in builds}

    if Path(repo, "configure").stat().st_atime_ns == Path(repo, "configure").stat().st_mtime_ns:
        pytest.skip("this disk keeps no times of access")
    assert len(stamps()) == 1
    commit(repo, {"dup.c": LIBRARY.format(2), "notes/b": ""})
    assert len(stamps()) == 2
